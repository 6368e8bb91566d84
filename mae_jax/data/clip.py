"""Batches straight from a video file, framed as the pipeline frames them. Memory stays flat."""

import collections
import dataclasses
import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from mae_jax.core.specs import Batch, InputSpec, Views
from mae_jax.data.geometry import Clips
from mae_jax.data.store import VIDEO_ROW
from mae_jax.data.video import Video, open_video
from mae_jax.data.views import fixed_clips

_CANVAS_STEP = 32  # canvases are rounded up to it, so that similar files share a compiled resize


@dataclasses.dataclass(frozen=True)
class ClipReader:
    spec: InputSpec
    short_side: int
    fps: float | None

    def _plan(self, frames: int, size: tuple[int, ...], views: Views) -> Clips:
        row = np.zeros(1, VIDEO_ROW)
        row["frames"], row["height"], row["width"] = frames, *size
        return fixed_clips(row, np.zeros(1, int), self.spec, views)

    def _pictures(self, video: Video, wanted: Callable[[int], bool]) -> Iterator[np.ndarray | None]:
        """Each frame as the pipeline would decode it, or None if it is not wanted."""
        reduction = 0
        for frame in video.some_frames("rgb24", self.short_side, self.fps, wanted):
            if frame is None:
                yield None
                continue
            pixels = frame.to_ndarray()
            reduction = reduction or int(self._plan(1, pixels.shape[:2], Views()).reduction[0])
            if reduction > 1 or self.spec.channels == 1:
                mode = "L" if self.spec.channels == 1 else "RGB"
                pixels = np.atleast_3d(
                    np.asarray(Image.fromarray(pixels).convert(mode).reduce(reduction))
                )
            yield pixels

    @staticmethod
    def _cut(pictures: Sequence[np.ndarray], plan: Clips, row: int) -> Batch:
        canvas = -(-plan.box[:, 2:].max(axis=0) // _CANVAS_STEP) * _CANVAS_STEP
        top, left, height, width = plan.box[row]
        crop = np.zeros((len(pictures), *canvas, pictures[0].shape[-1]), np.uint8)
        for frame, picture in zip(crop, pictures, strict=True):
            frame[:height, :width] = picture[top : top + height, left : left + width]
        return {"crop": crop, "view": plan.view[row]}

    def views(
        self, path: Path, views: Views, start: float | None = None
    ) -> tuple[list[Batch], float]:
        """The test views, or one clip from `start` seconds; and the frame rate of a clip."""
        length = None
        while True:  # the header's length is a first guess: if it is wrong, read once more
            with open_video(path) as video:
                rate = self.fps or video.fps
                length = length or max(round(video.seconds * rate), 1)
                frames = self._plan(length, (1, 1), views).frames
                if start is not None:
                    video.require(
                        0 <= start <= (video.seconds or math.inf), f"it does not reach {start} s"
                    )
                    frames = np.minimum(frames - frames[0, 0] + int(start * rate), length - 1)
                pictures = list(self._pictures(video, set(frames.ravel().tolist()).__contains__))
            if len(pictures) == length:
                break
            length = len(pictures)
        found = {index: picture for index, picture in enumerate(pictures) if picture is not None}
        plan = self._plan(length, found[frames[0, 0]].shape[:2], views)
        rows = [self._cut([found[i] for i in clip], plan, row) for row, clip in enumerate(frames)]
        return rows, rate / self.spec.stride

    def windows(self, path: Path, step: int) -> Iterator[Batch]:
        """Centre crops of a window that moves by `step` frames, with their `seconds` [start, end].

        A video shorter than a window gives one, in which its last frame repeats.
        """
        frames, stride = self.spec.frames, self.spec.stride
        reach, grain = (frames - 1) * stride, math.gcd(step, stride)
        recent: collections.deque[np.ndarray | None] = collections.deque(maxlen=reach + 1)

        def wanted(index: int) -> bool:
            return index % grain == 0 and index % step <= reach

        def cut(first: int, end: int) -> Batch:
            pictures = [p for p in list(recent)[::stride] if p is not None]
            pictures += pictures[-1:] * (frames - len(pictures))
            seconds = np.array([first, end]) / (self.fps or video.fps)
            return self._cut(pictures, self._plan(1, pictures[0].shape[:2], Views()), 0) | {
                "seconds": seconds
            }

        with open_video(path) as video:
            for index, picture in enumerate(self._pictures(video, wanted)):
                recent.append(picture)
                if index >= reach and (index - reach) % step == 0:
                    yield cut(index - reach, index + 1)
            if index < reach:
                yield cut(0, index + 1)
