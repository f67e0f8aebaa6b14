"""Spreadsheets. A sheet is written out as CSV, so that titles and totals are handled once."""

from __future__ import annotations

import csv
import datetime
import io
import itertools
import zipfile
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from pacbayes._data.errors import TableError, listed, quoted
from pacbayes._files.names import folded
from pacbayes._files.sheet_extent import StrayCellError, check_after_loading, check_before_loading
from pacbayes._files.streams import damage_named

_ROWS_A_BLOCK = 10_000
_UNREADABLE = ("is not a workbook that can be read", CalamineError, OverflowError)


class _Book:
    def __init__(self, name: str, content: bytes) -> None:
        self._name, self._size = name, len(content)
        self._archive = zipfile.ZipFile(io.BytesIO(content)) if content[:2] == b"PK" else None
        # calamine stops before a part's checksum, so it would read a flipped bit as another value.
        if self._archive and (part := self._archive.testzip()):
            raise TableError(f"{name} is damaged: its part {quoted(part)} fails its checksum")
        self.calamine = CalamineWorkbook.from_filelike(io.BytesIO(content))

    def sheet(self, title: str) -> Any:
        where = f"{self._name}, sheet {quoted(title)}"
        if self._archive:
            check_before_loading(self._archive, title, where)
        sheet = self.calamine.get_sheet_by_name(title)
        bottom, right = sheet.end or (0, 0)
        check_after_loading(bottom + 1, right + 1, self._size, where)
        return sheet


class Sheet:
    """The sheet of a workbook that holds the table."""

    def __init__(
        self, name: str, source: Path | bytes, choice: str | int | None, wanted: Collection[str]
    ) -> None:
        with damage_named(name, *_UNREADABLE):
            book = _Book(name, source if isinstance(source, bytes) else source.read_bytes())
            with book.calamine:
                self._sheet = book.sheet(_choose(book, name, choice, wanted))
                several = len(book.calamine.sheet_names) > 1
        self.name = f"{name}, sheet {quoted(self._sheet.name)}" if several else name
        self.notes = [f"read {self.name}"] if several and choice is None else []

    def blocks(self) -> Iterator[bytes]:
        """Yield the rows as CSV, one line each, so that line numbers are row numbers."""
        with damage_named(self.name, *_UNREADABLE):
            rows = _unmerged(self._sheet)
            while block := list(itertools.islice(rows, _ROWS_A_BLOCK)):
                text = io.StringIO()
                csv.writer(text, lineterminator="\n").writerows(block)
                yield text.getvalue().encode()


def _unmerged(sheet: Any) -> Iterator[list[str]]:
    """Yield the rows, with a merged cell's value all over its range.

    Merging is also mere layout, so it fills no row or column that has no value of its own, and a
    title or a footnote that is alone in its row stays one cell.
    """
    left = sheet.start[1] if sheet.start else 0  # rows count from the top, columns from the first
    starting = defaultdict(list)
    bare: set[int] = set()
    for (top, first), (bottom, last) in sheet.merged_cell_ranges or ():
        if columns := range(sheet.width)[first - left : last - left + 1] if first >= left else None:
            starting[top].append((bottom, columns))
            bare.update(columns[1:])
    for row in sheet.iter_rows() if bare else ():
        if not (bare := {column for column in bare if row[column] == ""}):
            break
    ranges: list[tuple[int, range, str]] = []
    for number, row in enumerate(_rows(sheet)):
        ranges = [merged for merged in ranges if merged[0] >= number]
        ranges += [(bottom, span, row[span[0]]) for bottom, span in starting.get(number, ())]
        if ranges and any(row):
            for _, span, value in ranges:
                row[span[0]] = value
            if len(row) - row.count("") > 1:
                for _, span, value in ranges:
                    for column in set(span) - bare:
                        row[column] = value
        yield row


def _rows(sheet: Any) -> Iterator[list[str]]:
    return ([_as_text(cell) for cell in row] for row in (sheet.iter_rows() if sheet.height else ()))


def _as_text(cell: object) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if isinstance(cell, datetime.timedelta):
        minutes, seconds = divmod(cell.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"
    return " ".join(str(cell).splitlines())


def _choose(book: _Book, name: str, choice: str | int | None, wanted: Collection[str]) -> str:
    sheets = [s for s in book.calamine.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
    names: list[str] = [sheet.name for sheet in sheets]
    if choice is not None:
        by_number = {str(number): title for number, title in enumerate(names, 1)}
        by_name = {folded(title): title for title in names} if isinstance(choice, str) else {}
        if (found := (by_number | by_name).get(folded(str(choice)))) is None:
            raise TableError(f"{name} has no `sheet` {quoted(choice)}, only {listed(names)}")
        return found
    visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    if len(visible) == 1:
        return str(visible[0])
    clues = {folded(clue) for clue in wanted}
    scores = {}
    stray = None
    for title in visible:
        try:
            rows = list(itertools.islice(_rows(book.sheet(title)), 100))
        except StrayCellError as error:
            stray = error
            continue
        if rows:
            scores[str(title)] = max(len(clues.intersection(map(folded, row))) for row in rows)
    if stray and max(scores.values(), default=0) < max(1, len(clues)):
        raise stray
    best = [title for title, score in scores.items() if score == max(scores.values())]
    if not best:
        raise TableError(f"{name} is empty")
    if len(best) > 1:
        raise TableError(f"{name} has several sheets: {listed(best)}. Choose one with `sheet`")
    return best[0]
