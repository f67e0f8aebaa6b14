"""Opening the tables and models that a command reads, and checking where it will write."""

import contextlib
import errno
import fcntl
import glob
import os
import sys
import warnings
from argparse import Namespace
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, cast

from pacbayes._base.writing import own_descriptor
from pacbayes._cli import console, flags, stopping
from pacbayes._cli.console import Progress, UsageError
from pacbayes._data.columns import Column
from pacbayes._data.errors import TableWarning
from pacbayes._design.encoding import Encoding
from pacbayes._design.formula import response_names
from pacbayes._saving import kinds, load
from pacbayes._saving.table_model import TableModel
from pacbayes._tables.table import Table, read_table

_TABLE_SUFFIXES = (".csv", ".tsv", ".parquet", ".xlsx", ".xls", ".xlsb", ".ods", ".csv.gz")
_NOT_PAGE_SUFFIXES = (".pdf", ".docx", ".pptx", ".png", ".jpg", ".svg", ".json", ".gz", ".zip")


def open_table(arguments: Namespace, progress: Progress, **choice: Any) -> Table:
    """The command's files. Without `like`, its options choose the columns."""
    if "like" not in choice:
        names = ("target", "columns", "drop", "categorical", "weights", "incomplete")
        choice = {name: getattr(arguments, name) for name in names} | choice
        choice["incomplete"] = choice["incomplete"] or "drop"
    # The results hold the same facts. `main` restores the filters.
    warnings.simplefilter("ignore", TableWarning)
    options = flags.format_options(arguments)
    choice = {"files": arguments.files} | choice
    return read_table(scheduler=arguments.scheduler, progress=progress, **choice, **options)


def open_model(path: str, *, needs_target: bool = False) -> TableModel:
    return as_model(open_saved(path), path, needs_target=needs_target)


def open_saved(path: str) -> Any:
    try:
        return load(path)
    except ValueError as error:
        if path.lower().endswith(_TABLE_SUFFIXES):
            raise ValueError(
                f"{error}. A model belongs here: 'pacbayes fit --output' saves one"
            ) from None
        raise


def as_model(model: Any, path: str, *, needs_target: bool = False) -> TableModel:
    """A saved model of one target. One without an encoding reads numbers by its columns' names."""
    if not isinstance(model, TableModel):
        kind = kinds.name_of(model)
        if kind not in kinds.ESTIMATORS:
            raise ValueError(f"{path} holds a {kind}, not a fitted estimator: use pacbayes.load")
        targets = _additive_targets(model) if kind in kinds.ADDITIVE else ()
        if (needs_target and not targets) or not hasattr(model, "feature_names_in_"):
            raise ValueError(
                f"{path} lacks the name of its {'target' if needs_target else 'columns'}. Fit it "
                "to a table from read_table, and save it with encoding=table.encoding"
            )
        from pacbayes._estimators.columns import design_of

        n_targets = model.statistics_.n_targets if hasattr(model, "statistics_") else 1
        encoding = Encoding.of_numbers(
            [] if design_of(model) else model.feature_names_in_, ["y"] * n_targets
        )
        if design := design_of(model):
            encoding = replace(design.encoding._of_features, targets=encoding.targets)
        encoding = replace(encoding, targets=targets or encoding.targets)
        model = TableModel._of_estimator(model, encoding)
    if len(model.encoding.target_names) != 1:
        raise ValueError(
            f"{path} has several targets, and the commands take one: use pacbayes.load"
        )
    return cast(TableModel, model)


def _additive_targets(estimator: Any) -> tuple[Column, ...]:
    """The target of its table, or else the one column on the left of its formula."""
    reader = estimator._reader
    names = response_names(reader.text) if reader.text else []
    return reader.encoding.targets or ((Column(names[0]),) if len(names) == 1 else ())


def check_outputs(arguments: Namespace) -> None:
    """Refuse, before any long work, an output that cannot be written or would destroy an input."""
    data = [path for name in getattr(arguments, "files", ()) for path in (name, *glob.glob(name))]
    model = getattr(arguments, "model", None)
    models = [model] if model else getattr(arguments, "models_to_join", [])
    # A new model may replace an old one, but nothing else may.
    spared = data + (models if arguments.command in ("predict", "fit") else [])
    _check_output("--output", arguments.output, spared)
    others = [arguments.output] if arguments.output else []
    report = getattr(arguments, "report", None)
    _check_output("--report", report, data + models + others)
    if arguments.command != "predict":
        _refuse_table_name("--output", arguments.output, "a model, such as houses.model")
    _refuse_table_name("--report", report, "a page, such as fit.html")
    if report and report.lower().endswith(_NOT_PAGE_SUFFIXES):
        raise UsageError(f"--report writes HTML, but {report} is named like another format")


def _refuse_table_name(flag: str, path: str | None, content: str) -> None:
    """After `--output *.csv`, the shell has made the first of the data files the output."""
    if path and path.lower().endswith(_TABLE_SUFFIXES):
        raise UsageError(f"{flag} writes {content}, but {path} is named like a table")


def _check_output(flag: str, path: str | None, spared: Iterable[str]) -> None:
    if path is None:
        return
    if path in ("", "-"):
        raise UsageError(f"{flag} needs the name of a file")
    if any(same_file(path, other) for other in spared):
        raise UsageError(f"{flag} would overwrite {path}, which this command also uses")
    if (descriptor := own_descriptor(path)) is not None:
        try:
            os.write(descriptor, b"")
        except OSError as error:
            raise OSError(error.errno, error.strerror, path) from None
    if os.path.isdir(path):
        raise OSError(errno.EISDIR, "it is a folder, not a file", path)
    if not os.path.isdir(os.path.dirname(path) or "."):
        raise OSError(errno.ENOENT, "its folder does not exist", path)


@contextlib.contextmanager
def locked(path: str) -> Iterator[None]:
    """Hold from reading a model to replacing it, so that other updates of it take their turn."""
    while True:
        # NFS locks only files that are open for writing.
        with open(path, "r+b" if os.access(path, os.W_OK) else "rb") as model:
            fcntl.flock(model, fcntl.LOCK_EX)
            # The lock's last holder may have put a new file under this name.
            if os.path.samestat(os.fstat(model.fileno()), os.stat(path)):
                yield
                return


def replaces(output: str | None, *models: str) -> bool:
    """Whether the output takes the place of one of these models."""
    return bool(output and os.path.isfile(output) and any(same_file(output, m) for m in models))


def print_last(text: str | None, *outputs: str | None) -> None:
    """The last step inside `together`: all that can fail is done before any file changes."""
    descriptors = [own_descriptor(path) for path in outputs if path]
    # Text after a model or a page would spoil it.
    taken = any(number is not None and os.path.sameopenfile(number, 1) for number in descriptors)
    stream = sys.stderr if taken else sys.stdout
    try:
        if text is not None:
            print(text, file=stream, flush=True)
    except BrokenPipeError:
        if not any(outputs):
            raise
        console.discard(stream)  # `| head` has seen enough, and the files are still wanted.
    stopping.run_to_the_end()


def same_file(first: str, second: str) -> bool:
    if os.path.exists(first) and os.path.exists(second):
        return os.path.samefile(first, second)
    return os.path.realpath(first) == os.path.realpath(second)
