"""Weights that are not counts, and sizes at the ends of the doubles: never a silent zero."""

import warnings
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pacbayes as pb

RNG = np.random.default_rng(0)
X = RNG.normal(size=(50, 2))
Y = X @ [1, 2] + RNG.normal(size=50)
PRIORS = ("scaled", "isotropic", "g", "ard")


def estimated(estimator, X, y, weights, **options):
    return estimator(**options).fit(X, y, weights).coef_


def selected(X, y, weights, **options):
    return pb.select(pb.Statistics().update(X, y, weights), **options).coef


def swept(X, y, weights, **options):
    return pb.sweep(X, y, [50], sample_weight=weights, **options).coef[0]


def logistic(X, y, weights, **options):
    model = pb.BayesianLogisticClassifier(**options).fit(X, y > 0, weights)
    return model.coef_[0] * np.abs(y).max()


FITS = {
    f"{name}-{prior}": partial(fit, prior=prior)
    for name, fit, priors in [
        ("regressor", partial(estimated, pb.BayesianRegressor), PRIORS),
        ("averaging", partial(estimated, pb.AveragingRegressor), PRIORS),
        ("select", selected, PRIORS),
        ("sweep", swept, PRIORS),
        ("logistic", logistic, PRIORS[:2]),
        ("map", partial(estimated, pb.MAPRegressor), ["flat"]),
    ]
    for prior in priors
} | {"path": lambda *rows: pb.lasso_path(pb.Statistics().update(*rows)).coefs[-1]}
WEIGHTED = FITS | {
    "ridge": partial(estimated, pb.MAPRegressor),
    "lasso": partial(estimated, pb.MAPRegressor, prior="laplace"),
    "no intercept": partial(estimated, pb.BayesianRegressor, fit_intercept=False),
}


@pytest.mark.parametrize("total", [1 - 1e-7, 1, 1 + 1e-7, 2, 1e-3])
@pytest.mark.parametrize("name", WEIGHTED)
def test_shares_are_refused_or_warned_of(name, total):
    weights = np.arange(1, 51, dtype=np.float32)
    with warnings.catch_warnings(action="error"):
        WEIGHTED[name](X, Y, weights / weights.mean())
        with pytest.raises((ValueError, UserWarning), match=r"weights count|Weights are counts"):
            WEIGHTED[name](X, Y, weights / weights.sum() * total)


@pytest.mark.parametrize("power", [-150, -80, -70, 70, 80, 150])
@pytest.mark.parametrize("name", FITS)
def test_opposite_units_are_right_or_refused(name, power):
    unit = 10.0**power
    try:
        coef = FITS[name](X * unit, Y / unit, None)
    except pb.NumericalError:
        assert abs(power) > 70
        assert name.endswith(("isotropic", "ard"))
    else:
        tolerance = 1e-2 if name.startswith("logistic") else 1e-6
        assert_allclose(coef * unit * unit, FITS[name](X, Y, None), rtol=tolerance)


@pytest.mark.parametrize("unit", [1e-90, 1e90])
def test_an_exact_fit_in_opposite_units_is_refused(unit):
    with pytest.raises(pb.NumericalError, match="rescale"):
        pb.BayesianRegressor(prior="isotropic").fit(X * unit, X @ [1, 2] / unit)


@pytest.mark.parametrize("weight", [1e200, 1e300, 1e304])
@pytest.mark.parametrize("name", WEIGHTED)
def test_huge_weights_drown_the_prior(name, weight):
    fit = partial(WEIGHTED[name], X, Y)
    assert_allclose(fit(np.full(50, weight)), fit(np.full(50, 1e10)), rtol=1e-6)


@pytest.mark.parametrize("weight", [1e18, 1e300])
def test_intervals_under_huge_weights_close_on_the_estimate(weight):
    model = pb.BayesianRegressor().fit(X, Y, np.full(50, weight))
    for end in model._posterior.coefficient_intervals():
        assert_allclose(end[:2], np.linalg.lstsq(np.c_[X, np.ones(50)], Y)[0][:2], rtol=1e-9)
