"""Finds the videos, labels and splits in what a user points at."""

from pathlib import Path

from mae_jax.core.console import say
from mae_jax.core.errors import require, require_choice
from mae_jax.data.sources import folders, lists, published
from mae_jax.data.sources.record import Record, Source, walk
from mae_jax.data.sources.tables import names_a_file

_FOLDERS = {"videos": folders.videos, "images": folders.images, "frames": folders.frames}
LAYOUTS = ("auto", *published.READERS, "lists", *_FOLDERS)


def _is_annotation(name: str) -> bool:
    return name.lower().endswith((".txt", ".csv", ".json"))


def _find(source: Path, layout: str, root: Path, fold: int) -> Source:
    if source.is_file() and names_a_file(source.name):
        return Source([Record(source.name, source)])
    if layout in _FOLDERS:
        return _FOLDERS[layout](source)
    files = list(walk(source, _is_annotation)) if source.is_dir() else [source]
    for name, read in published.READERS.items():
        if layout in ("auto", name) and (found := read(files, published.Videos(root), fold)):
            say(f"Reading {source} as {name}.")
            return found
    require(layout in ("auto", "lists"), f"{source} holds no {layout} annotations for fold {fold}.")
    if source.is_file():
        return lists.read_list(source, root)
    if (paths := lists.split_lists(source)) or layout == "lists":
        say(f"Reading the lists {', '.join(path.name for path in paths)} in {source}.")
        return lists.read_split_lists(paths, root)
    found = folders.videos(source)
    return found if found.records else folders.images_or_frames(source)


def find_source(
    source: Path, layout: str = "auto", videos: Path | None = None, fold: int = 1
) -> Source:
    """`videos` is where annotations' paths start, if not in or beside `source`."""
    require_choice("--layout", layout, LAYOUTS)
    for path in (source, videos or source):
        require(path.exists(), f"{path} does not exist.")
    found = _find(source, layout, videos or (source if source.is_dir() else source.parent), fold)
    require(found.records, f"No videos were found in {source}.")
    training = {record.path for record in found.records if record.split == "train"}
    if both := [r.id for r in found.records if r.split != "train" and r.path in training]:
        say(f"Warning: {len(both)} videos are in both train and another split, such as {both[0]}.")
    return found
