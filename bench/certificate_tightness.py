"""Compares regression certificates with the best hold-out, and with Gaussian processes on Boston.

The public data sets are read from ../shared. `--sets other` needs no files.
"""

import argparse
from contextlib import ExitStack
from functools import cache
from itertools import product
from pathlib import Path
from unittest.mock import patch

import numpy as np
from scipy import optimize, stats
from sklearn import datasets
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from sklearn.kernel_approximation import Nystroem
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import SplineTransformer

import pacbayes as pb
from best_holdout import SHARES, best_holdout, luckiest_bound
from pacbayes._certify import linear_learner

FOLDER = Path(__file__).resolve().parents[2] / "shared" / "data" / "regression"
PUBLIC = ("yacht", "boston", "energy", "concrete", "wine", "kin8nm", "power", "protein")
DELTA = 0.05
BETS = 1 / (1 + np.exp(-np.linspace(-7, 7, 57)))
VARIANTS = {
    "sequential": {"method": "sequential"},
    "holdout": {"method": "holdout"},
    "learnt prior": {"method": "pac_bayes"},
    "data-free prior": {"prior": "data_free"},
}


def public_set(name):
    table = np.loadtxt(FOLDER / f"{name}.txt")
    return table[:, :-1], table[:, -1]


def other_sets():
    rng = np.random.default_rng(0)
    yield "diabetes", datasets.load_diabetes(return_X_y=True)
    yield "friedman1", datasets.make_friedman1(1500, noise=1, random_state=0)
    yield "friedman2", datasets.make_friedman2(400, noise=30, random_state=0)
    yield "friedman3", datasets.make_friedman3(5000, noise=0.05, random_state=0)
    X = rng.normal(size=(800, 10))
    yield "gaussian", (X, X @ rng.normal(size=10) + 2 * rng.normal(size=800))
    X = rng.normal(size=(3000, 8))
    yield "lognormal", (X, np.exp(0.2 * X @ rng.normal(size=8) + 0.4 * rng.normal(size=3000)))
    X = rng.normal(size=(20000, 15))
    yield "student", (X, X @ rng.normal(size=15) + rng.standard_t(4, size=20000))
    X = rng.normal(size=(600, 5))
    yield "quiet", (X, X @ rng.normal(size=5) + 0.02 * rng.normal(size=600))


def least_squares(X, y):
    centre = X.mean(axis=0)
    coefficients = np.linalg.lstsq(X - centre, y - y.mean())[0]
    return lambda rows: (rows - centre) @ coefficients + y.mean()


def binomial_bound(misses, delta=DELTA):
    return stats.beta.isf(delta, misses.sum() + 1, len(misses) - misses.sum())


def certified(model, X, y):
    return model.certificate_.bound


def fitting_on(share):
    return patch.object(linear_learner.LinearLearner, "share_to_learn", lambda *_: share)


