"""Charts."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

type Metrics = Sequence[Mapping[str, float]]

_NAMED_CLASSES = 110  # more names than this would not be legible


def _as_text(name: str) -> str:
    """Matplotlib reads $ as the start of a formula, and hides labels that start with _."""
    return " " + name.replace("$", r"\$")


def _series(metrics: Metrics, name: str) -> np.ndarray:
    """[2, points]: steps and values."""
    return np.array([(row["step"], row[name]) for row in metrics if name in row]).reshape(-1, 2).T


def _save(figure: Figure, out: Path) -> None:
    out.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(out, dpi=120)


def save_loss_curve(metrics: Metrics, out: Path) -> None:
    """Draws every logged value whose name ends in "loss"."""
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    for name in dict.fromkeys(name for row in metrics for name in row if name.endswith("loss")):
        split, _, measure = name.rpartition("/")
        baseline = measure == "zero_loss"
        label = f"{split or 'training batch'}{', predicting zeros' * baseline}"
        axes.plot(
            *_series(metrics, name), "--" if baseline else "o-" if split else "-", label=label
        )
    axes.set(xlabel="step", ylabel="loss on hidden cubes")
    axes.legend()
    _save(figure, out)


def save_comparison(runs: Mapping[str, Metrics], names: Sequence[str], out: Path) -> None:
    """A panel for each name, with a line for each run."""
    figure = Figure(figsize=(4.5 * len(names) + 1, 4.5), layout="constrained")
    for axes, name in zip(figure.subplots(1, len(names), squeeze=False)[0], names, strict=True):
        lines = [
            axes.plot(*_series(metrics, name), marker="o" * ("/" in name))[0]
            for metrics in runs.values()
        ]
        axes.set(xlabel="step", title=_as_text(name))
    figure.legend(
        lines, list(map(_as_text, runs)), loc="outside lower center", ncols=min(len(runs), 3)
    )
    _save(figure, out)


def save_confusion(counts: np.ndarray, labels: Sequence[str], out: Path) -> None:
    """Rows are true classes, shaded by their share of the row. Unused classes are left out."""
    used = np.flatnonzero(counts.sum(axis=0) + counts.sum(axis=1))
    counts = counts[np.ix_(used, used)] if len(used) else np.zeros((1, 1), int)
    side = min(5 + 0.13 * len(used), 18)
    figure = Figure(figsize=(side + 1, side), layout="constrained")
    axes = figure.subplots()
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    figure.colorbar(
        axes.imshow(shares, "Blues", vmin=0, vmax=1), shrink=0.6, label="share of the class"
    )
    axes.set(xlabel="predicted", ylabel="true")
    if len(used) <= _NAMED_CLASSES:
        names = [_as_text(labels[c][:32]) for c in used.tolist()]
        axes.set_xticks(range(len(used)), names, rotation=90, fontsize=8)
        axes.set_yticks(range(len(used)), names, fontsize=8)
        for y, x in np.argwhere(counts):
            shade = "white" if shares[y, x] > 0.5 else "black"
            axes.text(x, y, counts[y, x], ha="center", va="center", fontsize=7, color=shade)
    _save(figure, out)
