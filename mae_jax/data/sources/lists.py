"""Lists of videos: `path label` lines, or a table with a header."""

import re
from pathlib import Path

from mae_jax.core.errors import UserError, require, require_choice
from mae_jax.data.sources.record import SPLIT_NAMES, Record, Source
from mae_jax.data.sources.tables import Rows, column_key, names_a_file, read_rows

_COLUMNS = {
    **dict.fromkeys(
        ("path", "video", "file", "filename", "filepath", "videopath", "image"), "path"
    ),
    **dict.fromkeys(("label", "class", "category", "classname", "labelname", "action"), "label"),
    **dict.fromkeys(("labels", "classes", "tags"), "labels"),
    **dict.fromkeys(("split", "subset"), "split"),
    "group": "group",
}
_SUFFIXES = (".csv", ".txt", ".tsv")


def _locate(name: str, root: Path) -> Path:
    """A name with no extension is a folder of frames or, as in the reference's lists, an MP4."""
    path = root / Path(name).expanduser()
    return path if names_a_file(name) or path.exists() else path.with_name(f"{path.name}.mp4")


def _find_columns(path: Path, rows: Rows, root: Path) -> tuple[dict[str, int], Rows]:
    """Where each field is, and the rows below any title and header."""
    for index, (number, cells) in enumerate(rows):
        names = [_COLUMNS.get(column_key(cell)) for cell in cells]
        files = [column for column, cell in enumerate(cells) if names_a_file(cell)]
        if "path" in names and not files:
            columns = {name: names.index(name) for name in names if name}
            if len(cells) == 2 and len(columns) == 1:
                columns["label"] = 1 - columns["path"]
            return columns, rows[index + 1 :]
        bare = cells[0] and (
            _locate(cells[0], root).exists()
            or (len(cells) > 1 and cells[-1].isdecimal() and "/" in cells[0])
        )
        if files or bare:
            column = files[0] if files else 0
            others = [at for at, cell in enumerate(cells) if cell and at != column]
            # Folders come as `path frames label`, and VideoMAE V2 lists `path start frames label`.
            counted = all(re.fullmatch(r"-?\d+", cells[at]) for at in others)
            counted &= not files or (len(others) == 3 and cells[others[1]].startswith("-"))
            require(
                len(others) <= 1 or counted,
                f"{path}, line {number}: with more than a path and a label on a line, the list "
                "needs a header that names its columns (path, label, split, group). "
                "Join several labels with |.",
            )
            return {"path": column, "label": others[-1] if others else column + 1}, rows[index:]
    raise UserError(f"{path} names no video file. Each line should read `path label`.")


def _labels(fields: dict[str, str]) -> tuple[str, ...]:
    names = (
        re.split(r"[|;,]", fields["labels"])
        if "labels" in fields
        else fields.get("label", "").split("|")
    )
    stripped = (name.strip() for name in names)
    # Spreadsheets write 3 as 3.0.
    return tuple(re.sub(r"^0*(\d+)([.,]0+)?$", r"\1", name) for name in stripped if name)


def read_list(path: Path, root: Path, split: str = "train") -> Source:
    """Relative paths start from `root`. `split` is for a list with no such column."""
    columns, rows = _find_columns(path, read_rows(path), root)
    records = []
    for number, cells in rows:
        fields = {name: cells[at] for name, at in columns.items() if at < len(cells) and cells[at]}
        require("path" in fields, f"{path}, line {number}: the path is missing.")
        side = fields.get("split", "" if "split" in columns else split).lower()
        require_choice(f"{path}, line {number}: the split", side, SPLIT_NAMES)
        name = fields["path"].replace("\\", "/")
        records.append(
            Record(
                name, _locate(name, root), SPLIT_NAMES[side], _labels(fields), fields.get("group")
            )
        )
    return Source(records)


def split_lists(folder: Path) -> list[Path]:
    """The reference's train.csv, val.csv and test.csv."""
    files = (path for path in sorted(folder.iterdir()) if path.suffix.lower() in _SUFFIXES)
    return [path for path in files if path.stem.lower() in SPLIT_NAMES]


def read_split_lists(paths: list[Path], root: Path) -> Source:
    return Source([r for path in paths for r in read_list(path, root, path.stem).records])
