from collections.abc import Mapping, Sequence
from enum import Enum
from typing import Any

from numpy.typing import ArrayLike

from pacbayes._base.arrays import Blocks, FloatArray
from pacbayes._core.statistics import Sums

class BlockCovariance:
    def __init__(self, features: int, parts: Mapping[str, Any], /) -> None: ...
    def parts(self) -> dict[str, Any]: ...
    def variances(
        self, x: Blocks, multiple: float, centre: ArrayLike, threads: int, /
    ) -> FloatArray: ...

def fit_blocks(
    statistics: Sums,
    blocks: Sequence[tuple[int, int, bool, Sequence[ArrayLike], int, bool, ArrayLike]],
    intercept: bool,
    tolerance: float,
    max_steps: int,
    revive: bool,
    newton_step: bool,
    covariance: bool,
    threads: int,
    /,
) -> dict[str, Any]: ...

class Family(Enum):
    poisson = ...
    negative_binomial = ...
    binomial = ...
    multinomial = ...

class FamilyTotals:
    weight: float
    count: float
    loss: float
    deviance: float
    mistakes: float
    squared_error: float
    moved: float
    largest_move: float
    excess_slope: float
    def next_excess(self, excess: float, /) -> float: ...
    def __add__(self, other: FamilyTotals, /) -> FamilyTotals: ...

def working_rows(
    state: tuple[Family, int, float, float, float, float],
    arrays: Sequence[ArrayLike],
    threads: int,
    /,
) -> tuple[FamilyTotals, FloatArray]: ...
