"""Runs a loaded model over batches or files, on all of this host's devices."""

import collections
import contextlib
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import jax
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec

from mae_jax.core import environment
from mae_jax.core.console import say
from mae_jax.core.errors import UserError, require, require_positive
from mae_jax.core.mesh import make_mesh
from mae_jax.core.specs import Batch, Views
from mae_jax.data.clip import ClipReader
from mae_jax.data.decoders import UnreadableVideo
from mae_jax.data.sources.record import looks_like_video, walk
from mae_jax.evaluators.base import Predict, concatenate, predict_each_once
from mae_jax.methods.base import Predictor, Variables
from mae_jax.training.runner import Runner
from mae_jax.weights.model import Model

_TOKENS_AT_ONCE = {"cpu": 2048, "accelerator": 50_000}  # on each device, by default


def usual_views(model: Model) -> Views:
    """The published test protocols."""
    spec = model.architecture.inputs
    return Views() if spec.frames == 1 else Views(2 if spec.sampling == "segments" else 5, 3)


def reader_for(model: Model) -> ClipReader:
    architecture = model.architecture
    return ClipReader(architecture.inputs, architecture.short_side, architecture.framing.fps)


@contextlib.contextmanager
def bound(
    model: Model, predictor: Predictor, batch_size: int | None
) -> Iterator[tuple[Predict, int]]:
    """A compiled predictor, and its batch size: a multiple of the number of devices."""
    require_positive(batch_size=batch_size)
    environment.reuse_freed_memory()
    environment.cache_compilations()
    mesh = make_mesh(devices=jax.local_devices())
    budget = _TOKENS_AT_ONCE["cpu" if jax.default_backend() == "cpu" else "accelerator"]
    each = (
        -(-batch_size // mesh.size)
        if batch_size
        else max(budget // model.architecture.encoder.tokens, 1)
    )
    params = jax.device_put(model.network_params, NamedSharding(mesh, PartitionSpec()))
    with jax.set_mesh(mesh):
        predict = Runner(model.architecture.inputs, mesh).bind(predictor)
        yield functools.partial(predict, Variables(params)), each * mesh.size


def stack_rows(rows: Sequence[Batch], size: int) -> Batch:
    """`size` rows on one canvas. The last row repeats to fill the batch."""
    ids = np.minimum(np.arange(size, dtype=np.int32), len(rows) - 1)
    crops = np.zeros((size, *np.max([row["crop"].shape for row in rows], axis=0)), np.uint8)
    for canvas, row in zip(crops, rows, strict=False):
        canvas[:, : row["crop"].shape[1], : row["crop"].shape[2]] = row["crop"]
    return {"crop": crops, "view": np.stack([rows[i]["view"] for i in ids]), "id": ids}


def expand(paths: Sequence[Path]) -> list[Path]:
    """A folder stands for its videos or, if it has none, for one video's frames."""
    for path in paths:
        require(path.exists(), f"{path} does not exist.")
    found = (
        (list(walk(path, looks_like_video)) if path.is_dir() else []) or [path] for path in paths
    )
    return list(dict.fromkeys(itertools.chain.from_iterable(found)))


def over_files(
    predict: Predict,
    batch_size: int,
    files: Sequence[Path],
    clips_of: Callable[[Path], Iterable[Batch]],
) -> Iterator[tuple[Path, Batch]]:
    """Each file's results, a row for each of its clips. Batches run across files.

    An unreadable file is named and passed over, and the error comes after all the others.
    """
    failed: set[Path] = set()
    waiting: collections.deque[tuple[Path, Batch]] = collections.deque()  # rows being computed

    def clips() -> Iterator[Batch]:
        for file in files:
            try:
                for clip in clips_of(file):
                    waiting.append((file, {k: v[None] for k, v in clip.items() if k == "seconds"}))
                    yield clip
            except UnreadableVideo as error:
                failed.add(file)
                say(f"Skipped {error}")

    def results() -> Iterator[tuple[Path, Batch]]:
        batches = (stack_rows(rows, batch_size) for rows in itertools.batched(clips(), batch_size))
        for rows in predict_each_once(predict, batches):
            for row in range(len(rows["id"])):
                file, extras = waiting.popleft()
                yield file, extras | {name: values[row : row + 1] for name, values in rows.items()}

    for file, group in itertools.groupby(results(), key=lambda pair: pair[0]):
        rows = concatenate(row for _, row in group)
        if file not in failed:
            yield file, rows
    if failed:
        raise UserError(f"{len(failed)} of {len(files)} files could not be read.")
