"""The standard datasets, folders of frames and images, and several labels to a video."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image

import mae_jax
from mae_jax.data.sources import find_source
from mae_jax.data.store import Dataset
from tests.product import footage


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text if isinstance(text, str) else json.dumps(text))
    return root


def found(source, **options):
    records = find_source(source, **options).records
    return sorted((r.split, r.path.name, *r.labels, r.path.exists()) for r in records)


def test_ucf101_as_downloaded(reference, cli, tmp_path):
    shutil.copytree(reference / "data/annotations/ucf101", tmp_path / "in/ucfTrainTestlist")
    for name in ("Hammering/v_Hammering_g08_c01.avi", "YoYo/v_YoYo_g01_c01.avi"):
        footage.make(tmp_path / "in/UCF-101" / name)
    assert "Skipped 13318" in cli("prepare", tmp_path / "in", "--out", tmp_path / "out")
    dataset = Dataset(tmp_path / "out")
    assert (
        dataset.labels == (reference / "data/annotations/ucf101/label_map.txt").read_text().split()
    )
    names = [dataset.labels[dataset.split(split).labels[0]] for split in ("train", "test")]
    assert names == ["Hammering", "YoYo"]


def test_hmdb51_folds(tmp_path):
    splits = {"splits/brush_hair_test_split1.txt": "a_(1)#&;.avi 1 \nb.avi 2 \nc.avi 0 \n"}
    splits["splits/brush_hair_test_split2.txt"] = "c.avi 1\n"
    write(tmp_path, splits | {f"v/brush_hair/{name}.avi": "" for name in ("a_(1)#&;", "b", "c")})
    assert found(tmp_path) == [
        ("test", "b.avi", "brush_hair", True),
        ("train", "a_(1)#&;.avi", "brush_hair", True),
    ]
    assert found(tmp_path / "splits", videos=tmp_path / "v", fold=2) == [
        ("train", "c.avi", "brush_hair", True)
    ]


def test_the_real_kinetics_csv_with_most_videos_missing(reference, tmp_path):
    table = reference / "data/annotations/kinetics/tiny_val.csv"
    _, first, second, *_ = (line.split(",") for line in table.read_text().splitlines())
    names = [f"x/{first[1]}_{int(first[2]):06d}_{int(first[3]):06d}.mp4", f"{second[1]}.mkv"]
    source = find_source(table, videos=write(tmp_path, dict.fromkeys(names, "")))
    assert len(source.records) == len(source.label_names) == 400
    assert [r.path for r in source.records if r.path.exists()] == [tmp_path / n for n in names]
    assert {record.split for record in source.records} == {"validation"}


def test_something_something(tmp_path):
    files = {
        "labels/labels.json": {"Pushing something": "1", "Turning it over": "0"},
        "labels/train.json": [
            {"id": "7", "label": "pushing a cup", "template": "Pushing [something]"}
        ],
        "labels/test.json": [{"id": "9"}],
        "20bn/7.webm": "",
    }
    assert found(write(tmp_path, files)) == [
        ("test", "9.webm", False),
        ("train", "7.webm", "Pushing something", True),
    ]
    assert find_source(tmp_path).label_names == ["Turning it over", "Pushing something"]


def test_the_references_lists(tmp_path):
    lists = {
        "train.csv": "v/a 3\nv/b.avi 10\n",
        "val.csv": "v/c.mp4 0 -1 3\n",
        "test.csv": "v/d 1 25 0",
    }
    write(tmp_path, lists | dict.fromkeys(["v/a.mp4", "v/b.avi", "v/c.mp4", "v/d/1.jpg"], ""))
    assert found(tmp_path) == [
        ("test", "d", "0", True),
        ("train", "a.mp4", "3", True),
        ("train", "b.avi", "10", True),
        ("validation", "c.mp4", "3", True),
    ]
    assert find_source(tmp_path).label_names == ["0", "3", "10"]


def test_a_video_in_two_splits_is_reported(tmp_path, capfd):
    find_source(write(tmp_path, {"train.txt": "a.mp4 0", "test.txt": "a.mp4 0"}))
    assert "both train and another split, such as a.mp4" in capfd.readouterr().err


def test_folders_of_frames_are_read_in_number_order(cli, tmp_path):
    frames = footage.pattern()
    for folder in ("in/run/a", "in/sit/b"):
        (tmp_path / folder).mkdir(parents=True)
        for number, frame in enumerate(frames, 1):
            Image.fromarray(frame).save(tmp_path / folder / f"{number}.png")
    np.testing.assert_array_equal(mae_jax.read_video(tmp_path / "in/run/a"), frames)
    cli("prepare", tmp_path / "in", "--out", tmp_path / "frames")
    cli("prepare", tmp_path / "in", "--out", tmp_path / "images", "--layout", "images")
    lengths = [
        Dataset(tmp_path / n).split("train").videos["frames"].tolist() for n in ("frames", "images")
    ]
    assert lengths == [[12, 12], [1] * 24]


def test_images_of_every_kind_look_as_a_viewer_shows_them(cli, tmp_path):
    picture, folder = Image.fromarray(footage.pattern()[0]), tmp_path / "in/things"
    folder.mkdir(parents=True)
    turned = Image.Exif()
    turned[0x0112] = 6
    picture.rotate(90, expand=True).save(folder / "phone.JPG", exif=turned, quality=95)
    picture.convert("CMYK").save(folder / "print.tif")
    picture.convert("RGBA").save(folder / "misnamed.jpg", "PNG")
    for path in folder.iterdir():
        assert footage.psnr(mae_jax.read_video(path)[0], np.asarray(picture)) > 35, path.name
    grey = np.asarray(picture.convert("L"))
    Image.fromarray(grey.astype(np.uint16) * 257).save(folder / "deep.png")
    np.testing.assert_array_equal(mae_jax.read_video(folder / "deep.png")[0, ..., 0], grey)
    (folder / "broken.png").write_bytes((folder / "deep.png").read_bytes()[:60])
    assert "Skipped 1" in cli("prepare", tmp_path / "in", "--out", tmp_path / "out")
    assert Dataset(tmp_path / "out").labels == ["things"]


@pytest.mark.parametrize(
    "text", ["a.mp4 run|sit\nb.mp4 sit\n", 'path,labels\na.mp4,"run, sit"\nb.mp4,sit\n']
)
def test_several_labels_to_a_video(cli, tmp_path, text):
    for name in "ab":
        footage.make(tmp_path / f"{name}.mp4")
    cli("prepare", write(tmp_path, {"list.csv": text}) / "list.csv", "--out", tmp_path / "out")
    assert Dataset(tmp_path / "out").split("train").labels.tolist() == [[True, True], [False, True]]
