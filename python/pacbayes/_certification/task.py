"""What is to be certified: the user's settings, checked."""

import math
from dataclasses import dataclass
from typing import Any

from pacbayes._arrays import optional_number, probability, require_choice, thread_count
from pacbayes._certificate import Certificate, range_assumption

UNBOUNDED = (-math.inf, math.inf)
# Squares of anything between these are normal doubles.
_SMALLEST_SCALE, _LARGEST_SCALE = 1e-150, 1e150


@dataclass(frozen=True)
class Task:
    loss: str
    target_range: tuple[float, float] | None
    tolerance: float | None
    miss_rate: float | None
    delta: float
    predictor: str
    threads: int
    # The user's seed, which is recorded, and the one that the keys and the kept draws come from.
    given_seed: int = 0
    seed: int = 0
    # The number of feature maps that share delta.
    n_candidates: int = 1
    assumptions: tuple[str, ...] = ()

    @property
    def squared(self) -> bool:
        return self.loss == "squared_error"

    @property
    def clip(self) -> tuple[float, float]:
        return self.target_range or UNBOUNDED

    @property
    def width(self) -> float:
        return self.clip[1] - self.clip[0]

    @property
    def fallback(self) -> float:
        """The prediction of a model that has seen no rows."""
        return self.clip[0] + self.width / 2 if self.target_range else 0.0

    @property
    def scale(self) -> float:
        """From a loss in [0, 1] to the user's units."""
        return self.width * self.width if self.squared else 1.0

    @property
    def own_delta(self) -> float:
        return self.delta / self.n_candidates

    def certificate(self, formula: str | None, **description: Any) -> Certificate:
        """A certificate of this task. Without a formula it is the vacuous one."""
        shared: dict[str, Any] = {
            "delta": self.delta,
            "loss": self.loss,
            "predictor": self.predictor,
            "scale": self.scale,
            "tolerance": self.tolerance,
            "target_range": self.target_range,
            "assumptions": (),
        }
        description = shared | description
        description["assumptions"] += range_assumption(self.target_range) + self.assumptions
        if formula is None:
            return Certificate._vacuous(**description)
        return Certificate(formula=formula, **description)


def checked_task(
    *,
    loss: Any,
    target_range: Any,
    tolerance: Any,
    miss_rate: Any,
    delta: Any,
    predictor: Any,
    n_threads: Any,
) -> Task:
    require_choice("loss", loss, ("squared_error", "tolerance"))
    require_choice("predictor", predictor, ("fixed", "gibbs"))
    tolerance = optional_number("tolerance", tolerance)
    if loss == "squared_error":
        if tolerance is not None or miss_rate is not None:
            raise ValueError('tolerance and miss_rate belong to loss="tolerance"')
        if target_range is None:
            raise ValueError(
                "certifying squared error needs target_range=(low, high), an interval that holds "
                "every possible target. State it from what you know, not from these rows; if "
                'there is none, use loss="tolerance"'
            )
    elif (tolerance is None) == (miss_rate is None):
        raise ValueError(
            'loss="tolerance" needs one of tolerance (to bound the miss rate) and miss_rate '
            "(to find the smallest tolerance)"
        )
    if tolerance is not None and not _SMALLEST_SCALE <= tolerance <= _LARGEST_SCALE:
        raise ValueError(f"tolerance must be positive, from 1e-150 to 1e150; got {tolerance}")
    return Task(
        loss,
        None if target_range is None else _checked_range(target_range),
        tolerance,
        None if miss_rate is None else probability("miss_rate", miss_rate),
        probability("delta", delta),
        predictor,
        thread_count(n_threads),
    )


def _checked_range(given: Any) -> tuple[float, float]:
    try:
        low, high = (optional_number("target_range", end) for end in given)
    except (TypeError, ValueError):
        low = high = None
    if low is None or high is None or not _SMALLEST_SCALE <= high - low <= _LARGEST_SCALE:
        raise ValueError(
            "target_range must be two finite numbers (low, high) with low < high, "
            f"from 1e-150 to 1e150 apart; got {given!r}"
        )
    return low, high
