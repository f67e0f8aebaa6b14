"""The losses that can be certified. Nothing else in the package knows one from another by name."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from pacbayes._base.arrays import FloatArray, optional_number, probability, require_choice
from pacbayes._certify.rounding import percent_rounded_up, rounded_up
from pacbayes._core import certificates as core

UNBOUNDED = (-math.inf, math.inf)
# Squares of anything between these are normal doubles.
_SMALLEST_SCALE, _LARGEST_SCALE = 1e-150, 1e150


@dataclass(frozen=True)
class Loss:
    """A map from a prediction and its target to [0, 1], with its units and its words.

    This class itself is any such loss, for a user who has computed the values.
    """

    name: ClassVar[str] = "bounded"
    # Convex in the prediction, so that an average of models is no worse than they are.
    convex: ClassVar[bool] = False
    # 0 or 1, so that a fixed model's losses are binomial.
    zero_one: ClassVar[bool] = False
    # Whether the target is a number, and not a class.
    numeric: ClassVar[bool] = False

    target_range: tuple[float, float] | None = None
    tolerance: float | None = None

    def values(self, predictions: FloatArray, y: NDArray[Any]) -> NDArray[Any]:
        """Each row's loss. The predictions are already clipped to `clip`."""
        raise NotImplementedError

    def under_gaussian(self) -> core.GaussianLoss:
        """The closed form of the mean over a Gaussian prediction, which PAC-Bayes needs."""
        raise ValueError(f'loss="{self.name}" needs a hold-out with predictor="fixed"')

    def baseline(self, targets: NDArray[Any], variance: float) -> float | None:
        """The best constant's risk, in the user's units, from some targets or all's variance."""
        return None

    def check(self) -> None:
        """Raise ValueError unless the fields describe such a loss."""
        if self.target_range is not None and not self.target_range[0] < self.target_range[1]:
            raise ValueError(f"target_range must be (low, high), got {self.target_range}")
        if self.tolerance is not None and not self.tolerance >= 0:
            raise ValueError(f"tolerance must not be negative, got {self.tolerance}")

    @property
    def clip(self) -> tuple[float, float]:
        return self.target_range or UNBOUNDED

    @property
    def width(self) -> float:
        return self.clip[1] - self.clip[0]

    @property
    def scale(self) -> float:
        """From [0, 1] to the user's units, and so the largest possible risk."""
        return 1.0

    @property
    def assumptions(self) -> tuple[str, ...]:
        if self.target_range is None:
            return ()
        low, high = self.target_range
        return (f"Every target, new ones included, is between {low:.15g} and {high:.15g}.",)

    @property
    def title(self) -> str:
        """What an axis or a table calls `readable`."""
        return "Mean loss"

    def readable(self, risk: float) -> float:
        """A risk as people read it."""
        return risk

    def bound_text(self, risk: float) -> str:
        return percent_rounded_up(risk) if self.zero_one else rounded_up(self.readable(risk))

    def estimate_text(self, risk: float) -> str:
        return f"{risk:.1%}" if self.zero_one else f"{risk:.3g}"

    def claim(self, subject: str, bound: float) -> str:
        return f"{subject}'s mean loss on new data is at most {self.bound_text(bound)}"


class SquaredError(Loss):
    name = "squared_error"
    convex = numeric = True
    title = "RMSE"

    def values(self, predictions: FloatArray, y: NDArray[Any]) -> NDArray[Any]:
        losses: FloatArray = np.square((predictions - y) / self.width)
        return losses

    def under_gaussian(self) -> core.GaussianLoss:
        return core.GaussianLoss.squared_error(*self.clip)

    def baseline(self, targets: NDArray[Any], variance: float) -> float:
        return variance

    def check(self) -> None:
        if self.target_range is None:
            raise ValueError("a certificate of squared error needs a target_range")
        super().check()

    @property
    def scale(self) -> float:
        return self.width * self.width

    def readable(self, risk: float) -> float:
        return math.sqrt(risk)

    def estimate_text(self, risk: float) -> str:
        return f"RMSE {self.bound_text(risk)}"

    def claim(self, subject: str, bound: float) -> str:
        return f"{subject}'s RMSE on new data is at most {self.bound_text(bound)}"


