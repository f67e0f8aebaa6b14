"""Figure 1c: bounds on the log loss of Bayesian linear regression as the rows grow."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from pacbayes import bounds, plot
from pacbayes._base.arrays import FloatArray
from pacbayes._core import bounds as core
from pacbayes._estimators.regressor import BayesianRegressor
from pacbayes.bounds._broadcast import Block, broadcast

DIMENSION = 20
PRIOR_VARIANCE = 0.01
DELTA = 0.05
MAX_NORM = 1.0
NOISE = {"input_variance": 1.0, "noise_variance": 1 / 9, "likelihood_variance": 2.0}

PAPERS_CURVES = {
    "hoeffding_n": "Equation 14, λ = n",
    "hoeffding_sqrt_n": "Equation 15, λ = √n",
    "catoni": "Corollary 2, Catoni",
    "sub_gamma": "Corollary 5, sub-gamma",
}
VALID_CURVES = {
    "gaussian_linear": f"valid and converging, given ‖w*‖ ≤ {MAX_NORM:g}",
    "exact_psi": "valid: Theorem 3 with the exact Ψ",
}
RISK_CURVES = {"true_risk": "true risk", "training_risk": "training risk"}


def _draw(random: np.random.RandomState, coef: FloatArray, n: int) -> tuple[FloatArray, FloatArray]:
    X = random.standard_normal((n, DIMENSION))
    return X, X @ coef + random.normal(scale=math.sqrt(NOISE["noise_variance"]), size=n)


def _prior_losses(random: np.random.RandomState, coef: FloatArray, n: int) -> FloatArray:
    """The losses of n predictors drawn from the prior, each on a row of its own."""
    X = random.standard_normal((n, DIMENSION))
    draws = random.normal(scale=math.sqrt(PRIOR_VARIANCE), size=X.shape)
    noise = random.normal(scale=math.sqrt(NOISE["noise_variance"]), size=n)
    residuals: FloatArray = np.sum(X * (coef - draws), axis=1) + noise
    variance = NOISE["likelihood_variance"]
    return (residuals**2 / variance + math.log(2 * math.pi * variance)) / 2


def _fit_prefixes(X: FloatArray, y: FloatArray) -> dict[str, FloatArray]:
    """As `sweep` does, but keeping the covariances, which the true risk needs."""
    steps = np.round(10 ** (np.arange(6, 6 * math.log10(len(y))) / 6)).astype(int)
    sizes = np.unique(np.append(steps, len(y)))
    model = BayesianRegressor(
        prior="isotropic",
        prior_variance=PRIOR_VARIANCE,
        noise_variance=NOISE["likelihood_variance"],
        fit_intercept=False,
    )
    fits = []
    for begin, end in zip([0, *sizes], sizes, strict=False):
        model.partial_fit(X[begin:end], y[begin:end])
        fits.append((end, model.empirical_risk_, model.kl_, model.coef_, model.covariance_))
    names = ("n", "risk", "kl", "mean", "covariance")
    return dict(zip(names, map(np.array, zip(*fits, strict=True)), strict=True))


def _model(coef: FloatArray) -> dict[str, Any]:
    norm = np.linalg.norm(coef)
    return {**NOISE, "dimension": DIMENSION, "prior_variance": PRIOR_VARIANCE, "coef_norm": norm}


def _table(
    fits: dict[str, FloatArray], coef: FloatArray, constants: dict[str, float]
) -> dict[str, FloatArray]:
    n, risk, kl = fits["n"], fits["risk"], fits["kl"]
    terms = risk, kl, n, DELTA
    loss_range = constants["a"], constants["b"]
    printed: dict[str, Any] = {"loss_range": loss_range, "constant": "printed"}
    posterior: dict[str, Any] = {**NOISE, "mean": fits["mean"], "covariance": fits["covariance"]}
    lam = np.arange(10, 200, 10)[:, None]  # psi is infinite from 200
    psi = bounds.gaussian_psi(lam, n, **_model(coef))
    blocks = {"mean": Block(fits["mean"]), "covariance": Block(fits["covariance"], 2)}
    return {
        "n": n,
        "kl": kl,
        "training_risk": risk,
        "true_risk": broadcast(core.gaussian_risk, **NOISE, **blocks, true_coef=Block(coef)),
        "gaussian_linear": bounds.gaussian_linear(*terms, **posterior, max_norm=MAX_NORM),
        "gaussian_linear_true_coef": bounds.gaussian_linear(*terms, **posterior, true_coef=coef),
        "exact_psi": bounds.alquier(risk, kl, DELTA / lam.size, lam=lam, psi=psi).min(axis=0),
        "hoeffding_n": bounds.hoeffding(*terms, **printed),
        "hoeffding_sqrt_n": bounds.hoeffding(*terms, lam=np.sqrt(n), **printed),
        "catoni": bounds.catoni(*terms, loss_range=loss_range),
        "sub_gamma": bounds.sub_gamma(*terms, variance=constants["s2"], scale=constants["c"]),
    }


@dataclass(frozen=True)
class BoundValues:
    version: str
    origin: str  # of the constants
    constants: dict[str, float]
    table: dict[str, FloatArray]

    @classmethod
    def first_version(cls, rows: int) -> "BoundValues":
        """The paper says only that a, b, s and c come from samples; this recipe fits its text."""
        random = np.random.RandomState(256)  # a draw whose Equation 14 spans the paper's range
        coef = random.standard_normal(DIMENSION)
        coef /= np.linalg.norm(coef)
        losses = _prior_losses(random, coef, 10_000)
        estimates = {"a": losses.min(), "b": losses.max(), "s2": losses.var(), "c": 0}
        constants = {name: float(value) for name, value in estimates.items()}
        table = _table(_fit_prefixes(*_draw(random, coef, rows)), coef, constants)
        return cls("first", "estimated from samples", constants, table)

    @classmethod
    def later_version(cls, rows: int) -> "BoundValues":
        random = np.random.RandomState(45)  # the authors' generator, seed and order of draws
        coef = random.random_sample(DIMENSION)
        coef *= 0.5 / np.linalg.norm(coef)
        _draw(random, coef, 100_000)  # their test rows; the true risk here is exact
        variance, scale = bounds.squared_loss_constants(**_model(coef))
        constants = {"a": 1.0, "b": 4.0, "s2": variance, "c": scale}
        table = _table(_fit_prefixes(*_draw(random, coef, rows)), coef, constants)
        return cls("later", "as in the authors' code", constants, table)

    @property
    def caption(self) -> str:
        listed = "a = {a:.3g}, b = {b:.3g}, s² = {s2:.3g}, c = {c:.3g}".format(**self.constants)
        return f"Figure 1c, {self.version} version\n{listed}, {self.origin}"

    def draw(self, ax: Axes) -> None:
        valid, papers, risks = (
            {label: self.table[name] for name, label in curves.items()}
            for curves in (VALID_CURVES, PAPERS_CURVES, RISK_CURVES)
        )
        off_chart = papers.pop(PAPERS_CURVES["hoeffding_n"])
        plot.bound_curves(self.table["n"], valid, unproven=papers, risks=risks, ax=ax)
        span = f"{off_chart.min():.1f} to {off_chart.max():.1f}"
        ax.plot([], [], " ", label=f"Equation 14 is off the chart: {span}")
        ax.legend(fontsize="small", loc="upper left", bbox_to_anchor=(1.01, 1), frameon=False)
        ax.set(ylim=(1.2, 3.0), ylabel="negative log likelihood", title=self.caption)
