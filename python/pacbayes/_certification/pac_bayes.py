"""Chooses a Gaussian posterior by minimising its PAC-Bayes bound on the counted rows."""

from functools import partial
from typing import Any

import numpy as np

from pacbayes._arrays import FloatArray
from pacbayes._certification import passes, search
from pacbayes._certification.predictor import Models, Predictor, alone
from pacbayes._certification.study import Fit, Study
from pacbayes._core import certificates as core
from pacbayes._statistics import Statistics

LEARNT_EDGES = (0.5, 1.0)
# A learnt prior is this much narrower than the posterior of its rows: spread adds to the risk.
_PRIOR_SPREAD = 0.4
_USUAL_KL = 2.0
_MOST_PASSES = 40
_NEGLIGIBLE_NATS = 0.01


def certify_learnt(study: Study) -> Fit:
    prior = study.learn(study.aside, spread=True)
    prior.functions[1:] *= _PRIOR_SPREAD
    zeros = np.zeros(len(prior.functions) - 1)

    def certify_at(tolerance: float | None, delta: float) -> Fit:
        pilot = study.pilot_losses(tolerance)
        risk = float(pilot.mean()) if len(pilot) else 0.5
        beta = core.choose_beta(risk, _USUAL_KL, study.n_counted, delta)
        posterior = _minimise(study, prior, core.Whitened(zeros, zeros), tolerance, beta)
        return _fit(study, prior, posterior, tolerance, "catoni", {"delta": delta, "beta": beta})

    return search.settle(study, certify_at)


def certify_data_free(study: Study) -> Fit:
    counted = passes.statistics_with_constant(
        study.task, study.scorer.source, study.scorer.edges[0]
    )
    return search.settle(study, partial(_certify_data_free_at, study, counted))


def _certify_data_free_at(
    study: Study, counted: Statistics, tolerance: float | None, delta: float
) -> Fit:
    task, n = study.task, study.n_counted
    delta /= core.DATA_FREE_PRIORS

    # Seeger's bound is the least of Catoni's over beta, so beta and the posterior take turns.
    def best_beta(prior: Models, posterior: core.Whitened) -> float:
        risk = _tally(study, prior, posterior, tolerance).losses[0] / n
        return core.choose_beta(risk, posterior.kl(), n, delta)

    beta = core.choose_beta(0.1, counted.n_features or 1, n, delta)
    for _ in range(2):
        functions, posterior = core.start_data_free(
            counted._sums, tolerance or task.width, not task.squared, beta
        )
        prior = Models(np.zeros_like(study.centre), functions, task.clip)
        beta = best_beta(prior, posterior)
    posterior = _minimise(study, prior, posterior, tolerance, beta)
    posterior = _minimise(study, prior, posterior, tolerance, best_beta(prior, posterior))
    return _fit(study, prior, posterior, tolerance, "seeger", {"delta": delta})


def _moved(prior: Models, posterior: core.Whitened) -> Models:
    return prior._replace(functions=posterior.applied_to(prior.functions))


def _tally(
    study: Study, prior: Models, posterior: core.Whitened, tolerance: float | None
) -> passes.Tally:
    return study.scorer.gaussian(_moved(prior, posterior), tolerance)


def _minimise(
    study: Study, prior: Models, start: core.Whitened, tolerance: float | None, beta: float
) -> core.Whitened:
    """Minimise beta * (sum of losses) + KL, of which Catoni's bound is an increasing function."""
    from scipy.optimize import minimize

    size, unit = len(start.shift), np.exp(start.log_spread)
    if size == 0:
        return start

    # Steps are measured in the starting spreads, which makes the problem well conditioned.
    def at(step: FloatArray) -> core.Whitened:
        return core.Whitened(start.shift + unit * step[:size], start.log_spread + step[size:])

    def nats_and_gradient(step: FloatArray) -> tuple[float, FloatArray]:
        posterior = at(step)
        tally = _tally(study, prior, posterior, tolerance)
        gradient = posterior.gradient(beta * tally.by_shift, beta * tally.by_log_spread)
        gradient[:size] *= unit
        return beta * tally.losses[0] + posterior.kl(), gradient

    result = minimize(
        nats_and_gradient,
        np.zeros(2 * size),
        jac=True,
        method="L-BFGS-B",
        bounds=[(None, None)] * size + [(-20, 5)] * size,
        options={"maxfun": _MOST_PASSES, "gtol": _NEGLIGIBLE_NATS, "ftol": 1e-7},
    )
    return at(result.x)


def _fit(
    study: Study,
    prior: Models,
    posterior: core.Whitened,
    tolerance: float | None,
    formula: str,
    terms: dict[str, Any],
) -> Fit:
    task, models = study.task, _moved(prior, posterior)
    if task.squared or task.predictor == "gibbs":
        predictor = Predictor(models, None, draws=task.predictor == "gibbs")
        loss_sum, kl = study.scorer.gaussian(models, tolerance).losses[0], posterior.kl()
    else:
        # Misses are not convex, so the mean is not covered; a single draw, kept for good, is.
        normals = np.random.default_rng([task.seed, 1]).standard_normal(len(posterior.shift))
        drawn = models._replace(functions=np.append(1.0, normals)[None] @ models.functions)
        predictor = alone(drawn)
        loss_sum = study.scorer.misses(drawn, np.array([tolerance])).losses[0]
        kl = max(posterior.log_density_ratio(normals), 0.0)
    terms = {"risk": min(loss_sum / study.n_counted, 1.0), "kl": kl} | terms
    return Fit(predictor, study.certificate(formula, terms, loss_sum, tolerance))
