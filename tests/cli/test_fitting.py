"""fit, select and certify agree with the library."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pacbayes as pb
from support.commands import close_to, error_of, houses, one_hot, run, run_json, sales, written


@pytest.fixture
def data(tmp_path):
    return written(houses(), tmp_path / "houses.csv")


def coefficients(found):
    return list(found["coefficients"].values())


@pytest.mark.parametrize(
    ("flags", "options", "drop_first"),
    [
        ("", {}, False),
        ("--prior ard", {"prior": "ard"}, False),
        ("--prior g --g 5", {"prior": "g", "g": 5}, True),
        ("--prior-variance inf", {"prior_variance": np.inf}, True),
        (
            "--prior-variance inf --no-intercept",
            {"prior_variance": np.inf, "fit_intercept": False},
            False,
        ),
        (
            "--prior isotropic --prior-variance 2 --noise-variance 3 "
            "--precision extended --threads 1",
            {"prior": "isotropic", "prior_variance": 2, "noise_variance": 3},
            False,
        ),
    ],
)
def test_fit_equals_the_estimator(data, flags, options, drop_first):
    X = one_hot(houses(), drop_first=drop_first)
    expected = pb.BayesianRegressor(**options).fit(X, houses().price).summary(0.8).to_dict()
    found = run_json("fit", data, "-t", "price", "--level", 0.8, *flags.split())
    assert (found["rows"], found["rows_dropped"], found["target"]) == (300, 0, "price")
    assert found["reference_levels"] == ["region=east"] * drop_first
    for key in ("coefficients", "intercept", "log_evidence", "kl", "intercept_interval"):
        assert found[key] == close_to(expected[key], 1e-6)
    assert "80% from" in run("fit", data, "-t", "price", "--level", 0.8, *flags.split()).out


def test_missing_cells_are_counted_in_both_outputs(tmp_path):
    frame = houses()
    frame.loc[[1, 2], "size"] = frame.loc[[2, 3, 4], "price"] = np.nan
    path = written(frame, tmp_path / "a.csv")
    found = run_json("fit", path, "-t", "price")
    assert (found["rows"], found["rows_dropped"]) == (296, 4)
    assert found["missing"] == {"size": 2, "price": 3}
    assert "296 rows used; 4 dropped" in run("fit", path, "-t", "price").out


def test_columns_by_name_position_and_quoted_name(tmp_path):
    path = written(houses().rename(columns={"age": "age, years"}), tmp_path / "a.csv")
    for flags in (
        ["--drop", 'region,"age, years"'],
        ["--drop", "2", "--drop", "-2"],
        ["--columns", "SIZE"],
    ):
        assert list(run_json("fit", path, "-t", "-1", *flags)["coefficients"]) == ["size"]


def test_weights_count_rows(tmp_path):
    frame = pd.DataFrame({"x": range(5), "y": [1, 3, 2, 5, 4], "count": [1, 2, 1, 3, 1]})
    found = run_json("fit", written(frame, tmp_path / "a.csv"), "-t", "y", "--weights", "count")
    assert found["coefficients"] == pytest.approx({"x": 0.81018713944})
    assert (found["rows"], found["total_weight"]) == (5, 8)


def test_format_options_reach_the_reader(tmp_path, data):
    text = houses().to_csv(sep="|", decimal=",", index=False) + "-999|east|1|1\nsum|all|3|4\n"
    (tmp_path / "odd.txt").write_text(text, encoding="utf-16")
    flags = (
        "--separator | --decimal , --header --skip-lines 303 --missing -999 --text-encoding utf-16"
    )
    found = run_json("fit", tmp_path / "odd.txt", "-t", "price", *flags.split())
    assert found["coefficients"] == run_json("fit", data, "-t", "price")["coefficients"]
    assert found["rows_dropped"] == 1


@pytest.mark.parametrize("command", ["fit", "select"])
@pytest.mark.parametrize("y", [[7] * 5, [1, 3, 5, 7, 9]], ids=["constant", "exact"])
def test_a_boundary_warns_and_stays_valid(tmp_path, command, y):
    path = written(pd.DataFrame({"x": range(5), "y": y}), tmp_path / "a.csv")
    arguments = (command, path, "-t", "y", "--prior", "scaled")
    assert run_json(*arguments)["log_evidence"] is None
    outcome = run(*arguments, "--report", tmp_path / "a.html")
    assert "warning: The evidence has no maximum" in outcome.err
    assert "--noise-variance" in outcome.err
    assert "nan" not in outcome.out.lower()


def test_a_class_target_gets_a_logistic_model(tmp_path):
    found = run_json("fit", written(sales(), tmp_path / "a.csv"), "-t", "dear")
    expected = pb.BayesianLogisticClassifier().fit(one_hot(sales()), sales().dear)
    assert_allclose(coefficients(found), expected.coef_[0], rtol=1e-6)
    assert (found["classes"], found["log_evidence"]) == (["no", "yes"], None)
    low, high = found["intervals"]["size"]
    assert (high - low) / 2 == pytest.approx(1.959964 * expected.covariance_[0, 0] ** 0.5, rel=1e-5)


def test_select_keeps_a_category_together(data):
    found = run_json("select", data, "-t", "price", "--top", 3)
    X = one_hot(houses(), drop_first=True)
    expected = pb.select(pb.Statistics().update(X, houses().price), groups=[0, 1, 1, 2])
    assert found["best"] == ["size", "region=north", "region=west"]
    assert (found["n_models"], len(found["models"])) == (8, 3)
    assert_allclose(coefficients(found), expected.coef, rtol=1e-9)
    assert "uses size, region." in run("select", data, "-t", "price").out


def test_select_matches_the_published_probabilities(shared):
    found = run_json("select", shared / "data/selection/attitude.csv", "-t", "rating", "--drop", 1)
    published = [0.9996351, 0.1737658, 0.4056392, 0.1665853, 0.1535886, 0.2129325]
    assert_allclose(list(found["inclusion_probabilities"].values()), published, atol=1e-7)


@pytest.mark.parametrize(("start", "centre"), [(0, 0), (2000, 2000), (-2000, -2000)])
def test_select_finds_the_degree_wherever_the_column_lies(tmp_path, start, centre):
    rng = np.random.default_rng(0)
    x, other = np.linspace(-3, 3, 200), rng.choice(["a", "b"], 200)
    y = x**3 - 4 * x + (other == "a") + rng.normal(0, 0.3, 200)
    path = written(pd.DataFrame({"x": start + x, "other": other, "y": y}), tmp_path / "a.csv")
    found = run_json("select", path, "-t", "y", "--polynomial", "X", "-o", tmp_path / "a.model")
    assert found["polynomial"]["centre"] == centre
    assert found["polynomial"]["degrees"][0] == 3
    assert sorted(found["polynomial"]["degrees"]) == list(range(8))
    assert all("other=b" in model["columns"] for model in found["models"])
    assert np.std(run("predict", tmp_path / "a.model", path).column("prediction") - y) < 0.33


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--target-range -1e2 600", {"target_range": (-100, 600)}),
        (
            "--tolerance 20 --delta 0.01 --method holdout",
            {"loss": "tolerance", "tolerance": 20, "delta": 0.01, "method": "holdout"},
        ),
        ("--miss-rate 0.3", {"loss": "tolerance", "miss_rate": 0.3}),
        (
            "--tolerance 20 --predictor gibbs --method pac_bayes",
            {"loss": "tolerance", "tolerance": 20, "predictor": "gibbs", "method": "pac_bayes"},
        ),
    ],
)
def test_certify_equals_the_estimator(data, flags, options):
    expected = pb.CertifiedRegressor(**options, random_state=3)
    expected = expected.fit(pb.read_table(houses(), "price")).certificate_
    found = run_json("certify", data, "-t", "price", "--seed", 3, *flags.split())["certificate"]
    assert pb.Certificate.from_dict(found).bound == pytest.approx(expected.bound, rel=1e-6)
    assert found["statement"] == str(expected)


@pytest.mark.parametrize("labels", [("no", "yes"), (0, 1)])
def test_certify_takes_classes_as_text_or_numbers(tmp_path, labels):
    frame = sales().assign(dear=np.where(sales().dear == "no", *labels))
    found = run_json("certify", written(frame, tmp_path / "a.csv"), "-t", "dear", "--seed", 1)
    expected = pb.CertifiedClassifier(random_state=1).fit(pb.read_table(sales(), "dear"))
    assert found["certificate"]["bound"] == pytest.approx(expected.certificate_.bound)
    assert found["classes"] == [str(label) for label in labels]


def test_certify_draws_a_fresh_seed_and_records_it(data):
    arguments = ("certify", data, "-t", "price", "--target-range", 0, 600)
    first, second = run_json(*arguments), run_json(*arguments)
    assert first["certificate"]["seed"] != second["certificate"]["seed"]
    assert run_json(*arguments, "--seed", first["certificate"]["seed"]) == first


def test_a_target_of_true_and_false_points_to_the_logistic_model(tmp_path):
    path = written(sales().assign(dear=sales().dear == "yes"), tmp_path / "a.csv")
    assert "name it in --categorical" in run("fit", path, "-t", "dear").err
    found = run_json("fit", path, "-t", "dear", "--categorical", "dear")
    assert (found["classes"], found["notes"]) == (["false", "true"], [])


def test_one_row_gives_no_warning_from_numpy(tmp_path):
    outcome = run("fit", written(houses(1), tmp_path / "a.csv"), "-t", "price")
    assert outcome.err.count("warning") == 1
    assert "the target is constant" in outcome.err


def test_a_table_of_the_target_alone_has_nothing_to_select(tmp_path):
    path = written(houses()[["price"]], tmp_path / "a.csv")
    assert "no column to predict from" in error_of("select", path, "-t", "price")
