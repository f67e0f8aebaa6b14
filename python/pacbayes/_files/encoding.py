"""How columns become features: the part of reading that is saved with a model."""

from __future__ import annotations

import dataclasses
import operator
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy.typing import NDArray

from pacbayes._data.statistics import Statistics
from pacbayes._data.terms import terms_of
from pacbayes._files.errors import TableError, listed, quoted
from pacbayes._files.names import Header
from pacbayes._files.options import DATE_ORDERS, MAX_FEATURES, FormatOptions, Habits

if TYPE_CHECKING:
    from pacbayes._files.applying import Application

NUMBER, BOOLEAN, DATE, TIME, CATEGORY = KINDS = ("number", "boolean", "date", "time", "category")
Progress = Callable[[int, int | None], None]
MIXED = "mixed"  # the files of one model differed, so a new file must speak for itself
TIME_OF_DAY, TWO_PARTS, THREE_PARTS = "time of day", "h:mm", "h:mm:ss"
ZEROS_DROPPED, ZEROS_KEPT = "dropped", "kept"
_DECISIONS = {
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
            date_order=_agreed(self.date_order, other.date_order),
            date_mark=self.date_mark or other.date_mark,
            decimal=_agreed(self.decimal, other.decimal),
            clock=self.clock or other.clock,
            final_zeros=self.final_zeros or other.final_zeros,
        )


def _agreed(first: str, second: str) -> str:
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


@dataclass(frozen=True)
class Encoding:
    """The columns of a table that a model uses, and the features that they become.

    A category gives one indicator for each level, in sorted order, so the features depend on
    which levels occur and not on where or how often.
    """

    features: tuple[Column, ...]
    targets: tuple[Column, ...] = ()
    weights: str | None = None
    unnamed_width: int | None = None  # the number of columns of a file that had no header
    habits: Habits = dataclasses.field(default=Habits(), compare=False)
    weights_decimal: str = dataclasses.field(default="", compare=False)

    def __post_init__(self) -> None:
        check_width(len(self.feature_names), self.features)
        if repeated := [name for name, n in Counter(self.feature_names).items() if n > 1]:
            raise TableError(f"two features would be called {listed(repeated)}. Rename a column")

    @classmethod
    def of_numbers(cls, names: Iterable[str], target_names: Iterable[str] = ("y",)) -> Encoding:
        """Describe a table whose columns are all numbers."""
        return cls(tuple(map(Column, names)), tuple(map(Column, target_names)))

    @cached_property
    def feature_names(self) -> list[str]:
        """The names of the columns of X, such as "size" and "region=North"."""
        return [name for column in self.features for name in column.feature_names]

    @property
    def target_names(self) -> list[str]:
        """The names of the targets."""
        return [column.name for column in self.targets]

    @property
    def classes(self) -> list[str] | None:
        """The sorted labels of a class target, which y holds as 0, 1, ...; otherwise None."""
        if self.targets and self.targets[0].kind == CATEGORY:
            return list(self.targets[0].levels)
        return None

    @property
    def groups(self) -> dict[str, list[int]]:
        """The features that each column became."""
        groups, start = {}, 0
        for column in self.features:
            stop = start + len(column.feature_names)
            groups[column.name], start = list(range(start, stop)), stop
        return groups

    @property
    def independent_features(self) -> list[int]:
        """All features but each category's first level, which an intercept makes redundant."""
        return [
            index
            for column, group in zip(self.features, self.groups.values(), strict=True)
            for index in group[column.kind == CATEGORY :]
        ]

    @property
    def _columns(self) -> tuple[Column, ...]:
        weights = (
            () if self.weights is None else (Column(self.weights, decimal=self.weights_decimal),)
        )
        return self.features + self.targets + weights

    def _with_columns(self, columns: Sequence[Column]) -> Encoding:
        split, end = len(self.features), len(self.features) + len(self.targets)
        return dataclasses.replace(
            self,
            features=tuple(columns[:split]),
            targets=tuple(columns[split:end]),
            weights_decimal=columns[end].decimal if columns[end:] else "",
        )

    def join(self, other: Encoding) -> Encoding:
        """Return this encoding with the levels of another of the same columns, in any order."""
        if other == self and self._decisions == other._decisions:
            return self
        mine, theirs = self.features + self.targets, self._counterparts(other)
        joined = self._with_columns([a.join(b) for a, b in zip(mine, theirs, strict=True)])
        return dataclasses.replace(
            joined,
            habits=self.habits.join(other.habits),
            weights_decimal=_agreed(self.weights_decimal, other.weights_decimal),
        )

    @cached_property
    def _decisions(self) -> list[object]:
        """What equality leaves out: how the files were spelled."""
        return [self.habits, *map(operator.attrgetter(*_DECISIONS), self._columns)]

    def _counterparts(self, other: Encoding) -> list[Column]:
        """List the other's features and targets in the order of ours."""
        found = []
        for role, mine, theirs in (
            ("columns", self.features, other.features),
            ("targets", self.targets, other.targets),
        ):
            header = Header([column.name for column in theirs], "the other table")
            positions = [header.find(column.name) for column in mine]
            extra = [column.name for i, column in enumerate(theirs) if i not in set(positions)]
            lacking = [column.name for column, i in zip(mine, positions, strict=True) if i is None]
            if extra or lacking or len(mine) != len(theirs):
                raise TableError(
                    f"the tables have different {role}: only one has {listed(lacking + extra)}"
                )
            found += [theirs[position] for position in positions if position is not None]
        return found

    def _index_in(self, other: Encoding) -> list[int]:
        """For each of our features, give its index in another encoding, or -1."""
        index = []
        groups = other.groups
        for mine, theirs in zip(self.features, self._counterparts(other), strict=False):
            if mine.kind == CATEGORY:
                places = dict(zip(theirs.levels, groups[theirs.name], strict=True))
                index += [places.get(level, -1) for level in mine.levels]
            else:
                index += groups[theirs.name]
        return index

    def apply(
        self,
        files: object,
        *,
        keep: str | Iterable[str | int] = (),
        progress: Progress | None = None,
        **options: Unpack[FormatOptions],
    ) -> Application:
        """Encode new files batch by batch, by column name, with one row for each of theirs."""
        from pacbayes._files.applying import Application

        return Application(self, files, keep, progress, options)

    def transform(self, files: object, **options: Unpack[FormatOptions]) -> NDArray[np.float64]:
        """Return the features of all rows of files or data frames. A missing cell is an error."""
        return self.apply(files, **options).complete_rows()

    def _to_state(self) -> dict[str, Any]:
        def describe(column: Column) -> dict[str, Any]:
            return {**dataclasses.asdict(column), "levels": list(column.levels)}

        return {
            "features": [describe(column) for column in self.features],
            "targets": [describe(column) for column in self.targets],
            "weights": self.weights,
            "unnamed_width": self.unnamed_width,
            "habits": {**dataclasses.asdict(self.habits), "missing": list(self.habits.missing)},
            "weights_decimal": self.weights_decimal,
        }

    @classmethod
    def _from_state(cls, state: object) -> Encoding:
        match state:
            case {
                "features": [*features],
                "targets": [*targets],
                "weights": str() | None as weights,
                "unnamed_width": int() | None as width,
                **later,
            } if (mark := later.get("weights_decimal", "")) in ("", *_DECISIONS["decimal"]):
                columns = [tuple(map(_column_from_state, part)) for part in (features, targets)]
                if len({column.name for column in columns[0]}) == len(features):
                    habits = Habits.from_state(later.get("habits"))
                    return cls(columns[0], columns[1], weights, width, habits, mark)
        raise ValueError("the saved column encoding is damaged")


