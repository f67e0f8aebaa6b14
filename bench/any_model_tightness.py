"""Bounds on any model against the best hold-out: python bench/any_model_tightness.py [STUDY...].

The studies are lightgbm, additive, groups and bands. They need ../shared, lightgbm and mapie.
"""

import sys
import time
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from scipy.stats import gmean
from sklearn.model_selection import train_test_split

import pacbayes as pb

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
TABLES = ("diamonds", "ames", "computers", "hotels", "texas", "wages", "loans")
SHARES = (0.35, 0.5, 0.65, 0.8)
BETS = 1 / (1 + np.exp(-np.linspace(-8, 7, 61)))


def boosting(**options):
    return LGBMRegressor(verbose=-1, n_jobs=1, **options)


@cache
def table(name):
    X = pd.read_parquet(DATA / "tables" / f"{name}.parquet")
    y = X.pop("y").to_numpy(float)
    return X.astype({c: "category" for c in X if X[c].dtype.kind not in "biuf"}), y


@cache
def best_holdout(name, seed):
    """LightGBM's least bound over the shares and the bets, and the test MSE of that model."""
    X, y = table(name)
    low, high = y.min(), y.max()
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.2, random_state=seed)
    found = []
    for cut in (round(share * len(y)) for share in SHARES):
        model = boosting().fit(X[:cut], y[:cut])
        losses = ((model.predict(X[cut:]).clip(low, high) - y[cut:]) / (high - low)) ** 2
        log_products = np.log1p(-BETS[:, None] * losses).sum(axis=1)
        bound = pb.bounds.product(log_products, len(losses), 0.05, bet=BETS).min()
        test = np.mean((model.predict(X_test).clip(low, high) - y_test) ** 2)
        found.append((bound * (high - low) ** 2, test))
    return min(found)


def timed(fit, *rows):
    start = time.perf_counter()
    return fit(*rows), time.perf_counter() - start


def against_the_holdout(make):
    print("| | Bound | Test MSE | Time over one fit |\n|---|---|---|---|")
    ratios = {}
    for name in TABLES:
        (X, y), each = table(name), []
        for seed in (0, 1):
            X_fit, X_test, y_fit, y_test = train_test_split(X, y, test_size=0.2, random_state=seed)
            options = {"target_range": (y.min(), y.max()), "random_state": seed}
            model, ours = timed(
                pb.CertifiedRegressor(estimator=make(), **options).fit, X_fit, y_fit
            )
            test = np.mean((model.predict(X_test) - y_test) ** 2)
            rival = (*best_holdout(name, seed), timed(make().fit, X_fit, y_fit)[1])
            each.append(np.divide((model.certificate_.bound, test, ours), rival))
        ratios[name] = gmean(each)
    ratios["geometric mean"] = gmean(list(ratios.values()))
    for name, (bound, test, seconds) in ratios.items():
        print(f"| {name} | {bound:.3f} | {test:.3f} | {seconds:.1f} |")


def groups(splits=100):
    """Four fifths of the people are fitted and certified, and the others are new."""
    X = pd.read_csv(DATA / "groups" / "wagepan.csv")
    y, person = X.pop("lwage").to_numpy(), X.pop("nr").to_numpy()
    X, found = X.to_numpy(float), []
    for seed in range(splits):
        rng = np.random.default_rng(seed)
        known = np.isin(person, rng.permutation(np.unique(person))[:436])
        shuffled = rng.permutation(np.flatnonzero(known))
        one_each = shuffled[np.unique(person[shuffled], return_index=True)[1]]
        model = pb.CertifiedRegressor(loss="tolerance", tolerance=0.5, random_state=seed)
        for rows, labels in ((known, person[known]), (one_each, None), (known, None)):
            model.fit(X[rows], y[rows], groups=labels)
            missed = np.mean(np.abs(model.predict(X[~known]) - y[~known]) > 0.5)
            found.append((model.certificate_.bound, missed, missed > model.certificate_.bound))
    print("| | Bound | Missed, new people | Splits above the bound |\n|---|---|---|---|")
    means = np.reshape(found, (splits, 3, 3)).mean(axis=0)
    for name, row in zip(("groups=", "One row a person", "Ignoring people"), means, strict=True):
        print(f"| {name} | {row[0]:.3f} | {row[1]:.3f} | {row[2]:.0%} |")


def conformal_quantiles(X, y, seed):
    from mapie.regression import ConformalizedQuantileRegressor

    X_fit, X_held, y_fit, y_held = train_test_split(X, y, test_size=0.3, random_state=seed)
    models = [boosting(objective="quantile", alpha=a).fit(X_fit, y_fit) for a in (0.05, 0.95, 0.5)]
    rival = ConformalizedQuantileRegressor(models, confidence_level=0.9, prefit=True)
    rival.conformalize(X_held, y_held)
    return lambda X: rival.predict_interval(X)[1][:, :, 0].T


def bands(splits=10):
    X, y = table("diamonds")
    found = {"Learnt scale": [], "Constant": [], "MAPIE, conformalised quantiles": []}
    for seed in range(splits):
        X_fit, X_test, y_fit, y_test = train_test_split(
            X, np.exp(y), test_size=0.2, random_state=seed
        )
        fifth = pd.qcut(X_test["carat"], 5, labels=False).to_numpy()
        options = {"estimator": boosting(), "miss_rate": 0.1, "random_state": seed}
        ours = (pb.CertifiedRegressor(loss=loss, **options) for loss in ("interval", "tolerance"))
        methods = [model.fit(X_fit, y_fit).predict_interval for model in ours]
        methods.append(conformal_quantiles(X_fit, y_fit, seed))
        for results, method in zip(found.values(), methods, strict=True):
            lower, upper = method(X_test)
            missed = (y_test < lower) | (y_test > upper)
            worst = (np.bincount(fifth, missed) / np.bincount(fifth)).max()
            results.append((np.mean(upper - lower), missed.mean(), worst, missed.mean() > 0.1))
    print("| | Mean width | Missed | Worst fifth (most) | Splits over 10% |\n|---|---|---|---|---|")
    for name, results in found.items():
        (width, missed, worst, over), most = np.mean(results, axis=0), np.max(results, axis=0)[2]
        print(f"| {name} | {width:.0f} | {missed:.1%} | {worst:.1%} ({most:.1%}) | {over:.0%} |")


STUDIES = {
    "lightgbm": lambda: against_the_holdout(boosting),
    "additive": lambda: against_the_holdout(pb.AdditiveRegressor),
    "groups": groups,
    "bands": bands,
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for study in sys.argv[1:] or STUDIES:
        print(f"\n## {study}\n")
        STUDIES[study]()
