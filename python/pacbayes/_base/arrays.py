"""Turns users' arrays and data frames into what the core can view without a copy."""

import math
import numbers
from collections.abc import Sequence
from os import PathLike
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pacbayes import _core
from pacbayes._base.blocks import (
    Block,
    Compact,
    SparseRows,
    filled_columns,
    is_sparse,
    some_columns,
    stacked,
    width_of,
)
from pacbayes._base.errors import NoFeaturesError

FloatArray: TypeAlias = NDArray[np.float64]
# What the core takes as rows: a float32 or float64 array, or several blocks side by side.
Blocks: TypeAlias = NDArray[Any] | tuple[Block, ...]

LARGEST_INDEX = 2**62
_NOT_A_PATH = (
    "for a file, fit to pacbayes.read_table(path, target), and predict from that table's "
    "encoding.transform(path)"
)
_VIEWABLE = (np.dtype(np.float64), np.dtype(np.float32))


class Columns(NamedTuple):
    """A table of floats: one two-dimensional array, or blocks side by side.

    A compact block counts, and is named, as the columns that it would expand to.
    """

    blocks: Blocks
    n_rows: int
    n_columns: int
    names: tuple[str, ...] | None = None
    # A user's frame that is kept intact for their transformer. `blocks` then has no columns.
    frame: Any = None

    @classmethod
    def of(cls, blocks: Sequence[Block], names: Sequence[str] | None = None) -> "Columns":
        """One or more blocks side by side."""
        width = sum(map(width_of, blocks))
        return cls(tuple(blocks), len(blocks[0]), width, None if names is None else tuple(names))

    @property
    def is_compact(self) -> bool:
        return isinstance(self.blocks, tuple) and any(isinstance(b, Compact) for b in self.blocks)

    @property
    def side_by_side(self) -> tuple[Block, ...]:
        return self.blocks if isinstance(self.blocks, tuple) else (self.blocks,)

    def take(self, kept: Sequence[int] | NDArray[np.int64]) -> "Columns":
        """Some of the columns, in increasing order. Dense ones are views."""
        index, first, blocks = np.asarray(kept, np.int64), 0, []
        for block in self.side_by_side:
            end = first + width_of(block)
            blocks += some_columns(
                block, index[slice(*np.searchsorted(index, [first, end]))] - first
            )
            first = end
        names = None if self.names is None else [self.names[j] for j in index]
        return Columns.of(blocks, names) if blocks else as_columns(np.empty((self.n_rows, 0)))

    def is_set(self) -> NDArray[np.bool_]:
        """Whether each column has a value other than zero."""
        return np.concatenate([filled_columns(block) for block in self.side_by_side])

    def stacked(self, other: "Columns") -> "Columns":
        """These rows and then the other's, as a copy. It is compact if both are, in one way."""
        mine, theirs = ([(type(b), b.shape[1:]) for b in X.side_by_side] for X in (self, other))
        blocks: Blocks
        if self.is_compact and mine == theirs:
            blocks = tuple(map(stacked, self.side_by_side, other.side_by_side))
        else:
            blocks = np.concatenate([self.to_numpy(), other.to_numpy()])
        return self._replace(blocks=blocks, n_rows=self.n_rows + other.n_rows)

    def rows(self, which: slice | NDArray[Any]) -> "Columns":
        """The rows of a slice (a view), or of an index or mask (a copy)."""
        if isinstance(self.blocks, tuple):
            blocks = tuple(block[which] for block in self.blocks)
            return self._replace(blocks=blocks, n_rows=len(blocks[0]))
        block = self.blocks[which]
        frame = None if self.frame is None else _frame_rows(self.frame, which)
        return self._replace(blocks=block, n_rows=len(block), frame=frame)

    def to_numpy(self) -> NDArray[Any]:
        """One two-dimensional array, which is a copy if the columns are separate or compact."""
        if not isinstance(self.blocks, tuple):
            return self.blocks
        dense = [block for block in self.blocks if isinstance(block, np.ndarray)]
        return _core.expanded(self.blocks) if self.is_compact else np.column_stack(dense)


