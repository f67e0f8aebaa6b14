"""Broadcasting, and what the bounds do with arguments that are extreme or wrong."""

import inspect
import itertools
import math
import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from pacbayes import bounds

TERMS = {"risk": 0.1, "kl": 2.0, "n": 100, "delta": 0.05}
TAIL = {"n": 100, "delta": 0.05, "variance": 1.0, "scale": 0.1}
NOISE = {"noise_variance": 0.1, "input_variance": 1.0, "likelihood_variance": 2.0}
MODEL = {"dimension": 3, "prior_variance": 0.01, "coef_norm": 1.0, **NOISE}
POSTERIOR = {"mean": [0.0, 1.0], "covariance": np.eye(2)}
CALLS = [
    ("binary_kl", {"q": 0.1, "p": 0.2}),
    ("kl_inverse", {"risk": 0.1, "budget": 0.2}),
    ("kl_inverse", {"risk": 0.1, "budget": 0.2, "side": "lower"}),
    ("xi", {"n": 5}),
    *((name, TERMS) for name in ("seeger", "anytime", "occam", "catoni", "majority_vote")),
    ("seeger", {**TERMS, "relaxation": "refined_pinsker", "constant": "n_minus_1"}),
    ("catoni", {**TERMS, "beta": 1.0}),
    ("hoeffding", {**TERMS, "lam": 10.0}),
    ("soft_erm", {"risk": 0.1, "n": 100, "delta": 0.05, "beta": 3.0}),
    ("split_kl", {"rates": [0.5, 0.1], "levels": [-1, 0, 1], "kl": 2.0, "n": 100, "delta": 0.05}),
    ("holdout", {"risk": 0.1, "n": 100, "delta": 0.05}),
    ("holdout", {"risk": 0.1, "n": 100, "delta": 0.05, "method": "binomial"}),
    ("product", {"log_product": -5.0, "n": 100, "delta": 0.05, "bet": 0.5}),
    ("alquier", {"risk": 0.1, "kl": 2.0, "delta": 0.05, "lam": 10.0, "psi": 1.0}),
    ("sub_gamma", {**TERMS, **TAIL, "lam": 10.0}),
    ("sub_gamma", {**TERMS, **TAIL, "lam": "grid"}),
    ("second_moment", {**TERMS, "moment": 1.0}),
    ("evidence", {"log_evidence": -50.0, **TAIL}),
    ("evidence", {"log_evidence": -50.0, "n": 100, "delta": 0.05, "loss_range": (0, 1)}),
    ("model_selection", {"log_evidences": [-50.0, -60.0], **TAIL}),
    ("model_averaging", {"log_evidences": [-50.0, -60.0], **TAIL}),
    ("gaussian_psi", {"lam": 5.0, "n": 100, **MODEL}),
    ("squared_loss_constants", MODEL),
    ("gaussian_linear", {**TERMS, "risk": 2.0, **NOISE, **POSTERIOR, "max_norm": 1.0}),
    ("gaussian_linear", {**TERMS, "risk": 2.0, **NOISE, **POSTERIOR, "true_coef": [1.0, 0.0]}),
]
every_call = pytest.mark.parametrize(("name", "arguments"), CALLS, ids=[name for name, _ in CALLS])


def scalars(arguments):
    return [key for key, value in arguments.items() if isinstance(value, int | float)]


@every_call
def test_each_scalar_broadcasts(name, arguments):
    function = getattr(bounds, name)
    single = function(**arguments)
    assert name == "squared_loss_constants" or type(single) is float
    for key, shape in itertools.product(scalars(arguments), [(2, 3), (1,), (0,)]):
        found = np.array(function(**{**arguments, key: np.full(shape, arguments[key])}))
        assert_array_equal(found, np.multiply.outer(single, np.ones(shape)), strict=True)


@every_call
@pytest.mark.parametrize("bad", [math.nan, "0.1x", 1j])
def test_what_is_not_a_number_is_refused_by_name(name, arguments, bad):
    for key in scalars(arguments):
        with pytest.raises(ValueError, match=f"^{key} must be"):
            getattr(bounds, name)(**{**arguments, key: bad})


@every_call
def test_extreme_values_give_a_number_or_an_error(name, arguments):
    extremes = [0.0, 5e-324, 1.0, 1e300, math.inf, -math.inf]
    for keys in itertools.combinations(scalars(arguments), min(2, len(scalars(arguments)))):
        for values in itertools.product(extremes, repeat=len(keys)):
            changed = dict(zip(keys, values, strict=True))
            try:
                found = getattr(bounds, name)(**{**arguments, **changed})
            except ValueError:
                continue
            assert not np.isnan(found).any(), changed


