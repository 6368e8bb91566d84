"""Evaluation during training, and the best weights that it finds."""

import contextlib
import functools
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from mae_jax.core.console import say
from mae_jax.data import pipeline
from mae_jax.data.store import Dataset
from mae_jax.evaluators.base import Evaluator, Report
from mae_jax.evaluators.classify import Accuracy
from mae_jax.evaluators.masked import HeldOutLoss, Reconstructions
from mae_jax.methods.base import Variables
from mae_jax.training.trainer import Trainer
from mae_jax.weights import checkpoints

BEST = "best"
_EVALUATORS: tuple[Evaluator, ...] = (HeldOutLoss(), Reconstructions(), Accuracy())


class Evaluation:
    """Runs each evaluator whose predictor the method offers. False if there is nothing to run."""

    def __init__(
        self,
        config: ConfigDict,
        trainer: Trainer,
        dataset: Dataset,
        workdir: Path,
        about: dict[str, Any],
    ) -> None:
        name = config.data.eval_split
        if name == "auto":
            name = dataset.held_out_from(config.data.split)
            if not name:
                say("The data has no validation or test split, so there are no held-out figures.")
        offered = trainer.step.method.predictors() if name and config.eval_every else {}
        self._evaluators = [
            (e, trainer.bind(offered[e.needs])) for e in _EVALUATORS if e.needs in offered
        ]
        if self:
            rows = trainer.batch_size // config.accumulation
            self._batches = functools.partial(
                pipeline.evaluation_batches,
                dataset.split(name),
                trainer.spec,
                rows,
                most=config.eval_clips,
            )
        self._name, self._best, self._about = name, workdir / BEST, about
        self._may_choose = name not in ("test", config.data.split)

    def __bool__(self) -> bool:
        return bool(self._evaluators)

    def __call__(self, step: int, variables: Variables) -> Report:
        merged = Report()
        for evaluator, predict in self._evaluators:
            with contextlib.closing(self._batches()) as batches:
                report = evaluator(functools.partial(predict, variables), batches)
            merged.scalars |= {f"{self._name}/{key}": x for key, x in report.scalars.items()}
            merged.images |= {f"{self._name}/{key}": x for key, x in report.images.items()}
            if report.score is not None and self._may_choose:
                self._keep_if_best(step, variables, report.score)
        say(f"Step {step}: " + ", ".join(f"{key} {x:.4f}" for key, x in merged.scalars.items()))
        return merged

    def _keep_if_best(self, step: int, variables: Variables, score: float) -> None:
        """The record is read from disk, so it survives a restart. A tie goes to the later step."""
        for kept in checkpoints.saved_steps(self._best)[-1:]:
            if kept >= step or checkpoints.load_about(self._best, kept)["score"] > score:
                return
        about = self._about | {"score": score}
        with contextlib.closing(checkpoints.Saver(self._best, about, keep_last=1)) as saver:
            saver.save_params(step, variables.params)
