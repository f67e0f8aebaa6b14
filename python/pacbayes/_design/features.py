"""The features that a certified model reads, learnt on rows that the bound does not count."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pacbayes import _core
from pacbayes._base.archive import State
from pacbayes._base.arrays import LARGEST_INDEX, Columns, as_columns, as_floats, numbered
from pacbayes._base.blocks import arrays_of, is_sparse
from pacbayes._base.errors import LocatedError
from pacbayes._core.splitting import Split
from pacbayes._core.statistics import MAX_COLUMNS
from pacbayes._data.columns import Column
from pacbayes._data.sources import Batch, Source, is_dask
from pacbayes._data.splitting import Sample, sample_rows
from pacbayes._design.design import Design, Terms
from pacbayes._design.table_design import TableDesign

_CHUNK_ROWS = 8192
_PROBE_ROWS = 64
_MANY_ROWS = 1000


@dataclass(frozen=True, eq=False)
class Features(Design):
    """Blanks filled, some of the columns, and then a user's transformer. Any may be absent."""

    columns: NDArray[np.int64] | None = None
    transformer: Any = None
    reads_frames: bool = False
    filling: TableDesign | None = None

    def of(self, X: Columns) -> Columns:
        if self.filling is not None:
            X = self.filling.of(X)
        if self.columns is not None:
            X = X.take(self.columns)
        if self.transformer is not None:
            return _transform(self.transformer, X)
        return X if X.frame is None else as_columns(X.frame)

    @property
    def terms(self) -> Terms:
        return ()

    @property
    def rows_at_once(self) -> int:
        return LARGEST_INDEX if self.transformer is None else _CHUNK_ROWS

    def to_state(self) -> State:
        refuse_saving(self.transformer)
        return {"columns": self.columns}


def candidates(features: Any) -> list[Any]:
    """The transformers to choose among, where None stands for the columns as they are."""
    listed = list(features) if isinstance(features, list | tuple) else [features]
    if not listed:
        raise ValueError("features is an empty list: use None for the columns as they are")
    for item in listed:
        transforms = hasattr(item, "fit") and hasattr(item, "transform")
        if item is not None and (isinstance(item, type) or not transforms):
            raise ValueError(
                f"features must be a scikit-learn transformer, None or a list of them; got {item!r}"
            )
    return listed


def learn_features(
    choices: Sequence[Any], source: Source, width: int, seed: int, edge: float, most_rows: int
) -> list[Features]:
    """Learn each choice from rows whose keys are below `edge`, and from no others."""
    kept = Features()
    if learnt := list(source.learnt_columns):
        # A table's indicator columns were found by reading every row, the counted ones too.
        keep = np.ones(width, bool)
        keep[learnt] = source.reduce(partial(_are_set, learnt, seed, edge), np.logical_or)
        kept = Features(np.flatnonzero(keep))
    if (design := source.design) is not None and design.fillable:
        totals, counts = source.reduce(partial(_present_sums, design.fillable, seed, edge), np.add)
        names = [column.name for column, _ in design.fillable]
        fills = dict(zip(names, (totals / np.maximum(counts, 1)).tolist(), strict=True))
        kept = replace(kept, filling=replace(design, fills=fills))
    if all(choice is None for choice in choices):
        return [kept] * len(choices)
    rows = sample_rows(
        source if kept.columns is None and not kept.filling else kept.over(source), seed, most_rows
    )
    rows = rows.below(edge)
    kept = replace(kept, reads_frames=rows.X.frame is not None)
    fitted = (None if choice is None else _fitted(choice, rows, seed) for choice in choices)
    return [replace(kept, transformer=transformer) for transformer in fitted]


def _are_set(learnt: list[int], seed: int, edge: float, batch: Batch) -> Any:
    aside = Split(seed, batch.offset, (0.0, edge)).parts_of(batch.X.n_rows) == 0
    return batch.X.take(learnt).rows(aside).is_set()


def _present_sums(fillable: list[tuple[Column, int]], seed: int, edge: float, batch: Batch) -> Any:
    """The sum and the number of each column's values in the rows that are set aside."""
    aside = Split(seed, batch.offset, (0.0, edge)).parts_of(batch.X.n_rows) == 0
    X, found = batch.X.rows(aside), np.empty((2, len(fillable)))
    for k, (column, j) in enumerate(fillable):
        values, *blanks = np.array(
            X.take(range(j, j + column.width)).to_numpy().T, float, order="C"
        )
        # An infinity is left for the pass that can name its row.
        total = np.nan_to_num(values.sum(), posinf=0, neginf=0)
        found[:, k] = total, X.n_rows - np.count_nonzero(blanks)
    return found


