"""What a method supplies to the training step."""

import abc
import dataclasses
from collections.abc import Callable, Mapping
from typing import NamedTuple

import jax
import numpy as np

from mae_jax.core.specs import Batch, InputSpec, Tree
from mae_jax.models.vit import ViT

BUILT_IN = {
    "videomae": "mae_jax.methods.videomae:VideoMAE",
    "classify": "mae_jax.methods.classify:Classify",
}


class Variables(NamedTuple):
    params: Tree  # trained; the encoder's are under "encoder"
    state: Tree = None  # carried between steps without a gradient: a teacher, a centre


class Clock(NamedTuple):
    step: jax.Array  # updates made so far
    total: int


class Outcome(NamedTuple):
    loss: jax.Array  # a mean over the batch
    weight: jax.Array | float = 1.0  # how many terms the mean has, if that varies between batches
    metrics: Mapping[str, jax.Array] = {}  # means to log
    stats: Tree = None  # means for `after_update`


class ParamRule(NamedTuple):
    decay: bool
    rate_scale: float = 1.0


# (variables, a key for each row, batch) -> arrays with one row for each of the batch's
type Predictor = Callable[[Variables, jax.Array, Batch], Batch]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Method(abc.ABC):
    """Settings and Flax modules. A method holds no arrays, and knows nothing of devices or files.

    A batch holds `video`, uint8 [B, T, H, W, C], and `label`, int32 [B], which is -1 if unknown
    (or bool [B, classes], for data with several labels to a video).
    Write everything for the global batch: a mean over axis 0 spans all devices.
    """

    encoder: ViT

    @abc.abstractmethod
    def init(self, key: jax.Array, batch: Batch) -> Variables:
        """Fresh variables, given a batch that went through `prepare`."""

    @abc.abstractmethod
    def loss(self, variables: Variables, batch: Batch, clock: Clock) -> Outcome:
        """The loss on a batch that went through `prepare`."""

    def inputs(self, stride: int) -> InputSpec:
        """The clips to load, if the encoder is to see one frame in every `stride`."""
        encoder = self.encoder
        return InputSpec(encoder.frames, stride, *encoder.image_size, encoder.channels)

    def label_type(self) -> tuple[tuple[int, ...], type]:
        """The shape and type of one row's label."""
        return (), np.int32

    def prepare(self, keys: jax.Array, batch: Batch) -> Batch:
        """Augments and draws masks, on the device. `keys` has one key for each row."""
        return batch

    def after_update(self, variables: Variables, stats: Tree, clock: Clock) -> Tree:
        """The next `state`, given the updated parameters."""
        return variables.state

    def param_rule(self, path: tuple[str, ...], shape: tuple[int, ...]) -> ParamRule:
        """By default matrices are decayed; biases, norms, tokens and positions are not."""
        return ParamRule(decay=len(shape) > 1 and path[-1] != "positions")

    def predictors(self) -> Mapping[str, Predictor]:
        """Functions that evaluators and commands can ask for by name."""
        return {}
