import csv
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mae_jax.core.errors import UserError
from mae_jax.data.holdout import hold_out
from mae_jax.data.sources import find_source
from mae_jax.data.sources.record import Record, Source


def find_records(path):
    return find_source(path).records


def tree(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return [
        (record.id, record.split, next(iter(record.labels), None)) for record in find_records(root)
    ]


def test_a_flat_folder_passes_over_clutter(tmp_path):
    found = tree(tmp_path, "b.MP4", "a.avi", "._a.avi", ".DS_Store", "notes.txt", "__MACOSX/a.avi")
    assert found == [("a.avi", "train", None), ("b.MP4", "train", None)]


def test_a_class_may_be_called_train(tmp_path):
    found = tree(tmp_path, "car/1.mp4", "train/day/1.mp4")
    assert found == [("car/1.mp4", "train", "car"), ("train/day/1.mp4", "train", "train")]


def test_split_folders_in_any_case(tmp_path):
    found = tree(tmp_path, "Train/run/1.mp4", "VAL/sit/1.mp4", "test/1.mp4")
    assert [row[1:] for row in found] == [("train", "run"), ("validation", "sit"), ("test", None)]


def test_videos_beside_split_folders_are_ambiguous(tmp_path):
    with pytest.raises(UserError, match="extra"):
        tree(tmp_path, "train/1.mp4", "test/1.mp4", "extra/1.mp4")


def test_a_link_that_loops_is_followed_once(tmp_path):
    (tmp_path / "again").symlink_to(tmp_path)
    assert len(tree(tmp_path, "1.mp4")) == 1


@pytest.mark.parametrize(
    "text",
    [
        "run/a b.mp4 10\nsit/é.avi 2\n",
        "\ufeffrun\\a b.mp4   10\r\n\r\nsit\\é.avi 2",
        '"run/a b.mp4" 10\n"sit/é.avi" 2\n',
        "run/a b.mp4,10\nsit/é.avi,2\n,\n",
        "My videos\n\nLabel;File Name\n10.0;run/a b.mp4\n02;sit/é.avi\n",
        "path\tlabel\tnotes\nrun/a b.mp4\t10\tx, y\nsit/é.avi\t2\t\n",
        "video label\nrun/a b.mp4 10\n# a comment\nsit/é.avi 2\n",
    ],
)
def test_lists_as_people_save_them(tmp_path, text):
    (tmp_path / "list.csv").write_bytes(text.encode())
    records = find_records(tmp_path / "list.csv")
    expected = [(tmp_path / "run/a b.mp4", "10"), (tmp_path / "sit/é.avi", "2")]
    assert [(record.path, *record.labels) for record in records] == expected
    assert Source(records).label_names == ["2", "10"]


WORDS = st.text("abé ,;'()", min_size=1, max_size=8).map(lambda text: f"x{text}x")


@given(st.lists(st.tuples(WORDS, WORDS), min_size=1, max_size=5), st.sampled_from(",;\t"))
def test_any_table_with_a_header_reads_back(tmp_path_factory, rows, separator):
    path = tmp_path_factory.mktemp("list") / "list.csv"
    rows = [(f"{name}.mp4", label) for name, label in rows]
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows([("path", "label"), *rows])
    assert [(record.id, *record.labels) for record in find_records(path)] == rows


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a.mp4,1,train\n", "line 1: .*needs a header"),
        (b"path,split\na.mp4,train\nb.mp4,trian\n", "line 3: .*Did you mean train"),
        (b"path,label\na.mp4,1\n,2\n", "line 3: the path is missing"),
        ("é.mp4 1".encode("latin-1"), "UTF-8"),
        (b"hello\n", "names no video"),
    ],
)
def test_bad_lists_name_the_cause(tmp_path, content, message):
    (tmp_path / "list.csv").write_bytes(content)
    with pytest.raises(UserError, match=message):
        find_records(tmp_path / "list.csv")


def test_the_real_ucf101_list_splits_by_group_and_class(reference):
    records = find_records(reference / "data/annotations/ucf101/trainlist01.txt")
    assert len(records) == 9537
    held = hold_out(Source(records), 0.1).records
    sides = [[r for r in held if r.split == split] for split in ("train", "validation")]
    groups = [{record.id.rpartition("_c")[0] for record in side} for side in sides]
    assert not groups[0] & groups[1]
    assert len(sides[1]) / len(held) == pytest.approx(0.1, abs=0.01)
    assert len({record.labels for record in sides[1]}) == 101


def test_holding_out_follows_the_seed_and_the_group_but_not_the_order():
    records = [Record(f"cam{n % 10}/{n}.mp4", Path()) for n in range(100)]

    def held(records, seed):
        return {
            r.id
            for r in hold_out(Source(records), 0.2, seed, r"cam\d").records
            if r.split == "validation"
        }

    assert len(held(records, 0)) == 20 and len({name[:4] for name in held(records, 0)}) == 2
    assert held(records, 0) == held(records[::-1], 0) != held(records, 1)
