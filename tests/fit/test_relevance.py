import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import helmert

import pacbayes as pb
from support.selection_oracle import T_X, T_Y, correlated


def ard(X, y, **options):
    return pb.BayesianRegressor(prior="ard", **options).fit(X, y)


def log_evidence(X, y, prior_variances, noise_variance):
    contrasts = helmert(len(y))
    Z, t = contrasts @ X, contrasts @ y
    # From a root of the covariance, which loses half as many digits as the covariance would.
    root = np.hstack([np.sqrt(noise_variance) * np.eye(len(t)), Z * np.sqrt(prior_variances)])
    axes, spreads, _ = np.linalg.svd(root, full_matrices=False)
    return -np.sum(np.log(2 * np.pi * spreads**2) + (t @ axes / spreads) ** 2) / 2


@pytest.mark.parametrize(("x_unit", "y_unit"), [(1, 1), (1, 1e4), (1, 1e-6), (1e3, 1), (1e-150, 1)])
def test_follows_the_units(x_unit, y_unit):
    model = ard(T_X * x_unit, T_Y * y_unit)
    assert model.coef_[0] * x_unit / y_unit == pytest.approx(0.65, rel=1e-12)
    assert model.noise_variance_ / y_unit**2 == pytest.approx(1.2, rel=1e-12)


@pytest.mark.parametrize("noise_variance", [None, 0.6])
@pytest.mark.parametrize("seed", range(4))
def test_no_single_variance_improves_it(seed, noise_variance):
    X, y = correlated(30, 10 if noise_variance is None else 40, seed)
    model = ard(X, y, noise_variance=noise_variance)
    priors, noise = model.prior_variance_, model.noise_variance_
    best = log_evidence(X, y, priors, noise)
    assert best == pytest.approx(model.log_evidence_, rel=1e-11)
    assert 0 < np.count_nonzero(priors) < len(priors)
    assert_array_equal(model.coef_ == 0, priors == 0)
    for column, variance in enumerate(priors):
        for other in (0, variance * 0.999, variance * 1.001, 1e-4, 1e-2, 1):
            changed = np.where(np.arange(len(priors)) == column, other, priors)
            assert log_evidence(X, y, changed, noise) <= best + 1e-11
    if noise_variance is None:
        assert all(log_evidence(X, y, priors, noise * step) < best for step in (0.999, 1.001))
    assert best > pb.BayesianRegressor(noise_variance=noise_variance).fit(X, y).log_evidence_


def test_finds_columns_that_matter_only_together():
    rng = np.random.default_rng(2)
    common, difference = rng.normal(size=(2, 200))
    y = difference + 0.1 * rng.normal(size=200)
    common -= np.polyval(np.polyfit(y, common, 1), y)
    X = np.column_stack([common + 0.01 * difference, common - 0.01 * difference])
    assert_allclose(ard(X, y).coef_, [50, -50], rtol=0.05)


def test_constant_and_repeated_columns_are_pruned():
    X, y = correlated(40, 4, signal=2)
    plain = ard(X, y)
    padded = ard(np.column_stack([X, np.full(40, 0.3), X[:, 0], -7 * X[:, 3]]), y)
    assert_allclose(padded.coef_, [*plain.coef_, 0, 0, 0], rtol=1e-9)


def test_ill_conditioned_polynomials_reach_a_stationary_point():
    rng = np.random.default_rng(1)
    x = rng.uniform(3, 9, 200)
    X, y = x[:, None] ** np.arange(1, 11), np.sin(2 * x) + 0.01 * rng.normal(size=200)
    model = ard(X, y)
    assert_allclose(model.prior_variance_, model.coef_**2 + np.diag(model.covariance_), rtol=1e-6)
    assert model.noise_variance_ < 0.02**2


@pytest.mark.parametrize("shape", [(30, 6), (20, 50)])
def test_an_exact_fit_has_no_noise(shape):
    X = np.random.default_rng(0).normal(size=shape)
    coef = np.zeros(shape[1])
    coef[[1, 4]] = 2, -0.3
    with pytest.warns(pb.BoundaryWarning):
        model = ard(X, X @ coef + 1)
    assert model.noise_variance_ == 0
    assert_allclose(model.coef_, coef, rtol=1e-12)
    assert_allclose(model.prior_variance_, coef**2, rtol=1e-6)


def test_many_columns_fit_noise_exactly():
    X, y = correlated(12, 60)
    with pytest.warns(pb.BoundaryWarning):
        model = ard(X, y)
    assert model.noise_variance_ == 0
    assert_allclose(model.predict(X), y)
    assert model.log_evidence_ == pytest.approx(log_evidence(X, y, model.prior_variance_, 0))


@pytest.mark.parametrize("rows", [1, 5])
def test_constant_target(rows):
    with pytest.warns(pb.BoundaryWarning):
        model = ard(T_X[:rows], np.full(rows, 7.0))
    assert (model.noise_variance_, model.prior_variance_[0]) == (0, 0)
    assert_array_equal(model.predict(T_X), 7)
