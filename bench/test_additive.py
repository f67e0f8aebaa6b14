"""The default additive models against LightGBM, explainable boosting and mgcv's bam."""

import shutil
import subprocess
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.model_selection import train_test_split

import pacbayes as pb
from table import Rival
from timing import Seconds, turn
from workloads import with_categories

TABLES = Path(__file__).resolve().parents[2] / "shared" / "data" / "tables"
REGRESSION = ["diamonds", "ames", "computers", "hotels", "texas", "wages", "loans"]
SEEDS = range(3)
needs_tables = pytest.mark.skipif(not TABLES.is_dir(), reason="needs the public tables")
# It prints the seconds of the fit alone.
BAM = """
suppressMessages(library(mgcv))
rows <- read.csv(commandArgs(TRUE)[1], colClasses = rep(c("numeric", "factor", "numeric"), c(8, 3, 1)))
terms <- c(sprintf("s(x%d)", 0:7), sprintf("s(x%d, bs = 're')", 8:10))
cat(system.time(bam(reformulate(terms, "y"), data = rows, discrete = TRUE, nthreads = 2))[["elapsed"]])
"""  # noqa: E501


def split(name, seed=0):
    table = pd.read_parquet(TABLES / f"{name}.parquet")
    X = table.drop(columns="y")
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    return train_test_split(X, table["y"], test_size=0.2, random_state=seed)


def geometric_mean(title, ratios):
    mean = np.exp(np.mean(np.log(list(ratios.values()))))
    print(f"\n{title}:", *(f"{name} {ratio:.2f}," for name, ratio in ratios.items()), f"{mean:.3f}")
    return mean


def mean_time(model):
    """A side that fits every regression table, and gives the geometric mean of its times."""
    tables = [split(name)[::2] for name in REGRESSION]

    def side():
        times = [turn(partial(model.fit, *table)) for table in tables]
        return Seconds(
            geometric_mean(type(model).__name__, dict(zip(REGRESSION, times, strict=True)))
        )

    return side


@needs_tables
@pytest.mark.parametrize("seed", SEEDS)
def test_squared_error_against_lightgbm(seed):
    def ratio(X, X_test, y, y_test):
        models = pb.AdditiveRegressor(), LGBMRegressor(verbose=-1)
        ours, theirs = (mean_squared_error(y_test, m.fit(X, y).predict(X_test)) for m in models)
        return ours / theirs

    ratios = {name: ratio(*split(name, seed)) for name in REGRESSION}
    assert geometric_mean("Test MSE over LightGBM's", ratios) <= 1


@needs_tables
@pytest.mark.parametrize("seed", SEEDS)
def test_log_loss_against_lightgbm(seed):
    def ratio(X, X_test, y, y_test):
        models = pb.AdditiveClassifier(), LGBMClassifier(verbose=-1)
        ours, theirs = (log_loss(y_test, m.fit(X, y).predict_proba(X_test)) for m in models)
        return ours / theirs

    ratios = {name: ratio(*split(name, seed)) for name in ("churn", "credit", "jobs")}
    assert geometric_mean("Test log loss over LightGBM's", ratios) <= 1


@needs_tables
def test_time_against_lightgbm(race):
    rival = Rival("LightGBM", mean_time(LGBMRegressor(verbose=-1)), 1 / 3)
    race("Additive fit, seven real tables", mean_time(pb.AdditiveRegressor()), rival, rounds=2)


@needs_tables
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_time_against_explainable_boosting(race, slow):
    boosting = pytest.importorskip("interpret.glassbox").ExplainableBoostingRegressor(outer_bags=1)
    rival = Rival("explainable boosting", mean_time(boosting), 20)
    race("Additive fit, seven real tables", mean_time(pb.AdditiveRegressor()), rival, rounds=1)


@pytest.fixture(scope="module")
def million():
    X, y = with_categories(400, 150, 30)
    columns = [*X.blocks[:8], *(pd.Categorical(category.codes) for category in X.blocks[8:])]
    return pd.DataFrame({f"x{j}": column for j, column in enumerate(columns)}), y


def test_a_million_rows(race, million, tmp_path):
    (X, y), rows, script = million, tmp_path / "rows.csv", tmp_path / "bam.R"
    rivals = [Rival("LightGBM", lambda: LGBMRegressor(verbose=-1).fit(X, y), 3)]
    if shutil.which("Rscript"):  # with mgcv and an optimised BLAS
        X.assign(y=y).to_csv(rows, index=False, float_format="%.6g")
        script.write_text(BAM)
        command = ["Rscript", script, rows]
        rivals.append(Rival("mgcv's bam", lambda: Seconds(subprocess.check_output(command)), 10))
    race(
        "Additive fit with categories", lambda: pb.AdditiveRegressor().fit(X, y), *rivals, rounds=2
    )
