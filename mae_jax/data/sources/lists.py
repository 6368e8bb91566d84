"""Lists of videos: `path label` lines, or a table with a header."""

import csv
import re
from collections.abc import Callable
from pathlib import Path

from mae_jax.core.errors import UserError, require, require_choice
from mae_jax.data.sources.record import SPLIT_NAMES, VIDEO_SUFFIXES, Record, looks_like_video

type Rows = list[tuple[int, list[str]]]  # line number, cells

_COLUMNS = {
    **dict.fromkeys(("path", "video", "file", "filename", "filepath", "videopath"), "path"),
    **dict.fromkeys(("label", "class", "category", "classname", "labelname", "action"), "label"),
    **dict.fromkeys(("split", "subset"), "split"),
    "group": "group",
}
_SUFFIX = "|".join(map(re.escape, sorted(VIDEO_SUFFIXES)))
_PATH_THEN_LABEL = re.compile(rf"(.*(?:{_SUFFIX}))(?:\s+(.*))?", re.IGNORECASE)


def _split_at_blanks(line: str) -> list[str]:
    """Paths and labels may hold blanks too, so an unquoted path ends at its extension."""
    line = line.strip()
    if not line.startswith('"') and (match := _PATH_THEN_LABEL.fullmatch(line)):
        return [match[1], (match[2] or "").strip('"')]
    return _split_at(" ")(line)


def _split_at(separator: str) -> Callable[[str], list[str]]:
    return lambda line: next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _read_rows(path: Path) -> Rows:
    """Splits lines with the separator that best isolates the names of videos."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 text ({error}). Save it as UTF-8.") from error

    def fit(split: Callable[[str], list[str]]) -> tuple[int, int]:
        sample = [[cell.strip() for cell in split(line) if cell.strip()] for line in lines[:200]]
        named = [cells for cells in sample if any(map(looks_like_video, cells))]
        return len(named), sum(len(cells) > 1 for cells in named)

    try:
        split = max([*map(_split_at, "\t;,|"), _split_at_blanks], key=fit)
        kept = [(n, line) for n, line in enumerate(lines, 1) if not line.startswith("# ")]
        rows = [(n, [cell.strip() for cell in split(line)]) for n, line in kept]
    except csv.Error as error:
        raise UserError(f"{path} is not a list of videos: {error}") from error
    return [(n, cells) for n, cells in rows if any(cells)]


def _find_columns(path: Path, rows: Rows) -> tuple[dict[str, int], Rows]:
    """Where each field is, and the rows below any title and header."""
    for index, (number, cells) in enumerate(rows):
        names = [_COLUMNS.get(re.sub(r"[\W_]", "", cell.lower())) for cell in cells]
        videos = [column for column, cell in enumerate(cells) if looks_like_video(cell)]
        if videos:
            others = [column for column, cell in enumerate(cells) if cell and column != videos[0]]
            require(
                len(others) <= 1,
                f"{path}, line {number}: with more than a path and a label on a line, the list "
                "needs a header that names its columns (path, label, split, group).",
            )
            label = others[0] if others else videos[0] + 1
            return {"path": videos[0], "label": label}, rows[index:]
        if "path" in names:
            columns = {name: names.index(name) for name in names if name}
            if len(cells) == 2 and len(columns) == 1:
                columns["label"] = 1 - columns["path"]
            return columns, rows[index + 1 :]
    raise UserError(f"{path} names no video file. Each line should read `path label`.")


def list_records(path: Path) -> list[Record]:
    """Relative paths start from the list's own folder."""
    columns, rows = _find_columns(path, _read_rows(path))
    records = []
    for number, cells in rows:
        fields = {name: cells[at] for name, at in columns.items() if at < len(cells) and cells[at]}
        require("path" in fields, f"{path}, line {number}: the path is missing.")
        split = fields.get("split", "" if "split" in columns else "train").lower()
        require_choice(f"{path}, line {number}: the split", split, SPLIT_NAMES)
        name, label = fields["path"].replace("\\", "/"), fields.get("label")
        if label and (whole := re.fullmatch(r"0*(\d+)(?:[.,]0+)?", label)):
            label = whole[1]  # spreadsheets write 3 as 3.0
        video = path.parent / Path(name).expanduser()
        records.append(Record(name, video, SPLIT_NAMES[split], label, fields.get("group")))
    return records
