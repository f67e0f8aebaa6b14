"""Files as a source of rows."""

from __future__ import annotations

import dataclasses
import functools
import itertools
import re
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeVar, Unpack

import numpy as np
from numpy.typing import NDArray

from pacbayes._base.arrays import require_choice
from pacbayes._base.errors import warn
from pacbayes._core.statistics import MANY_LEVELS
from pacbayes._data.columns import (
    CATEGORY,
    DATE,
    KEEP_THEM,
    MISSING,
    NUMBER,
    TIME,
)
from pacbayes._data.errors import TableError, TableWarning, listed, quoted
from pacbayes._data.groups import dependence_notes
from pacbayes._data.sources import Batch, merge_folds, only
from pacbayes._design.encoding import Encoding
from pacbayes._design.inputs import EncodedSource
from pacbayes._files.delimited import TOTAL
from pacbayes._files.matching import Choice, Name, Names, as_list
from pacbayes._files.names import Header, folded
from pacbayes._files.options import Format, FormatOptions, Habits, Progress
from pacbayes._files.reading import open_reader
from pacbayes._files.schema import Schema
from pacbayes._files.spill import Passes, Work
from pacbayes._tables import passes
from pacbayes._tables.statistics import Statistics

Result = TypeVar("Result")
_LIKE_MISSING = MISSING - {"none", "nil"}
# Until the last row, a column may have this many levels though few of them have repeated.
_LEVELS_IN_DOUBT = 2**19
_TOTAL = re.compile(TOTAL)
_SCALES = {DATE: "days since 1970-01-01", TIME: "hours"}


def read_table(
    files: object,
    target: Names | None = None,
    *,
    columns: Names | None = None,
    drop: Names = (),
    weights: Name | None = None,
    groups: Name | None = None,
    categorical: Names = (),
    incomplete: str = "drop",
    like: Encoding | None = None,
    scheduler: Any = None,
    progress: Progress | None = None,
    **options: Unpack[FormatOptions],
) -> Table:
    """Open files as a table that any estimator's `fit` takes, however large they are.

    Parameters
    ----------
    files : path, glob, folder, "-", binary file, data frame, or a list of them
        Delimited text (compressed or not), Parquet or workbooks.
    target : name or position, or a list of them
        Positions count from 1, or from the end if negative.
    columns, drop : names or positions
        The features to use (all others by default), and those to leave out.
    weights : name or position
        A column that says how many times each row counts.
    groups : name or position
        For certificates: rows that share this label, such as a customer's, count as one draw.
    categorical : names or positions
        Columns to read as categories, whatever they look like.
    incomplete : {"drop", "keep"}
        What to do with a row that lacks a feature. With "keep", a blank is a level of its category,
        and a numeric column gets its mean and an indicator. A row with no target is always dropped.
    like : Encoding
        Read the same columns in the same way as an earlier table, keeping blanks if it did.
        A `target` may be given too, but only its own.
    scheduler : address or distributed.Client
        Parse and sum on a Dask cluster.
    progress : callable
        Called with the bytes read so far and their total, or None if that is unknown.
    **options
        The format, where it is not evident: `separator`, `decimal`, `header`, `skip_lines`,
        `text_encoding`, `date_order`, `missing` and `sheet`. An error names the one that it needs.

    Examples
    --------
    >>> import polars as pl, pacbayes as pb
    >>> flats = pl.DataFrame({"size": [50, 62, 71, 85, 90], "price": [190, 188, 236, 231, 281]})
    >>> flats = flats.with_columns(town=pl.Series(["Ayr", "Ely", "Ayr", "Ely", "Ayr"]))
    >>> flats.write_csv("flats.csv")
    >>> model = pb.BayesianRegressor().fit(pb.read_table("flats.csv", "price"))
    >>> model.feature_names_.tolist()
    ['size', 'town=Ayr', 'town=Ely']
    """
    choice = Choice(
        as_list(target),
        None if columns is None else as_list(columns),
        as_list(drop),
        weights,
        as_list(categorical),
        groups,
    )
    if groups is not None and (weights is not None or like is not None):
        raise TableError("`groups` goes with neither `weights` nor like=")
    if like is None and not choice.target:
        raise TableError("name the column to predict with `target`")
    if like is not None and (choice.columns or choice.drop or choice.categorical):
        raise TableError("like= decides the columns, so no other option can choose them")
    require_choice("incomplete", incomplete, ("drop", "keep"))
    form = Format.checked(options).following(Habits() if like is None else like.habits)
    reader = open_reader(files, form, choice, like, progress)
    known = Encoding(**{f.name: getattr(reader.schema, f.name) for f in dataclasses.fields(Schema)})
    if incomplete == "keep":
        known = dataclasses.replace(known, keeps_blanks=True)
    header = reader.header
    if like is not None and choice.target:
        named = [header.position(name, "target") for name in choice.target]
        if named != [header.find(name) for name in like.target_names]:
            own = f"is {listed(like.target_names)}" if like.targets else "has no name"
            raise TableError(f"like= decides the columns, and its target {own}")
    insisted = {header.names[header.position(name, "categorical")] for name in choice.categorical}
    insisted |= {column.name for column in like._columns} if like else set()
    survey = passes.Survey(known, insisted)
    return Table(Passes(reader, scheduler), survey, chose_columns=like is None)


