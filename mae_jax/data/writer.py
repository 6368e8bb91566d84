"""Writes the format that `store` reads."""

import contextlib
import hashlib
import io
import itertools
import json
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

import filelock
import numpy as np
from PIL import Image

from mae_jax.core.errors import UserError, require_unused
from mae_jax.data import store
from mae_jax.data.encoding import JpegFrames
from mae_jax.data.tensorflow import tf, tfds

_NAME = "videos"
_SHARD_BYTES = 256 << 20
_EXAMPLE_FRAMES = 2048  # a longer video goes on in the next example; protobuf stops at 2 GB
_EXAMPLE_BYTES = 256 << 20
_RECORD_HEAD, _RECORD_TAIL = 12, 4  # bytes that TFRecord puts around each example


def _features(labels: Sequence[str]) -> tfds.features.FeaturesDict:
    classes = {"names": labels} if labels else {"num_classes": 0}
    return tfds.features.FeaturesDict(
        {
            "video": tfds.features.Video((None, None, None, 3), encoding_format="jpeg"),
            "label": tfds.features.ClassLabel(**classes),
            "labels": tfds.features.Sequence(tfds.features.ClassLabel(**classes)),
            "id": tfds.features.Text(),
            "first_frame": np.int64,
            "fps": np.float32,
        }
    )


class _SplitWriter:
    """Streams one split's shards and index to disk."""

    def __init__(self, directory: Path, name: str, features: tfds.features.FeaturesDict) -> None:
        self._directory, self._name, self._features = directory, name, features
        self._index = {
            table: store.index_file(directory, name, table).open("wb")
            for table in ("videos", "frames", "jsonl")
        }
        self._records: tf.io.TFRecordWriter | None = None
        self._shard_lengths: list[int] = []
        self._offset = self._frames = self._bytes = 0

    def add(self, video_id: str, labels: list[int], frames: JpegFrames) -> None:
        label, listed = labels[0] if labels else -1, {"id": video_id, "labels": labels}
        if self._records is None or self._offset >= _SHARD_BYTES:
            self._start_shard()
        per_example = min(_EXAMPLE_FRAMES, max(_EXAMPLE_BYTES // max(frames.sizes), 1))
        fields = {**listed, "label": label, "fps": frames.fps}
        for part, jpegs in enumerate(itertools.batched(frames, per_example)):
            self._write_example({**fields, "first_frame": part * per_example}, jpegs)
        width, height = Image.open(io.BytesIO(jpegs[0])).size
        shard, count = len(self._shard_lengths) - 1, len(frames.sizes)
        row = (shard, self._frames, count, height, width, frames.fps, label)
        self._index["videos"].write(np.array(row, store.VIDEO_ROW).tobytes())
        self._index["jsonl"].write(f"{json.dumps(listed)}\n".encode())
        self._frames += count

    def _write_example(self, fields: dict[str, object], jpegs: Sequence[bytes]) -> None:
        assert self._records is not None
        record = self._features.serialize_example({**fields, "video": list(jpegs)})
        rows, end = [], 0
        for jpeg in jpegs:  # protobuf keeps each one's bytes together, and in order
            start = record.index(jpeg[:64], end)
            assert record.startswith(jpeg, start)
            rows.append((self._offset + _RECORD_HEAD + start, len(jpeg)))
            end = start + len(jpeg)
        self._records.write(record)
        self._index["frames"].write(np.array(rows, store.FRAME_ROW).tobytes())
        self._offset += _RECORD_HEAD + len(record) + _RECORD_TAIL
        self._bytes += len(record)
        self._shard_lengths[-1] += 1

    def _shard_stem(self, shard: int) -> Path:
        return self._directory / f"{_NAME}-{self._name}.tfrecord-{shard:05d}"

    def _start_shard(self) -> None:
        if self._records is not None:
            self._records.close()
        self._records = tf.io.TFRecordWriter(str(self._shard_stem(len(self._shard_lengths))))
        self._shard_lengths.append(0)
        self._offset = 0

    def close(self) -> None:
        for file in (self._records, *self._index.values()):
            if file is not None:
                file.close()

    def finish(self) -> tuple[tfds.core.SplitInfo, list[str]]:
        """Gives the shards their final names, now that their number is known."""
        self.close()
        count = len(self._shard_lengths)
        stems = map(self._shard_stem, range(count))
        names = [stem.rename(f"{stem}-of-{count:05d}").name for stem in stems]
        return tfds.core.SplitInfo(self._name, self._shard_lengths, self._bytes), names


class DatasetWriter:
    """Get one from `new_dataset`."""

    def __init__(self, directory: Path, labels: Sequence[str]) -> None:
        self.directory, self._labels = directory, list(labels)
        self._features = _features(labels)
        self._splits: dict[str, _SplitWriter] = {}
        self._multi_label = False
        self._digest = hashlib.sha256()
        (directory / "index").mkdir(parents=True)

    def add(self, split: str, video_id: str, labels: list[int], frames: JpegFrames) -> None:
        if split not in self._splits:
            self._splits[split] = _SplitWriter(self.directory, split, self._features)
        self._splits[split].add(video_id, labels, frames)
        self._multi_label |= len(labels) > 1
        self._digest.update(json.dumps([split, video_id, labels, frames.sizes]).encode())

    def close(self) -> None:
        for split in self._splits.values():
            split.close()

    def finish(self, short_side: int | None, fps: float | None) -> None:
        finished = {name: split.finish() for name, split in self._splits.items()}
        tfds.folder_dataset.write_metadata(
            data_dir=self.directory,
            features=self._features,
            split_infos=[info for info, _ in finished.values()],
            description="Videos as JPEG frames, prepared by mae_jax.",
            check_data=False,
        )
        manifest = {
            "format": store.FORMAT,
            "labels": self._labels,
            "multi_label": self._multi_label,
            "short_side": short_side,
            "fps": fps,
            "fingerprint": self._digest.hexdigest()[:16],
            "splits": {name: shards for name, (_, shards) in finished.items()},
        }
        (self.directory / store.MANIFEST).write_text(json.dumps(manifest, indent=2))


@contextlib.contextmanager
def new_dataset(
    out: Path, labels: Sequence[str], short_side: int | None, fps: float | None
) -> Iterator[DatasetWriter]:
    """Builds in a hidden folder beside `out`, and renames it last: `out` is whole or absent."""
    out = out.resolve()
    staging = out.with_name(f".{out.name}.mae_jax_incomplete")
    out.parent.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(f"{staging}.lock", blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise UserError(f"Another process is already writing {out}.") from None
    try:
        require_unused(out)
        shutil.rmtree(staging, ignore_errors=True)  # left by a run that was killed
        with contextlib.closing(DatasetWriter(staging, labels)) as writer:
            yield writer
            writer.finish(short_side, fps)
        staging.rename(out)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
        Path(lock.lock_file).unlink(missing_ok=True)
        lock.release()
