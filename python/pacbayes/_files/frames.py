"""Inputs whose columns already have types: Parquet files and data frames."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from pacbayes._data.errors import TableError, quoted
from pacbayes._data.sources import is_dask
from pacbayes._files.names import Header
from pacbayes._files.pieces import Cells, Piece, TableFile
from pacbayes._files.typed import plain

PIECE_CELLS = 2 << 20
# What pandas and Dask call an index that has no name when they write it.
_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")
_POLARS_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError)
# Without this, one column at an offset such as +05:30 stops polars from opening its file.
os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")

# A column, or the message that says why it cannot be read. That matters only if it is used.
Loaded = pl.Series | str


def _loaded(load: Callable[[], pl.Series], where: str, name: str, dtype: object) -> Loaded:
    try:
        return plain(load())
    except (*_POLARS_ERRORS, TypeError, ValueError, KeyError) as error:
        return (
            f"{where}, column {quoted(name)} of type {dtype} cannot be read ({_cause(error)}). "
            "Save it again as another type, or leave it out with `drop`"
        )


def _cause(error: BaseException) -> str:
    return str(error).partition("\n")[0]


@dataclass(frozen=True)
class Parquet:
    """A Parquet file, or its bytes, and the types to read its columns as."""

    name: str
    source: Path | bytes
    schema: Mapping[str, pl.DataType] | None = None

    def scan(self) -> pl.LazyFrame:
        """Start a query."""
        return pl.scan_parquet(
            self.source,
            glob=False,
            hive_partitioning=False,
            schema=self.schema,
            cast_options=pl.ScanCastOptions(datetime_cast="nanosecond-downcast"),
        )

    def index(self) -> list[object]:
        """Name the columns in which pandas or Dask wrote a frame's index."""
        try:
            return list(
                json.loads(pl.read_parquet_metadata(self.source)["pandas"])["index_columns"]
            )
        except (*_POLARS_ERRORS, KeyError, TypeError, ValueError):
            return []

    def with_far_dates(self) -> Parquet:
        """Read in microseconds the INT96 timestamps that nanoseconds would clamp to 1677-2262."""
        schema = dict(self.scan().collect_schema())
        fine = [(i, name) for i, name in enumerate(schema) if schema[name] == pl.Datetime("ns")]
        far: dict[str, pl.DataType] = {}
        for position, name in fine:
            coarse = {name: pl.Datetime("us", getattr(schema[name], "time_zone", None))}
            scan = Parquet(self.name, self.source, schema | coarse).scan()
            # A column that cannot be read is reported if it is used.
            with suppress(*_POLARS_ERRORS):
                reach = scan.select(pl.nth(position).to_physical().abs().max()).collect().item()
                far |= coarse if (reach or 0) >= 2**63 // 1000 else {}
        return Parquet(self.name, self.source, schema | far) if far else self

    def load(self, start: int, length: int, used: Set[int] | None) -> dict[int, Loaded]:
        """Read some rows of the columns in use, or of all."""
        if isinstance(self.source, Path) and not self.source.exists():
            raise TableError(f"{self.source} is gone, or the workers of the `scheduler` lack it")
        scan = self.scan().slice(start, length)
        try:
            types = list(scan.collect_schema().items())
        except _POLARS_ERRORS as error:
            raise _damaged(self.name, error) from None
        positions = range(len(types)) if used is None else sorted(used)
        together: dict[int, pl.Series] = {}
        with suppress(*_POLARS_ERRORS):  # reading each column alone finds the ones at fault
            together = dict(zip(positions, scan.select(pl.nth(positions)).collect(), strict=True))

        def column(i: int) -> pl.Series:
            return together[i] if together else scan.select(pl.nth(i)).collect().to_series()

        return {i: _loaded(partial(column, i), self.name, *types[i]) for i in positions}


def _damaged(name: str, error: BaseException) -> TableError:
    return TableError(f"{name} is damaged or cut short: {_cause(error)}")


@dataclass(frozen=True)
class FramePiece(Piece):
    """Rows of a frame, or of a Parquet file."""

    rows: Sequence[Loaded] | Parquet
    start: int
    length: int
    name: str

    def readings(self, numeric: Set[int], used: Set[int] | None = None) -> Iterator[Cells]:
        if isinstance(self.rows, Parquet):
            loaded = self.rows.load(self.start, self.length, used)
        else:
            loaded = dict(enumerate(self.rows))
        columns = {}
        for position, cells in loaded.items():
            if isinstance(cells, str) and position in (used or ()):
                raise TableError(cells)
            # Samples are taken before any column is chosen, so there the fault has to wait.
            columns[position] = pl.Series(dtype=pl.Float64) if isinstance(cells, str) else cells
        yield Cells(
            columns, self.length, lambda row: (f"{self.name}, row {self.start + row + 1}", "")
        )


