"""The work of each kind of pass on one piece. All of it pickles, so it can run on a cluster."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from pacbayes._data.columns import NUMBER, TypedRows
from pacbayes._data.errors import TableError, listed, quoted
from pacbayes._data.sources import Batch, fold
from pacbayes._design.encoding import Encoding
from pacbayes._design.table_design import TableDesign
from pacbayes._files.parsing import Parser
from pacbayes._files.pieces import Piece

Result = TypeVar("Result")
_MOST_ROWS_TOTALLED = 5_000


@dataclass(frozen=True)
class Findings:
    """What a piece held: its own levels, and its counts."""

    encoding: Encoding
    n_complete: int
    n_dropped: int
    missing: NDArray[np.int64]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Survey:
    """Learns a piece's levels and counts."""

    encoding: Encoding
    level_limits: Mapping[str, int]

    def __call__(self, parser: Parser, piece: Piece) -> tuple[Findings, TypedRows]:
        whole = parser(piece)
        typed, missing = whole.complete()
        self.check_levels(typed)
        encoding = self.encoding._with_columns(typed.columns)
        notes = typed.notes + _sum_note(typed)
        return Findings(encoding, typed.n_rows, whole.n_rows - typed.n_rows, missing, notes), typed

    def check_levels(self, found: TypedRows | Encoding) -> None:
        """Refuse a category before it becomes thousands of columns."""
        for column in found.columns if isinstance(found, TypedRows) else found._columns:
            if len(column.levels) > (
                limit := self.level_limits.get(column.name, len(column.levels))
            ):
                raise TableError(
                    f"column {quoted(column.name)} has more than {limit:,} different values, such "
                    f"as {listed(column.levels[:3])}. If it is an id or free text, leave it out "
                    "with `drop`; to raise the limit, name it in `categorical`"
                )

    def counts(self, parser: Parser, piece: Piece) -> tuple[Findings, None]:
        """Survey a piece and let go of its rows."""
        return self(parser, piece)[0], None

    def sum(
        self,
        function: Callable[[Batch], Result],
        merge: Callable[[Result, Result], Result],
        parser: Parser,
        piece: Piece,
    ) -> tuple[Findings, list[Result]]:
        """Survey a piece and fold its batches, under the levels known before and its own."""
        found, typed = self(parser, piece)
        return found, fold(
            function, merge, batches_of(typed, self.encoding.join(found.encoding), 0)
        )


def _sum_note(typed: TypedRows) -> tuple[str, ...]:
    """Notice a row of totals that has no label, or one in an unknown language."""
    if not 4 <= typed.n_rows <= _MOST_ROWS_TOTALLED:
        return ()
    pairs = zip(typed.columns, typed.values, strict=True)
    numbers = [values for column, values in pairs if column.kind == NUMBER]
    with np.errstate(all="ignore"):
        n_sums = sum(
            np.count_nonzero(values) >= 4 and abs(values[:-1].sum() / values[-1] - 1) < 1e-4
            for values in numbers
        )
    if n_sums <= len(numbers) / 2:
        return ()
    return ("the last row is the sum of the others. If it is a total, use `skip_lines`",)


def batches_of(typed: TypedRows, encoding: Encoding, offset: int) -> Iterator[Batch]:
    """Encode complete rows."""
    first, design = len(encoding.features), TableDesign(encoding)
    for rows, X, _ in encoding._encode(typed):
        targets = [values[rows] for values in typed.values[first : first + len(encoding.targets)]]
        if encoding.classes is not None:
            y = typed.codes(first, encoding.classes, rows).astype(np.float64)
        else:
            y = targets[0] if len(targets) == 1 else np.column_stack(targets)
        weights = None if encoding.weights is None else typed.values[-1][rows]
        yield Batch(X, y, weights, offset + rows.start, design)


def complete_rows(parser: Parser, piece: Piece) -> TypedRows:
    """Parse a piece and drop its incomplete rows."""
    return parser(piece).complete()[0]


def reduce_piece(
    function: Callable[[Batch], Result],
    merge: Callable[[Result, Result], Result],
    encoding: Encoding,
    offset: int,
    parser: Parser,
    piece: Piece,
) -> list[Result]:
    """Return the merged result of a piece's batches, in a list that is empty if it has none."""
    return fold(function, merge, batches_of(complete_rows(parser, piece), encoding, offset))
