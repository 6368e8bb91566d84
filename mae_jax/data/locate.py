"""Opens whatever `data.path` names, preparing it first if it is not prepared."""

import hashlib
from collections.abc import Callable
from pathlib import Path

import filelock

from mae_jax.core import environment
from mae_jax.core.errors import require
from mae_jax.data import catalogue
from mae_jax.data.encoding import StoredForm
from mae_jax.data.holdout import hold_out
from mae_jax.data.prepare import prepare
from mae_jax.data.sources import find_source
from mae_jax.data.store import FORMAT, Dataset, is_prepared

_FEWEST_TO_HOLD_OUT = 10  # videos


def _once(name: str, identity: object, make: Callable[[Path], Dataset]) -> Dataset:
    """`make`'s result, kept in the cache for as long as `identity` stays the same."""
    digest = hashlib.sha256(repr((FORMAT, identity)).encode()).hexdigest()[:12]
    out = environment.cache_dir() / "datasets" / f"{name}-{digest}"
    out.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(f"{out}.lock"):  # runs that start together wait for the first
        return Dataset(out) if is_prepared(out) else make(out)


def _stamp(path: Path) -> tuple[int, int] | None:
    return (stat.st_size, stat.st_mtime_ns) if path.exists() and (stat := path.stat()) else None


def open_dataset(where: str, form: StoredForm, validation: float = 0.0) -> Dataset:
    """A prepared dataset, a TFDS folder or name, or plain videos.

    `form` and `validation` apply to plain videos; `validation` only if they have just one split.
    """
    require("://" not in where, f"data.path={where}: copy the data to a local disk first.")
    path = Path(where).expanduser()
    if is_prepared(path):
        return Dataset(path)
    if not path.exists() or (path / "dataset_info.json").is_file():
        builder = catalogue.builder_in(path) if path.exists() else catalogue.builder_named(where)
        info = Path(builder.data_dir, "dataset_info.json").resolve()
        return _once(
            builder.name, (info, _stamp(info)), lambda out: catalogue.import_builder(builder, out)
        )

    path = path.absolute()
    source = find_source(path)
    one_split = all(record.split == "train" for record in source.records)
    if validation and one_split and len(source.records) >= _FEWEST_TO_HOLD_OUT:
        source = hold_out(source, validation)
    identity = form, source, [_stamp(record.path) for record in source.records]
    return _once(path.stem, identity, lambda out: prepare(source, out, form))
