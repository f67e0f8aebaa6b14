"""predict, update, merge and show."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pacbayes as pb
from support.commands import close_to, error_of, houses, one_hot, run, run_json, sales, written

# The second part has a level that sorts first, and lacks one of the first part's.
PARTS = houses(200, 1, ("east", "west")), houses(150, 2, ("airport", "north", "west"))
FITS = [
    "fit",
    "fit --prior-variance inf",
    "fit --prior g --no-intercept",
    "fit --weights age",
    "select",
    "select --prior scaled --models nested",
    "select --polynomial size --max-degree 3 --centre 100",
]


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    written(houses(), "houses.csv")
    written(PARTS[0], "first.csv")
    written(PARTS[1].iloc[:, ::-1], "second.csv")


def make(line, file, model):
    return run_json(*line.split(), *file.split(), "-t", "price", "-o", model)


def assert_same_fit(found, expected):
    assert list(found["coefficients"]) == list(expected["coefficients"])
    for key in ("rows", "rows_dropped", "coefficients", "intercept", "log_evidence"):
        assert found[key] == close_to(expected[key], 1e-9)


def test_predictions_match_columns_by_name():
    make("fit", "houses.csv", "a.model")
    new = houses(20, 5)
    written(
        new.assign(id=range(20))[["id", "age", "region", "size"]].rename(columns=str.upper),
        "new.csv",
    )
    expected = pb.BayesianRegressor().fit(one_hot(houses()), houses().price)
    found = run("predict", "a.model", "new.csv", "--level", 0.8, "--keep", "id")
    assert list(found.records[0]) == ["ID", "prediction", "lower", "upper", "note"]
    assert_allclose(found.column("ID"), range(20))
    assert_allclose(found.column("prediction"), expected.predict(one_hot(new)), rtol=1e-10)
    interval = expected.predict_interval(one_hot(new), 0.8)
    assert_allclose([found.column("lower"), found.column("upper")], interval, rtol=1e-8)


def test_every_input_row_has_an_output_row(tmp_path):
    make("fit", "houses.csv", "a.model")
    (tmp_path / "new.csv").write_text("size,region,age\n90,east,1\n,east,2\n90,moon,3\n")
    found = run("predict", "a.model", "new.csv")
    assert [row["note"] for row in found.records] == ["", "missing value", "new level"]
    assert np.isnan(found.column("upper")).tolist() == [False, True, False]
    assert "1 row with missing values" in found.err
    assert "never saw" in found.err
    assert "'region=moon'" in found.err

    streamed = run_json("predict", "a.model", "new.csv")
    rows = streamed.pop("predictions")
    assert [row["prediction"] for row in rows][:2] == [found.column("prediction")[0], None]
    assert (streamed["rows"], streamed["rows_incomplete"], streamed["rows_with_new_levels"]) == (
        3,
        1,
        1,
    )
    assert run_json("predict", "a.model", "new.csv", "-o", "out.csv") == streamed
    assert (tmp_path / "out.csv").read_text() == found.out


def test_several_files_get_one_header_and_none_get_it_too(tmp_path):
    make("fit", "first.csv second.csv", "a.model")
    assert len(run("predict", "a.model", "first.csv", "second.csv").column("prediction")) == 350
    assert len(run_json("predict", "a.model", "first.csv", "second.csv")["predictions"]) == 350
    (tmp_path / "none.csv").write_text("size,region,age\n")
    assert run("predict", "a.model", "none.csv").out == "prediction,lower,upper,note\n"
    assert run_json("predict", "a.model", "none.csv")["predictions"] == []


def test_a_failed_prediction_keeps_the_old_output(tmp_path):
    make("fit", "houses.csv", "a.model")
    (tmp_path / "out.csv").write_text("old")
    (tmp_path / "bad.csv").write_text("size,region,age\n90,east,1\n12.5x,east,1\n")
    assert "line 3" in error_of("predict", "a.model", "houses.csv", "bad.csv", "-o", "out.csv")
    assert (tmp_path / "out.csv").read_text() == "old"
    assert "would overwrite" in error_of(
        "predict", "a.model", "houses.csv", "-o", "a.model", code=2
    )
    written(houses().drop(columns="age"), "short.csv")
    assert "'age'" in error_of("predict", "a.model", "short.csv")


def test_a_certified_model_predicts_what_was_certified():
    make("certify --target-range 0 600 --seed 2", "houses.csv", "a.model")
    new = houses(30, 5).assign(size=np.linspace(0, 400, 30))
    found = run("predict", "a.model", written(new, "new.csv"))
    expected = pb.CertifiedRegressor(target_range=(0, 600), random_state=2)
    expected.fit(pb.read_table(houses(), "price"))
    assert_allclose(found.column("prediction"), expected.predict(one_hot(new)), rtol=1e-9)
    assert found.column("upper").max() == 600
    assert np.all(found.column("lower") <= found.column("prediction"))


@pytest.mark.parametrize(("command", "extra"), [("fit", ["probability"]), ("certify", [])])
def test_a_classifier_predicts_labels_and_cannot_be_updated(command, extra):
    run(command, written(sales(), "sales.csv"), "-t", "dear", "-o", "a.model")
    found = run("predict", "a.model", "sales.csv").records
    assert list(found[0]) == ["prediction", *extra, "note", "probability_no", "probability_yes"]
    assert np.mean(sales().dear == [row["prediction"] for row in found]) > 0.85
    assert "Fit it again" in error_of("update", "a.model", "sales.csv")


@pytest.mark.parametrize("line", FITS)
def test_update_and_merge_equal_one_fit(line):
    expected = make(line, "first.csv second.csv", "all.model")
    make(line, "first.csv", "first.model")
    make(line, "second.csv", "second.model")
    assert_same_fit(run_json("merge", "first.model", "second.model", "-o", "both.model"), expected)
    assert_same_fit(run_json("update", "first.model", "second.csv"), expected)
    predictions = run("predict", "all.model", "houses.csv").column("upper")
    for model in ("both.model", "first.model"):
        assert_allclose(run("predict", model, "houses.csv").column("upper"), predictions, rtol=1e-9)


def test_dropped_rows_add_up():
    written(PARTS[0].assign(age=[np.nan, *range(199)]), "gaps.csv")
    make("fit", "gaps.csv", "a.model")
    found = run_json("update", "a.model", "gaps.csv")
    assert (found["rows"], found["rows_dropped"], found["missing"]) == (398, 2, {"age": 2})


@pytest.mark.parametrize("line", ["update a.model second.csv", "merge a.model b.model"])
def test_a_certificate_is_dropped_with_a_message(line):
    make("certify --tolerance 20", "first.csv", "a.model")
    make("fit", "second.csv", "b.model")
    assert "certificate of a.model does not cover" in run(*line.split(), "-o", "new.model").err
    found = run_json("show", "new.model")
    assert found["certificate"] is None
    assert_same_fit(found, make("fit", "first.csv second.csv", "all.model"))
    assert run_json("show", "a.model")["certificate"]["loss"] == "tolerance"


def test_a_failed_update_keeps_the_model(tmp_path):
    make("fit", "first.csv", "a.model")
    before = (tmp_path / "a.model").read_bytes()
    (tmp_path / "bad.csv").write_text("size,region,age,price\n90,east,1,2\n90,east,1,12.5x\n")
    assert "12.5x" in error_of("update", "a.model", "second.csv", "bad.csv")
    assert (tmp_path / "a.model").read_bytes() == before


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ("fit", "fit --prior ard", "differ in their prior"),
        ("fit", "select", "differ in their kind"),
        ("fit", "fit --drop age", "only one has 'age'"),
        ("select --polynomial size --centre 1", "select --polynomial size --centre 2", "--centre"),
    ],
)
def test_unlike_models_are_not_merged(first, second, message):
    make(first, "first.csv", "a.model")
    make(second, "second.csv", "b.model")
    error = error_of("merge", "a.model", "b.model")
    assert message in error
    assert "a.model and b.model" in error


def test_a_model_is_not_merged_with_itself():
    make("fit", "first.csv", "a.model")
    assert "twice" in error_of("merge", "a.model", "./a.model", code=2)


@pytest.mark.parametrize("line", [*FITS, "certify --target-range 0 600"])
def test_show_repeats_what_was_found(line):
    found = make(line, "houses.csv", "a.model")
    assert run_json("show", "a.model") == found


def test_models_from_python_work_in_the_commands():
    X = houses()[["age", "size"]]
    estimator = pb.BayesianRegressor().fit(X, houses().price)
    pb.save(estimator, "a.model")
    assert_allclose(
        run("predict", "a.model", "houses.csv").column("prediction"), estimator.predict(X)
    )
    assert "encoding=" in error_of("update", "a.model", "houses.csv")
    pb.save(estimator.fit(X.to_numpy(), houses().price), "a.model")
    assert "lacks the name of its columns" in error_of("predict", "a.model", "houses.csv")
    pb.save(estimator.statistics_, "a.model")
    assert "holds a Statistics" in error_of("show", "a.model")

    table = pb.read_table("first.csv", "price")
    pb.save(pb.MAPRegressor("laplace").fit(table), "a.model", encoding=table.encoding)
    both = pd.concat(PARTS)
    expected = pb.MAPRegressor("laplace").fit(one_hot(both), both.price).predict(one_hot(both))
    assert run_json("update", "a.model", "second.csv")["rows"] == 350
    found = run("predict", "a.model", "first.csv", "second.csv")
    assert_allclose(found.column("prediction"), expected, rtol=1e-7)


def test_new_levels_may_not_shift_candidates_chosen_in_python():
    table = pb.read_table("first.csv", "price")
    pb.save(pb.AveragingRegressor([[0], [0, 3]]).fit(table), "a.model", encoding=table.encoding)
    assert run_json("update", "a.model", "first.csv")["rows"] == 400
    assert "new levels" in error_of("update", "a.model", "second.csv")
