"""Compiles a step for a mesh."""

import jax
import jax.numpy as jnp
from jax.sharding import Mesh, NamedSharding

from mae_jax.core.errors import require
from mae_jax.core.mesh import place_state
from mae_jax.core.specs import Batch, InputSpec
from mae_jax.methods.base import Method
from mae_jax.training.runner import Runner
from mae_jax.training.step import Step, TrainState


def abstract_batch(
    method: Method, spec: InputSpec, rows: int, sharding: NamedSharding | None = None
) -> Batch:
    shape, dtype = method.label_type()
    return {
        "video": jax.ShapeDtypeStruct((rows, *spec.shape), jnp.uint8, sharding=sharding),
        "label": jax.ShapeDtypeStruct((rows, *shape), dtype, sharding=sharding),
    }


class Trainer(Runner):
    """The jitted functions of one run. `batch_size` counts clips, repeats included."""

    def __init__(self, step: Step, spec: InputSpec, batch_size: int, mesh: Mesh) -> None:
        require(
            batch_size % (mesh.size * step.accumulation) == 0,
            f"batch_size={batch_size} must be a multiple of {mesh.size * step.accumulation}: "
            f"{mesh.size} device(s) times accumulation={step.accumulation}.",
        )
        super().__init__(spec, mesh)
        self.step, self.batch_size = step, batch_size
        self.abstract_batch = abstract_batch(step.method, spec, batch_size, self._rows)

        def fresh_state() -> TrainState:
            shapes = abstract_batch(step.method, spec, 2 * mesh.size)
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
