import time

import pytest

from timing import best_time


@pytest.fixture
def speedup(benchmark):
    """Benchmarks `ours`, times each rival in the same run, and gives rival / ours by name."""

    def measure(ours, *, rounds=15, **rivals):
        best_time(ours, repeats=1)
        benchmark.pedantic(ours, rounds=rounds)
        ratios = {
            name: best_time(rival, repeats=rounds) / benchmark.stats["min"]
            for name, rival in rivals.items()
        }
        benchmark.extra_info.update(ratios)
        print("".join(f"\n{ratio:.2f} times as fast as {name}" for name, ratio in ratios.items()))
        return ratios

    return measure


@pytest.fixture
def cost(benchmark):
    """Benchmarks `work`, and gives its time over that of our own `base`. They take turns."""

    def measure(work, base, *, rounds=25):
        times = []

        def run_base():
            start = time.perf_counter()
            base()
            times.append(time.perf_counter() - start)

        best_time(work, repeats=1)
        benchmark.pedantic(work, setup=run_base, rounds=rounds)
        ratio = benchmark.extra_info["cost"] = benchmark.stats["min"] / min(times)
        print(f"\ncosts {ratio:.2f} times as much")
        return ratio

    return measure
