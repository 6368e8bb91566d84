"""A model's settings as JSON, so that stored weights open without their config or its code."""

import dataclasses
from typing import Any

from mae_jax.methods.base import Method
from mae_jax.models.compute import Compute
from mae_jax.models.vit import ViT


def _fields(settings: Any, *left_out: str) -> dict[str, Any]:
    names = (field.name for field in dataclasses.fields(settings))
    return {name: getattr(settings, name) for name in names if name not in left_out}


def describe_encoder(encoder: ViT) -> dict[str, Any]:
    return _fields(encoder, "compute", "parent", "name")


def describe_method(method: Method) -> dict[str, Any]:
    return _fields(method, "encoder")


def with_tuples(stored: dict[str, Any]) -> dict[str, Any]:
    """JSON has only lists, and settings must be hashable."""
    return {k: tuple(v) if isinstance(v, list) else v for k, v in stored.items()}


def rebuild_encoder(stored: dict[str, Any], compute: Compute) -> ViT:
    return ViT(**with_tuples(stored), compute=compute)
