"""The passes over a source. Their functions pickle, so they run wherever the rows are."""

import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pacbayes._arrays import FloatArray, as_columns
from pacbayes._certification.predictor import Models
from pacbayes._certification.task import Task
from pacbayes._core import certificates as core
from pacbayes._core.splitting import Split
from pacbayes._sources import ArraySource, Batch, RowSource
from pacbayes._splitting import (
    Sample,
    merge_samples,
    refuse_weights,
    sample_batch,
    sample_rows,
    sample_size,
)
from pacbayes._statistics import Statistics

# Squared error uses its sample only to choose a bet, and the bound is flat near the best one.
_PILOT_ROWS = 2048
_MOST_VALUES_HELD = 4_000_000


class Survey(NamedTuple):
    """What the first pass gathers."""

    parts: list[Statistics]
    sample: Sample
    sample_limit: int


class Tally(NamedTuple):
    """Sums over the counted rows; see risks.hpp."""

    rows: FloatArray
    losses: FloatArray
    log_products: FloatArray
    by_shift: FloatArray
    by_log_spread: FloatArray

    @property
    def n_counted(self) -> int:
        return int(self.rows.sum())


def merged(parts: Sequence[Statistics]) -> Statistics:
    return reduce(operator.add, parts)


def feature_means(statistics: Statistics) -> FloatArray:
    return statistics._moments()[0][:-1]


def target_variance(statistics: Statistics) -> float:
    """The mean squared error of the best constant prediction."""
    return float(statistics._moments()[1][-1] ** 2)


def add_tallies(left: Tally, right: Tally) -> Tally:
    return Tally(*map(np.add, left, right))


def checked_targets(task: Task, batch: Batch) -> Batch:
    """The batch with flat targets, all of them finite and within the stated range."""
    refuse_weights(batch.weights)
    if batch.y.shape[1:] not in ((), (1,)):
        raise ValueError(f"a certificate covers one target; y has {batch.y.shape[1]} columns")
    core.require_targets_within(batch.y, *task.clip)
    return batch._replace(y=batch.y[:, 0]) if batch.y.ndim == 2 else batch


def survey(task: Task, source: RowSource, edges: Sequence[float]) -> Survey:
    return source.reduce(partial(_survey_batch, task, edges), _merge_surveys)


def _survey_batch(task: Task, edges: Sequence[float], batch: Batch) -> Survey:
    batch = checked_targets(task, batch)
    parts = _statistics_by_part(task, edges, batch)
    limit = sample_size(batch.X.n_columns)
    limit = min(limit, _PILOT_ROWS) if task.squared else limit
    return Survey(parts, sample_batch(task.seed, limit, batch), limit)


def _merge_surveys(left: Survey, right: Survey) -> Survey:
    return left._replace(
        parts=list(map(operator.add, left.parts, right.parts)),
        sample=merge_samples(left.sample_limit, left.sample, right.sample),
    )


def _statistics_by_part(task: Task, edges: Sequence[float], batch: Batch) -> list[Statistics]:
    split = Split(task.seed, batch.offset, edges)
    parts = core.statistics_by_part(batch.X.blocks, batch.y, split, task.threads)
    return [Statistics._wrap(sums) for sums in parts]


def checked_sample(task: Task, source: RowSource, size: int) -> Sample:
    """The rows with the smallest keys, once every target has been checked."""
    gather = partial(_checked_sample_batch, task, size)
    sample: Sample = source.reduce(gather, partial(merge_samples, size))
    return sample


def _checked_sample_batch(task: Task, size: int, batch: Batch) -> Sample:
    return sample_batch(task.seed, size, checked_targets(task, batch))


def statistics_with_constant(task: Task, source: RowSource, low: float) -> Statistics:
    """Of the rows with keys from `low`, with a last feature that is always 1."""
    total: Statistics = source.reduce(partial(_statistics_with_constant, task, low), operator.add)
    return total


def _statistics_with_constant(task: Task, low: float, batch: Batch) -> Statistics:
    blocks = batch.X.blocks if isinstance(batch.X.blocks, tuple) else (batch.X.blocks,)
    X = batch.X._replace(blocks=(*blocks, np.broadcast_to(1.0, batch.X.n_rows)))
    return _statistics_by_part(task, (low, 1.0), batch._replace(X=X))[0]


class Scorer(NamedTuple):
    """Scores the rows of a source whose keys are within `edges`: model k on part k."""

    task: Task
    source: RowSource
    edges: Sequence[float]

    def squared_errors(self, models: Models, bets: ArrayLike = ()) -> Tally:
        return self._run("tally_squared_errors", models, bets)

    def misses(self, models: Models, tolerances: ArrayLike) -> Tally:
        return self._run("tally_misses", models, tolerances)

    def gaussian(self, models: Models, tolerance: float | None, bets: ArrayLike = ()) -> Tally:
        return self._run("tally_gaussian", models, tolerance, bets)

    def _run(self, kernel: str, models: Models, *arguments: Any) -> Tally:
        score = partial(_tally_batch, kernel, self.task, self.edges, models, arguments)
        return self.source.reduce(score, add_tallies)


def _tally_batch(
    kernel: str,
    task: Task,
    edges: Sequence[float],
    models: Models,
    arguments: tuple[Any, ...],
    batch: Batch,
) -> Tally:
    # The core's functions do not pickle, so they travel by name.
    tally: Callable[..., tuple[FloatArray, ...]] = getattr(core, kernel)
    split = Split(task.seed, batch.offset, edges)
    return Tally(*tally(models.to_core(), batch.X.blocks, batch.y, split, *arguments, task.threads))


def held_if_small(source: RowSource, sample: Sample) -> RowSource:
    """The same rows, in memory if they are few, for a method that reads them many times."""
    n_samples = sample.n_samples
    if isinstance(source, ArraySource) or n_samples * sample.X.shape[1] > _MOST_VALUES_HELD:
        return source
    rows = sample if len(sample.y) == n_samples else sample_rows(source, 0, n_samples)
    rows = rows.take(np.argsort(rows.positions))
    return ArraySource(Batch(as_columns(rows.X), rows.y))
