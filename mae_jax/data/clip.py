"""One clip straight from a video file, framed as the pipeline frames a held-out clip."""

import itertools
from pathlib import Path

import numpy as np
from PIL import Image

from mae_jax.core.errors import require
from mae_jax.core.specs import InputSpec
from mae_jax.data.sampling import center_clips
from mae_jax.data.store import VIDEO_ROW
from mae_jax.data.video import open_video


def read_clip(
    path: Path, spec: InputSpec, short_side: int | None, fps: float | None, start: float | None
) -> tuple[np.ndarray, float]:
    """uint8 [T, H, W, C] from `start` seconds or from the middle, and the clip's frame rate."""
    span = spec.frames * spec.stride
    with open_video(path) as video:
        rate = fps or video.fps
        first = (video.seconds * rate - span) / 2 if start is None else start * rate
        frames = video.frames("rgb24", short_side, fps)
        skipped = max(int(first), 0)
        window = [frame.to_image() for frame in itertools.islice(frames, skipped, skipped + span)]
    require(window, f"{path} has no frames from {skipped / rate:.1f} s on. Choose another --start.")

    row = np.zeros(1, VIDEO_ROW)
    row["frames"], (row["width"], row["height"]) = len(window), window[0].size
    clip = center_clips(row, np.zeros(1, int), spec)
    top, left, height, width = (clip.box[0] * clip.reduction[0]).tolist()
    box = (left, top, min(left + width, window[0].width), min(top + height, window[0].height))
    size, mode = (spec.width, spec.height), "RGB" if spec.channels == 3 else "L"
    pictures = [
        window[index].crop(box).convert(mode).resize(size, Image.Resampling.BILINEAR)
        for index in clip.frames[0]
    ]
    return np.stack(pictures).reshape(spec.shape), rate / spec.stride
