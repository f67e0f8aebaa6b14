"""One data set, split for one method: what may be learnt from it, and how it is reported."""

import math
import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pacbayes._base.arrays import FloatArray
from pacbayes._certify import passes
from pacbayes._certify.certificate import Certificate
from pacbayes._certify.claim import Claim
from pacbayes._certify.learner import BayesianLearner, Learner, Seen
from pacbayes._certify.losses import Loss, Miss
from pacbayes._certify.predictor import Predictor
from pacbayes._certify.scorer import Scorer
from pacbayes._core import certificates as core
from pacbayes._core.splitting import row_keys
from pacbayes._data.sources import Source
from pacbayes._data.splitting import Sample, sample_rows

_FOLDS = 3
# A design is learnt again once the held rows have grown by this factor.
_GROWTH = 2.0
_ROWS_OF_TYPICAL_ERRORS, _MOST_QUANTILES = 4000, 401


class Fit(NamedTuple):
    predictor: Predictor
    certificate: Certificate


@dataclass(frozen=True, kw_only=True)
class Plan:
    """What the engine has settled before any row is split."""

    claim: Claim
    # This study's share of the claim's delta.
    delta: float
    # Of the keys, and of any draw that a fixed predictor keeps.
    seed: int
    # Rows with keys below the first are set aside. Each later interval is a block of counted rows.
    edges: Sequence[float]
    # If given, the loss's tolerance is to be found.
    miss_rate: float | None
    # If rows share draws: the hash of every group, once.
    groups: NDArray[np.int64] | None = None


