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


def _row(work: str, ours: str, peer: str, shared: dict[str, Any], gpu: bool = False) -> Row:
    peers = {
        mode: Side(peer, shared | {"compiled": mode == "compiled"})
        for mode in ("eager", "compiled")
    }
    return Row(work, Side(ours, shared), peers, gpu)


def _step(task: str, precision: str, batch: int, gpu: bool = False) -> Row:
    shared = {"task": task, "size": "base", "batch": batch, "precision": precision}
    shared |= {"calls": 10, "repeats": 5} if gpu else {"calls": 1, "repeats": 3}
    work = f"{task} step alone, ViT-B, 16x224x224, batch {batch}, {precision}"
    return _row(work, "benchmarks.ours:step", "benchmarks.peer:step", shared, gpu)


def _command(name: str, **shared: Any) -> Row:
    work = f"from 10 s 320p videos, ViT-S, 16x224x224, float32, {shared}"
    return _row(work, f"benchmarks.ours_files:{name}", f"benchmarks.peer_files:{name}", shared)


ROWS = {
    "step_fp32": _step("pretrain", "float32", batch=4),
    "step_bf16": _step("pretrain", "bfloat16", batch=4),
    "finetune": _command("finetune", batch=2, repeats=3),
    "evaluate": _command("evaluate", videos=1, repeats=2),
    "embed": _command("embed", videos=2, repeats=2),
    "step_gpu": _step("pretrain", "bfloat16", batch=64, gpu=True),
    "finetune_gpu": _step("finetune", "bfloat16", batch=32, gpu=True),
    "forward_gpu": _step("forward", "bfloat16", batch=32, gpu=True),
}
