"""The work of each kind of pass on one piece. All of it pickles, so it can run on a cluster."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from pacbayes._data.columns import CATEGORY, NUMBER, TypedRows
from pacbayes._data.errors import TableError, listed, quoted
from pacbayes._data.groups import hash_labels
from pacbayes._data.sources import Batch, fold
from pacbayes._design.encoding import Encoding
from pacbayes._design.table_design import TableDesign

Result = TypeVar("Result")
_MOST_ROWS_TOTALLED = 5_000


@dataclass(frozen=True)
class Findings:
    """What a piece held: its own levels, and its counts."""

    encoding: Encoding
    n_used: int
    n_dropped: int
    missing: NDArray[np.int64]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Survey:
    """Learns a piece's levels and counts."""

    encoding: Encoding
    insisted: Set[str]  # the columns that are categories however many levels they have

    def __call__(self, whole: TypedRows) -> tuple[Findings, TypedRows]:
        typed = usable_rows(self.encoding, whole)
        missing = np.array([0 if m is None else np.count_nonzero(m) for m in whole.missing], int)
        encoding = self.encoding._with_columns(typed.columns)
        notes = typed.notes + _sum_note(typed)
        return Findings(encoding, typed.n_rows, whole.n_rows - typed.n_rows, missing, notes), typed

    def refuse_ids(self, found: Encoding, n_rows: int, most_levels: int) -> None:
        """Refuse a column of more than `most_levels` levels, if most rows have one of their own."""
        for column in found.features + found.targets:
            count = len(column.levels)
            if count > max(most_levels, n_rows / 2) and column.name not in self.insisted:
                raise TableError(
                    f"column {quoted(column.name)} has {count:,} different values in {n_rows:,} "
                    f"rows, such as {listed(column.levels[:3])}. If it is an id or free text, "
                    "leave it out with `drop`; if not, name it in `categorical`"
                )

    def counts(self, _: int, whole: TypedRows) -> tuple[Findings, None]:
        """Survey a piece and let go of its rows."""
        return self(whole)[0], None

    def sum(
        self,
        function: Callable[[Batch], Result],
        merge: Callable[[Result, Result], Result],
        _: int,
        whole: TypedRows,
    ) -> tuple[Findings, list[Result]]:
        """Survey a piece and fold its batches, under the levels known before and its own."""
        found, typed = self(whole)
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
    """Encode usable rows, as one batch or, if there are no rows, none."""
    if not typed.n_rows:
        return
    first = len(encoding.features)
    targets = typed.values[first : first + len(encoding.targets)]
    if encoding.classes is not None:
        y = typed.codes(first, encoding.targets[0].levels).astype(np.float64)
    else:
        y = targets[0] if len(targets) == 1 else np.column_stack(targets)
    weights = None if encoding.weights is None else typed.values[-1]
    groups = None
    if encoding.group_column is not None:
        place = [column.name for column in typed.columns].index(encoding.group_column.name)
        column, values = typed.columns[place], typed.values[place]
        if column.kind == CATEGORY:  # a feature's blanks, whose code is -1, are one more group
            groups = np.append(hash_labels(column.levels), -1)[values]
        else:
            groups = (values.astype(np.float64) + 0.0).view(np.int64)
    yield Batch(encoding._encode(typed), y, weights, offset, TableDesign(encoding), groups)


def usable_rows(encoding: Encoding, typed: TypedRows) -> TypedRows:
    """Drop the rows with a missing cell or, if blanks are kept, with one that is not a feature."""
    n_optional = len(encoding.features) * encoding.keeps_blanks
    return typed.without(typed.incomplete(n_optional)).with_blanks(n_optional)


def encode_piece(
    encoding: Encoding, offsets: Sequence[int], index: int, whole: TypedRows
) -> list[Batch]:
    return list(batches_of(usable_rows(encoding, whole), encoding, offsets[index]))


def reduce_piece(
    function: Callable[[Batch], Result],
    merge: Callable[[Result, Result], Result],
    encode: Callable[[int, TypedRows], list[Batch]],
    index: int,
    whole: TypedRows,
) -> list[Result]:
    """Return the merged result of a piece's batches, in a list that is empty if it has none."""
    return fold(function, merge, encode(index, whole))
