"""All the pieces of some files, each with the parser that makes typed columns of it."""

from collections.abc import Iterable, Iterator, Sequence

from pacbayes._data.errors import TableError, listed
from pacbayes._files.matching import Name, find_fields
from pacbayes._files.names import folded
from pacbayes._files.opening import Inputs
from pacbayes._files.options import Progress
from pacbayes._files.parsing import Parser
from pacbayes._files.pieces import Piece
from pacbayes._files.profiling import Samples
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
        self.notes: dict[str, None] = {}
        self._used_pipe: str | None = None
        self.kept_names = list(map(inputs.first.header.names.__getitem__, self._kept(samples)))
        self.first_parser = self._parser(samples)

    def note(self, notes: Iterable[str]) -> None:
        self.notes |= dict.fromkeys(notes)

    def pieces(self) -> Iterator[tuple[Parser, Piece]]:
        """Yield every piece with its file's parser, and report progress."""
        if self._used_pipe:
            raise TableError(
                f"{self._used_pipe} can be read only once, and this needs another pass over "
                "the rows. Save them to a file"
            )
        inputs, done = self.inputs, 0
        known = set(map(folded, inputs.first.header.names))
        for file, size in zip(inputs, inputs.sizes, strict=True):
            if not file.rereadable:
                self._used_pipe = self._used_pipe or file.name
            extra = [name for name in file.header.names if folded(name) not in known]
            if extra and self._keep is None:
                self.note([f"{file.name}: left out {listed(extra)}, which the first file lacks"])
            is_first = file is inputs.first
            parser = self.first_parser if is_first else self._parser(Samples(file, inputs.options))
            for piece, position in file.pieces():
                yield parser, piece
                if self._progress is not None:
                    self._progress(done + position, inputs.total_size)
            done += size
        if self._progress is not None and inputs.total_size is not None:
            self._progress(done, inputs.total_size)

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
