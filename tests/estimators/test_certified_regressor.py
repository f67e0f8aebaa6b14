import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.kernel_approximation import Nystroem
from sklearn.preprocessing import (
    FunctionTransformer,
    OneHotEncoder,
    QuantileTransformer,
    SplineTransformer,
)
from sklearn.utils.estimator_checks import check_estimator

import pacbayes as pb
from pacbayes._base import archive
from pacbayes._base.arrays import as_columns
from pacbayes._certify.linear_learner import LinearLearner
from pacbayes._data.sources import Batch, Source
from pacbayes._data.splitting import row_keys
from support.certificate_simulation import FITS, METHODS

QUESTIONS = {
    "squared": {"target_range": (-10, 10)},
    "tolerance": {"loss": "tolerance", "tolerance": 1.5},
    "search": {"loss": "tolerance", "miss_rate": 0.2},
}
SQUARED, TOLERANCE, SEARCH = QUESTIONS.values()
every_fit = pytest.mark.parametrize("configuration", FITS, ids=", ".join)


def rows(n=600, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 3))
    return X, np.clip(X @ [2.0, -1.0, 0.0] + rng.normal(size=n), -10, 10)


def regressor(configuration=("sequential", "squared", "fixed"), **options):
    method, question, predictor = configuration
    settings = METHODS[method] | QUESTIONS[question] | {"predictor": predictor, "random_state": 0}
    return pb.CertifiedRegressor(**settings | options)


class Pieces(Source):
    """Uneven batches, one of them empty, and functions that travel as they would to a cluster."""

    def __init__(self, X, y):
        self.X, self.y, self.passes = X, y, 0

    def batches(self):
        for start, stop in [(0, 0), (0, 7), (7, 250), (250, len(self.y))]:
            yield Batch(as_columns(self.X[start:stop]), self.y[start:stop, None], None, start)

    def reduce(self, function, merge):
        self.passes += 1
        function, merge = pickle.loads(pickle.dumps((function, merge)))
        return super().reduce(lambda batch: pickle.loads(pickle.dumps(function(batch))), merge)


