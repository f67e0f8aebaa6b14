"""The numerical routines behind the bounds, against slow and obvious ones."""

import math
from decimal import Decimal, localcontext

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

from pacbayes import bounds

MODEL = {"dimension": 20, "prior_variance": 0.01, "coef_norm": 1.0, "noise_variance": 1 / 9}


def exact_kl(q, p):
    q, p = Decimal(q), Decimal(p)
    smallest = min(x for x in (q, p, abs(p - q), Decimal(1)) if x)
    with localcontext(prec=60 - smallest.adjusted()):
        pairs = [(x, y) for x, y in ((q, p), (1 - q, 1 - p)) if x]
        return sum(x * (x / y).ln() if y else Decimal("inf") for x, y in pairs)


def awkward_cases(count):
    rng = np.random.default_rng(0)
    tiny = 10.0 ** rng.uniform(-16, 0, count)
    risks = np.choose(rng.integers(3, size=count), [rng.random(count), tiny, 1 - tiny])
    budgets = 10.0 ** rng.uniform(np.where(rng.random(count) < 0.7, -3, -25), 2)
    corners = [
        (risk, budget)
        for risk in (0.0, 5e-324, 1e-300, 0.5, 1 - 2**-53, 1.0)
        for budget in (1e-300, 1e-16, 1.0, 700.0, 1e300)
    ]
    return [*zip(risks.tolist(), budgets.tolist(), strict=True), *corners]


@pytest.mark.parametrize(("side", "end"), [("upper", 1.0), ("lower", 0.0)])
def test_kl_inverse_is_rounded_outwards_and_barely(side, end):
    for risk, budget in awkward_cases(1000):
        p = bounds.kl_inverse(risk, budget, side=side)
        assert min(risk, end) <= p <= max(risk, end)
        assert p == end or exact_kl(risk, p) >= budget, (risk, budget)
        margin = 2e-14 * p * (1 - math.log(p) if side == "lower" and p else 1) + 2e-323
        inner = max(p - margin, risk) if side == "upper" else min(p + margin, risk)
        assert exact_kl(risk, inner) <= budget, (risk, budget)


@pytest.mark.parametrize(
    ("budget", "expected"), [(1e-12, 0.10000042426460205), (20, 0.99999999984435223)]
)
def test_kl_inverse_does_not_stop_early(budget, expected):
    assert 0 <= bounds.kl_inverse(0.1, budget) - expected <= 2 * math.ulp(expected)


def test_binary_kl_keeps_its_digits():
    rng = np.random.default_rng(1)
    q = rng.random(300)
    p = np.clip(q + rng.normal(size=300) * 10.0 ** rng.uniform(-14, 0, 300), 1e-9, 1 - 1e-9)
    expected = [float(exact_kl(*pair)) for pair in zip(q, p, strict=True)]
    assert_allclose(bounds.binary_kl(q, p), expected, rtol=4e-15)


def test_discrete_kl():
    q, p = np.random.default_rng(2).dirichlet(np.ones(6), size=(2, 5))
    assert_allclose(bounds.discrete_kl(q, p), special.rel_entr(q, p).sum(axis=1), rtol=1e-13)
    assert bounds.discrete_kl([0, 1, 0, 0], [0.25] * 4) == pytest.approx(math.log(4))
    assert bounds.discrete_kl([0.5, 0.5], [1, 0]) == math.inf


def test_gaussian_kl_of_a_stack():
    rng = np.random.default_rng(3)
    means, roots = rng.normal(size=(3, 7)), rng.normal(size=(4, 7, 12))
    *stack, prior = roots @ roots.transpose(0, 2, 1)
    inverse = np.linalg.inv(prior)
    expected = [
        (np.trace(inverse @ S) + m @ inverse @ m - 7 - np.linalg.slogdet(inverse @ S)[1]) / 2
        for m, S in zip(means, stack, strict=True)
    ]
    assert_allclose(bounds.gaussian_kl(means, stack, np.zeros(7), prior), expected, rtol=1e-12)


