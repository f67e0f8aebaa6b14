"""The columns of a data frame as typed columns.

Those of pandas never use polars, whose threads would hang a forked child.
"""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pacbayes._base.forking import before_using_polars
from pacbayes._data.columns import (
    BOOLEAN,
    CATEGORY,
    DATE,
    MISSING,
    NUMBER,
    PADDING,
    TIME,
    ZEROS_KEPT,
    Column,
    refuse_free_text,
    without_unused,
)
from pacbayes._data.errors import TableError, quoted
from pacbayes._data.levels import codes_alike, to_levels

FRAME = "the data frame"
TEXT = "text"  # beside the kinds of columns: cells whose kind has yet to be found
_UNITS = {DATE: np.timedelta64(1, "D"), TIME: np.timedelta64(1, "h")}
_EPOCH = np.datetime64(0, "us")
_LABELS_INSPECTED = 2_000
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
# The spellings of each kind that can be read in one way only.
_PLAIN = {
    BOOLEAN: re.compile("(?i)true|false"),
    NUMBER: re.compile(r"(?ia)[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf)"),
    DATE: re.compile(
        r"(?a)\d{4}-(0[1-9]|1[0-2])(-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?)?)?"
        rf"|(?i:{'|'.join(_MONTHS)})[- ]\d{{4}}"
    ),
}
# Text that may be a number, a date or a time in some locale. "1. Low" is a label.
_SPELLED = re.compile(
    r"(?!\d+[.)] \D)(\W|USD|EUR|GBP|CHF|JPY|CAD|AUD|[A-Z]{1,2}\$)*\d"
    r"|(?i:jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun)\w*\W.*\d"
)


class NeedsParsing(TableError):
    """Cells that only the reader of files could make sense of, or name the fault in."""


class UnparsedText(NeedsParsing):
    """Text that is not the plain spelling of its column's kind."""


