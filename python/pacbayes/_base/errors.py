"""The package's exceptions and warnings."""

import os
import re
import sys
import warnings
from collections.abc import Callable, Sequence
from types import FrameType, TracebackType

FEWEST_DIGITS = 6  # below which a result comes with a PrecisionWarning
_MOST_COLUMNS_SHOWN = 12
# A message names an option as Python does: `drop`, noise_variance or precision='extended'.
_OPTION_OR_QUOTE = re.compile(
    r"""
      (?<!\w) (?: '(?:[^'\\]|\\.)*' | "(?:[^"\\]|\\.)*" )  # the user's own text
    | `(?P<marked>\w+)`
    | (?<![\w./,=-]) (?<!`[ ])  # neither within a path, nor the value of a marked option
      (?: (?P<set>\w+)=['"](?P<value>[\w-]+)['"] | (?P<bare>[a-z]+_\w+) (?![\w/-]|\.\w) )
    """,
    re.VERBOSE,
)


class NumericalError(ArithmeticError):
    """The input was valid, but the arithmetic broke down.

    Examples
    --------
    >>> import pacbayes as pb
    >>> copies, y = [[1, 1], [2, 2], [3, 3], [4, 4]], [0, 1, 0, 1]
    >>> try:
    ...     pb.BayesianLogisticClassifier(prior_variance=1e30).fit(copies, y)
    ... except pb.NumericalError:
    ...     print("the prior is too weak to tell the columns apart")
    the prior is too weak to tell the columns apart
    """


class PrecisionWarning(UserWarning):
    """A result has few correct digits. The message gives the remedy.

    Examples
    --------
    >>> import warnings, numpy as np, pacbayes as pb
    >>> x = np.linspace(0, 6, 500)
    >>> model = pb.BayesianRegressor(prior_variance=np.inf, precision="double")
    >>> with warnings.catch_warnings(record=True, action="always") as caught:
    ...     model = model.fit(x[:, None] ** np.arange(1, 9), np.sin(9 * x))
    >>> caught[0].category is pb.PrecisionWarning
    True
    """


class BoundaryWarning(UserWarning):
    """The evidence is greatest at zero noise, so the fit is a limiting model.

    Examples
    --------
    >>> import warnings, pacbayes as pb
    >>> with warnings.catch_warnings(action="ignore", category=pb.BoundaryWarning):
    ...     pb.BayesianRegressor().fit([[1], [2], [3]], [2, 4, 6]).boundary_
    'no_noise'
    """


class NoFeaturesError(ValueError):
    """There is no column to predict from."""


class LocatedError(ValueError):
    """Bad input at a known row (counted from 0) or columns of an argument."""

    def __init__(
        self, problem: str, array: str, row: int | None, columns: Sequence[int | str]
    ) -> None:
        super().__init__(problem, array, row, columns)

    def __str__(self) -> str:
        return self.placed(
            lambda array, row, columns: (array if row is None else f"{array}, row {row}", columns)
        )

    def placed(self, words: Callable[..., tuple[str, Sequence[int | str]]]) -> str:
        """The message. From the array, row and columns, `words` gives a place and what to list."""
        problem, *position = self.args
        place, columns = words(*position)
        if columns:
            shown = ", ".join(repr(column) for column in columns[:_MOST_COLUMNS_SHOWN])
            if len(columns) > _MOST_COLUMNS_SHOWN:
                shown += f" and {len(columns) - _MOST_COLUMNS_SHOWN} more"
            place += f", column{'s' if len(columns) > 1 else ''} {shown}"
        return f"{place}: {problem}"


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


def respelled(message: str, spell: Callable[[str, str | None], str | None]) -> str:
    """Spell a message's options as a front end does. Quoted text, such as a column's name, stays.

    `spell` takes a keyword and its value, and returns None for a keyword that it does not know.
    """

    def spelling(found: re.Match[str]) -> str:
        keyword = found["marked"] or found["set"] or found["bare"]
        return (keyword and spell(keyword, found["value"])) or found[0]

    return _OPTION_OR_QUOTE.sub(spelling, message)


def as_flag(keyword: str) -> str:
    return "--" + keyword.replace("_", "-")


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
