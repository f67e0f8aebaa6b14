"""What `select` returns."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from pacbayes import bounds
from pacbayes._base.archive import State
from pacbayes._base.arrays import (
    FloatArray,
    as_columns,
    json_number,
    optional_number,
    require_choice,
    require_same_names,
    thread_count,
)
from pacbayes._base.description import Described, Description, Section
from pacbayes._base.display import counted
from pacbayes._base.errors import locate
from pacbayes._core.linear import LinearModel
from pacbayes._diagnostics.opening import Quality
from pacbayes._fit.effects import NONE, Centring, Effects, effect_values
from pacbayes._fit.posterior import PRIORS
from pacbayes._fit.sections import Context
from pacbayes._fit.selection_sections import sections

_MODEL_NUMBERS = (
    "probability",
    "log_prior",
    "log_evidence",
    "empirical_risk",
    "kl",
    "prior_variance",
    "noise_variance",
    "intercept",
)


@dataclass(frozen=True)
class ScoredModel:
    """One model of a `Selection`.

    Attributes
    ----------
    columns, coef, intercept
        The positions of its columns, and the posterior means.
    probability, log_prior : float
        Its posterior probability, and the log of its prior one.
    log_evidence, empirical_risk, kl : float
        ``-log_evidence == n_effective * empirical_risk + kl``, unless a term is infinite or the g
        prior integrates the noise variance out. Then the risk and KL are those at `noise_variance`.
    prior_variance, noise_variance : float
        The first is g under the g prior, and the mean over the columns under "ard".

    Examples
    --------
    >>> import pacbayes as pb
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, scaled=False)
    >>> pb.select(X, y=y).models[1].columns
    (1, 2, 3, 4, 5, 8)
    """

    columns: tuple[int, ...]
    coef: tuple[float, ...]
    probability: float
    log_prior: float
    log_evidence: float
    empirical_risk: float
    kl: float
    prior_variance: float
    noise_variance: float
    intercept: float


@dataclass(frozen=True)
class BoundComparison:
    """The paper's bound for the best model and for the average. Neither is a certificate.

    Attributes
    ----------
    selecting, averaging : float
        The two bounds on the expected negative log likelihood.
    variance, scale, delta : float
        As given to `Selection.compare_bounds`.

    Examples
    --------
    >>> import pacbayes as pb
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, scaled=False)
    >>> round(pb.select(X, y=y).compare_bounds(variance=1.0).to_dict()["averaging"], 2)
    5.97
    """

    selecting: float
    averaging: float
    variance: float
    scale: float
    delta: float

    def __str__(self) -> str:
        return (
            f"Bound on the expected negative log-likelihood at delta = {self.delta:g}: "
            f"{self.selecting:.6g} for selecting the best model, {self.averaging:.6g} for "
            "averaging. These are not certificates: they assume priors fixed before the data and a "
            f"loss that is sub-gamma with variance {self.variance:g} and scale {self.scale:g} for "
            "every predictor, which no Gaussian prior allows."
        )

    def to_dict(self) -> dict[str, Any]:
        """The attributes as JSON values, with None for infinities."""
        return {name: json_number(value) for name, value in asdict(self).items()}


def _numbers(state: State, key: str, shape: tuple[int, ...] = (), *, finite: bool = True) -> Any:
    array = np.array(state[key], dtype=np.float64)
    if array.shape != shape or np.isnan(array).any() or (finite and np.isinf(array).any()):
        raise ValueError(f"{key} must be numbers of shape {shape}")
    array.flags.writeable = False
    return array if shape else float(array)


def _checked_models(models: State, n_features: int) -> State:
    sizes, columns = (np.asarray(models[key]) for key in ("sizes", "columns"))
    for array, limit in ((sizes, n_features + 1), (columns, n_features)):
        if array.ndim != 1 or array.dtype.kind != "i" or ((array < 0) | (array >= limit)).any():
            raise ValueError("the models' columns must be positions of features")
    if sizes.size == 0 or sizes.sum() != columns.size:
        raise ValueError("the models' sizes do not match their columns")
    return {
        "sizes": sizes,
        "columns": columns,
        "coef": _numbers(models, "coef", columns.shape),
        **{key: _numbers(models, key, sizes.shape, finite=False) for key in _MODEL_NUMBERS},
    }


def average_state(average: LinearModel) -> State:
    """The core's average of the models, as the saved form lays it out."""
    mean, factor = average.mean, average.factor
    return {
        "centre": average.centre,
        "level": float(mean[-1]),
        "coef": mean[:-1],
        "factor": factor[:-1, :-1],
        "base_variance": float(factor[-1, -1] ** 2),
    }


