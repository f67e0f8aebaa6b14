"""The solve on many columns: the band against NumPy, and the n x n form against the sums."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import pacbayes as pb
from pacbayes._base import archive
from pacbayes._tables.wide_rows import WideRows

pytestmark = pytest.mark.filterwarnings("ignore::pacbayes.BoundaryWarning")

SCALARS = ("prior_variance_", "noise_variance_", "log_evidence_", "empirical_risk_", "kl_")


def problem(n=50, d=140, seed=0, noise=1.0):
    """A few strong factors give the evidence a maximum at a positive noise variance."""
    generator = np.random.default_rng(seed)
    factors = generator.standard_normal((n, 4))
    X = factors @ generator.standard_normal((4, d)) + 0.3 * generator.standard_normal((n, d))
    X = X * generator.uniform(0.5, 2, d) + generator.standard_normal(d)
    return X, factors.sum(axis=1) + noise * generator.standard_normal(n) + 5


def fitted(X, y, weights=None, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = pb.BayesianRegressor(**options).fit(X, y, weights)
    return model, [str(warning.message) for warning in caught]


def has_sums(model):
    held = model.statistics_._held
    return not isinstance(held, WideRows) or held._sums is not None


def assert_same_fit(found, expected, rtol=1e-10):
    np.testing.assert_array_equal(found.boundary_, expected.boundary_)
    assert found.n_effective_ == expected.n_effective_
    for name in SCALARS:
        np.testing.assert_allclose(
            getattr(found, name), getattr(expected, name), rtol, err_msg=name
        )
    np.testing.assert_allclose(found.intercept_, expected.intercept_, rtol, 1e-15)
    size = np.abs(expected.coef_).max()
    np.testing.assert_allclose(found.coef_, expected.coef_, rtol=0, atol=rtol * size)


def check_against_sums(X, y, weights=None, *, by_rows=True, **options):
    found, said = fitted(X, y, weights, **options)
    expected, expected_said = fitted(X, y, weights, precision="extended", **options)
    assert said == expected_said
    assert_same_fit(found, expected)
    np.testing.assert_allclose(found.predict(X[::-1]), expected.predict(X[::-1]), 1e-9, 1e-12)
    assert has_sums(found) != by_rows
    return found


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"prior": "isotropic"},
        {"prior": "g"},
        {"noise_variance": 0.7},
        {"prior_variance": 0.01},
        {"prior_variance": 0.0},
        {"prior_variance": 1e-100, "noise_variance": 1e120},
        {"prior_variance": 1e6, "noise_variance": 1e-6},
        {"lam": 7.0},
    ],
    ids=str,
)
def test_the_rows_give_what_the_sums_do(options, fit_intercept):
    check_against_sums(*problem(), fit_intercept=fit_intercept, **options)


def test_each_boundary_with_several_targets():
    X, y = problem()
    left = np.linalg.svd((X - X.mean(axis=0)) / X.std(axis=0), full_matrices=False)[0]
    targets = np.column_stack([y, left[:, 0], left[:, -2], np.full(len(y), 3.0)])
    model = check_against_sums(X, targets)
    assert list(model.boundary_) == [None, "no_noise", "no_signal", "constant_target"]


@pytest.mark.parametrize("n", [2, 3, 17, 18, 49, 97])
def test_any_number_of_rows(n):
    check_against_sums(*problem(n), noise_variance=0.5)


def test_weights_constant_columns_and_large_means():
    X, y = problem()
    X[:, 3], X[:, 4], X[:, 5] = 0.1, 0, X[:, 5] + 1e9
    weights = np.random.default_rng(1).uniform(0.2, 3, len(y))
    weights[[0, 7, -1]], X[7, 3] = 0, 5
    model = check_against_sums(X, y, weights, noise_variance=0.5)
    assert not model.coef_[3:5].any()


@pytest.mark.parametrize(
    "convert", [np.asfortranarray, np.float32, pd.DataFrame, scipy.sparse.csr_array]
)
def test_other_containers(convert):
    X, y = problem()
    check_against_sums(convert(np.where(X > 1, X, 0)), y)


@pytest.mark.parametrize("flaw", ["repeated", "nearly repeated", "tiny", "graded", "few vary"])
def test_hard_rows_go_to_the_sums(flaw):
    X, y = problem()
    if "repeated" in flaw:
        X[1] = X[0] + (1e-6 * X[2] ** 2 if "nearly" in flaw else 0)
    X[:, 0] *= {"tiny": 1e-90, "graded": 1e8}.get(flaw, 1)
    if flaw == "few vary":
        X[:, 20:] = 1
    check_against_sums(X, y, by_rows=False, prior="isotropic" if flaw == "graded" else "scaled")


def test_bad_input_is_refused_at_once_and_changes_nothing():
    X, y = problem()
    statistics = pb.Statistics().update(X[:20], y[:20])
    blank, huge = X.copy(), X * 1e200
    blank[4, 9] = np.nan
    for rows, weights, message in [
        (blank, None, "row 4"),
        (huge, None, "too large"),
        (X, -np.ones(len(y)), "weight"),
        (X[:, 1:], None, "139 columns"),
    ]:
        with pytest.raises(ValueError, match=message):
            statistics.update(rows, y, weights)
    assert statistics == pb.Statistics().update(X[:20], y[:20])
    with pytest.raises(ValueError, match="dependent"):
        pb.BayesianRegressor(prior_variance=np.inf).fit(X, y)


def test_the_rows_are_copied():
    X, y = problem()
    expected = pb.Statistics(precision="extended").update(X, y)
    statistics = pb.Statistics().update(X, y)
    X[:], y[:] = 0, 0
    assert statistics == expected


def test_batches_stay_rows_until_they_outgrow_the_columns():
    X, y = problem(200)
    weights = np.r_[np.ones(30), np.full(30, 2.0), np.ones(140)]
    model = pb.BayesianRegressor(noise_variance=1).partial_fit(X[:30], y[:30])
    for begin, end in [(30, 60), (60, 200)]:
        model.partial_fit(X[begin:end], y[begin:end], weights[begin:end])
        whole = pb.BayesianRegressor(noise_variance=1, precision="extended")
        assert_same_fit(model, whole.fit(X[:end], y[:end], weights[:end]))
        assert has_sums(model) == (end == 200)


def answers(model, X):
    return [
        *(getattr(model, name) for name in (*SCALARS, "coef_", "intercept_", "digits_")),
        model.predict(X),
        *model.predict(X, return_std=True),
        *model.predict_interval(X),
        *model.sample_posterior(2, random_state=0),
    ]


def test_saving_keeps_every_bit_and_no_row(tmp_path):
    X, y = problem()
    model = pb.BayesianRegressor().fit(X, y)
    pb.save(model, path := tmp_path / "model")
    pickled = pickle.dumps(model)
    assert X[5, 5].tobytes() not in path.read_bytes() + pickled
    for twin in (pb.load(path), pickle.loads(pickled)):
        np.testing.assert_equal(answers(twin, X), answers(model, X))
    exact = pb.BayesianRegressor(precision="extended").fit(X, y)
    np.testing.assert_equal(model.predict_interval(X), exact.predict_interval(X))


@pytest.mark.parametrize(
    "damage",
    [
        lambda wide: wide.update(fits=[]),
        lambda wide: wide.update(centre=wide["centre"][1:]),
        lambda wide: wide["fits"][0].update(boundary="other"),
        lambda wide: wide["fits"][0].update(kl=None),
        lambda wide: wide["fits"][0].update(intercept=np.nan),
        lambda wide: wide["fits"][0].update(noise_variance=-1.0),
        lambda wide: wide["fits"][0].update(log_evidence=np.nan),
        lambda wide: wide.update(n_effective=np.inf),
    ],
)
def test_a_saved_fit_must_match_its_statistics(tmp_path, damage):
    state = pb.BayesianRegressor().fit(*problem())._to_state()
    damage(state["wide"])
    archive.write(path := tmp_path / "model", "BayesianRegressor", state)
    with pytest.raises(ValueError, match="cannot be loaded"):
        pb.load(path)


def test_a_fit_on_a_boundary_loads_with_its_infinite_numbers():
    X, _ = problem()
    with pytest.warns(pb.BoundaryWarning):
        model = pb.BayesianRegressor().fit(X, np.ones(len(X)))
    assert model._to_state()["wide"]["fits"][0]["empirical_risk"] == -np.inf
    assert pickle.loads(pickle.dumps(model)).log_evidence_ == np.inf


@pytest.mark.parametrize(("n", "d"), [(530, 1100), (1100, 530)])
def test_threads_change_no_bit(n, d):
    X, y = problem(n, d)
    one, three = (pb.BayesianRegressor(n_threads=k).fit(X, y) for k in (1, 3))
    for name in (*SCALARS, "coef_"):
        np.testing.assert_array_equal(getattr(one, name), getattr(three, name))


@pytest.mark.parametrize("kind", ["plain", "spread", "levels", "equal"])
def test_the_band_finds_the_maximum_of_numpys_evidence(kind):
    n, d = 400, 120
    X, y = problem(n, d)
    if kind == "spread":
        X = X @ np.linalg.qr(X[:d].T)[0] * np.geomspace(1, 0.1, d)
    if kind == "levels":
        X[:, :40] = np.eye(40)[np.arange(n) % 40]
    if kind == "equal":
        X = np.linalg.qr(X - X.mean(axis=0))[0]
    model = pb.BayesianRegressor().fit(X, y)
    Z, centred = (X - X.mean(axis=0)) / X.std(axis=0), y - y.mean()
    left, values, right = np.linalg.svd(Z, full_matrices=False)
    along = left.T @ centred

    def log_evidence(ratio):
        misfit = centred @ centred - along**2 @ (1 - 1 / (1 + ratio * values**2))
        deviance = (n - 1) * (np.log(2 * np.pi * misfit / (n - 1)) + 1)
        return -(deviance + np.log1p(ratio * values**2).sum()) / 2

    ratio = model.prior_variance_ / model.noise_variance_
    assert model.log_evidence_ == pytest.approx(log_evidence(ratio), rel=1e-12)
    others = [0, *np.geomspace(1e-9, 1e6, 200), ratio * 1.001, ratio / 1.001]
    assert model.log_evidence_ > max(map(log_evidence, others))
    expected = right.T @ (along * values / (values**2 + 1 / ratio)) / X.std(axis=0)
    np.testing.assert_allclose(model.coef_, expected, rtol=0, atol=1e-11 * np.abs(expected).max())
    # The two ends move with the ratio along the eigenvectors, whose signs must match the target's.
    order = np.random.default_rng(0).permutation(d)
    shuffled = pb.BayesianRegressor().fit(X[:, order], y).predict_interval(X[:9, order])
    np.testing.assert_allclose(model.predict_interval(X[:9]), shuffled, rtol=1e-9)
