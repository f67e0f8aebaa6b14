"""The reverse question: the smallest tolerance that can be certified at a given miss rate."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pacbayes._certify.losses import Loss, Miss
from pacbayes._certify.study import Fit, Study

# Base-2 logarithms of the multiples of the guess: 4% apart where the answer is likely to be.
_OCTAVES = np.concatenate([[-2, -1, -0.5], np.arange(-4, 18) / 16, [1.25, 1.5, 1.75, 2, 3, 4, 6]])


def guess(study: Study) -> float:
    """The tolerance that was given, or else the one that the rows set aside suggest."""
    loss, miss_rate, y = study.loss, study.plan.miss_rate, study.aside.rows.y
    assert isinstance(loss, Miss)
    if miss_rate is None or len(y) == 0:
        return loss.tolerance or 1.0
    errors = loss.errors(study.pilot_predictions, y)
    quantile = max(np.quantile(errors, 1 - miss_rate), 1e-12 * np.abs(y).max())
    return float(np.clip(quantile or errors.max() or 1.0, 1e-140, 1e140))


def settle(study: Study, certify: Callable[[Loss, float], Fit]) -> Fit:
    """Call certify(loss, delta) for the study's loss, searching if it asks for a miss rate.

    The certificates of the whole grid hold at once, so whichever one the bisection ends on holds.
    """
    plan = study.plan
    if plan.miss_rate is None:
        return certify(study.loss, plan.delta)
    grid = [float(f"{value:.3g}") for value in guess(study) * 2.0**_OCTAVES]
    low, high, best = 0, len(grid), None
    while True:
        middle = (low + high) // 2
        fit = certify(replace(study.loss, tolerance=grid[middle]), plan.delta / len(grid))
        if fit.certificate.bound <= plan.miss_rate:
            high, best = middle, fit
        else:
            low = middle + 1
        if low == high:
            return study.uncertified(fit.predictor) if best is None else best
