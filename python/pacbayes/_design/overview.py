"""All that an additive design is learnt from, gathered in one pass."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pacbayes._base.arrays import Columns, FloatArray
from pacbayes._base.errors import LocatedError
from pacbayes._data.sources import Batch, Source
from pacbayes._data.splitting import Sample, merge_samples, sample_batch
from pacbayes._design.variables import Variables

_SAMPLE_ROWS = 50_000
_SAMPLE_VALUES = 4_000_000


class Counts(NamedTuple):
    """The distinct combinations of some variables' values, in order, and the weight of each."""

    values: list[FloatArray]
    weights: FloatArray


class Overview(NamedTuple):
    """A sample chosen by hash, and what all rows say of levels and blanks."""

    sample: Sample  # X has the variables, and then the weights
    counts: dict[tuple[int, ...], Counts]
    blanks: NDArray[np.bool_]  # for each variable, whether it has any
    n_rows: int
    weight: float

    def rows(self) -> tuple[list[FloatArray], FloatArray, FloatArray]:
        """The variables, the response and the weights of the sample's rows that have weight."""
        sample, table = self.sample, self.sample.X.to_numpy()
        if not table[:, -1].all():
            sample = sample.take(table[:, -1] > 0)
        *values, weights = np.ascontiguousarray(sample.X.to_numpy().T)
        return values, sample.y, weights


def take_overview(
    cells: Source, variables: Variables, factors: Sequence[tuple[int, ...]], seed: int
) -> Overview:
    """`factors` are the variables, alone or together, whose levels are to be counted."""
    size = max(min(_SAMPLE_ROWS, _SAMPLE_VALUES // max(len(variables.names), 1)), 1000)
    overview: Overview = cells.reduce(partial(_overview, variables, factors, seed, size), _merge)
    return overview


def _overview(
    variables: Variables, factors: Sequence[tuple[int, ...]], seed: int, size: int, batch: Batch
) -> Overview:
    values, n_rows = variables.of(batch.X), batch.X.n_rows
    variables.offset(values)
    weights = np.ones(n_rows) if batch.weights is None else batch.weights.astype(np.float64)
    if (wrong := ~((weights >= 0) & (weights < np.inf))).any():
        problem = "a weight must be finite and not negative"
        raise LocatedError(problem, "sample_weight", int(wrong.argmax()), [])
    X = Columns((*values, weights), n_rows, len(values) + 1)
    sample = sample_batch(seed, size, Batch(X, variables.response(batch), offset=batch.offset))
    if not weights.all():
        values, weights = [x[weights > 0] for x in values], weights[weights > 0]
    counts = {factor: _count([values[j] for j in factor], weights) for factor in factors}
    blanks = np.array([np.isnan(x).any() for x in values], bool)
    return Overview(sample, counts, blanks, n_rows, float(weights.sum()))


def _merge(left: Overview, right: Overview) -> Overview:
    counts = {}
    for factor, ours in left.counts.items():
        theirs = right.counts[factor]
        values = [np.concatenate(both) for both in zip(ours.values, theirs.values, strict=True)]
        counts[factor] = _count(values, np.concatenate([ours.weights, theirs.weights]))
    return Overview(
        merge_samples(left.sample, right.sample),
        counts,
        left.blanks | right.blanks,
        left.n_rows + right.n_rows,
        left.weight + right.weight,
    )


def _count(values: list[FloatArray], weights: FloatArray) -> Counts:
    distinct, keys = _numbered(values[0])
    found = [distinct]
    for x in values[1:]:
        distinct, codes = _numbered(x)
        pairs, keys = np.unique_inverse(keys * len(distinct) + codes)
        earlier, latest = np.divmod(pairs, max(len(distinct), 1))
        found = [*(each[earlier] for each in found), distinct[latest]]
    totals = np.bincount(keys, weights, len(found[0])).astype(np.float64, copy=False)
    return Counts([each[totals > 0] for each in found], totals[totals > 0])


def _numbered(x: FloatArray) -> tuple[FloatArray, NDArray[np.intp]]:
    """Increasing values that include all of x, and each row's position among them."""
    if len(x) and x.min() >= 0 and x.max() < len(x):
        codes = x.astype(np.intp)
        if np.array_equal(codes, x):  # codes need no sort
            return np.arange(codes.max() + 1.0), codes
    return np.unique(x, return_inverse=True)
