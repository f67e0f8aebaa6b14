"""Dependent columns under the g prior share their coefficients, whatever their order."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pacbayes as pb
from support.selection_oracle import T_X, T_Y, average, correlated, fit, statistics, subsets


@pytest.mark.parametrize(
    ("models", "tolerance"),
    [("auto", 1e-3), ("subsets", 1e-3), (subsets(2), 1e-3), ("search", 0.01)],
)
def test_two_copies(models, tolerance):
    choice = pb.select(statistics(np.c_[T_X, T_X], T_Y), models)
    assert_allclose(choice.coef, 0.283, atol=tolerance)
    both = next(model for model in choice.models if len(model.columns) == 2)
    assert_allclose(both.coef, 0.8 * 5 / 6 / 2)


def dependent_rows():
    """A collinear triple, a copy, all levels of a category and a free column, standardised."""
    X, y = correlated(30, 4)
    X = np.round(8 * X)
    X = np.c_[X[:, :2], X[:, 0] - 2 * X[:, 1], X[:, 2], np.eye(3)[np.arange(30) % 3], X[:, 2:]]
    return X, y, X.std(axis=0)


GROUPS = np.array([0, 1, 1, 2, 3, 3, 3, 4, 5])


@pytest.mark.parametrize(
    ("models", "groups", "expected"),
    [
        ("subsets", None, subsets(9)),
        (subsets(9), None, subsets(9)),
        ("nested", None, [tuple(range(size)) for size in range(10)]),
        ("full", None, [tuple(range(9))]),
        ("subsets", GROUPS, [tuple(np.flatnonzero(np.isin(GROUPS, s))) for s in subsets(6)]),
    ],
)
def test_against_the_pseudoinverse(models, groups, expected):
    X, y, spreads = dependent_rows()
    choice = pb.select(statistics(X, y), models, groups=groups)
    slow = average(X / spreads, [fit(X / spreads, y, list(columns)) for columns in expected])
    assert_allclose(choice.coef * spreads, slow.coef, atol=1e-9)
    assert_allclose(choice.coef_std * spreads, slow.coef_std, atol=1e-9)
    assert_allclose(choice.predict(X, return_std=True), slow.predictions, atol=1e-9)
    assert choice.log_evidence == pytest.approx(slow.log_evidence)


def test_the_full_model_is_the_regressors():
    X, y, _ = dependent_rows()
    expected = pb.BayesianRegressor(prior="g").fit(X, y).coef_
    assert_allclose(pb.select(statistics(X, y), "full").coef, expected, atol=1e-10)


def test_copies_among_many_columns_and_settings():
    X, y = correlated(60, 20)
    choice = pb.select(statistics(np.c_[X, -2 * X[:, 3]], y), "subsets", g=[10, 100])
    assert choice.coef[3] == pytest.approx(-2 * choice.coef[20])
    assert choice.coef_std[3] == pytest.approx(2 * choice.coef_std[20])
