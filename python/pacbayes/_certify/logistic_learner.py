"""Bayesian logistic regression, on rows held in memory, as a learner. Labels are 0 and 1."""

from typing import ClassVar

from pacbayes._base.arrays import FloatArray
from pacbayes._certify.learner import BayesianLearner, Seen
from pacbayes._certify.losses import UNBOUNDED, Loss
from pacbayes._certify.predictor import LinearModels
from pacbayes._core import certificates, glm
from pacbayes._core.linear import LinearModel
from pacbayes._data.sources import ArraySource, Batch
from pacbayes._data.splitting import Sample
from pacbayes._design.labels import TWO_LABELS
from pacbayes._fit.logistic import fit_logistic


class LogisticLearner(BayesianLearner):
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
        posterior, _, _ = fit_logistic(
            ArraySource(Batch(rows.X, rows.y)),
            scaled=True,
            prior_variance=None,
            intercept=glm.Intercept.weak,
            search_tolerance=0.2,
            threads=self.threads,
        )
        return posterior
