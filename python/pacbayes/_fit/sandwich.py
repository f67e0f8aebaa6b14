"""Intervals that allow for uneven or clustered noise, from a second pass over the fitted rows."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from pacbayes._base.arrays import FloatArray, json_number, require_choice
from pacbayes._base.blocks import Category, width_of
from pacbayes._base.display import format_cell
from pacbayes._base.errors import warn
from pacbayes._core import inference as core
from pacbayes._core.linear import LinearModel
from pacbayes._core.terms import combination_variance
from pacbayes._data.errors import listed
from pacbayes._data.sources import Batch, Source, fold
from pacbayes._fit.contrasts import LinearCoefficients, Student
from pacbayes._fit.estimates import Estimates
from pacbayes._fit.posterior import Posterior

KINDS = ("HC0", "HC1", "HC2", "HC3")
_FEW_CLUSTERS, _FEW_ROWS = 30, 10
_CELLS_AT_ONCE = 1 << 19
OTHER_ROWS = (
    "these are not the rows that the model was fitted to: {}. A sandwich needs the same rows, "
    "with the same weights"
)


class Totals(NamedTuple):
    """As the core's SandwichSums gives them."""

    weight: float
    residuals: float
    loss: float
    exact_rows: int
    coordinates: FloatArray
    clusters: int


class Bread(NamedTuple):
    """What a sandwich needs of a fit."""

    posterior: LinearModel  # whose covariance is the inverse of the penalised loss's curvature
    noise_variance: float | None  # None for the logistic model
    is_flat: bool  # whether the prior is
    means: FloatArray | None  # of the fitted columns
    differences: Callable[[Totals], Iterator[str]]  # from the fitted rows, other than in `means`

    @classmethod
    def of_regression(cls, fit: Posterior) -> "Bread":
        statistics = fit.statistics
        if statistics.n_targets != 1:
            raise ValueError("a sandwich takes one target: fit each by itself")
        solution = fit._solution()
        (own,), n_rows = fit._fits, statistics.n_samples
        if own["noise_variance"] == 0:
            raise ValueError("the model fits its rows exactly, so a sandwich has no residuals")
        if not np.any(own["prior_variance"]):
            raise ValueError(
                "the prior variance is 0, which fixes every coefficient at 0 whatever the noise. "
                "For a sandwich, fit least squares: `prior_variance` inf"
            )
        posterior, (means, deviations) = core.gaussian_of(solution, 0), statistics._moments()
        of_residual = np.append(-own["coef"], 1)

        def differences(found: Totals) -> Iterator[str]:
            if not math.isclose(found.weight, n_rows, rel_tol=1e-9):
                yield f"they count {format_cell(found.weight)}, and the fit's {format_cell(n_rows)}"
            mean = of_residual @ means - own["intercept"]
            variance = combination_variance(statistics._sums, 0, of_residual)
            sizes = np.abs(of_residual)
            slack = 1e-5 * math.sqrt(variance + mean**2) + 1e-12 * sizes @ np.abs(means)
            is_shifted = abs(found.residuals / n_rows - mean) > slack + 1e-12 * sizes @ deviations
            change = math.sqrt(found.loss / n_rows) - math.sqrt(variance + mean**2)
            if is_shifted or abs(change) > slack + 1e-7 * sizes @ deviations:
                yield "their residuals differ"

        contrasts = n_rows - fit.options.fit_intercept
        noise = own["noise_variance"] * (contrasts / fit.n_effective)  # as `lam` tempers it
        return cls(
            posterior, noise, fit.options.prior_variance == math.inf, means[:-1], differences
        )

    @classmethod
    def of_logistic(cls, posterior: LinearModel, log_evidence: float, centred: bool) -> "Bread":
        """It keeps no sums, but it is centred on the means, and its evidence caps its loss."""

        def differences(found: Totals) -> Iterator[str]:
            if found.loss > 1 - log_evidence:
                yield "their log loss is greater"

        return cls(posterior, None, False, posterior.centre if centred else None, differences)

    def require_fitted_rows(self, found: Totals) -> None:
        reasons = ["there are none"] if found.weight == 0 else list(self.differences(found))
        if not reasons and self.means is not None:
            expected = self.posterior.factor @ np.append(self.means - self.posterior.centre, 1)
            # The squared distance is about the leverage of the change in the mean row.
            distance = np.sum((found.coordinates / found.weight - expected) ** 2) * found.weight
            rounding = 1e-14 * np.abs(self.posterior.factor[:, :-1]) @ np.abs(self.means)
            if distance > 1e-10 * (self.noise_variance or 4) + found.weight * rounding @ rounding:
                reasons = ["their columns have other means"]
        if reasons:
            raise ValueError(OTHER_ROWS.format(reasons[0]))


