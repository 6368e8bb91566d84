"""Video files made for tests."""

import av
import numpy as np

from mae_jax.data.video import write_video


def pattern(frames=12, height=32, width=48):
    """Red rises downwards, green to the right, and blue with time."""
    t, y, x = np.meshgrid(
        *(np.linspace(20, 230, n) for n in (frames, height, width)), indexing="ij"
    )
    return np.stack([y, x, t], axis=-1).astype(np.uint8)


def make(path, frames=12, height=32, width=48, fps=10):
    path.parent.mkdir(parents=True, exist_ok=True)
    write_video(path, pattern(frames, height, width), fps)
    return path


def encode(path, frames, codec="libx264", times=None, adjust=None, **container_options):
    """With control over the codec, the timestamps (in tenths of a second) and the stream."""
    with av.open(path, "w", container_options=container_options) as container:
        stream = container.add_stream(codec, 10)
        stream.cctx.height, stream.cctx.width = frames.shape[1:3]
        if adjust:
            adjust(stream)
        for time, pixels in zip(times or range(len(frames)), frames, strict=True):
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame.pts = time
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def coarse(frames):
    """Means of 8x8 blocks. Decoders differ in how they enlarge chroma, which this removes."""
    count, height, width, _ = frames.shape
    whole = frames[:, : height // 8 * 8, : width // 8 * 8]
    return whole.reshape(count, height // 8, 8, width // 8, 8, -1).mean(axis=(2, 4))


def psnr(a, b):
    return 10 * np.log10(255**2 / max(np.mean((np.float32(a) - b) ** 2), 1e-9))
