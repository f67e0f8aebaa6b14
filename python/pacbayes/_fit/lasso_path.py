"""The lasso's path, from the statistics alone."""

import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np

from pacbayes._base.arrays import FloatArray, flag, optional_number, whole_number
from pacbayes._base.description import Described, Description, Section
from pacbayes._base.errors import FEWEST_DIGITS, PrecisionWarning, locate, warn
from pacbayes._core import point_estimates as core
from pacbayes._fit.selection_options import number_list
from pacbayes._tables.statistics import Statistics

_HEADER = ("alpha", "columns", "mean squared error", "change")


def number(name: str, value: Any) -> float:
    if (result := optional_number(name, value)) is None:
        raise ValueError(f"{name} must be a number; got None")
    return result


def warn_of_few_digits(digits: FloatArray) -> None:
    if digits.min() < FEWEST_DIGITS:
        warn(
            f"The coefficients may have only {digits.min():.0f} correct digits: the columns are "
            "nearly dependent. Gather the statistics with precision='extended', or leave such "
            "columns out.",
            PrecisionWarning,
        )


@dataclass(frozen=True, eq=False)
class LassoPath(Described):
    """Lasso fits at decreasing `alphas`. Print it.

    Attributes
    ----------
    alphas : array
        The penalties, in scikit-learn's units.
    coefs, intercepts, mean_squared_errors : arrays
        For each alpha: a row of coefficients, the intercept, and the error on the training rows.
    feature_names : tuple of str or None
        The columns' names.

    Examples
    --------
    >>> import pacbayes as pb
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, scaled=False)
    >>> pb.lasso_path(pb.Statistics().update(X, y), alphas=[1, 10]).to_dict()["alphas"]
    [10.0, 1.0]
    """

    alphas: FloatArray
    coefs: FloatArray
    intercepts: FloatArray
    mean_squared_errors: FloatArray
    feature_names: tuple[str, ...] | None

    def to_dict(self) -> dict[str, Any]:
        """The path as JSON values, with the coefficients by column."""
        return {
            "alphas": self.alphas.tolist(),
            "coefficients": dict(zip(self._labels(), self.coefs.T.tolist(), strict=True)),
            "intercepts": self.intercepts.tolist(),
            "mean_squared_errors": self.mean_squared_errors.tolist(),
        }

    def _labels(self) -> tuple[str, ...]:
        return self.feature_names or tuple(f"x{j}" for j in range(self.coefs.shape[1]))

    def _description(self) -> Description:
        """The ends of the path, and the fits at which columns have entered or left."""
        labels = self._labels()
        used = self.coefs != 0
        steps = np.diff(used.astype(np.int8), axis=0, prepend=0)
        rows = [
            (
                self.alphas[i],
                used[i].sum(),
                self.mean_squared_errors[i],
                " ".join(f"{'+' if step[j] > 0 else '-'}{labels[j]}" for j in np.flatnonzero(step)),
            )
            for i, step in enumerate(steps)
            if step.any() or i in (0, len(steps) - 1)
        ]
        return Description("", [Section("Lasso path", _HEADER, rows)], self.to_dict)


def lasso_path(
    statistics: Statistics,
    alphas: Any = 100,
    *,
    eps: float = 1e-3,
    scale_columns: bool = False,
    fit_intercept: bool = True,
    target: int = 0,
) -> LassoPath:
    """Minimise ``|y - Xw|**2 / (2 n) + alpha |w|_1`` exactly, for many values of alpha.

    Parameters
    ----------
    statistics : Statistics
        The sums of the rows.
    alphas : int or sequence of floats
        The values, which the result sorts in decreasing order. An int asks for that many, falling
        geometrically from the least alpha at which every coefficient is zero.
    eps : float
        The last of those as a fraction of the first.
    scale_columns : bool
        Penalise the coefficients of standardised columns. Results stay in the columns' own units.
    fit_intercept : bool
        The intercept is not penalised.
    target : int
        Which of the statistics' targets to explain.

    Examples
    --------
    >>> import pacbayes as pb
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, scaled=False)
    >>> path = pb.lasso_path(pb.Statistics().update(X, y), alphas=[20, 5, 1], scale_columns=True)
    >>> (path.coefs != 0).sum(axis=1)
    array([3, 5, 7])
    """
    if not isinstance(statistics, Statistics):
        raise TypeError(f"statistics must be a Statistics; got {type(statistics).__name__}")
    statistics = statistics._for_model(False, fit_intercept)
    sums, names = statistics._sums, statistics.feature_names
    target = whole_number("target", target)
    shape = flag("fit_intercept", fit_intercept), flag("scale_columns", scale_columns)
    with locate(names):
        if isinstance(alphas, numbers.Integral):
            count = whole_number("alphas", alphas)
            values = core.lasso_alphas(sums, target, count, number("eps", eps), *shape)
        else:
            values = np.array(sorted(number_list("alphas", alphas), reverse=True))
        if not np.isfinite(values).all():
            raise ValueError(f"alphas must be finite; got {values[~np.isfinite(values)][0]}")
        path = core.lasso_path(sums, target, values, *shape)
    statistics._warn_of_shares()
    warn_of_few_digits(path["digits"])
    return LassoPath(values, path["coef"], path["intercept"], path["mean_squared_error"], names)