class Study:
    """A method may base any choice on `aside`, `n_counted`, `sizes` and what follows from them.

    The other members reach counted rows, so each use needs a proof.
    """

    def __init__(self, source: Source, learner: Learner, plan: Plan) -> None:
        self.learner, self.plan, self.loss = learner, plan, plan.claim.loss
        self.draws = plan.claim.predictor == "gibbs"
        self._edges = [*np.linspace(0, plan.edges[0], _FOLDS + 1)[:-1].tolist(), *plan.edges]
        self._parts, self._sample = passes.take_survey(
            source, plan.claim.n_samples, learner, self.loss, plan.seed, self._edges
        )
        self.rows_counted = sum(part.n_samples for part in self._parts[_FOLDS:])
        self.grouped = plan.groups is not None
        # Of each block, in units: rows, or else groups.
        self.sizes = np.array([part.n_samples for part in self._parts[_FOLDS:]], np.float64)
        if plan.groups is not None:
            self.sizes = 1.0 * np.histogram(row_keys(plan.seed, plan.groups), plan.edges)[0]
        self.n_counted = int(self.sizes.sum())
        self.scorer = Scorer(
            source, self.n_counted, learner.threads, plan.seed, plan.edges, self.grouped
        )
        shown = list(map(self._first, range(_FOLDS, len(self._parts))))
        self._shown = list(self._prepared(shown)) if learner.learns_design else shown
        self.aside = self._shown[0]

    def before_each_block(self) -> Iterator[Seen]:
        """For each block, the rows with smaller keys than all of its own."""
        # Copies, so that the sum of each one's statistics is freed after its fit.
        return map(replace, self._shown)

    def _first(self, n_parts: int) -> Seen:
        edges, is_last = self._edges[: n_parts + 1], n_parts == len(self._parts) - 1
        rows = self._sample.below(edges[-1])
        return Seen(edges, self._parts[:n_parts], rows, self.plan.seed, is_last=is_last)

    def _prepared(self, shown: list[Seen]) -> Iterator[Seen]:
        """Runs of blocks share the design of the rows before the run, and one pass under it."""
        while shown:
            first, *later = shown
            run = [first, *(s for s in later if len(s.rows.y) < _GROWTH * len(first.rows.y))]
            prepared, parts, shown = self.learner.prepare(first), self._parts, shown[len(run) :]
            if self.learner.reads_statistics:
                rows = prepared.design.over(self.scorer.source)
                parts = passes.sum_parts(rows, self.plan.seed, run[-1].edges, self.learner.threads)
            yield from (replace(s, parts=parts[: len(s.parts)], prepared=prepared) for s in run)

    @cached_property
    def counted_rows(self) -> Sample:
        """As many as memory should hold, to choose a PAC-Bayes posterior on."""
        size = Learner.rows_held(self.learner, self._sample.X.n_columns, self.loss)
        low = self.plan.edges[0]
        return sample_rows(self.scorer.source, self.plan.seed, size, low=low, finite=True)

    @property
    def bayesian(self) -> BayesianLearner:
        if not isinstance(self.learner, BayesianLearner):
            raise ValueError("PAC-Bayes and Gibbs hold-outs need a learner with a posterior")
        return self.learner

    @cached_property
    def pilot_predictions(self) -> FloatArray:
        """Cross-validated within the rows set aside: a preview of those of the counted rows."""
        return self.learner.cross_validate(self.aside, self.loss)

    def pilot_losses(self, loss: Loss) -> FloatArray:
        losses = loss.values(self.pilot_predictions, self.aside.rows.y)
        if self.grouped:
            group = np.unique_inverse(self.aside.rows.keys).inverse_indices
            losses = np.minimum(np.bincount(group, losses) / np.bincount(group), 1.0)
        # An imagined miss keeps a pilot without any from staking everything on there being none.
        return np.append(losses, 1.0) if loss.zero_one else losses

    def bet(self, loss: Loss, delta: float) -> float:
        return core.choose_bet(self.pilot_losses(loss), self.n_counted, delta)

    def certified(
        self, predictor: Predictor, loss: Loss, loss_sum: float, formula: str, **terms: Any
    ) -> Fit:
        """`terms` are the formula's but for the number of rows."""
        terms["n"] = self.n_counted
        return Fit(predictor, self.claim(loss).proved(formula, terms, self.risk(loss_sum)))

    def risk(self, loss_sum: float) -> float:
        return min(loss_sum / self.n_counted, 1.0)

    def uncertified(self, predictor: Predictor, reason: str | None = None) -> Fit:
        """For when no row is counted, or no tolerance reaches the miss rate."""
        searched = self.plan.miss_rate is not None
        loss = replace(self.loss, tolerance=math.inf) if searched else self.loss
        return Fit(predictor, self.claim(loss).unproved(reason))

    def typical_errors(self, predictor: Predictor) -> FloatArray | None:
        """Quantiles of the errors, on the held rows of the largest keys, for uncovered intervals.

        Those rows are counted ones, each under its own model, unless the rows set aside are many.
        """
        rows, threads = (
            self._sample.take(slice(-_ROWS_OF_TYPICAL_ERRORS, None)),
            self.learner.threads,
        )
        if not self.loss.numeric:
            return None
        rows = (
            rows.take(rows.keys >= self.plan.edges[0])
            if rows.keys[-1] >= self.plan.edges[0]
            else rows
        )
        if predictor.weights is None:
            predictions = predictor.predict(rows.X, np.random.default_rng(0), threads)
        else:
            parts = np.searchsorted(self.plan.edges[1:-1], rows.keys, side="right")
            predictions = predictor.models.chosen(rows.X, parts, threads)
        errors = (self.loss if isinstance(self.loss, Miss) else Miss()).errors(predictions, rows.y)
        places = np.linspace(0, len(errors) - 1, min(len(errors), _MOST_QUANTILES))
        return np.sort(errors)[places.round().astype(np.intp)]

    def claim(self, loss: Loss) -> Claim:
        claim = self.plan.claim
        return replace(
            claim,
            loss=loss,
            baseline=loss.baseline(self._sample.y, self._target_variance),
            assumptions=self.learner.assumptions(self.aside) + claim.assumptions,
        )

    @cached_property
    def _target_variance(self) -> float:
        return reduce(operator.add, self._parts)._target_variance()
