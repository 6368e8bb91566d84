"""AdamW with the reference's schedule."""

import dataclasses
from collections.abc import Callable

import jax
import jax.numpy as jnp
import optax

from mae_jax.core.specs import Tree
from mae_jax.methods.base import Clock, ParamRule


@dataclasses.dataclass(frozen=True)
class AdamW:
    """Its state is the two moments alone, so no setting here changes a checkpoint's layout."""

    peak_rate: float
    final_rate: float = 0.0
    warmup_steps: int = 0
    weight_decay: float = 0.05
    betas: tuple[float, float] = (0.9, 0.95)
    clip_norm: float | None = None

    def rate(self, clock: Clock) -> jax.Array:
        """A line from 0 that reaches the peak on the last warm-up step, then half a cosine."""
        step, warmup = clock.step, self.warmup_steps
        progress = (step - warmup) / max(clock.total - warmup, 1)
        cosine = 0.5 * (1 + jnp.cos(jnp.pi * progress))
        decayed = self.final_rate + (self.peak_rate - self.final_rate) * cosine
        return jnp.where(step < warmup, self.peak_rate * step / max(warmup - 1, 1), decayed)

    def init(self, params: Tree) -> Tree:
        return {moment: optax.tree.zeros_like(params) for moment in ("mu", "nu")}

    def update(
        self,
        params: Tree,
        grads: Tree,
        moments: Tree,
        clock: Clock,
        rule: Callable[[tuple[str, ...], tuple[int, ...]], ParamRule],
    ) -> tuple[Tree, Tree]:
        """The next parameters and moments."""
        if self.clip_norm is not None:
            grads, _ = optax.clip_by_global_norm(self.clip_norm).update(grads, optax.EmptyState())
        directions, adam = optax.scale_by_adam(*self.betas).update(
            grads, optax.ScaleByAdamState(count=clock.step, **moments)
        )
        rate = self.rate(clock)

        def move(path: jax.tree_util.KeyPath, param: jax.Array, direction: jax.Array) -> jax.Array:
            decay, rate_scale = rule(tuple(part.key for part in path), param.shape)
            if decay:
                direction += self.weight_decay * param
            return param - rate * rate_scale * direction

        return jax.tree.map_with_path(move, params, directions), {"mu": adam.mu, "nu": adam.nu}
