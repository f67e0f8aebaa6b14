"""The methods whose models never see the rows that score them: the hold-out and the sequential."""

import math
from dataclasses import replace
from functools import partial

from pacbayes._certify import search, tallies
from pacbayes._certify.losses import Loss, Miss
from pacbayes._certify.predictor import AnyModels, LinearModels, Models, Predictor
from pacbayes._certify.scorer import TOLERANCES
from pacbayes._certify.study import Fit, Study
from pacbayes._core.linear import LinearModel


def sequential(study: Study) -> Fit:
    """Score each block with the model of all rows before it."""
    first, *later = (study.learner.fit(seen, study.loss) for seen in study.before_each_block())
    assert isinstance(first, LinearModels | AnyModels)
    snapshots = first.followed_by(later)
    predictor = Predictor.mixture(snapshots, study.sizes, study.draws)
    return search.settle(study, partial(_by_product, study, predictor, snapshots))


def holdout(study: Study) -> Fit:
    """Fit one model on the rows set aside, and score it on the others."""
    if study.draws:
        return _holdout_of_posterior(study)
    loss, delta, n = study.loss, study.plan.delta, study.n_counted
    model = study.learner.fit(study.aside, loss)
    if type(loss) is Miss:
        model = study.learner.tune(model, study.aside, partial(search.guess, study))
    predictor = Predictor.alone(model)
    if study.plan.miss_rate is not None:
        return _least_tolerance(study, predictor, study.plan.miss_rate)
    if study.grouped:
        total, log_products = study.scorer.losses(model, loss, tallies.BETS)
        terms = tallies.best_bet(log_products, n, delta)
        return study.certified(predictor, loss, total, "product", **terms)
    if not loss.zero_one:
        return _by_product(study, predictor, model, loss, delta)
    errors = study.scorer.losses(model, loss).total
    return study.certified(predictor, loss, errors, "holdout", **tallies.binomial(errors, n, delta))


def _least_tolerance(study: Study, predictor: Predictor, miss_rate: float) -> Fit:
    """Misses only fall as the tolerance grows, so this search is a single test."""
    assert isinstance(study.loss, Miss)
    found = study.scorer.errors(predictor.models, study.loss).search(
        study.claim(replace(study.loss, tolerance=math.inf)),
        study.plan.delta,
        miss_rate,
        lambda step: study.claim(replace(study.loss, tolerance=TOLERANCES.value(step))),
    )
    if found.reason is None and found.tolerance == math.inf:
        found = study.claim(found._loss).unproved(tallies.INFINITE_ERRORS)
    return Fit(predictor, found)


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
