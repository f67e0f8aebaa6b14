"""Tightness and validity of the sign-off and of the alarm.

python bench/study_sign_off.py tightness
python bench/study_sign_off.py validity
python bench/study_sign_off.py alarm
python bench/study_sign_off.py groups ../shared/data/groups/wagepan.csv
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import pacbayes as pb
from pacbayes._base.display import text_table

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support import sign_off

DELTA = 0.05


def tightness(rng: np.random.Generator) -> None:
    noises = {
        "normal": rng.standard_normal,
        "Student, 3": lambda n: rng.standard_t(3, n),
        "rare and large": lambda n: 100.0 * (rng.random(n) < 0.02),
    }
    rows = []
    for name, noise in noises.items():
        squared, binomial = [], []
        for n in (10, 100, 1000, 10**4, 10**5):
            for spread in (0.003, 0.03, 0.1, 0.3):
                y, errors = np.zeros(n), np.abs(spread * noise(n)).clip(max=1)
                found = pb.certify(y, errors, "squared_error", target_range=(0, 1)).bound
                squared.append(found / min(sign_off.best_product(errors**2), 1))
                wrong = errors > spread
                binomial.append(pb.certify(y, wrong).bound / sign_off.exact_binomial(wrong))
        rows.append((name, max(squared), np.abs(np.subtract(binomial, 1)).max()))
    print(text_table(("errors", "worst MSE bound / best bet's", "worst gap to binomial"), rows))


def validity(repeats: int) -> None:
    rows = [(t.__name__, sign_off.failure_rate(t, DELTA, repeats)) for t in sign_off.TRIALS]
    print(text_table(("trial", f"false, of {repeats:,} at delta = {DELTA}"), rows))


def alarm(rng: np.random.Generator, repeats: int) -> None:
    rates = np.repeat([0.05, 0.15], [10_000, 5000])
    rang = [pb.bounds.alarm(rng.random(len(rates)) < rates, 0.075) for _ in range(repeats)]
    delays = np.array([np.inf if row is None else row - 10_000 for row in rang])
    print(f"rang before the jump: {np.mean(delays <= 0):.2%} of {repeats:,} streams")
    print("delay at 10%, 50% and 90%:", np.quantile(delays[delays > 0], [0.1, 0.5, 0.9]))
    false = [pb.bounds.alarm(rng.random(50_000) < 0.075, 0.075) for _ in range(repeats)]
    print(f"rang in 50,000 rows exactly at the level: {np.mean([*map(bool, false)]):.2%}")


def groups(rng: np.random.Generator, path: Path) -> None:
    """Fit on half of the people. Samples are drawn from the rest, so the true risk is known."""
    table = pd.read_csv(path)
    X, y, people = table.drop(columns=["nr", "lwage"]), table.lwage, table.nr.unique()
    rows = []
    for _ in range(40):
        fitted = table.nr.isin(rng.permutation(people)[: len(people) // 2])
        errors = pb.BayesianRegressor().fit(X[fitted], y[fitted]).predict(X) - y
        panel = errors[~fitted].to_numpy().reshape(table.nr[~fitted].nunique(), -1)
        for _ in range(25):
            sample = panel[rng.integers(0, len(panel), len(panel))]
            person = np.indices(sample.shape)[0].ravel()
            one = sample[np.arange(len(sample)), rng.integers(0, sample.shape[1], len(sample))]
            cases = ((sample.ravel(), person), (one, None), (sample.ravel(), None))
            bounds = [
                pb.certify(0 * e, e, "tolerance", tolerance=0.5, groups=g).bound for e, g in cases
            ]
            rows.append([np.mean(np.abs(panel) > 0.5), *bounds])
    risks, *bounds = np.transpose(rows)
    names = ("groups", "one row a person", "rows taken as independent")
    found = [(name, b.mean(), np.mean(b < risks)) for name, b in zip(names, bounds, strict=True)]
    print(f"true miss rate {risks.mean():.4f}")
    print(text_table(("sample", "mean bound", "share false"), found))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=["tightness", "validity", "alarm", "groups"])
    parser.add_argument("file", nargs="?", type=Path)
    parser.add_argument("--repeats", type=int, default=2000)
    arguments, generator = parser.parse_args(), np.random.default_rng(0)
    {
        "tightness": lambda: tightness(generator),
        "validity": lambda: validity(arguments.repeats),
        "alarm": lambda: alarm(generator, arguments.repeats),
        "groups": lambda: groups(generator, arguments.file),
    }[arguments.study]()
