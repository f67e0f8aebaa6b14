"""The description of a table model: its estimator's own, and what the table adds."""

import warnings
from contextlib import suppress
from typing import Any

import numpy as np

from pacbayes._base.description import Description, Figure, Section
from pacbayes._base.display import counted, format_cell
from pacbayes._base.errors import NumericalError
from pacbayes._design.design import spans
from pacbayes._design.table_design import TableDesign
from pacbayes._fit.effects import Centring
from pacbayes._fit.posterior import Posterior
from pacbayes._fit.sections import Context

TableModel = Any  # the class itself imports this module

_MOST_COMPARED = 300
_MOST_REFITTED, _MOST_DRAWN = 100, 30


def describe(model: TableModel, context: Context) -> Description:
    fitted = model._fitted
    if not model._is_additive:
        context = _with_table(context, model)
    if isinstance(fitted, Posterior):
        posterior = fitted.under(model._design)
        own = posterior.summary(context.level, model._checks)._description(context)
        if context.for_page:
            own = own._replace(sections=[*own.sections[:-1], _evidence(posterior, "Evidence")])
    else:
        own = fitted._description(context)
    about = _about(model)
    if model._is_additive:
        facts = [fact for fact in own.data.rows if fact[0] != "rows"]
        own = own._replace(sections=[own.data._replace(title="Model", rows=facts), *own.sections])

    def values() -> dict[str, Any]:
        found = own.values() | _degrees(model)
        return about | {key: item for key, item in found.items() if key not in about}

    return own._replace(
        title=f"{own.title} for {', '.join(model.encoding.target_names)}",
        sections=[*own.sections, *(_further_sections(model) if context.for_page else ())],
        values=values,
        data=_data(about),
    )


def _with_table(context: Context, model: TableModel) -> Context:
    design, statistics, encoding = model._design, model._statistics, model.encoding
    if statistics:
        statistics = statistics._under(design)
        centring = Centring.of_statistics(statistics)
    else:
        centring = model._fitted._centring
    notes = []
    if centring is None and any(column.levels for column in encoding.features):
        notes.append(
            "Only the differences between a category's levels have a meaning here. For each "
            "level's effect, fit the model to its table again: it lacks their shares of the rows."
        )
    if any(column.kind == "date" for column in encoding.features):
        notes.append("Dates count in days since 1970.")
    if any(column.blanks for column, _ in design.fillable):
        notes.append("A blank in a column of numbers counts as its mean, and sets its indicator.")
    if len(encoding.classes or ()) == 2:
        notes.append(f"Positive coefficients favour {encoding.targets[0].levels[1]!r}.")
    polynomial = design.polynomial
    return context._replace(
        names=design.names,
        sources=design.groups,
        deviations=statistics._moments()[1][: statistics.n_features] if statistics else None,
        centring=centring,
        notes=notes,
        polynomial=(polynomial.column, len(design.degrees()[0])) if polynomial else None,
    )


def _about(model: TableModel) -> dict[str, Any]:
    counts, statistics, certificate = model._counts, model._statistics, model._certificate
    rows = statistics.n_samples if statistics else certificate.n_samples if certificate else None
    classes = model.encoding.classes
    if model._is_additive:
        rows, classes = model._fitted._model.moments.weight, model._fitted._labels() or None
    return {
        "model": model._kind,
        "target": model.encoding.target_names[0],
        "classes": classes,
        "rows": counts.used if counts else rows,
        "rows_dropped": counts.dropped if counts else None,
        "missing": counts.missing if counts else None,
        "total_weight": rows if model.encoding.weights else None,
        "reference_levels": [model._design.all_names[j] for j in model._design.references],
        "fills": dict(model._design.fills or {}),
        "certificate": certificate.to_dict() if certificate else None,
    }


