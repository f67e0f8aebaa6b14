"""incomplete="keep", against filling and expanding the rows by hand."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pacbayes as pb
from pacbayes._data.errors import TableWarning
from pacbayes._data.splitting import row_keys
from support.commands import run, run_json
from support.frames import mixed, one_hot
from support.tables import use_small_pieces

X, y = mixed(blanks=True)
# `lift` had no blank in the rows that were fitted.
NEW = mixed(60, seed=1, blanks=True)[0].astype({"lift": "boolean"})
NEW.loc[::5, "lift"] = None
KEEP = {"incomplete": "keep"}


@pytest.mark.parametrize("make", [pb.BayesianRegressor, pb.MAPRegressor])
@pytest.mark.parametrize("weights", [None, np.arange(400) % 4])
def test_blanks_get_the_mean_and_an_indicator(make, weights):
    model, dense = make(**KEEP).fit(X, y, weights), one_hot(X, weights=weights)
    expected = make().fit(dense, y, weights)
    assert list(model.feature_names_) == list(dense)
    assert_allclose(model.coef_, expected.coef_, 1e-9)
    assert_allclose(model.predict(NEW), expected.predict(one_hot(NEW, X, weights)), 1e-10)


def test_the_logistic_model_fills_too(tmp_path):
    model = pb.BayesianLogisticClassifier(**KEEP).fit(X, y > 12)
    expected = pb.BayesianLogisticClassifier().fit(one_hot(X), y > 12)
    pb.save(model, tmp_path / "model")
    for each in (model, pb.load(tmp_path / "model")):
        assert_allclose(each.predict_proba(NEW), expected.predict_proba(one_hot(NEW, X)), 1e-7)
    with pytest.raises(ValueError, match="counts every row"):
        model.certify(X, y > 12)


def test_arrays_keep_blanks():
    cells = X[["size", "lift"]].to_numpy(float)
    model = pb.BayesianRegressor(**KEEP).fit(cells, y)
    assert (model.n_features_in_, hasattr(model, "feature_names_in_")) == (2, False)
    expected = pb.BayesianRegressor().fit(dense := one_hot(X[["size", "lift"]]), y)
    assert_allclose(model.predict(cells.tolist()), expected.predict(dense), 1e-10)


@pytest.mark.parametrize("n_levels", [3, 1_200])
def test_the_fill_is_exact_far_from_zero_and_beside_many_levels(n_levels):
    rng = np.random.default_rng(0)
    n = 3 * n_levels + 300
    size = np.where(rng.random(n) < 0.4, np.nan, 1e6 + rng.normal(size=n))
    rows = pd.DataFrame({"size": size, "same": size * 0 + 0.1, "town": np.arange(n) % n_levels})
    rows, target = rows.astype({"town": "category"}), rng.normal(size=n) + np.nan_to_num(size - 1e6)
    options = {"prior_variance": 1.0, "noise_variance": 1.0}
    model = pb.BayesianRegressor(**options, **KEEP).fit(rows, target)
    dense = one_hot(rows).assign(same=0.1)
    expected = pb.BayesianRegressor(**options).fit(dense, target)
    assert model.coef_[2] == 0
    assert_allclose(model.predict(rows), expected.predict(dense), atol=1e-7)


def test_streams_merges_files_and_dask_give_one_fit(tmp_path, monkeypatch):
    order = np.argsort(X.isna().sum(axis=1).to_numpy(), kind="stable")  # blanks come late
    rows, target = X.iloc[order].reset_index(drop=True), y[order]
    expected = pb.BayesianRegressor(**KEEP).fit(X, y).predict(NEW)
    parts = [(rows[start : start + 50], target[start : start + 50]) for start in range(0, 400, 50)]
    streamed = pb.BayesianRegressor(**KEEP)
    for part in parts:
        pb.save(streamed.partial_fit(*part), tmp_path / "model")
        streamed = pb.load(tmp_path / "model")
    summed = sum(pb.Statistics(**KEEP).update(*part) for part in parts)
    rows.assign(y=target).to_csv(tmp_path / "rows.csv", index=False)
    use_small_pieces(monkeypatch, 2000)
    for model in (
        streamed,
        pb.BayesianRegressor().fit_statistics(summed),
        pb.BayesianRegressor(**KEEP).fit(dd.from_pandas(rows, npartitions=8), target),
        pb.BayesianRegressor().fit(
            pb.read_table(tmp_path / "rows.csv", "y", categorical="floor", **KEEP)
        ),
        pb.BayesianRegressor(**KEEP).fit(
            pb.read_table(tmp_path / "rows.csv", "y", categorical="floor")
        ),
    ):
        assert_allclose(model.predict(NEW), expected, 1e-10)


@pytest.mark.parametrize(
    ("command", "make"),
    [("fit", pb.BayesianRegressor), ("select", pb.AveragingRegressor)],
)
def test_the_commands_keep_blanks_and_take_more_rows(command, make, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    is_complete = X.notna().all(axis=1)
    X.assign(y=y)[is_complete].to_csv("first.csv", index=False)
    X.assign(y=y)[~is_complete].to_csv("second.csv", index=False)
    NEW.to_csv("new.csv", index=False)
    run(
        command, "first.csv", "-t", "y", "--categorical", "floor", "--incomplete", "keep", "-o", "m"
    )
    found = run_json("update", "m", "second.csv")
    assert (found["rows"], found["rows_dropped"]) == (400, 0)
    assert found["fills"]["size"] == pytest.approx(X["size"].mean())
    expected = make(**KEEP).fit(X, y).predict(NEW)
    assert_allclose(run("predict", "m", "new.csv").column("prediction"), expected, 1e-9)
    assert_allclose(pb.load("m").predict(NEW), expected, 1e-9)


def test_a_missing_target_is_dropped_and_counted():
    target, has_target = np.where(np.arange(400) % 8, y, np.nan), np.arange(400) % 8 > 0
    options = {"loss": "tolerance", "tolerance": 2, "random_state": 0, **KEEP}
    expected = pb.CertifiedRegressor(**options).fit(X[has_target], y[has_target])
    for rows in (X, dd.from_pandas(X, npartitions=3)):
        with pytest.warns(TableWarning, match="dropped 50 of 400 rows whose target is missing"):
            model = pb.CertifiedRegressor(**options).fit(rows, target)
        assert_allclose(model.predict(NEW), expected.predict(NEW), 1e-9)
        assert "It covers only rows whose target is not missing." in model.certificate_.assumptions
    assert not any("covers only" in text for text in expected.certificate_.assumptions)
    with pytest.warns(TableWarning, match="dropped 50 of 400 rows; missing: 'y' in 50$"):
        assert pb.read_table(X.assign(y=target), "y", **KEEP).rows_dropped == 50
    with pytest.warns(TableWarning, match="dropped 50 of 400"):
        pb.CertifiedClassifier(**KEEP).fit(
            X, np.where(has_target, np.where(y > 12, "a", "b"), None)
        )


def test_the_defaults_name_the_option():
    with pytest.warns(TableWarning, match="dropped .* use `incomplete='keep'`"):
        table = pb.BayesianRegressor().fit(pb.read_table(X.assign(y=y), "y"))
    with pytest.warns(TableWarning, match="dropped .* use `incomplete='keep'`"):
        assert_allclose(pb.BayesianRegressor(incomplete="drop").fit(X, y).coef_, table.coef_, 1e-10)
    for model in (pb.BayesianRegressor(), pb.CertifiedRegressor(target_range=(-50, 50))):
        with pytest.raises(ValueError, match=r"column 'size'.*incomplete='keep'"):
            model.fit(X[["size"]], y)
    with pytest.raises(ValueError, match=r"the value is missing.*incomplete='keep'"):
        table.predict(NEW)
    with pytest.raises(ValueError, match="incomplete must be one of"):
        pb.BayesianRegressor(incomplete="fill").fit(X, y)


@pytest.mark.filterwarnings("ignore:column 'town' has a level")
@pytest.mark.usefixtures("keys_from_the_seed_alone")
@pytest.mark.parametrize("is_classifier", [False, True])
def test_a_certified_model_owes_nothing_to_the_counted_rows(is_classifier):
    """Not a fill, an indicator or a level. Hold-outs learn from at most 80% of the keys."""
    counted = row_keys(0, 0, 400) > 0.85
    changed = X.astype({"lift": "boolean"})
    changed.loc[counted, ["size", "town", "lift"]] = [1e4, "Looe", None]
    changed.loc[counted & (np.arange(400) % 2 == 0), "sold"] = None
    new = pd.concat([NEW, changed[counted]])

    def predictions(rows):
        if is_classifier:
            model = pb.CertifiedClassifier(random_state=0, **KEEP).fit(rows, y > 12)
            return model.decision_function(new)
        model = pb.CertifiedRegressor(loss="tolerance", tolerance=2, random_state=0, **KEEP)
        return model.fit(rows, y).predict(new)

    assert_allclose(predictions(changed), predictions(X), 1e-9)
    uncounted = X.assign(size=X["size"].mask(row_keys(0, 0, 400) < 0.05, 1e4))
    assert not np.allclose(predictions(uncounted), predictions(X))


@pytest.mark.usefixtures("keys_from_the_seed_alone")
def test_a_certificate_counts_what_predict_does(tmp_path):
    model = pb.CertifiedRegressor(loss="tolerance", tolerance=2, random_state=0, **KEEP).fit(X, y)
    counted = np.argsort(row_keys(0, 0, 400))[-model.certificate_.terms["n"] :]
    misses = np.abs(model.predict(X) - y)[counted] > 2
    assert model.certificate_.empirical_risk == pytest.approx(misses.mean())
    pb.save(model, tmp_path / "model")
    assert_array_equal(pb.load(tmp_path / "model").predict(NEW), model.predict(NEW))
