"""The quick form of bench/classifier_validity.py, and bounds made too tight on purpose."""

import numpy as np
import pytest

import pacbayes as pb
from pacbayes._certify.learner import Seen
from pacbayes._certify.study import Study
from pacbayes._core import margin
from support.classifier_simulation import (
    METHODS,
    allowed_failures,
    certified,
    column,
    failures,
    populations,
    simulate,
    weights_of,
)

NOISE = "random labels, d > n"


@pytest.mark.parametrize("method", METHODS)
def test_bounds_hold(method):
    results = []
    for seed, population in enumerate(populations().values()):
        trials = simulate(METHODS[method], population, 12, seed)
        assert failures(trials) <= allowed_failures(len(trials))
        results += trials
    assert failures(results) <= allowed_failures(len(results))


@pytest.mark.parametrize(
    "method", ["holdout, fixed", "holdout, gibbs", "learnt prior, fixed", "learnt prior, gibbs"]
)
def test_less_confidence_than_promised_is_caught(method):
    results = simulate(METHODS[method], populations()["random labels"], 120)
    # Catoni's bound keeps part of its margin in beta, which has to shrink with the confidence.
    looser = {"delta": 1, "kl": 0, "beta": 0.05} if "learnt" in method else {"delta": 0.8}
    assert failures(results) <= allowed_failures(120) < failures(results, **looser)


@pytest.mark.parametrize("method", ["data-free prior", "margin", "laplace"])
def test_leaving_out_the_divergence_is_caught(method, monkeypatch):
    # The bound holds at any scale, and without the divergence the best would be a large one.
    monkeypatch.setattr(margin, "best_margin_scale", lambda *_: 100.0)
    # One column of signal makes it worth fitting the noise in the others too.
    noise = populations()[NOISE]
    population = noise._replace(positive=np.where(noise.X[:, 0] > 0, 0.9, 0.1), n=120)
    results = simulate(METHODS[f"{method}, gibbs"], population, 30)
    assert failures(results) <= allowed_failures(30) < failures(results, kl=0, delta=1)


@pytest.mark.parametrize("method", ["holdout, fixed", "learnt prior, gibbs"])
def test_learning_from_counted_rows_is_caught(method, monkeypatch):
    def leaky(study, _):
        return Seen((0, 1), study._parts, study._sample)

    monkeypatch.setattr(Study, "_first", leaky)
    assert failures(simulate(METHODS[method], populations()[NOISE], 40)) > allowed_failures(40)


def test_not_paying_for_the_choice_of_features_is_caught():
    def choose(population, X, y, seed):
        return certified(population, X, y, seed, features=[column(j) for j in range(25)])

    results = simulate(choose, populations()[NOISE]._replace(n=200), 100)
    assert failures(results) <= allowed_failures(100) < failures(results, delta=0.05)


@pytest.mark.usefixtures("keys_from_the_seed_alone")
def test_counted_rows_do_not_reach_what_is_learnt_before_them():
    X, y = populations()["logistic"].draw(np.random.default_rng(0))
    keys = pb._data.splitting.row_keys(3, 0, len(y))
    for options, share in [({}, 0.7), ({"predictor": "gibbs"}, 0.5)]:
        counted = np.argsort(keys)[round(share * len(y)) :]
        other_X, other_y = X.copy(), y.copy()
        other_X[counted] = 5 * X[counted] + 1
        other_y[counted] = 1 - y[counted]
        first, second = (
            pb.CertifiedClassifier(random_state=3, **options).fit(*rows)
            for rows in [(X, y), (other_X, other_y)]
        )
        assert first.certificate_.n_counted == len(counted)
        assert first.certificate_.bound != second.certificate_.bound
        assert first.certificate_.terms.get("beta") == second.certificate_.terms.get("beta")
        np.testing.assert_array_equal(weights_of(first).centre, weights_of(second).centre)
        if not options:
            np.testing.assert_array_equal(first.coef_, second.coef_)
