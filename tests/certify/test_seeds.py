"""A fixed seed is as safe as a fresh one and repeats a fit; draws are never replayed."""

import copy
import os
import pickle

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.preprocessing import OneHotEncoder

import pacbayes as pb
from pacbayes import _core
from support import certificate_simulation as regression
from support import classifier_simulation as classification

RNG = np.random.default_rng(0)
X = RNG.normal(size=(500, 3)).round(2)
Y = np.clip(X[:, 0] + RNG.normal(size=500), -5, 5).round(2)
LABELS = (Y > 0).astype(int)
RANGE = {"target_range": (-5, 5), "random_state": 0}


@pytest.mark.parametrize("seed", range(6))
def test_a_fixed_seed_is_safe_on_sorted_labels(seed):
    population = classification.populations()["sorted random labels, fixed seed"]
    results = classification.simulate(classification.certified, population._replace(seed=seed), 100)
    assert classification.failures(results) <= classification.allowed_failures(100)


def test_a_fixed_seed_is_safe_on_sorted_targets():
    setting, rng = regression.settings()["sorted rare values, fixed seed"], np.random.default_rng(0)
    for seed in range(12):
        fit = (setting._replace(seed=seed), "holdout", "tolerance", "fixed", rng)
        assert not regression.too_many(sum(regression.fit_is_false(*fit) for _ in range(40)), 40)


@pytest.mark.usefixtures("keys_from_the_seed_alone")
def test_the_study_notices_keys_that_ignore_the_rows():
    population = classification.populations()["sorted random labels, fixed seed"]
    results = classification.simulate(classification.certified, population, 100)
    assert classification.failures(results) > classification.allowed_failures(100)


@pytest.mark.parametrize(
    ("model", "y"),
    [(pb.CertifiedRegressor(**RANGE), Y), (pb.CertifiedClassifier(random_state=0), LABELS)],
)
def test_a_seed_repeats_a_fit_wherever_the_rows_are(model, y, tmp_path):
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    frame.assign(y=y)[:123].to_csv(tmp_path / "1.csv", index=False)
    frame.assign(y=y)[123:].to_csv(tmp_path / "2.csv", index=False)
    expected = model.fit(X, y).certificate_
    assert expected.seed == 0
    for rows in [
        (np.asfortranarray(X), y),
        (frame, y),
        (da.from_array(X, chunks=(77, 2)), da.from_array(y, chunks=200)),
        (pb.read_table(tmp_path / "*.csv", "y"),),
    ]:
        found = model.fit(*rows).certificate_
        assert found.n_counted == expected.n_counted
        assert found.bound == pytest.approx(expected.bound, rel=1e-9)


def test_the_digest_against_a_slow_one(instruction_set):
    def scramble(bits):
        bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % 2**64
        return bits ^ bits >> 31

    def state(position):
        return 0x9E3779B97F4A7C15 * (position + 1) % 2**64

    expected = 0
    for i, row in enumerate((np.column_stack([Y, X]) + 0.0).view(np.uint64).tolist()):
        cells = ((bits ^ bits >> 32) * (scramble(state(j)) | 1) for j, bits in enumerate(row))
        expected += scramble((state(7 + i) + sum(cells)) % 2**64)
    assert _core.splitting.digest_rows(X, Y, 7, 2) == expected % 2**64


@pytest.mark.parametrize("library", [pd, pl])
def test_text_that_only_a_transformer_reads_moves_the_split(library):
    features = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["kind"]))
    model = pb.CertifiedRegressor(features=features, **RANGE)
    counted = {
        model.fit(library.DataFrame({"kind": kinds.tolist()}), Y).certificate_.n_counted
        for kinds in np.random.default_rng(0).choice(["a", "b"], (5, 500))
    }
    assert len(counted) > 1


def test_a_seeded_forest_on_sorted_rows_is_warned_of():
    order = np.argsort(LABELS)
    forest = RandomForestClassifier(5, random_state=0).fit(X[order], LABELS[order])
    with pytest.warns(UserWarning, match="sorted by y"):
        pb.certify_ensemble(forest, X[order], LABELS[order])


def gibbs_predictors():
    voters = pb.certify_finite_class(np.tile(LABELS[:, None], 3), method="gibbs", random_state=0)
    return [
        pb.CertifiedRegressor(predictor="gibbs", **RANGE).fit(X, Y),
        pb.CertifiedClassifier(predictor="gibbs", random_state=0).fit(X, LABELS),
        pb.RiskMonitor(predictor="gibbs", **RANGE).update(X, Y),
        voters,
    ]


NEW = np.random.default_rng(1).normal(size=(5000, 3))


def loaded(model, path):
    pb.save(model, path / "model")
    return pb.load(path / "model")


def test_copies_draw_afresh(tmp_path):
    for model in gibbs_predictors():
        for original in (model, loaded(model, tmp_path)):
            data = pickle.dumps(original)
            assert (pickle.loads(data).predict(NEW) != pickle.loads(data).predict(NEW)).any()
            assert (copy.deepcopy(original).predict(NEW) != original.predict(NEW)).any()


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_draws_afresh(tmp_path):
    for model in gibbs_predictors():
        if (child := os.fork()) == 0:
            try:
                np.save(tmp_path / "child.npy", model.predict(NEW))
            finally:
                os._exit(0)
        os.waitpid(child, 0)
        assert (np.load(tmp_path / "child.npy") != model.predict(NEW)).any()
        (tmp_path / "child.npy").unlink()
