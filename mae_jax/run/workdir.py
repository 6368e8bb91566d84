"""A run's folder: who may write to it, and whether a command continues the run that is in it."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock

from mae_jax.core.errors import UserError, require
from mae_jax.run.config import flatten

CONFIG, METRICS = "config.json", "metrics.jsonl"
_MARKER = ".mae_jax"  # says that the names below are ours to write
_OURS = (CONFIG, METRICS, "checkpoints", "best", "tensorboard", "profile")
_LENGTH = ("optimizer.warmup_steps", "steps")


def write_atomically(path: Path, text: str) -> None:
    draft = path.with_name(f".{path.name}.draft")
    draft.write_text(text, encoding="utf-8")
    draft.replace(path)


def read_metrics(workdir: Path) -> list[dict[str, float]]:
    """Every whole line. A kill can leave the last one unfinished."""
    path = workdir / METRICS
    return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []


@contextlib.contextmanager
def claim(workdir: Path) -> Iterator[None]:
    """Holds `workdir` for one run. The lock dies with the process."""
    require(not workdir.is_file(), f"The workdir {workdir} is a file.")
    if not (workdir / _MARKER).exists():
        foreign = [name for name in _OURS if (workdir / name).exists()]
        require(not foreign, f"{workdir} holds {foreign} that mae_jax did not write. Use another.")
        workdir.mkdir(parents=True, exist_ok=True)
        (workdir / _MARKER).touch()
    try:
        held = filelock.FileLock(workdir / f"{_MARKER}.lock", blocking=False).acquire()
    except filelock.Timeout:
        raise UserError(f"Another run is using {workdir}.") from None
    with held:
        yield


def require_same_run(
    workdir: Path, stored: dict[str, Any], wanted: dict[str, Any], extend: bool
) -> None:
    """Refuses to resume with settings that change the result, except a longer run on request."""
    old, new = dict(flatten(stored)), dict(flatten(wanted))
    # A setting that only one side has was added by a later release, with a neutral default.
    changed = [key for key in old if key in new and old[key] != new[key]]
    only_longer = new["steps"] > old["steps"] and all(key in _LENGTH for key in changed)
    if changed and not (extend and only_longer):
        lines = "".join(f"\n  {key}: {old[key]} -> {new[key]}" for key in changed)
        remedy = "Add --extend to lengthen it." if only_longer else "Use a new workdir."
        raise UserError(f"{workdir} holds a run with other settings:{lines}\n{remedy}")
