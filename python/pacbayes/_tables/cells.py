"""Converting one column of a piece to numbers or to category codes."""

from __future__ import annotations

import functools
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pacbayes._tables import dates, numbers
from pacbayes._tables.encoding import BOOLEAN, DATE, NUMBER, TIME, Column
from pacbayes._tables.errors import CellError, quoted
from pacbayes._tables.names import PADDING
from pacbayes._tables.numbers import Floats

Codes = NDArray[np.int32]
_MICROSECONDS_AN_HOUR = 3_600e6
_RESPELLINGS = (
    (r"\p{Zs}+", " "),
    ("[‘’]", "'"),
    ("[“”]", '"'),
    (r"\x1b\[[0-9;]*m", ""),  # a terminal's colours
    (r"^(-?[0-9]+)\.0+$", "${1}"),
    ("(?i)^true$", "true"),
    ("(?i)^false$", "false"),
)


@dataclass(frozen=True)
class Field:
    """Where a column is in one file, and how that file spells it."""

    column: Column
    position: int
    spelling: str = ""  # the decimal mark or the order of a date, if known
    doubts_points: bool = False
    is_plain: bool = False  # the engine may parse it as floats
    missing: tuple[str, ...] = ()


def as_text(cells: pl.Series, missing: tuple[str, ...] = ()) -> pl.Series:
    """Return trimmed text, with null for empty cells and for the user's `missing` spellings."""
    if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Object, pl.Duration):
        raise CellError(0, f"values of type {cells.dtype} cannot be used. Leave it out with `drop`")
    text = (cells.fill_nan(None) if cells.dtype.is_float() else cells).cast(pl.String)
    trimmed = pl.first().str.strip_chars(PADDING)
    return text.to_frame().select(pl.when(~trimmed.is_in(["", *missing])).then(trimmed)).to_series()


def kind_of_type(dtype: pl.DataType) -> str | None:
    """Return the kind that a typed column has; None for text."""
    if dtype.is_numeric():
        return NUMBER
    if dtype in (pl.Date, pl.Datetime):
        return DATE
    if dtype in (pl.Time, pl.Duration):
        return TIME
    return BOOLEAN if dtype == pl.Boolean else None


def to_floats(cells: pl.Series, field: Field) -> Floats:
    """Convert any column but a category. Missing is NaN."""
    kind = field.column.kind
    is_typed = kind_of_type(cells.dtype) == kind or (cells.dtype == pl.Boolean and kind == NUMBER)
    values = _from_type(cells) if is_typed else _from_text(as_text(cells, field.missing), field)
    if field.missing and kind == NUMBER:
        codes = pl.Series(field.missing).cast(pl.Float64, strict=False).drop_nulls()
        values = np.where(np.isin(values, codes.to_numpy()), np.nan, values)
    if (infinite := np.isinf(values)).any():
        row = int(infinite.argmax())
        raise CellError(
            row, f"{quoted(cells[row])} is infinite. Correct it, or list it under `missing`"
        )
    return values


def _from_type(cells: pl.Series) -> Floats:
    scale = 1.0
    if cells.dtype == pl.Datetime:
        cells, scale = cells.dt.epoch("us"), dates.MICROSECONDS_A_DAY
    elif cells.dtype in (pl.Time, pl.Duration):
        cells, scale = cells.cast(pl.Duration("us")).to_physical(), _MICROSECONDS_AN_HOUR
    elif cells.dtype == pl.Date:
        cells = cells.to_physical()
    values = (cells if cells.dtype == pl.Float64 else cells.cast(pl.Float64)).to_numpy()
    return values if scale == 1.0 else values / scale


def _from_text(text: pl.Series, field: Field) -> Floats:
    kind = field.column.kind
    if kind == BOOLEAN:
        return numbers.to_booleans(text)
    if kind == DATE:
        return dates.to_days(text, field.spelling)
    if kind == TIME:
        hours = dates.clock_hours(text)
        numbers.refuse_unread(text, hours.is_null(), "is not a time")
        return hours.to_numpy()
    mark = field.spelling or numbers.settle_mark(text, doubt_points=field.doubts_points)
    return numbers.to_numbers(text, mark, field.column.unit)


@functools.cache
def _label() -> pl.Expr:
    """Give one spelling to labels that only a program has changed: 3.0, TRUE, curly quotes."""
    label = pl.first().str.normalize("NFC")
    for pattern, replacement in _RESPELLINGS:
        label = label.str.replace_all(pattern, replacement)
    return label


def to_codes(cells: pl.Series, field: Field) -> tuple[Codes, list[str]]:
    """Return each cell's index among the sorted labels, or -1 if it is missing, and the labels."""
    text = cells if cells.dtype == pl.String else as_text(cells)
    spellings = text.drop_nulls().unique()
    labels = as_text(spellings, field.missing).to_frame().select(_label()).to_series()
    levels = sorted(labels.drop_nulls().unique().to_list())
    code_of_spelling = np.append(_indices(labels, pl.Series(levels, dtype=pl.String)), -1)
    return code_of_spelling.astype(np.int32)[_indices(text, spellings)], levels


def _indices(cells: pl.Series, choices: pl.Series) -> Codes:
    return cells.cast(pl.Enum(choices)).to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
