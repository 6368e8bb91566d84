"""Shows what a pre-trained VideoMAE makes of a masked clip."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import jax

from mae_jax.apps.animation import check_animation_path, save_grid
from mae_jax.apps.inference import reader_for, stack_rows
from mae_jax.core import environment
from mae_jax.core.console import say
from mae_jax.core.errors import UserError, require
from mae_jax.core.specs import Views
from mae_jax.evaluators.masked import VIEWS
from mae_jax.methods.base import Variables
from mae_jax.ops.resize import resize_crops
from mae_jax.weights.model import Model

_BORROWED = (
    "The model predicts each hidden cube up to brightness and contrast, so the reconstruction "
    "borrows the true cubes' mean and spread."
)
_RAW = "The model predicts raw pixels: nothing is borrowed from the hidden cubes."


def draw_reconstruction(
    model: Model,
    video: Path,
    out: Path,
    ratios: Sequence[float],
    start: float | None = None,
    seed: int = 0,
) -> None:
    """Writes an animation with a column for each mask ratio, or one row if there is one ratio."""
    check_animation_path(out)
    require(out.resolve() != video.resolve(), f"--out would overwrite the video, {video}.")
    trained = model.architecture.autoencoder
    if trained is None:
        raise UserError("This model has no decoder. Reconstruction needs a pre-trained one.")
    methods = [dataclasses.replace(trained, mask_ratio=ratio) for ratio in ratios]
    environment.cache_compilations()

    spec = trained.inputs(model.architecture.framing.stride)
    rows, fps = dataclasses.replace(reader_for(model), spec=spec).views(video, Views(), start)
    batch = stack_rows(rows, 1)
    clip = jax.jit(resize_crops, static_argnums=(2, 3))(
        batch["crop"], batch["view"], spec, "float32"
    )
    variables = Variables(jax.device_put(model.params))
    keys = jax.random.key(seed)[None]
    columns = []
    for method in methods:
        views = jax.jit(method.predictors()["reconstruct"])(variables, keys, {"video": clip})
        titles = ("original", f"{method.mask_ratio:.0%} masked", "reconstructed")
        clips = (jax.device_get(views[view][0]) for view in VIEWS)
        columns.append(list(zip(titles, clips, strict=True)))

    caption = _BORROWED if trained.normalize_target else _RAW
    save_grid(columns if len(columns) == 1 else list(zip(*columns, strict=True)), caption, out, fps)
    say(f"Wrote {out}. {caption}")
