"""Finds the videos, labels and splits in what a user points at."""

from pathlib import Path

from mae_jax.core.errors import require
from mae_jax.data.sources.folders import folder_records
from mae_jax.data.sources.lists import list_records
from mae_jax.data.sources.record import Record, looks_like_video


def find_records(source: Path) -> list[Record]:
    """The videos of a folder or a list, or a single video."""
    require(source.exists(), f"{source} does not exist.")
    if source.is_dir():
        records = folder_records(source)
    elif looks_like_video(source.name):
        records = [Record(source.name, source)]
    else:
        records = list_records(source)
    require(records, f"No videos were found in {source}.")
    return records


def label_names(records: list[Record]) -> list[str]:
    """The classes of all splits, sorted: as numbers if they all are, else as text."""
    names = {record.label for record in records if record.label is not None}
    if all(name.isdecimal() for name in names):
        return sorted(names, key=lambda name: (int(name), name))
    return sorted(names)
