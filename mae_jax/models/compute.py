"""How a model is computed, as opposed to what it computes."""

from __future__ import annotations

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp

from mae_jax.core.errors import require, require_choice
from mae_jax.ops.attention import KERNELS, best_kernel


@dataclasses.dataclass(frozen=True)
class Compute:
    """None of these changes a parameter's name, shape or type."""

    dtype: Any = jnp.float32  # of activations and matrix products
    attention: str = "plain"
    remat: bool = False  # recompute each block in the backward pass

    @classmethod
    def for_device(
        cls,
        device: jax.Device,
        precision: str = "auto",
        attention: str = "auto",
        remat: bool = False,
    ) -> Compute:
        """Fills in each "auto" with what is fastest on `device`."""
        require_choice("precision", precision, ("auto", "bfloat16", "float32"))
        require_choice("attention", attention, ("auto", *KERNELS))
        if precision == "auto":
            precision = "float32" if device.platform == "cpu" else "bfloat16"
        dtype = getattr(jnp, precision)
        best = best_kernel(device, dtype)
        require(
            attention in ("auto", "plain", "per_head", best),
            f"attention={attention} cannot run in {precision} on {device.device_kind}. Use auto.",
        )
        return cls(dtype, best if attention == "auto" else attention, remat)
