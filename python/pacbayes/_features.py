"""Applies the transformers given as `features=`, fitted on rows that the bound does not count."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pacbayes import _core
from pacbayes._arrays import Columns, as_columns, as_floats, frame_values
from pacbayes._core.statistics import MAX_COLUMNS
from pacbayes._errors import LocatedError, locate
from pacbayes._sources import ArraySource, Batch, Result, RowSource, is_dask
from pacbayes._splitting import Sample

_CHUNK_ROWS = 8192
_PROBE_ROWS = 64
_MANY_ROWS = 1000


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


def fit_features(candidate: Any, X: Any, y: NDArray[Any], seed: int) -> Any:
    """A fitted copy. The rows must be uncounted ones, in key order."""
    if candidate is None:
        return None
    from sklearn.base import clone

    if len(y) == 0:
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
    if len(y) > _MANY_ROWS:
        _refuse_wide_output(clone(fitted, safe=False), _take(X, slice(_PROBE_ROWS)), y)
    try:
        fitted.fit(X.copy() if isinstance(X, np.ndarray) else X, y.copy())
    except Exception as error:
        error.add_note(f"`features` is fitted on the {len(y)} rows that are set aside for it.")
        raise
    _require_row_by_row(fitted, _take(X, slice(_PROBE_ROWS)))
    return fitted


def _refuse_wide_output(spare: Any, X: Any, y: NDArray[Any]) -> None:
    """Try a spare copy on a few rows, since a pipeline expands all its rows while it is fitted."""
    try:
        with warnings.catch_warnings(action="ignore"):
            spare.fit(X.copy() if isinstance(X, np.ndarray) else X, y[: len(X)].copy())
            width = spare.transform(_take(X, np.arange(2))).shape[1]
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


def _require_row_by_row(fitted: Any, X: Any) -> None:
    """Refuse lags, ranks, a batch's own scale and the like, which let a row see the others."""
    try:
        together = transform(fitted, X)
    except _TooWideError:
        raise
    except ValueError:
        return  # The pass over all rows meets this too, and can name the right row.
    # A kernel map divides by the roots of eigenvalues, which go down to the rounding error.
    sizes = np.abs(together).max(axis=0)
    slack = 1e-3 * sizes + 16 * np.sqrt(np.finfo(together.dtype).eps) * sizes.max()

    def agree(batches: Any) -> bool:
        try:
            with warnings.catch_warnings(action="ignore"):
                found = np.vstack([transform(fitted, _take(X, rows)) for rows in batches])
            differences = np.abs(found - together[np.concatenate(batches)])
        except ValueError:
            return False
        # Rounding may depend on a row's place, and may tip a few rows over a threshold.
        share_moved = float((differences > slack).any(axis=1).mean())
        return found.shape[1] == len(slack) and share_moved <= 0.25

    shuffled = np.random.default_rng(0).integers(len(X), size=len(X))
    # Clipping at a batch's quantiles moves only its extremes, and filling only its blanks.
    extremes = np.concatenate([together.argmin(axis=0)[[0, -1]], together.argmax(axis=0)[[0, -1]]])
    blanks = np.flatnonzero(np.isnan(_numbered(X).to_numpy()).any(axis=1))[:2]
    alone = (rows[:, None] for rows in (shuffled[:4], extremes, blanks) if len(rows))
    if not all(map(agree, ([shuffled], *alone))):
        raise ValueError(
            f"`features` must transform each row by itself, but {type(fitted).__name__} gave the "
            "same rows other values in another batch. Learn means and scales in its fit method; "
            "lags, ranks, row numbers and random noise cannot be certified"
        )


def transform(fitted: Any, X: Any) -> NDArray[Any]:
    """The features of an array, `Columns` or frame, dense and finite."""
    if fitted is None:
        return as_columns(X).to_numpy()
    if isinstance(X, Columns | np.ndarray):
        # A copy, since a transformer may work in place and the rows are read again.
        X = np.array(X.to_numpy() if isinstance(X, Columns) else X, dtype=np.float64)
    result = fitted.transform(X)
    _require_width(np.shape(result)[-1] if np.ndim(result) == 2 else 0)
    features = as_floats(result.toarray() if hasattr(result, "toarray") else result, "features")
    if features.ndim != 2 or len(features) != len(X) or features.shape[1] == 0:
        raise ValueError(
            f"`features` must give one row of numbers for each of the {len(X)} rows; "
            f"got shape {features.shape}"
        )
    try:
        _core.require_finite(features, "X")
    except LocatedError as error:
        problem, _, row, columns = error.args
        raise LocatedError(problem, "the output of `features`", row, columns) from None
    return features


def transformed_chunks(fitted: Any, X: Any) -> Iterator[tuple[int, Columns]]:
    """The first row and the features of each piece of X, so that memory stays bounded."""
    if fitted is None:
        yield 0, as_columns(X)
        return
    for start in range(0, X.n_rows if isinstance(X, Columns) else len(X), _CHUNK_ROWS):
        with locate(offset=start):
            features = transform(fitted, _take(X, slice(start, start + _CHUNK_ROWS)))
        yield start, as_columns(features)


