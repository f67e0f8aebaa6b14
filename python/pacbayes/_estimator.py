"""The bookkeeping of columns that scikit-learn expects of every estimator."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError

from pacbayes._arrays import Columns, as_columns, require_same_names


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


def require_data(n_rows: float, n_features: int) -> None:
    """Refuse an empty fit, in the words that scikit-learn's checks look for."""
    shape = f"shape=({n_rows:.0f}, {n_features})"
    if n_rows == 0:
        raise ValueError(
            f"X has 0 sample(s) ({shape}), or every weight is zero, "
            "while a minimum of 1 is required."
        )
    if n_features == 0:
        raise ValueError(f"X has 0 feature(s) ({shape}) while a minimum of 1 is required.")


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
