"""Planned clips, and the geometry that training and test crops share."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from mae_jax.core.specs import InputSpec

SMALLEST_SCALE = 0.66  # of a pre-training crop


class Clips(NamedTuple):
    video: np.ndarray  # [n], rows of the split
    frames: np.ndarray  # [n, T], ascending
    reduction: np.ndarray  # [n]: decode at 1/1, 1/2, 1/4 or 1/8 size
    box: np.ndarray  # [n, 4]: top, left, height and width to decode, in the reduced frame
    view: np.ndarray  # [n, 2, 3]: how the box maps to the model's pixels; see `resize_crops`

    def part(self, rows: slice | np.ndarray) -> Clips:
        return Clips(*(field[rows] for field in self))


def model_size(spec: InputSpec) -> np.ndarray:
    return np.array([spec.height, spec.width])


def whole_box_view(crop: np.ndarray, spec: InputSpec) -> np.ndarray:
    """The view that stretches each [n, 2] crop over the model's input."""
    return np.stack([crop, 0 * crop, crop / model_size(spec)], axis=-1).astype(np.float32)


def largest_box(sizes: np.ndarray, spec: InputSpec) -> np.ndarray:
    """[n, 2]: the largest box with the model's aspect that fits in each [n, 2] frame size."""
    out = model_size(spec)
    return np.maximum(np.minimum(sizes, sizes[:, ::-1] * out // out[::-1]), 1)


def reduce(videos: np.ndarray, spec: InputSpec) -> tuple[np.ndarray, np.ndarray]:
    """The most that JPEG decoding can shrink each video by, and its [n, 2] size after that.

    Even the smallest pre-training crop keeps as many pixels as the model sees.
    """
    sizes = np.stack([videos["height"], videos["width"]], axis=1).astype(np.int64)
    spare = largest_box(sizes, spec)[:, 0] * SMALLEST_SCALE / spec.height
    reduction = 2 ** np.log2(spare).clip(0, 3).astype(np.int64)
    return reduction, -(-sizes // reduction[:, None])


def spare_frames(lengths: np.ndarray, spec: InputSpec) -> np.ndarray:
    return np.maximum(lengths - spec.frames * spec.stride, 0)


def window(lengths: np.ndarray, starts: np.ndarray, spec: InputSpec) -> np.ndarray:
    """[n, T] frames from each start. A video that is too short freezes, as in the reference."""
    frames = starts[:, None] + spec.stride * np.arange(spec.frames)
    frozen = spec.stride * (np.maximum(lengths - 2, 0) // spec.stride)
    last = np.where(lengths >= spec.frames * spec.stride, lengths - 1, frozen)
    return np.minimum(frames, last[:, None])


def segments(lengths: np.ndarray, phases: np.ndarray, spec: InputSpec) -> np.ndarray:
    """[n, T]: a frame from each of T equal parts of the video, at `phases` from 0 to below 1."""
    return ((np.arange(spec.frames) + phases) * lengths[:, None] / spec.frames).astype(np.int64)
