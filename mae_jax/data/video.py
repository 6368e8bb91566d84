"""Decodes video files to the picture that a player shows."""

import contextlib
import itertools
import math
import os
from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path

import av
import av.container
import av.filter
import numpy as np
from av.video.reformatter import ColorTrc

from mae_jax.core.errors import UserError, require_positive

MAX_SIDE = 16_384  # pixels; twice 8K
MAX_HOURS = 24

# The signs of a display matrix's (a, b, c, d), and the filters that undo it.
_UPRIGHT = {
    (0, 1, -1, 0): [("transpose", "clock")],
    (0, -1, 1, 0): [("transpose", "cclock")],
    (0, 1, 1, 0): [("transpose", "cclock_flip")],
    (0, -1, -1, 0): [("transpose", "clock_flip")],
    (-1, 0, 0, -1): [("hflip", None), ("vflip", None)],
    (-1, 0, 0, 1): [("hflip", None)],
    (1, 0, 0, -1): [("vflip", None)],
}


class UnreadableVideo(UserError):
    def __init__(self, path: os.PathLike[str] | str, reason: str) -> None:
        super().__init__(f"{path}: {reason}")
        self.reason = reason


class Video:
    """An open file. Get one from `open_video`."""

    def __init__(self, path: Path, container: av.container.InputContainer) -> None:
        self._path, self._container = path, container
        cover_art = av.stream.Disposition.attached_pic
        streams = [s for s in container.streams.video if not s.disposition & cover_art]
        self._require(streams, "it has no video stream")
        best = container.streams.best("video")
        self._stream = next((s for s in streams if s is best), streams[0])
        self._codec = self._stream.cctx
        self._require(self._codec, "its codec is not supported")
        self.fps = float(self._stream.average_rate or self._stream.guessed_rate or 25)
        self.seconds = (container.duration or 0) / av.time_base  # 0 if the header does not say
        side = max(self._codec.width, self._codec.height)
        self._require(side <= MAX_SIDE, f"a side of {side} pixels is over the limit of {MAX_SIDE}")
        self._require(
            self.seconds <= MAX_HOURS * 3600, f"it is over the limit of {MAX_HOURS} hours"
        )

    def frames(
        self, pixel_format: str, short_side: int | None, fps: float | None, threads: int = 0
    ) -> Iterator[av.VideoFrame]:
        """Upright frames with square pixels, all the size of the first. Never enlarges."""
        self._codec.thread_count, self._codec.thread_type = threads, "AUTO"
        decoded = self._decode()
        first = next(decoded, None)
        if first is None:
            raise UnreadableVideo(self._path, "it has no frames")
        graph = self._filters(first, pixel_format, short_side, threads)
        decoded = itertools.chain([first], decoded)
        for frame in self._resample(decoded, fps) if fps else decoded:
            graph.vpush(frame)
            yield graph.vpull()

    def _require(self, condition: object, reason: str) -> None:
        if not condition:
            raise UnreadableVideo(self._path, reason)

    def _decode(self) -> Iterator[av.VideoFrame]:
        """Every frame. A file that ends early is an error, though FFmpeg would not call it one."""
        reached = 0.0  # over all streams, since the header's duration is the longest one's
        for packet in self._container.demux():
            stamp = packet.dts if packet.pts is None else packet.pts
            if stamp is not None:
                reached = max(reached, float((stamp + (packet.duration or 0)) * packet.time_base))
            if packet.stream.index == self._stream.index:
                self._require(not packet.is_corrupt, "it is cut short or damaged")
                yield from self._stream.decode(packet)
        self._require(
            not reached or self.seconds - reached <= max(0.1 * self.seconds, 3 / self.fps),
            f"it is cut short: {reached:.1f} s of {self.seconds:.1f} s are there",
        )

    def _resample(self, frames: Iterable[av.VideoFrame], fps: float) -> Iterator[av.VideoFrame]:
        """Drops and repeats frames by their timestamps, as FFmpeg's `fps` filter does."""
        start, now, held, sent = None, -1 / self.fps, None, 0
        for frame in frames:
            stamp = frame.best_effort_timestamp
            now = now + 1 / self.fps if stamp is None else float(stamp * self._stream.time_base)
            start = now if start is None else start
            self._require(now - start <= MAX_HOURS * 3600, "its timestamps are damaged")
            while held is not None and sent < math.floor((now - start) * fps + 0.5):
                sent += 1
                yield held
            held = frame
        if held is not None and start is not None:
            total = max(math.floor((now + 1 / self.fps - start) * fps + 0.5), 1)
            yield from itertools.repeat(held, total - sent)

    def _filters(
        self, first: av.VideoFrame, pixel_format: str, short_side: int | None, threads: int
    ) -> av.filter.Graph:
        width, height = first.width * float(self._stream.sample_aspect_ratio or 1), first.height
        shrink = min(1, short_side / min(width, height)) if short_side else 1
        scale = f"w={max(round(width * shrink), 1)}:h={max(round(height * shrink), 1)}"
        if pixel_format != "rgb24":
            scale += ":out_color_matrix=bt601:out_range=full"  # what JPEG decoders assume
        if first.color_trc in (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67):
            scale += ":out_transfer=bt709:out_primaries=bt709:intent=perceptual"  # HDR
        turns = []
        if (matrix := first.side_data.get("DISPLAYMATRIX")) is not None:
            signs = np.rint(np.frombuffer(matrix, np.int32)[[0, 1, 3, 4]] / 65536).clip(-1, 1)
            turns = _UPRIGHT.get(tuple(signs), [])  # type: ignore[arg-type]

        graph = av.filter.Graph()
        graph.threads = threads
        steps = [("scale", scale), ("format", pixel_format), *turns, ("buffersink", None)]
        source = graph.add_buffer(template=first, time_base=self._stream.time_base)
        graph.link_nodes(source, *(graph.add(*step) for step in steps)).configure()
        return graph


