"""Typed rows kept for later passes, so that a file is parsed once and a pipe can be read again."""

import contextlib
import os
import pickle
import tempfile
import weakref
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import IO, Any, TypeVar

import numpy as np

from pacbayes._data.columns import TypedRows
from pacbayes._data.errors import TableError
from pacbayes._files.memory import FrameReader
from pacbayes._files.reading import Reader
from pacbayes._files.running import in_order

Result = TypeVar("Result")
Work = Callable[[int, TypedRows], Result]  # of a piece's number and its rows
# Rows up to this size stay in memory. Beyond it, all of them go to a temporary file.
MEMORY_BYTES = 64 << 20
_BYTES_OF_A_LEVEL = 64


class Spill:
    """Gives back the pieces that were added, bit for bit, to any number of readers at once."""

    def __init__(self) -> None:
        self._held: list[TypedRows] = []
        self._written: list[tuple[int, list[int]]] = []  # a piece's start, and its parts' sizes
        self._size = 0

    def __len__(self) -> int:
        return len(self._written) + len(self._held)

    def __iter__(self) -> Iterator[TypedRows]:
        for start, sizes in self._written:
            yield self._read(start, sizes)
        yield from self._held

    @property
    def is_on_disk(self) -> bool:
        return self._size > MEMORY_BYTES

    def add(self, rows: TypedRows) -> None:
        """Raises OSError if the temporary folder is full or unwritable."""
        self._held.append(rows)
        self._size += sum(values.nbytes for values in rows.values)
        self._size += _BYTES_OF_A_LEVEL * sum(len(column.levels) for column in rows.columns)
        while self._held and self.is_on_disk:
            self._write(self._held.pop(0))

    def _write(self, rows: TypedRows) -> None:
        """Arrays go beside the pickle, so that reading them back takes one copy and not two."""
        arrays: list[pickle.PickleBuffer] = []
        outline = memoryview(pickle.dumps(rows, 5, buffer_callback=arrays.append))
        start, parts = self._file.tell(), [outline, *(array.raw() for array in arrays)]
        self._file.writelines(parts)
        self._file.flush()
        self._written.append((start, [*map(len, parts)]))

    def _read(self, start: int, sizes: list[int]) -> TypedRows:
        outline, *arrays = parts = [np.empty(size, np.uint8).data for size in sizes]
        for part in parts:
            if os.preadv(self._file.fileno(), [part], start) != len(part):
                raise OSError("the temporary file of rows was cut short")
            start += len(part)
        # Only `add` has written these pickles: the file has no name to be opened by.
        rows: TypedRows = pickle.loads(outline, buffers=arrays)
        return rows

    @cached_property
    def _file(self) -> IO[bytes]:
        """Unlinked from the start, so the system frees it however the process ends."""
        file = tempfile.TemporaryFile(prefix="pacbayes-")  # noqa: SIM115
        weakref.finalize(self, _discard, file)
        return file


def _discard(file: IO[bytes]) -> None:
    with contextlib.suppress(OSError):  # closing tries a failed write again
        file.close()


class Passes:
    """Runs work on each piece of a reader. Once several passes are expected, it parses only once.

    A cluster parses files again instead, since that is quicker than sending it their rows.
    """

    def __init__(self, reader: Reader | FrameReader, scheduler: Any) -> None:
        self.reader, self.scheduler = reader, scheduler
        self.are_expected = False
        self._spill: Spill | None = None  # of a whole pass
        self._may_spill = isinstance(reader, Reader) and (
            scheduler is None or reader.inputs.total_size is None
        )

    def __getstate__(self) -> dict[str, Any]:
        """The file belongs to one process, so a copy reads the inputs again."""
        return vars(self) | {"_spill": None}

    def run(self, work: Work[Result], *, here: bool = False) -> Iterator[Result]:
        """The results in order, from the cluster if there is one, unless they are wanted `here`."""
        scheduler = None if here else self.scheduler
        if self._spill is None:
            return self._parse(work, scheduler)
        tasks = (partial(work, *piece) for piece in self._replay(self._spill))
        return (task() for task in tasks) if scheduler is None else in_order(tasks, scheduler)

    def _replay(self, spill: Spill) -> Iterator[tuple[int, TypedRows]]:
        assert isinstance(self.reader, Reader)
        if spill.is_on_disk:  # The outcome must not depend on whether the disk had room.
            self.reader.inputs.require_unchanged()
        for index, rows in enumerate(spill):
            yield index, rows
            self.reader.report_share(index + 1, len(spill))

    def _parse(self, work: Work[Result], scheduler: Any) -> Iterator[Result]:
        spill = Spill() if self.are_expected and self._may_spill else None
        task, failure = partial(_on_piece, work, spill is not None), None
        tasks = (partial(task, index, *pair) for index, pair in enumerate(self.reader.pieces()))
        for result, rows in in_order(tasks, scheduler):
            try:
                if spill is not None and rows is not None:
                    spill.add(rows)
            except OSError as error:
                spill, self._may_spill, failure = None, False, error.strerror or str(error)
            if failure and isinstance(self.reader, Reader) and self.reader.used_pipe:
                raise _no_room(self.reader.used_pipe, failure)
            yield result
        self._spill = spill


def _on_piece(
    work: Work[Result], keeps: bool, index: int, parser: Callable[[Any], TypedRows], piece: Any
) -> tuple[Result, TypedRows | None]:
    rows = parser(piece)
    return work(index, rows), rows if keeps else None


def _no_room(pipe: str, cause: str) -> TableError:
    folder = f" {tempfile.tempdir}" if tempfile.tempdir else ""
    return TableError(
        f"{pipe} can be read only once, so its rows must be kept for another pass, but the "
        f"temporary folder{folder} cannot take them: {cause}. Set TMPDIR to a folder with room "
        "for 8 bytes a cell, or give a file in place of the pipe"
    )
