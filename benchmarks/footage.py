"""Videos to time commands on: 10 s of 320p H.264 at 30 frames a second."""

import contextlib
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from mae_jax.data.video import write_video

FRAMES = 300


@contextlib.contextmanager
def footage(count: int) -> Iterator[list[Path]]:
    """Copies of a pan over a seeded texture, in videos/0/ and videos/1/ of a scratch folder."""
    noise = np.random.default_rng(0).integers(0, 256, (60, 150, 3), np.uint8)
    scene = np.asarray(Image.fromarray(noise).resize((568 + FRAMES, 320), Image.Resampling.BICUBIC))
    with tempfile.TemporaryDirectory() as scratch:
        first = Path(scratch, "pan.mp4")
        write_video(first, (scene[:, x : x + 568].copy() for x in range(FRAMES)), fps=30)
        paths = [Path(scratch, "videos", str(n % 2), f"{n}.mp4") for n in range(count)]
        for path in paths:
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(first, path)
        yield paths
