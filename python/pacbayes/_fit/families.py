"""Counts and classes: Newton steps, each one weighted pass and one fit of the blocks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from pacbayes._base.archive import State, typed
from pacbayes._base.arrays import FloatArray, require_choice
from pacbayes._base.errors import warn
from pacbayes._core import additive
from pacbayes._core.additive import BlockCovariance, Family, FamilyTotals
from pacbayes._data.sources import Batch, Source
from pacbayes._fit.blocks import Block, BlockFit, fit_blocks, mean_function
from pacbayes._tables.statistics import Statistics, statistics_of_batch

FAMILIES = tuple(Family.__members__)
# Below this tolerance the variances allow for the change that they make to the rows' weights,
# which costs the posterior variance of every row in every pass.
_THOROUGH = 1e-2
_MOST_HALVINGS = 6
# How far a row's target may lie from its score. A badly fitted row has next to no curvature, so
# while steps are large it could drag a rare column anywhere. Later, only the sums' digits limit it.
_NEAR, _FAR, _LARGE_STEP = 10.0, 1e6, 50.0
_PATIENCE = 10  # passes, which most fits do not need


@dataclass(frozen=True, eq=False)
class FamilyFit:
    """Laplace's approximation: one fit on the link's scale, or one for each of many classes."""

    fits: tuple[BlockFit, ...]
    deviance: float
    dispersion: float  # a count's variance is mean + mean^2 / dispersion
    separated: bool
    passes: int

    @property
    def converged(self) -> bool:
        return self.fits[0].converged

    @property
    def log_evidence(self) -> float:
        return self.fits[0].log_evidence

    @property
    def empirical_risk(self) -> float:
        return self.fits[0].empirical_risk

    @property
    def kl(self) -> float:
        return self.fits[0].kl

    def warn(self) -> None:
        self.fits[0].warn()
        if self.separated:
            warn(
                "There is separation: the terms predict the class, or a count of 0, of some or all "
                "rows without error. A plain term's coefficient then has no finite best value, and "
                "its standard error means nothing. Check that no column gives the target away, or "
                "shrink the term with s(x) or (1 | g).",
                UserWarning,
            )

    def to_state(self) -> State:
        return vars(self) | {"fits": [fit.to_state() for fit in self.fits]}

    @classmethod
    def from_state(cls, state: State) -> Self:
        restored: State = {"fits": tuple(map(BlockFit.from_state, state["fits"]))}
        return typed(cls(**state | restored))


class _Pass(NamedTuple):
    """All that a batch needs for one Newton step, wherever it is read."""

    family: Family
    n_scores: int
    threads: int
    weights: FloatArray | None = None  # one row for each score
    previous: FloatArray | None = None
    covariance: BlockCovariance | None = None
    excess: float = 0.0
    mean_count: float = 1.0
    leverage: float = 0.0
    reach: float = _FAR

    def read(self, batch: Batch) -> tuple[Any, ...]:
        """The totals, and then the statistics of each score's weighted least squares."""
        X = batch.X.blocks
        scores = [
            [
                mean_function(row).predict_draws((-math.inf, math.inf), (), X, self.threads)
                for row in rows
            ]
            for rows in (() if given is None else given for given in (self.weights, self.previous))
        ]
        spread = self.covariance.variances(X, 1.0, (), self.threads) if self.covariance else ()
        totals, (targets, weights, tilts) = self.working(batch.y, batch.weights, *scores, spread)
        columns = [np.column_stack([targets[0], tilts[0]])] if self.covariance else targets
        gather = partial(statistics_of_batch, "double", self.threads or None)
        return totals, *(
            gather(Batch(batch.X, y, w)) for y, w in zip(columns, weights, strict=True)
        )

    def working(self, y: Any, weights: Any, *scores: Any) -> tuple[FamilyTotals, FloatArray]:
        y, offsets = (y[:, 0], y[:, 1]) if y.ndim == 2 else (y, ())
        state = self.family, self.n_scores, self.excess, self.mean_count, self.leverage, self.reach
        arrays = y, () if weights is None else weights, offsets, *scores
        return additive.working_rows(state, arrays, self.threads)


