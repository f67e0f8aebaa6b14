"""Which typed columns to read from a file, and how the earlier files spelled them."""

from __future__ import annotations

import dataclasses
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from pacbayes._data.columns import CATEGORY, DECISIONS, Column, agreed, column_from_state
from pacbayes._data.errors import TableError, listed
from pacbayes._files.names import Header
from pacbayes._files.options import Habits


@dataclass(frozen=True)
class Schema:
    """The columns of a table that a model uses, by their roles."""

    features: tuple[Column, ...]
    targets: tuple[Column, ...] = ()
    weights: str | None = None
    unnamed_width: int | None = None  # the number of columns of a file that had no header
    habits: Habits = dataclasses.field(default=Habits(), compare=False)
    weights_decimal: str = dataclasses.field(default="", compare=False)
    keeps_blanks: bool = dataclasses.field(default=False, kw_only=True)  # in the features
    # An estimator was given the columns themselves, so it reads an array as those, not as features.
    of_frame: bool = dataclasses.field(default=False, compare=False, kw_only=True)
    # The labels of the rows' groups, which may be a feature too. It is not saved.
    group_column: Column | None = dataclasses.field(default=None, compare=False, kw_only=True)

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
    def _columns(self) -> tuple[Column, ...]:
        weights = (
            () if self.weights is None else (Column(self.weights, decimal=self.weights_decimal),)
        )
        groups = () if self.group_column is None else (self.group_column,)
        if groups and groups[0].name in (column.name for column in self.features):
            groups = ()
        return self.features + self.targets + groups + weights

    def _with_columns(self, columns: Sequence[Column]) -> Self:
        split, end = len(self.features), len(self.features) + len(self.targets)
        return dataclasses.replace(
            self,
            features=tuple(columns[:split]),
            targets=tuple(columns[split:end]),
            weights_decimal=columns[-1].decimal if columns[end:] else "",
        )

    def join(self, other: Self) -> Self:
        """Return this encoding with the levels of another of the same columns, in any order."""
        if other == self and self._decisions == other._decisions:
            return self
        mine, theirs = self.features + self.targets, self._counterparts(other)
        joined = self._with_columns([a.join(b) for a, b in zip(mine, theirs, strict=True)])
        return dataclasses.replace(
            joined,
            keeps_blanks=self.keeps_blanks or other.keeps_blanks,
            habits=self.habits.join(other.habits),
            weights_decimal=agreed(self.weights_decimal, other.weights_decimal),
        )

    @cached_property
    def _decisions(self) -> list[object]:
        """What equality leaves out: how the files were spelled."""
        return [self.habits, *map(operator.attrgetter(*DECISIONS), self._columns)]

    @property
    def _names_by_role(self) -> tuple[list[str], list[str]]:
        return [column.name for column in self.features], self.target_names

    def _counterparts(self, other: Self) -> list[Column]:
        """List the other's features and targets in the order of ours."""
        columns = list(other.features + other.targets)
        if self._names_by_role == other._names_by_role:
            return columns
        found = []
        for role, mine, theirs in (
            ("columns", self.features, other.features),
            ("targets", self.targets, other.targets),
        ):
            header = Header([column.name for column in theirs], "the other table")
            positions = [header.find(column.name) for column in mine]
            extra = [theirs[i].name for i in sorted(set(range(len(theirs))).difference(positions))]
            lacking = [column.name for column, i in zip(mine, positions, strict=True) if i is None]
            if extra or lacking or len(mine) != len(theirs):
                raise TableError(
                    f"the tables have different {role}: only one has {listed(lacking + extra)}"
                )
            found += [theirs[position] for position in positions if position is not None]
        return found

    def to_state(self) -> dict[str, Any]:
        def describe(column: Column) -> dict[str, Any]:
            return {**vars(column), "levels": list(column.levels)}

        return {
            "features": [describe(column) for column in self.features],
            "targets": [describe(column) for column in self.targets],
            "weights": self.weights,
            "unnamed_width": self.unnamed_width,
            "habits": {**dataclasses.asdict(self.habits), "missing": list(self.habits.missing)},
            "weights_decimal": self.weights_decimal,
            "keeps_blanks": self.keeps_blanks,
            "of_frame": self.of_frame,
        }

    @classmethod
    def from_state(cls, state: object) -> Self:
        match state:
            case {
                "features": [*features],
                "targets": [*targets],
                "weights": str() | None as weights,
                "unnamed_width": int() | None as width,
                **later,
            } if (mark := later.get("weights_decimal", "")) in ("", *DECISIONS["decimal"]):
                columns = [tuple(map(column_from_state, part)) for part in (features, targets)]
                if len({column.name for column in columns[0]}) == len(features):
                    habits = Habits.from_state(later.get("habits"))
                    flags: dict[str, Any] = {
                        key: later.get(key) is True for key in ("keeps_blanks", "of_frame")
                    }
                    return cls(columns[0], columns[1], weights, width, habits, mark, **flags)
        raise ValueError("the saved column encoding is damaged")
