from collections.abc import Sequence
from typing import Any, overload

from pacbayes._base.arrays import Blocks, FloatArray
from pacbayes._core.linear import LinearModel
from pacbayes._core.statistics import Sums

class CentredEffects:
    @overload
    def __init__(self, features: int, /) -> None: ...
    @overload
    def __init__(self, lines: Sequence[tuple[int, int]], means: FloatArray, /) -> None: ...
    def apply(self, weights: FloatArray, /) -> FloatArray: ...

class Options:
    def __init__(
        self,
        prior: str,
        prior_variance: float | None,
        noise_variance: float | None,
        fit_intercept: bool,
        g: float | None,
        lam: float | None,
        /,
    ) -> None: ...

def fit_wide_rows(
    x: Blocks, y: Blocks, weights: Blocks | None, options: Options, threads: int, /
) -> tuple[list[dict[str, Any]], list[LinearModel], float] | None: ...

class Solution:
    def __init__(self, sums: Sums, options: Options, threads: int, /) -> None: ...
    @property
    def n_effective(self) -> float: ...
    @property
    def is_eliminated(self) -> bool: ...
    def describe(self, target: int, /) -> dict[str, Any]: ...
    def covariance(self, target: int, /) -> FloatArray: ...
    def draws(self, target: int, normals: Blocks, /) -> FloatArray: ...
    def predict(
        self, x: Blocks, with_spread: bool, threads: int, /
    ) -> tuple[FloatArray, FloatArray]: ...
    def predict_interval(
        self, x: Blocks, level: float, threads: int, /
    ) -> tuple[FloatArray, FloatArray]: ...
    def effect_intervals(
        self, effects: CentredEffects, level: float, /
    ) -> tuple[FloatArray, FloatArray]: ...
