"""From text in any encoding to UTF-8. All guessing of text encodings is here."""

from __future__ import annotations

import codecs
import itertools
from collections.abc import Iterator

from pacbayes._data.errors import TableError

_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def as_utf8(blocks: Iterator[bytes], codec: str | None, name: str) -> Iterator[bytes]:
    """Transcode text whose encoding is given or evident. Other text passes unchanged."""
    first = next(blocks, b"")
    codec = _marked_codec(first) or codec or _unmarked_utf16(first[:1024])
    blocks = itertools.chain([first.removeprefix(codecs.BOM_UTF8)], blocks)
    del first
    if codec is None:
        yield from blocks
        return
    line = 1
    try:
        for text in codecs.iterdecode(blocks, codec):
            line += text.count("\n")
            yield text.encode()
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):
            line += error.object[: error.start].count(b"\n")
        raise TableError(
            f"{name}, line {line} is not {codec} text. Give the right `text_encoding`"
        ) from None


def _marked_codec(head: bytes) -> str | None:
    return next((codec for mark, codec in _BYTE_ORDER_MARKS if head.startswith(mark)), None)


def _unmarked_utf16(head: bytes) -> str | None:
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) / 4 > 4 * min(even, odd):
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def mend_utf8(data: bytes, saved_codec: str | None) -> tuple[bytes, bool]:
    """Read text that is not UTF-8 in a model's encoding, or else as Windows-1252. Say if any was.

    Going byte by byte makes the result independent of where a file is cut into pieces.
    """
    if data.isascii():
        return data, False
    try:
        data.decode()
    except UnicodeDecodeError:
        return data.decode(saved_codec or "utf-8", errors="pacbayes.windows").encode(), True
    return data, False


def _as_windows(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    byte = error.object[error.start : error.start + 1]
    return byte.decode("cp1252", errors="ignore") or byte.decode("latin-1"), error.start + 1


codecs.register_error("pacbayes.windows", _as_windows)
