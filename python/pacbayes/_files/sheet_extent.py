"""Refusing a sheet that a stray cell makes huge. calamine stores every cell up to the last."""

from __future__ import annotations

import re
import zipfile
from xml.etree import ElementTree

from pacbayes._data.errors import TableError

_FEW_CELLS = 4_000_000  # 128 MB in calamine
_LARGEST_SCANNED = 64 << 20  # bytes of XML; such a sheet needs much memory anyway
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)>(?!</)')


class StrayCellError(TableError):
    """A sheet is almost all empty cells."""

    def __init__(self, where: str, place: str) -> None:
        super().__init__(
            f"{where} has a stray cell {place}, far from its table. "
            "Delete that cell, or save the table as CSV"
        )


def check_before_loading(archive: zipfile.ZipFile, title: str, where: str) -> None:
    """Look at the addresses of the filled cells of an xlsx sheet."""
    part = _part(archive, title)
    if part is None or part.file_size > _LARGEST_SCANNED:
        return
    cells = _FILLED_CELL.findall(archive.read(part))
    if not cells:
        return
    rows = {int(row) for _, row in cells}
    columns = {_column_number(letters): letters for letters in {letters for letters, _ in cells}}
    if max(rows) * max(columns) > max(_FEW_CELLS, 10 * len(rows) * len(columns)):
        is_below = max(rows) / len(rows) > max(columns) / len(columns)
        last = b"%d" % max(rows) if is_below else columns[max(columns)]
        address = next(b"".join(cell) for cell in cells if last in cell)
        raise StrayCellError(where, f"at {address.decode()}")


def check_after_loading(height: int, width: int, file_bytes: int, where: str) -> None:
    """Spare the other formats a walk through far more cells than their file can hold."""
    if height * width > max(_FEW_CELLS, 100 * file_bytes):
        raise StrayCellError(where, f"in row {height:,} or in column {width:,}")


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(letters[::-1]))


def _part(archive: zipfile.ZipFile, title: str) -> zipfile.ZipInfo | None:
    try:
        book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        sheet = next(tag for tag in book.iterfind(".//{*}sheet") if tag.get("name") == title)
        link = next(value for key, value in sheet.items() if key.endswith("}id"))
        target = next(tag.attrib["Target"] for tag in links if tag.get("Id") == link)
        return archive.getinfo(target[1:] if target.startswith("/") else f"xl/{target}")
    except (KeyError, StopIteration, ElementTree.ParseError):
        return None  # another format, or a fault that calamine will name
