"""The transformer block that every model here is made of."""

from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from mae_jax.core.mesh import keep_rows_local
from mae_jax.models.compute import Compute
from mae_jax.ops.attention import attention

# The reference draws q, k and v as one [D, 3D] matrix, which halves Xavier's variance.
_xavier_qkv = nn.initializers.variance_scaling(0.5, "fan_avg", "uniform")


def torch_default(fan_in: int) -> Callable[..., jax.Array]:
    """U(-1/sqrt(fan_in), 1/sqrt(fan_in)): how PyTorch starts a layer's kernel and bias."""
    bound = fan_in**-0.5
    return lambda key, shape, dtype=jnp.float32: jax.random.uniform(
        key, shape, dtype, -bound, bound
    )


def _matrix_product(x: jax.Array, kernel: jax.Array, *_: object, **__: object) -> jax.Array:
    """With batch and token axes merged, the kernel's gradient needs no transposed copy on a CPU."""
    return (x.reshape(-1, x.shape[-1]) @ kernel).reshape(*x.shape[:-1], -1)


def linear(name: str, features: int, compute: Compute, **options: Any) -> nn.Module:
    options.setdefault("kernel_init", nn.initializers.xavier_uniform())
    return nn.Dense(
        features, dtype=compute.dtype, dot_general=_matrix_product, name=name, **options
    )


def layer_norm(name: str, epsilon: float, compute: Compute) -> nn.Module:
    """Computed in float32, and returned in the compute type."""
    return nn.LayerNorm(epsilon, dtype=compute.dtype, use_fast_variance=False, name=name)


@jax.checkpoint  # keeps only x for the backward pass
def gelu(x: jax.Array) -> jax.Array:
    """The exact GELU, in float32."""
    wide = x.astype(jnp.float32)
    return (0.5 * wide * (1 + jax.lax.erf(wide * 0.5**0.5))).astype(x.dtype)


class Attention(nn.Module):
    """Multi-head attention. Keys have no bias: the softmax would cancel it."""

    heads: int
    compute: Compute

    @nn.compact
    def __call__(self, x: jax.Array, context: jax.Array) -> jax.Array:
        """Queries come from x [B, Q, D], keys and values from context [B, K, D]."""
        width = x.shape[-1]

        def project(name: str, source: jax.Array) -> jax.Array:
            layer = linear(
                name, width, self.compute, use_bias=name != "key", kernel_init=_xavier_qkv
            )
            return layer(source).reshape(*source.shape[:2], self.heads, -1)

        q, k, v = project("query", x), project("key", context), project("value", context)
        mixed = attention(q, k, v, self.compute.attention).reshape(x.shape)
        return linear("out", width, self.compute)(mixed)


class Mlp(nn.Module):
    hidden: int
    compute: Compute

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        hidden = gelu(linear("up", self.hidden, self.compute)(x))
        return linear("down", x.shape[-1], self.compute)(hidden)


class Block(nn.Module):
    """A pre-norm block. The first `skip` tokens are attended to, but get no output."""

    heads: int
    mlp_ratio: float
    epsilon: float
    compute: Compute
    skip: int = 0

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        x = keep_rows_local(x)  # [B, N, D]
        normed = layer_norm("attention_norm", self.epsilon, self.compute)(x)
        attend = Attention(self.heads, self.compute, name="attention")
        x = x[:, self.skip :] + attend(normed[:, self.skip :], normed)
        mlp = Mlp(round(x.shape[-1] * self.mlp_ratio), self.compute, name="mlp")
        return x + mlp(layer_norm("mlp_norm", self.epsilon, self.compute)(x))


def block_class(compute: Compute) -> type[Block]:
    return nn.remat(Block) if compute.remat else Block
