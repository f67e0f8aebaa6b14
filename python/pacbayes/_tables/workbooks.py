"""Spreadsheets. A sheet is written out as CSV, so that titles and totals are handled once."""

from __future__ import annotations

import csv
import datetime
import io
import itertools
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from pacbayes._tables.errors import TableError, listed, quoted
from pacbayes._tables.names import folded

_ROWS_A_BLOCK = 10_000


class Sheet:
    """The sheet of a workbook that holds the table."""

    def __init__(
        self, name: str, source: Path | bytes, choice: str | int | None, wanted: Collection[str]
    ) -> None:
        try:
            content = source if isinstance(source, bytes) else source.read_bytes()
            with CalamineWorkbook.from_filelike(io.BytesIO(content)) as book:
                self._sheet = book.get_sheet_by_name(_choose(book, name, choice, wanted))
                several = len(book.sheet_names) > 1
        except CalamineError as error:
            raise TableError(f"{name} is not a workbook that can be read: {error}") from None
        self.name = f"{name}, sheet {quoted(self._sheet.name)}" if several else name
        self.notes = [f"read {self.name}"] if several and choice is None else []

    def blocks(self) -> Iterator[bytes]:
        """Yield the rows as CSV, one line each, so that line numbers are row numbers."""
        rows = _rows(self._sheet)
        while block := list(itertools.islice(rows, _ROWS_A_BLOCK)):
            text = io.StringIO()
            csv.writer(text, lineterminator="\n").writerows(block)
            yield text.getvalue().encode()


def _rows(sheet: Any) -> Iterator[list[str]]:
    return ([_as_text(cell) for cell in row] for row in (sheet.iter_rows() if sheet.height else ()))


def _as_text(cell: object) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if isinstance(cell, datetime.timedelta):
        minutes, seconds = divmod(cell.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"
    return " ".join(str(cell).splitlines())


def _choose(book: Any, name: str, choice: str | int | None, wanted: Collection[str]) -> str:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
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
    for title in visible:
        if rows := list(itertools.islice(_rows(book.get_sheet_by_name(title)), 100)):
            scores[str(title)] = max(len(clues.intersection(map(folded, row))) for row in rows)
    best = [title for title, score in scores.items() if score == max(scores.values())]
    if not best:
        raise TableError(f"{name} is empty")
    if len(best) > 1:
        raise TableError(f"{name} has several sheets: {listed(best)}. Choose one with `sheet`")
    return best[0]
