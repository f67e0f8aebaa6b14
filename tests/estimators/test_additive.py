"""Additive models without a formula, and what all additive models do with rows and files."""

import json
import pickle
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import linalg, special, stats
from sklearn.metrics import log_loss
from sklearn.utils.estimator_checks import parametrize_with_checks

import pacbayes as pb
from pacbayes._design import overview
from pacbayes._fit.additive.priors import blocks_of
from support.additive import panel, shops


@pytest.fixture(scope="module")
def model():
    frame, y, _ = shops()
    return pb.AdditiveRegressor().fit(frame, y)


@pytest.fixture(scope="module")
def boxes():
    """A target that only a condition on three columns explains."""
    frame, y, _ = shops(6000, pair=0)
    inside = (frame["size"] > 2) & (frame["age"] > 0) & (frame["colour"] == "red")
    return frame, y + 3 * inside.to_numpy()


@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks(
    [pb.AdditiveRegressor(), pb.AdditiveRegressor(family="poisson"), pb.AdditiveClassifier()]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_the_true_terms_are_found_and_the_others_vanish(model):
    frame, y, truth = shops(seed=1)
    assert np.mean((model.predict(frame) - truth) ** 2) < 0.3**2 / 10
    large = {name for name, deviation in model.importances_.items() if deviation > 0.02}
    assert {"size", "town", "age:town"} <= large <= {"size", "town", "age", "age:town"}
    lower, upper = model.predict_interval(frame)
    assert 0.935 < np.mean((lower < y) & (y < upper)) < 0.965


def test_the_fit_is_the_dense_posterior_at_its_variances():
    frame, y, _ = shops(400)
    model = pb.AdditiveRegressor().fit(frame, y)
    design, (fit,), noise = model._model.design, model._model.fits, model.noise_variance_
    Z = design.of(model._cells(frame)).to_numpy()
    Z -= Z.mean(axis=0)
    prior = linalg.block_diag(
        *(
            fit.variances[b.name]
            * (np.linalg.inv(b.penalties[0]) if b.penalties else np.eye(b.size))
            for term in design.addends
            for b in blocks_of(term, 0)
        )
    )
    marginal = Z @ prior @ Z.T + noise * np.eye(400)
    gain = prior @ Z.T @ np.linalg.inv(marginal)
    mean, covariance = gain @ (y - y.mean()), prior - gain @ Z @ prior
    np.testing.assert_allclose(model.predict(frame), y.mean() + Z @ mean, atol=1e-8)
    contrasts = linalg.null_space(np.ones((1, 400))).T
    evidence = stats.multivariate_normal(cov=contrasts @ marginal @ contrasts.T).logpdf(
        contrasts @ y
    )
    assert model.log_evidence_ == pytest.approx(evidence)
    assert -evidence == pytest.approx(model.n_effective_ * model.empirical_risk_ + model.kl_)
    shares = model.predict_terms(frame)
    for term, span in zip(design.addends, design.spans, strict=True):
        own, name = Z[:, span], term.name
        np.testing.assert_allclose(shares[name], own @ mean[span], atol=1e-8)
        assert model.importances_[name] == pytest.approx(shares[name].std(), abs=1e-8)
        degrees = np.trace((gain @ Z)[span, span])
        assert model.degrees_of_freedom_[name] == pytest.approx(degrees, abs=1e-6)
        errors = np.sqrt(np.sum(own @ covariance[span, span] * own, axis=1))
        np.testing.assert_allclose(model.effect(name, frame).standard_error, errors, atol=1e-7)


@pytest.mark.parametrize(
    ("interactions", "count", "wanted"),
    [(0, 0, set()), (2, 2, {"age:town"}), ([("colour", "size")], 1, {"colour:size"})],
)
def test_interactions_are_those_asked_for(interactions, count, wanted):
    frame, y, _ = shops()
    model = pb.AdditiveRegressor(interactions=interactions).fit(frame, y)
    extra = set(model.importances_) - set(frame)
    assert len(extra) == count
    assert wanted <= extra


def test_without_interactions_the_model_is_a_sum_over_columns(boxes):
    frame, y = boxes
    model, (a, b) = pb.AdditiveRegressor(interactions=0).fit(frame, y), (frame[:99], frame[99:198])
    swapped = a.assign(size=b["size"].to_numpy()), b.assign(size=a["size"].to_numpy())
    np.testing.assert_allclose(sum(map(model.predict, swapped)), sum(map(model.predict, (a, b))))


@pytest.mark.parametrize("interactions", [-1, True, 1.5, "all", ["size"], [("size", "no")]])
def test_bad_interactions_are_refused(interactions):
    with pytest.raises(ValueError, match="interactions"):
        pb.AdditiveRegressor(interactions=interactions).fit(*shops(100)[:2])


def meets(frame, condition):
    """Reads a rule's condition as a person would."""
    if found := re.fullmatch(r"(\w+) (not )?in \{(.*)\}", condition):
        return frame[found[1]].fillna("(blank)").isin(found[3].split(", ")) != bool(found[2])
    if found := re.fullmatch(r"(\w+) is (not )?blank", condition):
        return frame[found[1]].isna() != bool(found[2])
    if found := re.fullmatch(r"\((.*?([a-z]{3,}).*) or blank\)", condition):
        return frame.eval(found[1]) | frame[found[2]].isna()
    return frame.eval(condition)


def test_rules_catch_a_triple_and_mean_what_they_say(boxes):
    frame, y = boxes
    model = pb.AdditiveRegressor().fit(frame[:4000], y[:4000])
    assert np.mean((model.predict(frame[4000:]) - y[4000:]) ** 2) < 0.12
    effect = model.effect("rules")
    Z = [
        np.all([meets(frame, c) for c in rule.split(" and ")], 0) for rule in effect.points["rule"]
    ]
    assert np.ptp(effect.estimate @ Z - model.predict_terms(frame)["rules"]) < 1e-9


def test_noise_gets_no_interactions():
    rng = np.random.default_rng(0)
    tables = ((rng.normal(size=(1000, 8)), rng.standard_t(3, 1000)) for _ in range(20))
    assert sum(len(pb.AdditiveRegressor().fit(*table).importances_) > 8 for table in tables) <= 2


def test_a_jump_gets_finer_knots():
    rng = np.random.default_rng(1)
    x = rng.random((20_000, 1))
    model = pb.AdditiveRegressor().fit(x, (x[:, 0] > 0.47) + rng.normal(scale=0.1, size=20_000))
    np.testing.assert_allclose(model.predict([[0.44], [0.5]]), [0, 1], atol=0.05)


def test_new_levels_blanks_and_far_values_are_predicted(model):
    row = shops()[0][:1]
    known, new = (model.credible_interval(row.assign(town=town, age=0.0)) for town in ("c", "z"))
    assert new[1] - new[0] > 5 * (known[1] - known[0])
    assert model.predict(row.assign(size=4)) == model.predict(row.assign(size=1e300))
    assert np.isfinite(model.predict(row.assign(size=np.nan, town=None)))
    with pytest.raises(ValueError, match=r"column 'age'.*inf"):
        model.predict(row.assign(age=np.inf))


def test_blanks_have_their_own_effect():
    frame, y, _ = shops()
    model = pb.AdditiveRegressor().fit(frame, y + 2 * frame["junk"].isna() - frame["colour"].isna())
    junk, colour = model.effect("junk"), model.effect("colour")
    assert np.isnan(junk.points["junk"][-1])
    assert junk.estimate[-1] - np.median(junk.estimate) == pytest.approx(2, abs=0.15)
    assert colour.points["colour"].tolist() == ["blue", "green", "red", "(blank)"]
    assert colour.estimate[-1] - colour.estimate[0] == pytest.approx(-1, abs=0.15)


def test_weights_count_rows():
    frame, y, _ = shops(600)
    weights = np.random.default_rng(0).integers(0, 4, 600)
    rows, model = np.arange(600).repeat(weights), pb.AdditiveRegressor(interactions=0)
    repeated = model.fit(frame.iloc[rows], y[rows]).predict(frame)
    np.testing.assert_allclose(model.fit(frame, y, weights).predict(frame), repeated, atol=1e-7)


def test_units_and_threads_change_nothing(boxes):
    frame, y = boxes
    one, three = (pb.AdditiveRegressor(n_threads=k).fit(frame, y).predict(frame) for k in (1, 3))
    assert np.array_equal(one, three)
    scaled = frame.assign(size=frame["size"] * 2**20 + 2**22)
    other = pb.AdditiveRegressor().fit(scaled, y / 2**30).predict(scaled)
    np.testing.assert_allclose(other * 2**30, one, atol=1e-5)


@pytest.mark.parametrize("formula", [None, "y ~ s(size) + age + (age | town) + colour"])
def test_files_dask_and_polars_give_the_frames_model(formula, tmp_path, monkeypatch):
    dd = pytest.importorskip("dask.dataframe")
    monkeypatch.setattr(overview, "_SAMPLE_ROWS", 1500)
    frame, y, _ = shops()
    whole = frame.assign(y=y)
    for k in range(3):
        whole[1000 * k : 1000 * (k + 1)].to_csv(tmp_path / f"{k}.csv", index=False)
    parts = dd.from_pandas(whole, npartitions=4)
    expected = pb.AdditiveRegressor(formula).fit(frame, y).predict(frame)
    for rows in (
        (pb.read_table(str(tmp_path / "*.csv"), "y"),),
        (parts,) if formula else (parts[list(frame)], parts["y"]),
        (pl.from_pandas(frame), y),
    ):
        model = pb.AdditiveRegressor(formula).fit(*rows)
        np.testing.assert_allclose(model.predict(frame), expected, atol=1e-6)
    np.testing.assert_allclose(model.predict(tmp_path / "0.csv"), expected[:1000], atol=1e-6)


def test_a_dask_array_gives_the_arrays_model():
    da = pytest.importorskip("dask.array")
    X = np.random.default_rng(0).normal(size=(400, 3))
    y = X[:, 0] > X[::-1, 1]
    chunked = pb.AdditiveClassifier().fit(da.from_array(X, 100), da.from_array(y, 100))
    whole = pb.AdditiveClassifier().fit(X, y)
    np.testing.assert_allclose(chunked.predict_proba(X), whole.predict_proba(X), atol=1e-8)


def test_a_negative_count_is_refused_at_its_row():
    with pytest.raises(ValueError, match="y, row 599: a count must not be negative"):
        pb.AdditiveRegressor(family="poisson").fit(shops(600)[0], np.append(np.ones(599), -1))


def test_adding_rows_is_exact():
    frame, formula = panel().sample(frac=1, random_state=0), "y ~ x + k + (x | g)"
    first = ~frame.duplicated("g").to_numpy() | (np.arange(len(frame)) < 90)
    whole = pb.AdditiveRegressor(formula).fit(frame)
    model = pb.AdditiveRegressor(formula).partial_fit(frame[first]).partial_fit(frame[~first])
    np.testing.assert_allclose(model.variances_["g"], whole.variances_["g"], rtol=1e-7)
    np.testing.assert_allclose(model.predict(frame), whole.predict(frame), atol=1e-7)
    with pytest.warns(UserWarning, match="levels of 'g' that the first rows lacked"):
        model.partial_fit(frame.assign(g=1))
    before = model.predict(frame)
    with pytest.raises(ValueError, match="this level"):
        model.partial_fit(frame.assign(k="new"))
    assert np.array_equal(model.predict(frame), before)


def test_shards_merge_if_they_share_a_design(model):
    frame, y, _ = shops(seed=2)
    merged = model.like(frame[:1000], y[:1000]).merge(model.like(frame[1000:], y[1000:]))
    np.testing.assert_allclose(
        merged.predict(frame), model.like(frame, y).predict(frame), atol=1e-8
    )
    assert merged.summary().to_dict()["rows"] == 3000
    with pytest.raises(ValueError, match="different designs"):
        merged.merge(pb.AdditiveRegressor().fit(frame, y))


@pytest.mark.parametrize("n_classes", [2, 4])
def test_classes_get_their_probabilities(n_classes):
    frame, _, truth = shops(6000)
    chances = special.softmax(np.outer(truth, np.linspace(-1, 1, n_classes)), axis=1)
    draws = np.random.default_rng(0).random((6000, 1))
    labels = np.array(list("pqrs"))[(draws > chances.cumsum(axis=1)).sum(axis=1)]
    model = pb.AdditiveClassifier().fit(frame[:4000], labels[:4000])
    found = model.predict_proba(frame[4000:])
    assert log_loss(labels[4000:], found) < log_loss(labels[4000:], chances[4000:]) + 0.025
    np.testing.assert_allclose(
        sum(model.predict_terms(frame).values()), model.decision_function(frame)
    )
    assert model.effect("town").estimate.shape == ((6,) if n_classes == 2 else (6, 4))


@pytest.mark.parametrize(
    "estimator",
    [
        pb.AdditiveRegressor(),
        pb.AdditiveRegressor("sqrt(y) ~ s(size, by=colour) + te(age, junk) + (age || town)"),
        pb.AdditiveRegressor("y ~ s(size) + town", family="negative_binomial"),
        pb.AdditiveClassifier(interactions=[("age", "town")]),
    ],
    ids=["automatic", "formula", "counts", "classes"],
)
def test_saved_and_pickled_models_are_the_same(estimator, boxes, tmp_path):
    frame, y = boxes
    estimator.fit(frame, y.clip(0, 2).round())
    pb.save(estimator, tmp_path / "model")
    described = json.dumps(estimator.summary().to_dict(), allow_nan=False)
    for twin in (pb.load(tmp_path / "model"), pickle.loads(pickle.dumps(estimator))):
        assert np.array_equal(twin.predict(frame), estimator.predict(frame))
        assert json.dumps(twin.summary().to_dict()) == described
        assert str(twin.summary()) == str(estimator.summary())
        for name in estimator.importances_:
            assert twin.effect(name).to_dict() == estimator.effect(name).to_dict()
            assert name in str(twin.effect(name))
    assert "degrees of freedom" in estimator._repr_mimebundle_()["text/html"]


@pytest.mark.filterwarnings("ignore::pacbayes.BoundaryWarning")
def test_degenerate_tables_get_an_answer():
    rng = np.random.default_rng(0)
    constant = pd.DataFrame({"one": 1.0, "same": "a", "none": np.nan}, index=range(50))
    model = pb.AdditiveRegressor().fit(constant, y := rng.normal(size=50))
    np.testing.assert_allclose(model.predict(constant), y.mean())
    assert "left out: 'one', 'same', 'none'" in " ".join(str(model.summary()).split())
    wide = rng.normal(size=(12, 60))
    assert np.isfinite(pb.AdditiveRegressor().fit(wide, wide[:, 0]).predict_interval(wide)).all()
    np.testing.assert_allclose(pb.AdditiveRegressor().fit(wide, np.full(12, 3.0)).predict(wide), 3)


def test_dates_are_curves_and_thousands_of_levels_are_shrunken():
    rng = np.random.default_rng(0)
    days, shop = rng.integers(0, 700, 60_000), rng.integers(0, 12_000, 60_000)
    frame = pd.DataFrame({"day": np.datetime64("2020-01-01") + days, "shop": pd.Categorical(shop)})
    y = days / 700 + rng.normal(size=12_000)[shop] + rng.normal(size=60_000)
    model = pb.AdditiveRegressor().fit(frame, y)
    assert model.variances_["shop"] == pytest.approx(1, abs=0.06)
    ends = model.effect("day", ["2020-03-11", "2021-09-22"]).estimate
    assert ends[1] - ends[0] == pytest.approx(0.8, abs=0.07)
