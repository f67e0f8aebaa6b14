import numpy as np
import pytest
from scipy import special, stats

import pacbayes as pb
from support.oracles import linear_data


def brute_force_probability(X, y, x, point, prior_variance=None, noise_variance=None):
    """P(new y <= point) under the scaled prior, summed over a grid of both variances."""
    Z, z = ((rows - X.mean(axis=0)) / X.std(axis=0) for rows in (X, x))
    b, n = y - y.mean(), len(y)
    powers, vectors = np.linalg.eigh(Z.T @ Z)
    powers = np.where(powers > 1e-9, powers, 0)
    products, z = vectors.T @ Z.T @ b * (powers > 0), vectors.T @ z
    ratio = np.exp(np.arange(-40, 22, 0.1))[:, None]
    noise = noise_variance or np.exp(np.arange(-26, 16, 0.1))
    noise = prior_variance / ratio if prior_variance else noise
    spreads = ratio / (1 + ratio * powers)
    misfit = (b @ b - spreads @ products**2)[:, None]
    log_weight = (
        np.log(np.sqrt(ratio) / (1 + ratio)) - ((n - 1) * np.log(noise) + misfit / noise) / 2
    )
    log_weight -= np.log1p(ratio * powers).sum(axis=1, keepdims=True) / 2
    mean = y.mean() + (spreads @ (products * z))[:, None]
    scale = np.sqrt(noise * (1 + 1 / n + (spreads @ z**2)[:, None]))
    return np.sum(special.softmax(log_weight) * special.ndtr((point - mean) / scale))


@pytest.mark.filterwarnings("ignore::pacbayes.BoundaryWarning")
@pytest.mark.parametrize(("n", "d"), [(4, 1), (8, 3), (6, 9), (60, 12)])
@pytest.mark.parametrize("given", [{}, {"noise_variance": 0.8}, {"prior_variance": 0.5}])
@pytest.mark.parametrize("level", [0.5, 0.99])
def test_intervals_match_integration_over_the_variances(n, d, given, level):
    X, y = linear_data(n, d, seed=n)
    new = linear_data(1, d, seed=99)[0]
    ends = np.ravel(pb.BayesianRegressor(**given).fit(X, y).predict_interval(new, level))
    probabilities = [brute_force_probability(X, y, new[0], end, **given) for end in ends]
    assert probabilities == pytest.approx([(1 - level) / 2, (1 + level) / 2], abs=2e-5)


@pytest.mark.parametrize("weight", [1, 1.7, 30, 5000, 1e5, 1e9])
@pytest.mark.parametrize("level", [0.01, 0.95, 0.999999])
def test_least_squares_intervals_are_students(weight, level):
    X, y = linear_data(4, 2)
    model = pb.BayesianRegressor(prior_variance=np.inf).fit(X, y, weight)
    quantile = stats.t.isf((1 - level) / 2, 4 * weight - 3)
    mean, spread = model.predict(X, return_std=True)
    np.testing.assert_allclose(
        model.predict_interval(X, level)[1] - mean, quantile * spread, rtol=1e-8
    )
    summary = model.summary(level).to_dict()
    margin = quantile * np.sqrt(model.covariance_[1, 1])
    assert summary["intervals"]["x1"] == pytest.approx(model.coef_[1] + np.array([-margin, margin]))
    origin_variance = model.predict([[0, 0]], return_std=True)[1][0] ** 2 - model.noise_variance_
    assert summary["intercept_interval"][1] == pytest.approx(
        model.intercept_ + quantile * np.sqrt(origin_variance)
    )


@pytest.mark.parametrize(
    "given", [{}, {"prior_variance": 1}, {"prior_variance": 1, "noise_variance": 1}]
)
def test_with_many_rows_intervals_are_gaussian(given):
    X, y = linear_data(50, 3)
    model = pb.BayesianRegressor(**given).fit(X, y, 1e7)
    mean, spread = model.predict(X, return_std=True)
    np.testing.assert_allclose((mean - model.predict_interval(X)[0]) / spread, 1.959964, rtol=1e-6)


@pytest.mark.parametrize(("n", "d"), [(8, 3), (20, 10), (200, 10)])
def test_95_percent_intervals_cover(n, d):
    covered = []
    for seed in range(600):
        X, y = linear_data(n + 20, d, seed=seed)
        lower, upper = pb.BayesianRegressor().fit(X[:n], y[:n]).predict_interval(X[n:])
        covered.append((lower < y[n:]) & (y[n:] < upper))
    print(f"coverage at n = {n}, d = {d}: {np.mean(covered):.3f}")
    assert 0.93 < np.mean(covered) < 0.97


@pytest.mark.filterwarnings("ignore::pacbayes.BoundaryWarning")
def test_one_row_says_nothing_about_the_noise():
    assert np.ravel(pb.BayesianRegressor().fit([[1]], [2]).predict_interval([[1]])).tolist() == [
        -np.inf,
        np.inf,
    ]


@pytest.mark.parametrize("weight", [10, 100, 1000, 30_000])
@pytest.mark.parametrize("signal", [1, 0.02])
def test_many_rows_keep_the_whole_mixture_to_eight_digits(weight, signal):
    """Two components then stand for all, except in rows far out or along a weak direction."""
    rng = np.random.default_rng(weight)
    X = rng.normal(size=(60, 6))
    X[:, 1] = X[:, 0] + 0.1 * X[:, 1]
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    noise = rng.normal(size=60)
    y = signal * X.sum(axis=1) + noise - X @ np.linalg.lstsq(X, noise)[0]
    new = np.vstack([X[:5], rng.normal(size=(20, 6)) * np.geomspace(1, 1e4, 20)[:, None]])
    ends = pb.BayesianRegressor().fit(X, y, weight).predict_interval(new)

    n, b = 60 * weight, y - y.mean()
    powers, vectors = np.linalg.eigh(weight * X.T @ X)
    products, z = weight * b @ X @ vectors, new @ vectors
    ratio = np.exp(np.arange(-40, 22, 0.05))[:, None]
    spreads = ratio / (1 + ratio * powers)
    misfit = weight * b @ b - spreads @ products**2
    log_weight = np.log(np.sqrt(ratio) / (1 + ratio))[:, 0] - (n - 1) / 2 * np.log(misfit)
    weights = special.softmax(log_weight - np.log1p(ratio * powers).sum(axis=1) / 2)
    mean = y.mean() + (spreads * products) @ z.T
    scale = np.sqrt(misfit[:, None] / (n - 1) * (1 + 1 / n + spreads @ z.T**2))
    for end, probability in zip(ends, (0.025, 0.975), strict=True):
        found = weights @ stats.t.cdf((end - mean) / scale, n - 1)
        np.testing.assert_allclose(found, probability, rtol=0, atol=1e-8)
