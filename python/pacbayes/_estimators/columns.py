"""The bookkeeping of columns that scikit-learn expects of every estimator."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, dataclass_transform

import numpy as np
from sklearn.exceptions import NotFittedError

from pacbayes._base.archive import State
from pacbayes._base.arrays import Columns, as_columns, require_choice, require_same_names
from pacbayes._design.inputs import INCOMPLETE
from pacbayes._design.table_design import TableDesign
from pacbayes._fit.effects import Centring

Class = TypeVar("Class", bound=type)


@dataclass_transform(eq_default=False)
def with_parameters(cls: Class) -> Class:
    """Make `__init__` of the annotated attributes. An old pickle gets a new one's default."""
    return dataclass(repr=False, eq=False)(cls)  # type: ignore[return-value]


def record_features(
    estimator: Any, n_features: int, names: Sequence[str] | None, design: TableDesign | None = None
) -> None:
    """Set the attributes that describe the columns. Call it once the fit can no longer fail."""
    if design:
        n_features, names = len(design.names), design.names
    if design and (encoding := design.encoding).of_frame:
        n_features = len(encoding.features)
        names = None if encoding.unnamed_width else [column.name for column in encoding.features]
    estimator.n_features_in_, estimator._table_design = n_features, design
    for key, value in {
        "feature_names_in_": names,
        "feature_names_": design and design.names,
    }.items():
        vars(estimator).pop(key, None)
        if value is not None:
            setattr(estimator, key, np.array(value, dtype=object))


def design_of(estimator: Any) -> TableDesign | None:
    """What makes the model's columns of a table's. The release's pickles have none."""
    design: TableDesign | None = vars(estimator).get("_table_design")
    return design


def model_columns(estimator: Any) -> tuple[int, Sequence[str] | None]:
    """The number and the names of the columns that the model reads."""
    require_fitted(estimator)
    if design := design_of(estimator):
        return len(design.names), design.names
    names = vars(estimator).get("feature_names_in_")
    return estimator.n_features_in_, None if names is None else names.tolist()


def require_fitted(estimator: Any) -> None:
    if not hasattr(estimator, "n_features_in_"):
        raise NotFittedError(f"This {type(estimator).__name__} is not fitted yet: call fit first")


def matching_columns(estimator: Any, X: Any) -> Columns:
    """X for a fitted estimator: it must have the columns that `fit` saw."""
    (width, names), design = model_columns(estimator), design_of(estimator)
    columns = design.read(X) if design else as_columns(X)
    if columns.n_columns != width:
        raise ValueError(
            f"X has {columns.n_columns} features, but {type(estimator).__name__} "
            f"is expecting {width} features as input"
        )
    require_same_names(names, columns.names)
    return columns


def columns_state(estimator: Any) -> State:
    """What an estimator that keeps no statistics saves of its columns."""
    (_, names), design = model_columns(estimator), design_of(estimator)
    state = Centring.to_state(estimator._centring, design)
    return state | {"feature_names": None if design else names, "incomplete": estimator.incomplete}


def restore_columns(estimator: Any, state: State, n_columns: int) -> None:
    names = state["feature_names"]
    if names is not None and (
        not isinstance(names, list) or [type(name) for name in names] != [str] * n_columns
    ):
        raise ValueError(f"a model of {n_columns} columns needs as many names")
    estimator.incomplete = state.get("incomplete", "refuse")
    require_choice("incomplete", estimator.incomplete, INCOMPLETE)
    estimator._centring, design = Centring.from_state(state, n_columns)
    record_features(estimator, n_columns, names, design)
