"""Gives the rows of a source their groups."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pacbayes._certify.coding import coded, column_name, plain_label
from pacbayes._data.groups import hash_labels
from pacbayes._data.sources import Batch, MappedSource, Result, Source, is_dask


class _Grouped(MappedSource):
    """A pass checks the number of labels as it goes, so that none is spent on counting rows."""

    def __init__(self, source: Source, groups: NDArray[np.int64], name: str | None) -> None:
        super().__init__(source, partial(_with_groups, groups))
        self._name, self._n_labels = name, len(groups)

    @property
    def group_column(self) -> str | None:
        return self._name

    def batches(self) -> Iterator[Batch]:
        n_rows = 0
        for batch in super().batches():
            n_rows += batch.X.n_rows
            yield batch
        _require_labels(self._n_labels, n_rows, bool(self.assumptions))

    def reduce(
        self, function: Callable[[Batch], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        found: tuple[Result, int] = super().reduce(
            partial(_counted, function), partial(_added, merge)
        )
        _require_labels(self._n_labels, found[1], bool(self.assumptions))
        return found[0]


def with_groups(source: Source, groups: Any) -> Source:
    """`groups` is None, or a label for each row."""
    if groups is None:
        return source
    if isinstance(groups, str) or source.group_column is not None:
        raise ValueError(
            "`groups` takes a label for each row, such as frame['customer']. A table's column is "
            "named in read_table(groups=...), and then not here"
        )
    column = coded(groups.compute() if is_dask(groups) else groups, "groups")
    dropped, codes = source.dropped, column.codes
    if dropped is not None:
        _require_labels(len(codes), len(dropped), after_dropping=False)
        codes = codes[~dropped]
    hashes = hash_labels([plain_label(label) for label in column.levels])
    return _Grouped(source, hashes[codes], column_name(groups))


def _require_labels(n_labels: int, n_rows: int, after_dropping: bool) -> None:
    if n_labels != n_rows:
        after = " once incomplete rows are dropped" * after_dropping
        raise ValueError(f"`groups` must have {n_rows} rows, as X has{after}; got {n_labels}")


def _counted(function: Callable[[Batch], Result], batch: Batch) -> tuple[Result, int]:
    return function(batch), batch.X.n_rows


def _added(
    merge: Callable[[Result, Result], Result], left: tuple[Result, int], right: tuple[Result, int]
) -> tuple[Result, int]:
    return merge(left[0], right[0]), left[1] + right[1]


def _with_groups(groups: NDArray[np.int64], batch: Batch) -> Batch:
    """Labels that run out are padded, so that the pass can end and say how many it needed."""
    own = groups[batch.offset : batch.offset + batch.X.n_rows]
    return batch._replace(groups=np.resize(own, batch.X.n_rows))
