"""From pre-trained weights to accuracy, predictions, features and exports, by the commands."""

import json
import shlex
import shutil
import tracemalloc

import jax
import numpy as np
import pytest
import torch
import transformers
from PIL import Image

import mae_jax
from mae_jax.apps.inference import reader_for
from mae_jax.apps.sweeps import SWEEPS
from mae_jax.cli import main
from mae_jax.data.video import write_video
from mae_jax.run.workdir import read_metrics
from mae_jax.weights import checkpoints
from tests.product import footage
from tests.product.test_train import command, flags
from tests.product.test_weights import saved_peer

COLOURS = {"Blue Sky": (40, 60, 200), "green": (40, 200, 60), "red": (200, 40, 60)}


def finetune(data, workdir, **settings):
    arguments = command(data, workdir, "finetune_tiny", **settings)
    return [argument for argument in arguments if "decoder_depth" not in argument]


@pytest.fixture(scope="module")
def coloured(tmp_path_factory):
    """Videos whose class is their colour, of several shapes and lengths."""
    root, rng = tmp_path_factory.mktemp("coloured"), np.random.default_rng(0)
    for split, count in (("train", 4), ("val", 2), ("test", 3)):
        for name, colour in COLOURS.items():
            (root / split / name).mkdir(parents=True)
            for n in range(count):
                frames = footage.pattern(3 + 9 * n, *[(40, 64), (64, 48), (32, 32)][n % 3]) // 4
                pixels = frames + np.uint8(np.multiply(colour, rng.uniform(0.6, 0.95)))
                write_video(root / split / name / f"{n}.mp4", pixels, 10)
    return root


@pytest.fixture(scope="module")
def pretrained(coloured, tmp_path_factory):
    workdir = tmp_path_factory.mktemp("pretrained")
    assert main(command(coloured, workdir, eval_every=0)) == 0
    return workdir


@pytest.fixture(scope="module")
def tuned(coloured, pretrained, tmp_path_factory):
    workdir = tmp_path_factory.mktemp("tuned")
    settings = {"init": pretrained, "steps": 40, "checkpoint_every": 10, "method.repeats": 2}
    assert main(finetune(coloured, workdir, **settings)) == 0
    return workdir


def test_fine_tuning_learns_and_keeps_the_best_on_validation(tuned):
    accuracy = {
        r["step"]: r["validation/top1"] for r in read_metrics(tuned) if "validation/top1" in r
    }
    assert list(accuracy) == [10, 20, 30, 40] and accuracy[40] == 1
    (best,) = checkpoints.saved_steps(tuned / "best")
    assert accuracy[best] == max(accuracy.values())
    assert mae_jax.load(tuned / "best").labels == tuple(COLOURS)
    stored = checkpoints.load_params(tuned, 20)
    jax.tree.map(
        np.testing.assert_array_equal, mae_jax.load(tuned / "checkpoints/20").params, stored
    )


def test_no_best_is_chosen_on_the_test_split(cli, coloured, tmp_path):
    cli(*finetune(coloured, tmp_path, steps=1, **{"data.eval_split": "test"}))
    assert "test/top1" in read_metrics(tmp_path)[-1] and not (tmp_path / "best").exists()


def test_a_warm_start_takes_the_weights_lists_the_rest_and_outlives_its_source(
    cli, coloured, pretrained, tmp_path
):
    source = shutil.copytree(pretrained, tmp_path / "source")
    settings = {"init": source, "optimizer.base_rate": 1e-12, "data.frames": 8, "eval_every": 0}
    printed = cli(*finetune(coloured, tmp_path / "run", steps=1, **settings))
    assert "Fresh: head/classes, head/norm. Not used: decoder/" in printed
    before, after = (
        mae_jax.load(path).params["encoder"]["block_0"] for path in (source, tmp_path / "run")
    )
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-9), before, after)
    shutil.rmtree(source)
    assert "Resuming" in cli(*finetune(coloured, tmp_path / "run", steps=2, **settings), "--extend")


@pytest.mark.parametrize("kind", ["pre-training", "image MAE"])
def test_pre_training_continues_from_other_weights_with_their_decoder(
    cli, coloured, tmp_path, kind
):
    saved_peer(kind, tmp_path / "source")
    settings = {"init": tmp_path / "source", "model.depth": 2, "steps": 1, "data.size": 48}
    assert "Fresh: nothing. Not used: nothing" in cli(
        *command(coloured, tmp_path / "run", **settings)
    )


