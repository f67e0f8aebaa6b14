"""Table models that follow from statistics alone, and the joining of several into one."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

from pacbayes._design.encoding import Encoding
from pacbayes._design.table_design import Polynomial, TableDesign, needs_references
from pacbayes._diagnostics.sample import ROWS_BESIDE_SUMS, Sample, sampled
from pacbayes._fit.posterior import Options, Posterior
from pacbayes._saving.table_model import RowCounts, TableModel
from pacbayes._tables.statistics import Statistics, join_statistics
from pacbayes._tables.table import Table

Shard = tuple[Encoding, Statistics, RowCounts | None]


def statistics_of(
    table: Table, polynomial: Polynomial | None, precision: str, n_threads: int | None
) -> tuple[Statistics, Sample | None]:
    """With a sample of the rows, for the checks of a model."""
    if polynomial and any(c.blanks for c in table.encoding.features if c.name == polynomial.column):
        raise ValueError(f"the powers of {polynomial.column!r} need a value in every row")
    rows, sample = sampled(table, ROWS_BESIDE_SUMS)
    source = TableDesign(table.encoding, polynomial).over(rows) if polynomial else rows
    return Statistics(precision=precision, n_threads=n_threads).update(source), sample()


def _narrowed(design: TableDesign, statistics: Statistics, options: Any) -> Statistics:
    references = needs_references(options.prior, options.prior_variance)
    return statistics._of(design)._for_model(references, options.fit_intercept)


def regression(
    design: TableDesign,
    statistics: Statistics,
    counts: RowCounts | None,
    options: Options,
    n_threads: int | None = None,
) -> TableModel:
    posterior = Posterior(_narrowed(design, statistics, options), options, n_threads).solve()
    return TableModel(posterior, design, counts, statistics)


def candidates(design: TableDesign) -> dict[str, Any]:
    """The options of `select` that name columns by position, and so follow the design."""
    return {"models": design.degrees()} if design.polynomial else {"groups": design.groups}


def average(
    design: TableDesign,
    statistics: Statistics,
    counts: RowCounts | None,
    options: Mapping[str, Any],
) -> TableModel:
    from pacbayes._estimators.averaging import AveragingRegressor

    estimator = AveragingRegressor(**options)
    narrowed = _narrowed(design, statistics, estimator)
    estimator.set_params(**candidates(narrowed._design or design))
    return TableModel(estimator.fit_statistics(narrowed), design, counts, statistics)


def shard(model: TableModel, name: str) -> Shard:
    """What a model remembers of its rows."""
    statistics = model._fitted._model.statistics if model._is_additive else model._statistics
    if statistics is None:
        kind = f"{model._fitted._model.family.name} model" if model._is_additive else model._kind
        raise ValueError(
            f"{name} is a {kind} that keeps no sums of its rows, so rows cannot be added "
            "to it. Fit it again on all the files"
        )
    return model.encoding, statistics, model._counts


def settings(model: TableModel) -> dict[str, Any]:
    """What must agree between models that are to be merged."""
    fitted, polynomial = model._fitted, model._design.polynomial
    if model._is_additive:
        return {"kind": model._kind, "formula": fitted.formula}
    if isinstance(fitted, Posterior) or model._certificate:
        return {"kind": "BayesianRegressor", **_regression_options(model)._asdict()}
    ignored = {"precision", "n_threads", "n_best", "incomplete"}
    ignored |= set(candidates(model._design)) if _follows_design(model) else set()
    options = {name: value for name, value in fitted.get_params().items() if name not in ignored}
    return {"kind": model._kind, **(polynomial._asdict() if polynomial else {}), **options}


def refit(model: TableModel, shards: Sequence[Shard], n_threads: int | None = None) -> TableModel:
    """A model with the settings of `model` and the rows of `shards`. It has no certificate."""
    encoding, statistics = join_statistics((encoding, sums) for encoding, sums, _ in shards)
    counts = _total([counts for *_, counts in shards])
    design = TableDesign(encoding, model._design.polynomial)
    fitted = model._fitted
    if isinstance(fitted, Posterior) or model._certificate:
        return regression(design, statistics, counts, _regression_options(model), n_threads)
    parameters = fitted.get_params() | {"n_threads": n_threads}
    if _follows_design(model):
        return average(design, statistics, counts, parameters)
    if design.names != model._design.all_names and _names_positions(parameters):
        raise ValueError(
            "the new rows have new levels, which would move the columns that the model's "
            "candidates refer to. Fit it again in Python"
        )
    estimator = type(fitted)(**parameters).fit_statistics(statistics._of(design))
    return TableModel(estimator, design, counts, statistics)


def like(model: TableModel, table: Table, n_threads: int | None) -> TableModel:
    """An additive model with the design of `model`, and the rows of `table` alone."""
    estimator = copy.copy(model._fitted).set_params(n_threads=n_threads).like(table)
    return TableModel(estimator, model._design, RowCounts.of(table))


def merged(models: Sequence[TableModel]) -> TableModel:
    """The additive model of the rows of all these, which share a design."""
    estimator = copy.copy(models[0]._fitted)
    for other in models[1:]:
        estimator.merge(other._fitted)
    return TableModel(estimator, models[0]._design, _total([model._counts for model in models]))


def _total(parts: Sequence[RowCounts | None]) -> RowCounts | None:
    counts = parts[0]
    for more in parts[1:]:
        counts = counts.plus(more) if counts and more else None
    return counts


def _regression_options(model: TableModel) -> Options:
    return model._fitted.options if isinstance(model._fitted, Posterior) else Options()


def _follows_design(model: TableModel) -> bool:
    """Whether a command chose the candidates, and not the user of an estimator."""
    parameters = model._fitted.get_params()
    return all(parameters.get(name) == value for name, value in candidates(model._design).items())


def _names_positions(parameters: Mapping[str, Any]) -> bool:
    names = ("models", "groups", "model_prior")
    return any(isinstance(parameters.get(name), list) for name in names)
