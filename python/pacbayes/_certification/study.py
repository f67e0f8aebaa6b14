"""One data set, split for one method: what may be learnt from it, and how it is reported."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from pacbayes._arrays import FloatArray
from pacbayes._certificate import Certificate
from pacbayes._certification import passes
from pacbayes._certification.predictor import Models, Predictor
from pacbayes._certification.task import UNBOUNDED, Task
from pacbayes._core import certificates as core
from pacbayes._sources import RowSource
from pacbayes._statistics import Statistics

_FOLDS = 3
# A right linear model seldom predicts beyond all its targets; this many such rows show an edge.
_OVERSHOOTS_OF_AN_EDGE = 3


class Fit(NamedTuple):
    predictor: Predictor
    certificate: Certificate


class Study:
    """Rows with keys below `edges[0]` are set aside to learn from. The bound counts the others.

    Every public attribute but `scorer` and `blocks` depends on the rows set aside and on the keys
    alone, so a method may use them for any choice.
    """

    def __init__(self, task: Task, method: str, source: RowSource, edges: Sequence[float]) -> None:
        self.task = task
        self._method = method
        self._fold_edges = np.linspace(0, edges[0], _FOLDS + 1).tolist()
        survey = passes.survey(task, source, [*self._fold_edges[:-1], *edges])
        self._folds = survey.parts[:_FOLDS]
        self._sample = survey.sample
        if method == "pac_bayes":
            source = passes.held_if_small(source, survey.sample)

        self.scorer = passes.Scorer(task, source, edges)
        self.blocks = survey.parts[_FOLDS:]
        self.n_counted = sum(int(block.n_samples) for block in self.blocks)
        self.aside = passes.merged(self._folds)
        self.rows_aside = survey.sample.below(edges[0])
        self.centre = passes.feature_means(self.aside)

    def learn(self, statistics: Statistics, *, spread: bool = False) -> Models:
        """The posterior mean, or with `spread` the posterior as a Gaussian predictor."""
        task = self.task
        functions = core.learn_functions(
            statistics._sums, self.centre, task.fallback, spread, task.threads
        )
        return Models(self.centre, functions, task.clip)

    @cached_property
    def first_model(self) -> Models:
        """The posterior mean of the rows set aside, clipped at any edge that their targets show."""
        model, rows = self.learn(self.aside), self.rows_aside
        if self.task.squared or len(rows.y) == 0:
            return model
        values = model._replace(clip=UNBOUNDED).first_function(rows.X, self.task.threads)
        low, high = model.clip
        if np.count_nonzero(values < rows.y.min()) >= _OVERSHOOTS_OF_AN_EDGE:
            low = float(rows.y.min())
        if np.count_nonzero(values > rows.y.max()) >= _OVERSHOOTS_OF_AN_EDGE:
            high = float(rows.y.max())
        return model._replace(clip=(low, high))

    @cached_property
    def pilot_errors(self) -> FloatArray:
        """Cross-validated absolute errors on the rows set aside: a preview of the counted ones."""
        rows, errors = self.rows_aside, [np.empty(0)]
        for k, ends in enumerate(pairwise(np.searchsorted(rows.keys, self._fold_edges))):
            fold = rows.take(slice(*ends))
            if len(fold.y) > 0:
                model = self.learn(passes.merged(self._folds[:k] + self._folds[k + 1 :]))
                errors.append(np.abs(model.first_function(fold.X, self.task.threads) - fold.y))
        return np.concatenate(errors)

    def pilot_losses(self, tolerance: float | None) -> FloatArray:
        if tolerance is None:
            return np.square(self.pilot_errors / self.task.width)
        # An imagined miss keeps a pilot without any from staking everything on there being none.
        return np.append(self.pilot_errors > tolerance, 1.0)

    def bet(self, tolerance: float | None, delta: float) -> float:
        return core.choose_bet(self.pilot_losses(tolerance), self.n_counted, delta)

    def certificate(
        self, formula: str, terms: dict[str, Any], loss_sum: float, tolerance: float | None
    ) -> Certificate:
        return self.task.certificate(
            formula,
            terms=terms | {"n": self.n_counted},
            n_counted=self.n_counted,
            empirical_risk=self.task.scale * loss_sum / self.n_counted,
            **self._description(tolerance),
        )

    def product_certificate(
        self, tally: passes.Tally, bet: float, delta: float, tolerance: float | None
    ) -> Certificate:
        terms = {"log_product": tally.log_products[0], "delta": delta, "bet": bet}
        return self.certificate("product", terms, tally.losses[0], tolerance)

    def uncertified(self, predictor: Predictor) -> Fit:
        """For when no row is counted, or no tolerance reaches the miss rate."""
        tolerance = self.task.tolerance if self.task.miss_rate is None else np.inf
        return Fit(predictor, self.task.certificate(None, **self._description(tolerance)))

    def _description(self, tolerance: float | None) -> dict[str, Any]:
        if tolerance is None:
            baseline = passes.target_variance(passes.merged([self.aside, *self.blocks]))
        else:
            baseline = core.constant_miss_rate(self._sample.y, tolerance)
        return {
            "method": self._method,
            "n_samples": self._sample.n_samples,
            "seed": self.task.given_seed,
            "tolerance": tolerance,
            "baseline": baseline,
        }
