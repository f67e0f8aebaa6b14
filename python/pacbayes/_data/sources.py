"""One interface to rows, whether they are in memory, in files or on a cluster."""

import itertools
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from pacbayes._base.arrays import LARGEST_INDEX, Columns, as_columns, as_targets, as_weights
from pacbayes._base.errors import locate

if TYPE_CHECKING:
    from pacbayes._data.statistics import Statistics

Result = TypeVar("Result")


class Batch(NamedTuple):
    """Consecutive rows. `offset` is the position of the first in the whole source."""

    X: Columns
    y: NDArray[Any]
    weights: NDArray[Any] | None = None
    offset: int = 0

    def in_pieces(self, most_rows: int) -> Iterator["Batch"]:
        """Views of consecutive rows, none of them empty."""
        for start in range(0, self.X.n_rows, most_rows):
            rows = slice(start, start + most_rows)
            weights = None if self.weights is None else self.weights[rows]
            yield Batch(self.X.rows(rows), self.y[rows], weights, self.offset + start)


class RowSource(ABC):
    """Rows that can be read again and again, always in the same order."""

    @property
    def learns_columns(self) -> bool:
        """Whether a row can add a column. The answer does not depend on which rows there are."""
        return False

    @property
    def learnt_columns(self) -> Sequence[int]:
        """The columns that exist only because some row has their level."""
        return ()

    @property
    def has_class_target(self) -> bool:
        """Whether y holds codes of labels that the source knows."""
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
        from pacbayes._data.statistics import statistics_of_batch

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
    """Another source with `change` applied to each batch, wherever that batch is read.

    Batches are first cut to `most_rows`, so that what is made of each takes little memory.
    """

    def __init__(
        self, source: RowSource, change: Callable[[Batch], Batch], most_rows: int = LARGEST_INDEX
    ) -> None:
        self._source, self._pieces = source, partial(_changed_pieces, change, most_rows)

    @property
    def learns_columns(self) -> bool:
        return self._source.learns_columns

    @property
    def learnt_columns(self) -> Sequence[int]:
        return self._source.learnt_columns

    @property
    def assumptions(self) -> tuple[str, ...]:
        return self._source.assumptions

    def batches(self) -> Iterator[Batch]:
        return itertools.chain.from_iterable(map(self._pieces, self._source.batches()))

    def reduce(
        self, function: Callable[[Batch], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        # An empty batch has no pieces to give `function`, hence lists of at most one result.
        join = partial(_merge_lists, merge)
        results: list[Result]
        results = self._source.reduce(partial(_reduce_pieces, self._pieces, function, join), join)
        if not results:
            raise ValueError("there are no rows to read")
        return results[0]


def _changed_pieces(
    change: Callable[[Batch], Batch], most_rows: int, batch: Batch
) -> Iterator[Batch]:
    for piece in batch.in_pieces(most_rows):
        with locate(offset=piece.offset - batch.offset):
            changed = change(piece)
        yield changed


def _reduce_pieces(
    pieces: Callable[[Batch], Iterator[Batch]],
    function: Callable[[Batch], Result],
    join: Callable[[list[Result], list[Result]], list[Result]],
    batch: Batch,
) -> list[Result]:
    results: list[Result] = []
    for piece in pieces(batch):
        with locate(piece.X.names, piece.offset - batch.offset):
            results = join(results, [function(piece)])
    return results


def _merge_lists(
    merge: Callable[[Result, Result], Result], left: list[Result], right: list[Result]
) -> list[Result]:
    return [merge(left[0], right[0])] if left and right else left or right


def is_dask(data: Any) -> bool:
    return type(data) is not np.ndarray and hasattr(data, "__dask_graph__")


def as_source(X: Any, y: Any, sample_weight: Any = None, *, labels: bool = False) -> RowSource:
    """The arguments of `fit` as a source. With `labels`, y keeps its type."""
    if isinstance(X, RowSource):
        if y is not None or sample_weight is not None:
            raise ValueError("a table carries its own target and weights: pass it alone")
        return X
    if is_dask(X):
        from pacbayes._data import dask as _dask

        return _dask.as_source(X, y, sample_weight)
    columns = as_columns(X)
    targets = np.asarray(y) if labels and y is not None else as_targets(y, columns.n_rows)
    if targets.shape[:1] != (columns.n_rows,):
        raise ValueError(f"y must have {columns.n_rows} rows, as X has; got shape {targets.shape}")
    return ArraySource(Batch(columns, targets, as_weights(sample_weight, columns.n_rows)))
