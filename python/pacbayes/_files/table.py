"""Files as a source of rows."""

from __future__ import annotations

import dataclasses
import functools
import itertools
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeVar, Unpack

import numpy as np
from numpy.typing import NDArray

from pacbayes._base.errors import warn
from pacbayes._data.sources import Batch, RowSource
from pacbayes._data.statistics import Statistics
from pacbayes._data.terms import terms_of
from pacbayes._files import passes
from pacbayes._files.blocks import Block, Parser
from pacbayes._files.delimited import TOTAL, separator_of
from pacbayes._files.encoding import CATEGORY, DATE, TIME, Encoding, Progress, join_statistics
from pacbayes._files.errors import TableError, TableWarning, listed, quoted
from pacbayes._files.matching import (
    Choice,
    Name,
    Names,
    as_list,
    find_fields,
    learn_encoding,
)
from pacbayes._files.names import Header, folded
from pacbayes._files.numbers import MISSING
from pacbayes._files.opening import Inputs
from pacbayes._files.options import MAX_FEATURES, MAX_LEVELS, Format, FormatOptions, Habits
from pacbayes._files.pieces import Piece, TableFile
from pacbayes._files.profiling import Samples
from pacbayes._files.restriction import RowPicker, restrict
from pacbayes._files.running import in_order, parsed_pieces

Result = TypeVar("Result")
# Parsed rows up to this size stay in memory for methods that make several passes.
CACHE_BYTES = 64 << 20
_LIKE_MISSING = MISSING - {"none", "nil"}
_SCALES = {DATE: "days since 1970-01-01", TIME: "hours"}


def read_table(
    files: object,
    target: Names | None = None,
    *,
    columns: Names | None = None,
    drop: Names = (),
    weights: Name | None = None,
    categorical: Names = (),
    like: Encoding | None = None,
    scheduler: Any = None,
    progress: Progress | None = None,
    **options: Unpack[FormatOptions],
) -> Table:
    """Open files as a table that any estimator's `fit` takes, however large they are.

    Parameters
    ----------
    files : path, glob, "-", binary file, data frame, or a list of them
        Delimited text (compressed or not), Parquet or workbooks.
    target : name or position, or a list of them
        Positions count from 1, or from the end if negative.
    columns, drop : names or positions
        The features to use (all others by default), and those to leave out.
    weights : name or position
        A column that says how many times each row counts.
    categorical : names or positions
        Columns to read as categories, whatever they look like.
    like : Encoding
        Read the same columns, in the same way, as an earlier table.
    scheduler : address or distributed.Client
        Parse and sum on a Dask cluster.
    progress : callable
        Called with the bytes read so far and their total, or None if that is unknown.
    separator, decimal, header, skip_lines, text_encoding, date_order, missing, sheet
        The format, where it is not evident. An error names the option that it needs.
    """
    choice = Choice(
        as_list(target),
        None if columns is None else as_list(columns),
        as_list(drop),
        weights,
        as_list(categorical),
    )
    if like is None and not choice.target:
        raise TableError("name the column to predict with `target`")
    if like is not None and (choice.target or choice.columns or choice.drop or choice.categorical):
        raise TableError("like= decides the columns, so no other option can choose them")
    wanted = choice.names + ([] if like is None else [column.name for column in like._columns])
    form = Format.checked(options).following(Habits() if like is None else like.habits)
    return Table(Inputs(files, form, wanted), choice, like, scheduler, progress)


@dataclasses.dataclass
class _Contents:
    """What a whole pass has found."""

    encoding: Encoding
    missing: NDArray[np.int64]
    piece_rows: list[int] = dataclasses.field(default_factory=list)
    n_dropped: int = 0


