"""The reverse question: the smallest tolerance that can be certified at a given miss rate."""

from collections.abc import Callable

import numpy as np

from pacbayes._arrays import FloatArray
from pacbayes._certification.study import Fit, Study

# Base-2 logarithms of the multiples of the guess: 4% apart where the answer is likely to be.
_OCTAVES = np.concatenate([[-2, -1, -0.5], np.arange(-4, 18) / 16, [1.25, 1.5, 1.75, 2, 3, 4, 6]])
_DECADES_EACH_WAY = 6


def guess(study: Study) -> float:
    """The tolerance that was given, or else the one that the rows set aside suggest."""
    if study.task.miss_rate is None:
        return study.task.tolerance or study.task.width
    errors = study.pilot_errors
    if len(errors) == 0:
        return 1.0
    rounding = 1e-12 * np.abs(study.rows_aside.y).max()
    quantile = max(np.quantile(errors, 1 - study.task.miss_rate), rounding)
    return float(np.clip(quantile or errors.max() or 1.0, 1e-140, 1e140))


def paid_grid(study: Study) -> list[float]:
    """The tolerances to try when each one costs its share of delta."""
    if study.task.tolerance is not None:
        return [study.task.tolerance]
    return [float(f"{value:.3g}") for value in guess(study) * 2.0**_OCTAVES]


def free_grid(study: Study) -> FloatArray:
    """Every number of three digits within a wide margin of the guess."""
    middle = int(np.floor(np.log10(guess(study)))) - 2
    exponents = middle + np.arange(-_DECADES_EACH_WAY, _DECADES_EACH_WAY + 1)[:, None]
    digits, powers = np.arange(100.0, 1000.0), 10.0 ** np.abs(exponents)
    # Dividing by an exact power gives the double nearest to the decimal; multiplying may not.
    return np.where(exponents < 0, digits / powers, digits * powers).ravel()


def settle(study: Study, certify: Callable[[float | None, float], Fit]) -> Fit:
    """Call certify(tolerance, delta) for the task's loss, searching if it asks for a miss rate.

    The certificates of the whole grid hold at once, so whichever one the bisection ends on holds.
    """
    task = study.task
    if task.miss_rate is None:
        return certify(task.tolerance, task.own_delta)
    grid = paid_grid(study)
    low, high, best = 0, len(grid), None
    while True:
        middle = (low + high) // 2
        fit = certify(grid[middle], task.own_delta / len(grid))
        if fit.certificate.bound <= task.miss_rate:
            high, best = middle, fit
        else:
            low = middle + 1
        if low == high:
            return study.uncertified(fit.predictor) if best is None else best
