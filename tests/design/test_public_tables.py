"""Public tables fit, certify and predict as they come, alike in Python and on the command line."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pacbayes as pb
from support.commands import run, run_json

NUMBERS = ("ames", "computers", "diamonds", "hotels", "loans", "texas", "visits", "wages")


def certified_by_command(path, tmp_path, *flags):
    options = ("-t", "y", "--incomplete", "keep", "--seed", "0", "-o", tmp_path / "model")
    found = run_json("certify", path, *options, *flags)
    return found["certificate"], run("predict", tmp_path / "model", path)


@pytest.mark.parametrize("name", NUMBERS)
def test_a_numeric_target(shared, name, tmp_path):
    path = shared / "data" / "tables" / f"{name}.parquet"
    X = pd.read_parquet(path)
    y = X.pop("y")
    model = pb.BayesianRegressor(incomplete="keep").fit(X, y)
    found = run_json("fit", path, "-t", "y", "--incomplete", "keep")
    assert (found["rows"], list(found["coefficients"])) == (len(y), list(model.feature_names_))
    assert found["log_evidence"] == pytest.approx(model.log_evidence_, rel=1e-9)
    assert np.mean((model.predict(X) - y) ** 2) < y.var()

    options = {"loss": "tolerance", "tolerance": float(y.std()), "random_state": 0}
    model = pb.CertifiedRegressor(**options, incomplete="keep").fit(X, y)
    certificate, answers = certified_by_command(path, tmp_path, "--tolerance", y.std())
    assert certificate["bound"] == pytest.approx(model.certificate_.bound)
    assert certificate["bound"] < 0.4
    assert_allclose(answers.column("prediction"), model.predict(X), 1e-7, equal_nan=False)


@pytest.mark.parametrize("name", ["churn", "credit"])
def test_two_classes(shared, name, tmp_path):
    path = shared / "data" / "tables" / f"{name}.parquet"
    X = pd.read_parquet(path)
    y = X.pop("y")
    model = pb.BayesianLogisticClassifier(incomplete="keep").fit(X, y)
    run("fit", path, "-t", "y", "--incomplete", "keep", "-o", tmp_path / "model")
    found = run("predict", tmp_path / "model", path).column("probability")
    assert_allclose(found, model.predict_proba(X).max(axis=1), 1e-6, equal_nan=False)

    model = pb.CertifiedClassifier(random_state=0, incomplete="keep").fit(X, y)
    certificate, answers = certified_by_command(path, tmp_path)
    assert certificate["bound"] == pytest.approx(model.certificate_.bound)
    assert certificate["bound"] < 0.3
    assert [record["prediction"] for record in answers.records] == model.predict(X).tolist()
