from numpy.typing import ArrayLike

from pacbayes._base.arrays import FloatArray
from pacbayes._core.statistics import Sums

class ErrorSums:
    def add(
        self,
        y: ArrayLike,
        predictions: ArrayLike,
        lower: ArrayLike,
        upper: ArrayLike,
        log_losses: ArrayLike,
        weights: ArrayLike,
        segments: ArrayLike,
        /,
    ) -> None: ...
    def table(self) -> FloatArray: ...

class ClassSums:
    def add(
        self,
        actual: ArrayLike,
        predicted: ArrayLike,
        probabilities: ArrayLike,
        weights: ArrayLike,
        segments: ArrayLike,
        /,
    ) -> None: ...
    def confusion(self) -> FloatArray: ...
    def table(self) -> FloatArray: ...

def mean_squared_error(
    sums: Sums, target: int, coefficients: ArrayLike, centred: bool, /
) -> float: ...
def normal_errors(
    residuals: ArrayLike, variances: ArrayLike, noise: float, pulls: ArrayLike, /
) -> FloatArray: ...
def growing_spread(x: ArrayLike, residuals: ArrayLike, /) -> tuple[float, float]: ...
def curve(x: ArrayLike, residuals: ArrayLike, /) -> tuple[float, float]: ...
