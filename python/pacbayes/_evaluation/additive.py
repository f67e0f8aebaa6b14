"""What an additive model of numbers says of rows whose targets are known."""

import numpy as np
from numpy.typing import NDArray

from pacbayes._base.arrays import Columns, FloatArray
from pacbayes._data.columns import CATEGORY
from pacbayes._design.variables import Variables
from pacbayes._diagnostics.answers import Gaussian, Numbers
from pacbayes._diagnostics.findings import Setting
from pacbayes._fit.additive.model import AdditiveFit, count_distribution
from pacbayes._fit.families import FamilyFit


def setting_of(variables: Variables, family: str) -> Setting:
    response = variables.formula and variables.formula.response
    return Setting(
        response.columns[0] if response else None,
        variables.columns,
        family,
        variables.text if variables.listed else None,
        response if response and response.column is None else None,
    )


def numeric_cells(variables: Variables, cells: Columns) -> dict[str, NDArray[np.float64]]:
    pairs = zip(variables.columns, variables.of(cells), strict=False)
    return dict([(column.name, x) for column, x in pairs if column.kind != CATEGORY][:100])


def in_predicted_units(variables: Variables, y: FloatArray) -> FloatArray:
    """A left side that cannot be undone, such as abs(y), is itself what is predicted."""
    response = variables.formula and variables.formula.response
    if response and len(response.columns) == 1 and response.inverse() is None:
        return response.evaluate({response.columns[0]: y})
    return y


def gaussian_of(model: AdditiveFit, cells: Columns, y: FloatArray) -> Gaussian:
    """`y` is in the units of the predictions. Outside the left side's domain, it has no density."""
    scores, variances = model._scores(cells, with_variances=True)[:, :, 0]
    found = Gaussian(y, scores, variances, model.fits[0].noise_variance)
    response = (formula := model.design.variables.formula) and formula.response
    if response and response.column is None and (inverse := response.inverse()):
        return found._replace(
            response=response.unchecked({response.columns[0]: y}), inverse=inverse
        )
    return found


def answers(model: AdditiveFit, cells: Columns, y: FloatArray, level: float) -> Numbers:
    if not isinstance(model.solution, FamilyFit):
        found = gaussian_of(model, cells, y)
        half = model.multiplier(level) * np.sqrt(found.variances + found.noise)
        return found.answers(
            y, model._linked(found.means - half), model._linked(found.means + half)
        )
    scores, variances = model._scores(cells, with_variances=True)[:, :, 0]
    means = model._in_units(scores)
    counts = count_distribution(means, variances, model.solution)
    spreads = np.sqrt(means + means**2 / model.solution.dispersion)
    lower, upper = counts.interval(level)
    return Numbers(y, means, scores, (y - means) / spreads, lower, upper, -counts.logpmf(y))
