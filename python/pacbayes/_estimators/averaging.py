"""Bayesian model averaging as a scikit-learn estimator."""

from dataclasses import KW_ONLY
from typing import Any, Self

from sklearn.exceptions import DataConversionWarning

from pacbayes._base.archive import State
from pacbayes._base.arrays import FloatArray, as_floats
from pacbayes._base.description import Description
from pacbayes._base.errors import warn
from pacbayes._data.sources import is_dask
from pacbayes._design.table_design import TableDesign
from pacbayes._estimators.columns import (
    matching_columns,
    model_columns,
    with_parameters,
)
from pacbayes._estimators.from_statistics import Parameters, StatisticsRegressor, solved
from pacbayes._fit.sections import Context
from pacbayes._fit.selection import Selection, by_terms, run
from pacbayes._fit.selection_options import SelectionOptions
from pacbayes._tables.statistics import Statistics


def _options(parameters: Parameters) -> SelectionOptions:
    return SelectionOptions(**{name: parameters[name] for name in SelectionOptions._fields})


@with_parameters
class AveragingRegressor(StatisticsRegressor[Selection]):
    """The average of many linear models of one target, each weighted by its probability.

    Parameters
    ----------
    models, prior, g, prior_variance, noise_variance, model_prior
        As for `select`.
    groups, fit_intercept, n_best, n_scans, random_state
        Likewise.
    precision, n_threads
        As for `Statistics`.
    half_life : float, optional
        As for `BayesianRegressor`.
    incomplete : {"refuse", "drop", "keep"}
        What to do with a row that has a blank, as for `Statistics`. With "keep", every row gets a
        prediction.

    Attributes
    ----------
    selection_ : Selection
        The whole result, with the best models.
    coef_, intercept_, noise_variance_, inclusion_probabilities_, log_evidence_
        Those of `selection_`.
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
    >>> model = pb.AveragingRegressor().fit(X[:200], y[:200]).partial_fit(X[200:], y[200:])
    >>> model.inclusion_probabilities_.round(1)
    array([0. , 1. , 1. , 1. , 0.6, 0.4, 0.6, 0.2, 1. , 0.1])
    >>> model.predict(X[:2]).round()
    array([206.,  72.])
    >>> lower, upper = model.predict_interval(X[:2], level=0.9)
    >>> nested = pb.AveragingRegressor("nested").fit_statistics(model.statistics_)
    >>> summary = nested.summary()  # print it
    """

    coef_ = solved("coef")
    intercept_ = solved("intercept")
    noise_variance_ = solved("noise_variance")
    inclusion_probabilities_ = solved("inclusion_probabilities")
    log_evidence_ = solved("log_evidence")

    models: Any = "auto"
    _: KW_ONLY
    prior: str = "g"
    g: Any = None
    prior_variance: Any = None
    noise_variance: Any = None
    model_prior: Any = "uniform"
    groups: Any = None
    fit_intercept: bool = True
    n_best: int | None = None
    n_scans: int | None = None
    random_state: Any = 0
    precision: str = "auto"
    n_threads: int | None = None
    incomplete: str = "refuse"
    half_life: float | None = None

    @property
    def selection_(self) -> Selection:
        return self._solution()

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The average prediction and, with `return_std`, the spread of a new observation."""
        return self.selection_.predict(matching_columns(self, X), return_std)

    def predict_interval(self, X: Any, level: float = 0.95) -> tuple[FloatArray, FloatArray]:
        """(lower, upper) for new observations, as `Selection.predict_interval` gives them."""
        return self.selection_.predict_interval(matching_columns(self, X), level)

    def summary(self) -> Selection:
        """The best models and the columns' probabilities, ready to print."""
        self.selection_._quality = self._quality(Context())
        return self.selection_

    def _description(self, context: Context) -> Description:
        return self.summary()._description(context)

    @staticmethod
    def _solve(statistics: Statistics, parameters: Parameters) -> Selection:
        return run(statistics, _options(parameters), 0, parameters["n_threads"])

    @staticmethod
    def _check(parameters: Parameters, statistics: Statistics | None = None) -> None:
        if statistics is None:
            return
        if statistics.n_targets != 1:
            raise ValueError(
                f"y must have one column; got {statistics.n_targets}. "
                "For several, call select with each target="
            )
        design, options = by_terms(statistics, _options(parameters))
        names = design.names if design else statistics.feature_names
        options.to_core(len(names) if names else statistics.n_features, names)

    @staticmethod
    def _design_for(statistics: Statistics, parameters: Parameters) -> TableDesign | None:
        return by_terms(statistics, _options(parameters))[0]

    def _targets(self, y: Any) -> Any:
        if y is None or is_dask(y):
            return y
        targets = as_floats(y, "y")
        if targets.shape[1:] != (1,):
            return targets
        warn(
            "A column-vector y was passed when a 1d array was expected: it is read as one.",
            DataConversionWarning,
        )
        return targets[:, 0]

    def _to_state(self) -> State:
        return {**super()._to_state(), "selection": self.selection_._to_state()}

    @classmethod
    def _from_state(cls, state: State) -> Self:
        model = super()._from_state(state)
        model._fit.known = Selection._from_state(state["selection"])
        if len(model.coef_) != model_columns(model)[0]:
            raise ValueError("the selection and the statistics have different columns")
        return model
