"""The effects of categories' levels, centred over the rows."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from statistics import NormalDist
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from pacbayes._base.archive import State
from pacbayes._base.arrays import FloatArray, json_number
from pacbayes._core import posterior
from pacbayes._data.sources import Source
from pacbayes._design.design import spans
from pacbayes._design.table_design import TableDesign
from pacbayes._tables.statistics import Statistics, statistics_of_batch

Value = TypeVar("Value")
NONE = -1
MEANING = (
    "A level's effect is measured from the mean of its category over the rows, and the intercept "
    "includes those means."
)


def rough_statistics(source: Source, n_threads: int | None) -> Statistics:
    """For the columns' moments. Unlike `Statistics.update`, it takes a target of classes."""
    gather = partial(statistics_of_batch, "double", n_threads)
    statistics: Statistics = source.reduce(gather, operator.add)
    return statistics


class Line(NamedTuple):
    """A numeric column, or one level of a category."""

    name: str
    feature: int  # its position among the model's features; NONE for a reference level
    category: int  # a number that the category's levels share; NONE for a numeric column

    @property
    def is_level(self) -> bool:
        return self.category != NONE


@dataclass(frozen=True, eq=False)
class Centring:
    """A design that has categories, with its features' means and deviations over the fitted rows.

    Its results have a value for each of `lines`, and a last one for the intercept.
    """

    design: TableDesign
    means: FloatArray
    deviations: FloatArray

    @classmethod
    def of_statistics(cls, statistics: Statistics) -> Self | None:
        design = statistics._design
        if design is None or not any(term.is_category for term in design.terms):
            return None
        return cls(design, *(moment[: statistics.n_features] for moment in statistics._moments()))

    @classmethod
    def of_source(
        cls, source: Source, design: TableDesign | None, n_threads: int | None
    ) -> Self | None:
        """For a model that keeps no statistics. Rows with categories are read once more."""
        if design is None or not any(term.is_category for term in design.terms):
            return None
        return cls.of_statistics(rough_statistics(source, n_threads)._under(design))

    @cached_property
    def lines(self) -> list[Line]:
        lines = []
        for number, (term, span) in enumerate(spans(self.design.terms)):
            if term.reference is not None:
                lines.append(Line(term.reference, NONE, number))
            category = number if term.is_category else NONE
            lines += [Line(name, j, category) for name, j in zip(term.features, span, strict=True)]
        return lines

    @property
    def labels(self) -> list[str]:
        return [*(line.name for line in self.lines), "(intercept)"]

    def to_core(self) -> posterior.CentredEffects:
        return posterior.CentredEffects([line[1:] for line in self.lines], self.means)

    def moments(
        self, coef: Any, intercept: Any, factor: FloatArray | None = None
    ) -> tuple[FloatArray, FloatArray]:
        """Means and, if factor' factor is the covariance of (coef, intercept), deviations."""
        weights = np.append(coef, intercept)
        lines = self.to_core().apply(np.vstack([weights] if factor is None else [weights, factor]))
        return lines[0], np.linalg.norm(lines[1:], axis=0)

    def estimates(self, coef: Any, intercept: Any) -> FloatArray:
        return self.moments(coef, intercept)[0]

    def effects(self, estimator: Any, level: float) -> "Effects":
        """Of an estimator of one target. A logistic model has Laplace's intervals."""
        coef, intercept = estimator.coef_, estimator.intercept_
        if not hasattr(estimator, "approximate_log_evidence_"):
            return Effects(self, self.estimates(coef, intercept)[:, np.newaxis])
        factor = estimator._posterior.about(np.zeros(len(self.means))).factor
        means, deviations = self.moments(coef, intercept, factor)
        return Effects(self, normal_intervals(means, deviations, level))

    def of_levels(self, values: Sequence[Value]) -> dict[str, Value]:
        pairs = zip(self.lines, values, strict=False)
        return {line.name: value for line, value in pairs if line.is_level}

    @staticmethod
    def to_state(centring: "Centring | None", design: TableDesign | None) -> State:
        """The keys of a model's state that hold its design and its centring."""
        return {
            "design": design and design.to_state(),
            "centring": centring and [centring.means, centring.deviations],
        }

    @classmethod
    def from_state(cls, state: State, n_features: int) -> tuple[Self | None, TableDesign | None]:
        design = TableDesign.restored(state.get("design"), n_features)
        if design is None or state.get("centring") is None:
            return None, design
        moments = np.array(state["centring"], np.float64)
        if moments.shape != (2, n_features) or not np.isfinite(moments).all():
            raise ValueError(f"the model needs the means and deviations of {n_features} columns")
        return cls(design, *moments), design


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
