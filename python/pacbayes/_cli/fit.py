"""`pacbayes fit`."""

from argparse import Namespace

from pacbayes._cli import files, results
from pacbayes._cli.console import Progress, UsageError
from pacbayes._data.columns import BOOLEAN
from pacbayes._data.errors import listed
from pacbayes._design.table_design import TableDesign
from pacbayes._fit.posterior import Options
from pacbayes._saving import fitting
from pacbayes._saving.table_model import RowCounts, TableModel
from pacbayes._tables.table import Table


def run(arguments: Namespace) -> None:
    options = Options(
        arguments.prior,
        arguments.prior_variance,
        arguments.noise_variance,
        arguments.fit_intercept,
        arguments.g,
    )
    with UsageError.for_bad_options():
        options.to_core()
    files.check_outputs(arguments)
    with Progress("reading") as progress:
        table = files.open_table(arguments, progress)
        if table.has_class_target:
            model = _logistic(table, options, arguments.threads)
        else:
            statistics = table.statistics(
                precision=arguments.precision, n_threads=arguments.threads
            )
            progress.begin("solving")
            design = TableDesign(table.encoding)
            counts = RowCounts.of(table)
            model = fitting.regression(design, statistics, counts, options, arguments.threads)
    notes = table.notes
    if table.encoding.targets[0].kind == BOOLEAN:
        notes.append(
            "the target was read as 1 and 0. For a logistic model, name it in `categorical`"
        )
    results.deliver(model, arguments, notes)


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
            " For more, see 'pacbayes certify', or certify_ensemble in Python."
            if len(classes) > 2
            else ""
        )
        raise ValueError(
            f"the target {listed(table.encoding.target_names)} must hold numbers or two classes, "
            f"but has {len(classes):,}: {listed(classes)}.{advice}"
        )