def test_every_video_counts_once_whatever_the_batch(cli, tuned, coloured, tmp_path):
    for size in (8, 56):
        cli(
            "evaluate",
            tuned,
            "--data",
            coloured,
            "--json",
            tmp_path / f"{size}.json",
            "--batch-size",
            size,
        )
    results = json.loads((tmp_path / "8.json").read_text())
    assert results == json.loads((tmp_path / "56.json").read_text())
    assert (results["split"], results["videos"], results["top1"], results["views"]) == (
        "test",
        9,
        1,
        "5x3",
    )
    assert results["per_class"] == dict.fromkeys(COLOURS, 1)
    lines = [
        (tmp_path / f"{size}_details/predictions.jsonl").read_text().splitlines()
        for size in (8, 56)
    ]
    scores = [[[top["score"] for top in json.loads(line)["top"]] for line in run] for run in lines]
    np.testing.assert_allclose(*scores, atol=1e-5)
    np.testing.assert_allclose(np.sum(scores, axis=-1), 1, atol=1e-5)
    assert Image.open(tmp_path / "8_details/confusion.png").width > 300

    first = json.loads(lines[0][0])
    cli("predict", tuned, coloured / first["id"], "--json", tmp_path / "one.json")
    (top,) = (row["top"][0] for row in json.loads((tmp_path / "one.json").read_text()))
    assert top == pytest.approx(first["top"][0], abs=0.02)


def test_classes_are_matched_by_name_or_refused(cli, tuned, coloured, tmp_path):
    shutil.copytree(coloured / "test/red", tmp_path / "named/RED")
    shutil.copytree(coloured / "test/Blue Sky", tmp_path / "named/blue_sky")
    options = ("--views", "1x1", "--out", tmp_path / "out")
    assert "top1: 100.00%" in cli("evaluate", tuned, "--data", tmp_path / "named", *options)
    shutil.copytree(coloured / "test/red", tmp_path / "numbered/3")
    assert "--labels" in cli("evaluate", tuned, "--data", tmp_path / "numbered", *options, status=2)
    (tmp_path / "names.txt").write_text("1\n2\n3\n")
    printed = cli(
        "evaluate",
        tuned,
        "--data",
        tmp_path / "numbered",
        *options,
        "--labels",
        tmp_path / "names.txt",
    )
    assert "top1: 100.00%" in printed


def test_multi_label_from_a_list_to_mean_average_precision(cli, coloured, tmp_path):
    rows = [
        f"{p},{p.parent.name}{'|warm' * (p.parent.name == 'red')}"
        for p in coloured.glob("train/*/*")
    ]
    (tmp_path / "tags.csv").write_text("\n".join(rows))
    cli(
        *finetune(
            tmp_path / "tags.csv",
            tmp_path / "run",
            steps=60,
            checkpoint_every=60,
            **{"data.validation": 0},
        )
    )
    cli(
        "evaluate", tmp_path / "run", "--data", tmp_path / "tags.csv", "--json", tmp_path / "a.json"
    )
    assert json.loads((tmp_path / "a.json").read_text())["mean_average_precision"] > 0.9


@pytest.mark.parametrize("processor", ["AutoImageProcessor", "AutoVideoProcessor"])
def test_a_video_through_the_export_gets_predicts_class(cli, tuned, coloured, tmp_path, processor):
    printed = cli("convert", tuned, tmp_path / "hf", "--to", "hf", "--verify")
    assert float(printed.partition("PyTorch: ")[2].split()[0]) < 1e-4
    peer = transformers.AutoModelForVideoClassification.from_pretrained(tmp_path / "hf")
    process = getattr(transformers, processor).from_pretrained(tmp_path / "hf")
    for name in COLOURS:
        video = coloured / "test" / name / "1.mp4"
        with torch.no_grad():
            logits = peer(
                **process(list(mae_jax.read_video(video)[2:10:2]), return_tensors="pt")
            ).logits
        assert peer.config.id2label[logits.argmax().item()] == name
        assert cli("predict", tmp_path / "hf", video, "--top", 1).strip().endswith(name)


