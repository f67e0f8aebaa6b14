"""One interface to rows, whether they are in memory, in files or on a cluster."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from pacbayes._base.arrays import LARGEST_INDEX, Columns
from pacbayes._base.errors import locate

Result = TypeVar("Result")


class Batch(NamedTuple):
    """Consecutive rows. `offset` is the position of the first in the whole source."""

    X: Columns
    y: NDArray[Any]
    weights: NDArray[Any] | None = None
    offset: int = 0
    design: Any = None  # what made X of a table's columns, if anything did
    groups: NDArray[np.int64] | None = None  # a hash of each row's label, if rows share draws

    def in_pieces(self, most_rows: int) -> Iterator["Batch"]:
        """Views of consecutive rows, none of them empty."""
        for start in range(0, self.X.n_rows, most_rows):
            rows = slice(start, start + most_rows)
            weights, groups = (None if v is None else v[rows] for v in (self.weights, self.groups))
            X, y, offset = self.X.rows(rows), self.y[rows], self.offset + start
            yield self._replace(X=X, y=y, weights=weights, offset=offset, groups=groups)


class Source(ABC):
    """Rows that can be read again and again, always in the same order."""

    dropped: NDArray[np.bool_] | None = None  # of rows given in memory, those that were left out

    @property
    def learns_columns(self) -> bool:
        """Whether a row can add a column. The answer does not depend on which rows there are."""
        return False

    @property
    def learnt_columns(self) -> Sequence[int]:
        """The columns that exist only because some row has their level."""
        return ()

    @property
    def design(self) -> Any:
        """The TableDesign that made the rows of typed columns, or None. It may take a pass."""
        return None

    @property
    def classes(self) -> list[str] | None:
        """The target's labels, if y holds them as the codes 0, 1, ..."""
        return None

    @property
    def has_class_target(self) -> bool:
        """Whether there are `classes`, which is known before any row is read."""
        return False

    @property
    def assumptions(self) -> tuple[str, ...]:
        """What a certificate must say about how these rows were chosen."""
        return ()

    @property
    def group_column(self) -> str | None:
        """The name of the column that the batches' groups come from, if it has one."""
        return None

    @property
    def dependence_notes(self) -> tuple[str, ...]:
        """What suggests that these rows are not independent."""
        return ()

    def expect_passes(self) -> None:  # noqa: B027
        """Say that a first `sum` will not be the last pass, so that it keeps what it parses."""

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
        return only(fold(function, merge, self.batches()))

    def sum(
        self, function: Callable[[Batch], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        """As `reduce`, but in one pass, for work that does not depend on the rows' positions.

        A batch's offset may be wrong, and its design may have only that batch's levels.
        """
        return self.reduce(function, merge)


def fold(
    function: Callable[[Batch], Result],
    merge: Callable[[Result, Result], Result],
    batches: Iterable[Batch],
    origin: int = 0,
) -> list[Result]:
    """The merged results, in a list that is empty without batches. Errors count from `origin`."""
    results: list[Result] = []
    for batch in batches:
        with locate(batch.X.names, batch.offset - origin):
            results = merge_folds(merge, results, [function(batch)])
    return results


def merge_folds(
    merge: Callable[[Result, Result], Result], left: list[Result], right: list[Result]
) -> list[Result]:
    return [merge(left[0], right[0])] if left and right else left or right


def only(results: list[Result]) -> Result:
    if not results:
        raise ValueError("there are no rows to read")
    return results[0]


class ArraySource(Source):
    """Rows in memory, or mapped into it: one batch."""

    def __init__(self, batch: Batch) -> None:
        self.batch = batch

    def batches(self) -> Iterator[Batch]:
        yield self.batch


class MappedSource(Source):
    """Another source with `change` applied to each batch, wherever that batch is read.

    Batches are first cut to `most_rows`, so that what is made of each takes little memory.
    """

    def __init__(
        self, source: Source, change: Callable[[Batch], Batch], most_rows: int = LARGEST_INDEX
    ) -> None:
        self._source, self._pieces = source, partial(_changed_pieces, change, most_rows)
        self.dropped = source.dropped

    @property
    def design(self) -> Any:
        return self._source.design

    @property
    def learns_columns(self) -> bool:
        return self._source.learns_columns

    @property
    def learnt_columns(self) -> Sequence[int]:
        return self._source.learnt_columns

    @property
    def assumptions(self) -> tuple[str, ...]:
        return self._source.assumptions

    @property
    def group_column(self) -> str | None:
        return self._source.group_column

    def expect_passes(self) -> None:
        self._source.expect_passes()

    def batches(self) -> Iterator[Batch]:
        return itertools.chain.from_iterable(map(self._pieces, self._source.batches()))

    def reduce(
        self, function: Callable[[Batch], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        work = partial(_fold_pieces, function, merge, self._pieces)
        results: list[Result] = self._source.reduce(work, partial(merge_folds, merge))
        return only(results)


def _changed_pieces(
    change: Callable[[Batch], Batch], most_rows: int, batch: Batch
) -> Iterator[Batch]:
    for piece in batch.in_pieces(most_rows):
        with locate(offset=piece.offset - batch.offset):
            changed = change(piece)
        yield changed


def _fold_pieces(
    function: Callable[[Batch], Result],
    merge: Callable[[Result, Result], Result],
    pieces: Callable[[Batch], Iterator[Batch]],
    batch: Batch,
) -> list[Result]:
    return fold(function, merge, pieces(batch), batch.offset)


def is_dask(data: Any) -> bool:
    return type(data) is not np.ndarray and hasattr(data, "__dask_graph__")
