"""Frames with text, categories, booleans and dates, against the dense one-hot fit."""

import pickle
import subprocess
import sys

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pacbayes as pb
from pacbayes._data import columns
from support.commands import run, run_json
from support.frames import mixed, one_hot

X, y = mixed()
NEW = mixed(50, seed=1)[0]
LIBRARIES = {
    "pandas": lambda frame: frame,
    "pandas objects": lambda frame: frame.astype({"town": object, "lift": object, "sold": str}),
    "pandas with arrow": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "polars": lambda frame: pl.from_pandas(
        frame.astype({"floor": str}).astype({"floor": "category"})
    ),
    "arrow": lambda frame: pa.table(frame.astype({"floor": str}).astype({"floor": "category"})),
}
MODELS = {
    "bayes": pb.BayesianRegressor,
    "g": lambda: pb.BayesianRegressor(prior="g"),
    "least squares": lambda: pb.MAPRegressor("flat"),
    "lasso": lambda: pb.MAPRegressor("laplace"),
    "average": pb.AveragingRegressor,
    "certified": lambda: pb.CertifiedRegressor(loss="tolerance", tolerance=2, random_state=0),
    "logistic": pb.BayesianLogisticClassifier,
    "certified classes": lambda: pb.CertifiedClassifier(random_state=0),
}


def target_for(model):
    return (y > 12).astype(int) if "Classifier" in type(model).__name__ else y


@pytest.mark.parametrize("convert", LIBRARIES.values(), ids=LIBRARIES)
def test_a_frame_gives_the_one_hot_fit(convert):
    model, dense = pb.BayesianRegressor().fit(convert(X), y), one_hot(X)
    expected = pb.BayesianRegressor().fit(dense, y)
    assert list(model.feature_names_) == list(dense)
    assert (list(model.feature_names_in_), model.n_features_in_) == (list(X), 5)
    assert_allclose(model.coef_, expected.coef_, 1e-10)
    shuffled = convert(NEW.assign(note="unused")[["note", *NEW.columns[::-1]]])
    assert_allclose(model.predict(shuffled), expected.predict(one_hot(NEW, X)), 1e-10)


def test_the_logistic_model_gives_the_one_hot_fit():
    labels = np.where(y > 12, "dear", "cheap")
    model, expected = (
        pb.BayesianLogisticClassifier().fit(rows, labels) for rows in (X, one_hot(X))
    )
    assert_allclose(model.predict_proba(NEW), expected.predict_proba(one_hot(NEW, X)), 1e-7)
    with pytest.raises(ValueError, match="counts every row"):
        model.certify(X, labels)


@pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)
def test_frames_tables_and_dask_agree_and_survive_saving(make, tmp_path):
    target = target_for(make())
    model, file = make().fit(X, target), tmp_path / "rows.csv"
    X.assign(y=target).to_csv(file, index=False)
    table = pb.read_table(file, "y", categorical="floor")
    others = [
        make().fit(table),
        make().fit(pb.read_table(X.assign(y=target), "y")),
        make().fit(dd.from_pandas(X, npartitions=7), target),
        pickle.loads(pickle.dumps(model)),
    ]
    for saved, encoding in ((model, None), (others[0], None), (others[0], table.encoding)):
        pb.save(saved, tmp_path / "model", encoding=encoding)
        others.append(pb.load(tmp_path / "model"))
    for other in others:
        assert_allclose(other.predict(NEW), model.predict(NEW), 1e-8)
    assert_allclose(others[0].predict(table.encoding.transform(NEW)), model.predict(NEW), 1e-8)
    assert "town=Rye" in model._repr_mimebundle_()["text/html"]


@pytest.mark.parametrize("make", [MODELS[name] for name in ("bayes", "g", "average")])
def test_new_levels_join_by_partial_fit_and_by_addition(make):
    order = np.argsort(X["town"].to_numpy())[::-1]
    parts = [(X.iloc[rows], y[rows]) for rows in np.array_split(order, 4)]
    streamed = make()
    for frame, target in parts:
        streamed.partial_fit(frame, target)
        streamed = pickle.loads(pickle.dumps(streamed))
    added = make().fit_statistics(sum(pb.Statistics().update(*part) for part in parts))
    for model in (streamed, added):
        assert_allclose(model.predict(NEW), make().fit(X, y).predict(NEW), 1e-10)


def test_least_squares_and_the_g_prior_use_a_reference_level(tmp_path):
    rows = pd.DataFrame({"g": list("aabbcc"), "y": [1, 3, 4, 6, 9, 11]})
    rows.to_csv(tmp_path / "rows.csv", index=False)
    flat = pb.BayesianRegressor(prior_variance=np.inf).fit(rows[["g"]], rows["y"])
    assert dict(zip(flat.feature_names_, flat.coef_, strict=True)) == pytest.approx(
        {"g=b": 3, "g=c": 8}
    )
    found = run_json("fit", tmp_path / "rows.csv", "-t", "y", "--prior", "g")["coefficients"]
    model = pb.BayesianRegressor(prior="g").fit(pb.read_table(rows, "y"))
    assert dict(zip(model.feature_names_in_, model.coef_, strict=True)) == pytest.approx(found)
    assert found == pytest.approx({"g=b": 3 * 6 / 7, "g=c": 8 * 6 / 7})


