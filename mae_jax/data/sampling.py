"""Which video, frames and crop each example takes.

Position n of a run's stream is a pure function of the seed and n. So a run resumes anywhere
without replay, and any number of hosts can share the stream. The draws come from a hash rather
than from NumPy's generators, whose output may change between releases.
"""

import functools
from typing import NamedTuple

import numpy as np

from mae_jax.core.errors import require
from mae_jax.core.specs import InputSpec

_SCALES = np.array([1, 0.875, 0.75, 0.66])
_SCALE_PAIRS = np.array([(i, j) for i in range(4) for j in range(4) if abs(i - j) <= 1])
_CORNERS = np.array([(i, j) for i in range(5) for j in range(5) if i % 2 == j % 2])  # in quarters
_ORDER, _START, _SCALE, _CORNER = range(4)  # independent streams of draws


class Clips(NamedTuple):
    video: np.ndarray  # [n], rows of the split
    frames: np.ndarray  # [n, T], ascending
    reduction: np.ndarray  # [n]: decode at 1/1, 1/2, 1/4 or 1/8 size
    box: np.ndarray  # [n, 4]: top, left, height and width, in the reduced frame


def _hash(*parts: np.ndarray | int) -> np.ndarray:
    """uint64 noise from integers, by SplitMix64's finaliser."""
    state = np.zeros(1, np.uint64)
    for part in parts:
        state = state + np.asarray(part).astype(np.uint64) + 0x9E3779B97F4A7C15
        state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9
        state = (state ^ state >> 27) * 0x94D049BB133111EB
        state ^= state >> 31
    return state


def _below(limit: np.ndarray | int, *parts: np.ndarray | int) -> np.ndarray:
    return (_hash(*parts) >> 1).astype(np.int64) % limit


def _spare_frames(lengths: np.ndarray, spec: InputSpec) -> np.ndarray:
    return np.maximum(lengths - spec.frames * spec.stride, 0)


def _window(lengths: np.ndarray, starts: np.ndarray, spec: InputSpec) -> np.ndarray:
    """[n, T] frames from each start. A video that is too short freezes, as in the reference."""
    frames = starts[:, None] + spec.stride * np.arange(spec.frames)
    frozen = spec.stride * (np.maximum(lengths - 2, 0) // spec.stride)
    last = np.where(lengths >= spec.frames * spec.stride, lengths - 1, frozen)
    return np.minimum(frames, last[:, None])


def _largest_box(sizes: np.ndarray, spec: InputSpec) -> np.ndarray:
    """[n, 2]: the largest box with the model's aspect that fits in each [n, 2] frame size."""
    out = np.array([spec.height, spec.width])
    return np.maximum(np.minimum(sizes, sizes[:, ::-1] * out // out[::-1]), 1)


def _reduce(videos: np.ndarray, spec: InputSpec) -> tuple[np.ndarray, np.ndarray]:
    """The most that JPEG decoding can shrink each video by, and its [n, 2] size after that.

    Even the smallest crop keeps as many pixels as the model sees.
    """
    sizes = np.stack([videos["height"], videos["width"]], axis=1).astype(np.int64)
    spare = _largest_box(sizes, spec)[:, 0] * _SCALES[-1] / spec.height
    reduction = 2 ** np.log2(spare).clip(0, 3).astype(np.int64)
    return reduction, -(-sizes // reduction[:, None])


def canvas_size(videos: np.ndarray, spec: InputSpec) -> tuple[int, int]:
    """A height and width that hold any crop of these videos."""
    height, width = _largest_box(_reduce(videos, spec)[1], spec).max(axis=0).tolist()
    return height, width


def center_clips(videos: np.ndarray, chosen: np.ndarray, spec: InputSpec) -> Clips:
    """The middle of each chosen video, in time and in space."""
    lengths = videos["frames"][chosen]
    reduction, sizes = _reduce(videos[chosen], spec)
    crop = _largest_box(sizes, spec)
    frames = _window(lengths, _spare_frames(lengths, spec) // 2, spec)
    return Clips(chosen, frames, reduction, np.hstack([(sizes - crop) // 2, crop]))


class TrainingStream:
    """An endless stream of clips: the reference's random window and multi-scale crop.

    An epoch visits each video once in a fresh order or, with `seconds_per_clip`, once for each
    such stretch of it.
    """

    def __init__(
        self, videos: np.ndarray, spec: InputSpec, seed: int, seconds_per_clip: float | None = None
    ) -> None:
        self._videos, self._spec, self._seed = videos, spec, seed
        visits = np.ones(len(videos), np.int64)
        if seconds_per_clip:
            require(seconds_per_clip > 0, "data.seconds_per_clip must be above 0, or 0 for off.")
            known = videos["fps"] > 0
            seconds = videos["frames"][known] / videos["fps"][known]
            visits[known] = np.maximum(np.rint(seconds / seconds_per_clip), 1)
        self._visits = np.repeat(np.arange(len(videos)), visits)
        self.epoch_size = len(self._visits)
        self._order = functools.lru_cache(maxsize=2)(self._shuffle)

    def _shuffle(self, epoch: int) -> np.ndarray:
        noise = _hash(self._seed, _ORDER, epoch, np.arange(self.epoch_size))
        return self._visits[np.argsort(noise, kind="stable")]

    def __getitem__(self, positions: np.ndarray) -> Clips:
        spec = self._spec
        epochs, places = np.divmod(positions, self.epoch_size)
        chosen = np.empty_like(positions)
        for epoch in np.unique(epochs).tolist():
            chosen[epochs == epoch] = self._order(epoch)[places[epochs == epoch]]

        def draw(limit: np.ndarray | int, stream: int) -> np.ndarray:
            return _below(limit, self._seed, stream, positions)

        lengths = self._videos["frames"][chosen]
        frames = _window(lengths, draw(_spare_frames(lengths, spec) + 1, _START), spec)

        reduction, sizes = _reduce(self._videos[chosen], spec)
        largest, out = _largest_box(sizes, spec), np.array([spec.height, spec.width])
        crop = (largest * _SCALES[_SCALE_PAIRS[draw(len(_SCALE_PAIRS), _SCALE)]]).astype(np.int64)
        crop = np.where(np.abs(crop - out) < 3, out, crop).clip(1, largest)
        corner = (sizes - crop) // 4 * _CORNERS[draw(len(_CORNERS), _CORNER)]
        return Clips(chosen, frames, reduction, np.hstack([corner, crop]))
