"""Video files to a prepared dataset."""

import collections
import concurrent.futures
import contextlib
import json
import os
import shutil
from pathlib import Path

from mae_jax.core.console import progress, say, size_text
from mae_jax.core.errors import UserError, require, require_positive, require_unused
from mae_jax.data.decoders import UnreadableVideo
from mae_jax.data.encoding import JpegFrames, StoredForm, encode_video, estimate_bytes
from mae_jax.data.sources.record import Record, Source, frames_in
from mae_jax.data.store import Dataset
from mae_jax.data.writer import new_dataset

SKIPPED = "skipped.jsonl"
_SHOWN = 10  # skipped files named on the screen
_SAMPLED = 8  # videos tried for the estimate of disk space


def _check_disk(records: list[Record], form: StoredForm, out: Path) -> None:
    paths = [record.path for record in records if record.path.exists()]
    sizes = {path: len(frames_in(path)) if path.is_dir() else path.stat().st_size for path in paths}
    stored, source = 0.0, 0
    for path in list(sizes)[:: len(sizes) // _SAMPLED + 1]:
        with contextlib.suppress(UnreadableVideo):
            stored += estimate_bytes(path, form)
            source += sizes[path]
    if not source:
        return
    needed = stored / source * sum(sizes.values())
    free = shutil.disk_usage(next(p for p in out.resolve().parents if p.exists())).free
    message = f"{len(records)} videos need about {size_text(needed)} of disk in {out}"
    require(
        needed < free,
        f"{message}, but {size_text(free)} is free. Use another disk, or a lower size or rate.",
    )
    say(f"{message} ({size_text(free)} free).")


def count_skipped(dataset: Dataset, split: str) -> int:
    path = dataset.directory / SKIPPED
    lines = path.read_text().splitlines() if path.exists() else []
    return sum(json.loads(line)["split"] == split for line in lines)


def _name_some(skipped: list[tuple[Record, str]]) -> str:
    lines = [f"\n  {record.id}: {reason}" for record, reason in skipped[:_SHOWN]]
    return "".join(lines) + (f"\n  and {len(skipped) - _SHOWN} more" * (len(skipped) > _SHOWN))


def prepare(source: Source, out: Path, form: StoredForm, workers: int | None = None) -> Dataset:
    """Stores every readable video, in order. `out` does not appear until it is complete."""
    require_positive(workers=workers)
    require_unused(out)
    records, labels = source.records, source.label_names
    _check_disk(records, form, out)
    workers = workers or os.process_cpu_count() or 1
    numbers = {name: number for number, name in enumerate(labels)}
    skipped: list[tuple[Record, str]] = []
    counts: collections.Counter[str] = collections.Counter()

    with new_dataset(out, labels, form.short_side, form.fps) as writer:

        def encode(record: Record) -> tuple[Record, JpegFrames | str]:
            try:
                return record, encode_video(record.path, form, writer.directory)
            except UnreadableVideo as error:
                return record, error.reason

        pool = concurrent.futures.ThreadPoolExecutor(workers)  # FFmpeg runs outside the GIL
        try:
            results = pool.map(encode, records, buffersize=4 * workers)
            for record, frames in progress(iterable=results, total=len(records), desc="prepare"):
                if isinstance(frames, str):
                    skipped.append((record, frames))
                else:
                    writer.add(
                        record.split, record.id, [numbers[name] for name in record.labels], frames
                    )
                    counts[record.split] += 1
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        # Missing files are usual with published lists. Mostly unreadable ones mean a mistake.
        if not counts or sum(record.path.exists() for record, _ in skipped) > counts.total():
            raise UserError(
                f"{len(skipped)} of {len(records)} videos cannot be read, so nothing was written:"
                + _name_some(skipped)
            )
        report = (
            json.dumps({"id": record.id, "split": record.split, "reason": reason})
            for record, reason in skipped
        )
        (writer.directory / SKIPPED).write_text("".join(f"{line}\n" for line in report))

    size = size_text(sum(file.stat().st_size for file in out.rglob("*")))
    splits = ", ".join(f"{count} {split}" for split, count in counts.items())
    say(f"Prepared {counts.total()} videos ({splits}) in {len(labels)} classes: {out}, {size}.")
    if skipped:
        say(f"Skipped {len(skipped)}, all listed in {out / SKIPPED}:{_name_some(skipped)}")
    return Dataset(out)
