"""The types of the options' values. A bad value is refused before any file is read."""

import csv
import math
import re
from argparse import ArgumentTypeError
from collections.abc import Callable
from decimal import Decimal

_MOST_SKIPPED_LINES = 1_000_000


def _number(wanted: str, accepts: Callable[[float], bool]) -> Callable[[str], float]:
    def parse(text: str) -> float:
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if not accepts(value):
            raise ArgumentTypeError(f"expected {wanted}; got {text.strip()!r}")
        return value

    return parse


finite = _number("a number", math.isfinite)
positive = _number("a positive number", lambda value: 0 < value < math.inf)
positive_or_infinite = _number("a positive number or inf", lambda value: value > 0)
probability = _number("a number between 0 and 1, such as 0.05 or 0.95", lambda value: 0 < value < 1)


class Share(float):
    """A number that was written as a percentage."""


def tolerance(text: str) -> float:
    parse = _number("a positive number, or a percentage such as 10%", lambda x: 0 < x < math.inf)
    number = text.strip().removesuffix("%")
    value = parse(number)
    # In decimal, so that 0.7% is exactly 0.007.
    return value if number == text.strip() else Share(Decimal(repr(value)) / 100)


def whole(least: int, most: int = 2**63 - 1) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not re.fullmatch(r"[0-9]{1,19}", text) or not least <= int(text) <= most:
            limit = f" to {most}" if most < 2**63 - 1 else ""
            raise ArgumentTypeError(f"expected a whole number from {least}{limit}; got {text!r}")
        return int(text)

    return parse


def model_prior(text: str) -> str | float:
    if text in ("uniform", "beta-binomial"):
        return text
    return _number("uniform, beta-binomial or a probability", lambda value: 0 < value < 1)(text)


def names(text: str) -> list[str]:
    """Names between commas, as in a CSV header: one that holds a comma is in double quotes."""
    try:
        found = [name for name in next(csv.reader([text], skipinitialspace=True)) if name]
    except csv.Error:
        found = [text]
    if not found:
        raise ArgumentTypeError("expected one column or more, between commas")
    return found


def interactions(text: str) -> str | int | list[str]:
    if text == "auto":
        return text
    if re.fullmatch(r"[0-9]{1,9}", text):
        return int(text)
    if any(pair.count(":") != 1 for pair in names(text)):
        raise ArgumentTypeError(f"expected auto, a count, or pairs such as a:b,c:d; got {text!r}")
    return names(text)


def line_numbers(text: str) -> list[int]:
    """Numbers and ranges between commas: 1-3,7."""
    lines: list[int] = []
    for part in text.split(","):
        ends = re.fullmatch(r"\s*([0-9]{1,18})(?:-([0-9]{1,18}))?\s*", part)
        if not ends or not 1 <= int(ends[1]) <= int(ends[2] or ends[1]):
            raise ArgumentTypeError(f"expected line numbers from 1, such as 1-3,7; got {text!r}")
        span = range(int(ends[1]), int(ends[2] or ends[1]) + 1)
        if len(lines) + len(span) > _MOST_SKIPPED_LINES:
            raise ArgumentTypeError(f"at most {_MOST_SKIPPED_LINES:,} lines can be skipped")
        lines += span
    return lines