def test_arrays_of_any_layout_match_scalars():
    risk = np.linspace(0, 1, 12, dtype=np.float32)[::-2, None]
    n = np.array([[10, 0], [1000, 0]])[:, 0]
    expected = [[bounds.seeger(float(r), 1, int(m)) for m in n] for r in risk[:, 0]]
    assert_array_equal(bounds.seeger(risk, 1, n), expected)


EYE = np.eye(2)
REFUSALS = {
    "risk must be in [0, 1]; got 1.5": lambda: bounds.seeger(1.5, 0, 9),
    "got -0.1 (at flat index 2)": lambda: bounds.seeger([0, 0.1, -0.1], 0, 9),
    "kl must be at least 0": lambda: bounds.seeger(0.1, -1, 9),
    "n must be a whole number": lambda: bounds.seeger(0.1, 0, 9.5),
    "delta must be in (0, 1]; got 95": lambda: bounds.seeger(0.1, 0, 9, 95),
    "risk (2,), kl (3,)": lambda: bounds.seeger([0, 0], [0, 0, 0], 9),
    "risk must be real numbers": lambda: bounds.seeger(np.ma.array([0.1], mask=True), 0, 9),
    "constant must be one of 'xi'": lambda: bounds.seeger(0.1, 0, 9, constant="tight"),
    "side must be one of": lambda: bounds.kl_inverse(0.1, 1, side=["upper"]),
    "risk must be within loss_range": lambda: bounds.catoni(0.5, 0, 9, loss_range=(1, 4)),
    "upper end of loss_range": lambda: bounds.hoeffding(1, 0, 9, loss_range=(1, 1)),
    "loss_range must be a pair": lambda: bounds.catoni(0.5, 0, 9, loss_range=4),
    "whole number of errors": lambda: bounds.holdout(0.15, 10, method="binomial"),
    "bet must be in (0, 1]": lambda: bounds.product(-1, 9, bet=1.5),
    "None or 'grid'": lambda: bounds.sub_gamma(1, 0, 9, variance=1, lam="best"),
    "either variance": lambda: bounds.evidence(-5, 9),
    "at most -n times": lambda: bounds.evidence(-5, 9, loss_range=(1, 4)),
    "3 levels and 1 rates": lambda: bounds.split_kl([0.1], 0, 9, levels=[0, 1, 2]),
    "levels must be finite and increasing": lambda: bounds.split_kl([0.1], 0, 9, levels=[1, 0]),
    "rates must be decreasing": lambda: bounds.split_kl([0.1, 0.5], 0, 9, levels=[0, 1, 2]),
    "sum is 1; got 0.5": lambda: bounds.discrete_kl([0.2, 0.3], [0.5, 0.5]),
    "one length": lambda: bounds.discrete_kl([1], [0.5, 0.5]),
    "q must be a vector": lambda: bounds.discrete_kl(1, [1]),
    "at least one model": lambda: bounds.model_selection([], 9, variance=1),
    "each of the 2 models": lambda: bounds.model_averaging([0, 0], 9, variance=1, prior=[1]),
    "cov_q must be a square": lambda: bounds.gaussian_kl([0, 0], [1, 1], [0, 0], EYE),
    "cov_p must be 2 x 2": lambda: bounds.gaussian_kl([0, 0], EYE, [0, 0], np.eye(3)),
    "cov_p must be positive definite": lambda: bounds.gaussian_kl([0, 0], EYE, [0, 0], -EYE),
    "cov_q must be symmetric": lambda: bounds.gaussian_kl([0, 0], [[1, 0.5], [0, 1]], [0, 0], EYE),
    "mean_q must be finite": lambda: bounds.gaussian_kl([0, math.nan], EYE, [0, 0], EYE),
    "either max_norm or true_coef": lambda: bounds.gaussian_linear(**TERMS, **NOISE, **POSTERIOR),
    "covariance must be positive semi": lambda: bounds.gaussian_linear(
        **TERMS, **NOISE, mean=[0, 0], covariance=[[1, 2], [2, 1]], max_norm=1
    ),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_refusals_name_the_cause(message):
    with pytest.raises(ValueError, match=re.escape(message)):
        REFUSALS[message]()


def test_every_bound_states_its_assumptions():
    for name in bounds.__all__:
        function = getattr(bounds, name)
        if "delta" in inspect.signature(function).parameters:
            assert "assumes" in function.__doc__.lower(), name
