"""The bookkeeping of columns that scikit-learn expects of every estimator."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, dataclass_transform

import numpy as np
from sklearn.exceptions import NotFittedError

from pacbayes._base.archive import State
from pacbayes._base.arrays import Columns, as_columns, require_same_names
from pacbayes._fit.effects import Centring

Class = TypeVar("Class", bound=type)


@dataclass_transform(eq_default=False)
def with_parameters(cls: Class) -> Class:
    """Make `__init__` of the annotated attributes. An old pickle gets a new one's default."""
    return dataclass(repr=False, eq=False)(cls)  # type: ignore[return-value]


def record_features(estimator: Any, n_features: int, names: Sequence[str] | None) -> None:
    """Set `n_features_in_` and `feature_names_in_`. Call it once the fit can no longer fail."""
    estimator.n_features_in_ = n_features
    if names is not None:
        estimator.feature_names_in_ = np.array(names, dtype=object)
    elif hasattr(estimator, "feature_names_in_"):
        del estimator.feature_names_in_


def require_fitted(estimator: Any) -> None:
    if not hasattr(estimator, "n_features_in_"):
        raise NotFittedError(f"This {type(estimator).__name__} is not fitted yet: call fit first")


def matching_columns(estimator: Any, X: Any) -> Columns:
    """X for a fitted estimator: it must have the columns that `fit` saw."""
    require_fitted(estimator)
    columns = as_columns(X)
    if columns.n_columns != estimator.n_features_in_:
        raise ValueError(
            f"X has {columns.n_columns} features, but {type(estimator).__name__} "
            f"is expecting {estimator.n_features_in_} features as input"
        )
    require_same_names(getattr(estimator, "feature_names_in_", None), columns.names)
    return columns


def columns_state(estimator: Any) -> State:
    """What an estimator that keeps no statistics saves of its columns."""
    require_fitted(estimator)
    names = getattr(estimator, "feature_names_in_", None)
    return {
        "centring": Centring.to_state(estimator._centring),
        "feature_names": None if names is None else names.tolist(),
    }


def restore_columns(estimator: Any, state: State, n_columns: int) -> None:
    names = state["feature_names"]
    if names is not None and (
        not isinstance(names, list) or [type(name) for name in names] != [str] * n_columns
    ):
        raise ValueError(f"a model of {n_columns} columns needs as many names")
    estimator._centring = Centring.from_state(state.get("centring"), n_columns)
    record_features(estimator, n_columns, names)
