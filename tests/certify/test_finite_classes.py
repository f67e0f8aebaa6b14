"""certify_finite_class, against NumPy and against known true risks."""

import json
import math
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, special, stats

from pacbayes import Certificate, bounds, certify_finite_class

METHODS = ["erm", "soft_erm", "gibbs", "first_order", "tandem"]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def votes(rng):
    """Labels of three classes, and twelve voters whose errors are correlated."""
    y = rng.integers(3, size=5000)
    wrong = rng.random((5000, 12)) < rng.beta(1, 3, (5000, 1)) * np.linspace(0.7, 1, 12)
    return (y[:, None] + wrong * rng.integers(1, 3, wrong.shape)) % 3, y


def test_erm_pays_for_the_choice(rng):
    losses = rng.beta(1, 4, (300, 40))
    result = certify_finite_class(losses)
    assert result.best == losses.mean(axis=0).argmin()
    expected = bounds.occam(losses.mean(axis=0).min(), math.log(40), 300)
    assert result.certificate.bound == pytest.approx(expected)
    assert_array_equal(result.predict(losses), losses[:, result.best])
    assert certify_finite_class(losses, prior=[1e9] + [1] * 38 + [0]).best == 0


def test_soft_erm_uses_its_theorem_unless_the_models_saw_rows(rng):
    losses, prior = rng.beta(1, 4, (400, 9)), rng.dirichlet(np.ones(9))
    result = certify_finite_class(losses, method="soft_erm", prior=prior, beta=70)
    weights = special.softmax(np.log(prior) - 70 * losses.mean(axis=0))
    assert_allclose(result.weights, weights)
    assert result.certificate.bound == pytest.approx(
        bounds.soft_erm(np.mean(losses @ weights), 400, beta=70)
    )
    bagged = certify_finite_class(losses, method="soft_erm", counted=rng.random((400, 9)) < 0.5)
    assert bagged.certificate.formula == "seeger"


@pytest.mark.parametrize("method", ["gibbs", "first_order", "tandem"])
@pytest.mark.parametrize("masked", [False, True])
def test_the_bound_is_right_and_least(votes, rng, method, masked):
    predictions, y = votes
    counted = rng.random(predictions.shape) < (0.6 if masked else 1)
    errors, prior = (predictions != y[:, None]) * counted * 1.0, rng.dirichlet(np.full(12, 5))
    overlaps = counted.T * 1.0 @ counted
    joint = errors.T @ errors / overlaps

    def bound(weights):
        kl = special.rel_entr(weights, prior).sum().clip(0)
        if method == "tandem":
            return 4 * bounds.seeger(weights @ joint @ weights, 2 * kl, overlaps.min())
        factor = 1 if method == "gibbs" else 2
        return factor * bounds.seeger(weights @ joint.diagonal(), kl, overlaps.diagonal().min())

    options = {"method": method, "prior": prior, "counted": counted if masked else None}
    result = certify_finite_class(predictions=predictions, y=y, **options)
    assert result.certificate.bound == pytest.approx(bound(result.weights), rel=1e-12)
    rival = optimize.minimize(lambda z: bound(special.softmax(z)), np.log(prior), method="L-BFGS-B")
    assert result.certificate.bound <= rival.fun + 1e-9
    uniform = certify_finite_class(errors, **options, weights="uniform")
    assert uniform.certificate.bound == pytest.approx(bound(np.full(12, 1 / 12)), rel=1e-12)


def test_tandem_of_numbers_matches_the_definition(rng, instruction_set):
    y = rng.uniform(2, 12, 3001)
    predictions = (y[:, None] + 3 * rng.normal(size=(3001, 70))).astype(np.float32)
    arguments = {"predictions": predictions, "y": y, "target_range": (2, 12), "method": "tandem"}
    result = certify_finite_class(**arguments, n_threads=1)
    weights, clipped = result.weights, predictions.astype(float).clip(2, 12)
    errors = (clipped - y[:, None]) / 10
    joint = np.array([np.maximum(errors * column[:, None], 0).mean(axis=0) for column in errors.T])
    kl = special.rel_entr(weights, 1 / 70).sum()
    assert result.certificate.bound == pytest.approx(
        100 * bounds.seeger(weights @ joint @ weights, 2 * kl, 3001)
    )
    assert_allclose(result.risks, 100 * joint.diagonal())
    assert_allclose(result.predict(predictions), clipped @ weights)
    assert_array_equal(certify_finite_class(**arguments, n_threads=3).weights, weights)


@pytest.mark.parametrize("container", [np.array, pd.DataFrame, pl.DataFrame])
def test_the_vote_is_the_heaviest_class(votes, container):
    names = np.array(["a", "b", "c"])
    predictions, y = (names[part] for part in votes)
    result = certify_finite_class(predictions=container(predictions), y=y, method="tandem")
    masses = [(predictions == name) @ result.weights for name in names]
    assert_array_equal(result.predict(container(predictions)), names[np.argmax(masses, axis=0)])


def test_ties_go_to_the_first_class():
    result = certify_finite_class(np.zeros((9, 4)), method="first_order")
    assert result.predict([[7, 3, 3, 7], [9, 9, 1, 2]]).tolist() == [3, 9]
    assert result.predict(np.zeros((0, 4))).shape == (0,)


def test_a_drawn_vote_is_certified_as_drawn(votes):
    arguments = {"predictions": votes[0], "y": votes[1], "method": "tandem"}
    drawn = certify_finite_class(**arguments, n_draws=5)
    assert_allclose(drawn.weights * 5, np.round(drawn.weights * 5))
    same = certify_finite_class(**arguments, weights=drawn.weights)
    assert drawn.certificate.bound == pytest.approx(same.certificate.bound)
    again = certify_finite_class(**arguments, n_draws=5, random_state=drawn.certificate.seed)
    assert_array_equal(again.weights, drawn.weights)


