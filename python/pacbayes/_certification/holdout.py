"""Fits one model on the rows set aside, and scores it on the others."""

from bisect import bisect_right

import numpy as np

from pacbayes import bounds
from pacbayes._certification import search
from pacbayes._certification.predictor import Models, Predictor, alone
from pacbayes._certification.study import Fit, Study
from pacbayes._core import certificates as core

_SHARES = np.linspace(0.2, 0.5, 31)
# How many percent the bound must fall to be worth one percent more squared error.
_PRICE_OF_ERROR = 5.0
# A miss rate near 10% is bounded to within this, over the root of the rows counted, of itself.
_RELATIVE_SLACK = 2.0
# Steps down the miss rate. Each takes the model further from least squares.
_STEPS = 2


def edges(n_samples: int, n_features: int) -> tuple[float, float]:
    """Count between a fifth and a half of the rows: more, the less the model needs them."""
    slack = _RELATIVE_SLACK / np.sqrt(_SHARES * n_samples)
    extra_error = max(n_features, 1) / n_samples * _SHARES / (1 - _SHARES)
    return round(1 - float(_SHARES[np.argmin(slack + _PRICE_OF_ERROR * extra_error)]), 2), 1.0


def certify(study: Study) -> Fit:
    task = study.task
    if task.predictor == "gibbs":
        return _certify_posterior(study)
    if not task.squared:
        return _certify_misses(study, alone(_tuned(study)))
    bet = study.bet(None, task.own_delta)
    tally = study.scorer.squared_errors(study.first_model, [bet])
    return Fit(
        alone(study.first_model), study.product_certificate(tally, bet, task.own_delta, None)
    )


def _tuned(study: Study) -> Models:
    model, rows = study.first_model, study.rows_aside
    tolerance, threads = search.guess(study), study.task.threads
    for _ in range(_STEPS):
        function = core.tune_for_tolerance(model.to_core(), rows.X, rows.y, tolerance, threads)
        model = model._replace(functions=function)
    return model


def _certify_misses(study: Study, predictor: Predictor) -> Fit:
    task, n = study.task, study.n_counted
    grid = search.free_grid(study) if task.tolerance is None else np.array([task.tolerance])
    misses = study.scorer.misses(predictor.models, grid).losses
    allowed, chosen = int(misses[0]), 0
    if task.miss_rate is not None:
        # Misses only fall as the tolerance grows, so this search is a single test.
        def bound(count: int) -> float:
            return float(bounds.holdout(count / n, n, task.own_delta, method="binomial"))

        allowed = bisect_right(range(n + 1), task.miss_rate, key=bound) - 1
        chosen = int(np.count_nonzero(misses > allowed))
        if chosen == len(grid):
            return study.uncertified(predictor)
    terms = {"risk": allowed / n, "delta": task.own_delta, "method": "binomial"}
    return Fit(predictor, study.certificate("holdout", terms, misses[chosen], grid[chosen]))


def _certify_posterior(study: Study) -> Fit:
    posterior = study.learn(study.aside, spread=True)

    def certify_at(tolerance: float | None, delta: float) -> Fit:
        bet = study.bet(tolerance, delta)
        tally = study.scorer.gaussian(posterior, tolerance, [bet])
        certificate = study.product_certificate(tally, bet, delta, tolerance)
        return Fit(Predictor(posterior, None, draws=True), certificate)

    return search.settle(study, certify_at)
