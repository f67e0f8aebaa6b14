"""What a user can say about the format of a file, and the reader's limits."""

from __future__ import annotations

import codecs
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import TypedDict

from pacbayes._data.columns import DATE_ORDERS
from pacbayes._data.errors import TableError, quoted

Progress = Callable[[int, int | None], None]
MAX_LINE_BYTES = 16 << 20
MAX_FILE_COLUMNS = 100_000

WHITESPACE = " "
_SEPARATOR_NAMES = {
    "tab": "\t",
    "\\t": "\t",
    "whitespace": WHITESPACE,
    "space": WHITESPACE,
    "comma": ",",
    "semicolon": ";",
}


class FormatOptions(TypedDict, total=False):
    """The keyword arguments that describe a file."""

    separator: str | None
    decimal: str | None
    header: bool | None
    skip_lines: Iterable[int]
    text_encoding: str | None
    date_order: str | None
    missing: str | Iterable[object]
    sheet: str | int | None


@dataclass(frozen=True)
class Habits:
    """What a model's own files were like, as a whole. New files are expected to be the same."""

    missing: tuple[str, ...] = ()
    separator: str | None = None
    text_encoding: str | None = None  # one that was given, and that a file cannot show
    has_header: bool | None = None

    def join(self, other: Habits) -> Habits:
        """Keep every missing spelling; for the rest, the first that is known."""
        return Habits(
            tuple(dict.fromkeys(self.missing + other.missing)),
            self.separator or other.separator,
            self.text_encoding or other.text_encoding,
            other.has_header if self.has_header is None else self.has_header,
        )

    @classmethod
    def from_state(cls, state: object) -> Habits:
        """Restore saved habits, which are checked as a user's options are."""
        match state:
            case None:
                return cls()
            case {
                "missing": [*missing],
                "separator": str() | None as separator,
                "text_encoding": str() | None as codec,
                "has_header": bool() | None as has_header,
            } if all(isinstance(spelling, str) for spelling in missing):
                return cls(tuple(missing), _separator(separator), _codec(codec), has_header)
        raise ValueError("the saved format of the files is damaged")


@dataclass(frozen=True)
class Format:
    """Checked format options. None means detect."""

    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None
    skip_lines: frozenset[int] = frozenset()
    text_encoding: str | None = None
    date_order: str | None = None
    missing: tuple[str, ...] = ()
    sheet: str | int | None = None
    keeps_empty_rows: bool = False  # so that predictions line up with their rows
    habits: Habits = Habits()

    def following(self, habits: Habits) -> Format:
        """Add what a model knows of its own files."""
        missing = tuple(dict.fromkeys(habits.missing + self.missing))
        if self.text_encoding:
            habits = replace(habits, text_encoding=None)
        return replace(self, missing=missing, habits=habits)

    def as_habits(self, separator: str | None, *, has_header: bool) -> Habits:
        """Return what a model should remember of a file that was read with these options."""
        codec = None if (self.text_encoding or "").startswith("utf") else self.text_encoding
        return self.habits.join(Habits(self.missing, separator, codec, has_header))

    @classmethod
    def checked(cls, options: FormatOptions) -> Format:
        """Validate the options as a user gave them."""
        for unknown in options.keys() - FormatOptions.__optional_keys__:
            raise TypeError(f"unexpected keyword argument {unknown!r}")
        _check_choice("decimal", options.get("decimal"), (".", ","))
        _check_choice("header", options.get("header"), (True, False))
        _check_choice("date_order", options.get("date_order"), DATE_ORDERS)
        missing = options.get("missing", ())
        spellings = [missing] if isinstance(missing, str | int | float) else missing
        return cls(
            separator=_separator(options.get("separator")),
            decimal=options.get("decimal"),
            header=options.get("header"),
            skip_lines=_line_numbers(options.get("skip_lines", ())),
            text_encoding=_codec(options.get("text_encoding")),
            date_order=options.get("date_order"),
            missing=tuple(str(spelling).strip() for spelling in spellings),
            sheet=options.get("sheet"),
        )


def _check_choice(option: str, value: object, choices: tuple[object, ...]) -> None:
    if value is not None and value not in choices:
        allowed = " or ".join(repr(choice) for choice in choices)
        raise TableError(f"`{option}` must be {allowed}, not {value!r}")


def _separator(given: str | None) -> str | None:
    if given is None:
        return None
    separator = _SEPARATOR_NAMES.get(given, given)
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n':
        raise TableError(
            f"`separator` must be one ASCII character, 'tab' or 'whitespace', not {quoted(given)}"
        )
    return separator


def _line_numbers(given: Iterable[int]) -> frozenset[int]:
    if isinstance(given, Iterable):
        lines = frozenset(given)
        if all(hasattr(line, "__index__") and line >= 1 for line in lines):
            return lines
    raise TableError(f"`skip_lines` must list line numbers, counted from 1, not {given!r}")


def _codec(name: str | None) -> str | None:
    if name is None:
        return None
    try:
        "a".encode(name)
    except LookupError:
        raise TableError(f"`text_encoding` {quoted(name)} is not a known text encoding") from None
    return codecs.lookup(name).name
