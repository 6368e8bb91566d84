"""The paper's claim at small scale: pre-train then fine-tune, against training from scratch.

Both arms choose their rate from one grid, by validation accuracy on the first seed. The test split
is scored once for each final model. Finished runs are reused, so the study resumes.
"""

import argparse
import json
import statistics
from pathlib import Path
from typing import Any, NamedTuple

from mae_jax.core import environment

environment.configure()

import jax  # noqa: E402

import mae_jax  # noqa: E402
from mae_jax.apps.evaluate import evaluate  # noqa: E402
from mae_jax.apps.report import as_markdown  # noqa: E402
from mae_jax.cli import main as command  # noqa: E402
from mae_jax.core.specs import Views  # noqa: E402
from mae_jax.data.synthetic import write_clips  # noqa: E402
from mae_jax.run.config import load_config  # noqa: E402
from mae_jax.run.workdir import read_metrics  # noqa: E402

SEEDS = (0, 1, 2)
BASE_RATES = (0.008, 0.024, 0.072)  # peaks of 2.5e-4 to 2.25e-3 at batch 8


class Study(NamedTuple):
    unlabelled: Path
    labelled: Path
    stride: int
    pretrain_steps: int
    finetune_steps: int


def _prepared(source: Path, out: Path, *options: str) -> Path:
    if not out.exists():
        assert (
            command(["prepare", str(source), "--out", str(out), "--short-side=69", *options]) == 0
        )
    return out


def motion(workdir: Path) -> Study:
    """800 unlabelled clips; 100 labelled, 100 for validation and 200 for the test."""
    parts = {
        "unlabelled": 200,
        "labelled/train": 25,
        "labelled/validation": 25,
        "labelled/test": 50,
    }
    for seed, (name, per_class) in enumerate(parts.items()):
        if not (workdir / "labelled").exists():
            write_clips(workdir / "clips" / name, per_class, seed)
    unlabelled, labelled = (
        _prepared(workdir / "clips" / n, workdir / n) for n in ("unlabelled", "labelled")
    )
    return Study(unlabelled, labelled, stride=4, pretrain_steps=4000, finetune_steps=600)


def real(videos: Path, workdir: Path) -> Study:
    """A folder with train/ and test/. Both stages use the training videos and no others."""
    data = _prepared(videos, workdir / "labelled", "--validation=0.2")
    return Study(data, data, stride=1, pretrain_steps=4000, finetune_steps=600)


def run(config: str, workdir: Path, settings: dict[str, Any]) -> Path:
    shared = {"data.frames": 4, "log_every": 100}
    mae_jax.train(
        load_config(config, [f"--config.{k}={v}" for k, v in (shared | settings).items()]), workdir
    )
    jax.clear_caches()
    return workdir


def finetuned(study: Study, workdir: Path, pretrained: bool, rate: float, seed: int) -> Path:
    shared = {"seed": seed, "data.stride": study.stride}
    settings = shared | {"data.path": study.labelled, "steps": study.finetune_steps}
    settings |= {"optimizer.base_rate": rate, "checkpoint_every": study.finetune_steps}
    if pretrained:
        init = settings["init"] = workdir / f"pretrain_{seed}"
        if not read_metrics(init) or read_metrics(init)[-1]["step"] < study.pretrain_steps:
            run(
                "videomae_tiny",
                init,
                shared | {"data.path": study.unlabelled, "steps": study.pretrain_steps},
            )
    return run(
        "finetune_tiny",
        workdir / f"{'pretrained' if pretrained else 'scratch'}_{rate}_{seed}",
        settings,
    )


def arm(study: Study, workdir: Path, pretrained: bool) -> dict[str, Any]:
    validation = {
        rate: read_metrics(finetuned(study, workdir, pretrained, rate, SEEDS[0]))[-1][
            "validation/top1"
        ]
        for rate in BASE_RATES
    }
    rate, scores = max(validation, key=validation.__getitem__), []
    for seed in SEEDS:
        final = finetuned(study, workdir, pretrained, rate, seed)
        result = evaluate(
            mae_jax.load(final), str(study.labelled), "test", Views(5, 3), final / "test", None
        )
        scores.append(100 * result["top1"])
    return {
        "start": "pre-trained" if pretrained else "scratch",
        "validation by rate": ", ".join(f"{100 * top1:.0f}" for top1 in validation.values()),
        "base rate": rate,
        "test top-1 by seed": ", ".join(f"{score:.1f}" for score in scores),
        "mean and deviation": f"{statistics.mean(scores):.1f} ± {statistics.stdev(scores):.1f}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__)
    parser.add_argument("--workdir", type=Path, required=True)
    parser.add_argument("--videos", type=Path, help="real videos, in train/CLASS/ and test/CLASS/")
    args = parser.parse_args()
    studies = {"motion": motion(args.workdir / "motion")}
    if args.videos:
        studies[args.videos.name] = real(args.videos, args.workdir / args.videos.name)
    table = [
        {"data": name} | arm(study, args.workdir / name, pretrained)
        for name, study in studies.items()
        for pretrained in (False, True)
    ]
    (args.workdir / "accuracy.json").write_text(json.dumps(table, indent=2))
    print(as_markdown(table))


if __name__ == "__main__":
    main()