@pytest.mark.parametrize(
    "options",
    [
        {"target_range": (-1e4, 1e4)},
        {"loss": "tolerance", "tolerance": 1.0, "predictor": "gibbs", "method": "pac_bayes"},
    ],
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learn_checks(options):
    model = pb.CertifiedRegressor(**options)
    replays = {"check_estimators_pickle": "a copy of a Gibbs predictor draws afresh"}
    check_estimator(model, expected_failed_checks=replays if model.predictor == "gibbs" else None)


@every_fit
def test_the_bound_is_above_the_risk_and_useful(configuration):
    model = regressor(configuration, delta=0.001).fit(*rows(3000))
    certificate = model.certificate_
    X, y = rows(20_000, seed=1)
    errors = model.predict(X) - y
    losses = errors**2 if certificate.tolerance is None else np.abs(errors) > certificate.tolerance
    assert losses.mean() < certificate.bound
    assert losses.mean() == pytest.approx(certificate.empirical_risk, rel=0.2)
    assert certificate.beats_constant or configuration[0] == "data-free prior"
    assert certificate.bound <= 0.2 or configuration[1] != "search"
    assert model.coef_[:2] == pytest.approx([2, -1], abs=0.4)
    assert np.array_equal(model.predict(X) - y, errors) == (configuration[2] == "fixed")


@every_fit
def test_batches_give_the_same_certificate(configuration):
    whole = regressor(configuration).fit(*rows()).certificate_
    pieces = regressor(configuration).fit(Pieces(*rows())).certificate_
    assert (pieces.n_counted, pieces.tolerance) == (whole.n_counted, whole.tolerance)
    assert pieces.bound == pytest.approx(whole.bound, rel=1e-6)


@every_fit
@pytest.mark.parametrize("n", [1, 2, 5])
def test_very_few_rows(configuration, n):
    for seed in range(2):
        model = regressor(configuration, features=None, random_state=seed).fit(*rows(n))
        assert not model.certificate_.beats_constant
        assert np.isfinite(model.predict(rows(4)[0])).all()
        assert "no " in str(model.certificate_)


@pytest.mark.parametrize("configuration", [c for c in FITS if c[1] != "search"], ids=", ".join)
def test_degenerate_data(configuration):
    X, y = rows(100)
    for X_odd, y_odd in [(X, 0 * y + 7), (X, X[:, 0]), (0 * X, y), (np.c_[X, X] + 1.7e9, y)]:
        model = regressor(configuration).fit(X_odd, y_odd)
        assert 0 < model.certificate_.bound <= 400
        assert np.isfinite(model.predict(X_odd)).all()


@pytest.mark.usefixtures("keys_from_the_seed_alone")
def test_sequential_against_a_slow_version():
    X, y = rows()
    model = regressor().fit(X, y)
    part = np.searchsorted(LinearLearner.snapshot_edges, row_keys(0, 0, len(y)), side="right")
    losses, average = [], 0
    for k in range(1, len(LinearLearner.snapshot_edges)):
        snapshot = np.clip(pb.BayesianRegressor().fit(X[part < k], y[part < k]).predict(X), -10, 10)
        losses.extend(((snapshot - y)[part == k] / 20) ** 2)
        average += snapshot * np.sum(part == k) / np.sum(part > 0)
    bet = model.certificate_.terms["bet"]
    bound = (1 - (0.05 * np.prod(1 - bet * np.array(losses))) ** (1 / len(losses))) / bet
    assert model.certificate_.bound == pytest.approx(400 * bound, rel=1e-9)
    np.testing.assert_allclose(model.predict(X), average, atol=1e-9)


@pytest.mark.parametrize("question", ["tolerance", "search"])
@pytest.mark.usefixtures("keys_from_the_seed_alone")
def test_holdout_counts_the_misses_of_predict(question):
    X, y = rows()
    model = regressor(("holdout", question, "fixed")).fit(X, y)
    certificate, n = model.certificate_, model.certificate_.n_counted
    counted = np.argsort(row_keys(0, 0, len(y)))[-n:]
    errors = np.abs(model.predict(X) - y)[counted]
    misses, allowed = np.sum(errors > certificate.tolerance), round(certificate.terms["risk"] * n)
    assert certificate.empirical_risk == misses / n
    assert certificate.bound == pytest.approx(stats.beta.isf(0.05, allowed + 1, n - allowed))
    if question == "search":
        assert misses <= allowed < np.sum(errors > 0.99 * certificate.tolerance)
    else:
        assert misses == allowed


class Spy(TransformerMixin, BaseEstimator):
    def fit(self, X, y):
        self.seen_ = y
        return self

    def transform(self, X):
        return X


@pytest.mark.parametrize("configuration", FITS[:-3], ids=", ".join)
@pytest.mark.usefixtures("keys_from_the_seed_alone")
def test_no_choice_sees_a_counted_row(configuration):
    X, y = rows()
    first = regressor(configuration, features=Spy()).fit(X, y)
    order = np.argsort(row_keys(0, 0, len(y)))
    aside, counted = np.split(order, [len(y) - first.certificate_.n_counted])
    assert np.array_equal(first.features_.seen_, y[aside])
    if configuration[1] == "search":
        return
    X[counted], y[counted] = rows(len(counted), seed=1)[0] * 3, -y[counted]
    second = regressor(configuration, features=Spy()).fit(X, y)
    for constant in ("bet", "beta", "delta", "n"):
        assert first.certificate_.terms.get(constant) == second.certificate_.terms.get(constant)
    if configuration[0] in ("holdout", "sequential"):
        ours, theirs = first._predictor.models, second._predictor.models
        assert ours.clip == theirs.clip
        assert np.array_equal(ours.functions[0], theirs.functions[0])


@pytest.mark.parametrize(
    ("configuration", "choices"),
    [
        (("sequential", "search", "gibbs"), 32),
        (("holdout", "search", "fixed"), 1),
        (("data-free prior", "search", "gibbs"), 32 * 256),
        (("choice of features", "squared", "fixed"), 2),
    ],
)
def test_choices_are_paid_for(configuration, choices):
    certificate = regressor(configuration).fit(*rows(2000)).certificate_
    assert (certificate.delta, certificate.terms["delta"]) == (0.05, 0.05 / choices)


def test_features_certify_a_curve_and_the_better_map_is_kept():
    X, y = rows(1500)
    y = 3 * np.sin(2 * X[:, 0]) + 0.1 * y
    maps = [None, SplineTransformer(n_knots=10, sparse_output=True), Nystroem(n_components=5)]
    model = pb.CertifiedRegressor(features=maps, random_state=0, **TOLERANCE).fit(X, y)
    assert isinstance(model.features_, SplineTransformer)
    assert model.certificate_.bound < 0.03
    assert not hasattr(maps[1], "n_features_in_")
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))
    with pytest.raises(ValueError, match="pickle"):
        model._to_state()


