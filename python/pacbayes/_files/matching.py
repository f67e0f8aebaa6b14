"""Choosing the columns of the first file, and finding a schema's columns in any other."""

from __future__ import annotations

import itertools
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import polars as pl

from pacbayes._data.columns import CATEGORY, Column, FreeTextError, check_width
from pacbayes._data.errors import TableError, listed, quoted
from pacbayes._files.cells import Field
from pacbayes._files.names import Header, default_name
from pacbayes._files.opening import Inputs
from pacbayes._files.options import Format
from pacbayes._files.profiling import Samples, learn_category, learn_column
from pacbayes._files.schema import Schema
from pacbayes._files.spelling import spell

Name = str | int
Names = Name | Iterable[Name]
_MOST_FILES_SAMPLED = 16


def as_list(names: Names | None) -> list[Name]:
    """Accept one name or several."""
    if names is None:
        return []
    return list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]


@dataclass(frozen=True)
class Choice:
    """The columns that a user asked for."""

    target: list[Name]
    columns: list[Name] | None
    drop: list[Name]
    weights: Name | None
    categorical: list[Name]
    groups: Name | None = None

    @property
    def names(self) -> list[str]:
        """Every name that was mentioned."""
        named = [*self.target, *(self.columns or ()), *self.drop, self.weights, *self.categorical]
        return [name for name in (*named, self.groups) if isinstance(name, str)]


class Profiler(Protocol):
    """Finds what the columns of a table hold. Each answer comes with notes."""

    header: Header

    @property
    def saw_all(self) -> bool:
        """Whether a column in which no value was found has none."""

    def column(self, position: int) -> tuple[Column | None, list[str]]: ...

    def category(self, position: int) -> tuple[Column, list[str]]: ...


class FileProfiler:
    """Looks at the first rows of the first files."""

    def __init__(self, inputs: Inputs, first: Samples) -> None:
        self._inputs, self._first, self.header = inputs, first, first.file.header

    @property
    def saw_all(self) -> bool:
        return self._first.reached_end and len(self._inputs) <= _MOST_FILES_SAMPLED

    def column(self, position: int) -> tuple[Column | None, list[str]]:
        name, samples = (
            self.header.names[position],
            _samples_in_all(self._inputs, self._first, position),
        )
        return learn_column(name, samples, self._inputs.options, self._first.file.name)

    def category(self, position: int) -> tuple[Column, list[str]]:
        return learn_category(self.header.names[position], self._first.of(position))


def learn_schema(profiler: Profiler, choice: Choice) -> tuple[Schema, list[str]]:
    """Decide the columns and their kinds. The levels are left to a pass over the rows."""
    header = profiler.header
    targets = [header.position(name, "target") for name in choice.target]
    weights = [header.position(name, "weights") for name in as_list(choice.weights)]
    dropped = {header.position(name, "drop") for name in choice.drop}
    forced = {header.position(name, "categorical") for name in choice.categorical}
    groups = [header.position(name, "groups") for name in as_list(choice.groups)]
    dropped -= set(groups)
    features, notes = _feature_positions(
        header, choice, targets + weights + groups, dropped, forced
    )

    learnt: dict[int, Column] = {}
    free_texts: dict[int, FreeTextError] = {}
    for position in features + targets:
        name = header.names[position]
        if position in forced:
            learnt[position], remarks = profiler.category(position)
            notes += remarks
            continue
        try:
            column, remarks = profiler.column(position)
        except FreeTextError as error:
            if position in targets:
                raise
            free_texts[position] = error
            continue
        notes += remarks
        if column is not None and column.kind == CATEGORY:
            column, remarks = profiler.category(position)
            notes += remarks
        is_optional = choice.columns is None and position in features
        if column is None and is_optional and profiler.saw_all:
            notes.append(
                f"column {quoted(name)} has no values and was left out. "
                "If 'NA' or the like is a level of it, say so with `categorical`"
            )
            continue
        learnt[position] = column or Column(name)
    if free_texts:
        raise _free_text_error(header, free_texts, dropped)
    for position in weights:
        column, _ = profiler.column(position)
        if column is not None and column.kind == CATEGORY:
            raise TableError(f"`weights` must be numbers, but {quoted(column.name)} holds text")
    if len(targets) > 1 and any(learnt[position].kind == CATEGORY for position in targets):
        raise TableError("a `target` of classes must be the only target")
    schema = Schema(
        tuple(learnt[position] for position in features if position in learnt),
        tuple(learnt[position] for position in targets),
        header.names[weights[0]] if weights else None,
        None if header.in_file else len(header.names),
        group_column=profiler.category(groups[0])[0] if groups else None,
    )
    return schema, notes


