"""One interface to rows, whether they are in memory, in files or on a cluster."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from pacbayes._arrays import Columns, as_columns, as_targets, as_weights
from pacbayes._errors import locate

if TYPE_CHECKING:
    from pacbayes._statistics import Statistics

Result = TypeVar("Result")


class Batch(NamedTuple):
    """Consecutive rows. `offset` is the position of the first in the whole source."""

    X: Columns
    y: NDArray[Any]
    weights: NDArray[Any] | None = None
    offset: int = 0


class RowSource(ABC):
    """Rows that can be read again and again, always in the same order."""

    @property
    def learns_columns(self) -> bool:
        """Whether a row can add a column. The answer does not depend on which rows there are."""
        return False

    @property
    def assumptions(self) -> tuple[str, ...]:
        """What a certificate must say about how these rows were chosen."""
        return ()

    @abstractmethod
    def batches(self) -> Iterator[Batch]:
        """Every batch, in order, in this process."""

    def reduce(
        self, function: Callable[[Batch], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        """Apply `function` to every batch and merge the results, earlier rows on the left.

        A source may do so in other processes and in any tree: both must pickle, and `merge` must
        be associative.
        """
        results: list[Result] = []
        for batch in self.batches():
            with locate(batch.X.names, batch.offset):
                result = function(batch)
            results = [merge(results[0], result) if results else result]
        if not results:
            raise ValueError("there are no rows to read")
        return results[0]

    def statistics(self, *, precision: str = "auto", n_threads: int | None = None) -> "Statistics":
        """The statistics of all the rows."""
        from pacbayes._statistics import statistics_of_batch

        gather = partial(statistics_of_batch, precision=precision, n_threads=n_threads)
        total: Statistics = self.reduce(gather, operator.add)
        return total


class ArraySource(RowSource):
    """Rows in memory, or mapped into it: one batch."""

    def __init__(self, batch: Batch) -> None:
        self.batch = batch

    def batches(self) -> Iterator[Batch]:
        yield self.batch


class MappedSource(RowSource):
    """Another source with `change` applied to each batch, wherever that batch is read."""

    def __init__(self, source: RowSource, change: Callable[[Batch], Batch]) -> None:
        self._source, self._change = source, change

    def batches(self) -> Iterator[Batch]:
        return map(self._change, self._source.batches())

    def reduce(
        self, function: Callable[[Batch], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        return self._source.reduce(partial(_composed, function, self._change), merge)


def _composed(
    outer: Callable[[Batch], Result], inner: Callable[[Batch], Batch], batch: Batch
) -> Result:
    return outer(inner(batch))


def is_dask(data: Any) -> bool:
    return type(data) is not np.ndarray and hasattr(data, "__dask_graph__")


def as_source(X: Any, y: Any, sample_weight: Any = None, *, labels: bool = False) -> RowSource:
    """The arguments of `fit` as a source. With `labels`, y keeps its type."""
    if isinstance(X, RowSource):
        if y is not None or sample_weight is not None:
            raise ValueError("a table carries its own target and weights: pass it alone")
        return X
    if is_dask(X):
        from pacbayes import _dask

        return _dask.as_source(X, y, sample_weight)
    columns = as_columns(X)
    targets = np.asarray(y) if labels and y is not None else as_targets(y, columns.n_rows)
    if targets.shape[:1] != (columns.n_rows,):
        raise ValueError(f"y must have {columns.n_rows} rows, as X has; got shape {targets.shape}")
    return ArraySource(Batch(columns, targets, as_weights(sample_weight, columns.n_rows)))
