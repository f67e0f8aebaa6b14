"""Finding the separator, the header and the first row of data from the start of a text file."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace

from pacbayes._data.columns import MISSING, PADDING
from pacbayes._data.errors import Caution, TableError, quoted
from pacbayes._files import dates
from pacbayes._files.names import Header, default_name, folded
from pacbayes._files.options import MAX_FILE_COLUMNS, WHITESPACE, Format
from pacbayes._files.records import is_blank, split

HEAD_LINES = 120
_ONE_COLUMN = "\x1f"  # a separator that text does not hold
_DELIMITERS = "\t;|,"  # of two that fit equally well, the earlier is less likely to be in a cell
_PROFILED_COLUMNS = 100
_OTHER_FORMAT = re.compile(r'\s*(<!doctype|<html|<\?xml|\{\s*"|\[\s*\{|%PDF)', re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r"(?<!\S)[-+]?[\d.]*,\d+([eE][-+]?\d+)?(?!\S)")
_TWO_NUMBERS = re.compile(r"(^|\t) *-?\d+(\.\d+ +| {2,})-?\d[\d. -]*(\t|$)")
_VALUE = re.compile(
    rf"[-+−(]?[$€£¥]?\s?[-+]?[.,]?\d[\d.,:/'\s+-]*([eEdD][-+]?\d+)?\s?[%€$£)]?|true|false|{dates.DATE}",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Layout:
    """Where the table is in a file."""

    separator: str
    n_columns: int
    n_fields: int  # more than n_columns if every row ends in separators
    first_line: int
    header_cells: tuple[str, ...]
    skip_lines: frozenset[int]
    keeps_empty_rows: bool
    saved_codec: str | None
    hashes_are_rare: bool  # few rows start with #, so those that do may be comments


@dataclass(frozen=True)
class _Record:
    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")

    @property
    def is_comment(self) -> bool:
        return self.cells[0].startswith(("#", "```"))


def detect(
    text: str, name: str, options: Format, wanted: Collection[str]
) -> tuple[Layout, Header, list[str]]:
    """Return the layout, the names and notes on what was guessed.

    `wanted` are names that the caller will ask for: the best clue to where the header is.
    """
    _refuse_other_formats(text, name)
    clues = {folded(clue) for clue in wanted if not re.fullmatch(r"-?\d{1,3}", clue)}
    if options.habits.has_header and options.header is None:
        options = _with_numbers_as_names(text, options, wanted)
    skip_lines = options.skip_lines
    separator = options.separator
    if declared := re.match(r'"?sep=(.)"?[,;]*\n', text, re.IGNORECASE):
        separator, skip_lines = separator or declared[1], skip_lines | {1}
    separator = separator or _find_separator(text, skip_lines, clues, options.habits.separator)
    records = _records(text, separator, skip_lines)
    if not records:
        raise TableError(f"{name} is empty")
    width = _usual_width(records)
    if width > MAX_FILE_COLUMNS:
        raise TableError(f"{name} has {width:,} columns; the limit is {MAX_FILE_COLUMNS:,}")

    typed = _typed_columns(records, width)
    top, is_header = _find_top(records, width, typed, clues, options, name)
    above, body = records[:top], records[top + is_header :]
    notes = _check_lines_above(above, width, typed, is_header or options.header is False, name)
    if is_header:
        cells = _header_cells(records[top], body, clues, text)
        header = Header(cells, name)
        is_evident = _count_text(records[top], typed) or _names_found(records[top], clues)
        if options.header is None and not is_evident:
            notes.append(f"{name}: line {records[top].line} was taken to hold the columns' names")
        first_line = records[top].line + sum(cell.count("\n") for cell in cells) + 1
        if body and not options.keeps_empty_rows:
            first_line = body[0].line
    else:
        n_columns = max(1, _last_filled([row for row in body if len(row.cells) == width]))
        cells, first_line = [], records[top].line
        header = Header([default_name(i) for i in range(n_columns)], name, in_file=False)
        if options.header is None:
            notes.append(
                f"{name}: line {first_line} looks like data, so the columns are called column_1, "
                "column_2 and so on. If it holds names, say so with `header`"
            )
    n_columns = len(header.names)
    n_fields = max(n_columns, _usual_width(body)) if body else n_columns
    layout = Layout(
        separator,
        n_columns,
        n_fields,
        first_line,
        tuple(cells),
        skip_lines,
        options.keeps_empty_rows,
        options.habits.text_encoding,
        2 * sum(row.is_comment for row in body) < len(body),
    )
    return layout, header, notes


def _with_numbers_as_names(text: str, options: Format, wanted: Collection[str]) -> Format:
    """A model's columns may be called 1, 2 and 3, which no other clue tells from data."""
    first_line = re.findall(r"[\w.-]+", text.partition("\n")[0])
    is_header = bool(wanted) and set(wanted) <= set(first_line)
    return replace(options, header=True) if is_header else options