def _add_each(left: tuple[Any, ...], right: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(a + b for a, b in zip(left, right, strict=True))


def working_values(
    family: str, scores: FloatArray, y: Any, weights: Any = None, dispersion: float = math.inf
) -> tuple[FloatArray, FloatArray]:
    """The residuals and weights of a Newton step from `scores`, which has a row for each score."""
    step = _Pass(Family.__members__[family], len(np.atleast_2d(scores)), 0, excess=1 / dispersion)
    _, (targets, curvatures, _) = step.working(y, weights, scores, (), ())
    return targets.reshape(scores.shape) - scores, curvatures.reshape(scores.shape)


def fit_family(
    source: Source,
    blocks: Sequence[Block],
    family: str,
    *,
    classes: int = 2,
    intercept: bool = True,
    start: FamilyFit | None = None,
    tolerance: float = 1e-9,
    max_passes: int = 100,
    threads: int = 0,
    names: Sequence[str] | None = None,
) -> FamilyFit:
    """Fit counts, with any offset as a second column of y, or classes that are coded from 0.

    `start` lends its variances and coefficients to blocks of the same name.
    """
    require_choice("family", family, FAMILIES)
    many, counts = family == "multinomial", family in ("poisson", "negative_binomial")
    step = _Pass(Family.__members__[family], classes if many else 1, threads)
    thorough = tolerance < _THOROUGH
    fits: Sequence[BlockFit | None] = [None] * step.n_scores
    if start:
        width = next(source.batches()).X.n_columns
        lent = np.array([_lent_weights(fit, blocks, width) for fit in start.fits])
        fits = start.fits
        step = step._replace(weights=lent, excess=1 / start.dispersion, reach=_NEAR)
    solve = partial(fit_blocks, intercept=intercept, threads=threads, names=names, newton_step=True)
    passes, halvings, ceiling, stride, pace = 0, 0, math.inf, 0.0, 1.0
    while True:
        totals, *statistics = source.reduce(step.read, _add_each)
        passes += 1
        if step.weights is None and not counts:  # classes start from scores of 0
            step = step._replace(weights=np.zeros((step.n_scores, statistics[0].n_features + 1)))
        moved = math.inf
        if step.weights is not None and step.previous is not None:
            if not totals.loss <= ceiling and halvings < _MOST_HALVINGS:
                step = step._replace(weights=(step.weights + step.previous) / 2)
                halvings += 1
                continue
            moved = math.inf if halvings else totals.moved

        excess = 0.0 if step.weights is None else totals.next_excess(step.excess)
        moved += abs(totals.excess_slope * (excess - step.excess))
        # The excess and the variances compete for the same spread, and can swing to and fro.
        pace = pace / 2 if stride * (excess - step.excess) < 0 else min(1.25 * pace, 1.0)
        stride = excess - step.excess
        excess = step.excess + pace * stride if passes > _PATIENCE else excess
        # Scores that run on where the loss has stopped changing have no finite best value.
        runaway = totals.largest_move > 0.5 and moved < max(1e-5, 1e-9 * totals.weight)
        settled = runaway or moved < max(10 * tolerance, 1e-5 if passes > 3 * _PATIENCE else 0)
        last = settled or passes >= max_passes
        tilted = thorough and not many and not all(block.flat for block in blocks)
        spread = tilted or (thorough and family == "negative_binomial")
        found = [
            solve(
                sums,
                blocks,
                start=fit,
                tolerance=max(tolerance, min(1e-4 * moved, 1.0)),
                max_steps=200 if last or thorough else 3,
                revive=thorough or passes <= 2,
                covariance=last or spread,
            )
            for sums, fit in zip(statistics, fits, strict=True)
        ]
        found = _centred(found, blocks) if many else found
        change = (sum(fit.squared_error for fit in found) - totals.squared_error) / 2
        if last:
            found = _with_evidence(found, statistics, totals.loss + change, totals.weight)
            converged = settled and all(fit.converged for fit in found)
            found = [replace(fit, converged=converged, steps=passes) for fit in found]
            return FamilyFit(
                tuple(found),
                max(totals.deviance + 2 * change, 0.0),
                1 / step.excess if step.excess else math.inf,
                runaway or (not counts and totals.mistakes == 0),
                passes,
            )
        # A step is halved if the loss comes out well above what its quadratic foretold.
        allowed = 1.01 * totals.loss + 2 * max(change, 0) + 1
        fits, halvings, ceiling = found, 0, math.inf if step.weights is None else allowed
        step = step._replace(
            weights=np.array([fit.weights for fit in found]),
            previous=step.weights,
            covariance=found[0].covariance if spread else None,
            excess=excess,
            reach=_NEAR if moved > _LARGE_STEP else _FAR,
            mean_count=totals.count / totals.weight or 1.0,
            leverage=sum(found[0].degrees.values()) / totals.weight,
        )


def _lent_weights(fit: BlockFit, blocks: Sequence[Block], n_columns: int) -> FloatArray:
    weights = np.append(np.zeros(n_columns), fit.intercept)
    for name, start, size, *_ in blocks:
        if (old := fit.blocks.get(name)) and old.size == size:
            weights[start : start + size] = fit.weights[old.start : old.start + size]
    return weights


def _with_evidence(
    fits: Sequence[BlockFit], statistics: Sequence[Statistics], loss: float, rows: float
) -> list[BlockFit]:
    """Each fit with the whole model's risk and KL. A flat coefficient has a prior density of 1."""
    flat = sum(sums.n_samples - fit.n_effective for sums, fit in zip(statistics, fits, strict=True))
    shrunken = sum(b.degrees for fit in fits for b in fit.blocks.values() if b.ratios.size)
    risk, kl = (loss + (flat + shrunken) / 2) / rows, sum(fit.kl + fit.flat_kl for fit in fits)
    return [replace(fit, n_effective=rows, empirical_risk=risk, kl=kl) for fit in fits]


def _centred(fits: Sequence[BlockFit], blocks: Sequence[Block]) -> list[BlockFit]:
    """Without what the classes have in common, which changes no probability.

    Steps for each class by itself would take long to shed it. A flat coefficient then sums to 0,
    and one with a single variance is as small as its prior can make it.
    """
    weights = np.array([fit.weights for fit in fits])
    weights[:, -1] -= weights[:, -1].mean()
    for block in blocks:
        ratios = np.array([1.0 if block.flat else fit.blocks[block.name].ratios for fit in fits])
        if ratios.ndim == 1 and ratios.all():
            own = weights[:, block.start : block.start + block.size]
            own -= np.average(own, axis=0, weights=1 / ratios)
    return [replace(fit, weights=row) for fit, row in zip(fits, weights, strict=True)]
