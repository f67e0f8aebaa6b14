"""The mergeable sufficient statistics of linear regression."""

import numbers
import operator
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np

from pacbayes._base import archive
from pacbayes._base.arrays import FloatArray, require_choice, require_same_names, thread_count
from pacbayes._base.errors import locate, warn_of_shares
from pacbayes._base.locks import lock_of
from pacbayes._core.statistics import Sums
from pacbayes._data.columns import CATEGORY
from pacbayes._data.errors import TableError
from pacbayes._data.sources import ArraySource, Batch, Source
from pacbayes._design.design import level_ranges
from pacbayes._design.encoding import Encoding
from pacbayes._design.inputs import INCOMPLETE, advising_on_blanks, as_source
from pacbayes._design.table_design import TableDesign
from pacbayes._tables.wide_rows import WideRows

PRECISIONS = ("auto", "double", "extended")
_MOST_HALVINGS = 500


class Statistics:
    """All that Gaussian linear regression needs from the rows, gathered in one pass.

    Its size depends on the number of columns alone. Statistics of separate rows add with ``+``.
    While an array has no more rows than columns, a copy of it is smaller, and stands in for the
    sums until something needs them. Files and pickles always hold the sums.

    Parameters
    ----------
    precision : {"auto", "double", "extended"}
        "double" rounds each product of two values and "extended" does not, at several times the
        cost. "auto" takes "extended" for small batches, and for those where "double" proves too
        coarse: nearly dependent columns, or a nearly exact fit.
    n_threads : int, optional
        By default the processors that this process may use, or OMP_NUM_THREADS if that is fewer.
        It changes no bit of the result.
    incomplete : {"refuse", "drop", "keep"}
        What to do with a row that has a blank. With "keep", a blank is a level of its category,
        and a numeric column gets an indicator and, in a model, the mean of its other rows. Both
        "drop" and "keep" leave out a row with no target, and warn.

    Examples
    --------
    >>> import pacbayes as pb
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, scaled=False)
    >>> both = pb.Statistics().update(X[:200], y[:200]) + pb.Statistics().update(X[200:], y[200:])
    >>> both.n_samples, both.n_features, both.n_targets, both.feature_names
    (442, 10, 1, None)
    >>> both.copy().decay(0.5).n_samples
    221
    >>> both.save("sums.pacbayes")
    >>> model = pb.BayesianRegressor().fit_statistics(pb.Statistics.load("sums.pacbayes"))
    """

    def __init__(
        self, *, precision: str = "auto", n_threads: int | None = None, incomplete: str = "refuse"
    ) -> None:
        require_choice("incomplete", incomplete, INCOMPLETE)
        require_choice("precision", precision, PRECISIONS)
        self._precision, self._incomplete = precision, incomplete
        self._threads = thread_count(n_threads)
        self._held: Sums | WideRows = Sums()
        self._names: tuple[str, ...] | None = None
        self._design: TableDesign | None = None  # what made the features of a table's columns
        self._flat_target = True  # y had one dimension, and so will the predictions

    @property
    def _sums(self) -> Sums:
        return self._held.sums() if isinstance(self._held, WideRows) else self._held

    @property
    def n_samples(self) -> float:
        """The sum of the weights. It is an int when it is whole, as it is without weights."""
        weight = self._held.weight
        return int(weight) if weight.is_integer() and weight < 2**53 else weight

    @property
    def n_features(self) -> int:
        """The number of columns of X, with an indicator for each level of a category."""
        return self._held.features

    @property
    def n_targets(self) -> int:
        """The number of columns of y."""
        return self._held.targets

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        """The columns' names, if the rows came from a data frame or a table."""
        return self._names

    def update(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Add rows, and return self. If it fails, nothing has changed.

        X is an array, a SciPy sparse matrix, a data frame, a Dask collection, or a table from
        `read_table`, which carries its own y and weights. y may have several columns. A weight of 3
        is the row three times.
        """
        with lock_of(self), advising_on_blanks():
            source = self._source(X, y, sample_weight)
            if type(source) is ArraySource:
                self._add_batch(source.batch, may_wait=True)
            else:
                gather = partial(statistics_of_batch, self._precision, self._threads or None)
                self._add(source.sum(gather, operator.add))
        return self

    def _source(self, X: Any, y: Any, sample_weight: Any) -> Source:
        """More rows, read as the earlier ones were."""
        like = (
            self._design.encoding._of_features if self._design and self._design.is_plain else None
        )
        were_numbers = like is None and self.n_targets > 0 and self._incomplete == "refuse"
        incomplete = None if were_numbers else self._incomplete
        return as_source(X, y, sample_weight, incomplete=incomplete, like=like)

    def decay(self, factor: float) -> Self:
        """Multiply the weight of every row so far by `factor`, from 0 to 1, and return self."""
        if isinstance(factor, bool) or not isinstance(factor, numbers.Real):
            raise ValueError(f"the factor must be from 0 to 1; got {factor!r}")
        with lock_of(self):
            self._held = self._sums.decayed(float(factor))
        return self

    def _followed_by(self, half_life: float, X: Any, y: Any, sample_weight: Any) -> "Statistics":
        """With more rows. One that k rows follow keeps 0.5 ** (k / half_life) of its weight."""
        gather = partial(_faded_batch, half_life, self._precision, self._threads or None)
        source = self._source(X, y, sample_weight)
        added = source.sum(gather, partial(_faded_sum, half_life))
        total, _ = _faded_sum(half_life, (self, 0), added)
        return total

    def _add_batch(self, batch: Batch, *, may_wait: bool = False) -> None:
        X, y, weights = batch.X, batch.y, batch.weights
        require_same_names(self._names, X.names)
        how = self._precision, self._threads
        with locate(X.names):
            rows = WideRows.of(self._held, batch, *how) if may_wait else None
            held = rows or self._sums.updated(X.blocks, y, weights, *how)
        self._accept(held, X.names, y.ndim == 1)
        self._design = self._design or batch.design

    def _add(self, other: "Statistics") -> None:
        mine, ours, theirs = self, self._design_beside(other), other._design_beside(self)
        if ours and theirs and ours.is_plain and theirs.is_plain:
            own, new = ours.encoding._of_features, theirs.encoding._of_features
            joined = own.join(new)
            mine, other = self._widened(own, joined), other._widened(new, joined)
            ours = TableDesign(joined)
        require_same_names(mine._names, other._names)
        with locate(mine._names or other._names):
            is_new = mine.n_features + mine.n_targets == 0
            sums = other._sums if is_new else mine._sums.merged(other._sums)
        self._names, self._design = mine._names, ours or theirs
        self._accept(sums, other._names, other._flat_target)

    def _design_beside(self, other: "Statistics") -> TableDesign | None:
        """Plain numbers count as a design where the other has kept the blanks of such columns."""
        if self._design or not other._design or not self.n_targets:
            return self._design
        encoding = other._design.encoding
        columns = tuple(replace(column, blanks=False) for column in encoding.features)
        names = tuple(column.name for column in columns)
        are_same = self._names == names or (
            self._names is None and encoding.unnamed_width == self.n_features
        )
        is_numeric = all(column.kind != CATEGORY for column in columns)
        return TableDesign(replace(encoding, features=columns)) if are_same and is_numeric else None

    def _widened(self, own: Encoding, joined: Encoding) -> Self:
        """With all the levels of `joined`. Features beyond those of `own` stay last."""
        if own.features == joined.features:
            return self
        extra = range(len(own.names), self.n_features)
        names = (
            (*joined.names, *(self._names or ())[extra.start :])
            if self._names or not extra
            else None
        )
        return self._remap([*joined._index_in(own), *extra], names, level_ranges(joined.terms))

    def _accept(
        self, sums: Sums | WideRows, names: tuple[str, ...] | None, flat_target: bool
    ) -> None:
        if self._held.targets == 0:
            self._flat_target = flat_target
        self._held, self._names = sums, self._names or names

    def __add__(self, other: "Statistics") -> Self:
        if not isinstance(other, Statistics):
            return NotImplemented
        total = self.copy()
        total._add(other)
        return total

    def __radd__(self, other: int) -> Self:
        """Lets the built-in `sum` add statistics."""
        return self.copy() if type(other) is int and other == 0 else NotImplemented

    def __eq__(self, other: object) -> bool:
        """The same columns and the same sums, bit for bit."""
        if not isinstance(other, Statistics):
            return NotImplemented
        same_columns = (self.n_features, self._names) == (other.n_features, other._names)
        return same_columns and np.array_equal(self._sums.values(), other._sums.values())

    def __repr__(self) -> str:
        return (
            f"<Statistics of {self.n_samples:,} rows, {self.n_features} features "
            f"and {self.n_targets} target{'' if self.n_targets == 1 else 's'}>"
        )

    def copy(self) -> Self:
        """A copy that later updates of either leave alone. It takes no time."""
        twin = type(self)(
            precision=self._precision, n_threads=self._threads or None, incomplete=self._incomplete
        )
        twin._accept(self._held, self._names, self._flat_target)
        twin._design = self._design
        return twin

    def _of(self, design: TableDesign) -> Self:
        """A copy that knows the design that gave all its features."""
        twin = self.copy()
        twin._design = design
        return twin

    def _model_design(self, references: bool, fit_intercept: bool) -> TableDesign | None:
        """The design of a model of these rows, which puts a column's mean in its blanks."""
        design = self._design
        if design is None or design.fills is not None:
            return design
        means = self._moments()[0] if design.fillable else np.empty(0)
        fills = {
            column.name: self._sums.mean_of_present(j) if column.blanks else float(means[j])
            for column, j in design.fillable
        }
        return replace(design.with_references(fit_intercept) if references else design, fills=fills)

    def _for_model(self, references: bool, fit_intercept: bool) -> Self:
        design = self._model_design(references, fit_intercept)
        return self if design is None else self._under(design)

    def _under(self, design: TableDesign) -> Self:
        """The statistics of a model's columns, from those of all the features or of these."""
        if self._design is not None and self._design.fills is not None:
            return self
        twin, fills = self.copy(), design.fills or {}
        if self.n_features == len(design.all_names):
            if values := [(j, fills[c.name]) for c, j in design.fillable if c.blanks]:
                twin._held = twin._sums.filled(values)
            if design.references:
                twin = twin._remap(design.used, design.names, level_ranges(design.terms))
        twin._names, twin._design = design.names, replace(design, fills=fills)
        return twin

    def save(self, path: archive.PathLike) -> None:
        """Write a checksummed file. An old file at `path` stays whole until the new one is."""
        archive.write(path, "Statistics", self._to_state())

    @classmethod
    def load(cls, path: archive.PathLike) -> Self:
        """Read what `save` wrote. It runs no code from the file."""

        def build(kind: str, state: archive.State) -> Any:
            if kind != "Statistics":
                raise ValueError(f"it holds a {kind!r}, not Statistics: use pacbayes.load")
            return cls._from_state(state)

        loaded: Self = archive.read(path, build)
        return loaded

    def __reduce__(self) -> tuple[Any, ...]:
        return self._from_state, (self._to_state(),), {"_threads": self._threads}

    def _to_state(self) -> archive.State:
        sums = self._sums
        return {
            "features": sums.features,
            "targets": sums.targets,
            "values": sums.values(),
            "names": self._names,
            "flat_target": self._flat_target,
            "precision": self._precision,
            **({} if self._incomplete == "refuse" else {"incomplete": self._incomplete}),
            **({"design": self._design.to_state()} if self._design else {}),
        }

    @classmethod
    def _from_state(cls, state: archive.State) -> Self:
        sums = Sums(state["features"], state["targets"], state["values"])
        statistics = cls._wrap(sums, state["names"], state["flat_target"], state["precision"])
        statistics._incomplete = state.get("incomplete", "refuse")
        require_choice("incomplete", statistics._incomplete, INCOMPLETE)
        if "design" in state:
            statistics._design = TableDesign.from_state(state["design"])
            if statistics._design.names != statistics._names:
                raise ValueError("the saved design does not give the statistics' columns")
        return statistics

    @classmethod
    def _wrap(
        cls,
        sums: Sums,
        names: Sequence[str] | None = None,
        flat_target: bool = True,
        precision: str = "auto",
    ) -> Self:
        if names is not None:
            if len(names) != sums.features or not all(isinstance(name, str) for name in names):
                raise ValueError(f"there must be {sums.features} column names, all text")
            names = tuple(names)
        statistics = cls(precision=precision)
        statistics._accept(sums, names, bool(flat_target) and sums.targets <= 1)
        return statistics

    def _remap(
        self,
        index: Sequence[int],
        names: Sequence[str] | None = None,
        categories: Sequence[tuple[int, int]] = (),
    ) -> Self:
        """The statistics of other features: each is an old one's position, or -1 for all zeros.

        `categories` gives the first feature and the number of levels of each in the result.
        """
        largest = max(categories, key=lambda category: category[1], default=None)
        targets = range(self.n_features, self.n_features + self.n_targets)
        sums = self._sums.remap([int(column) for column in index], targets, largest)
        return self._wrap(sums, names, self._flat_target, self._precision)

    def _warn_of_shares(self) -> None:
        warn_of_shares(self._held.weight, self._held.rows)

    def _moments(self) -> tuple[FloatArray, FloatArray]:
        """The means and standard deviations of the features, and then of the targets."""
        return self._sums.moments()

    def _target_variance(self) -> float:
        """The mean squared error of the best constant prediction of the last target."""
        return float(self._moments()[1][-1] ** 2)


def statistics_of_batch(precision: str, n_threads: int | None, batch: Batch) -> Statistics:
    statistics = Statistics(precision=precision, n_threads=n_threads)
    statistics._add_batch(batch)
    return statistics


def _faded_batch(
    half_life: float, precision: str, n_threads: int | None, batch: Batch
) -> tuple[Statistics, int]:
    """The statistics, and the number of rows, by which they age those before them."""
    halvings = np.arange(batch.X.n_rows - 1, -1, -1) / half_life
    # A level that only much older rows have would be too small to solve with.
    weights = np.where(halvings <= _MOST_HALVINGS, np.exp2(-halvings), 0)
    if (given := batch.weights) is not None:
        # A bad weight stays as it is, for the core to name.
        sound = np.isfinite(given) & (given >= 0)
        weights = np.multiply(given, weights, out=given.astype(np.float64), where=sound)
    return statistics_of_batch(precision, n_threads, batch._replace(weights=weights)), len(weights)


def _faded_sum(
    half_life: float, earlier: tuple[Statistics, int], later: tuple[Statistics, int]
) -> tuple[Statistics, int]:
    faded = earlier[0].copy().decay(0.5 ** (later[1] / half_life))
    return faded + later[0], earlier[1] + later[1]


def join_statistics(parts: Iterable[tuple[Encoding, Statistics]]) -> tuple[Encoding, Statistics]:
    """Join the statistics of several tables, whose targets must agree too, and their encodings."""
    pairs = list(parts)
    if not pairs:
        raise ValueError("there are no statistics to join")
    joined = pairs[0][0]
    for encoding, _ in pairs[1:]:
        joined = joined.join(encoding)
        targets = joined._counterparts(encoding)[len(joined.features) :]
        if [column.name for column in targets] != encoding.target_names:
            raise TableError("the tables have their targets in different orders")
    first, *others = (statistics._widened(encoding, joined) for encoding, statistics in pairs)
    return joined, sum(others, first)
