"""What regressors that are a function of the statistics share."""

from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import Any, Generic, Self, TypeVar

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin

from pacbayes._base.archive import State
from pacbayes._base.arrays import optional_number, require_data
from pacbayes._base.locks import lock_of
from pacbayes._data.sources import Source, is_dask
from pacbayes._design.inputs import advising_on_blanks
from pacbayes._design.table_design import TableDesign, needs_references
from pacbayes._diagnostics.opening import Quality
from pacbayes._diagnostics.sample import ROWS_BESIDE_SUMS, sampled
from pacbayes._estimators.columns import (
    design_of,
    matching_columns,
    record_features,
    require_fitted,
)
from pacbayes._estimators.notebook import ShowsResult
from pacbayes._evaluation.own_rows import checks_of
from pacbayes._fit.effects import Centring
from pacbayes._fit.quality import qualities
from pacbayes._fit.sections import Context
from pacbayes._tables.statistics import Statistics

Solution = TypeVar("Solution")
Parameters = dict[str, Any]


def solved(name: str) -> Any:
    """An attribute of the solution, which is found when first read."""
    return property(lambda self: getattr(self._solution(), name))


def as_half_life(value: Any) -> float | None:
    half_life = optional_number("half_life", value)
    if half_life is not None and not half_life > 0:
        raise ValueError(f"half_life must be a positive number of rows, or None; got {value!r}")
    return half_life


def _plain(value: Any) -> Any:
    """A parameter as JSON values. A random generator has none, and becomes None."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, np.random.Generator | np.random.RandomState):
        return None
    if isinstance(value, Iterable) and not isinstance(value, str):
        return [_plain(item) for item in value]
    return value


class _Fit(Generic[Solution]):
    """The rows and the parameters of a fit, and its solution once that has been asked for."""

    def __init__(
        self,
        statistics: Statistics,
        parameters: Parameters,
        solve: Callable[[Statistics, Parameters], Solution],
    ) -> None:
        self.statistics = statistics.copy()
        self.parameters = parameters
        self.known: Solution | None = None
        self._solve = partial(solve, self.statistics, parameters)

    def solution(self) -> Solution:
        if self.known is None:
            self.known = self._solve()
        return self.known


class StatisticsRegressor(ShowsResult, RegressorMixin, BaseEstimator, Generic[Solution]):
    """A subclass has the parameters `precision`, `n_threads` and `half_life`, and a solver."""

    @staticmethod
    def _solve(statistics: Statistics, parameters: Parameters) -> Solution:
        raise NotImplementedError

    @staticmethod
    def _check(parameters: Parameters, statistics: Statistics | None = None) -> None:
        """Raise ValueError if the parameters cannot work, on such statistics if they are given."""
        raise NotImplementedError

    @staticmethod
    def _design_for(statistics: Statistics, parameters: Parameters) -> TableDesign | None:
        references = needs_references(parameters["prior"], parameters["prior_variance"])
        return statistics._model_design(references, parameters["fit_intercept"])

    @classmethod
    @cache
    def _get_param_names(cls) -> Any:
        """scikit-learn reads the signature on each call, which is a tenth of a narrow fit."""
        return super()._get_param_names()

    def _targets(self, y: Any) -> Any:
        return y

    @property
    def statistics_(self) -> Statistics:
        require_fitted(self)
        return self._fit.statistics.copy()

    @property
    def _centring(self) -> Centring | None:
        design = design_of(self)
        return Centring.of_statistics(self._fit.statistics._under(design)) if design else None

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit to anything that `Statistics.update` takes. If it fails, nothing has changed."""
        self._check(dict(vars(self)))  # A bad option should not wait for a long pass.
        statistics = self._new_statistics()
        if self.half_life is not None:  # a sample would not fade as the rows do
            return self.fit_statistics(self._updated(statistics, X, y, sample_weight))
        with advising_on_blanks():
            source = statistics._source(X, self._targets(y), sample_weight)
        source, sample = sampled(source, ROWS_BESIDE_SUMS)
        self.fit_statistics(statistics.update(source))
        self._checks = checks_of(self, sample())
        return self

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Add rows to those seen so far. The solve waits until a result is asked for."""
        statistics = self._new_statistics()
        with lock_of(self):
            if hasattr(self, "_fit"):
                seen = self._fit.statistics
                statistics._accept(seen._held, seen.feature_names, seen._flat_target)
                statistics._design = seen._design
                is_typed = seen._design and seen._design.is_plain
                if not (
                    is_typed or isinstance(X, Source) or is_dask(X) or self.incomplete != "refuse"
                ):
                    X = matching_columns(self, X)
            return self._adopt(self._unsolved(self._updated(statistics, X, y, sample_weight)))

    def fit_statistics(self, statistics: Statistics) -> Self:
        """Fit to the rows that `statistics` has seen."""
        if not isinstance(statistics, Statistics):
            raise TypeError(f"statistics must be a Statistics; got {type(statistics).__name__}")
        fit = self._unsolved(statistics)
        fit.solution()
        return self._adopt(fit)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.incomplete == "keep"
        return tags

    def _quality(self, context: Context) -> Quality:
        design, statistics = design_of(self), self._fit.statistics
        statistics = statistics._under(design) if design else statistics
        coef, intercept = self.coef_, self._fit.parameters["fit_intercept"]
        found = qualities(statistics, coef, intercept, self._checks)
        return found[0] if len(found) == 1 else Quality()

    def _updated(self, statistics: Statistics, X: Any, y: Any, sample_weight: Any) -> Statistics:
        if (half_life := as_half_life(self.half_life)) is None:
            return statistics.update(X, self._targets(y), sample_weight)
        return statistics._followed_by(half_life, X, self._targets(y), sample_weight)

    def _new_statistics(self) -> Statistics:
        return Statistics(
            precision=self.precision, n_threads=self.n_threads, incomplete=self.incomplete
        )

    def _unsolved(self, statistics: Statistics) -> _Fit[Solution]:
        require_data(statistics.n_samples, statistics.n_features)
        parameters = self.get_params(deep=False)
        as_half_life(parameters["half_life"])
        self._check(parameters, statistics)
        return _Fit(statistics, parameters, self._solve)

    def _adopt(self, fit: _Fit[Solution]) -> Self:
        design, self._fit = self._design_for(fit.statistics, fit.parameters), fit
        self._checks = None
        record_features(self, fit.statistics.n_features, fit.statistics.feature_names, design)
        return self

    def _solution(self) -> Solution:
        require_fitted(self)
        return self._fit.solution()

    def _to_state(self) -> State:
        statistics = self.statistics_._to_state()
        options = {name: _plain(value) for name, value in self._fit.parameters.items()}
        del options["n_threads"]
        if options.get("half_life") is None:
            options.pop("half_life", None)
        return {"statistics": statistics, "options": options}

    @classmethod
    def _from_state(cls, state: State) -> Self:
        model = cls(**state["options"])
        return model._adopt(model._unsolved(Statistics._from_state(state["statistics"])))