class Table(RowSource):
    """The complete rows of some files, encoded as numbers. `read_table` makes one."""

    def __init__(
        self,
        inputs: Inputs,
        choice: Choice,
        like: Encoding | None,
        scheduler: Any,
        progress: Progress | None,
    ) -> None:
        self._inputs, self._scheduler, self._progress = inputs, scheduler, progress
        self._notes: dict[str, None] = {}
        self._contents: _Contents | None = None
        self._cache: list[Block] | None = None
        self._used_pipes: list[str] = []
        self._chose_columns = like is None
        samples, header = Samples(inputs.first, inputs.options), inputs.first.header
        if like is None:
            self._known, notes = learn_encoding(inputs, samples, choice)
            self._note(inputs.first.notes + notes)
        elif choice.weights is None:
            self._known = like
        else:
            name = header.names[header.position(choice.weights, "weights")]
            self._known = dataclasses.replace(like, weights=name)
        self._first_parser = self._new_parser(samples)
        spelled = self._known._with_columns([field.column for field in self._first_parser.fields])
        habits = inputs.options.as_habits(separator_of(inputs.first), has_header=header.in_file)
        self._known = dataclasses.replace(spelled, habits=habits)
        forced = {header.names[header.position(name, "categorical")] for name in choice.categorical}
        limits = {
            column.name: MAX_FEATURES if like or column.name in forced else MAX_LEVELS
            for column in self._known._columns
        }
        self._survey = passes.Survey(self._known, limits)

    def __repr__(self) -> str:
        more = f" and {len(self._inputs) - 1} more" if len(self._inputs) > 1 else ""
        return (
            f"<table of {self._inputs.first.name}{more}, target {listed(self._known.target_names)}>"
        )

    @property
    def has_class_target(self) -> bool:
        """Whether the target holds labels, which y gives as codes into `encoding.classes`."""
        return self._known.classes is not None

    @property
    def encoding(self) -> Encoding:
        """How the columns became features. Before any fit, this reads the files."""
        return self._surveyed().encoding

    @property
    def feature_names(self) -> list[str]:
        """The names of the columns of X."""
        return self.encoding.feature_names

    @property
    def n_rows(self) -> int:
        """The number of complete rows."""
        return sum(self._surveyed().piece_rows)

    @property
    def rows_dropped(self) -> int:
        """The number of rows with a missing cell."""
        return self._surveyed().n_dropped

    @property
    def missing_counts(self) -> dict[str, int]:
        """The number of missing cells, for each column that has some."""
        return self._by_name(self._surveyed().missing)

    @property
    def notes(self) -> list[str]:
        """What has been guessed or skipped so far."""
        scales = [
            f"column {quoted(column.name)} was read as {_SCALES[column.kind]}"
            for column in self._known._columns
            if column.kind in _SCALES
        ]
        return [*self._notes, *scales]

    @property
    def assumptions(self) -> tuple[str, ...]:
        """What a certificate must say about how these rows were chosen."""
        complete = "It covers only rows with no missing cell, the target included."
        return (complete,) if self.rows_dropped else ()

    @property
    def learns_columns(self) -> bool:
        """Whether a row can add a feature, by a level that is new."""
        known = self._known
        categories = {column.name for column in known._columns if column.kind == CATEGORY}
        return bool(categories - set(known.target_names))

    @property
    def learnt_columns(self) -> list[int]:
        """The features that exist only because some row of this table has their level."""
        given = set(self._known.feature_names)
        return [index for index, name in enumerate(self.feature_names) if name not in given]

    def column_name(self, column: Name, option: str = "columns") -> str:
        """Return the table's name for a user's name or position. Errors blame `option`."""
        header = self._inputs.first.header
        name = header.names[header.position(column, option)]
        known = Header([column.name for column in self._known._columns], header.where)
        return name if (position := known.find(name)) is None else known.names[position]

    def restricted(self, rows: RowPicker) -> tuple[RowSource, NDArray[np.intp]]:
        """Keep only the learnt levels that occur in some rows; also return the kept features.

        `rows(offset, count)` picks them from a batch. The result's features depend on no other row.
        """
        return restrict(self, len(self.feature_names), self.learnt_columns, rows)

    def statistics(self, *, precision: str = "auto", n_threads: int | None = None) -> Statistics:
        """Sum all rows in one pass, in which a level may first appear anywhere."""
        if self.has_class_target:
            raise TableError(
                f"the `target` {listed(self._known.target_names)} holds text, "
                "but regression needs numbers"
            )
        empty = Statistics(precision=precision, n_threads=n_threads)
        if self._cache is not None:
            for batch in self.batches():
                empty.update(batch.X, batch.y, batch.weights)
            return empty._with_terms(terms_of(self.encoding, self.feature_names))
        total: list[tuple[Encoding, Statistics]] = []
        for tally, part in self._first_pass(partial(self._survey.statistics, empty)):
            if part is not None:
                total = [join_statistics([*total, (tally.encoding, part)])]
        encoding, statistics = total[0]
        statistics = statistics._remap(self.encoding._index_in(encoding), self.feature_names)
        return statistics._with_terms(terms_of(self.encoding, self.feature_names))

    def batches(self) -> Iterator[Batch]:
        encoding = self.encoding
        blocks = self._cache or in_order(
            partial(passes.complete_rows, *pair) for pair in self._pieces()
        )
        for block, offset in zip(blocks, self._offsets(), strict=True):
            yield from passes.batches_of(block, encoding, offset)

    def reduce(
        self, function: Callable[[Batch], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        if self._scheduler is None:
            return super().reduce(function, merge)
        work = partial(passes.reduce_piece, function, merge, self.encoding)
        pieces = zip(self._offsets(), self._pieces(), strict=True)
        results = in_order(
            (partial(work, offset, *pair) for offset, pair in pieces), self._scheduler
        )
        return functools.reduce(merge, itertools.chain.from_iterable(results))

    def _note(self, notes: list[str] | tuple[str, ...]) -> None:
        self._notes |= dict.fromkeys(notes)

    def _by_name(self, counts: NDArray[np.int64]) -> dict[str, int]:
        pairs = zip(self._known._columns, counts.tolist(), strict=True)
        return {column.name: count for column, count in pairs if count}

    def _offsets(self) -> list[int]:
        return [0, *itertools.accumulate(self._surveyed().piece_rows)][:-1]

    def _new_parser(self, samples: Samples) -> Parser:
        known = self._known
        fields, notes = find_fields(known, known._columns, samples, self._inputs.options)
        self._note(notes)
        return Parser(fields, has_weights=known.weights is not None)

    def _pieces(self) -> Iterator[tuple[Parser, Piece]]:
        if self._used_pipes:
            raise TableError(
                f"{self._used_pipes[0]} can be read only once, and this needs another pass over "
                "the rows. Save them to a file"
            )

        def parser_for(file: TableFile) -> Parser:
            if not file.rereadable:
                self._used_pipes.append(file.name)
            if file is self._inputs.first:
                return self._first_parser
            known = {folded(name) for name in self._inputs.first.header.names}
            if extra := [name for name in file.header.names if folded(name) not in known]:
                self._note([f"{file.name}: left out {listed(extra)}, which the first file lacks"])
            return self._new_parser(Samples(file, self._inputs.options))

        return parsed_pieces(self._inputs, parser_for, self._progress)

    def _surveyed(self) -> _Contents:
        if self._contents is None:
            work = self._survey if self._scheduler is None else self._survey.counts
            cache: list[Block] = []
            size = 0
            for _, block in self._first_pass(work):
                size += CACHE_BYTES + 1 if block is None else sum(v.nbytes for v in block.values)
                if block is not None and size <= CACHE_BYTES:
                    cache.append(block)
                else:
                    cache.clear()
            self._cache = cache or None
        assert self._contents is not None
        return self._contents

    def _first_pass(
        self, work: Callable[[Parser, Piece], tuple[passes.Tally, Result]]
    ) -> Iterator[tuple[passes.Tally, Result]]:
        """Run `work` on every piece, and learn the levels and counts on the way."""
        contents = _Contents(self._known, np.zeros(len(self._known._columns), np.int64))
        tasks = (partial(work, *pair) for pair in self._pieces())
        for tally, result in in_order(tasks, self._scheduler):
            contents.encoding = contents.encoding.join(tally.encoding)
            self._survey.check_levels(contents.encoding)
            contents.missing += tally.missing
            contents.piece_rows.append(tally.n_complete)
            contents.n_dropped += tally.n_dropped
            self._note(tally.notes)
            yield tally, result
        if not any(contents.piece_rows):
            raise self._no_rows(contents)
        self._note(_notes_on_levels(contents.encoding))
        is_first, self._contents = self._contents is None, contents
        if is_first and (remarks := [*self._dropped_rows(), *self._notes]):
            warn("\n".join(remarks), TableWarning)

    def _dropped_rows(self) -> list[str]:
        gaps = ", ".join(f"{quoted(name)} in {n:,}" for name, n in self.missing_counts.items())
        total = self.n_rows + self.rows_dropped
        return [f"dropped {self.rows_dropped:,} of {total:,} rows; missing: {gaps}"] if gaps else []

    def _no_rows(self, contents: _Contents) -> TableError:
        name = self._inputs.first.name if len(self._inputs) == 1 else "the table"
        if not contents.n_dropped:
            return TableError(f"{name} has no rows of data")
        counts = self._by_name(contents.missing)
        worst = max(counts, key=counts.__getitem__)
        is_optional = self._chose_columns and worst not in self._known.target_names
        advice = ". Leave it out with `drop`" if is_optional else ""
        return TableError(
            f"{name} has no complete row: column {quoted(worst)} is missing in {counts[worst]:,} "
            f"of {contents.n_dropped:,} rows{advice}"
        )


def _notes_on_levels(encoding: Encoding) -> list[str]:
    notes = []
    for column in (column for column in encoding._columns if column.kind == CATEGORY):
        spellings: dict[str, list[str]] = {}
        for level in column.levels:
            spellings.setdefault(folded(level).rstrip("."), []).append(level)
        if alike := next((group for group in spellings.values() if len(group) > 1), None):
            notes.append(f"column {quoted(column.name)} has {listed(alike)} as separate levels")
        if gaps := [level for level in column.levels if folded(level) in _LIKE_MISSING]:
            notes.append(
                f"column {quoted(column.name)} has the level {listed(gaps)}. "
                "If that stands for no value, list it under `missing`"
            )
        if totals := [level for level in column.levels if re.fullmatch(TOTAL, folded(level))]:
            notes.append(
                f"column {quoted(column.name)} has the level {listed(totals)}. "
                "If those rows are sums of others, leave them out with `skip_lines`"
            )
    return notes
