"""The logistic MAP against each of scikit-learn's solvers, run to the same accuracy."""

from functools import partial

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import pacbayes as pb

ACCURACY = 1e-6


def weights(model):
    return np.append(model.coef_, model.intercept_)


def loosest_accurate(solver, X, y, exact):
    """The solver at the largest tolerance, and so the least work, that reaches ACCURACY.

    If none does, it is timed at the tightest, which errs in its favour.
    """
    for tolerance in 10.0 ** -np.arange(4, 10):
        model = LogisticRegression(solver=solver, tol=tolerance, max_iter=1000)
        if np.abs(weights(model.fit(X, y)) - exact).max() < ACCURACY:
            break
    return partial(model.fit, X, y)


@pytest.mark.parametrize("correlation", [0.0, 0.5])
def test_logistic_map(speedup, correlation):
    rng = np.random.default_rng(0)
    n, d = 10**6, 20
    X = np.sqrt(1 - correlation) * rng.normal(size=(n, d))
    X += np.sqrt(correlation) * rng.normal(size=(n, 1))
    y = (X @ rng.normal(size=d) / 2 + 0.3 + rng.logistic(size=n) > 0).astype(int)
    exact = weights(LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(X, y))
    ours = pb.BayesianLogisticClassifier(prior="isotropic", prior_variance=1.0)
    assert np.abs(weights(ours.fit(X, y)) - exact).max() < ACCURACY

    # liblinear penalises the intercept, and sag and saga take several seconds.
    solvers = ("lbfgs", "newton-cg", "newton-cholesky")
    rivals = {name: loosest_accurate(name, X, y, exact) for name in solvers}
    assert min(speedup(partial(ours.fit, X, y), **rivals).values()) >= 2
