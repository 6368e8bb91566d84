"""What every source yields, and how files are told apart."""

import dataclasses
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

VIDEO_SUFFIXES = frozenset(
    ".3gp .asf .avi .flv .gif .m2ts .m4v .mkv .mov .mp4 .mpeg .mpg .mts .mxf .ogv .ts .webm .wmv .y4m".split()  # noqa: E501, SIM905
)
IMAGE_SUFFIXES = frozenset((".avif", ".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"))
SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "validate", "dev"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_CLUTTER = (".", "__MACOSX", "@eaDir", "$RECYCLE.BIN")  # name prefixes


@dataclasses.dataclass(frozen=True, slots=True)
class Record:
    id: str  # the path as the user knows it: relative to the folder or the list
    path: Path  # a video, an image, or a folder of frames
    split: str = "train"
    labels: tuple[str, ...] = ()
    group: str | None = None  # videos of one group stay on one side of a split


@dataclasses.dataclass(frozen=True)
class Source:
    records: list[Record]
    order: tuple[str, ...] = ()  # of the classes, if the dataset publishes one

    @property
    def multi_label(self) -> bool:
        return any(len(record.labels) > 1 for record in self.records)

    @property
    def label_names(self) -> list[str]:
        """The classes of all splits: in the published order, or as numbers, or as text."""
        names = {name for record in self.records for name in record.labels} - set(self.order)
        numbers = all(name.isdecimal() for name in names)
        return [*self.order, *sorted(names, key=lambda name: (int(name) if numbers else 0, name))]


def looks_like_video(name: str) -> bool:
    return Path(name).suffix.lower() in VIDEO_SUFFIXES


def looks_like_image(name: str) -> bool:
    return Path(name).suffix.lower() in IMAGE_SUFFIXES


def walk(
    folder: Path, wanted: Callable[[str], bool], parents: tuple[Path, ...] = ()
) -> Iterator[Path]:
    """Files with a wanted name, sorted. Follows links, except one that leads back up."""
    real = folder.resolve()
    if real in parents:
        return
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.name.startswith(_CLUTTER):
            continue
        if entry.is_dir():
            yield from walk(Path(entry), wanted, (*parents, real))
        elif wanted(entry.name):
            yield Path(entry)


def frames_in(folder: Path) -> list[Path]:
    """Images in the order of their numbers, so that 2.jpg comes before 10.jpg."""
    images = (
        p for p in folder.iterdir() if looks_like_image(p.name) and not p.name.startswith(".")
    )
    return sorted(images, key=lambda p: re.sub(r"\d+", lambda number: number[0].zfill(12), p.name))
