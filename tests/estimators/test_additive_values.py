"""Formulas against least squares, and against lme4 1.1.31 and mgcv 1.8.41 on their own examples."""

import numpy as np
import pandas as pd
import pytest

import pacbayes as pb

# The file and the formula; the variances and the noise's; each fixed effect and its standard error.
GAUSSIAN = [
    ("dyestuff", "Yield ~ (1 | Batch)", {"Batch": 1764.050}, 2451.250, [(1527.5, 19.38341)]),
    ("dyestuff2", "Yield ~ (1 | Batch)", {"Batch": 0}, 13.80631, [(5.6656, 0.678388)]),
    (
        "penicillin",
        "diameter ~ (1 | plate) + (1 | sample)",
        {"plate": 0.716908, "sample": 3.73092},
        0.302415,
        [(22.97222, 0.808574)],
    ),
    (
        "pastes",
        "strength ~ (1 | batch/cask)",
        {"batch": 1.657309, "batch:cask": 8.433667},
        0.678,
        [(60.05333, 0.676870)],
    ),
    (
        "sleepstudy",
        "Reaction ~ Days + (Days | Subject)",
        {"Subject": [[612.0897, 9.60434], [9.60434, 35.07166]]},
        654.9410,
        [(251.40510, 6.824556), (10.467286, 1.545789)],
    ),
    (
        "sleepstudy",
        "Reaction ~ Days + (Days || Subject)",
        {"Subject": [[627.5691, 0], [0, 35.85820]]},
        653.5838,
        [(251.40510, 6.885382), (10.467286, 1.559566)],
    ),
    (
        "insteval",
        "y ~ service + (1 | s) + (1 | d) + (1 | dept)",
        {"s": 0.105998, "d": 0.265221, "dept": 0.006912},
        1.386500,
        [(3.282588,), (-0.0926417,)],
    ),
]


@pytest.fixture
def table(shared):
    return lambda name: pd.read_csv(shared / "data" / "groups" / f"{name}.csv")


@pytest.mark.parametrize(("name", "formula", "variances", "noise", "effects"), GAUSSIAN)
def test_gaussian_groups_agree_with_lmer(table, name, formula, variances, noise, effects):
    model = pb.AdditiveRegressor(formula).fit(table(name))
    assert model.variances_.keys() == variances.keys()
    for group, expected in variances.items():
        np.testing.assert_allclose(model.variances_[group], expected, rtol=5e-5)
    assert model.noise_variance_ == pytest.approx(noise, rel=5e-5)
    assert model.boundary_ == (["Batch"] if name == "dyestuff2" else [])
    for (term, estimate), expected in zip(model.fixed_effects_.items(), effects, strict=True):
        found = estimate, model.standard_errors_[term]
        assert found[: len(expected)] == pytest.approx(expected, rel=5e-5)


def test_plain_terms_are_least_squares():
    random = np.random.default_rng(0)
    x, z, g = random.normal(100, 5, 200), random.gamma(3, size=200), np.arange(200) % 3
    y = x + np.log(z) * g + random.normal(size=200)
    frame = pd.DataFrame({"y": y, "x": x, "z": z, "g": np.array(["a", "b", "c"])[g]})
    model = pb.AdditiveRegressor("y ~ x + I(x^2) + log(z) * g").fit(frame)
    levels = np.eye(3)[g][:, 1:]
    X = np.c_[np.ones(200), x, x**2, np.log(z), levels, np.log(z)[:, None] * levels]
    q, r = np.linalg.qr(X)
    effects = np.linalg.solve(r, q.T @ y)
    noise = np.sum((y - X @ effects) ** 2) / (200 - 8)
    errors = np.sqrt(noise) * np.linalg.norm(np.linalg.inv(r), axis=1)
    np.testing.assert_allclose(list(model.fixed_effects_.values()), effects, rtol=1e-10)
    np.testing.assert_allclose(list(model.standard_errors_.values()), errors, rtol=1e-10)
    np.testing.assert_allclose(model.predict(frame), X @ effects, rtol=1e-10)
    assert model.noise_variance_ == pytest.approx(noise, rel=1e-10)


def test_counts_with_an_offset_agree_with_glm(table):
    frame = table("insurance")
    formula = "Claims ~ C(District) + Group + Age + offset(log(Holders))"
    model = pb.AdditiveRegressor(formula, family="poisson").fit(frame)
    assert model.deviance_ == pytest.approx(51.42003, abs=1e-5)
    assert model.predict(frame)[[0, -1]] == pytest.approx([31.86358, 23.93652], abs=1e-5)


def assert_near_glmer(model, variances, term, estimate, error):
    assert model.variances_ == pytest.approx(variances, rel=0.15)
    assert model.fixed_effects_[term] == pytest.approx(estimate, abs=error / 2)
    assert model.standard_errors_[term] == pytest.approx(error, rel=0.05)


def test_grouped_counts_are_near_glmer(table):
    formula = "TICKS ~ C(YEAR) + cHEIGHT + (1 | BROOD) + (1 | LOCATION)"
    model = pb.AdditiveRegressor(formula, family="poisson").fit(table("grouseticks"))
    assert_near_glmer(model, {"BROOD": 0.592, "LOCATION": 0.330}, "cHEIGHT", -0.02355, 0.00347)


def test_grouped_classes_are_near_glmer(table):
    formula = "r2 ~ Anger + Gender + btype + situ + (1 | id) + (1 | item)"
    model = pb.AdditiveClassifier(formula).fit(table("verbagg"))
    assert_near_glmer(model, {"id": 1.794, "item": 0.245}, "Anger", 0.0574, 0.0168)


def test_a_curve_is_near_mgcvs(table):
    model = pb.AdditiveRegressor("accel ~ s(times)").fit(table("mcycle"))
    curve = model.predict(pd.DataFrame({"times": [10.0, 20, 30, 40]}))
    assert np.all(np.abs(curve - [-0.6, -112.7, 29.4, 3.9]) < np.array([7.3, 6.4, 7.5, 7.8]) / 2)
    assert model.noise_variance_ == pytest.approx(511, rel=0.15)
    assert 1 + sum(model.degrees_of_freedom_.values()) == pytest.approx(13.2, rel=0.15)
