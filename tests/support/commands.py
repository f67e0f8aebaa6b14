"""Runs the command line in this process, and makes the files that its tests read."""

import contextlib
import csv
import io
import json
import subprocess
import sys
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

from pacbayes._cli import main

PROGRAM = [sys.executable, "-m", "pacbayes"]
HOSTILE = ["<script>alert(1)</script>", "=1+1", "[bold]", "$x_{", "^a.*$"]


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def records(self):
        return list(csv.DictReader(io.StringIO(self.out)))

    def column(self, name):
        return np.array([float(record[name] or "nan") for record in self.records])


def attempt(*arguments):
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8"), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        code = main([str(argument) for argument in arguments])
    out.flush()
    return Outcome(code, out.buffer.getvalue().decode(), err.getvalue())


def run(*arguments):
    outcome = attempt(*arguments)
    assert outcome.code == 0, outcome.err
    return outcome


def run_json(*arguments):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(run(*arguments, "--json").out, parse_constant=refuse)


def error_of(*arguments, code=1):
    outcome = attempt(*arguments)
    assert (outcome.code, outcome.out) == (code, ""), outcome
    return outcome.err


def close_to(expected, tolerance):
    return None if expected is None else pytest.approx(expected, rel=tolerance)


def run_process(*arguments, **options):
    command = [*PROGRAM, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def houses(n=300, seed=0, regions=("east", "north", "west")):
    """Price depends on size and region, and not on age."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "size": rng.uniform(40, 160, n).round(1),
            "region": rng.choice(regions, n),
            "age": rng.integers(0, 80, n),
        }
    )
    premium = frame.region.map({"east": 0, "north": 30, "west": -20, "airport": -50})
    return frame.assign(price=(100 + 2 * frame["size"] + premium + rng.normal(0, 10, n)).round(2))


def sales(n=300, seed=0):
    """Houses with a class in place of the price."""
    frame = houses(n, seed)
    price = frame.pop("price")
    return frame.assign(dear=np.where(price > 300, "yes", "no"))


def one_hot(frame, *, drop_first=False):
    """The features of `houses`, encoded by pandas."""
    levels = pd.get_dummies(frame.region, "region", "=", drop_first=drop_first, dtype=float)
    return pd.concat([frame[["size"]], levels, frame[["age"]]], axis=1)


def written(frame, path):
    frame.to_csv(path, index=False)
    return path
