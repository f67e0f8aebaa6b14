"""The posterior behind BayesianRegressor, without scikit-learn's import time."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from pacbayes._base.archive import State
from pacbayes._base.arrays import (
    Blocks,
    FloatArray,
    as_columns,
    flag,
    optional_number,
    require_choice,
    require_same_names,
    thread_count,
)
from pacbayes._base.errors import FEWEST_DIGITS, BoundaryWarning, PrecisionWarning, locate, warn
from pacbayes._core import posterior as core
from pacbayes._core.inference import posterior_estimates
from pacbayes._design.table_design import TableDesign, needs_references
from pacbayes._diagnostics.checks import Checks
from pacbayes._fit.contrasts import LinearCoefficients, numbered_names
from pacbayes._fit.effects import Centring, Effects
from pacbayes._fit.quality import qualities
from pacbayes._fit.summary import Summary
from pacbayes._fit.wide import WideFit
from pacbayes._tables.statistics import Statistics

PRIORS = ("scaled", "isotropic", "g", "ard")
_ZERO_NOISE = {
    "no_noise": "the columns fit {} exactly",
    "constant_target": "{} is constant",
}


class Options(NamedTuple):
    """The model, as BayesianRegressor's parameters describe it."""

    prior: str = "scaled"
    prior_variance: float | None = None
    noise_variance: float | None = None
    fit_intercept: bool = True
    g: float | None = None
    lam: float | None = None

    def to_core(self) -> core.Options:
        """Raises ValueError for a bad option."""
        require_choice("prior", self.prior, PRIORS)
        return core.Options(
            self.prior,
            optional_number("prior_variance", self.prior_variance),
            optional_number("noise_variance", self.noise_variance),
            flag("fit_intercept", self.fit_intercept),
            optional_number("g", self.g),
            optional_number("lam", self.lam),
        )


def _result(name: str) -> Any:
    return property(lambda self: self._per_target(lambda k: self.solve()._fits[k][name]))


