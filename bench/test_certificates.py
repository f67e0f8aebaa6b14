"""The speed and the memory of certified fits."""

import tracemalloc

import pytest
from sklearn.linear_model import BayesianRidge

import pacbayes as pb
from pacbayes._base.arrays import as_columns
from pacbayes._data.sources import Batch, Source
from table import Rival
from workloads import regression

QUESTIONS = {
    "squared_error": {"target_range": (-40, 40)},
    "tolerance": {"loss": "tolerance", "tolerance": 2.0},
}


@pytest.mark.parametrize("loss", QUESTIONS)
def test_certified_fit_against_bayesian_ridge(race, loss):
    X, y = regression(10**6, 20)
    model = pb.CertifiedRegressor(random_state=0, **QUESTIONS[loss])
    rival = Rival("BayesianRidge", lambda: BayesianRidge().fit(X, y), 15)
    race(f"Certified fit, {loss.replace('_', ' ')}", lambda: model.fit(X, y), rival, rounds=5)


class Repeated(Source):
    def __init__(self, X, y, times):
        self.X, self.y, self.times = as_columns(X), y, times

    def batches(self):
        for k in range(self.times):
            yield Batch(self.X, self.y, offset=k * len(self.y))


@pytest.mark.parametrize("loss", QUESTIONS)
def test_memory_does_not_grow_with_rows(loss):
    psutil = pytest.importorskip("psutil")
    X, y = regression(10**5, 20)
    model = pb.CertifiedRegressor(random_state=0, **QUESTIONS[loss])
    peaks, resident = [], []
    for times in (10, 100):
        tracemalloc.start()
        model.fit(Repeated(X, y, times))
        peaks.append(tracemalloc.get_traced_memory()[1] / 1e6)
        tracemalloc.stop()
        resident.append(psutil.Process().memory_info().rss / 1e6)
    print(f"\npeak of arrays: {peaks[0]:.1f} MB for 1e6 rows, {peaks[1]:.1f} MB for 1e7")
    assert peaks[1] < 1.1 * peaks[0]
    assert resident[1] < resident[0] + 20
