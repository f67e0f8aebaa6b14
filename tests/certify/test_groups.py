"""Rows of one group are one draw: they stay on one side of the split, and are scored together."""

import json
import warnings

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_validate
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline

import pacbayes as pb
from pacbayes._core.splitting import row_keys
from pacbayes._data.groups import hash_labels
from support.certificate_simulation import too_many
from support.commands import run

MISSES = {"loss": "tolerance", "tolerance": 1.0}
RANGE = {"target_range": (-5, 5)}


def panel(n_groups, rng):
    """People with their own level, which their features give away. The later have more rows."""
    sizes = rng.integers(1, 8, n_groups)
    person = np.repeat(np.arange(n_groups), sizes)
    X = rng.normal(size=(n_groups, 2))[person] + 0.01 * rng.normal(size=(len(person), 2))
    level = rng.normal(size=n_groups) + (sizes - 4) / 4
    y = np.clip(X[:, 0] + level[person] + 0.2 * rng.normal(size=len(person)), -5, 5)
    return X, y, person


NEW_X, NEW_Y, NEW_PERSON = panel(1500, np.random.default_rng(1))
X, Y, PERSON = panel(300, np.random.default_rng(0))


def mean_over_groups(losses, person):
    group = np.unique_inverse(person).inverse_indices
    return np.bincount(group, losses) / np.bincount(group)


def is_false(model):
    certificate, errors = model.certificate_, model.predict(NEW_X) - NEW_Y
    if certificate.loss == "interval":
        lower, upper = model.predict_interval(NEW_X)
        losses = (lower > NEW_Y) | (upper < NEW_Y)
    else:
        losses = errors**2 if certificate.tolerance is None else abs(errors) > certificate.tolerance
    return mean_over_groups(losses, NEW_PERSON).mean() > certificate.bound


def failures(options, trials, grouped=True):
    rng, count = np.random.default_rng(0), 0
    for _ in range(trials):
        X, y, person = panel(150, rng)
        model = pb.CertifiedRegressor(random_state=0, n_threads=1, **options)
        count += is_false(model.fit(X, y, groups=person if grouped else None))
    return count


@pytest.mark.parametrize(
    "options",
    [
        RANGE,
        MISSES,
        {"loss": "tolerance", "miss_rate": 0.5},
        {"loss": "interval", "miss_rate": 0.5},
        MISSES | {"predictor": "gibbs"},
        MISSES | {"method": "pac_bayes"},
        RANGE | {"prior": "data_free"},
    ],
    ids=str,
)
def test_the_bound_holds_on_new_groups(options):
    assert not too_many(failures(options, 30), 30)


@pytest.mark.parametrize("options", [MISSES, {"loss": "tolerance", "miss_rate": 0.5}], ids=str)
def test_the_study_notices_less_confidence(options):
    assert too_many(failures(options | {"delta": 0.95}, 60), 60)


def test_the_study_notices_groups_that_are_not_declared():
    options = MISSES | {"estimator": KNeighborsRegressor(1)}
    assert not too_many(failures(options, 15), 15)
    assert failures(options, 15, grouped=False) == 15


@pytest.mark.usefixtures("keys_from_the_seed_alone")
def test_against_a_slow_version():
    model = pb.CertifiedRegressor(estimator=KNeighborsRegressor(3), random_state=4, **MISSES)
    certificate = model.fit(X, Y, groups=pd.Series(PERSON, name="person")).certificate_
    counted = row_keys(4, hash_labels(PERSON.tolist())) >= 0.7
    assert model.estimators_[0].n_samples_fit_ == np.count_nonzero(~counted)
    losses = mean_over_groups((abs(model.predict(X) - Y) > 1)[counted], PERSON[counted])
    assert (certificate.n_counted, certificate.n_samples) == (len(losses), len(Y))
    assert certificate.empirical_risk == pytest.approx(losses.mean())
    terms = certificate.terms
    assert terms["log_product"] == pytest.approx(np.log1p(-terms["bet"] * losses).sum())
    assert f"from {len(losses)} groups" in str(certificate)
    assert "a new 'person'" in str(certificate)


