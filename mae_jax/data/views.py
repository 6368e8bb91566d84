"""The fixed clips that a video is tested on."""

import numpy as np

from mae_jax.core.specs import InputSpec, Views
from mae_jax.data.geometry import (
    Clips,
    largest_box,
    model_size,
    reduce,
    segments,
    spare_frames,
    whole_box_view,
    window,
)


def _spread(room: np.ndarray, index: np.ndarray, count: int) -> np.ndarray:
    """Start `index` of `count`, evenly from 0 to `room`. A single one takes the middle."""
    return room // 2 if count == 1 else index * room // (count - 1)


def _frames(lengths: np.ndarray, clip: np.ndarray, clips: int, spec: InputSpec) -> np.ndarray:
    if spec.sampling == "window":
        return window(lengths, _spread(spare_frames(lengths, spec), clip, clips), spec)
    if spec.sampling == "segments":
        return segments(lengths, (clip / clips + 0.5 * (clips == 1))[:, None], spec)
    strided = -(-lengths // spec.stride)  # frames 0, stride, 2 * stride, ...
    first = _spread(np.maximum(strided - spec.frames, 0), clip, clips)
    return spec.stride * np.minimum(first[:, None] + np.arange(spec.frames), strided[:, None] - 1)


def _crops(
    sizes: np.ndarray, crop: np.ndarray, crops: int, spec: InputSpec
) -> tuple[np.ndarray, np.ndarray]:
    """Boxes and views. The reference resizes the whole frame, then crops along its long side."""
    if spec.antialias:
        box = largest_box(sizes, spec)
        return np.hstack([_spread(sizes - box, crop[:, None], crops), box]), whole_box_view(
            box, spec
        )
    out = model_size(spec)
    resized = np.maximum(out, sizes * out[::-1] // sizes[:, ::-1])
    step = sizes / resized
    start = _spread(resized - out, crop[:, None], crops) * step
    low = np.maximum(np.floor(start) - 1, 0).astype(np.int64)  # with the neighbours that edges use
    high = np.minimum(np.ceil(start + out * step) + 1, sizes).astype(np.int64)
    view = np.stack([high - low, start - low, step], axis=-1).astype(np.float32)
    return np.hstack([low, high - low]), view


def fixed_clips(videos: np.ndarray, chosen: np.ndarray, spec: InputSpec, views: Views) -> Clips:
    """Every view of the first chosen video, then every view of the next."""
    video = np.repeat(chosen, views.total)
    clip, crop = np.divmod(np.arange(len(video)) % views.total, views.crops)
    reduction, sizes = reduce(videos[video], spec)
    frames = _frames(videos["frames"][video].astype(np.int64), clip, views.clips, spec)
    return Clips(video, frames, reduction, *_crops(sizes, crop, views.crops, spec))
