"""What the classifiers share: passes over rows with labels 0 and 1, and saved weights."""

import operator
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from pacbayes._base.arrays import FloatArray
from pacbayes._base.errors import locate, warn
from pacbayes._core import glm
from pacbayes._core.glm import Intercept
from pacbayes._core.linear import LinearModel
from pacbayes._core.statistics import MAX_COLUMNS
from pacbayes._data.sources import Batch, Source
from pacbayes._tables.statistics import Statistics


def require_logistic_width(n_columns: int) -> None:
    """Refuse before the statistics' pass, which takes a far larger category than the fit can."""
    if n_columns >= MAX_COLUMNS:
        raise ValueError(
            f"X makes {n_columns} columns, with one for each level of a category, but the "
            f"logistic model takes {MAX_COLUMNS} at most, the target included"
        )


def fit_logistic(
    source: Source,
    *,
    scaled: bool,
    prior_variance: float | None,
    intercept: Intercept,
    search_tolerance: float,
    threads: int,
    refine: bool = False,
    statistics: Statistics | None = None,
) -> tuple[LinearModel, float, float]:
    """The Laplace posterior, the prior variance and the approximate log evidence.

    `refine` warns of separation, and takes the variational posterior where Laplace's is poor.
    """
    if statistics is None:
        statistics = Statistics(precision="double", n_threads=threads or None).update(source)

    def read_rows(classifier: LinearModel) -> FloatArray:
        return source.reduce(partial(_log_loss_terms, classifier, threads), operator.add)

    names = statistics.feature_names
    with locate(names):
        posterior, variance, log_evidence, column = glm.fit_logistic(
            statistics._sums, read_rows, scaled, prior_variance, intercept, search_tolerance, refine
        )
    statistics._warn_of_shares()
    if column is not None:
        warn(
            "The classes are separated: the columns predict some or all rows without error, "
            f"column {names[column] if names else column!r} above all. Under separation the prior "
            "alone limits the size of those coefficients. Check that no column gives the target "
            "away.",
            UserWarning,
        )
    return posterior, variance, log_evidence


def _log_loss_terms(classifier: LinearModel, threads: int, batch: Batch) -> FloatArray:
    return glm.log_loss_terms(classifier, batch.X.blocks, batch.y, batch.weights, threads)


def coefficients(classifier: LinearModel) -> tuple[FloatArray, FloatArray]:
    """`coef_` and `intercept_`, in scikit-learn's shapes."""
    weights = classifier.with_spread(0).about(0 * classifier.centre).mean
    return weights[np.newaxis, :-1], weights[-1:]


def weights_state(classifier: LinearModel) -> dict[str, Any]:
    return {"shift": classifier.centre, "mean": classifier.mean, "factor": classifier.factor}


def restore_weights(state: Mapping[str, Any]) -> LinearModel:
    return LinearModel(state["shift"], state["mean"], state["factor"])
