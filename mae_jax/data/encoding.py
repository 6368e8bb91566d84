"""Turns a video into the JPEG frames that are stored."""

import dataclasses
import itertools
import tempfile
from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path

import av

from mae_jax.core.errors import require, require_positive
from mae_jax.data.video import Video, open_video

_IN_MEMORY_BYTES = 16 << 20  # of one video's frames; the rest wait on disk


@dataclasses.dataclass(frozen=True)
class StoredForm:
    short_side: int = 320  # larger frames are shrunk to it; the reference prepares Kinetics so
    fps: float | None = None  # None keeps every frame
    quantizer: int = 4  # FFmpeg's JPEG scale: 2 is the best, 31 the smallest

    def __post_init__(self) -> None:
        require_positive(short_side=self.short_side, fps=self.fps)
        require(2 <= self.quantizer <= 31, f"quantizer={self.quantizer} must be from 2 to 31.")


class JpegFrames:
    """One video's frames, held until the whole video has proved readable. Read them once."""

    def __init__(self, frames: Iterable[bytes], fps: float, spill_to: Path) -> None:
        self.fps = fps
        self._spool = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES, dir=str(spill_to))  # noqa: SIM115
        try:
            self.sizes = [self._spool.write(frame) for frame in frames]
        except BaseException:
            self._spool.close()
            raise

    def __iter__(self) -> Iterator[bytes]:
        with self._spool:
            self._spool.seek(0)
            yield from map(self._spool.read, self.sizes)


def _jpegs(video: Video, form: StoredForm) -> Iterator[bytes]:
    """Stays in YUV from decoder to encoder, on one thread: `prepare` runs a video per core."""
    encoder = av.CodecContext.create("mjpeg", "w")
    encoder.pix_fmt, encoder.time_base, encoder.thread_count = "yuvj420p", Fraction(1, 25), 1
    encoder.qmin = encoder.qmax = form.quantizer
    for index, frame in enumerate(video.frames("yuvj420p", form.short_side, form.fps, threads=1)):
        if index == 0:
            encoder.width, encoder.height = frame.width, frame.height
        frame.pts, frame.time_base = index, encoder.time_base
        yield from map(bytes, encoder.encode(frame))
    yield from map(bytes, encoder.encode(None))


def encode_video(path: Path, form: StoredForm, spill_to: Path) -> JpegFrames:
    with open_video(path) as video:
        return JpegFrames(_jpegs(video, form), form.fps or video.fps, spill_to)


def estimate_bytes(path: Path, form: StoredForm) -> float:
    """The stored size of a video, from its first frames and its declared length."""
    with open_video(path) as video:
        sizes = [len(jpeg) for jpeg in itertools.islice(_jpegs(video, form), 24)]
        return sum(sizes) / len(sizes) * max(video.seconds * (form.fps or video.fps), len(sizes))
