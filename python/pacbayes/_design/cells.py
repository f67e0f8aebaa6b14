"""Reads arrays, frames, Dask collections and tables as an additive model's cells."""

import os
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pacbayes._base.archive import State
from pacbayes._base.arrays import Columns, FloatArray, as_columns, as_floats, require_data
from pacbayes._base.blocks import Category, is_sparse
from pacbayes._data.columns import CATEGORY, UNSEEN, Column
from pacbayes._data.errors import TableError, listed, quoted
from pacbayes._data.frames import labels_of
from pacbayes._data.sources import ArraySource, Batch, MappedSource, Source, is_dask
from pacbayes._design.encoding import Encoding
from pacbayes._design.formula import Formula, parse, response_names
from pacbayes._design.inputs import EncodedSource
from pacbayes._design.labels import code_labels, label_source
from pacbayes._design.variables import Variables


@dataclass(frozen=True)
class CellReader:
    """The columns that a model reads, and its formula. See `Variables` for what cells are."""

    encoding: Encoding
    text: str | None = None  # of the formula
    header: tuple[str, ...] = ()  # the names with which it is parsed

    @cached_property
    def variables(self) -> Variables:
        columns = self.encoding.features
        if self.text is not None:
            # In the formula's order, so that a certificate's split does not follow the file's.
            named = {column.name: column for column in columns}
            used = parse(self.text, self.header).columns
            columns = tuple(named[name] for name in used if name in named)
        return Variables(columns, self.text, self.header)

    @property
    def names(self) -> list[str] | None:
        """Of the columns that are read, unless they came without names."""
        return None if self.encoding.unnamed_width else [c.name for c in self.encoding.features]

    @classmethod
    def learn(cls, X: Any, y: Any, weights: Any, text: str | None) -> tuple[Self, Source]:
        """A reader of such rows, and these rows as cells."""
        reader, source = cls.with_source(X, y, weights, text, labels=False)
        return reader, reader.over(source)

    @classmethod
    def learn_classes(
        cls, X: Any, y: Any, weights: Any, text: str | None
    ) -> tuple[Self, Source, NDArray[Any]]:
        """Likewise, with y as places among the classes, which come last."""
        reader, source = cls.with_source(X, y, weights, text, labels=True)
        cells = reader.over(source)
        rows = code_labels(cells, weighted=True, many=True)
        classes = rows.classes
        if source.classes is not None:
            classes = np.array(source.classes)[classes.astype(int)]
        if isinstance(cells, ArraySource):
            return reader, ArraySource(next(rows.source.batches())), classes
        return reader, rows.source, classes

    @classmethod
    def with_source(
        cls, X: Any, y: Any, weights: Any, text: str | None, *, labels: bool
    ) -> tuple[Self, Source]:
        """A reader of such rows, and these rows encoded, for `over`."""
        X, y, header = _arguments(X, y, text)
        if not labels:
            return cls._of(_numeric_source(X, y, weights, None), text, header)
        if text and (response := parse(text, header).response) and response.column is None:
            raise ValueError(f"the classes must be a column as it stands, not {response.label}")
        return cls._of(label_source(X, y, weights, incomplete="keep"), text, header)

    @classmethod
    def _of(cls, source: Source, text: str | None, header: tuple[str, ...]) -> tuple[Self, Source]:
        if not isinstance(source, EncodedSource):
            raise TypeError("X must be an array, a frame, a Dask collection or a table")
        encoding = source.encoding
        if text is None:
            require_data(1, len(encoding.features))
        used = None if text is None or encoding.unnamed_width else parse(text, header).columns
        # New rows may have blanks in any column: a number's stay NaN, and a category's get a code.
        features = tuple(
            replace(column, blanks=column.kind == CATEGORY)
            for column in encoding.features
            if used is None or column.name in used
        )
        reader = cls(replace(encoding, features=features, keeps_blanks=True), text, header)
        return reader, source

    def source(self, X: Any, y: Any, weights: Any, model: str) -> Source:
        """More rows to fit."""
        self._require_width(X, model)
        if self.variables.formula and not isinstance(X, Source) and y is None:
            y = _response(X, self.variables.formula)
        return self.over(_numeric_source(X, y, weights, self.encoding._of_features))

    def over(self, source: Source) -> Source:
        """The cells of an encoded source's rows."""
        change = partial(_cells_of_batch, self.variables.columns)
        if isinstance(source, ArraySource):
            return ArraySource(change(source.batch))
        return MappedSource(source, change)

    def cells(self, X: Any, model: str) -> Columns:
        """Of new rows: frames and files by name, arrays by position, or encoded already."""
        if isinstance(X, Columns) and X.names == self.encoding.names:
            return cells_of(self.encoding, X, self.variables.columns)
        self._require_width(X, model)
        if is_dask(X) or isinstance(X, Source):
            raise TypeError("rows to predict must be in memory or in files: use map_partitions")
        if self.encoding.of_frame and labels_of(X) is None and not _needs_typing(X):
            X = as_columns(X).to_numpy()
            self._require_width(X, model)
        return cells_of(self.encoding, self.encoding._read(X), self.variables.columns)

    def _require_width(self, X: Any, model: str) -> None:
        _refuse_sparse(X)
        width = len(self.encoding.features)
        is_array = isinstance(X, np.ndarray) and X.ndim == 2
        if is_array and X.shape[1] != width:
            raise ValueError(
                f"X has {X.shape[1]} features, but {model} is expecting {width} features as input"
            )

    def to_state(self) -> State:
        return {"encoding": self.encoding.to_state(), "text": self.text, "header": self.header}

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(Encoding.from_state(state["encoding"]), state["text"], tuple(state["header"]))


