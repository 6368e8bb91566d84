"""Plain descriptions of what a model is fed."""

import dataclasses
from typing import Any

type Tree = Any  # nested dicts of arrays
type Batch = dict[str, Any]  # arrays that share their first axis


@dataclasses.dataclass(frozen=True)
class InputSpec:
    """Clips as uint8 [frames, height, width, channels], one frame in every `stride`."""

    frames: int
    stride: int
    height: int
    width: int
    channels: int = 3

    @property
    def shape(self) -> tuple[int, int, int, int]:
        return self.frames, self.height, self.width, self.channels
