from typing import TypeAlias

from numpy.typing import ArrayLike

from pacbayes._base.arrays import Blocks, FloatArray
from pacbayes._core.linear import LinearModel
from pacbayes._core.posterior import CentredEffects, Solution

_Estimates: TypeAlias = tuple[FloatArray, FloatArray, FloatArray, FloatArray]

def posterior_estimates(
    solution: Solution, target: int, functions: CentredEffects | FloatArray, level: float, /
) -> _Estimates: ...
def student_estimates(
    model: LinearModel, degrees: float, functions: CentredEffects | FloatArray, level: float, /
) -> _Estimates: ...
def gaussian_of(solution: Solution, target: int, /) -> LinearModel: ...

class SandwichSums:
    def __init__(
        self, posterior: LinearModel, noise_variance: float | None, leverage_power: int, /
    ) -> None: ...
    def add(
        self, x: Blocks, y: Blocks, weights: Blocks | None, clusters: ArrayLike, threads: int, /
    ) -> None: ...
    def totals(self) -> tuple[float, float, float, int, FloatArray, int]: ...
    def meat(self) -> FloatArray: ...
    def information(self) -> FloatArray: ...