@pytest.mark.parametrize(
    "mixing",
    [
        lambda X: (X - X.mean(axis=0)) / X.std(axis=0),
        lambda X: np.c_[X, np.roll(X, 1, axis=0)],
        lambda X: np.c_[X, np.linspace(0, 1, len(X))],
    ],
    ids=["batch scaling", "lag", "row number"],
)
@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame, pl.DataFrame])
def test_a_transformer_that_mixes_rows_is_refused(mixing, container):
    X, y = rows()
    features = FunctionTransformer(lambda X: mixing(np.asarray(X)))
    with pytest.raises(ValueError, match="each row by itself"):
        regressor(features=features).fit(container(X), np.sort(y))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_rounding_is_not_taken_for_mixing(dtype):
    X, y = rows(190)
    frame = pd.DataFrame(np.c_[X, X, X].astype(dtype))
    maps = [PCA(), Nystroem(gamma=1e-3, n_components=50), QuantileTransformer(n_quantiles=20)]
    assert regressor(features=maps).fit(frame, y).certificate_.n_counted > 100


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_frame_reaches_the_transformer_with_its_text(frame):
    X, y = rows(9000)
    table = frame({"size": X[:, 0], "side": np.where(X[:, 1] > 0, "left", "right").tolist()})
    encoder = make_column_transformer((OneHotEncoder(), ["side"]), remainder="passthrough")
    model = regressor(features=encoder).fit(table, y)
    assert list(model.feature_names_in_) == ["size", "side"]
    assert np.mean((model.predict(table) - y) ** 2) == pytest.approx(1.36, rel=0.05)


@pytest.mark.usefixtures("keys_from_the_seed_alone")
def test_a_level_seen_only_in_counted_rows_changes_nothing():
    X, y = rows()
    certificates = []
    for levels in (["x", "x", "x"], ["x", "y", "z"]):
        kind = np.where(X[:, 1] > 0, "a", "b")
        kind[np.argsort(row_keys(0, 0, len(y)))[-3:]] = levels
        table = pb.read_table(pl.DataFrame({"size": X[:, 0], "kind": kind, "y": y}), "y")
        model = regressor(("learnt prior", "tolerance", "fixed")).fit(table)
        assert model.coef_[3:].tolist() == [0] * len(set(levels))
        certificates.append(model.certificate_)
        loaded = pb.CertifiedRegressor._from_state(model._to_state())
        assert loaded.predict(np.eye(model.n_features_in_)[3:]) == pytest.approx(model.intercept_)
    assert certificates[0] == certificates[1]


def test_three_passes_and_no_dependence_on_threads():
    source = Pieces(*rows(60_000))
    one, many = (regressor(n_threads=count).fit(source) for count in (1, 3))
    assert source.passes == 6
    assert one.certificate_ == many.certificate_


def test_the_recorded_seed_repeats_the_fit():
    first = regressor(random_state=None, features=Nystroem(n_components=9)).fit(*rows())
    again = regressor(random_state=first.certificate_.seed, features=Nystroem(n_components=9))
    assert again.fit(*rows()).certificate_ == first.certificate_


