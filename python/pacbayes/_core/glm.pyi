from collections.abc import Callable
from typing import Any, ClassVar

from pacbayes._base.arrays import Blocks, FloatArray
from pacbayes._core.linear import LinearModel

class Intercept:
    none: ClassVar[Intercept]
    flat: ClassVar[Intercept]
    weak: ClassVar[Intercept]

def log_loss_terms(
    classifier: LinearModel,
    x: Blocks,
    labels: Blocks,
    weights: Blocks | None,
    threads: int,
    /,
) -> FloatArray: ...
def fit_logistic(
    statistics: Any,
    read_rows: Callable[[LinearModel], FloatArray],
    scaled: bool,
    prior_variance: float | None,
    intercept: Intercept,
    tolerance: float,
    refine: bool,
    read_sample: Callable[[LinearModel], FloatArray] | None,
    share: float,
    /,
) -> tuple[LinearModel, float, float, int | None]: ...
def leave_one_out_scores(posterior: LinearModel, x: Blocks, labels: Blocks, /) -> FloatArray: ...
def divergence_from_scale_mixture(posterior: LinearModel, /) -> float: ...
