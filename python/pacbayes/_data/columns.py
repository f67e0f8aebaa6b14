"""Typed columns: what files and data frames both become, before any design."""

from __future__ import annotations

import bisect
import dataclasses
import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pacbayes._core.statistics import MANY_LEVELS, MAX_COLUMNS, MAX_LEVELS
from pacbayes._data.errors import TableError, quoted

Mask = NDArray[np.bool_]
MAX_FEATURES = MAX_COLUMNS - 1  # the target is a column of the statistics too
_FEW_LEVELS = 20
_ROWS_A_LEVEL = 64  # so many of the first rows usually show every level
_RECODED_AT_ONCE = 2**16
BLANK, UNSEEN = -1, -2  # codes of cells that have no level
NO_VALUE = "the value is missing. A model fitted with `incomplete='keep'` predicts such rows"
KEEP_THEM = "To keep rows that have blanks, use `incomplete='keep'`"
_ID_NAME = re.compile(r"(?i:(^|[ _.-])(id|index|rownames))$|[a-z](Id|ID)$")
# What exports leave around a cell: spaces of every kind, byte-order marks, padding, Ctrl-Z.
PADDING = " \t\r\n\u00a0\u2009\u202f\u3000\u200b\ufeff\x00\x1a"
# Missing in a column of numbers or dates. In a text column only an empty cell is.
MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "nan", "-nan", "nat", "null", "none", "nil", "<na>", "\\n"}
    | {"?", ".", "-", "--", "–", "—"}
    | {"#n/a", "#na", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
)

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
    blanks: bool = False  # whether rows were kept that lack it, which a last feature indicates

    @property
    def feature_names(self) -> list[str]:
        """One name or one for each level, and then one for the blanks if there are any."""
        levels = [f"{self.name}={level}" for level in self.levels]
        return (levels if self.kind == CATEGORY else [self.name]) + [
            f"{self.name} (blank)"
        ] * self.blanks

    @property
    def width(self) -> int:
        return (len(self.levels) if self.kind == CATEGORY else 1) + self.blanks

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
            levels=_union(self.levels, other.levels),
            blanks=self.blanks or other.blanks,
            date_order=agreed(self.date_order, other.date_order),
            date_mark=self.date_mark or other.date_mark,
            decimal=agreed(self.decimal, other.decimal),
            clock=self.clock or other.clock,
            final_zeros=self.final_zeros or other.final_zeros,
        )


def _union(first: tuple[str, ...], second: tuple[str, ...]) -> tuple[str, ...]:
    if not first or first == second:
        return second
    # Two sorted runs merge in linear time.
    known = set(first)
    return tuple(sorted([*first, *(level for level in second if level not in known)]))


def agreed(first: str, second: str) -> str:
    """The spelling of two files together."""
    return MIXED if first and second and first != second else first or second


def check_width(columns: Sequence[Column]) -> None:
    """Refuse more features than the statistics can hold, which keep the widest category apart."""
    *others, widest = sorted([Column(""), *columns], key=lambda column: column.width)
    if widest.width > MAX_LEVELS:
        raise TableError(f"column {quoted(widest.name)} has more than {MAX_LEVELS:,} levels")
    is_apart = widest.width > MANY_LEVELS
    counted = others if is_apart else [*others, widest]
    if (n_features := sum(column.width for column in counted) - 1) > MAX_FEATURES:
        name, levels = quoted(counted[-1].name), len(counted[-1].levels)
        cause = f" ({name} has {levels:,} levels)" * bool(levels)
        cause += f" beside the levels of {quoted(widest.name)}" * is_apart
        raise TableError(
            f"the columns make {n_features:,} features{cause}; the limit is {MAX_FEATURES:,}. "
            "Choose some with `columns`, or leave some out with `drop`"
        )


class FreeTextError(TableError):
    """A column would become a feature for nearly every row."""

    def __init__(self, finding: str) -> None:
        super().__init__(finding)
        self.finding = finding

    def __str__(self) -> str:
        return f"{self.finding}. Leave it out with `drop`, or insist with `categorical`"


def refuse_free_text(
    where: str, name: str, n_distinct: int, n_cells: int, example: str, share: float = 0.5
) -> None:
    """A category's levels repeat: at most a `share` of the first cells are different."""
    if n_distinct > max(_FEW_LEVELS, share * n_cells):
        raise FreeTextError(
            f"{where}, column {quoted(name)} looks like an id or free text: its first "
            f"{n_cells:,} cells have {n_distinct:,} different values, such as {quoted(example)}"
        )


