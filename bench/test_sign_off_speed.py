"""`certify` on ten million rows in 100 segments, against NumPy's losses and `bincount`."""

import numpy as np
import pytest

import pacbayes as pb
from table import Rival

N_ROWS, N_SEGMENTS = 10**7, 100
QUESTIONS = {
    "zero_one": ({}, lambda y, predicted: y != predicted),
    "recall": ({}, lambda y, predicted: (y == 1) & (predicted != 1)),
    "tolerance": ({"tolerance": 0.1}, lambda y, predicted: np.abs(y - predicted) > 0.1),
    "squared_error": ({"target_range": (0, 1)}, lambda y, predicted: (y - predicted) ** 2),
}


@pytest.mark.parametrize("loss", QUESTIONS)
def test_segments_against_numpy(race, loss):
    rng, (options, losses) = np.random.default_rng(0), QUESTIONS[loss]
    y, by = rng.random(N_ROWS), rng.integers(0, N_SEGMENTS, N_ROWS)
    predicted = y + rng.uniform(-0.15, 0.15, N_ROWS)
    if not options:
        y, predicted = (y > 0.5).astype(np.int64), (predicted > 0.5).astype(np.int64)

    def numpy():
        return np.bincount(by, losses(y, predicted))

    race(
        f"Sign-off, {loss.replace('_', ' ')}",
        lambda: pb.certify(y, predicted, loss, by=by, **options),
        Rival("NumPy's bare losses", numpy, 1 / 3, drawn=False),
        rounds=4,
    )
