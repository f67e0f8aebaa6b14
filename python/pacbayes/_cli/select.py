"""`pacbayes select`."""

from argparse import Namespace

from pacbayes._cli import files, results
from pacbayes._cli.console import Progress, UsageError
from pacbayes._data.errors import listed
from pacbayes._design.table_design import Polynomial, TableDesign, round_centre
from pacbayes._evaluation.own_rows import checks_of
from pacbayes._fit.selection_options import SelectionOptions
from pacbayes._saving import fitting
from pacbayes._saving.table_model import RowCounts
from pacbayes._tables.table import Table

_DEFAULT_DEGREE = 7
_DEFAULT_TOP = 10


def run(arguments: Namespace) -> None:
    options = _options(arguments)
    files.check_outputs(arguments)
    with Progress("reading") as progress:
        table = files.open_table(arguments, progress)
        polynomial = _polynomial(table, arguments) if arguments.polynomial else None
        statistics, sample = fitting.statistics_of(
            table, polynomial, arguments.precision, arguments.threads
        )
        progress.begin("comparing models")
        design = TableDesign(table.encoding, polynomial)
        parameters = options._asdict() | {"n_threads": arguments.threads}
        model = fitting.average(design, statistics, RowCounts.of(table), parameters)
        model._checks = checks_of(model, sample)
    results.deliver(model, arguments, table.notes)


def _options(arguments: Namespace) -> SelectionOptions:
    if not arguments.polynomial and (arguments.max_degree or arguments.centre is not None):
        raise UsageError("--max-degree and --centre need --polynomial COLUMN")
    options = SelectionOptions(
        models=arguments.models,
        prior=arguments.prior,
        g=arguments.g,
        prior_variance=arguments.prior_variance,
        noise_variance=arguments.noise_variance,
        model_prior=arguments.model_prior,
        fit_intercept=arguments.fit_intercept,
        n_best=arguments.top or (None if arguments.polynomial else _DEFAULT_TOP),
        n_scans=arguments.scans,
        random_state=arguments.seed,
    )
    with UsageError.for_bad_options():
        options.to_core(1, None)
    return options


def _polynomial(table: Table, arguments: Namespace) -> Polynomial:
    name = table.column_name(arguments.polynomial, "polynomial")
    encoding = table.encoding
    if table.has_class_target:
        raise ValueError(f"the target {listed(encoding.target_names)} must hold numbers")
    if name not in encoding.feature_names:
        numeric = [column for column in encoding.groups if column in encoding.feature_names]
        raise ValueError(
            f"--polynomial needs one of the model's numeric columns ({listed(numeric)}); "
            f"got {name!r}"
        )
    polynomial = Polynomial(name, arguments.max_degree or _DEFAULT_DEGREE, arguments.centre or 0.0)
    if arguments.centre is None and arguments.fit_intercept:
        statistics = table.statistics(precision="double", n_threads=arguments.threads)
        position = encoding.names.index(name)
        centre = round_centre(*(float(moment[position]) for moment in statistics._moments()))
        polynomial = polynomial._replace(centre=centre)
    if repeated := set(polynomial.names) & set(encoding.feature_names):
        raise ValueError(
            f"the file already has {listed(sorted(repeated))}: leave it out with --drop"
        )
    return polynomial
