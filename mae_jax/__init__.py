"""Self-supervised pre-training of vision transformers in JAX.

Names load on first use, so importing the package starts neither JAX nor TensorFlow.
"""

import pkgutil
from typing import Any

_PUBLIC = {
    "Clock": "mae_jax.methods.base:Clock",
    "Method": "mae_jax.methods.base:Method",
    "Outcome": "mae_jax.methods.base:Outcome",
    "UserError": "mae_jax.core.errors:UserError",
    "Variables": "mae_jax.methods.base:Variables",
    "ViT": "mae_jax.models.vit:ViT",
    "load": "mae_jax.weights.load:load",
    "read_video": "mae_jax.data.video:read_video",
    "recipes": "mae_jax.recipes",
    "train": "mae_jax.run.train:train",
}
__all__ = list(_PUBLIC)


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module 'mae_jax' has no attribute {name!r}")
    return pkgutil.resolve_name(_PUBLIC[name])
