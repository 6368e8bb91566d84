"""Measures a run's speed."""

import contextlib
import time
from collections.abc import Iterator, Mapping

from mae_jax.methods.base import Variables
from mae_jax.training.flops import flops_per_clip, peak_flops
from mae_jax.training.trainer import Trainer


class Meter:
    def __init__(self, trainer: Trainer, variables: Variables) -> None:
        self._batch_size = trainer.batch_size
        peak = peak_flops(trainer.mesh)
        self._peak_clips_per_second = peak / flops_per_clip(trainer.step, trainer.spec, variables)
        self.restart()

    def restart(self) -> None:
        self._since, self._steps, self._waited = time.perf_counter(), 0, 0.0

    def count_step(self, waited: float) -> None:
        self._steps += 1
        self._waited += waited

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self._since += time.perf_counter() - start

    def read(self) -> dict[str, float]:
        """Rates since the last reading."""
        seconds = time.perf_counter() - self._since
        rate, wait = self._steps * self._batch_size / seconds, self._waited / seconds
        self.restart()
        mfu = rate / self._peak_clips_per_second
        return {"clips_per_second": rate, "mfu": mfu, "input_wait": wait}

    @staticmethod
    def summary(scalars: Mapping[str, float]) -> str:
        line = "loss {loss:.4f}, {clips_per_second:.1f} clips/s, MFU {mfu:.0%}"
        return (line + ", input wait {input_wait:.0%}").format_map(scalars)