@pytest.mark.usefixtures("keys_from_the_seed_alone")
@pytest.mark.parametrize("options", [MISSES, RANGE | {"method": "holdout"}], ids=str)
def test_the_sizes_of_counted_groups_move_nothing(options):
    first = pb.CertifiedRegressor(random_state=4, **options).fit(X, Y, groups=PERSON)
    last = row_keys(4, hash_labels(PERSON.tolist())).argmax()
    rows = np.r_[np.arange(len(Y)), np.full(30_000, last)]
    second = pb.CertifiedRegressor(random_state=4, **options).fit(X[rows], Y[rows], PERSON[rows])
    assert second.certificate_.n_counted == first.certificate_.n_counted
    np.testing.assert_allclose(second.coef_, first.coef_, rtol=1e-9)


def test_arrays_files_dask_and_the_command_agree(tmp_path):
    frame = pd.DataFrame({"a": X[:, 0], "who": PERSON, "b": X[:, 1], "y": Y})
    frame[:500].to_csv(tmp_path / "1.csv", index=False)
    frame[500:].to_csv(tmp_path / "2.csv", index=False)
    frame.to_parquet(tmp_path / "all.parquet")
    model = pb.CertifiedRegressor(random_state=0, **RANGE)
    expected = model.fit(X, Y, groups=PERSON).certificate_
    for rows in [
        (X, Y, PERSON.astype(float)),
        (X, Y, pl.Series(PERSON.astype(str))),
        (da.from_array(X, chunks=(100, 2)), Y, da.from_array(PERSON, chunks=77)),
        (pb.read_table(tmp_path / "*.csv", "y", groups="who"),),
        (pb.read_table(tmp_path / "all.parquet", "y", groups="who", drop="who"),),
    ]:
        assert model.fit(*rows).certificate_.bound == pytest.approx(expected.bound, rel=1e-9)
    line = "-t y --groups who --target-range -5 5 --seed 0 --json -o"
    done = run("certify", tmp_path / "all.parquet", *line.split(), tmp_path / "model")
    assert json.loads(done.out)["certificate"]["bound"] == pytest.approx(expected.bound, rel=1e-9)
    loaded = pb.load(tmp_path / "model")
    assert loaded.certificate_.group_column == "who"
    np.testing.assert_allclose(loaded.predict(frame[["a", "b"]]), model.predict(X))


@pytest.mark.parametrize("options", [{}, {"predictor": "gibbs"}, {"prior": "data_free"}], ids=str)
def test_classifiers_count_groups(options):
    model = pb.CertifiedClassifier(random_state=0, **options).fit(X, Y > 0, groups=PERSON)
    risk = mean_over_groups(model.predict(NEW_X) != (NEW_Y > 0), NEW_PERSON).mean()
    assert model.certificate_.n_counted <= 300
    assert risk < model.certificate_.bound < 0.5


def test_classifiers_fitted_elsewhere_count_groups():
    labels = Y > 0
    ours, theirs = (
        pb.BayesianLogisticClassifier().fit(X, labels),
        LogisticRegression().fit(X, labels),
    )
    for model, certificate in [
        (ours, ours.certify(X, labels, groups=PERSON)),
        (theirs, pb.certify_margin(theirs, X, labels, groups=PERSON)),
    ]:
        assert (certificate.unit, certificate.n_counted) == ("group", 300)
        expected = mean_over_groups(model.predict(X) != labels, PERSON).mean()
        assert certificate.empirical_risk == pytest.approx(expected)


@pytest.mark.parametrize("target_range", [None, (-5, 5)])
def test_a_finite_class_counts_groups(target_range):
    y, guesses = (Y, X) if target_range else (Y > 0, X > 0)
    options = {"predictions": guesses, "y": y, "target_range": target_range, "groups": PERSON}
    found = pb.certify_finite_class(**options)
    expected = mean_over_groups((1.0 * guesses[:, 0] - y) ** 2, PERSON).mean()
    assert (found.best, found.certificate.n_counted) == (0, 300)
    assert found.certificate.empirical_risk == pytest.approx(expected)
    with pytest.raises(ValueError, match="tandem"):
        pb.certify_finite_class(**options, method="tandem")


def test_groups_are_refused_where_no_proof_covers_them():
    with pytest.raises(ValueError, match="bags are drawn by row"):
        pb.certify_ensemble(None, X, Y > 0, groups=PERSON)
    with pytest.raises(ValueError, match="known to be whole"):
        pb.RiskMonitor(**RANGE).update(X, Y, groups=PERSON)


