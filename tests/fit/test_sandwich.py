"""Sandwich intervals against statsmodels and dense algebra, and their coverage."""

import pickle

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import sparse, special

import pacbayes as pb
from support.commands import houses

N = 240
RNG = np.random.default_rng(0)
X = RNG.normal(size=(N, 3)) * [1, 10, 0.1] + [0, 100, 0]
GROUPS = RNG.integers(0, 40, N)
Y = X @ [1, 0.1, 5] + np.exp(X[:, 0]) * RNG.normal(size=N) + RNG.normal(size=40)[GROUPS]
LABELS = (Y > 10).astype(int)
WITH_ONES = np.column_stack([X, np.ones(N)])
COPIES = RNG.integers(0, 4, N)


def least_squares(**options):
    return pb.BayesianRegressor(prior_variance=np.inf, **options)


def settings(kind, groups):
    if groups is None:
        return {"cov_type": kind, "use_t": True}
    clusters = {"groups": groups, "use_correction": kind == "HC1"}
    return {"cov_type": "cluster", "cov_kwds": clusters, "use_t": True}


def assert_matches(found, expected, tolerance=1e-8):
    assert_allclose(found.standard_error, expected.bse, rtol=tolerance)
    assert_allclose([found.lower, found.upper], np.transpose(expected.conf_int()), rtol=tolerance)


KINDS = [*((f"HC{k}", None) for k in range(4)), ("HC0", GROUPS), ("HC1", GROUPS)]


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(("kind", "groups"), KINDS)
def test_least_squares_equals_statsmodels(kind, groups, intercept):
    expected = sm.OLS(Y, WITH_ONES if intercept else X).fit(**settings(kind, groups))
    found = (
        least_squares(fit_intercept=intercept).fit(X, Y).sandwich(X, Y, groups=groups, kind=kind)
    )
    assert_matches(found, expected)
    size = 3 + intercept
    assert_allclose(found.covariance[:size, :size], expected.cov_params(), rtol=1e-8)
    contrast, test = found.contrast([1, -2, 3, 4][:size]), expected.t_test([1, -2, 3, 4][:size])
    assert_allclose([*contrast.lower, *contrast.upper], test.conf_int()[0], rtol=1e-8)


@pytest.mark.parametrize(("kind", "groups"), KINDS)
def test_weights_count_copies(kind, groups):
    rows = np.repeat(np.arange(N), COPIES)
    expected = sm.OLS(Y[rows], WITH_ONES[rows]).fit(
        **settings(kind, None if groups is None else np.unique_inverse(groups[rows])[1])
    )
    model = least_squares().fit(X, Y, COPIES)
    assert_matches(model.sandwich(X, Y, sample_weight=COPIES, groups=groups, kind=kind), expected)


def test_a_group_for_each_row_gives_the_sandwich_of_weighted_least_squares():
    weights = COPIES + 0.5
    model = least_squares().fit(X, Y, weights)
    found = model.sandwich(X, Y, sample_weight=weights, groups=np.arange(N), kind="HC0")
    assert_allclose(found.standard_error, sm.WLS(Y, WITH_ONES, weights).fit().HC0_se, rtol=1e-8)


def test_the_logistic_model_equals_statsmodels():
    model = pb.BayesianLogisticClassifier(prior_variance=1e12).fit(X, LABELS)
    logit = sm.Logit(LABELS, WITH_ONES)
    expected = logit.fit(disp=0, cov_type="HC0")
    assert_matches(model.sandwich(X, LABELS, kind="HC0"), expected, 1e-5)
    clustered = logit.fit(disp=0, **settings("HC1", GROUPS))
    assert_matches(model.sandwich(X, LABELS, groups=GROUPS), clustered, 1e-5)
    # Logit has no leverage corrections, but its last Newton step does.
    curvatures = expected.predict() * (1 - expected.predict())
    working = expected.fittedvalues + expected.resid_response / curvatures
    step = sm.OLS(working * curvatures**0.5, WITH_ONES * curvatures[:, None] ** 0.5).fit()
    assert_allclose(model.sandwich(X, LABELS).standard_error, step.HC3_se, rtol=1e-5)


@pytest.mark.parametrize("lam", [None, 30.0])
def test_a_prior_adds_its_precision_to_the_meat(lam):
    model = pb.BayesianRegressor(prior="isotropic", prior_variance=0.3, lam=lam).fit(X, Y)
    noise = model.noise_variance_ * ((N - 1) / lam if lam else 1)
    prior = np.diag([1 / 0.3] * 3 + [0])
    bread = np.linalg.inv(WITH_ONES.T @ WITH_ONES / noise + prior)
    gaps = 1 - np.sum(WITH_ONES @ bread * WITH_ONES, axis=1) / noise
    scores = WITH_ONES * ((Y - model.predict(X)) / noise / gaps)[:, None]
    expected = bread @ (scores.T @ scores + prior) @ bread
    assert_allclose(model.sandwich(X, Y).covariance, expected, rtol=1e-7)


def test_every_form_of_the_rows_gives_the_same(monkeypatch):
    tall, y, groups = np.tile(X, (10, 1)), np.tile(Y, 10), np.tile(GROUPS, 10)
    model = pb.BayesianRegressor().fit(tall, y)
    expected = model.sandwich(tall, y, groups=groups)
    monkeypatch.setattr("pacbayes._fit.sandwich._CELLS_AT_ONCE", 1)
    frame = pd.DataFrame(tall, columns=["x0", "x1", "x2"]).assign(y=y, g=groups)
    for found in [
        model.sandwich(sparse.csr_array(tall[::-1]), y[::-1], groups=groups[::-1].astype(str)),
        model.sandwich(da.from_array(tall, (700, 3)), da.from_array(y, 700), groups=groups),
        model.sandwich(pb.read_table(frame, "y", groups="g")),
        pickle.loads(pickle.dumps(expected)),
    ]:
        assert_allclose(found.covariance, expected.covariance, rtol=1e-9)


