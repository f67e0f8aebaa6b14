"""Batches of rows as a file, in the format that its name promises."""

import bz2
import gzip
import io
import json
import lzma
import os
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import IO, Any, cast

import polars as pl
from polars.io.plugins import register_io_source

from pacbayes._base.display import printable
from pacbayes._cli.console import UsageError

Frames = Iterator[pl.DataFrame]  # at least one, and all with the same columns
Writer = Callable[[Frames, IO[bytes]], None]

# A spreadsheet runs a cell that starts like this, unless it is just a number.
_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_NUMBER = r"^[+-]([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][+-]?[0-9]+)?$"
_ROWS_IN_A_GROUP = 1 << 16


def unique_names(names: Sequence[str], wanted: Sequence[str], taken: Collection[str]) -> list[str]:
    """Each wanted name, suffixed while it is `taken` or belongs to another of `names`."""
    found: list[str] = []
    for own, name in zip(names, wanted, strict=True):
        while name in taken or name in found or (name != own and name in names):
            name += " (input)"
        found.append(name)
    return found


def write_csv(frames: Frames, stream: IO[bytes], separator: str = ",") -> None:
    as_text = partial(_as_text, on_terminal=stream.isatty())
    for index, frame in enumerate(frames):
        parts = [pl.DataFrame([as_text(column).alias(f"c{j}") for j, column in enumerate(frame)])]
        if index == 0:
            names = unique_names(frame.columns, as_text(pl.Series(frame.columns)).to_list(), ())
            parts.insert(0, pl.DataFrame([names], orient="row"))
        for part in parts:
            stream.write(part.write_csv(include_header=False, separator=separator).encode())


def _as_text(column: pl.Series, on_terminal: bool) -> pl.Series:
    """Spreadsheets show a cell that starts with an apostrophe, and never run it."""
    if column.dtype != pl.String:
        return column
    # Polars would read a name such as "^a$" or "*" as a pattern.
    cells = column.alias("cells")
    if on_terminal:
        cells = cells.map_elements(printable, return_dtype=pl.String)
    is_formula = cells.str.contains(_FORMULA) & ~cells.str.contains(_NUMBER)
    return ("'" + cells).zip_with(is_formula, cells) if is_formula.any() else cells


def write_json(frames: Frames, stream: IO[bytes], opening: bytes = b"") -> None:
    """An array of objects. `opening` waits for the first rows, in case they are bad."""
    separator = opening + b"["
    for frame in frames:
        if len(frame):
            rows = frame.write_json()[1:-1]
            if stream.isatty():
                # JSON itself lets some controls through, such as U+009B.
                rows = re.sub(r"[^ -~]+", lambda found: json.dumps(found[0])[1:-1], rows)
            stream.write(separator + rows.encode())
            separator = b","
    stream.write(b"]" if separator == b"," else separator + b"]")


def _write_json_lines(frames: Frames, stream: IO[bytes]) -> None:
    for frame in frames:
        stream.write(frame.write_ndjson().encode())


def _write_parquet(frames: Frames, stream: IO[bytes]) -> None:
    first = next(frames)
    failures: list[Exception] = []

    def batches(*_: object) -> Frames:
        try:
            yield from chain([first], frames)
        except Exception as error:  # Polars would pass it on as one of its own.
            failures.append(error)

    class Sink(io.RawIOBase):
        def write(self, data: Any) -> int:
            try:
                return stream.write(data)
            except OSError as error:  # Polars would call a full disk a malformed file.
                failures.append(error)
                raise

    rows = register_io_source(batches, schema=first.schema)
    try:
        rows.sink_parquet(cast(IO[bytes], Sink()), row_group_size=_ROWS_IN_A_GROUP)
    except (pl.exceptions.PolarsError, OSError):
        if not failures:
            raise
    if failures:
        raise failures[0]


_TEXT_FORMATS: dict[str, Writer] = {
    **dict.fromkeys(("tsv", "tab"), partial(write_csv, separator="\t")),
    "psv": partial(write_csv, separator="|"),
    "json": write_json,
    **dict.fromkeys(("jsonl", "ndjson"), _write_json_lines),
}
_PARQUET = ("parquet", "parq", "pq")
_COMPRESSORS: dict[str, Callable[[IO[bytes]], Any]] = {
    # Without a name or a time in the header, equal rows give equal files.
    "gz": lambda stream: gzip.GzipFile("", "wb", 6, stream, mtime=0),
    "bz2": partial(bz2.BZ2File, mode="wb"),
    "xz": partial(lzma.LZMAFile, mode="wb", preset=1),
}
_OTHER_FORMATS = (
    *("xlsx", "xlsm", "xlsb", "xls", "ods", "numbers", "docx", "pdf", "html", "htm", "md"),
    *("arrow", "arrows", "feather", "ipc", "orc", "avro", "h5", "hdf", "hdf5", "nc", "xml"),
    *("npy", "npz", "pkl", "pickle", "mat", "rds", "rda", "rdata", "dta", "sav", "sas7bdat"),
    *("db", "dbf", "duckdb", "sqlite", "sqlite3", "sql", "yaml", "yml", "arff", "xpt"),
    *("zip", "zst", "zstd", "lz4", "lzma", "br", "snappy", "gzip", "z", "7z", "rar", "tar", "tgz"),
)


def writer_for(path: str) -> Writer:
    """A name that promises no format, such as out.txt or /dev/stdout, gets CSV."""
    suffixes = ["", "", *os.path.basename(path).lower().split(".")[1:]]
    if suffixes[-1] in _PARQUET:
        return _write_parquet
    compressor = _COMPRESSORS.get(suffixes[-1])
    suffix = suffixes[-2 if compressor else -1]
    if suffix in (*_OTHER_FORMATS, *_PARQUET, *_COMPRESSORS):
        promised = f".{suffix}.{suffixes[-1]}" if compressor else f".{suffix}"
        raise UsageError(
            f"--output cannot write {promised} files. End the name in .parquet, or in .csv, .tsv, "
            ".json or .jsonl, which .gz, .bz2 or .xz may follow"
        )
    write = _TEXT_FORMATS.get(suffix, write_csv)
    if compressor is None:
        return write

    def write_compressed(frames: Frames, stream: IO[bytes]) -> None:
        with compressor(stream) as packed:
            write(frames, packed)

    return write_compressed
