"""`pacbayes certify`."""

from argparse import Namespace
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from pacbayes._cli import additive, files, results, sign_off
from pacbayes._cli.console import Progress, UsageError
from pacbayes._cli.fit import require_two_classes
from pacbayes._design.table_design import TableDesign
from pacbayes._files.reading import Reader
from pacbayes._saving.table_model import RowCounts, TableModel
from pacbayes._tables.passes import usable_rows
from pacbayes._tables.table import Table

_CHOOSE_A_LOSS = (
    "say what to bound: --target-range LOW HIGH for the squared error, --tolerance T for the "
    "share of misses, or --miss-rate P for the tolerance. For classes, name the target in "
    "--categorical"
)


def run(arguments: Namespace) -> None:
    if arguments.weights is not None:
        raise UsageError("certify refuses --weights: copies of a row are not independent rows")
    if arguments.target_range and not arguments.target_range[0] < arguments.target_range[1]:
        raise UsageError("--target-range takes the low end first, and a higher one second")
    is_additive = additive.is_wanted(arguments)
    files.check_outputs(arguments)
    if arguments.predictions:
        sign_off.run(arguments)
        return
    sign_off.refuse_its_options(arguments)
    options = {name: getattr(arguments, name) for name in ("delta", "method", "predictor", "prior")}
    options |= {"random_state": arguments.seed, "n_threads": arguments.threads}
    with Progress("certifying") as progress:
        opener = additive.open_table if is_additive else files.open_table
        read = partial(opener, arguments, progress, groups=arguments.groups)
        table, of_classes = read(), sign_off.implied_loss(arguments) == "zero_one"
        if is_additive:
            options["estimator"] = _additive_estimator(arguments, of_classes)
        if of_classes:
            model = _classifier(table := _as_classes(table, arguments, read), options)
        else:
            model = _regression(table, arguments, options)
    results.deliver(model, arguments, table.notes)


def _additive_estimator(arguments: Namespace, of_classes: bool) -> Any:
    if arguments.method == "pac_bayes" or arguments.prior != "learnt":
        raise UsageError(
            "an additive model has no --prior, and its --method is sequential or holdout"
        )
    if of_classes and arguments.family is not None:
        raise UsageError(f"--family is for a numeric target, so {_CHOOSE_A_LOSS}")
    return additive.estimator(arguments, of_classes=of_classes)


def _regression(table: Table, arguments: Namespace, options: dict[str, Any]) -> TableModel:
    from pacbayes._estimators.certified_regressor import CertifiedRegressor

    if table.has_class_target:
        raise ValueError(
            "--target-range, --tolerance and --miss-rate need a numeric target, but this one holds "
            "classes. Without them, the bound is on the rate of wrong answers"
        )
    estimator = CertifiedRegressor(
        loss=sign_off.implied_loss(arguments),
        target_range=arguments.target_range and tuple(arguments.target_range),
        tolerance=arguments.tolerance,
        miss_rate=arguments.miss_rate,
        **options,
    ).fit(table)
    if estimator.estimator is not None:
        return TableModel._of_estimator(estimator, table.encoding, RowCounts.of(table))
    # Intervals, updates and the page's evidence need the sums, which cost one more pass.
    wanted = arguments.output or arguments.report
    statistics = table.statistics(n_threads=arguments.threads) if wanted else None
    return TableModel(estimator, TableDesign(table.encoding), RowCounts.of(table), statistics)


def _as_classes(table: Table, arguments: Namespace, read: Callable[..., Table]) -> Table:
    """A target of numbers may be the labels of two classes."""
    if table.has_class_target:
        return table
    reader = table._reader
    assert isinstance(reader, Reader)
    first = usable_rows(table._known, reader.first_rows())
    if len(np.unique(first.values[len(table._known.features)])) > 2:
        raise UsageError(_CHOOSE_A_LOSS)
    # The inputs stay open, since a pipe cannot be opened again.
    return read(files=reader.inputs, categorical=[*arguments.categorical, arguments.target])


def _classifier(table: Table, options: dict[str, Any]) -> TableModel:
    from pacbayes._estimators.certified_classifier import CertifiedClassifier

    is_linear = "estimator" not in options
    if is_linear and options["method"] == "sequential" and len(table.classes or ()) == 2:
        raise UsageError("for a target of two classes, --method is pac_bayes or holdout")
    if len(table.classes or ()) < 2:
        require_two_classes(table)
    estimator = CertifiedClassifier(**options).fit(table)
    return TableModel._of_estimator(estimator, table.encoding, RowCounts.of(table))
