"""Cutting delimited text into chunks of whole records, and the slow, obvious way to split them."""

from __future__ import annotations

import csv
import re
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from pacbayes._data.errors import TableError
from pacbayes._files.options import MAX_LINE_BYTES, WHITESPACE

_NEWLINE, _QUOTE = b'\n"'
_CACHED_BYTES = 1 << 17
Positions = NDArray[np.intp]


@dataclass(frozen=True)
class Chunk:
    """Whole records, each ending in a line feed."""

    data: bytes
    first_line: int
    n_lines: int
    n_records: int | None  # None if the quoting is irregular, which polars may misread
    has_quoting: bool = False  # False also if quotes occur only within cells, as in 5" disk
    is_last: bool = False


def with_line_feeds(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Turn Windows and old Mac line ends into line feeds, and end the last line."""
    after_return = False
    last = b"\n"
    for raw in filter(None, blocks):
        block = raw.removeprefix(b"\n") if after_return else raw
        after_return = raw.endswith(b"\r")
        if b"\r" in block:
            block = _without_returns(block)
        last = block[-1:] or last
        yield block
    if last != b"\n":
        yield b"\n"


def _without_returns(block: bytes) -> bytes:
    codes = np.frombuffer(block, np.uint8)
    returns = np.flatnonzero(codes[:-1] == ord("\r"))
    if np.all(codes[returns + 1] == _NEWLINE):  # several times faster than replacing pairs
        return block.replace(b"\r", b"") + (b"\n" if block.endswith(b"\r") else b"")
    return block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def cut(blocks: Iterable[bytes], separator: str, first_line: int, name: str) -> Iterator[Chunk]:
    """Regroup blocks so that no record, not even one with a quoted line break, is split."""
    tail = b""
    held: Chunk | None = None
    for block in blocks:
        end = block.rfind(b"\n") + 1
        if end and len(tail) + block.find(b"\n") <= MAX_LINE_BYTES:
            data = b"".join([tail, memoryview(block)[:end]]) if tail else block[:end]
            tail = block[end:]
            has_quoting = _has_quoting(data, separator)
            if has_quoting:
                size, n_records = _whole_records(data, separator)
            else:
                size, n_records = len(data), _count(data, _NEWLINE)
            data, tail = data[:size], data[size:] + tail
            if data:
                if held is not None:
                    yield held
                n_lines = _count(data, _NEWLINE) if has_quoting or not n_records else n_records
                held = Chunk(data, first_line, n_lines, n_records, has_quoting)
                first_line += n_lines
        else:
            tail += block
        if len(tail) > MAX_LINE_BYTES:
            break
    if b'"' in tail.partition(b"\n")[0] and b"\n" in tail:
        raise TableError(f"{name}, line {first_line}: a quote opens here and is never closed")
    if tail:
        raise line_too_long(name, first_line)
    if held is not None:
        yield replace(held, is_last=True)


def line_too_long(name: str, line: int) -> TableError:
    """Return the error for a line past the limit."""
    return TableError(f"{name}, line {line} is longer than the limit of {MAX_LINE_BYTES >> 20} MB")


def _count(data: bytes, code: int) -> int:
    codes = np.frombuffer(data, np.uint8)
    stretches = (
        codes[start : start + _CACHED_BYTES] for start in range(0, len(data), _CACHED_BYTES)
    )
    return sum(int(np.count_nonzero(stretch == code)) for stretch in stretches)


def _has_quoting(data: bytes, separator: str) -> bool:
    """Tell whether any cell may start with a quote."""
    if b'"' not in data:
        return False
    codes = np.frombuffer(data, np.uint8)
    before = codes[np.flatnonzero(codes == _QUOTE) - 1]
    return bool(((before <= ord(" ")) | (before == ord(separator))).any())


def _unquoted(data: bytes, code: int, has_quoting: bool = True) -> Positions:
    """Find a character outside quotes, given regular quoting."""
    codes = np.frombuffer(data, np.uint8)
    positions = np.flatnonzero(codes == code)
    if not has_quoting:
        return positions
    quotes_before = np.searchsorted(np.flatnonzero(codes == _QUOTE), positions)
    return np.compress(quotes_before % 2 == 0, positions)


def _whole_records(data: bytes, separator: str) -> tuple[int, int | None]:
    """Return the size of the complete records, and their number if the quoting is regular."""
    codes = np.frombuffer(data, np.uint8)
    quotes = np.flatnonzero(codes == _QUOTE)
    # Before a quote in the first byte, index -1 finds the final line feed, which fits a line start.
    neighbours = np.concatenate([codes[quotes[0::2] - 1], codes[quotes[1::2] + 1]])
    regular = (neighbours == ord(separator)) | (neighbours == _NEWLINE) | (neighbours == _QUOTE)
    if separator != WHITESPACE and regular.all():
        ends = _unquoted(data, _NEWLINE)
        return (int(ends[-1]) + 1 if len(ends) else 0), len(ends)
    mark = r" \t" if separator == WHITESPACE else re.escape(separator)
    # A field is quoted, or starts with a quoted word on one line, or does not start with a quote.
    field = (
        rf'(?> *"(?:[^"]++|"")*+" *(?=[{mark}\n])| *"(?:[^"\n]++|"")*+"[^{mark}\n]*+'
        rf'|(?! *")[^{mark}\n]*+)'
    )
    between = rf"[{mark}]++" if separator == WHITESPACE else mark
    record = re.compile(rf'[^"\n]*+\n|{field}(?:{between}{field})*+\n'.encode())
    size = 0
    while found := record.match(data, size):
        size = found.end()
    return size, None


def short_records(data: bytes, separator: str, n_fields: int, chunk: Chunk) -> Positions:
    """Find the records with too few fields, given regular quoting and none with too many."""
    mark, quoting = ord(separator), chunk.has_quoting
    if not quoting and _count(data, mark) == chunk.n_lines * (n_fields - 1):
        return np.empty(0, np.intp)
    before = np.searchsorted(_unquoted(data, mark, quoting), _unquoted(data, _NEWLINE, quoting))
    return np.flatnonzero(np.diff(before, prepend=0) != n_fields - 1)


def single_spaced(data: bytes) -> bytes:
    """Leave one space between the fields of whitespace-separated text without quotes."""
    codes = np.frombuffer(data.replace(b"\t", b" "), np.uint8)
    keep = codes != ord(" ")
    keep[1:] |= keep[:-1] & (codes[:-1] != _NEWLINE)
    return np.compress(keep, codes).tobytes().replace(b" \n", b"\n")


def is_blank(cells: list[str]) -> bool:
    """Tell whether trimmed cells are empty, or the rule that a terminal draws under a header."""
    text = "".join(cells)
    return not text.strip("-+=|: ") and (not text or any("---" in cell for cell in cells))


def split(
    text: str, separator: str, first_line: int, skip_lines: Container[int]
) -> Iterator[tuple[int, list[str]]]:
    """Yield each record's first line number and cells. Skipped lines come out empty."""
    if csv.field_size_limit() < 2 * MAX_LINE_BYTES:
        csv.field_size_limit(2 * MAX_LINE_BYTES)
    lines = (
        "" if number in skip_lines else line
        for number, line in enumerate(text.removesuffix("\n").split("\n"), first_line)
    )
    if separator == WHITESPACE:
        lines = (line.replace("\t", " ").strip(" ") for line in lines)
    reader = csv.reader((line + "\n" for line in lines), delimiter=separator, skipinitialspace=True)
    lines_read = 0
    for cells in reader:
        yield first_line + lines_read, cells
        lines_read = reader.line_num
