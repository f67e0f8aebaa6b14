"""The arguments of `fit` as a source. A frame's columns are encoded as a file's are."""

import itertools
import re
from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import ContextDecorator
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from pacbayes._base.arrays import Columns, as_columns, as_targets, as_weights, require_choice
from pacbayes._base.blocks import is_sparse
from pacbayes._base.errors import LocatedError, warn
from pacbayes._data.columns import CATEGORY, KEEP_THEM, FreeTextError, Mask
from pacbayes._data.dask import DaskSource
from pacbayes._data.errors import TableError, TableWarning, quoted
from pacbayes._data.frames import column_at, has_only_numbers, labels_of
from pacbayes._data.levels import are_bands
from pacbayes._data.sources import ArraySource, Batch, MappedSource, Source, is_dask
from pacbayes._design.encoding import Encoding
from pacbayes._design.table_design import TableDesign

Result = TypeVar("Result")
# Digits and marks alone, or with a year. "2BR" and "10 km" are likely meant as labels.
_LIKE_A_VALUE = re.compile(r"^[\W\d]+$|\b(19|20)\d\d\b")
ONLY_WITH_TARGET = "It covers only rows whose target is not missing."
_ONLY_WITH_GROUP = "It covers only rows whose target and group are not missing."
INCOMPLETE = ("refuse", "drop", "keep")


class EncodedSource(Source):
    """Rows of typed columns. `encoding` adds their levels and blanks to what was `_known`."""

    _known: Encoding

    @property
    @abstractmethod
    def encoding(self) -> Encoding:
        """How the columns became features."""

    @property
    @abstractmethod
    def rows_dropped(self) -> int:
        """The number of rows that were left out for a missing cell."""

    @property
    def design(self) -> TableDesign:
        return TableDesign(self.encoding)

    @property
    def assumptions(self) -> tuple[str, ...]:
        """What a certificate must say about how these rows were chosen."""
        if not self.rows_dropped:
            return ()
        if self._known.keeps_blanks:
            return (_ONLY_WITH_GROUP if self._known.group_column else ONLY_WITH_TARGET,)
        return ("It covers only rows with no missing cell, the target included.",)

    @property
    def group_column(self) -> str | None:
        column = self._known.group_column
        return None if column is None else column.name

    @property
    def learns_columns(self) -> bool:
        """Whether a row can add a feature, by a level or a blank that is new."""
        return self._known.keeps_blanks or any(c.kind == CATEGORY for c in self._known.features)

    @property
    def learnt_columns(self) -> list[int]:
        """The features that exist only because some row has their level, or their blank."""
        given = set(self._known.names)
        return [index for index, name in enumerate(self.encoding.names) if name not in given]

    def _keeping_blanks(self) -> "EncodedSource":
        return self


def as_source(
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    labels: bool = False,
    incomplete: str | None = None,
    like: Encoding | None = None,
) -> Source:
    """With `labels`, y keeps its type.

    With `incomplete`, X may hold more than numbers, and is read as the earlier rows were `like`.
    """
    if incomplete is not None:
        require_choice("incomplete", incomplete, INCOMPLETE)
    if isinstance(X, Source):
        if y is not None or sample_weight is not None:
            raise ValueError("a table carries its own target and weights: pass it alone")
        return X._keeping_blanks() if incomplete == "keep" and isinstance(X, EncodedSource) else X
    if incomplete is not None and _is_typed(X, incomplete, like):
        known = like or _learn_encoding(X)
        if incomplete == "keep" or known.keeps_blanks:
            incomplete, known = "keep", replace(known, keeps_blanks=True)
        if is_dask(X):
            return _EncodedDask(DaskSource(X, y, sample_weight), known, incomplete)
        return _EncodedFrame(known, _encoded(known, incomplete, labels, X, y, sample_weight))
    if is_dask(X):
        return DaskSource(X, y, sample_weight)
    columns = as_columns(X)
    batch = Batch(
        columns, _targets(y, columns.n_rows, labels), as_weights(sample_weight, columns.n_rows)
    )
    if incomplete in ("drop", "keep") and (blank := _blank_targets(batch.y)).any():
        _warn_of_dropped(int(blank.sum()), len(blank), keeps_blanks=True)
        return _WithTargets(batch, blank)
    return ArraySource(batch)


