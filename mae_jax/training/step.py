"""The one training step, as pure functions."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax

from mae_jax.core.specs import Batch, Tree
from mae_jax.methods.base import Clock, Method, Outcome, Variables
from mae_jax.training.optimizer import AdamW

_INIT_STREAM, _STEP_STREAM = 0, 1


class TrainState(NamedTuple):
    step: jax.Array  # updates made so far
    first_bad_step: jax.Array  # the first with a non-finite loss or gradient, from 1; 0 if none
    variables: Variables
    moments: Tree


def row_keys(key: jax.Array, rows: jax.Array) -> jax.Array:
    """A key for each row number, so that no draw depends on devices or micro-batches."""
    return jax.vmap(jax.random.fold_in, in_axes=(None, 0))(key, rows)


@dataclasses.dataclass(frozen=True)
class Step:
    method: Method
    optimizer: AdamW
    total_steps: int
    seed: int = 0
    accumulation: int = 1

    def init(self, batch: Batch) -> TrainState:
        """A fresh state. Only the shapes in `batch` matter."""
        key = jax.random.fold_in(jax.random.key(self.seed), _INIT_STREAM)
        keys = row_keys(key, jnp.arange(len(batch["video"])))
        variables = self.method.init(key, self.method.prepare(keys, batch))
        zero = jnp.zeros((), jnp.int32)
        return TrainState(zero, zero, variables, self.optimizer.init(variables.params))

    def __call__(self, state: TrainState, batch: Batch) -> tuple[TrainState, dict[str, jax.Array]]:
        clock = Clock(state.step, self.total_steps)
        key = jax.random.fold_in(jax.random.key(self.seed), _STEP_STREAM)
        keys = row_keys(jax.random.fold_in(key, state.step), jnp.arange(len(batch["video"])))
        gradient = self.gradient if self.accumulation == 1 else self._accumulated_gradient
        grads, outcome = gradient(state.variables, self.method.prepare(keys, batch), clock)

        params, moments = self.optimizer.update(
            state.variables.params, grads, state.moments, clock, self.method.param_rule
        )
        variables = state.variables._replace(params=params)
        carried = self.method.after_update(variables, outcome.stats, clock)

        grad_norm = optax.tree.norm(grads)
        went_bad = (state.first_bad_step == 0) & ~jnp.isfinite(outcome.loss + grad_norm)
        first_bad_step = jnp.where(went_bad, state.step + 1, state.first_bad_step)
        metrics = {
            "loss": outcome.loss,
            "grad_norm": grad_norm,
            "learning_rate": self.optimizer.rate(clock),
            **outcome.metrics,
        }
        new_state = TrainState(state.step + 1, first_bad_step, Variables(params, carried), moments)
        return new_state, metrics

    def gradient(self, variables: Variables, prepared: Batch, clock: Clock) -> tuple[Tree, Outcome]:

        def loss(params: Tree) -> tuple[jax.Array, Outcome]:
            outcome = self.method.loss(variables._replace(params=params), prepared, clock)
            return outcome.loss, outcome

        return jax.grad(loss, has_aux=True)(variables.params)

    def _accumulated_gradient(
        self, variables: Variables, prepared: Batch, clock: Clock
    ) -> tuple[Tree, Outcome]:
        """The mean over micro-batches, each counted by its outcome's weight."""

        def split(x: jax.Array) -> jax.Array:  # interleaved, so that rows stay on their device
            return x.reshape(-1, self.accumulation, *x.shape[1:]).swapaxes(0, 1)

        @jax.jit  # traced once, for both its shapes and the scan
        def weighted(part: Batch) -> tuple[Tree, Outcome]:
            grads, outcome = self.gradient(variables, part, clock)
            return optax.tree.scale(outcome.weight, (grads, outcome._replace(weight=1.0)))

        parts = jax.tree.map(split, prepared)
        shapes = jax.eval_shape(weighted, jax.tree.map(lambda x: x[0], parts))
        sums, _ = jax.lax.scan(
            lambda total, part: (optax.tree.add(total, weighted(part)), None),
            optax.tree.zeros_like(shapes),
            parts,
        )
        weight = sums[1].weight
        return optax.tree.scale(1 / jnp.where(weight > 0, weight, 1), sums)
