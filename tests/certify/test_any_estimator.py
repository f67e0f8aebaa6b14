"""Certificates of a user's own estimator, of many classes, and of intervals that follow the row."""

import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse, stats
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import pacbayes as pb
from pacbayes._certify.learner import Seen
from pacbayes._certify.study import Study
from pacbayes._core.splitting import row_keys
from support.certificate_simulation import settings, too_many
from support.commands import run

RANGE = {"target_range": (-8, 8), "random_state": 0}
BAND = {"loss": "interval", "miss_rate": 0.1, "random_state": 0}


def rows(n=1500, seed=0):
    """The noise grows along the first column."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, size=(n, 2))
    return X, np.clip(2 * X[:, 0] + X[:, 1] ** 2 + (1.1 + X[:, 0]) * rng.normal(size=n), -8, 8)


def three_classes(n=900, seed=0):
    X = np.random.default_rng(seed).normal(size=(n, 3))
    return X[:, :2], np.array(["a", "b", "c"])[(X * [3, 3, 1]).argmax(axis=1)]


X, Y = rows()
NEW_X, NEW_Y = rows(20_000, seed=1)


class Spy(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        self.X_, self.y_ = X, y
        return self

    def predict(self, X):
        return np.full(X.shape[0], self.y_.mean())


@pytest.mark.usefixtures("keys_from_the_seed_alone")
def test_the_sequential_method_against_a_slow_version():
    model = pb.CertifiedRegressor(estimator=KNeighborsRegressor(), **RANGE).fit(X, Y)
    order, losses, average = np.argsort(row_keys(0, np.arange(1500))), [], 0
    for start, stop in [(300, 525), (525, 750), (750, 975), (975, 1200), (1200, 1500)]:
        predictions = KNeighborsRegressor().fit(X[order[:start]], Y[order[:start]]).predict(X)
        losses.extend(((predictions - Y)[order[start:stop]] / 16) ** 2)
        average += predictions * (stop - start) / 1200
    bet = model.certificate_.terms["bet"]
    bound = (1 - (0.05 * np.prod(1 - bet * np.array(losses))) ** (1 / 1200)) / bet
    assert model.certificate_.bound == pytest.approx(256 * bound)
    np.testing.assert_allclose(model.predict(X), average)


@pytest.mark.usefixtures("keys_from_the_seed_alone")
def test_an_estimator_gets_a_frame_in_key_order_with_no_trace_of_position():
    frame = pd.DataFrame({"x": X[:, 0], "kind": pd.Categorical(np.where(Y > 0, "a", None))})
    model = pb.CertifiedRegressor(estimator=Spy(), method="holdout", **RANGE).fit(frame, Y)
    aside = np.argsort(row_keys(0, np.arange(1500)))[:1050]
    pd.testing.assert_frame_equal(model.estimators_[0].X_, frame.iloc[aside].reset_index(drop=True))
    assert not hasattr(model.estimator, "y_")
    assert not hasattr(model, "coef_")


@pytest.mark.parametrize("library", [pd, pl])
def test_a_pipeline_reads_text_and_tunes_itself(library):
    frame = library.DataFrame({"x": X[:, 0], "side": np.where(X[:, 1] > 0, "l", "r").tolist()})
    encoder = make_column_transformer((OneHotEncoder(), ["side"]), remainder="passthrough")
    search = GridSearchCV(make_pipeline(encoder, Ridge()), {"ridge__alpha": [1, 1e6]}, cv=2)
    model = pb.CertifiedRegressor(estimator=search, **RANGE).fit(frame, Y)
    assert model.certificate_.beats_constant
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict(frame), model.predict(frame))
    with pytest.raises(ValueError, match=r"GridSearchCV.*pickle"):
        pb.save(model, "never written")


def test_blanks_reach_an_estimator_that_takes_them():
    holed = np.where(X > 0.9, np.nan, X)
    model = pb.CertifiedRegressor(estimator=HistGradientBoostingRegressor(max_iter=20), **RANGE)
    assert np.isfinite(model.fit(holed, Y).predict(holed)).all()


def test_sparse_rows_reach_an_estimator_sparse():
    model = pb.CertifiedRegressor(estimator=Spy(), **RANGE).fit(sparse.csr_array(X), Y)
    assert sparse.issparse(model.estimators_[0].X_)


def test_a_seed_repeats_a_random_estimator():
    model = pb.CertifiedRegressor(estimator=RandomForestRegressor(3), **RANGE)
    assert model.fit(X, Y).certificate_ == model.fit(X, Y).certificate_


def failures(name, question, trials, **options):
    setting, rng, count = settings()[name], np.random.default_rng(0), 0
    options = setting.options(question) | {"estimator": DecisionTreeRegressor()} | options
    for _ in range(trials):
        model = pb.CertifiedRegressor(random_state=0, **options).fit(*setting.draw(rng))
        count += setting.risk(model, model.certificate_) > model.certificate_.bound
    return count


@pytest.mark.parametrize(
    ("question", "predictor"), [("squared", "fixed"), ("tolerance", "fixed"), ("search", "gibbs")]
)
def test_bounds_on_a_tree_hold(question, predictor):
    names = ("sorted rare values, fixed seed", "noise, d > n")
    assert not too_many(sum(failures(n, question, 12, predictor=predictor) for n in names), 24)


def test_the_study_notices_a_leak_and_less_confidence(monkeypatch):
    name = "sorted rare values, fixed seed"
    assert too_many(failures(name, "tolerance", 40, delta=0.8), 40)
    monkeypatch.setattr(Study, "_first", lambda s, _: Seen(s._edges, s._parts, s._sample))
    assert too_many(failures(name, "squared", 8), 8)


class Ranking(Spy):
    def predict(self, X):
        return stats.rankdata(X[:, 0]) / len(X)


class Undefined(Spy):
    def predict(self, X):
        return np.full(len(X), np.nan)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"estimator": Ranking()}, "each row by itself"),
        ({"estimator": Undefined()}, "predicted NaN"),
        ({"estimator": Ridge}, "fit and predict"),
        ({"estimator": make_pipeline(FrozenEstimator(Ridge().fit(X, Y)))}, "frozen"),
        ({"estimator": Ridge(), "method": "pac_bayes"}, "with a posterior"),
        ({"loss": "interval"}, "takes a `miss_rate`"),
        (BAND | {"predictor": "gibbs"}, "needs `method='holdout'`"),
    ],
)
def test_what_cannot_be_certified_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        pb.CertifiedRegressor(**RANGE | options).fit(X, Y)


@pytest.mark.parametrize("estimator", [None, LogisticRegression(), KNeighborsClassifier()])
@pytest.mark.usefixtures("keys_from_the_seed_alone")
def test_three_classes(estimator):
    X, y = three_classes()
    model = pb.CertifiedClassifier(estimator=estimator, random_state=0).fit(X, y)
    counted = np.argsort(row_keys(0, np.arange(900)))[630:]
    errors = np.count_nonzero(model.predict(X[counted]) != y[counted])
    assert model.certificate_.bound == pytest.approx(stats.beta.isf(0.05, errors + 1, 270 - errors))
    assert 1 - model.score(*three_classes(5000, 1)) < model.certificate_.bound < 0.3
    assert np.array_equal(model.classes_[model.predict_proba(X).argmax(axis=1)], model.predict(X))
    assert "not the probabilities" in str(model.summary())

    y[counted[:5]] = "d"  # A class that only counted rows have changes no prediction.
    again = pb.CertifiedClassifier(estimator=estimator, random_state=0).fit(X, y)
    assert np.array_equal(again.predict(X), model.predict(X))
    assert not again.predict_proba(X)[:, 3].any()


def test_a_classifier_is_given_its_own_labels_and_may_be_drawn():
    tree = DecisionTreeClassifier(max_depth=4, class_weight={"a": 1, "b": 2, "c": 1})
    model = pb.CertifiedClassifier(estimator=tree, predictor="gibbs", random_state=0)
    certificate = model.fit(*three_classes()).certificate_
    assert (certificate.method, len(model.estimators_)) == ("sequential", 5)
    assert 1 - model.score(*three_classes(5000, 1)) < certificate.bound
    with pytest.raises(ValueError, match="must be a classifier"):
        pb.CertifiedClassifier(estimator=Ridge()).fit(X, Y > 0)


def test_many_classes_from_the_command(tmp_path):
    X, y = three_classes()
    frame = pd.DataFrame({"u": X[:, 0], "v": X[:, 1], "y": y})
    frame.to_csv(tmp_path / "rows.csv", index=False)
    run("certify", tmp_path / "rows.csv", "-t", "y", "--seed", "0", "-o", tmp_path / "model")
    expected = pb.CertifiedClassifier(random_state=0).fit(X, y)
    done = run("predict", tmp_path / "model", tmp_path / "rows.csv", "--json")
    found = [row["prediction"] for row in json.loads(done.out)["predictions"]]
    assert found == expected.predict(X).tolist()
    loaded = pb.load(tmp_path / "model")
    np.testing.assert_allclose(loaded.predict_proba(frame), expected.predict_proba(X), atol=1e-9)


def misses(model, X=NEW_X, y=NEW_Y, **level):
    lower, upper = model.predict_interval(X, **level)
    return (y < lower) | (y > upper)


@pytest.mark.parametrize("estimator", [None, KNeighborsRegressor(30)])
def test_a_band_follows_the_noise(estimator):
    X, y = rows(6000)
    band = pb.CertifiedRegressor(estimator=estimator, **BAND).fit(X, y)
    constant = pb.CertifiedRegressor(estimator=estimator, **BAND | {"loss": "tolerance"}).fit(X, y)
    noisy = NEW_X[:, 0] > 0.6
    assert 0.07 < misses(band).mean() < band.certificate_.bound <= 0.1
    assert misses(band)[noisy].mean() < 0.14 < 0.2 < misses(constant)[noisy].mean()
    assert "intervals on new data miss the target" in str(band.certificate_)
    assert misses(band, level=0.5).mean() == pytest.approx(0.5, abs=0.04)


def test_bands_are_seldom_false_unless_tightened():
    def false_bands(delta):
        model = pb.CertifiedRegressor(delta=delta, n_threads=1, **BAND | {"miss_rate": 0.2})
        fits = (model.fit(*rows(400, seed)) for seed in range(2, 62))
        return sum(misses(fit).mean() > fit.certificate_.bound for fit in fits)

    assert not too_many(false_bands(0.05), 60)
    assert too_many(false_bands(0.6), 60)


def test_a_band_is_saved_and_predicted_by_the_command(tmp_path):
    pd.DataFrame({"u": X[:, 0], "v": X[:, 1], "y": Y}).to_csv(tmp_path / "rows.csv", index=False)
    line = "-t y --loss interval --miss-rate 0.1 --seed 0 -o"
    run("certify", tmp_path / "rows.csv", *line.split(), tmp_path / "model")
    done = run("predict", tmp_path / "model", tmp_path / "rows.csv", "--json")
    found = [(row["lower"], row["upper"]) for row in json.loads(done.out)["predictions"]]
    expected = pb.CertifiedRegressor(**BAND).fit(X, Y).predict_interval(X)
    np.testing.assert_allclose(found, np.column_stack(expected), atol=1e-9)
    assert "covers the intervals" in done.err


@pytest.mark.parametrize("loss", ["tolerance", "relative"])
def test_a_tolerances_interval_misses_when_the_prediction_does(loss):
    model = pb.CertifiedRegressor(loss=loss, miss_rate=0.2, random_state=0).fit(X, Y + 10)
    limit = model.certificate_.tolerance * (NEW_Y + 10 if loss == "relative" else 1)
    assert np.array_equal(
        misses(model, y=NEW_Y + 10), abs(model.predict(NEW_X) - NEW_Y - 10) > limit
    )


@pytest.mark.parametrize("estimator", [None, DecisionTreeRegressor()])
def test_uncovered_intervals_come_from_unseen_rows(estimator):
    model = pb.CertifiedRegressor(estimator=estimator, **RANGE).fit(X, Y)
    assert 0.01 < misses(model, level=0.9).mean() < 0.13
    assert "are estimates" in " ".join(str(model.summary()).split())
