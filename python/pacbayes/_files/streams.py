"""From paths, globs and streams to blocks of decompressed bytes."""

from __future__ import annotations

import bz2
import glob
import gzip
import io
import lzma
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

from pacbayes._data.errors import TableError, listed
from pacbayes._files.folders import MARKER, files_in

BLOCK_BYTES = 4 << 20
_MAGIC_BYTES = 16
_ZIP = b"PK\x03\x04"
# zipfile raises RuntimeError or ValueError for a damaged flag, version, name or offset.
_ARCHIVE_ERRORS = (zlib.error, lzma.LZMAError, zipfile.BadZipFile, RuntimeError, ValueError)


@contextmanager
def damage_named(
    name: str, problem: str = "is damaged or cut short", *others: type[Exception]
) -> Iterator[None]:
    """Turn what a library raises on a damaged file into a TableError that names the file."""
    try:
        yield
    except BaseException as error:
        is_damage = isinstance(error, (EOFError, OSError, *_ARCHIVE_ERRORS, *others))
        # Each Rust extension has its own class for a panic, which cannot be imported.
        is_panic = type(error).__name__ == "PanicException"
        if isinstance(error, TableError) or not (is_damage or is_panic):
            raise
        raise TableError(f"{name} {problem}: {error}") from None


def expand(files: object) -> list[object]:
    """List the inputs, with globs expanded in sorted order and paths as `Path`."""
    inputs: list[object] = []
    for item in files if isinstance(files, list | tuple) else [files]:
        if isinstance(item, str) and item == "-":
            inputs.append(sys.stdin.buffer)
        elif isinstance(item, str | os.PathLike):
            inputs.extend(_matching_paths(os.path.expanduser(item)))
        else:
            inputs.append(item)
    if not inputs:
        raise TableError("no files were given")
    seen = set()
    for item in inputs:
        identity = item.resolve() if isinstance(item, Path) else id(item)
        if identity in seen:
            name = item if isinstance(item, Path) else "an input"
            raise TableError(f"{name} is given twice, so its rows would count twice")
        seen.add(identity)
    return inputs


def _matching_paths(pattern: str) -> list[Path]:
    if os.path.isdir(pattern):
        return files_in(Path(pattern))
    if os.path.exists(pattern):
        return [Path(pattern)]
    matches = [Path(name) for name in sorted(glob.glob(pattern, recursive=True))]
    if files := [path for path in matches if not (path.is_dir() or MARKER.fullmatch(path.name))]:
        return files
    if folders := [path for path in matches if path.is_dir() and "=" in path.name]:
        return [file for folder in folders for file in files_in(folder)]
    if re.search(r"[*?]", pattern):
        raise FileNotFoundError(f"no file matches {pattern}")
    raise FileNotFoundError(f"{pattern}: no such file")


class _Rejoined(io.RawIOBase):
    """A stream whose first bytes were already read."""

    def __init__(self, head: bytes, rest: IO[bytes]) -> None:
        self._head = head
        self._rest = rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._head[: len(buffer)] or self._rest.read(len(buffer))
        self._head = self._head[len(data) :]
        buffer[: len(data)] = data
        return len(data)


class Stream:
    """A file, which can be read again and again, or a pipe, which can be read once."""

    def __init__(self, source: Path | IO[bytes]) -> None:
        self.path = source if isinstance(source, Path) and source.is_file() else None
        self.position = 0
        self._pipe: IO[bytes] | None = None
        self._owned = ExitStack()
        if self.path is not None:
            self.name = str(source)
            with self.path.open("rb") as file:
                self.magic = file.read(_MAGIC_BYTES)
            return
        pipe: IO[bytes]
        if isinstance(source, Path):
            self.name, pipe = str(source), self._owned.enter_context(source.open("rb"))
        else:
            name = str(getattr(source, "name", "the stream"))
            self.name, pipe = "standard input" if name == "<stdin>" else name, source
        self.magic = pipe.read(_MAGIC_BYTES)
        if not isinstance(self.magic, bytes):
            raise TypeError("a stream must be opened in binary mode")
        self._pipe = io.BufferedReader(_Rejoined(self.magic, pipe))

    def whole(self) -> Path | bytes:
        """Return the path, or a pipe's bytes, for formats that need random access."""
        if self._pipe is not None:
            with self._owned:
                return self._pipe.read()
        assert self.path is not None
        return self.path

    def is_workbook(self) -> bool:
        """Tell xlsx, xlsb, xls and ods files from text and from zipped text."""
        if self.magic.startswith(_ZIP) and self.path is not None:
            with damage_named(self.name), zipfile.ZipFile(self.path) as archive:
                return not {"[Content_Types].xml", "mimetype"}.isdisjoint(archive.namelist())
        return self.magic.startswith((_ZIP, b"\xd0\xcf\x11\xe0"))

    def blocks(self) -> Generator[bytes, None, None]:
        """Yield the decompressed bytes."""
        with ExitStack() as stack:
            stack.enter_context(self._owned)
            raw = stack.enter_context(self.path.open("rb")) if self.path else self._pipe
            assert raw is not None
            self.position = 0
            with damage_named(self.name):
                file = self._decompressed(raw, stack)
                can_seek = file is raw and self.path is not None
                while block := _to_line_end(file, can_seek):
                    self.position = raw.tell() if self.path else self.position + len(block)
                    yield block

    def _decompressed(self, raw: IO[bytes], stack: ExitStack) -> Any:
        if self.magic.startswith(b"\x1f\x8b"):
            return stack.enter_context(gzip.GzipFile(fileobj=raw))
        if re.match(rb"BZh[1-9]1AY&SY", self.magic):
            return stack.enter_context(bz2.BZ2File(raw))
        if self.magic.startswith(b"\xfd7zXZ\x00"):
            return stack.enter_context(lzma.LZMAFile(raw))
        if self.magic.startswith(b"\x28\xb5\x2f\xfd"):
            raise TableError(f"{self.name} is compressed with zstd. Pipe it through 'zstd -dc'")
        if self.magic.startswith(_ZIP):
            return stack.enter_context(self._only_member(stack.enter_context(zipfile.ZipFile(raw))))
        return raw

    def _only_member(self, archive: zipfile.ZipFile) -> IO[bytes]:
        members = [name for name in archive.namelist() if not re.search("^__MACOSX/|/$", name)]
        if len(members) != 1:
            raise TableError(
                f"{self.name} must hold one file, but holds {listed(members) or 'none'}"
            )
        try:
            return archive.open(members[0])
        except RuntimeError as error:  # a password, or an unknown compression method
            raise TableError(f"{self.name} cannot be unpacked: {error}") from None


def _to_line_end(file: IO[bytes], can_seek: bool) -> bytes:
    """A block that ends with a line, which goes to polars as it is.

    Pipes and compressed files are cut at the same places as plain ones, so sums agree to the bit.
    """
    if not can_seek:
        return file.read(BLOCK_BYTES) + file.readline(BLOCK_BYTES)
    start = file.tell()  # Measuring first saves a copy.
    file.seek(BLOCK_BYTES, os.SEEK_CUR)
    size = BLOCK_BYTES + len(file.readline(BLOCK_BYTES))
    file.seek(start)
    return file.read(size)
