"""The narrow decoder of a masked autoencoder."""

import functools

import flax.linen as nn
import jax
import jax.numpy as jnp

from mae_jax.models.compute import Compute
from mae_jax.models.transformer import block_class, layer_norm, linear, torch_default
from mae_jax.ops.masking import Mask
from mae_jax.ops.positions import sinusoid_table


def _mask_token_init(key: jax.Array, shape: tuple[int, ...]) -> jax.Array:
    return 0.02 * jax.random.truncated_normal(key, -1, 1, shape)


class Decoder(nn.Module):
    """Predicts `outputs` values for each hidden token, out of `tokens` in the whole clip."""

    width: int
    depth: int
    heads: int
    tokens: int
    outputs: int
    mlp_ratio: float = 4.0
    epsilon: float = 1e-6
    compute: Compute = Compute()

    @nn.compact
    def __call__(self, encoded: jax.Array, mask: Mask) -> jax.Array:
        """[B, visible, encoder width] -> [B, hidden, outputs]."""
        _, visible, encoder_width = encoded.shape
        positions = jnp.asarray(sinusoid_table(self.tokens, self.width))
        init = torch_default(encoder_width)
        embed = linear("embed", self.width, self.compute, use_bias=False, kernel_init=init)
        mask_token = self.param("mask_token", _mask_token_init, (self.width,))
        x = jnp.concatenate(
            [embed(encoded) + positions[mask.visible], mask_token + positions[mask.hidden]], axis=1
        ).astype(self.compute.dtype)

        block = functools.partial(
            block_class(self.compute), self.heads, self.mlp_ratio, self.epsilon, self.compute
        )
        for i in range(self.depth):
            # Nothing reads the last block's output at visible tokens.
            x = block(skip=visible if i == self.depth - 1 else 0, name=f"block_{i}")(x)
        x = layer_norm("norm", self.epsilon, self.compute)(x)
        return linear("head", self.outputs, self.compute)(x)
