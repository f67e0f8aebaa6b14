"""Learning from the first rows what each column holds and how a file spells it."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

import polars as pl

from pacbayes._tables import dates, numbers
from pacbayes._tables.cells import Field, as_text, kind_of_type
from pacbayes._tables.encoding import BOOLEAN, CATEGORY, DATE, NUMBER, TIME, Column
from pacbayes._tables.errors import CellError, TableError, quoted
from pacbayes._tables.options import Format
from pacbayes._tables.pieces import TableFile

# How far to look for a value in an empty column, or for a day past the 12th.
_MOST_SAMPLES = 16
_PROFILED_CELLS = 2_000
_FEW_LEVELS = 20
_DATE_NAME = re.compile(r"(?<![a-z])(date|datum|fecha|day|timestamp)(?![a-z])", re.IGNORECASE)
_ID_NAME = re.compile(r"(?i:(^|[ _.-])(id|index|rownames))$|[a-z](Id|ID)$")


class Samples:
    """The first pieces of a file, as text."""

    def __init__(self, file: TableFile, options: Format) -> None:
        self.file = file
        self.reached_end = False
        self._all = self._read()
        self._seen = [next(self._all)]
        self._options = options

    def _read(self) -> Iterator[Mapping[int, pl.Series]]:
        for piece, is_last in itertools.islice(self.file.samples(), _MOST_SAMPLES):
            self.reached_end = is_last
            yield next(piece.readings(set())).columns

    def _thinned(self, columns: Mapping[int, pl.Series]) -> Mapping[int, pl.Series]:
        """Keep a few values of each column, so that looking ahead takes little memory."""
        thinned = {}
        for position, cells in columns.items():
            values = _present(cells, self._options) if cells.dtype == pl.String else cells
            thinned[position] = values.gather_every(1 + len(values) // _PROFILED_CELLS)
        return thinned

    def of(self, position: int) -> Iterator[pl.Series]:
        """Yield a column piece by piece, reading further only on demand."""
        for index in itertools.count():
            if index == len(self._seen):
                self._seen.extend(map(self._thinned, itertools.islice(self._all, 1)))
            if index == len(self._seen):
                return
            yield self._seen[index][position]


def _present(cells: pl.Series, options: Format) -> pl.Series:
    text = as_text(cells, options.missing)
    return text.filter(~numbers.is_missing(text))


def _all_plain(cells: pl.Series) -> bool:
    """Tell whether the engine reads all cells as numbers, and there is one at least."""
    if cells.dtype != pl.String:
        return False
    values = cells.cast(pl.Float64, strict=False)
    return values.null_count() == cells.null_count() and bool(values.is_finite().any())


def learn_column(
    name: str, samples: Iterable[pl.Series], options: Format, where: str
) -> tuple[Column | None, list[str]]:
    """Return what a column holds, or None if the samples have no value, and notes on it."""
    for cells in samples:
        if cells.dtype in (pl.Categorical, pl.Enum):
            return Column(name, CATEGORY), []
        if kind := kind_of_type(cells.dtype):
            return Column(name, kind), _notes_on_numbers(name, cells) if kind == NUMBER else []
        if _all_plain(cells):
            return _number_or_date(name, cells.drop_nulls().head(_PROFILED_CELLS))
        try:
            present = _present(cells, options)
        except CellError as error:
            raise TableError(f"{where}, column {quoted(name)}: {error.reason}") from None
        if not present.is_empty():
            return _learn_from_text(name, present, where)
    return None, []


def _number_or_date(name: str, cells: pl.Series) -> tuple[Column, list[str]]:
    says_date = _DATE_NAME.search(re.sub("([a-z])([A-Z])", r"\1 \2", name)) is not None
    if len(cells[0]) == len("20240131") and cells[0].isdigit():
        distinct = cells.unique()
        if (says_date or len(distinct) >= 10) and dates.are_dates(distinct).all():
            return Column(name, DATE), []
    if says_date and "date" in name.lower() and dates.are_serials(cells):
        return Column(name, DATE), [f"column {quoted(name)} was read as a spreadsheet's dates"]
    return Column(name), _notes_on_numbers(name, cells)


def _notes_on_numbers(name: str, cells: pl.Series) -> list[str]:
    if _ID_NAME.search(name) and cells.n_unique() == len(cells) > 2:
        return [f"column {quoted(name)} looks like an id. If it is one, leave it out with `drop`"]
    if cells.dtype == pl.String and cells.str.contains("^0[0-9]{2,}$").any():
        return [
            f"column {quoted(name)} has leading zeros and was read as numbers. "
            "If they are codes, say so with `categorical`"
        ]
    if cells.dtype == pl.String and dates.resemble_serials(cells):
        return [
            f"column {quoted(name)} may hold a spreadsheet's dates and was read as plain numbers. "
            "If they are dates, put the word 'date' in its name"
        ]
    return []


def _learn_from_text(name: str, present: pl.Series, where: str) -> tuple[Column, list[str]]:
    counted = present.head(_PROFILED_CELLS).rename("cell").value_counts()
    cells, counts = counted["cell"], counted["count"]

    def most(fits: pl.Series) -> bool:
        # A typo must not turn a column into categories, nor must one word that is very common.
        return 2 * counts.filter(fits).sum() >= counts.sum() or 2 * fits.sum() > len(fits)

    if most(cells.str.to_lowercase().is_in(["true", "false"])):
        return Column(name, BOOLEAN), []
    if most(cells.cast(pl.Float64, strict=False).is_infinite().fill_null(value=False)):
        return Column(name), []
    if not cells.str.contains(r"\d").any():
        return _category(name, present, where), []
    if most(dates.are_dates(cells) & ~cells.str.contains("^[0-9]+$")):
        return Column(name, DATE), []
    if most(dates.clock_hours(cells).is_not_null()):
        return Column(name, TIME), []
    found = numbers.parts(cells)
    is_number = found["digits"].is_not_null()
    units = found["unit"].filter(is_number)
    is_ranked_words = units.n_unique() == len(units) > 2 and (units.str.len_chars() > 3).any()
    if most(is_number) and not is_ranked_words:  # such as "1 Low", "2 Medium", "3 High"
        if not most(is_number & (found["unit"] != "")):
            return _number_or_date(name, cells.filter(is_number))
        tally = Counter(units.filter(units != "").to_list())
        unit = min(tally, key=lambda unit: (-tally[unit], unit))
        return Column(name, unit=unit), [f"column {quoted(name)} is in {quoted(unit)}"]
    note = (
        f"column {quoted(name)} was read as categories, since {quoted(present[0])} and the like "
        "are not numbers or dates in a known form. If that is right, say so with `categorical`"
    )
    is_doubtful = len(cells) > 1 and most(cells.str.contains(r"^\W{0,2}\d.*\d|^\d+[kKMB]$"))
    return _category(name, present, where), [note] * is_doubtful


def _category(name: str, present: pl.Series, where: str) -> Column:
    distinct = present.n_unique()
    if distinct > max(_FEW_LEVELS, len(present) / 2):
        raise TableError(
            f"{where}, column {quoted(name)} looks like an id or free text: its first "
            f"{len(present):,} cells have {distinct:,} different values, such as "
            f"{quoted(present[0])}. Leave it out with `drop`, or insist with `categorical`"
        )
    return Column(name, CATEGORY)


def spell(
    columns: Sequence[Column], positions: Sequence[int], samples: Samples, options: Format
) -> tuple[list[Field], list[str]]:
    """Learn how one file spells the columns."""
    file = samples.file
    firsts = [next(samples.of(position)) for position in positions]
    marks = [
        (numbers.evident_mark(cells.head(50)) or numbers.evident_mark(cells.head(_PROFILED_CELLS)))
        if column.kind == NUMBER and cells.dtype == pl.String and not options.decimal
        else ""
        for column, cells in zip(columns, firsts, strict=True)
    ]
    evident = set(marks) - {""}
    doubts_points = file.doubts_points or (file.has_locale and "," in evident)
    common = evident.pop() if len(evident) == 1 and file.has_locale else ""
    fields, notes = [], []
    for column, position, cells, mark in zip(columns, positions, firsts, marks, strict=True):
        spelling, is_plain = "", False
        if column.kind == NUMBER and cells.dtype == pl.String:
            spelling = options.decimal or mark or common
            reads_points = spelling == "." or not (spelling or _is_open(cells, doubts_points))
            is_plain = reads_points and not column.unit and _all_plain(cells)
        elif column.kind == DATE and kind_of_type(cells.dtype) != DATE:
            spelling = _date_order(samples.of(position), options)
            if not spelling and column.date_order:
                spelling = column.date_order
                notes.append(
                    f"{file.name} does not show the `date_order` of column {quoted(column.name)}; "
                    f"it was taken to be {spelling}, as in the earlier rows"
                )
        fields.append(Field(column, position, spelling, doubts_points, is_plain, options.missing))
    return fields, notes


def _is_open(cells: pl.Series, doubts_points: bool) -> bool:
    """Tell whether a decimal point in this column could be a thousands mark."""
    try:
        numbers.settle_mark(cells, doubt_points=doubts_points)
    except CellError:
        return True
    return doubts_points


def _date_order(samples: Iterable[pl.Series], options: Format) -> str:
    """Return the order of day and month; "" if the samples leave it open."""
    for cells in samples:
        present = _present(cells, options)
        if present.is_empty():
            continue
        if dates.are_serials(present):
            return dates.SERIAL
        if options.date_order:
            return options.date_order
        if not present.str.contains(r"^([A-Za-z]+,? )?[0-9]{1,2}[-/.][0-9]{1,2}[-/.]").any():
            return dates.OWN_FORM
        if order := dates.evident_order(present.unique()):
            return order
    return ""