def _is_typed(X: Any, incomplete: str, like: Encoding | None) -> bool:
    """Numbers without blanks need no design, and go to the core as they are."""
    if isinstance(X, Columns) or is_sparse(X):
        return False
    sample = X._meta if is_dask(X) else X
    if like is not None:
        return like._reads(sample)
    return incomplete != "refuse" or not has_only_numbers(sample)


def _learn_encoding(X: Any) -> Encoding:
    """The kinds of the columns. The levels and blanks are left to the rows."""
    if is_dask(X):
        if not hasattr(X, "columns"):  # an array's `_meta` has no columns
            X = np.empty((0, *X.shape[1:]))
        else:
            X = X._meta if has_only_numbers(X._meta) else X.partitions[0].compute()
    if (labels := labels_of(X)) is None:
        X = as_columns(X).to_numpy()
    is_named = labels is not None and all(isinstance(label, str) for label in labels)
    names = labels if labels and is_named else [f"x{j}" for j in range(X.shape[1])]
    columns = []
    for position, name in enumerate(names):
        cells = column_at(X, position)
        try:
            columns.append(cells.learn(str(name)))
        except FreeTextError as error:
            remedy = "Leave it out, or insist by giving it a categorical type"
            raise TableError(f"{error.finding}. {remedy}") from None
        is_spelled = columns[-1].kind == CATEGORY and cells.is_spelled
        if is_spelled and cells.mostly(_LIKE_A_VALUE.search) and not are_bands(cells.spellings):
            warn(
                f"column {quoted(name)} was read as categories, such as "
                f"{quoted(cells.spellings[0])}. If it holds numbers or dates, convert it, or pass "
                "the frame through read_table",
                TableWarning,
            )
    return Encoding(tuple(columns), unnamed_width=None if is_named else len(names), of_frame=True)


def _targets(y: Any, n_rows: int, labels: bool) -> NDArray[Any]:
    targets = np.asarray(y) if labels and y is not None else as_targets(y, n_rows)
    if targets.shape[:1] != (n_rows,):
        raise ValueError(f"y must have {n_rows} rows, as X has; got shape {targets.shape}")
    return targets


def is_blank(label: Any) -> bool:
    """Whether it is None, NaN or pandas' own missing value, which refuses to be compared."""
    return label is None or not isinstance(same := label == label, bool | np.bool_) or not same


def _blank_targets(y: NDArray[Any]) -> Mask:
    blank = np.frompyfunc(is_blank, 1, 1)(y).astype(bool) if y.dtype == object else y != y
    rows: Mask = blank if blank.ndim == 1 else blank.any(axis=tuple(range(1, blank.ndim)))
    return rows


def _without(dropped: Mask, batch: Batch) -> Batch:
    weights = None if batch.weights is None else batch.weights[~dropped]
    return batch._replace(X=batch.X.rows(~dropped), y=batch.y[~dropped], weights=weights)


def _warn_of_dropped(n_dropped: int, n_rows: int, *, keeps_blanks: bool) -> None:
    if n_dropped:
        cause = "whose target is missing" if keeps_blanks else f"for missing cells. {KEEP_THEM}"
        warn(f"dropped {n_dropped:,} of {n_rows:,} rows {cause}", TableWarning)


class _Encoded(NamedTuple):
    batch: Batch
    dropped: Mask | None


def _encoded(
    known: Encoding, incomplete: str, labels: bool, X: Any, y: Any, weights: Any
) -> _Encoded:
    """Rows in memory, under the levels that were known and their own."""
    typed, dropped = known._typed(X), None
    y, weights = _targets(y, typed.n_rows, labels), as_weights(weights, typed.n_rows)
    if incomplete == "refuse":
        # The core finds a NaN as it reads, so only the categories are searched.
        for column, codes in zip(typed.columns, typed.values, strict=True):
            if column.kind == CATEGORY and codes.min(initial=0) < 0:
                raise LocatedError("the value is missing", "X", int(codes.argmin()), [column.name])
    else:
        n_optional = len(typed.columns) if incomplete == "keep" else 0
        dropped = _blank_targets(y) | typed.incomplete(n_optional)
        typed = typed.without(dropped).with_blanks(n_optional)
        if dropped.any():
            y, weights = y[~dropped], None if weights is None else weights[~dropped]
    encoding = known.join(replace(known, features=tuple(typed.columns)))
    return _Encoded(Batch(encoding._encode(typed), y, weights, 0, TableDesign(encoding)), dropped)


