"""The loop and the checkpoints, on NumPy batches."""

import contextlib
import dataclasses
import signal

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from mae_jax.core.errors import Stopped, UserError
from mae_jax.methods.videomae import VideoMAE
from mae_jax.run import loop
from mae_jax.weights import checkpoints
from tests.compute import small

VIEW = np.tile(np.float32([[16, 0, 1], [20, 0, 20 / 24]]), (16, 1, 1))


class Log(dict):
    def write(self, step, report):
        self[step] = report.scalars


@dataclasses.dataclass(frozen=True, kw_only=True)
class WithState(VideoMAE):
    """Carries a running sum of its batches' brightness, and fails on request."""

    fail_at: int = -1

    def init(self, key, batch):
        return super().init(key, batch)._replace(state={"sum": jnp.zeros(())})

    def loss(self, variables, batch, clock):
        outcome = super().loss(variables, batch, clock)
        loss = outcome.loss * jnp.where(clock.step + 1 == self.fail_at, jnp.nan, 1)
        return outcome._replace(loss=loss, stats=batch["video"].mean())

    def after_update(self, variables, stats, clock):
        return {"sum": variables.state["sum"] + stats}


def make_trainer(fail_at=-1, **layout):
    method = WithState(**vars(small.videomae()), fail_at=fail_at)
    return small.trainer(method, steps=8, **layout)


def run(trainer, workdir, signal_at=None, keep_last=2, save_at=()):
    def batches(steps):
        for step in steps:
            batch = small.batch(trainer, step)
            yield {"crop": batch.pop("video"), "view": VIEW, **batch}

    class Signalling(Log):
        def write(self, step, report):
            super().write(step, report)
            if step == signal_at:
                signal.raise_signal(signal.SIGTERM)

    with jax.set_mesh(trainer.mesh):
        saved = checkpoints.saved_steps(workdir)
        like = trainer.abstract_state
        state = checkpoints.load_state(workdir, saved[-1], like) if saved else trainer.init()
    log = Signalling()
    with contextlib.closing(checkpoints.Saver(workdir, {}, keep_last, save_at)) as saver:
        actions = loop.Actions(log, log_every=1, save=saver.save, save_every=2, save_at=save_at)
        return log, jax.device_get(loop.run(trainer, state, batches, actions))


@pytest.fixture(scope="module")
def trainer():
    return make_trainer()


@pytest.fixture(scope="module")
def unbroken(trainer, tmp_path_factory):
    workdir = tmp_path_factory.mktemp("unbroken")
    return workdir, *run(trainer, workdir, save_at=(3,))


def test_keeps_the_newest_checkpoints_and_the_milestones(unbroken):
    workdir, log, state = unbroken
    assert checkpoints.saved_steps(workdir) == [3, 6, 8]
    assert list(log) == list(range(1, 9))
    assert 0 < log[8]["mfu"] < 1 and 0 <= log[8]["input_wait"] <= 1
    assert state.variables.state["sum"] == pytest.approx(8 * 127.5, rel=0.01)
    stored = checkpoints.load_params(workdir, 8)
    jax.tree.map(np.testing.assert_array_equal, stored, state.variables.params)


def test_a_signal_saves_and_the_run_resumes_exactly(trainer, unbroken, tmp_path):
    with pytest.raises(Stopped):
        run(trainer, tmp_path, signal_at=4)
    assert checkpoints.saved_steps(tmp_path)[-1] == 5
    log, state = run(trainer, tmp_path)
    assert {step: row["loss"] for step, row in log.items()} == {
        step: unbroken[1][step]["loss"] for step in (6, 7, 8)
    }
    jax.tree.map(np.testing.assert_array_equal, state, unbroken[2])


def test_a_run_resumes_on_another_mesh(trainer, unbroken, tmp_path):
    with pytest.raises(Stopped):
        run(make_trainer(devices=jax.devices("cpu"), fsdp=2), tmp_path, signal_at=3)
    log, _ = run(trainer, tmp_path)
    assert log[8]["loss"] == pytest.approx(unbroken[1][8]["loss"], abs=1e-5)


def test_a_non_finite_loss_is_named_and_never_saved(tmp_path):
    with pytest.raises(UserError, match="not finite at step 4"):
        run(make_trainer(fail_at=4), tmp_path)
    assert checkpoints.saved_steps(tmp_path) == [2]
