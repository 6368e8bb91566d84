"""The one reader of lists and annotation tables."""

import csv
import re
from collections.abc import Callable
from pathlib import Path

from mae_jax.core.errors import UserError
from mae_jax.data.sources.record import IMAGE_SUFFIXES, VIDEO_SUFFIXES

type Rows = list[tuple[int, list[str]]]  # line number, cells

_SUFFIX = "|".join(map(re.escape, sorted(VIDEO_SUFFIXES | IMAGE_SUFFIXES)))
_FILE = re.compile(rf".*(?:{_SUFFIX})", re.IGNORECASE)
_FILE_THEN_REST = re.compile(rf"({_FILE.pattern})(?:\s+(.*))?", re.IGNORECASE)
_SAMPLED_LINES = 200


def names_a_file(cell: str) -> bool:
    return bool(_FILE.fullmatch(cell))


def column_key(cell: str) -> str:
    """A header cell without its case, blanks or punctuation."""
    return re.sub(r"[\W_]", "", cell.lower())


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 text ({error}). Save it as UTF-8.") from error


def _split_at(separator: str) -> Callable[[str], list[str]]:
    return lambda line: next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _split_at_blanks(line: str) -> list[str]:
    """Paths and labels may hold blanks too, so an unquoted path ends at its extension."""
    line = line.strip()
    if not line.startswith('"') and (match := _FILE_THEN_REST.fullmatch(line)):
        rest = (match[2] or "").strip('"')
        return [match[1], *(rest.split() if re.fullmatch(r"[-\d\s]+", rest) else [rest])]
    return _split_at(" ")(line)


def read_rows(path: Path) -> Rows:
    """Rows that hold something, split by the separator that best isolates files and fields."""
    numbered = enumerate(read_text(path).splitlines(), 1)
    lines = [(n, line) for n, line in numbered if not line.startswith("# ")]

    def fit(split: Callable[[str], list[str]]) -> tuple[int, int]:
        sample = [
            [cell.strip() for cell in split(line) if cell.strip()]
            for _, line in lines[:_SAMPLED_LINES]
        ]
        files = [cells for cells in sample if any(map(names_a_file, cells))]
        return len(files), sum(len(cells) > 1 for cells in files or sample)

    try:
        split = max([*map(_split_at, "\t;,"), _split_at_blanks], key=fit)
        rows = [(n, [cell.strip() for cell in split(line)]) for n, line in lines]
    except csv.Error as error:
        raise UserError(f"{path} is not a table: {error}") from error
    return [(n, cells) for n, cells in rows if any(cells)]
