"""Opening the tables and models that a command reads, and checking where it will write."""

import errno
import glob
import os
import warnings
from argparse import Namespace
from collections.abc import Iterable
from typing import Any

from pacbayes._cli import flags
from pacbayes._cli.console import Progress, UsageError
from pacbayes._models import kinds, load
from pacbayes._models.table_model import TableModel
from pacbayes._tables import Encoding, Table, TableWarning, read_table

_TABLE_SUFFIXES = (".csv", ".tsv", ".parquet", ".xlsx", ".xls", ".xlsb", ".ods", ".csv.gz")


def open_table(arguments: Namespace, progress: Progress, **choice: Any) -> Table:
    """The command's files. Without `like`, its options choose the columns."""
    if "like" not in choice:
        names = ("target", "columns", "drop", "categorical", "weights")
        choice = {name: getattr(arguments, name) for name in names} | choice
    # The results hold the same facts. `main` restores the filters.
    warnings.simplefilter("ignore", TableWarning)
    options = flags.format_options(arguments)
    return read_table(
        arguments.files, scheduler=arguments.scheduler, progress=progress, **choice, **options
    )


def open_model(path: str, *, needs_target: bool = False) -> TableModel:
    """A saved model of one target. One without an encoding reads numbers by its columns' names."""
    try:
        model = load(path)
    except ValueError as error:
        if path.lower().endswith(_TABLE_SUFFIXES):
            raise ValueError(
                f"{error}. A model belongs here: 'pacbayes fit --output' saves one"
            ) from None
        raise
    if not isinstance(model, TableModel):
        kind = kinds.name_of(model)
        if kind not in kinds.ESTIMATORS:
            raise ValueError(f"{path} holds a {kind}, not a fitted estimator: use pacbayes.load")
        if needs_target or not hasattr(model, "feature_names_in_"):
            raise ValueError(
                f"{path} lacks the name of its {'target' if needs_target else 'columns'}. Fit it "
                "to a table from read_table, and save it with encoding=table.encoding"
            )
        n_targets = model.statistics_.n_targets if hasattr(model, "statistics_") else 1
        encoding = Encoding.of_numbers(model.feature_names_in_, ["y"] * n_targets)
        model = TableModel._of_estimator(model, encoding)
    if len(model.encoding.target_names) != 1:
        raise ValueError(
            f"{path} has several targets, and the commands take one: use pacbayes.load"
        )
    return model


def check_outputs(arguments: Namespace) -> None:
    """Refuse, before any long work, an output that cannot be written or would destroy an input."""
    data = [path for name in getattr(arguments, "files", ()) for path in (name, *glob.glob(name))]
    models = [arguments.model] if "model" in arguments else getattr(arguments, "models_to_join", [])
    # A new model may replace an old one, but nothing else may.
    spared = data + (models if arguments.command == "predict" else [])
    _check_output("--output", arguments.output, spared)
    others = [arguments.output] if arguments.output else []
    _check_output("--report", getattr(arguments, "report", None), data + models + others)
    if arguments.command != "predict":
        _refuse_table_name("--output", arguments.output, "a model, such as houses.model")
    _refuse_table_name("--report", getattr(arguments, "report", None), "a page, such as fit.html")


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
    if os.path.isdir(path):
        raise OSError(errno.EISDIR, "it is a folder, not a file", path)
    if not os.path.isdir(os.path.dirname(path) or "."):
        raise OSError(errno.ENOENT, "its folder does not exist", path)


def same_file(first: str, second: str) -> bool:
    if os.path.exists(first) and os.path.exists(second):
        return os.path.samefile(first, second)
    return os.path.realpath(first) == os.path.realpath(second)
