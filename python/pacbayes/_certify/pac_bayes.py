"""The methods that choose a Gaussian posterior by minimising its bound on the counted rows."""

import math
from typing import Any, NamedTuple

import numpy as np

from pacbayes._base.arrays import FloatArray
from pacbayes._certify import search
from pacbayes._certify.losses import Loss
from pacbayes._certify.predictor import LinearModels, Predictor
from pacbayes._certify.study import Fit, Study
from pacbayes._core import certificates as core
from pacbayes._core.linear import LinearModel

# Catoni's beta is chosen for a posterior this many nats from its prior.
_USUAL_KL = 2.0


class GibbsPosterior(NamedTuple):
    """A posterior beside the component of the prior that it was fitted to."""

    component: LinearModel
    whitened: core.Whitened
    mass: float = 1.0

    @property
    def model(self) -> LinearModel:
        return self.whitened.applied_to(self.component)

    @property
    def divergence(self) -> float:
        """At least the KL divergence from the whole prior."""
        return self.whitened.kl() - math.log(self.mass)

    def draw(self, normals: FloatArray) -> tuple[LinearModel, float]:
        """A fixed function, and at least ln(posterior density / prior density) there."""
        log_ratio = self.whitened.log_density_ratio(normals) - math.log(self.mass)
        return self.model.draw(normals), max(log_ratio, 0.0)


def learnt_prior(study: Study) -> Fit:
    learner = study.bayesian
    prior = learner.posterior(study.aside, study.loss)
    units_a_row = study.n_counted / study.rows_counted  # The minimiser sums over rows.

    def certify_at(loss: Loss, delta: float) -> Fit:
        pilot = study.pilot_losses(loss)
        risk = float(pilot.mean()) if len(pilot) else 0.5
        beta = core.choose_beta(risk, _USUAL_KL, study.n_counted, delta)
        minimiser = _minimiser(study, prior, loss)
        posterior = least_catoni_bound(minimiser, prior, learner.prior_spreads, beta * units_a_row)
        return _certified(study, posterior, loss, "catoni", delta=delta, beta=beta)

    return search.settle(study, certify_at)


def least_catoni_bound(
    minimiser: core.BoundMinimiser, prior: LinearModel, masses: dict[float, float], beta: float
) -> GibbsPosterior:
    """Under the mixture of `prior` at several spreads, each with its mass."""
    minima = {spread: minimiser.minimise_catoni(beta, spread) for spread in masses}
    best = min(masses, key=lambda spread: minima[spread].value - math.log(masses[spread]))
    return GibbsPosterior(prior.with_spread(best), minima[best].posterior, masses[best])


def data_free_prior(study: Study) -> Fit:
    learner, n = study.bayesian, study.n_counted

    def certify_at(loss: Loss, delta: float) -> Fit:
        delta /= learner.n_data_free_priors
        start = learner.start_data_free(study.counted_rows, loss, n, delta)
        minimiser = _minimiser(study, start.prior, loss)
        minima = (minimiser.minimise_seeger(guess, n, delta) for guess in start.guesses)
        best = min(minima, key=lambda minimum: minimum.value)
        posterior = GibbsPosterior(start.prior, best.posterior)
        return _certified(study, posterior, loss, "seeger", delta=delta)

    return search.settle(study, certify_at)


def _minimiser(study: Study, prior: LinearModel, loss: Loss) -> core.BoundMinimiser:
    rows, threads = study.counted_rows, study.learner.threads
    return core.BoundMinimiser(prior, loss.under_gaussian(), rows.X.blocks, rows.y, threads)


def _certified(
    study: Study, posterior: GibbsPosterior, loss: Loss, formula: str, **terms: Any
) -> Fit:
    if study.draws or loss.convex:
        model, kl = posterior.model, posterior.divergence
        predictor = Predictor(LinearModels.of(model, loss.clip), None, study.draws)
        total = study.scorer.losses(model, loss).total
    else:
        # Without convexity the mean is not covered; a single draw, kept for good, is.
        generator = np.random.default_rng([study.plan.seed, 1])
        model, kl = posterior.draw(generator.standard_normal(posterior.component.rank))
        predictor = Predictor.alone(LinearModels.of(model, loss.clip))
        total = study.scorer.losses(predictor.models, loss).total
    return study.certified(predictor, loss, total, formula, risk=study.risk(total), kl=kl, **terms)
