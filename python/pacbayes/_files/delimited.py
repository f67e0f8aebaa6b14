"""Delimited text. Polars parses regular chunks; the csv module takes the rest."""

from __future__ import annotations

import itertools
import re
from collections.abc import Callable, Collection, Iterator, Set
from dataclasses import dataclass, replace

import polars as pl

from pacbayes._data.columns import PADDING
from pacbayes._data.errors import TableError, quoted
from pacbayes._files import records
from pacbayes._files.charsets import mend_utf8
from pacbayes._files.layout import HEAD_LINES, Layout, commented_rows_note, detect, resembles_row
from pacbayes._files.names import folded
from pacbayes._files.options import MAX_LINE_BYTES, WHITESPACE, Format
from pacbayes._files.pieces import Cells, Piece, TableFile
from pacbayes._files.records import Chunk

TOTAL = r"(grand |sub-?)?totals?:?|sum:?|summe:?|gesamt:?|totale:?|totaal:?"
_SAMPLE_BYTES = 1 << 20
_SPREADSHEET_ERROR = re.compile(r"#+|#(?i:n/?a)|#[A-Za-z/0]+[!?]")


@dataclass(frozen=True)
class TextPiece(Piece):
    """A chunk of delimited text."""

    chunk: Chunk
    layout: Layout
    name: str
    line_word: str
    # The spellings of a missing value, if the first column holds numbers or dates. Any other first
    # cell that starts with # is then a comment.
    first_missing: tuple[str, ...] | None = None

    def led_by_values(self, missing: tuple[str, ...]) -> Piece:
        return replace(self, first_missing=missing)

    def readings(self, numeric: Set[int], used: Set[int] | None = None) -> Iterator[Cells]:
        data, mended = mend_utf8(self.chunk.data, self.layout.saved_codec)
        notes = self._notes_on_encoding(data, mended)
        if (regular := self._for_polars(data)) is not None:
            for floats in (numeric, set()) if numeric else (numeric,):
                if (frame := self._parse(regular, floats)) is not None:
                    remarks = notes + self._notes_on_hashes(frame[:, 0])
                    yield Cells(dict(enumerate(frame)), frame.height, None, remarks)
        yield self._split(data.decode(), notes, 1 + max(used or [0]))

    def _notes_on_encoding(self, data: bytes, mended: bool) -> list[str]:
        saved, advice = self.layout.saved_codec, "If its text looks wrong, give `text_encoding`"
        if mended:
            codec = f"{saved}, as the earlier rows were" if saved else "Windows-1252"
            return [f"{self.name} is not UTF-8 and was read as {codec}. {advice}"]
        if saved and not data.isascii():
            return [f"{self.name} was read as Unicode, where the earlier rows were {saved}"]
        return []

    def _notes_on_hashes(self, first: pl.Series) -> list[str]:
        may_be_text = self.first_missing is None and first.dtype == pl.String
        if may_be_text and self.layout.hashes_are_rare and first.str.starts_with("#").any():
            return [
                f"{self.name}: {self.line_word}s that start with # and have all their cells were "
                "read as rows. If they are comments, leave them out with `skip_lines`"
            ]
        return []

    def _is_comment(self, cells: list[str], *, fits: bool) -> bool:
        if not fits:
            return cells[0].startswith(("#", "```"))
        return (
            self.first_missing is not None
            and cells[0].startswith("#")
            and cells[0] not in self.first_missing
            and not _SPREADSHEET_ERROR.fullmatch(cells[0])
        )

    def _for_polars(self, data: bytes) -> bytes | None:
        """Return the text for polars, or None if it has lines that need a closer look."""
        chunk, layout = self.chunk, self.layout
        lines = range(chunk.first_line, chunk.first_line + chunk.n_lines)
        if chunk.n_records is None or any(line in lines for line in layout.skip_lines):
            return None
        if chunk.is_last and re.search(TOTAL.encode(), data[-4096:].lower()):
            return None
        return records.single_spaced(data) if layout.separator == WHITESPACE else data

    def _parse(self, data: bytes, floats: Set[int]) -> pl.DataFrame | None:
        layout = self.layout
        schema = {str(i): pl.Float64 if i in floats else pl.String for i in range(layout.n_fields)}
        try:
            frame = pl.read_csv(
                data,
                has_header=False,
                separator=layout.separator,
                schema=schema,
                quote_char='"' if self.chunk.has_quoting else None,
            )
        except (pl.exceptions.PolarsError, OSError):
            return None
        if frame.height != self.chunk.n_records:
            return None
        if any(column.count() for column in frame.get_columns()[layout.n_columns :]):
            return None
        if not floats and _may_be_blank_or_header(frame, layout):
            return None
        if frame[:, -1].has_nulls():
            # Polars fills short rows with nulls, which would hide a lost or shifted cell.
            short = records.short_records(data, layout.separator, layout.n_fields, self.chunk)
            if len(short) and _filled(frame).gather(short).any():
                return None
        if all(column.has_nulls() for column in frame):
            filled = _filled(frame)
            return None if layout.keeps_empty_rows and not filled.all() else frame.filter(filled)
        return frame

    def _split(self, text: str, notes: list[str], n_needed: int) -> Cells:
        layout, width = self.layout, self.layout.n_columns
        header = [folded(cell) for cell in layout.header_cells]
        lines, rows, commented, has_short_rows = [], [], [], False
        for line, raw in records.split(
            text, layout.separator, self.chunk.first_line, layout.skip_lines
        ):
            cells = [cell.strip(PADDING) for cell in raw]
            if records.is_blank(cells):
                is_row = max(len(cells), 1) >= width and not any(cells)
                if layout.keeps_empty_rows and is_row and line not in layout.skip_lines:
                    lines.append(line)
                    rows.append([""] * width)
                continue
            is_long = any(cells[width:])
            if self._is_comment(cells, fits=len(cells) >= width and not is_long):
                if resembles_row(cells, width, 0 if len(cells) == width else 1):
                    commented.append(line)
                continue
            if is_long or len(cells) < n_needed:
                raise TableError(self._ragged(line, cells))
            if len(cells) < width:  # spreadsheets omit empty cells at the end
                has_short_rows = True
                cells += [""] * (width - len(cells))
            if header and all(folded(cells[i]) == name for i, name in enumerate(header)):
                notes = [*notes, f"{self.name}: skipped lines that repeat the header"]
                continue
            lines.append(line)
            rows.append(cells[:width])
        if commented:
            more = len(commented) - 1
            notes = [*notes, commented_rows_note(self.name, self.line_word, commented[0], more)]
        if has_short_rows:
            notes = [*notes, f"{self.name}: some lines end early, and lack only unused columns"]
        if self.chunk.is_last:
            _drop_empty_end(rows)
            if _ends_in_total(rows):
                place = f"{self.line_word} {lines[len(rows) - 1]}"
                notes = [*notes, f"{self.name}: skipped {place}, a row of totals"]
                rows.pop()
                _drop_empty_end(rows)
        columns = list(zip(*rows, strict=True)) or [()] * width

        def locate(row: int) -> tuple[str, str]:
            hint = ""
            if lines[row] == layout.first_line and layout.header_cells:
                hint = "If it is a row of units or a second header, leave it out with `skip_lines`"
            elif self.chunk.is_last and row == len(rows) - 1:
                hint = "If it is a footer, leave it out with `skip_lines`"
            return f"{self.name}, {self.line_word} {lines[row]}", hint

        series = [pl.Series(values=cells, dtype=pl.String) for cells in columns]
        notes = notes + self._notes_on_hashes(series[0])
        return Cells(dict(enumerate(series)), len(rows), locate, notes)

    def _ragged(self, line: int, cells: list[str]) -> str:
        if len(cells) < self.layout.n_columns:
            cause = "A cell is lost, the line is cut short, or it is a note"
        else:
            cause = "A cell may hold the separator, such as a decimal comma, without quotes"
        return (
            f"{self.name}, {self.line_word} {line} has {len(cells)} field{'s' * (len(cells) > 1)} "
            f"where the table has {self.layout.n_columns}: "
            f"{quoted(self.layout.separator.join(cells))}. {cause}. "
            "Correct it, leave it out with `skip_lines`, or give the `separator`"
        )


