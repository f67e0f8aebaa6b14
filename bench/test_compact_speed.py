"""The pass over categories and sparse rows, against rivals that do not expand them either."""

import numpy as np
import pandas as pd
import pytest
import tabmat
from scipy import sparse

import pacbayes as pb
from table import Rival
from test_regression import MEMORY, run_script
from workloads import with_categories


@pytest.mark.parametrize("weighted", [False, True])
def test_categories(race, weighted):
    """tabmat leaves out the products with y, the centring and the test of precision."""
    X, y = with_categories(400, 150, 30)
    frame = pd.DataFrame(
        {
            f"x{j}": block if isinstance(block, np.ndarray) else pd.Categorical(block.codes)
            for j, block in enumerate(X.blocks)
        }
    )
    rival, weights = tabmat.from_pandas(frame), np.random.default_rng(0).random(len(y))
    given = weights if weighted else None
    race(
        "Pass over categories" + ", with weights" * weighted,
        lambda: pb.Statistics().update(X, y, given),
        Rival("tabmat", lambda: rival.sandwich(weights), None if weighted else 2),
    )


def test_sparse_rows(race):
    n, width, per_row = 10**6, 2000, 10
    generator = np.random.default_rng(0)
    indices = generator.integers(width, size=n * per_row, dtype=np.int32)
    starts = np.arange(0, len(indices) + 1, per_row, dtype=np.int32)
    X = sparse.csr_array((generator.standard_normal(len(indices)), indices, starts), (n, width))
    X.sum_duplicates()
    y = generator.standard_normal(n)
    rival = Rival("SciPy's X.T @ X", lambda: X.T @ X, 3)
    race("Pass over sparse rows", lambda: pb.Statistics().update(X, y), rival, rounds=2)


@pytest.mark.parametrize(("more", "limit"), [((), 50), ((100_000,), 500)], ids=str)
def test_memory(more, limit):
    (extra,) = run_script(
        f"{MEMORY}X, y = workloads.with_categories(400, 150, 30, *{more}); reset_peak();"
        "before = megabytes(); pb.Statistics().update(X, y); print(megabytes() - before)"
    )
    print(f"\n{extra:.1f} MB beside the rows")
    assert extra < limit
