"""Compiles a step for a mesh."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from mae_jax.core.errors import require
from mae_jax.core.mesh import ROWS, place_state
from mae_jax.core.specs import Batch, InputSpec
from mae_jax.methods.base import Variables
from mae_jax.ops.resize import resize_crops
from mae_jax.training.step import Step, TrainState, row_keys


def abstract_batch(spec: InputSpec, rows: int, sharding: NamedSharding | None = None) -> Batch:
    return {
        "video": jax.ShapeDtypeStruct((rows, *spec.shape), jnp.uint8, sharding=sharding),
        "label": jax.ShapeDtypeStruct((rows,), jnp.int32, sharding=sharding),
    }


class Trainer:
    """The jitted functions of one run. Call them under `jax.set_mesh(trainer.mesh)`."""

    def __init__(self, step: Step, spec: InputSpec, batch_size: int, mesh: Mesh) -> None:
        require(
            batch_size % (mesh.size * step.accumulation) == 0,
            f"batch_size={batch_size} must be a multiple of {mesh.size * step.accumulation}: "
            f"{mesh.size} device(s) times accumulation={step.accumulation}.",
        )
        self.step, self.spec, self.batch_size, self.mesh = step, spec, batch_size, mesh
        self._rows = NamedSharding(mesh, ROWS)
        self._everywhere = NamedSharding(mesh, PartitionSpec())
        self.abstract_batch = abstract_batch(spec, batch_size, self._rows)

        def fresh_state() -> TrainState:
            shapes = abstract_batch(spec, mesh.size)
            return step.init(jax.tree.map(lambda x: jnp.zeros(x.shape, x.dtype), shapes))

        with jax.sharding.use_abstract_mesh(mesh.abstract_mesh):
            shapes = jax.eval_shape(fresh_state)
        shardings = place_state(shapes, mesh)
        self.abstract_state: TrainState = jax.tree.map(
            lambda x, place: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=place),
            shapes,
            shardings,
        )
        self.init = jax.jit(fresh_state, out_shardings=shardings)
        self.update = jax.jit(
            step.__call__,
            in_shardings=(shardings, self._rows),
            out_shardings=(shardings, self._everywhere),
            donate_argnums=0,
        )
        resize = functools.partial(
            resize_crops,
            height=spec.height,
            width=spec.width,
            dtype=step.method.encoder.compute.dtype,
        )
        self._resize = jax.jit(resize, out_shardings=self._rows)

    def to_devices(self, batch: Batch) -> Batch:
        """Starts the transfer of this host's rows. Any thread may call it."""
        return jax.make_array_from_process_local_data(self._rows, batch)

    def to_model_size(self, batch: Batch) -> Batch:
        """Turns the pipeline's `crop` and `crop_size` into `video`."""
        rest = {name: rows for name, rows in batch.items() if name not in ("crop", "crop_size")}
        return {**rest, "video": self._resize(batch["crop"], batch["crop_size"])}

    def predictor(self, name: str) -> Callable[[Variables, Batch], Batch]:
        """Compiles a predictor. A row's random draws follow from its `id` alone."""
        predict = self.step.method.predictors()[name]
        compiled = jax.jit(
            lambda variables, batch: (
                predict(variables, row_keys(jax.random.key(0), batch["id"]), batch)
                | {"id": batch["id"]}
            ),
            out_shardings=self._everywhere,
        )
        return lambda variables, rows: compiled(
            variables, self.to_model_size(self.to_devices(rows))
        )
