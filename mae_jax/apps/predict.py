"""The top classes of video files."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from mae_jax.apps import inference
from mae_jax.core.errors import require_positive
from mae_jax.core.specs import Views
from mae_jax.evaluators.classify import ranked
from mae_jax.methods.classify import class_scores
from mae_jax.weights.model import Model


def predict(
    model: Model, paths: Sequence[Path], views: Views | None, top: int, batch_size: int | None
) -> Iterator[tuple[Path, list[tuple[str, float]]]]:
    """Each file with its (class, probability) pairs, best first."""
    model.require_classes()
    require_positive(top=top)
    files, reader, chosen = (
        inference.expand(paths),
        inference.reader_for(model),
        views or inference.usual_views(model),
    )
    predictor = class_scores(model.model, model.architecture.multi_label)
    with inference.bound(model, predictor, batch_size) as (run, size):
        for file, rows in inference.over_files(
            run, size, files, lambda f: reader.views(f, chosen)[0]
        ):
            scores = rows["scores"].mean(axis=0)
            yield file, [(model.labels[c], float(scores[c])) for c in ranked(scores[None], top)[0]]
