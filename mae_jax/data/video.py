"""Videos as a player shows them."""

import contextlib
import itertools
import math
import os
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from pathlib import Path

import av
import av.filter
import numpy as np
from av.video.reformatter import ColorTrc

from mae_jax.core.errors import require_positive
from mae_jax.data.decoders import MAX_HOURS, Decoder, Timed, open_decoder

# The signs of a display matrix's (a, b, c, d), and the filters that undo it.
_UPRIGHT: dict[tuple[int, ...], list[tuple[str, str | None]]] = {
    (0, 1, -1, 0): [("transpose", "clock")],
    (0, -1, 1, 0): [("transpose", "cclock")],
    (0, 1, 1, 0): [("transpose", "cclock_flip")],
    (0, -1, -1, 0): [("transpose", "clock_flip")],
    (-1, 0, 0, -1): [("hflip", None), ("vflip", None)],
    (-1, 0, 0, 1): [("hflip", None)],
    (1, 0, 0, -1): [("vflip", None)],
}


class Video:
    """An open video. Get one from `open_video`."""

    def __init__(self, decoder: Decoder) -> None:
        self._decoder, self.require = decoder, decoder.require
        self.fps, self.seconds = decoder.fps, decoder.seconds

    def frames(
        self, pixel_format: str, short_side: int | None, fps: float | None, threads: int = 0
    ) -> Iterator[av.VideoFrame]:
        """Upright frames with square pixels, all the size of the first. Never enlarges."""
        return filter(
            None, self.some_frames(pixel_format, short_side, fps, lambda _: True, threads)
        )

    def some_frames(
        self,
        pixel_format: str,
        short_side: int | None,
        fps: float | None,
        wanted: Callable[[int], bool],
        threads: int = 0,
    ) -> Iterator[av.VideoFrame | None]:
        """As `frames`, but one whose number is not `wanted` is None, and is not converted."""
        timed, graph = self._decoder.decode(threads), None
        for index, frame in enumerate(self._resample(timed, fps) if fps else (f for _, f in timed)):
            graph = graph or self._filters(frame, pixel_format, short_side, threads)
            if wanted(index):
                graph.vpush(frame)
                yield graph.vpull()
            else:
                yield None
        self.require(graph, "it has no frames")

    def _resample(self, timed: Timed, fps: float) -> Iterator[av.VideoFrame]:
        """Drops and repeats frames by their timestamps, as FFmpeg's `fps` filter does."""
        start, now, held, sent = None, -1 / self.fps, None, 0
        for seconds, frame in timed:
            now = now + 1 / self.fps if seconds is None else seconds
            start = now if start is None else start
            self.require(now - start <= MAX_HOURS * 3600, "its timestamps are damaged")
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
        width, height = first.width * self._decoder.pixel_aspect, first.height
        shrink = min(1, short_side / min(width, height)) if short_side else 1
        scale = f"w={max(round(width * shrink), 1)}:h={max(round(height * shrink), 1)}"
        if pixel_format != "rgb24":
            scale += ":out_color_matrix=bt601:out_range=full"  # what JPEG decoders assume
        if first.color_trc in (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67):
            scale += ":out_transfer=bt709:out_primaries=bt709:intent=perceptual"  # HDR
        turns: list[tuple[str, str | None]] = []
        if (matrix := first.side_data.get("DISPLAYMATRIX")) is not None:
            signs = np.rint(np.frombuffer(matrix, np.int32)[[0, 1, 3, 4]] / 65536).clip(-1, 1)
            turns = _UPRIGHT.get(tuple(signs), [])

        graph = av.filter.Graph()
        graph.threads = threads
        steps = [("scale", scale), ("format", pixel_format), *turns, ("buffersink", None)]
        source = graph.add_buffer(template=first, time_base=first.time_base or Fraction(1, 25))
        graph.link_nodes(source, *(graph.add(*step) for step in steps)).configure()
        return graph


@contextlib.contextmanager
def open_video(path: os.PathLike[str] | str) -> Iterator[Video]:
    with open_decoder(Path(path)) as decoder:
        yield Video(decoder)


def read_video(
    path: os.PathLike[str] | str,
    *,
    short_side: int | None = None,
    fps: float | None = None,
    max_frames: int | None = None,
) -> np.ndarray:
    """The frames that `prepare` sees, upright, as uint8 [T, H, W, 3].

    Args:
        path: A video file, an image, or a folder of frames.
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
