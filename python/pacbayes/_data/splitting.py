"""Splits rows at random by a seeded hash of their position, or of their group.

Every position gets a uniform key, and a part is an interval of keys. However a file is sorted, its
rows in key order are independent. Its own order can tell about rows in other parts, so anything
that is sensitive to order must be given rows in key order.
"""

import numbers
import secrets
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pacbayes import _core
from pacbayes._base.arrays import Columns, FloatArray, numbered
from pacbayes._base.blocks import arrays_of
from pacbayes._core import splitting
from pacbayes._data.sources import Batch, Source

_SAMPLE_VALUES = 4_000_000
_SAMPLE_ROWS = 20_000


class Sample(NamedTuple):
    """The rows with the smallest keys, in key order, and at most `limit` of them."""

    keys: FloatArray
    X: Columns
    y: NDArray[Any]
    limit: int

    def below(self, high: float) -> "Sample":
        """Those of the rows that are in the part [0, high)."""
        return self.take(slice(int(np.searchsorted(self.keys, high))))

    def take(self, which: slice | NDArray[Any]) -> "Sample":
        return Sample(self.keys[which], self.X.rows(which), self.y[which], self.limit)


def resolve_seed(random_state: Any) -> int:
    """The seed to record: given as `random_state`, it repeats the fit."""
    if random_state is None:
        return secrets.randbits(32)
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**32, dtype=np.uint64))
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**32))
    whole = isinstance(random_state, numbers.Integral) and not isinstance(random_state, bool)
    if whole and 0 <= int(random_state) < 2**63:
        return int(random_state)
    raise ValueError(
        "random_state must be None, an integer from 0 to 2**63 - 1, or a NumPy generator; "
        f"got {random_state!r}"
    )


def digest(batch: Batch, threads: int) -> int:
    """A hash of the values in their places. Those of a source's batches add up, modulo 2**64."""
    y = batch.y if batch.groups is None else (batch.y, batch.groups.astype(np.float64))
    return splitting.digest_rows(numbered(batch.X), y, batch.offset, threads)


def split_of(batch: Batch, seed: int, edges: Sequence[float]) -> splitting.Split:
    if batch.groups is None:
        return splitting.Split(seed, batch.offset, edges)
    return splitting.Split.of_groups(seed, batch.groups, edges)


def row_keys(seed: int, offset: int, count: int) -> FloatArray:
    return splitting.row_keys(seed, np.arange(offset, offset + count))


def keys_of_ranks(seed: int, n_rows: int, ranks: list[int]) -> list[float]:
    """For each rank, the key that so many keys are below, or else the largest."""
    rows = splitting.smallest_keys(seed, 0, n_rows, max(ranks) + 1, 0.0)
    keys: list[float] = splitting.row_keys(seed, rows.take(ranks, mode="clip")).tolist()
    return keys


def sample_size(n_features: int) -> int:
    """As many rows as are worth holding in memory."""
    return max(min(_SAMPLE_VALUES // max(n_features, 1), _SAMPLE_ROWS), 500)


def sample_rows(
    source: Source, seed: int, size: int, *, low: float = 0.0, finite: bool = False
) -> Sample:
    """Gather the `size` rows with the smallest keys from `low` up, in one pass."""
    gather = partial(sample_batch, seed, size, low=low, finite=finite)
    sample: Sample = source.reduce(gather, merge_samples)
    return sample


def sample_batch(
    seed: int, size: int, batch: Batch, *, low: float = 0.0, finite: bool = False, n_rows: int = 0
) -> Sample:
    """With `finite`, a bad value is refused here, where its row is still known.

    Given the `n_rows` of the whole source, it leaves out the rows that merging would.
    """
    refuse_weights(batch.weights)
    count = batch.X.n_rows
    if batch.groups is None and (low or count >= n_rows):
        rows = splitting.smallest_keys(seed, batch.offset, count, size, low)
        keys = splitting.row_keys(seed, rows + batch.offset)
    else:
        if batch.groups is None:
            keys = row_keys(seed, batch.offset, count)
            rows = np.flatnonzero(keys <= _last_key(seed, n_rows, size))
        else:
            keys = splitting.row_keys(seed, batch.groups)
            rows = np.flatnonzero(keys >= low)
        rows = rows[np.argsort(keys[rows], kind="stable")[:size]]
        keys = keys[rows]
    X = batch.X.rows(rows)
    if not X.is_compact:
        X = X._replace(blocks=np.ascontiguousarray(X.to_numpy(), dtype=np.float64))
    parts = (part for block in X.side_by_side for part in arrays_of(block))
    if finite and not all(np.isfinite(part).all() for part in parts):
        _core.require_finite(batch.X.blocks, "X")
    y = batch.y[rows].reshape(-1).astype(np.float64)
    return Sample(keys, X, y, size)


@lru_cache(maxsize=1)
def _last_key(seed: int, n_rows: int, size: int) -> float:
    return keys_of_ranks(seed, n_rows, [max(size - 1, 0)])[0]


def merge_samples(left: Sample, right: Sample) -> Sample:
    if len(left.keys) == left.limit:
        right = right.below(left.keys[-1])
    keys, y = np.concatenate([left.keys, right.keys]), np.concatenate([left.y, right.y])
    X = left.X.stacked(right.X)
    return Sample(keys, X, y, left.limit).take(np.argsort(keys, kind="stable")[: left.limit])


def refuse_fit_arguments(arguments: dict[str, Any]) -> None:
    """`fit` takes them as keywords: by naming sample_weight it would claim to support it."""
    refuse_weights(arguments.pop("sample_weight", None))
    if arguments:
        raise TypeError(f"fit() got an unexpected keyword argument {min(arguments)!r}")


def refuse_weights(weights: Any) -> None:
    if weights is not None:
        raise ValueError(
            "a certificate cannot use sample_weight: a row of weight 3 is three copies, and "
            "copies are not independent rows. Fit without weights"
        )
