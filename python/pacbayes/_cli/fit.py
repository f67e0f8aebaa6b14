"""`pacbayes fit`."""

from argparse import Namespace
from collections.abc import Mapping
from typing import Any

from pacbayes._base.errors import as_flag
from pacbayes._cli import additive, files, inference, results
from pacbayes._cli.console import Progress, UsageError
from pacbayes._cli.update import unused_levels
from pacbayes._data.columns import BOOLEAN
from pacbayes._data.errors import listed
from pacbayes._design.table_design import TableDesign
from pacbayes._evaluation.own_rows import checks_of
from pacbayes._fit.posterior import Options
from pacbayes._saving import fitting
from pacbayes._saving.table_model import RowCounts, TableModel
from pacbayes._tables.table import Table

# Options, with the values that they have when they are not given.
_OF_LINEAR_MODELS = {"prior": "scaled", "prior_variance": None, "noise_variance": None, "g": None}
_OF_LINEAR_MODELS |= {"precision": "auto"}
_OF_A_DESIGN: dict[str, Any] = {"additive": False, "drop": [], "categorical": []}
_OF_A_DESIGN |= dict.fromkeys(["formula", "interactions", "family", "target", "columns"])
_OF_A_DESIGN |= {"weights": None, "incomplete": None}


def run(arguments: Namespace) -> None:
    files.check_outputs(arguments)
    fit = _like if arguments.model else _additive if additive.is_wanted(arguments) else _linear
    if inference.is_robust(arguments) and fit is not _linear:
        raise UsageError(
            "--sandwich and --groups are for linear and logistic models. In --formula, "
            "(1 | shop) allows for clusters"
        )
    with Progress("reading") as progress:
        model, table = fit(arguments, progress)
    notes = table.notes
    if arguments.model:
        notes += unused_levels(model, table)
    elif table.encoding.targets[0].kind == BOOLEAN:
        notes.append(
            "the target was read as 1 and 0. For a logistic model, name it in `categorical`"
        )
    results.deliver(model, arguments, notes, inference.estimates(model, arguments, table))


def _refuse(arguments: Namespace, defaults: Mapping[str, object], reason: str) -> None:
    for name, default in defaults.items():
        if getattr(arguments, name) != default:
            raise UsageError(f"{as_flag(name)} does not apply: {reason}")


def _refuse_linear_options(arguments: Namespace) -> None:
    _refuse(arguments, _OF_LINEAR_MODELS, "an additive model chooses that itself")
    if not arguments.fit_intercept:
        raise UsageError("--no-intercept is for linear models. In --formula, write y ~ 0 + x")


def _additive(arguments: Namespace, progress: Progress) -> tuple[TableModel, Table]:
    _refuse_linear_options(arguments)
    table = additive.open_table(arguments, progress)
    of_classes = table.has_class_target
    estimator = additive.estimator(arguments, of_classes=of_classes, n_threads=arguments.threads)
    estimator.fit(table)
    return TableModel._of_estimator(estimator, table.encoding, RowCounts.of(table)), table


def _like(arguments: Namespace, progress: Progress) -> tuple[TableModel, Table]:
    _refuse_linear_options(arguments)
    _refuse(arguments, _OF_A_DESIGN, "the model of --like decides that")
    other = files.open_model(arguments.model, needs_target=True)
    if not other._is_additive:
        raise UsageError("--like takes an additive model. Linear ones can be merged without it")
    fitting.shard(other, arguments.model)
    table = files.open_table(arguments, progress, like=other.encoding)
    return fitting.like(other, table, arguments.threads), table


def _linear(arguments: Namespace, progress: Progress) -> tuple[TableModel, Table]:
    options = Options(
        arguments.prior,
        arguments.prior_variance,
        arguments.noise_variance,
        arguments.fit_intercept,
        arguments.g,
    )
    with UsageError.for_bad_options():
        options.to_core()
    table = inference.open_table(arguments, progress)
    if table.has_class_target:
        return _logistic(table, options, arguments.threads), table
    statistics, sample = fitting.statistics_of(table, None, arguments.precision, arguments.threads)
    progress.begin("solving")
    design, counts = TableDesign(table.encoding), RowCounts.of(table)
    model = fitting.regression(design, statistics, counts, options, arguments.threads)
    model._checks = checks_of(model, sample)
    return model, table


def _logistic(table: Table, options: Options, n_threads: int | None) -> TableModel:
    from pacbayes._estimators.logistic import BayesianLogisticClassifier

    if options.prior not in ("scaled", "isotropic") or options.noise_variance is not None:
        raise UsageError(
            "a target of classes gets a logistic model, which has no --noise-variance, "
            "and whose --prior is scaled or isotropic"
        )
    require_two_classes(table)
    estimator = BayesianLogisticClassifier(
        prior=options.prior,
        prior_variance=options.prior_variance,
        fit_intercept=options.fit_intercept,
        n_threads=n_threads,
    )
    return TableModel(estimator.fit(table), TableDesign(table.encoding), RowCounts.of(table))


def require_two_classes(table: Table) -> None:
    classes = table.encoding.classes or []
    if len(classes) != 2:
        advice = (
            " For more, see --additive, 'pacbayes certify', or certify_ensemble in Python."
            if len(classes) > 2
            else ""
        )
        raise ValueError(
            f"the target {listed(table.encoding.target_names)} must hold numbers or two classes, "
            f"but has {len(classes):,}: {listed(classes)}.{advice}"
        )
