"""From a piece of a file to typed columns."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pacbayes._data.columns import CATEGORY, NO_VALUE, NUMBER, Column, TypedRows
from pacbayes._data.errors import CellError, TableError, quoted
from pacbayes._files.cells import Field, to_codes, to_floats
from pacbayes._files.numbers import evident_mark
from pacbayes._files.pieces import Cells, Piece
from pacbayes._files.typed import written


@dataclass(frozen=True)
class Parser:
    """Turns the pieces of one file into typed rows. It pickles."""

    fields: Sequence[Field]
    has_weights: bool = False  # in the last field
    refuses_missing: bool = False
    keep: tuple[tuple[str, int], ...] = ()

    def __call__(self, piece: Piece) -> TypedRows:
        numeric = {field.position for field in self.fields if field.is_plain}
        kept = {position for _, position in self.keep}
        used = kept | {field.position for field in self.fields}
        first = next((field for field in self.fields if field.position == 0), None)
        if first and first.column.kind != CATEGORY:
            piece = piece.led_by_values(first.missing)
        for cells in piece.readings(numeric - kept, used):
            if (rows := self._convert(cells)) is not None:
                return rows
        raise AssertionError("the last reading either converts or raises")

    def _convert(self, cells: Cells) -> TypedRows | None:
        columns, values, notes = [], [], list(cells.notes)
        for field in self.fields:
            try:
                column, converted = self._convert_column(
                    cells.columns[field.position], field, notes
                )
            except CellError as error:
                if cells.locate is None:
                    return None
                place, hint = cells.locate(error.row)
                message = f"{place}, column {quoted(field.column.name)}: {error.reason}"
                raise TableError(
                    f"{message}. {hint}" if hint and error.is_text else message
                ) from None
            columns.append(column)
            values.append(converted)
        kept = {name: written(cells.columns[i]) for name, i in self.keep}
        return TypedRows(columns, values, cells.n_rows, kept, tuple(notes))

    def _convert_column(
        self, cells: pl.Series, field: Field, notes: list[str]
    ) -> tuple[Column, NDArray[Any]]:
        column = field.column
        values: NDArray[Any]
        if column.kind == CATEGORY:
            values, column, remarks = to_codes(cells, field)
            notes += remarks
        else:
            is_open = column.kind == NUMBER and not (field.spelling or field.is_plain)
            if is_open and cells.dtype == pl.String and evident_mark(cells) == ",":
                column = dataclasses.replace(column, decimal=",")
            values = to_floats(cells, field)
        if self.has_weights and field is self.fields[-1] and (values < 0).any():
            row = int((values < 0).argmax())
            raise CellError(row, f"the weight {values[row]:g} is negative")
        if self.refuses_missing:
            missing = values < 0 if column.kind == CATEGORY else np.isnan(values)
            if missing.any():
                raise CellError(int(missing.argmax()), NO_VALUE)
        return column, values
