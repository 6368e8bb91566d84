"""The one checkpoint layer, and the only user of Orbax.

A checkpoint is a folder named by its step. Its two items load alone: `params`, and `training` (the
optimiser's moments and the method's state). Its metadata says what the weights belong to.
"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from orbax.checkpoint import v1 as ocp

from mae_jax.core.errors import require
from mae_jax.core.specs import Tree
from mae_jax.methods.base import Variables
from mae_jax.training.step import TrainState

FORMAT = 1
FOLDER = "checkpoints"


def _items(state: TrainState) -> dict[str, Tree]:
    training = {"moments": state.moments}
    if jax.tree.leaves(state.variables.state):
        training["state"] = state.variables.state
    return {"params": state.variables.params, "training": training}


def saved_steps(workdir: Path) -> list[int]:
    """Steps with a whole checkpoint, ascending. Orbax gives a folder its plain name last."""
    return sorted(int(path.name) for path in (workdir / FOLDER).glob("*") if path.name.isdecimal())


def _path(workdir: Path, step: int) -> Path:
    return (workdir / FOLDER / str(step)).resolve()


def _load(workdir: Path, step: int, items: dict[str, Tree]) -> dict[str, Tree]:
    return ocp.load_checkpointables(_path(workdir, step), items)


def load_about(workdir: Path, step: int) -> dict[str, Any]:
    about = ocp.checkpointables_metadata(_path(workdir, step)).custom_metadata
    require(
        about["format"] <= FORMAT,
        f"{workdir} has checkpoint format {about['format']}. Upgrade mae_jax to read it.",
    )
    return about


def load_params(workdir: Path, step: int) -> Tree:
    """NumPy arrays, whatever devices saved them."""
    stored = ocp.checkpointables_metadata(_path(workdir, step)).metadata["params"]
    like = jax.tree.map(lambda leaf: np.empty(leaf.shape, leaf.dtype), stored)
    return _load(workdir, step, {"params": like})["params"]


def load_state(workdir: Path, step: int, like: TrainState) -> TrainState:
    """Restores into the shapes and shardings of `like`, which may be on another mesh."""
    items = _load(workdir, step, _items(like))
    training = items["training"]
    return TrainState(
        step=jax.device_put(np.int32(step), like.step.sharding),
        first_bad_step=jax.device_put(np.int32(0), like.step.sharding),
        variables=Variables(items["params"], training.get("state", like.variables.state)),
        moments=training["moments"],
    )


class Saver:
    """Saves in the background. Keeps the newest `keep_last` checkpoints and the `milestones`."""

    def __init__(
        self, workdir: Path, about: dict[str, Any], keep_last: int, milestones: Sequence[int] = ()
    ) -> None:
        keep = ocp.training.preservation_policies
        self._about = {"format": FORMAT, **about}
        self._checkpointer = ocp.training.Checkpointer(
            (workdir / FOLDER).resolve(),
            preservation_policy=keep.AnyPreservationPolicy(
                [keep.LatestN(keep_last), keep.CustomSteps(list(milestones))]
            ),
            cleanup_tmp_directories=True,
        )

    def save(self, step: int, state: TrainState) -> None:
        """Returns once the arrays are copied off the devices, so `state` may then be donated."""
        self._save(step, _items(state))

    def save_params(self, step: int, params: Tree) -> None:
        """A checkpoint that can be loaded as a model, but not resumed."""
        self._save(step, {"params": params})

    def _save(self, step: int, items: dict[str, Tree]) -> None:
        self._checkpointer.save_checkpointables_async(
            step, items, force=True, custom_metadata=self._about
        )

    def close(self) -> None:
        """Waits for the save in progress."""
        self._checkpointer.close()
