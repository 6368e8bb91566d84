"""The comparisons. Both sides of a row get the same arguments."""

from typing import Any, NamedTuple


class Side(NamedTuple):
    function: str  # module:name; returns a dict with a list of `clips_per_second`
    arguments: dict[str, Any]


class Row(NamedTuple):
    work: str
    ours: Side
    peers: dict[str, Side]
    needs_gpu: bool = False


def _step(precision: str, batch: int, calls: int, repeats: int, gpu: bool = False) -> Row:
    shared = {"size": "base", "batch": batch, "precision": precision}
    shared |= {"calls": calls, "repeats": repeats}
    return Row(
        f"the ViT-B step, 16x224x224, 90% masked, batch {batch}, {precision}",
        Side("benchmarks.ours:step", shared),
        {
            "eager": Side("benchmarks.peer:step", shared | {"compiled": False}),
            "compiled": Side("benchmarks.peer:step", shared | {"compiled": True}),
        },
        gpu,
    )


ROWS = {
    "step_fp32": _step("float32", batch=4, calls=1, repeats=5),
    "step_bf16": _step("bfloat16", batch=4, calls=1, repeats=5),
    "step_gpu": _step("bfloat16", batch=64, calls=10, repeats=5, gpu=True),
}
