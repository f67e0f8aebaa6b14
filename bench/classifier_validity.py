"""Counts false certificates of the classifiers: python bench/classifier_validity.py [TRIALS]."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))

from support.classifier_simulation import METHODS, allowed_failures, failures, populations, simulate


def main(trials: int) -> int:
    allowed, most = allowed_failures(trials), 0
    print(f"False certificates in {trials} samples; more than {allowed} is a failure.\n")
    print("| Method |", " | ".join(populations()), "|")
    print("|---" * (len(populations()) + 1) + "|")
    for name, method in METHODS.items():
        counts = [
            failures(simulate(method, population, trials, seed))
            for seed, population in enumerate(populations().values())
        ]
        print(f"| {name} |", " | ".join(map(str, counts)), "|", flush=True)
        most = max(most, *counts)
    return int(most > allowed)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000))
