"""Converting one column of a piece to numbers or to category codes."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pacbayes._data.columns import (
    BOOLEAN,
    DATE,
    DATE_ORDERS,
    NUMBER,
    PADDING,
    THREE_PARTS,
    TIME,
    TWO_PARTS,
    Column,
)
from pacbayes._data.errors import CellError, quoted
from pacbayes._data.frames import spellings_of
from pacbayes._data.levels import to_levels
from pacbayes._files import dates, numbers
from pacbayes._files.numbers import Floats

Codes = NDArray[np.int32]
_MICROSECONDS_AN_HOUR = 3_600e6


@dataclass(frozen=True)
class Field:
    """Where a column is in one file, and how that file spells it."""

    column: Column
    position: int
    spelling: str = ""  # the decimal mark or the order of a date, if known
    doubts_points: bool = False
    is_plain: bool = False  # polars may parse it as floats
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
    if field.missing and (kind == NUMBER or (kind == DATE and is_typed)):
        values = np.where(np.isin(values, _missing_values(field)), np.nan, values)
    if (infinite := np.isinf(values)).any():
        row = int(infinite.argmax())
        raise CellError(
            row, f"{quoted(cells[row])} is infinite. Correct it, or list it under `missing`"
        )
    return values


def _missing_values(field: Field) -> list[float]:
    """Read the `missing` spellings as values, so that -999 also stands for -999.0."""
    values: list[float] = []
    for spelling in field.missing:
        with contextlib.suppress(CellError, ValueError):
            if field.column.kind == DATE:
                order = field.column.date_order if field.column.date_order in DATE_ORDERS else ""
                values.extend(dates.to_days(pl.Series([spelling]), order))
            elif field.column.decimal == ",":
                values.append(float(spelling.replace(",", ".")))
            else:
                values.append(float(spelling))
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
        _refuse_other_clock(text, hours, field.column.clock)
        return hours.to_numpy()
    mark = field.spelling or numbers.settle_mark(text, doubt_points=field.doubts_points)
    return numbers.to_numbers(text, mark, field.column.unit)


def _refuse_other_clock(text: pl.Series, hours: pl.Series, clock: str) -> None:
    if clock in (TWO_PARTS, THREE_PARTS):
        differs = hours.is_not_null() & (dates.has_seconds(text) != (clock == THREE_PARTS))
        if differs.any():
            row = differs.arg_true()[0]
            parts = "two" if clock == TWO_PARTS else "three"
            raise CellError(
                row,
                f"{quoted(text[row])} is among times with {parts} parts, so it is ambiguous "
                "whether two parts are hours and minutes or minutes and seconds. "
                "Write all as h:mm:ss, such as 0:48:30 or 48:30:00",
            )


def to_codes(cells: pl.Series, field: Field) -> tuple[Codes, Column, list[str]]:
    """Return each cell's index among the levels (-1 if missing), their column, and notes."""
    text = cells if cells.dtype == pl.String else as_text(cells)
    are_floats = cells.dtype.is_float()
    return to_levels(*spellings_of(text), field.column, field.missing, are_floats=are_floats)
