"""How one file spells its columns.

An option comes first, then the file's own evidence, then what the model saw in its own rows.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

import polars as pl

from pacbayes._data.columns import (
    DATE,
    DATE_ORDERS,
    MIXED,
    NUMBER,
    TIME,
    TIME_OF_DAY,
    ZEROS_KEPT,
    Column,
)
from pacbayes._data.errors import Caution, CellError, quoted
from pacbayes._files import dates, numbers
from pacbayes._files.cells import Field, as_text, kind_of_type
from pacbayes._files.delimited import TextFile, separator_of
from pacbayes._files.options import Format
from pacbayes._files.profiling import PROFILED_CELLS, Samples, all_plain, present_cells

# A file with this separator seldom has this decimal mark.
_UNLIKELY = {(",", ","), (";", ".")}


def spell(
    columns: Sequence[Column],
    positions: Sequence[int],
    samples: Samples,
    options: Format,
    witnesses: Iterable[tuple[Column, int]] = (),
) -> tuple[list[Field], list[str]]:
    """Return the fields, whose columns record the decisions, and notes on them.

    The `witnesses` are columns that are not read, but may show that the decimal mark has changed.
    """
    speller = _Speller(samples, options, list(zip(columns, positions, strict=True)), witnesses)
    return list(map(speller.field, columns, positions)), speller.notes


class _Speller:
    """Decides the decimal marks and the date orders of one file's columns."""

    def __init__(
        self,
        samples: Samples,
        options: Format,
        used: list[tuple[Column, int]],
        witnesses: Iterable[tuple[Column, int]],
    ) -> None:
        self.notes: list[str] = []
        self._samples, self._options, self._file = samples, options, samples.file
        pairs = [*used, *(pair for pair in witnesses if pair[0].decimal)]
        self._marks = {position: self._evident_mark(column, position) for column, position in pairs}
        evident = set(self._marks.values()) - {""} if self._file.has_locale else set()
        self._doubts_points = self._file.doubts_points or "," in evident
        self._common = evident.pop() if len(evident) == 1 else ""
        # Other columns overrule a saved decimal mark only if one of them has changed its own.
        self._has_changed = any(self._marks[i] not in ("", column.decimal) for column, i in pairs)
        dated = [(c, i) for c, i in used if c.kind == DATE]
        self._orders = {
            i: _date_order(c, samples.of(i), options)
            for c, i in dated
            if kind_of_type(self._cells(i).dtype) != DATE
        }
        # Once one column has changed its order, the saved order of another is no guide.
        self._has_new_order = any(
            c.date_mark and c.date_order in DATE_ORDERS
            for c, i in dated
            if self._orders.get(i, ("",))[0] in set(DATE_ORDERS) - {c.date_order}
        )

    def _cells(self, position: int) -> pl.Series:
        cells = next(self._samples.of(position))
        return cells.cast(pl.String) if cells.dtype in (pl.Categorical, pl.Enum) else cells

    def _evident_mark(self, column: Column, position: int) -> str:
        cells = self._cells(position)
        if column.kind != NUMBER or cells.dtype != pl.String or self._options.decimal:
            return ""
        if self._options.missing:  # a code such as -999.9 may be spelled in another way
            cells = as_text(cells, self._options.missing)
        if mark := numbers.evident_mark(cells.head(50)):
            return mark
        if column.decimal:  # a saved mark would apply to every cell, so search them all for another
            return numbers.evident_mark(cells.filter(cells.str.contains_any([".", ","])))
        return numbers.evident_mark(cells.head(PROFILED_CELLS))

    def field(self, column: Column, position: int) -> Field:
        cells = self._cells(position)
        field = Field(column, position, missing=self._options.missing)
        if column.kind == NUMBER and cells.dtype == pl.String:
            return self._number(field, cells)
        if column.kind == DATE and kind_of_type(cells.dtype) != DATE:
            return self._date(field)
        if column.kind == TIME and column.clock == TIME_OF_DAY and cells.dtype == pl.String:
            times = present_cells(cells, self._options)
            if not dates.are_times_of_day(times.filter(~times.str.starts_with("0"))):
                self._caution(
                    column,
                    "may hold durations, where the earlier rows had times of day. "
                    "Its first number was read as hours",
                )
        elif column.unit == "%" and cells.dtype.is_numeric():
            self._caution(column, "has plain numbers, which were read as percentages: 12 is 12%")
        elif column.final_zeros == ZEROS_KEPT and cells.dtype.is_float():
            self._caution(column, "has numbers, which cannot tell the code 250 from 250.0")
        return field

    def _number(self, field: Field, cells: pl.Series) -> Field:
        column, file = field.column, self._file
        saved = "" if column.decimal == MIXED else column.decimal
        doubts_points = self._doubts_points or column.decimal == MIXED
        mark = self._options.decimal or self._marks[field.position]
        if not mark and (self._has_changed or not saved):
            mark = self._common
        # A sheet's numbers and a frame's objects are printed with points in any locale.
        is_sheet = isinstance(file.own, TextFile) and not file.has_locale
        is_printed = is_sheet or field.position in file.printed
        if is_printed and column.decimal and not mark:
            doubts_points = False
            mark = "" if cells.str.contains(r",|\.[0-9]+0$").any() else "."
        if not mark and saved:
            mark = saved
            self._note_saved_mark(column, cells)
        elif saved and mark != saved and not self._options.decimal and _has_marks(cells):
            now, before = numbers.MARK_NAMES[mark], numbers.MARK_NAMES[saved]
            self._caution(column, f"was read with {now}, where the earlier rows had {before}")
        reads_points = mark == "." or not (mark or doubts_points or _is_open(cells, False))
        is_plain = reads_points and not column.unit and all_plain(cells)
        seen = mark or ("." if reads_points and _has_marks(cells) else "")
        if seen and not (is_printed and seen == "."):
            column = replace(column, decimal=seen)
        return Field(column, field.position, mark, doubts_points, is_plain, field.missing)

    def _note_saved_mark(self, column: Column, cells: pl.Series) -> None:
        separator = separator_of(self._file)
        has_moved = self._options.habits.separator not in (None, separator)
        is_unlikely = has_moved and (separator, column.decimal) in _UNLIKELY
        if _is_open(cells, is_unlikely or column.decimal == ","):
            note = self._as_before(column, "`decimal` mark", quoted(column.decimal))
            self.notes.append(Caution(note) if is_unlikely else note)

    def _date(self, field: Field) -> Field:
        column = field.column
        saved = "" if column.date_order == MIXED else column.date_order
        order, mark = self._orders[field.position]
        if not order and saved and not self._has_new_order:
            order = saved
            self.notes.append(self._as_before(column, "`date_order`", saved))
        elif order in DATE_ORDERS and saved not in ("", order) and not self._options.date_order:
            self._caution(column, f"was read as {order}, where the earlier rows were {saved}")
        if order in DATE_ORDERS:
            column = replace(column, date_order=order, date_mark=mark or column.date_mark)
        return replace(field, column=column, spelling=order)

    def _as_before(self, column: Column, what: str, value: str) -> str:
        return (
            f"{self._file.name} does not show the {what} of column {quoted(column.name)}; "
            f"it was taken to be {value}, as in the earlier rows"
        )

    def _caution(self, column: Column, text: str) -> None:
        self.notes.append(Caution(f"{self._file.name}: column {quoted(column.name)} {text}"))


