"""Encoding new rows for prediction: every input row gives one output row."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from pacbayes._base.errors import warn
from pacbayes._files.blocks import Block, Mask, Parser
from pacbayes._files.encoding import Encoding, Progress
from pacbayes._files.errors import Caution, TableWarning
from pacbayes._files.matching import Names, as_list, find_fields
from pacbayes._files.numbers import Floats
from pacbayes._files.opening import Inputs
from pacbayes._files.options import Format, FormatOptions
from pacbayes._files.pieces import TableFile
from pacbayes._files.profiling import Samples
from pacbayes._files.running import in_order, parsed_pieces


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
        encoding: Encoding,
        files: object,
        keep: Names,
        progress: Progress | None,
        options: FormatOptions,
    ) -> None:
        self._encoding, self._keep, self._progress = encoding, as_list(keep), progress
        wanted = [column.name for column in encoding.features]
        form = Format.checked(options).following(encoding.habits)
        form = dataclasses.replace(form, keeps_empty_rows=True)
        self._inputs = Inputs(files, form, wanted)
        self.new_levels: dict[str, str] = {}  # an example, for each column that has had some
        self._notes: dict[str, None] = {}
        self._first_parser = self._new_parser(self._inputs.first)

    @property
    def notes(self) -> list[str]:
        """What was guessed or skipped so far."""
        return list(self._notes)

    def _new_parser(self, file: TableFile) -> Parser:
        encoding, header = self._encoding, file.header
        fields, notes = find_fields(
            encoding, encoding.features, Samples(file, self._inputs.options), self._inputs.options
        )
        self._notes |= dict.fromkeys(notes)
        positions = list(dict.fromkeys(header.position(name, "keep") for name in self._keep))
        if file is self._inputs.first:
            self._kept_names = [header.names[position] for position in positions]
        return Parser(fields, keep=tuple(zip(self._kept_names, positions, strict=True)))

    def _blocks(self, *, refuse_missing: bool) -> Iterator[Block]:
        def parser_for(file: TableFile) -> Parser:
            parser = self._first_parser if file is self._inputs.first else self._new_parser(file)
            return Parser(parser.fields, refuses_missing=refuse_missing, keep=parser.keep)

        pieces = parsed_pieces(self._inputs, parser_for, self._progress)
        for block in in_order(partial(parser, piece) for parser, piece in pieces):
            self._notes |= dict.fromkeys(block.notes)
            for known, found in zip(self._encoding.features, block.columns, strict=True):
                if new := set(found.levels).difference(known.levels):
                    self.new_levels.setdefault(known.name, min(new))
            yield block

    def _encoded(self, *, refuse_missing: bool) -> Iterator[EncodedRows]:
        n_rows = 0
        for block in self._blocks(refuse_missing=refuse_missing):
            n_rows += block.n_rows
            assert block.kept is not None
            incomplete = np.any([np.zeros(block.n_rows, bool), *block.missing()], axis=0)
            for rows in block.slices(len(self._encoding.feature_names)):
                features, unseen = block.features(self._encoding.features, rows)
                X = np.array(features.blocks).T if features.n_columns else features.to_numpy()
                if incomplete[rows].any():
                    X[np.isnan(X)] = 0.0
                yield EncodedRows(X, incomplete[rows], unseen, block.kept[rows])
        if not n_rows:
            X, nothing = np.empty((0, len(self._encoding.feature_names))), np.empty(0, bool)
            kept = pl.DataFrame(schema=dict.fromkeys(self._kept_names, pl.String))
            yield EncodedRows(X, nothing, nothing, kept)

    def __iter__(self) -> Iterator[EncodedRows]:
        return self._encoded(refuse_missing=False)

    def complete_rows(self) -> Floats:
        """Return all rows as one matrix; a missing cell is an error."""
        X = np.concatenate([rows.X for rows in self._encoded(refuse_missing=True)])
        if cautions := [note for note in self._notes if isinstance(note, Caution)]:
            warn("\n".join(cautions), TableWarning)
        return X
