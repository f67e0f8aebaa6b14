"""`pacbayes update`."""

from argparse import Namespace
from collections.abc import Callable
from contextlib import nullcontext

from pacbayes._base.display import counted
from pacbayes._cli import files, results
from pacbayes._cli.console import Progress, UsageError
from pacbayes._data.errors import listed
from pacbayes._design.encoding import Encoding
from pacbayes._saving import fitting
from pacbayes._saving.table_model import RowCounts, TableModel
from pacbayes._tables.table import Table


def run(arguments: Namespace) -> None:
    if arguments.output is None:
        arguments.output = arguments.model
    files.check_outputs(arguments)
    old = files.open_model(arguments.model, needs_target=True)
    fitting.shard(old, arguments.model)  # refuses a classifier before any row is read
    if old._is_additive and arguments.precision != "auto":
        raise UsageError("--precision does not apply: an additive model chooses that itself")
    form = old._is_additive, old._design.polynomial
    with Progress("reading") as progress:
        table = files.open_table(arguments, progress, like=old.encoding)
        add_to = _adder(old, table, arguments)
    notes = [*table.notes, f"added {counted(table.n_rows, 'row')}"]
    in_place = files.replaces(arguments.output, arguments.model)
    # The rows were read without the lock, so another update may have finished meanwhile.
    with files.locked(arguments.model) if in_place else nullcontext():
        if in_place:
            old = files.open_model(arguments.model, needs_target=True)
        if (old._is_additive, old._design.polynomial) != form:
            raise ValueError(f"{arguments.model} became another model while the rows were read")
        with Progress("solving"):
            model = add_to(old)
        if model._is_additive:
            notes += unused_levels(model, table)
        elif new := _lacking(old.encoding, model.encoding):
            notes.append(f"new levels: {listed(new)}")
        results.deliver(model, arguments, notes + dropped_certificate(old, arguments.model))


def _adder(
    model: TableModel, table: Table, arguments: Namespace
) -> Callable[[TableModel], TableModel]:
    """Read the rows, and give a function that adds them to a model like this one."""
    threads = arguments.threads
    if model._is_additive:
        part = fitting.like(model, table, threads)
        return lambda old: fitting.merged([old, part])
    sums, _ = fitting.statistics_of(table, model._design.polynomial, arguments.precision, threads)
    added = (table.encoding, sums, RowCounts.of(table))
    return lambda old: fitting.refit(old, [fitting.shard(old, arguments.model), added], threads)


def _lacking(old: Encoding, new: Encoding) -> list[str]:
    known = set(old.feature_names)
    return [name for name in new.feature_names if name not in known]


def unused_levels(model: TableModel, table: Table) -> list[str]:
    new = _lacking(model.encoding, table.encoding)
    if not (new := [name for name in new if not name.endswith("(blank)")]):
        return []
    return [f"the first rows fixed the model's levels, so these get no effect: {listed(new)}"]


def dropped_certificate(model: TableModel, path: str) -> list[str]:
    if model._certificate is None:
        return []
    return [
        f"the certificate of {path} does not cover the new model and was dropped. "
        "For a new one, run 'pacbayes certify' on all the files"
    ]
