"""Separated classes: the warning, and the posterior against quadrature."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special

from pacbayes import BayesianLogisticClassifier as Logistic
from pacbayes._core import glm
from pacbayes._core.linear import LinearModel
from support.classifiers import Batches, logistic_rows

X = np.array([-7.0, -5, -3, -2, -1, 1, 2, 3, 5, 7])
SQUARE = np.array([(a, b) for a in (-3, -1, 1, 3) for b in (-4, -2, 0, 2, 4)], dtype=float)
# Rows, labels, and the rows to predict.
CASES = {
    "complete": (X, X > 0, [2, 3, 7]),
    "quasi": (np.r_[X, 0, 0], np.r_[X > 0, 0, 1], [1, 3, 7]),
    "level": (np.arange(38) >= 30, np.r_[np.arange(30) % 2, np.ones(8)], [0, 1]),
    "two columns": (SQUARE, SQUARE.sum(axis=1) > 0, [(3, 0), (3, 4), (-1, -2)]),
}


def as_rows(values):
    return np.array(values, dtype=float).reshape(len(values), -1)


def integrated_probabilities(rows, y, variance, new):
    """On a grid, under the scaled prior and a flat intercept."""
    rows, new = ((part - rows.mean(axis=0)) / rows.std(axis=0) for part in (rows, new))
    axis = np.linspace(-4.5, 4.5, 201 if rows.shape[1] == 1 else 61) * np.sqrt(variance)
    grid = np.stack(np.meshgrid(*[axis] * (rows.shape[1] + 1)), -1).reshape(-1, rows.shape[1] + 1)
    slopes, intercepts = grid[:, :-1], grid[:, -1:]
    losses = np.logaddexp(0, (1 - 2 * y) * (slopes @ rows.T + intercepts)).sum(axis=1)
    mass = special.softmax(-losses - (slopes**2).sum(axis=1) / (2 * variance))
    return mass @ special.expit(slopes @ new.T + intercepts)


@pytest.mark.parametrize("case", CASES)
def test_probabilities_are_those_of_quadrature(case, instruction_set):
    rows, y, new = CASES[case]
    rows, y, new = as_rows(rows), y.astype(int), as_rows(new)
    with pytest.warns(UserWarning, match="separation"):
        model = Logistic().fit(rows, y)
    expected = integrated_probabilities(rows, y, model.prior_variance_, new)
    assert_allclose(model.predict_proba(new)[:, 1], expected, atol=0.02)
    assert (model.coef_[0] > 1.96 * np.sqrt(model.covariance_.diagonal()[:-1])).all()


@pytest.mark.parametrize("n", [150, 20_000])
def test_a_level_of_one_class_is_named(n):
    rows, y = logistic_rows(n)
    levels = np.where(np.arange(n) < 25, "c", np.where(np.arange(n) % 2, "a", "b"))
    frame = pd.get_dummies(pd.DataFrame({"x": rows[:, 0], "shop": levels}), dtype=float)
    with pytest.warns(UserWarning, match="separated.*'shop_c'"):
        model = Logistic().fit(frame, y | (levels == "c"))
    assert model.predict_proba(frame[:25])[:, 1].mean() > 0.93


@pytest.mark.parametrize("options", [{}, {"prior_variance": 0.01}, {"fit_intercept": False}])
def test_one_row_on_the_wrong_side_ends_the_warning(options):
    rows, y = as_rows(X), X > 0
    with pytest.warns(UserWarning, match="separated"):
        Logistic(**options).fit(rows, y)
    with warnings.catch_warnings(action="error"):
        Logistic(**options).fit(np.r_[rows, [[1.01]]], np.r_[y, False])


def test_copies_constants_and_outliers_are_not_separation():
    rows, y = logistic_rows()
    rows[np.argmax(y), 0] = 1e3
    with warnings.catch_warnings(action="error"):
        for prior in ("scaled", "isotropic"):
            Logistic(prior=prior).fit(np.c_[rows, rows[:, 1], np.ones(len(y))], y)


@pytest.mark.filterwarnings("ignore:The classes are separated")
def test_batches_weights_and_the_certificate():
    rows, y = as_rows(X), (X > 0).astype(int)
    counts = np.arange(10) % 3 + 1
    model = Logistic().fit(rows, y, counts)
    repeated = Logistic().fit(Batches(rows.repeat(counts, axis=0), y.repeat(counts), 7))
    assert_allclose(model.predict_proba(rows), repeated.predict_proba(rows), atol=1e-6)
    new = np.linspace(-1, 1, 2001)[:, None]
    labels = (new[:, 0] > 0.5).astype(int)
    errors = np.mean(model.predict(new) != labels)
    assert model.certify(new, labels).empirical_risk == pytest.approx(errors)


@pytest.mark.parametrize("spread", [0.1, 0.6, 8])
def test_averaged_newton_terms_against_numpy(spread, instruction_set):
    rows, y = logistic_rows(37, 2)
    rng = np.random.default_rng(1)
    mean, factor, counts = rng.normal(size=3), spread * rng.normal(size=(3, 3)), rng.random(37)
    design = np.c_[rows, np.ones(37)]
    z = np.linspace(-9, 9, 4001)
    mass = special.softmax(-z * z / 2)
    scores = design @ mean + np.outer(z, np.linalg.norm(design @ factor.T, axis=1))
    curvature = counts * (mass @ (special.expit(scores) * special.expit(-scores)))
    expected = np.r_[
        mass @ np.logaddexp(0, (1 - 2 * y) * scores) @ counts,
        (counts * (mass @ special.expit(scores) - y)) @ design,
        ((design.T * curvature) @ design)[np.tril_indices(3)],
    ]
    classifier = LinearModel([0, 0], mean, factor)
    assert_allclose(glm.log_loss_terms(classifier, rows, y * 1.0, counts, 1), expected, 1e-8)
