"""The options that ask a command for an additive model, and the table that they read."""

from argparse import Namespace
from typing import Any

from pacbayes._cli import files
from pacbayes._cli.console import Progress, UsageError
from pacbayes._data.errors import TableError, listed
from pacbayes._design.formula import all_names, parse, response_names
from pacbayes._tables.table import Table


def is_wanted(arguments: Namespace) -> bool:
    """Check the options, and take the target from the formula if it has one."""
    if arguments.formula is not None:
        _take_target(arguments)
    if arguments.target is None:
        raise UsageError("name the column to predict, with --target or on the left of --formula")
    if not arguments.additive and arguments.formula is None:
        if arguments.interactions is not None:
            raise UsageError("--interactions needs --additive")
        if arguments.family is not None:
            raise UsageError("--family does not apply: it needs --additive or --formula")
        return False
    if arguments.incomplete == "drop":
        raise UsageError(
            "an additive model keeps the rows with blanks: it has no --incomplete drop"
        )
    if arguments.formula is not None and arguments.interactions:
        raise UsageError(
            "--formula takes no --interactions: write a:b, te(x, z) or s(x, by=g) in it"
        )
    return True


def _take_target(arguments: Namespace) -> None:
    names = response_names(arguments.formula)
    if len(names) > 1:
        raise UsageError(
            f"the left of --formula reads {listed(names)}, and a command takes one target. "
            "Move the others to the right, as in log(a) ~ offset(log(b)) + x"
        )
    if names and arguments.target not in (None, names[0]):
        raise UsageError(
            f"--formula predicts {names[0]!r}, and --target is {arguments.target!r}: leave it out"
        )
    if names:
        arguments.target = names[0]


def estimator(arguments: Namespace, *, of_classes: bool, n_threads: int | None = None) -> Any:
    from pacbayes._estimators.additive import AdditiveClassifier, AdditiveRegressor

    interactions = "auto" if arguments.interactions is None else arguments.interactions
    options = {"formula": arguments.formula, "interactions": interactions, "n_threads": n_threads}
    if not of_classes:
        return AdditiveRegressor(family=arguments.family or "gaussian", **options)
    if arguments.family is not None:
        raise UsageError("--family does not apply: the target holds classes")
    return AdditiveClassifier(**options)


def open_table(arguments: Namespace, progress: Progress, **choice: Any) -> Table:
    """Of a formula's columns alone, so that ids and free text elsewhere are no obstacle."""
    choice["incomplete"] = "keep"
    if (text := arguments.formula) is None:
        return files.open_table(arguments, progress, **choice)
    names = all_names(text)
    if "." not in names:
        if arguments.columns or arguments.drop:
            raise UsageError("--formula names its columns. --columns and --drop only narrow a '.'")
        choice["columns"] = list(parse(text, names).columns)
    try:
        return files.open_table(arguments, progress, **choice)
    except TableError as error:
        chosen = ["target"] * bool(response_names(text)) + ["columns"] * ("columns" in choice)
        message = str(error)
        for option in chosen:
            message = message.replace(f"for `{option}`", "for `formula`")
        raise TableError(message) from None
