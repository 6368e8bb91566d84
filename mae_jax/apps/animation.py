"""Lays clips out as a labelled animation."""

import textwrap
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from mae_jax.core.errors import require, require_choice
from mae_jax.data.video import write_video

_FORMATS = (".gif", ".webp", ".png", ".mp4")
_CELL = 192  # smaller clips are enlarged to about this height
_GAP, _LINE = 8, 20  # pixels


def check_animation_path(out: Path) -> None:
    require_choice(f"The extension of {out}", out.suffix.lower(), _FORMATS)
    require(
        out.suffix.lower() != ".mp4" or not out.exists(),
        f"{out} exists, and could be footage. Remove it or choose another name.",
    )


def save_grid(
    rows: Sequence[Sequence[tuple[str, np.ndarray]]], caption: str, out: Path, fps: float
) -> None:
    """Each cell is a title and a uint8 [T, H, W, C] clip, all of one shape."""
    frames, height, width, _ = rows[0][0][1].shape
    zoom = max(round(_CELL / min(height, width)), 1)
    across, down = width * zoom + _GAP, height * zoom + _LINE + _GAP
    sheet_width = across * len(rows[0]) + _GAP
    lines = textwrap.wrap(caption, sheet_width // 7)
    font = ImageFont.load_default(13)

    sheet = Image.new("RGB", (sheet_width, down * len(rows) + _LINE * len(lines) + _GAP), "white")
    draw = ImageDraw.Draw(sheet)
    draw.text((_GAP, down * len(rows) + _GAP), "\n".join(lines), "black", font)
    pictures = []
    for frame in range(frames):
        for y, row in enumerate(rows):
            for x, (title, clip) in enumerate(row):
                left, top = _GAP + x * across, _GAP + y * down
                if frame == 0:
                    draw.text((left, top), title, "black", font)
                pixels = np.broadcast_to(clip[frame], (height, width, 3))
                sheet.paste(
                    Image.fromarray(pixels.repeat(zoom, 0).repeat(zoom, 1)), (left, top + _LINE)
                )
        pictures.append(sheet.copy())

    out.parent.mkdir(parents=True, exist_ok=True)
    if out.suffix.lower() == ".mp4":
        even = ((0, sheet.height % 2), (0, sheet.width % 2), (0, 0))
        write_video(out, (np.pad(np.asarray(picture), even, "edge") for picture in pictures), fps)
    else:
        pictures[0].save(
            out, save_all=True, append_images=pictures[1:], duration=1000 / fps, loop=0
        )