class FrameColumn(NamedTuple):
    """A column as its frame holds it. Text and categories are indices in `spellings`, or -1."""

    kind: str
    values: NDArray[Any]
    spellings: Sequence[str] = ()

    def learn(self, name: str) -> Column:
        """What the column holds. Text is a category, unless it plainly spells another kind."""
        if self.kind == TEXT:
            if kind := self.plain_kind:
                return Column(name, kind)
            if self.spellings:
                n_cells = int(np.count_nonzero(self.values >= 0))
                refuse_free_text(FRAME, name, len(self.spellings), n_cells, self.spellings[0])
        elif self.kind != CATEGORY:
            return Column(name, self.kind)
        return self.as_category(name)

    @property
    def plain_kind(self) -> str | None:
        """The kind that most of the text spells in a way that is not ambiguous."""
        return next((kind for kind, way in _PLAIN.items() if self.mostly(way.fullmatch)), None)

    def as_category(self, name: str) -> Column:
        return Column(name, CATEGORY, final_zeros=ZEROS_KEPT if codes_alike(self.spellings) else "")

    def mostly(self, fits: Callable[[str], object]) -> bool:
        """Whether most of the distinct texts fit, of those that do not stand for a blank."""
        texts = (spelling.strip(PADDING) for spelling in self.spellings[:_LABELS_INSPECTED])
        found = [bool(fits(text)) for text in texts if text.lower() not in MISSING]
        return 2 * sum(found) > len(found)

    @property
    def is_spelled(self) -> bool:
        """Whether it is text that a file's reader might take for numbers, dates or times."""
        return self.kind == TEXT and self.mostly(_SPELLED.match)

    def typed(
        self, column: Column, missing: Sequence[str] = ()
    ) -> tuple[NDArray[Any], Column, list[str]]:
        """The cells as `TypedRows` holds such a column, the column with their levels, and notes."""
        if column.kind == CATEGORY:
            places, spellings = self._spelled(column)
            are_floats = self.values.dtype.kind == "f"
            return to_levels(places, spellings, column, missing, are_floats=are_floats)
        if self.kind in (TEXT, CATEGORY):
            values = np.append(self._parsed(column, missing), np.nan)[self.values]
        else:
            values = self._floats(column)
        if missing and column.kind == NUMBER:
            codes = [float(text) for text in missing if _PLAIN[NUMBER].fullmatch(text)]
            values = np.where(np.isin(values, codes), np.nan, values)
        if missing and (column.kind == DATE or column.decimal == ","):
            raise _unlike(column, "values whose `missing` spellings need parsing")
        return values, column, []

    def _spelled(self, column: Column) -> tuple[NDArray[Any], Sequence[str]]:
        if self.kind in (TEXT, CATEGORY):
            return self.values, self.spellings
        if self.kind in _UNITS:
            raise _unlike(column, f"{self.kind}s")
        distinct, places = np.unique(self.values, return_inverse=True)
        spell = (lambda value: str(bool(value))) if self.kind == BOOLEAN else str
        return places, [spell(value) if value == value else "" for value in distinct]

    def _floats(self, column: Column) -> NDArray[Any]:
        values = self.values
        if values.dtype.kind in "Mm":
            values = (values - _EPOCH if self.kind == DATE else values) / _UNITS[self.kind]
        elif values.dtype not in (np.float32, np.float64):
            values = values.astype(np.float64)
        if self.kind != column.kind and (self.kind, column.kind) != (BOOLEAN, NUMBER):
            present = values[~np.isnan(values)]
            if len(present) and not (column.kind == BOOLEAN and np.isin(present, (0, 1)).all()):
                raise _unlike(column, f"{self.kind}s")
        return values

    def _parsed(self, column: Column, missing: Sequence[str]) -> NDArray[np.float64]:
        """The value of each spelling."""
        texts = [spelling.strip(PADDING) for spelling in self.spellings]
        present = np.array([t.lower() not in MISSING and t not in missing for t in texts], bool)
        texts = [text for text, is_present in zip(texts, present, strict=True) if is_present]
        is_open = column.unit or column.decimal not in ("", ".")
        pattern = None if is_open else _PLAIN.get(column.kind)
        for text in texts:
            if pattern is None or not pattern.fullmatch(text):
                raise UnparsedText(*_unlike(column, quoted(text)).args)
        values = np.full(len(present), np.nan)
        try:
            if column.kind == DATE:
                moments = np.array(list(map(_iso_date, texts)), "datetime64[us]")
                values[present] = (moments - _EPOCH) / _UNITS[DATE]
            elif column.kind == BOOLEAN:
                values[present] = [text.lower() == "true" for text in texts]
            else:
                values[present] = np.array(texts, np.float64)
        except ValueError as error:
            raise _unlike(column, f"another value ({error})") from None
        return values


def _iso_date(text: str) -> str:
    """Mar-2018 becomes 2018-03."""
    return text if text[0].isdigit() else f"{text[-4:]}-{_MONTHS.index(text[:3].lower()) + 1:02}"


def _unlike(column: Column, found: str) -> NeedsParsing:
    expected = "labels" if column.kind == CATEGORY else f"{column.kind}s"
    return NeedsParsing(
        f"{FRAME}, column {quoted(column.name)} must hold {expected}, but has {found}. Convert it, "
        "give it a categorical type if it holds labels, or pass the frame through read_table"
    )


def _narwhals(data: Any) -> Any:
    if isinstance(data, np.ndarray) or not hasattr(data, "columns"):
        return None
    import narwhals

    frame = narwhals.from_native(data, eager_only=True, pass_through=True)
    return frame if isinstance(frame, narwhals.DataFrame) else None


def labels_of(data: Any) -> list[Any] | None:
    """The labels of a frame's columns, or None if it is not a frame in memory."""
    if hasattr(data, "__dask_graph__"):
        return None
    # pandas allows repeated names and names that are not text, which narwhals refuses.
    frame = data if hasattr(data, "iloc") and hasattr(data, "columns") else _narwhals(data)
    return None if frame is None else list(frame.columns)


def has_only_numbers(data: Any) -> bool:
    """Whether it is anything but a frame with text, categories or dates. No cell is read."""
    if hasattr(data, "iloc") and hasattr(data, "columns"):
        return all(dtype.kind in "biufc" for dtype in data.dtypes.tolist())
    frame = _narwhals(data)
    return frame is None or all(t.is_numeric() or t.is_boolean() for t in frame.schema.values())


