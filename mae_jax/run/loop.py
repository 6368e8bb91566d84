"""The one training loop. It needs only JAX and NumPy, and never asks which method it runs."""

import contextlib
import dataclasses
import signal
import threading
import time
from collections.abc import Callable, Generator, Iterator
from pathlib import Path
from typing import Protocol

import jax

from mae_jax.core.console import progress, say
from mae_jax.core.errors import Stopped, UserError
from mae_jax.core.specs import Batch
from mae_jax.evaluators.base import Report
from mae_jax.methods.base import Variables
from mae_jax.run.feed import Feed
from mae_jax.run.meter import Meter
from mae_jax.training.step import TrainState
from mae_jax.training.trainer import Trainer

_PROFILED = range(5, 10)  # steps after the start: past compilation and the first reads


class Writer(Protocol):
    def write(self, step: int, report: Report) -> None: ...


@dataclasses.dataclass(frozen=True)
class Actions:
    """What happens between steps, and how often. The last step does all of it."""

    writer: Writer
    log_every: int
    save: Callable[[int, TrainState], None]
    save_every: int
    save_at: tuple[int, ...] = ()
    evaluate: Callable[[int, Variables], Report] | None = None
    evaluate_every: int = 1
    profile_to: Path | None = None


@contextlib.contextmanager
def _deferred_signals() -> Iterator[list[int]]:
    """Notes SIGTERM and Ctrl-C for the loop to act on. A second signal acts as usual."""
    received: list[int] = []
    on_main_thread = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if on_main_thread else ()
    usual = {number: signal.getsignal(number) for number in numbers}

    def restore() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler)

    def note(number: int, _frame: object) -> None:
        received.append(number)
        restore()

    for number in numbers:
        signal.signal(number, note)
    try:
        yield received
    finally:
        restore()


def _require_finite(state: TrainState) -> None:
    if bad_step := int(state.first_bad_step):
        raise UserError(
            f"The loss or its gradient was not finite at step {bad_step}, and nothing since was "
            "saved. Try a lower optimizer.base_rate, or find the cause with debug.nans."
        )


def run(
    trainer: Trainer,
    state: TrainState,
    batches: Callable[[range], Generator[Batch, None, None]],
    actions: Actions,
) -> TrainState:
    """Trains from `state` to the last step. `batches` gives a batch for each step in a range."""
    first, last = int(state.step), trainer.step.total_steps
    with contextlib.ExitStack() as stack:
        stack.enter_context(jax.set_mesh(trainer.mesh))
        signals = stack.enter_context(_deferred_signals())
        meter = Meter(trainer, state.variables)
        feed = Feed(batches(range(first, last)), trainer.to_devices)
        stack.callback(feed.close)
        bar = stack.enter_context(progress(initial=first, total=last, desc="train", unit="step"))
        profiler = stack.enter_context(contextlib.ExitStack())
        metrics = None

        for step in range(first + 1, last + 1):
            if actions.profile_to and step - first == min(_PROFILED.start, last - first):
                profiler.enter_context(jax.profiler.trace(actions.profile_to))
            running = metrics
            if not feed.ready():  # only the wait after the devices run dry counts as lost
                jax.block_until_ready(running)
            asked = time.perf_counter()
            batch = feed.take()
            waited = time.perf_counter() - asked
            state, metrics = trainer.update(state, trainer.to_model_size(batch))
            # Stay one step ahead of the devices: they never idle, and batches do not pile up.
            jax.block_until_ready(metrics if running is None else running)
            meter.count_step(waited)
            bar.update()
            if step - first == _PROFILED.stop:
                profiler.close()

            ending, stop = step == last, bool(signals)
            evaluate = actions.evaluate and (ending or step % actions.evaluate_every == 0)
            log = evaluate or ending or step == 1 or step % actions.log_every == 0
            save = ending or stop or step % actions.save_every == 0 or step in actions.save_at
            if log or save:
                _require_finite(state)
            if log:
                report = Report({name: float(x) for name, x in metrics.items()} | meter.read())
                if evaluate and actions.evaluate:
                    with meter.paused():
                        measured = actions.evaluate(step, state.variables)
                    report = Report(report.scalars | measured.scalars, measured.images)
                actions.writer.write(step, report)
                bar.set_postfix_str(Meter.summary(report.scalars), refresh=False)
            if save:
                actions.save(step, state)
            if stop and not ending:
                say(f"Stopping at step {step}. The same command resumes from there.")
                raise Stopped(signals[0])
            if running is None:
                meter.restart()  # the first step's time is compilation
    return state