class Contest:
    """One set and one loss, with the best hold-out's bound and test loss on it."""

    def __init__(self, X, y, loss, seeds):
        self.X, self.y, self.seeds = X, y, seeds
        self.tolerance = None
        self.question = {"target_range": (y.min(), y.max())}
        if loss == "tolerance":
            self.tolerance = np.quantile(np.abs(y - least_squares(X, y)(X)), 0.9)
            self.question = {"loss": loss, "tolerance": self.tolerance}
        self.holdouts = [self._holdout(share) for share in SHARES]
        self.share, self.rival = best_holdout(self.holdouts)

    def _splits(self):
        for seed in self.seeds:
            yield seed, *train_test_split(self.X, self.y, test_size=0.2, random_state=seed)

    def _loss(self, errors):
        return np.mean(errors**2 if self.tolerance is None else np.abs(errors) > self.tolerance)

    def _holdout(self, share):
        if self.tolerance is None:
            return self.plain_holdout(share)
        # Under this loss our learner also clips and tunes, so the rival does too.
        with fitting_on(share):
            return self.results({"method": "holdout"})

    def plain_holdout(self, share):
        """(bound, test loss) of `BayesianRegressor` by shuffle. The MSE gets its best bet free."""
        low, high = self.question.get("target_range", (-np.inf, np.inf))
        results = []
        for _, X, X_test, y, y_test in self._splits():
            cut = round(share * len(y))
            model = pb.BayesianRegressor().fit(X[:cut], y[:cut])
            errors = model.predict(X[cut:]).clip(low, high) - y[cut:]
            if self.tolerance is None:
                logs = np.log1p(-np.outer(BETS, (errors / (high - low)) ** 2)).mean(axis=1)
                bounds = -np.expm1(np.log(DELTA) / len(errors) + logs) / BETS
                bound = (high - low) ** 2 * bounds.min()
            else:
                bound = binomial_bound(np.abs(errors) > self.tolerance)
            results.append((bound, self._loss(model.predict(X_test).clip(low, high) - y_test)))
        return results

    def results(self, options, bound=certified):
        """(bound, test loss) of `CertifiedRegressor` by shuffle."""
        results = []
        for seed, X, X_test, y, y_test in self._splits():
            settings = self.question | options | {"delta": DELTA, "random_state": seed}
            model = pb.CertifiedRegressor(**settings).fit(X, y)
            results.append((bound(model, X, y), self._loss(model.predict(X_test) - y_test)))
        return results

    def ratios(self, options, bound=certified):
        return np.mean(self.results(options, bound), axis=0) / self.rival


def print_row(name, ratios, *, each_set=False):
    cells = [f"{bound:.3f} ({loss:.3f})" for bound, loss in ratios] if each_set else []
    cells += [f"{value:.3f}" for value in stats.gmean(ratios)]
    print(f"| {name} |", " | ".join(cells), "|", flush=True)


def defaults(contests):
    for loss, group in contests.items():
        ratios = np.array([contest.ratios({}) for contest in group])
        print_row(loss, ratios, each_set=True)
        print("| the rival's share |", " | ".join(f"{contest.share:.0%}" for contest in group), "|")
        luck = [contest.rival[0] / luckiest_bound(contest.holdouts) for contest in group]
        print(f"| against each shuffle's best share | {stats.gmean(ratios[:, 0] * luck):.3f} |")


def methods(contests):
    for loss, predictor, name in product(contests, ("fixed", "gibbs"), VARIANTS):
        if (loss, predictor, name) != ("tolerance", "fixed", "sequential"):
            options = VARIANTS[name] | {"predictor": predictor}
            print_row(f"{loss}, {predictor}, {name}", [c.ratios(options) for c in contests[loss]])


def binomial_on_all_rows(model, X, y):
    """Not a bound: what counting every row would give if learning from them cost nothing."""
    return binomial_bound(np.abs(least_squares(X, y)(X) - y) > model.tolerance)


def randomised_binomial(model, X, y):
    """Spends all of delta by breaking the tie at the observed count with a random number."""
    terms, tie = model.certificate_.terms, np.random.default_rng(model.random_state).random()
    n, misses = terms["n"], round(terms["risk"] * terms["n"])

    def excess(p):
        return stats.binom.cdf(misses - 1, n, p) + tie * stats.binom.pmf(misses, n, p) - DELTA

    return optimize.brentq(excess, 0, 1) if excess(0) > 0 else 0.0


