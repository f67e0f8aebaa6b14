"""Counts false certificates for every method, loss and predictor in every simulated setting."""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from support import certificate_simulation as simulation


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000, help="data sets for each cell")
    parser.add_argument("--only", nargs="+", default=[""], help="rows whose names have such text")
    arguments = parser.parse_args()
    names = list(simulation.settings())
    configurations = simulation.FITS + simulation.MONITORS
    # One binomial test a cell, at a level of 5% for the whole table.
    level = 0.05 / (len(names) * len(configurations))

    print(f"False certificates out of {arguments.trials}, at delta = {simulation.DELTA}\n")
    print("| |", " | ".join(names), "|")
    rejected = 0
    for configuration in configurations:
        title = ", ".join(configuration)
        if any(text in title for text in arguments.only):
            counts = [simulation.failures(name, configuration, arguments.trials) for name in names]
            rejected += sum(simulation.too_many(k, arguments.trials, level) for k in counts)
            print(f"| {title} |", " | ".join(map(str, counts)), "|", flush=True)
    print(f"\n{rejected} cells fail the binomial test")
    return int(rejected > 0)


if __name__ == "__main__":
    sys.exit(main())
