"""The methods whose models never see the rows that score them: the hold-out and the sequential."""

import math
from bisect import bisect_right
from dataclasses import replace

import numpy as np

from pacbayes import bounds
from pacbayes._certify import search
from pacbayes._certify.losses import Loss, Miss
from pacbayes._certify.predictor import LinearModels, Models, Predictor
from pacbayes._certify.study import Fit, Study
from pacbayes._core.linear import LinearModel

# A smaller first part tightens the bound, and adds poorer models to the average.
SEQUENTIAL_EDGES = tuple(np.geomspace(0.35, 1, 13).tolist())


def sequential(study: Study) -> Fit:
    """Score each block with the model of all rows before it."""
    first, *later = (study.learner.fit(seen, study.loss) for seen in study.before_each_block())
    snapshots = first.followed_by(later)
    predictor = Predictor.mixture(snapshots, study.sizes, study.draws)
    if not isinstance(study.loss, Miss):
        return _by_product(study, predictor, snapshots, study.loss, study.plan.delta)

    # One pass serves the whole search, since the product of 0-1 losses follows from their count.
    grid = search.paid_grid(study)
    counts = study.scorer.misses(snapshots, study.loss, grid)
    misses: dict[float | None, float] = dict(zip(grid, counts, strict=True))

    def certify_at(loss: Loss, delta: float) -> Fit:
        bet, count = study.bet(loss, delta), misses[loss.tolerance]
        terms = {"log_product": count * math.log1p(-bet), "delta": delta, "bet": bet}
        return study.certified(predictor, loss, count, "product", **terms)

    return search.settle(study, certify_at)


def holdout(study: Study) -> Fit:
    """Fit one model on the rows set aside, and score it on the others."""
    if study.draws:
        return _holdout_of_posterior(study)
    loss, delta = study.loss, study.plan.delta
    model = study.learner.fit(study.aside, loss)
    if not loss.zero_one:
        return _by_product(study, Predictor.alone(model), model, loss, delta)
    if isinstance(loss, Miss):
        model = study.learner.tune(model, study.aside, search.guess(study))
    if study.plan.miss_rate is not None:
        return _least_tolerance(study, model, study.plan.miss_rate)
    errors = study.scorer.losses(model, loss).total
    terms = {"risk": study.risk(errors), "delta": delta, "method": "binomial"}
    return study.certified(Predictor.alone(model), loss, errors, "holdout", **terms)


def _least_tolerance(study: Study, model: Models, miss_rate: float) -> Fit:
    """Misses only fall as the tolerance grows, so this search is a single test."""
    n, delta, grid = study.n_counted, study.plan.delta, search.free_grid(study)

    def bound(count: int) -> float:
        return float(bounds.holdout(count / n, n, delta, method="binomial"))

    assert isinstance(study.loss, Miss)
    misses = study.scorer.misses(model, study.loss, grid)
    allowed = bisect_right(range(n + 1), miss_rate, key=bound) - 1
    chosen = int(np.count_nonzero(misses > allowed))
    if chosen == len(grid):
        return study.uncertified(Predictor.alone(model))
    loss = replace(study.loss, tolerance=grid[chosen])
    terms = {"risk": allowed / n, "delta": delta, "method": "binomial"}
    return study.certified(Predictor.alone(model), loss, misses[chosen], "holdout", **terms)


def _holdout_of_posterior(study: Study) -> Fit:
    learner = study.bayesian
    posterior = learner.posterior(study.aside, study.loss).with_spread(learner.holdout_spread)
    predictor = Predictor(LinearModels.of(posterior, study.loss.clip), None, draws=True)

    def certify_at(loss: Loss, delta: float) -> Fit:
        if loss.numeric:
            return _by_product(study, predictor, posterior, loss, delta)
        # A narrow Gaussian's errors are nearly all 0 or 1, where the kl bound needs no bet.
        errors = study.scorer.losses(posterior, loss).total
        terms = {"risk": study.risk(errors), "delta": delta, "method": "kl"}
        return study.certified(predictor, loss, errors, "holdout", **terms)

    return search.settle(study, certify_at)


def _by_product(
    study: Study, predictor: Predictor, scored: Models | LinearModel, loss: Loss, delta: float
) -> Fit:
    bet = study.bet(loss, delta)
    total, (log_product,) = study.scorer.losses(scored, loss, [bet])
    terms = {"log_product": log_product, "delta": delta, "bet": bet}
    return study.certified(predictor, loss, total, "product", **terms)
