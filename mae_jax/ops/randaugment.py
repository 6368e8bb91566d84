"""RandAugment on one uint8 [T, H, W, C] clip, with Pillow's definition of each operation.

All frames share each draw. Histograms and means are those of each single frame.
"""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp

_FILL = 128
_LUMA = (0.299, 0.587, 0.114)


def _bytes(x: jax.Array) -> jax.Array:
    return jnp.clip(x, 0, 255).astype(jnp.uint8)  # truncates, as Pillow does


def _grey(clip: jax.Array) -> jax.Array:
    if clip.shape[-1] == 1:
        return clip.astype(jnp.float32)
    return jnp.round((clip * jnp.array(_LUMA)).sum(axis=-1, keepdims=True))


def _blend(plain: jax.Array | float, clip: jax.Array, factor: jax.Array) -> jax.Array:
    return _bytes(plain + factor * (clip.astype(jnp.float32) - plain))


def autocontrast(clip: jax.Array) -> jax.Array:
    low, high = (f(clip, (1, 2), keepdims=True).astype(jnp.int32) for f in (jnp.min, jnp.max))
    return jnp.where(high > low, _bytes((clip - low) * 255 // jnp.maximum(high - low, 1)), clip)


def equalize(clip: jax.Array) -> jax.Array:
    def plane(values: jax.Array) -> jax.Array:
        counts = jnp.bincount(values.ravel(), length=256)
        step = (values.size - counts[values.max()]) // 255
        table = (jnp.cumsum(counts) - counts + step // 2) // jnp.maximum(step, 1)
        return jnp.where(step > 0, _bytes(table)[values], values)

    return jax.vmap(jax.vmap(plane, -1, -1))(clip.astype(jnp.int32)).astype(jnp.uint8)


def posterize(clip: jax.Array, bits: jax.Array) -> jax.Array:
    dropped = 8 - bits.astype(jnp.int32)
    return _bytes(clip.astype(jnp.int32) >> dropped << dropped)


def solarize(clip: jax.Array, threshold: jax.Array) -> jax.Array:
    return jnp.where(clip < threshold, clip, 255 - clip)


def solarize_add(clip: jax.Array, added: jax.Array) -> jax.Array:
    return jnp.where(clip < 128, _bytes(clip + added), clip)


def color(clip: jax.Array, factor: jax.Array) -> jax.Array:
    return _blend(_grey(clip), clip, factor)


def contrast(clip: jax.Array, factor: jax.Array) -> jax.Array:
    return _blend(jnp.round(_grey(clip).mean(axis=(1, 2), keepdims=True)), clip, factor)


def brightness(clip: jax.Array, factor: jax.Array) -> jax.Array:
    return _blend(0.0, clip, factor)


def sharpness(clip: jax.Array, factor: jax.Array) -> jax.Array:
    x = clip.astype(jnp.float32)
    rows = x[:, :-2] + x[:, 1:-1] + x[:, 2:]
    around = rows[:, :, :-2] + rows[:, :, 1:-1] + rows[:, :, 2:]
    smooth = jnp.round((around + 4 * x[:, 1:-1, 1:-1]) / 13)
    return _blend(x.at[:, 1:-1, 1:-1].set(smooth), clip, factor)


def affine(clip: jax.Array, matrix: jax.Array) -> jax.Array:
    """Bicubic. `matrix` [2, 3] takes an output pixel's (x, y, 1) to its place in the input."""
    frames, height, width, channels = clip.shape
    y, x = jnp.mgrid[:height, :width] + 0.5
    x, y = (row[0] * x + row[1] * y + row[2] for row in matrix)
    # With all frames and channels of a pixel side by side, one gather serves the whole clip.
    pixels = clip.transpose(1, 2, 0, 3).reshape(height * width, frames * channels)

    def taps(place: jax.Array, size: int) -> list[tuple[jax.Array, jax.Array]]:
        first = jnp.floor(place - 0.5)
        d = (place - 0.5 - first)[..., None]
        weights = (-d * (1 - d) ** 2, 1 - d * d * (2 - d), d * (1 + d - d * d), d * d * (d - 1))
        near = (jnp.clip(first.astype(jnp.int32) + k, 0, size - 1) for k in range(-1, 3))
        return list(zip(near, weights, strict=True))

    mixed = sum(
        row_weight * column_weight * pixels[row * width + column]
        for row, row_weight in taps(y, height)
        for column, column_weight in taps(x, width)
    )
    inside = ((x >= 0) & (x < width) & (y >= 0) & (y < height))[..., None]
    out = _bytes(jnp.where(inside, mixed + 1e-3, _FILL))  # the nudge keeps flat areas as they are
    return out.reshape(height, width, frames, channels).transpose(2, 0, 1, 3)


def rotation(degrees: jax.Array, height: int, width: int) -> jax.Array:
    """The matrix for an anticlockwise turn about the centre."""
    cos, sin, x, y = (
        jnp.cos(jnp.radians(degrees)),
        jnp.sin(jnp.radians(degrees)),
        width / 2,
        height / 2,
    )
    return jnp.array([[cos, -sin, x - cos * x + sin * y], [sin, cos, y - sin * x - cos * y]])


def _apply(clip: jax.Array, draw: tuple[jax.Array, ...]) -> tuple[jax.Array, None]:
    """`choice` is one of the 15 operations, or 15 for none. `level` runs from 0 to 1."""
    choice, level, sign = draw
    _, height, width, _ = clip.shape
    signed, same = sign * level, jnp.eye(2, 3)
    factor = 1 + 0.9 * signed
    matrices = [
        rotation(30 * signed, height, width),
        same.at[0, 1].set(0.3 * signed),
        same.at[1, 0].set(0.3 * signed),
        same.at[0, 2].set(0.45 * signed * width),
        same.at[1, 2].set(0.45 * signed * height),
    ]
    branches: list[Callable[[jax.Array], jax.Array]] = [
        lambda clip: affine(clip, jnp.stack(matrices)[choice]),  # serves the first five choices
        autocontrast,
        equalize,
        lambda clip: 255 - clip,
        functools.partial(posterize, bits=4 - jnp.floor(4 * level)),
        functools.partial(solarize, threshold=256 - jnp.floor(256 * level)),
        functools.partial(solarize_add, added=jnp.floor(110 * level)),
        *(functools.partial(f, factor=factor) for f in (color, contrast, brightness, sharpness)),
        lambda clip: clip,
    ]
    return jax.lax.switch(jnp.maximum(choice - len(matrices) + 1, 0), branches, clip), None


def randaugment(key: jax.Array, clip: jax.Array, layers: int, magnitude: float) -> jax.Array:
    """`rand-mM-nN-mstd0.5-inc1`. Do not vmap it: that would compute every operation."""
    keys, shape = jax.random.split(key, 4), (layers,)
    fires = jax.random.bernoulli(keys[0], shape=shape)
    choices = jnp.where(fires, jax.random.randint(keys[1], shape, 0, 15), 15)
    levels = jnp.clip(magnitude + 0.5 * jax.random.normal(keys[2], shape), 0, 10) / 10
    return jax.lax.scan(_apply, clip, (choices, levels, jax.random.rademacher(keys[3], shape)))[0]
