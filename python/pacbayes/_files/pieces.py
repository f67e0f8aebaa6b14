"""What every kind of input gives: names, and pieces of rows that can be parsed anywhere."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Set
from dataclasses import dataclass, field

import polars as pl

from pacbayes._files.names import Header


@dataclass
class Cells:
    """The columns of a piece, by position."""

    columns: Mapping[int, pl.Series]
    n_rows: int
    # Words for a row's place and a hint about it. None if a slower reading should be tried first.
    locate: Callable[[int], tuple[str, str]] | None = None
    notes: list[str] = field(default_factory=list)


class Piece(ABC):
    """Consecutive rows that are not yet parsed. It pickles."""

    @abstractmethod
    def readings(self, numeric: Set[int], used: Set[int] | None = None) -> Iterator[Cells]:
        """Yield the cells, each time read more carefully; the last reading can locate a row.

        The columns at the `numeric` positions may come as floats instead of text, and those that
        are not `used` may be left out.
        """

    def led_by_values(self, missing: tuple[str, ...]) -> Piece:
        """Return the piece as it reads if its first column holds no text but `missing`."""
        return self


class TableFile(ABC):
    """An opened input."""

    name: str
    header: Header
    notes: list[str]
    rereadable = True
    # Whether 1.234 may mean a thousand and more, and whether 1,5 elsewhere would suggest so.
    doubts_points = False
    has_locale = False
    # The columns of text that the reader has printed itself, with points, from other objects.
    printed: Set[int] = frozenset()

    @property
    def own(self) -> TableFile:
        """The file without the columns that its folders add."""
        return self

    @abstractmethod
    def pieces(self) -> Iterator[tuple[Piece, int]]:
        """Yield each piece, with the number of the file's bytes that have been read."""

    @abstractmethod
    def samples(self) -> Iterator[tuple[Piece, bool]]:
        """Yield pieces without using them up, each with whether it is the last. At least one."""
