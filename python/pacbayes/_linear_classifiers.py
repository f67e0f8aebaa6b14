"""What the classifiers share: passes over rows with labels 0 and 1, and saved weights."""

import operator
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from pacbayes._arrays import FloatArray
from pacbayes._core import classifiers
from pacbayes._core.classifiers import GaussianClassifier, Intercept
from pacbayes._errors import LocatedError, locate, warn
from pacbayes._sources import Batch, RowSource
from pacbayes._splitting import Sample
from pacbayes._statistics import Statistics

PREDICTORS = ("fixed", "gibbs")


def rows_to_hold(n_columns: int) -> int:
    """The size of the sample that optimisers work on: 64 MB, or 2,000 rows if that is more."""
    return max(2**23 // max(n_columns, 32), 2000)


@contextmanager
def rows_of(sample: Sample, names: tuple[str, ...] | None) -> Iterator[None]:
    """Within this context, an error at a row of the sample names the row of the source."""
    with locate(names):
        try:
            yield
        except LocatedError as error:
            problem, array, row, columns = error.args
            if row is not None:
                error.args = (problem, array, int(sample.positions[row]), columns)
            raise


def fit_logistic(
    source: RowSource,
    *,
    scaled: bool,
    prior_variance: float | None,
    intercept: Intercept,
    search_tolerance: float,
    threads: int,
    refine: bool = False,
) -> tuple[GaussianClassifier, float, float]:
    """The Laplace posterior, the prior variance and the approximate log evidence.

    `refine` warns of separation, and takes the variational posterior where Laplace's is poor.
    """
    statistics = Statistics(precision="double", n_threads=threads or None).update(source)

    def read_rows(classifier: GaussianClassifier) -> FloatArray:
        return source.reduce(partial(_log_loss_terms, classifier, threads), operator.add)

    names = statistics.feature_names
    with locate(names):
        posterior, variance, log_evidence, column = classifiers.fit_logistic(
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


def _log_loss_terms(classifier: GaussianClassifier, threads: int, batch: Batch) -> FloatArray:
    return classifiers.log_loss_terms(classifier, batch.X.blocks, batch.y, batch.weights, threads)


def error_rate(
    classifier: GaussianClassifier,
    source: RowSource,
    *,
    n_rows: int,
    threads: int,
    logistic: bool = False,
    seed: int = 0,
    lowest_key: float = 0.0,
) -> float:
    """The expected error rate on the `n_rows` rows whose keys are `lowest_key` or more."""
    count = partial(_count_errors, classifier, logistic, seed, lowest_key, threads)
    return rate_over(source.reduce(count, operator.add), n_rows)


def rate_over(errors_and_rows: FloatArray, n_rows: int) -> float:
    """The rate from a pass's totals, which must have met the rows of the earlier passes."""
    errors, rows = errors_and_rows
    if rows != n_rows:
        raise ValueError(f"the rows changed between passes: {n_rows} became {rows:.0f}")
    return min(float(errors) / n_rows, 1.0)


def _count_errors(
    classifier: GaussianClassifier,
    logistic: bool,
    seed: int,
    lowest_key: float,
    threads: int,
    batch: Batch,
) -> FloatArray:
    return np.array(
        classifier.count_errors(
            batch.X.blocks, batch.y, logistic, seed, batch.offset, lowest_key, threads
        )
    )


def coefficients(classifier: GaussianClassifier) -> tuple[FloatArray, FloatArray]:
    """`coef_` and `intercept_`, in scikit-learn's shapes."""
    weights = classifier.with_spread(0).unshifted().mean
    return weights[np.newaxis, :-1], weights[-1:]


def weights_state(classifier: GaussianClassifier) -> dict[str, Any]:
    return {"shift": classifier.shift, "mean": classifier.mean, "factor": classifier.factor}


def restore_weights(state: Mapping[str, Any]) -> GaussianClassifier:
    return GaussianClassifier(state["shift"], state["mean"], state["factor"])


def restore_names(names: Any, n_columns: int) -> list[str] | None:
    if names is None:
        return None
    if not isinstance(names, list) or [type(name) for name in names] != [str] * n_columns:
        raise ValueError(f"a model of {n_columns} columns needs as many names")
    return names
