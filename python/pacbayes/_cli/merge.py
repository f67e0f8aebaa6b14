"""`pacbayes merge`."""

import itertools
from argparse import Namespace
from collections.abc import Mapping
from contextlib import nullcontext

from pacbayes._cli import files, results
from pacbayes._cli.console import Progress, UsageError
from pacbayes._cli.update import dropped_certificate
from pacbayes._data.errors import TableError, listed
from pacbayes._saving import fitting
from pacbayes._saving.table_model import TableModel


def run(arguments: Namespace) -> None:
    paths = arguments.models_to_join
    for first, second in itertools.combinations(paths, 2):
        if files.same_file(first, second):
            raise UsageError(f"{second} is given twice, which would count its rows twice")
    files.check_outputs(arguments)
    in_place = files.replaces(arguments.output, *paths)
    with files.locked(arguments.output) if in_place else nullcontext():
        _merge(paths, arguments)


def _merge(paths: list[str], arguments: Namespace) -> None:
    with Progress("merging"):
        models = {path: files.open_model(path, needs_target=True) for path in paths}
        shards = [fitting.shard(model, path) for path, model in models.items()]
        _require_alike(models)
        first = models[paths[0]]
        is_additive = first._is_additive
        model = fitting.merged([*models.values()]) if is_additive else fitting.refit(first, shards)
    notes = [note for path, old in models.items() for note in dropped_certificate(old, path)]
    if len({frozenset(old.encoding.habits.missing) for old in models.values()}) > 1:
        notes.append(
            "the parts were fitted with different --missing. In new rows, all of "
            f"{listed(model.encoding.habits.missing)} are missing values"
        )
    if not arguments.output:
        notes.append("the merged model is not saved without --output")
    results.deliver(model, arguments, notes)


def _require_alike(models: Mapping[str, TableModel]) -> None:
    (first_path, first), *others = models.items()
    wanted = fitting.settings(first)
    for path, model in others:
        pair = f"{first_path} and {path}"
        try:
            first.encoding.join(model.encoding)
        except TableError as error:
            raise TableError(f"{pair} cannot be merged: {error}") from None
        found = fitting.settings(model)
        for name in wanted | found:
            if wanted.get(name) != found.get(name):
                raise ValueError(
                    f"{pair} differ in their {name.replace('_', ' ')}: {wanted.get(name)!r} and "
                    f"{found.get(name)!r}. Fit every part with the same options"
                    + (", --centre among them" if name == "centre" else "")
                )
