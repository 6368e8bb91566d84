"""Folders of videos: flat, CLASS/, SPLIT/ or SPLIT/CLASS/."""

import os
from collections.abc import Iterator
from pathlib import Path

from mae_jax.core.errors import require
from mae_jax.data.sources.record import SPLIT_NAMES, Record, looks_like_video

_CLUTTER = (".", "__MACOSX", "@eaDir", "$RECYCLE.BIN")  # name prefixes


def _videos(folder: Path, parents: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Follows links, except one that leads back to a folder above it."""
    real = folder.resolve()
    if real in parents:
        return
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.name.startswith(_CLUTTER):
            continue
        if entry.is_dir():
            yield from _videos(Path(entry), (*parents, real))
        elif looks_like_video(entry.name):
            yield Path(entry)


def folder_records(root: Path) -> list[Record]:
    # Bytes that are not UTF-8 cannot be stored as text, so an id shows them escaped.
    found = [
        (path, os.fsencode(path.relative_to(root).as_posix()).decode(errors="backslashreplace"))
        for path in _videos(root)
    ]
    tops = {name.split("/")[0] for _, name in found}
    splits = {top for top in tops if top.lower() in SPLIT_NAMES}
    # A lone "train" among other folders is a class, like "car" beside it.
    require(
        len(splits) < 2 or splits == tops,
        f"{root} holds the splits {sorted(splits)} but also {sorted(tops - splits)[:3]}. "
        "Move those into a split, or out of the folder.",
    )
    records = []
    for path, name in found:
        folders = name.split("/")[:-1]
        split = SPLIT_NAMES[folders.pop(0).lower()] if splits == tops else "train"
        records.append(Record(name, path, split, label=folders[0] if folders else None))
    return records
