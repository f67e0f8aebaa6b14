import json
import os
import pickle
import signal
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import NotFittedError
from sklearn.preprocessing import StandardScaler

import pacbayes as pb
from compatibility.observing import answers
from compatibility.samples import FORMATS, RANGE, ROWS, SAVED, X, Y, from_command
from pacbayes._base import archive
from pacbayes._saving.kinds import HOMES
from support.commands import error_of, houses, one_hot, run, sales, written

KEPT = sorted(FORMATS.glob("v*/*.model"))


def assert_same_answers(found, expected, tolerance):
    assert found.keys() == expected.keys()
    for key, values in expected.items():
        assert found[key] == (values if key == "labels" else pytest.approx(values, rel=tolerance))


@pytest.mark.parametrize("name", SAVED)
def test_a_model_comes_back_the_same(tmp_path, name):
    model = SAVED[name]()
    pb.save(model, tmp_path / "model")
    for copy in (pb.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert type(copy) is type(model)
        assert_same_answers(answers(copy), answers(model), 1e-12)


@pytest.mark.parametrize("path", KEPT, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_files_of_every_version_still_give_their_answers(path):
    expected = json.loads((path.parent / "answers.json").read_text())[path.stem]
    assert_same_answers(answers(pb.load(path)), expected, 1e-6)


def test_every_kind_has_a_sample_of_this_version():
    paths = list((FORMATS / f"v{archive.FORMAT_VERSION}").glob("*.model"))
    assert {path.stem for path in paths} == set(SAVED)
    assert {archive.read(path, lambda kind, _: kind) for path in paths} == set(HOMES)


def test_a_commands_model_reads_frames_and_files(tmp_path):
    model = from_command("fit")
    expected = pb.BayesianRegressor().fit(one_hot(ROWS), ROWS.price)
    new = houses(10, 3)
    assert_allclose(model.coef_, expected.coef_, rtol=1e-9)
    assert_allclose(model.estimator.predict(one_hot(new)), expected.predict(one_hot(new)))
    for data in (new.iloc[:, ::-1], written(new, tmp_path / "new.csv")):
        assert_allclose(model.predict(data), expected.predict(one_hot(new)))
    assert "region=north" in model._repr_html_()
    with pytest.warns(UserWarning, match="'region' has a level that the model never saw in 10"):
        model.predict(new.assign(region="moon"))
    with pytest.raises(ValueError, match="'age'"):
        model.predict(new.assign(age=np.nan))
    with pytest.raises(ValueError, match="no probabilities"):
        model.predict_proba(new)


def test_an_estimator_is_saved_with_its_tables_encoding(tmp_path):
    table = pb.read_table(sales(), "dear")
    estimator = pb.BayesianLogisticClassifier().fit(table)
    pb.save(estimator, tmp_path / "model", encoding=table.encoding)
    model = pb.load(tmp_path / "model")
    probabilities = estimator.predict_proba(one_hot(sales()))
    assert_allclose(model.predict_proba(sales()), probabilities)
    assert list(model.predict(sales())) == list(np.where(probabilities[:, 1] > 0.5, "yes", "no"))
    assert "Positive coefficients favour 'yes'" in run("show", tmp_path / "model").out
    with pytest.raises(ValueError, match="no intervals"):
        model.predict_interval(sales())


class Mine(pb.BayesianRegressor):
    pass


@pytest.mark.parametrize(
    ("make", "with_encoding", "error", "message"),
    [
        (
            lambda: pb.CertifiedRegressor(**RANGE, features=StandardScaler()).fit(X, Y),
            False,
            Exception,
            "pickle",
        ),
        (lambda: Mine().fit(X, Y), False, TypeError, "pickle"),
        (lambda: "a.model", False, TypeError, "model first"),
        (lambda: pb.BayesianRegressor(), False, NotFittedError, "not fitted"),
        (lambda: pb.MAPRegressor(), True, NotFittedError, "not fitted"),
        (
            lambda: pb.BayesianRegressor().fit(X, Y),
            True,
            ValueError,
            "4 columns and its encoding 5",
        ),
        (
            lambda: pb.BayesianRegressor().fit(one_hot(ROWS).iloc[:, ::-1], Y),
            True,
            ValueError,
            "named",
        ),
        (lambda: pb.Statistics().update(X, Y), True, ValueError, "applies to estimators"),
    ],
)
def test_what_cannot_be_saved_says_why_and_leaves_the_file(
    tmp_path, make, with_encoding, error, message
):
    (tmp_path / "model").write_bytes(b"old")
    encoding = pb.read_table(ROWS, "price").encoding if with_encoding else None
    model = make()
    with pytest.raises(error, match=message):
        pb.save(model, tmp_path / "model", encoding=encoding)
    assert (os.listdir(tmp_path), (tmp_path / "model").read_bytes()) == (["model"], b"old")


def test_a_kind_from_the_future_asks_for_an_upgrade(tmp_path):
    archive.write(tmp_path / "model", "os.system", {})
    assert "upgrade pacbayes" in error_of("show", tmp_path / "model")


# Past the limit on file size, the kernel kills the writer, or fails the write as a full disk does.
WRITE_PAST_THE_LIMIT = """
import resource, signal, sys
from pacbayes._cli import main
signal.signal(signal.SIGXFSZ, signal.{action})
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300))
sys.exit(main(sys.argv[1:]))
"""
SIGNAL_BEFORE_THE_RENAME = """
import os, signal, sys
from pacbayes._cli import main
os.fsync = lambda _: signal.raise_signal(signal.{name})
sys.exit(main(sys.argv[1:]))
"""


@pytest.mark.parametrize(
    ("script", "code", "leaves_draft"),
    [
        (WRITE_PAST_THE_LIMIT.format(action="SIG_IGN"), 1, False),
        (WRITE_PAST_THE_LIMIT.format(action="SIG_DFL"), -signal.SIGXFSZ, True),
        (SIGNAL_BEFORE_THE_RENAME.format(name="SIGKILL"), -signal.SIGKILL, True),
        (SIGNAL_BEFORE_THE_RENAME.format(name="SIGTERM"), 128 + signal.SIGTERM, False),
    ],
    ids=["no space", "killed midway", "killed at the end", "terminated"],
)
def test_a_save_that_is_cut_short_leaves_the_old_model(tmp_path, script, code, leaves_draft):
    data, model = written(ROWS, tmp_path / "rows.csv"), tmp_path / "model"
    run("fit", data, "-t", "price", "-o", model)
    before = model.read_bytes()
    command = [sys.executable, "-B", "-c", script, "update", model, data]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (code, "")
    assert done.stderr == (f"pacbayes: error: {model}: File too large\n" if code == 1 else "")
    assert model.read_bytes() == before
    assert len(list(tmp_path.glob("*.part"))) == leaves_draft


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
@pytest.mark.parametrize("flag", ["--output", "--report"])
def test_a_full_device_is_a_plain_error(tmp_path, flag):
    error = error_of("fit", written(ROWS, tmp_path / "rows.csv"), "-t", "price", flag, "/dev/full")
    assert "No space left on device" in error