def _fitted(candidate: Any, rows: Sample, seed: int) -> Any:
    from sklearn.base import clone

    if len(rows.y) == 0:
        raise ValueError("there are too few samples to set any aside for fitting `features`")
    fitted = clone(candidate, safe=False)
    if hasattr(fitted, "get_params"):
        state = int(np.random.default_rng([seed, 0xFEA7]).integers(2**32))
        unset = [
            name
            for name, value in fitted.get_params().items()
            if name.rpartition("__")[2] == "random_state" and value is None
        ]
        fitted.set_params(**dict.fromkeys(unset, state))
    few = rows.take(slice(_PROBE_ROWS))
    if len(rows.y) > _MANY_ROWS:
        _refuse_wide_output(clone(fitted, safe=False), few)
    try:
        fitted.fit(_native(rows.X), rows.y.copy())
    except Exception as error:
        error.add_note(f"`features` is fitted on the {len(rows.y)} rows that are set aside for it.")
        raise
    _require_row_by_row(fitted, few.X)
    return fitted


def _refuse_wide_output(spare: Any, few: Sample) -> None:
    """Try a spare copy on a few rows, since a pipeline expands all its rows while it is fitted."""
    try:
        with warnings.catch_warnings(action="ignore"):
            spare.fit(_native(few.X), few.y.copy())
            width = spare.transform(_native(few.X.rows(slice(2)))).shape[1]
    except Exception:
        return  # Many transformers need more rows. The real fit reports any other fault.
    _require_width(width)


def _require_width(width: int) -> None:
    if width >= MAX_COLUMNS:
        raise _TooWideError(
            f"`features` makes {width:,} columns; with the target, the limit is {MAX_COLUMNS:,}"
        )


class _TooWideError(ValueError):
    """Unlike a bad value, this need not wait for the pass that can name a row."""


def _require_row_by_row(fitted: Any, X: Columns) -> None:
    """Refuse lags, ranks, a batch's own scale and the like, which let a row see the others."""
    try:
        made = _transform(fitted, X)
    except _TooWideError:
        raise
    except ValueError:
        return  # The pass over all rows meets this too, and can name the right row.
    # A kernel map divides by the roots of eigenvalues, which go down to the rounding error.
    together, values = made.to_numpy(), arrays_of(made.side_by_side[0])[-1]
    sizes = np.abs(together).max(axis=0)
    slack = 1e-3 * sizes + 16 * np.sqrt(np.finfo(values.dtype).eps) * sizes.max()

    def agree(batches: Any) -> bool:
        try:
            with warnings.catch_warnings(action="ignore"):
                found = np.vstack([_transform(fitted, X.rows(rows)).to_numpy() for rows in batches])
            differences = np.abs(found - together[np.concatenate(batches)])
        except ValueError:
            return False
        # Rounding may depend on a row's place, and may tip a few rows over a threshold.
        share_moved = float((differences > slack).any(axis=1).mean())
        return found.shape[1] == len(slack) and share_moved <= 0.25

    shuffled = np.random.default_rng(0).integers(X.n_rows, size=X.n_rows)
    # Clipping at a batch's quantiles moves only its extremes, and filling only its blanks.
    extremes = np.concatenate([together.argmin(axis=0)[[0, -1]], together.argmax(axis=0)[[0, -1]]])
    blanks = np.flatnonzero(np.isnan(X._replace(blocks=numbered(X)).to_numpy()).any(axis=1))[:2]
    alone = (rows[:, None] for rows in (shuffled[:4], extremes, blanks) if len(rows))
    if not all(map(agree, ([shuffled], *alone))):
        raise ValueError(
            f"`features` must transform each row by itself, but {type(fitted).__name__} gave the "
            "same rows other values in another batch. Learn means and scales in its fit method; "
            "lags, ranks, row numbers and random noise cannot be certified"
        )


def _native(X: Columns) -> Any:
    """An array is a copy, since a transformer may work in place and the rows are read again."""
    return np.array(X.to_numpy(), dtype=np.float64) if X.frame is None else X.frame


def _transform(fitted: Any, X: Columns) -> Columns:
    """The features, which are finite. Sparse ones stay sparse."""
    result = fitted.transform(_native(X))
    _require_width(np.shape(result)[-1] if np.ndim(result) == 2 else 0)
    features = result if is_sparse(result) else as_floats(result, "features")
    if features.ndim != 2 or features.shape[0] != X.n_rows or features.shape[1] == 0:
        raise ValueError(
            f"`features` must give one row of numbers for each of the {X.n_rows} rows; "
            f"got shape {features.shape}"
        )
    made = as_columns(features, "features")
    try:
        _core.require_finite(made.blocks, "X")
    except LocatedError as error:
        problem, _, row, columns = error.args
        raise LocatedError(problem, "the output of `features`", row, columns) from None
    return made


def refuse_saving(fitted: Any) -> None:
    if fitted is not None:
        raise ValueError(
            f"this model holds an estimator of your own ({type(fitted).__name__}), which the "
            "pacbayes format cannot store without running code on load: save it with pickle"
        )


def intact(X: Any) -> Any:
    """A data frame as columns that keep it whole, text included. Anything else stays as it is."""
    if not hasattr(X, "columns") or not hasattr(X, "shape") or is_dask(X):
        return X
    labels, (n_rows, width) = tuple(X.columns), X.shape
    names = labels if all(isinstance(label, str) for label in labels) else None
    return Columns(np.empty((n_rows, 0)), n_rows, width, names, X)
