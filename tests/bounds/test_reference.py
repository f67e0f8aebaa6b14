"""Every bound against values computed with mpmath at 50 digits."""

import json
import math
from pathlib import Path

import pytest

from pacbayes import _core, bounds

ENTRIES = json.loads((Path(__file__).parents[1] / "support" / "values.json").read_text())
CONSTANTS = {"xi": "xi", "maurer": "maurer", "m_plus_1": "n_plus_1", "m_minus_1": "n_minus_1"}


def seeger(constant, relaxation=None):
    return lambda **terms: bounds.seeger(**terms, constant=constant, relaxation=relaxation)


def hoeffding(power, constant):
    return lambda a, b, **terms: bounds.hoeffding(
        **terms, lam=terms["n"] ** power, loss_range=(a, b), constant=constant
    )


def self_bounding(risk, kl, n, delta, k, offset, x_var, v0, tr_cov2, cov_norm):
    return _core.bounds.self_bounding(risk, kl, n, delta, x_var, offset, k, v0, tr_cov2, cov_norm)[
        0
    ]


def psi(lam, n, d, x_var, prior_var, w_norm2, noise_var, k):
    return bounds.gaussian_psi(
        lam,
        n,
        dimension=d,
        prior_variance=prior_var,
        coef_norm=math.sqrt(w_norm2),
        noise_variance=noise_var,
        input_variance=x_var,
        likelihood_variance=None if k == 1 else 0.5 / k,
    )


FUNCTIONS = {
    "binary_kl": bounds.binary_kl,
    "gaussian_kl": bounds.gaussian_kl,
    "kl_inv_upper": lambda q, eps: bounds.kl_inverse(q, eps),
    "kl_inv_lower": lambda q, eps: bounds.kl_inverse(q, eps, side="lower"),
    "xi": lambda m: bounds.xi(m),
    **{f"seeger_{name}": seeger(constant) for name, constant in CONSTANTS.items()},
    **{
        f"{relaxation}_{name}": seeger(CONSTANTS[name], relaxation)
        for relaxation in ("pinsker", "refined_pinsker")
        for name in ("xi", "maurer", "m_plus_1")
    },
    "occam": bounds.occam,
    "majority_vote": bounds.majority_vote,
    "soft_erm_xi": bounds.soft_erm,
    "soft_erm_slides": lambda **terms: bounds.soft_erm(**terms, constant="printed"),
    "catoni": bounds.catoni,
    "catoni_ab": lambda a, b, **terms: bounds.catoni(**terms, loss_range=(a, b)),
    "catoni_evidence": lambda log_z, a, b, **terms: bounds.evidence(
        log_z, **terms, loss_range=(a, b)
    ),
    "hoeffding": lambda a, b, **terms: bounds.hoeffding(**terms, loss_range=(a, b)),
    "hoeffding_n": lambda a, b, **terms: bounds.hoeffding(**terms, loss_range=(a, b)),
    "hoeffding_sqrt_n": hoeffding(0.5, "sharp"),
    "eq14_as_printed": hoeffding(1, "printed"),
    "eq15_as_printed": hoeffding(0.5, "printed"),
    "sub_gaussian_n": lambda s2, **terms: bounds.sub_gamma(**terms, variance=s2),
    "sub_gamma_n": lambda s2, c, **terms: bounds.sub_gamma(**terms, variance=s2, scale=c),
    "sub_gamma": lambda s2, c, **terms: bounds.sub_gamma(**terms, variance=s2, scale=c),
    "sub_gamma_grid": lambda s2, c, **terms: bounds.sub_gamma(
        **terms, variance=s2, scale=c, lam="grid"
    ),
    "sub_gamma_evidence": lambda log_z, s2, c, **terms: bounds.evidence(
        log_z, **terms, variance=s2, scale=c
    ),
    "model_selection": lambda log_zs, s2, c, **terms: bounds.model_selection(
        log_zs, **terms, variance=s2, scale=c
    ),
    "model_averaging": lambda log_zs, s2, c, **terms: bounds.model_averaging(
        log_zs, **terms, variance=s2, scale=c
    ),
    "gaussian_second_moment_grid": lambda m2, **terms: bounds.second_moment(**terms, moment=2 * m2),
    "gaussian_self_bounding": self_bounding,
    "psi_gaussian_linear": psi,
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_agrees_with_the_reference(name):
    entries = [entry for entry in ENTRIES if entry["name"] == name]
    assert entries
    for entry in entries:
        expected = pytest.approx(float(entry["value"]), rel=1e-12, abs=0)
        assert FUNCTIONS[name](**entry["inputs"]) == expected, entry["inputs"]


def test_only_the_models_own_entries_are_left_to_other_tests():
    others = {
        "blr_neg_log_evidence",
        "blr_kl",
        "blr_gibbs_nll",
        "margin_bound",
        "logistic_gibbs_loss",
    }
    assert {entry["name"] for entry in ENTRIES} - set(FUNCTIONS) == others
