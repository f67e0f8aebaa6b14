"""Timing that is fair to every side of a ratio."""

import time
from collections.abc import Callable, Sequence

# OpenBLAS's threads spin for a moment after a call, and would slow whatever is timed next.
SETTLE_SECONDS = 0.1
# A short call is repeated within its turn, since the first finds the processor asleep.
TURN_SECONDS = 0.25

Side = Callable[[], object]


class Seconds(float):
    """What a side returns if it knows its own time better than the clock around it."""


def turn(side: Side) -> float:
    time.sleep(SETTLE_SECONDS)
    times, began = [], time.perf_counter()
    while not times or time.perf_counter() - began < TURN_SECONDS:
        start = time.perf_counter()
        result = side()
        times.append(result if isinstance(result, Seconds) else time.perf_counter() - start)
    return min(times)


def in_turns(sides: Sequence[Side], rounds: int) -> list[float]:
    """Each side's best time. They take turns, so that a noisy spell falls on all of them."""
    return [
        min(times)
        for times in zip(*([turn(side) for side in sides] for _ in range(rounds)), strict=True)
    ]
