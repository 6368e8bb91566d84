"""Starts a run from a loaded model: `--config.init=MODEL`."""

import re
from collections.abc import Iterable

import jax
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from mae_jax.core.console import say
from mae_jax.core.specs import Tree
from mae_jax.weights.architecture import Architecture
from mae_jax.weights.model import Model


def _usable(source: Model, target: Architecture) -> dict[str, np.ndarray]:
    """The source's weights, less those that would mean something else in the target."""
    flat, old = flatten_dict(source.params, sep="/"), source.architecture

    def without(prefix: str) -> dict[str, np.ndarray]:
        return {path: array for path, array in flat.items() if not path.startswith(prefix)}

    before, after = old.videomae or {}, target.videomae or {}
    if any(before.get(key) != after.get(key) for key in ("decoder_width", "decoder_heads")):
        flat = without("decoder/")
    if old.head.pool != target.head.pool or not set(target.labels) <= set(old.labels):
        return without("head/classes/")
    columns = [old.labels.index(name) for name in target.labels]  # classes follow their names
    return {
        p: array[..., columns] if p.startswith("head/classes/") else array
        for p, array in flat.items()
    }


def _summary(paths: Iterable[str]) -> str:
    parts = {re.sub(r"block_\d+", "blocks", "/".join(path.split("/")[:2])) for path in paths}
    return ", ".join(sorted(parts)) or "nothing"


def transplant(fresh: Tree, source: Model, target: Architecture, name: str) -> Tree:
    """`fresh`, with every parameter that the source has in the same shape replaced by it."""
    flat, usable = flatten_dict(fresh, sep="/"), _usable(source, target)
    taken = {
        path: jax.device_put(usable[path], leaf.sharding)
        for path, leaf in flat.items()
        if path in usable and usable[path].shape == leaf.shape
    }
    unused = flatten_dict(source.params, sep="/").keys() - taken.keys()
    new = flat.keys() - taken.keys()
    say(f"Starting from {name}. Fresh: {_summary(new)}. Not used: {_summary(unused)}.")
    return unflatten_dict(flat | taken, sep="/")
