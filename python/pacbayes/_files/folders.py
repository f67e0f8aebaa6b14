"""Tables saved as folders of files, where a folder's name such as shop=a is a column."""

from __future__ import annotations

import dataclasses
import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence, Set
from pathlib import Path
from urllib.parse import parse_qsl

import polars as pl

from pacbayes._data.errors import TableError, listed
from pacbayes._files.names import Header, folded
from pacbayes._files.pieces import Cells, Piece, TableFile

# What Spark, Hive and Dask leave beside the rows.
MARKER = re.compile(r"_SUCCESS|_(common_)?metadata|_(started|committed)_\d+")
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def files_in(folder: Path) -> list[Path]:
    """List a folder that holds one table: Parquet files, or subfolders named key=value."""
    if files := _files_below(folder):
        return files
    raise TableError(f"{folder} is a folder that holds no files")


def _files_below(folder: Path) -> list[Path]:
    if (folder / "_delta_log").exists():
        raise TableError(
            f"{folder} is a Delta table, whose files may hold deleted rows. Export it as Parquet"
        )
    files = []
    for path in sorted(folder.iterdir()):
        if path.is_dir() and "=" in path.name:
            files += _files_below(path)
        elif path.name.startswith(("_", ".")):
            continue
        elif path.is_file() and (path.suffix in (".parquet", ".pq") or "=" in folder.name):
            files.append(path)
        else:
            example = folder / ("*.parquet" if any(folder.glob("*.parquet")) else "*.csv")
            raise TableError(f"{folder} is a folder. Name its files, as in '{example}'")
    return files


def _keys(path: object) -> dict[str, str]:
    if not isinstance(path, str | os.PathLike):
        return {}
    path = Path(path)
    text = (path if path.is_dir() else path.parent).as_posix()
    pairs = parse_qsl(text.replace("+", "%2B"), separator="/")  # a plus is not a space here
    return {key: "" if value == _NO_VALUE else value for key, value in pairs if key}


class Partitions:
    """The keys in the paths of a table's files."""

    def __init__(self, given: object, sources: Sequence[object], wanted: Collection[str]) -> None:
        self._keys = [_keys(source) for source in sources]
        arguments = given if isinstance(given, list | tuple) else [given]
        typed = {pair for argument in arguments for pair in _keys(argument).items()}
        found = {pair for keys in self._keys for pair in keys.items()}
        asked = {folded(name) for name in wanted}
        self._values: dict[str, list[str]] = {}
        for key in {key for key, _ in found}:
            values = sorted(value for name, value in found if name == key)
            varies = len(values) > 1 and all(key in keys for keys in self._keys)
            # In run=3/sales.csv, the folder says only where the file is kept.
            if varies or folded(key) in asked or any((key, v) not in typed for v in values):
                self._values[key] = values

    def extended(self, file: TableFile, index: int) -> TableFile:
        """Give the file at an index the keys that it lacks as columns."""
        keys = {
            key: value
            for key, value in self._keys[index].items()
            if key in self._values and file.header.find(key) is None
        }
        if keys and not file.header.in_file:
            file.notes.append(f"files with no header take no {listed(keys)} from their folders")
            return file
        return _KeyedFile(file, keys, self._values) if keys else file


class _KeyedHeader(Header):
    def __init__(self, own: Header, keys: Collection[str]) -> None:
        super().__init__([*own.names, *keys], own.where)
        self.unnamed, self.index, self.first_of = own.unnamed, own.index, own.first_of
        self._own = own

    def position(self, column: str | int, option: str) -> int:
        """Count from the end of the file's own columns, so that -1 is never a key."""
        if re.fullmatch(r"-\d+", str(column)):
            return self._own.position(column, option)
        return super().position(column, option)


@dataclasses.dataclass(frozen=True)
class _KeyedPiece(Piece):
    piece: Piece
    # By position: the key's value, or in a sample the values that decide its kind.
    keys: Mapping[int, str | list[str]]

    def led_by_values(self, missing: tuple[str, ...]) -> Piece:
        return _KeyedPiece(self.piece.led_by_values(missing), self.keys)

    def readings(self, numeric: Set[int], used: Set[int] | None = None) -> Iterator[Cells]:
        added = self.keys.keys()
        for cells in self.piece.readings(numeric - added, None if used is None else used - added):
            keys = {
                position: pl.repeat(value or None, cells.n_rows, dtype=pl.String, eager=True)
                if isinstance(value, str)
                else pl.Series(value, dtype=pl.String)
                for position, value in self.keys.items()
            }
            yield dataclasses.replace(cells, columns={**cells.columns, **keys})


class _KeyedFile(TableFile):
    def __init__(
        self, file: TableFile, keys: Mapping[str, str], values: Mapping[str, list[str]]
    ) -> None:
        self.name, self.notes, self.rereadable = file.name, file.notes, file.rereadable
        self.doubts_points, self.has_locale = file.doubts_points, file.has_locale
        self.header = _KeyedHeader(file.header, keys)
        self._file = file
        width = len(file.header.names)
        self._keys = dict(enumerate(keys.values(), width))
        # Each value comes twice, since a key is never an id however many values it has.
        self._samples = {i: 2 * values[key] for i, key in enumerate(keys, width)}

    @property
    def own(self) -> TableFile:
        return self._file

    def pieces(self) -> Iterator[tuple[Piece, int]]:
        return ((_KeyedPiece(piece, self._keys), done) for piece, done in self._file.pieces())

    def samples(self) -> Iterator[tuple[Piece, bool]]:
        return ((_KeyedPiece(piece, self._samples), last) for piece, last in self._file.samples())
