"""Contrasts and robust intervals on the command line, and of the models that it saves."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pacbayes as pb
from support.commands import error_of, houses, run, run_json, run_process, sales, written

GAP = "region=north - region=east"
SHOPS = np.arange(300) % 37
ROWS = houses().assign(shop=[f"shop {k}" for k in SHOPS])
FEATURES = ["size", "region", "age"]


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    written(ROWS, "houses.csv")


def assert_same(found, expected):
    assert found["names"] == expected.names
    for key in ("estimate", "standard_error", "lower", "upper"):
        assert_allclose(found[key], getattr(expected, key), rtol=1e-7)


@pytest.mark.parametrize("flags", [[], ["--prior-variance", "inf"], ["--weights", "age"]])
def test_fit_show_and_python_agree(flags):
    asked = ["--contrast", GAP, "--contrast", "10 * size", "--groups", "shop", "--level", "0.9"]
    found = run_json("fit", "houses.csv", "-t", "price", *flags, *asked, "-o", "a.model")
    weights = ROWS.age if "age" in flags else None
    frame = ROWS[FEATURES[: 2 if "age" in flags else 3]]
    model = pb.BayesianRegressor(prior_variance=np.inf if "inf" in flags else None)
    model.fit(frame, ROWS.price, weights)
    robust = model.sandwich(frame, ROWS.price, sample_weight=weights, groups=SHOPS, level=0.9)
    for each in (found, run_json("show", "a.model", *asked, "--rows", "houses.csv")):
        assert_same(each["sandwich"], robust)
        assert_same(each["contrasts"], robust.contrast([GAP, "10 * size"]))
        assert (each["sandwich"]["n_clusters"], each["sandwich"]["degrees_of_freedom"]) == (37, 36)
    assert_same(run_json("show", "a.model", "--contrast", GAP)["contrasts"], model.contrast(GAP))
    loaded = pb.load("a.model")
    assert_same(loaded.sandwich(ROWS, groups="shop", level=0.9).to_dict(), robust)
    assert_same(loaded.coefficients().to_dict(), model.coefficients())


@pytest.mark.filterwarnings("ignore:These levels")
@pytest.mark.parametrize("groups", ["shop", "age"])
def test_the_groups_may_be_a_feature(groups):
    columns = ["--columns", f"size,{groups}", "--groups", groups]
    found = run_json("fit", "houses.csv", "-t", "price", *columns)["sandwich"]
    frame = ROWS[["size", groups]]
    model = pb.BayesianRegressor().fit(frame, ROWS.price)
    assert_same(found, model.sandwich(frame, ROWS.price, groups=groups))


def test_a_row_without_a_group_is_left_out_of_both_passes():
    written(ROWS.assign(shop=[None, *ROWS.shop[1:]]), "gaps.csv")
    assert run_json("fit", "gaps.csv", "-t", "price", "--groups", "shop")["rows"] == 299


def test_a_stream_is_read_once():
    line = ["-t", "price", "--groups", "shop"]
    piped = run_process("fit", "-", *line, "--json", input=ROWS.to_csv(index=False))
    assert json.loads(piped.stdout)["sandwich"] == run_json("fit", "houses.csv", *line)["sandwich"]


def test_a_logistic_model():
    rows = sales()
    rows.loc[::7, "dear"] = "yes"
    path = written(rows, "sales.csv")
    found = run_json("fit", path, "-t", "dear", "--sandwich", "HC1", "--contrast", GAP, "-o", "m")
    model = pb.BayesianLogisticClassifier().fit(rows[FEATURES], rows.dear)
    assert_same(found["contrasts"], model.sandwich(rows, rows.dear, kind="HC1").contrast(GAP))
    assert "log odds of 'yes'" in found["contrasts"]["notes"][0]
    summary = model.summary()
    assert summary.to_dict()["effects"]["region=west"] == pytest.approx(
        found["effects"]["region=west"]
    )
    table = [line for line in str(summary).splitlines() if "region=" in line]
    assert len(table) >= 3
    assert set(table) <= set(run("show", "m").out.splitlines())


def test_an_additive_model_and_the_page(tmp_path):
    formula = "price ~ s(size) + region"
    shown = run("fit", "houses.csv", "--formula", formula, "--contrast", GAP, "--report", "a.html")
    expected = pb.AdditiveRegressor(formula).fit(ROWS).contrast(GAP)
    assert str(expected) in shown.out
    assert GAP in (tmp_path / "a.html").read_text()


def test_what_cannot_work_is_explained():
    fit = ["fit", "houses.csv", "-t", "price"]
    assert "(1 | shop)" in error_of(*fit, "--additive", "--sandwich", code=2)
    assert "With --groups" in error_of(*fit, "--groups", "shop", "--sandwich", "HC3", code=2)
    assert "twice" in error_of("fit", "-", "-t", "price", "--groups", "a", "--weights", "b", code=2)
    assert "for --groups" in error_of(*fit, "--groups", "shp")
    assert "nearest are 'size'" in error_of(*fit, "--contrast", "sise")
    run(*fit, "-o", "a.model")
    assert "--rows" in error_of("show", "a.model", "--sandwich", code=2)
    robust = ["show", "a.model", "--sandwich", "--rows"]
    assert "count 299" in error_of(*robust, written(ROWS[1:], "other.csv"))
    assert "'region=x'" in error_of(*robust, written(ROWS.assign(region="x"), "other.csv"))
    assert "target" in error_of(*robust, "houses.csv", "--groups", "price")
    run("select", "houses.csv", "-t", "price", "--drop", "shop", "-o", "b.model")
    assert "no intervals" in error_of("show", "b.model", "--contrast", "size")