@pytest.mark.filterwarnings("ignore:dropped")
@pytest.mark.parametrize("incomplete", ["drop", "keep"])
def test_a_frame_with_levels_and_blanks(incomplete):
    rows = houses(N).assign(shop=GROUPS)
    rows.loc[:20, "age"] = np.nan
    model = least_squares(incomplete=incomplete).fit(rows.iloc[:, :3], rows.price)
    found = model.sandwich(rows, rows.price, groups="shop")
    assert found.names[1] == "region=east"
    used = rows.dropna() if incomplete == "drop" else rows
    columns = [used["size"], used.region == "north", used.region == "west"]
    columns += [used.age.fillna(used.age.mean()), *[used.age.isna()] * (incomplete == "keep")]
    plain = np.column_stack([*columns, np.ones(len(used))]).astype(float)
    expected = sm.OLS(used.price.to_numpy(), plain).fit(**settings("HC1", used.shop))
    assert_matches(found.coefficients(), expected)


@pytest.mark.parametrize(
    ("kind", "y"), [(pb.BayesianRegressor, Y), (pb.BayesianLogisticClassifier, LABELS)]
)
def test_other_rows_are_refused(kind, y):
    model = kind().fit(X, y)
    moved = X.copy()
    moved[0, 2] += 0.01
    for rows in [(X[1:], y[1:]), (X, y[::-1]), (moved, y), (np.tile(X, (2, 1)), np.tile(y, 2))]:
        with pytest.raises(ValueError, match="not the rows"):
            model.sandwich(*rows)
    with pytest.raises(ValueError, match="not the rows"):
        model.sandwich(X, y, sample_weight=COPIES)
    with pytest.raises(ValueError, match="row 0: the weight is -2,"):
        model.sandwich(X, y, sample_weight=np.full(N, -2))
    with pytest.raises(ValueError, match="2 features"):
        model.sandwich(X[:, :2], y)
    moved[5, 1] = np.nan
    with pytest.raises(ValueError, match="X, row 5, column 1"):
        model.sandwich(moved, y)


def test_hard_columns_are_still_known_for_the_fitted_ones():
    x = np.vander(np.linspace(2000, 2020, N), 4)[:, :-1]
    found = least_squares().fit(x, Y + 1e9).sandwich(x, Y + 1e9)
    centred = np.vander(np.linspace(-10, 10, N), 4)
    assert found.standard_error[0] == pytest.approx(sm.OLS(Y, centred).fit().HC3_se[0], rel=1e-6)


@pytest.mark.parametrize(
    ("options", "arguments", "message"),
    [
        ({}, {"kind": "HC4"}, "kind must be"),
        ({}, {"kind": "HC3", "groups": GROUPS}, "independent rows"),
        ({}, {"groups": np.zeros(N)}, "one label"),
        ({}, {"groups": GROUPS[1:]}, "must have 240 rows"),
        ({}, {"level": 1}, "level"),
        ({"half_life": 50}, {}, "half_life"),
        ({"prior_variance": 0}, {}, "prior variance is 0"),
    ],
)
def test_what_cannot_work_is_explained(options, arguments, message):
    with pytest.raises(ValueError, match=message):
        pb.BayesianRegressor(**options).fit(X, Y).sandwich(X, Y, **arguments)


def test_warnings():
    with pytest.warns(UserWarning, match="only 8 groups"):
        found = least_squares().fit(X, Y).sandwich(X, Y, groups=GROUPS % 8)
    assert "no certificate" in found.notes[0]
    frame = pd.DataFrame({"x": X[:, 0], "level": ["only", *["usual"] * (N - 1)]})
    with pytest.warns(UserWarning, match="fits 1 of the rows exactly"):
        found = least_squares().fit(frame, Y).sandwich(frame, Y)
    rare = frame.assign(level=np.where(np.arange(N) < 9, "nine", "many"))
    assert "'level=nine'" in least_squares().fit(rare, Y).sandwich(rare, Y).notes[-1]
    rest = sm.OLS(Y[1:], WITH_ONES[1:, [0, 3]]).fit()
    assert found.standard_error[0] == pytest.approx(rest.HC3_se[0])
    frame["level"] = np.where(GROUPS == 3, "third", "other")
    with pytest.warns(UserWarning, match="within one group.*'level=third'"):
        least_squares().fit(frame, Y).sandwich(frame, Y, groups=GROUPS)


@pytest.mark.parametrize("noise", ["uneven", "clustered", "logistic"])
def test_they_cover_where_the_models_own_intervals_do_not(noise):
    rng, shop, covered = np.random.default_rng(1), np.arange(400) // 8, []
    for _ in range(300):
        x, e = rng.normal(size=(2, 50))[:, shop]
        model, groups = pb.BayesianRegressor(n_threads=1), shop
        if noise == "uneven":
            x, groups = rng.normal(size=400), None
            e = x * rng.normal(size=400)
        y = x + e + rng.normal(size=400) / 3
        if noise == "logistic":  # each shop's rows share their luck, and keep their chances
            model = pb.BayesianLogisticClassifier(prior_variance=100, n_threads=1)
            y = special.ndtr(0.9 * e + np.sqrt(0.19) * rng.normal(size=400)) < special.expit(x)
        model.fit(x[:, None], y)
        both = model.contrast("x0"), model.sandwich(x[:, None], y, groups=groups)
        covered.append([each.lower[0] <= 1 <= each.upper[0] for each in both])
    own, robust = np.mean(covered, axis=0)
    assert own < 0.82
    assert 0.91 < robust < 0.985
