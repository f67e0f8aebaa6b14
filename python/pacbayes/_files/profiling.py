"""Learning from the first rows what each column holds."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pacbayes._data.columns import (
    BOOLEAN,
    CATEGORY,
    DATE,
    NUMBER,
    THREE_PARTS,
    TIME,
    TIME_OF_DAY,
    TWO_PARTS,
    ZEROS_KEPT,
    Column,
    FreeTextError,
    notes_on_id,
    refuse_free_text,
)
from pacbayes._data.errors import CellError, TableError, listed, quoted
from pacbayes._data.levels import are_bands, codes_alike
from pacbayes._files import dates, numbers
from pacbayes._files.cells import as_text, kind_of_type
from pacbayes._files.options import Format
from pacbayes._files.pieces import TableFile

# How far to look for a value in an empty column, or for a day past the 12th.
_MOST_SAMPLES = 16
PROFILED_CELLS = 2_000
# In the first rows of a long file, even a category of 100,000 levels repeats this often.
_SHARE_OF_IDS = 0.99
_LONG_SAMPLE = 5_000
_DATE_NAME = re.compile(r"(?<![a-z])(date|datum|fecha|day|timestamp)(?![a-z])", re.IGNORECASE)
_SHORTENED = r"^\W{0,2}[0-9][0-9.,]* ?(?i:[kmb]|bn|mn|mio\.?|thousand|[mb]illion)\W{0,2}$"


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
            values = present_cells(cells, self._options) if cells.dtype == pl.String else cells
            thinned[position] = values.gather_every(1 + len(values) // PROFILED_CELLS)
        return thinned

    def of(self, position: int) -> Iterator[pl.Series]:
        """Yield a column piece by piece, reading further only on demand."""
        for index in itertools.count():
            if index == len(self._seen):
                self._seen.extend(map(self._thinned, itertools.islice(self._all, 1)))
            if index == len(self._seen):
                return
            yield self._seen[index][position]


def present_cells(cells: pl.Series, options: Format) -> pl.Series:
    """Return the trimmed text of the cells that are not missing."""
    text = as_text(cells, options.missing)
    return text.filter(~numbers.is_missing(text))


def all_plain(cells: pl.Series) -> bool:
    """Tell whether polars reads all cells as numbers, and there is one at least."""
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
        if all_plain(cells):
            return _number_or_date(name, cells.drop_nulls())
        try:
            present = present_cells(cells, options)
        except CellError as error:
            raise TableError(f"{where}, column {quoted(name)}: {error.reason}") from None
        if not present.is_empty():
            return _learn_from_text(name, present, where)
    return None, []


def learn_category(name: str, samples: Iterable[pl.Series]) -> tuple[Column, list[str]]:
    """Tell codes, in which 250.0 is not 250, from labels to which a program has added ".0".

    Only both spellings in one file show that, so the samples are those of one file.
    """
    seen = pl.Series(dtype=pl.String)
    for cells in samples:
        if cells.dtype not in (pl.String, pl.Categorical, pl.Enum):
            break
        seen = pl.concat([seen, as_text(cells.unique()).drop_nulls()]).unique()
        if alike := codes_alike(seen.to_list()):
            note = f"column {quoted(name)} has {listed(alike)} as separate levels"
            return Column(name, CATEGORY, final_zeros=ZEROS_KEPT), [note]
        if not seen.str.contains(r"^-?[0-9]+\.[0-9]+$").any():
            break
    return Column(name, CATEGORY), []


def _number_or_date(name: str, sample: pl.Series) -> tuple[Column, list[str]]:
    cells = sample.head(PROFILED_CELLS)
    says_date = _DATE_NAME.search(re.sub("([a-z])([A-Z])", r"\1 \2", name)) is not None
    if len(cells[0]) == len("20240131") and cells[0].isdigit():
        distinct = cells.unique()
        if (says_date or len(distinct) >= 10) and dates.are_dates(distinct).all():
            return Column(name, DATE), []
    if says_date and "date" in name.lower() and dates.are_serials(cells):
        return Column(name, DATE), [f"column {quoted(name)} was read as a spreadsheet's dates"]
    return Column(name), _notes_on_padding(name, sample) + _notes_on_numbers(name, cells)


def _notes_on_padding(name: str, cells: pl.Series) -> list[str]:
    padded = cells.filter(cells.str.starts_with("0"))
    if not padded.str.contains("^0[0-9]+$").any():
        return []
    return [
        f"column {quoted(name)} has leading zeros and was read as numbers. "
        "If they are codes, say so with `categorical`"
    ]


def _notes_on_numbers(name: str, cells: pl.Series) -> list[str]:
    if notes := notes_on_id(name, cells):
        return notes
    if cells.dtype == pl.String and dates.resemble_serials(cells):
        return [
            f"column {quoted(name)} may hold a spreadsheet's dates and was read as plain numbers. "
            "If they are dates, put the word 'date' in its name"
        ]
    return []


def _learn_from_text(name: str, present: pl.Series, where: str) -> tuple[Column, list[str]]:
    counted = present.head(PROFILED_CELLS).rename("cell").value_counts()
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
        return _time(name, present.filter(dates.clock_hours(present).is_not_null()))
    found = numbers.parts(cells)
    is_number = found["digits"].is_not_null()
    units = found["unit"].filter(is_number)
    is_ranked_words = units.n_unique() == len(units) > 2 and (units.str.len_chars() > 3).any()
    if units.n_unique() == len(units) > 1 and most(cells.str.contains(r"^[0-9]+\. \p{L}")):
        return _category(name, present, where), []  # such as "1. Yes" and "2. No"
    if most(is_number) and not is_ranked_words:  # such as "1 Low", "2 Medium", "3 High"
        if not most(is_number & (found["unit"] != "")):
            return _number_or_date(name, cells.filter(is_number))
        uses = Counter(units.filter(units != "").to_list())
        unit = min(uses, key=lambda unit: (-uses[unit], unit))
        return Column(name, unit=unit), [f"column {quoted(name)} is in {quoted(unit)}"]
    if (shortened := cells.filter(cells.str.contains(_SHORTENED))).len() and most(
        is_number | cells.str.contains(_SHORTENED)
    ):
        note = (
            f"column {quoted(name)} was read as categories, since the suffix of "
            f"{quoted(shortened.min())} may or may not multiply it. If it does, write the numbers "
            "in full; if not, say so with `categorical`"
        )
        return _category(name, present, where), [note]
    note = (
        f"column {quoted(name)} was read as categories, since {quoted(present[0])} and the like "
        "are not numbers or dates in a known form. If that is right, say so with `categorical`"
    )
    is_doubtful = len(cells) > 1 and most(cells.str.contains(r"^\W{0,2}\d.*\d"))
    return _category(name, present, where), [note] * (is_doubtful and not are_bands(cells))


def _time(name: str, cells: pl.Series) -> tuple[Column, list[str]]:
    """Durations must keep to one form, since 48:30 beside 1:02:00 may well be minutes."""
    has_seconds = dates.has_seconds(cells)
    if not dates.are_times_of_day(cells):
        return Column(name, TIME, clock=THREE_PARTS if has_seconds[0] else TWO_PARTS), []
    notes = []
    if has_seconds.n_unique() > 1:
        notes.append(
            f"column {quoted(name)} has times with and without seconds. "
            f"{quoted(cells.filter(~has_seconds)[0])} was read as hours and minutes; "
            "if it is minutes and seconds, write all as h:mm:ss"
        )
    return Column(name, TIME, clock=TIME_OF_DAY), notes


def _category(name: str, present: pl.Series, where: str) -> Column:
    # The pass over all rows judges a column that only its first rows leave in doubt.
    share = _SHARE_OF_IDS if len(present) > _LONG_SAMPLE else 0.5
    try:
        refuse_free_text(where, name, present.n_unique(), len(present), present[0], share)
    except FreeTextError as error:
        if present.head(PROFILED_CELLS).str.contains(_SHORTENED).any():
            error.finding += (
                ". If they are numbers with a suffix such as K or M, write them in full"
            )
        raise
    return Column(name, CATEGORY)


def typed_values(cells: pl.Series) -> NDArray[Any]:
    """Some cells, roughly: those that are not blank, as numbers if all are. Dates give none."""
    if cells.dtype.is_nested():
        return np.empty(0)
    cells = cells.drop_nulls()
    if cells.dtype == pl.String:
        cells = cells.filter(cells.str.strip_chars() != "")
        for kind in (pl.Int64, pl.Float64):
            if (numbers := cells.str.replace(",", ".").cast(kind, strict=False)).null_count() == 0:
                return numbers.to_numpy()
        if dates.are_dates(cells.head(100).str.strip_chars()).all():
            return np.empty(0, "M8[D]")
    return cells.to_numpy()