def _free_text_error(
    header: Header, errors: dict[int, FreeTextError], dropped: set[int]
) -> TableError:
    """Name all such columns at once, with the whole list that `drop` should be."""
    first, *others = errors
    names = [quoted(header.names[position]) for position in others]
    also = f" So do{'es' * (len(names) == 1)} {', '.join(names)}." if names else ""
    them = "them" if others else "it"
    words = ",".join(_as_argument(header, position) for position in sorted({*dropped, *errors}))
    return TableError(
        f"{errors[first].finding}.{also} Insist with `categorical`, "
        f"or leave {them} out with `drop` {shlex.quote(words)}"
    )


def _as_argument(header: Header, position: int) -> str:
    """Give a column's name, or its position if the name would not survive a command line."""
    name = header.names[position]
    is_safe = name.isprintable() and not name.startswith("-") and not set(name) & set(',`"')
    return name if is_safe else str(position + 1)


def _feature_positions(
    header: Header, choice: Choice, taken: list[int], dropped: set[int], forced: set[int]
) -> tuple[list[int], list[str]]:
    notes = []
    if choice.columns is not None:
        features = [header.position(name, "columns") for name in choice.columns]
    else:
        features = [position for position in range(len(header.names)) if position not in taken]
        for position in sorted(header.unnamed.intersection(features) - dropped - forced):
            features.remove(position)
            notes.append(
                f"column {position + 1} has no name and was left out; "
                "to use it, list it in `columns`"
            )
        notes += [
            f"column {quoted(header.names[position])} was the index of the saved frame and is "
            "used as a feature. If it only labels the rows, leave it out with `drop`"
            for position in sorted(header.index.intersection(features) - dropped - forced)
        ]
    features = [position for position in features if position not in dropped]
    check_width([Column(header.names[position]) for position in features])
    used = Counter(features + taken)
    for position, count in used.items():
        name = header.names[position]
        if count > 1:
            raise TableError(
                f"column {quoted(name)} is used twice among `target`, `weights`, `groups` and "
                "`columns`"
            )
        if position in dropped:
            raise TableError(f"column {quoted(name)} is needed, so it cannot be in `drop`")
        if choice.columns is None and (twin := header.first_of.get(position, -1)) in used:
            raise TableError(
                f"{header.where}: columns {twin + 1} and {position + 1} are both called "
                f"{quoted(header.names[twin])}. Rename one, or give its position to `drop`"
            )
    return features, notes


def _samples_in_all(inputs: Inputs, first: Samples, position: int) -> Iterator[pl.Series]:
    yield from first.of(position)
    for file in itertools.islice(inputs, 1, _MOST_FILES_SAMPLED):
        if (found := file.header.find(first.file.header.names[position])) is not None:
            samples = Samples(file, inputs.options)
            yield from samples.of(found)
            first.reached_end &= samples.reached_end


def find_fields(
    schema: Schema, columns: Sequence[Column], samples: Samples, options: Format
) -> tuple[list[Field], list[str]]:
    """Find some of a schema's columns in a file, by name, and learn how it spells them."""
    header = _comparable_header(schema, samples.file.header)
    found = [header.find(column.name) for column in columns]
    if lacking := [column.name for column, i in zip(columns, found, strict=True) if i is None]:
        advice = header.help(lacking[0]) if header.in_file else "It seems to have no header"
        raise TableError(
            f"{header.where} has no column{'s' * (len(lacking) > 1)} {listed(lacking)}. {advice}"
        )
    positions = [position for position in found if position is not None]
    if len(set(positions)) < len(positions):
        twins = [c.name for c, i in zip(columns, found, strict=True) if found.count(i) > 1]
        raise TableError(f"{header.where} has only one column for {listed(twins)}")
    witnesses = [
        (target, header.names.index(target.name))
        for target in schema.targets
        if target not in columns and target.name in header.names
    ]
    fields, notes = spell(columns, positions, samples, options, witnesses)
    notes += [
        f"{header.where} has several columns called {quoted(header.names[twin])}; "
        "the first was used"
        for twin in sorted(set(header.first_of.values()).intersection(positions))
    ]
    return fields, samples.file.notes + notes


def _comparable_header(schema: Schema, header: Header) -> Header:
    """Without names only the count can show which columns a file has: all, or all but targets."""
    width = schema.unnamed_width
    if header.in_file or width is None or len(header.names) == width:
        return header
    if len(header.names) + len(schema.targets) != width:
        raise TableError(
            f"{header.where} has no header and {len(header.names)} columns, "
            f"but the earlier rows had {width}"
        )
    names = [name for name in map(default_name, range(width)) if name not in schema.target_names]
    return Header(names, header.where, in_file=False)
