"""The column of probabilities that `pacbayes predict` writes for each class."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pacbayes as pb
from support.commands import houses, run, written

TWO, THREE = ["=1+1", "^.*$"], ["-a", 'b,"c"', "note"]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def banded(labels):
    frame = houses()
    frame["band"] = np.array(labels)[np.digitize(frame.pop("price"), [280, 340][: len(labels) - 1])]
    return frame


@pytest.mark.parametrize(
    ("line", "labels"),
    [
        ("fit", TWO),
        ("fit --formula band~size", TWO),
        ("fit --formula band~size", THREE),
        ("certify --seed 0", TWO),
        ("certify --seed 0", THREE),
        ("certify --seed 0 --formula band~size", THREE),
    ],
)
def test_each_class_has_its_column(line, labels):
    command, *options = line.split()
    frame = banded(labels)
    run(command, written(frame, "bands.csv"), "-t", "band", *options, "-o", "a.model")
    found = run("predict", "a.model", "bands.csv")
    names = [f"probability_{label}" for label in labels]
    assert list(found.records[0])[-len(labels) - 1 :] == ["note", *names]
    table = np.column_stack([found.column(name) for name in names])
    assert_allclose(table, pb.load("a.model").predict_proba("bands.csv"), rtol=1e-12)
    assert np.mean(np.array(labels)[table.argmax(axis=1)] == frame.band) > 0.7
    assert ("not their probabilities" in found.err) == (command == "certify")


@pytest.mark.parametrize("labels", [[False, True], [3, 10], [0.0, 1.0], ["no", "yes"]])
def test_a_class_is_spelled_as_it_is_predicted(labels):
    frame = banded(labels)
    pb.save(pb.BayesianLogisticClassifier().fit(frame[["size"]], frame.band), "a.model")
    for row in run("predict", "a.model", written(frame[:30], "bands.csv")).records:
        assert row[f"probability_{row['prediction']}"] == row["probability"]


def test_a_kept_column_gives_way_and_an_incomplete_row_is_empty():
    frame = banded(["no", "yes"])
    run("fit", written(frame, "bands.csv"), "-t", "band", "-o", "a.model")
    new = frame[:2].assign(probability_yes="mine", size=[np.nan, 100])
    first, second = run(
        "predict", "a.model", written(new, "new.csv"), "--keep", "probability_yes"
    ).records
    assert (first["probability_yes (input)"], first["probability_yes"]) == ("mine", "")
    assert float(second["probability_no"]) + float(second["probability_yes"]) == pytest.approx(1)


def test_a_drawn_classifier_has_no_probabilities():
    path = written(banded(["no", "yes"]), "bands.csv")
    run("certify", path, "-t", "band", "--predictor", "gibbs", "-o", "a.model")
    assert list(run("predict", "a.model", path).records[0]) == ["prediction", "note"]