def _degrees(model: TableModel) -> dict[str, Any]:
    if (polynomial := model._design.polynomial) is None:
        return {}
    others = len(model._design.degrees()[0])
    degrees = [len(each.columns) - others for each in model._fitted.selection_.models]
    found = {"column": polynomial.column, "centre": polynomial.centre, "degrees": degrees}
    return {"polynomial": found}


def _data(about: dict[str, Any]) -> Section:
    if about["rows"] is None:
        return Section("Data")
    lead = f"{counted(about['rows'], 'row')} used"
    if about["total_weight"] is not None:
        lead += f", of total weight {format_cell(about['total_weight'])}"
    if about["rows_dropped"]:
        lead += f"; {about['rows_dropped']:,} dropped for missing values"
    missing = list((about["missing"] or {}).items())
    return Section("Data", ["column", "missing cells"], missing, lead=f"{lead}.")


def _further_sections(model: TableModel) -> list[Section]:
    """What a page adds, since the statistics give it for nothing."""
    sections = []
    if model._plain_posterior:
        title = "Evidence of the uncertified Bayesian fit to the same rows"
        sections.append(_evidence(model._plain_posterior, title))
    if model._statistics and not hasattr(model._fitted, "selection_"):
        sections.append(_subsets(model))
    return sections


def _evidence(posterior: Posterior, title: str) -> Section:
    """With a plot of what each column adds to it, from a fit without that column."""
    section, statistics = posterior.summary()._evidence(title, 0), posterior.statistics
    assert statistics._design is not None
    terms, d = list(spans(statistics._design.terms)), statistics.n_features
    is_quick = d <= (_MOST_DRAWN if posterior.options.prior == "ard" else _MOST_COMPARED)
    if not (is_quick and 1 < len(terms) <= _MOST_REFITTED and np.isfinite(posterior.log_evidence)):
        return section
    lost = {}
    with warnings.catch_warnings(action="ignore"), suppress(ValueError, NumericalError):
        for term, span in terms:
            others = statistics._remap([j for j in range(d) if j not in span])
            lost[term.name] = (
                posterior.log_evidence - Posterior(others, posterior.options).log_evidence
            )
    if len(lost) < len(terms) or not np.isfinite(list(lost.values())).all():
        return section
    names = sorted(lost, key=lambda name: -lost[name])
    caption = (
        "What each column adds, given the others. Within the grey band the rows hardly tell, and "
        "below 0 the model is better without it."
    )
    if len(names) > _MOST_DRAWN:
        names = names[: _MOST_DRAWN - 10] + names[-10:]
        caption += f" These are the best {_MOST_DRAWN - 10} and the worst 10."
    arguments = {"names": names, "values": [lost[name] for name in names]}
    return section._replace(
        figure=Figure(caption, "_estimates.evidence_lost", arguments, len(names))
    )


def _subsets(model: TableModel) -> Section:
    """The comparison that `pacbayes select` would make with its defaults."""
    from pacbayes._fit.selection import select
    from pacbayes._fit.selection_sections import comparison

    assert model._statistics is not None
    fitted = model._fitted
    intercept = getattr(getattr(fitted, "options", fitted), "fit_intercept", True)
    design = TableDesign(model.encoding).with_references(intercept)
    try:
        if len(design.used) > _MOST_COMPARED:
            raise ValueError("there are too many columns for a quick one. Run 'pacbayes select'")
        with warnings.catch_warnings(action="ignore"):  # the section's advice repeats them
            statistics = model._statistics._of(TableDesign(model.encoding))._for_model(
                True, intercept
            )
            selection = select(statistics, groups=design.groups, fit_intercept=intercept, n_best=10)
    except (ValueError, NumericalError) as error:
        return Section("Model comparison", advice=[f"None was made: {error}."])
    section = comparison(selection, Context(sources=design.groups))
    aside = (
        "This comparison of subsets of the columns is for information. The model above uses all."
    )
    return section._replace(title="Model comparison", notes=[aside, *section.notes])
