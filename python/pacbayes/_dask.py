"""Dask arrays and frames as sources of rows, and clusters as executors."""

from __future__ import annotations

import bisect
import copy
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

import numpy as np

from pacbayes._arrays import as_columns, as_floats, as_targets, as_weights
from pacbayes._errors import locate
from pacbayes._sources import Batch, RowSource, is_dask

Result = TypeVar("Result")
_FAN_IN = 8
_CONNECT_SECONDS = 10
_WORKER_SECONDS = 300  # a batch queue or an adaptive cluster may be slow to start the first
_MOST_PENDING = 48  # each holds a few megabytes of a file


def as_source(X: Any, y: Any, sample_weight: Any = None) -> RowSource:
    """Wrap a Dask array or frame. y and the weights may be Dask collections or in memory."""
    if y is None:
        raise ValueError("fitting requires y to be passed, but the target y is None")
    if X.ndim != 2:
        raise ValueError(f"X must have two dimensions, rows by columns; got {X.ndim}")
    return DaskSource(X, y, sample_weight)


class DaskSource(RowSource):
    """One batch for each partition of X."""

    def __init__(self, X: Any, y: Any, sample_weight: Any) -> None:
        import dask

        collections = {"X": X, "y": y, "sample_weight": sample_weight}
        parts = {name: _partitions(data) for name, data in collections.items() if is_dask(data)}
        # Offsets decide which rows a certificate counts, so every length is needed up front.
        (lengths,) = dask.compute(
            {name: _lengths(collections[name], parts[name]) for name in parts}
        )
        starts = [0, *itertools.accumulate(lengths["X"])]
        aligned = [parts["X"]]
        for name in ("y", "sample_weight"):
            if name in parts:
                aligned.append(_recut(name, parts[name], lengths[name], starts))
            else:
                aligned.append(_cut(name, collections[name], starts))
        self._batches = [
            dask.delayed(_batch)(*arguments, start)
            for *arguments, start, length in zip(*aligned, starts[:-1], lengths["X"], strict=True)
            if length
        ]

    def batches(self) -> Iterator[Batch]:
        for batch in self._batches:
            yield batch.compute()

    def reduce(
        self, function: Callable[[Batch], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        from dask import delayed

        if not self._batches:
            raise ValueError("there are no rows to read")
        # The tree's shape is fixed, so the answer does not depend on which worker did what.
        work = delayed(_Work(function, merge), traverse=False)
        level = [delayed(_apply)(work, batch) for batch in self._batches]
        while len(level) > 1:
            groups = (level[start : start + _FAN_IN] for start in range(0, len(level), _FAN_IN))
            level = [delayed(_merge)(work, *group) for group in groups]
        result: Result = level[0].compute()
        return result


class _Work:
    """Holds the caller's functions where Dask will not take them apart."""

    def __init__(self, function: Callable[[Batch], Any], merge: Callable[[Any, Any], Any]) -> None:
        self.function, self.merge = function, merge


def _apply(work: _Work, batch: Batch) -> Any:
    with locate(batch.X.names, batch.offset):
        return work.function(batch)


def _merge(work: _Work, first: Any, *others: Any) -> Any:
    # Dask may keep a task's inputs and run it again, so `merge` must not change them.
    merged = copy.deepcopy(first)
    for other in others:
        merged = work.merge(merged, other)
    return merged


def _batch(X: Any, y: Any, weights: Any, offset: int) -> Batch:
    columns = as_columns(X)
    n_rows = columns.n_rows
    return Batch(columns, as_targets(y, n_rows), as_weights(weights, n_rows), offset)


def _partitions(data: Any) -> list[Any]:
    """Return one delayed object for each run of whole rows."""
    if not isinstance(getattr(data, "chunks", None), tuple):
        return list(data.to_delayed())
    if data.ndim not in (1, 2):
        raise ValueError(f"a Dask array must have one or two dimensions; got {data.ndim}")
    whole_rows = data.rechunk({1: -1}) if data.numblocks[1:] > (1,) else data
    return list(whole_rows.to_delayed().ravel())


def _lengths(data: Any, parts: Sequence[Any]) -> list[Any]:
    from dask import delayed

    if isinstance(getattr(data, "chunks", None), tuple) and not math.isnan(data.shape[0]):
        return list(data.chunks[0])
    return [delayed(len)(part) for part in parts]


def _require_rows(name: str, count: int, starts: Sequence[int]) -> None:
    if count != starts[-1]:
        raise ValueError(f"{name} must have {starts[-1]} rows, as X has; got {count}")


def _cut(name: str, data: Any, starts: Sequence[int]) -> list[Any]:
    """Cut an argument that is in memory at X's partitions."""
    if data is None or np.ndim(data) == 0:
        return [data] * (len(starts) - 1)
    array = np.asarray(data)
    _require_rows(name, len(array), starts)
    return [array[start:stop] for start, stop in itertools.pairwise(starts)]


def _recut(name: str, parts: list[Any], lengths: list[int], starts: list[int]) -> list[Any]:
    """Regroup a collection's rows, by position, into X's partitions."""
    from dask import delayed

    _require_rows(name, sum(lengths), starts)
    own = [0, *itertools.accumulate(lengths)]
    if own == starts:
        return parts
    regrouped = []
    for start, stop in itertools.pairwise(starts):
        first, end = bisect.bisect_right(own, start) - 1, bisect.bisect_left(own, stop)
        regrouped.append(delayed(_rows)(start - own[first], stop - own[first], *parts[first:end]))
    return regrouped


def _rows(start: int, stop: int, *parts: Any) -> Any:
    return np.concatenate([as_floats(part, "y") for part in parts])[start:stop]


@contextmanager
def cluster_executor(scheduler: Any) -> Iterator[tuple[Executor, int]]:
    """Connect to an address, or use a client; also give how many tasks keep the workers busy."""
    try:
        from distributed import Client
    except ImportError:
        raise ValueError("a scheduler needs Dask: pip install 'pacbayes[dask]'") from None
    with ExitStack() as stack:
        client = scheduler
        if not isinstance(client, Client):
            try:
                client = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
            except (OSError, ValueError) as error:
                raise ConnectionError(
                    f"no Dask scheduler answers at {scheduler}: {error}"
                ) from None
            stack.enter_context(client)
        try:
            client.wait_for_workers(1, timeout=_WORKER_SECONDS)
        except TimeoutError:
            raise ConnectionError(f"the Dask scheduler at {scheduler} has no workers") from None
        width = min(2 * sum(client.nthreads().values()), _MOST_PENDING)
        yield client.get_executor(pure=False), max(2, width)
