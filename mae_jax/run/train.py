"""Puts a run together from its config: data, trainer, checkpoints, evaluators and logs."""

import contextlib
import dataclasses
import functools
import json
import os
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
from mae_jax.data.store import Dataset, Split
from mae_jax.run import loop
from mae_jax.run.build import build_method, build_trainer, check_numbers
from mae_jax.run.evaluation import Evaluation
from mae_jax.run.reporting import Reporter
from mae_jax.run.warm_start import transplant
from mae_jax.run.workdir import CONFIG, claim, require_same_run, write_atomically
from mae_jax.training.step import TrainState
from mae_jax.training.trainer import Trainer
from mae_jax.weights import checkpoints
from mae_jax.weights.architecture import Architecture, Framing, settings_of, usual_short_side
from mae_jax.weights.load import load
from mae_jax.weights.model import Model
from mae_jax.weights.reshape import reshape


def open_data(data: ConfigDict) -> Dataset:
    require(data.path, "Say where the videos are, with --config.data.path=DATA.")
    short_side = data.short_side or usual_short_side(data.height, data.width)
    return open_dataset(data.path, StoredForm(short_side, data.fps), data.validation)


def _open_init(config: ConfigDict, workdir: Path) -> Model | None:
    """A run that resumes reads its own checkpoint instead, so it outlives what it started from."""
    if not config.init:
        return None
    check_numbers(config)
    source, data = load(workdir if checkpoints.saved_steps(workdir) else config.init), config.data
    return reshape(
        source, data.frames, (data.height, data.width), config.model.tubelet, config.positions
    )


def _require_labels(dataset: Dataset, split: Split) -> None:
    require(
        len(dataset.labels) > 1, f"{dataset.directory} needs two classes or more to learn them."
    )
    if not dataset.multi_label and len(missing := np.flatnonzero(split.labels < 0)):
        raise UserError(
            f"{len(missing)} training videos have no label, such as {split.ids[missing[0]]}."
        )


def _describe(config: ConfigDict, trainer: Trainer, dataset: Dataset) -> dict[str, Any]:
    """What each checkpoint carries, as JSON values: its model, and all that decides the result."""
    step, data = trainer.step, config.data
    sampling = "segments" if trainer.spec.sampling == "segments" else "dense"
    framing = Framing(data.stride, sampling, dataset.short_side, dataset.fps)
    about = {
        "model": Architecture.of(step.method, dataset.labels, framing).to_json(),
        "method": {"kind": config.method.kind} | settings_of(step.method),
        "init": config.init,
        "optimizer": dataclasses.asdict(step.optimizer),
        "steps": step.total_steps,
        "batch_size": config.batch_size,
        "seed": step.seed,
        "data": {"fingerprint": dataset.fingerprint}
        | {key: data[key] for key in ("split", "fraction", "seconds_per_clip")},
    }
    return json.loads(json.dumps(about, default=repr))


def _resolved(config: ConfigDict, run: dict[str, Any]) -> dict[str, Any]:
    """The config, with the values that it left to follow from others filled in."""
    settings = config.to_dict()
    settings["steps"] = run["steps"]
    settings["optimizer"] |= run["optimizer"]
    encoder = run["model"]["encoder"]
    for group, built in (("model", encoder), ("method", run["method"]), ("data", encoder)):
        settings[group] |= {
            key: built[key]
            for key in settings[group]
            if key in built and (group, key) != ("data", "width")
        }
    return settings


def _starting_state(
    workdir: Path, trainer: Trainer, run: dict[str, Any], init: Model | None, extend: bool
) -> TrainState:
    if steps := checkpoints.saved_steps(workdir):
        require_same_run(workdir, checkpoints.load_about(workdir, steps[-1]), run, extend)
        say(f"Resuming from step {steps[-1]}.")
        return checkpoints.load_state(workdir, steps[-1], trainer.abstract_state)
    state = trainer.init()
    if not init:
        return state
    target = Architecture.from_json(run["model"])
    params = transplant(state.variables.params, init, target, run["init"])
    return state._replace(variables=state.variables._replace(params=params))


def train(config: ConfigDict, workdir: os.PathLike[str] | str, *, extend: bool = False) -> None:
    """Runs `config` to its end, from the newest checkpoint in `workdir` if there is one.

    `extend` lets the config ask for more steps than the stored run had.
    """
    require("://" not in str(workdir), f"The workdir {workdir} must be on a mounted disk.")
    workdir = Path(workdir).expanduser()
    environment.reuse_freed_memory()
    environment.cache_compilations()
    require(jax.process_count() == 1, "A run can use the devices of one host only.")
    init = _open_init(config, workdir)
    build = functools.partial(build_method, config, init.architecture if init else None)
    spec = build().inputs(config.data.stride)  # bad settings fail before any data is prepared

    dataset = open_data(config.data)
    split = dataset.split(config.data.split)
    method = build(len(dataset.labels), dataset.multi_label)
    if hasattr(method, "classes"):
        _require_labels(dataset, split)
    stream = TrainingStream(
        split.videos, spec, config.seed, config.data.seconds_per_clip, config.data.fraction
    )
    trainer = build_trainer(config, method, stream.epoch_size)
    run = _describe(config, trainer, dataset)
    evaluation = Evaluation(config, trainer, dataset, workdir, run)

    with contextlib.ExitStack() as stack:
        stack.enter_context(claim(workdir))
        stack.enter_context(jax.set_mesh(trainer.mesh))
        state = _starting_state(workdir, trainer, run, init, extend)
        del init, build  # the loaded weights need not stay in memory
        if int(state.step) == run["steps"]:
            say(f"The run in {workdir} has already finished its {run['steps']} steps.")
            return
        resolved = json.dumps(_resolved(config, run), indent=2, default=repr)
        write_atomically(workdir / CONFIG, resolved + "\n")
        parameters = sum(leaf.size for leaf in jax.tree.leaves(state.variables.params))
        say(
            f"Training {parameters / 1e6:.1f}M parameters on {len(stream.used)} videos for "
            f"{run['steps']} steps of {trainer.batch_size} clips, on {trainer.mesh.size} x "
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
            evaluate=evaluation or None,
            evaluate_every=config.eval_every,
            profile_to=workdir / "profile" if config.profile else None,
        )
        batches = functools.partial(
            pipeline.training_batches, split, spec, stream, trainer.batch_size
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