def test_the_gibbs_predictor_draws_for_every_row():
    result = certify_finite_class(
        np.zeros((9, 3)), method="gibbs", weights=[1, 0, 3], random_state=0
    )
    first, second = (result.predict(np.tile([0, 1, 2], (4000, 1))) for _ in range(2))
    assert_allclose(np.bincount(first) / 4000, [0.25, 0, 0.75], atol=0.03)
    assert (first != second).any()


@pytest.mark.parametrize("method", METHODS)
def test_without_rows_nothing_is_claimed(method):
    result = certify_finite_class(
        np.full((4, 2), np.nan), counted=np.zeros((4, 2), bool), method=method
    )
    assert (result.certificate.bound, result.certificate.n_counted) == (1, 0)


@pytest.mark.parametrize("method", METHODS)
def test_results_print_and_travel(votes, method):
    result = certify_finite_class(predictions=votes[0], y=votes[1], method=method)
    assert str(result.certificate) in str(result)
    assert "<table>" in result._repr_html_()
    written = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert Certificate.from_dict(written["certificate"]) == result.certificate
    for copy in pickle.loads(pickle.dumps(result)), type(result)._from_state(result._to_state()):
        assert copy.to_dict() == result.to_dict()
    with pytest.raises(ValueError, match="probabilities"):
        type(result)._from_state(result._to_state() | {"weights": np.ones(12)})


def too_many(failures):
    return stats.binom.sf(sum(failures) - 1, len(failures), 0.05) < 1e-3


def true_risk(result, table, y, chances, losses):
    """The exact risk, where new rows are drawn from a known table."""
    if result.certificate.predictor == "gibbs":
        return chances @ losses(table, y[:, None]) @ result.weights
    return chances @ losses(result.predict(table), y)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("setting", ["random labels", "rare class", "numbers"])
def test_certificates_hold(rng, method, setting):
    cells, n_voters, n = 400, 60, 100
    rate = 0.05 if setting == "rare class" else 0.5
    y, table = rng.random(cells) < rate, rng.random((cells, n_voters)) < rate
    options = {"target_range": (0, 1)} if setting == "numbers" else {}
    chances = np.full(cells, 1 / cells)
    failures, unpaid = [], []
    for rows in rng.integers(cells, size=(100, n)):
        result = certify_finite_class(
            predictions=table[rows] * 1, y=y[rows] * 1, method=method, **options
        )
        truth = true_risk(result, table * 1, y * 1, chances, lambda a, b: (a - b) ** 2)
        failures.append(result.certificate.bound < truth)
        best = result.risks.argmin()
        unpaid.append(bounds.holdout(result.risks[best], n) < np.mean(table[:, best] != y))
    assert not too_many(failures)
    assert too_many(unpaid) or setting == "rare class"


LOSSES = np.full((5, 2), 0.5)
LABELS = {"predictions": np.ones((5, 2), int), "y": np.ones(5, int)}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "either losses alone"),
        ({"losses": LOSSES, "y": [1] * 5}, "either losses alone"),
        ({"losses": [[0, 1], [0, 1.5]]}, r"losses, row 1, column 1: .* got 1.5"),
        ({"losses": [[np.nan]]}, "losses, row 0, column 0"),
        ({"losses": np.zeros((0, 3))}, "a row and a model"),
        ({"losses": [0.1, 0.2]}, "two dimensions"),
        ({"losses": LOSSES, "method": "tandem"}, "losses of 0 or 1"),
        ({"losses": np.zeros((1, 5001)), "method": "tandem"}, "at most 5000"),
        ({"losses": LOSSES, "method": "best"}, "method must be one of"),
        ({"losses": LOSSES, "delta": 0}, "delta must be"),
        ({"losses": LOSSES, "beta": 3}, "beta applies to method='soft_erm'"),
        ({"losses": LOSSES, "method": "soft_erm", "beta": math.nan}, "beta must be"),
        ({"losses": LOSSES, "method": "first_order", "n_draws": 0}, "n_draws must be"),
        ({"losses": LOSSES, "prior": [1, 2, 3]}, r"prior must have shape \(2,\)"),
        ({"losses": LOSSES, "prior": [1, -1]}, "prior must be finite"),
        ({"losses": LOSSES, "counted": np.ones((2, 5), bool)}, "counted must be booleans"),
        ({**LABELS, "y": [1, 1]}, "y must have 5 rows"),
        ({**LABELS, "y": ["1"] * 5}, "labels cannot match"),
        ({**LABELS, "y": [1, None, 1, 1, 1]}, "none missing"),
        ({**LABELS, "predictions": LOSSES}, "row 0, column 0: .* give target_range"),
        ({**LABELS, "target_range": (2, 3)}, "y, row 0: 1 is outside target_range"),
        ({**LABELS, "target_range": (3, 2)}, "target_range must be"),
        ({**LABELS, "predictions": LOSSES * np.nan, "target_range": (0, 2)}, "NaN"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(ValueError, match=message):
        certify_finite_class(**arguments)


@pytest.mark.parametrize("method", ["erm", "tandem"])
def test_predict_refuses_bad_predictions(method):
    result = certify_finite_class(**LABELS, target_range=(0, 2), method=method)
    with pytest.raises(ValueError, match=r"shape \(rows, 2\)"):
        result.predict(np.ones((3, 3)))
    with pytest.raises(ValueError, match="row 1, column 0"):
        result.predict([[1, 1], [np.nan, np.nan]])
