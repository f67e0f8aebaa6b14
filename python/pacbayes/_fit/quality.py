"""What the sums of its rows say of a linear function's fit, and of its columns' weight in it."""

import math
from collections.abc import Sequence

import numpy as np

from pacbayes._base.arrays import FloatArray
from pacbayes._core.diagnostics import mean_squared_error
from pacbayes._design.design import spans
from pacbayes._diagnostics.checks import Checks
from pacbayes._diagnostics.opening import Quality
from pacbayes._fit.effects import Centring
from pacbayes._tables.statistics import Statistics


def qualities(
    statistics: Statistics, coef: FloatArray, has_intercept: bool, checks: Checks | None
) -> list[Quality]:
    """For each target. The statistics are of the model's own columns."""
    d, deviations = statistics.n_features, statistics._moments()[1]
    names = statistics.feature_names or [f"x{j}" for j in range(d)]
    centring = Centring.of_statistics(statistics)
    # A polynomial's powers cancel each other, so their sizes would say nothing.
    has_powers = statistics._design and statistics._design.polynomial
    return [
        Quality(
            checks,
            (mean_squared_error(statistics._sums, k, line, has_intercept), deviation * deviation),
            {} if has_powers else importances(line, names, deviations[:d], centring),
        )
        for k, (line, deviation) in enumerate(
            zip(np.atleast_2d(coef), deviations[d:].tolist(), strict=True)
        )
    ]


def importances(
    coef: FloatArray, names: Sequence[str], deviations: FloatArray | None, centring: Centring | None
) -> dict[str, float]:
    """The standard deviation over the rows of each column's part. A category is one column."""
    if centring is None:
        if deviations is None or len(deviations) != len(coef):
            return {}
        return dict(zip(names, np.abs(coef * deviations).tolist(), strict=True))
    found = {}
    for term, span in spans(centring.design.terms):
        own, shares = coef[span], centring.means[span]
        if term.is_category:
            mean, rest = float(shares @ own), max(1 - float(shares.sum()), 0)
            found[term.name] = math.hypot(*np.sqrt(shares) * (own - mean), math.sqrt(rest) * mean)
        else:  # a column filled with its mean is uncorrelated with the indicator of its blanks
            found[term.name] = math.hypot(*own * centring.deviations[span])
    return found
