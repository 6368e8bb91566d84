"""What an evaluator is given, and what it returns."""

import dataclasses
from collections.abc import Callable, Iterable
from typing import Protocol

import jax
import numpy as np

from mae_jax.core.specs import Batch

type Predict = Callable[[Batch], Batch]  # a predictor bound to weights; it passes `id` through


@dataclasses.dataclass
class Report:
    scalars: dict[str, float] = dataclasses.field(default_factory=dict)
    images: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)  # uint8 [N, H, W, C]


class Evaluator(Protocol):
    needs: str  # a predictor's name

    def __call__(self, predict: Predict, batches: Iterable[Batch]) -> Report: ...


def predict_each_once(predict: Predict, batches: Iterable[Batch]) -> Batch:
    """One row for each `id`, in ascending order. Rows that only fill a batch are dropped."""
    parts = [jax.device_get(predict(batch)) for batch in batches]
    rows = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    _, first = np.unique(rows["id"], return_index=True)
    return {name: values[first] for name, values in rows.items()}
