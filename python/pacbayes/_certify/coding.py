"""Numbers the labels of classes, segments and groups, whatever their type."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pacbayes._base.errors import LocatedError
from pacbayes._data.groups import group_name

# Whole numbers within this span are their own codes, which saves sorting them.
_SHORT_SPAN = 4096


class Coded(NamedTuple):
    """A column as places in `levels`. Some levels may have no row."""

    codes: NDArray[Any]
    levels: Sequence[Any]
    # Whether the user listed the levels, as in a categorical column.
    declared: bool = False


def one_a_row(values: Any, name: str) -> NDArray[Any]:
    """A vector, or the only column of a matrix."""
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        raise LocatedError("the value is masked", name, int(values.mask.argmax()), [])
    array = np.asarray(values)
    if array.dtype.kind in "US" and isinstance(values, list | tuple):
        array = np.array(values, dtype=object)  # NumPy would turn a NaN among text into "nan".
    if array.ndim == 0 or array.shape[1:] not in ((), (1,)):
        raise ValueError(f"{name} must hold one value a row; got shape {array.shape}")
    return array.reshape(-1)


def coded(values: Any, name: str) -> Coded:
    """Code a column of labels. A missing one is an error."""
    if isinstance(values, Coded):
        return values
    found = coded_with_gaps(values, name)
    if not isinstance(found.levels, range) and (missing := found.codes < 0).any():
        raise LocatedError("the label is missing, NaN or infinite", name, int(missing.argmax()), [])
    return found


def coded_with_gaps(values: Any, name: str) -> Coded:
    """A missing label has the code -1."""
    categorical = getattr(values, "array", values)
    if hasattr(categorical, "categories"):
        return Coded(np.asarray(categorical.codes), categorical.categories.tolist(), declared=True)
    found = _numbered(one_a_row(values, name), name)
    gaps = [] if isinstance(found.levels, range) else list(map(_is_missing, found.levels))
    if not any(gaps):
        return found
    return found._replace(codes=np.where(np.array(gaps)[found.codes], -1, found.codes))


def coded_groups(values: Any) -> Coded:
    """As `coded`, with one level for all spellings of a group."""
    column, book = coded(values, "groups"), Codebook()
    codes = book.recode(Coded(column.codes, [group_name(plain_label(x)) for x in column.levels]))
    return Coded(codes, list(book.codes))


def _numbered(array: NDArray[Any], name: str) -> Coded:
    kind = array.dtype.kind
    if len(array) == 0:
        return Coded(np.empty(0, np.intp), ())
    if kind == "b":
        return Coded(array.view(np.uint8), (False, True))
    # As unsigned numbers the negative ones are huge, so one pass checks both ends.
    if array.dtype == np.intp and (high := int(array.view(np.uintp).max())) < _SHORT_SPAN:
        return Coded(array, range(high + 1))
    if kind in "iuf":
        low, high = array.min().item(), array.max().item()
        small = high - low < _SHORT_SPAN and max(-low, high) < 2**53
        if small and (kind != "f" or (array == np.floor(array)).all()):
            first = 0 if low >= 0 and high < _SHORT_SPAN else int(low)
            whole = array.astype(np.intp, copy=False)
            return Coded(whole - first if first else whole, range(first, int(high) + 1))
    if kind in "iufMm":
        levels, codes = np.unique(array, return_inverse=True)
        if kind in "Mm":
            text = np.datetime_as_string(levels, "auto") if kind == "M" else levels.astype(str)
            return Coded(codes, np.where(np.isnat(levels), None, text).tolist())  # type: ignore[call-overload]
        return Coded(codes, levels.tolist())
    book: defaultdict[Any, int] = defaultdict(count().__next__)
    try:
        codes = np.fromiter(map(book.__getitem__, array.tolist()), np.intp, len(array))
    except TypeError as error:
        raise ValueError(f"{name} must hold labels, such as text or numbers: {error}") from None
    return Coded(codes, list(book))


def _is_missing(label: Any) -> bool:
    if isinstance(label, float | np.floating):
        return not math.isfinite(label)
    # NaT differs from itself, and pandas' own missing value will not say.
    same = label == label
    return label is None or not (isinstance(same, bool | np.bool_) and same)


def plain_label(label: Any) -> str | int | float | bool:
    """The label as a certificate keeps it: dates and other objects become their text."""
    label = label.item() if isinstance(label, np.number | np.bool_ | np.str_) else label
    return label if type(label) in (str, int, float, bool) else str(label)


def in_order(labels: Iterable[Any]) -> list[Any]:
    """Sorted, with numbers before text."""
    return sorted(labels, key=lambda label: (isinstance(label, str), label))


class Codebook:
    """Gives a label the same code in every batch."""

    def __init__(self, labels: Iterable[Any] = ()) -> None:
        self.codes: dict[Any, int] = {label: code for code, label in enumerate(labels)}

    def recode(self, column: Coded) -> NDArray[Any]:
        table = [self.codes.setdefault(level, len(self.codes)) for level in column.levels]
        unchanged = table == list(range(len(table)))
        return column.codes if unchanged else np.array(table)[column.codes]


def column_name(column: Any) -> str | None:
    name = getattr(column, "name", None)
    return name if isinstance(name, str) and name else None
