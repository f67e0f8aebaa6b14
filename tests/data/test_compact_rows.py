"""Categories, bands and sparse rows against the dense rows that they stand for."""

import pickle

import dask.array as da
import numpy as np
import pytest
from scipy import sparse
from sklearn.preprocessing import OneHotEncoder

import pacbayes as pb
from pacbayes._base.arrays import Columns, as_columns
from pacbayes._base.blocks import Band, Category, SparseRows
from pacbayes._core import glm, margin, splitting
from pacbayes._core.linear import LinearModel
from pacbayes._design.features import Features
from support.compact import assert_same_sums, expand, mixed_rows, sums_of


def test_expansion_rows_and_pickles():
    X, _, _ = mixed_rows(300)
    dense = expand(X)
    assert np.array_equal(X.to_numpy(), dense)
    picks = (
        slice(7, 90),
        slice(None, None, -3),
        slice(0),
        np.array([5, 5, 299, 0]),
        dense[:, 0] > 0,
    )
    for which in picks:
        part = pickle.loads(pickle.dumps(X.rows(which)))
        assert part.n_rows == len(dense[which])
        assert np.array_equal(part.to_numpy(), dense[which])


@pytest.mark.parametrize("precision", ["double", "extended"])
@pytest.mark.parametrize("weighted", [False, True])
def test_the_pass_equals_the_dense_one(instruction_set, precision, weighted):
    X, y, weights = mixed_rows(9001)
    weights = weights if weighted else None
    found = sums_of(X, y, weights, precision)
    tolerance = 1e-14 if precision == "double" else 1e-26
    assert_same_sums(found, sums_of(expand(X), y, weights, "extended"), tolerance)


@pytest.mark.parametrize("weighted", [False, True])
def test_sparse_rows_that_wait_and_counts_that_carry(instruction_set, weighted):
    """A chunk's sparse rows go in several lots, and each pair of levels meets over 256 times."""
    rng, n = np.random.default_rng(0), 5000
    values = sparse.csr_array(rng.normal(size=(n, 30)) * (rng.random((n, 30)) < 0.7))
    first, second = (Category(rng.integers(k, size=n), k) for k in (2, 3))
    X, y = Columns.of([first, SparseRows.of(values), second]), rng.normal(size=n)
    weights = rng.random(n) if weighted else None
    found = sums_of(X, y, weights, "double")
    assert_same_sums(found, sums_of(expand(X), y, weights, "extended"), 1e-14)


@pytest.mark.parametrize("precision", ["double", "extended"])
def test_threads_change_no_bit(precision):
    X, y, weights = mixed_rows(30_000)
    one, *others = (
        pb.Statistics(precision=precision, n_threads=n).update(X, y, weights) for n in (1, 2, 5)
    )
    assert all(other == one for other in others)


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "i4", "u4", "i8"])
def test_codes_of_any_type_and_stride(dtype):
    rng = np.random.default_rng(0)
    levels = 200 if dtype != "i1" else 100
    codes, y = rng.integers(levels, size=2000), rng.normal(size=1000)
    X = Columns.of([Category(codes.astype(dtype)[::-2], levels)])
    assert_same_sums(sums_of(X, y), sums_of(np.eye(levels)[codes[::-2]], y))


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil", "dok", "bsr", "dia"])
@pytest.mark.parametrize("kind", ["matrix", "array"])
@pytest.mark.parametrize("dtype", [np.float32, np.int64, bool])
def test_every_sparse_format(form, kind, dtype):
    rng = np.random.default_rng(0)
    dense = (rng.poisson(0.4, size=(40, 5))).astype(dtype)
    y, X = rng.normal(size=40), getattr(sparse, f"{form}_{kind}")(dense)
    assert_same_sums(sums_of(X, y), sums_of(dense, y))


def test_csr_is_not_copied_or_changed():
    X = sparse.csr_array(([1.0, 2.0, 3.0], [2, 0, 2], [0, 3, 3]), shape=(2, 3))
    (block,) = as_columns(X).blocks
    assert np.shares_memory(block.values, X.data)
    assert block.toarray().tolist() == [[2, 0, 4], [0, 0, 0]]
    assert X.indices.tolist() == [2, 0, 2]