class Posterior:
    """Solves on first use. A result has a leading axis of targets unless y had one dimension."""

    coef: FloatArray = _result("coef")
    intercept = _result("intercept")
    prior_variance = _result("prior_variance")
    noise_variance = _result("noise_variance")
    log_evidence = _result("log_evidence")
    empirical_risk = _result("empirical_risk")
    kl = _result("kl")
    boundary = _result("boundary")
    digits = _result("digits")

    def __init__(
        self, statistics: Statistics, options: Options, n_threads: int | None = None
    ) -> None:
        self.options = options
        self._core_options = options.to_core()
        self.given = statistics.copy()  # more rows can join these
        references = needs_references(options.prior, options.prior_variance)
        self.statistics = self.given._for_model(references, options.fit_intercept)
        self._threads = thread_count(n_threads)
        self._solved: core.Solution | None = None
        self._fits: list[dict[str, Any]] = []
        self._warned = False

    def solve(self) -> Self:
        """Solve now, so that errors and warnings come here."""
        if not self._fits:
            targets = range(self.statistics.n_targets)
            fits = self._wide.fits if self._wide else [*map(self._of_sums().describe, targets)]
            if not self._warned:
                self._warn(fits)
            self._fits, self._warned = fits, True
        return self

    def under(self, design: TableDesign) -> Self:
        """The same fit, for statistics that were gathered or saved without their design."""
        if self.given._design is not None:
            return self
        twin = type(self)(self.statistics._under(design), self.options, self._threads or None)
        twin._solved, twin._fits, twin._warned = self._solved, self._fits, self._warned
        if twin.statistics.n_features == self.statistics.n_features:
            twin._wide = self._wide
        return twin

    @cached_property
    def _wide(self) -> WideFit | None:
        return WideFit.of(self.statistics, self._core_options, self._threads)

    def _of_sums(self) -> core.Solution:
        if self._solved is None:
            with locate(self.statistics.feature_names):
                self._solved = core.Solution(
                    self.statistics._sums, self._core_options, self._threads
                )
        return self._solved

    def _solution(self) -> core.Solution:
        """With its spread, which costs a wide fit far more than the rest did."""
        return self.solve()._of_sums()

    def _warn(self, fits: list[dict[str, Any]]) -> None:
        self.statistics._warn_of_shares()
        for k, fit in enumerate(fits):
            target = "the target" if len(fits) == 1 else f"target {k}"
            if fit["boundary"] in _ZERO_NOISE:
                warn(
                    f"The evidence has no maximum at a positive noise variance, because "
                    f"{_ZERO_NOISE[fit['boundary']].format(target)}. The fit is the limit without "
                    "noise; give noise_variance for one with noise.",
                    BoundaryWarning,
                )
            if fit["digits"] < FEWEST_DIGITS:
                remedy = "Leave out nearly dependent columns, or give a tighter prior_variance"
                if self.statistics._precision != "extended":
                    remedy = (
                        f"Gather the statistics with precision='extended'. Or: {remedy.lower()}"
                    )
                warn(
                    f"The fit of {target} may have only {fit['digits']:.0f} correct digits: the "
                    f"columns are nearly dependent, or fit it nearly exactly. {remedy}.",
                    PrecisionWarning,
                )

    def _per_target(self, result: Callable[[int], Any]) -> Any:
        if self.statistics._flat_target:
            return result(0)
        results = [result(k) for k in range(self.statistics.n_targets)]
        textual = any(item is None or isinstance(item, str) for item in results)
        return np.array(results, dtype=object if textual else np.float64)

    def _shaped(self, pair: tuple[FloatArray, FloatArray]) -> tuple[FloatArray, FloatArray]:
        return (pair[0][:, 0], pair[1][:, 0]) if self.statistics._flat_target else pair

    def _on_rows(
        self, compute: Callable[..., tuple[FloatArray, FloatArray]], X: Any, argument: object
    ) -> tuple[FloatArray, FloatArray]:
        columns = as_columns(X)
        require_same_names(self.statistics.feature_names, columns.names)
        with locate(columns.names):
            return self._shaped(compute(columns.blocks, argument, self._threads))

    @property
    def n_effective(self) -> float:
        return (self.solve()._wide or self._solution()).n_effective

    @property
    def temperature(self) -> float:
        """How many times the fit counts each row: once, unless `lam` was given."""
        contrasts = self.statistics.n_samples - self.options.fit_intercept
        return self.n_effective / contrasts if contrasts > 0 else 1.0

    def predict(self, X: Any, return_std: bool = False) -> Any:
        mean, spread = self._on_rows(self.solve()._moments, X, bool(return_std))
        return (mean, spread) if return_std else mean

    def _moments(self, x: Blocks, with_spread: bool, threads: int) -> tuple[FloatArray, FloatArray]:
        if self._wide is None:
            return self._solution().predict(x, with_spread, threads)
        mean = self._wide.predict(x, threads)
        return mean, self._solution().predict(x, True, threads)[1] if with_spread else mean[:0]

    def predict_interval(self, X: Any, level: float = 0.95) -> tuple[FloatArray, FloatArray]:
        return self._on_rows(self._solution().predict_interval, X, _as_level(level))

    def coefficient_intervals(self, level: float = 0.95) -> tuple[FloatArray, FloatArray]:
        """Lower and upper ends: a row for each coefficient, and a last one for the intercept."""
        return self._shaped(self._coefficient_ends(level))

    def _coefficient_ends(self, level: float) -> tuple[FloatArray, FloatArray]:
        plain = core.CentredEffects(self.statistics.n_features)
        return self._solution().effect_intervals(plain, _as_level(level))

    def covariance(self) -> FloatArray:
        covariance: FloatArray = self._per_target(self._solution().covariance)
        return covariance

    def draws(self, n_draws: int, generator: np.random.Generator) -> tuple[FloatArray, FloatArray]:
        shape = (n_draws, self.statistics.n_features + 1)
        solution = self._solution()
        draws = self._per_target(lambda k: solution.draws(k, generator.standard_normal(shape)))
        draws = np.moveaxis(draws, -2, 0)
        return draws[..., :-1], draws[..., -1]

    @property
    def _centring(self) -> Centring | None:
        return Centring.of_statistics(self.statistics)

    def effects(self, level: float = 0.95) -> list[Effects]:
        """For each target, or none if there are no categories."""
        if (centring := self._centring) is None:
            return []
        ends = self._solution().effect_intervals(centring.to_core(), _as_level(level))
        estimates = [centring.estimates(fit["coef"], fit["intercept"]) for fit in self._fits]
        tables = np.stack([np.transpose(estimates), *ends], axis=-1)
        return [Effects(centring, tables[:, k]) for k in range(len(self._fits))]

    def estimates(self, functions: core.CentredEffects | FloatArray, level: float) -> FloatArray:
        """Estimates, standard errors, lower and upper ends: 4 by functions by targets."""
        solution, targets = self._solution(), range(self.statistics.n_targets)
        return np.stack([posterior_estimates(solution, k, functions, level) for k in targets], -1)

    def _coefficients(self) -> LinearCoefficients:
        statistics = self.statistics
        return LinearCoefficients(
            self,
            statistics.feature_names or numbered_names(statistics.n_features),
            self.options.fit_intercept,
            statistics._design,
            self._centring,
            outputs=() if statistics._flat_target else range(statistics.n_targets),
        )

    def summary(self, level: float = 0.95, checks: Checks | None = None) -> Summary:
        lower, upper = self._coefficient_ends(level)
        statistics = self.statistics
        return Summary(
            names=statistics.feature_names or numbered_names(statistics.n_features),
            fits=self._fits,
            lower=lower,
            upper=upper,
            level=float(level),
            options=self.options,
            n_samples=statistics.n_samples,
            n_effective=self.n_effective,
            effects=self.effects(level),
            qualities=qualities(statistics, self.coef, self.options.fit_intercept, checks),
        )

    def __reduce__(self) -> tuple[Any, ...]:
        arguments = (self.given, self.options, self._threads or None)
        return type(self), arguments, {"_warned": self._warned, "_wide": self._wide}

    def _to_state(self) -> State:
        state = {"statistics": self.given._to_state(), "options": self.options._asdict()}
        return {**state, "wide": self._wide.to_state()} if self._wide else state

    @classmethod
    def _from_state(cls, state: State) -> Self:
        posterior = cls(Statistics._from_state(state["statistics"]), Options(**state["options"]))
        if "wide" in state:
            posterior._wide = WideFit.from_state(state["wide"], posterior.statistics)
        return posterior


def _as_level(level: Any) -> float:
    number = optional_number("level", level)
    if number is None:
        raise ValueError("level must be between 0 and 1; got None")
    return number