def _refuse_other_formats(text: str, name: str) -> None:
    start = text[:4096]
    if len(re.findall("[\x00-\x08\x0e-\x19]", start)) > max(8, len(start) / 20) and (
        re.search("[\x01-\x08]", start) or "\n" not in start
    ):
        raise TableError(f"{name} is not text, Parquet or a workbook")
    if _OTHER_FORMAT.match(start):
        raise TableError(f"{name} looks like HTML, XML, JSON or PDF. Export it as CSV or Parquet")


def _records(text: str, separator: str, skip_lines: frozenset[int]) -> list[_Record]:
    records = (
        _Record(line, [cell.strip(PADDING) for cell in cells])
        for line, cells in split(text, separator, 1, skip_lines)
    )
    return list(
        itertools.islice((record for record in records if not is_blank(record.cells)), HEAD_LINES)
    )


def _usual_width(records: list[_Record]) -> int:
    """Return the number of fields that accounts for most cells, so that titles do not count."""
    rows = [record for record in records if not record.is_comment] or records
    counts = Counter(len(record.cells) for record in rows)
    repeated = [width for width, count in counts.items() if count > 1] or list(counts)
    return max(repeated, key=lambda width: width * counts[width])


def _names_found(record: _Record, clues: set[str]) -> int:
    return len(clues.intersection(map(folded, [*record.cells, record.cells[0].removeprefix("#")])))


def _find_separator(
    text: str, skip_lines: frozenset[int], clues: set[str], saved: str | None
) -> str:
    lines = _records(text, _ONE_COLUMN, skip_lines)
    scores = {_ONE_COLUMN: (_names_found(lines[0], clues) if lines else 0, 0.0)}
    for separator in dict.fromkeys(_DELIMITERS + (saved or "") + WHITESPACE):
        if separator not in text and separator != WHITESPACE:
            continue
        if separator == WHITESPACE and not _spaces_may_separate(lines, scores):
            continue
        records = _records(text, separator, skip_lines)
        if not records or (width := _usual_width(records)) == 1:
            continue
        rows = [record for record in records if not record.is_comment] or records
        share = sum(len(record.cells) == width for record in rows) / len(rows)
        candidates = (record for record in records[:50] if len(record.cells) > 1)
        found = max((_names_found(record, clues) for record in candidates), default=0)
        scores[separator] = (found, share)
    # Spaces are a candidate only where the commas or tabs have another explanation.
    return max(
        scores,
        key=lambda separator: (scores[separator], separator == saved, separator == WHITESPACE),
    )


def _spaces_may_separate(lines: list[_Record], scores: dict[str, tuple[int, float]]) -> bool:
    """Spaces occur in any text, so they separate only where nothing else does."""
    texts = [line.cells[0][:2000] for line in lines]
    if scores.get("\t", (0, 0.0))[1] >= 0.8:
        return sum(_TWO_NUMBERS.search(text) is not None for text in texts) > len(texts) / 2
    delimited = sum(re.search("[;|,]", _DECIMAL_COMMA.sub("", text)) is not None for text in texts)
    return delimited < len(texts) / 2 or scores.keys() <= {_ONE_COLUMN, "\t"}


def _is_text(cell: str) -> bool:
    return cell.lower() not in MISSING and not _VALUE.fullmatch(cell[:100])


