"""Whole commands on large CSV files, start-up included, against their rivals."""

import json
import os
import resource
import subprocess
import sys
import time

import numpy as np
import polars as pl
import pytest

from table import Rival
from timing import Seconds

N_FEATURES = 20
BLOCK_ROWS = 100_000  # about 20 MB

POLARS = "import sys, polars; print(polars.scan_csv(sys.argv[1]).sum().collect(engine='streaming'))"
PANDAS = """
import sys, pandas
from sklearn.linear_model import BayesianRidge
frame = pandas.read_csv(sys.argv[1])
BayesianRidge().fit(frame.drop(columns="y"), frame["y"])
"""


def write_csv(path, n_blocks, *, untidy=False, classes=False):
    """Repeat one block of rows. An untidy one has a text column and 1% empty cells in two."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(BLOCK_ROWS, N_FEATURES))
    block = pl.DataFrame(X).with_columns(y=X.sum(axis=1) + rng.normal(size=BLOCK_ROWS))
    if classes:
        is_high = 0.3 * X.sum(axis=1) + rng.logistic(size=BLOCK_ROWS) > 0
        block = block.with_columns(y=np.where(is_high, "yes", "no"))
    if untidy:
        block = block.with_columns(shop=rng.choice([f"shop {i}" for i in range(12)], BLOCK_ROWS))
        for name in ("column_3", "shop"):
            present = pl.Series(rng.random(BLOCK_ROWS) > 0.01)
            block = block.with_columns(pl.when(present).then(name))
    header, rows = block.write_csv(float_precision=6).encode().split(b"\n", 1)
    with path.open("wb") as file:
        file.writelines([header, b"\n", *[rows] * n_blocks])
    return path


@pytest.fixture
def path(tmp_path):
    yield tmp_path / "rows.csv"
    (tmp_path / "rows.csv").unlink(missing_ok=True)


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], check=True, capture_output=True).stdout


def fit_arguments(path):
    return ["-m", "pacbayes", "fit", str(path), "--target", "y", "--json"]


def test_clean_csv(race, path):
    write_csv(path, 50)
    race(
        "Command fit, 1 GB of CSV",
        lambda: python(*fit_arguments(path)),
        Rival("polars' scan and sum", lambda: python("-c", POLARS, path), 1 / 1.5),
        Rival("pandas and BayesianRidge", lambda: python("-c", PANDAS, path), 3),
        rounds=2,
    )


CERTIFY = ("--target", "y", "--target-range", "-40", "40")


@pytest.mark.parametrize(("name", "most"), [("certify", 1.7), ("predict", 1.7), ("logistic", 2.5)])
def test_commands_against_a_fit_of_one_pass(race, path, tmp_path, name, most):
    """On 1 GB, in processor time, user and system."""
    write_csv(path, 50)
    model, other = tmp_path / "rows.model", tmp_path / "other.csv"
    if name == "predict":
        python(*fit_arguments(path), "--output", model)
    if name == "logistic":
        write_csv(other, 50, classes=True)
    command = {
        "certify": ["-m", "pacbayes", "certify", path, *CERTIFY],
        "predict": ["-m", "pacbayes", "predict", model, path, "--output", other],
        "logistic": fit_arguments(other),
    }[name]
    plain = Rival("our fit", lambda: processor_seconds(fit_arguments(path)), 1 / most, drawn=False)
    work = f"Command {name.replace('logistic', 'fit, logistic')}, processor time"
    try:
        race(work, lambda: processor_seconds(command), plain, rounds=2)
    finally:
        other.unlink(missing_ok=True)


def processor_seconds(arguments):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    python(*arguments)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return Seconds(after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)


def measured(path, arguments):
    """The command's JSON, its seconds and its peak in megabytes. Its input is the file, piped."""
    # A child's peak memory starts from its parent's, so a small process stands between.
    launcher = (
        "import resource, subprocess, sys; "
        "cat = subprocess.Popen(['cat', sys.argv[1]], stdout=subprocess.PIPE); "
        "subprocess.run(sys.argv[2:], stdin=cat.stdout, check=True); cat.kill(); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    start = time.perf_counter()
    *output, peak = python("-c", launcher, path, sys.executable, *arguments).splitlines()
    seconds = time.perf_counter() - start
    megabytes = int(peak) / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    print(
        f"\n{os.path.getsize(path) / 1e9:.2f} GB: {seconds:.1f} s, {megabytes:.0f} MB at the peak"
    )
    return json.loads(b"".join(output)), seconds, megabytes


def seconds_and_megabytes(path):
    result, seconds, megabytes = measured(path, fit_arguments(path))
    assert result["coefficients"]["column_0"] == pytest.approx(1, abs=0.02)
    assert result["rows_dropped"] > 0
    return seconds, megabytes


def test_ten_times_the_rows_take_no_more_memory(path):
    small_time, small_peak = seconds_and_megabytes(write_csv(path, 11, untidy=True))
    large_time, large_peak = seconds_and_megabytes(write_csv(path, 110, untidy=True))
    assert os.path.getsize(path) >= 2 << 30
    assert large_peak < min(500, 1.15 * small_peak)
    assert large_time < 11 * small_time


@pytest.mark.parametrize("command", ["certify", "logistic"])
def test_several_passes_over_a_longer_pipe_take_no_more_memory(path, command):
    """The logistic model's sample grows with the rows, up to 16 MB here, and is copied once."""
    is_logistic = command == "logistic"
    certify = ["-m", "pacbayes", "certify", "-", *CERTIFY, "--json"]
    arguments = fit_arguments("-") if is_logistic else certify
    (few, _, small_peak), (many, _, large_peak) = (
        measured(write_csv(path, n_blocks, untidy=True, classes=is_logistic), arguments)
        for n_blocks in (10, 50)
    )
    assert many["rows_dropped"] == 5 * few["rows_dropped"] > 0
    assert large_peak < min(500, 1.15 * small_peak)
