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
from pacbayes._base.arrays import LARGEST_INDEX, Columns, as_columns, as_floats
from pacbayes._base.blocks import arrays_of, is_sparse
from pacbayes._base.errors import LocatedError
from pacbayes._core.statistics import MAX_COLUMNS
from pacbayes._data.columns import Column
from pacbayes._data.frames import has_only_numbers
from pacbayes._data.sources import Batch, Source, is_dask
from pacbayes._data.splitting import Sample, sample_rows, split_of
from pacbayes._design.design import Design, Terms
from pacbayes._design.inputs import as_source
from pacbayes._design.table_design import TableDesign
from pacbayes._design.user_code import (
    PROBE_ROWS,
    fit_on,
    is_row_by_row,
    mixes_rows,
    native,
    refuse_saving,
    seeded_copy,
)

_CHUNK_ROWS = 8192
_MANY_ROWS = 1000


@dataclass(frozen=True, eq=False)
class Features(Design):
    """Blanks filled, some of the columns, and then a user's transformer. Any may be absent."""

    columns: NDArray[np.int64] | None = None
    transformer: Any = None
    reads_frames: bool = False
    filling: TableDesign | None = None
    passes_frames: bool = False  # to a user's estimator, if there is no transformer

    def of(self, X: Columns) -> Columns:
        if self.filling is not None:
            X = self.filling.of(X)
        if self.columns is not None:
            X = X.take(self.columns)
        if self.transformer is not None:
            return _transform(self.transformer, X)
        return X if X.frame is None or self.passes_frames else as_columns(X.frame)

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
    choices: Sequence[Any],
    source: Source,
    width: int,
    seed: int,
    edge: float,
    most_rows: int,
    *,
    classes: bool,
    passes_frames: bool = False,
) -> list[Features]:
    """Learn each choice from rows whose keys are below `edge`, and from no others."""
    kept = Features(passes_frames=passes_frames)
    if learnt := list(source.learnt_columns):
        # A table's indicator columns were found by reading every row, the counted ones too.
        keep = np.ones(width, bool)
        keep[learnt] = source.reduce(partial(_are_set, learnt, seed, edge), np.logical_or)
        kept = replace(kept, columns=np.flatnonzero(keep))
    if (design := source.design) is not None and design.fillable:
        totals, counts = source.reduce(partial(_present_sums, design.fillable, seed, edge), np.add)
        names = [column.name for column, _ in design.fillable]
        fills = dict(zip(names, (totals / np.maximum(counts, 1)).tolist(), strict=True))
        kept = replace(kept, filling=replace(design, fills=fills))
    if all(choice is None for choice in choices):
        return [kept] * len(choices)
    source = source if kept.columns is None and not kept.filling else kept.over(source)
    rows = sample_rows(source, seed, most_rows).below(edge)
    rows = rows._replace(y=rows.y.astype(np.int64)) if classes else rows
    frame = rows.X.frame
    kept = replace(kept, reads_frames=frame is not None)

    def learnt_as(choice: Any) -> Features:
        if choice is not None:
            return replace(kept, transformer=_fitted(choice, rows, seed, source))
        if frame is None or passes_frames or has_only_numbers(frame):
            return kept
        # The transformers needed the frame whole, so its levels are learnt only now.
        with warnings.catch_warnings(action="ignore"):  # a blank is refused where it can be named
            design = as_source(frame, rows.y, incomplete="drop").design
        return Features(filling=replace(design, fills={}))

    return [learnt_as(choice) for choice in choices]


def _are_set(learnt: list[int], seed: int, edge: float, batch: Batch) -> Any:
    aside = split_of(batch, seed, (0.0, edge)).parts_of(batch.X.n_rows) == 0
    return batch.X.take(learnt).rows(aside).is_set()


def _present_sums(fillable: list[tuple[Column, int]], seed: int, edge: float, batch: Batch) -> Any:
    """The sum and the number of each column's values in the rows that are set aside."""
    aside = split_of(batch, seed, (0.0, edge)).parts_of(batch.X.n_rows) == 0
    X, found = batch.X.rows(aside), np.empty((2, len(fillable)))
    for k, (column, j) in enumerate(fillable):
        values, *blanks = np.array(
            X.take(range(j, j + column.width)).to_numpy().T, float, order="C"
        )
        # An infinity is left for the pass that can name its row.
        total = np.nan_to_num(values.sum(), posinf=0, neginf=0)
        found[:, k] = total, X.n_rows - np.count_nonzero(blanks)
    return found


def _fitted(candidate: Any, rows: Sample, seed: int, source: Source) -> Any:
    fitted, few = seeded_copy(candidate, seed), rows.take(slice(PROBE_ROWS))
    if len(rows.y) > _MANY_ROWS:
        _refuse_wide_output(seeded_copy(candidate, seed), few)
    fit_on(fitted, rows.X, rows.y, "features")
    try:
        if is_row_by_row(lambda X: _in_own_precision(_transform(fitted, X)), few.X):
            return fitted
    except _TooWideError:
        raise
    except ValueError:
        # A bad row fails among all rows too, where it can be named. If not, its batch was to blame.
        Features(transformer=fitted).over(source).reduce(len, max)
    raise mixes_rows("features", fitted)


def _in_own_precision(X: Columns) -> NDArray[Any]:
    return X.to_numpy().astype(arrays_of(X.side_by_side[0])[-1].dtype)


def _refuse_wide_output(spare: Any, few: Sample) -> None:
    """Try a spare copy on a few rows, since a pipeline expands all its rows while it is fitted."""
    try:
        with warnings.catch_warnings(action="ignore"):
            spare.fit(native(few.X), few.y.copy())
            width = spare.transform(native(few.X.rows(slice(2)))).shape[1]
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


def _transform(fitted: Any, X: Columns) -> Columns:
    """The features, which are finite. Sparse ones stay sparse."""
    result = fitted.transform(native(X))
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


def intact(X: Any) -> Any:
    """A data frame as columns that keep it whole, text included. Anything else stays as it is."""
    if not hasattr(X, "columns") or not hasattr(X, "shape") or is_dask(X):
        return X
    labels, (n_rows, width) = tuple(X.columns), X.shape
    names = labels if all(isinstance(label, str) for label in labels) else None
    return Columns(np.empty((n_rows, 0)), n_rows, width, names, X)
