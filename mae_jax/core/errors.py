"""Endings that commands report without a traceback, and checks that raise them."""

import difflib
from collections.abc import Collection, Iterable
from pathlib import Path


class UserError(Exception):
    """Something the user can put right. The message names the file or key, and the remedy."""


class Stopped(BaseException):
    """A signal ended the run, after a checkpoint was saved."""

    def __init__(self, signal_number: int) -> None:
        self.signal_number = signal_number


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that names the nearest known names, or else all of them."""
    known = sorted(known)
    near = difflib.get_close_matches(name, known, n=3)
    return f"Did you mean {' or '.join(near)}?" if near else f"Choose from: {', '.join(known)}."


def require(condition: object, message: str) -> None:
    if not condition:
        raise UserError(message)


def require_choice(key: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise UserError(f"{key} cannot be {value!r}. {suggest(value, choices)}")


def require_positive(prefix: str = "", **values: float | None) -> None:
    """Refuses zero, negative and NaN settings. None means unset, and passes."""
    for key, value in values.items():
        require(value is None or value > 0, f"{prefix}{key} must be above 0, not {value}.")


def require_unused(out: Path) -> None:
    require(
        not out.exists() or (out.is_dir() and not any(out.iterdir())),
        f"{out} already exists and is not empty. Choose another name, or remove it.",
    )
