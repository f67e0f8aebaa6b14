"""Encoding new rows for prediction: every input row gives one output row."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from pacbayes._base.arrays import Columns, stacked_rows
from pacbayes._base.blocks import Category
from pacbayes._base.errors import warn
from pacbayes._data.columns import CATEGORY, UNSEEN, Mask, TypedRows
from pacbayes._data.errors import Caution, TableWarning
from pacbayes._files.matching import Names, as_list
from pacbayes._files.numbers import Floats
from pacbayes._files.opening import Inputs
from pacbayes._files.options import Format, FormatOptions, Progress
from pacbayes._files.profiling import Samples
from pacbayes._files.reading import Reader
from pacbayes._files.running import in_order
from pacbayes._files.schema import Schema

# Rows with many levels are expanded in slices of this size.
_DENSE_CELLS = 2 << 20


class EncodedRows(NamedTuple):
    """Consecutive rows of the input."""

    X: Any  # an array, or for the commands Columns. In incomplete rows, missing cells are 0
    incomplete: Mask
    unseen: Mask  # has a level that the encoding lacks, for which all indicators are 0
    kept: pl.DataFrame  # the `keep` columns, as text


class Application:
    """An encoding applied to files. Iterate once; `notes` then says what was guessed."""

    def __init__(
        self,
        schema: Schema,
        encode: Callable[[TypedRows], Columns],
        files: object,
        keep: Names,
        progress: Progress | None,
        options: FormatOptions,
    ) -> None:
        form = Format.checked(options).following(schema.habits)
        form = dataclasses.replace(form, keeps_empty_rows=True)
        inputs = Inputs(files, form, [column.name for column in schema.features])
        self._reader = Reader(inputs, Samples(inputs.first, form), schema, progress, as_list(keep))
        self._schema, self._encode = schema, encode
        self.new_levels: dict[str, str] = {}  # an example, for each column that has had some

    @property
    def notes(self) -> list[str]:
        """What was guessed or skipped so far."""
        return list(self._reader.notes)

    def _compact(self, *, refuse_missing: bool = False) -> Iterator[EncodedRows]:
        """A piece at a time, and at least once, with categories as codes."""
        columns, keeps_blanks = self._schema.features, self._schema.keeps_blanks
        refuses, is_empty = refuse_missing and not keeps_blanks, True
        for typed in in_order(
            partial(dataclasses.replace(parser, refuses_missing=refuses), piece)
            for parser, piece in self._reader.pieces()
        ):
            self._reader.note(typed.notes)
            for known, found in zip(columns, typed.columns, strict=True):
                if new := set(found.levels).difference(known.levels):
                    self.new_levels.setdefault(known.name, min(new))
            if typed.n_rows:
                is_empty = False
                yield self._encoded(typed)
        if is_empty:
            values = [np.empty(0, int if c.kind == CATEGORY else float) for c in columns]
            kept = dict.fromkeys(self._reader.kept_names, pl.Series(dtype=pl.String))
            yield self._encoded(TypedRows(list(columns), values, 0, kept))

    def _encoded(self, typed: TypedRows) -> EncodedRows:
        incomplete = typed.incomplete(len(typed.columns) * self._schema.keeps_blanks)
        X, unseen = self._encode(typed), np.zeros(typed.n_rows, bool)
        for block in X.side_by_side:
            if isinstance(block, Category):
                unseen |= block.codes == UNSEEN
        if incomplete.any():
            zeroed = (np.nan_to_num(b) if isinstance(b, np.ndarray) else b for b in X.side_by_side)
            X = X._replace(blocks=tuple(zeroed))
        return EncodedRows(X, incomplete, unseen, pl.DataFrame(typed.kept))

    def __iter__(self) -> Iterator[EncodedRows]:
        for X, incomplete, unseen, kept in self._compact():
            step = max(1, _DENSE_CELLS // max(1, X.n_columns))
            for start in range(0, max(X.n_rows, 1), step):
                rows = slice(start, start + step)
                yield EncodedRows(
                    X.rows(rows).to_numpy(), incomplete[rows], unseen[rows], kept[rows]
                )

    def _all_rows(self) -> Columns:
        pieces: list[Columns] = [rows.X for rows in self._compact(refuse_missing=True)]
        if cautions := [note for note in self.notes if isinstance(note, Caution)]:
            warn("\n".join(cautions), TableWarning)
        return stacked_rows(pieces)

    def complete_rows(self) -> Floats:
        """Return all rows as one matrix; a missing cell is an error, unless blanks are kept."""
        return self._all_rows().to_numpy()
