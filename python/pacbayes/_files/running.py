"""Working on the pieces of all inputs, a few at a time, with results in order."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

from pacbayes._files.blocks import Parser
from pacbayes._files.encoding import Progress
from pacbayes._files.opening import Inputs
from pacbayes._files.pieces import Piece, TableFile

Result = TypeVar("Result")
_MOST_THREADS = 8


def parsed_pieces(
    inputs: Inputs, parser_for: Callable[[TableFile], Parser], progress: Progress | None
) -> Iterator[tuple[Parser, Piece]]:
    """Yield every piece with its file's parser, and report progress."""
    done = 0
    for file, size in zip(inputs, inputs.sizes, strict=True):
        parser = parser_for(file)
        for piece, position in file.pieces():
            yield parser, piece
            if progress is not None:
                progress(done + position, inputs.total_size)
        done += size
    if progress is not None and inputs.total_size is not None:
        progress(done, inputs.total_size)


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
        # These mostly wait for the engine's own threads, so a few spare ones keep it fed.
        width = min((os.cpu_count() or 1) + 2, _MOST_THREADS)
        with ThreadPoolExecutor(width) as pool:
            yield pool, width
    else:
        from pacbayes._data.dask import cluster_executor

        with cluster_executor(scheduler) as executor_and_width:
            yield executor_and_width
