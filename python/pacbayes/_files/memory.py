"""Data frames as a table, by their own types. Text that needs parsing raises NeedsParsing."""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from pacbayes._data.columns import DATE, NUMBER, Column, TypedRows, notes_on_id
from pacbayes._data.errors import TableError, listed
from pacbayes._data.frames import FRAME, TEXT, NeedsParsing, column_at, labels_of
from pacbayes._data.groups import first_rows_of
from pacbayes._files.names import Header, folded
from pacbayes._files.schema import Schema


def header_of(frame: Any) -> Header:
    return Header(list(map(str, labels_of(frame) or ())), FRAME)


def typed_rows(
    data: Any, columns: Sequence[Column], missing: Sequence[str] = (), *, by_name: bool = True
) -> TypedRows:
    """Some columns of a frame by name, or all those of a frame or an array by position."""
    positions: Sequence[int] = range(len(columns))
    if by_name:
        labels, header = list(map(str, labels_of(data) or ())), header_of(data)
        exact = {label: j for j, label in reversed(list(enumerate(labels)))}
        places = [exact[c.name] if c.name in exact else header.find(c.name) for c in columns]
        positions = [place for place in places if place is not None]
        if lacking := [c.name for c, j in zip(columns, places, strict=True) if j is None]:
            plural = "s" * (len(lacking) > 1)
            raise TableError(
                f"{FRAME} has no column{plural} {listed(lacking)}. {header.help(lacking[0])}"
            )
        if len(set(positions) - set(header.first_of.values())) < len(columns):
            raise NeedsParsing(f"{FRAME} has columns of the same name. Rename one")
    found = [column_at(data, j).typed(c, missing) for c, j in zip(columns, positions, strict=True)]
    return TypedRows.of(found, len(data))


class FrameProfiler:
    """Finds the kinds of a frame's columns, for `learn_schema`."""

    def __init__(self, frame: Any, *, is_whole: bool) -> None:
        self.header, self.saw_all = header_of(frame), is_whole
        self._column_at = cache(partial(column_at, frame))

    def column(self, position: int) -> tuple[Column | None, list[str]]:
        cells, name = self._column_at(position), self.header.names[position]
        if cells.kind == TEXT and not cells.mostly(bool):
            raise NeedsParsing(f"{name} has no values")
        if cells.is_spelled and cells.plain_kind != DATE:
            raise NeedsParsing(f"{name} may spell numbers")
        column = cells.learn(name)
        return column, notes_on_id(name, cells.values) if column.kind == NUMBER else []

    def category(self, position: int) -> tuple[Column, list[str]]:
        column = self._column_at(position).as_category(self.header.names[position])
        if column.final_zeros:
            raise NeedsParsing(f"{column.name} has codes that differ in a final zero")
        return column, []


class FrameReader:
    """As `Reader`, for frames whose rows are typed already."""

    def __init__(self, frames: Sequence[Any], schema: Schema) -> None:
        self.schema, self.header, self.n_inputs = schema, header_of(frames[0]), len(frames)
        self.notes: dict[str, None] = {}
        self.first_values = partial(first_rows_of, frames[0])
        self._rows = [typed_rows(f, schema._columns, schema.habits.missing) for f in frames]
        known = set(map(folded, self.header.names))
        for frame, rows in zip(frames, self._rows, strict=True):
            if extra := [name for name in header_of(frame).names if folded(name) not in known]:
                self.notes[f"{FRAME}: left out {listed(extra)}, which the first file lacks"] = None
            is_negative = schema.weights is not None and (rows.values[-1] < 0).any()
            if is_negative or any(np.isinf(values).any() for values in rows.values):
                raise NeedsParsing("a value is infinite, or a weight is negative")

    def pieces(self) -> Iterator[tuple[Any, TypedRows]]:
        return ((_unchanged, rows) for rows in self._rows)


def _unchanged(rows: TypedRows) -> TypedRows:
    return rows
