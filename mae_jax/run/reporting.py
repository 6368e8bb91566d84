"""Where a run's numbers and pictures go: metrics.jsonl and TensorBoard."""

import json
from pathlib import Path

from clu import metric_writers

from mae_jax.evaluators.base import Report
from mae_jax.run.workdir import METRICS, read_metrics, write_atomically


class Reporter:
    def __init__(self, workdir: Path, first_step: int) -> None:
        """Lines after `first_step` came from work that was lost and will be redone: they go."""
        kept = [row for row in read_metrics(workdir) if row["step"] <= first_step]
        write_atomically(workdir / METRICS, "".join(f"{json.dumps(row)}\n" for row in kept))
        self._lines = (workdir / METRICS).open("a", buffering=1)
        self._board = metric_writers.AsyncWriter(
            metric_writers.SummaryWriter(str(workdir / "tensorboard"))
        )

    def write(self, step: int, report: Report) -> None:
        self._lines.write(json.dumps({"step": step, **report.scalars}) + "\n")
        self._board.write_scalars(step, report.scalars)
        if report.images:
            self._board.write_images(step, report.images)

    def close(self) -> None:
        self._lines.close()
        self._board.close()
