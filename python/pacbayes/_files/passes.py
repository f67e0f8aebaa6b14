"""The work of each kind of pass on one piece. All of it pickles, so it can run on a cluster."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from pacbayes._base.errors import locate
from pacbayes._data.sources import Batch
from pacbayes._data.statistics import Statistics
from pacbayes._files.blocks import Block, Parser
from pacbayes._files.encoding import NUMBER, Encoding
from pacbayes._files.errors import TableError, listed, quoted
from pacbayes._files.pieces import Piece

Result = TypeVar("Result")
_MOST_ROWS_TOTALLED = 5_000


@dataclass(frozen=True)
class Tally:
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

    def __call__(self, parser: Parser, piece: Piece) -> tuple[Tally, Block]:
        whole = parser(piece)
        block, missing = whole.complete()
        self.check_levels(block)
        encoding = self.encoding._with_columns(block.columns)
        notes = block.notes + _sum_note(block)
        return Tally(encoding, block.n_rows, whole.n_rows - block.n_rows, missing, notes), block

    def check_levels(self, found: Block | Encoding) -> None:
        """Refuse a category before it becomes thousands of columns."""
        for column in found.columns if isinstance(found, Block) else found._columns:
            if len(column.levels) > (
                limit := self.level_limits.get(column.name, len(column.levels))
            ):
                raise TableError(
                    f"column {quoted(column.name)} has more than {limit:,} different values, such "
                    f"as {listed(column.levels[:3])}. If it is an id or free text, leave it out "
                    "with `drop`; to raise the limit, name it in `categorical`"
                )

    def counts(self, parser: Parser, piece: Piece) -> tuple[Tally, None]:
        """Survey a piece and let go of its rows."""
        return self(parser, piece)[0], None

    def statistics(
        self, empty: Statistics, parser: Parser, piece: Piece
    ) -> tuple[Tally, Statistics | None]:
        """Survey a piece and sum its rows, under its own levels."""
        tally, block = self(parser, piece)
        statistics = empty.copy()
        for batch in batches_of(block, tally.encoding, 0):
            statistics.update(batch.X, batch.y, batch.weights)
        return tally, statistics if block.n_rows else None


def _sum_note(block: Block) -> tuple[str, ...]:
    """Notice a row of totals that has no label, or one in an unknown language."""
    if not 4 <= block.n_rows <= _MOST_ROWS_TOTALLED:
        return ()
    pairs = zip(block.columns, block.values, strict=True)
    numbers = [values for column, values in pairs if column.kind == NUMBER]
    with np.errstate(all="ignore"):
        n_sums = sum(
            np.count_nonzero(values) >= 4 and abs(values[:-1].sum() / values[-1] - 1) < 1e-4
            for values in numbers
        )
    if n_sums <= len(numbers) / 2:
        return ()
    return ("the last row is the sum of the others. If it is a total, use `skip_lines`",)


def batches_of(block: Block, encoding: Encoding, offset: int) -> Iterator[Batch]:
    """Encode a block of complete rows."""
    first = len(encoding.features)
    names = tuple(encoding.feature_names)
    for rows in block.slices(len(encoding.feature_names)):
        X, _ = block.features(encoding.features, rows)
        targets = [values[rows] for values in block.values[first : first + len(encoding.targets)]]
        if encoding.classes is not None:
            y = block.codes(first, encoding.classes, rows).astype(np.float64)
        else:
            y = targets[0] if len(targets) == 1 else np.column_stack(targets)
        weights = None if encoding.weights is None else block.values[-1][rows]
        yield Batch(X._replace(names=names), y, weights, offset + rows.start)


def complete_rows(parser: Parser, piece: Piece) -> Block:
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
    results: list[Result] = []
    for batch in batches_of(complete_rows(parser, piece), encoding, offset):
        with locate(batch.X.names, batch.offset):
            result = function(batch)
        results = [merge(results[0], result) if results else result]
    return results