class FrameFile(TableFile):
    """A Parquet file or a data frame."""

    def __init__(
        self, name: str, rows: list[Loaded] | Parquet, names: list[str], height: int, size: int = 0
    ) -> None:
        self.name, self.header, self.notes = name, Header(names, name), []
        # Such an index keeps its name, by which a saved model may ask for it.
        self.header.unnamed |= {i for i, label in enumerate(names) if _INDEX.fullmatch(label)}
        self._rows, self._height, self._size = rows, height, size

    @classmethod
    def of_parquet(cls, name: str, source: Path | bytes) -> FrameFile:
        """Open a Parquet file, or the bytes of one."""
        try:
            file = Parquet(name, source if isinstance(source, bytes) else source.resolve())
            scan = file.scan()
            names, height = scan.collect_schema().names(), scan.select(pl.len()).collect().item()
            file, index = file.with_far_dates(), file.index()
        except _POLARS_ERRORS as error:
            raise _damaged(name, error) from None
        if isinstance(source, bytes):
            opened = cls(name, list(file.load(0, height, None).values()), names, height)
        else:
            opened = cls(name, file, names, height, source.stat().st_size)
        opened.header.index = {i for i, label in enumerate(names) if label in index}
        return opened

    @classmethod
    def of_frame(cls, frame: Any) -> FrameFile:
        """Wrap a polars or pandas frame, or an Arrow table."""
        if is_dask(frame):
            raise TypeError("pass a Dask collection to fit itself, or read files with scheduler=")
        printed: set[int] = set()
        if hasattr(frame, "iloc") and hasattr(frame, "columns"):
            parts = [(str(n), c.dtype, partial(_from_pandas, c)) for n, c in frame.items()]
            printed = {i for i, (_, c) in enumerate(frame.items()) if not _is_text(c)}
        elif hasattr(frame, "column_names") and hasattr(frame, "__arrow_c_stream__"):
            pairs = zip(frame.column_names, frame.columns, strict=True)
            parts = [(n, c.type, partial(pl.Series, c)) for n, c in pairs]
        elif hasattr(frame, "__arrow_c_stream__"):
            frame = pl.DataFrame(frame)
            parts = [(c.name, c.dtype, partial(pl.Series.clone, c)) for c in frame]
        else:
            raise TypeError(
                f"expected a path, a binary file or a data frame; got {type(frame).__name__}"
            )
        columns = [_loaded(load, "the data frame", name, dtype) for name, dtype, load in parts]
        file = cls("the data frame", columns, [name for name, _, _ in parts], len(frame))
        file.printed = printed
        return file

    def _pieces(self, n_cells: int) -> Iterator[FramePiece]:
        step = max(1, n_cells // max(1, len(self.header.names)))
        for start in range(0, max(1, self._height), step):
            rows = self._rows
            if not isinstance(rows, Parquet):
                rows = [c if isinstance(c, str) else c.slice(start, step) for c in rows]
            yield FramePiece(rows, start, min(step, self._height - start), self.name)

    def pieces(self) -> Iterator[tuple[Piece, int]]:
        for piece in self._pieces(PIECE_CELLS):
            yield piece, self._size * (piece.start + piece.length) // max(1, self._height)

    def samples(self) -> Iterator[tuple[Piece, bool]]:
        for piece in self._pieces(max(PIECE_CELLS // 4, 1)):
            yield piece, piece.start + piece.length == self._height


def _is_text(series: Any) -> bool:
    from pandas.api.types import infer_dtype

    values = series.cat.categories if str(series.dtype) == "category" else series
    return bool(infer_dtype(values) == "string")


def _from_pandas(series: Any) -> pl.Series:
    """Convert a column without pyarrow, which pandas does not require."""
    kind = series.dtype.kind
    if isinstance(series.dtype, np.dtype) and kind in "biuf":
        return pl.Series(series.to_numpy())
    if kind == "f":
        return pl.Series(series.to_numpy(dtype=np.float64, na_value=np.nan))
    if kind in "Mm" and not str(series.dtype).endswith("[pyarrow]"):
        unit = "datetime64[us]" if kind == "M" else "timedelta64[us]"
        return pl.Series(series.to_numpy(dtype=unit))
    values = series.astype(str).to_numpy(dtype=object, copy=True)
    values[series.isna().to_numpy()] = None
    text = pl.Series(values.tolist(), dtype=pl.String)
    return text.cast(pl.Categorical) if str(series.dtype) == "category" else text
