"""The pass over categories and sparse rows, against rivals that do not expand them either."""

import numpy as np
import pandas as pd
import pytest
import tabmat
from scipy import sparse

import pacbayes as pb
from test_regression import MEMORY, run_script
from workloads import with_categories


@pytest.mark.parametrize("weighted", [False, True])
def test_categories(cost, weighted):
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
    ratio = cost(lambda: pb.Statistics().update(X, y, given), lambda: rival.sandwich(weights))
    assert weighted or ratio <= 1 / 2


def test_sparse_rows(cost):
    n, width, per_row = 10**6, 2000, 10
    generator = np.random.default_rng(0)
    indices = generator.integers(width, size=n * per_row, dtype=np.int32)
    starts = np.arange(0, len(indices) + 1, per_row, dtype=np.int32)
    X = sparse.csr_array((generator.standard_normal(len(indices)), indices, starts), (n, width))
    X.sum_duplicates()
    y = generator.standard_normal(n)
    assert cost(lambda: pb.Statistics().update(X, y), lambda: X.T @ X, rounds=3) <= 1 / 3


def test_many_levels(cost):
    """Over the pass without the fourth category."""
    few, many = with_categories(400, 150, 30), with_categories(400, 150, 30, 100_000)
    cost(lambda: pb.Statistics().update(*many), lambda: pb.Statistics().update(*few), rounds=5)


@pytest.mark.parametrize(("more", "limit"), [((), 50), ((100_000,), 500)], ids=str)
def test_memory(more, limit):
    (extra,) = run_script(
        f"{MEMORY}X, y = workloads.with_categories(400, 150, 30, *{more}); reset_peak();"
        "before = megabytes(); pb.Statistics().update(X, y); print(megabytes() - before)"
    )
    print(f"\n{extra:.1f} MB beside the rows")
    assert extra < limit