@dataclass(frozen=True, repr=False, eq=False)
class Sandwich(Estimates):
    """A model's estimates, with intervals that allow for uneven or clustered noise.

    The intervals are asymptotic, and are no certificate.

    Attributes
    ----------
    names, estimate, standard_error, lower, upper, level, notes
        As for `Estimates`, for the lines of the model's summary.
    kind : {"HC0", "HC1", "HC2", "HC3"}
        The correction for small samples.
    n_clusters : int or None
        The number of groups, if there are any.
    degrees_of_freedom : float
        Of Student's t; infinite for the normal distribution.
    covariance : array of shape (n_features + 1, n_features + 1)
        Of the coefficients and, last, the intercept.

    Examples
    --------
    >>> import numpy as np, pacbayes as pb
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(500, 2))
    >>> y = X[:, 0] + X[:, 0] ** 2 * rng.normal(size=500)
    >>> model = pb.BayesianRegressor().fit(X, y)
    >>> robust = model.sandwich(X, y)
    >>> bool(robust.contrast("x0 - x1").standard_error > model.contrast("x0 - x1").standard_error)
    True
    >>> robust.coefficients().names, robust.covariance.shape, robust.to_dict()["kind"]
    (['x0', 'x1', '(intercept)'], (3, 3), 'HC3')
    """

    _: KW_ONLY
    kind: str
    n_clusters: int | None
    _coefficients: LinearCoefficients

    @property
    def degrees_of_freedom(self) -> float:
        return float(self._coefficients.distribution.degrees)

    @property
    def covariance(self) -> FloatArray:
        model: LinearModel = self._coefficients.distribution.model
        return model.about(np.zeros(len(model.centre))).covariance()

    def coefficients(self, *, level: float | None = None, centred: bool = False) -> Estimates:
        """As the model's `coefficients`, with these intervals, and by default at their level."""
        return self._coefficients.coefficients(self.level if level is None else level, centred)

    def contrast(self, contrasts: Any, *, level: float | None = None) -> Estimates:
        """As the model's `contrast`, with these intervals, and by default at their level."""
        return self._coefficients.contrast(contrasts, self.level if level is None else level)

    def to_dict(self) -> dict[str, Any]:
        """The attributes but `covariance`, as plain values with None for infinities."""
        degrees = json_number(self.degrees_of_freedom)
        own = {"kind": self.kind, "n_clusters": self.n_clusters, "degrees_of_freedom": degrees}
        return super().to_dict() | own


def checked_kind(kind: Any, is_clustered: bool) -> str:
    if kind is None:
        return "HC1" if is_clustered else "HC3"
    require_choice("kind", kind, KINDS)
    if is_clustered and kind not in KINDS[:2]:
        raise ValueError(f"{kind} is for independent rows. With `groups`, take HC1 or HC0")
    return str(kind)


class _Pass:
    """The core's sums and, for each level, its rows and its least and greatest group."""

    def __init__(self, bread: Bread, kind: str, n_features: int, threads: int) -> None:
        power = max(KINDS.index(kind) - 1, 0)
        self.sums = core.SandwichSums(bread.posterior, bread.noise_variance, power)
        self._least, self._greatest = np.full((2, n_features), [[2**63 - 1], [-(2**63)]])
        self._rows, self._threads = np.zeros(n_features), threads

    def add(self, batch: Batch) -> None:
        groups = () if batch.groups is None else batch.groups
        self.sums.add(batch.X.blocks, batch.y, batch.weights, groups, self._threads)
        start = 0
        for block in batch.X.side_by_side:
            if isinstance(block, Category):
                known = block.codes >= 0
                columns = start + block.codes[known].astype(int)
                np.add.at(
                    self._rows, columns, 1.0 if batch.weights is None else batch.weights[known]
                )
                if batch.groups is not None:
                    np.minimum.at(self._least, columns, batch.groups[known])
                    np.maximum.at(self._greatest, columns, batch.groups[known])
            start += width_of(block)

    def confined_levels(self, names: Sequence[str]) -> list[str]:
        return list(compress(names, self._least == self._greatest))

    def rare_levels(self, names: Sequence[str]) -> list[str]:
        return list(compress(names, (self._rows > 0) & (self._rows < _FEW_ROWS)))


