"""Decay and half-lives equal a fit with the weights that they promise."""

import pickle

import dask.array as da
import numpy as np
import pytest

import pacbayes as pb
from pacbayes._base.arrays import Columns
from pacbayes._base.blocks import Category
from support.compact import assert_same_sums, mixed_rows, sums_of


@pytest.mark.parametrize("levels", [12, 1050])
@pytest.mark.parametrize("factor", [0, 1e-3, 0.7, 1])
def test_decay_scales_the_weights_so_far(levels, factor):
    X, y, weights = mixed_rows(600, levels)
    old, new = slice(400), slice(400, None)
    statistics = sums_of(X.rows(old), y[old], weights[old])
    assert statistics.decay(factor) is statistics
    statistics.update(X.rows(new), y[new], weights[new])
    weights[old] *= factor
    assert_same_sums(statistics, sums_of(X, y, weights))


@pytest.mark.parametrize("factor", [-0.1, 1.5, np.nan, "half", None, True])
def test_bad_factors(factor):
    statistics = sums_of(np.eye(3), np.arange(3.0))
    with pytest.raises(ValueError, match="from 0 to 1"):
        statistics.decay(factor)
    assert statistics.n_samples == 3


@pytest.mark.parametrize(
    "kind", [pb.BayesianRegressor, pb.MAPRegressor, pb.AveragingRegressor], ids=lambda k: k.__name__
)
def test_a_half_life_is_a_weight_for_each_row(kind, tmp_path):
    rng = np.random.default_rng(0)
    X, given = rng.normal(size=(500, 3)), rng.random(500) + 0.5
    y = X[:, 0] * np.linspace(-1, 1, 500) + rng.normal(size=500)
    expected = kind().fit(X, y, given * 0.5 ** (np.arange(500)[::-1] / 80))
    model = kind(half_life=80)
    for rows in np.split(np.arange(500), [9, 130, 131, 400]):
        model.partial_fit(X[rows], y[rows], given[rows])
        pb.save(model, tmp_path / "model")
        model = pickle.loads(pickle.dumps(pb.load(tmp_path / "model")))
    whole = (kind(half_life=80).fit(rows, y, given) for rows in (X, da.from_array(X, (70, 3))))
    for found in (model, *whole):
        assert_same_sums(found.statistics_, expected.statistics_)
        np.testing.assert_allclose(found.coef_, expected.coef_, rtol=1e-10, atol=1e-12)


@pytest.mark.parametrize("batch", [100, 30_000])
def test_a_level_that_is_long_gone_does_not_stop_the_solve(batch):
    rng = np.random.default_rng(0)
    codes, x = np.r_[2, rng.integers(2, size=29_999)], rng.normal(size=30_000)
    X, y = Columns.of([x, Category(codes, 3)]), x + rng.normal(size=30_000)
    model = pb.BayesianRegressor(half_life=29)
    for start in range(0, 30_000, batch):
        model.partial_fit(X.rows(slice(start, start + batch)), y[start : start + batch])
    assert model.coef_[3] == 0
    assert model.coef_[0] == pytest.approx(1, abs=0.5)


def test_bad_input_leaves_the_model_as_it_was():
    X, y = np.arange(4.0)[:, None], np.array([0.0, 2, 1, 3])
    model = pb.BayesianRegressor(half_life=10).partial_fit(X, y)
    before = model.statistics_
    with pytest.raises(ValueError, match=r"weight is -1\b"):
        model.partial_fit(X, y, [-1, 1, 1, 1])
    for half_life in (0, -1, np.nan, "long"):
        with pytest.raises(ValueError, match="half_life"):
            model.set_params(half_life=half_life).partial_fit(X, y)
    assert model.statistics_ == before