def notes_on_id(name: str, cells: Any) -> list[str]:
    """For a column of numbers, whose cells are an array or a series."""
    if _ID_NAME.search(name) and len(set(np.asarray(cells).tolist())) == len(cells) > 2:
        return [f"column {quoted(name)} looks like an id. If it is one, leave it out with `drop`"]
    return []


def recoded(codes: NDArray[Any], new: Any, blank: int = BLANK) -> NDArray[Any]:
    """`new[code]` for each code, in the smallest type that holds them."""
    table = np.append(np.asarray(new, np.int64), blank)
    table = table.astype(np.min_scalar_type(-max(int(table.max()), 1) - 1))
    result = np.empty(len(codes), table.dtype)
    # NumPy first widens the indices, which in pieces stay in the cache.
    for start in range(0, len(codes), _RECODED_AT_ONCE):
        rows = slice(start, start + _RECODED_AT_ONCE)
        table.take(codes[rows], out=result[rows], mode="wrap")
    return result


def without_unused(
    places: NDArray[Any], spellings: Sequence[str]
) -> tuple[NDArray[Any], Sequence[str]]:
    """Leave out the spellings that no cell has. `places` index them, or are BLANK."""
    used = np.zeros(len(spellings) + 1, bool)
    for cells in np.split(places, [_ROWS_A_LEVEL * len(spellings)]):
        used[cells] = True
        if used[:-1].all():
            return places, spellings
    kept = [spellings[index] for index in np.flatnonzero(used[:-1]).tolist()]
    return recoded(places, used[:-1].cumsum() - 1), kept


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
            and type(rest.get("blanks", False)) is bool
            and levels == (sorted(set(levels)) if kind == CATEGORY else [])
        ):
            decisions = {key: str(rest.get(key, "")) for key in DECISIONS}
            return Column(
                name, kind, tuple(levels), unit, **decisions, blanks=rest.get("blanks") is True
            )
    raise ValueError("a column of the saved encoding is damaged")


@dataclass(frozen=True)
class TypedRows:
    """Rows by column: floats with NaN, or codes into the column's levels with -1, for missing."""

    columns: list[Column]
    values: list[NDArray[Any]]
    n_rows: int
    kept: Any = None  # other columns by name, as polars series of text
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, found: Sequence[tuple[NDArray[Any], Column, list[str]]], n_rows: int) -> TypedRows:
        """From each column's values, the column, and notes on it."""
        notes = tuple(note for *_, notes in found for note in notes)
        return cls([each[1] for each in found], [each[0] for each in found], n_rows, None, notes)

    @cached_property
    def missing(self) -> list[Mask | None]:
        """The missing cells of each column, or None if it has none."""
        pairs = zip(self.columns, self.values, strict=True)
        masks = (v < 0 if column.kind == CATEGORY else np.isnan(v) for column, v in pairs)
        return [mask if mask.any() else None for mask in masks]

    def incomplete(self, n_optional: int = 0) -> Mask:
        """The rows with a missing cell, but for those in the first `n_optional` columns."""
        masks = (mask for mask in self.missing[n_optional:] if mask is not None)
        return functools.reduce(np.logical_or, masks, np.zeros(self.n_rows, bool))

    def without(self, dropped: Mask) -> TypedRows:
        """Drop some rows, and the levels that only they had."""
        if not dropped.any():
            return self
        rows = np.flatnonzero(~dropped)
        columns, values = list(self.columns), [values[rows] for values in self.values]
        for i, column in enumerate(self.columns):
            if column.kind == CATEGORY:
                values[i], levels = without_unused(values[i], column.levels)
                columns[i] = dataclasses.replace(column, levels=tuple(levels))
        return TypedRows(columns, values, len(rows), None, self.notes)

    def with_blanks(self, n_optional: int) -> TypedRows:
        """With each of the first `n_optional` columns saying whether it has blanks."""
        columns = list(self.columns)
        for i in range(n_optional):
            columns[i] = dataclasses.replace(columns[i], blanks=self.missing[i] is not None)
        return dataclasses.replace(self, columns=columns)

    def codes(self, index: int, levels: tuple[str, ...], blank: int = BLANK) -> NDArray[Any]:
        """A category's cells as indices into other levels, or UNSEEN."""
        own, codes = self.columns[index].levels, self.values[index]
        if own == levels and (blank == BLANK or codes.min(initial=0) >= 0):
            return codes
        if 16 * len(own) < len(levels):  # a few new rows, and many levels
            places = (bisect.bisect_left(levels, level) for level in own)
            known = {levels[place]: place for place in places if place < len(levels)}
        else:
            known = {level: place for place, level in enumerate(levels)}
        return recoded(codes, [known.get(level, UNSEEN) for level in own], blank)
