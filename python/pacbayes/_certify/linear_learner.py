"""Bayesian linear regression, from statistics, as a learner."""

from collections.abc import Callable
from typing import ClassVar

import numpy as np

from pacbayes._certify.learner import BayesianLearner, Seen
from pacbayes._certify.losses import UNBOUNDED, Loss
from pacbayes._certify.predictor import LinearModels, Models
from pacbayes._core import certificates as core
from pacbayes._core.linear import LinearModel
from pacbayes._data.splitting import Sample, sample_size
from pacbayes._tables.statistics import Statistics

# A convex loss uses its rows only to choose a bet, and the bound is flat near the best one.
_PILOT_ROWS = 2048
# A right linear model seldom predicts beyond all its targets; this many such rows show an edge.
_OVERSHOOTS_OF_AN_EDGE = 3
# Steps down the miss rate. Each takes the model further from least squares.
_STEPS = 2
_SHARES_COUNTED = np.linspace(0.2, 0.5, 31)
# How many percent the bound must fall to be worth one percent more squared error.
_PRICE_OF_ERROR = 5.0
# A miss rate near 10% is bounded to within this, over the root of the rows counted, of itself.
_RELATIVE_SLACK = 2.0


class LinearLearner(BayesianLearner):
    reads_statistics = True
    snapshot_edges = tuple(np.geomspace(0.35, 1, 13).tolist())
    holdout_spread = 1.0
    prior_spreads: ClassVar = {0.4: 1.0}
    n_data_free_priors = core.DATA_FREE_PRIORS

    def fit(self, seen: Seen, loss: Loss) -> LinearModels:
        """The posterior mean, clipped at any edge that the targets show."""
        model, rows = self.from_statistics(seen.statistics, loss), seen.rows
        low, high = loss.clip
        if loss.zero_one and len(rows.y) > 0:
            values = model.predict_draws(UNBOUNDED, (), rows.X.blocks, self.threads)
            if np.count_nonzero(values < rows.y.min()) >= _OVERSHOOTS_OF_AN_EDGE:
                low = float(rows.y.min())
            if np.count_nonzero(values > rows.y.max()) >= _OVERSHOOTS_OF_AN_EDGE:
                high = float(rows.y.max())
        return LinearModels.of(model, (low, high))

    def from_statistics(self, sums: Statistics, loss: Loss, spread: bool = False) -> LinearModel:
        without_rows = loss.clip[0] + loss.width / 2 if loss.target_range else 0.0
        return core.learn_regression(sums._sums, without_rows, spread, self.threads)

    def posterior(self, seen: Seen, loss: Loss) -> LinearModel:
        return self.from_statistics(seen.statistics, loss, spread=True)

    def rows_held(self, width: int, loss: Loss) -> int:
        return min(sample_size(width), _PILOT_ROWS) if loss.convex else sample_size(width)

    def share_to_learn(self, n_rows: int, width: int) -> float:
        """Count between a fifth and a half of the rows: more, the less the model needs them."""
        slack = _RELATIVE_SLACK / np.sqrt(_SHARES_COUNTED * n_rows)
        extra_error = max(width, 1) / n_rows * _SHARES_COUNTED / (1 - _SHARES_COUNTED)
        counted = _SHARES_COUNTED[np.argmin(slack + _PRICE_OF_ERROR * extra_error)]
        return round(1 - float(counted), 2)

    def tune(self, model: Models, seen: Seen, tolerance: Callable[[], float]) -> LinearModels:
        assert isinstance(model, LinearModels)
        tuned, X, y = model.gaussian(), seen.rows.X.blocks, seen.rows.y
        for _ in range(_STEPS):
            tuned = core.tune_for_tolerance(tuned, *model.clip, X, y, tolerance(), self.threads)
        return LinearModels.of(tuned, model.clip)

    def start_data_free(
        self, counted: Sample, loss: Loss, n: int, delta: float
    ) -> core.DataFreeStart:
        X, y, unit = counted.X.blocks, counted.y, loss.tolerance or loss.width

        def start_at(risk: float, kl: float) -> core.DataFreeStart:
            beta = core.choose_beta(risk, kl, n, delta) * n / len(y)
            return core.start_regression(X, y, unit, loss.zero_one, beta, self.threads)

        # Seeger's bound is the least of Catoni's over beta, so beta and the posterior take turns.
        first = start_at(0.1, counted.X.n_columns + 1)
        guess = first.guesses[0]
        losses = loss.under_gaussian().of_rows(guess.applied_to(first.prior), X, y, self.threads)
        return start_at(float(losses.mean()), guess.kl())
