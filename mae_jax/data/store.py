"""The prepared dataset on disk, and random access to its frames.

It is a TFDS folder with one more thing: an index of where each JPEG lies in the TFRecord shards,
so that a clip costs the reading of its own span and no more. docs/data.md describes the files.
"""

import functools
import json
from pathlib import Path
from typing import Any

import numpy as np

from mae_jax.core.errors import UserError, require, suggest

FORMAT = 1
MANIFEST = "mae_jax.json"
VIDEO_ROW = np.dtype(
    [
        ("shard", "<i4"),
        ("first_frame", "<i8"),  # its row in the frame table
        ("frames", "<i4"),
        ("height", "<i4"),
        ("width", "<i4"),
        ("fps", "<f4"),  # 0 if unknown
        ("label", "<i4"),  # -1 if unknown; the first, if there are several
    ]
)
FRAME_ROW = np.dtype([("offset", "<i8"), ("size", "<i4")])
_WORTH_A_SEEK = 256 << 10  # bytes; a smaller gap between two frames is read through


def index_file(directory: Path, split: str, table: str) -> Path:
    return directory / "index" / f"{split}.{table}"


def is_prepared(directory: Path) -> bool:
    return (directory / MANIFEST).is_file()


class Split:
    def __init__(self, directory: Path, name: str, shards: list[str], tags: int) -> None:
        """`tags` is the number of classes if a video may have several, and otherwise 0."""
        self._tags = tags
        self.directory, self.name = directory, name
        self._shards = [directory / shard for shard in shards]
        try:
            self.videos = np.fromfile(index_file(directory, name, "videos"), VIDEO_ROW)
            self._frames = np.asarray(
                np.memmap(index_file(directory, name, "frames"), FRAME_ROW, "r")
            )
        except (OSError, ValueError) as error:
            raise UserError(f"The index of {directory} is damaged: {error}") from error
        require(
            len(self.videos) and self.videos["frames"].sum() == len(self._frames),
            f"The index of {directory} is cut short. Copy or prepare the dataset again.",
        )

    def __len__(self) -> int:
        return len(self.videos)

    def _listed(self, key: str) -> list[Any]:
        with index_file(self.directory, self.name, "jsonl").open(encoding="utf-8") as lines:
            return [json.loads(line)[key] for line in lines]

    @functools.cached_property
    def ids(self) -> list[str]:
        return self._listed("id")

    @functools.cached_property
    def labels(self) -> np.ndarray:
        """int32 [videos], or bool [videos, classes] if a video may have several."""
        if not self._tags:
            return self.videos["label"]
        table = np.zeros((len(self), self._tags), bool)
        for row, labels in zip(table, self._listed("labels"), strict=True):
            row[labels] = True
        return table

    def reads(self, video: int, frames: np.ndarray) -> list[list[tuple[int, int]]]:
        """The (offset, size) of each of the ascending `frames`, grouped into single reads."""
        groups: list[list[tuple[int, int]]] = []
        for offset, size in self._frames[self.videos["first_frame"][video] + frames].tolist():
            if not groups or offset - sum(groups[-1][-1]) > _WORTH_A_SEEK:
                groups.append([])
            groups[-1].append((offset, size))
        return groups

    def read(self, video: int, frames: np.ndarray) -> list[bytes]:
        """The JPEG of each of the ascending `frames`. Safe to call from many threads."""
        shard = self._shards[self.videos["shard"][video]]
        jpegs = []
        with shard.open("rb") as file:
            for group in self.reads(video, frames):
                start, end = group[0][0], sum(group[-1])
                file.seek(start)
                span = file.read(end - start)
                if len(span) < end - start:
                    raise UserError(f"{shard} is cut short. Copy or prepare the dataset again.")
                jpegs += [span[offset - start : offset - start + size] for offset, size in group]
        return jpegs


class Dataset:
    def __init__(self, directory: Path) -> None:
        self.directory = directory
        manifest = json.loads((directory / MANIFEST).read_text(encoding="utf-8"))
        require(
            manifest["format"] <= FORMAT,
            f"{directory} has dataset format {manifest['format']}. Upgrade mae_jax to read it.",
        )
        self.labels: list[str] = manifest["labels"]
        self.multi_label: bool = manifest["multi_label"]
        self.short_side: int | None = manifest["short_side"]
        self.fps: float | None = manifest["fps"]
        self.fingerprint: str = manifest["fingerprint"]  # of the videos, their order and labels
        self._shards: dict[str, list[str]] = manifest["splits"]

    @property
    def split_names(self) -> list[str]:
        return list(self._shards)

    def held_out_from(self, training: str) -> str | None:
        """The split to watch while training on another: validation, else test, else none."""
        candidates = (name for name in ("validation", "test") if name != training)
        return next((name for name in candidates if name in self._shards), None)

    def split(self, name: str) -> Split:
        if name not in self._shards:
            raise UserError(
                f"{self.directory} has no split {name!r}. {suggest(name, self._shards)}"
            )
        return Split(self.directory, name, self._shards[name], len(self.labels) * self.multi_label)
