"""What the classifiers share: passes over rows with labels 0 and 1, and saved weights."""

import operator
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from pacbayes._base.arrays import FloatArray, stacked_rows
from pacbayes._base.errors import locate, warn
from pacbayes._core import glm
from pacbayes._core.glm import Intercept
from pacbayes._core.linear import LinearModel
from pacbayes._core.statistics import MAX_COLUMNS
from pacbayes._data.sources import Batch, Source
from pacbayes._data.splitting import row_keys
from pacbayes._tables.statistics import Statistics

# The fit of a sample takes about ten passes over it, and should cost less than one over all rows.
_ROWS_FOR_ONE_SAMPLED = 24
_LEAST_SAMPLED, _MOST_SAMPLED = 2_000, 100_000
_SAMPLED_FOR_A_COLUMN = 20
_SAMPLE_VALUES = 4_000_000
_KEYS_AT_ONCE = 1 << 16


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

    sample, share = _sample_to_start_from(source, statistics)
    read_sample = sample and partial(_log_loss_terms, threads=threads, batch=sample)
    options = (scaled, prior_variance, intercept, search_tolerance, refine)
    names = statistics.feature_names
    with locate(names):
        posterior, variance, log_evidence, column = glm.fit_logistic(
            statistics._sums, read_rows, *options, read_sample, share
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


def _sample_to_start_from(source: Source, statistics: Statistics) -> tuple[Batch | None, float]:
    """Random rows, if their fit would save passes, and their share of the log loss of all."""
    n_rows, width = statistics._sums.rows, statistics.n_features + 1
    size = min(n_rows // _ROWS_FOR_ONE_SAMPLED, _SAMPLE_VALUES // width, _MOST_SAMPLED)
    rate = statistics._moments()[0][-1]
    if size < _SAMPLED_FOR_A_COLUMN * width or size < _LEAST_SAMPLED or not 0 < rate < 1:
        return None, 1.0
    # Half come from each class, since a rare one holds the information. Weights hide its count.
    rates = np.array([1 - rate, rate] if statistics.n_samples == n_rows else [0.5, 0.5])
    chances = np.minimum(size / (2 * n_rows * rates), 1.0)
    parts: list[Batch] = source.reduce(partial(_sampled, chances), operator.add)
    y, weights = (np.concatenate(arrays) for arrays in zip(*(p[1:3] for p in parts), strict=True))
    if not 0 < y.sum() < len(y):
        return None, 1.0
    return Batch(stacked_rows([part.X for part in parts]), y, weights), float(chances.max())


def _sampled(chances: FloatArray, batch: Batch) -> list[Batch]:
    """Rows are chosen by position, so it does not matter how they are cut into batches."""
    parts = []
    for piece in batch.in_pieces(_KEYS_AT_ONCE):
        keys = row_keys(0, piece.offset, piece.X.n_rows)
        given = np.broadcast_to(1 if piece.weights is None else piece.weights, len(keys))
        rows = np.flatnonzero(keys < chances.max())
        rows = rows[(keys[rows] < chances[piece.y[rows].astype(np.intp)]) & (given[rows] > 0)]
        weights = given[rows] * (chances.max() / chances[piece.y[rows].astype(np.intp)])
        parts.append(Batch(piece.X.rows(rows), piece.y[rows], weights))
    return parts


def coefficients(classifier: LinearModel) -> tuple[FloatArray, FloatArray]:
    """`coef_` and `intercept_`, in scikit-learn's shapes."""
    weights = classifier.with_spread(0).about(0 * classifier.centre).mean
    return weights[np.newaxis, :-1], weights[-1:]


def weights_state(classifier: LinearModel) -> dict[str, Any]:
    return {"shift": classifier.centre, "mean": classifier.mean, "factor": classifier.factor}


def restore_weights(state: Mapping[str, Any]) -> LinearModel:
    return LinearModel(state["shift"], state["mean"], state["factor"])
