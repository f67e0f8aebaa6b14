"""Certificates of the additive model."""

import pickle

import numpy as np
import pandas as pd
import pytest

import pacbayes as pb
from pacbayes._certify.additive_learner import AdditiveLearner
from pacbayes._data.splitting import row_keys

RANGE = (0, 60)
FORMULA = "log(y) ~ s(x) + z + kind + (1 | shop) + offset(log(size))"

pytestmark = pytest.mark.filterwarnings("ignore:dropped")


def shops(n, seed=0):
    rng = np.random.default_rng(seed)
    x, z, size = rng.uniform(-2, 2, n), rng.normal(size=n), rng.uniform(1, 2, n)
    shop, kind = rng.integers(12, size=n), rng.integers(3, size=n)
    score = 1.5 + np.sin(2 * x) / 2 + (x > 0) * (kind == 1) / 2 + np.cos(shop) / 3
    y = size * np.exp(score + rng.uniform(-0.2, 0.2, n))
    z[rng.random(n) < 0.1] = np.nan
    labels = {"shop": [f"shop {k:c}" for k in shop + 97], "kind": np.array(["b", "d", "f"])[kind]}
    return pd.DataFrame({"x": x, "z": z, "size": size, **labels}), y


def strangers():
    """Rows with levels and blanks that no fit has seen."""
    X, _ = shops(40, seed=9)
    X.loc[:4, "kind"], X.loc[5:9, "shop"], X.loc[10:14, "x"] = "a", "shop A", np.nan
    X.loc[15:19, "kind"] = None
    return X


def regressor(formula=None, family="gaussian", **options):
    options = {"target_range": RANGE, "random_state": 0} | options
    return pb.CertifiedRegressor(estimator=pb.AdditiveRegressor(formula, family=family), **options)


def classifier(**options):
    return pb.CertifiedClassifier(estimator=pb.AdditiveClassifier(), random_state=0, **options)


def sizes(y):
    return np.array(["low", "middle", "high"])[np.digitize(y, [6, 9])]


MODELS = {
    "automatic": (regressor, np.asarray),
    "formula": (lambda: regressor(FORMULA), np.asarray),
    "counts": (lambda: regressor("y ~ s(x) + kind + offset(log(size))", "poisson"), np.round),
    "interval": (lambda: regressor(FORMULA, loss="interval", miss_rate=0.2), np.asarray),
    "three classes": (classifier, sizes),
    "two classes": (classifier, lambda y: y > 7),
}


def each_snapshot(model, X):
    models, cells = model._predictor.models, model._columns(X)
    n_models = len(model._predictor.weights)
    return [models.chosen(cells, np.full(len(X), k), 1) for k in range(n_models)]


def spoiled(X, y, rows):
    """Other values, with new levels before and between the old ones, and new blanks."""
    X, y, (other, _) = X.copy(), y.copy(), shops(len(y), seed=5)
    other.loc[::3, "kind"], other.loc[1::3, "kind"], other.loc[2::9, "kind"] = "a", "c", None
    other.loc[::2, "shop"], other.loc[::5, "x"] = "shop A", np.nan
    X[rows], y[rows] = other[rows], y[rows][::-1]
    return X, y


@pytest.mark.usefixtures("keys_from_the_seed_alone")
@pytest.mark.parametrize("name", ["automatic", "formula", "counts"])
@pytest.mark.parametrize("block", [0, 2])
def test_no_row_of_a_block_or_a_later_one_changes_its_snapshot_or_the_bet(name, block):
    (make, target), (X, y) = MODELS[name], shops(600)
    keys, edge = row_keys(0, 0, 600), AdditiveLearner.snapshot_edges[block]
    if name == "counts":
        edge = np.sort(keys)[round(edge * 600)]
    one, other = make().fit(X, target(y)), make().fit(*spoiled(X, target(y), keys >= edge))
    before, after = (each_snapshot(model, strangers()) for model in (one, other))
    np.testing.assert_array_equal(before[: block + 1], after[: block + 1])
    assert not np.allclose(before[block + 1], after[block + 1])
    assert one.certificate_.terms["bet"] == other.certificate_.terms["bet"]


@pytest.mark.usefixtures("keys_from_the_seed_alone")
def test_no_counted_row_changes_a_band_or_a_classifier_even_by_a_new_class():
    (X, y), new, keys = shops(400), strangers(), row_keys(0, 0, 400)
    make = MODELS["interval"][0]
    bands = [make().fit(*rows) for rows in ((X, y), spoiled(X, y, keys >= 0.7))]
    np.testing.assert_array_equal(*(each_snapshot(band, new) for band in bands))

    counted = keys >= np.sort(keys)[280]
    changed, labels = spoiled(X, sizes(y), counted)
    labels[np.flatnonzero(counted)[::2]] = "huge"
    one, other = classifier().fit(X, sizes(y)), classifier().fit(changed, labels)
    np.testing.assert_array_equal(one.predict_proba(new), np.delete(other.predict_proba(new), 1, 1))
    np.testing.assert_array_equal(one.predict(new), other.predict(new))


def test_the_bound_holds_with_many_rare_levels_and_a_tighter_one_does_not():
    def rows(n, rng):
        level = rng.integers(100, size=n)
        y = np.where(rng.random(n) < 0.9, level % 2, rng.integers(2, size=n))
        return pd.DataFrame({"level": pd.Categorical(level)}), y.astype(float)

    rng, bounds, risks = np.random.default_rng(0), [], []
    X_new, y_new = rows(5000, rng)
    for seed in range(40):
        model = regressor(target_range=(0, 1), delta=0.2, random_state=seed).fit(*rows(300, rng))
        bounds.append(model.certificate_.bound)
        risks.append(
            np.mean(np.square(each_snapshot(model, X_new) - y_new), axis=1)
            @ model._predictor.weights
        )
        assert np.mean((model.predict(X_new) - y_new) ** 2) <= risks[-1]
    assert np.mean(np.greater(risks, bounds)) <= 0.2
    assert np.mean(np.greater(risks, 0.7 * np.array(bounds))) > 0.2


