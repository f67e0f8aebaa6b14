"""Why the library departs from the printed statements: each of them fails on these examples."""

import math

import numpy as np
import pytest
from scipy import special, stats

from pacbayes import bounds

FIGURE_1C = {"dimension": 20, "prior_variance": 0.01, "coef_norm": 1.0, "noise_variance": 1 / 9}


@pytest.mark.parametrize("scale", [0.0, 0.1], ids=["corollary 4", "corollary 5"])
def test_a_tail_assumption_on_average_over_the_prior_is_not_enough(scale):
    # 100 predictors share the prior mass e**-200, and each loses 0 or 80 on its own fair coin.
    # The rest of the mass is on a predictor that always loses 40.
    n, wild, log_mass, variance = 100, 100, -200.0, 3.99
    t = np.geomspace(1e-6, 1e3, 20_000)
    log_excess = log_mass + 40 * t + 2 * np.log(-np.expm1(-40 * t)) - math.log(2)  # cosh(40 t) - 1
    assert np.all(np.logaddexp(0, log_excess) <= t**2 * variance / 2)  # the paper's assumption

    heads = np.arange(n + 1)
    is_least = -np.diff(stats.binom.sf(np.arange(-1, n + 1), n, 0.5) ** wild)
    terms = {"risk": 80 * heads / n, "kl": math.log(wild) - log_mass, "n": n, "scale": scale}
    assert is_least @ (bounds.sub_gamma(**terms, variance=variance) < 40) > 0.9999
    # 40**2 is a variance that holds for every predictor.
    assert is_least @ (bounds.sub_gamma(**terms, variance=40**2, lam="grid") < 40) < 0.05


def test_the_exact_psi_passes_what_corollary_5_claims():
    n = np.arange(1, 260)
    variance, scale = bounds.squared_loss_constants(**FIGURE_1C, likelihood_variance=2)
    psi = bounds.gaussian_psi(n, n, **FIGURE_1C, likelihood_variance=2)
    assert n[psi > n * variance / (2 * (1 - scale))][0] == 168
    assert n[np.isinf(psi)][0] == 200


def test_corollary_5_fails_for_a_posterior_in_the_papers_own_setting():
    rng, n = np.random.default_rng(0), 10_000
    true_coef = np.eye(20)[0]
    X = rng.normal(size=(n, 20))
    y = X @ true_coef + rng.normal(size=n) / 3
    mean = 30 * np.linalg.eigh(X.T @ X)[1][:, 0]  # the prior, moved where the rows see least
    covariance, offset = 0.01 * np.eye(20), math.log(4 * math.pi) / 2
    risk = offset + (np.mean((y - X @ mean) ** 2) + 0.01 * np.sum(X**2) / n) / 4
    truth = offset + (np.sum((mean - true_coef) ** 2) + 0.2 + 1 / 9) / 4
    kl = bounds.gaussian_kl(mean, covariance, np.zeros(20), covariance)

    variance, scale = bounds.squared_loss_constants(**FIGURE_1C, likelihood_variance=2)
    assert bounds.sub_gamma(risk, kl, n, variance=variance, scale=scale) < truth
    model = {"noise_variance": 1 / 9, "likelihood_variance": 2, "max_norm": 1}
    assert bounds.gaussian_linear(risk, kl, n, mean=mean, covariance=covariance, **model) > truth


def test_the_kl_must_be_of_the_posterior_from_the_prior():
    # Labels are coin flips, and the prior is uniform over all labellings of the 100 rows. The
    # posterior fits the sample nine times in ten, so its risk is 0.05 there and 0.5 elsewhere.
    prior = np.array([2.0**-100, 1.0])
    posterior = np.array([0.9, 0.0]) + 0.1 * prior
    assert bounds.seeger(0.05, bounds.discrete_kl(prior, posterior), 100) < 0.5
    assert bounds.seeger(0.05, bounds.discrete_kl(posterior, prior), 100) > 0.5


def test_the_kl_bound_fails_on_sequential_losses_and_the_product_bound_holds():
    # Two blocks of 300 rows at risk 0.01. After a lucky first block, the risk drops to 0.
    first, second = np.ogrid[:301, :301]
    kl_failures = []
    for lucky in range(6):
        later_risk = np.where(first <= lucky, 0.0, 0.01)
        chance = stats.binom.pmf(first, 300, 0.01) * stats.binom.pmf(second, 300, later_risk)
        truth, errors = (0.01 + later_risk) / 2, np.arange(601)
        kl_failures.append(chance[bounds.holdout(errors / 600, 600)[first + second] < truth].sum())
        for bet in (0.3, 0.7, 0.99):
            bound = bounds.product(special.xlog1py(errors, -bet), 600, bet=bet)
            assert chance[bound[first + second] < truth].sum() <= 0.05
    assert max(kl_failures) > 0.055
