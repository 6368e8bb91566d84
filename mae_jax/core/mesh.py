"""The device mesh, and where batches and parameters live on it."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
from jax.sharding import AbstractMesh, AxisType, Mesh, NamedSharding, PartitionSpec

from mae_jax.core.errors import require
from mae_jax.core.specs import Tree

AXES = ("data", "fsdp")
ROWS = PartitionSpec(AXES)  # a batch is split over every device
_SMALLEST_SHARDED = 1 << 14  # elements; gathering a smaller array costs more than a copy


def make_mesh(fsdp: int = 1, devices: Sequence[Any] | None = None) -> Mesh:
    """A (data, fsdp) mesh. Parameters are split over `fsdp` devices and copied over the rest."""
    devices = devices or jax.devices()
    require(
        fsdp > 0 and len(devices) % fsdp == 0,
        f"fsdp={fsdp} must divide the number of devices, {len(devices)}.",
    )
    shape = (len(devices) // fsdp, fsdp)
    return jax.make_mesh(shape, AXES, axis_types=(AxisType.Auto,) * 2, devices=devices)


def place_state(tree: Tree, mesh: Mesh | AbstractMesh) -> Tree:
    """A sharding for each leaf: large matrices split their longest axis over `fsdp`."""
    parts = mesh.shape["fsdp"]

    def place(leaf: jax.ShapeDtypeStruct) -> NamedSharding:
        spec: list[str | None] = []
        if parts > 1 and leaf.ndim > 1 and leaf.size >= _SMALLEST_SHARDED:
            even = [(size, axis) for axis, size in enumerate(leaf.shape) if size % parts == 0]
            if even:
                spec = [None] * max(even)[1] + ["fsdp"]
        return NamedSharding(mesh, PartitionSpec(*spec))

    return jax.tree.map(place, tree)


def _on_several_devices() -> bool:
    return jax.sharding.get_abstract_mesh().size > 1


def keep_rows_local(x: jax.Array) -> jax.Array:
    """Pins an activation to the batch's layout, so that weights travel and activations stay."""
    return jax.lax.with_sharding_constraint(x, ROWS) if _on_several_devices() else x


def per_device[F: Callable[..., Any]](function: F) -> Callable[..., Any]:
    """Runs `function` on each device's own rows: XLA cannot partition a kernel or a row loop."""

    @functools.wraps(function)
    def wrapped(*arrays: jax.Array) -> Any:
        if not _on_several_devices():
            return function(*arrays)
        return jax.shard_map(function, in_specs=ROWS, out_specs=ROWS, check_vma=False)(*arrays)

    return wrapped
