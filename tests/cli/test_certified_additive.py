"""`pacbayes certify` with an additive model."""

import io

import numpy as np
import pandas as pd
import pytest

import pacbayes as pb
from support.commands import error_of, houses, run, run_json, written

FORMULA = "log(price) ~ s(size) + age + (1 | region)"


@pytest.fixture
def table(tmp_path):
    return written(houses(), tmp_path / "houses.csv")


@pytest.fixture
def new():
    rows = houses(20, 1).drop(columns="price").astype({"age": float})
    rows.loc[0, "region"], rows.loc[1, "region"], rows.loc[2, "age"] = "Moon", None, np.nan
    return rows


def predicted(model, rows, folder):
    return pd.read_csv(io.StringIO(run("predict", model, written(rows, folder / "new.csv")).out))


@pytest.mark.parametrize(
    ("flags", "formula", "options"),
    [
        (
            ["--additive", "-t", "price", "--target-range", 0, 2000],
            None,
            {"target_range": (0, 2000)},
        ),
        (
            ["--formula", FORMULA, "--loss", "interval", "--miss-rate", 0.2],
            FORMULA,
            {"loss": "interval", "miss_rate": 0.2},
        ),
    ],
)
def test_a_regression_agrees_with_python(table, new, tmp_path, flags, formula, options):
    saved, page = tmp_path / "houses.model", tmp_path / "houses.html"
    model = pb.CertifiedRegressor(
        estimator=pb.AdditiveRegressor(formula), random_state=3, **options
    )
    model.fit(rows := pb.read_table(table, target="price"))
    found = run_json("certify", table, *flags, "--seed", 3, "-o", saved)
    assert found["certificate"]["bound"] == pytest.approx(model.certificate_.bound)
    assert list(found["additive"]["terms"]) == list(model.estimators_[-1].importances_)
    assert run_json("show", saved) == found
    assert "Terms" in run("show", saved, "--report", page).out
    assert "Terms" in page.read_text()
    pb.save(model, tmp_path / "python.model")
    pb.save(model, tmp_path / "encoded.model", encoding=rows.encoding)
    for path in (saved, tmp_path / "python.model", tmp_path / "encoded.model"):
        out = predicted(path, new, tmp_path)
        np.testing.assert_allclose(out["prediction"], model.predict(new))
        np.testing.assert_allclose(out[["lower", "upper"]].T, model.predict_interval(new))


def test_classes_of_groups_agree_with_python(new, tmp_path):
    frame, saved = houses(), tmp_path / "kinds.model"
    y = np.where(frame["price"] > frame.pop("price").median(), "dear", "cheap")
    agent = np.arange(len(y)) // 2
    table = written(frame.assign(kind=y, agent=agent), tmp_path / "kinds.csv")
    flags = "--additive", "-t", "kind", "--groups", "agent", "--seed", 3, "-o", saved
    found = run_json("certify", table, *flags)["certificate"]
    model = pb.CertifiedClassifier(estimator=pb.AdditiveClassifier(), random_state=3)
    model.fit(pb.read_table(table, target="kind", groups="agent"))
    assert (found["bound"], found["unit"]) == (model.certificate_.bound, "group")
    expected = np.array(["cheap", "dear"])[model.predict(new).astype(int)]
    np.testing.assert_array_equal(predicted(saved, new, tmp_path)["prediction"], expected)
    assert "Effects are on the log odds of 'dear'" in run("show", saved).out


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--predictions", "age"], "--additive is for fitting"),
        (["--method", "pac_bayes"], "--method is sequential or holdout"),
        (["--incomplete", "drop"], "keeps the rows with blanks"),
    ],
)
def test_options_that_do_not_apply_are_refused(table, flags, message):
    assert message in error_of(
        "certify", table, "-t", "price", "--additive", "--tolerance", 9, *flags, code=2
    )


def test_a_family_of_counts(tmp_path):
    frame = houses().assign(price=np.random.default_rng(0).poisson(houses()["size"] / 20))
    path, formula = written(frame, tmp_path / "counts.csv"), "price ~ size"
    line = ["certify", path, "--formula", formula, "--family", "poisson", "--seed", 0]
    found = run_json(*line, "--tolerance", 4)
    counts = pb.AdditiveRegressor(formula, family="poisson")
    expected = pb.CertifiedRegressor(
        estimator=counts, loss="tolerance", tolerance=4, random_state=0
    )
    assert found["additive"]["family"] == "poisson"
    assert found["certificate"]["bound"] == pytest.approx(expected.fit(frame).certificate_.bound)
    assert "numeric target" in error_of(*line, code=2)
    assert "needs --additive" in error_of("certify", path, "-t", "price", *line[4:], code=2)
