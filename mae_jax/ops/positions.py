"""Position tables."""

import functools
import math

import numpy as np

type Grid = tuple[int, int, int]  # tokens along time, height and width


def sinusoid_table(length: int, width: int) -> np.ndarray:
    """VideoMAE's fixed [length, width] table over the flat token index: sin and cos alternate."""
    channel = np.arange(width)
    angle = np.arange(length)[:, None] / 10000.0 ** (2 * (channel // 2) / width)
    return np.where(channel % 2 == 0, np.sin(angle), np.cos(angle)).astype(np.float32)


@functools.cache
def fixed_positions(grid: Grid, width: int, made_for: Grid | None = None) -> np.ndarray:
    """[tokens, width]: the table that the weights were `made_for`, resized to `grid`."""
    made_for = made_for or grid
    return resize_table(sinusoid_table(math.prod(made_for), width), made_for, grid)


def _linear(distance: np.ndarray) -> np.ndarray:
    return np.maximum(1 - distance, 0)


def _cubic(distance: np.ndarray) -> np.ndarray:
    """PyTorch's kernel. jax.image.resize has a = -0.5, and treats edges differently."""
    d, a = distance, -0.75
    return np.where(d < 1, ((a + 2) * d - a - 3) * d * d + 1, a * (((d - 5) * d + 8) * d - 4))


def resize_table(table: np.ndarray, old: Grid, new: Grid) -> np.ndarray:
    """[tokens, D] on another grid: linear in time and bicubic in space, as PyTorch resizes."""
    volume = table.reshape(*old, -1)
    for axis in range(3):
        if old[axis] != new[axis]:
            kernel = _cubic if axis else _linear
            centres = (np.arange(new[axis])[:, None] + 0.5) * old[axis] / new[axis] - 0.5
            taps = np.floor(centres).astype(int) + np.arange(-1, 3)  # [new, 4]
            near = np.moveaxis(volume, axis, 0)[taps.clip(0, old[axis] - 1)]
            resized = np.einsum("nk,nk...->n...", kernel(np.abs(taps - centres)), near)
            volume = np.moveaxis(resized, 0, axis)
    return volume.reshape(-1, table.shape[-1]).astype(np.float32)
