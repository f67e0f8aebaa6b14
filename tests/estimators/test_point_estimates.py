import json

import mpmath
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model
from sklearn.utils.estimator_checks import parametrize_with_checks

import pacbayes as pb
from support.selection_oracle import T_X, T_Y, correlated, statistics


@parametrize_with_checks([pb.MAPRegressor(), pb.MAPRegressor("laplace")])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize(
    ("prior", "shape"),
    [(prior, (80, 9)) for prior in ("gaussian", "laplace", "flat")]
    + [(prior, (15, 40)) for prior in ("gaussian", "laplace")],
)
def test_agrees_with_scikit_learn(prior, shape, fit_intercept):
    X, y = correlated(*shape)
    y, weights = np.column_stack([y, X[:, 1] - y]), 1 + np.arange(len(y)) % 3
    noise, scale = 1.7, 0.2
    rival = {
        "gaussian": linear_model.Ridge(noise / (2 * scale**2)),
        "laplace": linear_model.Lasso(noise / (weights.sum() * scale), tol=1e-14, max_iter=10**6),
        "flat": linear_model.LinearRegression(),
    }[prior]
    rival.set_params(fit_intercept=fit_intercept).fit(X, y, weights)
    model = pb.MAPRegressor(
        prior, prior_variance=2 * scale**2, noise_variance=noise, fit_intercept=fit_intercept
    ).fit(X, y, weights)
    assert_allclose(model.coef_, rival.coef_, rtol=0, atol=1e-9)
    assert_array_equal(model.coef_ == 0, rival.coef_ == 0)
    assert_allclose(model.intercept_, rival.intercept_, rtol=0, atol=1e-9)
    assert_allclose(model.predict(X), rival.predict(X), rtol=0, atol=1e-9)
    errors = np.average((y - rival.predict(X)) ** 2, axis=0, weights=weights)
    assert_allclose(model.mean_squared_error_, errors)


def test_path_agrees_with_scikit_learn(instruction_set):
    X, y = correlated(60, 12)
    path = pb.lasso_path(statistics(X, y), 30)
    alphas, coefs, _ = linear_model.lasso_path(
        X - X.mean(axis=0), y - y.mean(), alphas=path.alphas, tol=1e-14, max_iter=10**5
    )
    assert_allclose(path.coefs, coefs.T, rtol=0, atol=1e-9)
    assert not path.coefs[0].any()
    assert pb.lasso_path(statistics(X, y), [alphas[0] * (1 - 1e-9)]).coefs.any()
    assert alphas[-1] == pytest.approx(alphas[0] / 1000)
    residuals = y[:, None] - X @ path.coefs.T - path.intercepts
    assert_allclose(path.mean_squared_errors, (residuals**2).mean(axis=0))


def assert_optimal(X, y, path):
    for alpha, coef, intercept in zip(path.alphas, path.coefs, path.intercepts, strict=True):
        slopes = X.T @ (y - X @ coef - intercept) / len(y)
        assert (np.abs(slopes) <= alpha + 1e-11).all()
        assert_allclose(slopes[coef != 0], alpha * np.sign(coef[coef != 0]), rtol=0, atol=1e-11)


@pytest.mark.parametrize("shape", [(4, 3), (6, 12), (9, 40), (16, 8), (30, 30)])
def test_ties_and_dependent_columns(shape):
    rng = np.random.default_rng(0)
    for _ in range(40):
        X = rng.integers(2, size=shape).astype(float)
        X = np.column_stack([X, X[:, 0], 1 - X[:, 1], (X[:, 0] + X[:, 2]) / 2, np.ones(len(X))])
        y = rng.integers(3, size=len(X)).astype(float)
        assert_optimal(X, y, pb.lasso_path(statistics(X, y), [*np.geomspace(1, 1e-5, 12), 0]))


