"""Bayesian logistic regression, on rows held in memory, as a learner."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from pacbayes._base.arrays import Columns, FloatArray
from pacbayes._certify.learner import BayesianLearner, Learner, Seen
from pacbayes._certify.losses import UNBOUNDED, Loss
from pacbayes._certify.predictor import AnyModels, LinearModels
from pacbayes._core import certificates, glm
from pacbayes._core.linear import LinearModel
from pacbayes._data.sources import ArraySource, Batch
from pacbayes._data.splitting import Sample
from pacbayes._design.labels import TWO_LABELS
from pacbayes._fit.logistic import fit_logistic, require_logistic_width


class LogisticLearner(BayesianLearner):
    """For the labels 0 and 1."""

    holdout_spread = 0.125
    prior_spreads: ClassVar = {0.125: 0.8, 0.5: 0.15, 2.0: 0.05}
    # The prior and the pilot both come from one fit.
    _latest: tuple[Seen, LinearModel] | None = None

    def fit(self, seen: Seen, loss: Loss) -> LinearModels:
        return LinearModels.of(self.posterior(seen, loss).with_spread(0), UNBOUNDED)

    def posterior(self, seen: Seen, loss: Loss) -> LinearModel:
        if self._latest is None or self._latest[0] is not seen:
            self._latest = seen, self._laplace(seen.rows)
        return self._latest[1]

    def cross_validate(self, seen: Seen, loss: Loss) -> FloatArray:
        posterior = self.posterior(seen, loss)
        return glm.leave_one_out_scores(posterior, seen.rows.X.blocks, seen.rows.y)

    def start_data_free(
        self, counted: Sample, loss: Loss, n: int, delta: float
    ) -> certificates.DataFreeStart:
        fit = self._laplace(counted)
        return certificates.start_classification(fit, counted.X.blocks, counted.y, self.threads)

    def assumptions(self, seen: Seen) -> tuple[str, ...]:
        """Uncounted rows with both labels fix the labels' meaning by themselves."""
        return () if 0 < seen.rows.y.sum() < len(seen.rows.y) else (TWO_LABELS,)

    def _laplace(self, rows: Sample) -> LinearModel:
        require_logistic_width(rows.X.n_columns)
        posterior, _, _ = fit_logistic(
            ArraySource(Batch(rows.X, rows.y)),
            scaled=True,
            prior_variance=None,
            intercept=glm.Intercept.weak,
            search_tolerance=0.2,
            threads=self.threads,
        )
        return posterior


class BestScore(NamedTuple):
    """Predicts the code whose linear function is greatest."""

    scores: LinearModels
    codes: NDArray[np.int64]

    def __call__(self, X: Columns) -> FloatArray:
        return np.array(self.codes[self.of(X).argmax(axis=1)], np.float64)

    def of(self, X: Columns) -> FloatArray:
        centre, functions, clip = self.scores
        each = (LinearModel(centre, mean, functions[:0]) for mean in functions)
        return np.column_stack([model.predict_draws(clip, (), X.blocks, 0) for model in each])

    def to_state(self) -> dict[str, Any]:
        return {"kind": "best_score", "codes": self.codes} | self.scores.to_state()

    @classmethod
    def from_state(cls, state: Mapping[str, Any], width: int) -> Self:
        scores = LinearModels.from_state(state, width)
        return cls(scores, np.asarray(state["codes"], np.int64).reshape(len(scores.functions)))


class OneAgainstRestLearner(Learner):
    """For any number of classes: a logistic model of each against the others."""

    def fit(self, seen: Seen, loss: Loss) -> AnyModels:
        # A class that only counted rows have gets no model, since they must not change this one.
        rows, two_classes = seen.rows, LogisticLearner(self.threads)
        codes = np.unique(rows.y).astype(np.int64)
        first, *others = (
            two_classes.fit(replace(seen, rows=rows._replace(y=1.0 * (rows.y == code))), loss)
            for code in codes
        )
        return AnyModels((BestScore(first.followed_by(others), codes),), UNBOUNDED)
