"""The package's exceptions and warnings."""

import os
import sys
import warnings
from collections.abc import Sequence
from types import FrameType, TracebackType

FEWEST_DIGITS = 6  # below which a result comes with a PrecisionWarning
_MOST_COLUMNS_SHOWN = 12


class NumericalError(ArithmeticError):
    """The input was valid, but the arithmetic broke down."""


class PrecisionWarning(UserWarning):
    """A result has few correct digits."""


class BoundaryWarning(UserWarning):
    """The evidence is greatest at zero noise, so the fit is a limiting model."""


class LocatedError(ValueError):
    """Bad input at a known row (counted from 0) or columns of an argument."""

    def __init__(
        self, problem: str, array: str, row: int | None, columns: Sequence[int | str]
    ) -> None:
        super().__init__(problem, array, row, columns)

    def __str__(self) -> str:
        problem, array, row, columns = self.args
        place = [array] if row is None else [array, f"row {row}"]
        if columns:
            shown = ", ".join(repr(column) for column in columns[:_MOST_COLUMNS_SHOWN])
            if len(columns) > _MOST_COLUMNS_SHOWN:
                shown += f" and {len(columns) - _MOST_COLUMNS_SHOWN} more"
            place.append(f"column{'s' if len(columns) > 1 else ''} {shown}")
        return f"{', '.join(place)}: {problem}"


class LocatedOverflow(LocatedError, NumericalError):
    """A row's values are finite, but too large to compute with."""


class locate:
    """Within this context, a LocatedError gets X's column names and its batch's first row."""

    def __init__(self, names: Sequence[str] | None = None, offset: int = 0) -> None:
        self._names = names
        self._offset = offset

    def __enter__(self) -> None:
        pass

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if not isinstance(error, LocatedError):
            return
        problem, array, row, columns = error.args
        if array == "X" and self._names is not None:
            columns = [self._names[c] if isinstance(c, int) else c for c in columns]
        error.args = (problem, array, None if row is None else row + self._offset, columns)


def warn_of_shares(weight: float, rows: int) -> None:
    """Warn of weights that were scaled to sum to 1, or to 1 in each of two classes, or to less."""
    if weight < min(2.01, 0.99 * rows):
        warn(
            f"The weights of {rows:,} rows sum to only {weight:.3g}. Weights are counts: a weight "
            "of 3 is the row three times, so this fit has next to no data. Scale them to sum to "
            "the number of rows.",
            UserWarning,
        )


def warn(message: str, category: type[Warning]) -> None:
    """Warn at the first caller outside this package."""
    package = os.path.dirname(os.path.dirname(__file__)) + os.sep
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
