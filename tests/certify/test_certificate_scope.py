"""A certificate covers what it says it covers, at the edges where that is easy to get wrong."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression

import pacbayes as pb

pytestmark = pytest.mark.filterwarnings("ignore::pacbayes._data.errors.TableWarning")

RNG = np.random.default_rng(0)
X = RNG.normal(size=(400, 2))
Y = np.clip(X[:, 0] + RNG.normal(size=400), -5, 5)
FRAME = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": Y})
LABELLED = FRAME.assign(y=np.where(X[:, 0] > 0, "yes", "no"))


def table(frame, path, **options):
    frame.to_csv(path / "rows.csv", index=False)
    return pb.read_table(path / "rows.csv", **(options or {"target": "y"}))


def test_a_users_own_model_is_said_to_be_clipped():
    model = LinearRegression().fit(X[:100], Y[:100])
    monitor = pb.RiskMonitor(model, target_range=(-5, 5))
    monitor.update(X[100:], Y[100:])
    chosen = pb.certify_finite_class(predictions=X, y=Y, target_range=(-5, 5))
    for certificate in (monitor.certificate, chosen.certificate):
        assert "clipped to [-5, 5]" in str(certificate)
        assert any("between -5 and 5" in line for line in certificate.assumptions)


@pytest.mark.parametrize(
    "model",
    [
        pb.CertifiedRegressor(target_range=(-5, 5), predictor="gibbs", random_state=0),
        pb.CertifiedClassifier(predictor="gibbs", random_state=0),
    ],
)
def test_another_process_does_not_replay_the_draws(model):
    model.fit(X, (Y > 0).astype(float))
    twice = (
        "import pickle, sys; data = sys.stdin.buffer.read()\n"
        "first, second = (pickle.loads(data) for _ in range(2))\n"
        "X = [[i / 5000 - 1, 0] for i in range(10_000)]\n"
        "print((first.predict(X) != second.predict(X)).any())"
    )
    run = subprocess.run(
        [sys.executable, "-c", twice], input=pickle.dumps(model), capture_output=True, check=True
    )
    assert run.stdout.strip() == b"True"


def test_a_tables_labels_are_matched_to_the_models(tmp_path):
    model = LogisticRegression().fit(LABELLED[["a", "b"]], LABELLED["y"])
    for rows in (LABELLED, LABELLED[LABELLED["y"] == "yes"]):
        from_arrays = pb.certify_margin(model, rows[["a", "b"]], rows["y"])
        from_table = pb.certify_margin(model, table(rows, tmp_path))
        assert from_table.bound == pytest.approx(from_arrays.bound)
    with pytest.raises(ValueError, match="the table has the labels"):
        pb.certify_margin(model, table(LABELLED.replace("yes", "maybe"), tmp_path))
    on_codes = pb.BayesianLogisticClassifier().fit(table(LABELLED, tmp_path))
    with pytest.raises(ValueError, match="the table has the labels"):
        on_codes.certify(table(LABELLED[LABELLED["y"] == "yes"], tmp_path))


@pytest.mark.parametrize(
    ("frame", "model"),
    [(FRAME, pb.CertifiedRegressor(target_range=(-5, 5))), (LABELLED, pb.CertifiedClassifier())],
)
def test_dropped_rows_are_mentioned(frame, model, tmp_path):
    def mentions(rows):
        return "missing cell" in str(model.fit(table(rows, tmp_path)).certificate_.assumptions)

    assert mentions(frame.assign(a=frame["a"].mask(frame.index == 7)))
    assert not mentions(frame)


@pytest.mark.usefixtures("keys_from_the_seed_alone")
def test_a_new_level_does_not_move_the_split(tmp_path):
    rows = FRAME.assign(kind=["p", "q"] * 200)
    like = table(rows, tmp_path).encoding
    model = pb.CertifiedRegressor(target_range=(-5, 5), prior="data_free", random_state=0)
    counted = model.fit(table(rows, tmp_path, like=like)).certificate_.n_counted
    rows.loc[3, "kind"] = "r"
    assert model.fit(table(rows, tmp_path, like=like)).certificate_.n_counted == counted
