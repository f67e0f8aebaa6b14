"""Tightness and validity of the ensemble certificates.

python bench/study_ensembles.py tightness ../shared/data
python bench/study_ensembles.py validity
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.model_selection import train_test_split

import pacbayes as pb
from pacbayes._base.display import text_table

METHODS = ("erm", "soft_erm", "gibbs", "first_order", "tandem")
CLASSIFICATION = ("banknote", "kr-vs-kp", "spambase", "optdigits", "waveform", "pima")
REGRESSION = ("concrete", "kin8nm", "power")
DELTA = 0.05


def load(folder: Path, name: str) -> tuple[np.ndarray, np.ndarray, dict]:
    if name in REGRESSION:
        table = np.loadtxt(folder / "regression" / f"{name}.txt")
        y = table[:, -1]
        return table[:, :-1], y, {"target_range": (y.min(), y.max())}
    frame = pd.read_csv(folder / "classification" / f"{name}.csv", header=None)
    return pd.get_dummies(frame.iloc[:, :-1]).to_numpy(float), frame.iloc[:, -1].to_numpy(), {}


def mean_loss(predictions: np.ndarray, y: np.ndarray, options: dict) -> float:
    return np.mean((predictions - y) ** 2 if options else predictions != y)


def new_forest(options: dict, trees: int, seed: int):
    kind = RandomForestRegressor if options else RandomForestClassifier
    return kind(trees, random_state=seed)


def tightness(folder: Path, splits: int) -> None:
    rows = []
    for name in CLASSIFICATION + REGRESSION:
        X, y, options = load(folder, name)
        found = defaultdict(list)
        for seed in range(splits):
            X_fit, X_test, y_fit, y_test = train_test_split(X, y, test_size=0.2, random_state=seed)
            forest = new_forest(options, 50, seed).fit(X_fit, y_fit)
            for method in ("erm", "first_order", "tandem"):
                result = pb.certify_ensemble(forest, X_fit, y_fit, method=method, **options)
                error = mean_loss(result.predict(X_test), y_test, options)
                found[method].append((result.certificate.bound, error))
            # The rival: a forest on 80% of the same rows, certified alone on the rest.
            cut = int(0.8 * len(y_fit))
            rival = new_forest(options, 50, seed).fit(X_fit[:cut], y_fit[:cut])
            held, n = mean_loss(rival.predict(X_fit[cut:]), y_fit[cut:], options), len(y_fit) - cut
            scale, method = (np.ptp(y) ** 2, "kl") if options else (1, "binomial")
            bound = scale * pb.bounds.holdout(held / scale, n, method=method)
            found["hold-out"].append((bound, mean_loss(rival.predict(X_test), y_test, options)))
        cells = ["{:.3g} ({:.3g})".format(*np.mean(pairs, axis=0)) for pairs in found.values()]
        rows.append((name, len(y_fit), *cells))
    print("Mean bound (test loss)\n" + text_table(("set", "rows", *found), rows))


def population(setting: str, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, dict]:
    """A finite population to draw rows from, so that true risks are exact."""
    X = rng.normal(size=(2000, 3))
    noise = rng.standard_t(2, 2000)
    if setting == "heavy tails":
        return X, np.clip(X[:, 0] + noise, -8, 8), {"target_range": (-8, 8)}
    labels = {
        "random labels": noise > 0,
        "rare class": noise > 4,
        "sorted rows": np.digitize(X[:, 0] + 0.1 * noise, [-0.5, 0.5]),
    }
    return X, labels[setting].astype(int), {}


def validity(trials: int) -> None:
    rng, rows = np.random.default_rng(0), []
    for setting in ("random labels", "rare class", "sorted rows", "heavy tails"):
        X, y, options = population(setting, rng)
        failures = defaultdict(int)
        for seed in range(trials):
            drawn = rng.integers(len(y), size=600)
            if setting == "sorted rows":
                drawn = drawn[np.argsort(y[drawn], kind="stable")]
            forest = new_forest(options, 8, seed).fit(X[drawn], y[drawn])
            votes = np.array([tree.predict(X) for tree in forest]).T
            risks = np.array([mean_loss(column, y, options) for column in votes.T])
            for method in METHODS:
                result = pb.certify_ensemble(forest, X[drawn], y[drawn], method=method, **options)
                is_vote = result.certificate.predictor == "vote"
                truth = (
                    mean_loss(result.predict(X), y, options) if is_vote else risks @ result.weights
                )
                failures[method] += result.certificate.bound < truth
            # In-bag rows counted too: this one must fail.
            leaky = pb.certify_finite_class(predictions=votes[drawn], y=y[drawn], **options)
            failures["leaky"] += leaky.certificate.bound < risks[leaky.best]
        rows.append((setting, *map(int, failures.values())))
        assert all(stats.binom.sf(failures[m] - 1, trials, DELTA) > 1e-3 for m in METHODS), rows
    print(f"Failures in {trials} data sets\n" + text_table(("setting", *failures), rows))
    assert stats.binom.sf(rows[0][-1] - 1, trials, DELTA) < 1e-3


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    studies = parser.add_subparsers(required=True, dest="study")
    studies.add_parser("validity").add_argument("--trials", type=int, default=1000)
    on_data = studies.add_parser("tightness")
    on_data.add_argument("folder", type=Path)
    on_data.add_argument("--splits", type=int, default=5)
    arguments = parser.parse_args()
    if arguments.study == "validity":
        validity(arguments.trials)
    else:
        tightness(arguments.folder, arguments.splits)
