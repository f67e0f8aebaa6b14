"""All the pieces of some files, each with the parser that makes typed columns of it."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from numpy.typing import NDArray

from pacbayes._data.columns import TypedRows
from pacbayes._data.errors import TableError, listed
from pacbayes._data.frames import NeedsParsing, labels_of
from pacbayes._data.groups import ROWS_INSPECTED
from pacbayes._files.delimited import separator_of
from pacbayes._files.matching import Choice, FileProfiler, Name, Profiler, find_fields, learn_schema
from pacbayes._files.memory import FrameProfiler, FrameReader
from pacbayes._files.names import folded
from pacbayes._files.opening import Inputs
from pacbayes._files.options import Format, Progress
from pacbayes._files.parsing import Parser
from pacbayes._files.pieces import Piece
from pacbayes._files.profiling import Samples, typed_values
from pacbayes._files.schema import Schema


class Reader:
    """Reads a schema's columns or, for new rows, its features and the text of those to `keep`."""

    def __init__(
        self,
        inputs: Inputs,
        samples: Samples,
        schema: Schema,
        progress: Progress | None,
        keep: Sequence[Name] | None = None,
    ) -> None:
        self.inputs, self.schema, self._progress, self._keep = inputs, schema, progress, keep
        self.header, self.n_inputs = inputs.first.header, len(inputs)
        self.notes: dict[str, None] = {}
        self.used_pipe: str | None = None
        self._bytes_read = 0
        self.kept_names = list(map(inputs.first.header.names.__getitem__, self._kept(samples)))
        self.first_parser = self._parser(samples)
        self._first_cells = {
            name: next(samples.of(position)).head(ROWS_INSPECTED)
            for position, name in enumerate(self.header.names if keep is None else ())
        }

    def first_values(self) -> Iterable[tuple[str, NDArray[Any]]]:
        """Every column's, used or not."""
        return ((name, typed_values(cells)) for name, cells in self._first_cells.items())

    def first_rows(self) -> TypedRows:
        """Those of the first piece. A pipe is not used up."""
        piece, _ = next(self.inputs.first.samples())
        return self.first_parser(piece)

    def note(self, notes: Iterable[str]) -> None:
        self.notes |= dict.fromkeys(notes)

    def pieces(self) -> Iterator[tuple[Parser, Piece]]:
        """Yield every piece with its file's parser, and report progress."""
        if self.used_pipe:
            raise TableError(
                f"{self.used_pipe} can be read only once, and this needs another pass over "
                "the rows. Save them to a file"
            )
        inputs, done = self.inputs, 0
        known = set(map(folded, inputs.first.header.names))
        for file, size in zip(inputs, inputs.sizes, strict=True):
            if not file.rereadable:
                self.used_pipe = self.used_pipe or file.name
            extra = [name for name in file.header.names if folded(name) not in known]
            if extra and self._keep is None:
                self.note([f"{file.name}: left out {listed(extra)}, which the first file lacks"])
            is_first = file is inputs.first
            parser = self.first_parser if is_first else self._parser(Samples(file, inputs.options))
            for piece, position in file.pieces():
                yield parser, piece
                self._bytes_read = done + position
                self.report_share(1, 1)
            done += size
        if inputs.total_size is not None:
            self._bytes_read = done
            self.report_share(1, 1)

    def report_share(self, part: int, whole: int) -> None:
        """Report that this share of the bytes read so far is done, as a later pass does."""
        if self._progress is not None:
            self._progress(self._bytes_read * part // whole, self.inputs.total_size)

    def _kept(self, samples: Samples) -> Iterable[int]:
        header = samples.file.header
        return dict.fromkeys(header.position(name, "keep") for name in self._keep or ())

    def _parser(self, samples: Samples) -> Parser:
        schema, is_fitting = self.schema, self._keep is None
        columns = schema._columns if is_fitting else schema.features
        fields, notes = find_fields(schema, columns, samples, self.inputs.options)
        self.note(notes)
        keep = tuple(zip(self.kept_names, self._kept(samples), strict=True))
        return Parser(fields, has_weights=is_fitting and schema.weights is not None, keep=keep)


def open_reader(
    files: object, form: Format, choice: Choice, like: Schema | None, progress: Progress | None
) -> Reader | FrameReader:
    """A reader of the columns that `choice` asks for, or else of those of `like`."""
    given: list[Any] = list(files) if isinstance(files, list | tuple) else [files]
    are_frames = all(labels_of(frame) and len(frame) for frame in given)
    is_plain = replace(form, missing=(), habits=Format().habits) == Format()
    if are_frames and is_plain and 0 < len(given) == len(set(map(id, given))):
        with suppress(NeedsParsing):
            profiler = FrameProfiler(given[0], is_whole=len(given) == 1)
            schema, notes = _chosen(like, profiler, choice)
            frames = FrameReader(
                given, replace(schema, habits=form.as_habits(None, has_header=True))
            )
            frames.notes = dict.fromkeys([*notes, *frames.notes])
            return frames
    wanted = choice.names + ([] if like is None else [column.name for column in like._columns])
    inputs = files if isinstance(files, Inputs) else Inputs(files, form, wanted)
    samples = Samples(inputs.first, form)
    schema, notes = _chosen(like, FileProfiler(inputs, samples), choice)
    reader = Reader(inputs, samples, schema, progress)
    reader.notes = dict.fromkeys([*inputs.first.notes, *notes, *reader.notes])
    spelled = schema._with_columns([field.column for field in reader.first_parser.fields])
    habits = form.as_habits(separator_of(inputs.first), has_header=reader.header.in_file)
    reader.schema = replace(spelled, habits=habits)
    return reader


def _chosen(like: Schema | None, profiler: Profiler, choice: Choice) -> tuple[Schema, list[str]]:
    if like is None:
        return learn_schema(profiler, choice)
    header = profiler.header
    if like.group_column is not None:
        position = header.position(like.group_column.name, "groups")
        others = replace(like, group_column=None)._columns
        known = (column for column in others if header.find(column.name) == position)
        labels = next(known, None) or profiler.category(position)[0]
        if labels in like.targets or labels.name == like.weights:
            raise TableError("`groups` cannot be the target or the weights")
        like = replace(like, group_column=labels)
    if choice.weights is None:
        return like, []
    return replace(like, weights=header.names[header.position(choice.weights, "weights")]), []
