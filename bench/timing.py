"""Timing that is fair to both sides of a ratio."""

import time
from collections.abc import Callable

# OpenBLAS's threads spin for a moment after a call, and would slow whatever is timed next.
SETTLE_SECONDS = 0.3


def best_time(function: Callable[[], object], *, repeats: int = 7, budget: float = 3.0) -> float:
    """The least time of up to `repeats` calls, stopping early once `budget` seconds are spent."""
    time.sleep(SETTLE_SECONDS)
    times: list[float] = []
    while len(times) < repeats and sum(times) < budget:
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)
