"""The paper's studies. Each arm pre-trains with one thing changed, then fine-tunes."""

import dataclasses
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ml_collections import ConfigDict

from mae_jax.core.errors import require, require_choice
from mae_jax.run.config import load_config

type Settings = dict[str, Any]

_OTHER_DATA = object()  # stands for the dataset that a transfer arm pre-trains on
_FRACTIONS = (0.25, 0.5, 1.0)


class Sweep(NamedTuple):
    about: str
    # From the pre-training config: each arm's changes to it, or else what to fine-tune from.
    arms: Callable[[ConfigDict], dict[str, Settings | str | None]]


def _over(key: str, *values: Any) -> Callable[[ConfigDict], dict[str, Settings | str | None]]:
    return lambda _: {str(value): {key: value} for value in values}


def _length(config: ConfigDict, factor: float) -> Settings:
    return {"steps": max(round(config.steps * factor), 1)} if config.steps else {}


SWEEPS = {
    "mask_type": Sweep(
        "tube, random and whole-frame masks",
        lambda _: {
            kind: {"method.mask": kind, "method.mask_ratio": ratio}
            for kind, ratio in (("tube", 0.9), ("random", 0.9), ("frame", 0.875))
        },
    ),
    "mask_ratio": Sweep("50% to 95% hidden", _over("method.mask_ratio", 0.5, 0.75, 0.9, 0.95)),
    "decoder_depth": Sweep("1 to 8 decoder blocks", _over("method.decoder_depth", 1, 2, 4, 8)),
    "target": Sweep(
        "the clip, its centre frame, or twice the frames",
        _over("method.target", "clip", "center_frame", "double_frames"),
    ),
    "criterion": Sweep(
        "MSE, L1 and smooth L1", _over("method.criterion", "mse", "l1", "smooth_l1")
    ),
    "stride": Sweep(
        "half, the same and twice the frame stride",
        lambda c: {
            str(s): {"data.stride": s}
            for s in (max(c.data.stride // 2, 1), c.data.stride, 2 * c.data.stride)
        },
    ),
    "initialisation": Sweep(
        "scratch, ImageNet labels, image MAE (both downloaded) and VideoMAE",
        lambda _: {
            "scratch": None,
            "imagenet": "google/vit-base-patch16-224",
            "image_mae": "facebook/vit-mae-base",
            "videomae": {},
        },
    ),
    "transfer": Sweep(
        "pre-training on the same data, or on --other-data",
        lambda _: {"same": {}, "other": {"data.path": _OTHER_DATA}},
    ),
    "fraction_equal_epochs": Sweep(
        "a share of the data, for as many epochs",
        lambda c: {str(f): {"data.fraction": f} | _length(c, f) for f in _FRACTIONS},
    ),
    "fraction_equal_steps": Sweep(
        "a share of the data, for as many steps",
        lambda c: {
            str(f): {
                "data.fraction": f,
                "epochs": round(c.epochs / f),
                "optimizer.warmup_epochs": c.optimizer.warmup_epochs / f,
            }
            for f in _FRACTIONS
        },
    ),
}


@dataclasses.dataclass(frozen=True)
class Stage:
    config: str
    overrides: Sequence[str]

    def command(self, workdir: Path, settings: Settings) -> list[str]:
        flags = [*self.overrides, *(f"--config.{key}={value}" for key, value in settings.items())]
        load_config(self.config, flags)  # a mistyped key fails before any arm runs
        return ["train", self.config, "--workdir", str(workdir), *flags]


def commands(
    name: str, pretrain: Stage, finetune: Stage, workdir: Path, other_data: str | None
) -> Iterator[list[str]]:
    """The arguments of each `mae-jax` command, in order."""
    require_choice("The sweep", name, SWEEPS)
    for arm, change in SWEEPS[name].arms(load_config(pretrain.config, pretrain.overrides)).items():
        init: object = change
        if isinstance(change, dict):
            if change.get("data.path") is _OTHER_DATA:
                require(other_data, f"The {name} sweep needs --other-data.")
                change = change | {"data.path": other_data}
            init = workdir / arm / "pretrain"
            yield pretrain.command(workdir / arm / "pretrain", change)
        yield finetune.command(workdir / arm / "finetune", {"init": init} if init else {})


def launch(planned: Sequence[list[str]]) -> int:
    """A process for each, in turn. Finished runs return at once, so a sweep resumes too."""
    for arguments in planned:
        if status := subprocess.run(
            [sys.executable, "-m", "mae_jax", *arguments], check=False
        ).returncode:
            return status
    return 0
