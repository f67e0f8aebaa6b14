"""`pacbayes update`."""

from argparse import Namespace
from contextlib import nullcontext

from pacbayes._base.display import counted
from pacbayes._cli import files, results
from pacbayes._cli.console import Progress
from pacbayes._data.errors import listed
from pacbayes._saving import fitting
from pacbayes._saving.table_model import RowCounts, TableModel


def run(arguments: Namespace) -> None:
    if arguments.output is None:
        arguments.output = arguments.model
    files.check_outputs(arguments)
    old = files.open_model(arguments.model, needs_target=True)
    fitting.shard(old, arguments.model)  # refuses a classifier before any row is read
    with Progress("reading") as progress:
        table = files.open_table(arguments, progress, like=old.encoding)
        polynomial = old._design.polynomial
        statistics = fitting.statistics_of(
            table, polynomial, arguments.precision, arguments.threads
        )
    added = (table.encoding, statistics, RowCounts.of(table))
    notes = [*table.notes, f"added {counted(table.n_rows, 'row')}"]
    in_place = files.replaces(arguments.output, arguments.model)
    # The rows were read without the lock, so another update may have finished meanwhile.
    with files.locked(arguments.model) if in_place else nullcontext():
        if in_place:
            old = files.open_model(arguments.model, needs_target=True)
        if old._design.polynomial != polynomial:
            raise ValueError(f"{arguments.model} became another model while the rows were read")
        with Progress("solving"):
            seen = fitting.shard(old, arguments.model)
            model = fitting.refit(old, [seen, added], arguments.threads)
        known = set(old.encoding.feature_names)
        if new := [name for name in model.encoding.feature_names if name not in known]:
            notes.append(f"new levels: {listed(new)}")
        results.deliver(model, arguments, notes + dropped_certificate(old, arguments.model))


def dropped_certificate(model: TableModel, path: str) -> list[str]:
    if model._certificate is None:
        return []
    return [
        f"the certificate of {path} does not cover the new model and was dropped. "
        "For a new one, run 'pacbayes certify' on all the files"
    ]