def test_a_category_is_selected_whole_as_on_the_command_line(tmp_path):
    X.assign(y=y).to_csv(tmp_path / "rows.csv", index=False)
    command = run_json("select", tmp_path / "rows.csv", "-t", "y", "--categorical", "floor")
    selection = pb.select(X, y=y)
    assert selection.n_models == 2**5
    for key in ("coefficients", "inclusion_probabilities", "log_evidence"):
        assert selection.to_dict()[key] == pytest.approx(command[key])
    assert_allclose(selection.predict(NEW), pb.AveragingRegressor().fit(X, y).predict(NEW))
    listed = pb.select(X, [["size"], ["size", "town"]], y=y)
    assert [listed.feature_names[j] for j in listed.best] == ["size", "town=Ely", "town=Rye"]
    # Positions count every level, so that any one of them can be asked for.
    assert pb.select(X, [[1]], y=y).feature_names[1] == "town=Ayr"


def test_the_commands_predict_with_an_estimator_of_a_frame(tmp_path):
    model = pb.BayesianRegressor(prior="g").fit(X, y)
    pb.save(model, tmp_path / "model")
    NEW.to_csv(tmp_path / "new.csv", index=False)
    found = run("predict", tmp_path / "model", tmp_path / "new.csv").column("prediction")
    assert_allclose(found, model.predict(NEW), 1e-9)


def test_new_rows_may_have_other_types_and_new_levels():
    model = pb.BayesianRegressor().fit(X, y)
    retyped = NEW.astype({"floor": float, "town": "category", "lift": int})
    retyped["sold"] = NEW["sold"].dt.strftime("%d %b %Y")
    assert_allclose(model.predict(retyped), model.predict(NEW), 1e-12)
    assert_allclose(model.predict(NEW.astype({"sold": str}).to_numpy()), model.predict(NEW), 1e-12)
    with pytest.warns(UserWarning, match="'town' has a level that the model never saw in 50 rows"):
        found = model.predict(NEW.assign(town="Looe"))
    dense = pb.BayesianRegressor().fit(one_hot(X), y)
    assert_allclose(found, dense.predict(one_hot(NEW.assign(town="Looe"), X)), 1e-10)
    with pytest.raises(ValueError, match="no column 'town'"):
        model.predict(NEW.drop(columns="town"))


def test_numbers_in_a_column_of_dates_are_days_or_an_error():
    dates, days = X[["sold"]], one_hot(X[["sold"]])
    model = pb.BayesianRegressor().fit(pb.read_table(dates.assign(y=y), "y"))
    assert_allclose(model.predict(days), model.predict(dates))
    with pytest.raises(ValueError, match="'sold' must hold dates, but has numbers"):
        pb.BayesianRegressor().fit(dates, y).predict(days)


def test_frames_of_numbers_need_no_design():
    model = pb.BayesianRegressor().fit(X[["size", "lift"]], y)
    assert not hasattr(model, "feature_names_")
    # A model that read codes as numbers goes on doing so.
    numeric = pb.BayesianRegressor().fit(X[["floor"]].astype(int), y)
    assert_array_equal(numeric.predict(X[["floor"]]), numeric.predict(X[["floor"]].astype(int)))
    assert len(numeric.partial_fit(X[["floor"]], y).coef_) == 1


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([f"user{i}" for i in range(400)], "'odd' looks like an id .* categorical type"),
        ([*map(str, range(399)), "1O"], "'odd' must hold numbers, but has '1O'"),
        (["2024-02-30"] * 400, "'odd' must hold dates"),
        ([[1]] * 400, "'odd': values of type object cannot be used"),
        (["a"] * 399 + [None], "row 399, column 'odd': the value is missing.*incomplete='keep'"),
    ],
)
def test_a_column_that_cannot_be_used_is_named(cells, message):
    with pytest.raises(ValueError, match=message):
        pb.BayesianRegressor().fit(X.assign(odd=cells), y)


def test_text_that_resembles_numbers_warns():
    with pytest.warns(UserWarning, match="'rent' was read as categories"):
        pb.BayesianRegressor().fit(X.assign(rent=["$1,200", "$900"] * 200), y)


def test_the_limits_on_levels(monkeypatch):
    codes = pd.Categorical(np.arange(20_000) % 10_000)
    wide = pd.DataFrame({"a": codes, "x": np.arange(20_000.0)})
    assert pb.Statistics().update(wide, wide["x"]).n_features == 10_001
    with pytest.raises(ValueError, match=r"has 10,000 levels\) beside the levels of .*8,191"):
        pb.Statistics().update(wide.assign(b=codes), wide["x"])
    monkeypatch.setattr(columns, "MAX_LEVELS", 9_999)
    with pytest.raises(ValueError, match="'a' has more than 9,999 levels"):
        pb.Statistics().update(wide, wide["x"])


def test_pandas_frames_work_after_fork_and_without_polars():
    script = """
import os, sys, pandas as pd, pacbayes as pb
rows = pd.DataFrame({"town": ["Ely", "Rye", None] * 9, "y": range(27)})
pb.BayesianRegressor(incomplete="keep").fit(rows[["town"]], rows["y"]).predict(rows)
assert "polars" not in sys.modules
import io
pb.read_table(io.BytesIO(b"x,y\\n1,2\\n3,4\\n"), "y").n_rows
if (child := os.fork()) == 0:
    table = pb.read_table(rows, "y", incomplete="keep")
    os._exit(len(pb.BayesianRegressor().fit(table).predict(rows)))
assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 27
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=300)
