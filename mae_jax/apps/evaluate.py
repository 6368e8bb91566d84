"""A classifier's accuracy on a dataset."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mae_jax.apps import inference
from mae_jax.apps.plots import save_confusion
from mae_jax.core.console import progress, say
from mae_jax.core.errors import require
from mae_jax.core.specs import Views
from mae_jax.data import pipeline
from mae_jax.data.encoding import StoredForm
from mae_jax.data.locate import open_dataset
from mae_jax.data.prepare import count_skipped
from mae_jax.evaluators import classify
from mae_jax.evaluators.base import predict_each_once
from mae_jax.methods.classify import class_scores
from mae_jax.weights.model import Model


def match_classes(data: Sequence[str], model: Sequence[str]) -> list[int]:
    """The model's number for each of the data's classes. Case and punctuation may differ."""

    def loosely(name: str) -> str:
        return re.sub(r"[\W_]", "", name.casefold())

    numbers = []
    for name in data:
        matches = [n for n, known in enumerate(model) if known == name]
        matches = matches or [n for n, known in enumerate(model) if loosely(known) == loosely(name)]
        require(
            len(matches) == 1,
            f"The data's class {name!r} matches {len(matches)} of the model's "
            f"({', '.join(model[:4])}, ...). Pass --labels FILE, with the data's name for each "
            "of the model's classes, in its order.",
        )
        numbers += matches
    return numbers


def evaluate(
    model: Model,
    data: str,
    split_name: str | None,
    views: Views | None,
    out: Path,
    batch_size: int | None,
) -> dict[str, Any]:
    """Returns the figures, and writes predictions.jsonl and confusion.png in `out`."""
    model.require_classes()
    architecture, views = model.architecture, views or inference.usual_views(model)
    fps = architecture.framing.fps
    dataset = open_dataset(data, StoredForm(architecture.short_side, fps))
    if dataset.fps != fps:
        say(f"Warning: the model was trained at fps={fps}, but this data has fps={dataset.fps}.")
    preferred = (
        name for name in ("test", "validation", *dataset.split_names) if name in dataset.split_names
    )
    split = dataset.split(split_name or next(preferred))
    truth = np.zeros((len(split), len(model.labels)), bool)
    truth[:, match_classes(dataset.labels, model.labels)] = classify.as_truth(
        split.labels, len(dataset.labels)
    )
    out.mkdir(parents=True, exist_ok=True)

    predictor = class_scores(model.model, architecture.multi_label)
    with inference.bound(model, predictor, batch_size) as (run, size):
        batches = pipeline.evaluation_batches(split, architecture.inputs, size, views)
        bar = progress(
            iterable=batches, total=-(-len(split) * views.total // size), desc="evaluate"
        )
        scores = classify.mean_over_views(predict_each_once(run, bar), len(split), views.total)

    with (out / "predictions.jsonl").open("w") as lines:
        for name, row, true, best in zip(
            split.ids, scores, truth, classify.ranked(scores, 5), strict=True
        ):
            top = [{"label": model.labels[c], "score": round(row[c], 6)} for c in best]
            labels = [model.labels[c] for c in np.flatnonzero(true)]
            print(json.dumps({"id": name, "truth": labels, "top": top}), file=lines)
    save_confusion(classify.confusion(scores, truth), model.labels, out / "confusion.png")
    overall, per_class = classify.summarise(
        scores, truth, architecture.multi_label or dataset.multi_label
    )
    return overall | {
        "split": split.name,
        "views": f"{views.clips}x{views.crops}",
        "videos": len(split),
        "unlabelled": int((~truth.any(axis=1)).sum()),
        "skipped": count_skipped(dataset, split.name),
        "per_class": {model.labels[c]: value for c, value in per_class.items()},
    }
