import _thread
import copy
import multiprocessing
import pickle
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pacbayes as pb
from support.oracles import exact_moments, linear_data, stored_moments

PRECISIONS = ["double", "extended"]


def assert_near(statistics, expected, tolerance):
    total, means, cross, _ = stored_moments(statistics)
    lengths = np.sqrt(np.diag(expected[2]).astype(float))
    assert abs(total - expected[0]) <= 1e-30 * total
    spread = lengths / np.sqrt(float(total))
    assert np.all(abs(means - expected[1]) <= tolerance * spread + 1e-31 * abs(means))
    assert np.all(abs(cross - expected[2]) <= tolerance * np.outer(lengths, lengths))


@pytest.mark.parametrize(("precision", "tolerance"), [("double", 3e-15), ("extended", 1e-28)])
@pytest.mark.parametrize("weighted", [False, True])
def test_kernels_match_exact_arithmetic(instruction_set, precision, tolerance, weighted):
    for n, d in [
        (1, 1),
        (1101, 1),
        (7, 2),
        (600, 3),
        (300, 4),
        (257, 5),
        (40, 8),
        (33, 13),
        (19, 22),
    ]:
        X, y = linear_data(n, d, seed=n)
        weights = np.random.default_rng(d).uniform(0.1, 3, n) if weighted else None
        statistics = pb.Statistics(precision=precision).update(X, y, weights)
        assert_near(statistics, exact_moments(np.column_stack([X, y]), weights), tolerance)


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("d", [118, 121, 127, 128, 247])
def test_wide_panels_cover_every_pair_once(instruction_set, precision, d):
    X, y = linear_data(300, d)
    values = pb.Statistics(precision=precision).update(X, y)._sums.values()
    expected = 299 * np.cov(np.column_stack([X, y]).T)[np.tril_indices(d + 1)]
    np.testing.assert_allclose(values[3 * d + 6 :][: len(expected)], expected, atol=1e-9)


def test_the_fast_pass_is_exact_on_small_integers_at_every_narrow_width(instruction_set):
    rng = np.random.default_rng(0)
    for d in range(1, 67):
        rows = rng.integers(-9, 10, (1090 + d, d + 1))
        for weights in [None, rng.integers(0, 3, len(rows)) ** 2]:
            arguments = rows[:, :d].astype(float), rows[:, d], weights
            fast, exact = (pb.Statistics(precision=p).update(*arguments) for p in PRECISIONS)
            sums = slice(3 * d + 6, None)
            found, expected = (statistics._sums.values()[sums] for statistics in (fast, exact))
            np.testing.assert_allclose(found, expected, rtol=1e-15, atol=1e-11)


@pytest.mark.parametrize("precision", PRECISIONS)
def test_error_estimates_are_the_size_of_the_errors(instruction_set, precision):
    X, y = linear_data(3000, 3)
    X[0, 0], X[:, 1] = 1e9, np.sort(X[:, 1]) + 1e7
    _, _, cross, errors = stored_moments(pb.Statistics(precision=precision).update(X, y))
    actual = abs(cross - exact_moments(np.column_stack([X, y]))[2]).astype(float)
    assert 1e-3 < np.max(actual / np.sqrt(np.outer(errors, errors))) < 16


def unaligned(X):
    raw = np.zeros(X.nbytes + 1, dtype=np.uint8)[1:].view(X.dtype).reshape(X.shape)
    raw[:] = X
    return raw


