"""Running tasks a few at a time, with results in order."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

from pacbayes._core import default_threads

Result = TypeVar("Result")
_MOST_THREADS = 8


def in_order(tasks: Iterable[Callable[[], Result]], scheduler: Any = None) -> Iterator[Result]:
    """Run tasks on threads or on a cluster. Few are ever pending, so memory is bounded."""
    pending: deque[Future[Result]] = deque()
    remaining = iter(tasks)
    with _executor(scheduler) as (executor, width):
        try:
            while True:
                try:
                    task = next(remaining, None)
                except Exception:
                    # The first fault in the file is the one to report.
                    while pending:
                        yield pending.popleft().result()
                    raise
                if task is None:
                    break
                pending.append(executor.submit(task))
                if len(pending) > width:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            for future in pending:
                future.cancel()


@contextmanager
def _executor(scheduler: Any) -> Iterator[tuple[Executor, int]]:
    if scheduler is None:
        # These mostly wait for polars' own threads, so a few spare ones keep it fed.
        width = min(default_threads() + 2, _MOST_THREADS)
        with ThreadPoolExecutor(width) as pool:
            yield pool, width
    else:
        from pacbayes._data.dask import cluster_executor

        with cluster_executor(scheduler) as executor_and_width:
            yield executor_and_width
