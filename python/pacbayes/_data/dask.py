"""Dask arrays and frames as sources of rows, and clusters as executors."""

from __future__ import annotations

import bisect
import copy
import itertools
import math
import zlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from pacbayes._base.arrays import as_columns, as_floats, as_targets, as_weights
from pacbayes._base.blocks import arrays_of
from pacbayes._base.errors import locate
from pacbayes._data.sources import Batch, Source, is_dask

Result = TypeVar("Result")
_FAN_IN = 8
_CONNECT_SECONDS = 10
_WORKER_SECONDS = 300  # a batch queue or an adaptive cluster may be slow to start the first
_MOST_PENDING = 48  # each holds a few megabytes of a file


class DaskSource(Source):
    """One batch for each partition of X. y and the weights may be in Dask or in memory."""

    def __init__(self, X: Any, y: Any, sample_weight: Any) -> None:
        if y is None:
            raise ValueError("fitting requires y to be passed, but the target y is None")
        if X.ndim != 2:
            raise ValueError(f"X must have two dimensions, rows by columns; got {X.ndim}")
        self._data = {"X": X, "y": y, "sample_weight": sample_weight}
        self._parts = {
            name: _partitions(data) for name, data in self._data.items() if is_dask(data)
        }
        self._checksums: dict[int, int] = {}
        self._counted: dict[str, list[int]] = {}
        self._convert: Callable[[Any, Any, Any], Batch] = _of_numbers

    def converted_by(self, convert: Callable[[Any, Any, Any], Batch]) -> DaskSource:
        """The same rows, whose X, y and weights become a batch in another way."""
        twin = copy.copy(self)
        twin._convert, twin._checksums = convert, {}
        return twin

    @property
    def n_rows(self) -> int:
        return sum(self._lengths()["X"])

    def _lengths(self) -> dict[str, list[int]]:
        """Of every partition. For a frame they cost a pass, which twins share."""
        import dask

        if not self._counted:
            lazy = {name: _lengths(self._data[name], part) for name, part in self._parts.items()}
            self._counted |= dask.compute(lazy)[0]
        return self._counted

    @property
    def _batches(self) -> list[Any]:
        import dask

        parts, lengths = self._parts, self._lengths()
        convert = dask.delayed(self._convert, traverse=False)
        starts = [0, *itertools.accumulate(lengths["X"])]
        aligned = [parts["X"]]
        for name in ("y", "sample_weight"):
            if name in parts:
                aligned.append(_recut(name, parts[name], lengths[name], starts))
            else:
                aligned.append(_cut(name, self._data[name], starts))
        return [
            dask.delayed(_batch)(convert, *arguments, start)
            for *arguments, start, length in zip(*aligned, starts[:-1], lengths["X"], strict=True)
            if length
        ]

    def sum(
        self, function: Callable[[Batch], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        """Sums need no offsets, so columns of one frame take a single pass."""
        from dask import delayed

        given = [name for name, data in self._data.items() if data is not None]
        counts = {len(self._parts.get(name, ())) for name in given}
        if len(counts) == 1 and not _has_known_lengths(self._data["X"]):
            weights = self._parts.get("sample_weight", itertools.repeat(None))
            parts = zip(self._parts["X"], self._parts["y"], weights, strict=False)
            # The long way aligns partitions that differ, and can name the row of a bad value.
            with suppress(ValueError):
                convert = delayed(self._convert, traverse=False)
                batches = [delayed(_batch)(convert, *arguments, 0) for arguments in parts]
                sums: Result = _tree(batches, _Work(function, merge, False)).result
                return sums
        return self.reduce(function, merge)

    def batches(self) -> Iterator[Batch]:
        for delayed_batch in self._batches:
            batch = delayed_batch.compute()
            self._require_same_rows(_checksum(batch))
            yield batch

    def reduce(
        self, function: Callable[[Batch], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        if not (batches := self._batches):
            raise ValueError("there are no rows to read")
        total = _tree(batches, _Work(function, merge, True))
        self._require_same_rows(total.checksums)
        result: Result = total.result
        return result

    def _require_same_rows(self, checksums: dict[int, int]) -> None:
        """A certificate is void if rows move between its passes, as a shuffle's may."""
        if any(self._checksums.setdefault(key, value) != value for key, value in checksums.items()):
            raise ValueError(
                "the Dask collection gave other rows, or another order, on a second pass: "
                "call persist() on it, or write it to files, before fitting"
            )


class _Work:
    """Holds the caller's functions where Dask will not take them apart."""

    def __init__(
        self, function: Callable[[Batch], Any], merge: Callable[[Any, Any], Any], checked: bool
    ) -> None:
        self.function, self.merge, self.checked = function, merge, checked


@dataclass
class _Partial:
    result: Any
    checksums: dict[int, int]


def _tree(batches: list[Any], work: _Work) -> _Partial:
    """The tree's shape is fixed, so the answer does not depend on which worker did what."""
    from dask import delayed

    shared = delayed(work, traverse=False)
    level = [delayed(_apply)(shared, batch) for batch in batches]
    while len(level) > 1:
        groups = (level[start : start + _FAN_IN] for start in range(0, len(level), _FAN_IN))
        level = [delayed(_merge)(shared, *group) for group in groups]
    total: _Partial = level[0].compute()
    return total


def _checksum(batch: Batch) -> dict[int, int]:
    checksum = zlib.crc32(batch.y.tobytes())
    for part in itertools.chain.from_iterable(map(arrays_of, batch.X.side_by_side)):
        checksum = zlib.crc32(np.ascontiguousarray(part).data, checksum)
    return {batch.offset: checksum}


def _apply(work: _Work, batch: Batch) -> _Partial:
    with locate(batch.X.names, batch.offset):
        return _Partial(work.function(batch), _checksum(batch) if work.checked else {})


def _merge(work: _Work, first: _Partial, *others: _Partial) -> _Partial:
    # Dask may keep a task's inputs and run it again, so `merge` must not change them.
    merged = copy.deepcopy(first)
    for other in others:
        merged.result = work.merge(merged.result, other.result)
        merged.checksums |= other.checksums
    return merged


def _batch(
    convert: Callable[[Any, Any, Any], Batch], X: Any, y: Any, weights: Any, offset: int
) -> Batch:
    with locate(offset=offset):
        return convert(X, y, weights)._replace(offset=offset)


def _of_numbers(X: Any, y: Any, weights: Any) -> Batch:
    columns = as_columns(X)
    n_rows = columns.n_rows
    return Batch(columns, as_targets(y, n_rows), as_weights(weights, n_rows))


def _is_array(data: Any) -> bool:
    return isinstance(getattr(data, "chunks", None), tuple)


def _has_known_lengths(data: Any) -> bool:
    return _is_array(data) and not math.isnan(data.shape[0])


def _partitions(data: Any) -> list[Any]:
    """Return one delayed object for each run of whole rows.

    Optimised apart, X and y would each read or shuffle their common frame, perhaps in two orders.
    """
    if not _is_array(data):
        return list(data.to_delayed(optimize_graph=False))
    if data.ndim not in (1, 2):
        raise ValueError(f"a Dask array must have one or two dimensions; got {data.ndim}")
    whole_rows = data.rechunk({1: -1}) if data.numblocks[1:] > (1,) else data
    return list(whole_rows.to_delayed(optimize_graph=False).ravel())


def _lengths(data: Any, parts: Sequence[Any]) -> list[Any]:
    from dask import delayed

    return list(data.chunks[0]) if _has_known_lengths(data) else list(map(delayed(len), parts))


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
