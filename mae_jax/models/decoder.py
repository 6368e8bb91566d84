"""The narrow decoder of a masked autoencoder."""

import math

import flax.linen as nn
import jax
import jax.numpy as jnp

from mae_jax.models.transformer import Style, block, layer_norm, linear, torch_default
from mae_jax.ops.masking import Mask
from mae_jax.ops.positions import Grid, fixed_positions


def _token_init(key: jax.Array, shape: tuple[int, ...]) -> jax.Array:
    return 0.02 * jax.random.truncated_normal(key, -1, 1, shape)


class Decoder(nn.Module):
    """Predicts `outputs` values for each hidden token."""

    width: int
    depth: int
    style: Style
    grid: Grid
    outputs: int
    output_epsilon: float
    table_grid: Grid | None = None
    like_image_mae: bool = False  # stored positions, a biased input layer, and class tokens kept

    @nn.compact
    def __call__(self, encoded: jax.Array, mask: Mask) -> jax.Array:
        """[B, class tokens + visible, encoder width] -> [B, hidden, outputs]."""
        compute, prefix = self.style.compute, encoded.shape[1] - mask.visible.shape[1]
        init = torch_default(encoded.shape[-1])
        embed = linear("embed", self.width, compute, use_bias=self.like_image_mae, kernel_init=init)
        embedded, parts = embed(encoded), []
        if self.like_image_mae:
            shape = math.prod(self.grid), self.width
            positions = jnp.asarray(self.param("positions", _token_init, shape))
            parts.append(
                embedded[:, :prefix] + self.param("class_position", _token_init, shape[1:])
            )
        else:
            positions = jnp.asarray(fixed_positions(self.grid, self.width, self.table_grid))
        parts.append(embedded[:, prefix:] + positions[mask.visible])
        parts.append(self.param("mask_token", _token_init, (self.width,)) + positions[mask.hidden])
        x = jnp.concatenate(parts, axis=1).astype(compute.dtype)

        unread = x.shape[1] - mask.hidden.shape[1]  # outputs of the last block that nothing uses
        for i in range(self.depth):
            x = block(i, self.style, skip=unread if i == self.depth - 1 else 0)(x)
        x = layer_norm("norm", self.output_epsilon, compute)(x)
        return linear("head", self.outputs, compute)(x)
