"""A certified predictor from its saved state, which may be damaged."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from pacbayes._base.arrays import FloatArray
from pacbayes._certify.band import Band
from pacbayes._certify.logistic_learner import BestScore
from pacbayes._certify.predictor import AnyModels, LinearModels, Models, Predictor
from pacbayes._certify.snapshot import Snapshot
from pacbayes._design.variables import Variables

State = Mapping[str, Any]
# For each kind of function that AnyModels may hold: from its state, and what it reads.
FUNCTIONS: dict[str, Callable[[State, Any], Any]] = {
    "additive": Snapshot.from_state,
    "best_score": BestScore.from_state,
}


def restore_predictor(state: State, reads: int | Variables) -> Predictor:
    """`reads` is the number of features, or an additive model's variables."""
    models, count = _models(state, reads)
    if state["weights"] is None and isinstance(models, LinearModels):
        return Predictor(models, None, bool(state["draws"]))
    weights = np.asarray(state["weights"], np.float64).reshape(count)
    if not (weights.min() >= 0 and abs(weights.sum() - 1) < 1e-9):
        raise ValueError("the weights of the models are not probabilities")
    return Predictor(models, weights, bool(state["draws"]))


def _models(state: State, reads: Any) -> tuple[Models, int]:
    """The models, and how many they are."""
    if "band" in state:
        saved = state["band"]
        (centre, one), (root, other) = (_models(saved[k], reads) for k in Band._fields[:2])
        knots, roots = (_finite(saved[name]) for name in ("knots", "roots_at_knots"))
        (floor,) = _finite([saved["floor"]])
        if (one, other) != (1, 1) or not (floor > 0 <= roots.min() and knots.shape == roots.shape):
            raise ValueError("the scale of the intervals is damaged")
        return Band(centre, root, float(floor), knots, roots), 1
    low, high = map(float, state["clip"])
    if not (low <= high and low < np.inf and high > -np.inf):
        raise ValueError("predictions cannot be clipped to an empty interval")
    if "any" in state:
        functions = tuple(FUNCTIONS[each["kind"]](each, reads) for each in state["any"])
        return AnyModels(functions, (low, high)), len(functions)
    linear = LinearModels.from_state(state, reads)._replace(clip=(low, high))
    return linear, len(linear.functions)


def _finite(saved: Any) -> FloatArray:
    values = np.asarray(saved, np.float64).reshape(len(saved))
    if not np.isfinite(values).all():
        raise ValueError("the scale of the intervals is damaged")
    return values
