"""Accuracy of a classifier."""

from collections.abc import Iterable

import numpy as np

from mae_jax.core.specs import Batch
from mae_jax.evaluators.base import Predict, Report, concatenate, predict_each_once


def mean_over_views(parts: Iterable[Batch], videos: int, views: int) -> np.ndarray:
    """[videos, classes] from rows whose `id` is video * views + view."""
    total = None
    for rows in parts:
        total = np.zeros((videos, rows["scores"].shape[1])) if total is None else total
        np.add.at(total, rows["id"] // views, rows["scores"])
    assert total is not None
    return total / views


def as_truth(labels: np.ndarray, classes: int) -> np.ndarray:
    """bool [videos, classes] from class numbers (-1 for none), or from itself."""
    return labels if labels.ndim == 2 else labels[:, None] == np.arange(classes)


def ranked(scores: np.ndarray, count: int) -> np.ndarray:
    """[videos, count] classes, best first."""
    return np.argsort(-scores, axis=1, kind="stable")[:, :count]


def average_precision(scores: np.ndarray, truth: np.ndarray) -> float:
    """For one class. Videos with equal scores share a rank."""
    positives = np.sort(scores[truth])
    above = len(scores) - np.searchsorted(np.sort(scores), positives)
    return float(np.mean((len(positives) - np.searchsorted(positives, positives)) / above))


def summarise(
    scores: np.ndarray, truth: np.ndarray, multi_label: bool
) -> tuple[dict[str, float], dict[int, float]]:
    """Overall figures, and each present class's accuracy (or average precision), as fractions."""
    labelled = truth.any(axis=1)
    if not labelled.any():
        return {}, {}
    hits = np.take_along_axis(truth, ranked(scores, 5), axis=1)
    overall = {
        "top1": float(hits[labelled, 0].mean()),
        "top5": float(hits[labelled].any(axis=1).mean()),
    }
    per_class = {
        c: average_precision(scores[:, c], truth[:, c])
        if multi_label
        else float(hits[truth[:, c], 0].mean())
        for c in np.flatnonzero(truth.any(axis=0)).tolist()
    }
    mean = "mean_average_precision" if multi_label else "mean_class_accuracy"
    return overall | {mean: float(np.mean(list(per_class.values())))}, per_class


def confusion(scores: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """[true class, top class] counts."""
    videos, classes = np.nonzero(truth)
    counts = np.zeros((truth.shape[1],) * 2, int)
    np.add.at(counts, (classes, scores.argmax(axis=1)[videos]), 1)
    return counts


class Accuracy:
    """On one view of each video."""

    needs = "scores"

    def __call__(self, predict: Predict, batches: Iterable[Batch]) -> Report:
        rows = concatenate(predict_each_once(predict, batches))
        scores, labels = rows["scores"], rows["label"]
        overall, _ = summarise(scores, as_truth(labels, scores.shape[1]), labels.ndim == 2)
        return Report(overall, score=overall.get("mean_average_precision", overall.get("top1")))
