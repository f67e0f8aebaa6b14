"""The losses that can be certified. Nothing else in the package knows one from another by name."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from pacbayes._base.arrays import FloatArray, optional_number, probability, require_choice
from pacbayes._certify.rounding import complement_rounded_down, percent_rounded_up, rounded_up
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
    # Whether people speak of one minus the risk, which is then bounded from below.
    complemented: ClassVar[bool] = False

    target_range: tuple[float, float] | None = None
    tolerance: float | None = None
    n_classes: int | None = None
    positive: str | int | float | None = None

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

    def claim(self, subject: str, bound: float, data: str) -> str:
        return f"{subject}'s mean loss on {data} is at most {self.bound_text(bound)}"


class _ErrorInRange(Loss):
    convex = numeric = True

    def check(self) -> None:
        if self.target_range is None:
            raise ValueError(f"a certificate of {self.name.replace('_', ' ')} needs a target_range")
        super().check()


class SquaredError(_ErrorInRange):
    name = "squared_error"
    title = "RMSE"

    def values(self, predictions: FloatArray, y: NDArray[Any]) -> NDArray[Any]:
        losses: FloatArray = np.square((predictions - y) / self.width)
        return losses

    def under_gaussian(self) -> core.GaussianLoss:
        return core.GaussianLoss.squared_error(*self.clip)

    def baseline(self, targets: NDArray[Any], variance: float) -> float:
        return variance

    @property
    def scale(self) -> float:
        return self.width * self.width

    def readable(self, risk: float) -> float:
        return math.sqrt(risk)

    def estimate_text(self, risk: float) -> str:
        return f"RMSE {self.bound_text(risk)}"

    def claim(self, subject: str, bound: float, data: str) -> str:
        return f"{subject}'s RMSE on {data} is at most {self.bound_text(bound)}"


class AbsoluteError(_ErrorInRange):
    name = "absolute_error"
    title = "Mean absolute error"

    def values(self, predictions: FloatArray, y: NDArray[Any]) -> NDArray[Any]:
        losses: FloatArray = np.abs(predictions - y) / self.width
        return losses

    def baseline(self, targets: NDArray[Any], variance: float) -> float | None:
        return float(np.abs(targets - np.median(targets)).mean()) if len(targets) else None

    @property
    def scale(self) -> float:
        return self.width

    def claim(self, subject: str, bound: float, data: str) -> str:
        return f"{subject}'s mean absolute error on {data} is at most {self.bound_text(bound)}"


def _rounded_out(
    lower: FloatArray, upper: FloatArray, growth: float = 1.0
) -> tuple[FloatArray, FloatArray]:
    """Whole-number targets can sit on an end, where rounding must not put them outside."""
    slack = 4 * growth * np.finfo(np.float64).eps * np.maximum(np.abs(lower), np.abs(upper))
    return lower - slack, upper + slack


class Miss(Loss):
    """Whether an error exceeds the tolerance. That is None while it is being searched for."""

    name = "tolerance"
    zero_one = numeric = True

    def errors(self, predictions: FloatArray, y: NDArray[Any]) -> FloatArray:
        errors: FloatArray = np.abs(predictions - y)
        return errors

    def band(self, predictions: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Ends that hold every target which the prediction does not miss."""
        return _rounded_out(predictions - self._limit, predictions + self._limit)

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
        return f"Predictions that miss by more than {self._limit_text}"

    def claim(self, subject: str, bound: float, data: str) -> str:
        if self.tolerance == math.inf:
            return f"no finite tolerance can be certified for {subject} from so few rows"
        share = f"at most {self.bound_text(bound)} of {subject}'s predictions on {data}"
        return f"{share} miss by more than {self._limit_text}"

    @property
    def _limit(self) -> float:
        assert self.tolerance is not None
        return self.tolerance

    @property
    def _limit_text(self) -> str:
        return rounded_up(self._limit, 4)


class RelativeMiss(Miss):
    """The tolerance is a share of the true value, so only a prediction of 0 is near a true 0."""

    name = "relative"

    def errors(self, predictions: FloatArray, y: NDArray[Any]) -> FloatArray:
        errors = super().errors(predictions, y)
        with np.errstate(divide="ignore", over="ignore"):
            np.divide(errors, np.abs(y), out=errors, where=errors != 0)
        return errors

    def band(self, predictions: FloatArray) -> tuple[FloatArray, FloatArray]:
        if self._limit >= 1:
            return predictions - math.inf, predictions + math.inf
        ends = predictions / (1 + self._limit), predictions / (1 - self._limit)
        return _rounded_out(np.minimum(*ends), np.maximum(*ends), 1 / (1 - self._limit))

    def under_gaussian(self) -> core.GaussianLoss:
        return Loss.under_gaussian(self)

    def baseline(self, targets: NDArray[Any], variance: float) -> float:
        """Each target accepts an interval of constants; the best is in the most intervals."""
        if self._limit == math.inf or len(targets) == 0:
            return 0.0
        reach = self._limit * np.abs(targets)
        starts, ends = np.sort(targets - reach), np.sort(targets + reach)
        covered = np.arange(1, len(starts) + 1) - np.searchsorted(ends, starts)
        return float(1 - covered.max() / len(starts))

    @property
    def _limit_text(self) -> str:
        return f"{percent_rounded_up(self._limit, 4)} of the true value"


