"""The pass, the fit and predictions, each as a ratio to a rival in the same run."""

import os
import subprocess
import sys
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from glum import GeneralizedLinearRegressor
from river.linear_model import BayesianLinearRegression
from sklearn.linear_model import BayesianRidge, Ridge

import pacbayes as pb
from limit import Limit
from pacbayes import _core
from table import Rival
from workloads import numpy_products, regression

WIDE_REGISTERS = _core.instruction_set() == "avx512"
# How many times as fast as each rival a fit should be.
TARGETS = {
    (10**6, 5): {"NumPy": 5},
    (10**6, 20): {"NumPy": 6 if WIDE_REGISTERS else 5, "BayesianRidge": 100},
    (10**6, 100): {"NumPy": 3 if WIDE_REGISTERS else 2},
    (10**5, 500): {"NumPy": 1.5},
    (20_000, 1800): {"Ridge": 1.2},
    (20_000, 2000): {"oneDAL": 1},
    (500, 8000): {},
}


def shape_of(n, d):
    return f"{ {10**6: '10⁶', 10**5: '10⁵'}.get(n, f'{n:,}') } × {d:,}"


def gather(X, y, weights=None, **options):
    return pb.Statistics(**options).update(X, y, weights)


def run_script(script, **environment):
    """In a process of its own, whose memory and BLAS kernel are not this one's."""
    output = subprocess.check_output(
        [sys.executable, "-c", script], cwd=Path(__file__).parent, env=os.environ | environment
    )
    return [float(word) for word in output.split()]


@pytest.mark.parametrize(("n", "d"), TARGETS)
def test_fit(race, n, d):
    """We search for the penalty. Ridge, oneDAL and glum are given one; NumPy solves nothing."""
    X, y = regression(n, d)
    models = {"Ridge": Ridge()}
    if find_spec("sklearnex"):
        from sklearnex.linear_model import Ridge as AcceleratedRidge

        models["oneDAL"] = AcceleratedRidge()
    if n > d:
        models["glum"] = GeneralizedLinearRegressor(family="normal", alpha=1 / n, l1_ratio=0)
    if d <= 20:  # It takes many seconds on the rest.
        models["BayesianRidge"] = BayesianRidge()
    sides = {"NumPy": partial(numpy_products, X, y)} if d <= 500 else {}
    sides |= {name: partial(model.fit, X, y) for name, model in models.items()}
    rivals = [Rival(name, side, TARGETS[n, d].get(name)) for name, side in sides.items()]
    ours = partial(pb.BayesianRegressor().fit, X, y)
    race(f"Fit, {shape_of(n, d)}", ours, *rivals, rounds=7 if d <= 20 else 3)


@pytest.mark.parametrize(("n", "d"), list(TARGETS)[:4])
def test_pass(race, n, d):
    limit = Rival("the machine's limit", Limit(n, d), 1 / 1.5 if d <= 64 else None, drawn=False)
    race(f"Pass, {shape_of(n, d)}", partial(gather, *regression(n, d)), limit)


def test_other_forms_of_input(race):
    X, y = regression(10**6, 20)
    forms = {
        "from pandas": (pd.DataFrame(np.asfortranarray(X)), y),
        "from polars": (pl.DataFrame(X), y),
        "from float32": (X.astype(np.float32), y),
        "with weights": (X, y, np.abs(y)),
    }
    plain = Rival("our plain pass", partial(gather, X, y), 1 / 1.5, drawn=False)
    for name, arguments in forms.items():
        race(f"Pass {name}", partial(gather, *arguments), plain)


def test_extended_precision(race):
    X, y = regression(10**6, 20)
    race(
        "Pass in extended precision",
        partial(gather, X, y, precision="extended"),
        Rival("NumPy's QR", lambda: np.linalg.qr(X, mode="r")),
        Rival("our plain pass", partial(gather, X, y), 1 / 10, drawn=False),
        rounds=3,
    )


def test_small_fit(race):
    X, y = regression(100, 5)
    rival = Rival("BayesianRidge", lambda: BayesianRidge().fit(X, y))
    race("Fit, 100 × 5", lambda: pb.BayesianRegressor().fit(X, y), rival)


def test_one_row_at_a_time(race):
    X, y = regression(2000, 20)
    arrays = [(X[i : i + 1], y[i : i + 1]) for i in range(len(y))]
    records = [
        (dict(enumerate(row)), target) for row, target in zip(X.tolist(), y.tolist(), strict=True)
    ]
    ours, theirs = pb.Statistics(), BayesianLinearRegression()
    race(
        "2,000 updates of one row",
        lambda: [ours.update(*row) for row in arrays],
        Rival("river", lambda: [theirs.learn_one(*record) for record in records]),
    )


def test_predict_with_spread(race):
    X, y = regression(10**6, 20)
    ours, theirs = (
        model.fit(X[:9999], y[:9999]) for model in (pb.BayesianRegressor(), BayesianRidge())
    )
    rival = Rival("BayesianRidge", lambda: theirs.predict(X, True), 3)
    race("Predict with spreads", lambda: ours.predict(X, True), rival)


def test_fifty_targets(race):
    X, y = regression(10**5, 384)
    generator = np.random.default_rng(1)
    Y = X @ generator.standard_normal((384, 50)) + generator.standard_normal((len(y), 50))
    model = pb.BayesianRegressor()
    one = Rival("our fit of one", lambda: model.fit(X, y), 1 / 2, drawn=False)
    race("Fit of 50 targets, 10⁵ × 384", lambda: model.fit(X, Y), one, rounds=3)


MEMORY = """
import resource, sys, pacbayes as pb, workloads
def reset_peak():
    if sys.platform == "linux":
        open("/proc/self/clear_refs", "w").write("5")
def megabytes():
    if sys.platform != "linux":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) / 2**10
X, y = workloads.regression(10**6, 20)
model = pb.BayesianRegressor()
reset_peak()
before = megabytes()
"""


def test_extra_memory():
    fit, predict = run_script(
        MEMORY + "model.fit(X, y); print(megabytes() - before);"
        "model.predict(X, True); print(megabytes() - before)"
    )
    print(f"\nbeside X's 153 MB, fit takes {fit:.1f} MB and predict {predict:.1f} MB")
    assert fit < 20
    assert predict < 40  # The two results take 15 MB.


def test_a_hundred_million_streamed_rows():
    # Every round adds the same million rows, so the least-squares answer must stay the same.
    slowdown, growth, drift = run_script(
        MEMORY
        + """
import numpy as np, time
def stream(rounds):
    statistics, start = pb.Statistics(), time.perf_counter()
    for _ in range(rounds):
        order = np.random.default_rng(statistics.n_samples).integers(10**5, 9 * 10**5)
        statistics.update(X[order:], y[order:]).update(X[:order], y[:order])
    seconds = (time.perf_counter() - start) / rounds
    return seconds, pb.BayesianRegressor(prior_variance=np.inf).fit_statistics(statistics).coef_
short = np.median([stream(1)[0] for _ in range(15)])
before = megabytes()
long, coefficients = stream(100)
growth = megabytes() - before
exact = pb.BayesianRegressor(prior_variance=np.inf, precision="extended").fit(X, y).coef_
print(long / short, growth, np.max(np.abs(coefficients / exact - 1)))
"""
    )
    print(
        f"\n{slowdown:.2f} times the time a row, {growth:.1f} MB more, relative error {drift:.0e}"
    )
    assert growth < 5
    assert drift < 1e-13
