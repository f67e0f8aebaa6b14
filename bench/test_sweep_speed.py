"""A sweep of 50 sizes from 10 to a million rows, with every bound, against one plain pass."""

import numpy as np
import pytest

import pacbayes as pb
from table import Rival
from workloads import regression

SIZES = np.geomspace(10, 10**6, 50).round()
MODELS = {
    "paper": {
        "prior": "isotropic",
        "prior_variance": 0.01,
        "noise_variance": 2.0,
        "fit_intercept": False,
    },
    "defaults": {},
    "g": {"prior": "g"},  # every prefix takes the full decomposition, as ill-conditioned ones do
}


@pytest.fixture(scope="module")
def rows():
    X, y = regression(10**6, 20)
    return X, y / 5  # near the paper's scale, so that the risks lie within its range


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
def test_sweep(race, rows, model):
    def sweep():
        result = pb.sweep(*rows, SIZES, **MODELS[model])
        return papers_bounds(result) if model == "paper" else result

    target = None if model == "g" else 1 / 1.5
    plain = Rival("our plain pass", lambda: pb.Statistics().update(*rows), target, drawn=False)
    name = {"paper": "the paper's prior and bounds", "defaults": "default prior", "g": "g-prior"}
    race(f"Sweep of 50 sizes, {name[model]}", sweep, plain)