@pytest.mark.usefixtures("keys_from_the_seed_alone")
def test_a_snapshot_from_statistics_is_the_plain_fit_to_its_rows():
    (X, y), formula = shops(500), "log(y) ~ x + kind + (1 | shop) + offset(log(size))"
    model, keys, (new, _) = regressor(formula).fit(X, y), row_keys(0, 0, 500), shops(20, 1)
    for edge, found in zip(AdditiveLearner.snapshot_edges, each_snapshot(model, new), strict=False):
        plain = pb.AdditiveRegressor(formula).fit(X[keys < edge], y[keys < edge])
        np.testing.assert_allclose(found, plain.predict(new), rtol=1e-5)
    np.testing.assert_allclose(model.estimators_[-1].predict(new), found)
    assert model.certificate_.baseline == pytest.approx(y.var(), rel=0.01)


@pytest.mark.parametrize("name", MODELS)
def test_it_predicts_every_row_and_saves_pickles_and_shows(name, tmp_path):
    (make, target), (X, y), new = MODELS[name], shops(500), strangers()
    model = make().fit(X, target(y))
    assert model.score(X, target(y)) > 0.6
    assert not pd.isna(model.predict(new)).any()
    pb.save(model, tmp_path / "model")
    other = "predict_proba" if "classes" in name else "predict_interval"
    for twin in (pb.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(twin.predict(new), model.predict(new))
        np.testing.assert_array_equal(getattr(twin, other)(new), getattr(model, other)(new))
        assert twin.certificate_ == model.certificate_
        assert twin.estimator.get_params() == model.estimator.get_params()
        assert str(twin.summary()) == str(model.summary())
    assert "With 95% confidence" in str(model.summary())
    assert "Terms" in str(model.summary())


@pytest.mark.parametrize("formula", [None, FORMULA])
def test_files_and_dask_give_what_a_frame_does(formula, tmp_path):
    dd = pytest.importorskip("dask.dataframe")
    X, y = shops(500)
    frame, new = X.assign(y=y), strangers()
    frame.to_parquet(tmp_path / "rows.parquet")
    expected = regressor(formula).fit(X, y)
    spread = dd.from_pandas(frame, npartitions=3)
    table = pb.read_table(tmp_path / "rows.parquet", target="y")
    for rows in ((table,), (spread[list(X)], spread["y"])):
        model = regressor(formula).fit(*rows)
        assert model.certificate_.bound == pytest.approx(expected.certificate_.bound, rel=1e-4)
        np.testing.assert_allclose(model.predict(new), expected.predict(new), rtol=1e-4)


def test_groups_are_counted_beside_rows_without_a_target():
    X, y = shops(600)
    y[::7] = np.nan
    model = regressor().fit(X[["x", "z", "size"]].to_numpy(), y, groups=np.arange(600) // 3)
    assert model.certificate_.unit == "group"
    assert 140 < model.certificate_.terms["n"] < 180
    assert "It covers only rows whose target is not missing." in model.certificate_.assumptions


def test_a_lone_class_among_the_uncounted_rows_is_always_predicted(keys_from_the_seed_alone):
    X, _ = shops(50)
    y = np.arange(50) == row_keys(0, 0, 50).argmax()
    model = classifier().fit(X, y)
    assert not model.predict(X).any()
    assert model.estimators_ == []
    assert "confidence" in str(model.summary())


@pytest.mark.usefixtures("keys_from_the_seed_alone")
def test_only_the_first_snapshot_and_not_its_folds_needs_rows_enough_for_the_plain_terms():
    rng, n_aside = np.random.default_rng(0), np.count_nonzero(row_keys(0, 0, 100) < 0.2)
    X, y = rng.normal(size=(100, n_aside)), rng.uniform(*RANGE, size=100)
    assert regressor("~ .").fit(X[:, 3:], y).certificate_.terms["n"] == 100 - n_aside
    with pytest.raises(ValueError, match="in the rows set aside for fitting, too few rows"):
        regressor("~ .").fit(X, y)


def test_bad_input_is_named():
    X, y = shops(200)
    with pytest.raises(ValueError, match=r"abs\(y\) cannot be undone"):
        regressor("abs(y) ~ x").fit(X, y)
    with pytest.raises(ValueError, match="too few samples"):
        regressor().fit(X[:2], y[:2])
    with pytest.raises(ValueError, match="need a learner with a posterior"):
        regressor(method="pac_bayes").fit(X, y)
    X.loc[150, "size"] = 0
    with pytest.raises(ValueError, match=r"(?s)(?=.*\b150\b).*log\(size\) is not finite"):
        regressor(FORMULA).fit(X, y)


def test_a_gibbs_classifier_loads_with_its_method(tmp_path):
    X = np.random.default_rng(0).normal(size=(300, 2))
    model = pb.CertifiedClassifier(estimator=pb.AdditiveClassifier(), predictor="gibbs")
    pb.save(model.fit(X, np.digitize(X[:, 0], [-0.5, 0.5])), tmp_path / "model")
    assert pb.load(tmp_path / "model").certificate_ == model.certificate_
