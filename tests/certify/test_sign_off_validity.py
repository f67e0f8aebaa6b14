"""Each bound is false no more often than it says, and the same check catches a tighter one."""

import itertools

import numpy as np
import pytest
from scipy import stats

import pacbayes as pb
from pacbayes._certify import threshold
from pacbayes._certify.tallies import BETS, best_bet
from support import sign_off

DELTA, REPEATS = 0.2, 300
LIMIT = stats.binom.ppf(0.99, REPEATS, DELTA) / REPEATS
# A construction that spends this much, and claims DELTA, must be caught.
OVERSPENT = {"alarm": 0.9}


@pytest.mark.parametrize("trial", sign_off.TRIALS, ids=lambda trial: trial.__name__)
def test_false_certificates_are_rare_until_the_bound_is_tightened(trial):
    assert sign_off.failure_rate(trial, DELTA, REPEATS) <= LIMIT
    if trial is not sign_off.precision_threshold:  # which the next test tightens
        assert sign_off.failure_rate(trial, OVERSPENT.get(trial.__name__, 0.4), REPEATS) > LIMIT


def test_thresholds_that_are_not_paid_for_fail(monkeypatch):
    def unpaid(errors, n, delta):
        return {"risk": errors / n, "n": n, "delta": DELTA, "method": "binomial"}

    monkeypatch.setattr(threshold, "binomial", unpaid)
    assert sign_off.failure_rate(sign_off.precision_threshold, DELTA, REPEATS) > LIMIT


def exact_failure_rates(values, n, tightening):
    """Over every sample of n losses with three values, for a grid of distributions."""
    counts = np.array([(a, b, n - a - b) for a in range(n + 1) for b in range(n + 1 - a)])
    logs = counts @ np.log1p(-np.outer(values, BETS))
    found = np.array([pb.bounds.product(**best_bet(row, n, 0.05 * tightening)) for row in logs])
    for a, b in itertools.product(np.linspace(0, 0.49, 29), repeat=2):
        chances = np.array([1 - a - b, a, b])
        yield stats.multinomial.pmf(counts, n, chances)[found < chances @ values].sum()


@pytest.mark.parametrize("values", [(0, 0.1, 1), (0.2, 0.5, 1), (0, 0.6, 0.9)])
def test_the_best_bet_is_free_exactly(values):
    assert max(exact_failure_rates(values, 20, 1)) <= 0.05


def test_the_best_bet_has_little_to_spare():
    assert max(exact_failure_rates((0, 0.1, 1), 20, 1.5)) > 0.05