def _needs_typing(X: Any) -> bool:
    """Whether it is a file's path, or an array that may hold labels."""
    if isinstance(X, np.ndarray):
        return X.dtype.kind in "OU" and X.ndim == 2
    return isinstance(X, str | os.PathLike)


def _refuse_sparse(X: Any) -> None:
    if is_sparse(X):
        raise TypeError("an additive model takes no sparse X: pass the columns that it was made of")


def _numeric_source(X: Any, y: Any, weights: Any, like: Encoding | None) -> Source:
    if y is not None and not is_dask(y):
        y = as_floats(y, "y")
    source = label_source(X, y, weights, incomplete="keep", like=like)
    if source.classes is not None:
        raise TableError("the `target` holds text, but regression needs numbers")
    return source


def _arguments(X: Any, y: Any, text: str | None) -> tuple[Any, Any, tuple[str, ...]]:
    """X and y as a formula takes them from a frame, and the names with which it is parsed."""
    _refuse_sparse(X)
    if text is None:
        return X, y, ()
    if isinstance(X, EncodedSource):
        known = X._known
        header = (*(column.name for column in known.features), *known.target_names)
        response = parse(text, header).response
        if response and list(response.columns) != known.target_names:
            raise TableError(
                f"the `formula` predicts {quoted(response.label)}, but the table's `target` is "
                f"{listed(known.target_names)}"
            )
        return X, y, header
    labels = list(X.columns) if is_dask(X) and hasattr(X, "columns") else labels_of(X)
    is_named = labels is not None and all(isinstance(label, str) for label in labels)
    if labels is None or not is_named:
        shape = X.shape if is_dask(X) else np.shape(X)
        labels = [f"x{j}" for j in range(shape[1] if len(shape) == 2 else 0)]
    outside = [] if y is None else [name for name in response_names(text) if name not in labels]
    formula = parse(text, header := (*labels, *outside))
    if lacking := [name for name in formula.columns if name in outside]:
        raise ValueError(f"the `formula` reads {listed(lacking)}, which is y and not a column of X")
    if not is_named:
        return X, y, header
    return _chosen(X, labels, formula), _response(X, formula) if y is None else y, header


def _chosen(frame: Any, labels: list[str], formula: Formula) -> Any:
    """The formula's columns. A group's text is labels, however few rows each has."""
    # A frame without columns may forget its length.
    wanted = formula.columns or (formula.response.columns if formula.response else ())
    used = [label for label in labels if label in wanted] or labels[:1]
    if is_dask(frame):
        return frame[used]
    import narwhals

    chosen = narwhals.from_native(frame[used] if hasattr(frame, "iloc") else frame.select(used))
    groups = {name for group in formula.groups for name in group.factors}
    texts = [name for name in groups if chosen.schema[name] == narwhals.String]
    as_labels = (narwhals.col(name).cast(narwhals.Categorical) for name in texts)
    return (chosen.with_columns(*as_labels) if texts else chosen).to_native()


def _response(frame: Any, formula: Formula) -> Any:
    """The column that the left side reads or, if it reads several, its value."""
    if (response := formula.response) is None or not hasattr(frame, "columns"):
        return None
    if len(response.columns) == 1:
        return frame[response.columns[0]]
    if is_dask(frame):
        raise ValueError(
            f"with Dask, make {response.label} a column, and name that in the `formula`"
        )
    return response.evaluate({name: as_floats(frame[name], name) for name in response.columns})


def _cells_of_batch(columns: tuple[Column, ...], batch: Batch) -> Batch:
    return batch._replace(X=cells_of(batch.design.encoding, batch.X, columns), design=None)


def cells_of(encoding: Encoding, X: Columns, columns: tuple[Column, ...]) -> Columns:
    """Undo an encoding of these columns and perhaps others, whose levels may differ."""
    found: dict[str, tuple[Column, list[Any]]] = {}
    blocks = iter(X.side_by_side)
    for own in encoding.features:
        count = bool(own.width) if own.kind == CATEGORY else own.width
        found[own.name] = own, [next(blocks) for _ in range(count)]
    values = []
    for column in columns:
        own, parts = found.get(column.name, (column, []))
        if column.name not in found or (own.kind == CATEGORY) != (column.kind == CATEGORY):
            raise TableError(f"the rows have no column {quoted(column.name)} of {column.kind}s")
        if column.kind == CATEGORY:
            values.append(_recoded(own, parts[0], column) if parts else np.full(X.n_rows, np.nan))
        else:
            values.append(np.where(parts[1], np.nan, parts[0]) if own.blanks else parts[0])
    return Columns(tuple(values) or np.empty((X.n_rows, 0)), X.n_rows, len(values))


def _recoded(own: Column, category: Category, column: Column) -> FloatArray:
    places: Any = np.arange(len(own.levels))
    if own.levels != column.levels:
        known = {level: place for place, level in enumerate(column.levels)}
        places = [known.get(level, UNSEEN) for level in own.levels]
    # The codes after the levels' are a kept blank's and, counting from the end, UNSEEN and BLANK.
    table = np.append(places, [np.nan, UNSEEN, np.nan])
    return np.asarray(table.take(category.codes))