class Miss(Loss):
    """Whether an error exceeds the tolerance. That is None while it is being searched for."""

    name = "tolerance"
    zero_one = numeric = True

    def errors(self, predictions: FloatArray, y: NDArray[Any]) -> FloatArray:
        errors: FloatArray = np.abs(predictions - y)
        return errors

    def values(self, predictions: FloatArray, y: NDArray[Any]) -> NDArray[Any]:
        return ~(self.errors(predictions, y) <= self._limit)

    def under_gaussian(self) -> core.GaussianLoss:
        return core.GaussianLoss.miss(self._limit)

    def baseline(self, targets: NDArray[Any], variance: float) -> float:
        return core.constant_miss_rate(targets, self._limit)

    def check(self) -> None:
        if self.tolerance is None:
            raise ValueError("a certificate of the tolerance loss needs a tolerance")
        super().check()

    @property
    def title(self) -> str:
        if self.tolerance == math.inf:
            return "Predictions that miss (no tolerance could be certified)"
        return f"Predictions that miss by more than {rounded_up(self._limit, 4)}"

    def claim(self, subject: str, bound: float) -> str:
        if self.tolerance == math.inf:
            return f"no finite tolerance can be certified for {subject} from so few rows"
        share = f"at most {self.bound_text(bound)} of {subject}'s predictions on new data"
        return f"{share} miss by more than {rounded_up(self._limit, 4)}"

    @property
    def _limit(self) -> float:
        assert self.tolerance is not None
        return self.tolerance


class WrongClass(Loss):
    """For labels of 0 and 1, and a prediction that is positive for the label 1."""

    name = "zero_one"
    zero_one = True
    title = "Error rate"

    def values(self, predictions: FloatArray, y: NDArray[Any]) -> NDArray[Any]:
        wrong: NDArray[np.bool_] = (predictions > 0) != y
        return wrong

    def under_gaussian(self) -> core.GaussianLoss:
        return core.GaussianLoss.wrong_sign()

    def baseline(self, targets: NDArray[Any], variance: float) -> float:
        return float(1 - np.unique_counts(targets).counts.max() / len(targets))

    def claim(self, subject: str, bound: float) -> str:
        return f"at most {self.bound_text(bound)} of {subject}'s predictions on new data are wrong"


LOSSES: dict[str, type[Loss]] = {loss.name: loss for loss in (SquaredError, Miss, WrongClass, Loss)}


def regression_loss(name: Any, target_range: Any, tolerance: Any, miss_rate: Any = None) -> Loss:
    """The loss that a regressor's parameters describe."""
    require_choice("loss", name, [key for key, loss in LOSSES.items() if loss.numeric])
    kind, tolerance = LOSSES[name], optional_number("tolerance", tolerance)
    if not issubclass(kind, Miss):
        if tolerance is not None or miss_rate is not None:
            raise ValueError('tolerance and miss_rate belong to loss="tolerance"')
        if target_range is None:
            raise ValueError(
                f"certifying {name.replace('_', ' ')} needs target_range=(low, high), an interval "
                "that holds every possible target. State it from what you know, not from these "
                'rows; if there is none, use loss="tolerance"'
            )
    elif (tolerance is None) == (miss_rate is None):
        raise ValueError(
            f'loss="{name}" needs one of tolerance (to bound the miss rate) and miss_rate '
            "(to find the smallest tolerance)"
        )
    if tolerance is not None and not _SMALLEST_SCALE <= tolerance <= _LARGEST_SCALE:
        raise ValueError(f"tolerance must be positive, from 1e-150 to 1e150; got {tolerance}")
    if miss_rate is not None:
        probability("miss_rate", miss_rate)
    return kind(None if target_range is None else checked_range(target_range), tolerance)


def checked_range(given: Any) -> tuple[float, float]:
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
