"""Plain descriptions of what a model is fed."""

import dataclasses
from typing import Any, NamedTuple

type Tree = Any  # nested dicts of arrays
type Batch = dict[str, Any]  # arrays that share their first axis


class Views(NamedTuple):
    """How often a video is tested: clips along its length, times crops along its longer side."""

    clips: int = 1
    crops: int = 1

    @property
    def total(self) -> int:
        return self.clips * self.crops


@dataclasses.dataclass(frozen=True)
class InputSpec:
    """Clips as uint8 [frames, height, width, channels], one frame in every `stride`."""

    frames: int
    stride: int
    height: int
    width: int
    channels: int = 3
    # "window" is pre-training's: a multi-scale crop. The others are fine-tuning's, with a random
    # resized crop: "dense" spreads frames over a window, "segments" over the whole video (TSN).
    sampling: str = "window"
    min_area: float = 0.08  # of a random resized crop
    repeats: int = 1  # crops taken of the same frames

    @property
    def antialias(self) -> bool:
        """The reference resizes with Pillow in pre-training, and without a filter elsewhere."""
        return self.sampling == "window"

    @property
    def shape(self) -> tuple[int, int, int, int]:
        return self.frames, self.height, self.width, self.channels
