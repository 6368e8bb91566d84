"""The whole path in miniature: video files, prepare, pre-train, pictures."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from mae_jax.apps.plots import save_loss_curve
from mae_jax.apps.reconstruction import draw_reconstruction
from mae_jax.core.console import say
from mae_jax.data.sources import find_source
from mae_jax.data.synthetic import write_clips
from mae_jax.run.config import load_config
from mae_jax.run.train import open_data, train
from mae_jax.run.workdir import read_metrics
from mae_jax.weights.load import load

_CLIPS_PER_CLASS = 48
_SETTINGS = ("--config.steps=2000", "--config.eval_every=250", "--config.data.validation=0.1")


def _generate(folder: Path) -> None:
    if not folder.exists():
        say(f"Generating clips in {folder}.")
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as drafts:
            write_clips(Path(drafts, "clips"), _CLIPS_PER_CLASS)
            Path(drafts, "clips").rename(folder)


def demo(videos: Path | None, workdir: Path, overrides: Sequence[str] = ()) -> None:
    source = videos or workdir / "generated_clips"
    config = load_config("videomae_tiny", [f"--config.data.path={source}", *_SETTINGS, *overrides])
    if videos is None:
        _generate(source)
    paths = {record.id: record.path for record in find_source(source).records}
    train(config, workdir)

    save_loss_curve(read_metrics(workdir), workdir / "loss.png")
    dataset = open_data(config.data)
    shown = dataset.split(dataset.held_out_from("train") or "train").ids[0]
    animation = workdir / "reconstruction.gif"
    draw_reconstruction(
        load(workdir, precision="auto"), paths[shown], animation, [config.method.mask_ratio]
    )
    say(f"Wrote {workdir / 'loss.png'}.")