@contextlib.contextmanager
def open_video(path: os.PathLike[str] | str) -> Iterator[Video]:
    """Any fault in the file, while opening or decoding, becomes an `UnreadableVideo`."""
    path = Path(path)
    if not path.is_file():
        raise UnreadableVideo(path, "there is no such file")
    if path.stat().st_size == 0:
        raise UnreadableVideo(path, "the file is empty")
    try:
        # The whitelist stops a playlist that is named like a video from fetching URLs.
        with av.open(path, options={"protocol_whitelist": "file"}) as container:
            yield Video(path, container)
    except av.FFmpegError as error:
        raise UnreadableVideo(path, f"it cannot be decoded ({error.strerror})") from error


def read_video(
    path: os.PathLike[str] | str,
    *,
    short_side: int | None = None,
    fps: float | None = None,
    max_frames: int | None = None,
) -> np.ndarray:
    """The frames that `prepare` sees, upright, as uint8 [T, H, W, 3].

    Args:
        path: A video file.
        short_side: Shrink frames whose shorter side is longer than this.
        fps: Drop or repeat frames to reach this rate. By default every frame is kept.
        max_frames: Stop after this many.
    """
    require_positive(short_side=short_side, fps=fps, max_frames=max_frames)
    with open_video(path) as video:
        frames = itertools.islice(video.frames("rgb24", short_side, fps), max_frames)
        return np.stack([frame.to_ndarray() for frame in frames])


def write_video(path: Path, frames: Iterable[np.ndarray], fps: float) -> None:
    """Writes uint8 [H, W, 3] frames, with even sides, as H.264."""
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", Fraction(fps).limit_denominator(1001))
        codec = stream.cctx
        codec.options, codec.thread_count = {"crf": "18", "preset": "veryfast"}, 1
        for index, pixels in enumerate(frames):
            if index == 0:
                codec.height, codec.width = pixels.shape[:2]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode())