def test_groups_are_routed_unasked():
    model = pb.CertifiedRegressor(random_state=0, **RANGE)
    with sklearn.config_context(enable_metadata_routing=True):
        assert make_pipeline(model).fit(X, Y, groups=PERSON)[-1].certificate_.unit == "group"
        options = {"cv": GroupKFold(2), "params": {"groups": PERSON}, "return_estimator": True}
        for fitted in cross_validate(model, X, Y, **options)["estimator"]:
            assert fitted.certificate_.n_counted < 150


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        (PERSON[:-1], "must have .* rows"),
        (0 * PERSON, "only one group"),
        (np.where(np.arange(len(Y)) == 7, np.nan, PERSON), "row 7: the label is missing"),
        ("person", "a label for each row"),
    ],
)
def test_bad_groups(groups, message):
    with pytest.raises(ValueError, match=message):
        pb.CertifiedRegressor(**RANGE).fit(X, Y, groups=groups)


@pytest.mark.parametrize("name", ["customer_id", "nr", "PatientID", "odd"])
def test_an_id_that_repeats_is_noted(name, tmp_path):
    frame = pd.DataFrame({name: PERSON, "a": X[:, 0], "rooms_no_x": PERSON % 5})
    model = pb.CertifiedRegressor(**RANGE)
    frame.assign(y=Y).to_csv(tmp_path / "rows.csv", index=False)
    for rows in [(frame, Y), (pb.read_table(tmp_path / "rows.csv", "y", drop=name),)]:
        with pytest.warns(UserWarning, match=f"values of '{name}' repeat.*`groups`"):
            assert len(model.fit(*rows).certificate_.notes) == 1
    done = run("certify", tmp_path / "rows.csv", "-t", "y", "--tolerance", "1")
    assert " ".join((done.out + done.err).split()).count("that column as --groups") == 1
    with warnings.catch_warnings(action="error"):
        assert model.fit(frame, Y, groups=PERSON).certificate_.notes == ()
        assert model.fit(frame.assign(**{name: range(len(Y))}), Y).certificate_.notes == ()


def test_dates_are_noted(tmp_path):
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(PERSON, "D")
    pd.DataFrame({"day": days, "a": X[:, 0], "y": Y}).to_csv(tmp_path / "rows.csv", index=False)
    with pytest.warns(UserWarning, match="dates in 'day'"):
        pb.CertifiedRegressor(**RANGE).fit(pb.read_table(tmp_path / "rows.csv", "y"))


def test_a_group_stays_whole_under_any_spelling():
    spellings = (int, float, str, "{}.0".format)
    mixed = np.array([spellings[row % 4](g) for row, g in enumerate(PERSON.tolist())], object)
    assert pb.certify(Y, X[:, 0], groups=mixed, **MISSES).n_counted == 300
    model = pb.CertifiedRegressor(random_state=0, **MISSES)
    expected = model.fit(X, Y, groups=PERSON).certificate_
    assert model.fit(X, Y, groups=mixed).certificate_ == expected


@pytest.mark.parametrize("incomplete", ["drop", "keep"])
def test_groups_follow_their_rows_when_others_are_dropped(incomplete):
    frame, blank = pd.DataFrame(X, columns=["a", "b"]), np.arange(len(Y)) % 7 == 0
    model = pb.CertifiedRegressor(random_state=0, incomplete=incomplete, **MISSES)
    expected = model.fit(frame[~blank], Y[~blank], groups=PERSON[~blank]).predict(frame)
    with pytest.warns(UserWarning, match="dropped"):
        model.fit(frame, np.where(blank, np.nan, Y), groups=PERSON)
    np.testing.assert_array_equal(model.predict(frame), expected)


def test_recall_by_groups_is_not_called_the_pooled_recall():
    statement = str(pb.certify(Y > 0, X[:, 0] > 0, "recall", groups=PERSON))
    assert "averaged over the groups" in statement
    assert "has seen no row of these groups" in statement


def test_numbers_with_units_do_not_look_like_ids():
    sizes = np.random.default_rng(0).integers(20, 200, 1000)
    frame = pd.DataFrame({"area": [f"{size} m²" for size in sizes], "y": sizes % 7})
    model = pb.CertifiedRegressor(target_range=(0, 6), random_state=0)
    assert model.fit(pb.read_table(frame, "y")).certificate_.notes == ()
    with pytest.warns(UserWarning, match="repeat like ids"):
        model.fit(pb.read_table(frame, "y", categorical="area"))
