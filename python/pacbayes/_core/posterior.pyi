from collections.abc import Sequence
from typing import Any

from pacbayes._base.arrays import Blocks, FloatArray
from pacbayes._core.statistics import Sums

def centred_terms(terms: Sequence[tuple[int, int]], means: FloatArray, /) -> FloatArray: ...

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

class Solution:
    def __init__(self, sums: Sums, options: Options, threads: int, /) -> None: ...
    @property
    def n_effective(self) -> float: ...
    def describe(self, target: int, /) -> dict[str, Any]: ...
    def covariance(self, target: int, /) -> FloatArray: ...
    def draws(self, target: int, normals: Blocks, /) -> FloatArray: ...
    def predict(
        self, x: Blocks, with_spread: bool, threads: int, /
    ) -> tuple[FloatArray, FloatArray]: ...
    def predict_interval(
        self, x: Blocks, level: float, threads: int, /
    ) -> tuple[FloatArray, FloatArray]: ...
    def combination_intervals(
        self, combinations: FloatArray, level: float, /
    ) -> tuple[FloatArray, FloatArray]: ...
    def coefficient_intervals(self, level: float, /) -> tuple[FloatArray, FloatArray]: ...
