"""Generated clips: a textured object on a textured ground, labelled by its motion alone."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from mae_jax.data.video import write_video

MOTIONS = {"down": (1, 0), "left": (0, -1), "right": (0, 1), "up": (-1, 0)}  # rows, columns
_SIDE, _FRAMES, _FPS = 96, 24, 12


def _texture(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """Two colours, and the wave vector and phase of the broad stripes that mix them."""
    angle, wavelength = rng.uniform(0, np.pi), rng.uniform(80, 200)
    wave = 2 * np.pi / wavelength * np.array([np.sin(angle), np.cos(angle)])
    return rng.uniform(10, 110, 3), rng.uniform(145, 245, 3), wave, rng.uniform(0, 2 * np.pi)


def _paint(texture: tuple[np.ndarray, np.ndarray, np.ndarray, float], at: np.ndarray) -> np.ndarray:
    dark, light, wave, phase = texture
    return dark + (light - dark) * (0.5 + 0.5 * np.sin(at @ wave + phase))[..., None]


def moving_object(rng: np.random.Generator, motion: str) -> Iterator[np.ndarray]:
    """uint8 [H, W, 3] frames. The object wraps around, so no single frame shows its direction."""
    points = np.indices((_SIDE, _SIDE)).transpose(1, 2, 0)  # [H, W, 2]
    ground, skin = _paint(_texture(rng), points), _texture(rng)
    start, radius, roundness = (
        rng.uniform(0, _SIDE, 2),
        rng.uniform(16, 26),
        rng.choice([1.3, 2, 5]),
    )
    velocity = rng.uniform(1, 2) * np.array(MOTIONS[motion])
    for frame in range(_FRAMES):
        offset = (points - start - frame * velocity + _SIDE / 2) % _SIDE - _SIDE / 2
        inside = (radius - np.linalg.norm(offset, float(roundness), axis=-1, keepdims=True)).clip(
            0, 1
        )
        yield (ground + inside * (_paint(skin, offset) - ground)).astype(np.uint8)


def write_clips(folder: Path, per_class: int, seed: int = 0) -> None:
    """Writes MOTION/NNN.mp4 files."""
    for number, motion in enumerate(MOTIONS):
        (folder / motion).mkdir(parents=True, exist_ok=True)
        for index in range(per_class):
            frames = moving_object(np.random.default_rng([seed, number, index]), motion)
            write_video(folder / motion / f"{index:03d}.mp4", frames, _FPS)