def _texts(values: Sequence[str]) -> tuple[str, ...]:
    if not all(isinstance(value, str) for value in values):
        raise ValueError("names and notes must be text")
    return tuple(values)


class Selection(Described):
    """The models that `select` compared, and their average.

    Attributes
    ----------
    best : tuple of int
        The columns of the most probable model.
    models : tuple of ScoredModel
        The most probable models, in order. Each has `columns`, `probability`, `log_prior`,
        `log_evidence`, `empirical_risk`, `kl`, `prior_variance`, `noise_variance`, `coef` and
        `intercept`.
    inclusion_probabilities, inclusion_errors : array
        The probability that each column is in the model, and the search's standard error of it.
    coef, coef_std, intercept, noise_variance
        Posterior means over all models, and the coefficients' standard deviations.
    log_evidence : float
        Of the average: the log of the sum of prior probability times evidence.
    averaging_gain : float
        How far the bound for averaging lies below that for selecting, in nats a row.
    n_models : int or float
        How many models have a prior probability; a float when there are more than 2**40.
    exact : bool
        False for a search, whose probabilities, averages and `log_evidence` are estimates.
    notes : tuple of str
        What a reader of the result should know.
    n_samples, n_effective : float
        The rows' total weight, and that less one for an intercept.
    prior, feature_names
        The prior on the coefficients, and the columns' names or None.

    Examples
    --------
    >>> import pacbayes as pb
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, scaled=False)
    >>> choice = pb.select(X, y=y)
    >>> choice.models[0].columns, round(choice.models[0].probability, 2)
    ((1, 2, 3, 6, 8), 0.28)
    >>> choice.predict(X[:2]).round()
    array([206.,  72.])
    >>> lower, upper = choice.predict_interval(X[:2], level=0.9)
    >>> choice.to_dict()["n_models"]
    1024
    >>> bounds = choice.compare_bounds(variance=1.0)
    >>> bounds.averaging < bounds.selecting
    True
    """

    _quality: Quality | None = None  # which only an estimator, with its statistics, can give

    def __init__(self, state: State, n_threads: int | None = None) -> None:
        shape = (len(state["coef"]),)
        self.coef: FloatArray = _numbers(state, "coef", shape)
        self.coef_std: FloatArray = _numbers(state, "coef_std", shape)
        self.inclusion_probabilities: FloatArray = _numbers(state, "inclusion_probabilities", shape)
        self.inclusion_errors: FloatArray = _numbers(state, "inclusion_errors", shape)
        self.intercept: float = _numbers(state, "intercept")
        self.noise_variance: float = _numbers(state, "noise_variance")
        self.log_evidence: float = _numbers(state, "log_evidence", finite=False)
        self.n_effective: float = _numbers(state, "n_effective")
        n_samples: float = _numbers(state, "n_samples")
        self.n_samples = int(n_samples) if n_samples.is_integer() else n_samples
        self.exact = bool(state["exact"])
        self.prior: str = state["prior"]
        self.feature_names = None if state["names"] is None else _texts(state["names"])
        self.notes = _texts(state["notes"])
        require_choice("prior", self.prior, PRIORS)
        if self.n_effective <= 0 or state["base_variance"] < 0 or len(self._labels()) != shape[0]:
            raise ValueError("the selection's row count, variance or column names are wrong")

        self._models = _checked_models(state["models"], shape[0])
        self._centre: FloatArray = _numbers(state, "centre", shape)
        self._level: float = _numbers(state, "level")
        self._factor: FloatArray = _numbers(state, "factor", (len(state["factor"]), *shape))
        self._base_variance: float = _numbers(state, "base_variance")
        self._log_advantage: float = _numbers(state, "log_advantage")
        self._log_count: float = _numbers(state, "log_model_count")
        self._noise_is_known = bool(state["noise_is_known"])
        self._centring, self._design = Centring.from_state(state, shape[0])
        self._threads = thread_count(n_threads)
        self._state = state

    @property
    def best(self) -> tuple[int, ...]:
        return tuple(self._models["columns"][: self._models["sizes"][0]].tolist())

    @cached_property
    def models(self) -> tuple[ScoredModel, ...]:
        table = {key: values.tolist() for key, values in self._models.items()}
        ends = np.cumsum(self._models["sizes"]).tolist()
        return tuple(
            ScoredModel(
                columns=tuple(table["columns"][end - size : end]),
                coef=tuple(table["coef"][end - size : end]),
                **{key: table[key][rank] for key in _MODEL_NUMBERS},
            )
            for rank, (size, end) in enumerate(zip(table["sizes"], ends, strict=True))
        )

    @cached_property
    def _average(self) -> LinearModel:
        """Of a new observation, so that its spread includes the noise."""
        factor = np.pad(self._factor, (0, 1))
        factor[-1, -1] = math.sqrt(self._base_variance)
        return LinearModel(self._centre, np.append(self.coef, self._level), factor)

    @property
    def n_models(self) -> float:
        count = math.exp(self._log_count) if self._log_count < 709 else math.inf
        return round(count) if count < 2**40 else count

    @property
    def averaging_gain(self) -> float:
        return self._log_advantage / self.n_effective

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The average prediction and, with `return_std`, the spread of a new observation.

        The spread counts the noise, each model's doubt, and the disagreement between models.
        """
        columns = self._design.read(X) if self._design else as_columns(X)
        require_same_names(self.feature_names, columns.names)
        if columns.n_columns != len(self.coef):
            raise ValueError(f"X must have {len(self.coef)} columns; got {columns.n_columns}")
        with locate(columns.names):
            read = self._average.moments if return_std else self._average.predict
            return read(columns.blocks, self._threads)

    def predict_interval(self, X: Any, level: float = 0.95) -> tuple[FloatArray, FloatArray]:
        """(lower, upper) for new observations, from the average's mean and spread.

        The shape is Student's t, or normal if the noise variance was given. That is exact for one
        model under the g prior or with given variances, and otherwise stands in for a mixture.
        """
        from scipy.special import ndtri, stdtrit

        number = optional_number("level", level)
        if number is None or not 0 < number < 1:
            raise ValueError(f"level must be between 0 and 1; got {level!r}")
        tail = (1 - number) / 2
        quantile = ndtri(tail) if self._noise_is_known else stdtrit(self.n_effective, tail)
        mean, spread = self.predict(X, return_std=True)
        return mean + quantile * spread, mean - quantile * spread

    def compare_bounds(
        self, *, variance: float, scale: float = 0.0, delta: float = 0.05
    ) -> BoundComparison:
        """The paper's bounds for selecting the best model and for averaging, by `bounds.evidence`.

        They hold if the rows are independent, the priors are proper and fixed before the data, and
        every predictor's loss is sub-gamma with this `variance` and `scale`. Gaussian priors break
        the last assumption, so these illustrate the price of selecting and certify nothing. After
        a search, averaging counts only the models that were met.
        """
        if not self.n_effective.is_integer():
            raise ValueError("the bounds count rows, so they do not apply to fractional weights")
        best = self._models["log_evidence"][0] + self._models["log_prior"][0]
        if not math.isfinite(best):
            raise ValueError("the bounds need a finite evidence: give noise_variance")
        selecting, averaging = (
            float(bounds.evidence(total, self.n_effective, delta, variance=variance, scale=scale))
            for total in (best, best + self._log_advantage)
        )
        return BoundComparison(selecting, averaging, float(variance), float(scale), float(delta))

    def to_dict(self) -> dict[str, Any]:
        """The result in plain JSON values, with None for infinities."""
        labels = self._labels()
        return {
            "rows": self.n_samples,
            "n_effective": self.n_effective,
            "prior": self.prior,
            "exact": self.exact,
            "n_models": self.n_models if math.isfinite(self.n_models) else None,
            "best": [labels[column] for column in self.best],
            "inclusion_probabilities": _by_name(labels, self.inclusion_probabilities),
            "inclusion_errors": _by_name(labels, self.inclusion_errors),
            "coefficients": _by_name(labels, self.coef),
            "coefficient_stds": _by_name(labels, self.coef_std),
            "intercept": self.intercept,
            **self._effect_values(self._centring),
            "noise_variance": self.noise_variance,
            "log_evidence": json_number(self.log_evidence),
            "averaging_gain": self.averaging_gain,
            "models": [
                {
                    "columns": (names := [labels[column] for column in model.columns]),
                    "coefficients": _by_name(names, model.coef),
                    **{key: json_number(getattr(model, key)) for key in _MODEL_NUMBERS},
                }
                for model in self.models
            ],
            "notes": list(self.notes),
        }

    def _description(self, context: Context | None = None) -> Description:
        context = context or Context(names=self._labels(), centring=self._centring)
        centring = context.centring
        found = Description(
            "Model comparison",
            sections(self, context),
            lambda: self.to_dict() | self._effect_values(centring),
            Section("Data", lead=f"{counted(self.n_samples, 'row')} used."),
        )
        return self._quality.opens(found, context.for_command) if self._quality else found

    def __repr__(self) -> str:
        return f"<Selection of {self._count()}; the best has columns {self.best}>"

    def _labels(self) -> Sequence[str]:
        names = self.feature_names
        return [f"x{column}" for column in range(len(self.coef))] if names is None else names

    @property
    def _variance_name(self) -> str:
        return "g" if self.prior == "g" else "prior variance"

    def _grid_axes(self) -> dict[str, str]:
        """The headings and attributes of the hyperparameters that tell like models apart."""
        if len({model.columns for model in self.models}) == len(self.models):
            return {}
        axes = {self._variance_name: "prior_variance", "noise variance": "noise_variance"}
        return {name: key for name, key in axes.items() if np.ptp(self._models[key]) > 0}

    def _count(self) -> str:
        if isinstance(self.n_models, int):
            return counted(self.n_models, "model")
        return f"about 10^{self._log_count / math.log(10):.0f} models"

    def _likeliest_columns(self, count: int) -> list[int]:
        """Up to `count` columns, the most probable first."""
        return [int(j) for j in np.argsort(-self.inclusion_probabilities, kind="stable")[:count]]

    def _effect_moments(self, centring: Centring) -> tuple[FloatArray, FloatArray]:
        """Each term's mean effect, and its standard deviation."""
        means, stds = centring.moments(self.coef, 0, np.pad(self._factor, ((0, 0), (0, 1))))
        return means[:-1], stds[:-1]

    def _effect_values(self, centring: Centring | None) -> dict[str, Any]:
        if centring is None:
            return effect_values(None) | {"effect_stds": {}}
        effects = Effects(centring, centring.estimates(self.coef, self.intercept)[:, np.newaxis])
        stds = self._effect_moments(centring)[1].tolist()
        return effect_values(effects) | {"effect_stds": centring.of_levels(stds)}

    def _shown_means(self) -> FloatArray:
        """`coef`, with each level's effect in place of its coefficient."""
        if self._centring is None:
            return self.coef
        used = [term.feature != NONE for term in self._centring.lines]
        return self._effect_moments(self._centring)[0][used]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._state, self._threads or None)

    def _to_state(self) -> State:
        return dict(self._state)

    @classmethod
    def _from_state(cls, state: State) -> Self:
        return cls(state)


def _by_name(names: Sequence[str], values: Sequence[float] | FloatArray) -> dict[str, float]:
    return {name: float(value) for name, value in zip(names, values, strict=True)}