@pytest.mark.parametrize("form", ["csr", "csc"])
@pytest.mark.parametrize(
    ("part", "value"), [("indices", 7), ("indices", -1), ("indptr", 10**6), ("indptr", -3)]
)
def test_damaged_sparse_matrices(form, part, value):
    X = sparse.csr_array(np.ones((6, 4))).asformat(form)
    getattr(X, part)[2] = value
    with pytest.raises(ValueError, match="damaged"):
        pb.Statistics().update(X, np.arange(6.0))


@pytest.mark.parametrize("levels", [3, 2000])
def test_errors_name_their_place(levels):
    codes, values = np.zeros(700, np.int32), np.ones((700, 2))
    blocks = [Category(codes % 2, levels), Band(codes, 4, values), Category(codes.copy(), 2)]
    X = Columns.of(blocks, [f"c{j}" for j in range(levels + 6)])
    statistics = pb.Statistics()
    values[650, 1] = np.nan
    with pytest.raises(ValueError, match=rf"(?=.*NaN)(?=.*650)(?=.*'c{levels + 1}')"):
        statistics.update(X, np.ones(700))
    blocks[2].codes[600] = 2
    with pytest.raises(ValueError, match=rf"(?=.*code 2)(?=.*600)(?=.*'c{levels + 4}')"):
        statistics.update(X, np.ones(700))
    assert statistics == pb.Statistics()


@pytest.mark.parametrize("precision", ["double", "extended"])
def test_constant_columns_have_no_spread_and_no_others_lose_it(precision):
    rng = np.random.default_rng(0)
    n = 5000
    dense = np.column_stack([np.full(n, 0.1), np.zeros(n), np.full(n, 0.1), np.full(n, 7.0)])
    dense[3, 2], dense[0, 3] = np.nextafter(0.1, 1), 0
    weights = np.r_[0, rng.random(n - 1)]
    X = Columns.of([Category(np.ones(n, np.int8), 2), SparseRows.of(sparse.csr_array(dense))])
    statistics = pb.Statistics(precision=precision).update(X, rng.normal(size=n), weights)
    means, deviations = statistics._moments()
    assert (deviations[:6] > 0).tolist() == [False, False, False, False, True, False]
    assert means[[0, 1, 2, 3, 5]].tolist() == [0, 1, 0.1, 0, 7]


def test_automatic_precision_is_extended_only_where_it_is_needed():
    rng = np.random.default_rng(0)
    n = 20_000
    a, b, x = rng.integers(20, size=n), rng.integers(5, size=n), rng.normal(size=n)
    noise = rng.normal(size=n)

    def chosen(blocks, y):
        X = Columns.of(blocks)
        found = pb.Statistics().update(X, y)
        return [
            p for p in ("double", "extended") if pb.Statistics(precision=p).update(X, y) == found
        ]

    categories = [x, Category(a, 20), Category(b, 5)]
    assert chosen(categories, noise) == ["double"]
    one_hot = SparseRows.of(sparse.csr_array(expand(Columns.of(categories[1:]))))
    assert chosen([x, one_hot], noise) == ["double"]
    assert chosen(categories, x + np.sin(a) + b + 1e-6 * noise) == ["extended"]
    assert chosen([b + 1e-6 * x, *categories[1:]], noise) == ["extended"]
    far = SparseRows.of(sparse.csr_array(1e6 + x[:, None]))
    assert chosen([far, one_hot], noise) == ["extended"]


def test_the_digest_equals_the_dense_one(instruction_set):
    X, y, _ = mixed_rows(777)
    assert splitting.digest_rows(X.blocks, y, 5, 2) == splitting.digest_rows(expand(X), y, 5, 2)


