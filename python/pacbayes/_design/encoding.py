"""The design of typed columns: numbers as they are, and an indicator for each level."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Unpack

import numpy as np

from pacbayes._base.arrays import Columns, FloatArray, as_columns
from pacbayes._data.columns import CATEGORY, Column, Mask, TypedRows, check_width
from pacbayes._data.errors import TableError, listed
from pacbayes._design.design import Design, Term, Terms, spans
from pacbayes._files.options import FormatOptions, Progress
from pacbayes._files.schema import Schema

if TYPE_CHECKING:
    from pacbayes._design.applying import Application

# Rows with many levels are encoded in slices, so that their indicators stay this small.
_BATCH_CELLS = 2 << 20


@dataclass(frozen=True)
class Encoding(Schema, Design):
    """The columns of a table that a model uses, and the features that they become.

    A category gives one indicator for each level, in sorted order, so the features depend on
    which levels occur and not on where or how often.
    """

    def __post_init__(self) -> None:
        check_width(len(self.feature_names), self.features)
        if repeated := [name for name, n in Counter(self.feature_names).items() if n > 1]:
            raise TableError(f"two features would be called {listed(repeated)}. Rename a column")

    @classmethod
    def of_numbers(cls, names: Iterable[str], target_names: Iterable[str] = ("y",)) -> Encoding:
        """Describe a table whose columns are all numbers."""
        return cls(tuple(map(Column, names)), tuple(map(Column, target_names)))

    @cached_property
    def terms(self) -> Terms:
        return tuple(
            Term(column.name, tuple(column.feature_names), column.kind == CATEGORY)
            for column in self.features
        )

    @property
    def feature_names(self) -> list[str]:
        """The names of the columns of X, such as "size" and "region=North"."""
        return list(self.names)

    @property
    def groups(self) -> dict[str, list[int]]:
        """The features that each column became."""
        return {term.name: list(span) for term, span in spans(self.terms)}

    @property
    def independent_features(self) -> list[int]:
        """All features but each category's first level, which an intercept makes redundant."""
        return [index for term, span in spans(self.terms) for index in span[term.is_category :]]

    @cached_property
    def _of_features(self) -> Encoding:
        """Without the targets and weights, whose names may differ between rows that are added."""
        return replace(self, targets=(), weights=None, weights_decimal="")

    def _index_in(self, other: Encoding) -> list[int]:
        """For each of our features, give its index in another encoding, or -1."""
        index = []
        groups = other.groups
        for mine, theirs in zip(self.features, self._counterparts(other), strict=False):
            if mine.kind == CATEGORY:
                places = dict(zip(theirs.levels, groups[theirs.name], strict=True))
                index += [places.get(level, -1) for level in mine.levels]
            else:
                index += groups[theirs.name]
        return index

    def of(self, X: Columns) -> Columns:
        """An intact frame is read by name. Any other rows are features already."""
        return X if X.frame is None else as_columns(self.transform(X.frame))

    def _encode(self, typed: TypedRows) -> Iterator[tuple[slice, Columns, Mask]]:
        """Slices of the rows, their features, and which have a level that the encoding lacks."""
        step = max(1, _BATCH_CELLS // max(1, len(self.names)))
        for start in range(0, typed.n_rows, step):
            n_rows = min(step, typed.n_rows - start)
            rows, unseen = slice(start, start + n_rows), np.zeros(n_rows, bool)
            parts: list[FloatArray] = []
            for index, column in enumerate(self.features):
                if column.kind == CATEGORY:
                    codes = typed.codes(index, column.levels, rows)
                    known = np.flatnonzero(codes >= 0)
                    indicators = np.zeros((len(column.levels), n_rows))
                    indicators[codes[known], known] = 1.0
                    parts.extend(indicators)
                    unseen |= codes == -2
                else:
                    parts.append(typed.values[index][rows])
            blocks = tuple(parts) or np.empty((n_rows, 0))
            yield rows, Columns(blocks, n_rows, len(parts), self.names), unseen

    def apply(
        self,
        files: object,
        *,
        keep: str | Iterable[str | int] = (),
        progress: Progress | None = None,
        **options: Unpack[FormatOptions],
    ) -> Application:
        """Encode new files batch by batch, by column name, with one row for each of theirs."""
        from pacbayes._design.applying import Application

        return Application(self, self._encode, files, keep, progress, options)

    def transform(self, files: object, **options: Unpack[FormatOptions]) -> FloatArray:
        """Return the features of all rows of files or data frames. A missing cell is an error."""
        return self.apply(files, **options).complete_rows()
