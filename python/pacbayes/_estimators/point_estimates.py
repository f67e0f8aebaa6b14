"""Maximum likelihood, ridge and the lasso as one scikit-learn estimator."""

from dataclasses import KW_ONLY
from typing import Any, NamedTuple

import numpy as np

from pacbayes._base.arrays import FloatArray, flag, require_choice, thread_count
from pacbayes._base.errors import locate
from pacbayes._core import point_estimates as core
from pacbayes._core.linear import LinearModel
from pacbayes._estimators.columns import matching_columns, with_parameters
from pacbayes._estimators.from_statistics import Parameters, StatisticsRegressor
from pacbayes._fit.lasso_path import number, warn_of_few_digits
from pacbayes._tables.statistics import Statistics


class _Modes(NamedTuple):
    """All but `centre` have a leading axis of targets."""

    coef: FloatArray
    intercept: FloatArray
    mean_squared_error: FloatArray
    centre: FloatArray
    level: FloatArray


def _core_arguments(parameters: Parameters) -> tuple[str, float, float, bool, bool, int]:
    require_choice("prior", parameters["prior"], ("gaussian", "laplace", "flat"))
    prior_variance = number("prior_variance", parameters["prior_variance"])
    noise_variance = number("noise_variance", parameters["noise_variance"])
    if not prior_variance >= 0:
        raise ValueError(f"prior_variance must be at least 0; got {prior_variance}")
    if not 0 < noise_variance < np.inf:
        raise ValueError(f"noise_variance must be positive and finite; got {noise_variance}")
    return (
        parameters["prior"],
        prior_variance,
        noise_variance,
        flag("fit_intercept", parameters["fit_intercept"]),
        flag("scale_columns", parameters["scale_columns"]),
        thread_count(parameters["n_threads"]),
    )


def _per_target(name: str) -> Any:
    def read(model: "MAPRegressor") -> Any:
        values = getattr(model._solution(), name)
        return values[0] if model._fit.statistics._flat_target else values

    return property(read)


@with_parameters
class MAPRegressor(StatisticsRegressor[_Modes]):
    """The most probable coefficients under Gaussian noise, from one pass over the rows.

    If y has two dimensions, attributes that depend on the target gain a leading axis of targets.

    Parameters
    ----------
    prior : {"gaussian", "laplace", "flat"}
        Of each coefficient. "gaussian" is scikit-learn's ``Ridge(alpha=noise_variance /
        prior_variance)``. "laplace" is ``Lasso(alpha=noise_variance / (n * b))``, for n rows and
        the scale ``b = sqrt(prior_variance / 2)``. "flat" is maximum likelihood, or least squares.
    prior_variance, noise_variance : float
        Of a coefficient, and of y around its mean. The flat prior uses neither.
    scale_columns : bool
        Put the prior on the coefficients of standardised columns. `coef_` stays in X's own units.
    fit_intercept : bool
        The intercept has a flat prior.
    precision, n_threads
        As for `Statistics`.
    half_life : float, optional
        As for `BayesianRegressor`.
    incomplete : {"refuse", "drop", "keep"}
        What to do with a row that has a blank, as for `Statistics`. With "keep", every row gets a
        prediction.

    Attributes
    ----------
    coef_, intercept_
        The most probable values.
    mean_squared_error_
        On the training rows. Under the flat prior it is the most likely noise variance.
    statistics_ : Statistics
        The sums of the rows, from which the fit follows.
    n_features_in_, feature_names_in_
        The number of columns given to `fit`, and their names if they had any.
    feature_names_ : array of str
        After a fit to a table with categories, dates or blanks: the name of each coefficient.

    Examples
    --------
    >>> import pacbayes as pb
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, scaled=False)
    >>> lasso = pb.MAPRegressor("laplace", noise_variance=3000, scale_columns=True).fit(X, y)
    >>> lasso.coef_.nonzero()[0]
    array([2, 3, 6, 8])
    >>> least_squares = pb.MAPRegressor("flat").fit_statistics(lasso.statistics_)
    >>> least_squares.partial_fit(X[:50], y[:50]).predict(X[:2]).round()
    array([207.,  69.])
    """

    coef_ = _per_target("coef")
    intercept_ = _per_target("intercept")
    mean_squared_error_ = _per_target("mean_squared_error")

    prior: str = "gaussian"
    _: KW_ONLY
    prior_variance: float = 1.0
    noise_variance: float = 1.0
    scale_columns: bool = False
    fit_intercept: bool = True
    precision: str = "auto"
    n_threads: int | None = None
    incomplete: str = "refuse"
    half_life: float | None = None

    def predict(self, X: Any) -> FloatArray:
        """The fitted line's value at each row."""
        columns = matching_columns(self, X)
        modes, threads = self._solution(), thread_count(self.n_threads)
        with locate(columns.names):
            means = [
                LinearModel(modes.centre, mean, np.empty((0, len(mean)))).predict(
                    columns.blocks, threads
                )
                for mean in np.column_stack([modes.coef, modes.level])
            ]
        return means[0] if self._fit.statistics._flat_target else np.column_stack(means)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    @staticmethod
    def _solve(statistics: Statistics, parameters: Parameters) -> _Modes:
        if design := MAPRegressor._design_for(statistics, parameters):
            statistics = statistics._under(design)
        with locate(statistics.feature_names):
            modes = core.posterior_modes(statistics._sums, *_core_arguments(parameters))
        statistics._warn_of_shares()
        warn_of_few_digits(modes.pop("digits"))
        return _Modes(**modes)

    @staticmethod
    def _check(parameters: Parameters, statistics: Statistics | None = None) -> None:
        _core_arguments(parameters)
