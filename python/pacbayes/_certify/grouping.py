"""Gives the rows of a source their groups."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pacbayes._certify.coding import coded, column_name, plain_label
from pacbayes._data.groups import hash_labels
from pacbayes._data.sources import Batch, MappedSource, Source, is_dask


class _Grouped(MappedSource):
    def __init__(self, source: Source, groups: NDArray[np.int64], name: str | None) -> None:
        super().__init__(source, partial(_with_groups, groups))
        self._name = name

    @property
    def group_column(self) -> str | None:
        return self._name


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
    n_rows = source.reduce(_n_rows, int.__add__) if dropped is None else len(dropped)
    if len(codes) != n_rows:
        after = " once incomplete rows are dropped" * bool(dropped is None and source.assumptions)
        raise ValueError(f"`groups` must have {n_rows} rows, as X has{after}; got {len(codes)}")
    codes = codes if dropped is None else codes[~dropped]
    hashes = hash_labels([plain_label(label) for label in column.levels])
    return _Grouped(source, hashes[codes], column_name(groups))


def _n_rows(batch: Batch) -> int:
    return batch.X.n_rows


def _with_groups(groups: NDArray[np.int64], batch: Batch) -> Batch:
    return batch._replace(groups=groups[batch.offset : batch.offset + batch.X.n_rows])