def stacked_rows(pieces: Sequence[Columns]) -> Columns:
    """The rows of one or more pieces. They are joined in pairs, so that no row is copied often."""
    half = len(pieces) // 2
    return stacked_rows(pieces[:half]).stacked(stacked_rows(pieces[half:])) if half else pieces[0]


def _frame_rows(frame: Any, which: slice | NDArray[Any]) -> Any:
    if not isinstance(which, slice) and which.dtype == bool:
        which = np.flatnonzero(which)
    if hasattr(frame, "iloc"):
        # The index is the position in the file, which tells of the target if the file is sorted.
        return frame.iloc[which].reset_index(drop=True)
    import narwhals

    return narwhals.from_native(frame, eager_only=True)[which].to_native()


def as_floats(data: Any, name: str) -> NDArray[Any]:
    """An array of float32 or float64 in any layout; only other types are copied."""
    if type(data) is np.ndarray and data.dtype in _VIEWABLE:
        return data
    if is_sparse(data):
        raise TypeError(f"{name} is sparse, which is not supported: pass {name}.toarray()")
    if hasattr(type(data), "get_columns") and data.width:
        # polars joins its columns on threads, for which a forked child would wait for ever.
        data = np.column_stack([column.to_numpy() for column in data.get_columns()])
    if isinstance(data, np.ma.MaskedArray):
        data = np.ma.filled(data.astype(np.float64), np.nan)
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise ValueError(f"{name} is not a rectangular array of numbers: {error}") from None
    if array.dtype in _VIEWABLE:
        return array
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} has type {array.dtype}")
    if array.dtype.kind in "MmV":
        raise ValueError(f"{name} must hold numbers; got {array.dtype}")
    try:
        return array.astype(np.float64)
    except (ValueError, TypeError) as error:
        cause = _NOT_A_PATH if name == "X" and isinstance(data, str | PathLike) else error
        raise type(error)(f"{name} must hold numbers: {cause}") from None


def frame_values(data: Any) -> tuple[list[Any], list[NDArray[Any]]] | None:
    """The labels and the columns of a data frame, or None if it is not one."""
    if isinstance(data, np.ndarray) or not hasattr(data, "columns"):
        return None
    if hasattr(data, "iloc"):
        # pandas allows repeated names and names that are not text, which narwhals refuses.
        labels = list(data.columns)
        values = [_pandas_values(series) for _, series in data.items()]
    else:
        import narwhals

        frame = narwhals.from_native(data, eager_only=True, pass_through=True)
        if not isinstance(frame, narwhals.DataFrame):
            return None
        labels = frame.columns
        values = [series.to_numpy() for series in frame.iter_columns()]
    return labels, values


def _frame_columns(data: Any, name: str) -> Columns | None:
    if (found := frame_values(data)) is None:
        return None
    labels, values = found
    if not labels:
        return Columns(np.empty((len(data), 0)), len(data), 0)
    blocks = tuple(
        as_floats(column, f"{name}, column {label!r},")
        for label, column in zip(labels, values, strict=True)
    )
    named = all(isinstance(label, str) for label in labels)
    return Columns(blocks, len(blocks[0]), len(blocks), tuple(map(str, labels)) if named else None)


def numbered(X: Columns) -> Blocks:
    """The values, with an intact frame's cells that are not numbers replaced by their ranks."""
    if (found := frame_values(X.frame)) is None or not found[0]:
        return X.blocks
    return tuple(
        as_floats(v if v.dtype.kind in "biuf" else np.unique_inverse(v.astype(str))[1], "X")
        for v in map(np.asarray, found[1])
    )


def _pandas_values(series: Any) -> Any:
    if isinstance(series.dtype, np.dtype) or series.dtype.kind not in "biuf":
        return series.to_numpy()
    return series.to_numpy(dtype=np.float64, na_value=np.nan)