@mpmath.workdps(60)
def test_ill_conditioned_polynomials():
    rng = np.random.default_rng(1)
    x = rng.uniform(3, 9, 40)
    X, y = x[:, None] ** np.arange(1, 11), np.sin(2 * x) + 0.01 * rng.normal(size=40)
    path = pb.lasso_path(statistics(X, y), [1e-2, 1e-5, 1e-9, 0], fit_intercept=False)
    rows, targets = mpmath.matrix(X), mpmath.matrix(y)
    for alpha, coef in zip(path.alphas, path.coefs, strict=True):
        used = mpmath.matrix(X[:, coef != 0])
        pull = mpmath.matrix(np.sign(coef[coef != 0])) * mpmath.mpf(alpha) * 40
        exact = mpmath.lu_solve(used.T * used, used.T * targets - pull)
        assert_allclose(coef[coef != 0], [float(value) for value in exact], rtol=1e-11)
        slopes = rows.T * (targets - used * exact) / 40
        assert max(abs(slope) for slope in slopes) <= alpha * (1 + 1e-12) + 1e-30


@pytest.mark.parametrize("prior", ["gaussian", "laplace"])
def test_scaled_columns(prior):
    X, y = correlated(50, 3, signal=1)
    units = np.array([1e-150, 1, 1e150])
    model = pb.MAPRegressor(prior, prior_variance=0.05, scale_columns=True).fit(X * units, y)
    standard = pb.MAPRegressor(prior, prior_variance=0.05).fit(X / X.std(axis=0), y)
    assert_allclose(model.coef_ * units * X.std(axis=0), standard.coef_, rtol=1e-12)


@pytest.mark.parametrize("prior", ["gaussian", "laplace", "flat"])
def test_batches_shards_and_states_equal_one_fit(prior):
    X, y = correlated(30, 4)
    whole = pb.MAPRegressor(prior).fit(X, y)
    streamed = pb.MAPRegressor(prior)
    for row in range(30):
        streamed.partial_fit(X[row : row + 1], y[row : row + 1])
    shards = statistics(X[:9], y[:9]) + statistics(X[9:], y[9:])
    restored = pb.MAPRegressor._from_state(whole._to_state())
    for model in (streamed, pb.MAPRegressor(prior).fit_statistics(shards), restored):
        assert_allclose(model.coef_, whole.coef_, rtol=1e-12)


@pytest.mark.parametrize("prior", ["gaussian", "laplace"])
def test_limits_of_the_prior(prior):
    def slope(variance, x=T_X, y=T_Y):
        return pb.MAPRegressor(prior, prior_variance=variance).fit(x, y).coef_[0]

    assert slope(0) == slope(1, y=np.full(5, 7)) == slope(1, T_X[:1], T_Y[:1]) == 0
    assert slope(np.inf, 1.7e9 + 60 * T_X) == pytest.approx(0.8 / 60, rel=1e-14)
    assert pb.MAPRegressor(prior, prior_variance=0).fit(T_X, T_Y).mean_squared_error_ == 2


def test_bad_input_is_named_and_changes_nothing():
    model = pb.MAPRegressor("flat").fit(T_X, T_Y)
    with pytest.raises(ValueError, match="'copy'"):
        model.fit(pd.DataFrame({"x": T_X[:, 0], "copy": T_X[:, 0]}), T_Y)
    assert_allclose(model.coef_, [0.8])
    for name, value in [("prior", "l1"), ("prior_variance", -1), ("noise_variance", None)]:
        with pytest.raises(ValueError, match=f"{name} must be"):
            pb.MAPRegressor(**{name: value}).partial_fit(T_X, T_Y)
    for options in [
        {"alphas": 0},
        {"alphas": [-1]},
        {"alphas": [np.nan]},
        {"eps": 2},
        {"target": 1},
    ]:
        with pytest.raises(ValueError, match=f"{next(iter(options))} must be"):
            pb.lasso_path(statistics(T_X, T_Y), **options)


def test_path_prints_its_changes():
    path = pb.lasso_path(statistics(pd.DataFrame({"<b>": T_X[:, 0]}), T_Y), [0.0, 2.0, 1.0])
    assert json.loads(json.dumps(path.to_dict()))["coefficients"] == {"<b>": [0, 0.3, 0.8]}
    assert "+<b>" in str(path)
    assert "<b>" not in path._repr_html_()
