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
