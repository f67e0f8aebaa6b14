"""The pass, the fit and predictions, each as a ratio to a rival in the same run."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from river.linear_model import BayesianLinearRegression
from sklearn.linear_model import BayesianRidge

import pacbayes as pb
from workloads import SHAPES, numpy_products, regression


@pytest.fixture(scope="module", params=SHAPES, ids=str)
def data(request):
    return regression(*request.param)


def gather(X, y, weights=None, **options):
    return pb.Statistics(**options).update(X, y, weights)


def run_script(script, **environment):
    """In a process of its own, whose memory and BLAS kernel are not this one's."""
    output = subprocess.check_output(
        [sys.executable, "-c", script], cwd=Path(__file__).parent, env=os.environ | environment
    )
    return [float(word) for word in output.split()]


def test_fit(speedup, data):
    speedup(lambda: pb.BayesianRegressor().fit(*data), NumPy=lambda: numpy_products(*data))


def test_fit_against_bayesian_ridge(speedup):
    data = regression(10**6, 20)
    speedup(
        lambda: pb.BayesianRegressor().fit(*data), BayesianRidge=lambda: BayesianRidge().fit(*data)
    )


@pytest.mark.parametrize("form", ["Fortran", "pandas", "polars", "float32", "weights"])
def test_other_forms_of_input(cost, data, form):
    X, y = data
    arguments = {
        "Fortran": lambda: (np.asfortranarray(X), y),
        "pandas": lambda: (pd.DataFrame(np.asfortranarray(X)), y),
        "polars": lambda: (pl.DataFrame(X), y),
        "float32": lambda: (X.astype(np.float32), y),
        "weights": lambda: (X, y, np.abs(y)),
    }[form]()
    cost(lambda: gather(*arguments), lambda: gather(X, y), rounds=100 if X.size < 10**7 else 15)


@pytest.mark.parametrize(("n", "d"), SHAPES)
def test_avx2_against_numpys_haswell_kernel(n, d):
    (ratio,) = run_script(
        f"""
import pacbayes as pb, threadpoolctl, timing, workloads
assert threadpoolctl.threadpool_info()[0]["architecture"] == "Haswell"
data = workloads.regression({n}, {d})
ours = timing.best_time(lambda: pb.Statistics().update(*data))
print(timing.best_time(lambda: workloads.numpy_products(*data)) / ours)
""",
        PACBAYES_INSTRUCTION_SET="avx2",
        OPENBLAS_CORETYPE="Haswell",
    )
    print(f"\n{ratio:.2f} times as fast as NumPy")


def test_extended_precision(speedup, data):
    speedup(
        lambda: gather(*data, precision="extended"),
        rounds=3,
        double=lambda: gather(*data, precision="double"),
        QR=lambda: np.linalg.qr(data[0], mode="r"),
    )


def test_small_fit(speedup):
    data = regression(100, 5)
    speedup(
        lambda: [pb.BayesianRegressor().fit(*data) for _ in range(100)],
        BayesianRidge=lambda: [BayesianRidge().fit(*data) for _ in range(100)],
    )


@pytest.mark.parametrize("d", [5, 20])
def test_one_row_at_a_time(speedup, d):
    X, y = regression(2000, d)
    arrays = [(X[i : i + 1], y[i : i + 1]) for i in range(len(y))]
    records = [
        (dict(enumerate(row)), target) for row, target in zip(X.tolist(), y.tolist(), strict=True)
    ]
    ours, theirs = pb.Statistics(), BayesianLinearRegression()
    speedup(
        lambda: [ours.update(*row) for row in arrays],
        river=lambda: [theirs.learn_one(*record) for record in records],
    )


def test_predict_with_spread(speedup):
    X, y = regression(10**6, 20)
    ours, theirs = (
        model.fit(X[:9999], y[:9999]) for model in (pb.BayesianRegressor(), BayesianRidge())
    )
    speedup(lambda: ours.predict(X, True), BayesianRidge=lambda: theirs.predict(X, True))


@pytest.mark.parametrize("n", [10**4, 10**5])
def test_fifty_targets(cost, n):
    X, y = regression(n, 384)
    generator = np.random.default_rng(1)
    Y = X @ generator.standard_normal((384, 50)) + generator.standard_normal((n, 50))
    model = pb.BayesianRegressor()
    cost(lambda: model.fit(X, Y), lambda: model.fit(X, y), rounds=15)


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
