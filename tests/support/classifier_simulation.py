"""Populations of finitely many rows, on which a classifier's true error rate is an exact sum."""

from functools import cache, partial
from typing import NamedTuple

import numpy as np
from scipy import special, stats
from sklearn.preprocessing import FunctionTransformer

import pacbayes as pb

ATOMS = 3000
DELTA = 0.05


class Population(NamedTuple):
    X: np.ndarray
    positive: np.ndarray  # each row's probability of the label 1
    n: int
    sort: bool = False
    # The random_state of every fit, as users fix it. Without one, each trial has its own.
    seed: int | None = None

    def draw(self, rng):
        """A sample; one with a single class is refused by `fit`, so it is drawn again."""
        while True:
            rows = rng.integers(ATOMS, size=self.n)
            y = (rng.random(self.n) < self.positive[rows]).astype(int)
            if 0 < y.sum() < self.n:
                order = np.lexsort((self.X[rows, 0], y)) if self.sort else slice(None)
                return self.X[rows][order], y[order]

    def risk(self, says_positive):
        return np.mean(self.positive + says_positive * (1 - 2 * self.positive))


@cache
def populations():
    rng = np.random.default_rng(0)
    normal = rng.normal(size=(ATOMS, 3))
    heavy = rng.standard_t(1.5, size=(ATOMS, 3))
    outlying = normal * np.where(rng.random((ATOMS, 1)) < 0.01, -300, 1)
    smooth = special.expit(3 * normal[:, 0] - normal[:, 1])
    coin = np.full(ATOMS, 0.5)
    return {
        "logistic": Population(normal, smooth, 200),
        "separable": Population(normal, (normal[:, 0] > 0.3) * 1.0, 100),
        "heavy tails": Population(heavy, special.expit(heavy[:, 0]), 100),
        "wrong model": Population(normal, 0.1 + 0.8 * (normal[:, 0] * normal[:, 1] > -0.2), 100),
        "rare outliers": Population(outlying, smooth, 100),
        "sorted rows": Population(normal, smooth, 100, sort=True),
        "20 rows": Population(normal, smooth, 20),
        "3% positive": Population(normal, special.expit(normal[:, 0] - 3.9), 200),
        "random labels": Population(normal, coin, 200),
        "random labels, d > n": Population(rng.normal(size=(ATOMS, 50)), coin, 40),
        "sorted rows, fixed seed": Population(normal, smooth, 100, sort=True, seed=0),
        "sorted random labels, fixed seed": Population(normal, 0.4 * coin, 300, sort=True, seed=0),
    }


def weights_of(model):
    return model._predictor.linear.gaussian()


def score_moments(classifier, X):
    design = np.column_stack([X - classifier.centre, np.ones(len(X))])
    return design @ classifier.mean, np.linalg.norm(design @ classifier.factor.T, axis=1)


def certified(population, X, y, seed, **options):
    model = pb.CertifiedClassifier(delta=DELTA, random_state=seed, n_threads=1, **options).fit(X, y)
    if model.predictor == "fixed":
        return model.certificate_, population.risk(model.predict(population.X))
    mean, spread = score_moments(weights_of(model), population.X)
    return model.certificate_, population.risk(special.ndtr(mean / spread))


def margin(population, X, y, seed, predictor):
    model = pb.BayesianLogisticClassifier(prior="isotropic", prior_variance=1.0).fit(X, y)
    certificate = pb.certify_margin(model, X, y, delta=DELTA, predictor=predictor)
    if predictor == "fixed":
        return certificate, population.risk(model.predict(population.X))
    weights = np.append(model.coef_, model.intercept_)
    design = np.column_stack([population.X, np.ones(ATOMS)])
    cosines = design @ weights / np.linalg.norm(design, axis=1) / np.linalg.norm(weights)
    scale = np.sqrt(2 * certificate.terms["kl"])
    return certificate, population.risk(special.ndtr(scale * cosines))


def laplace(population, X, y, seed, predictor):
    model = pb.BayesianLogisticClassifier(n_threads=1).fit(X, y)
    fixed = predictor == "fixed"
    says = model.predict(population.X) if fixed else model.predict_proba(population.X)[:, 1]
    return model.certify(X, y, delta=DELTA, predictor=predictor), population.risk(says)


def column(j):
    return FunctionTransformer(partial(np.take, indices=[j], axis=1))


METHODS = {
    f"{name}, {predictor}": partial(method, predictor=predictor)
    for name, method in {
        "holdout": partial(certified, method="holdout"),
        "learnt prior": partial(certified, method="pac_bayes"),
        "data-free prior": partial(certified, prior="data_free"),
        "margin": margin,
        "laplace": laplace,
    }.items()
    for predictor in ("fixed", "gibbs")
}
METHODS["choice of features"] = partial(certified, features=[column(j) for j in range(3)])


def simulate(method, population, trials, seed=0):
    """Each trial's certificate and true risk."""
    rng = np.random.default_rng(seed)
    seeds = range(trials) if population.seed is None else [population.seed] * trials
    return [method(population, *population.draw(rng), state) for state in seeds]


def failures(results, **changed_terms):
    """How often the risk exceeds the bound, recomputed with other terms if any are given."""
    return sum(
        risk > c.scale * getattr(pb.bounds, c.formula)(**(dict(c.terms) | changed_terms))
        for c, risk in results
    )


def allowed_failures(trials):
    """More than this many reject a failure rate of delta at the level 0.001."""
    return int(stats.binom.ppf(0.999, trials, DELTA))