@dataclasses.dataclass
class _Contents:
    """What a whole pass has found."""

    encoding: Encoding
    missing: NDArray[np.int64]
    piece_rows: list[int] = dataclasses.field(default_factory=list)
    n_dropped: int = 0


class Table(EncodedSource):
    """The rows of some files, encoded as numbers. `read_table` makes one.

    Examples
    --------
    >>> import polars as pl, pacbayes as pb
    >>> flats = pl.DataFrame({"size": [50, 62, 71, 85, 90], "price": [190, 188, 236, 231, 281]})
    >>> flats = flats.with_columns(town=pl.Series(["Ayr", "Ely", "Ayr", "Ely", "Ayr"]))
    >>> table = pb.read_table(flats, "price")
    >>> table.n_rows, table.rows_dropped, table.missing_counts, table.notes
    (5, 0, {}, [])
    >>> table.feature_names, table.encoding.target_names
    (['size', 'town=Ayr', 'town=Ely'], ['price'])
    >>> table.statistics().n_features
    3
    """

    def __init__(self, reading: Passes, survey: passes.Survey, *, chose_columns: bool) -> None:
        self._passes, self._reader, self._chose_columns = reading, reading.reader, chose_columns
        self._survey, self._known = survey, survey.encoding
        self._contents: _Contents | None = None

    def __repr__(self) -> str:
        name, others = self._reader.header.where, self._reader.n_inputs - 1
        more = f" and {others} more" if others else ""
        return f"<table of {name}{more}, target {listed(self._known.target_names)}>"

    def _keeping_blanks(self) -> Table:
        if self._known.keeps_blanks:
            return self
        known = dataclasses.replace(self._known, keeps_blanks=True)
        survey = dataclasses.replace(self._survey, encoding=known)
        return Table(self._passes, survey, chose_columns=self._chose_columns)

    @property
    def has_class_target(self) -> bool:
        """Whether the target holds labels, which y gives as codes into `encoding.classes`."""
        return self._known.classes is not None

    @property
    def classes(self) -> list[str] | None:
        return self.encoding.classes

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
        """The number of rows in use."""
        return sum(self._surveyed().piece_rows)

    @property
    def rows_dropped(self) -> int:
        """The number of rows that were left out for a missing cell."""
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
        return [*self._reader.notes, *scales]

    @property
    def dependence_notes(self) -> tuple[str, ...]:
        """Columns that were left out count too: an id is the first thing that people drop."""
        kinds = {column.name: column.kind for column in self._known.features}

        def as_read(name: str, values: NDArray[Any]) -> NDArray[Any]:
            if kinds.get(name) == NUMBER and values.dtype == object:  # "54 m²" is not a label
                return np.unique(values.astype(str), return_inverse=True)[1]
            return np.empty(0, "M8[D]") if kinds.get(name) == DATE else values

        return dependence_notes(
            (name, as_read(name, values))
            for name, values in self._reader.first_values()
            if name not in self._known.target_names
        )

    def column_name(self, column: Name, option: str = "columns") -> str:
        """Return the table's name for a user's name or position. Errors blame `option`."""
        header = self._reader.header
        name = header.names[header.position(column, option)]
        known = Header([column.name for column in self._known._columns], header.where)
        return name if (position := known.find(name)) is None else known.names[position]

    def statistics(self, *, precision: str = "auto", n_threads: int | None = None) -> Statistics:
        """Sum all rows in one pass, in which a level may first appear anywhere."""
        return Statistics(precision=precision, n_threads=n_threads).update(self)

    def expect_passes(self) -> None:
        self._passes.are_expected = True

    def sum(
        self, function: Callable[[Batch], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        if self.has_class_target:
            raise TableError(
                f"the `target` {listed(self._known.target_names)} holds text, "
                "but regression needs numbers"
            )
        folds = self._first_pass(partial(self._survey.sum, function, merge))
        return only(functools.reduce(partial(merge_folds, merge), folds))

    def batches(self) -> Iterator[Batch]:
        yield from self._later_pass(self._encoder(), here=True)

    def reduce(
        self, function: Callable[[Batch], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        if self._passes.scheduler is None:
            return super().reduce(function, merge)
        work = partial(passes.reduce_piece, function, merge, self._encoder())
        return functools.reduce(merge, self._later_pass(work, here=False))

    def _by_name(self, counts: NDArray[np.int64]) -> dict[str, int]:
        pairs = zip(self._known._columns, counts.tolist(), strict=True)
        return {column.name: count for column, count in pairs if count}

    def _encoder(self) -> Work[list[Batch]]:
        offsets = [0, *itertools.accumulate(self._surveyed().piece_rows)]
        return partial(passes.encode_piece, self.encoding, offsets)

    def _later_pass(self, work: Work[list[Result]], *, here: bool) -> Iterator[Result]:
        self.expect_passes()
        pieces = zip(self._passes.run(work, here=here), self._surveyed().piece_rows, strict=True)
        return itertools.chain.from_iterable(results for results, _ in pieces)

    def _surveyed(self) -> _Contents:
        if self._contents is None:
            self.expect_passes()
            deque(self._first_pass(self._survey.counts), maxlen=0)
        assert self._contents is not None
        return self._contents

    def _first_pass(self, work: Work[tuple[passes.Findings, Result]]) -> Iterator[Result]:
        """Run `work` on every piece, and learn the levels and counts on the way."""
        contents = _Contents(self._known, np.zeros(len(self._known._columns), np.int64))
        for found, result in self._passes.run(work):
            contents.encoding = contents.encoding.join(found.encoding)
            contents.missing += found.missing
            contents.piece_rows.append(found.n_used)
            contents.n_dropped += found.n_dropped
            self._survey.refuse_ids(contents.encoding, sum(contents.piece_rows), _LEVELS_IN_DOUBT)
            self._reader.notes |= dict.fromkeys(found.notes)
            yield result
        if not any(contents.piece_rows):
            raise self._no_rows(contents)
        self._survey.refuse_ids(contents.encoding, sum(contents.piece_rows), MANY_LEVELS)
        self._reader.notes |= dict.fromkeys(_notes_on_levels(contents.encoding))
        is_first, self._contents = self._contents is None, contents
        if is_first and (remarks := [*self._dropped_rows(), *self._reader.notes]):
            warn("\n".join(remarks), TableWarning)

    def _dropped_rows(self) -> list[str]:
        if not self.rows_dropped:
            return []
        features = {column.name for column in self._known.features}
        counts = self.missing_counts
        if self._known.keeps_blanks:
            counts = {name: count for name, count in counts.items() if name not in features}
        gaps = ", ".join(f"{quoted(name)} in {n:,}" for name, n in counts.items())
        advice = f". {KEEP_THEM}" if features & set(counts) else ""
        total = self.n_rows + self.rows_dropped
        return [f"dropped {self.rows_dropped:,} of {total:,} rows; missing: {gaps}{advice}"]

    def _no_rows(self, contents: _Contents) -> TableError:
        name = self._reader.header.where if self._reader.n_inputs == 1 else "the table"
        if not contents.n_dropped:
            return TableError(f"{name} has no rows of data")
        counts = self._by_name(contents.missing)
        worst = max(counts, key=counts.__getitem__)
        is_optional = self._chose_columns and worst not in self._known.target_names
        advice = f". Leave it out with `drop`. {KEEP_THEM}" if is_optional else ""
        return TableError(
            f"{name} has no complete row: column {quoted(worst)} is missing in {counts[worst]:,} "
            f"of {contents.n_dropped:,} rows{advice}"
        )


def _notes_on_levels(encoding: Encoding) -> list[str]:
    notes = []
    for column in (column for column in encoding._columns if column.kind == CATEGORY):
        spellings: dict[str, list[str]] = {}
        levels = {level: folded(level) for level in column.levels}
        for level, plain in levels.items():
            spellings.setdefault(plain.rstrip("."), []).append(level)
        if alike := next((group for group in spellings.values() if len(group) > 1), None):
            notes.append(f"column {quoted(column.name)} has {listed(alike)} as separate levels")
        if gaps := [level for level, plain in levels.items() if plain in _LIKE_MISSING]:
            notes.append(
                f"column {quoted(column.name)} has the level {listed(gaps)}. "
                "If that stands for no value, list it under `missing`"
            )
        if totals := [level for level, plain in levels.items() if _TOTAL.fullmatch(plain)]:
            notes.append(
                f"column {quoted(column.name)} has the level {listed(totals)}. "
                "If those rows are sums of others, leave them out with `skip_lines`"
            )
    return notes
