"""A sample of bounded size, which costs a pass next to nothing and needs no row's position."""

import math
import zlib
from collections.abc import Callable, Iterator
from functools import partial, reduce
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from pacbayes._base.arrays import Columns, FloatArray
from pacbayes._base.blocks import Category, SparseRows, width_of
from pacbayes._data.sources import ArraySource, Batch, MappedSource, Source
from pacbayes._design.recoding import narrowed, recoded
from pacbayes._design.table_design import TableDesign

Result = TypeVar("Result")

# A pass that only sums its rows is so quick that a larger sample would show in its time.
ROWS_BESIDE_SUMS, MOST_ROWS = 2_000, 10_000
_FEWEST_ROWS, _MOST_VALUES = 200, 2**18
_MANY_ROWS, _RUN = 2**18, 8
_JITTER = np.random.RandomState(0).random_sample(MOST_ROWS)


class Sample(NamedTuple):
    """All of `n_rows` rows, or at most `limit` of them, each as likely as any other."""

    parts: tuple[Batch, ...]  # in order, each under its own design
    keys: tuple[FloatArray, ...]  # uniform; the rows with the least stay. A merge draws them
    n_rows: int
    limit: int
    least_target: float  # of all the rows, or inf if only the sample's are known

    @classmethod
    def of(cls, batch: Batch, most: int = MOST_ROWS) -> Self:
        n, limit = batch.X.n_rows, _limit(batch.X, most)
        part = _rows(batch, _spread_out(n, limit))
        return cls((part,), (), n, limit, float(batch.y.min(initial=np.inf)))

    @classmethod
    def of_many(cls, batch: Batch, most: int) -> Self:
        """Of arrays, whose fit takes milliseconds: few jumps through memory, and no search."""
        X, limit = batch.X, _limit(batch.X, most)
        n_runs = limit // _RUN
        step = X.n_rows // n_runs
        while math.gcd(step, 2 * 3 * 5 * 7 * 13) > 1:  # out of time with weeks, months and the like
            step -= 1

        def runs(values: Any) -> Any:
            rest = values.shape[1:]
            stretches = values[: n_runs * step].reshape(n_runs, step, *rest)
            return stretches[:, step // 2 :][:, :_RUN].copy().reshape(n_runs * _RUN, *rest)

        weights = None if batch.weights is None else runs(batch.weights)
        blocks = tuple(map(runs, X.blocks)) if isinstance(X.blocks, tuple) else runs(X.blocks)
        X = X._replace(blocks=blocks, n_rows=n_runs * _RUN)
        part = Batch(X, runs(batch.y), weights, 0, batch.design)
        return cls((part,), (), batch.X.n_rows, limit, math.inf)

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


def sampled(source: Source, most: int = MOST_ROWS) -> tuple[Source, Callable[[], Sample | None]]:
    """The same rows, and what gives a sample of them once they have been read. It takes no pass."""
    if not isinstance(source, ArraySource):
        sampling = _Sampling(source, most)
        return sampling, lambda: sampling.sample
    is_large = source.batch.X.n_rows > _MANY_ROWS and not source.batch.X.is_compact
    return source, partial(Sample.of_many if is_large else Sample.of, source.batch, most)


class _Sampling(MappedSource):
    def __init__(self, source: Source, most: int) -> None:
        self._source, self._most, self.dropped = source, most, source.dropped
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
        if self.sample is None:
            both = partial(_with_sample, self._most, function), partial(_merge_both, merge)
            result, self.sample = run(*both)
        else:
            result = run(function, merge)
        return result


def _with_sample(most: int, function: Callable[[Batch], Result], batch: Batch) -> Any:
    result, sample = function(batch), Sample.of(batch, most)
    if batch.design is not None and batch.X.n_columns > sample.limit and batch.X.is_compact:
        # Each piece of a file has levels of its own, which the sample must not keep alive.
        part = sample.parts[0]
        encoding, X = narrowed(part.design.encoding, part.X)
        sample = sample._replace(parts=(part._replace(X=X, design=TableDesign(encoding)),))
    return result, sample


def _merge_both(merge: Any, left: tuple[Any, Sample], right: tuple[Any, Sample]) -> Any:
    return merge(left[0], right[0]), left[1].merged(right[1])


def _spread_out(n: int, most: int) -> NDArray[np.intp]:
    """All of n places, or one from each of `most` equal stretches."""
    if n <= most:
        return np.arange(n)
    edges = np.arange(0, n * most + 1, n) // most
    return edges[:-1] + (_JITTER[:most] * (edges[1:] - edges[:-1])).astype(np.intp)


def _rows(batch: Batch, rows: Any) -> Batch:
    weights = None if batch.weights is None else batch.weights[rows]
    return Batch(batch.X.rows(rows), batch.y[rows], weights, 0, batch.design)


def _limit(X: Columns, most: int) -> int:
    width = 1
    for block in X.side_by_side:
        if isinstance(block, SparseRows):
            width += len(block.values) // max(len(block), 1)
        else:
            width += 1 if isinstance(block, Category) else width_of(block)
    return min(max(_MOST_VALUES // width, _FEWEST_ROWS), most)
