"""The kl inverse against the usual way to compute it."""

import math

import numpy as np
from scipy.optimize import brentq

from pacbayes import bounds

VALUES = 100_000
RIVAL_VALUES = 2_000


def excess(p, risk, budget):
    return risk * math.log(risk / p) + (1 - risk) * math.log((1 - risk) / (1 - p)) - budget


def test_kl_inverse(speedup):
    rng = np.random.default_rng(0)
    risks, budgets = rng.uniform(0, 0.5, VALUES), 10 ** rng.uniform(-4, 0, VALUES)
    cases = list(zip(risks.tolist(), budgets.tolist(), strict=True))[:RIVAL_VALUES]

    def loop():
        return [brentq(excess, case[0], 1 - 1e-15, args=case) for case in cases]

    np.testing.assert_allclose(bounds.kl_inverse(risks, budgets)[:RIVAL_VALUES], loop(), atol=1e-11)
    ratios = speedup(lambda: bounds.kl_inverse(risks, budgets), brentq_on_a_fiftieth=loop)
    per_value = ratios["brentq_on_a_fiftieth"] * VALUES / RIVAL_VALUES
    print(f"{per_value:.0f} times as fast as brentq, per value")
    assert per_value >= 100
