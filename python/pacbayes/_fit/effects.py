"""The effects of categories' levels, centred over the rows."""

from collections.abc import Sequence
from statistics import NormalDist
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from pacbayes._base.archive import State
from pacbayes._base.arrays import FloatArray, json_number
from pacbayes._core import posterior
from pacbayes._core.linear import LinearModel
from pacbayes._data.sources import RowSource
from pacbayes._data.statistics import Statistics
from pacbayes._data.terms import Terms, restore_terms, terms_of

Value = TypeVar("Value")
MEANING = (
    "A level's effect is measured from the mean of its category over the rows, and the intercept "
    "includes those means."
)


class Centring(NamedTuple):
    """A model's terms, with its features' means and standard deviations over the fitted rows.

    Its results have a line for each term, and a last one for the intercept.
    """

    terms: Terms
    means: FloatArray
    deviations: FloatArray

    @classmethod
    def of_statistics(cls, statistics: Statistics) -> Self | None:
        if not statistics._terms:
            return None
        means, deviations = (moment[: statistics.n_features] for moment in statistics._moments())
        return cls(statistics._terms, means, deviations)

    @classmethod
    def of_source(cls, source: Any, n_threads: int | None) -> Self | None:
        """For a model that keeps no statistics. A table with categories is read once more."""
        encoding = getattr(source, "encoding", None) if isinstance(source, RowSource) else None
        if encoding is None or not (terms := terms_of(encoding, encoding.feature_names)):
            return None
        # A table's own method refuses a target of classes.
        statistics = RowSource.statistics(source, precision="double", n_threads=n_threads)
        return cls.of_statistics(statistics._with_terms(terms))

    @classmethod
    def of_estimator(cls, estimator: Any) -> "Centring | None":
        if hasattr(estimator, "statistics_"):
            return cls.of_statistics(estimator.statistics_)
        return getattr(estimator, "_centring", None)  # which older pickles lack

    @property
    def labels(self) -> list[str]:
        return [*(term.name for term in self.terms), "(intercept)"]

    def combinations(self) -> FloatArray:
        """Each line as multipliers of the coefficients and the intercept."""
        return posterior.centred_terms([term[1:] for term in self.terms], self.means)

    def moments(
        self, coef: Any, intercept: Any, factor: FloatArray | None = None
    ) -> tuple[FloatArray, FloatArray]:
        """Means and, if factor' factor is the covariance of (coef, intercept), deviations."""
        weights = np.append(coef, intercept)
        factor = np.empty((0, len(weights))) if factor is None else factor
        # A combination has its own multiplier of the intercept, so the model's last weight is 0.
        padded = np.pad(np.vstack([weights, factor]), ((0, 0), (0, 1)))
        model = LinearModel(np.zeros_like(weights), padded[0], padded[1:])
        return model.moments(self.combinations(), 1)

    def estimates(self, coef: Any, intercept: Any) -> FloatArray:
        return self.moments(coef, intercept)[0]

    def effects(self, estimator: Any, level: float) -> "Effects":
        """Of an estimator of one target. A logistic model has Laplace's intervals."""
        coef, intercept = estimator.coef_, estimator.intercept_
        if not hasattr(estimator, "approximate_log_evidence_"):
            return Effects(self, self.estimates(coef, intercept)[:, np.newaxis])
        factor = estimator._posterior.about(np.zeros(estimator.n_features_in_)).factor
        means, deviations = self.moments(coef, intercept, factor)
        return Effects(self, normal_intervals(means, deviations, level))

    def of_levels(self, lines: Sequence[Value]) -> dict[str, Value]:
        pairs = zip(self.terms, lines, strict=False)
        return {term.name: line for term, line in pairs if term.is_level}

    @staticmethod
    def to_state(centring: "Centring | None") -> State | None:
        return centring._asdict() if centring else None

    @classmethod
    def from_state(cls, state: State | None, n_features: int) -> Self | None:
        if state is None:
            return None
        moments = np.array([state["means"], state["deviations"]], dtype=np.float64)
        if moments.shape != (2, n_features) or not np.isfinite(moments).all():
            raise ValueError(f"the model needs the means and deviations of {n_features} columns")
        terms = restore_terms(state["terms"], n_features)
        return cls(terms, *moments) if terms else None


def normal_intervals(means: FloatArray, deviations: FloatArray, level: float) -> FloatArray:
    """Columns of estimates, lower ends and upper ends."""
    reach = -NormalDist().inv_cdf((1 - level) / 2) * deviations
    return np.column_stack([means, means - reach, means + reach])


class Effects(NamedTuple):
    """For each line of `centring`, the estimate and then the ends of its interval if it has one."""

    centring: Centring
    table: FloatArray

    def rows(self) -> list[list[Any]]:
        lines = zip(self.centring.labels, self.table.tolist(), strict=True)
        return [[label, *line] for label, line in lines]


def effect_values(effects: Effects | None) -> dict[str, Any]:
    """The keys of the JSON. An end that is infinite, or that the model lacks, is None."""
    if effects is None:
        return {"effects": {}, "centred_intercept": None}
    lines = [[*map(json_number, line), None, None][:3] for line in effects.table.tolist()]
    return {"effects": effects.centring.of_levels(lines), "centred_intercept": lines[-1]}
