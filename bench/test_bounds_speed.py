"""The kl inverse against the usual way to compute it."""

import math

import numpy as np
from scipy.optimize import brentq

from pacbayes import bounds
from table import Rival

VALUES = 10_000


def excess(p, risk, budget):
    return risk * math.log(risk / p) + (1 - risk) * math.log((1 - risk) / (1 - p)) - budget


def test_kl_inverse(race):
    rng = np.random.default_rng(0)
    risks, budgets = rng.uniform(0, 0.5, VALUES), 10 ** rng.uniform(-4, 0, VALUES)
    cases = list(zip(risks.tolist(), budgets.tolist(), strict=True))

    def loop():
        return [brentq(excess, case[0], 1 - 1e-15, args=case) for case in cases]

    np.testing.assert_allclose(bounds.kl_inverse(risks, budgets), loop(), atol=1e-11)
    rival = Rival("SciPy's brentq", loop, 100)
    race("10,000 inverses of kl", lambda: bounds.kl_inverse(risks, budgets), rival, rounds=3)