class OutsideInterval(Miss):
    """For two columns of predictions, a centre and a scale. The tolerance is a multiple of that."""

    name = "interval"
    title = "Targets outside their interval"

    def errors(self, predictions: FloatArray, y: NDArray[Any]) -> FloatArray:
        centres, scales = predictions.T
        errors: FloatArray = np.abs(centres - y) / scales
        return errors

    def band(self, predictions: FloatArray) -> tuple[FloatArray, FloatArray]:
        centres, scales = predictions.T
        return _rounded_out(centres - self._limit * scales, centres + self._limit * scales)

    def baseline(self, targets: NDArray[Any], variance: float) -> None:  # type: ignore[override]
        """A wide enough interval never misses, so a constant's rate says nothing."""

    def claim(self, subject: str, bound: float, data: str) -> str:
        if self.tolerance == math.inf:
            return f"no finite interval can be certified for {subject} from so few rows"
        return (
            f"at most {self.bound_text(bound)} of {subject}'s intervals on {data} miss the target"
        )


class WrongClass(Loss):
    """For predictions and targets that are codes of classes."""

    name = "zero_one"
    zero_one = True
    title = "Error rate"

    def values(self, predictions: FloatArray, y: NDArray[Any]) -> NDArray[Any]:
        wrong: NDArray[np.bool_] = predictions != y
        return wrong

    def baseline(self, targets: NDArray[Any], variance: float) -> float:
        return float(1 - np.unique_counts(targets).counts.max() / len(targets))

    def claim(self, subject: str, bound: float, data: str) -> str:
        return f"at most {self.bound_text(bound)} of {subject}'s predictions on {data} are wrong"


class WrongSign(WrongClass):
    """For the codes 0 and 1, and a score that is positive for the code 1."""

    def values(self, predictions: FloatArray, y: NDArray[Any]) -> NDArray[Any]:
        return super().values(predictions > 0, y)  # type: ignore[arg-type]

    def under_gaussian(self) -> core.GaussianLoss:
        return core.GaussianLoss.wrong_sign()


class WrongAmong(WrongClass):
    """The error rate among some rows. Predictions and targets say whether a row is positive."""

    measure: ClassVar[str]
    # The rows that count, for a sentence.
    among: ClassVar[str]

    def counts(self, predictions: NDArray[Any], y: NDArray[Any]) -> NDArray[Any]:
        """Whether each row counts."""
        raise NotImplementedError

    def baseline(self, targets: NDArray[Any], variance: float) -> None:  # type: ignore[override]
        """Some constant is perfect by this measure alone, so that says nothing."""

    @property
    def title(self) -> str:  # type: ignore[override]
        return f"{self.measure.capitalize()} for the class {self.positive!r}"

    def readable(self, risk: float) -> float:
        return 1 - risk if self.complemented else risk

    def bound_text(self, risk: float) -> str:
        return complement_rounded_down(risk) if self.complemented else super().bound_text(risk)

    def estimate_text(self, risk: float) -> str:
        return super().estimate_text(self.readable(risk))

    def claim(self, subject: str, bound: float, data: str) -> str:
        limit = f"at {'least' if self.complemented else 'most'} {self.bound_text(bound)}"
        return f"{subject}'s {self.measure} for the class {self.positive!r} on {data} is {limit}"


class Recall(WrongAmong):
    name = measure = "recall"
    among = "is of the class"
    complemented = True

    def counts(self, predictions: NDArray[Any], y: NDArray[Any]) -> NDArray[Any]:
        return y


class Precision(WrongAmong):
    name = measure = "precision"
    among = "is predicted to be of the class"
    complemented = True

    def counts(self, predictions: NDArray[Any], y: NDArray[Any]) -> NDArray[Any]:
        return predictions


class FalsePositiveRate(WrongAmong):
    name = "false_positive_rate"
    measure = "false-positive rate"
    among = "is outside the class"

    def counts(self, predictions: NDArray[Any], y: NDArray[Any]) -> NDArray[Any]:
        return ~y


class Brier(Loss):
    """For codes of classes, and a column of probabilities for each, or one for the code 1 of two.

    Its units are scikit-learn's: up to 1 for two classes, and up to 2 for more.
    """

    name = "brier"
    convex = True
    title = "Brier score"

    def values(self, predictions: FloatArray, y: NDArray[Any]) -> NDArray[Any]:
        if predictions.ndim == 1:
            return np.asarray(np.square(predictions - y), np.float64)
        # A class with no column was given the probability 0.
        truth = y[:, None] == np.arange(predictions.shape[1])
        squares = np.square(predictions - truth).sum(axis=1) + ~truth.any(axis=1)
        losses: FloatArray = np.minimum(squares / 2, 1.0)
        return losses

    def baseline(self, targets: NDArray[Any], variance: float) -> float:
        shares = np.unique_counts(targets).counts / len(targets)
        return self.scale * max(float(1 - shares @ shares), 0.0) / 2

    @property
    def scale(self) -> float:
        return 2.0 if (self.n_classes or 2) > 2 else 1.0

    def claim(self, subject: str, bound: float, data: str) -> str:
        score = "Brier score" + f" for the class {self.positive!r}" * (self.positive is not None)
        return f"{subject}'s {score} on {data} is at most {self.bound_text(bound)}"


CLASS_LOSSES: dict[str, type[Loss]] = {
    loss.name: loss for loss in (WrongClass, Brier, Recall, Precision, FalsePositiveRate)
}
LOSSES: dict[str, type[Loss]] = CLASS_LOSSES | {
    loss.name: loss
    for loss in (SquaredError, AbsoluteError, Miss, RelativeMiss, OutsideInterval, Loss)
}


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
