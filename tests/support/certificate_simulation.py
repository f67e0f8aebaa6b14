"""Simulates how often certificates are false. bench/certificate_validity.py runs it at length.

Each setting is a finite population that rows are drawn from with replacement, so the true risk of
a model is its mean loss over the population, taken from `predict` and nothing else.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import stats
from sklearn.preprocessing import PolynomialFeatures

import pacbayes as pb

DELTA = 0.05
POPULATION = 4000


class Setting(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    n: int
    tolerance: float
    sort: bool = False
    # The random_state of every fit, as users fix it. Without one, each fit draws its own.
    seed: int | None = None

    def draw(self, rng):
        rows = rng.integers(len(self.y), size=self.n)
        if self.sort:
            rows = rows[np.argsort(self.y[rows])]
        return self.X[rows], self.y[rows]

    def options(self, question):
        return {
            "squared": {"target_range": (self.y.min(), self.y.max())},
            "tolerance": {"loss": "tolerance", "tolerance": self.tolerance},
            "search": {"loss": "tolerance", "miss_rate": 0.3},
        }[question]

    def risk(self, model, certificate):
        errors = model.predict(self.X) - self.y
        if certificate.loss == "squared_error":
            return np.mean(errors**2)
        return np.mean(np.abs(errors) > certificate.tolerance)


@cache
def settings():
    rng = np.random.default_rng(0)
    X, noise = rng.normal(size=(POPULATION, 3)), rng.normal(size=POPULATION)
    line = X @ [1.0, -0.5, 0.0]
    wild = rng.standard_t(2, size=(POPULATION, 4))
    coins = rng.choice([-1.0, 1.0], POPULATION)
    return {
        "heavy tails": Setting(wild[:, :3], wild @ [1.0, -0.5, 0.0, 1.0], 200, 2.0),
        "wrong model": Setting(X, np.sin(3 * X[:, 0]) + X[:, 1] ** 2 + 0.1 * noise, 200, 1.5),
        "noise, d > n": Setting(rng.normal(size=(POPULATION, 50)), coins, 40, 0.9),
        "rare outliers": Setting(X, 0.1 * line + 50.0 * (rng.random(POPULATION) < 0.02), 200, 5.0),
        "sorted rows": Setting(X, line + noise, 200, 1.5, sort=True),
        "n = 20": Setting(X, line + noise, 20, 1.5),
        # Losses at both ends of their range leave the bounds least room.
        "two values": Setting(X, 1.0 * (np.sign(X[:, 0]) * noise > 1.3), 400, 0.5),
        "sorted rows, fixed seed": Setting(X, line + noise, 200, 1.5, sort=True, seed=0),
        "sorted rare values, fixed seed": Setting(X, 1.0 * (noise > 0.84), 300, 0.5, True, 0),
    }


METHODS = {
    "sequential": {"method": "sequential"},
    "holdout": {"method": "holdout"},
    "learnt prior": {"method": "pac_bayes"},
    "data-free prior": {"method": "pac_bayes", "prior": "data_free"},
    "choice of features": {"features": [None, PolynomialFeatures(2, include_bias=False)]},
}
FITS = [
    (method, question, predictor)
    for method in METHODS
    for question in ("squared", "tolerance", "search")
    for predictor in ("fixed", "gibbs")
    if not (method == "sequential" and question != "squared" and predictor == "fixed")
    if not (method == "choice of features" and predictor == "gibbs")
]
MONITORS = [
    ("learning monitor", "squared", "fixed"),
    ("learning monitor", "squared", "gibbs"),
    ("learning monitor", "tolerance", "gibbs"),
    ("watching monitor", "squared", "fixed"),
    ("watching monitor", "tolerance", "fixed"),
]


class FirstColumn:
    def predict(self, X):
        return X[:, 0]


def fit_is_false(setting, method, question, predictor, rng, **overrides):
    options = METHODS[method] | setting.options(question) | {"delta": DELTA} | overrides
    if method == "choice of features" and setting.X.shape[1] > 10:
        options["features"] = [None, PolynomialFeatures(1)]
    seed = rng if setting.seed is None else setting.seed
    model = pb.CertifiedRegressor(predictor=predictor, random_state=seed, n_threads=1, **options)
    certificate = model.fit(*setting.draw(rng)).certificate_
    return setting.risk(model, certificate) > certificate.bound


def monitor_is_ever_false(setting, method, question, predictor, rng, *, readings=10, delta=DELTA):
    watched = FirstColumn() if method == "watching monitor" else None
    options = setting.options(question) | {"predictor": predictor, "delta": delta}
    monitor = pb.RiskMonitor(watched, random_state=rng, n_threads=1, **options)
    X, y = setting._replace(sort=False).draw(rng)
    for rows in np.array_split(np.arange(setting.n), readings):
        certificate = monitor.update(X[rows], y[rows]).certificate
        if setting.risk(monitor, certificate) > certificate.bound:
            return True
    return False


def failures(name, configuration, trials, seed=0, **overrides):
    is_false = monitor_is_ever_false if configuration in MONITORS else fit_is_false
    rng = np.random.default_rng([seed, list(settings()).index(name)])
    return sum(is_false(settings()[name], *configuration, rng, **overrides) for _ in range(trials))


def too_many(failed, trials, level=1e-3):
    """Whether a binomial test rejects a failure rate of at most DELTA."""
    return stats.binom.sf(failed - 1, trials, DELTA) < level
