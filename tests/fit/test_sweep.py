"""The sweep, against a separate fit of each prefix."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import pacbayes as pb
from pacbayes._base.arrays import as_columns
from pacbayes._data.sources import Batch, Source

PAPER = {
    "prior": "isotropic",
    "prior_variance": 0.01,
    "noise_variance": 2.0,
    "fit_intercept": False,
}
TERMS = ("log_evidence", "empirical_risk", "kl", "noise_variance", "coef", "intercept")


def data(n=400, d=5, noise=0.5):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, d)) * np.linspace(1, 3, d) + 0.5
    return X, X @ rng.normal(size=d) + noise * rng.normal(size=n)


class Chunks(Source):
    def __init__(self, X, y, size):
        self.X, self.y, self.size, self.read = X, y, size, 0

    def batches(self):
        for start in range(0, len(self.y), self.size):
            self.read += 1
            part = slice(start, start + self.size)
            yield Batch(as_columns(self.X[part]), self.y[part], None, start)


def assert_matches_separate_fits(X, y, sizes, sample_weight=None, **options):
    with warnings.catch_warnings(action="ignore", category=pb.BoundaryWarning):
        result = pb.sweep(X, y, sizes, sample_weight=sample_weight, **options)
        for i, n in enumerate(sizes):
            weights = None if sample_weight is None else sample_weight[:n]
            model = pb.BayesianRegressor(**options).fit(X[:n], y[:n], weights)
            assert result.n_effective[i] == pytest.approx(model.n_effective_)
            for name in TERMS:
                expected = getattr(model, f"{name}_")
                assert_allclose(
                    getattr(result, name)[i], expected, rtol=1e-10, atol=1e-11, err_msg=name
                )
    assert result.sizes.tolist() == sizes


@pytest.mark.parametrize(
    "options",
    [
        PAPER,
        {},
        {"fit_intercept": False},
        {"prior": "isotropic"},
        {"noise_variance": 0.3},
        {"prior_variance": 2.0},
        {"prior_variance": 0.0},
        {"prior": "g", "g": 7.0},
        {"prior": "ard"},
    ],
    ids=str,
)
@pytest.mark.parametrize("d", [1, 2, 12])
def test_each_prefix_is_its_own_fit(options, d):
    assert_matches_separate_fits(*data(d=d), [40, 1, 2, 3, 13, 14, 15, 400, 40], **options)


def test_wide_rows_several_targets_and_weights(instruction_set):
    X, y = data(d=45)
    noise = np.random.default_rng(1).normal(size=(400, 5))
    assert_matches_separate_fits(X, y, [30, 100, 400])
    assert_matches_separate_fits(X[:, :6].astype(np.float32), np.c_[y, noise[:, 0]], [30, 400])
    assert_matches_separate_fits(X[::-1, :6], noise, [30, 400], sample_weight=np.arange(400) % 3)


@pytest.mark.parametrize(
    "kind", ["polynomial", "repeated", "constant", "nearly exact", "orthogonal", "tiny"]
)
def test_awkward_columns_keep_their_digits(kind):
    X, y = data(noise=1e-6 if kind == "nearly exact" else 0.5)
    changed = {
        "polynomial": np.vander(np.abs(X[:, 0]), 8),
        "repeated": X[:, [0, 1, 0]],
        "constant": np.c_[X, np.ones(400)],
        "orthogonal": np.tile(np.r_[np.eye(4), -np.eye(4)], (50, 1)),
        "tiny": X * [1e-120, 1, 1, 1, 1],
    }
    assert_matches_separate_fits(changed.get(kind, X), y, [16, 80, 400])


def test_the_evidence_is_the_density_of_y():
    X, y = data(60)
    result = pb.sweep(X, y, [3, 60], **PAPER)
    density = [
        stats.multivariate_normal.logpdf(y[:n], cov=2 * np.eye(n) + 0.01 * X[:n] @ X[:n].T)
        for n in (3, 60)
    ]
    assert_allclose(result.log_evidence, density, rtol=1e-12)
    assert_allclose(result.sizes * result.empirical_risk + result.kl, -result.log_evidence)


def test_threads_and_batches_change_nothing():
    X, y = data(400_000)
    sizes = [*range(10, 300), 390_001]
    result = pb.sweep(X, y, sizes, n_threads=1)
    assert pb.sweep(X, y, sizes, n_threads=3).to_dict() == result.to_dict()
    assert_allclose(pb.sweep(Chunks(X, y, 7777), sizes=sizes).kl, result.kl, rtol=1e-10)
    assert result.kl[-1] == pytest.approx(pb.BayesianRegressor().fit(X[:390_001], y[:390_001]).kl_)


def test_rows_past_the_last_size_are_not_read():
    X, y = data()
    X[200:] = np.nan
    source = Chunks(X, y, 100)
    assert_allclose(pb.sweep(source, sizes=[100, 200]).kl, pb.sweep(X, y, [100, 200]).kl)
    assert source.read == 2


@pytest.mark.parametrize(("n", "ending"), [(4, [4]), (100, [79, 100]), (101, [100, 101])])
def test_default_sizes_end_at_the_last_row(n, ending):
    X, y = data(n)
    result = pb.sweep(Chunks(X, y, 50), **PAPER)
    assert result.sizes[-2:].tolist() == ending
    assert_allclose(result.kl, pb.sweep(X, y, result.sizes, **PAPER).kl)


def test_zero_noise_warns_once_and_gives_no_nan():
    with pytest.warns(pb.BoundaryWarning, match="2 sizes up to 3") as caught:
        result = pb.sweep(data()[0], np.r_[1, 1, 1, data()[1][3:]], [1, 3, 400])
    assert len(caught) == 1
    assert not any(np.isnan(getattr(result, name)).any() for name in TERMS)
    assert None in json.loads(json.dumps(result.to_dict(), allow_nan=False))["empirical_risk"]


@pytest.mark.parametrize("targets", [(), (2,)])
def test_the_result_prints_and_round_trips(targets):
    X, y = data()
    result = pb.sweep(X, np.multiply.outer(y, np.ones(targets)), [20, 400])
    assert f"{result.kl.flat[-1]:.6g}" in str(result)
    assert "<table>" in result._repr_html_()
    assert_array_equal(type(result)._from_state(result._to_state()).coef, result.coef)
    with pytest.raises(ValueError, match="one entry a size"):
        type(result)._from_state(result._to_state() | {"kl": np.zeros(3)})


def test_errors_name_the_cause():
    X, y = data()
    for sizes, message in [
        ([401], "at most the 400 rows"),
        ([0], "at least 1"),
        ([2.5], "2.5"),
        ([], "list"),
    ]:
        with pytest.raises(ValueError, match=message):
            pb.sweep(X, y, sizes)
    with pytest.raises(ValueError, match="no rows"):
        pb.sweep(X[:0], y[:0])
    with pytest.raises(ValueError, match="prefix of 3 rows"):
        pb.sweep(X, y, [3, 50], prior_variance=np.inf)
    X[257, 2] = np.nan
    for source in (pd.DataFrame(X, columns=list("abcde")), y), (Chunks(X, y, 100),):
        with pytest.raises(ValueError, match=r"row 257, column (2|'c')"):
            pb.sweep(*source)
