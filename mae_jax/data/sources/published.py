"""The standard datasets, as they are downloaded.

Each reader takes the files that might be annotations, and gives None if its own are not there.
"""

import functools
import json
import re
from collections.abc import Callable
from pathlib import Path

from mae_jax.core.errors import UserError, require, require_choice
from mae_jax.data.sources.record import SPLIT_NAMES, Record, Source, looks_like_video, walk
from mae_jax.data.sources.tables import column_key, read_rows, read_text


class Videos:
    """Finds videos by name anywhere under a folder: people arrange downloads their own way."""

    def __init__(self, root: Path) -> None:
        self.root = root

    @functools.cached_property
    def _by_stem(self) -> dict[str, Path]:
        return {path.stem: path for path in walk(self.root, looks_like_video)}

    def record(self, name: str, split: str, label: str | None, *other_stems: str) -> Record:
        """A video that is not there keeps its record, so that it is counted as missing."""
        stems = (Path(name).stem, *other_stems)
        path = next((self._by_stem[s] for s in stems if s in self._by_stem), self.root / name)
        return Record(name, path, split, (label,) if label else ())


def _named(files: list[Path], pattern: str) -> list[tuple[Path, re.Match[str]]]:
    matches = ((path, re.fullmatch(pattern, path.name, re.IGNORECASE)) for path in files)
    return [(path, match) for path, match in matches if match]


def ucf101(files: list[Path], videos: Videos, fold: int) -> Source | None:
    """Classes come from the folder names: test lists have no label, and the numbers start at 1."""
    lists = _named(files, rf"(train|test)list0{fold}\.txt")
    if not lists:
        return None
    records = []
    for path, match in lists:
        for _, cells in read_rows(path):
            name = cells[0].replace("\\", "/")
            if looks_like_video(name):
                records.append(videos.record(name, match[1].lower(), Path(name).parent.name))
    index = lists[0][0].with_name("classInd.txt")
    rows = read_rows(index) if index.exists() else []
    return Source(records, tuple(cells[-1] for _, cells in rows if cells[0].isdecimal()))


def hmdb51(files: list[Path], videos: Videos, fold: int) -> Source | None:
    records = []
    for path, match in _named(files, rf"(.+)_test_split{fold}\.txt"):
        for number, (name, *rest) in read_rows(path):
            flag = rest[0] if rest else ""
            require_choice(f"{path}, line {number}: the flag", flag, ("0", "1", "2"))
            if flag != "0":
                split = "train" if flag == "1" else "test"
                records.append(videos.record(f"{match[1]}/{name}", split, match[1]))
    return Source(records) if records else None


def kinetics(files: list[Path], videos: Videos, fold: int) -> Source | None:
    records = []
    for path, _ in _named(files, r".*\.csv"):
        if b"youtube" not in path.read_bytes()[:4096].lower():
            continue
        header: list[str] = []
        for number, cells in read_rows(path):
            row = dict(zip(header, cells, strict=False))
            if not header:
                keys = [column_key(cell) for cell in cells]
                header = keys if "youtubeid" in keys else []
                continue
            try:
                start, end = (
                    int(float(row[key].replace(",", "."))) for key in ("timestart", "timeend")
                )
                split = SPLIT_NAMES[row.get("split", path.stem).lower()]
            except (KeyError, ValueError) as error:
                raise UserError(
                    f"{path}, line {number}: its times or split are wrong: {error}"
                ) from error
            name = f"{row['youtubeid']}_{start:06d}_{end:06d}.mp4"
            records.append(videos.record(name, split, row.get("label"), row["youtubeid"]))
    return Source(records) if records else None


def something_something(files: list[Path], videos: Videos, fold: int) -> Source | None:
    prefix = r"(?:something-something-v2-)?"
    lists = _named(files, rf"{prefix}(train|validation|test)\.json")
    if not lists:
        return None
    names = _named(list(lists[0][0].parent.iterdir()), rf"{prefix}labels\.json")
    if not names:
        return None
    path = names[0][0]
    try:
        numbers = json.loads(read_text(path))
        order, records = tuple(sorted(numbers, key=lambda name: int(numbers[name]))), []
        for path, match in lists:
            for row in json.loads(read_text(path)):
                label = re.sub(r"[\[\]]", "", row.get("template", ""))
                require(not label or label in numbers, f"{path}: {label!r} is not in labels.json.")
                records.append(videos.record(f"{row['id']}.webm", match[1].lower(), label))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UserError(f"{path} is not a Something-Something annotation file: {error}") from error
    return Source(records, order)


READERS: dict[str, Callable[[list[Path], Videos, int], Source | None]] = {
    "ucf101": ucf101,
    "hmdb51": hmdb51,
    "kinetics": kinetics,
    "ssv2": something_something,
}