def transformed(source: RowSource, fitted: Any) -> RowSource:
    """The same rows at the same offsets, with features in place of columns."""
    if fitted is None and not isinstance(source, FrameSource):
        return source
    return _TransformedSource(source, fitted)


def refuse_saving(fitted: Any) -> None:
    if fitted is not None:
        raise ValueError(
            f"this model holds an estimator of your own ({type(fitted).__name__}), which the "
            "pacbayes format cannot store without running code on load: save it with pickle"
        )


def take_columns(X: Columns, kept: NDArray[np.int64]) -> Columns:
    """A view of some of the columns."""
    if len(kept) == 0:
        return as_columns(np.empty((X.n_rows, 0)))
    separate = X.blocks if isinstance(X.blocks, tuple) else X.blocks.T
    names = None if X.names is None else tuple(X.names[j] for j in kept)
    return Columns(tuple(separate[j] for j in kept), X.n_rows, len(kept), names)


def is_frame(X: Any) -> bool:
    return hasattr(X, "columns") and hasattr(X, "shape") and not is_dask(X)


def frame_names(frame: Any) -> tuple[str, ...] | None:
    names = tuple(frame.columns)
    return names if all(isinstance(name, str) for name in names) else None


class FrameSource(RowSource):
    """A data frame that reaches `features` as it is, with its names and its text columns.

    Its batch has no columns: read it through `transformed` and `original_rows`.
    """

    def __init__(self, frame: Any, y: NDArray[Any]) -> None:
        self.frame = frame
        self.y = y
        self.n_rows = len(y)

    def batches(self) -> Iterator[Batch]:
        yield Batch(as_columns(np.empty((self.n_rows, 0))), self.y)


def in_numbers(source: RowSource) -> RowSource:
    """The same rows, for a digest: a frame's cells that are not numbers become their ranks."""
    if not isinstance(source, FrameSource):
        return source
    return ArraySource(Batch(_numbered(source.frame), source.y))


def _numbered(X: Any) -> Columns:
    if (found := frame_values(X)) is None:
        return as_columns(X)
    blocks = tuple(
        as_floats(v if v.dtype.kind in "biuf" else np.unique_inverse(v.astype(str))[1], "X")
        for v in map(np.asarray, found[1])
    )
    return Columns(blocks, len(X), len(blocks))


def original_rows(source: RowSource, sample: Sample) -> Any:
    """The sample's X, as `features` expects it."""
    return _take(source.frame, sample.positions) if isinstance(source, FrameSource) else sample.X


class _TransformedSource(RowSource):
    def __init__(self, source: RowSource, fitted: Any) -> None:
        self._source = source
        frame = source.frame if isinstance(source, FrameSource) else None
        self._chunks = partial(_transformed_batches, fitted, frame)

    def batches(self) -> Iterator[Batch]:
        for batch in self._source.batches():
            yield from self._chunks(batch)

    def reduce(
        self, function: Callable[[Batch], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        # An empty batch has no features to give `function`, hence lists of at most one result.
        join = partial(_merge_lists, merge)
        results: list[Result]
        results = self._source.reduce(partial(_reduce_chunks, self._chunks, function, join), join)
        if not results:
            raise ValueError("there are no rows to read")
        return results[0]


def _transformed_batches(fitted: Any, frame: Any, batch: Batch) -> Iterator[Batch]:
    for start, features in transformed_chunks(fitted, batch.X if frame is None else frame):
        rows = slice(start, start + features.n_rows)
        weights = None if batch.weights is None else batch.weights[rows]
        yield Batch(features, batch.y[rows], weights, batch.offset + start)


def _reduce_chunks(
    chunks: Callable[[Batch], Iterator[Batch]],
    function: Callable[[Batch], Result],
    join: Callable[[list[Result], list[Result]], list[Result]],
    batch: Batch,
) -> list[Result]:
    results: list[Result] = []
    for chunk in chunks(batch):
        with locate(chunk.X.names, chunk.offset - batch.offset):
            results = join(results, [function(chunk)])
    return results


def _merge_lists(
    merge: Callable[[Result, Result], Result], left: list[Result], right: list[Result]
) -> list[Result]:
    return [merge(left[0], right[0])] if left and right else left or right


def _take(X: Any, which: slice | NDArray[np.int64]) -> Any:
    if isinstance(X, Columns):
        return X.rows(which)
    if hasattr(X, "iloc"):
        # The index is the position in the file, which tells of the target if the file is sorted.
        return X.iloc[which].reset_index(drop=True)
    if isinstance(X, np.ndarray):
        return X[which]
    import narwhals

    return narwhals.from_native(X, eager_only=True)[which].to_native()
