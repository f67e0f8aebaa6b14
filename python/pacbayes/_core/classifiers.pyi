from collections.abc import Callable
from typing import Any, ClassVar

from numpy.typing import ArrayLike

from pacbayes._arrays import Blocks, FloatArray

narrowest_spread: float

class GaussianClassifier:
    def __init__(self, shift: ArrayLike, mean: ArrayLike, factor: ArrayLike) -> None: ...
    @property
    def shift(self) -> FloatArray: ...
    @property
    def mean(self) -> FloatArray: ...
    @property
    def factor(self) -> FloatArray: ...
    @property
    def rank(self) -> int: ...
    def with_spread(self, spread: float, /) -> GaussianClassifier: ...
    def unshifted(self) -> GaussianClassifier: ...
    def covariance(self) -> FloatArray: ...
    def scores(self, x: Blocks, noise: FloatArray | None, threads: int, /) -> FloatArray: ...
    def probabilities(self, x: Blocks, threads: int, /) -> FloatArray: ...
    def count_errors(
        self,
        x: Blocks,
        labels: Blocks,
        logistic: bool,
        seed: int,
        offset: int,
        lowest_key: float,
        threads: int,
        /,
    ) -> tuple[float, int]: ...

class GibbsPosterior:
    @property
    def classifier(self) -> GaussianClassifier: ...
    @property
    def divergence(self) -> float: ...
    def draw(self, noise: FloatArray, /) -> tuple[GaussianClassifier, float]: ...

class Intercept:
    none: ClassVar[Intercept]
    flat: ClassVar[Intercept]
    weak: ClassVar[Intercept]

def log_loss_terms(
    classifier: GaussianClassifier,
    x: Blocks,
    labels: Blocks,
    weights: Blocks | None,
    threads: int,
    /,
) -> FloatArray: ...
def fit_logistic(
    statistics: Any,
    read_rows: Callable[[GaussianClassifier], FloatArray],
    scaled: bool,
    prior_variance: float | None,
    intercept: Intercept,
    tolerance: float,
    refine: bool,
    /,
) -> tuple[GaussianClassifier, float, float, int | None]: ...
def leave_one_out_error(posterior: GaussianClassifier, x: Blocks, labels: Blocks, /) -> float: ...
def divergence_from_scale_mixture(posterior: GaussianClassifier, /) -> float: ...
def catoni_beta(expected_risk: float, rows: float, delta: float, /) -> float: ...
def minimise_catoni_bound(
    laplace: GaussianClassifier, x: Blocks, labels: Blocks, beta: float, threads: int, /
) -> GibbsPosterior: ...
def minimise_kl_bound(
    guess: GaussianClassifier, x: Blocks, labels: Blocks, delta: float, threads: int, /
) -> GibbsPosterior: ...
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
