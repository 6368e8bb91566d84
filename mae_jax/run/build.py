"""Turns a config into objects. Values that follow from others are worked out here."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict

from mae_jax.core.errors import UserError, require, require_choice, require_positive, suggest
from mae_jax.core.mesh import make_mesh
from mae_jax.core.registry import resolve
from mae_jax.methods.base import BUILT_IN, Method
from mae_jax.models.compute import Compute
from mae_jax.models.sizes import SIZES
from mae_jax.models.vit import ViT
from mae_jax.training.optimizer import AdamW
from mae_jax.training.step import Step
from mae_jax.training.trainer import Trainer
from mae_jax.weights.architecture import Architecture

_RATE_BATCH = 256  # the batch size that base rates are given for
_IMAGENET_GREY = {"mean": (0.459,), "std": (0.226,)}  # the luma of ImageNet's statistics


def check_numbers(config: ConfigDict) -> None:
    counts = ("epochs", "steps", "batch_size", "accumulation", "keep_last", "eval_clips")
    require_positive(**{key: config[key] for key in (*counts, "log_every", "checkpoint_every")})
    clip = ("frames", "stride", "height", "width")
    require_positive("data.", **{key: config.data[key] for key in clip})
    optimizer = config.optimizer
    require_positive("optimizer.", base_rate=optimizer.base_rate, clip_norm=optimizer.clip_norm)
    for key in ("final_base_rate", "warmup_epochs", "weight_decay"):
        require(optimizer[key] >= 0, f"optimizer.{key} cannot be {optimizer[key]}.")
    require(
        np.shape(optimizer.betas) == (2,) and all(0 <= beta < 1 for beta in optimizer.betas),
        f"optimizer.betas={optimizer.betas} must be two numbers from 0 to below 1.",
    )
    require(
        optimizer.warmup_epochs <= config.epochs,
        f"optimizer.warmup_epochs={optimizer.warmup_epochs:g} is more than epochs={config.epochs}.",
    )
    require_choice("model.size", config.model.size, SIZES)
    require(
        config.data.channels in (1, 3), f"data.channels must be 1 or 3, not {config.data.channels}."
    )
    require(config.eval_every >= 0, f"eval_every cannot be {config.eval_every}.")
    require(0 <= config.seed < 2**32, f"seed={config.seed} must be from 0 to 2**32 - 1.")


def _statistic(data: ConfigDict, name: str, default: tuple[float, ...]) -> tuple[float, ...]:
    values = tuple(np.ravel(data[name]).astype(float).tolist()) or default
    require(
        len(values) in (1, data.channels),
        f"data.{name}={data[name]} needs one value, or one for each of {data.channels} channel(s).",
    )
    require(
        all(0 <= value <= 1 for value in values) and (name == "mean" or all(values)),
        f"data.{name}={data[name]} must be on a scale of 0 to 1, and no deviation can be 0.",
    )
    return values * (data.channels // len(values))


def _filled(settings: ConfigDict, defaults: Mapping[str, Any]) -> dict[str, Any]:
    return {key: defaults.get(key) if value is None else value for key, value in settings.items()}


def _construct(cls: type, group: str, settings: dict[str, Any], **given: Any) -> Any:
    fields = {field.name: field for field in dataclasses.fields(cls) if field.name not in given}
    for key in settings.keys() - fields.keys():
        raise UserError(f"{cls.__name__} has no setting {group}.{key}. {suggest(key, fields)}")
    for name, field in fields.items():
        optional = (field.default, field.default_factory) != (dataclasses.MISSING,) * 2
        require(optional or name in settings, f"{cls.__name__} needs {group}.{name}.")
    return cls(**settings, **given)


def _fresh_encoder(config: ConfigDict) -> ViT:
    data = config.data
    model = _filled(config.model, SIZES[config.model.size]._asdict())
    del model["size"]
    return _construct(
        ViT,
        "model",
        model,
        frames=data.frames,
        image_size=(data.height, data.width),
        **({} if data.channels == 3 else _IMAGENET_GREY),
    )


def _loaded_encoder(config: ConfigDict, loaded: ViT) -> ViT:
    """Its own architecture, with or without its last norm as the method wants."""
    asked = {
        f"model.{key}": (config.model[key], getattr(loaded, key))
        for key in ("width", "depth", "heads")
    }
    for key, (wanted, stored) in (
        asked | {"data.channels": (config.data.channels, loaded.channels)}
    ).items():
        require(wanted in (None, stored), f"{key}={wanted}, but init={config.init} has {stored}.")
    pools_class_token = loaded.class_token and loaded.final_norm
    return loaded.clone(final_norm=config.model.get("final_norm", True) or pools_class_token)


def build_method(
    config: ConfigDict,
    init: Architecture | None = None,
    classes: int = 1,
    multi_label: bool = False,
) -> Method:
    """`init` describes the weights to start from, already fitted to the config's clips."""
    check_numbers(config)
    data, defaults = config.data, SIZES[config.model.size]._asdict()
    encoder = _loaded_encoder(config, init.encoder) if init else _fresh_encoder(config)
    encoder = encoder.clone(
        mean=_statistic(data, "mean", encoder.mean),
        std=_statistic(data, "std", encoder.std),
        compute=Compute.for_device(
            jax.devices()[0], config.precision, config.attention, config.remat
        ),
    )
    encoder.check()

    cls = resolve("method.kind", config.method.kind, BUILT_IN)
    offered = {"encoder": encoder, "classes": classes, "multi_label": multi_label}
    if init:
        defaults = next(
            (size._asdict() for size in SIZES.values() if size.width == encoder.width), defaults
        )
    if init and init.videomae:
        defaults |= init.videomae
        offered |= {key: init.videomae[key] for key in ("image_mae_decoder", "output_epsilon")}
    settings = _filled(config.method, defaults | {"layer_decay": 0.75 if init else 1.0})
    del settings["kind"]
    given = {
        field.name: offered[field.name]
        for field in dataclasses.fields(cls)
        if field.name in offered
    }
    return _construct(cls, "method", settings, **given)


def build_trainer(config: ConfigDict, method: Method, epoch_size: int) -> Trainer:
    """`epoch_size` is the number of clips in one pass over the data."""
    steps = config.steps or config.epochs * (epoch_size // config.batch_size)
    require(
        steps > 0,
        f"An epoch has {epoch_size} clips, too few for batch_size={config.batch_size}. "
        "Lower batch_size, or give the run's length as steps.",
    )
    settings, scale = config.optimizer, config.batch_size / _RATE_BATCH
    optimizer = AdamW(
        peak_rate=settings.base_rate * scale,
        final_rate=min(settings.final_base_rate, settings.base_rate) * scale,
        warmup_steps=round(steps * settings.warmup_epochs / config.epochs),
        weight_decay=settings.weight_decay,
        betas=tuple(settings.betas),
        clip_norm=settings.clip_norm,
    )
    step = Step(method, optimizer, steps, config.seed, config.accumulation)
    spec = method.inputs(config.data.stride)
    require(
        spec.repeats == 1 or config.batch_size % 2 == 0, "With repeats, batch_size must be even."
    )
    return Trainer(step, spec, config.batch_size * spec.repeats, make_mesh(config.fsdp))
