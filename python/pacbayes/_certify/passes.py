"""The passes over a source. Their functions pickle, so they run wherever the rows are."""

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pacbayes._base.arrays import FloatArray
from pacbayes._certify.learner import Learner
from pacbayes._certify.losses import Loss, Miss
from pacbayes._certify.predictor import Models
from pacbayes._core import certificates as core
from pacbayes._core.linear import LinearModel
from pacbayes._core.splitting import Split
from pacbayes._data.sources import Batch, MappedSource, Source
from pacbayes._data.splitting import Sample, digest, merge_samples, refuse_weights, sample_batch
from pacbayes._tables.statistics import Statistics

# Predictions and losses of this many rows stay in the processor's cache.
_ROWS_SCORED_AT_ONCE = 2**16


class Census(NamedTuple):
    """What is known of the rows before they are split."""

    n_rows: int
    digest: int
    n_columns: int
    names: tuple[str, ...] | None


def take_census(source: Source, loss: Loss, threads: int) -> Census:
    """Count and hash the rows, and check their targets."""
    census: Census = source.reduce(partial(_census_of, loss, threads), _merge_censuses)
    return census


def _census_of(loss: Loss, threads: int, batch: Batch) -> Census:
    check_targets(loss, batch)
    return Census(batch.X.n_rows, digest(batch, threads), batch.X.n_columns, batch.X.names)


def _merge_censuses(left: Census, right: Census) -> Census:
    return left._replace(
        n_rows=left.n_rows + right.n_rows, digest=(left.digest + right.digest) % 2**64
    )


def check_targets(loss: Loss, batch: Batch) -> None:
    refuse_weights(batch.weights)
    if batch.y.shape[1:] not in ((), (1,)):
        raise ValueError(f"a certificate covers one target; y has {batch.y.shape[1]} columns")
    core.require_targets_within(batch.y, *loss.clip)


class Survey(NamedTuple):
    """The statistics of each part, and the rows with the smallest keys."""

    parts: list[Statistics]
    sample: Sample


def take_survey(
    source: Source, learner: Learner, loss: Loss, seed: int, edges: Sequence[float]
) -> Survey:
    survey: Survey = source.reduce(partial(_survey_of, learner, loss, seed, edges), _merge_surveys)
    return survey


def _survey_of(
    learner: Learner, loss: Loss, seed: int, edges: Sequence[float], batch: Batch
) -> Survey:
    X = batch.X.blocks if learner.reads_statistics else np.empty((batch.X.n_rows, 0))
    parts = core.statistics_by_part(X, batch.y, Split(seed, batch.offset, edges), learner.threads)
    sample = sample_batch(seed, learner.rows_held(batch.X.n_columns, loss), batch, finite=True)
    return Survey([Statistics._wrap(sums) for sums in parts], sample)


def _merge_surveys(left: Survey, right: Survey) -> Survey:
    parts = list(map(operator.add, left.parts, right.parts))
    return Survey(parts, merge_samples(left.sample, right.sample))


class LossSums(NamedTuple):
    """Over the counted rows: of the losses, and for each bet of ln(1 - bet * loss)."""

    total: float
    log_products: FloatArray


class Scorer(NamedTuple):
    """Scores the `n_counted` rows of a source whose keys are within `edges`."""

    source: Source
    n_counted: int
    threads: int
    seed: int = 0
    edges: Sequence[float] = (0.0, 1.0)

    def losses(self, model: Models | LinearModel, loss: Loss, bets: ArrayLike = ()) -> LossSums:
        """Of model k on part k, or of a Gaussian's draws on every part."""
        sums = self.sum(partial(_sum_losses, model, loss, bets, self.threads))
        return LossSums(float(sums[0]), sums[1:])

    def misses(self, models: Models, loss: Miss, tolerances: ArrayLike) -> FloatArray:
        """Of model k on part k, at each of some increasing tolerances."""
        return self.sum(partial(_count_misses, models, loss, tolerances, self.threads))

    def sum(self, function: Callable[[Batch, NDArray[np.int64]], FloatArray]) -> FloatArray:
        """Add up function(batch, each row's part, or -1 if it is not counted)."""
        pieces = MappedSource(self.source, _flattened, _ROWS_SCORED_AT_ONCE)
        sums = pieces.reduce(partial(_with_count, function, self.seed, self.edges), operator.add)
        if sums[-1] != self.n_counted:
            raise ValueError(
                f"the rows changed between passes: {self.n_counted} became {sums[-1]:.0f}"
            )
        return sums[:-1]


def _flattened(batch: Batch) -> Batch:
    return batch._replace(y=batch.y.reshape(-1))


def _with_count(
    function: Callable[[Batch, NDArray[np.int64]], FloatArray],
    seed: int,
    edges: Sequence[float],
    batch: Batch,
) -> FloatArray:
    parts = Split(seed, batch.offset, edges).parts_of(batch.X.n_rows)
    return np.append(function(batch, parts), np.count_nonzero(parts >= 0))


def _sum_losses(
    model: Models | LinearModel,
    loss: Loss,
    bets: ArrayLike,
    threads: int,
    batch: Batch,
    parts: NDArray[np.int64],
) -> FloatArray:
    losses: NDArray[Any]
    if isinstance(model, LinearModel):
        losses = loss.under_gaussian().of_rows(model, batch.X.blocks, batch.y, threads)
    else:
        losses = loss.values(model.chosen(batch.X, parts, threads), batch.y)
    return core.sum_losses(losses, parts, bets)


def _count_misses(
    models: Models,
    loss: Miss,
    tolerances: ArrayLike,
    threads: int,
    batch: Batch,
    parts: NDArray[np.int64],
) -> FloatArray:
    errors = loss.errors(models.chosen(batch.X, parts, threads), batch.y)
    return core.count_misses(errors, parts, tolerances)
