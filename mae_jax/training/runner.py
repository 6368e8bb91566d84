"""Puts batches on a mesh at the model's size, and runs predictors on them."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from mae_jax.core.mesh import ROWS
from mae_jax.core.specs import Batch, InputSpec
from mae_jax.methods.base import Predictor, Variables
from mae_jax.ops.resize import resize_crops
from mae_jax.training.step import row_keys


class Runner:
    """Call its functions under `jax.set_mesh(runner.mesh)`."""

    def __init__(self, spec: InputSpec, mesh: Mesh) -> None:
        self.spec, self.mesh = spec, mesh
        self._rows = NamedSharding(mesh, ROWS)
        self._everywhere = NamedSharding(mesh, PartitionSpec())
        dtype = jnp.float32 if mesh.local_devices[0].platform == "cpu" else jnp.bfloat16
        resize = functools.partial(resize_crops, spec=spec, dtype=dtype)
        self._resize = jax.jit(resize, out_shardings=self._rows)

    def to_devices(self, batch: Batch) -> Batch:
        """Starts the transfer of this host's rows. Any thread may call it."""
        return jax.make_array_from_process_local_data(self._rows, batch)

    def to_model_size(self, batch: Batch) -> Batch:
        """Turns the pipeline's `crop` and `view` into `video`."""
        rest = {name: rows for name, rows in batch.items() if name not in ("crop", "view")}
        return {**rest, "video": self._resize(batch["crop"], batch["view"])}

    def bind(self, predictor: Predictor) -> Callable[[Variables, Batch], Batch]:
        """Compiles a predictor for the pipeline's batches. Random draws follow a row's `id`."""

        def predict(variables: Variables, batch: Batch) -> Batch:
            passed = {name: batch[name] for name in ("id", "label") if name in batch}
            return predictor(variables, row_keys(jax.random.key(0), batch["id"]), batch) | passed

        compiled = jax.jit(predict, out_shardings=self._everywhere)
        return lambda variables, rows: compiled(
            variables, self.to_model_size(self.to_devices(rows))
        )
