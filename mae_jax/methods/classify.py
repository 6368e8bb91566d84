"""Supervised classification, with VideoMAE's fine-tuning recipe."""

import dataclasses
from collections.abc import Mapping

import jax
import jax.numpy as jnp
import optax

from mae_jax.core.errors import require, require_choice, require_positive
from mae_jax.core.mesh import per_device
from mae_jax.core.specs import Batch, InputSpec
from mae_jax.methods.base import Clock, Method, Outcome, ParamRule, Predictor, Variables
from mae_jax.models.network import Network, usual_head
from mae_jax.ops.mixing import erase, mix
from mae_jax.ops.randaugment import randaugment

_AUGMENT, _MIX, _DROP_PATH, _DROPOUT = range(4)  # independent streams of draws


def class_scores(network: Network, multi_label: bool) -> Predictor:
    """A predictor of `scores` [B, classes]: probabilities, which views of a video average."""

    def predict(variables: Variables, keys: jax.Array, batch: Batch) -> Batch:
        logits = jnp.asarray(network.apply({"params": variables.params}, batch["video"]))
        return {"scores": jax.nn.sigmoid(logits) if multi_label else jax.nn.softmax(logits)}

    return predict


def _survivors(keys: jax.Array, rates: jax.Array) -> jax.Array:
    """[B, *rates.shape]: 0 at each rate, and otherwise what keeps the mean at 1."""
    return jax.vmap(jax.random.bernoulli, (0, None))(keys, 1 - rates) / (1 - rates)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Classify(Method):
    classes: int  # these two come from the data
    multi_label: bool = False
    sampling: str = "dense"
    repeats: int = 1
    min_area: float = 0.08
    flip: bool = True
    randaugment_layers: int = 4
    randaugment_magnitude: float = 7.0
    erasing: float = 0.25
    mixup: float = 0.8
    cutmix: float = 1.0
    smoothing: float = 0.1
    drop_path: float = 0.1
    head_dropout: float = 0.0
    layer_decay: float = 0.75

    def __post_init__(self) -> None:
        require_choice("method.sampling", self.sampling, ("dense", "segments"))
        require_positive("method.", repeats=self.repeats, layer_decay=self.layer_decay)
        for name in ("smoothing", "drop_path", "head_dropout"):
            require(0 <= getattr(self, name) < 1, f"method.{name} must be from 0 to below 1.")
        for name in ("min_area", "erasing", "layer_decay"):
            require(0 <= getattr(self, name) <= 1, f"method.{name} must be from 0 to 1.")
        for name in ("mixup", "cutmix", "randaugment_layers", "randaugment_magnitude"):
            require(getattr(self, name) >= 0, f"method.{name} cannot be below 0.")

    @property
    def network(self) -> Network:
        return Network(self.encoder, usual_head(self.encoder, self.classes))

    def inputs(self, stride: int) -> InputSpec:
        return dataclasses.replace(
            super().inputs(stride),
            sampling=self.sampling,
            min_area=self.min_area,
            repeats=self.repeats,
        )

    def label_type(self) -> tuple[tuple[int, ...], type]:
        return ((self.classes,), bool) if self.multi_label else super().label_type()

    def _augment(self, key: jax.Array, clip: jax.Array) -> jax.Array:
        keys = jax.random.split(key, 4)
        if self.randaugment_layers:
            clip = randaugment(keys[0], clip, self.randaugment_layers, self.randaugment_magnitude)
        if self.flip:
            clip = jnp.where(jax.random.bernoulli(keys[1]), clip[:, :, ::-1], clip)
        clip = clip.astype(jnp.float32)
        if not self.erasing:
            return clip
        mean, std = 255 * jnp.array([self.encoder.mean, self.encoder.std])
        erased = jax.random.bernoulli(keys[2], self.erasing)
        return jax.lax.cond(erased, lambda: erase(keys[3], clip, mean, std), lambda: clip)

    def prepare(self, keys: jax.Array, batch: Batch) -> Batch:
        def stream(number: int) -> jax.Array:
            return jax.vmap(jax.random.fold_in, (0, None))(keys, number)

        # A clip at a time, so that each runs only the operations that it drew.
        augment = per_device(lambda *rows: jax.lax.map(lambda row: self._augment(*row), rows))
        video = augment(stream(_AUGMENT), batch["video"])
        if self.multi_label:
            targets = batch["label"].astype(jnp.float32)
        else:
            targets = optax.smooth_labels(
                jax.nn.one_hot(batch["label"], self.classes), self.smoothing
            )
        if self.mixup or self.cutmix:
            require(len(video) % 2 == 0, "Mixup and CutMix pair clips, so batch_size must be even.")
            video, targets = mix(stream(_MIX), video, targets, self.mixup, self.cutmix)

        noise, encoder = {}, self.encoder
        if self.drop_path:
            rates = jnp.linspace(0, self.drop_path, encoder.depth)[:, None].repeat(2, axis=1)
            noise["drop_path"] = _survivors(stream(_DROP_PATH), rates)
        if self.head_dropout:
            noise["dropout"] = _survivors(
                stream(_DROPOUT), jnp.full(encoder.width, self.head_dropout)
            )
        return {"video": video, "targets": targets, "noise": noise}

    def init(self, key: jax.Array, batch: Batch) -> Variables:
        return Variables(self.network.init(key, batch["video"])["params"])

    def loss(self, variables: Variables, batch: Batch, clock: Clock) -> Outcome:
        logits = self.network.apply({"params": variables.params}, batch["video"], **batch["noise"])
        if self.multi_label:
            return Outcome(optax.sigmoid_binary_cross_entropy(logits, batch["targets"]).mean())
        return Outcome(optax.softmax_cross_entropy(logits, batch["targets"]).mean())

    def param_rule(self, path: tuple[str, ...], shape: tuple[int, ...]) -> ParamRule:
        """Layer-wise decay: the head has the full rate, and each layer below it a share of that."""
        below_head = self.encoder.depth + 1  # the embedding, tokens and positions
        if path[0] == "head" or path[1] == "norm":
            below_head = 0
        elif path[1].startswith("block_"):
            below_head = self.encoder.depth - int(path[1].removeprefix("block_"))
        return super().param_rule(path, shape)._replace(rate_scale=self.layer_decay**below_head)

    def predictors(self) -> Mapping[str, Predictor]:
        return {"scores": class_scores(self.network, self.multi_label)}
