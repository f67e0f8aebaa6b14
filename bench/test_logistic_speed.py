"""The logistic MAP against scikit-learn's solvers, oneDAL and glum, run to the same accuracy."""

from functools import partial
from importlib.util import find_spec

import numpy as np
import pytest
from glum import GeneralizedLinearRegressor
from sklearn.linear_model import LogisticRegression

import pacbayes as pb
from table import Rival

ACCURACY = 1e-6


def weights(model):
    return np.append(model.coef_, model.intercept_)


def loosest_accurate(make, X, y, exact):
    """The solver at the largest tolerance, and so the least work, that reaches ACCURACY.

    If none does, it is timed at the tightest, which errs in its favour.
    """
    for tolerance in 10.0 ** -np.arange(4, 10):
        model = make(tolerance)
        if np.abs(weights(model.fit(X, y)) - exact).max() < ACCURACY:
            break
    return partial(model.fit, X, y)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("correlation", [0.0, 0.5])
def test_logistic_map(race, correlation):
    rng = np.random.default_rng(0)
    n, d = 10**6, 20
    X = np.sqrt(1 - correlation) * rng.normal(size=(n, d))
    X += np.sqrt(correlation) * rng.normal(size=(n, 1))
    y = (X @ rng.normal(size=d) / 2 + 0.3 + rng.logistic(size=n) > 0).astype(int)
    exact = weights(LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(X, y))
    ours = pb.BayesianLogisticClassifier(prior="isotropic", prior_variance=1.0)
    assert np.abs(weights(ours.fit(X, y)) - exact).max() < ACCURACY

    # liblinear penalises the intercept, and sag and saga take several seconds.
    makers = {
        solver: lambda tol, solver=solver: LogisticRegression(solver=solver, tol=tol, max_iter=1000)
        for solver in ("lbfgs", "newton-cg", "newton-cholesky")
    }
    makers["glum"] = lambda tol: GeneralizedLinearRegressor(
        family="binomial", alpha=1 / n, l1_ratio=0, gradient_tol=tol
    )
    if find_spec("sklearnex"):
        from sklearnex.linear_model import LogisticRegression as Accelerated

        makers["oneDAL"] = lambda tol: Accelerated(tol=tol, max_iter=1000)
    rivals = [Rival(name, loosest_accurate(make, X, y, exact), 2) for name, make in makers.items()]
    work = "Logistic fit" + ", correlated columns" * (correlation > 0)
    race(work, partial(ours.fit, X, y), *rivals, rounds=2)