def tolerance_ideas(contests):
    """What each part of the default adds, and what was tried and left out."""
    fifth = fitting_on(0.8)
    unclipped = patch.object(linear_learner, "_OVERSHOOTS_OF_AN_EDGE", np.inf)
    untuned, once, thrice = (patch.object(linear_learner, "_STEPS", count) for count in (0, 1, 3))
    more = patch.object(linear_learner, "_SHARES_COUNTED", np.linspace(0.2, 0.8, 61))
    ideas = {
        "Bayesian fit, a fifth counted": ([fifth, unclipped, untuned], {}, certified),
        "share counted by n and d": ([unclipped, untuned], {}, certified),
        "and clipping at edges": ([untuned], {}, certified),
        "and a step down the miss rate": ([once], {}, certified),
        "and a second step (default)": ([], {}, certified),
        "default, without clipping": ([unclipped], {}, certified),
        "default, counting up to 80%": ([more], {}, certified),
        "default, with a third step": ([thrice], {}, certified),
        "default, with a randomised binomial bound": ([], {}, randomised_binomial),
        "default, with splines": ([], {"features": SplineTransformer()}, certified),
        "every row counted for free": ([], {}, binomial_on_all_rows),
    }
    plain = [best_holdout([c.plain_holdout(s) for s in SHARES])[1] / c.rival for c in contests]
    print_row("Bayesian fit, best share", plain)
    for name, (patches, options, bound) in ideas.items():
        with ExitStack() as stack:
            for change in patches:
                stack.enter_context(change)
            print_row(name, [contest.ratios(options, bound) for contest in contests])


def gaussian_process_holdout(X, y, tolerances):
    """Fits on 60% of the rows by greatest evidence, and counts the misses on the rest."""
    cut = round(0.6 * len(y))
    process = GaussianProcessRegressor(ConstantKernel() * RBF() + WhiteKernel())
    errors = np.abs(process.fit(X[:cut], y[:cut]).predict(X[cut:]) - y[cut:])
    return process, [binomial_bound(errors > tolerance, 0.01) for tolerance in tolerances]


def boston():
    X, y = (stats.zscore(values) for values in public_set("boston"))
    tolerances = (0.2, 0.4, 0.6, 0.8, 1.0)
    kernels = [Nystroem(gamma=gamma, n_components=100) for gamma in (0.01, 0.03, 0.1)]
    print("| tolerance |", " | ".join(map(str, tolerances)), "|")
    splits = [train_test_split(X, y, test_size=0.2, random_state=seed) for seed in range(10)]

    def print_means(name, results):
        cells = (f"{bound:.3f} ({rate:.3f})" for bound, rate in np.mean(results, axis=0))
        print(f"| {name} |", " | ".join(cells), "|", flush=True)

    results = np.empty((len(splits), len(tolerances), 2))
    for seed, (X_fit, X_test, y_fit, y_test) in enumerate(splits):
        process, results[seed, :, 0] = gaussian_process_holdout(X_fit, y_fit, tolerances)
        errors = np.abs(process.predict(X_test) - y_test)
        results[seed, :, 1] = [np.mean(errors > tolerance) for tolerance in tolerances]
    print_means("Gaussian process, hold-out", results)
    for method in ("pac_bayes", "sequential"):
        for name, features in (("linear", None), ("best of three kernels", kernels)):
            options = {"loss": "tolerance", "predictor": "gibbs", "delta": 0.01, "method": method}
            for seed, k in np.ndindex(results.shape[:2]):
                X_fit, X_test, y_fit, y_test = splits[seed]
                model = pb.CertifiedRegressor(
                    tolerance=tolerances[k], features=features, random_state=seed, **options
                ).fit(X_fit, y_fit)
                misses = np.abs(model.predict(X_test) - y_test) > tolerances[k]
                results[seed, k] = model.certificate_.bound, misses.mean()
            print_means(f"{method}, {name}", results)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="+", choices=("defaults", "methods", "ideas", "boston"))
    parser.add_argument("--sets", choices=("public", "other"), default="public")
    parser.add_argument("--shuffles", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=0)
    arguments = parser.parse_args()
    public = arguments.sets == "public"
    sets = {name: public_set(name) for name in PUBLIC} if public else dict(other_sets())
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.shuffles)

    @cache
    def contests():
        print("Bound and test loss over the best hold-out's, on", ", ".join(sets))
        return {
            loss: [Contest(X, y, loss, seeds) for X, y in sets.values()]
            for loss in ("squared_error", "tolerance")
        }

    studies = {
        "defaults": lambda: defaults(contests()),
        "methods": lambda: methods(contests()),
        "ideas": lambda: tolerance_ideas(contests()["tolerance"]),
        "boston": boston,
    }
    for name in arguments.studies:
        studies[name]()


if __name__ == "__main__":
    main()
