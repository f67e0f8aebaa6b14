"""Compares regression certificates with an 80/20 hold-out, and with published figures on Boston.

The public data sets are read from ../shared. `--sets other` needs no files.
"""

import argparse
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import numpy as np
from scipy import optimize, stats
from sklearn import datasets
from sklearn.kernel_approximation import Nystroem
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import SplineTransformer

import pacbayes as pb
from pacbayes._certification import holdout, study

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


def product_bound(losses, bet, n):
    return -np.expm1(np.log(DELTA) / n + np.log1p(-bet * losses).mean()) / bet


def rival(X, y, options):
    """The bound and the model of least squares on the first 80% of the rows."""
    cut = round(0.8 * len(y))
    model, n = least_squares(X[:cut], y[:cut]), len(y) - cut
    if "tolerance" in options:
        misses = np.count_nonzero(np.abs(model(X[cut:]) - y[cut:]) > options["tolerance"])
        return stats.beta.isf(DELTA, misses + 1, n - misses), model
    low, high = options["target_range"]
    losses = ((np.clip(model(X), low, high) - y) / (high - low)) ** 2
    bet = min(BETS, key=lambda bet: product_bound(losses[:cut][:4000], bet, n))
    return (high - low) ** 2 * product_bound(losses[cut:], bet, n), model


def certified(model, X, y):
    return model.certificate_.bound


def compare(X, y, loss, options, seeds, bound=certified):
    """Our bound over the rival's; our test MSE over that of least squares, plain and clipped."""
    if loss == "tolerance":
        tolerance = np.quantile(np.abs(y - least_squares(X, y)(X)), 0.9)
        options = options | {"loss": loss, "tolerance": tolerance}
    else:
        options = options | {"target_range": (y.min(), y.max())}
    figures = []
    for seed in seeds:
        X_fit, X_test, y_fit, y_test = train_test_split(X, y, test_size=0.2, random_state=seed)
        model = pb.CertifiedRegressor(delta=DELTA, random_state=seed, **options).fit(X_fit, y_fit)
        plain = least_squares(X_fit, y_fit)(X_test)
        predictions = model.predict(X_test), plain, np.clip(plain, y.min(), y.max())
        errors = [np.mean((values - y_test) ** 2) for values in predictions]
        figures.append([bound(model, X_fit, y_fit), rival(X_fit, y_fit, options)[0], *errors])
    ours, theirs, error, plain_error, clipped_error = np.mean(figures, axis=0)
    return ours / theirs, error / plain_error, error / clipped_error


def against_holdout(sets, every_method, seeds):
    rows = [(loss, "auto", "fixed", {}) for loss in ("squared_error", "tolerance")]
    if every_method:
        rows = [
            (loss, name, predictor, options | {"predictor": predictor})
            for loss in ("squared_error", "tolerance")
            for predictor in ("fixed", "gibbs")
            for name, options in VARIANTS.items()
            if (loss, name, predictor) != ("tolerance", "sequential", "fixed")
        ]
    print("| |", " | ".join(sets), "| geometric mean | accuracy | against clipped |")
    for loss, name, predictor, options in rows:
        ratios = np.array([compare(X, y, loss, options, seeds) for X, y in sets.values()])
        cells = [f"{value:.3f}" for value in ratios[:, 0]]
        cells += [f"{value:.4f}" for value in stats.gmean(ratios)]
        print(f"| {loss}, {predictor}, {name} |", " | ".join(cells), "|", flush=True)


def binomial_on_all_rows(model, X, y):
    """Not a bound: what counting every row would give if learning from them cost nothing."""
    misses = np.count_nonzero(np.abs(least_squares(X, y)(X) - y) > model.tolerance)
    return stats.beta.isf(DELTA, misses + 1, len(y) - misses)


def randomised_binomial(model, X, y):
    """Spends all of delta by breaking the tie at the observed count with a random number."""
    terms, tie = model.certificate_.terms, np.random.default_rng(model.random_state).random()
    n, misses = terms["n"], round(terms["risk"] * terms["n"])

    def excess(p):
        return stats.binom.cdf(misses - 1, n, p) + tie * stats.binom.pmf(misses, n, p) - DELTA

    return optimize.brentq(excess, 0, 1) if excess(0) > 0 else 0.0


def tolerance_ideas(sets, seeds, only):
    """What each part of the default adds, and what was tried and left out."""
    fifth = patch.object(holdout, "edges", lambda n, d: (0.8, 1.0))
    unclipped = patch.object(study, "_OVERSHOOTS_OF_AN_EDGE", np.inf)
    untuned, once, thrice = (patch.object(holdout, "_STEPS", count) for count in (0, 1, 3))
    more = patch.object(holdout, "_SHARES", np.linspace(0.2, 0.8, 61))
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
    print("| | geometric mean | accuracy | against clipped |")
    for name, (patches, options, bound) in ideas.items():
        if not any(text in name for text in only):
            continue
        with ExitStack() as stack:
            for change in patches:
                stack.enter_context(change)
            ratios = [compare(*data, "tolerance", options, seeds, bound) for data in sets.values()]
        print(f"| {name} |", " | ".join(f"{value:.4f}" for value in stats.gmean(ratios)), "|")


def boston():
    X, y = (stats.zscore(values) for values in public_set("boston"))
    tolerances = (0.2, 0.4, 0.6, 0.8, 1.0)
    kernels = [Nystroem(gamma=gamma, n_components=100) for gamma in (0.01, 0.03, 0.1)]
    print("| tolerance |", " | ".join(map(str, tolerances)), "|")
    for method in ("pac_bayes", "sequential"):
        for name, features in (("linear", None), ("best of three kernels", kernels)):
            options = {"loss": "tolerance", "predictor": "gibbs", "delta": 0.01, "method": method}
            bounds = np.empty((10, len(tolerances)))
            for seed, k in np.ndindex(bounds.shape):
                X_fit, _, y_fit, _ = train_test_split(X, y, test_size=0.2, random_state=seed)
                model = pb.CertifiedRegressor(
                    tolerance=tolerances[k], features=features, random_state=seed, **options
                )
                bounds[seed, k] = model.fit(X_fit, y_fit).certificate_.bound
            cells = " | ".join(f"{value:.3f}" for value in bounds.mean(axis=0))
            print(f"| {method}, {name} | {cells} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=("defaults", "methods", "ideas", "boston"))
    parser.add_argument("--sets", choices=("public", "other"), default="public")
    parser.add_argument("--shuffles", type=int, default=40)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", default=[""], help="ideas whose names have such text")
    arguments = parser.parse_args()
    if arguments.study == "boston":
        return boston()
    public = arguments.sets == "public"
    sets = {name: public_set(name) for name in PUBLIC} if public else dict(other_sets())
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.shuffles)
    if arguments.study == "ideas":
        return tolerance_ideas(sets, seeds, arguments.only)
    return against_holdout(sets, arguments.study == "methods", seeds)


if __name__ == "__main__":
    main()