def test_models_read_them_as_dense_rows(instruction_set):
    X, y, weights = mixed_rows(700, offset=0)
    dense, labels, d = expand(X), (y > 0).astype(float), X.n_columns
    rng = np.random.default_rng(1)
    model = LinearModel(*(rng.normal(size=shape) / 9 for shape in (d, d + 1, (7, d + 1))))
    for compute in (
        lambda rows: model.probabilities(rows, 2),
        lambda rows: model.predict_draws((-np.inf, np.inf), y, rows, 2),
        lambda rows: glm.log_loss_terms(model, rows, labels, weights, 2),
        lambda rows: margin.normalised_margins(model.mean[:-1], 0.5, 1.0, rows, labels, 2),
    ):
        np.testing.assert_allclose(compute(X.blocks), compute(dense), rtol=1e-10, atol=1e-11)


@pytest.mark.parametrize(
    "estimator",
    [
        pb.BayesianRegressor(),
        pb.MAPRegressor("laplace"),
        pb.AveragingRegressor(),
        pb.BayesianLogisticClassifier(),
        pb.CertifiedRegressor(target_range=(0, 1), random_state=0),
        pb.CertifiedClassifier(random_state=0),
        pb.CertifiedClassifier(method="pac_bayes", predictor="gibbs", random_state=0),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_every_estimator_takes_sparse_rows(estimator):
    rng = np.random.default_rng(0)
    dense = rng.normal(size=(1500, 6)) * (rng.random((1500, 6)) < 0.4)
    y = (dense @ np.arange(6) + rng.normal(size=1500) > 0).astype(float)
    expected = estimator.fit(dense, y).predict(dense)
    found = estimator.fit(sparse.csc_array(dense), y).predict(sparse.csr_matrix(dense))
    np.testing.assert_allclose(found, expected, rtol=1e-10, atol=1e-10)


def test_taking_columns_and_stacking_rows():
    X, _, _ = mixed_rows(60)
    dense = expand(X)
    kept = np.flatnonzero(np.random.default_rng(0).random(X.n_columns) < 0.7)
    assert np.array_equal(X.take(kept).to_numpy(), dense[:, kept])
    assert X.take(range(2, 4)).is_compact
    assert np.array_equal(X.rows(slice(3)).is_set(), dense[:3].any(axis=0))
    joined = X.rows(slice(40, None)).stacked(X.rows(slice(9)))
    assert joined.is_compact
    assert np.array_equal(joined.to_numpy(), np.r_[dense[40:], dense[:9]])


def test_dask_arrays_of_sparse_blocks():
    rng = np.random.default_rng(0)
    dense = rng.normal(size=(900, 4)) * (rng.random((900, 4)) < 0.4)
    y = (dense[:, 0] + rng.normal(size=900) > 0).astype(float)
    X = da.from_array(dense, (250, 4)).map_blocks(sparse.csr_array)
    assert_same_sums(sums_of(X, y), sums_of(dense, y))
    found, expected = (pb.CertifiedClassifier(random_state=0).fit(rows, y) for rows in (X, dense))
    assert found.certificate_.bound == pytest.approx(expected.certificate_.bound, rel=1e-10)


def test_sparse_features_stay_sparse():
    X = np.random.default_rng(0).integers(5, size=(50, 2)).astype(float)
    encoder = OneHotEncoder().fit(X)
    made = Features(transformer=encoder).of(as_columns(X))
    assert made.is_compact
    assert np.array_equal(made.to_numpy(), encoder.transform(X).toarray())


def test_counts_of_pairs_are_exact_past_a_byte_and_beside_rows_without_a_level():
    first, second = np.random.default_rng(0).integers(3, size=(2, 20_000))
    second[5000:5100] = -1
    X = Columns.of([Category(first, 3), Category(second, 3)])
    y = np.sin(np.arange(len(first)))
    fits = [
        pb.BayesianRegressor().fit_statistics(
            pb.Statistics(precision=precision).update(X, y + first)
        )
        for precision in ("double", "extended")
    ]
    np.testing.assert_allclose(fits[0].coef_, fits[1].coef_, rtol=0, atol=1e-10)
