"""What a set of weights means, as plain data: they open without their config or its code."""

from __future__ import annotations

import dataclasses
import math
from typing import Any

import jax
import jax.numpy as jnp

from mae_jax.core.specs import InputSpec, Tree
from mae_jax.methods.base import Method
from mae_jax.methods.videomae import VideoMAE
from mae_jax.models.compute import Compute
from mae_jax.models.network import Head, Network, usual_head
from mae_jax.models.vit import ViT


def settings_of(instance: Any, of_class: type | None = None) -> dict[str, Any]:
    """The fields of a module or a method that say what it computes."""
    names = [field.name for field in dataclasses.fields(of_class or instance)]
    return {
        n: getattr(instance, n) for n in names if n not in ("encoder", "compute", "parent", "name")
    }


def _with_tuples(stored: dict[str, Any]) -> dict[str, Any]:
    return {k: tuple(v) if isinstance(v, list) else v for k, v in stored.items()}


def usual_short_side(height: int, width: int) -> int:
    """The reference stores Kinetics at 320 pixels for a model of 224."""
    return math.ceil(min(height, width) * 320 / 224)


@dataclasses.dataclass(frozen=True)
class Framing:
    """How the model's clips were taken from videos."""

    stride: int = 4
    sampling: str = "dense"  # or "segments"
    short_side: int | None = None
    fps: float | None = None


@dataclasses.dataclass(frozen=True)
class Architecture:
    encoder: ViT
    head: Head
    videomae: dict[str, Any] | None = None  # that method's settings, if there is a decoder
    labels: tuple[str, ...] = ()  # a name for each of the head's classes
    multi_label: bool = False
    framing: Framing = Framing()

    @classmethod
    def of(cls, method: Method, labels: list[str], framing: Framing) -> Architecture:
        """A method with a classifier offers it as `network`."""
        head = method.network.head if hasattr(method, "network") else usual_head(method.encoder)
        return cls(
            method.encoder,
            head,
            settings_of(method, VideoMAE) if isinstance(method, VideoMAE) else None,
            tuple(labels) if head.classes else (),
            getattr(method, "multi_label", False),
            framing,
        )

    def to_json(self) -> dict[str, Any]:
        parts = {name: settings_of(getattr(self, name)) for name in ("encoder", "head", "framing")}
        return vars(self) | parts

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Architecture:
        classes = {"encoder": ViT, "head": Head, "framing": Framing}
        parts = {name: part(**_with_tuples(stored[name])) for name, part in classes.items()}
        return cls(**_with_tuples(stored) | parts)

    def computed_with(self, compute: Compute) -> Architecture:
        return dataclasses.replace(self, encoder=self.encoder.clone(compute=compute))

    @property
    def network(self) -> Network:
        return Network(self.encoder, self.head)

    @property
    def autoencoder(self) -> VideoMAE | None:
        return VideoMAE(encoder=self.encoder, **self.videomae) if self.videomae else None

    @property
    def inputs(self) -> InputSpec:
        encoder, framing = self.encoder, self.framing
        size = (*encoder.image_size, encoder.channels)
        return InputSpec(encoder.frames, framing.stride, *size, framing.sampling)

    @property
    def short_side(self) -> int:
        return self.framing.short_side or usual_short_side(*self.encoder.image_size)

    def parameter_shapes(self) -> Tree:
        def init() -> Tree:
            key, method = jax.random.key(0), self.autoencoder
            params = self.network.init(key, jnp.zeros((1, *self.inputs.shape)))["params"]
            if method:
                batch = {"video": jnp.zeros((1, *method.inputs(2).shape))}
                params |= method.init(key, method.prepare(key[None], batch)).params
            return params

        return jax.eval_shape(init)
