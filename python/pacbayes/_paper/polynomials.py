"""Figures 1a and 1b: the evidence chooses the degree of a polynomial fitted to a sine."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from pacbayes import plot
from pacbayes._base.arrays import FloatArray
from pacbayes._estimators.regressor import BayesianRegressor

DEGREES = range(1, 8)


def _powers(x: FloatArray, degree: int) -> FloatArray:
    return np.vander(x.ravel(), degree + 1, increasing=True).astype(np.float64, copy=False)


def _test_risk(model: BayesianRegressor, X: FloatArray, y: FloatArray) -> float:
    """The posterior's mean negative log likelihood: its spread adds to the squared residual."""
    mean, spread = model.predict(X, return_std=True)
    variance = model.noise_variance_
    squares = np.mean((y - mean) ** 2 + spread**2) - variance
    return float(squares / variance + math.log(2 * math.pi * variance)) / 2


@dataclass(frozen=True)
class Polynomials:
    x: FloatArray
    y: FloatArray
    models: dict[int, BayesianRegressor]
    test_risks: list[float]

    @classmethod
    def run(cls, printed_settings: bool) -> "Polynomials":
        """The authors' code has noise 1/4 and σ² = 1/16. Their text says σ² = 1/2."""
        random = np.random.RandomState(42)  # their generator, seed and order of draws

        def draw(n: int) -> tuple[FloatArray, FloatArray]:
            x = random.random_sample(n) * (2 * math.pi)
            return x, np.sin(x) + random.normal(scale=0.25, size=n)

        (x, y), (x_test, y_test) = draw(15), draw(1000)
        noise = 1 / 2 if printed_settings else 1 / 16
        model = partial(
            BayesianRegressor,
            prior="isotropic",
            prior_variance=200,
            noise_variance=noise,
            fit_intercept=False,
        )
        models = {degree: model().fit(_powers(x, degree), y) for degree in DEGREES}
        risks = [_test_risk(models[degree], _powers(x_test, degree), y_test) for degree in DEGREES]
        return cls(x, y, models, risks)

    @property
    def best(self) -> int:
        return max(DEGREES, key=lambda degree: self.models[degree].log_evidence_)

    def _curve(self, degree: int, x: FloatArray) -> FloatArray:
        return np.asarray(self.models[degree].predict(_powers(x, degree)))

    def sample_table(self) -> dict[str, FloatArray]:
        return {"x": self.x, "y": self.y}

    def curve_table(self) -> dict[str, FloatArray]:
        x = np.linspace(self.x.min(), self.x.max(), 100)
        return {"x": x, **{f"degree_{degree}": self._curve(degree, x) for degree in DEGREES}}

    def evidence_table(self) -> dict[str, FloatArray]:
        models = self.models.values()
        return {
            "degree": np.array(DEGREES),
            "negative_log_evidence": np.array([-model.log_evidence_ for model in models]),
            "kl": np.array([model.kl_ for model in models]),
            "training_risk": np.array([model.empirical_risk_ for model in models]),
            "test_risk": np.array(self.test_risks),
        }

    def draw_fits(self, ax: Axes) -> None:
        x = np.linspace(self.x.min(), self.x.max(), 300)
        ax.plot(x, np.sin(x), "k--", linewidth=1.2, label="sin x")
        curves = {f"degree {degree}": partial(self._curve, degree) for degree in DEGREES}
        plot.fits(self.x, self.y, curves, highlight=f"degree {self.best}", ax=ax)
        ax.set_title("Figure 1a: posterior means of seven polynomials")

    def draw_evidence(self, ax: Axes) -> None:
        plot.evidence_split(self.models, test_risks=self.test_risks, ax=ax)
        ax.set(xlabel="degree", title=f"Figure 1b: the evidence chooses degree {self.best}")