def _filled(frame: pl.DataFrame) -> pl.Series:
    return frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series()


def _may_be_blank_or_header(frame: pl.DataFrame, layout: Layout) -> bool:
    """Look for rows of spaces and for repeated headers, which text columns would accept."""
    first, last = (frame[:, i].str.strip_chars(PADDING) for i in (0, layout.n_columns - 1))
    if ((first == "") & (last.fill_null("") == "")).any():
        return True
    if not layout.header_cells:
        return False
    return bool((last.str.to_lowercase() == layout.header_cells[-1].lower()).any())


def _drop_empty_end(rows: list[list[str]]) -> None:
    while rows and not any(rows[-1]):
        rows.pop()


def _ends_in_total(rows: list[list[str]]) -> bool:
    if len(rows) < 2:
        return False
    position, label = next((i, cell) for i, cell in enumerate(rows[-1]) if cell)
    is_label = re.fullmatch(TOTAL, label, re.IGNORECASE) is not None
    return is_label and all(row[position] != label for row in rows[:-1])


class TextFile(TableFile):
    """Delimited text from any stream of UTF-8 blocks."""

    has_locale = True

    def __init__(
        self,
        name: str,
        blocks: Callable[[], Iterator[bytes]],
        position: Callable[[], int],
        options: Format,
        wanted: Collection[str],
        *,
        rereadable: bool,
        line_word: str = "line",
    ) -> None:
        self.name, self.rereadable = name, rereadable
        self._blocks, self._position, self._line_word = blocks, position, line_word
        head, rest = self._start()
        start = b"\n".join(head.split(b"\n", 2 * HEAD_LINES)[:-1])
        text = mend_utf8(start, options.habits.text_encoding)[0].decode() + "\n"
        self._layout, self.header, self.notes = detect(text, name, options, wanted)
        self.doubts_points = self._layout.separator == ";"
        # A pipe cannot go back, so what the samples read of it is kept for the one pass.
        self._unread = None if rereadable else self._chunks(head, rest)
        self._sampled: list[Chunk] = []

    def _start(self) -> tuple[bytes, Iterator[bytes]]:
        """Read enough lines to see the layout."""
        blocks = records.with_line_feeds(self._blocks())
        head = b""
        for block in blocks:
            head += block
            if len(head) - head.rfind(b"\n") > MAX_LINE_BYTES:
                raise records.line_too_long(self.name, head.count(b"\n") + 1)
            if len(head) > 2 * MAX_LINE_BYTES or _after_lines(head, HEAD_LINES) < len(head):
                break
        return head, blocks

    def _chunks(self, head: bytes, rest: Iterator[bytes]) -> Iterator[Chunk]:
        layout = self._layout
        start = _after_lines(head, layout.first_line - 1)
        # The first chunk is short, since it is also read as text to learn the columns' kinds.
        end = max(start + _SAMPLE_BYTES, _after_lines(head, layout.first_line + HEAD_LINES))
        blocks = itertools.chain([head[start:end], head[end:]], rest)
        return records.cut(blocks, layout.separator, layout.first_line, self.name)

    def _piece(self, chunk: Chunk) -> TextPiece:
        return TextPiece(chunk, self._layout, self.name, self._line_word)

    def pieces(self) -> Iterator[tuple[Piece, int]]:
        if self._unread is None:
            chunks = self._chunks(*self._start())
        else:
            chunks, self._sampled = itertools.chain(self._sampled, self._unread), []
        for chunk in chunks:
            yield self._piece(chunk), self._position()

    def samples(self) -> Iterator[tuple[Piece, bool]]:
        chunk = None
        for chunk in self._chunks(*self._start()) if self._unread is None else self._kept_chunks():
            yield self._piece(chunk), chunk.is_last
        if chunk is None:
            yield self._piece(Chunk(b"", self._layout.first_line, 0, None, is_last=True)), True

    def _kept_chunks(self) -> Iterator[Chunk]:
        assert self._unread is not None
        yield from list(self._sampled)
        for chunk in self._unread:
            self._sampled.append(chunk)
            yield chunk


def separator_of(file: TableFile) -> str | None:
    """Return the separator of a text file; None for a sheet, a frame or a single column."""
    file = file.own
    if isinstance(file, TextFile) and file.has_locale and len(file.header.names) > 1:
        return file._layout.separator
    return None


def _after_lines(data: bytes, count: int) -> int:
    position = 0
    for _ in range(count):
        position = data.find(b"\n", position) + 1
        if not position:
            return len(data)
    return position
