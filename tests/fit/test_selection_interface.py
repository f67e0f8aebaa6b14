import json
import pickle
import time

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.utils.estimator_checks import parametrize_with_checks

import pacbayes as pb
from pacbayes._base import archive
from support.selection_oracle import correlated, statistics

X, Y = correlated(40, 4, signal=1)
NAMES = ["<script>", "$x_{", "_c", "d\x1b"]


@pytest.mark.filterwarnings("ignore:The probable models", "ignore:The search's chains")
@pytest.mark.filterwarnings("ignore::pacbayes.BoundaryWarning")
@parametrize_with_checks([pb.AveragingRegressor(n_scans=16)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": "all"}, "models must be one of"),
        ({"models": [0, 1]}, "list of column lists"),
        ({"models": []}, "at least one model"),
        ({"models": [[0], [4]]}, "model 1 has column 4, but there are 4"),
        ({"models": [[-1]]}, "column -1"),
        ({"models": [[1, 1]]}, "column 1 twice"),
        ({"models": [[True, False]]}, "a position or a name"),
        ({"models": [["age"]]}, "no names"),
        ({"models": [["age"]], "feature_names": NAMES}, "'age', but 0 columns"),
        ({"models": [[0]], "groups": [0, 0, 1, 1]}, "groups do not apply"),
        ({"models": "search", "prior": "ard"}, "needs the g prior"),
        ({"models": "nested", "model_prior": [1, 2]}, "each of the 5 models"),
        ({"models": "nested", "model_prior": [0] * 5}, "every model probability 0"),
        ({"prior": "flat"}, "prior must be one of"),
        ({"prior": "scaled", "g": 3}, "g does not apply"),
        ({"prior": "scaled", "prior_variance": np.inf}, "prior_variance must be finite"),
        ({"prior": "ard", "prior_variance": 1}, "must be None"),
        ({"prior_variance": 1}, "prior_variance does not apply"),
        ({"g": [1, np.nan]}, "g must be finite"),
        ({"g": "3"}, "g must be a number"),
        ({"noise_variance": 0}, "noise_variance must be positive"),
        ({"noise_variance": []}, "noise_variance must be a number"),
        ({"model_prior": 1.5}, "between 0 and 1"),
        ({"model_prior": [0.5, 0.5]}, "each of the 4 columns"),
        ({"model_prior": "flat"}, "model_prior must be one of"),
        ({"model_prior": [0.1, 0.2, 0.3, 0.3], "groups": [0, 0, 1, 1]}, "the same for all"),
        ({"groups": [0, 1]}, "each of the 4 columns"),
        ({"groups": [[0, 1], [2, 3]]}, "one label a column"),
        ({"target": 1}, "target must be"),
        ({"n_best": 0}, "n_best must be at least 1"),
        ({"n_scans": 2.5}, "n_scans must be a whole number"),
        ({"random_state": -1}, "random_state"),
        ({"fit_intercept": "no"}, "True or False"),
        ({"feature_names": ["a"]}, "4 column names"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        pb.select(statistics(X, Y), **options)


def test_bad_statistics_and_rows():
    with pytest.raises(TypeError, match="must be a Statistics"):
        pb.select(X)
    with pytest.raises(ValueError, match="no rows"):
        pb.select(pb.Statistics())
    with pytest.raises(ValueError, match="more than 1 sample"):
        pb.select(statistics(X[:1], Y[:1]))
    choice = pb.select(statistics(X, Y), [[0]], feature_names="abcd")
    with pytest.raises(ValueError, match="must have 4 columns; got 3"):
        choice.predict(X[:, :3])
    many = np.tile(X, (500, 1))
    many[17000, 2] = np.nan
    with pytest.raises(ValueError, match="row 17000, column 'c'"):
        choice.predict(pd.DataFrame(many, columns=list("abcd")))
    with pytest.raises(ValueError, match="level must be between"):
        choice.predict_interval(X, 95)
    assert choice.predict(X[:0], return_std=True)[1].shape == (0,)


@pytest.mark.parametrize(("prior", "limit"), [("g", 30), ("scaled", 16)])
def test_too_many_subsets_are_refused(prior, limit):
    stats = statistics(*correlated(100, limit + 1))
    with pytest.raises(ValueError, match=f'limit is {limit}.*"search"'):
        pb.select(stats, "subsets", prior=prior)


@pytest.mark.parametrize("options", [{"models": "subsets", "g": range(1, 99)}, {"n_scans": 10**8}])
def test_ctrl_c_stops_it(options):
    import _thread
    import threading

    stats = statistics(*correlated(100, 30))
    select = pb.select
    threading.Timer(0.1, _thread.interrupt_main).start()
    start = time.perf_counter()
    with pytest.raises(KeyboardInterrupt):
        select(stats, n_threads=2, **options)
    assert time.perf_counter() - start < 5


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_keep_their_names(frame):
    table = frame(dict(zip("abcd", X.T, strict=True)))
    model = pb.AveragingRegressor([["d", "a"], ["b"]]).fit(table, Y)
    by_position = pb.select(statistics(X, Y), [[0, 3], [1]])
    assert_allclose(model.predict(table, return_std=True), by_position.predict(X, True))
    assert model.summary().to_dict()["best"] == ["a", "d"]
    with pytest.raises(ValueError, match="same names"):
        model.selection_.predict(table[["b", "a", "c", "d"]])


def test_batches_equal_one_fit_and_a_failure_changes_nothing():
    model = pb.AveragingRegressor()
    for rows in np.array_split(np.arange(40), [1, 2, 25]):
        model.partial_fit(X[rows], Y[rows])
    with pytest.raises(ValueError, match="row 0, column 0"):
        model.partial_fit(X * np.nan, Y)
    with pytest.raises(ValueError, match="one column"):
        model.fit(X, np.column_stack([Y, Y]))
    assert_allclose(model.coef_, pb.select(statistics(X, Y)).coef, rtol=1e-12)


def test_chooses_a_degree_in_a_pipeline():
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, (120, 1))
    y = x[:, 0] ** 3 - x[:, 0] + rng.normal(size=120)
    pipeline = make_pipeline(PolynomialFeatures(8), pb.AveragingRegressor("nested"))
    search = GridSearchCV(pipeline, {"averagingregressor__g": [0.01, None]}, cv=2).fit(x, y)
    assert search.best_params_ == {"averagingregressor__g": None}
    assert search.best_estimator_[-1].selection_.best == (0, 1, 2, 3)


@pytest.mark.parametrize("models", ["subsets", "search", [range(2), np.array([3])], [[]]])
def test_survives_pickle_and_a_file(models, tmp_path):
    model = pb.AveragingRegressor(models, g=np.float32(9), n_scans=800).fit(X, Y)
    archive.write(tmp_path / "model", "AveragingRegressor", model._to_state())
    loaded = archive.read(tmp_path / "model", lambda _, state: type(model)._from_state(state))
    for twin in (loaded, pickle.loads(pickle.dumps(model))):
        assert twin.selection_.to_dict() == model.selection_.to_dict()
        assert_array_equal(twin.predict_interval(X), model.predict_interval(X))
    assert_array_equal(loaded.partial_fit(X, Y).coef_, model.partial_fit(X, Y).coef_)


def test_a_damaged_state_is_refused():
    state = pb.select(statistics(X, Y))._to_state()
    models = state["models"]
    damaged = [{key: state[key][1:]} for key in ("coef", "centre", "inclusion_errors")]
    damaged += [{"factor": np.ones((2, 9))}, {"level": np.nan}, {"names": ["a"]}]
    damaged += [{"models": {**models, key: models[key] + 1}} for key in ("sizes", "columns")]
    for change in damaged:
        with pytest.raises(ValueError, match=r"shape|columns|names"):
            pb.Selection._from_state(state | change)


def test_names_stay_text():
    choice = pb.select(statistics(X, Y), feature_names=NAMES)
    assert "<script>" not in choice._repr_html_()
    assert "<script>" in str(choice)
    assert "\x1b" not in str(choice)
    printed = json.loads(json.dumps(choice.to_dict(), allow_nan=False))
    assert list(printed["inclusion_probabilities"]) == NAMES


@pytest.mark.parametrize("models", ["subsets", "search"])
def test_plots_draw_the_probabilities(models):
    choice = pb.select(statistics(X, Y), models, feature_names=NAMES, n_scans=800)
    figure = Figure()
    left, right = figure.subplots(ncols=2)
    assert pb.plot.model_comparison(choice, limit=3, ax=left) is left
    assert pb.plot.inclusion_probabilities(choice, ax=right) is right
    figure.draw_without_rendering()
    best = [model.probability for model in choice.models[:3]]
    assert_allclose([bar.get_width() for bar in left.patches], [*best, 1 - sum(best)])
    widths = sorted(bar.get_width() for bar in right.patches)
    assert_allclose(widths, np.sort(choice.inclusion_probabilities))
