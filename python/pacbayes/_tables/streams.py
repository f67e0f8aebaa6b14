"""From paths, globs and streams to blocks of bytes: decompressed, and in UTF-8 if they are text."""

from __future__ import annotations

import bz2
import codecs
import glob
import gzip
import io
import itertools
import lzma
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Generator, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

from pacbayes._tables.errors import TableError, listed

BLOCK_BYTES = 4 << 20
_MAGIC_BYTES = 16
_ZIP = b"PK\x03\x04"
_DAMAGE = (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, OSError)
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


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
        example = os.path.join(
            pattern, "*.parquet" if any(Path(pattern).glob("*.parquet")) else "*.csv"
        )
        raise TableError(f"{pattern} is a folder. Name its files, as in '{example}'")
    if os.path.exists(pattern):
        return [Path(pattern)]
    matches = [Path(name) for name in sorted(glob.glob(pattern, recursive=True))]
    if files := [path for path in matches if not path.is_dir()]:
        return files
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
            try:
                with zipfile.ZipFile(self.path) as archive:
                    return not {"[Content_Types].xml", "mimetype"}.isdisjoint(archive.namelist())
            except zipfile.BadZipFile as error:
                raise TableError(f"{self.name} is damaged or cut short: {error}") from None
        return self.magic.startswith((_ZIP, b"\xd0\xcf\x11\xe0"))

    def blocks(self) -> Generator[bytes, None, None]:
        """Yield the decompressed bytes."""
        with ExitStack() as stack:
            stack.enter_context(self._owned)
            raw = stack.enter_context(self.path.open("rb")) if self.path else self._pipe
            assert raw is not None
            self.position = 0
            try:
                file = self._decompressed(raw, stack)
                can_seek = file is raw and self.path is not None
                while block := file.read(_size_to_line_end(file) if can_seek else BLOCK_BYTES):
                    self.position = raw.tell() if self.path else self.position + len(block)
                    yield block
            except _DAMAGE as error:
                raise TableError(f"{self.name} is damaged or cut short: {error}") from None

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


def _size_to_line_end(file: IO[bytes]) -> int:
    """A block that ends with a line goes to the engine as it is, without a copy."""
    start = file.tell()
    file.seek(BLOCK_BYTES, os.SEEK_CUR)
    size = BLOCK_BYTES + len(file.readline(BLOCK_BYTES))
    file.seek(start)
    return size


def as_utf8(blocks: Iterator[bytes], codec: str | None, name: str) -> Iterator[bytes]:
    """Transcode text whose encoding is given or evident. Other text passes unchanged."""
    first = next(blocks, b"")
    codec = _marked_codec(first) or codec or _unmarked_utf16(first[:1024])
    blocks = itertools.chain([first.removeprefix(codecs.BOM_UTF8)], blocks)
    del first
    if codec is None:
        yield from blocks
        return
    decoder = codecs.getincrementaldecoder(codec)()
    lines = 1
    try:
        for block in blocks:
            text = decoder.decode(block)
            lines += text.count("\n")
            yield text.encode()
        yield decoder.decode(b"", final=True).encode()
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):
            lines += error.object[: error.start].count(b"\n")
        raise TableError(
            f"{name}, line {lines} is not {codec} text. Give the right `text_encoding`"
        ) from None


def _marked_codec(head: bytes) -> str | None:
    return next((codec for mark, codec in _BYTE_ORDER_MARKS if head.startswith(mark)), None)


def _unmarked_utf16(head: bytes) -> str | None:
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) / 4 > 4 * min(even, odd):
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def mend_utf8(data: bytes) -> tuple[bytes, bool]:
    """Read the bytes that are not UTF-8 as Windows-1252, and say whether there were any.

    Going byte by byte makes the result independent of where a file is cut into pieces.
    """
    if data.isascii():
        return data, False
    try:
        data.decode()
    except UnicodeDecodeError:
        return data.decode(errors="pacbayes.windows").encode(), True
    return data, False


def _as_windows(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    byte = error.object[error.start : error.start + 1]
    return byte.decode("cp1252", errors="ignore") or byte.decode("latin-1"), error.start + 1


codecs.register_error("pacbayes.windows", _as_windows)