class advising_on_blanks(ContextDecorator):
    """Within this context, the refusal of a blank names the option that takes it."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if not isinstance(error, LocatedError):
            return
        problem, array, *place = error.args
        if (
            array in ("X", "y")
            and ("NaN" in problem or "missing" in problem)
            and KEEP_THEM not in problem
        ):
            error.args = (f"{problem}. {KEEP_THEM}", array, *place)


class _WithTargets(ArraySource):
    """The rows in memory that have a target, of more."""

    def __init__(self, batch: Batch, dropped: Mask) -> None:
        self.batch, self.dropped = _without(dropped, batch), dropped

    @property
    def assumptions(self) -> tuple[str, ...]:
        return (ONLY_WITH_TARGET,)


class _EncodedFrame(EncodedSource, ArraySource):
    def __init__(self, known: Encoding, rows: _Encoded) -> None:
        self._known, (self.batch, self.dropped) = known, rows
        n_rows = self.batch.X.n_rows + self.rows_dropped
        _warn_of_dropped(self.rows_dropped, n_rows, keeps_blanks=known.keeps_blanks)

    @property
    def encoding(self) -> Encoding:
        encoding: Encoding = self.batch.design.encoding
        return encoding

    @property
    def rows_dropped(self) -> int:
        return 0 if self.dropped is None else int(np.count_nonzero(self.dropped))


class _Partitions(NamedTuple):
    """The levels of some partitions, and the rows that each has kept, by its first row."""

    encoding: Encoding
    kept: dict[int, int]

    @classmethod
    def of(cls, batch: Batch) -> "_Partitions":
        return cls(batch.design.encoding, {batch.offset: batch.X.n_rows})

    def join(self, other: "_Partitions") -> "_Partitions":
        return _Partitions(self.encoding.join(other.encoding), self.kept | other.kept)


class _EncodedDask(EncodedSource):
    """A first pass finds the levels, unless sums are all that is asked for."""

    def __init__(self, rows: DaskSource, known: Encoding, incomplete: str) -> None:
        self._rows, self._known, self._incomplete = rows, known, incomplete

    def _under(self, encoding: Encoding) -> DaskSource:
        return self._rows.converted_by(partial(_encoded_batch, encoding, self._incomplete))

    @cached_property
    def _survey(self) -> _Partitions:
        found: _Partitions = self._under(self._known).reduce(_Partitions.of, _Partitions.join)
        n_rows, keeps_blanks = self._rows.n_rows, self._known.keeps_blanks
        _warn_of_dropped(n_rows - sum(found.kept.values()), n_rows, keeps_blanks=keeps_blanks)
        return found

    @cached_property
    def _source(self) -> Source:
        encoding, kept = self._survey
        offsets = dict(zip(kept, itertools.accumulate([0, *kept.values()]), strict=False))
        return MappedSource(self._under(encoding), partial(_moved, offsets))

    @property
    def encoding(self) -> Encoding:
        return self._survey.encoding

    @property
    def rows_dropped(self) -> int:
        return self._rows.n_rows - sum(self._survey.kept.values())

    def batches(self) -> Iterator[Batch]:
        return self._source.batches()

    def reduce(
        self, function: Callable[[Batch], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        return self._source.reduce(function, merge)

    def sum(
        self, function: Callable[[Batch], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        if self._incomplete == "refuse":
            return self._under(self._known).sum(function, merge)
        return self.reduce(function, merge)


def _encoded_batch(known: Encoding, incomplete: str, X: Any, y: Any, weights: Any) -> Batch:
    return _encoded(known, incomplete, False, X, y, weights).batch


def _moved(offsets: dict[int, int], batch: Batch) -> Batch:
    """Positions count the rows that are kept, as they do in memory and in files."""
    return batch._replace(offset=offsets[batch.offset])