def _typed_columns(records: list[_Record], width: int) -> list[int]:
    """Find the columns that hold numbers or dates, from the lower half of the records."""
    rows = [record.cells for record in records if len(record.cells) == width]
    rows = rows[len(rows) // 2 :][:30]
    typed = []
    for position in range(min(width, _PROFILED_COLUMNS)):
        cells = [row[position] for row in rows if row[position].lower() not in MISSING]
        if cells and sum(map(_is_text, cells)) <= len(cells) / 2:
            typed.append(position)
    return typed


def _count_text(record: _Record, typed: list[int]) -> int:
    return sum(_is_text(record.cells[i]) for i in typed if i < len(record.cells))


def _find_top(
    records: list[_Record],
    width: int,
    typed: list[int],
    clues: set[str],
    options: Format,
    name: str,
) -> tuple[int, bool]:
    """Return the index of the table's first record, and whether it holds the names."""
    header = options.header
    if header is not False and clues:
        found = [
            (_names_found(record, clues), min(record.filled, width / 2)) for record in records[:100]
        ]
        if max(found)[0]:
            return found.index(max(found)), True
    usual = sorted(record.filled for record in records)[len(records) // 2]

    def starts_table(record: _Record) -> bool:
        if record.is_comment and not (
            len(record.cells) == width and record.cells[0][1:2].isalnum()
        ):
            return False
        is_data = len(record.cells) == width and bool(typed) and not _count_text(record, typed)
        if is_data and any(record.cells[i] for i in typed):
            return True
        return record.filled >= max(min(2, usual), usual - 1)

    top = next((i for i, record in enumerate(records) if starts_table(record)), 0)
    first = records[top]
    if header is None and options.habits.has_header is False and not _count_text(first, typed):
        is_header = False
    elif header is None:
        is_header = _holds_names(first, records[top + 1 :], typed, name)
    else:
        is_header = header
    if not is_header and header is None and top > 0 and records[top - 1].is_comment:
        for cells in (_uncommented(records[top - 1].cells), records[top - 1].cells):
            if len(cells) == width and _count_text(_Record(0, cells), typed) > len(typed) / 2:
                return top - 1, True
    return top, is_header


def _holds_names(first: _Record, below: list[_Record], typed: list[int], name: str) -> bool:
    if (
        len(first.cells) > 2
        and first.cells[1:]
        in ([str(i) for i in range(start, start + len(first.cells) - 1)] for start in (0, 1))
        and first.cells[0] in ("", "0")
    ):
        return True  # the default names of a pandas frame
    if typed:
        text = _count_text(first, typed)
        if 0 < text < len(typed) / 2:
            raise TableError(
                f"{name}, line {first.line} mixes text and numbers, so it could be names or data. "
                "Say which with `header`"
            )
        return text > 0
    return not any(
        cell and cell == other
        for record in below
        for cell, other in zip(first.cells, record.cells, strict=False)
        if record.cells != first.cells
    )


def _check_lines_above(
    above: list[_Record], width: int, typed: list[int], is_sure: bool, name: str
) -> list[str]:
    """Refuse to skip what may be data or names, and note the rest."""
    skipped = [record for record in above if not record.is_comment]
    for record in above:
        is_data = len(record.cells) == width and record.filled > max(2, width / 2)
        is_data = is_data and bool(typed) and not _count_text(record, typed)
        if is_data or not (is_sure or record.is_comment):
            raise TableError(
                f"{name}, line {record.line} ({quoted(' '.join(record.cells))}) does not fit the "
                "table below it. Give the `separator`, or leave the line out with `skip_lines`"
            )
    comments = [
        commented_rows_note(name, "line", record.line)
        for record in above
        if record.is_comment and typed and resembles_row(record.cells, width, len(typed))
    ]
    notes: list[str] = [*comments[:1]]
    if not skipped:
        return notes
    first, last = skipped[0].line, skipped[-1].line
    lines = f"line {first}" if first == last else f"lines {first} to {last}"
    return [*notes, f"{name}: skipped {lines}, above the table"]


def resembles_row(comment: list[str], width: int, n_values: int = 1) -> bool:
    """Tell whether a comment has the cells of a row, some of them numbers or dates."""
    cells = (
        _uncommented(comment) if len(comment) > width else [comment[0].lstrip("# "), *comment[1:]]
    )
    return len(cells) >= width and sum(bool(_VALUE.fullmatch(c[:100])) for c in cells) >= n_values


def commented_rows_note(name: str, line_word: str, line: int, n_more: int = 0) -> Caution:
    """Say that rows were skipped as comments."""
    more = f", and {n_more:,} more like it" if n_more else ""
    return Caution(
        f"{name}: skipped {line_word} {line}, a comment with the shape of a row{more}. "
        "If it is data, remove the #"
    )


def _uncommented(cells: list[str]) -> list[str]:
    return cells[1:] if cells[0] == "#" else [cells[0].removeprefix("#").strip(), *cells[1:]]


def _last_filled(records: list[_Record]) -> int:
    return max((i + 1 for row in records for i, cell in enumerate(row.cells) if cell), default=0)


def _header_cells(record: _Record, body: list[_Record], clues: set[str], text: str) -> list[str]:
    cells = record.cells
    width = _usual_width(body) if body else len(cells)
    is_name = folded(cells[0]) in clues or cells[0].startswith("# of ")
    if record.is_comment and len(_uncommented(cells)) == width and not is_name:
        cells = _uncommented(cells)
    rows = [row for row in body if len(row.cells) == width]
    if len(cells) == width - 1 and _last_filled(rows) == width:
        # R's write.table gives the row labels no name. They are quoted, and all differ.
        is_quoted = text.split("\n")[rows[0].line - 1].startswith('"')
        if is_quoted and len({row.cells[0] for row in rows}) == len(rows):
            return ["", *cells]
    n_named = _last_filled([_Record(0, cells)])
    return cells[: max(n_named, _last_filled(rows)) if len(cells) == width else n_named]
