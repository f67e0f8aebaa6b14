"""Checks on the matrices and labels that describe a set of voters."""

import numbers
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pacbayes._base.arrays import FloatArray, as_floats
from pacbayes._base.errors import LocatedError


def as_labels(data: Any, name: str, ndim: int) -> NDArray[Any]:
    """Class labels as an array of numbers or of text, none of them missing."""
    if np.ma.is_masked(data):
        raise ValueError(f"{name} has masked entries")
    labels = np.asarray(data)
    if ndim == 1 and labels.shape[1:] == (1,):
        labels = labels[:, 0]
    if labels.ndim != ndim:
        shape = "(rows,)" if ndim == 1 else "(rows, models)"
        raise ValueError(f"{name} must have shape {shape}; got {labels.shape}")
    if labels.dtype.kind == "O":
        kinds = set(map(type, labels.flat))
        if all(issubclass(kind, str) for kind in kinds):
            return labels.astype(str)
        if not all(issubclass(kind, numbers.Real | np.bool_) for kind in kinds):
            raise ValueError(f"{name} must be all text or all numbers, with none missing")
        labels = np.array(labels.tolist())
    if (
        labels.dtype.kind == "f"
        and (odd := ~np.isfinite(labels) | (labels != np.floor(labels))).any()
    ):
        row, *column = np.argwhere(odd)[0].tolist()
        problem = f"{labels[odd][0]} is not a class label; for regression, give target_range"
        raise LocatedError(problem, name, row, column)
    return labels


def require_like_labels(y: NDArray[Any], others: NDArray[Any], name: str) -> None:
    """Text never equals a number, so a mixture would pass for voters that are always wrong."""
    if len({"n" if a.dtype.kind in "biuf" else a.dtype.kind for a in (y, others)}) > 1:
        raise ValueError(f"y holds {y.dtype} and {name} {others.dtype}: the labels cannot match")


def as_numeric_target(y: Any) -> FloatArray:
    values = as_floats(y, "y").astype(np.float64, copy=False)
    if values.ndim == 0 or values.shape[1:] not in ((), (1,)):
        raise ValueError(f"y must have shape (rows,); got {values.shape}")
    return values.reshape(-1)


def as_distribution(weights: Any, name: str, n_voters: int) -> FloatArray:
    """Weights scaled to sum to 1. None and "uniform" are equal weights."""
    if weights is None or (isinstance(weights, str) and weights == "uniform"):
        weights = np.ones(n_voters)
    values = as_floats(weights, name).astype(np.float64)
    if values.shape != (n_voters,):
        raise ValueError(f"{name} must have shape ({n_voters},), one a model; got {values.shape}")
    if not (np.isfinite(values).all() and values.min() >= 0 and values.max() > 0):
        raise ValueError(f"{name} must be finite, at least 0, and not all 0")
    values /= values.max()
    values /= values.sum()
    return values


def as_mask(counted: Any, shape: tuple[int, int]) -> NDArray[np.bool_] | None:
    if counted is None:
        return None
    mask = np.asarray(counted)
    if mask.dtype != bool or mask.shape != shape:
        raise ValueError(
            f"counted must be booleans of shape {shape}; got {mask.dtype} {mask.shape}"
        )
    return mask
