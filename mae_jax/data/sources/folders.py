"""Folders: flat, CLASS/, SPLIT/ or SPLIT/CLASS/, of videos, images or folders of frames."""

import os
import re
from pathlib import Path

from mae_jax.core.console import say
from mae_jax.core.errors import require
from mae_jax.data.sources.record import (
    SPLIT_NAMES,
    Record,
    Source,
    looks_like_image,
    looks_like_video,
    walk,
)

_EXTRACTED_FRAME = re.compile(r"(frame[_-]?\d+|im(g|age)_\d{5,})\.\w+", re.IGNORECASE)


def _labelled(root: Path, paths: list[Path]) -> Source:
    # Bytes that are not UTF-8 cannot be stored as text, so an id shows them escaped.
    relative = (os.fsencode(path.relative_to(root).as_posix()) for path in paths)
    names = [name.decode(errors="backslashreplace") for name in relative]
    tops = {name.split("/")[0] for name in names}
    splits = {top for top in tops if top.lower() in SPLIT_NAMES}
    # A lone "train" among other folders is a class, like "car" beside it.
    require(
        len(splits) < 2 or splits == tops,
        f"{root} holds the splits {sorted(splits)} but also {sorted(tops - splits)[:3]}. "
        "Move those into a split, or out of the folder.",
    )
    records = []
    for path, name in zip(paths, names, strict=True):
        folders = name.split("/")[:-1]
        split = SPLIT_NAMES[folders.pop(0).lower()] if folders and splits == tops else "train"
        records.append(Record(name, path, split, tuple(folders[:1])))
    return Source(records)


def videos(root: Path) -> Source:
    return _labelled(root, list(walk(root, looks_like_video)))


def images(root: Path) -> Source:
    """Each image is a video of one frame."""
    return _labelled(root, list(walk(root, looks_like_image)))


def frames(root: Path) -> Source:
    """Each folder of images is a video."""
    return _labelled(root, list(dict.fromkeys(p.parent for p in walk(root, looks_like_image))))


def images_or_frames(root: Path) -> Source:
    """Frames if they are named as extracted frames are, or are numbered and lie below a class."""
    source = images(root)

    def is_frame(record: Record) -> bool:
        folders = [part for part in record.id.split("/")[:-1] if part.lower() not in SPLIT_NAMES]
        numbered = re.fullmatch(r"\D*\d+", record.path.stem)
        return bool(_EXTRACTED_FRAME.fullmatch(record.path.name) or (numbered and len(folders) > 1))

    if not source.records:
        return source
    if all(map(is_frame, source.records)):
        say(f"Reading each folder in {root} as one video's frames. Otherwise pass --layout images.")
        return frames(root)
    say(f"Reading each file in {root} as an image of its own. Otherwise pass --layout frames.")
    return source
