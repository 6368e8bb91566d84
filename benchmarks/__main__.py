"""Times mae_jax beside PyTorch. Each side runs alone, in a process with capped memory and time."""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks.rows import ROWS, Row, Side
from benchmarks.timing import Result

_MEMORY_SHARE = 0.7  # of the machine's
_SECONDS = 900
_CALL = """
import json, pathlib, pkgutil, sys
from mae_jax.core import environment
environment.configure()
result = pkgutil.resolve_name(sys.argv[1])(**json.loads(sys.argv[2]))
pathlib.Path(sys.argv[3]).write_text(json.dumps(result))
"""


def _measure(side: Side, gpu: bool) -> Result:
    hide_gpu = [] if gpu else ["env", "CUDA_VISIBLE_DEVICES=", "JAX_PLATFORMS=cpu"]
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "result.json")
        call = [sys.executable, "-c", _CALL, side.function, json.dumps(side.arguments), str(out)]
        process = psutil.Popen([*hide_gpu, *call], stdout=subprocess.DEVNULL)
        deadline, cap = time.monotonic() + _SECONDS, _MEMORY_SHARE * psutil.virtual_memory().total
        while process.poll() is None:
            try:
                family = [process, *process.children(recursive=True)]
                if sum(p.memory_info().rss for p in family) > cap or time.monotonic() > deadline:
                    for member in family:
                        member.kill()
            except psutil.NoSuchProcess:
                pass
            time.sleep(0.5)
        if not out.exists():
            return {"error": f"exit status {process.returncode}"}
        result = json.loads(out.read_text())
    return result | {"median": statistics.median(result["clips_per_second"])}


def _line(name: str, result: Result) -> str:
    if "error" in result:
        return f"  {name}: failed, {result['error']}"
    rates = result["clips_per_second"]
    line = f"  {name}: {result['median']:.4g} clips/s ({min(rates):.4g} to {max(rates):.4g})"
    if "peak_bytes" in result:
        line += f", peak memory {result['peak_bytes'] / 1e9:.2f} GB"
    if "flops_per_clip" in result:
        flops, peak = result["flops_per_clip"], result["peak_flops"]
        line += f", {flops / 1e9:.1f} GFLOP a clip, MFU {result['median'] * flops / peak:.1%}"
    return line


def _compare(row: Row) -> Result:
    results = {}
    for name, side in {"mae_jax": row.ours, **row.peers}.items():
        results[name] = _measure(side, row.needs_gpu)
        print(_line(name, results[name]), flush=True)
    peers = [name for name in row.peers if "error" not in results[name]]
    if "error" in results["mae_jax"] or not peers:
        return {"ratio": None, "failed": True, "sides": results}
    ours = results["mae_jax"]
    ratios = {name: ours["median"] / results[name]["median"] for name in peers}
    print("  speed-up: " + ", ".join(f"{ratio:.2f}x {name}" for name, ratio in ratios.items()))
    return {"ratio": min(ratios.values()), "ratios": ratios, "sides": results}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("rows", nargs="*", choices=list(ROWS), help="by default, all of them")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write the raw timings here")
    args = parser.parse_args()
    table: dict[str, Result] = {}
    for name in args.rows or ROWS:
        row = ROWS[name]
        print(f"{name}: {row.work}", flush=True)
        if row.needs_gpu and not shutil.which("nvidia-smi"):
            print("  not measured: there is no GPU")
            table[name] = {"ratio": None, "note": "not measured: there is no GPU"}
        else:
            table[name] = _compare(row)
        if args.json:
            args.json.write_text(json.dumps(table, indent=2))
    return int(any(result.get("failed") for result in table.values()))


if __name__ == "__main__":
    sys.exit(main())
