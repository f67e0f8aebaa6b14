"""A sweep of 50 sizes from 10 to a million rows, with every bound, against one plain pass."""

import numpy as np
import pytest

import pacbayes as pb

SIZES = np.geomspace(10, 10**6, 50).round()
MODELS = {
    "paper": {
        "prior": "isotropic",
        "prior_variance": 0.01,
        "noise_variance": 2.0,
        "fit_intercept": False,
    },
    "defaults": {},
}


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(10**6, 20))
    return X, X @ np.full(20, 0.5 / 20**0.5) + rng.normal(size=10**6) / 3


def papers_bounds(result):
    terms = result.empirical_risk, result.kl, result.sizes
    return [
        pb.bounds.catoni(*terms, loss_range=(1, 4)),
        pb.bounds.hoeffding(*terms, loss_range=(1, 4)),
        pb.bounds.hoeffding(*terms, loss_range=(1, 4), lam=np.sqrt(result.sizes)),
        pb.bounds.sub_gamma(*terms, variance=0.28),
        pb.bounds.sub_gamma(*terms, variance=0.28, scale=0.005),
        pb.bounds.sub_gamma(*terms, variance=0.28, scale=0.005, lam="grid"),
    ]


@pytest.mark.filterwarnings("ignore::pacbayes.BoundaryWarning")
@pytest.mark.parametrize("model", MODELS)
def test_sweep(speedup, rows, model):
    def sweep():
        result = pb.sweep(*rows, SIZES, **MODELS[model])
        return papers_bounds(result) if model == "paper" else result

    ratios = speedup(sweep, rounds=30, one_pass=lambda: pb.Statistics().update(*rows))
    print(f"the sweep costs {1 / ratios['one_pass']:.2f} passes")
    assert 1 / ratios["one_pass"] <= 1.5
