"""Resizing on the accelerator, as two matrix products."""

import jax
import jax.numpy as jnp

from mae_jax.core.specs import InputSpec

_STEPS = 256  # weights are whole numbers of 1/256, which bfloat16 holds exactly


def _weights(axis: jax.Array, canvas: int, out: int, antialias: bool) -> jax.Array:
    """[B, out, canvas] bilinear weights, from [B, 3]: see `resize_crops`.

    Each output's weights are integers that sum to exactly 256. Flat areas therefore stay flat,
    which matters because target normalisation would blow any ripple up to unit variance.
    """
    size, start, step = axis.T[..., None, None]
    source = jnp.arange(canvas) + 0.5
    distance = jnp.abs(source - start - (jnp.arange(out)[:, None] + 0.5) * step)
    tent = jnp.maximum(1 - distance / (jnp.maximum(step, 1) if antialias else 1), 0)
    tent = jnp.where(source < size, jnp.round(4096 * tent), 0).astype(jnp.int32)
    upto = jnp.cumsum(tent, axis=-1)
    total = upto[..., -1:]
    return (upto * _STEPS + total // 2) // total - ((upto - tent) * _STEPS + total // 2) // total


def resize_crops(
    canvas: jax.Array, view: jax.Array, spec: InputSpec, dtype: jax.typing.DTypeLike
) -> jax.Array:
    """uint8 [B, T, H, W, C], with each crop at the top left -> uint8 at the size of `spec`.

    `view` is [B, 2, 3]. For rows, then columns, in source pixels: the crop's size, where the output
    starts in it, and the size of an output pixel. Every sum is exact in float32, so bfloat16 and
    float32 operands give the same pixels.
    """

    def apply(pattern: str, pixels: jax.Array, axis: int, out: int) -> jax.Array:
        weights = _weights(view[:, axis], pixels.shape[2 + axis], out, spec.antialias)
        operands = weights.astype(dtype), pixels.astype(dtype)
        sums = jnp.einsum(pattern, *operands, preferred_element_type=jnp.float32)
        return (sums / _STEPS + 0.5).astype(jnp.uint8)

    rows = apply("byh,bthwc->btywc", canvas, 0, spec.height)
    return apply("bxw,btywc->btyxc", rows, 1, spec.width)
