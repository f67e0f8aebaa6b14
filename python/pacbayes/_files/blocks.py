"""A parsed piece, and its rows as a matrix of features."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pacbayes._base.arrays import Columns
from pacbayes._files.cells import Field, to_codes, to_floats
from pacbayes._files.encoding import CATEGORY, NUMBER, Column
from pacbayes._files.errors import CellError, TableError, quoted
from pacbayes._files.numbers import Floats, evident_mark
from pacbayes._files.pieces import Cells, Piece
from pacbayes._files.typed import written

# A piece with many levels is encoded in slices, so that its indicators stay this small.
_BATCH_CELLS = 2 << 20
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Block:
    """Rows by column: floats with NaN, or codes into the column's levels with -1, for missing."""

    columns: list[Column]
    values: list[NDArray[Any]]
    n_rows: int
    kept: pl.DataFrame | None = None
    notes: tuple[str, ...] = ()

    def missing(self) -> Iterator[Mask]:
        """Yield the missing cells of each column."""
        for column, values in zip(self.columns, self.values, strict=True):
            yield values < 0 if column.kind == CATEGORY else np.isnan(values)

    def complete(self) -> tuple[Block, NDArray[np.int64]]:
        """Drop incomplete rows and the levels that only they had; count each column's gaps."""
        masks = list(self.missing())
        counts = np.array([np.count_nonzero(mask) for mask in masks], np.int64)
        if not counts.any():
            return self, counts
        rows = np.flatnonzero(~np.any([masks[i] for i in counts.nonzero()[0]], axis=0))
        columns, values = list(self.columns), [values[rows] for values in self.values]
        for i, column in enumerate(self.columns):
            if column.kind == CATEGORY:
                used = np.bincount(values[i], minlength=len(column.levels)) > 0
                levels = tuple(column.levels[j] for j in used.nonzero()[0])
                columns[i] = dataclasses.replace(column, levels=levels)
                values[i] = (used.cumsum(dtype=np.int32) - 1)[values[i]]
        return Block(columns, values, len(rows), None, self.notes), counts

    def slices(self, n_features: int) -> Iterator[slice]:
        """Cut the rows into batches of bounded size."""
        step = max(1, _BATCH_CELLS // max(1, n_features))
        return (slice(i, min(i + step, self.n_rows)) for i in range(0, self.n_rows, step))

    def codes(self, index: int, levels: Sequence[str], rows: slice) -> NDArray[np.int64]:
        """Give a category's cells as indices into other levels: -1 if missing, -2 if not there."""
        places = {level: place for place, level in enumerate(levels)}
        table = np.array([*(places.get(level, -2) for level in self.columns[index].levels), -1])
        codes: NDArray[np.int64] = table[self.values[index][rows]]
        return codes

    def features(self, columns: Sequence[Column], rows: slice) -> tuple[Columns, Mask]:
        """Encode the leading columns, and mark the rows with a level that `columns` lack."""
        n_rows = rows.stop - rows.start
        parts: list[Floats] = []
        unseen = np.zeros(n_rows, bool)
        for index, column in enumerate(columns):
            if column.kind == CATEGORY:
                codes = self.codes(index, column.levels, rows)
                known = np.flatnonzero(codes >= 0)
                indicators = np.zeros((len(column.levels), n_rows))
                indicators[codes[known], known] = 1.0
                parts.extend(indicators)
                unseen |= codes == -2
            else:
                parts.append(self.values[index][rows])
        return Columns(tuple(parts) or np.empty((n_rows, 0)), n_rows, len(parts)), unseen


@dataclass(frozen=True)
class Parser:
    """Turns the pieces of one file into blocks. It pickles."""

    fields: Sequence[Field]
    has_weights: bool = False  # in the last field
    refuses_missing: bool = False
    keep: tuple[tuple[str, int], ...] = ()

    def __call__(self, piece: Piece) -> Block:
        numeric = {field.position for field in self.fields if field.is_plain}
        kept = {position for _, position in self.keep}
        used = kept | {field.position for field in self.fields}
        first = next((field for field in self.fields if field.position == 0), None)
        if first and first.column.kind != CATEGORY:
            piece = piece.led_by_values(first.missing)
        for cells in piece.readings(numeric - kept, used):
            if (block := self._convert(cells)) is not None:
                return block
        raise AssertionError("the last reading either converts or raises")

    def _convert(self, cells: Cells) -> Block | None:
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
        kept = pl.DataFrame({name: written(cells.columns[i]) for name, i in self.keep})
        return Block(columns, values, cells.n_rows, kept, tuple(notes))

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
                raise CellError(int(missing.argmax()), "the value is missing")
        return column, values
