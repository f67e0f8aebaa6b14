"""Opening an input by what it holds, whatever its name says."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

from pacbayes._base.forking import before_using_polars
from pacbayes._data.errors import TableError
from pacbayes._files.charsets import as_utf8
from pacbayes._files.delimited import TextFile
from pacbayes._files.folders import Partitions
from pacbayes._files.frames import FrameFile
from pacbayes._files.options import Format
from pacbayes._files.pieces import TableFile
from pacbayes._files.streams import Stream, expand


def open_file(source: Any, options: Format, wanted: Collection[str]) -> TableFile:
    """Open a path, a binary stream or a data frame. `wanted` are names expected in it."""
    if not isinstance(source, Path) and not hasattr(type(source), "read"):
        return FrameFile.of_frame(source)
    stream = Stream(source)
    if stream.magic.startswith(b"PAR1\x15"):
        return FrameFile.of_parquet(stream.name, stream.whole())
    if stream.is_workbook():
        return _open_workbook(stream, options, wanted)
    return TextFile(
        stream.name,
        lambda: as_utf8(stream.blocks(), options.text_encoding, stream.name),
        lambda: stream.position,
        options,
        wanted,
        rereadable=stream.path is not None,
    )


def _open_workbook(stream: Stream, options: Format, wanted: Collection[str]) -> TableFile:
    from pacbayes._files.workbooks import Sheet

    sheet = Sheet(stream.name, stream.whole(), options.sheet, wanted)
    as_csv = dataclasses.replace(options, separator=",")
    file = TextFile(
        sheet.name, sheet.blocks, lambda: 0, as_csv, wanted, rereadable=True, line_word="row"
    )
    file.notes[:0] = sheet.notes
    file.has_locale = False
    return file


class Inputs:
    """The inputs of one table. Files are opened as they are reached, so there may be thousands."""

    def __init__(self, files: object, options: Format, wanted: Collection[str]) -> None:
        self.options, self._wanted = options, wanted
        self._sources: Sequence[object] = expand(files)
        self._partitions = Partitions(files, self._sources, wanted)
        self._stamps = [_stamp(source) for source in self._sources]
        self.sizes = [stamp[0] if stamp else 0 for stamp in self._stamps]
        self.total_size = sum(self.sizes) if all(self._stamps) else None
        self._opened: dict[int, TableFile] = {}
        self.first = self._open(0)

    def __len__(self) -> int:
        return len(self._sources)

    def __iter__(self) -> Iterator[TableFile]:
        return map(self._open, range(len(self)))

    def require_unchanged(self, which: slice = slice(None)) -> None:
        for source, stamp in zip(self._sources[which], self._stamps[which], strict=True):
            if _stamp(source) != stamp:
                raise TableError(f"{source} changed while it was in use")

    def _open(self, index: int) -> TableFile:
        before_using_polars()
        self.require_unchanged(slice(index, index + 1))
        source = self._sources[index]
        if index in self._opened:
            return self._opened[index]
        file = self._partitions.extended(open_file(source, self.options, self._wanted), index)
        if index == 0 or self._stamps[index] is None:
            self._opened[index] = file
        return file


def _stamp(source: object) -> tuple[int, int] | None:
    if isinstance(source, Path) and source.is_file():
        status = source.stat()
        return status.st_size, status.st_mtime_ns
    return None
