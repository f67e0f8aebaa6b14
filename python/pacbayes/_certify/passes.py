"""The passes that precede learning. Their functions pickle, to run wherever the rows are."""

import operator
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pacbayes._certify.learner import Learner
from pacbayes._certify.losses import Loss
from pacbayes._core import certificates as core
from pacbayes._data.sources import Batch, Source
from pacbayes._data.splitting import (
    Sample,
    digest,
    merge_samples,
    refuse_weights,
    sample_batch,
    split_of,
)
from pacbayes._tables.statistics import Statistics


class Census(NamedTuple):
    """What is known of the rows before they are split."""

    n_rows: int
    digest: int
    n_columns: int
    names: tuple[str, ...] | None
    groups: NDArray[np.int64] | None  # each once

    @property
    def n_units(self) -> int:
        """The number of independent draws."""
        return self.n_rows if self.groups is None else len(self.groups)


def take_census(source: Source, loss: Loss, threads: int) -> Census:
    """Count and hash the rows, and check their targets."""
    census: Census = source.reduce(partial(_census_of, loss, threads), _merge_censuses)
    return census


def _census_of(loss: Loss, threads: int, batch: Batch) -> Census:
    check_targets(loss, batch)
    X, groups = batch.X, None if batch.groups is None else np.unique(batch.groups)
    return Census(X.n_rows, digest(batch, threads), X.n_columns, X.names, groups)


def _merge_censuses(left: Census, right: Census) -> Census:
    groups = (
        None
        if left.groups is None or right.groups is None
        else np.union1d(left.groups, right.groups)
    )
    digests = (left.digest + right.digest) % 2**64
    return left._replace(n_rows=left.n_rows + right.n_rows, digest=digests, groups=groups)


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
    source: Source, n_rows: int, learner: Learner, loss: Loss, seed: int, edges: Sequence[float]
) -> Survey:
    work = partial(_survey_of, n_rows, learner, loss, seed, edges)
    survey: Survey = source.reduce(work, _merge_surveys)
    return survey


def _survey_of(
    n_rows: int, learner: Learner, loss: Loss, seed: int, edges: Sequence[float], batch: Batch
) -> Survey:
    X = batch.X if learner.sums_columns else batch.X.take(())
    parts = _parts_of(seed, edges, learner.threads, batch._replace(X=X))
    size = learner.rows_held(batch.X.n_columns, loss)
    sample = sample_batch(seed, size, batch, finite=not learner.takes_any_rows, n_rows=n_rows)
    return Survey(parts, sample)


def _merge_surveys(left: Survey, right: Survey) -> Survey:
    return Survey(_add_parts(left.parts, right.parts), merge_samples(left.sample, right.sample))


def sum_parts(source: Source, seed: int, edges: Sequence[float], threads: int) -> list[Statistics]:
    """The statistics of the rows between each edge and the next."""
    parts: list[Statistics] = source.reduce(partial(_parts_of, seed, edges, threads), _add_parts)
    return parts


def _parts_of(seed: int, edges: Sequence[float], threads: int, batch: Batch) -> list[Statistics]:
    parts = core.statistics_by_part(batch.X.blocks, batch.y, split_of(batch, seed, edges), threads)
    return [Statistics._wrap(sums) for sums in parts]


def _add_parts(left: list[Statistics], right: list[Statistics]) -> list[Statistics]:
    return list(map(operator.add, left, right))