LAYOUTS = {
    "C": np.ascontiguousarray,
    "Fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(np.repeat(X, 2, axis=0), 3, axis=1)[::2, ::3],
    "padded": lambda X: np.pad(X, ((0, 0), (1, 2)), constant_values=np.nan)[:, 1:-2],
    "reversed": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "unaligned": unaligned,
    "big-endian": lambda X: X.astype(X.dtype.newbyteorder(">")),
    "pandas": pd.DataFrame,
    "polars": pl.DataFrame,
    "lists": np.ndarray.tolist,
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_layout_changes_no_bit(instruction_set, layout, dtype):
    for d in range(1, 26):
        X, y = (array.astype(dtype) for array in linear_data(531, d))
        for weights in [None, np.arange(531.0) % 4]:
            expected = pb.Statistics(precision="double").update(X.astype(float), y, weights)
            got = pb.Statistics(precision="double").update(LAYOUTS[layout](X), y, weights)
            np.testing.assert_array_equal(got._sums.values(), expected._sums.values())


@pytest.mark.parametrize("layout", ["C", "polars"])
@pytest.mark.parametrize("types", [(np.float32, np.float64), (np.float64, np.float32)])
def test_a_change_of_type_at_any_column_changes_no_bit(instruction_set, layout, types):
    before, after = types
    for d in range(1, 26):
        X, y = (array.astype(np.float32).astype(float) for array in linear_data(203, d))
        expected = pb.Statistics(precision="double").update(X, y)._sums.values()
        for cut in [d] if layout == "C" else range(d + 1):
            columns = {str(j): X[:, j].astype(before if j < cut else after) for j in range(d)}
            given = X.astype(before) if layout == "C" else pl.DataFrame(columns)
            got = pb.Statistics(precision="double").update(given, y.astype(after))
            np.testing.assert_array_equal(got._sums.values(), expected)


@pytest.mark.parametrize("layout", ["C", "Fortran", "strided", "pandas", "polars", "mapped"])
def test_rows_are_not_copied(layout, tmp_path):
    X, y = linear_data(50_000, 8)
    np.save(tmp_path / "X.npy", X.astype(np.float32))
    data = np.load(tmp_path / "X.npy", mmap_mode="r") if layout == "mapped" else LAYOUTS[layout](X)
    pb.Statistics().update(data, y)  # imports
    tracemalloc.start()
    pb.Statistics().update(data, y)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < X.nbytes / 20


@pytest.mark.parametrize("precision", ["auto", *PRECISIONS])
def test_thread_count_changes_no_bit(instruction_set, precision):
    X, y = linear_data(70_001, 11)
    results = [
        pb.Statistics(precision=precision, n_threads=threads).update(X, y, np.abs(y))
        for threads in [1, 2, 3, 8]
    ]
    assert all(result == results[0] for result in results)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 9000), max_size=6), st.sampled_from(["auto", *PRECISIONS]))
def test_batches_and_shards_agree_with_one_pass(cuts, precision):
    X, y = linear_data(9000, 6)
    whole = stored_moments(pb.Statistics(precision="extended").update(X, y))
    parts = np.split(np.arange(9000), sorted(cuts))
    running = pb.Statistics(precision=precision)
    for part in parts:
        running.update(X[part], y[part])
    assert_near(running, whole, 1e-14)
    shards = [pb.Statistics(precision=precision).update(X[part], y[part]) for part in parts]
    assert_near(sum(reversed(shards)), whole, 1e-14)


def test_automatic_precision_is_extended_only_when_needed():
    def chosen(X, y):
        automatic = pb.Statistics().update(X, y)
        return [p for p in PRECISIONS if automatic == pb.Statistics(precision=p).update(X, y)]

    X, y = linear_data(50_000, 5)
    assert chosen(X, y) == ["double"]
    assert chosen(np.column_stack([X + 1e9, np.ones(len(X))]), y) == ["double"]
    assert chosen(X[:50], y[:50]) == ["extended"]
    assert chosen(np.column_stack([X, X[:, 0] + 1e-5 * y**2]), y) == ["extended"]
    assert chosen(X, X.sum(axis=1) + 1e-6 * y) == ["extended"]


@pytest.mark.parametrize("precision", PRECISIONS)
def test_rows_of_zero_weight_leave_no_trace(precision):
    X, y = linear_data(500, 3)
    X[:, 2] = 0.1
    X[:400] = 1e100
    statistics = pb.Statistics(precision=precision).update(X, y, np.arange(500) >= 400)
    assert_near(statistics, exact_moments(np.column_stack([X, y])[400:]), 3e-15)


def test_counts_pass_32_bits():
    statistics = pb.Statistics().update([[0.0], [2.0]], [1.0, 5.0])
    for _ in range(40):
        statistics += statistics
    assert statistics.n_samples == 2**41
    assert pb.BayesianRegressor(noise_variance=1).fit_statistics(statistics).coef_ == pytest.approx(
        2
    )


def test_offsets_pass_32_bits(tmp_path):
    sparse_file = np.memmap(tmp_path / "wide", np.float64, "w+", shape=(3, 2**28 + 2))
    sparse_file[:, :2] = rows = [[1, 2], [3, 5], [4, 1]]
    y = [1, 2, 4]
    assert pb.Statistics().update(sparse_file[:, :2], y) == pb.Statistics().update(rows, y)


