"""Seeded simulations in which each bound holds at its delta, and a slightly tighter one does not.

Most take the best of very many predictors whose losses are independent noise. That is the worst
case for a bound, which is then nearly attained.
"""

import math

import numpy as np
import pytest
from scipy import special, stats

from pacbayes import bounds

DELTA = 0.05
TRIALS = 2000
KL = 200.0  # of a point mass among e**200 predictors
N = 20_000


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def too_many(failures):
    return stats.binom.sf(failures.sum() - 1, failures.size, DELTA) < 1e-3


def assert_holds_narrowly(bound, risk, truth, keep):
    """Check the bound, and that it fails with only the share `keep` of its slack over `risk`."""
    assert not too_many(bound < truth)
    assert too_many(risk + keep * (bound - risk) < truth)


def least_quantiles(rng):
    """Draw the least of e**KL uniform numbers."""
    return rng.exponential(size=TRIALS) * math.exp(-KL)


def least_error_rates(rng, error):
    cumulative = np.cumsum(stats.binom.pmf(np.arange(N), N, error))
    return np.searchsorted(cumulative, least_quantiles(rng)) / N


ON_COINS = {
    "seeger": (0.3, 0.96, lambda risk: bounds.seeger(risk, KL, N)),
    "maurer": (0.3, 0.96, lambda risk: bounds.seeger(risk, KL, N, constant="maurer")),
    "n_plus_1": (0.3, 0.95, lambda risk: bounds.seeger(risk, KL, N, constant="n_plus_1")),
    "n_minus_1": (0.3, 0.95, lambda risk: bounds.seeger(risk, KL, N, constant="n_minus_1")),
    "pinsker": (0.5, 0.96, lambda risk: bounds.seeger(risk, KL, N, relaxation="pinsker")),
    "refined": (0.1, 0.68, lambda risk: bounds.seeger(risk, KL, N, relaxation="refined_pinsker")),
    "anytime": (0.3, 0.96, lambda risk: bounds.anytime(risk, KL, N)),
    "occam": (0.3, 0.98, lambda risk: bounds.occam(risk, KL, N)),
    "catoni": (0.3, 0.98, lambda risk: bounds.catoni(risk, KL, N, beta=0.32)),
    "catoni_range": (
        0.3,
        0.98,
        lambda risk: (bounds.catoni(1 + 3 * risk, KL, N, beta=0.32, loss_range=(1, 4)) - 1) / 3,
    ),
    "hoeffding": (0.5, 0.98, lambda risk: bounds.hoeffding(risk, KL, N, lam=5700)),
    "split_kl": (
        0.3,
        0.96,
        lambda risk: bounds.split_kl(np.c_[risk, risk], KL, N, levels=[0, 0.4, 1]),
    ),
    "second_moment": (0.1, 0.84, lambda risk: bounds.second_moment(risk, KL, N, moment=0.1)),
}


@pytest.mark.parametrize("name", ON_COINS)
def test_on_the_best_of_many_coins(name, rng):
    truth, keep, bound = ON_COINS[name]
    risk = least_error_rates(rng, truth)
    assert_holds_narrowly(bound(risk), risk, truth, keep)


ON_GAUSSIANS = {
    "alquier": (0.98, lambda risk: bounds.alquier(risk, KL, lam=2850, psi=2850**2 / (2 * N))),
    "sub_gaussian": (0.98, lambda risk: bounds.sub_gamma(risk, KL, N, variance=1, lam=2850)),
    "grid": (0.9, lambda risk: bounds.sub_gamma(risk, KL, N, variance=1, lam="grid")),
}


@pytest.mark.parametrize("name", ON_GAUSSIANS)
def test_on_the_best_of_many_gaussian_losses(name, rng):
    keep, bound = ON_GAUSSIANS[name]
    risk = stats.norm.ppf(least_quantiles(rng)) / math.sqrt(N)
    assert_holds_narrowly(bound(risk), risk, 0.0, keep)


def test_sub_gamma_needs_its_scale(rng):
    n = 1000  # the loss is minus a standard exponential, so variance and scale are both 1
    risk = -stats.gamma.isf(least_quantiles(rng), n) / n
    assert_holds_narrowly(
        bounds.sub_gamma(risk, KL, n, variance=1, scale=1, lam=390), risk, -1, 0.9
    )
    assert too_many(bounds.sub_gamma(risk, KL, n, variance=1, lam=630) < -1)


