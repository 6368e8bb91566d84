"""A loaded model."""

import dataclasses
import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from mae_jax.core.errors import require
from mae_jax.core.specs import Tree
from mae_jax.models.network import Network
from mae_jax.weights.architecture import Architecture


@dataclasses.dataclass(frozen=True, eq=False)
class Model:
    """`model.apply({"params": params}, pixels)` is pure; `features` and `logits` wrap it."""

    architecture: Architecture
    params: Tree = dataclasses.field(repr=False)

    @property
    def model(self) -> Network:
        return self.architecture.network

    @property
    def labels(self) -> tuple[str, ...]:
        return self.architecture.labels

    def features(self, pixels: jax.typing.ArrayLike) -> jax.Array:
        """float32 [B, width], for uint8 [B, T, H, W, C]. Images [B, H, W, C] are still clips."""
        return self._run("features", pixels)

    def logits(self, pixels: jax.typing.ArrayLike) -> jax.Array:
        """float32 [B, classes], for the same input as `features`."""
        self.require_classes()
        return self._run("__call__", pixels)

    def require_classes(self) -> None:
        require(self.labels, "This model has no classes: fine-tune it first, or use its features.")

    @property
    def network_params(self) -> Tree:
        """The part of `params` that `model` uses."""
        return {name: tree for name, tree in self.params.items() if name in ("encoder", "head")}

    @functools.cached_property
    def _on_device(self) -> Tree:
        with jax.ensure_compile_time_eval():  # the first call may come from inside a jit
            return jax.device_put(self.network_params)

    @functools.cached_property
    def _apply(self) -> Callable[..., jax.Array]:
        return jax.jit(self.model.apply, static_argnames="method")  # type: ignore[return-value]

    def _run(self, method: str, pixels: jax.typing.ArrayLike) -> jax.Array:
        video = jnp.asarray(pixels)
        require(video.dtype == np.uint8, f"Pass raw uint8 pixels, not {video.dtype}.")
        if video.ndim == 4:
            video = video[:, None].repeat(self.architecture.encoder.frames, axis=1)
        return self._apply({"params": self._on_device}, video, method=method)
