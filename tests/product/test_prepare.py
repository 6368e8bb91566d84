import json
import shutil
import subprocess
import sys
import time

import jax.numpy as jnp
import numpy as np
import pytest
from PIL import Image

import mae_jax
from mae_jax.apps.inference import stack_rows
from mae_jax.core.errors import UserError
from mae_jax.core.specs import InputSpec, Views
from mae_jax.data import pipeline, writer
from mae_jax.data.clip import ClipReader
from mae_jax.data.encoding import StoredForm
from mae_jax.data.locate import open_dataset
from mae_jax.data.sampling import TrainingStream
from mae_jax.data.store import Dataset
from mae_jax.data.tensorflow import tf, tfds
from mae_jax.ops.resize import resize_crops
from tests.product import footage


def examples(directory, split="train"):
    return list(tfds.as_numpy(tfds.builder_from_directory(directory).as_dataset(split)))


def stored_frames(split, video):
    jpegs = split.read(video, np.arange(split.videos["frames"][video]))
    return np.stack([tf.io.decode_jpeg(jpeg, dct_method="INTEGER_ACCURATE") for jpeg in jpegs])


def test_the_result_is_a_tfds_dataset(prepared, clips):
    info = tfds.builder_from_directory(prepared).info
    assert info.features["label"].names == ["down", "left", "right", "up"]
    assert {name: s.num_examples for name, s in info.splits.items()} == {
        "train": 19,
        "validation": 5,
    }
    for example in examples(prepared, "validation"):
        name = example["id"].decode()
        assert name.startswith(info.features["label"].int2str(example["label"]))
        assert footage.psnr(example["video"], mae_jax.read_video(clips / name)) > 30


def test_real_video_is_stored_above_36_db_and_within_10_times_its_size(reference, cli, tmp_path):
    for name in ("R6llTwEh07w.mp4", "SOX5yA1l24A.mp4"):
        source, out = reference / "data/clips" / name, tmp_path / name
        cli("prepare", source, "--out", out)
        split = Dataset(out).split("train")
        assert footage.psnr(stored_frames(split, 0), mae_jax.read_video(source)) > 36
        assert sum(file.stat().st_size for file in out.rglob("*")) < 10 * source.stat().st_size
        (group,) = split.reads(0, 100 + 4 * np.arange(16))
        assert sum(group[-1]) - group[0][0] < 0.3 * next(out.glob("*tfrecord*")).stat().st_size


@pytest.mark.parametrize("name", ["nasa_13013_rotated.mp4", "bt601_full_range.mp4", "video_90.mov"])
def test_stored_colours_and_orientation_are_read_videos(reference, cli, tmp_path, name):
    cli("prepare", reference / "data/clips" / name, "--out", tmp_path, "--quantizer", 2)
    stored = stored_frames(Dataset(tmp_path).split("train"), 0)
    seen = mae_jax.read_video(reference / "data/clips" / name)
    assert footage.psnr(footage.coarse(stored), footage.coarse(seen)) > 40
    assert np.abs((np.float32(stored) - seen).mean(axis=(0, 1, 2))).max() < 2


def test_bad_files_are_skipped_and_listed(cli, tmp_path):
    for name in ("a.mp4", "b.MP4", "c.mkv"):
        footage.make(tmp_path / "in" / name)
    (tmp_path / "in/empty.mp4").touch()
    (tmp_path / "in/half.mp4").write_bytes((tmp_path / "in/a.mp4").read_bytes()[:900])
    printed = cli("prepare", tmp_path / "in", "--out", tmp_path / "out")
    assert "of disk" in printed and "Skipped 2" in printed and "empty.mp4: the file is" in printed
    listed = (tmp_path / "out/skipped.jsonl").read_text().splitlines()
    assert [json.loads(line)["id"] for line in listed] == ["empty.mp4", "half.mp4"]
    assert [example["label"] for example in examples(tmp_path / "out")] == [-1] * 3


def test_mostly_bad_files_leave_nothing(cli, tmp_path):
    (tmp_path / "list.txt").write_text("a.mp4 0\nb.mp4 1\n")
    printed = cli("prepare", tmp_path / "list.txt", "--out", tmp_path / "out", status=2)
    assert "a.mp4: there is no such file" in printed
    assert [path.name for path in tmp_path.iterdir()] == ["list.txt"]


def test_a_folder_in_use_is_left_alone(cli, clips, tmp_path):
    (tmp_path / "thesis.tex").write_text("mine")
    assert "not empty" in cli("prepare", clips, "--out", tmp_path, status=2)
    assert (tmp_path / "thesis.tex").read_text() == "mine"


