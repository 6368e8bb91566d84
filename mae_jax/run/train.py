"""Puts a run together from its config: data, trainer, checkpoints, evaluators and logs."""

import contextlib
import dataclasses
import functools
import json
import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict

from mae_jax.core import environment
from mae_jax.core.console import say
from mae_jax.core.errors import UserError, require
from mae_jax.data import pipeline
from mae_jax.data.encoding import StoredForm
from mae_jax.data.locate import open_dataset
from mae_jax.data.sampling import TrainingStream
from mae_jax.data.store import Dataset
from mae_jax.evaluators.base import Evaluator, Report
from mae_jax.evaluators.masked import HeldOutLoss, Reconstructions
from mae_jax.methods.base import Variables
from mae_jax.run import loop
from mae_jax.run.build import build_method, build_trainer
from mae_jax.run.reporting import Reporter
from mae_jax.run.workdir import CONFIG, claim, require_same_run, write_atomically
from mae_jax.training.step import TrainState
from mae_jax.training.trainer import Trainer
from mae_jax.weights import checkpoints
from mae_jax.weights.architecture import describe_encoder, describe_method

_EVALUATORS: tuple[Evaluator, ...] = (HeldOutLoss(), Reconstructions())


def open_data(data: ConfigDict) -> Dataset:
    require(data.path, "Say where the videos are, with --config.data.path=DATA.")
    short_side = data.short_side or math.ceil(min(data.height, data.width) * 320 / 224)
    return open_dataset(data.path, StoredForm(short_side, data.fps), data.validation)


def _evaluation(
    config: ConfigDict, trainer: Trainer, dataset: Dataset
) -> Callable[[Variables], Report] | None:
    """Runs each evaluator whose predictor the method offers."""
    name = config.data.eval_split
    if name == "auto":
        name = dataset.held_out_from(config.data.split)
        if not name:
            say("The data has no validation or test split, so there will be no held-out loss.")
    offered = trainer.step.method.predictors()
    evaluators = [(e, trainer.predictor(e.needs)) for e in _EVALUATORS if e.needs in offered]
    if not (name and config.eval_every and evaluators):
        return None
    split = dataset.split(name)
    rows = config.batch_size // config.accumulation

    def evaluate(variables: Variables) -> Report:
        merged = Report()
        for evaluator, predict in evaluators:
            batches = pipeline.evaluation_batches(split, trainer.spec, rows, config.eval_clips)
            with contextlib.closing(batches):
                report = evaluator(functools.partial(predict, variables), batches)
            merged.scalars |= {f"{name}/{key}": value for key, value in report.scalars.items()}
            merged.images |= {f"{name}/{key}": value for key, value in report.images.items()}
        say(", ".join(f"{key} {value:.4f}" for key, value in merged.scalars.items()))
        return merged

    return evaluate


def _describe(config: ConfigDict, trainer: Trainer, dataset: Dataset) -> dict[str, Any]:
    """Everything that decides the result, as JSON values. Each checkpoint carries it."""
    step = trainer.step
    run = {
        "encoder": describe_encoder(step.method.encoder),
        "method": {"kind": config.method.kind} | describe_method(step.method),
        "optimizer": dataclasses.asdict(step.optimizer),
        "steps": step.total_steps,
        "batch_size": trainer.batch_size,
        "seed": step.seed,
        "data": {
            "fingerprint": dataset.fingerprint,
            "labels": dataset.labels,
            "short_side": dataset.short_side,
            "fps": dataset.fps,
            **{key: config.data[key] for key in ("split", "stride", "seconds_per_clip")},
        },
    }
    return json.loads(json.dumps(run, default=repr))


def _resolved(config: ConfigDict, run: dict[str, Any]) -> dict[str, Any]:
    """The config, with the values that it left to follow from others filled in."""
    settings = config.to_dict()
    settings["steps"] = run["steps"]
    settings["optimizer"] |= run["optimizer"]
    for group, built in (("model", "encoder"), ("method", "method"), ("data", "encoder")):
        unset = [key for key, value in settings[group].items() if value in (None, ())]
        settings[group] |= {key: run[built][key] for key in unset if key in run[built]}
    return settings


def _starting_state(
    workdir: Path, trainer: Trainer, run: dict[str, Any], extend: bool
) -> TrainState:
    steps = checkpoints.saved_steps(workdir)
    if not steps:
        return trainer.init()
    require_same_run(workdir, checkpoints.load_about(workdir, steps[-1]), run, extend)
    say(f"Resuming from step {steps[-1]}.")
    return checkpoints.load_state(workdir, steps[-1], trainer.abstract_state)


def train(config: ConfigDict, workdir: os.PathLike[str] | str, *, extend: bool = False) -> None:
    """Runs `config` to its end, from the newest checkpoint in `workdir` if there is one.

    `extend` lets the config ask for more steps than the stored run had.
    """
    require("://" not in str(workdir), f"The workdir {workdir} must be on a mounted disk.")
    workdir = Path(workdir).expanduser()
    environment.reuse_freed_memory()
    environment.cache_compilations()
    require(jax.process_count() == 1, "A run can use the devices of one host only.")
    method = build_method(config)
    spec = method.inputs(config.data.stride)

    with contextlib.ExitStack() as stack:
        dataset = open_data(config.data)
        split = dataset.split(config.data.split)
        stream = TrainingStream(split.videos, spec, config.seed, config.data.seconds_per_clip)
        trainer = build_trainer(config, method, stream.epoch_size)
        evaluate = _evaluation(config, trainer, dataset)
        run = _describe(config, trainer, dataset)

        stack.enter_context(claim(workdir))
        stack.enter_context(jax.set_mesh(trainer.mesh))
        state = _starting_state(workdir, trainer, run, extend)
        if int(state.step) == run["steps"]:
            say(f"The run in {workdir} has already finished its {run['steps']} steps.")
            return
        resolved = json.dumps(_resolved(config, run), indent=2, default=repr)
        write_atomically(workdir / CONFIG, resolved + "\n")
        parameters = sum(leaf.size for leaf in jax.tree.leaves(state.variables.params))
        say(
            f"Training {parameters / 1e6:.1f}M parameters on {len(split)} videos for "
            f"{run['steps']} steps of {config.batch_size} clips, on {trainer.mesh.size} x "
            f"{jax.devices()[0].device_kind} in {np.dtype(method.encoder.compute.dtype)}."
        )

        milestones = tuple(np.ravel(config.keep_steps).tolist())
        saver = checkpoints.Saver(workdir, run, config.keep_last, milestones)
        stack.callback(saver.close)
        reporter = Reporter(workdir, int(state.step))
        stack.callback(reporter.close)
        stack.enter_context(jax.debug_nans(config.debug.nans))
        stack.enter_context(jax.disable_jit(config.debug.no_jit))
        actions = loop.Actions(
            writer=reporter,
            log_every=config.log_every,
            save=saver.save,
            save_every=config.checkpoint_every,
            save_at=milestones,
            evaluate=evaluate,
            evaluate_every=config.eval_every,
            profile_to=workdir / "profile" if config.profile else None,
        )
        batches = functools.partial(
            pipeline.training_batches, split, spec, stream, config.batch_size
        )
        try:
            loop.run(trainer, state, batches, actions)
        except jax.errors.JaxRuntimeError as error:
            if "RESOURCE_EXHAUSTED" not in str(error):
                raise
            raise UserError(
                "The device ran out of memory. Raise accumulation, or set remat=True; with "
                "several devices, raise fsdp. None of them changes the result."
            ) from error
    say(f"Finished. Checkpoints and logs are in {workdir}.")
