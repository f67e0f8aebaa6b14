"""Arrays, frames, tables and files as batches of rows with their targets."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pacbayes._base.arrays import Columns, as_columns, as_floats
from pacbayes._base.blocks import is_sparse
from pacbayes._certify.coding import Coded, coded_with_gaps, column_name, one_a_row
from pacbayes._data.columns import BLANK, CATEGORY, PADDING, Column, Mask, TypedRows
from pacbayes._data.errors import TableError, quoted
from pacbayes._data.frames import NeedsParsing, labels_of, spellings_of
from pacbayes._data.sources import Source, is_dask
from pacbayes._design.encoding import Encoding
from pacbayes._design.features import intact
from pacbayes._design.inputs import as_source
from pacbayes._design.recoding import decoded
from pacbayes._evaluation.subject import Subject
from pacbayes._files.memory import header_of, typed_rows
from pacbayes._files.opening import Inputs
from pacbayes._files.options import Format, Progress
from pacbayes._files.profiling import Samples
from pacbayes._files.reading import Reader
from pacbayes._files.running import in_order

_ROWS_AT_ONCE = 2**16
_OPTIONS = {"y": "target", "sample_weight": "weights", "by": "by", "groups": "groups"}
Values = NDArray[Any] | Coded  # numbers with NaN, or labels with negative codes, for blanks


class Labelled(NamedTuple):
    """Some rows: encoded, or as they were given. `values` are by the name of their argument."""

    X: Any
    values: Mapping[str, Values]
    incomplete: Mask

    def rows(self, which: Any) -> "Labelled":
        X = intact(self.X)
        X = X[which] if not isinstance(X, Columns) else X.rows(which)
        values = {
            role: v._replace(codes=v.codes[which]) if isinstance(v, Coded) else v[which]
            for role, v in self.values.items()
        }
        is_frame = isinstance(X, Columns) and X.frame is not None
        return Labelled(X.frame if is_frame else X, values, self.incomplete[which])


class LabelledRows:
    """`given` has y, sample_weight, by and groups, each as values, a column's name or None.

    A `wished` column is used if the rows have it.
    """

    def __init__(
        self,
        subject: Subject,
        given: Mapping[str, Any],
        wished: Mapping[str, str | None],
        options: Any,
        progress: Progress | None,
    ) -> None:
        self._subject, self._options, self._progress = subject, options, progress
        Format.checked(options)  # so that a misspelled argument is named, whatever the rows are
        self._given = {role: value for role, value in given.items() if value is not None}
        self._wished = {role: name for role, name in wished.items() if name}
        self._encoding = subject.design.encoding._of_features if subject.design else None
        self.names = {role: column_name(value) for role, value in self._given.items()}
        self.notes: list[str] = []
        self.n_dropped = 0  # by a table, before they came here

    def of(self, X: Any) -> Iterator[Labelled]:
        for whole in self._pieces(X):
            for start in range(0, len(whole.incomplete), _ROWS_AT_ONCE):
                rows = whole.rows(slice(start, start + _ROWS_AT_ONCE))
                is_raw = not isinstance(rows.X, Columns) and not is_sparse(rows.X)
                if is_raw and self._encoding is None and self._subject.refuses_blanks:
                    rows = rows._replace(incomplete=_with_blanks(as_columns(rows.X)))
                yield rows

    def _pieces(self, X: Any) -> Iterator[Labelled]:
        if isinstance(X, Source) or is_dask(X):
            return self._of_source(X)
        by_name = all(isinstance(value, str | int) for value in self._given.values())
        if _are_files(X) or self._options:
            if not by_name:
                raise ValueError("with files, give y, `by` and `groups` as the names of columns")
            return self._of_files(X)
        try:
            return iter([self._in_memory(X)])
        except NeedsParsing:
            if not by_name:
                raise
        return self._of_files(X)

    def _resolve(self, header: Any) -> dict[str, str]:
        """The names of the columns that were asked for, as the rows spell them."""
        wanted: dict[str, Any]
        wanted = {r: name for r, name in self._wished.items() if header.find(name) is not None}
        wanted |= {r: name for r, name in self._given.items() if isinstance(name, str | int)}
        wanted = {r: n for r, n in wanted.items() if self._given.get(r, n) is n}
        if "y" not in self._given:
            if self._subject.target is None:
                raise ValueError("the model does not know its target: give y, or name the `target`")
            wanted["y"] = self._subject.target.name
        names = {r: header.names[header.position(name, _OPTIONS[r])] for r, name in wanted.items()}
        self.names |= names
        return names

    def _is_label(self, role: str) -> bool:
        return role in ("by", "groups") or (role == "y" and self._subject.labels is not None)

    def _column(self, role: str, name: str) -> Column:
        """The target is read as it was in the fit."""
        known = self._subject.target if role == "y" else None
        if known and (known.kind == CATEGORY) == self._is_label(role):
            return replace(known, name=name)
        return Column(name, CATEGORY) if self._is_label(role) else Column(name)

    def _encoded(self, typed: TypedRows, values: Mapping[str, Values]) -> Labelled:
        assert self._encoding is not None
        incomplete = typed.incomplete(len(typed.columns) * self._encoding.keeps_blanks)
        return Labelled(self._encoding._encode(typed), values, incomplete)

    def _in_memory(self, X: Any) -> Labelled:
        labels, given = labels_of(X), dict(self._given)
        if labels is None:
            X = X.tocsr() if is_sparse(X) else X if isinstance(X, np.ndarray) else np.asarray(X)
            if "y" not in given or any(isinstance(value, str) for value in given.values()):
                raise ValueError("X has no named columns, so y and the others must be values")
            if X.ndim == 0:
                raise TypeError("X must be an array, a data frame, a table or the path of a file")
        names = {} if labels is None else self._resolve(header_of(X))
        for role, name in names.items():
            known = self._subject.target if role == "y" else None
            if self._is_label(role) and not (known and known.kind == CATEGORY):
                given[role] = X[labels[header_of(X).names.index(name)]]  # type: ignore[index]
            else:
                missing = self._encoding.habits.missing if self._encoding else ()
                given[role] = _of_typed(typed_rows(X, [self._column(role, name)], missing), 0)
        values = {role: self._values(role, each, X.shape[0]) for role, each in given.items()}
        if self._encoding and self._encoding._reads(X):
            return self._encoded(self._encoding._typed(X), values)
        if labels is not None:
            own = getattr(self._subject.fitted, "feature_names_in_", None)
            used = [x for x in labels if x not in names.values()] if own is None else list(own)
            if used != labels and set(used) <= set(labels):
                X = X[used] if hasattr(X, "iloc") else X.select(used)
        return Labelled(X, values, np.zeros(X.shape[0], bool))

    def _values(self, role: str, given: Any, n_rows: int) -> Values:
        values: Values
        if self._is_label(role):
            values = given if isinstance(given, Coded) else coded_with_gaps(given, role)
        else:
            values = one_a_row(as_floats(given, role), role)
        if (size := len(values.codes if isinstance(values, Coded) else values)) != n_rows:
            raise ValueError(f"{role} must have {n_rows} rows, as X has; got {size}")
        return values

    def _of_files(self, files: Any) -> Iterator[Labelled]:
        if self._encoding is None:
            own = getattr(self._subject.fitted, "feature_names_in_", None)
            if own is None or not self._subject.is_ours:
                raise ValueError("this model cannot read files: give it an array or a data frame")
            self._encoding = Encoding.of_numbers(own, ())
        features = self._encoding.features
        form = Format.checked(self._options).following(self._encoding.habits)
        inputs = Inputs(files, form, [column.name for column in features])
        names = self._resolve(inputs.first.header)
        # The text of any column can be kept, even that of a feature or the target.
        parsed: list[str] = [role for role in ("y", "sample_weight") if role in names]
        kept = {role: name for role, name in names.items() if role not in parsed}
        columns = (*features, *(self._column(role, names[role]) for role in parsed))
        schema = replace(self._encoding, features=columns)
        reader = Reader(
            inputs, Samples(inputs.first, form), schema, self._progress, [*kept.values()]
        )
        for typed in in_order(partial(parser, piece) for parser, piece in reader.pieces()):
            reader.note(typed.notes)
            values = {role: _of_typed(typed, j) for j, role in enumerate(parsed, len(features))}
            values |= {role: _of_text(typed.kept[name]) for role, name in kept.items()}
            own = slice(len(features))
            yield self._encoded(
                TypedRows(typed.columns[own], typed.values[own], typed.n_rows), values
            )
        self.notes = list(reader.notes)

    def _of_source(self, X: Any) -> Iterator[Labelled]:
        given = dict(self._given)
        y, weights, by = (given.pop(role, None) for role in ("y", "sample_weight", "by"))
        if given or not isinstance(by, str | None):
            raise ValueError("a table has its own `groups`, and `by` must name one of its columns")
        source = as_source(
            X, y, weights, labels=True, incomplete="keep" if self._encoding and is_dask(X) else None
        )
        self.names["by"] = by
        for batch in source.batches():
            own = batch.design.encoding if batch.design else None
            values: dict[str, Values] = {"y": self._of_codes(source, batch.y)}
            if batch.weights is not None:
                values["sample_weight"] = batch.weights
            if batch.groups is not None:
                values["groups"] = coded_with_gaps(batch.groups, "groups")
            if by is not None:
                values["by"] = _column_of(own, batch.X, by)
            if own and own.targets:
                self.names["y"] = own.target_names[0]
            if own and self._encoding:
                yield self._encoded(decoded(own, batch.X, self._encoding), values)
            else:
                yield Labelled(batch.X, values, np.zeros(len(batch.y), bool))
        self.n_dropped = getattr(source, "rows_dropped", 0)
        self.notes = getattr(source, "notes", [])

    def _of_codes(self, source: Source, y: NDArray[Any]) -> Values:
        if (classes := source.classes) is None:
            return self._values("y", y, len(y))
        if (labels := self._subject.labels) is None:
            raise TableError("the `target` holds text, but the model predicts numbers")
        are_codes = labels.labels[: labels.n_known] == list(range(len(classes)))
        return Coded(y.astype(np.intp), range(len(classes)) if are_codes else classes)


def _are_files(X: Any) -> bool:
    first = X[0] if isinstance(X, list | tuple) and X else X
    is_list_of_frames = first is not X and labels_of(first) is not None
    return isinstance(first, str | os.PathLike) or hasattr(type(first), "read") or is_list_of_frames


def _with_blanks(X: Columns) -> Mask:
    blanks = (np.isnan(np.asarray(block)).reshape(X.n_rows, -1) for block in X.side_by_side)
    return np.asarray(np.any([each.any(axis=1) for each in blanks], axis=0))


def _of_typed(typed: TypedRows, j: int) -> Values:
    column, values = typed.columns[j], typed.values[j]
    return Coded(values, column.levels) if column.kind == CATEGORY else values


def _of_text(cells: Any) -> Coded:
    codes, levels = spellings_of(cells.str.strip_chars(PADDING).replace("", None))
    return Coded(codes.clip(BLANK), levels)


def _column_of(encoding: Encoding | None, X: Columns, name: str) -> Coded:
    wanted = [column for column in encoding.features if column.name == name] if encoding else []
    if encoding is None or not wanted:
        raise TableError(f"the table has no column {quoted(name)} for `by`: pass its files instead")
    values = _of_typed(decoded(encoding, X, Encoding((wanted[0],))), 0)
    return values if isinstance(values, Coded) else coded_with_gaps(values, "by")
