"""The contrasts and robust intervals that `fit` and `show` add to a model's description."""

import warnings
from argparse import Namespace
from functools import partial
from pathlib import Path

from pacbayes._cli import files, flags
from pacbayes._cli.console import Progress, UsageError
from pacbayes._data.errors import TableWarning
from pacbayes._fit.estimates import Estimates
from pacbayes._fit.sandwich import checked_kind
from pacbayes._saving.table_model import TableModel
from pacbayes._tables.table import Table


def is_robust(arguments: Namespace) -> bool:
    with UsageError.for_bad_options():
        checked_kind(arguments.sandwich or None, arguments.groups is not None)
    return arguments.sandwich is not None or arguments.groups is not None


def open_table(arguments: Namespace, progress: Progress) -> Table:
    """The rows to fit. Their groups are no feature, unless --columns lists them."""
    if not is_robust(arguments):
        return files.open_table(arguments, progress)
    if arguments.weights is None and arguments.groups not in (arguments.columns or ()):
        table = files.open_table(arguments, progress, groups=arguments.groups)
    elif arguments.groups is None:
        table = files.open_table(arguments, progress)
    else:  # A table's own groups can be neither weighted nor a feature, so the files open again.
        if any(path == "-" or Path(path).is_fifo() for path in arguments.files):
            raise UsageError("these --groups need the rows twice: save the stream to a file")
        drop = [*arguments.drop, *[arguments.groups] * (arguments.columns is None)]
        return files.open_table(arguments, progress, drop=drop)
    table.expect_passes()
    return table


def estimates(
    model: TableModel, arguments: Namespace, table: Table | None = None
) -> dict[str, Estimates]:
    """By their keys in the JSON. With a sandwich, the contrasts have its intervals."""
    found: dict[str, Estimates] = {}
    if arguments.contrast:  # first, so that a wrong name does not wait for a pass
        found["contrasts"] = model.contrast(arguments.contrast, level=arguments.level)
    if not is_robust(arguments):
        return found
    sandwich = partial(
        model.sandwich,
        kind=arguments.sandwich or None,
        level=arguments.level,
        n_threads=getattr(arguments, "threads", None),
    )
    if table and (arguments.groups is None or table.group_column):
        robust = sandwich(table)
    else:
        warnings.simplefilter("ignore", TableWarning)  # The fit has reported the same.
        options = flags.format_options(arguments)
        with Progress("reading") as progress:
            robust = sandwich(
                arguments.files, groups=arguments.groups, progress=progress, **options
            )
    return {"sandwich": robust} | {key: robust.contrast(arguments.contrast) for key in found}
