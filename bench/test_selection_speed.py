"""All subsets against a Cholesky factorisation per model, and the lasso against scikit-learn's."""

import subprocess
import sys

import numpy as np
import pytest
from sklearn import linear_model

import pacbayes as pb
from table import Rival
from timing import Seconds, turn

COLUMNS = 24
SAMPLED_MODELS = 4096

MEMORY_PROBE = """
import re
import numpy as np
import pacbayes as pb

def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024e-6

rows = np.random.default_rng(0).normal(size=(1000, 25))
statistics = pb.Statistics().update(rows[:, 1:], rows[:, 0])
select = pb.select
before = peak()
select(statistics, "subsets")
print(before, peak())
"""


def regression(n, d):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, d)) + 0.5 * rng.normal(size=(n, 1))
    return X, X[:, ::3] @ rng.normal(size=(d + 2) // 3) + rng.normal(size=n)


def test_all_subsets(race):
    X, y = regression(1000, COLUMNS)
    statistics = pb.Statistics().update(X, y)
    cross = np.cov(np.column_stack([X, y]), rowvar=False)
    chosen = np.random.default_rng(1).integers(2, size=(SAMPLED_MODELS, COLUMNS))
    models = [np.append(np.flatnonzero(row), COLUMNS) for row in chosen]
    blocks = [cross[np.ix_(columns, columns)] for columns in models]

    # With the target last, the factor's last entry gives the residual sum of squares.
    def factorise():
        return [np.linalg.cholesky(block) for block in blocks]

    assert pb.select(statistics, "subsets").n_models == 2**COLUMNS
    scaled_up = 2**COLUMNS / SAMPLED_MODELS
    rival = Rival("NumPy's Cholesky", lambda: Seconds(turn(factorise) * scaled_up), 300)
    race("Evidence of all 2²⁴ subsets", lambda: pb.select(statistics, "subsets"), rival, rounds=3)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_of_all_subsets():
    output = subprocess.check_output([sys.executable, "-c", MEMORY_PROBE], text=True)
    before, after = map(float, output.split())
    print(f"\npeak of the whole process: {before:.1f} MB before, {after:.1f} MB after")
    assert after < 50


@pytest.mark.parametrize("path", [False, True], ids=["one_alpha", "path"])
def test_lasso(race, path):
    X, y = regression(10**6, 20)
    alpha = 0.01
    # The Laplace scale that gives this alpha is 1 / (n alpha).
    model = pb.MAPRegressor("laplace", prior_variance=2 / (len(y) * alpha) ** 2)
    alphas = pb.lasso_path(pb.Statistics().update(X, y)).alphas

    def ours():
        return pb.lasso_path(pb.Statistics().update(X, y)).coefs if path else model.fit(X, y).coef_

    def theirs(**options):
        if not path:
            return linear_model.Lasso(alpha, tol=1e-7, **options).fit(X, y).coef_
        centred = X - X.mean(axis=0), y - y.mean()
        return linear_model.lasso_path(*centred, alphas=alphas, tol=1e-8, **options)[1].T

    np.testing.assert_allclose(ours(), theirs(precompute=True), rtol=0, atol=1e-6)
    rivals = [Rival("scikit-learn, precomputed", lambda: theirs(precompute=True), 5)]
    if not path:
        rivals.append(Rival("Lasso's defaults", lambda: linear_model.Lasso(alpha).fit(X, y), 5))
    race("Lasso path" if path else "Lasso", ours, *rivals, rounds=3)
