from pacbayes._base.arrays import FloatArray
from pacbayes._core.statistics import Sums

def posterior_modes(
    statistics: Sums,
    prior: str,
    prior_variance: float,
    noise_variance: float,
    fit_intercept: bool,
    scale_columns: bool,
    threads: int,
    /,
) -> dict[str, FloatArray]: ...
def lasso_alphas(
    statistics: Sums,
    target: int,
    count: int,
    last_fraction: float,
    fit_intercept: bool,
    scale_columns: bool,
    /,
) -> FloatArray: ...
def lasso_path(
    statistics: Sums, target: int, alphas: FloatArray, fit_intercept: bool, scale_columns: bool, /
) -> dict[str, FloatArray]: ...