def test_copies_are_independent_values():
    X, y = linear_data(20, 2)
    statistics = pb.Statistics().update(pd.DataFrame(X, columns=["a", "b"]), y)
    twins = [statistics.copy(), copy.copy(statistics), pickle.loads(pickle.dumps(statistics))]
    twins += [statistics + pb.Statistics(), pb.Statistics() + statistics]
    assert all(twin == statistics for twin in twins)
    statistics.update(X, y)
    assert all((twin.n_samples, twin.feature_names) == (20, ("a", "b")) for twin in twins)


def with_value(array, place, value):
    array = array.copy()
    array[place] = value
    return array


X_GOOD, Y_GOOD = linear_data(40_000, 3)
ONES = np.ones(40_000)
BAD_UPDATES = {
    "X, row 39990, column 2: .* NaN": (with_value(X_GOOD, (39_990, 2), np.nan), Y_GOOD),
    "X, row 5, column 0: .* infinite": (with_value(X_GOOD, ([5, 9], 0), -np.inf), Y_GOOD),
    "X, row 7, column 1: .* NaN": (with_value(X_GOOD, (7, 1), np.nan), Y_GOOD, 0 * ONES),
    "y, row 3, .* NaN": (X_GOOD, with_value(Y_GOOD, 3, np.nan)),
    "row 1, column 'b': .* NaN": (pl.DataFrame({"a": [1, 2], "b": [1, None], "c": 3}), [1, 2]),
    "row 0, column 'c'": (pd.DataFrame({"a": [1], "b": 2, "c": pd.array([None], "Int64")}), [1]),
    "row 1, column 1": (np.ma.masked_equal([[1, 2, 3], [4, 0, 6]], 0), [1, 2]),
    "column 'b', must hold numbers": (pd.DataFrame({"a": [1], "b": "red", "c": 2}), [1]),
    "sample_weight, row 20000: .* -1,": (X_GOOD, Y_GOOD, with_value(ONES, [20_000, 39_000], -1)),
    "sample_weight, row 2: .* NaN": (X_GOOD, Y_GOOD, with_value(ONES, 2, np.nan)),
    "sample_weight, row 4: .* inf": (X_GOOD, Y_GOOD, with_value(ONES, 4, np.inf)),
    r"sample_weight must have shape \(40000,\)": (X_GOOD, Y_GOOD, ONES[1:]),
    "X has 2 columns, but the earlier rows had 3": (X_GOOD[:, :2], Y_GOOD),
    "y has 3 columns": (X_GOOD, X_GOOD),
    "X must have two dimensions": (Y_GOOD, Y_GOOD),
    "y must have shape": (X_GOOD, Y_GOOD[1:]),
    "column 1: .* too large": (X_GOOD * [1, 1e170, 1], Y_GOOD),
    "column 0 is named 'b' but was 'a'": (pd.DataFrame(X_GOOD, columns=list("bac")), Y_GOOD),
}


@pytest.mark.parametrize("message", BAD_UPDATES)
@pytest.mark.parametrize("precision", PRECISIONS)
def test_bad_input_is_named_and_changes_nothing(message, precision):
    statistics = pb.Statistics(precision=precision)
    statistics.update(pd.DataFrame(X_GOOD[:9], columns=list("abc")), Y_GOOD[:9])
    before = statistics.copy()
    with pytest.raises(ValueError, match=message):
        statistics.update(*BAD_UPDATES[message])
    assert statistics == before


def test_too_many_columns_are_refused_before_allocating():
    with pytest.raises(ValueError, match="limit is 8192 columns"):
        pb.Statistics().update(np.broadcast_to(1.0, (2, 10**9)), [1, 2])


@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_stops_a_long_pass(threads):
    endless = np.broadcast_to(1.0, (10**13, 30))
    statistics = pb.Statistics(n_threads=threads)
    # The timer's thread can run only if the pass has let go of the GIL.
    threading.Timer(0.1, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        statistics.update(endless, endless[:, 0])
    assert statistics.n_samples == 0


def fitted_coefficients(_=None):
    return pb.BayesianRegressor(n_threads=2).fit(*linear_data(20_000, 45)).coef_


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_fit_works_after_fork():
    expected = fitted_coefficients()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_allclose(pool.apply_async(fitted_coefficients).get(60), expected)


def test_python_threads_fit_at_once_and_lose_no_rows():
    shared_statistics = pb.Statistics()
    with ThreadPoolExecutor(4) as pool:
        for coefficients in pool.map(fitted_coefficients, range(4)):
            np.testing.assert_allclose(coefficients, fitted_coefficients())
        list(pool.map(lambda _: shared_statistics.update(X_GOOD, Y_GOOD), range(16)))
    assert shared_statistics.n_samples == 16 * 40_000
