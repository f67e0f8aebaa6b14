"""The classifiers' certificates beside published ones and the best hold-out.

    python bench/classifier_tightness.py {linear,other,kernel} [SPLITS]

`linear` and `kernel` read ../shared/data/classification. `other` uses synthetic data and the sets
that scikit-learn ships, on which the defaults were chosen. Cells are means over random 80/20
splits: the bound from the 80%, and the error rate on the 20%.
"""

import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from pacbayes._classifier_methods import LEARNING_SHARES
from scipy import stats
from sklearn import datasets
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import pacbayes as pb
from best_holdout import SHARES, best_holdout, luckiest_bound

DATA = Path(__file__).resolve().parents[2] / "shared" / "data" / "classification"
# Biggs and Guedj (2023), Table 2: the best Gibbs bound of each set.
LINEAR = {
    "haberman": 0.4140,
    "breast-cancer": 0.1387,
    "tic-tac-toe": 0.2148,
    "banknote": 0.1292,
    "kr-vs-kp": 0.1633,
    "spambase": 0.3054,
    "mushroom": 0.0551,
    "adult": 0.2108,
}
# Parrado-Hernández et al. (2012): the best bound of each set, at delta = 0.01.
KERNEL = {"optdigits": 0.031, "waveform": 0.126, "pima": 0.341, "spambase": 0.111}


def to_unit_box(X):
    """The published protocol's scaling, by the whole file's ranges."""
    low, high = X.min(axis=0), X.max(axis=0)
    return 2 * (X - low) / np.where(high > low, high - low, 1) - 1


def read(name):
    table = pd.read_csv(DATA / f"{name}.csv", header=None, na_values="?").dropna()
    y = table.pop(0 if name == "mushroom" else table.columns[-1]).to_numpy()
    if name == "breast-cancer":
        del table[0]
    y = y % 2 if name == "optdigits" else y == 1 if name == "waveform" else y == max(y)
    return pd.get_dummies(table).to_numpy(float), y.astype(int)


def other_sets():
    rng = np.random.default_rng(0)
    digits, digit = datasets.load_digits(return_X_y=True)
    patients, progress = datasets.load_diabetes(return_X_y=True)
    normal, heavy = rng.normal(size=(1500, 5)), rng.standard_t(3, size=(1000, 10))
    three_or_eight = np.isin(digit, (3, 8))
    return {
        "wdbc": datasets.load_breast_cancer(return_X_y=True),
        "odd digits": (digits, digit % 2),
        "digit 0": (digits, digit == 0),
        "3 or 8": (digits[three_or_eight], digit[three_or_eight] == 3),
        "diabetes": (patients, progress > 140),
        "clusters": datasets.make_classification(
            3000, 30, n_informative=8, flip_y=0.05, random_state=1
        ),
        "separable": (normal, normal.sum(axis=1) > 0.5),
        "heavy tails": (heavy, heavy[:, :4].sum(axis=1) + rng.logistic(size=1000) > 2),
    }


def certified(**options):
    def fit(X, y, seed):
        model = pb.CertifiedClassifier(random_state=seed, **options).fit(X, y)
        return model, model.certificate_.bound

    return fit


def margin(X, y, seed):
    model = LogisticRegression(max_iter=1000).fit(X, y)
    return model, pb.certify_margin(model, X, y).bound


def laplace(X, y, seed):
    model = pb.BayesianLogisticClassifier().fit(X, y)
    return model, model.certify(X, y).bound


def kernels(X, y, seed):
    size = min(500, len(y) // 2)
    features = [
        make_pipeline(StandardScaler(), Nystroem(gamma=width / X.shape[1], n_components=size))
        for width in (0.1, 0.3, 1)
    ]
    return certified(predictor="gibbs", delta=0.01, features=features)(X, y, seed)


LINEAR_METHODS = {
    "fixed (default)": certified(),
    "fixed, learnt prior": certified(method="pac_bayes"),
    "fixed, data-free prior": certified(prior="data_free"),
    "Gibbs (default)": certified(predictor="gibbs"),
    "Gibbs, hold-out": certified(predictor="gibbs", method="holdout"),
    "Gibbs, data-free prior": certified(predictor="gibbs", prior="data_free"),
    "margin of LogisticRegression": margin,
    "Laplace posterior": laplace,
}


def measure(method, X, y, splits):
    results = []
    for seed in range(splits):
        order = np.random.default_rng(seed).permutation(len(y))
        given, test = np.split(order, [round(0.8 * len(y))])
        model, bound = method(X[given], y[given], seed)
        results.append((bound, 1 - model.score(X[test], y[test])))
    return np.array(results)


def holdouts(X, y, splits):
    """The default's own learner and binomial bound, at each of the rival's shares."""
    results = []
    for share in SHARES:
        with patch.dict(LEARNING_SHARES, holdout=share):
            results.append(measure(certified(method="holdout"), X, y, splits))
    return results


def print_row(name, cells, rival=None):
    row = [f"{bound:.4f} ({error:.4f})" for bound, error in cells]
    if rival is not None:
        # Some sets have no test error at all, so the errors are summed before they are divided.
        row += [f"{stats.gmean(cells[:, 0] / rival[:, 0]):.3f}"]
        row += [f"{cells[:, 1].sum() / rival[:, 1].sum():.3f}"]
    print(f"| {name} |", " | ".join(row), "|", flush=True)


def main(study, splits):
    published = {"linear": LINEAR, "kernel": KERNEL, "other": {}}[study]
    sets = {name: read(name) for name in published} or other_sets()
    data = [(to_unit_box(X), y) for X, y in sets.values()]
    print("| |", " | ".join(sets), "|")
    methods, rival = {"Gibbs, three kernels": kernels}, None
    if study != "kernel":
        results = [holdouts(X, y, splits) for X, y in data]
        shares, cells = zip(*map(best_holdout, results), strict=True)
        methods, rival = LINEAR_METHODS, np.array(cells)
        print_row("best hold-out", rival, rival)
        print("| its share |", " | ".join(f"{share:.0%}" for share in shares), "|")
        luck = stats.gmean([luckiest_bound(result) for result in results] / rival[:, 0])
        print(f"| each split's best share, over that | {luck:.3f} |")
    for name, method in methods.items():
        cells = np.array([measure(method, X, y, splits).mean(axis=0) for X, y in data])
        print_row(name, cells, rival)
    if published:
        print("| published |", " | ".join(map(str, published.values())), "|")


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else 10)
