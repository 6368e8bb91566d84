"""Which video, frames and crop each example takes.

Position n of a run's stream is a pure function of the seed and n. So a run resumes anywhere
without replay, and any number of hosts can share the stream. The draws come from a hash rather
than from NumPy's generators, whose output may change between releases.
"""

import functools

import numpy as np

from mae_jax.core.errors import require
from mae_jax.core.specs import InputSpec
from mae_jax.data import geometry
from mae_jax.data.geometry import Clips

_SCALES = np.array([1, 0.875, 0.75, geometry.SMALLEST_SCALE])
_SCALE_PAIRS = np.array([(i, j) for i in range(4) for j in range(4) if abs(i - j) <= 1])
_CORNERS = np.array([(i, j) for i in range(5) for j in range(5) if i % 2 == j % 2])  # in quarters
_STRETCH, _TRIES = 4 / 3, 10  # of a random resized crop
_ORDER, _START, _SCALE, _CORNER, _ASPECT, _SUBSET = range(6)  # independent streams of draws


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


def _uniform(count: int, seed: int, stream: int, positions: np.ndarray) -> np.ndarray:
    """[n, count] from 0 to below 1."""
    return (_hash(seed, stream, positions[:, None], np.arange(count)) >> 32) / 2**32


def _frames(lengths: np.ndarray, spec: InputSpec, seed: int, positions: np.ndarray) -> np.ndarray:
    spare = geometry.spare_frames(lengths, spec)
    if spec.sampling == "window":
        return geometry.window(lengths, _below(spare + 1, seed, _START, positions), spec)
    if spec.sampling == "segments":
        return geometry.segments(lengths, _uniform(spec.frames, seed, _START, positions), spec)
    # The reference spreads the frames over both ends of the window, or of a shorter video.
    span = np.minimum(lengths, spec.frames * spec.stride)[:, None]
    offsets = np.arange(spec.frames) * span // np.maximum(span // spec.stride - 1, 1)
    return _below(np.maximum(spare, 1), seed, _START, positions)[:, None] + np.minimum(
        offsets, span - 1
    )


def _multi_scale_box(
    sizes: np.ndarray, spec: InputSpec, seed: int, positions: np.ndarray
) -> np.ndarray:
    largest, out = geometry.largest_box(sizes, spec), geometry.model_size(spec)
    scales = _SCALES[_SCALE_PAIRS[_below(len(_SCALE_PAIRS), seed, _SCALE, positions)]]
    crop = (largest * scales).astype(np.int64)
    crop = np.where(np.abs(crop - out) < 3, out, crop).clip(1, largest)
    corner = (sizes - crop) // 4 * _CORNERS[_below(len(_CORNERS), seed, _CORNER, positions)]
    return np.hstack([corner, crop])


def _most_stretched(sizes: np.ndarray, spec: InputSpec) -> np.ndarray:
    """[n, 2]: the frame, cut to an aspect that is within 4:3 of the model's."""
    stretched = np.rint(geometry.largest_box(sizes, spec) * _STRETCH).astype(np.int64)
    return np.minimum(sizes, stretched)


def _random_resized_box(
    sizes: np.ndarray, spec: InputSpec, seed: int, positions: np.ndarray
) -> np.ndarray:
    """The first of ten tries that fits, or else the middle of the frame."""
    share = spec.min_area + (1 - spec.min_area) * _uniform(_TRIES, seed, _SCALE, positions)
    aspect = (
        spec.width / spec.height * _STRETCH ** (2 * _uniform(_TRIES, seed, _ASPECT, positions) - 1)
    )
    area, largest = share * sizes.prod(axis=1)[:, None], _most_stretched(sizes, spec)
    tries = np.rint(np.sqrt([area / aspect, area * aspect])).astype(np.int64).transpose(1, 2, 0)
    fits = ((tries > 0) & (tries <= sizes[:, None])).all(axis=-1)  # [n, tries]
    found = fits.any(axis=1)[:, None]
    crop = np.where(found, tries[np.arange(len(sizes)), fits.argmax(axis=1)], largest).clip(
        1, largest
    )
    corner = (_uniform(2, seed, _CORNER, positions) * (sizes - crop + 1)).astype(np.int64)
    return np.hstack([np.where(found, corner, (sizes - crop) // 2), crop])


def _subset(labels: np.ndarray, fraction: float) -> np.ndarray:
    """Rows, evenly from each class. Whatever the seed, a smaller share lies within a larger one."""
    require(0 < fraction <= 1, f"data.fraction={fraction} must be above 0, and at most 1.")
    order = np.lexsort((_hash(_SUBSET, np.arange(len(labels))), labels))
    _, first, counts = np.unique(labels[order], return_index=True, return_counts=True)
    rank = np.arange(len(labels)) - np.repeat(first, counts)
    return np.sort(order[rank < np.repeat(np.maximum(np.rint(fraction * counts), 1), counts)])


class TrainingStream:
    """An endless stream of randomly placed and cropped clips.

    An epoch visits each video once in a fresh order or, with `seconds_per_clip`, once for each
    such stretch of it. With repeats, rows go a, b, a, b: neighbours, which Mixup pairs, differ.
    """

    def __init__(
        self,
        videos: np.ndarray,
        spec: InputSpec,
        seed: int,
        seconds_per_clip: float = 0.0,
        fraction: float = 1.0,
    ) -> None:
        require(seconds_per_clip >= 0, "data.seconds_per_clip must be above 0, or 0 for off.")
        self._videos, self._spec, self._seed = videos, spec, seed
        visits = np.ones(len(videos), np.int64)
        if seconds_per_clip:
            known = videos["fps"] > 0
            seconds = videos["frames"][known] / videos["fps"][known]
            visits[known] = np.maximum(np.rint(seconds / seconds_per_clip), 1)
        self.used = _subset(videos["label"], fraction)
        self._visits = np.repeat(self.used, visits[self.used])
        self.epoch_size = len(self._visits)
        self._order = functools.lru_cache(maxsize=2)(self._shuffle)

    @property
    def canvas(self) -> tuple[int, int]:
        """A height and width that hold any crop."""
        largest = geometry.largest_box if self._spec.sampling == "window" else _most_stretched
        height, width = (
            largest(geometry.reduce(self._videos, self._spec)[1], self._spec).max(axis=0).tolist()
        )
        return height, width

    def _shuffle(self, epoch: int) -> np.ndarray:
        noise = _hash(self._seed, _ORDER, epoch, np.arange(self.epoch_size))
        return self._visits[np.argsort(noise, kind="stable")]

    def __getitem__(self, positions: np.ndarray) -> Clips:
        spec, seed = self._spec, self._seed
        visits = positions // (2 * spec.repeats) * 2 + positions % 2
        epochs, places = np.divmod(visits, self.epoch_size)
        chosen = np.empty_like(positions)
        for epoch in np.unique(epochs).tolist():
            chosen[epochs == epoch] = self._order(epoch)[places[epochs == epoch]]

        frames = _frames(self._videos["frames"][chosen].astype(np.int64), spec, seed, visits)
        reduction, sizes = geometry.reduce(self._videos[chosen], spec)
        draw_box = _multi_scale_box if spec.sampling == "window" else _random_resized_box
        box = draw_box(sizes, spec, seed, positions)
        return Clips(chosen, frames, reduction, box, geometry.whole_box_view(box[:, 2:], spec))