def test_predict_names_a_bad_file_and_does_the_rest(cli, tuned, pretrained, coloured, tmp_path):
    (tmp_path / "empty.mp4").touch()
    printed = cli(
        "predict", tuned, tmp_path / "empty.mp4", coloured / "test/red", "--top", 1, status=2
    )
    assert printed.count("%  red") == 3 and "empty.mp4: the file is empty" in printed
    assert "no classes" in cli("predict", pretrained, coloured / "test/red", status=2)


def test_embed_gives_the_models_features_for_each_window(cli, pretrained, tmp_path):
    paths = [
        footage.make(tmp_path / f"{n}/clip.mp4", frames=n, height=32, width=32) for n in (3, 30)
    ]
    cli("embed", pretrained, *paths, "--out", tmp_path / "windows", "--windows", "--step", 5)
    model, frames = mae_jax.load(pretrained), mae_jax.read_video(paths[1])
    expected = model.features(
        np.stack([frames[start : start + 8 : 2] for start in range(0, 24, 5)])
    )
    np.testing.assert_allclose(np.load(tmp_path / "windows/30/clip.npy"), expected, atol=1e-5)
    assert json.loads((tmp_path / "windows/30/clip.json").read_text())["seconds"][1] == [0.5, 1.2]
    short = model.features(mae_jax.read_video(paths[0])[None, [0, 2, 2, 2]])
    np.testing.assert_allclose(np.load(tmp_path / "windows/3/clip.npy"), short, atol=1e-5)

    cli("embed", pretrained, paths[1], "--out", tmp_path / "mean", "--step", 5)
    np.testing.assert_allclose(
        np.load(tmp_path / "mean/clip.npy"), expected.mean(axis=0), atol=1e-5
    )
    assert "exists" in cli("embed", pretrained, paths[1], "--out", tmp_path / "mean", status=2)


def test_reading_windows_takes_no_more_memory_for_a_longer_video(pretrained, tmp_path):
    reader, peaks = reader_for(mae_jax.load(pretrained)), []
    for frames in (200, 2000):
        path = footage.make(tmp_path / f"{frames}.mp4", frames)
        tracemalloc.start()
        assert sum(1 for _ in reader.windows(path, 8)) == frames // 8
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]


def test_report_puts_runs_side_by_side(cli, pretrained, tuned, tmp_path):
    printed = cli(
        "report", pretrained, tuned, "--out", tmp_path / "a.png", "--json", tmp_path / "a.json"
    )
    table = json.loads((tmp_path / "a.json").read_text())
    assert [row["step"] for row in table] == [6, 40] and table[1]["validation/top1"] == 1
    assert f"| {tuned.name}" in printed and Image.open(tmp_path / "a.png").width > 500


@pytest.mark.parametrize("name", SWEEPS)
def test_every_sweep_plans_commands_that_survive_a_shell(cli, name):
    assert name in cli("sweep")
    printed = cli(
        "sweep",
        name,
        "--data",
        "my $videos",
        "--workdir",
        "w",
        "--other-data",
        "k",
        "--dry-run",
        "--finetune.epochs=7",
    )
    *trains, report = (shlex.split(line) for line in printed.splitlines())
    tunes = [arguments for arguments in trains if arguments[2] == "finetune_ssv2_base"]
    assert len(tunes) >= 2 and report[1] == "report"
    assert all({"--config.data.path=my $videos", "--config.epochs=7"} <= set(t) for t in tunes)


def test_a_sweep_runs_its_arms_and_reports(cli, coloured, monkeypatch, tmp_path):
    monkeypatch.setattr("mae_jax.apps.sweeps.launch", lambda planned: max(map(main, planned)))
    shared = [flag for flag in flags(steps=1, eval_every=0) if "decoder_depth" not in flag]
    stages = ("--pretrain", "videomae_tiny", "--finetune", "finetune_tiny")
    printed = cli(
        "sweep",
        "transfer",
        "--data",
        coloured,
        "--other-data",
        coloured / "train",
        "--workdir",
        tmp_path,
        *stages,
        *shared,
    )
    assert "| other/finetune" in printed and (tmp_path / "report.png").exists()
