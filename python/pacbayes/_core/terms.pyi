from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pacbayes._base.arrays import FloatArray
from pacbayes._core.statistics import Sums

_Codes: TypeAlias = NDArray[np.int32]
_Sparse: TypeAlias = tuple[NDArray[np.int64], _Codes, FloatArray]
_Bins: TypeAlias = NDArray[np.uint8]

def level_codes(x: FloatArray, levels: FloatArray, blank: int, threads: int, /) -> _Codes: ...
def bin_codes(x: FloatArray, edges: FloatArray, threads: int, /) -> _Codes: ...
def hat_rows(
    x: FloatArray, knots: FloatArray, places: FloatArray, blank: bool, threads: int, /
) -> tuple[_Codes, FloatArray]: ...
def cubic_rows(
    x: FloatArray, knots: FloatArray, cyclic: bool, blank: bool, threads: int, /
) -> tuple[_Codes, FloatArray]: ...
def product_rows(
    factors: Sequence[tuple[_Codes, int, FloatArray | None]],
    rows: int,
    cells: NDArray[np.int64],
    threads: int,
    /,
) -> _Sparse: ...
def rule_rows(bins: _Bins, conditions: NDArray[Any], threads: int, /) -> _Sparse: ...
def find_pairs(
    axes: Sequence[tuple[_Bins, Sequence[tuple[FloatArray, int]]]],
    candidates: Sequence[tuple[int, int]],
    slopes: FloatArray,
    curvatures: FloatArray,
    *,
    most_pairs: int,
    most_columns: int,
    least_gain: float,
    column_cost: float,
    threads: int,
) -> list[tuple[int, int, int, int, float, NDArray[np.int64]]]: ...
def find_rules(
    bins: _Bins,
    ordered: Sequence[bool],
    slopes: FloatArray,
    curvatures: FloatArray,
    *,
    taught_rows: int,
    most_rules: int,
    most_conditions: int,
    leaves: int,
    patience: int,
    least_gain: float,
    doubt: float,
    row_curvature: float,
    threads: int,
) -> _Codes: ...
def combination_variance(sums: Sums, first: int, coefficients: FloatArray, /) -> float: ...
