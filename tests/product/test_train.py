"""The commands, from video files to pictures."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

import jax
import numpy as np
import pytest
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import mae_jax
from mae_jax.cli import main
from mae_jax.data.tensorflow import tfds
from mae_jax.run.workdir import claim, read_metrics
from mae_jax.weights import checkpoints

SMALL = {"model.depth": 1, "method.decoder_depth": 1, "data.size": 32, "data.frames": 4}
SMALL |= {"batch_size": 8, "steps": 6, "log_every": 1, "checkpoint_every": 3}


def flags(**settings):
    return [f"--config.{key}={value}" for key, value in (SMALL | settings).items()]


def command(data, workdir, config="videomae_tiny", **settings):
    path = f"--config.data.path={data}"
    return ["train", str(config), "--workdir", str(workdir), path, *flags(**settings)]


def losses(workdir):
    return [(row["step"], row["loss"]) for row in read_metrics(workdir)]


@pytest.fixture(scope="module")
def finished(prepared, tmp_path_factory):
    workdir = tmp_path_factory.mktemp("run")
    assert main(command(prepared, workdir, profile=True)) == 0
    return workdir


def test_a_run_leaves_metrics_pictures_its_config_and_a_profile(finished):
    rows = read_metrics(finished)
    assert [row["step"] for row in rows] == [1, 2, 3, 4, 5, 6]
    assert {"loss", "clips_per_second", "mfu", "input_wait", "validation/loss"} <= rows[-1].keys()
    board = EventAccumulator(str(finished / "tensorboard")).Reload()
    assert {"loss", "validation/loss", "validation/reconstruction"} <= set(board.Tags()["tensors"])
    config = json.loads((finished / "config.json").read_text())
    assert (config["model"]["width"], config["data"]["height"], config["steps"]) == (96, 32, 6)
    assert list(finished.glob("profile/**/*.xplane.pb"))


def test_a_finished_run_is_left_alone_or_lengthened_on_request(cli, finished, prepared, tmp_path):
    workdir = shutil.copytree(finished, tmp_path / "moved")
    assert "already finished" in cli(*command(prepared, workdir))
    assert "seed: 0 -> 1" in cli(*command(prepared, workdir, seed=1), "--extend", status=2)
    assert "--extend" in cli(*command(prepared, workdir, steps=8), status=2)
    assert "Resuming from step 6" in cli(*command(prepared, workdir, steps=8), "--extend")
    assert losses(workdir)[:6] == losses(finished) and len(losses(workdir)) == 8


def test_a_workdir_in_use_or_with_foreign_files_is_refused(cli, prepared, tmp_path):
    with claim(tmp_path / "busy"):
        assert "Another run" in cli(*command(prepared, tmp_path / "busy"), status=2)
    (tmp_path / "config.json").write_text("mine")
    assert "did not write" in cli(*command(prepared, tmp_path), status=2)
    assert (tmp_path / "config.json").read_text() == "mine"


def test_a_run_that_is_stopped_then_killed_ends_as_an_unbroken_one(prepared, tmp_path):
    def start(name):
        arguments = command(prepared, tmp_path / name, steps=150, checkpoint_every=20, eval_every=0)
        program = [sys.executable, "-m", "mae_jax", *arguments]
        return subprocess.Popen(program, stderr=subprocess.PIPE, text=True)

    for step, number, status in [(7, signal.SIGTERM, 143), (75, signal.SIGKILL, -9)]:
        with start("broken") as process:
            while process.poll() is None and len(losses(tmp_path / "broken")) < step:
                time.sleep(0.01)
            process.send_signal(number)
            printed = process.communicate()[1]
        assert process.returncode == status, printed
    for name in ("broken", "whole"):
        with start(name) as process:
            lines = process.communicate()[1].splitlines()
        assert process.returncode == 0
        assert all(
            line.startswith(("Resuming", "Training", "train:", "Finished")) for line in lines
        )
    assert losses(tmp_path / "broken") == losses(tmp_path / "whole")
    weights = [checkpoints.load_params(tmp_path / name, 150) for name in ("broken", "whole")]
    jax.tree.map(np.testing.assert_array_equal, *weights)


def test_the_debug_switches_give_the_same_loss(cli, finished, prepared, tmp_path):
    switches = {"debug.nans": True, "debug.no_jit": True, "steps": 1, "eval_every": 0}
    cli(*command(prepared, tmp_path, **switches))
    assert losses(tmp_path)[0][1] == pytest.approx(losses(finished)[0][1], abs=1e-5)


def test_trains_from_tfds_own_ucf101(cli, reference, ffmpeg, tmp_path):
    stub = reference / "data/clips/tfds_ucf101_stub"
    downloads = {name: stub / name for name in ("videos", "splits")}
    with mock.patch.object(tfds.download.DownloadManager, "download_and_extract") as download:
        download.return_value = downloads
        assert "on 3 videos" in cli(*command("ucf101", tmp_path / "by_name", steps=2))
    folder = next(Path(os.environ["TFDS_DATA_DIR"]).rglob("dataset_info.json")).parent
    cli(*command(folder, tmp_path / "by_path", steps=2))
    assert losses(tmp_path / "by_name") == losses(tmp_path / "by_path")
    assert "test/loss" in read_metrics(tmp_path / "by_name")[-1]


def test_tfds_keeps_away_from_its_bucket():
    assert tfds.core.utils.gcs_utils._is_gcs_disabled


@pytest.mark.parametrize("suffix", ["gif", "mp4"])
def test_visualize_puts_ratios_side_by_side(cli, finished, clips, tmp_path, suffix):
    out = tmp_path / f"out.{suffix}"
    printed = cli("visualize", "reconstruction", finished, clips / "up/000.mp4", "--out", out)
    assert "borrows the true cubes' mean and spread" in printed
    frames = mae_jax.read_video(out)
    assert len(frames) == 4 and frames.shape[2] == 3 * 200 + 8
    masked = frames[0, 248:440, 8:].reshape(192, 3, 200, 3)[:, :, :192]
    grey = (np.abs(masked.astype(int) - 127) < 8).all(axis=-1).mean(axis=(0, 2))
    np.testing.assert_allclose(grey, [8 / 16, 12 / 16, 14 / 16], atol=0.07)


def test_the_demo_on_a_users_videos(cli, clips, tmp_path):
    cli("demo", clips, "--workdir", tmp_path, *flags())
    assert Image.open(tmp_path / "reconstruction.gif").n_frames == 4
    assert Image.open(tmp_path / "loss.png").width > 500
