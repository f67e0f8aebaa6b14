"""The predictors that certificates cover."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from pacbayes._base.arrays import Columns, FloatArray
from pacbayes._core.linear import LinearModel

PREDICTORS = ("fixed", "gibbs")
# One normal draw in 10^15 goes farther.
_FARTHEST_NORMAL = 8.0


class Models(Protocol):
    """One or more functions of a row, each clipped. Each must predict every row by itself."""

    @property
    def clip(self) -> tuple[float, float]: ...

    def chosen(self, X: Columns, choices: NDArray[np.int64], threads: int) -> FloatArray:
        """For each row, the function that it names. A negative choice may get anything."""

    def average(self, X: Columns, weights: FloatArray, threads: int) -> FloatArray: ...

    def to_state(self) -> dict[str, Any]: ...


class LinearModels(NamedTuple):
    """Linear functions about a centre, one a row: the coefficients and then the level."""

    centre: FloatArray
    functions: FloatArray
    clip: tuple[float, float]

    @classmethod
    def of(cls, model: LinearModel, clip: tuple[float, float]) -> Self:
        """The mean function, and then the rows of the factor."""
        return cls(model.centre, np.vstack([model.mean, model.factor]), clip)

    def gaussian(self) -> LinearModel:
        """The first function plus a standard normal multiple of each other one."""
        return LinearModel(self.centre, self.functions[0], self.functions[1:])

    def widened(self, columns: NDArray[np.int64] | None, n_features: int) -> Self:
        """The same functions of `n_features` features, of which they read only `columns`."""
        if columns is None:
            return self
        centre, functions = np.zeros(n_features), np.zeros((len(self.functions), n_features + 1))
        centre[columns], functions[:, np.append(columns, -1)] = self.centre, self.functions
        return self._replace(centre=centre, functions=functions)

    def followed_by(self, others: Sequence[Any]) -> Self:
        """These functions and then the first of each of the others, all with this clip."""
        later = [other.gaussian().about(self.centre).mean for other in others]
        return self._replace(functions=np.vstack([self.functions, *later]))

    def chosen(self, X: Columns, choices: NDArray[np.int64], threads: int) -> FloatArray:
        return self._alternatives().predict_chosen(self.clip, choices, X.blocks, threads)

    def average(self, X: Columns, weights: FloatArray, threads: int) -> FloatArray:
        return self._alternatives().predict_average(self.clip, weights, X.blocks, threads)

    def to_state(self) -> dict[str, Any]:
        return self._asdict()

    @classmethod
    def from_state(cls, state: Mapping[str, Any], width: int) -> Self:
        centre, functions = (np.asarray(state[key], np.float64) for key in ("centre", "functions"))
        if centre.shape != (width,):
            raise ValueError(f"there are {centre.size} coefficients for {width} columns")
        models = cls(centre, functions, (-np.inf, np.inf))
        models.gaussian()  # The core checks the shapes and the values.
        return models

    def _alternatives(self) -> LinearModel:
        return LinearModel(self.centre, np.zeros(len(self.centre) + 1), self.functions)


class AnyModels(NamedTuple):
    """Functions of any kind. To be saved, each needs a `to_state`."""

    functions: tuple[Any, ...]
    clip: tuple[float, float]

    def followed_by(self, others: Sequence[Any]) -> Self:
        return self._replace(functions=(*self.functions, *(o.functions[0] for o in others)))

    def chosen(self, X: Columns, choices: NDArray[np.int64], threads: int) -> FloatArray:
        predictions = np.zeros(X.n_rows)
        for k, function in enumerate(self.functions):
            if len(rows := np.flatnonzero(choices == k)):
                predictions[rows] = function(X.rows(rows))
        return predictions.clip(*self.clip)

    def average(self, X: Columns, weights: FloatArray, threads: int) -> FloatArray:
        total = np.zeros(X.n_rows)
        for weight, function in zip(weights, self.functions, strict=True):
            total += weight * np.clip(function(X), *self.clip) if weight and X.n_rows else 0
        return total.clip(*self.clip)

    def to_state(self) -> dict[str, Any]:
        return {"any": [function.to_state() for function in self.functions], "clip": self.clip}


class Predictor(NamedTuple):
    """A mixture of the models with `weights`, or without them their Gaussian.

    If `draws`, each prediction is a fresh draw, clipped; otherwise it is the mean of such draws.
    """

    models: Models
    weights: FloatArray | None
    draws: bool

    @classmethod
    def alone(cls, model: Models) -> Self:
        return cls(model, np.ones(1), draws=False)

    @classmethod
    def mixture(cls, models: Models, rows_scored: FloatArray, draws: bool) -> Self:
        """Each model weighted by the rows that it was scored on, as the product bound requires."""
        weights = rows_scored if rows_scored.any() else np.ones(len(rows_scored))
        return cls(models, weights / weights.sum(), draws)

    @classmethod
    def of_classifier(cls, weights: LinearModel) -> Self:
        """The scores of a fixed function, or those of a Gaussian's draws."""
        models = LinearModels.of(weights, (-np.inf, np.inf))
        return cls(models, None, draws=True) if weights.rank else cls.alone(models)

    @property
    def linear(self) -> LinearModels:
        assert isinstance(self.models, LinearModels)
        return self.models

    def predict(self, X: Columns, generator: np.random.Generator, threads: int) -> FloatArray:
        if self.weights is None:
            gaussian, clip = self.linear.gaussian(), self.models.clip
            if not self.draws:
                return gaussian.predict_mean_of_draws(clip, X.blocks, threads)
            normals = generator.standard_normal(X.n_rows)
            return gaussian.predict_draws(clip, normals, X.blocks, threads)
        if not self.draws:
            return self.models.average(X, self.weights, threads)
        choices = generator.choice(len(self.weights), X.n_rows, p=self.weights)
        return self.models.chosen(X, choices, threads)

    def extreme_draws(self, X: Columns, threads: int) -> Iterator[FloatArray]:
        """Predictions whose least and greatest, row by row, enclose every draw."""
        if self.weights is None:
            gaussian, clip = self.linear.gaussian(), self.models.clip
            for normal in (-_FARTHEST_NORMAL, _FARTHEST_NORMAL):
                yield gaussian.predict_draws(clip, np.full(X.n_rows, normal), X.blocks, threads)
        else:
            for choice in np.flatnonzero(self.weights):
                yield self.models.chosen(X, np.full(X.n_rows, choice), threads)

    def mean_function(self) -> tuple[FloatArray, float]:
        """The coefficients and the intercept of the mean prediction, were it not clipped."""
        centre, functions, _ = self.linear
        mean = functions[0] if self.weights is None else self.weights @ functions
        return mean[:-1].copy(), float(mean[-1] - mean[:-1] @ centre)

    def to_state(self) -> dict[str, Any]:
        return self.models.to_state() | {"weights": self.weights, "draws": self.draws}