def as_columns(data: Any, name: str = "X") -> Columns:
    """View an array, a sparse matrix or a frame. The core finds NaN as it reads, not this."""
    if type(data) is np.ndarray and data.ndim == 2:
        return Columns(as_floats(data, name), *data.shape)
    if isinstance(data, Columns):
        return data
    if is_sparse(data):
        return Columns.of([SparseRows.of(data, name)])
    if (columns := _frame_columns(data, name)) is not None:
        return columns
    array = as_floats(data, name)
    if array.ndim != 2:
        raise ValueError(
            f"{name} must have two dimensions, rows by columns; got shape {array.shape}. "
            "Reshape your data with reshape(-1, 1) for one column or reshape(1, -1) for one row"
        )
    return Columns(array, *array.shape)


def as_targets(y: Any, n_rows: int) -> NDArray[Any]:
    """Numeric targets, of one dimension or two."""
    if y is None:
        raise ValueError("fitting requires y to be passed, but the target y is None")
    array = as_floats(y, "y")
    if array.ndim not in (1, 2) or len(array) != n_rows or 0 in array.shape[1:]:
        raise ValueError(
            f"y must have shape ({n_rows},) or ({n_rows}, targets), as X has {n_rows} rows; "
            f"got {array.shape}"
        )
    return array


def as_weights(sample_weight: Any, n_rows: int) -> NDArray[Any] | None:
    """One weight a row, or None."""
    if sample_weight is None:
        return None
    array = as_floats(sample_weight, "sample_weight")
    if array.ndim == 0:
        return np.broadcast_to(array, n_rows)
    if array.shape != (n_rows,):
        raise ValueError(f"sample_weight must have shape ({n_rows},); got {array.shape}")
    return array


def require_same_names(expected: Sequence[str] | None, got: Sequence[str] | None) -> None:
    """Columns are matched by position, so names, where both sides have them, must agree."""
    if expected is None or got is None:
        return
    for position, (old, new) in enumerate(zip(expected, got, strict=False)):
        if old != new:
            raise ValueError(
                f"column {position} is named {new!r} but was {old!r} before: "
                "the columns must have the same names, in the same order"
            )


def require_data(n_rows: float, n_features: int) -> None:
    """Refuse an empty fit, in the words that scikit-learn's checks look for."""
    shape = f"shape=({n_rows:.0f}, {n_features})"
    if n_rows == 0:
        raise ValueError(
            f"X has 0 sample(s) ({shape}), or every weight is zero, "
            "while a minimum of 1 is required."
        )
    if n_features == 0:
        raise NoFeaturesError(f"X has 0 feature(s) ({shape}) while a minimum of 1 is required.")


def thread_count(n_threads: Any) -> int:
    """The core's spelling of `n_threads`, in which 0 is the default."""
    if n_threads is None:
        return 0
    if isinstance(n_threads, bool) or not isinstance(n_threads, numbers.Integral) or n_threads < 1:
        raise ValueError(f"n_threads must be None or a positive integer; got {n_threads!r}")
    return min(int(n_threads), 4096)


def require_choice(name: str, value: Any, choices: Sequence[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}")


def optional_number(name: str, value: Any) -> float | None:
    if value is None:
        return None
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise ValueError(f"{name} must be a number or None; got {value!r}")
    return float(value)


def probability(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not 0 < float(value) < 1:
        raise ValueError(f"{name} must be a number between 0 and 1, both excluded; got {value!r}")
    return float(value)


def whole_number(name: str, value: Any, expected: str = "a whole number") -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise ValueError(f"{name} must be {expected}; got {value!r}")
    if abs(int(value)) > LARGEST_INDEX:
        raise ValueError(f"{name} is out of range; got {value!r}")
    return int(value)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False; got {value!r}")
    return bool(value)


def json_number(value: float) -> float | None:
    """JSON has no infinities."""
    return float(value) if math.isfinite(value) else None
