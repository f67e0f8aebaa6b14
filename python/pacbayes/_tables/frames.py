"""Inputs whose columns already have types: Parquet files and data frames."""

from __future__ import annotations

from collections.abc import Iterator, Set
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from pacbayes._sources import is_dask
from pacbayes._tables.errors import TableError
from pacbayes._tables.names import Header
from pacbayes._tables.pieces import Cells, Piece, TableFile

PIECE_CELLS = 2 << 20


@dataclass(frozen=True)
class FramePiece(Piece):
    """Rows of a frame, or of the Parquet file at a path."""

    rows: pl.DataFrame | Path
    start: int
    length: int
    name: str

    def readings(self, numeric: Set[int], used: Set[int] | None = None) -> Iterator[Cells]:
        if isinstance(self.rows, Path):
            columns = self._load(self.rows, used)
        else:
            columns = dict(enumerate(self.rows))
        yield Cells(
            columns, self.length, lambda row: (f"{self.name}, row {self.start + row + 1}", "")
        )

    def _load(self, path: Path, used: Set[int] | None) -> dict[int, pl.Series]:
        try:
            scan = _scan(path).slice(self.start, self.length)
            if not used:
                return dict(enumerate(scan.collect()))
            return dict(zip(sorted(used), scan.select(pl.nth(sorted(used))).collect(), strict=True))
        except FileNotFoundError:
            raise TableError(f"{path} is gone, or the workers of the `scheduler` lack it") from None
        except _ENGINE_ERRORS as error:
            raise _damaged(self.name, error) from None


_ENGINE_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError)


def _scan(path: Path) -> pl.LazyFrame:
    return pl.scan_parquet(path, glob=False, hive_partitioning=False)


def _damaged(name: str, error: BaseException) -> TableError:
    return TableError(f"{name} is damaged or cut short: {str(error).partition(chr(10))[0]}")


class FrameFile(TableFile):
    """A Parquet file or a data frame."""

    def __init__(
        self, name: str, rows: pl.DataFrame | Path, names: list[str], height: int, size: int = 0
    ) -> None:
        self.name, self.header, self.notes = name, Header(names, name), []
        self._rows, self._height, self._size = rows, height, size

    @classmethod
    def of_parquet(cls, name: str, source: Path | bytes) -> FrameFile:
        """Open a Parquet file, or the bytes of one."""
        try:
            if isinstance(source, bytes):
                frame = pl.read_parquet(source)
                return cls(name, frame, frame.columns, frame.height)
            scan = _scan(source.resolve())
            names, height = scan.collect_schema().names(), scan.select(pl.len()).collect().item()
        except _ENGINE_ERRORS as error:
            raise _damaged(name, error) from None
        return cls(name, source.resolve(), names, height, source.stat().st_size)

    @classmethod
    def of_frame(cls, frame: Any) -> FrameFile:
        """Wrap a polars or pandas frame, or an Arrow table."""
        if is_dask(frame):
            raise TypeError("pass a Dask collection to fit itself, or read files with scheduler=")
        if hasattr(frame, "iloc") and hasattr(frame, "columns"):
            names = [str(label) for label in frame.columns]
            columns = {str(i): _from_pandas(series) for i, (_, series) in enumerate(frame.items())}
            file = cls("the data frame", pl.DataFrame(columns), names, len(frame))
            file.printed = {
                i for i, (_, series) in enumerate(frame.items()) if not _is_text(series)
            }
            return file
        if not hasattr(frame, "__arrow_c_stream__"):
            raise TypeError(
                f"expected a path, a binary file or a data frame; got {type(frame).__name__}"
            )
        rows = pl.DataFrame(frame)
        return cls("the data frame", rows, rows.columns, rows.height)

    def _pieces(self, n_cells: int) -> Iterator[FramePiece]:
        step = max(1, n_cells // max(1, len(self.header.names)))
        for start in range(0, max(1, self._height), step):
            rows = self._rows if isinstance(self._rows, Path) else self._rows.slice(start, step)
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
