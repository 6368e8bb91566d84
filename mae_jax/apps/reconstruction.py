"""Shows what a pre-trained VideoMAE makes of a masked clip."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import jax

from mae_jax.apps.pictures import check_animation_path, save_grid
from mae_jax.core import environment
from mae_jax.core.console import say
from mae_jax.core.errors import require
from mae_jax.data.clip import read_clip
from mae_jax.evaluators.masked import VIEWS
from mae_jax.methods.base import Variables
from mae_jax.methods.videomae import VideoMAE
from mae_jax.models.compute import Compute
from mae_jax.weights import checkpoints
from mae_jax.weights.architecture import rebuild_encoder

_BORROWED = (
    "The model predicts each hidden cube up to brightness and contrast, so the reconstruction "
    "borrows the true cubes' mean and spread."
)
_RAW = "The model predicts raw pixels: nothing is borrowed from the hidden cubes."


def draw_reconstruction(
    model: str | Path,
    video: Path,
    out: Path,
    ratios: Sequence[float],
    start: float | None = None,
    seed: int = 0,
) -> None:
    """Writes an animation with a column for each mask ratio, or one row if there is one ratio."""
    check_animation_path(out)
    require(out.resolve() != video.resolve(), f"--out would overwrite the video, {video}.")
    workdir = Path(model)
    steps = checkpoints.saved_steps(workdir)
    require(steps, f"{workdir} holds no checkpoint. MODEL is the workdir of a pre-training run.")
    about = checkpoints.load_about(workdir, steps[-1])
    settings, data = about["method"], about["data"]
    require(settings.pop("kind") == "videomae", f"{workdir} is not a VideoMAE pre-training run.")
    environment.cache_compilations()
    encoder = rebuild_encoder(about["encoder"], Compute.for_device(jax.devices()[0]))
    trained = VideoMAE(encoder=encoder, **settings)
    methods = [dataclasses.replace(trained, mask_ratio=ratio) for ratio in ratios]

    spec = trained.inputs(data["stride"])
    clip, fps = read_clip(video, spec, data["short_side"], data["fps"], start)
    variables = Variables(jax.device_put(checkpoints.load_params(workdir, steps[-1])))
    keys = jax.random.key(seed)[None]
    columns = []
    for method in methods:
        views = jax.jit(method.predictors()["reconstruct"])(variables, keys, {"video": clip[None]})
        titles = ("original", f"{method.mask_ratio:.0%} masked", "reconstructed")
        clips = (jax.device_get(views[view][0]) for view in VIEWS)
        columns.append(list(zip(titles, clips, strict=True)))

    caption = _BORROWED if trained.normalize_target else _RAW
    save_grid(columns if len(columns) == 1 else list(zip(*columns, strict=True)), caption, out, fps)
    say(f"Wrote {out}. {caption}")
