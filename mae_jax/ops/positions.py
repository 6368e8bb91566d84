"""Position tables."""

import functools

import numpy as np


@functools.cache
def sinusoid_table(length: int, width: int) -> np.ndarray:
    """VideoMAE's fixed [length, width] table over the flat token index: sin and cos alternate."""
    channel = np.arange(width)
    angle = np.arange(length)[:, None] / 10000.0 ** (2 * (channel // 2) / width)
    return np.where(channel % 2 == 0, np.sin(angle), np.cos(angle)).astype(np.float32)
