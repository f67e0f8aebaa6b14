"""`pacbayes evaluate`."""

from pathlib import Path

import numpy as np
import pytest

import pacbayes as pb
from compatibility.samples import ALL_COLUMNS
from support.commands import error_of, houses, run, run_json, run_process, sales, written

SAVED = sorted((Path(__file__).parents[1] / "compatibility/formats").glob("*/command-*.model"))


@pytest.fixture
def fitted(tmp_path):
    run("fit", written(houses(), tmp_path / "old.csv"), "-t", "price", "-o", tmp_path / "a.model")
    return tmp_path / "a.model"


def test_it_prints_what_python_gives(fitted, tmp_path):
    frame = houses(200, 1).assign(shop=np.resize(["10", "9", " 9", ""], 200))
    new = written(frame, tmp_path / "new.csv")
    found = run_json("evaluate", fitted, new, "--by", "shop", "--level", 0.5)
    assert found == pb.evaluate(pb.load(fitted), new, by="shop", level=0.5).to_dict()
    errors = pb.load(fitted).predict(frame) - frame.price
    assert found["rmse"] == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert 0.4 < found["coverage"] < 0.6
    assert {k: v["rows"] for k, v in found["segments"].items()} == {
        "9": 100,
        "10": 50,
        "(blank)": 50,
    }
    assert f"{found['log_loss']:.6g}" in run("evaluate", fitted, new).out


def test_other_spellings_a_pipe_and_weights(fitted, tmp_path):
    frame = houses(100, 1).assign(n=np.resize([1, 3], 100))
    copies = written(frame.loc[frame.index.repeat(frame.n)], tmp_path / "new.csv")
    text = frame.rename(columns={"price": "paid"}).to_csv(sep=";", decimal=",", index=False)
    options = ("-t", "paid", "--weights", "n", "--missing", "gap")
    outcome = run_process("evaluate", fitted, "-", *options, input=text + "50;east;3;gap;1\n")
    assert f"{run_json('evaluate', fitted, copies)['rmse']:.6g}" in outcome.stdout
    assert "note: left out 1 row with no target" in outcome.stderr


def test_classes_keep_their_labels(tmp_path):
    data, model = written(sales(), tmp_path / "a.csv"), tmp_path / "a.model"
    for command in (["fit"], ["fit", "--additive"], ["certify"]):
        run(*command, data, "-t", "dear", "-o", model)
        found = run_json("evaluate", model, data, "--by", "dear")
        right = pb.load(model).predict(data) == sales().dear
        assert (found["classes"], found["accuracy"]) == (["no", "yes"], right.mean())
        assert found["recall"]["yes"] == found["segments"]["yes"]["accuracy"]


@pytest.mark.filterwarnings("ignore:.*decimal points")
@pytest.mark.parametrize("path", SAVED, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_every_model_that_a_command_has_saved(path, tmp_path):
    model, data = pb.load(path), written(ALL_COLUMNS, tmp_path / "a.csv")
    found, y = run_json("evaluate", path, data), ALL_COLUMNS[model.encoding.target_names[0]]
    if model.encoding.classes:
        assert found["accuracy"] == np.mean(model.predict(data) == y)
    else:
        assert found["mae"] == pytest.approx(np.abs(model.predict(data) - y).mean())


def test_a_model_saved_from_python_needs_its_target_named(tmp_path):
    frame, path = houses(), tmp_path / "a.model"
    data = written(frame, tmp_path / "a.csv")
    for columns in (["size", "age"], ["size", "region"]):
        pb.save(model := pb.BayesianRegressor().fit(frame[columns], frame.price), path)
        assert "--target" in error_of("evaluate", path, data)
        found = run_json("evaluate", path, data, "-t", "price")
        assert found["r2"] == pytest.approx(model.score(frame[columns], frame.price))


def test_mistakes(fitted, tmp_path):
    new = tmp_path / "new.csv"
    assert "no rows" in error_of("evaluate", fitted, written(houses()[:0], new))
    new.write_text("")
    assert "new.csv" in error_of("evaluate", fitted, new)
    assert "no column 'price'" in error_of("evaluate", fitted, written(sales(), new))
    assert "for --by" in error_of("evaluate", fitted, written(houses(), new), "--by", "shop")
    assert "A model belongs here" in error_of("evaluate", new, fitted)
    assert "overwrite" in error_of("evaluate", fitted, new, "--report", fitted, code=2)
    assert "--leave-one-out needs" in error_of(
        "evaluate", fitted, written(houses(seed=1), new), "--leave-one-out"
    )
