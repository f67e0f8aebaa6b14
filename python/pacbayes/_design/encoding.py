"""The design of typed columns: numbers as they are, and an indicator for each level."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from pacbayes._base.arrays import Columns, FloatArray, as_columns
from pacbayes._base.blocks import Block, Category, is_sparse
from pacbayes._data.columns import (
    BLANK,
    CATEGORY,
    DATE,
    NO_VALUE,
    TIME,
    UNSEEN,
    Column,
    TypedRows,
    check_width,
)
from pacbayes._data.errors import TableError, listed, quoted
from pacbayes._data.frames import FRAME, NeedsParsing, UnparsedText, has_only_numbers, labels_of
from pacbayes._data.sources import Source
from pacbayes._design.design import Design, Term, Terms, spans
from pacbayes._files.memory import typed_rows
from pacbayes._files.options import FormatOptions, Progress
from pacbayes._files.schema import Schema

if TYPE_CHECKING:
    from pacbayes._design.applying import Application


@dataclass(frozen=True)
class Encoding(Schema, Design):
    """The columns of a table that a model uses, and the features that they become.

    A category gives one indicator for each level, in sorted order, so the features depend on
    which levels occur and not on where or how often. If blanks are kept, a column that has some
    ends with their indicator, and is 0 there. A model puts its own value in their place.

    Examples
    --------
    >>> import polars as pl, pacbayes as pb
    >>> flats = pl.DataFrame({"size": [50, 62, 71, 85, 90], "price": [190, 188, 236, 231, 281]})
    >>> flats = flats.with_columns(town=pl.Series(["Ayr", "Ely", "Ayr", "Ely", "Ayr"]))
    >>> encoding = pb.read_table(flats, "price").encoding
    >>> encoding.feature_names, encoding.target_names, encoding.classes
    (['size', 'town=Ayr', 'town=Ely'], ['price'], None)
    >>> encoding.transform(pl.DataFrame({"town": ["Ely"], "size": [70]}))
    array([[70.,  0.,  1.]])
    """

    def __post_init__(self) -> None:
        check_width(self.features)
        # Names are many, and can clash only if a column's own name looks like a feature's.
        names = [column.name for column in self.features]
        if len(set(names)) < len(names) or any("=" in n or "(blank)" in n for n in names):
            names = self.feature_names
        if repeated := [name for name, n in Counter(names).items() if n > 1]:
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
        return replace(self, targets=(), weights=None, weights_decimal="", group_column=None)

    def _index_in(self, other: Encoding) -> list[int]:
        """For each of our features, give its index in another encoding, or -1."""
        index = []
        starts = {term.name: span.start for term, span in spans(other.terms)}
        for mine, theirs in zip(self.features, self._counterparts(other), strict=False):
            start = starts[theirs.name]
            if mine.kind == CATEGORY:
                places = dict(zip(theirs.levels, itertools.count(start)))
                index += [places.get(level, -1) for level in mine.levels]
            else:
                index.append(start)
            index += [start + theirs.width - 1 if theirs.blanks else -1] * mine.blanks
        return index

    def of(self, X: Columns) -> Columns:
        """An intact frame is read by name. Any other rows are features already."""
        return X if X.frame is None else self._read(X.frame)

    def _reads(self, data: Any) -> bool:
        """Whether `data` holds the typed columns, and not the features that they become."""
        if isinstance(data, Columns | Source) or is_sparse(data):
            return False
        if self.of_frame or (labels := labels_of(data)) is None:
            return self.of_frame
        given, own = set(labels), {column.name for column in self.features}
        are_features = not own <= given and given <= set(self.names) and not given <= own
        if own == given == set(self.names) and any(c.kind in (DATE, TIME) for c in self.features):
            are_features = has_only_numbers(data)  # days and hours, as `transform` gives them
        return all(isinstance(label, str) for label in labels) and not are_features

    def _typed(self, data: Any) -> TypedRows:
        """Of a frame by name or, if it or the first rows had no names, by position."""
        labels, width = labels_of(data), len(self.features)
        is_named = labels is not None and all(isinstance(label, str) for label in labels)
        if not self.of_frame or (is_named and self.unnamed_width is None):
            return typed_rows(data, self.features, self.habits.missing)
        if labels is None and not (isinstance(data, np.ndarray) and data.dtype.kind in "OU"):
            data = as_columns(data).to_numpy()
        if data.shape[1:] != (width,):
            raise ValueError(f"X must have {width} columns, as before; got shape {data.shape}")
        return typed_rows(data, self.features, by_name=False)

    def _encode(self, typed: TypedRows) -> Columns:
        """The leading columns as features. A blank that has no indicator stays NaN, or unseen."""
        blocks: list[Block] = []
        for index, column in enumerate(self.features):
            if column.kind == CATEGORY:
                blank = UNSEEN if self.keeps_blanks else BLANK
                codes = typed.codes(
                    index, column.levels, len(column.levels) if column.blanks else blank
                )
                blocks += [Category(codes, column.width)] * bool(column.width)
            elif column.blanks:
                blanks = np.isnan(values := typed.values[index])
                blocks += [np.where(blanks, 0, values), blanks.astype(np.float32)]
            else:
                blocks.append(typed.values[index])
        return Columns.of(blocks or [np.empty((typed.n_rows, 0))], self.names)

    def _read(self, data: Any, **options: Unpack[FormatOptions]) -> Columns:
        """The features of all rows of files or frames. Unless blanks are kept, one is an error."""
        if not options and (labels_of(data) is not None or isinstance(data, np.ndarray)):
            try:
                typed = self._typed(data)
            except NeedsParsing as error:
                # A file's reader would take numbers for a spreadsheet's dates.
                is_text = isinstance(error, UnparsedText) and not self.unnamed_width
                if labels_of(data) is None or (self.of_frame and not is_text):
                    raise
            else:
                if not self.keeps_blanks and (incomplete := typed.incomplete()).any():
                    row = int(incomplete.argmax())
                    pairs = zip(typed.columns, typed.missing, strict=True)
                    name = next(c.name for c, mask in pairs if mask is not None and mask[row])
                    raise TableError(f"{FRAME}, row {row + 1}, column {quoted(name)}: {NO_VALUE}")
                return self._encode(typed)
        return self.apply(data, **options)._all_rows()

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
        """Return the features of all rows of files or data frames.

        A missing cell is an error, unless blanks are kept: it is then NaN if it has no indicator.
        """
        return self._read(files, **options).to_numpy().astype(np.float64, copy=False)
