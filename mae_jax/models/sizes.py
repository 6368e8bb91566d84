"""The named model sizes."""

from typing import NamedTuple


class Size(NamedTuple):
    width: int
    depth: int
    heads: int
    decoder_width: int
    decoder_depth: int
    decoder_heads: int


SIZES = {
    "tiny": Size(96, 3, 4, 64, 2, 4),  # derived, for CPUs; the others are VideoMAE's
    "small": Size(384, 12, 6, 192, 4, 3),
    "base": Size(768, 12, 12, 384, 4, 6),
    "large": Size(1024, 24, 16, 512, 12, 8),
    "huge": Size(1280, 32, 16, 640, 12, 8),
}
