"""Splits rows at random by a seeded hash of their position.

Every position gets a uniform key, and a part is an interval of keys. However a file is sorted, its
rows in key order are independent. Its own order can tell about rows in other parts, so anything
that is sensitive to order must be given rows in key order.
"""

import numbers
import operator
import secrets
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pacbayes._arrays import FloatArray
from pacbayes._core import splitting
from pacbayes._sources import ArraySource, Batch, RowSource

_SAMPLE_VALUES = 4_000_000
_SAMPLE_ROWS = 20_000


class Sample(NamedTuple):
    """The rows with the smallest keys, in key order, out of `n_samples`."""

    keys: FloatArray
    X: FloatArray
    y: NDArray[Any]
    n_samples: int
    positions: NDArray[np.int64]

    def below(self, high: float) -> "Sample":
        """Those of the rows that are in the part [0, high)."""
        return self.take(slice(int(np.searchsorted(self.keys, high))))

    def take(self, which: slice | NDArray[Any]) -> "Sample":
        return Sample(
            self.keys[which], self.X[which], self.y[which], self.n_samples, self.positions[which]
        )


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


def mixed_seed(seed: int, source: RowSource, threads: int) -> int:
    """The seed of the keys: the user's, mixed with a digest of the rows, which costs a pass.

    A fixed seed alone would give the same positions to every sample. In a sorted file the
    positions tell the targets, so one unlucky split would make all its certificates false.
    """
    return seed ^ digest(source, threads)


def digest(source: RowSource, threads: int) -> int:
    """A hash of the values in their order, however they are stored and cut into batches."""
    total: int = source.reduce(partial(_digest_batch, threads), operator.add)
    return total % 2**64


def _digest_batch(threads: int, batch: Batch) -> int:
    return splitting.digest_rows(batch.X.blocks, batch.y, batch.offset, threads)


def row_keys(seed: int, offset: int, count: int) -> FloatArray:
    return splitting.row_keys(seed, np.arange(offset, offset + count))


def rows_between(seed: int, offset: int, count: int, low: float, high: float) -> NDArray[np.int64]:
    """The rows of a batch whose keys are in [low, high), in the batch's order."""
    return splitting.rows_between(seed, offset, count, low, high)


def sample_size(n_features: int) -> int:
    """As many rows as are worth holding in memory."""
    return max(min(_SAMPLE_VALUES // max(n_features, 1), _SAMPLE_ROWS), 500)


def sample_rows(source: RowSource, seed: int, size: int) -> Sample:
    """Gather the `size` rows with the smallest keys, in one pass."""
    sample: Sample = source.reduce(partial(sample_batch, seed, size), partial(merge_samples, size))
    return sample


def sample_batch(seed: int, size: int, batch: Batch) -> Sample:
    refuse_weights(batch.weights)
    rows = splitting.smallest_keys(seed, batch.offset, batch.X.n_rows, size)
    X = np.ascontiguousarray(batch.X.rows(rows).to_numpy(), dtype=np.float64)
    y = batch.y[rows].astype(np.float64) if batch.y.dtype.kind == "f" else batch.y[rows]
    positions = rows + batch.offset
    return Sample(splitting.row_keys(seed, positions), X, y, batch.X.n_rows, positions)


def merge_samples(size: int, left: Sample, right: Sample) -> Sample:
    n_samples = left.n_samples + right.n_samples
    if len(left.keys) == size:
        right = right.below(left.keys[-1])
    joined = Sample(
        np.concatenate([left.keys, right.keys]),
        np.concatenate([left.X, right.X]),
        np.concatenate([left.y, right.y]),
        n_samples,
        np.concatenate([left.positions, right.positions]),
    )
    return joined.take(np.argsort(joined.keys, kind="stable")[:size])


def count_rows(source: RowSource) -> int:
    """The number of rows, which costs a pass unless the source knows it."""
    if isinstance(source, ArraySource):
        return source.batch.X.n_rows
    known = getattr(source, "n_rows", None)
    return source.reduce(_batch_size, operator.add) if known is None else int(known)


def _batch_size(batch: Batch) -> int:
    return batch.X.n_rows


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
