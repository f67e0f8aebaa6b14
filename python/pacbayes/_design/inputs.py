"""The arguments of `fit` as a source."""

from typing import Any

import numpy as np

from pacbayes._base.arrays import as_columns, as_targets, as_weights
from pacbayes._data.sources import ArraySource, Batch, Source, is_dask


def as_source(X: Any, y: Any, sample_weight: Any = None, *, labels: bool = False) -> Source:
    """The arguments of `fit` as a source. With `labels`, y keeps its type."""
    if isinstance(X, Source):
        if y is not None or sample_weight is not None:
            raise ValueError("a table carries its own target and weights: pass it alone")
        return X
    if is_dask(X):
        from pacbayes._data.dask import DaskSource

        return DaskSource(X, y, sample_weight)
    columns = as_columns(X)
    targets = np.asarray(y) if labels and y is not None else as_targets(y, columns.n_rows)
    if targets.shape[:1] != (columns.n_rows,):
        raise ValueError(f"y must have {columns.n_rows} rows, as X has; got shape {targets.shape}")
    return ArraySource(Batch(columns, targets, as_weights(sample_weight, columns.n_rows)))