def sandwich_of(
    coefficients: LinearCoefficients,
    bread: Bread,
    rows: Source,
    kind: str,
    level: float,
    threads: int,
) -> Sandwich:
    """`rows` have the model's columns, and the logistic model's labels as 0 and 1."""
    reading = _Pass(bread, kind, len(coefficients.names), threads)
    step = max(_CELLS_AT_ONCE // bread.posterior.rank, 1024)
    pieces = (piece for batch in rows.batches() for piece in batch.in_pieces(step))
    fold(reading.add, lambda *_: None, pieces)
    totals = Totals(*reading.sums.totals())
    bread.require_fitted_rows(totals)

    posterior, information = bread.posterior, reading.sums.information()
    spent = float(np.trace(information))  # the effective number of parameters
    inflation, degrees = _small_sample(kind, totals, round(spent) if bread.is_flat else spent)
    if bread.noise_variance is None and not totals.clusters:
        degrees = math.inf
    parts = [inflation * reading.sums.meat()]
    if not bread.is_flat:
        parts.append(np.eye(len(information)) - information)
    factor = np.vstack([_root(part) for part in parts]) @ posterior.factor
    cautions = list(_cautions(totals, reading.confined_levels(coefficients.names)))
    for caution in cautions:
        warn(caution, UserWarning)
    if rare := reading.rare_levels(coefficients.names):
        cautions.append(
            f"These levels have fewer than {_FEW_ROWS} rows, whose residuals may be small by "
            f"chance. Do not rely on their intervals: {listed(rare)}."
        )
    robust = replace(
        coefficients,
        distribution=Student(LinearModel(posterior.centre, posterior.mean, factor), degrees),
        notes=[*coefficients.notes, _meaning(kind, totals.clusters, bread.is_flat), *cautions],
    )
    table = robust.table(level, centred=True)
    title = f"{table._title}, with {'clustered' if totals.clusters else 'sandwich'} intervals"
    own: dict[str, Any] = {"kind": kind, "n_clusters": totals.clusters or None, "_title": title}
    return Sandwich(**vars(table) | own, _coefficients=robust)


def _small_sample(kind: str, totals: Totals, spent: float) -> tuple[float, float]:
    """What multiplies the meat, and the degrees of freedom."""
    n, clusters = totals.weight, totals.clusters
    if clusters == 1:
        raise ValueError("`groups` has one label alone, and a sandwich needs many")
    if n - spent < 1:
        raise ValueError("the model has as many parameters as rows, which leaves no residuals")
    rows = n - 1 if clusters else n
    inflation = rows / (n - spent) * (clusters / (clusters - 1) if clusters else 1)
    return inflation if kind == "HC1" else 1.0, clusters - 1 if clusters else n - spent


def _root(matrix: FloatArray) -> FloatArray:
    """R with R'R = matrix, whose negative part is taken for rounding."""
    values, vectors = np.linalg.eigh(matrix)
    return np.asarray((vectors * np.sqrt(np.maximum(values, 0))).T)


def _meaning(kind: str, clusters: int, is_flat: bool) -> str:
    allowed = f"any dependence within each of {clusters:,} groups" if clusters else "uneven noise"
    prior = "" if is_flat else " They take the prior as right, at its fitted variance."
    return (
        f"The intervals ({kind}) allow for {allowed}. They are asymptotic, and are no "
        f"certificate.{prior}"
    )


def _cautions(totals: Totals, confined: list[str]) -> Iterator[str]:
    if 0 < totals.clusters < _FEW_CLUSTERS:
        yield (
            f"There are only {totals.clusters} groups. With fewer than {_FEW_CLUSTERS}, clustered "
            "intervals are often too narrow. Consider an additive model with (1 | group)."
        )
    if confined:
        yield (
            f"These levels each lie within one group, so their clustered intervals, and those "
            f"measured from them, are far too narrow: {listed(confined)}."
        )
    elif totals.exact_rows:
        yield (
            f"The model fits {totals.exact_rows:,} of the rows exactly whatever their target, as "
            "it does a level's only row. Intervals that rest on those rows are too narrow."
        )
