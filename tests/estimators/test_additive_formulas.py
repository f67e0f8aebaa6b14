"""Additive models with a formula, against least squares, dense REML and simulations."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import optimize, stats

import pacbayes as pb
from support.additive import panel, shops


def test_a_plain_formula_is_least_squares():
    frame = panel().assign(z=lambda f: 1e4 + f["x"] ** 2)
    model = pb.AdditiveRegressor("y ~ x * k + log(z) + I(x^3)").fit(frame)
    x, v, w = frame["x"], frame["k"] == "v", frame["k"] == "w"
    centred = np.log(frame["z"]) - np.log(frame["z"]).mean()
    Z = np.column_stack([np.ones(len(x)), x, v, w, centred, x**3, x * v, x * w])
    expected, (squares,), *_ = np.linalg.lstsq(Z, frame["y"])
    assert list(model.fixed_effects_) == (
        ["Intercept", "x", "k=v", "k=w", "log(z)", "I(x^3)", "x:k=v", "x:k=w"]
    )
    np.testing.assert_allclose(list(model.fixed_effects_.values())[1:], expected[1:], rtol=1e-10)
    noise, inverse = squares / (len(x) - 8), np.linalg.inv(Z.T @ Z)
    errors = list(model.standard_errors_.values())
    np.testing.assert_allclose(errors[1:], np.sqrt(noise * np.diag(inverse))[1:], rtol=1e-8)
    half = stats.t.ppf(0.95, len(x) - 8) * np.sqrt(noise * (1 + np.sum(Z @ inverse * Z, axis=1)))
    np.testing.assert_allclose(
        model.predict_interval(frame, 0.9), [Z @ expected - half, Z @ expected + half], atol=1e-6
    )


@pytest.mark.parametrize(
    ("formula", "names"),
    [
        ("y ~ 1", ["Intercept"]),
        ("y ~ 0 + k + x", ["k=u", "k=v", "k=w", "x"]),
        ("y ~ x:k", ["Intercept", "x:k=u", "x:k=v", "x:k=w"]),
        ("y ~ . - g", ["Intercept", "x", "k=v", "k=w"]),
        ("y ~ 0 + k + C(h)", ["k=u", "k=v", "k=w", "h=1"]),
    ],
)
def test_categories_are_coded_as_in_r(formula, names):
    frame = panel().assign(h=lambda f: f["g"] % 2) if "h" in formula else panel()
    assert list(pb.AdditiveRegressor(formula).fit(frame).fixed_effects_) == names


def test_correlated_slopes_maximise_the_dense_restricted_likelihood():
    frame = panel()
    model = pb.AdditiveRegressor("y ~ x + (x | g)").fit(frame)
    X, y = np.column_stack([np.ones(len(frame)), frame["x"]]), frame["y"].to_numpy()
    same = frame["g"].to_numpy()[:, None] == frame["g"].to_numpy()

    def parts(p):
        root = np.array([[p[0], 0], [p[1], p[2]]])
        inverse = np.linalg.inv(same * (X @ root @ root.T @ X.T) + p[3] ** 2 * np.eye(len(y)))
        return root @ root.T, inverse, np.linalg.solve(X.T @ inverse @ X, X.T @ inverse @ y)

    def deviance(p):
        _, inverse, fixed = parts(p)
        volumes = np.linalg.slogdet(X.T @ inverse @ X)[1] - np.linalg.slogdet(inverse)[1]
        return (y - X @ fixed) @ inverse @ (y - X @ fixed) + volumes

    best = optimize.minimize(deviance, [1, 0, 1, 1], jac="3-point").x
    covariance, inverse, fixed = parts(best)
    np.testing.assert_allclose(model.variances_["g"], covariance, rtol=1e-4)
    np.testing.assert_allclose(list(model.fixed_effects_.values()), fixed, rtol=1e-5)
    own = (np.eye(25)[frame["g"] - 100].T * (inverse @ (y - X @ fixed))) @ X @ covariance
    effect = model.effect("g")
    np.testing.assert_allclose(effect.estimate.reshape(effect.shape), own.T, atol=1e-4)
    assert (effect.points["effect"][-1], effect.points["g"][-1]) == ("x", "124")

    new, row = pd.DataFrame({"x": [2.0], "g": [7]}), np.array([1, 2.0])
    assert model.predict(new)[0] == pytest.approx(row @ fixed, rel=1e-5)
    variance = row @ (covariance + np.linalg.inv(X.T @ inverse @ X)) @ row
    lower, upper = model.credible_interval(new)
    assert (upper - lower)[0] / 2 == pytest.approx(1.98 * variance**0.5, rel=0.005)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas])
def test_groups_of_one_or_two_rows_and_no_columns_at_all(convert):
    frame = panel().assign(twins=lambda f: (f.index // 1.5).astype(int))
    expected = pb.AdditiveRegressor("y ~ (1 | twins)").fit(frame).variances_
    frame = convert(frame.assign(twins="t" + frame["twins"].astype(str)))
    assert pb.AdditiveRegressor("y ~ (1 | twins)").fit(frame).variances_ == pytest.approx(expected)
    mean = pb.AdditiveRegressor("y ~ 1").fit(frame).predict(frame)
    np.testing.assert_allclose(mean, np.full(len(frame), frame["y"].mean()))


def test_a_variance_on_the_boundary_is_reported():
    frame = panel()
    frame["y"] -= frame.groupby("g")["y"].transform("mean")
    model = pb.AdditiveRegressor("y ~ (1 | g)").fit(frame)
    assert (model.variances_, model.boundary_) == ({"g": 0.0}, ["g"])
    assert "greatest on the boundary" in str(model.summary())


CURVES = [
    lambda x: np.sin(2 * np.pi * x),
    lambda x: np.exp(2 * x) / 2,
    lambda x: 2 * np.exp(-60 * (x - 0.4) ** 2),
]


@pytest.mark.parametrize("formula", ["~ s(x0) + s(x1) + s(x2)", None])
@pytest.mark.parametrize(("n", "noise"), [(300, 0.5), (3000, 0.5)])
def test_bands_cover_simulated_curves(formula, n, noise):
    rng, at, covered = np.random.default_rng(0), np.linspace(0.01, 0.99, 50), []
    for _ in range(40):
        X = rng.random((n, 3))
        y = sum(f(x) for f, x in zip(CURVES, X.T, strict=True)) + rng.normal(scale=noise, size=n)
        model = pb.AdditiveRegressor(formula).fit(X, y)
        for j, f in enumerate(CURVES):
            effect, truth = model.effect(f"x{j}", at), f(at) - f(X[:, j]).mean()
            covered.append(np.mean((effect.lower <= truth) & (truth <= effect.upper)))
    assert 0.93 <= np.mean(covered) <= 0.98


def test_curves_by_level_cycles_and_surfaces():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(rng.random((4000, 4)), columns=["x", "hour", "u", "v"])
    frame["hour"] *= 24
    frame["g"] = rng.choice(["flat", "wavy"], 4000)
    truth = (frame["g"] == "wavy") * np.sin(6 * frame["x"]) + np.cos(frame["hour"] * np.pi / 12)
    truth += np.sin(4 * frame["u"] * frame["v"])
    formula = "~ s(x, by=g) + s(hour, bs='cc', period=24) + te(u, v)"
    model = pb.AdditiveRegressor(formula).fit(frame, truth + rng.normal(scale=0.2, size=4000))
    assert np.std(model.predict(frame) - truth) < 0.03
    assert np.ptp(model.effect("hour", [1, 25, -23]).estimate) < 1e-12
    by_level = model.effect(["x", "g"])
    flat, wavy = np.ptp(by_level.estimate.reshape(by_level.shape), axis=1)
    assert flat < 0.1
    assert wavy == pytest.approx(2, abs=0.1)
    assert model.effect("u:v").shape == (30, 30)
    assert np.ptp(model.predict(frame.iloc[[0, 0]].assign(x=[2, 200]))) == 0


def test_a_logarithm_predicts_the_median_in_the_columns_units():
    frame, y, _ = shops()
    logged = pb.AdditiveRegressor("y ~ s(size) + town").fit(frame, y)
    model = pb.AdditiveRegressor("log(price) ~ s(size) + town").fit(frame.assign(price=np.exp(y)))
    np.testing.assert_allclose(model.predict(frame), np.exp(logged.predict(frame)))
    np.testing.assert_allclose(
        model.predict_interval(frame), np.exp(logged.predict_interval(frame))
    )
    apart = pb.AdditiveRegressor(model.formula).fit(frame, np.exp(y))
    assert np.array_equal(apart.predict(frame), model.predict(frame))
    assert "median of price" in str(model.summary())


@pytest.mark.parametrize("family", ["poisson", "negative_binomial"])
def test_counts_with_an_offset(family):
    rng = np.random.default_rng(2)
    frame = pd.DataFrame({"x": rng.random(5000), "days": rng.uniform(5, 50, 5000)})
    mean = frame["days"] * np.exp(np.sin(5 * frame["x"]))
    frame["y"] = rng.poisson(mean * (rng.gamma(4, 1 / 4, 5000) if family != "poisson" else 1))
    model = pb.AdditiveRegressor("y ~ s(x) + offset(log(days))", family=family).fit(frame)
    assert np.std(np.log(model.predict(frame) / mean)) < 0.04
    assert 1 / model.dispersion_ == pytest.approx(0 if family == "poisson" else 1 / 4, rel=0.1)
    lower, upper = model.predict_interval(frame, 0.9)
    assert 0.89 < np.mean((lower <= frame["y"]) & (frame["y"] <= upper)) < 0.94
    np.testing.assert_allclose(
        sum(model.predict_terms(frame).values()), np.log(model.predict(frame))
    )
    assert "Approximate evidence" in str(model.summary())
    assert not hasattr(model, "partial_fit")


def test_a_plain_slope_keeps_its_blanks():
    frame = panel()
    frame.loc[::5, "x"] = np.nan
    model = pb.AdditiveRegressor("y ~ x").fit(frame)
    assert model.predict(frame)[0] == pytest.approx(frame["y"][::5].mean())
    complete = frame.dropna()
    assert model.fixed_effects_["x"] == pytest.approx(
        np.polyfit(complete["x"], complete["y"], 1)[0]
    )


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ (1 | one)", "'one' has only one level"),
        ("y ~ C(one)", "only one level"),
        ("y ~ s(one)", "two or more different values"),
        ("y ~ s(k)", "'k' holds labels"),
        ("y ~ log(k)", "needs numbers"),
        ("y ~ log(x)", r"row \d+, column 'x'"),
        ("y ~ s(xx)", "did you mean 'x'"),
        ("k ~ x", "must hold numbers"),
        ("~ x", "requires y"),
    ],
)
def test_a_formula_that_cannot_be_fitted_says_why(formula, message):
    with pytest.raises(ValueError, match=message):
        pb.AdditiveRegressor(formula).fit(panel().assign(one=1))


def test_a_plain_term_refuses_what_it_never_saw():
    frame = panel()
    model = pb.AdditiveRegressor("y ~ x + k").fit(frame)
    with pytest.raises(ValueError, match="row 1, column 'k': no row of the fit had this level"):
        model.predict(frame[:2].assign(k=["u", "new"]))
    with pytest.raises(ValueError, match="row 0, column 'x': no row of the fit had a blank"):
        model.predict(frame[:2].assign(x=[np.nan, 1]))


def test_a_constant_plain_term_and_separation_warn():
    frame = panel().assign(one=1.0)
    with pytest.warns(UserWarning, match="Left out.*'one'"):
        pb.AdditiveRegressor("y ~ x + one").fit(frame)
    with pytest.warns(UserWarning, match="separation"):
        model = pb.AdditiveClassifier("~ x").fit(frame, frame["x"] > 0)
    assert model.score(frame, frame["x"] > 0) == 1


@pytest.mark.parametrize("far", [50, -1e3, 1e9])
@pytest.mark.parametrize("term", ["s(x0)", "s(x0, k=10)", "te(x0, x1)"])
def test_a_spline_does_not_swing_between_its_rows_and_an_outlier(term, far):
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (2000, 2))
    y = np.sin(2 * X[:, 0]) + rng.normal(0, 0.3, len(X))
    X[0, 0] = far
    model = pb.AdditiveRegressor(f"y ~ {term}").fit(X, y)
    gap = np.column_stack([np.sign(far) * np.geomspace(2, abs(far), 200), np.zeros(200)])
    assert np.abs(model.predict(gap)).max() < 4
    assert np.std(model.predict(X[1:]) - np.sin(2 * X[1:, 0])) < 0.1


def test_a_spline_does_not_swing_between_two_clusters(tmp_path):
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, 2000)
    y = np.sin(2 * x) + rng.normal(0, 0.3, len(x))
    x[:600] += 200
    model = pb.AdditiveRegressor("y ~ s(x0)").fit(x[:, None], y)
    gap = np.linspace(2, 198, 200)[:, None]
    assert np.abs(model.predict(gap)).max() < 4
    pb.save(model, tmp_path / "a.model")
    again = pb.load(tmp_path / "a.model").partial_fit(x[:9, None], y[:9])
    np.testing.assert_allclose(
        again.predict(gap), model.partial_fit(x[:9, None], y[:9]).predict(gap), atol=1e-3
    )


@pytest.mark.parametrize("seed", range(3))
def test_a_spline_follows_a_line_along_a_long_tail(seed):
    rng = np.random.default_rng(seed)
    x = rng.lognormal(0, 2, 5000)
    model = pb.AdditiveRegressor("y ~ s(x0)").fit(x[:, None], x + rng.normal(0, 0.3, len(x)))
    along = np.linspace(0, x.max(), 100)
    np.testing.assert_allclose(model.predict(along[:, None]), along, atol=1)
