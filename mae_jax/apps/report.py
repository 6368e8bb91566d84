"""Runs side by side."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mae_jax.apps.plots import save_comparison
from mae_jax.core.errors import require
from mae_jax.run.config import flatten
from mae_jax.run.workdir import CONFIG, METRICS, read_metrics

_PLOTTED = ("loss", "top1", "mean_average_precision")
_TABULATED = ("step", *_PLOTTED, "top5", "clips_per_second")
_MOST_SETTINGS = 6  # columns


def _runs_in(folder: Path) -> list[Path]:
    found = [folder / METRICS] if (folder / METRICS).exists() else sorted(folder.rglob(METRICS))
    runs = [path.parent.resolve() for path in found if path.with_name(CONFIG).exists()]
    require(runs, f"{folder} holds no run.")
    return runs


def report(folders: Sequence[Path], plot: Path) -> list[dict[str, Any]]:
    """A row for each run: the settings that differ within its method, and its last figures."""
    workdirs = list(dict.fromkeys(run for folder in folders for run in _runs_in(folder)))
    root = os.path.commonpath([workdir.parent for workdir in workdirs])
    named = {str(workdir.relative_to(root)): workdir for workdir in workdirs}
    metrics = {name: read_metrics(workdir) for name, workdir in named.items()}
    configs = {
        name: dict(flatten(json.loads((w / CONFIG).read_text()))) for name, w in named.items()
    }

    def varies(key: str) -> bool:
        pairs = {(c["method.kind"], repr(c[key])) for c in configs.values() if key in c}
        return key not in ("about", "init") and len(pairs) > len({kind for kind, _ in pairs})

    settings = list(filter(varies, dict.fromkeys(key for c in configs.values() for key in c)))
    table = []
    for name, rows in metrics.items():
        last = {key: value for row in rows for key, value in row.items()}
        figures = {
            key: value for key, value in last.items() if key.rpartition("/")[2] in _TABULATED
        }
        table.append(
            {"run": name}
            | {key: configs[name].get(key) for key in settings[:_MOST_SETTINGS]}
            | figures
        )
    names = dict.fromkeys(key for row in table for key in row if key.rpartition("/")[2] in _PLOTTED)
    save_comparison(metrics, list(names) or ["loss"], plot)
    return table


def as_markdown(table: Sequence[dict[str, Any]]) -> str:
    def cell(value: Any) -> str:
        text = "" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)
        return text.replace("|", r"\|")

    columns = list(dict.fromkeys(key for row in table for key in row))
    rows = [
        columns,
        ["---"] * len(columns),
        *([cell(row.get(key)) for key in columns] for row in table),
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows)
