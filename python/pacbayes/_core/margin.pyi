from numpy.typing import ArrayLike

from pacbayes._base.arrays import Blocks, FloatArray

def normalised_margins(
    coefficients: FloatArray,
    intercept: float,
    constant: float,
    x: Blocks,
    labels: Blocks,
    threads: int,
    /,
) -> FloatArray: ...
def margin_errors(margins: ArrayLike, scale: float, /) -> float: ...
def margin_divergence(scale: float, /) -> float: ...
def best_margin_scale(margins: ArrayLike, rows: float, delta: float, /) -> float: ...