def _has_marks(cells: pl.Series) -> bool:
    return bool(cells.str.contains("[0-9][.,][0-9]").any())


def _is_open(cells: pl.Series, doubts_points: bool) -> bool:
    """Tell whether a decimal point in this column could be a thousands mark."""
    try:
        numbers.settle_mark(cells, doubt_points=doubts_points)
    except CellError:
        return True
    return False


def _date_order(column: Column, samples: Iterable[pl.Series], options: Format) -> tuple[str, str]:
    """Return the order of day and month, or "" if the samples leave it open, and the mark."""
    mark = ""
    for cells in samples:
        try:
            present = present_cells(cells, options).unique()
        except CellError:
            break  # a type such as a list, which the pass reports with its column
        if present.is_empty():
            continue
        if dates.are_serials(present):
            return dates.SERIAL, ""
        marks = present.str.extract(r"^(?:[A-Za-z]+,? )?[0-9]{1,2}([-/.])[0-9]{1,2}[-/.]")
        mark = "" if not marks.count() else "." if (marks == ".").all() else "/"
        if options.date_order or not mark:
            return options.date_order or dates.OWN_FORM, mark
        # Custom puts the day first with dots and the year last with slashes, but proves neither.
        is_as_before = mark == column.date_mark and column.date_order in DATE_ORDERS
        order = dates.evident_order(present)
        if (
            is_as_before
            and order != column.date_order
            and dates.fit_order(present, column.date_order)
        ):
            continue
        if order:
            return order, mark
    return "", mark
