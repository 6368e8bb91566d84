"""mae_jax's side of the comparisons that start from video files: its commands, as users run them.

A first call prepares the videos and fills the compilation cache. Later calls are timed whole,
with the loading of the model.
"""

import itertools
from pathlib import Path

import jax
import numpy as np

from benchmarks.footage import FRAMES, footage
from benchmarks.timing import CLASSES, Result, time_repeats
from mae_jax.cli import main
from mae_jax.models.network import usual_head
from mae_jax.models.sizes import SIZES
from mae_jax.models.vit import ViT
from mae_jax.run.workdir import read_metrics
from mae_jax.weights.architecture import Architecture
from mae_jax.weights.export import export
from mae_jax.weights.model import Model


def _run(*arguments: object) -> None:
    assert main([str(argument) for argument in arguments]) == 0


def _random_model(folder: Path) -> Path:
    encoder, rng = ViT(*SIZES["small"][:3], final_norm=False), np.random.default_rng(0)
    architecture = Architecture(
        encoder, usual_head(encoder, CLASSES), labels=tuple(map(str, range(CLASSES)))
    )
    shapes = architecture.parameter_shapes()
    params = jax.tree.map(lambda leaf: 0.02 * rng.standard_normal(leaf.shape, np.float32), shapes)
    export(Model(architecture, params), folder / "model", "jax")
    return folder / "model"


def finetune(batch: int, repeats: int) -> Result:
    with footage(2 * batch) as paths:
        videos, workdir = paths[0].parents[1], paths[0].parents[2] / "run"
        settings = {
            "data.path": videos,
            "batch_size": batch,
            "method.repeats": 1,
            "precision": "float32",
        }
        settings |= {"steps": repeats + 2, "log_every": 1, "eval_every": 0}
        _run(
            "train",
            "finetune_k400_small",
            "--workdir",
            workdir,
            *(f"--config.{k}={v}" for k, v in settings.items()),
        )
        # Steps are logged as they finish, so the last lines are the steady state.
        return {"clips_per_second": [row["clips_per_second"] for row in read_metrics(workdir)[2:]]}


def evaluate(videos: int, repeats: int) -> Result:
    with footage(videos) as paths:
        scratch = paths[0].parents[2]
        arguments = (_random_model(scratch), "--data", scratch / "videos", "--out", scratch / "out")
        return time_repeats(
            lambda: _run("evaluate", *arguments, "--precision=float32"),
            lambda: None,
            15 * videos,
            1,
            repeats,
        )


def embed(videos: int, repeats: int) -> Result:
    with footage(videos) as paths:
        scratch, numbers = paths[0].parents[2], itertools.count()
        model = _random_model(scratch)

        def work() -> None:
            _run(
                "embed", model, *paths, "--out", scratch / str(next(numbers)), "--precision=float32"
            )

        return time_repeats(work, lambda: None, FRAMES // 64 * videos, 1, repeats)
