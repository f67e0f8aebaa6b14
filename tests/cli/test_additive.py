"""Additive models through the commands."""

import numpy as np
import polars as pl
import pytest

import pacbayes as pb
from support.commands import error_of, houses, run, run_json, written

FORMULA = "log(price) ~ s(size) + age + (1 | region)"


@pytest.fixture
def table(tmp_path):
    return written(houses(), tmp_path / "houses.csv")


@pytest.fixture
def saved(tmp_path):
    return tmp_path / "houses.model"


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        (["--formula", FORMULA], {"formula": FORMULA}),
        (["--formula", "~ s(size)", "-t", "price"], {"formula": "~ s(size)"}),
        (["--additive", "-t", "price"], {}),
        (
            ["--additive", "-t", "price", "--interactions", "size:region"],
            {"interactions": [("size", "region")]},
        ),
    ],
)
def test_the_commands_agree_with_python(table, saved, tmp_path, flags, options):
    frame, new = houses(), houses(20, 1).drop(columns="price")
    model = pb.AdditiveRegressor(**options).fit(frame.drop(columns="price"), frame.price)
    found = run_json("fit", table, *flags, "-o", saved)
    assert found["log_evidence"] == pytest.approx(model.log_evidence_)
    assert list(found["terms"]) == list(model.importances_)
    assert run_json("show", saved) == found
    np.testing.assert_allclose(pb.load(saved).predict(new), model.predict(new))
    pb.save(model, tmp_path / "python.model")
    for path in (saved, tmp_path / "python.model"):
        out = run("predict", path, written(new, tmp_path / "new.csv"), "--level", 0.8)
        expected = [model.predict(new), *model.predict_interval(new, 0.8)]
        np.testing.assert_allclose([*map(out.column, ["prediction", "lower", "upper"])], expected)


def test_a_formula_reads_only_its_columns(tmp_path):
    frame = houses().assign(remark=[f"flat number {k} in town" for k in range(300)])
    path = written(frame, tmp_path / "remarks.csv")
    assert "median of price" in run("fit", path, "--formula", FORMULA).out
    found = run_json("fit", path, "--formula", "price ~ . - age", "--drop", "remark")
    assert list(found["terms"]) == ["size", "region"]


def test_counts(tmp_path, saved):
    frame = houses().assign(visits=lambda f: np.random.default_rng(0).poisson(f["size"] / 20))
    path, formula = written(frame, tmp_path / "visits.csv"), "visits ~ region + offset(log(size))"
    run("fit", path, "--formula", formula, "--family", "poisson", "-o", saved)
    expected = pb.AdditiveRegressor(formula, family="poisson").fit(frame).predict(frame)
    np.testing.assert_allclose(run("predict", saved, path).column("prediction"), expected)
    assert "poisson model" in error_of("update", saved, path)


@pytest.mark.parametrize("labels", [["no", "yes"], ["low", "middle", "high"], [10, 9, 8]])
def test_classes(tmp_path, saved, labels):
    frame = houses()
    frame["band"] = np.array(labels)[np.digitize(frame.pop("price"), [280, 340][: len(labels) - 1])]
    path, formula = written(frame, tmp_path / "bands.csv"), "band ~ s(size, k=5)"
    model = pb.AdditiveClassifier(formula).fit(frame)
    run("fit", path, "--formula", formula, "--categorical", "band", "-o", saved)
    pb.save(model, tmp_path / "python.model")
    for each in (saved, tmp_path / "python.model"):
        out = run("predict", each, path)
        assert [row["prediction"] for row in out.records] == [*map(str, model.predict(frame))]
        expected = model.predict_proba(frame).max(axis=1)
        np.testing.assert_allclose(out.column("probability"), expected, rtol=1e-3)
    assert "Fit it again" in error_of("update", saved, path)


def test_rows_that_a_plain_term_cannot_predict_are_marked(table, saved, tmp_path):
    run("fit", table, "--formula", FORMULA, "-o", saved)
    new = houses(4, 1)
    new.loc[0, "age"], new.loc[1, "size"], new.loc[2, "region"] = np.nan, np.nan, "airport"
    out = run("predict", saved, written(new, tmp_path / "new.csv"))
    assert [row["note"] for row in out.records] == ["blank or new level", "", "new level", ""]
    expected = pb.load(saved).estimator.predict(new[1:])
    np.testing.assert_allclose(out.column("prediction"), [np.nan, *expected])
    for count in (0, 1):
        out = run("predict", saved, written(new[:count], tmp_path / "new.csv"))
        assert [row["prediction"] for row in out.records] == [""] * count


def test_update_and_merge_equal_partial_fit(table, saved, tmp_path):
    later = houses(200, 1, ("east", "airport"))
    more, part = written(later, tmp_path / "more.csv"), tmp_path / "part.model"
    model = pb.AdditiveRegressor(FORMULA).fit(houses())
    pb.save(model, tmp_path / "python.model")
    with pytest.warns(UserWarning, match="first rows lacked"):
        model.partial_fit(later)
    run("fit", table, "--formula", FORMULA, "-o", saved)
    run("fit", more, "--formula", FORMULA, "-o", part)
    assert "--like" in error_of("merge", saved, part)
    run("fit", more, "--like", saved, "-o", part)
    for command in (
        ["merge", saved, part],
        ["update", saved, more],
        ["update", tmp_path / "python.model", more],
    ):
        found = run_json(*command)
        assert found["rows"] == 500
        assert found["log_evidence"] == pytest.approx(model.log_evidence_)
    assert "region=airport" in found["notes"][-1]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--additive"], "--target"),
        (["-t", "price", "--interactions", "0"], "needs --additive"),
        (["-t", "price", "--family", "poisson"], "needs --additive"),
        (["-t", "region", "--additive", "--family", "poisson"], "holds classes"),
        (["-t", "price", "--additive", "--interactions", "size"], "pairs such as"),
        (["-t", "price", "--additive", "--prior", "ard"], "--prior does not apply"),
        (["-t", "price", "--additive", "--incomplete", "drop"], "keeps the rows"),
        (["--formula", FORMULA, "--no-intercept"], "0 + x"),
        (["--formula", FORMULA, "-t", "age"], "predicts 'price'"),
        (["--formula", FORMULA, "--interactions", "2"], "te(x, z)"),
        (["--formula", FORMULA, "--drop", "age"], "names its columns"),
        (["--formula", "I(price / size) ~ age"], "one target"),
        (["--like", "other.model", "--formula", FORMULA], "--like decides"),
    ],
)
def test_options_that_do_not_apply_are_refused(table, flags, message):
    assert message in error_of("fit", table, *flags, code=2)


def test_mistakes_in_a_formula_are_pointed_at(table):
    assert "--formula. Did you mean 'size'?" in error_of("fit", table, "--formula", "price ~ sizee")
    *_, line, carets = error_of("fit", table, "--formula", "price ~ age + ln(size)").splitlines()
    assert line[carets.index("^") :].startswith("ln")


def test_a_formula_of_the_mean_alone_agrees_with_a_polars_frame(table, saved):
    frame = pl.read_csv(table)
    run("fit", table, "--formula", "price ~ 1", "-o", saved)
    expected = pb.AdditiveRegressor("price ~ 1").fit(frame).predict(frame)
    np.testing.assert_allclose(expected, np.full(300, frame["price"].mean()))
    np.testing.assert_allclose(run("predict", saved, table).column("prediction"), expected)