def test_a_right_model_is_not_clipped_and_an_edge_is_respected():
    X, y = rows()
    model = pb.CertifiedRegressor(random_state=0, **TOLERANCE)
    assert model.fit(X, y).predict([[100, 0, 0]]) == pytest.approx(200, rel=0.1)
    assert model.fit(X, np.maximum(y, 0)).predict([[-100, 0, 0]]) == 0


@pytest.mark.parametrize("configuration", [c for c in FITS[:-3] if c[1] != "search"], ids=", ".join)
def test_saving(configuration, tmp_path):
    X, y = rows()
    model = regressor(configuration).fit(pd.DataFrame(X, columns=list("abc")), y)
    archive.write(tmp_path / "model", "", model._to_state())
    first, second = (
        archive.read(tmp_path / "model", lambda _, state: type(model)._from_state(state))
        for _ in range(2)
    )
    assert (first.certificate_, first.get_params()) == (model.certificate_, model.get_params())
    assert np.array_equal(first.coef_, model.coef_)
    assert np.array_equal(first.predict(X), second.predict(X)) == (configuration[2] == "fixed")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs target_range"),
        ({"target_range": (1, 1)}, "low < high"),
        ({"target_range": (0, np.inf)}, "finite"),
        ({"target_range": 5}, "two finite numbers"),
        ({"target_range": (-1, 1)}, r"y, row 2: the target .* is outside target_range \(-1, 1\)"),
        ({"loss": "hinge"}, "loss must be one of"),
        ({"loss": "tolerance"}, "one of tolerance"),
        (TOLERANCE | SEARCH, "one of tolerance"),
        (TOLERANCE | {"tolerance": 0}, "tolerance must be positive"),
        (SEARCH | {"miss_rate": 1}, "miss_rate"),
        (SQUARED | {"tolerance": 1}, "belong to"),
        (SQUARED | {"delta": 0}, "delta"),
        (SQUARED | {"features": "splines"}, "transformer"),
        (SQUARED | {"features": []}, "empty"),
        (SQUARED | {"features": FunctionTransformer(lambda X: X + np.inf)}, "output of `features`"),
        (SQUARED | {"features": FunctionTransformer(lambda X: X[1:])}, "one row of numbers"),
        (SQUARED | {"prior": "data_free", "method": "holdout"}, "belongs to"),
        (TOLERANCE | {"method": "sequential"}, 'no proof.*"gibbs".*"holdout"'),
    ],
)
def test_bad_settings(options, message):
    with pytest.raises(ValueError, match=message):
        pb.CertifiedRegressor(**options).fit(*rows())


def test_bad_rows_are_named_and_leave_the_model_as_it_was():
    X, y = rows()
    model = regressor().fit(X, y)
    before = model.certificate_
    with pytest.raises(ValueError, match="weights"):
        model.fit(X, y, sample_weight=np.ones(len(y)))
    with pytest.raises(ValueError, match="one target"):
        model.fit(X, np.c_[y, y])
    with pytest.raises(ValueError, match="y, row 300: the value is NaN"):
        model.fit(Pieces(X, np.where(np.arange(600) == 300, np.nan, y)))
    X[400, 2] = np.inf
    for call in (lambda: model.fit(Pieces(X, y)), lambda: model.predict(X)):
        with pytest.raises(ValueError, match="X, row 400, column 2: the value is infinite"):
            call()
    with pytest.raises(pb.NumericalError):
        model.predict([[1e308, -1e308, 0]])
    assert model.certificate_ is before


def test_a_tolerance_far_beyond_every_residual():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 2))
    y = X[:, 0] + rng.normal(size=200)
    for tolerance in np.geomspace(4, 60, 60):
        model = pb.CertifiedRegressor(loss="tolerance", tolerance=tolerance, random_state=0)
        assert model.fit(X, y).certificate_.empirical_risk == 0
