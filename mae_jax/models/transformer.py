"""The transformer block that every model here is made of."""

from collections.abc import Callable
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp

from mae_jax.core.mesh import keep_rows_local
from mae_jax.models.compute import Compute
from mae_jax.ops.attention import attention

type Initializer = Callable[..., jax.Array]

_xavier = nn.initializers.xavier_uniform()
# The reference draws q, k and v as one [D, 3D] matrix, which halves Xavier's variance.
_xavier_qkv = nn.initializers.variance_scaling(0.5, "fan_avg", "uniform")


def torch_default(fan_in: int) -> Initializer:
    """U(-1/sqrt(fan_in), 1/sqrt(fan_in)): how PyTorch starts a layer's kernel and bias."""
    bound = fan_in**-0.5
    return lambda key, shape, dtype=jnp.float32: jax.random.uniform(
        key, shape, dtype, -bound, bound
    )


def _matrix_product(x: jax.Array, kernel: jax.Array, *_: object, **__: object) -> jax.Array:
    """With batch and token axes merged, the kernel's gradient needs no transposed copy on a CPU."""
    return (x.reshape(-1, x.shape[-1]) @ kernel).reshape(*x.shape[:-1], -1)


def linear(name: str, features: int, compute: Compute, **options: Any) -> nn.Module:
    options.setdefault("kernel_init", _xavier)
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


class Style(NamedTuple):
    """What all the blocks of a stack share."""

    heads: int
    mlp_ratio: float
    epsilon: float
    compute: Compute
    key_bias: bool = False  # the softmax cancels it, but image checkpoints have one
    init_std: float | None = None  # normal initial weights, in place of Xavier's

    def linear(
        self, name: str, features: int, init: Initializer = _xavier, **options: Any
    ) -> nn.Module:
        init = nn.initializers.normal(self.init_std) if self.init_std else init
        return linear(name, features, self.compute, kernel_init=init, **options)

    def norm(self, name: str) -> nn.Module:
        return layer_norm(name, self.epsilon, self.compute)


class Attention(nn.Module):
    style: Style

    @nn.compact
    def __call__(self, x: jax.Array, context: jax.Array) -> jax.Array:
        """Queries come from x [B, Q, D], keys and values from context [B, K, D]."""
        style, width = self.style, x.shape[-1]

        def project(name: str, source: jax.Array, use_bias: bool = True) -> jax.Array:
            out = style.linear(name, width, _xavier_qkv, use_bias=use_bias)(source)
            return out.reshape(*source.shape[:2], style.heads, -1)

        q, k = project("query", x), project("key", context, style.key_bias)
        mixed = attention(q, k, project("value", context), style.compute.attention)
        return style.linear("out", width)(mixed.reshape(x.shape))


class Mlp(nn.Module):
    style: Style

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        width = x.shape[-1]
        hidden = gelu(self.style.linear("up", round(width * self.style.mlp_ratio))(x))
        return self.style.linear("down", width)(hidden)


class Block(nn.Module):
    """A pre-norm block. The first `skip` tokens are attended to, but get no output."""

    style: Style
    skip: int = 0

    @nn.compact
    def __call__(self, x: jax.Array, scales: jax.Array | None = None) -> jax.Array:
        """x is [B, N, D]. For drop path, `scales` [B, 2] multiply the two residual branches."""

        def scaled(branch: int, y: jax.Array) -> jax.Array:
            return y if scales is None else (y * scales[:, branch, None, None]).astype(y.dtype)

        x = keep_rows_local(x)
        normed = self.style.norm("attention_norm")(x)
        attended = Attention(self.style, name="attention")(normed[:, self.skip :], normed)
        x = x[:, self.skip :] + scaled(0, attended)
        return x + scaled(1, Mlp(self.style, name="mlp")(self.style.norm("mlp_norm")(x)))


def block(index: int, style: Style, skip: int = 0) -> Block:
    return (nn.remat(Block) if style.compute.remat else Block)(style, skip, name=f"block_{index}")
