"""Features of video files, for each video or for each window."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

import jax
import numpy as np

from mae_jax.apps import inference
from mae_jax.core.console import progress, say
from mae_jax.core.errors import require, require_positive
from mae_jax.core.specs import Batch
from mae_jax.methods.base import Variables
from mae_jax.weights.model import Model


def _targets(files: list[Path], out: Path) -> dict[Path, Path]:
    """Keeps the folders below the files' common one, so that equal names do not collide."""
    absolute = [Path(os.path.normpath(file.absolute())) for file in files]
    root = os.path.commonpath([path.parent for path in absolute])
    targets: dict[Path, Path] = {}
    for file, path in zip(files, absolute, strict=True):
        target = (
            out / path.relative_to(root).parent / f"{path.name if path.is_dir() else path.stem}.npy"
        )
        require(target not in targets, f"{file} and {targets.get(target)} would both be {target}.")
        for taken in (target, target.with_suffix(".json")):
            require(not taken.exists(), f"{taken} exists. Choose another --out, or remove it.")
        targets[target] = file
    return {file: target for target, file in targets.items()}


def embed(
    model: Model,
    paths: Sequence[Path],
    out: Path,
    windows: bool,
    step: int | None,
    batch_size: int | None,
) -> None:
    """Writes NAME.npy: the mean [width], or [windows, width] with their times in NAME.json."""
    require_positive(step=step)
    files, reader = inference.expand(paths), inference.reader_for(model)
    targets = _targets(files, out)
    frames = step or reader.spec.frames * reader.spec.stride

    def features(variables: Variables, keys: jax.Array, batch: Batch) -> Batch:
        return {
            "features": model.model.apply(
                {"params": variables.params}, batch["video"], method="features"
            )
        }

    with inference.bound(model, features, batch_size) as (run, size):
        results = inference.over_files(run, size, files, lambda file: reader.windows(file, frames))
        for file, rows in progress(iterable=results, total=len(files), desc="embed"):
            target = targets[file]
            target.parent.mkdir(parents=True, exist_ok=True)
            np.save(target, rows["features"] if windows else rows["features"].mean(axis=0))
            if windows:
                times = {"format": 1, "video": str(file), "seconds": rows["seconds"].tolist()}
                target.with_suffix(".json").write_text(json.dumps(times))
    say(f"Wrote the features of {len(files)} videos to {out}.")
