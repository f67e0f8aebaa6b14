"""What a model says of some rows, beside their targets."""

from collections.abc import Callable
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pacbayes._base.arrays import Columns, FloatArray
from pacbayes._core import diagnostics as core

LACKING = np.empty(0)


class Numbers(NamedTuple):
    """A value for each row. A prediction is NaN if the row was left out and is then unknown."""

    y: FloatArray
    predictions: FloatArray
    scores: FloatArray  # the predictions on the scale that was fitted, such as that of log(y)
    residuals: FloatArray  # on that scale, in the model's own standard deviations if it has any
    lower: FloatArray = LACKING
    upper: FloatArray = LACKING
    log_losses: FloatArray = LACKING

    @classmethod
    def plain(cls, y: FloatArray, predictions: FloatArray, *interval: FloatArray) -> "Numbers":
        return cls(y, predictions, predictions, y - predictions, *interval)


class Classes(NamedTuple):
    """Codes of classes and, if the model gives them, a column of probabilities for each."""

    y: NDArray[np.intp]
    predictions: NDArray[np.intp]
    probabilities: FloatArray = LACKING


class Gaussian(NamedTuple):
    """A normal distribution for each row's `response`, which is y on the scale that was fitted."""

    response: FloatArray
    means: FloatArray
    variances: FloatArray  # of the regression function
    noise: float
    temperature: float = 1.0  # how many times the fit counted each row
    inverse: Callable[[FloatArray], FloatArray] | None = None  # from the response to y

    def answers(self, y: FloatArray, lower: FloatArray, upper: FloatArray) -> Numbers:
        """With the model's own intervals."""
        errors, spreads, log_losses = self._errors(())
        standardised = errors / spreads if self.noise > 0 else errors
        predictions, log_losses = self._in_units(self.means), log_losses + self._log_slopes()
        return Numbers(y, predictions, self.means, standardised, lower, upper, log_losses)

    def left_out(self, y: FloatArray, weights: NDArray[Any] | None, level: float) -> Numbers:
        """For rows of the fit: the answers of the fit without each, at the same variances."""
        errors, spreads, log_losses = self._errors(self._pulls(weights))
        means, half = self.response - errors, -NormalDist().inv_cdf((1 - level) / 2) * spreads
        predictions, lower, upper = map(self._in_units, (means, means - half, means + half))
        log_losses = log_losses + self._log_slopes()
        return Numbers(y, predictions, self.means, errors / spreads, lower, upper, log_losses)

    def cost_of_leaving_out(self, weights: NDArray[Any] | None) -> FloatArray:
        """How much larger each row's squared error is, on the scale that was fitted."""
        costs: FloatArray = self._errors(self._pulls(weights))[0] ** 2 - self._errors(())[0] ** 2
        return costs

    def _pulls(self, weights: NDArray[Any] | None) -> FloatArray:
        counts = np.ones(len(self.means)) if weights is None else weights.astype(np.float64)
        return counts * self.temperature / self.noise

    def _errors(self, pulls: Any) -> FloatArray:
        return core.normal_errors(self.response - self.means, self.variances, self.noise, pulls)

    def _in_units(self, values: FloatArray) -> FloatArray:
        return values if self.inverse is None else self.inverse(values)

    def _log_slopes(self) -> FloatArray | float:
        """These turn the density of the response into that of y, so that log losses compare."""
        if self.inverse is None:
            return 0.0
        step = 1e-6 * (np.abs(self.response) + np.sqrt(self.noise))
        below, at, above = (self.inverse(self.response + k * step) for k in (-1, 0, 1))
        slopes: FloatArray = np.log(np.where(below < at, (above - below) / (2 * step), np.nan))
        return slopes


def numeric_columns(X: Columns, most: int = 100) -> dict[str, NDArray[Any]]:
    """The first columns that are held as numbers, by name."""
    found: dict[str, NDArray[Any]] = {}
    start = 0
    for block in X.side_by_side:
        if isinstance(block, np.ndarray):
            columns = np.atleast_2d(block.T)[: most - len(found)]
            found |= {X.names[j] if X.names else f"x{j}": x for j, x in enumerate(columns, start)}
        start += block.shape[1] if len(block.shape) > 1 else 1
    return found
