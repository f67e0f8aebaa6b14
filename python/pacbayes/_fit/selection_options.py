"""Turns the arguments of `select` into what the core takes."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pacbayes._base.arrays import LARGEST_INDEX, as_floats, flag, require_choice, whole_number
from pacbayes._core import selection as core
from pacbayes._fit.posterior import PRIORS

FAMILIES = ("auto", "subsets", "search", "nested", "full")


def number_list(name: str, values: Any) -> list[float]:
    """A number or a sequence of numbers, as a list."""
    textual = isinstance(values, str | bytes | bool)
    array = np.empty(0) if textual else np.atleast_1d(as_floats(values, name))
    if array.ndim != 1 or array.size == 0:
        raise ValueError(f"{name} must be a number or a sequence of numbers; got {values!r}")
    return [float(value) for value in array]


def _is_list(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)


def _position(column: Any, names: Sequence[str] | None, model: int) -> int:
    if not isinstance(column, str):
        return whole_number(f"each column of model {model}", column, "a position or a name")
    if names is None:
        raise ValueError(f"model {model} names column {column!r}, but the columns have no names")
    if (count := names.count(column)) != 1:
        raise ValueError(f"model {model} names column {column!r}, but {count} columns are so named")
    return names.index(column)


def _column_lists(models: Any, names: Sequence[str] | None) -> list[list[int]]:
    lists: list[Any] = list(models) if _is_list(models) else [None]
    if not all(_is_list(columns) for columns in lists):
        raise ValueError(
            f"models must be one of {', '.join(map(repr, FAMILIES))} or a list of column lists, "
            f"such as [[0], [0, 2]]; got {models!r}"
        )
    return [
        [_position(column, names, model) for column in columns]
        for model, columns in enumerate(lists)
    ]


def _group_labels(groups: Any) -> list[int]:
    if groups is None:
        return []
    labels = list(groups) if _is_list(groups) else []
    if not labels or any(map(_is_list, labels)):
        raise ValueError(f"groups must be a sequence with one label a column; got {groups!r}")
    numbering: dict[Any, int] = {}
    return [numbering.setdefault(label, len(numbering)) for label in labels]


def _seed(random_state: Any) -> int:
    """Not `resolve_seed`, which takes fewer bits from a generator and so gives another search."""
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(LARGEST_INDEX, dtype=np.int64))
    if random_state is None or isinstance(random_state, np.random.Generator):
        return int(np.random.default_rng(random_state).integers(LARGEST_INDEX))
    expected = "None, a NumPy generator or a whole number that is at least 0"
    if (seed := whole_number("random_state", random_state, expected)) < 0:
        raise ValueError(f"random_state must be {expected}; got {seed}")
    return seed


class SelectionOptions(NamedTuple):
    """The options that `select` and `AveragingRegressor` share."""

    models: Any = "auto"
    prior: str = "g"
    g: Any = None
    prior_variance: Any = None
    noise_variance: Any = None
    model_prior: Any = "uniform"
    groups: Any = None
    fit_intercept: bool = True
    n_best: int | None = None
    n_scans: int | None = None
    random_state: Any = 0

    def to_core(
        self, n_features: int, names: Sequence[str] | None, target: int = 0
    ) -> dict[str, Any]:
        """Raises ValueError for a bad option or too many subsets. It needs no rows."""
        options = {
            **self._candidates(n_features, names),
            **self._grid(),
            **self._model_prior(),
            "groups": _group_labels(self.groups),
            "target": whole_number("target", target),
            "fit_intercept": flag("fit_intercept", self.fit_intercept),
            "kept_models": None if self.n_best is None else whole_number("n_best", self.n_best),
            "scans": None if self.n_scans is None else whole_number("n_scans", self.n_scans),
            "seed": _seed(self.random_state),
        }
        core.require_feasible(n_features, **options)
        return options

    def _candidates(self, n_features: int, names: Sequence[str] | None) -> dict[str, Any]:
        if not isinstance(self.models, str) or self.models not in FAMILIES:
            return {"candidates": "listed", "models": _column_lists(self.models, names)}
        if self.models == "full":
            return {"candidates": "listed", "models": [list(range(n_features))]}
        return {"candidates": self.models, "models": []}

    def _grid(self) -> dict[str, Any]:
        require_choice("prior", self.prior, PRIORS)
        width, other = ("g", "prior_variance") if self.prior == "g" else ("prior_variance", "g")
        if getattr(self, other) is not None:
            raise ValueError(f"{other} does not apply to prior={self.prior!r}, which takes {width}")

        def axis(name: str) -> list[float]:
            return [] if getattr(self, name) is None else number_list(name, getattr(self, name))

        return {
            "prior": self.prior,
            "prior_variances": axis(width),
            "noise_variances": axis("noise_variance"),
        }

    def _model_prior(self) -> dict[str, Any]:
        if isinstance(self.model_prior, str) or self.model_prior is None:
            require_choice("model_prior", self.model_prior, ("uniform", "beta-binomial"))
            return {"model_prior": self.model_prior, "model_prior_values": []}
        of_subsets = isinstance(self.models, str) and self.models in ("auto", "subsets", "search")
        per_model = not of_subsets and np.ndim(self.model_prior) > 0
        return {
            "model_prior": "weights" if per_model else "inclusion",
            "model_prior_values": number_list("model_prior", self.model_prior),
        }