@pytest.mark.parametrize("bound", [bounds.model_selection, bounds.model_averaging])
def test_evidence_bounds_over_models(bound, rng):
    n, models, predictors = 8, 40, 10  # each loss is a standard Gaussian, so each true risk is 0
    total_losses = rng.normal(scale=math.sqrt(n), size=(TRIALS, models, predictors))
    log_z = special.logsumexp(-total_losses, axis=-1) - math.log(predictors)
    assert not too_many(bound(log_z, n, variance=1) < 0)
    assert not too_many(bounds.evidence(log_z[:, 0], n, variance=1) < 0)
    assert too_many(bound(log_z, n, variance=0.25) < 0)
    assert too_many(bounds.evidence(log_z.max(axis=1), n, variance=1) < 0)  # the choice unpaid


def test_catonis_evidence_bound(rng):
    n, predictors = 30, 300
    log_z = special.logsumexp(-rng.binomial(n, 0.5, (TRIALS, predictors)), axis=1) - math.log(
        predictors
    )
    assert_holds_narrowly(bounds.evidence(log_z, n, loss_range=(0, 1)), 0.0, 0.5, 0.83)


@pytest.mark.parametrize(("method", "keep"), [("kl", 0.6), ("binomial", 0.85)])
def test_holdout(method, keep, rng):
    risk = rng.binomial(N, 0.2, 5 * TRIALS) / N
    assert_holds_narrowly(bounds.holdout(risk, N, method=method), risk, 0.2, keep)


def test_product_on_a_loss_between_0_and_1(rng):
    losses, bet = rng.beta(0.2, 2, (TRIALS, 400)), 0.55
    bound = bounds.product(np.log1p(-bet * losses).sum(axis=1), 400, bet=bet)
    assert_holds_narrowly(bound, losses.mean(axis=1), 0.2 / 2.2, 0.5)


def test_anytime_survives_being_read_after_every_row(rng):
    n = np.arange(1, 1501)
    risk = np.cumsum(rng.random((1000, n.size)) < 0.3, axis=1) / n
    assert not too_many((bounds.anytime(risk, 0, n) < 0.3).any(axis=1))
    assert too_many((bounds.holdout(risk, n) < 0.3).any(axis=1))


def test_soft_erm(rng):
    n, beta = 1000, 30.0
    truths = np.linspace(0.3, 0.35, 50)
    risks = rng.binomial(n, truths, (TRIALS, 50)) / n
    weights = special.softmax(-beta * risks, axis=1)
    risk = (weights * risks).sum(axis=1)
    assert_holds_narrowly(bounds.soft_erm(risk, n, beta=beta), risk, weights @ truths, 0.12)


def test_soft_erm_pays_for_beta(rng):
    n, beta, truth = (
        2000,
        1000.0,
        0.5,
    )  # with infinitely many fair coins, the posterior is a tilted coin
    risk = np.full(TRIALS, special.expit(-beta / n))
    assert_holds_narrowly(bounds.soft_erm(risk, n, beta=beta), risk, truth, 0.3)
    assert too_many(bounds.soft_erm(risk, n, beta=0) < truth)


@pytest.mark.parametrize("order", [1, 2])
def test_votes(order, rng):
    # One of two equal voters is always right, and ties go to the other: both factors are attained.
    error = rng.binomial(N, 0.2, TRIALS) / N
    bound = bounds.majority_vote(error / 2**order, 0, N, order=order)
    assert_holds_narrowly(bound, 0.0, 0.2, 0.88)


@pytest.mark.parametrize(
    ("known", "keep"), [({"true_coef": np.zeros(100)}, 0.5), ({"max_norm": 0.1}, 0.45)]
)
def test_gaussian_linear(known, keep, rng):
    # The targets are pure noise, and the posterior is the prior, moved so as to fit that noise.
    trials, n, d = 60, 400, 100
    X, y = rng.normal(size=(trials, n, d)), rng.normal(size=(trials, n, 1))
    mean = X.transpose(0, 2, 1) @ y / n
    risk = np.mean((y - X @ mean) ** 2, axis=(1, 2)) + np.mean(X**2, axis=(1, 2))
    truth = 2 + np.sum(mean**2, axis=(1, 2))
    kl = d * np.sum(mean**2, axis=(1, 2)) / 2
    posterior = {"mean": mean[..., 0], "covariance": np.eye(d) / d}
    bound = bounds.gaussian_linear(risk, kl, n, **posterior, noise_variance=1, **known)
    assert_holds_narrowly(bound, risk, truth, keep)
