"""A table without the indicator columns that some chosen rows never set.

Certificates use it so that no feature owes its existence to a row that the bound counts.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pacbayes._base.arrays import Columns
from pacbayes._data.sources import Batch, MappedSource, RowSource

RowPicker = Callable[[int, int], NDArray[Any]]


def restrict(
    source: RowSource, n_features: int, learnt: list[int], rows: RowPicker
) -> tuple[RowSource, NDArray[np.intp]]:
    """Drop the `learnt` columns that are zero on all picked rows; return the kept ones too.

    The batches must hold one array for each column, as a table's do.
    """
    keep = np.ones(n_features, bool)
    if learnt:
        keep[learnt] = source.reduce(partial(_are_set, learnt, rows), np.logical_or)
    kept = np.flatnonzero(keep)
    narrowed = MappedSource(source, partial(_narrowed, kept.tolist()))
    return (source if keep.all() else narrowed), kept


def _are_set(learnt: list[int], rows: RowPicker, batch: Batch) -> Any:
    picked = rows(batch.offset, batch.X.n_rows)
    return _narrowed(learnt, batch).X.rows(picked).to_numpy().any(axis=0)


def _narrowed(kept: list[int], batch: Batch) -> Batch:
    n_rows = batch.X.n_rows
    X = tuple(batch.X.blocks[index] for index in kept) or np.empty((n_rows, 0))
    names = batch.X.names and tuple(batch.X.names[index] for index in kept)
    return batch._replace(X=Columns(X, n_rows, len(kept), names))
