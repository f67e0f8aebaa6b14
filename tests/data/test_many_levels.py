"""A category whose sums are kept apart, because it has too many levels for a dense matrix."""

import pickle

import numpy as np
import pytest
from scipy import sparse

import pacbayes as pb
from pacbayes._base.arrays import Columns
from pacbayes._base.blocks import Category
from pacbayes._core.statistics import MAX_COLUMNS, MAX_LEVELS, Sums
from support.compact import assert_same_sums, expand, mixed_rows, sums_of

LEVELS, FIRST = 1050, 17


@pytest.fixture(scope="module")
def rows():
    X, y, weights = mixed_rows(1500, LEVELS, offset=1e3)
    return X, y, weights, sums_of(expand(X), y, weights, "extended")


@pytest.mark.parametrize(("precision", "tolerance"), [("double", 1e-14), ("extended", 1e-25)])
def test_equal_to_dense_rows(rows, instruction_set, precision, tolerance):
    X, y, weights, expected = rows
    found = sums_of(X, y, weights, precision)
    assert found._sums.levels == (FIRST, LEVELS)
    assert_same_sums(found, expected, tolerance)


def test_merging_with_their_like_and_with_dense_rows(rows):
    X, y, weights, expected = rows
    first, second = (sums_of(X.rows(r), y[r], weights[r]) for r in (slice(900), slice(900, None)))
    assert (first + second)._sums.levels == (FIRST, LEVELS)
    assert_same_sums(first + second, expected)
    dense = sums_of(expand(X)[:900], y[:900], weights[:900], "double")
    assert_same_sums(dense + second, expected)


@pytest.mark.parametrize("early", [5, 1020])
def test_levels_that_appear_late(early):
    rng = np.random.default_rng(0)
    codes = np.r_[rng.integers(early, size=400), rng.integers(LEVELS, size=400)]
    other, x, y = rng.integers(3, size=800), 50 + rng.normal(size=800), rng.normal(size=800)

    def part(which, levels):
        blocks = [x[which], Category(codes[which], levels), Category(other[which], 3)]
        return sums_of(Columns.of(blocks), y[which], precision="double")

    index = [*range(early + 1), *[-1] * (LEVELS - early), *range(early + 1, early + 4)]
    widened = part(slice(400), early)._remap(index, categories=[(1, LEVELS), (LEVELS + 1, 3)])
    total = widened + part(slice(400, None), LEVELS)
    assert total._sums.levels == (1, LEVELS)
    assert_same_sums(total, part(slice(None), LEVELS))


def test_remapping(rows):
    X, y, weights, expected = rows
    found = sums_of(X, y, weights)
    backwards = list(range(X.n_columns))[::-1]
    assert found._remap(backwards)._sums.levels[1] == LEVELS
    for index in (backwards, [FIRST + 3, 0, -1, FIRST + 3, FIRST + 9, X.n_columns - 1]):
        assert_same_sums(found._remap(index), expected._remap(index))
    with pytest.raises(ValueError, match="zeros and ones"):
        found._sums.with_levels_apart(0, 4)


def test_a_hundred_thousand_levels_save_and_share_threads(tmp_path):
    rng = np.random.default_rng(0)
    n, levels = 50_000, 100_000
    codes, x, y = rng.integers(levels, size=n), rng.normal(size=n), rng.normal(size=n)
    X = Columns.of([x, Category(codes, levels), Category(codes % 7, 7)])
    statistics = pb.Statistics(n_threads=1).update(X, y)
    assert pb.Statistics(n_threads=3).update(X, y) == statistics
    statistics.save(tmp_path / "sums")
    assert pb.Statistics.load(tmp_path / "sums") == statistics
    assert pickle.loads(pickle.dumps(statistics)) == statistics
    some = np.column_stack([x, codes == codes[0], codes == codes[1], codes % 7 == 2])
    index = [0, 1 + codes[0], 1 + codes[1], levels + 3]
    assert_same_sums(statistics._remap(index), sums_of(some, y))


def test_damaged_values_are_refused(rows):
    X, y, weights, _ = rows
    values = sums_of(X, y, weights)._sums.values()
    rest = X.n_columns + 1 - LEVELS
    level_weights = 5 + 3 * (X.n_columns + 1) + rest * (rest + 1)
    places = [0, 1, level_weights, level_weights + 2 * LEVELS, level_weights + 3 * LEVELS]
    for place in places:
        for value in (-1e9, 1e9 + 0.5):
            with pytest.raises(ValueError, match=r"saved statistics|category"):
                Sums(X.n_columns, 1, np.where(np.arange(len(values)) == place, value, values))
    for damaged in (values[:-1], np.r_[values, 0]):
        with pytest.raises(ValueError, match="wrong size"):
            Sums(X.n_columns, 1, damaged)


def test_the_limits():
    codes, y = np.zeros(3, np.int32), np.arange(3.0)
    for X, message in [
        (Columns.of([Category(codes, MAX_LEVELS + 1)]), f"the limit is {MAX_LEVELS}"),
        (Columns.of([Category(codes, MAX_COLUMNS)] * 2), "besides the largest category"),
        (sparse.csr_array((3, 10**9)), f"the limit is {MAX_COLUMNS} columns"),
    ]:
        with pytest.raises(ValueError, match=message):
            pb.Statistics().update(X, y)
