"""Messages and progress bars, on standard error: standard output is for results."""

import io
import sys
from typing import Any

from tqdm import tqdm


def say(message: str) -> None:
    tqdm.write(message, file=sys.stderr)


class _Lines(io.TextIOBase):
    """Turns each redraw of a bar into a line of its own."""

    def write(self, text: str) -> int:
        if text.strip():
            print(text.strip(), file=sys.stderr, flush=True)
        return len(text)


def progress(**options: Any) -> tqdm:
    """A bar on a terminal; a plain line every ten seconds in a pipe or a log file."""
    if sys.stderr.isatty():
        return tqdm(dynamic_ncols=True, **options)
    plain = "{desc}: {n}/{total} [{elapsed}<{remaining}{postfix}]"
    return tqdm(file=_Lines(), mininterval=10, bar_format=plain, **options)


def size_text(size: float) -> str:
    return tqdm.format_sizeof(size, suffix="B")
