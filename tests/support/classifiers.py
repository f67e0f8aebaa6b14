"""Data and sources for the classifiers' tests."""

import json
import pickle

import numpy as np

from pacbayes._base.arrays import as_columns
from pacbayes._data.sources import Batch, Source


def logistic_rows(n=400, d=4, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    return X, (X @ np.linspace(2, -1, d) + 0.5 + rng.logistic(size=n) > 0).astype(int)


def reference_values(shared, name):
    entries = json.loads((shared / "reference" / "values.json").read_text())
    found = [(e["inputs"], float(e["value"])) for e in entries if e["name"] == name]
    assert found
    return found


class Batches(Source):
    """Rows in pieces, reduced through pickle as on a cluster."""

    def __init__(self, X, y, size, learnt_columns=()):
        self.X, self.y, self.size, self.learnt = X, y, size, learnt_columns

    @property
    def learnt_columns(self):
        return self.learnt

    def batches(self):
        for start in range(0, len(self.y), self.size):
            rows = slice(start, start + self.size)
            yield Batch(as_columns(self.X[rows]), self.y[rows].astype(float), None, start)

    def reduce(self, function, merge):
        return super().reduce(*pickle.loads(pickle.dumps((function, merge))))
