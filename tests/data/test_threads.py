"""Threads that update one object lose no row."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pacbayes as pb

RNG = np.random.default_rng(0)
X = RNG.normal(size=(40, 2000, 5))
Y = np.tanh(X[:, :, 0] + RNG.normal(size=(40, 2000)))


def in_threads(update):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(update, X, Y))


@pytest.mark.parametrize("kind", [pb.BayesianRegressor, pb.MAPRegressor, pb.AveragingRegressor])
def test_partial_fit(kind):
    model = kind()
    in_threads(model.partial_fit)
    assert model.statistics_.n_samples == Y.size
    expected = kind().fit(X.reshape(-1, 5), Y.ravel())
    np.testing.assert_allclose(model.coef_, expected.coef_, atol=1e-10)


def test_statistics():
    statistics = pb.Statistics()
    in_threads(statistics.update)
    assert statistics.n_samples == Y.size


def test_a_monitor():
    monitor = pb.RiskMonitor(target_range=(-1, 1))
    in_threads(monitor.update)
    assert monitor.certificate.n_samples == Y.size
