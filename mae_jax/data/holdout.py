"""Sets a validation split aside."""

import dataclasses
import hashlib
import re

from mae_jax.core.errors import UserError, require
from mae_jax.data.sources.record import Record, Source

# Clips cut from one recording: UCF101's v_Class_g08_c01, Kinetics' ID_000010_000020, NAME_clip3.
_SAME_RECORDING = r"([^/]+_g\d+(?=_c\d+\.)|[^/]+(?=_\d{6}_\d{6}\.)|^.+(?=[_-]clip[_-]?\d+\.))"


def _groups(records: list[Record], pattern: str | None) -> list[str]:
    try:
        regex = re.compile(pattern or _SAME_RECORDING)
    except re.error as error:
        raise UserError(f"--group {pattern!r} is not a regular expression: {error}") from error
    groups = []
    for record in records:
        match = regex.search(record.id)
        require(match or not pattern, f"--group {pattern!r} does not match {record.id}.")
        matched = match and match[1 if regex.groups else 0]
        groups.append(record.group or matched or record.id)
    return groups


def hold_out(source: Source, fraction: float, seed: int = 0, group: str | None = None) -> Source:
    """Moves `fraction` of the training groups to "validation", evenly over the classes."""
    records = source.records
    require(0 < fraction < 1, f"The validation fraction, {fraction}, must lie within (0, 1).")
    require(
        all(record.split != "validation" for record in records),
        "These videos have a validation split already, so none needs holding out.",
    )
    training = [record for record in records if record.split == "train"]
    group_of = dict(zip(training, _groups(training, group), strict=True))
    label_of = {name: record.labels for record, name in group_of.items()}
    require(len(label_of) > 1, "A validation split needs at least two videos or groups.")

    def place(name: str) -> tuple[tuple[str, ...], bytes]:
        return label_of[name], hashlib.sha256(f"{seed}/{name}".encode()).digest()

    order = sorted(label_of, key=place)
    count = min(max(round(fraction * len(order)), 1), len(order) - 1)
    held = {order[(2 * i + 1) * len(order) // (2 * count)] for i in range(count)}
    moved = [
        dataclasses.replace(record, split="validation") if group_of.get(record) in held else record
        for record in records
    ]
    return dataclasses.replace(source, records=moved)