def _column_from_state(state: object) -> Column:
    match state:
        case {
            "name": str(name),
            "kind": str(kind),
            "levels": [*levels],
            "unit": str(unit),
            **rest,
        } if (
            kind in KINDS
            and all(rest.get(key, "") in ("", *known) for key, known in _DECISIONS.items())
            and all(isinstance(level, str) for level in levels)
            and levels == (sorted(set(levels)) if kind == CATEGORY else [])
        ):
            decisions = {key: str(rest.get(key, "")) for key in _DECISIONS}
            return Column(name, kind, tuple(levels), unit, **decisions)
    raise ValueError("a column of the saved encoding is damaged")


def join_statistics(parts: Iterable[tuple[Encoding, Statistics]]) -> tuple[Encoding, Statistics]:
    """Join the statistics of several tables into those of all their rows.

    Features that the statistics have beyond those of their encoding stay last.
    """
    pairs = list(parts)
    if not pairs:
        raise ValueError("there are no statistics to join")
    joined = pairs[0][0]
    for encoding, _ in pairs[1:]:
        joined = joined.join(encoding)
        if [c.name for c in joined._counterparts(encoding)[len(joined.features) :]] != (
            encoding.target_names
        ):
            raise TableError("the tables have their targets in different orders")
    total = None
    for encoding, statistics in pairs:
        widened = statistics
        if encoding.features != joined.features:
            extra = range(len(encoding.feature_names), statistics.n_features)
            names = statistics.feature_names
            names = names and (*joined.feature_names, *names[extra.start :])
            widened = statistics._remap([*joined._index_in(encoding), *extra], names)
        total = widened if total is None else total + widened
    assert total is not None
    return joined, total._with_terms(terms_of(joined, total.feature_names or ()))