def column_at(data: Any, position: int) -> FrameColumn:
    """Of a pandas, polars or Arrow frame, or of an array of two dimensions."""
    if isinstance(data, np.ndarray):
        return _of_array(data[:, position])
    if hasattr(data, "iloc"):
        return _of_pandas(data.iloc[:, position])
    return _of_polars(_narwhals(data), position)


def _unusable(name: object, dtype: object) -> NeedsParsing:
    return NeedsParsing(f"{FRAME}, column {quoted(name)}: values of type {dtype} cannot be used")


def _of_array(cells: NDArray[Any]) -> FrameColumn:
    if kind := {"b": BOOLEAN, "M": DATE, "m": TIME}.get(cells.dtype.kind):
        return FrameColumn(kind, cells)
    if cells.dtype.kind in "iuf":
        return FrameColumn(NUMBER, cells)
    is_blank = np.equal(cells, np.array(None)) | (cells != cells)
    spellings, places = np.unique(np.where(is_blank, "", cells.astype(str)), return_inverse=True)
    return FrameColumn(TEXT, places, spellings.tolist())


def _of_pandas(series: Any) -> FrameColumn:
    dtype, kind = series.dtype, series.dtype.kind
    if dtype.name == "category":
        spellings = dtype.categories.astype(str).tolist()
        return FrameColumn(CATEGORY, *without_unused(series.array.codes, spellings))
    if kind in "biuf":
        if isinstance(dtype, np.dtype) or (kind in "iu" and not series.hasnans):
            return _of_array(series.to_numpy())
        values = series.to_numpy(dtype=np.float64, na_value=np.nan)
        return FrameColumn(BOOLEAN if kind == "b" else NUMBER, values)
    if kind in "Mm":
        unit = "datetime64[us]" if kind == "M" else "timedelta64[us]"
        return _of_array(series.to_numpy(dtype=unit, na_value=np.array("NaT", unit)[()]))
    with suppress(TypeError, NotImplementedError):  # lists and records
        places, distinct = series.factorize()
        if kind != "c" and distinct.inferred_type not in ("bytes", "time", "timedelta", "period"):
            return FrameColumn(TEXT, places, list(map(str, distinct.tolist())))
    raise _unusable(series.name, dtype)


def spellings_of(text: Any) -> tuple[NDArray[Any], list[str]]:
    """Of a polars series: each cell's index among the distinct texts, or -1, and those texts."""
    import polars as pl

    categories = pl.Categories.random()  # of this series alone
    coded = text.cast(pl.Categorical(categories))
    places = coded.to_physical().cast(pl.Int32)
    places = places.fill_null(-1) if places.has_nulls() else places
    return places.to_numpy(), categories.to_series().to_list()


def _of_polars(frame: Any, position: int) -> FrameColumn:
    """Arrow's columns come this way too."""
    before_using_polars()
    import polars as pl

    given = frame.get_column(frame.columns[position])
    with suppress(pl.exceptions.PolarsError, pl.exceptions.PanicException):
        series = pl.Series(given.to_native())
        dtype = series.dtype
        if dtype in (pl.String, pl.Categorical, pl.Enum, pl.Null):
            kind = CATEGORY if dtype in (pl.Categorical, pl.Enum) else TEXT
            return FrameColumn(kind, *spellings_of(series.cast(pl.String)))
        if dtype in (pl.Date, pl.Datetime):
            return FrameColumn(DATE, series.dt.epoch("us").to_numpy() / 86_400e6)
        if dtype in (pl.Time, pl.Duration):
            return _of_array(series.cast(pl.Duration("us")).to_numpy())
        if dtype.is_numeric() or dtype == pl.Boolean:
            is_native = dtype.is_numeric() and dtype not in (pl.Decimal, pl.Int128)
            values = (series if is_native else series.cast(pl.Float64)).to_numpy()
            return FrameColumn(BOOLEAN if dtype == pl.Boolean else NUMBER, values)
    raise _unusable(given.name, given.dtype)
