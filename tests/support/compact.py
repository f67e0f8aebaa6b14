"""Compact rows, and the slow way to what they stand for."""

import numpy as np

import pacbayes as pb
from pacbayes._base.arrays import Columns
from pacbayes._base.blocks import Band, Category, SparseRows


def mixed_rows(n, levels=12, offset=1e6, seed=0):
    """(X, y, weights), with every kind of block. Sparse indices are unsorted and repeat."""
    rng = np.random.default_rng(seed)

    def scattered(width, dtype):
        starts = np.r_[0, np.cumsum(rng.integers(4, size=n))].astype(dtype)
        indices = rng.integers(width, size=starts[-1]).astype(dtype)
        return SparseRows(starts, indices, rng.integers(-9, 9, size=starts[-1]) / 8, width)

    def band(width, columns, dtype=np.float64):
        codes = rng.integers(-1, columns - width + 1, size=n)
        return Band(codes, columns, rng.random((width, n)).astype(dtype).T)

    blocks = [
        rng.normal(size=n),
        Category(rng.integers(3, size=n).astype(np.int8), 3),
        scattered(6, np.int32),
        band(2, 7),
        Category(rng.integers(-2, levels - 1, size=n).astype(np.int16), levels),
        offset + rng.normal(size=(n, 2)),
        Category(np.full(n, -1), 0),
        band(4, 8, np.float32),
        scattered(4, np.int64),
        band(1, 3),
        band(3, 4),
        band(5, 6),
    ]
    y = blocks[0] + blocks[1].codes - 1 + rng.normal(size=n)
    return Columns.of(blocks), y, rng.random(n) * (rng.random(n) < 0.9)


def expand(X):
    parts = []
    for block in X.blocks:
        if isinstance(block, np.ndarray):
            parts.append(block)
            continue
        dense = np.zeros(block.shape)
        if isinstance(block, SparseRows):
            rows = np.repeat(np.arange(len(block)), np.diff(block.starts))
            np.add.at(dense, (rows, block.indices), block.values)
        else:
            rows = np.flatnonzero(block.codes >= 0)
            values = block.values if isinstance(block, Band) else np.ones((len(block), 1))
            for k in range(values.shape[1]):
                dense[rows, block.codes[rows] + k] = values[rows, k]
        parts.append(dense)
    return np.column_stack(parts)


def sums_of(X, y, weights=None, precision="auto"):
    return pb.Statistics(precision=precision).update(X, y, weights)


def assert_same_sums(found, expected, tolerance=1e-13):
    """Each difference is measured against the spreads of its columns."""
    width = expected.n_features + expected.n_targets
    a, b = (each._sums.with_levels_apart(0, 0).values() for each in (found, expected))
    assert len(a) == len(b)
    assert a[0] == b[0]
    gap = a - b
    assert abs(gap[1] + gap[2]) <= tolerance * b[1]
    means, deviations = expected._moments()
    mean_gaps = gap[3 : 3 + 2 * width].reshape(2, -1).sum(axis=0)
    assert (np.abs(mean_gaps) <= tolerance * deviations + 1e-29 * np.abs(means)).all()
    scale = b[1] * np.outer(deviations, deviations)[np.tril_indices(width)]
    cross_gaps = gap[3 + 3 * width :].reshape(2, -1).sum(axis=0)
    assert (np.abs(cross_gaps) <= tolerance * scale).all()
