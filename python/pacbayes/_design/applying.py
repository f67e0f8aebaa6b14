"""Encoding new rows for prediction: every input row gives one output row."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from pacbayes._base.arrays import Columns
from pacbayes._base.errors import warn
from pacbayes._data.columns import Mask, TypedRows
from pacbayes._data.errors import Caution, TableWarning
from pacbayes._files.matching import Names, as_list
from pacbayes._files.numbers import Floats
from pacbayes._files.opening import Inputs
from pacbayes._files.options import Format, FormatOptions, Progress
from pacbayes._files.profiling import Samples
from pacbayes._files.reading import Reader
from pacbayes._files.running import in_order
from pacbayes._files.schema import Schema


class EncodedRows(NamedTuple):
    """Consecutive rows of the input."""

    X: Floats  # missing cells are 0
    incomplete: Mask
    unseen: Mask  # has a level that the encoding lacks, for which all indicators are 0
    kept: pl.DataFrame  # the `keep` columns, as text


class Application:
    """An encoding applied to files. Iterate once; `notes` then says what was guessed."""

    def __init__(
        self,
        schema: Schema,
        encode: Callable[[TypedRows], Iterator[tuple[slice, Columns, Mask]]],
        files: object,
        keep: Names,
        progress: Progress | None,
        options: FormatOptions,
    ) -> None:
        form = Format.checked(options).following(schema.habits)
        form = dataclasses.replace(form, keeps_empty_rows=True)
        inputs = Inputs(files, form, [column.name for column in schema.features])
        self._reader = Reader(inputs, Samples(inputs.first, form), schema, progress, as_list(keep))
        self._columns, self._encode = schema.features, encode
        self.new_levels: dict[str, str] = {}  # an example, for each column that has had some

    @property
    def notes(self) -> list[str]:
        """What was guessed or skipped so far."""
        return list(self._reader.notes)

    def _encoded(self, *, refuse_missing: bool) -> Iterator[EncodedRows]:
        n_rows = 0
        for typed in in_order(
            partial(dataclasses.replace(parser, refuses_missing=refuse_missing), piece)
            for parser, piece in self._reader.pieces()
        ):
            n_rows += typed.n_rows
            self._reader.note(typed.notes)
            for known, found in zip(self._columns, typed.columns, strict=True):
                if new := set(found.levels).difference(known.levels):
                    self.new_levels.setdefault(known.name, min(new))
            incomplete = np.any([np.zeros(typed.n_rows, bool), *typed.missing()], axis=0)
            for rows, features, unseen in self._encode(typed):
                X = np.array(features.blocks).T if features.n_columns else features.to_numpy()
                if incomplete[rows].any():
                    X[np.isnan(X)] = 0.0
                yield EncodedRows(X, incomplete[rows], unseen, typed.kept[rows])
        if not n_rows:
            width = sum(len(column.feature_names) for column in self._columns)
            kept = pl.DataFrame(schema=dict.fromkeys(self._reader.kept_names, pl.String))
            yield EncodedRows(np.empty((0, width)), np.empty(0, bool), np.empty(0, bool), kept)

    def __iter__(self) -> Iterator[EncodedRows]:
        return self._encoded(refuse_missing=False)

    def complete_rows(self) -> Floats:
        """Return all rows as one matrix; a missing cell is an error."""
        X = np.concatenate([rows.X for rows in self._encoded(refuse_missing=True)])
        if cautions := [note for note in self.notes if isinstance(note, Caution)]:
            warn("\n".join(cautions), TableWarning)
        return X
