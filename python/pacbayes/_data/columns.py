"""Typed columns: what files and data frames both become, before any design."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pacbayes._core.statistics import MAX_COLUMNS
from pacbayes._data.errors import TableError, quoted

Mask = NDArray[np.bool_]
MAX_FEATURES = MAX_COLUMNS - 1  # the target is a column of the statistics too
MAX_LEVELS = 1_000
DATE_ORDERS = ("dmy", "mdy", "ymd")
NUMBER, BOOLEAN, DATE, TIME, CATEGORY = KINDS = ("number", "boolean", "date", "time", "category")
MIXED = "mixed"  # the files of one model differed, so a new file must speak for itself
TIME_OF_DAY, TWO_PARTS, THREE_PARTS = "time of day", "h:mm", "h:mm:ss"
ZEROS_DROPPED, ZEROS_KEPT = "dropped", "kept"
DECISIONS = {
    "date_order": (*DATE_ORDERS, MIXED),
    "date_mark": (".", "/"),
    "decimal": (".", ",", MIXED),
    "clock": (TIME_OF_DAY, TWO_PARTS, THREE_PARTS),
    "final_zeros": (ZEROS_DROPPED, ZEROS_KEPT),
}


@dataclass(frozen=True)
class Column:
    """A column that a model uses."""

    name: str
    kind: str = NUMBER
    levels: tuple[str, ...] = ()  # sorted
    unit: str = ""
    # How the rows were spelled, which settles new files that leave it open. "" is unknown.
    date_order: str = dataclasses.field(default="", compare=False)
    date_mark: str = dataclasses.field(default="", compare=False)  # "/" is any but a dot
    decimal: str = dataclasses.field(default="", compare=False)
    clock: str = dataclasses.field(default="", compare=False)
    final_zeros: str = dataclasses.field(default="", compare=False)  # of labels such as 250.0

    @property
    def feature_names(self) -> list[str]:
        """One name, or one for each level."""
        if self.kind == CATEGORY:
            return [f"{self.name}={level}" for level in self.levels]
        return [self.name]

    def join(self, other: Column) -> Column:
        """Add the levels of the same column of another table."""
        if (self.kind, self.unit) != (other.kind, other.unit):
            mine, theirs = (f"{c.kind} {c.unit}".strip() for c in (self, other))
            raise TableError(
                f"column {quoted(self.name)} was read as {quoted(mine)} in one table and as "
                f"{quoted(theirs)} in the other. If it holds categories, say so with `categorical`"
            )
        if {self.final_zeros, other.final_zeros} == {ZEROS_DROPPED, ZEROS_KEPT}:
            raise TableError(
                f"column {quoted(self.name)} has codes such as 250 and 250.0 as separate levels "
                "in one table and as one level in the other. Fit the files together"
            )
        if {self.clock, other.clock} == {TWO_PARTS, THREE_PARTS}:
            raise TableError(
                f"column {quoted(self.name)} has times such as 48:30 in one table and 1:02:00 in "
                "the other, so the first could be hours or minutes. Write all as h:mm:ss"
            )
        return dataclasses.replace(
            self,
            levels=tuple(sorted({*self.levels, *other.levels})),
            date_order=agreed(self.date_order, other.date_order),
            date_mark=self.date_mark or other.date_mark,
            decimal=agreed(self.decimal, other.decimal),
            clock=self.clock or other.clock,
            final_zeros=self.final_zeros or other.final_zeros,
        )


def agreed(first: str, second: str) -> str:
    """The spelling of two files together."""
    return MIXED if first and second and first != second else first or second


def check_width(n_features: int, columns: Sequence[Column] = ()) -> None:
    """Refuse more features than the statistics can hold."""
    if n_features > MAX_FEATURES:
        widest = max(columns, key=lambda column: len(column.levels), default=Column(""))
        cause = f" ({quoted(widest.name)} has {len(widest.levels):,} levels)" * bool(widest.levels)
        raise TableError(
            f"the columns make {n_features:,} features{cause}; the limit is {MAX_FEATURES:,}. "
            "Choose some with `columns`, or leave some out with `drop`"
        )


def column_from_state(state: object) -> Column:
    match state:
        case {
            "name": str(name),
            "kind": str(kind),
            "levels": [*levels],
            "unit": str(unit),
            **rest,
        } if (
            kind in KINDS
            and all(rest.get(key, "") in ("", *known) for key, known in DECISIONS.items())
            and all(isinstance(level, str) for level in levels)
            and levels == (sorted(set(levels)) if kind == CATEGORY else [])
        ):
            decisions = {key: str(rest.get(key, "")) for key in DECISIONS}
            return Column(name, kind, tuple(levels), unit, **decisions)
    raise ValueError("a column of the saved encoding is damaged")


@dataclass(frozen=True)
class TypedRows:
    """Rows by column: floats with NaN, or codes into the column's levels with -1, for missing."""

    columns: list[Column]
    values: list[NDArray[Any]]
    n_rows: int
    kept: Any = None  # a polars frame of other columns, as text
    notes: tuple[str, ...] = ()

    def missing(self) -> Iterator[Mask]:
        """Yield the missing cells of each column."""
        for column, values in zip(self.columns, self.values, strict=True):
            yield values < 0 if column.kind == CATEGORY else np.isnan(values)

    def complete(self) -> tuple[TypedRows, NDArray[np.int64]]:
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
        return TypedRows(columns, values, len(rows), None, self.notes), counts

    def codes(self, index: int, levels: Sequence[str], rows: slice) -> NDArray[np.int64]:
        """Give a category's cells as indices into other levels: -1 if missing, -2 if not there."""
        places = {level: place for place, level in enumerate(levels)}
        table = np.array([*(places.get(level, -2) for level in self.columns[index].levels), -1])
        codes: NDArray[np.int64] = table[self.values[index][rows]]
        return codes
