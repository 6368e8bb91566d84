"""What an evaluator is given, and what it returns."""

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Protocol

import jax
import numpy as np

from mae_jax.core.specs import Batch

# A predictor bound to weights. It passes each row's `id` and `label` through.
type Predict = Callable[[Batch], Batch]


@dataclasses.dataclass
class Report:
    scalars: dict[str, float] = dataclasses.field(default_factory=dict)
    images: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)  # uint8 [N, H, W, C]
    score: float | None = None  # if set, training keeps the weights with the highest


class Evaluator(Protocol):
    needs: str  # a predictor's name

    def __call__(self, predict: Predict, batches: Iterable[Batch]) -> Report: ...


def predict_each_once(predict: Predict, batches: Iterable[Batch]) -> Iterator[Batch]:
    """Ids ascend, and rows that only fill a batch repeat the last one: those are dropped.

    A result is fetched only after the next batch has been started, so loading overlaps compute.
    """
    for started, _ in itertools.pairwise(itertools.chain(map(predict, batches), [None])):
        rows = jax.device_get(started)
        _, first = np.unique(rows["id"], return_index=True)
        yield {name: values[first] for name, values in rows.items()}


def concatenate(parts: Iterable[Batch]) -> Batch:
    return jax.tree.map(lambda *rows: np.concatenate(rows), *parts)
