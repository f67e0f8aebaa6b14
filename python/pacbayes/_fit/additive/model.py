"""A solved additive design: its predictions, their intervals, and its terms' shares."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np

from pacbayes._base.archive import State, typed
from pacbayes._base.arrays import Columns, FloatArray, require_data
from pacbayes._base.errors import LocatedError, LocatedOverflow, locate, warn, warn_of_shares
from pacbayes._core import terms as core
from pacbayes._core.linear import LinearModel
from pacbayes._data.sources import ArraySource, Batch, Source
from pacbayes._design.additive import AdditiveDesign
from pacbayes._design.additive_terms import GROUP, LEVELS, AdditiveTerm, same_terms
from pacbayes._design.formula_terms import counted_factors
from pacbayes._design.overview import take_overview
from pacbayes._design.variables import Variables
from pacbayes._fit.additive.priors import (
    COUNTS,
    Family,
    Solution,
    blocks_of,
    fits_of,
    maximise_evidence,
    statistics_of,
)
from pacbayes._fit.additive.search import Interactions, learn_design
from pacbayes._fit.blocks import BlockFit
from pacbayes._fit.families import FamilyFit
from pacbayes._fit.sections import INTERCEPT
from pacbayes._tables.statistics import Statistics

OFFSET = "(offset)"


class Moments(NamedTuple):
    """Over the rows of the fit."""

    weight: float
    means: FloatArray  # of the columns
    deviations: FloatArray  # of the terms


def by_class(values: Any) -> Any:
    """The one fit's value, or an array of each class's."""
    return np.array(values) if len(values) > 1 else values[0]


def fit_additive(
    cells: Source,
    variables: Variables,
    family: Family,
    interactions: Interactions,
    seed: int,
    threads: int,
) -> "AdditiveFit":
    """Both steps on the same rows: one pass for the design, and one more for a Gaussian."""
    if family.name in COUNTS:  # here, where a bad row's position is still known
        cells.reduce(partial(_require_counts, variables), max)
    overview = take_overview(cells, variables, counted_factors(variables), seed)
    require_data(overview.weight, 1)
    warn_of_shares(overview.weight, overview.n_rows)
    design, start = learn_design(variables, overview, family, interactions, threads)
    rows = design.over(cells)
    if not family.is_gaussian and isinstance(cells, ArraySource):
        rows = ArraySource(design._of_batch(cells.batch))  # which is read at every step
    statistics = statistics_of(design, rows)
    if family.is_gaussian:
        return AdditiveFit.of_statistics(design, statistics, start)
    solution = maximise_evidence(design, rows, family, start)
    solution.warn()
    return AdditiveFit(design, family, None, solution, _moments(design, statistics, solution))


def _require_counts(variables: Variables, batch: Batch) -> bool:
    if (negative := variables.response(batch) < 0).any():
        raise LocatedError("a count must not be negative", "y", int(negative.argmax()), [])
    return True


def _moments(design: AdditiveDesign, statistics: Statistics, solution: Solution) -> Moments:
    means = statistics._moments()[0][: design.n_columns]

    def variance(term: AdditiveTerm, span: slice, coefficients: FloatArray) -> float:
        if len(term.parts) == 1 and term.parts[0].is_category:  # of which there may be millions
            mean, square = float(means[span] @ coefficients), float(means[span] @ coefficients**2)
            return max(square - mean**2, 0.0)
        return core.combination_variance(statistics._sums, span.start, coefficients)

    variances = [
        np.mean([variance(term, span, fit.coefficients[span]) for fit in fits_of(solution)])
        for term, span in zip(design.addends, design.spans, strict=True)
    ]
    return Moments(statistics.n_samples, means, np.sqrt(variances))


class AdditiveFit:
    """A design with its posterior. A Gaussian one keeps its statistics, and can take more rows.

    Rows come as cells: see `Variables`. A score is the sum of the terms, on the link's scale, and
    arrays of scores have a column for each fit: one, or one a class if there are over two.
    """

    def __init__(
        self,
        design: AdditiveDesign,
        family: Family,
        statistics: Statistics | None,
        solution: Solution | None = None,
        moments: Moments | None = None,
    ) -> None:
        self.design, self.family, self.statistics = design, family, statistics
        self._solution, self._moments = solution, moments

    @classmethod
    def of_statistics(
        cls, design: AdditiveDesign, statistics: Statistics, start: Solution | None = None
    ) -> Self:
        """Solve a Gaussian model now, from the variances of an earlier fit if there is one."""
        model = cls(design, Family(), statistics)
        model._solve(start)
        return model

    @property
    def solution(self) -> Solution:
        return self._solution or self._solve(None)

    def _solve(self, start: Solution | None) -> Solution:
        assert self.statistics is not None
        solution = maximise_evidence(self.design, self.statistics, self.family, start)
        solution.warn()
        self._solution = solution
        return solution

    @property
    def moments(self) -> Moments:
        if self._moments is None:
            assert self.statistics is not None
            self._moments = _moments(self.design, self.statistics, self.solution)
        return self._moments

    @property
    def fits(self) -> tuple[BlockFit, ...]:
        return fits_of(self.solution)

    @cached_property
    def degrees(self) -> dict[str, float]:
        """Each term's effective number of parameters."""
        return {
            term.name: sum(fit.degrees[b.name] for b in blocks_of(term, 0) for fit in self.fits)
            for term in self.design.addends
        }

    def variance_of(self, term: AdditiveTerm, fit: BlockFit) -> Any:
        """Of one level's effect, or the covariance of its effects."""
        variance = np.asarray(fit.variances[term.name], float)
        return float(variance.item()) if variance.size == 1 else variance

    @property
    def variances(self) -> dict[str, Any]:
        """Of each group and category, or an array of each class's."""
        terms = [term for term in self.design.addends if term.kind in (LEVELS, GROUP)]
        return {t.name: by_class([self.variance_of(t, fit) for fit in self.fits]) for t in terms}

    @property
    def boundary(self) -> list[str]:
        """The terms with a variance of 0, or a singular covariance."""
        names = {name for fit in self.fits for name in fit.boundary}
        terms = self.design.addends
        return [t.name for t in terms if any(block.name in names for block in blocks_of(t, 0))]

    def multiplier(self, level: float) -> float:
        """The standard errors in half an interval: Student's t if the noise was estimated."""
        from scipy import special

        if not self.family.is_gaussian:
            return float(special.ndtri((1 + level) / 2))
        left = self.moments.weight - sum(self.degrees.values()) - self.design.has_intercept
        return float(special.stdtrit(max(left, 1.0), (1 + level) / 2))

    def refitted(self, cells: Source) -> Self:
        """The same design on other rows alone. The solve waits until a result is asked for."""
        self._require_statistics()
        statistics = statistics_of(self.design, self.design.over(cells))
        means = statistics._moments()[0]
        for term, span in zip(self.design.addends, self.design.spans, strict=True):
            first = means[span][: term.parts[0].size]
            is_group = term.kind == GROUP and term.parts[0].is_category
            if is_group and statistics.n_samples and first.sum() < 1 - 1e-12:
                warn(
                    f"Some rows have levels of {term.name!r} that the first rows lacked. The "
                    "design is fixed, so those get no effect unless all rows are fitted together",
                    UserWarning,
                )
        return type(self)(self.design, self.family, statistics)

    def merged(self, other: "AdditiveFit") -> Self:
        """The model of both models' rows, exactly."""
        ours, theirs = self._require_statistics(), other._require_statistics()
        same_variables = self.design.variables == other.design.variables
        if not same_variables or not same_terms(self.design.addends, other.design.addends):
            raise ValueError(
                "the models have different designs, since each learnt its own levels and knots. "
                "Fit one, and the others `like` it"
            )
        return type(self)(self.design, self.family, ours + theirs)

    def _require_statistics(self) -> Statistics:
        if self.statistics is None:
            raise ValueError(
                f"a {self.family.name} model returns to its rows at every step, so it cannot take "
                "more: fit all the rows together"
            )
        return self.statistics

    def _pieces(self, cells: Columns) -> Iterator[tuple[slice, list[FloatArray]]]:
        """Consecutive rows with their variables."""
        for start in range(0, cells.n_rows, step := self.design.rows_at_once):
            rows = slice(start, min(start + step, cells.n_rows))
            with locate(offset=start):
                values = self.design.variables.of(cells.rows(rows))
                self.design.require_known(values, self.design.addends)
                self.design.variables.offset(values)
            yield rows, values

    def scores(self, cells: Columns) -> FloatArray:
        return np.asarray(self._scores(cells, with_variances=False)[0])

    def _scores(self, cells: Columns, *, with_variances: bool) -> FloatArray:
        """The scores, and then perhaps their posterior variances."""
        out = np.empty((1 + with_variances, cells.n_rows, len(self.fits)))
        for rows, values in self._pieces(cells):
            X = self.design.rows(values, rows.stop - rows.start)
            offset = self.design.variables.offset(values)
            for k, fit in enumerate(self.fits):
                with locate(offset=rows.start):
                    scores = fit.model.predict(X.blocks, self.design.threads)
                out[0, rows, k] = scores if offset is None else scores + offset
                if with_variances:
                    out[1, rows, k] = fit.variance(X, threads=self.design.threads)
                    out[1, rows, k] += self._of_new_levels(fit, values)
        return out

    def _of_new_levels(self, fit: BlockFit, values: Sequence[FloatArray]) -> FloatArray | float:
        """The variance of the effects of levels that have no column, which is their prior's."""
        total: FloatArray | float = 0.0
        for term in self.design.addends:
            if term.kind in (LEVELS, GROUP):
                effects = np.column_stack(term.of_new_levels(values, self.design.threads))
                covariance = np.atleast_2d(self.variance_of(term, fit))
                total = total + np.sum(effects @ covariance * effects, axis=1)
        return total

    def predict(self, cells: Columns) -> FloatArray:
        """The mean or, if a formula transforms the response, the median in its column's units."""
        return self._in_units(self.scores(cells)[:, 0])

    def probabilities(self, cells: Columns) -> FloatArray:
        from scipy import special

        scores = self.scores(cells)
        if len(self.fits) == 1:
            return np.asarray(special.expit(np.column_stack([-scores, scores])))
        return np.asarray(special.softmax(scores, axis=1))

    def interval(
        self, cells: Columns, level: float, *, predictive: bool
    ) -> tuple[FloatArray, FloatArray]:
        """For a new observation, or else for what `predict` estimates."""
        scores, variances = self._scores(cells, with_variances=True)[:, :, 0]
        if predictive and isinstance(self.solution, FamilyFit):
            counts = count_distribution(self._in_units(scores), variances, self.solution)
            return counts.interval(level)  # type: ignore[no-any-return]
        noise = self.fits[0].noise_variance if predictive else 0.0
        half = self.multiplier(level) * np.sqrt(variances + noise)
        with np.errstate(over="ignore"):
            return self._linked(scores - half), self._linked(scores + half)

    def _linked(self, scores: FloatArray) -> FloatArray:
        formula = self.design.variables.formula
        inverse = formula.response.inverse() if formula and formula.response else None
        means = scores if self.family.is_gaussian else np.exp(scores)
        return inverse(means) if inverse else means

    def _in_units(self, scores: FloatArray) -> FloatArray:
        with np.errstate(over="ignore"):
            values = self._linked(scores)
        if (wrong := ~np.isfinite(values)).any():
            raise LocatedOverflow("the prediction overflows", "X", int(wrong.argmax()), [])
        return values

    def shares(self, cells: Columns) -> dict[str, FloatArray]:
        """The scores as a sum: their mean over the fit's rows, each centred term, any offset."""
        design, means, shape = self.design, self.moments.means, (cells.n_rows, len(self.fits))
        centres = [fit.intercept + means @ fit.coefficients for fit in self.fits]
        shares = {INTERCEPT: np.tile(centres, (cells.n_rows, 1))}
        shares |= {term.name: np.empty(shape) for term in design.addends}
        if design.variables.formula and design.variables.formula.offsets:
            shares[OFFSET] = np.empty(shape)
        for rows, values in self._pieces(cells):
            for term, span in zip(design.addends, design.spans, strict=True):
                shares[term.name][rows] = self.centred(span, term.rows(values, design.threads))
            if (offset := design.variables.offset(values)) is not None:
                shares[OFFSET][rows] = offset[:, np.newaxis]
        return shares

    def centred(self, span: slice, blocks: Sequence[Any]) -> FloatArray:
        """One term's part of the scores, less its mean over the fit's rows."""
        X, means = Columns.of(tuple(blocks)), self.moments.means[span]
        no_spread = np.empty((0, len(means) + 1))
        weights = [np.append(fit.coefficients[span], 0) for fit in self.fits]
        models = [LinearModel(means, each, no_spread) for each in weights]
        return np.column_stack([model.predict(X.blocks, self.design.threads) for model in models])

    def with_threads(self, threads: int) -> Self:
        if threads == self.design.threads:
            return self
        design = dataclasses.replace(self.design, threads=threads)
        return type(self)(design, self.family, self.statistics, self._solution, self._moments)

    def to_state(self) -> State:
        return {
            "design": self.design.to_state(),
            "family": list(self.family),
            "statistics": self.statistics and self.statistics._to_state(),
            "solution": self.solution.to_state(),
            "moments": list(self.moments),
        }

    @classmethod
    def from_state(cls, variables: Variables, state: State) -> Self:
        design, family = (
            AdditiveDesign.from_state(variables, state["design"]),
            typed(Family(*state["family"])),
        )
        solution = (BlockFit if family.is_gaussian else FamilyFit).from_state(state["solution"])
        statistics = state["statistics"] and Statistics._from_state(state["statistics"])
        weight, *parts = state["moments"]
        moments = typed(Moments(weight, *(np.asarray(part, np.float64) for part in parts)))
        sizes = {len(moments.means), *(len(fit.coefficients) for fit in fits_of(solution))}
        if sizes != {design.n_columns} or len(moments.deviations) != len(design.addends):
            raise ValueError("the saved coefficients are not those of the saved terms")
        model = cls(design, family, statistics, solution, moments)
        model.degrees  # noqa: B018 (every term must have been solved for)
        return model


def count_distribution(medians: FloatArray, variances: FloatArray, fit: FamilyFit) -> Any:
    """The negative binomial with the mean and the variance of a new count."""
    from scipy import stats

    variances = np.minimum(variances, 100.0)  # a mean that no row has pinned down
    means = np.maximum(medians * np.exp(variances / 2), 1e-300)
    excess = np.maximum(np.expm1(variances + math.log1p(1 / fit.dispersion)), 1e-9 / (1 + means))
    return stats.nbinom(1 / excess, 1 / (1 + means * excess))
