import json
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.utils.estimator_checks import parametrize_with_checks

import pacbayes as pb
from pacbayes._fit import posterior as _posterior
from support.oracles import linear_data

X, Y = linear_data(60, 3)


@pytest.mark.filterwarnings("ignore::pacbayes.BoundaryWarning")
@parametrize_with_checks([pb.BayesianRegressor(), pb.BayesianRegressor(prior="isotropic")])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_grid_search_over_a_pipeline():
    pipeline = make_pipeline(PolynomialFeatures(), pb.BayesianRegressor())
    grid = {"polynomialfeatures__degree": [1, 2], "bayesianregressor__prior": ["scaled", "g"]}
    search = GridSearchCV(pipeline, grid, error_score="raise").fit(
        X, Y + 5 * (X[:, 0] - X[:, 0].mean()) ** 2
    )
    assert search.best_params_["polynomialfeatures__degree"] == 2


@pytest.mark.parametrize("library", [pd, pl])
def test_frames_keep_their_names(library):
    frame = library.DataFrame({"size": X[:, 0], "rooms": X[:, 1].astype(int), "new": X[:, 2] > 0})
    model = pb.BayesianRegressor().fit(frame, library.Series(Y))
    assert model.feature_names_in_.tolist() == ["size", "rooms", "new"]
    assert list(model.summary().to_dict()["coefficients"]) == ["size", "rooms", "new"]
    np.testing.assert_array_equal(model.predict(frame), model.predict(frame.to_numpy()))
    with pytest.raises(ValueError, match="named 'rooms' but was 'size'"):
        model.predict(frame[["rooms", "size", "new"]])
    assert not hasattr(model.fit(X, Y), "feature_names_in_")


def test_partial_fit_solves_once(monkeypatch):
    solves, solve = [], _posterior.core.Solution
    monkeypatch.setattr(_posterior.core, "Solution", lambda *a: solves.append(1) or solve(*a))
    model = pb.BayesianRegressor()
    for rows in np.split(np.arange(60), 6):
        model.partial_fit(X[rows], Y[rows])
    assert not solves
    model.predict(X), model.coef_, model.summary()
    assert len(solves) == 1


def test_a_fitted_model_is_cut_off_from_later_changes():
    statistics = pb.Statistics().update(X, Y)
    expected = pb.BayesianRegressor().fit(X, Y).coef_
    whole = pb.BayesianRegressor().fit_statistics(statistics)
    running = pb.BayesianRegressor().partial_fit(X, Y).set_params(prior_variance=1e-9)
    statistics.update(X, -Y)
    whole.statistics_.update(X, -Y)
    for model in [whole, running]:
        np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).coef_, expected)


def test_a_failed_fit_leaves_the_old_one():
    model = pb.BayesianRegressor(prior_variance=np.inf).fit(X, Y)
    before = model.predict(X)
    with pytest.raises(ValueError, match="dependent"):
        model.fit(X[:, [0, 0]], Y)
    np.testing.assert_array_equal(model.predict(X), before)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize(
    "options",
    [
        {"prior": "flat"},
        {"prior_variance": -1},
        {"prior_variance": np.nan},
        {"prior_variance": 1, "prior": "g"},
        {"noise_variance": 0},
        {"noise_variance": "1"},
        {"fit_intercept": "no"},
        {"precision": "single"},
        {"n_threads": 0},
        {"g": 3},
        {"lam": -1},
    ],
)
def test_a_bad_option_is_named(method, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        getattr(pb.BayesianRegressor(**options), method)(X, Y)


def test_weights_that_sum_to_one_are_explained():
    with pytest.raises(ValueError, match="weights count rows"):
        pb.BayesianRegressor().fit(X, Y, np.full(60, 1 / 64))


@pytest.mark.parametrize("method", ["predict", "predict_interval"])
def test_a_bad_row_to_predict_is_named(method):
    new = np.zeros((30_000, 3))
    new[[20_001, 29_000], 1] = np.nan
    with pytest.raises(ValueError, match="row 20001, column 1"):
        getattr(pb.BayesianRegressor(prior_variance=0).fit(X, Y), method)(new)


def test_summary_prints_and_serialises():
    frame = pd.DataFrame(X, columns=["<b>", "size", "age"])
    model = pb.BayesianRegressor().fit(frame, Y)
    text = str(model.summary())
    for value in (model.coef_[1], model.intercept_, model.log_evidence_, model.kl_):
        assert f"{value:.6g}" in text
    assert "&lt;b&gt;" in model.summary()._repr_html_()
    flat = pb.BayesianRegressor(prior_variance=np.inf).fit(frame, Y).summary().to_dict()
    assert json.loads(json.dumps(flat, allow_nan=False))["log_evidence"] is None


def test_importing_is_light_and_every_public_name_exists():
    script = (
        "import sys, pacbayes; pacbayes.Statistics().update([[1], [2]], [1, 2]);"
        "assert not {'sklearn', 'matplotlib', 'polars', 'dask', 'scipy'} & set(sys.modules);"
        "from pacbayes import *"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_path_in_place_of_rows_is_told_how_to_read_it():
    model = pb.BayesianRegressor().fit([[1], [2], [3], [4]], [2, 5, 6, 9])
    for call in (lambda: model.predict("new.csv"), lambda: model.fit("sales.csv", [1])):
        with pytest.raises(ValueError, match="read_table"):
            call()
