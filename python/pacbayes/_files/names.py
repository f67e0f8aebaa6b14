"""Column names: cleaning them, and finding the one that a user means."""

from __future__ import annotations

import difflib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence

from pacbayes._data.columns import PADDING
from pacbayes._data.errors import TableError, listed, quoted


def tidy_name(name: str) -> str:
    """Return a name with composed accents and single spaces."""
    return " ".join(unicodedata.normalize("NFC", name).strip(PADDING).split())


def folded(name: str) -> str:
    """Return what two spellings of one name have in common."""
    return unicodedata.normalize("NFKC", tidy_name(name)).casefold()


def default_name(position: int) -> str:
    """Name a column that has no name."""
    return f"column_{position + 1}"


class Header:
    """The names of a file's columns."""

    def __init__(self, cells: Sequence[str], where: str, *, in_file: bool = True) -> None:
        self.where = where
        self.in_file = in_file
        tidy = [tidy_name(cell) for cell in cells]
        # pandas writes "Unnamed: 0" when it saves a file whose row labels it had read.
        self.unnamed = {i for i, name in enumerate(tidy) if re.fullmatch(r"(Unnamed: \d+)?", name)}
        self.names = [default_name(i) if i in self.unnamed else name for i, name in enumerate(tidy)]
        self.index: set[int] = set()  # columns that were the index of a saved frame
        # A repeated name becomes "x (2)", so that each column can be asked for.
        self.first_of: dict[int, int] = {}
        earlier: dict[str, list[int]] = defaultdict(list)
        for position, name in enumerate(self.names):
            earlier[name].append(position)
            if len(earlier[name]) > 1:
                self.first_of[position] = earlier[name][0]
                self.names[position] = f"{name} ({len(earlier[name])})"
        self._exact = {name: position for position, name in enumerate(self.names)}
        self._folded: dict[str, list[int]] = defaultdict(list)
        for position, name in enumerate(self.names):
            self._folded[folded(name)].append(position)

    def find(self, name: str) -> int | None:
        """Return the position of a name, forgiving letter case and spaces if that is safe."""
        if name in self._exact:
            return self._exact[name]
        positions = self._folded.get(folded(name), [])
        if len(positions) > 1:
            spellings = listed(self.names[position] for position in positions)
            raise TableError(f"{self.where}: {quoted(name)} could mean any of {spellings}")
        return positions[0] if positions else None

    def position(self, column: str | int, option: str) -> int:
        """Resolve a name, or a position counted from 1 (from the end if negative)."""
        found = self.find(column) if isinstance(column, str) else None
        if found is not None:
            return found
        if re.fullmatch(r"-?[1-9]\d{0,8}", str(column)) and abs(int(column)) <= len(self.names):
            return int(column) - 1 if int(column) > 0 else len(self.names) + int(column)
        raise TableError(
            f"{self.where} has no column {quoted(column)} for `{option}`. {self.help(column)}"
        )

    def help(self, wanted: object) -> str:
        """Say which columns there are."""
        if not self.in_file:
            return (
                f"It seems to have no header, so choose columns by position, from 1 to "
                f"{len(self.names)} (-1 is the last)"
            )
        close = difflib.get_close_matches(str(wanted), self.names, n=1, cutoff=0.75)
        guess = f"Did you mean {quoted(close[0])}? " if close else ""
        return f"{guess}Its columns are {listed(self.names)}"
