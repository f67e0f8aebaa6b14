"""A few columns of some files, in one pass, as numbers or as labels and never as features."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pacbayes._data.columns import BOOLEAN, CATEGORY, MISSING, NUMBER, TypedRows
from pacbayes._data.errors import TableError, listed, quoted
from pacbayes._data.groups import dependence_notes
from pacbayes._files.matching import Choice, FileProfiler, Name, learn_schema
from pacbayes._files.names import folded
from pacbayes._files.opening import Inputs
from pacbayes._files.options import Format, Progress
from pacbayes._files.parsing import Parser
from pacbayes._files.pieces import Piece
from pacbayes._files.profiling import Samples
from pacbayes._files.reading import Reader
from pacbayes._files.running import in_order

# Numbers and None, or codes and the labels that they stand for.
Values: TypeAlias = tuple[NDArray[Any], Sequence[str] | None]
_LIKE_MISSING = MISSING - {"none", "nil"}


class NamedColumns:
    """`wanted` has each column's option, its name, and NUMBER, CATEGORY or None for either.

    The first is the target, and rows that lack it are dropped. A gap in any other is an error.
    """

    def __init__(
        self,
        files: object,
        wanted: Sequence[tuple[str, Name, str | None]],
        categorical: Sequence[Name],
        options: Any,
        progress: Progress | None,
    ) -> None:
        mentioned = [name for _, name, _ in wanted if isinstance(name, str)]
        inputs = Inputs(files, Format.checked(options), mentioned)
        samples, header = Samples(inputs.first, inputs.options), inputs.first.header
        self.names = [header.names[header.position(name, option)] for option, name, _ in wanted]
        kind_of = list(zip(self.names, (kind for *_, kind in wanted), strict=True))
        labels = [name for name, kind in kind_of if kind == CATEGORY]
        for name in labels:
            if (name, NUMBER) in kind_of:
                raise TableError(f"column {quoted(name)} cannot be both numbers and labels")
        target, *others = dict.fromkeys(self.names)
        choice = Choice([target], [*others], [], None, [*labels, *categorical])
        schema, notes = learn_schema(FileProfiler(inputs, samples), choice)
        kinds = {column.name: column.kind for column in schema._columns}
        for name, (option, _, kind) in zip(self.names, wanted, strict=True):
            if kind == NUMBER and kinds[name] not in (NUMBER, BOOLEAN):
                raise TableError(
                    f"`{option}` must be numbers here, but {quoted(name)} is a {kinds[name]}"
                )
        self._places = [list(kinds).index(name) for name in self.names]
        self._reader = Reader(inputs, samples, schema, progress)
        self._reader.note(notes)
        self.rows_dropped = 0

    @property
    def notes(self) -> list[str]:
        """What has been guessed or skipped so far."""
        dropped = f"dropped {self.rows_dropped:,} rows in which {quoted(self.names[0])} is missing"
        return [*self._reader.notes, *[dropped] * bool(self.rows_dropped)]

    def dependence_notes(self, exempt: Sequence[str]) -> tuple[str, ...]:
        """What the files' other columns, read or not, say against independent rows."""
        first = self._reader.first_values()
        return dependence_notes((name, values) for name, values in first if name not in exempt)

    def batches(self, scheduler: Any = None) -> Iterator[list[Values]]:
        tasks = (partial(_with_targets, *pair) for pair in self._reader.pieces())
        for rows, n_dropped in in_order(tasks, scheduler):
            self.rows_dropped += n_dropped
            self._reader.note(rows.notes)
            if rows.n_rows:
                columns = [(rows.columns[i], rows.values[i]) for i in self._places]
                yield [(v, c.levels if c.kind == CATEGORY else None) for c, v in columns]


def _with_targets(parser: Parser, piece: Piece) -> tuple[TypedRows, int]:
    """The rows that have a target, which is the last field, and the number of the others."""
    whole = parser(piece)
    *others, _ = whole.missing
    no_target = whole.incomplete(len(others))
    for field, gaps in zip(parser.fields, others, strict=False):
        if gaps is not None and (gaps & ~no_target).any():
            # Reading it again finds the line.
            replace(parser, fields=[field], refuses_missing=True)(piece)
            raise TableError(f"column {quoted(field.column.name)} has a missing value")
    rows = whole.without(no_target)
    notes = [
        f"column {quoted(column.name)} has the label {listed(alike)}. "
        "If that stands for no value, list it under `missing`"
        for column in rows.columns
        if (alike := [level for level in column.levels if folded(level) in _LIKE_MISSING])
    ]
    return replace(rows, notes=(*rows.notes, *notes)), int(np.count_nonzero(no_target))
