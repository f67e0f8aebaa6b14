"""A sample of bounded size, which costs a pass next to nothing and needs no row's position."""

import zlib
from collections.abc import Callable, Iterator
from functools import partial, reduce
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from pacbayes._base.arrays import Columns, FloatArray
from pacbayes._base.blocks import Category, SparseRows, width_of
from pacbayes._data.sources import ArraySource, Batch, Source
from pacbayes._design.recoding import narrowed, recoded
from pacbayes._design.table_design import TableDesign

Result = TypeVar("Result")

# A pass that only sums its rows is so quick that a larger sample would show in its time.
ROWS_BESIDE_SUMS, MOST_ROWS = 2_000, 10_000
_FEWEST_ROWS, _MOST_VALUES = 200, 2**18
_MOST_TARGETS_SEARCHED = 2**17
_JITTER = np.random.RandomState(0).random_sample(MOST_ROWS)


class Sample(NamedTuple):
    """All of `n_rows` rows, or at most `limit` of them, each as likely as any other."""

    parts: tuple[Batch, ...]  # in order, each under its own design
    keys: tuple[FloatArray, ...]  # uniform; the rows with the least stay. A merge draws them
    n_rows: int
    limit: int
    least_target: float

    @classmethod
    def of(cls, batch: Batch, most: int = MOST_ROWS, *, in_a_pass: bool = True) -> Self:
        """A copy of one row from each of equal stretches."""
        n, limit = batch.X.n_rows, min(max(_MOST_VALUES // _width(batch.X), _FEWEST_ROWS), most)
        rows = np.arange(min(n, limit) + 1) * n // max(min(n, limit), 1)
        rows = rows[:-1] + (_JITTER[: len(rows) - 1] * (rows[1:] - rows[:-1])).astype(np.intp)
        part = _rows(batch, rows)
        searched = batch.y if in_a_pass or n <= _MOST_TARGETS_SEARCHED else part.y
        return cls((part,), (), n, limit, float(searched.min(initial=np.inf)))

    @classmethod
    def of_source(cls, source: Source, most: int = MOST_ROWS) -> "Sample":
        """Of rows in memory at once, and of others in one more pass."""
        if isinstance(source, ArraySource):
            return cls.of(source.batch, most, in_a_pass=False)
        sample: Sample = source.reduce(partial(cls.of, most=most), Sample.merged)
        return sample

    def merged(self, later: "Sample") -> "Sample":
        both = Sample(
            self.parts + later.parts,
            self._keyed() + later._keyed(),
            self.n_rows + later.n_rows,
            min(self.limit, later.limit),
            min(self.least_target, later.least_target),
        )
        return both._thinned() if sum(map(len, both.keys)) > 4 * both.limit else both

    def batch(self, design: TableDesign | None = None) -> Batch:
        """The rows, as the columns of `design` if they came from a table."""
        parts = list(self._thinned().parts)
        if design is not None and parts[0].design is not None:
            for k, part in enumerate(parts):
                X = recoded(part.design.encoding, part.X, design.encoding)
                parts[k] = part._replace(X=design.of(X))
        X, y = reduce(Columns.stacked, (p.X for p in parts)), np.concatenate([p.y for p in parts])
        weights = [part.weights for part in parts if part.weights is not None]
        return parts[0]._replace(X=X, y=y, weights=np.concatenate(weights) if weights else None)

    def _keyed(self) -> tuple[FloatArray, ...]:
        if self.keys:
            return self.keys
        y = self.parts[0].y
        generator = np.random.default_rng([self.n_rows, zlib.crc32(y.tobytes())])
        return ((generator.permutation(len(y)) + generator.random(len(y))) / max(self.n_rows, 1),)

    def _thinned(self) -> "Sample":
        if sum(map(len, self.keys)) <= self.limit:
            return self
        edge = np.partition(np.concatenate(self.keys), self.limit - 1)[self.limit - 1]
        kept = [
            (_rows(part, rows), keys[rows])
            for part, keys in zip(self.parts, self.keys, strict=True)
            if len(rows := np.flatnonzero(keys <= edge))
        ]
        parts, keys = zip(*kept, strict=True)
        return self._replace(parts=parts, keys=keys)


class Sampling(Source):
    """Another source, of which the first pass leaves a `sample`."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self.sample: Sample | None = None

    def batches(self) -> Iterator[Batch]:
        return self._source.batches()

    def reduce(
        self, function: Callable[[Batch], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        return self._beside(self._source.reduce, function, merge)

    def sum(
        self, function: Callable[[Batch], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        return self._beside(self._source.sum, function, merge)

    def _beside(self, run: Any, function: Callable[[Batch], Result], merge: Any) -> Result:
        result: Result
        result, self.sample = run(partial(_with_sample, function), partial(_merge_both, merge))
        return result


def _with_sample(function: Callable[[Batch], Result], batch: Batch) -> tuple[Result, Sample]:
    result, sample = function(batch), Sample.of(batch, ROWS_BESIDE_SUMS)
    if batch.design is not None and batch.X.n_columns > sample.limit and batch.X.is_compact:
        # Each piece of a file has levels of its own, which the sample must not keep alive.
        part = sample.parts[0]
        encoding, X = narrowed(part.design.encoding, part.X)
        sample = sample._replace(parts=(part._replace(X=X, design=TableDesign(encoding)),))
    return result, sample


def _merge_both(merge: Any, left: tuple[Any, Sample], right: tuple[Any, Sample]) -> Any:
    return merge(left[0], right[0]), left[1].merged(right[1])


def _rows(batch: Batch, rows: Any) -> Batch:
    weights = None if batch.weights is None else batch.weights[rows]
    return Batch(batch.X.rows(rows), batch.y[rows], weights, 0, batch.design)


def _width(X: Columns) -> int:
    """The values that a row takes in memory."""
    return 1 + sum(
        len(block.values) // max(len(block), 1)
        if isinstance(block, SparseRows)
        else (1 if isinstance(block, Category) else width_of(block))
        for block in X.side_by_side
    )
