"""The predictors that certificates cover."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from pacbayes._arrays import Blocks, Columns, FloatArray
from pacbayes._core import certificates as core

# One normal draw in 10^15 goes farther.
_FARTHEST_NORMAL = 8.0


class Models(NamedTuple):
    """Linear functions about a centre, one a row: the coefficients and then the level."""

    centre: FloatArray
    functions: FloatArray
    clip: tuple[float, float]

    def to_core(self) -> core.LinearModels:
        return core.LinearModels(self.centre, self.functions, *self.clip)

    def first_function(self, X: Blocks, threads: int) -> FloatArray:
        first = self._replace(functions=self.functions[:1])
        return core.predict_average(first.to_core(), [1.0], X, threads)


class Predictor(NamedTuple):
    """A mixture of the models with `weights`, or without them a Gaussian predictor.

    A Gaussian predictor is the first function plus a standard normal multiple of each other one.
    If `draws`, each prediction is a fresh draw, clipped; otherwise it is the mean of such draws.
    """

    models: Models
    weights: FloatArray | None
    draws: bool

    def predict(self, X: Columns, generator: np.random.Generator, threads: int) -> FloatArray:
        models = self.models.to_core()
        if self.weights is None:
            if not self.draws:
                return core.predict_gaussian_mean(models, X.blocks, threads)
            normals = generator.standard_normal(X.n_rows)
            return core.predict_gaussian_draw(models, normals, X.blocks, threads)
        if not self.draws:
            return core.predict_average(models, self.weights, X.blocks, threads)
        choices = generator.choice(len(self.weights), X.n_rows, p=self.weights)
        return core.predict_chosen(models, choices, X.blocks, threads)

    def extreme_draws(self, X: Columns, threads: int) -> Iterator[FloatArray]:
        """Predictions whose least and greatest, row by row, enclose every draw."""
        models = self.models.to_core()
        if self.weights is None:
            for normal in (-_FARTHEST_NORMAL, _FARTHEST_NORMAL):
                normals = np.full(X.n_rows, normal)
                yield core.predict_gaussian_draw(models, normals, X.blocks, threads)
        else:
            for choice in np.flatnonzero(self.weights):
                yield core.predict_chosen(models, np.full(X.n_rows, choice), X.blocks, threads)

    def mean_function(self) -> tuple[FloatArray, float]:
        """The coefficients and the intercept of the mean prediction, were it not clipped."""
        functions = self.models.functions
        mean = functions[0] if self.weights is None else self.weights @ functions
        return mean[:-1].copy(), float(mean[-1] - mean[:-1] @ self.models.centre)

    def to_state(self) -> dict[str, Any]:
        return self.models._asdict() | {"weights": self.weights, "draws": self.draws}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> "Predictor":
        centre, functions = (np.asarray(state[key], np.float64) for key in ("centre", "functions"))
        low, high = map(float, state["clip"])
        models = Models(centre.reshape(len(centre)), functions, (low, high))
        models.to_core()
        if state["weights"] is None:
            return cls(models, None, bool(state["draws"]))
        weights = np.asarray(state["weights"], np.float64).reshape(len(functions))
        if not (weights.min() >= 0 and abs(weights.sum() - 1) < 1e-9):
            raise ValueError("the weights of the models are not probabilities")
        return cls(models, weights, bool(state["draws"]))


def mixture(models: Models, rows_scored: FloatArray, draws: bool) -> Predictor:
    """Each model weighted by the rows that it was scored on, as the product bound requires."""
    weights = rows_scored if rows_scored.any() else np.ones(len(rows_scored))
    return Predictor(models, weights / weights.sum(), draws)


def alone(model: Models) -> Predictor:
    return Predictor(model, np.ones(1), draws=False)
