"""What every side of a comparison measures."""

import resource
import time
from collections.abc import Callable
from typing import Any

type Result = dict[str, Any]

CLASSES = 400


def time_repeats(
    work: Callable[[], object], wait: Callable[[], object], clips: int, calls: int, repeats: int
) -> Result:
    """Clips per second for each of `repeats` runs of `calls` calls, after warming up."""

    def seconds(count: int) -> float:
        start = time.perf_counter()
        for _ in range(count):
            work()
        wait()
        return time.perf_counter() - start

    first_call = seconds(1)
    seconds(calls // 2)
    rates = [clips * calls / seconds(calls) for _ in range(repeats)]
    return {"clips_per_second": rates, "first_call_seconds": first_call}


def peak_host_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
