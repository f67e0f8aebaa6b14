"""Errors of the table reader, and the wording that they share."""

from __future__ import annotations

from collections.abc import Iterable

from pacbayes._base.errors import as_flag, respelled

_LONGEST_QUOTE = 60
_LONGEST_LIST = 12


class TableError(ValueError):
    """A table cannot be read as asked. The message names the place, the cause and the remedy."""

    def for_command_line(self) -> str:
        """Return the message with options spelled as flags."""
        message = str(self)
        return respelled(message, lambda name, _: as_flag(name) if f"`{name}`" in message else None)


class TableWarning(UserWarning):
    """Rows of a table were dropped, or something about it was guessed."""


class Caution(str):
    """A note that may change an answer, so that even `transform` and `predict` warn of it."""

    __slots__ = ()


class CellError(Exception):
    """A bad cell, raised where only its row within a piece is known."""

    def __init__(self, row: int, reason: str, *, is_text: bool = False) -> None:
        super().__init__(row, reason)
        self.is_text = is_text  # words where a value belongs, so perhaps not a row of data
        self.row = row
        self.reason = reason


def quoted(text: object) -> str:
    """Quote a user's text: shortened, and with control characters made visible."""
    whole = str(text)
    return repr(whole if len(whole) <= _LONGEST_QUOTE else whole[:_LONGEST_QUOTE] + "...")


def listed(texts: Iterable[object]) -> str:
    """Quote the first few of some texts."""
    items = list(texts)
    shown = ", ".join(quoted(item) for item in items[:_LONGEST_LIST])
    left = len(items) - _LONGEST_LIST
    return f"{shown} and {left} more" if left > 0 else shown