def test_a_killed_run_leaves_no_dataset_and_can_be_repeated(cli, clips, tmp_path):
    video = next(clips.rglob("*.mp4"))
    (tmp_path / "list.txt").write_text(f"{video} 0\n" * 5000)
    command = [sys.executable, "-m", "mae_jax", "prepare", "list.txt", "--out", "out"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not list(tmp_path.glob(".*/*tfrecord*")):
            time.sleep(0.05)
        process.kill()
    assert process.returncode == -9 and not (tmp_path / "out").exists()
    cli("prepare", video, "--out", tmp_path / "out")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["list.txt", "out"]


def test_mixed_footage_gets_one_size_and_speed(cli, tmp_path):
    footage.make(tmp_path / "in/fast.mp4", frames=60, fps=30, height=64, width=96)
    footage.make(tmp_path / "in/slow.mp4", frames=10, fps=5)
    cli("prepare", tmp_path / "in", "--out", tmp_path / "out", "--fps", 10, "--short-side", 24)
    assert [e["video"].shape for e in examples(tmp_path / "out")] == [(20, 24, 36, 3)] * 2


def test_long_videos_span_examples_and_datasets_span_shards(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "_EXAMPLE_FRAMES", 5)
    monkeypatch.setattr(writer, "_SHARD_BYTES", 1)
    paths = [footage.make(tmp_path / f"in/{n}.mp4", frames=n) for n in (11, 12)]
    cli("prepare", tmp_path / "in", "--out", tmp_path / "out")
    assert len(list(tmp_path.glob("out/*tfrecord*-of-00002"))) == 2
    assert sorted(e["first_frame"] for e in examples(tmp_path / "out")) == [0, 0, 5, 5, 10, 10]
    split = Dataset(tmp_path / "out").split("train")
    for video, path in enumerate(paths):
        assert footage.psnr(stored_frames(split, video), mae_jax.read_video(path)) > 33


def test_a_plain_folder_is_prepared_once_and_again_when_it_changes(tmp_path):
    footage.make(tmp_path / "a.mp4")
    first, again = (open_dataset(str(tmp_path), StoredForm()) for _ in range(2))
    footage.make(tmp_path / "b.mp4")
    assert first.directory == again.directory
    assert len(open_dataset(str(tmp_path), StoredForm()).split("train")) == 2


def resized(batch, spec):
    return resize_crops(batch["crop"], batch["view"], spec, jnp.float32)


@pytest.mark.parametrize("spec", [InputSpec(4, 3, 64, 64), InputSpec(2, 1, 48, 80, channels=1)])
def test_batches_hold_the_planned_crops_from_any_first_step(prepared, spec):
    split = Dataset(prepared).split("train")
    stream = TrainingStream(split.videos, spec, seed=0)
    batches = list(pipeline.training_batches(split, spec, stream, 40, range(2)))
    (resumed,) = pipeline.training_batches(split, spec, stream, 40, range(1, 2))
    np.testing.assert_equal(resumed, batches[1])

    plan = stream[np.arange(40, 80)]
    np.testing.assert_array_equal(resumed["label"], split.videos["label"][plan.video])
    for clip, video, frames, (top, left, height, width) in zip(
        np.asarray(resized(resumed, spec)), plan.video, plan.frames, plan.box, strict=True
    ):
        crop = stored_frames(split, video)[frames[-1], top : top + height, left : left + width]
        picture = Image.fromarray(crop).convert("RGB" if spec.channels == 3 else "L")
        expected = np.atleast_3d(picture.resize((spec.width, spec.height), Image.BILINEAR))
        assert footage.psnr(clip[-1], expected) > 42


@pytest.mark.parametrize("size", [64, 16])  # the smaller is decoded at half size
@pytest.mark.parametrize("sampling", ["window", "dense", "segments"])
def test_clips_read_from_their_file_are_the_pipelines(prepared, clips, size, sampling):
    split, spec = Dataset(prepared).split("validation"), InputSpec(4, 2, size, size, 3, sampling)
    (batch,) = pipeline.evaluation_batches(split, spec, 32, Views(3, 2))
    assert batch["id"].tolist() == [*range(30), 29, 29]
    rows, fps = ClipReader(spec, 320, None).views(clips / split.ids[1], Views(3, 2))
    assert (
        fps == 6
        and footage.psnr(resized(batch, spec)[6:12], resized(stack_rows(rows, 6), spec)) > 30
    )


@pytest.mark.parametrize("damage", [lambda data: data[:100], lambda data: bytes(len(data))])
def test_a_damaged_shard_is_an_error_that_names_the_dataset(prepared, tmp_path, damage):
    copy = shutil.copytree(prepared, tmp_path / "copy")
    shard = next(copy.glob("*train.tfrecord*"))
    shard.write_bytes(damage(shard.read_bytes()))
    with pytest.raises(UserError, match="copy"):
        list(pipeline.evaluation_batches(Dataset(copy).split("train"), InputSpec(2, 1, 8, 8), 4))
