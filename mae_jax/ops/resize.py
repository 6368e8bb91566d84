"""Resizing on the accelerator, as two matrix products."""

import jax
import jax.numpy as jnp

_STEPS = 256  # weights are whole numbers of 1/256, which bfloat16 holds exactly


def _weights(size: jax.Array, canvas: int, out: int) -> jax.Array:
    """[B, out, canvas]: Pillow's antialiased bilinear filter over each row's first `size` pixels.

    Each output's weights are integers that sum to exactly 256. Flat areas therefore stay flat,
    which matters because target normalisation would blow any ripple up to unit variance.
    """
    size = size[:, None, None]
    source = jnp.arange(canvas)
    centre = (2 * jnp.arange(out)[:, None] + 1) * size  # in units of 1 / (2 * out) source pixels
    tent = jnp.maximum(2 * jnp.maximum(size, out) - jnp.abs((2 * source + 1) * out - centre), 0)
    tent = jnp.where(source < size, tent, 0)
    upto = jnp.cumsum(tent, axis=-1)
    total = upto[..., -1:]
    return (upto * _STEPS + total // 2) // total - ((upto - tent) * _STEPS + total // 2) // total


def resize_crops(
    canvas: jax.Array, sizes: jax.Array, height: int, width: int, dtype: jax.typing.DTypeLike
) -> jax.Array:
    """uint8 [B, T, H, W, C], each crop at the top left with its [B, 2] size -> (height, width).

    Every sum is exact in float32, so bfloat16 and float32 operands give the same pixels.
    """

    def apply(pattern: str, weights: jax.Array, pixels: jax.Array) -> jax.Array:
        operands = weights.astype(dtype), pixels.astype(dtype)
        sums = jnp.einsum(pattern, *operands, preferred_element_type=jnp.float32)
        return (sums / _STEPS + 0.5).astype(jnp.uint8)

    rows = apply("byh,bthwc->btywc", _weights(sizes[:, 0], canvas.shape[2], height), canvas)
    return apply("bxw,btywc->btyxc", _weights(sizes[:, 1], canvas.shape[3], width), rows)
