"""Prints few digits, rounded so that the printed claim follows from the exact one."""

from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal


def rounded_up(value: float | Decimal, digits: int = 3) -> str:
    return _printed(value, digits, ROUND_CEILING)


def percent_rounded_up(rate: float, digits: int = 3) -> str:
    return f"{rounded_up(100 * Decimal(str(rate)), digits)}%"


def complement_rounded_down(rate: float) -> str:
    """1 - rate as a percentage."""
    return _complement(rate, 3)


def confidence(delta: float) -> str:
    return _complement(delta, 12)


def _complement(rate: float, digits: int) -> str:
    rest = Context(rounding=ROUND_FLOOR).fma(-100, Decimal(str(rate)), 100)
    return f"{_printed(rest.copy_abs(), digits, ROUND_FLOOR)}%"


def _printed(value: float | Decimal, digits: int, rounding: str) -> str:
    rounded = Context(prec=digits, rounding=rounding).normalize(Decimal(str(value)))
    return f"{rounded:f}" if -5 <= rounded.adjusted() < 12 else f"{rounded:e}"
