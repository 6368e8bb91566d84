"""Masks with an exact count, so that every shape is static."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

MASKS = ("tube", "random", "frame")


class Mask(NamedTuple):
    """Token indices in ascending order: [..., visible count] and [..., hidden count]."""

    visible: jax.Array
    hidden: jax.Array


def _units(kind: str, grid: tuple[int, int, int]) -> np.ndarray:
    """[units, tokens in each]: the groups of tokens that are hidden together."""
    slices = np.arange(np.prod(grid), dtype=np.int32).reshape(grid[0], -1)
    return {"tube": slices.T, "random": slices.reshape(-1, 1), "frame": slices}[kind]


def count_hidden(kind: str, grid: tuple[int, int, int], ratio: float) -> tuple[int, int]:
    """How many units are hidden, and of how many. Rounds down, as the reference does."""
    units = len(_units(kind, grid))
    return int(ratio * units), units


def draw_mask(key: jax.Array, kind: str, grid: tuple[int, int, int], ratio: float) -> Mask:
    """One clip's mask over a (time, height, width) grid of tokens."""
    hidden, units = count_hidden(kind, grid, ratio)
    tokens = jnp.asarray(_units(kind, grid))[jax.random.permutation(key, units)]
    return Mask(visible=jnp.sort(tokens[hidden:].ravel()), hidden=jnp.sort(tokens[:hidden].ravel()))
