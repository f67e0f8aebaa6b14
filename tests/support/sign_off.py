"""Slow and obvious bounds, and populations whose risks are known, for the sign-off."""

import numpy as np
from scipy import stats

import pacbayes as pb

BETS = np.r_[np.geomspace(1e-3, 0.5, 60), 1 - np.geomspace(0.5, 1e-6, 60)]


def exact_binomial(errors, delta=0.05):
    k, n = np.sum(errors), len(errors)
    return stats.beta.ppf(1 - delta, k + 1, n - k) if k < n else 1.0


def best_product(losses, delta=0.05):
    logs = np.log1p(-BETS[:, None] * np.asarray(losses, float)).mean(axis=1)
    return (-np.expm1(logs + np.log(delta) / len(losses)) / BETS).min()


def _hardest_rate(delta, n):
    """Losses of 1 so rare that n draws miss them all with a chance of nearly delta."""
    return 1 - (0.95 * delta) ** (1 / n)


# Each trial certifies one fresh sample at the given delta, and says whether the result is false.


def squared_error(rng, delta):
    rate = _hardest_rate(delta, 60)
    predicted = np.where(rng.random(60) < rate, 1.0, 0.01)
    found = pb.certify(np.zeros(60), predicted, "squared_error", target_range=(0, 1), delta=delta)
    return found.bound < rate + (1 - rate) * 1e-4


def groups(rng, delta):
    # A few customers are always wrong, and have fewer rows than the others.
    rate = _hardest_rate(delta, 60)
    bad = rng.random(60) < rate
    groups = np.repeat(np.arange(60), np.where(bad, 2, 8))
    return pb.certify(0 * groups, bad[groups], groups=groups, delta=delta).bound < rate


def segments(rng, delta):
    wrong = rng.random(1000) < 0.3
    found = pb.certify(np.zeros_like(wrong), wrong, by=rng.integers(0, 4, 1000), delta=delta)
    return any(part.bound < 0.3 for part in found.segments.values())


def segments_of_groups(rng, delta):
    rate = _hardest_rate(delta / 3, 80)
    bad = rng.random((80, 3)) < rate
    groups, by = np.indices(bad.shape).reshape(2, -1)
    found = pb.certify(np.zeros(bad.size), bad.ravel(), groups=groups, by=by, delta=delta)
    return any(part.bound < rate for part in found.segments.values())


def precision(rng, delta):
    flagged = rng.random(600) < 0.4
    y = rng.random(600) < np.where(flagged, 0.7, 0.1)
    return pb.certify(y, flagged, "precision", delta=delta).at_least > 0.7


def tolerance(rng, delta):
    found = pb.certify(np.zeros(300), rng.random(300), "tolerance", miss_rate=0.2, delta=delta)
    return 1 - found.tolerance > found.bound


def tolerance_of_groups(rng, delta):
    groups = np.arange(150) // 3
    errors, rate = rng.random(50)[groups], _hardest_rate(delta, 50)
    found = pb.certify(0 * errors, errors, "tolerance", miss_rate=rate, groups=groups, delta=delta)
    return 1 - found.tolerance > found.bound


def recall_threshold(rng, delta):
    found = pb.certify_threshold(rng.random(600) < 0.5, rng.random(600), recall=0.8, delta=delta)
    return 1 - found.threshold < found.certificate.at_least


def precision_threshold(rng, delta):
    # Every threshold falls just short, so each one tried is a chance to be wrong.
    y, scores = rng.random(400) < 0.499, rng.random(400)
    return pb.certify_threshold(y, scores, precision=0.5, delta=delta).threshold is not None


def alarm(rng, delta):
    # Each loss depends on the one before, and has a mean of exactly the level.
    coins = rng.random(3000) < 0.1
    losses = np.where(np.roll(coins, 1) & (np.arange(3000) > 0), 0.1, coins)
    return pb.bounds.alarm(losses, 0.1, delta) is not None


TRIALS = (
    *(squared_error, groups, segments, segments_of_groups, precision),
    *(tolerance, tolerance_of_groups, recall_threshold, precision_threshold, alarm),
)


def failure_rate(trial, delta, repeats):
    rng = np.random.default_rng(0)
    return np.mean([trial(rng, delta) for _ in range(repeats)])
