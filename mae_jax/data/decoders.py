"""Raw frames with their times, from a video file, an image, or a folder of images."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

import av
import av.container
import numpy as np
from PIL import Image, ImageOps

from mae_jax.core.errors import UserError
from mae_jax.data.sources.record import frames_in, looks_like_image

MAX_SIDE = 16_384  # pixels; twice 8K
MAX_HOURS = 24
_STILLS_FPS = 30.0  # folders of frames do not say; it is the usual rate to extract them at

type Timed = Iterator[tuple[float | None, av.VideoFrame]]  # seconds, if the file says


class UnreadableVideo(UserError):
    def __init__(self, path: os.PathLike[str] | str, reason: str) -> None:
        super().__init__(f"{path}: {reason}")
        self.reason = reason


class Decoder:
    fps: float
    seconds: float  # 0 if the header does not say
    pixel_aspect = 1.0

    def __init__(self, path: Path) -> None:
        self.path = path

    def decode(self, threads: int) -> Timed:
        raise NotImplementedError

    def require(self, condition: object, reason: str) -> None:
        if not condition:
            raise UnreadableVideo(self.path, reason)

    def _require_size(self, *sides: int) -> None:
        self.require(max(sides) <= MAX_SIDE, f"it is over the limit of {MAX_SIDE} pixels a side")


class _File(Decoder):
    def __init__(self, path: Path, container: av.container.InputContainer) -> None:
        super().__init__(path)
        cover_art = av.stream.Disposition.attached_pic
        streams = [s for s in container.streams.video if not s.disposition & cover_art]
        self.require(streams, "it has no video stream")
        best = container.streams.best("video")
        stream = next((s for s in streams if s is best), streams[0])
        self._container, self._stream = container, stream
        self.require(stream.cctx, "its codec is not supported")
        self._require_size(stream.cctx.width, stream.cctx.height)
        self.fps = float(stream.average_rate or stream.guessed_rate or 25)
        self.seconds = (container.duration or 0) / av.time_base
        self.pixel_aspect = float(stream.sample_aspect_ratio or 1)
        self.require(self.seconds <= MAX_HOURS * 3600, f"it is over the limit of {MAX_HOURS} hours")

    def decode(self, threads: int) -> Timed:
        """A file that ends early is an error, though FFmpeg would not call it one."""
        stream = self._stream
        stream.cctx.thread_count, stream.cctx.thread_type = threads, "AUTO"
        reached = 0.0  # over all streams, since the header's duration is the longest one's
        for packet in self._container.demux():
            stamp = packet.dts if packet.pts is None else packet.pts
            if stamp is not None:
                reached = max(reached, float((stamp + (packet.duration or 0)) * packet.time_base))
            if packet.stream_index == stream.index:
                self.require(not packet.is_corrupt, "it is cut short or damaged")
                for frame in stream.decode(packet):
                    stamp = frame.best_effort_timestamp
                    yield None if stamp is None else float(stamp * stream.time_base), frame
        self.require(
            not reached or self.seconds - reached <= max(0.1 * self.seconds, 3 / self.fps),
            f"it is cut short: {reached:.1f} s of {self.seconds:.1f} s are there",
        )


class _Stills(Decoder):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._files = frames_in(path) if path.is_dir() else [path]
        self.fps, self.seconds = _STILLS_FPS, len(self._files) / _STILLS_FPS

    def decode(self, threads: int) -> Timed:
        for file in self._files:
            try:
                with Image.open(file) as stored:
                    self._require_size(*stored.size)
                    image = ImageOps.exif_transpose(stored)
            except (OSError, Image.DecompressionBombError) as error:
                raise UnreadableVideo(self.path, f"{file.name} cannot be decoded") from error
            if image.mode.startswith("I"):  # 16 bits, which convert() would clip
                image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
            yield None, av.VideoFrame.from_image(image.convert("RGB"))


@contextlib.contextmanager
def open_decoder(path: Path) -> Iterator[Decoder]:
    """Any fault in the file, while opening or decoding, becomes an `UnreadableVideo`."""
    if not (path.is_file() or path.is_dir()):
        raise UnreadableVideo(path, "there is no such file")
    if path.is_file() and path.stat().st_size == 0:
        raise UnreadableVideo(path, "the file is empty")
    try:
        if path.is_dir() or looks_like_image(path.name):
            yield _Stills(path)
            return
        # The whitelist stops a playlist that is named like a video from fetching URLs.
        with av.open(path, options={"protocol_whitelist": "file"}) as container:
            yield _File(path, container)
    except av.FFmpegError as error:
        raise UnreadableVideo(path, f"it cannot be decoded ({error.strerror})") from error