@pytest.mark.parametrize("n", [1, 5, 255, 256, 257, 900])
def test_xi_is_its_defining_sum(n):
    exact = sum(math.comb(n, k) * k**k * (n - k) ** (n - k) for k in range(n + 1)) / n**n
    assert bounds.xi(n) == pytest.approx(exact, rel=2e-15)


def test_anytime_pays_the_bettors_regret():
    n = np.array([1, 2, 7, 8, 15, 16, 17, 1000])
    regret = np.array([math.log(4**m / math.comb(2 * m, m)) for m in n.tolist()])
    expected = bounds.kl_inverse(0.2, (3 + regret - math.log(0.05)) / n)
    assert_allclose(bounds.anytime(0.2, 3, n), expected, rtol=1e-13)
    assert np.all(regret - np.log(bounds.xi(n)) < 0.35)


@pytest.mark.parametrize("n", [1, 2, 10, 333, 10**4, 10**6])
@pytest.mark.parametrize("delta", [1e-30, 0.05, 0.9])
def test_binomial_bound_is_clopper_pearson(n, delta):
    errors = np.unique(np.clip([0, 1, 2, n // 10, n // 2, n - 2, n - 1], 0, n - 1))
    found = bounds.holdout(errors / n, n, delta, method="binomial")
    assert_allclose(found, stats.beta.isf(delta, errors + 1, n - errors), rtol=1e-10)
    assert np.all(found <= bounds.holdout(errors / n, n, delta))
    assert bounds.holdout(1.0, n, delta, method="binomial") == 1


def test_binomial_bound_is_rounded_up():
    for errors in range(40):
        p = Decimal(bounds.holdout(errors / 40, 40, method="binomial"))
        with localcontext(prec=60):
            tail = sum(math.comb(40, k) * p**k * (1 - p) ** (40 - k) for k in range(errors + 1))
        assert 0.05 * (1 - 1e-10) < tail <= 0.05


def test_the_best_beta_or_bet_gives_the_kl_bound():
    risk, n = 0.1, 500
    p = bounds.holdout(risk, n)
    beta = special.logit(p) - special.logit(risk)
    assert bounds.catoni(risk, 0, n, beta=beta) == pytest.approx(p, rel=1e-13)
    assert bounds.product(-beta * risk * n, n, bet=-math.expm1(-beta)) == pytest.approx(
        p, rel=1e-13
    )


def test_split_kl_adds_a_bound_for_each_level():
    found = bounds.split_kl([[0.9, 0.2], [0.5, 0.0]], 2.0, 300, levels=[-1, 0, 3])
    each = bounds.seeger([[0.9, 0.2], [0.5, 0.0]], 2.0, 300, 0.025)
    assert_allclose(found, -1 + each @ [1, 3], rtol=1e-13)


def test_a_model_prior_is_paid_for():
    log_z, prior = np.array([-20.0, -21.0, -math.inf]), np.array([0.1, 0.6, 0.3])
    selected = bounds.model_selection(log_z, 10, variance=1, prior=prior)
    averaged = bounds.model_averaging(log_z, 10, variance=1, prior=prior)
    assert selected == pytest.approx(bounds.evidence(-21.0, 10, 0.05 * 0.6, variance=1))
    assert averaged == pytest.approx(
        bounds.evidence(math.log(prior @ np.exp(log_z)), 10, variance=1)
    )
    assert bounds.model_averaging([-math.inf] * 2, 10, variance=1) == math.inf


def psi_over_the_prior(lam, n, dimension, prior_variance, coef_norm, noise_variance):
    """Integrate in the other order, over the squared distance between w and w*."""
    t = np.exp(np.linspace(-70, 18, 60001))
    v = prior_variance * t + noise_variance
    shift, order = coef_norm**2 / prior_variance, dimension / 2 - 1
    if shift:
        root = np.sqrt(shift * t)
        log_density = np.log(special.ive(order, root) / 2) + order * np.log(root / shift)
        log_density += root - (t + shift) / 2
    else:
        log_density = stats.chi2.logpdf(t, dimension)
    terms = lam * v - n / 2 * np.log1p(2 * lam * v / n) + log_density + np.log(t)
    return terms.max() + math.log(integrate.trapezoid(np.exp(terms - terms.max()), np.log(t)))


@pytest.mark.parametrize(
    "case",
    [
        (0.3, 1, 1, 1.0, 0.0, 0.5),
        (0.49, 3, 2, 1.0, 2.0, 0.0),
        (45, 500, 6, 0.01, 1.0, 0.1),
        (0.495, 100, 2, 1.0, 2.1, 0.1),  # two peaks of like height
        (0.495, 100, 2, 1.0, 2.5, 0.1),
        (0.5, 12, 2, 1.0, 0.0, 0.3),  # on the threshold
    ],
)
def test_psi_agrees_with_the_other_order_of_integration(case):
    found = bounds.gaussian_psi(*case[:2], **dict(zip(MODEL, case[2:], strict=True)))
    assert found == pytest.approx(psi_over_the_prior(*case), rel=1e-8)


def test_psi_is_infinite_from_the_threshold_whatever_n():
    n = np.array([[10], [10**4], [10**12]])
    psi = bounds.gaussian_psi([199.999, 200, 200.001], n, **MODEL, likelihood_variance=2)
    assert np.isfinite(psi).tolist() == [[True, False, False]] * 3


def test_squared_loss_constants_of_the_later_paper():
    model = {**MODEL, "coef_norm": 0.5}
    variance, scale = bounds.squared_loss_constants(**model, likelihood_variance=2)
    assert (variance, scale) == pytest.approx((0.2803, 0.005), abs=5e-5)
    variance, scale = bounds.squared_loss_constants(**model)
    assert (variance, scale) == pytest.approx((2 * (0.45 + 0.98 / 9), 0.02))
    assert bounds.gaussian_psi(1, 50, **model) <= variance / (2 * (1 - scale))


def test_gaussian_linear_uses_the_posteriors_second_moment():
    rng = np.random.default_rng(4)
    mean, true_coef, root = rng.normal(size=3), rng.normal(size=3), rng.normal(size=(3, 3))
    draws = mean + rng.normal(size=(400_000, 3)) @ root.T
    losses = (2 * ((draws - true_coef) ** 2).sum(axis=1) + 0.3) / (2 * 1.5)
    terms = {"risk": 9.0, "kl": 4.0, "n": 1000}
    model = {"input_variance": 2, "noise_variance": 0.3, "likelihood_variance": 1.5}
    model |= {"mean": mean, "covariance": root @ root.T}
    known = bounds.gaussian_linear(**terms, **model, true_coef=true_coef)
    assert known == pytest.approx(
        bounds.second_moment(**terms, moment=2 * np.mean(losses**2)), rel=2e-3
    )


def test_gaussian_linear_without_the_truth_feeds_its_bound_back():
    mean, covariance = np.array([0.6, 0.8]), np.array([[0.02, 0.01], [0.01, 0.02]])
    error = 2 * ((1 + 3) ** 2 + 0.04) + 0.5
    for _ in range(30):
        moment = error**2 + 2 * 4 * 0.001 + 4 * 2 * 0.03 * error
        expected = bounds.second_moment(0.6, 5, 10**6, moment=2 * moment)
        error = min(error, expected)
    model = {"input_variance": 2, "noise_variance": 0.5, "max_norm": 3}
    found = bounds.gaussian_linear(0.6, 5, 10**6, mean=mean, covariance=covariance, **model)
    assert found == pytest.approx(expected, rel=1e-13)
    assert found < 0.61
