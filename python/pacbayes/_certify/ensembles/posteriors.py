"""Choose weights over scored voters, and name the bound that covers them."""

import math
import numbers
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pacbayes import bounds
from pacbayes._base.arrays import FloatArray, optional_number, probability, require_choice
from pacbayes._certify.ensembles.inputs import as_distribution
from pacbayes._core import voters as core

PREDICTORS = {
    "erm": "fixed",
    "soft_erm": "gibbs",
    "gibbs": "gibbs",
    "first_order": "vote",
    "tandem": "vote",
}


@dataclass(frozen=True, kw_only=True)
class VoterOptions:
    """The arguments that both public functions share. Making one checks them."""

    method: str
    delta: float
    prior: Any = None
    weights: Any = None
    beta: float | None = None
    n_draws: int | None = None

    def __post_init__(self) -> None:
        require_choice("method", self.method, tuple(PREDICTORS))
        probability("delta", self.delta)
        if not 0 <= (optional_number("beta", self.beta) or 0) < math.inf:
            raise ValueError(f"beta must be finite and at least 0; got {self.beta!r}")
        draws = self.n_draws
        whole = isinstance(draws, numbers.Integral) and not isinstance(draws, bool)
        if draws is not None and not (whole and 1 <= draws < 2**63):
            raise ValueError(f"n_draws must be None or a positive integer; got {draws!r}")
        votes = ("first_order", "tandem")
        uses = {"beta": ("soft_erm",), "weights": ("gibbs", *votes), "n_draws": votes}
        for name, methods in uses.items():
            if getattr(self, name) is not None and self.method not in methods:
                listed = " or ".join(map(repr, methods))
                raise ValueError(f"{name} applies to method={listed}, not {self.method!r}")


class Choice(NamedTuple):
    """Weights, with the function of `bounds` and the terms that cover them; no terms if no rows."""

    weights: FloatArray
    formula: str
    terms: dict[str, Any]


def _least_occam_bound(scorecard: core.Scorecard, prior: FloatArray, delta: float) -> Choice:
    """With an equal prior and the same rows for all, this is the least empirical risk."""
    risks, counts = scorecard.risks, scorecard.counts
    with np.errstate(divide="ignore"):
        costs = np.where(counts > 0, np.abs(np.log(prior)), np.inf)
    each = bounds.occam(risks, costs, np.maximum(counts, 1), delta)
    best = int(np.lexsort((risks, each))[0])
    terms = {"risk": risks[best], "kl": costs[best], "n": int(counts[best]), "delta": delta}
    weights = np.zeros_like(prior)
    weights[best] = 1
    return Choice(weights, "occam", terms if counts[best] else {})


def choose_weights(
    scorecard: core.Scorecard,
    options: VoterOptions,
    generator: np.random.Generator,
    convex: bool,
    bagged: bool,
) -> Choice:
    """Under a `convex` loss a vote is an average. `bagged` voters have seen some of the rows."""
    method, delta = options.method, float(options.delta)
    prior = as_distribution(options.prior, "prior", scorecard.risks.size)
    if method == "erm":
        return _least_occam_bound(scorecard, prior, delta)
    n = int(scorecard.least_overlap if method == "tandem" else scorecard.counts.min())
    beta = math.sqrt(n) if options.beta is None else float(options.beta)

    if options.weights is not None:
        weights = as_distribution(options.weights, "weights", prior.size)
    elif method == "soft_erm" or n == 0:
        weights = scorecard.soft_erm(prior, beta)
    elif method == "tandem":
        weights = scorecard.minimise_tandem(prior, delta)
    else:
        weights = scorecard.minimise_gibbs(prior, n, delta)
    if options.n_draws is not None:
        # The draws' frequencies are weights too, so the bound covers this very draw.
        weights = generator.multinomial(options.n_draws, weights) / options.n_draws
    if n == 0:
        return Choice(weights, "", {})

    risk = scorecard.tandem_risk(weights) if method == "tandem" else scorecard.gibbs_risk(weights)
    terms = {"risk": risk, "kl": bounds.discrete_kl(weights, prior), "n": n, "delta": delta}
    order = 2 if method == "tandem" else 1
    # The soft-ERM theorem's prior is built from the voters' true risks, which bagging makes random.
    if method == "soft_erm" and not bagged:
        return Choice(weights, "soft_erm", {"risk": risk, "n": n, "delta": delta, "beta": beta})
    if PREDICTORS[method] == "vote" and not convex:
        return Choice(weights, "majority_vote", terms | {"order": order})
    return Choice(weights, "seeger", terms | {"kl": order * terms["kl"]})
