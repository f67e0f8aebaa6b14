"""The sections that describe a model: rows, certificate, coefficients, evidence, comparison."""

import math
import warnings
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

from pacbayes._display import format_cell
from pacbayes._errors import NumericalError
from pacbayes._models.design import Design
from pacbayes._models.table_model import TableModel
from pacbayes._report.section import Figure, Section, counted
from pacbayes._report.values import Values

if TYPE_CHECKING:
    from pacbayes._certificate import Certificate
    from pacbayes._selection import Selection

_MOST_PLOTTED = 25
_MOST_COMPARED = 300
_LONGEST_MODEL_NAME = 44
_TITLES = {
    "AveragingRegressor": "Model comparison",
    "BayesianLogisticClassifier": "Bayesian logistic regression",
    "BayesianRegressor": "Bayesian regression",
    "CertifiedClassifier": "Certified classifier",
    "CertifiedRegressor": "Certified regression",
    "MAPRegressor": "Regression",
}
_BOUNDARIES = {
    "no_signal": "The evidence is greatest with no signal, so every coefficient is 0.",
    "no_noise": "The columns fit the target exactly. This is the limit without noise.",
    "constant_target": "The target is constant, so the evidence has no maximum.",
}


def title(values: Values) -> str:
    return f"{_TITLES[values['model']]} for {values['target']}"


def main_sections(model: TableModel, values: Values) -> list[Section]:
    """What the command itself found, apart from a certificate."""
    if model._certificate:
        found = [coefficients(model, values)]
    elif "models" in values:
        selection = model._fitted.selection_
        found = [comparison(selection, model._design, values), inclusion(selection, values)]
    else:
        found = [coefficients(model, values), *evidence(values)]
    return [rows(values), *found]


def further_sections(model: TableModel, values: Values) -> list[Section]:
    """What a page adds, since the statistics give it for nothing."""
    sections = []
    if "models" in values:
        best = values | values["models"][0]
        # The table of columns has the numbers already.
        sections = [coefficients(model, values)._replace(rows=(), notes=())]
        sections += evidence(best, "Evidence of the best model")
    elif model._statistics:
        if model._plain_posterior:
            plain = model._plain_posterior.summary().to_dict()
            sections += evidence(plain, "Evidence of the uncertified Bayesian fit to the same rows")
        sections += _subsets(model)
    if not model._certificate:
        advice = "This model has none: nothing here bounds its error on new data."
        sections.append(
            Section("Certificate", notes=[f"{advice} 'pacbayes certify' fits one that has."])
        )
    return sections


def rows(values: Values) -> Section:
    if values["rows"] is None:
        return Section(title(values))
    lead = f"{counted(values['rows'], 'row')} used"
    if values["total_weight"] is not None:
        lead += f", of total weight {format_cell(values['total_weight'])}"
    if values["rows_dropped"]:
        lead += f"; {values['rows_dropped']:,} dropped for missing values"
    missing = list((values["missing"] or {}).items())
    return Section(title(values), ["column", "missing cells"], missing, lead=f"{lead}.")


def certificate(result: "Certificate") -> Section:
    loss = {"squared_error": "mean squared error", "tolerance": "miss rate"}.get(
        result.loss, "error rate"
    )
    facts = [
        (f"bound on the {loss}", result.bound),
        (f"{loss} on the counted rows", result.empirical_risk),
        (f"{loss} of the best constant", result.baseline),
        ("rows counted", result.n_counted),
        ("method", result.method),
        ("predictor", result.predictor),
        ("seed", None if result.seed is None else str(result.seed)),
    ]
    notes = [
        "This assumes that the rows, and the new ones, are independent draws from one population. "
        "It does not hold for time series or repeated customers.",
        *result.assumptions,
    ]
    caption = "The bound, beside the loss on the rows it counted and that of a constant prediction."
    figure = Figure(caption, _drawing("plot", "certificate", result), 4)
    known = [fact for fact in facts if fact[1] is not None]
    return Section("Certificate", (), known, notes, figure, lead=str(result))


def coefficients(model: TableModel, values: Values) -> Section:
    header = ["column", "coefficient"]
    table = [[name, value] for name, value in values["coefficients"].items()]
    table.append(["(intercept)", values["intercept"]])
    if "intervals" in values:
        header += [f"{100 * values['level']:.10g}% from", "to"]
        intervals = [*values["intervals"].values(), values["intercept_interval"]]
        for row, (lower, upper) in zip(table, intervals, strict=True):
            row += [-math.inf if lower is None else lower, math.inf if upper is None else upper]
    figure = _effects(model, values, table[:-1])
    shown = table if any(table[-1][1:]) else table[:-1]
    heading = "Coefficients of the average" if "models" in values else "Coefficients"
    return Section(heading, header, shown, _coefficient_notes(model, values), figure)


def _coefficient_notes(model: TableModel, values: Values) -> list[str]:
    notes = _reference_notes(values)
    features = model.encoding.features
    if not notes and "intervals" in values and any(column.levels for column in features):
        notes.append(
            "The rows determine only the differences between a category's levels, so the "
            "intervals of the levels and the intercept share one uncertain shift."
        )
    if any(column.kind == "date" for column in features):
        notes.append("Dates count in days since 1970.")
    if values["classes"]:
        notes.append(f"Positive coefficients favour {values['classes'][1]!r}.")
    if model._certificate and (model._certificate.predictor == "gibbs" or not values["classes"]):
        notes.append(
            "These give the model's mean linear function. The certificate covers what "
            "'pacbayes predict' does, which may also clip, average or draw."
        )
    return notes


def _reference_notes(values: Values) -> list[str]:
    levels = ", ".join(values["reference_levels"])
    return [f"Levels are measured from {levels}."] if levels else []


def _effects(model: TableModel, values: Values, table: Sequence[Sequence[Any]]) -> Figure | None:
    if not table:
        return None
    numbers = np.array([row[1:] for row in table], dtype=np.float64)
    unit = "coefficient"
    if model._statistics:
        spreads = model._statistics._moments()[1][model._design.used, np.newaxis]
        numbers = np.where(spreads > 0, numbers, 0.0) * spreads  # an interval may be infinite
        unit = "change in the prediction for one standard deviation of the column"
    largest = np.argsort(-np.abs(numbers[:, 0]), kind="stable")[:_MOST_PLOTTED]
    caption = "The coefficients" if len(largest) == len(table) else f"The {len(largest)} largest"
    caption += ", on a common scale" if model._statistics else ", each in its column's own units"
    caption += ", with their credible intervals." if "intervals" in values else "."
    names = [table[index][0] for index in largest]
    draw = _drawing("_report.figures", "effects", names=names, values=numbers[largest], unit=unit)
    return Figure(caption, draw, len(largest))


def evidence(values: Values, heading: str = "Evidence") -> list[Section]:
    if "approximate_log_evidence" in values:
        facts = [("approximate log evidence", values["approximate_log_evidence"])]
        facts += [("prior", values["prior"]), ("prior variance", values["prior_variance"])]
        return [
            Section(
                heading, (), facts, ["The evidence and the intervals are Laplace's approximation."]
            )
        ]
    if "kl" not in values:
        return []
    risk, kl, total = values["empirical_risk"], values["kl"], values["log_evidence"]
    risk_term = None if risk is None else values["n_effective"] * risk
    is_flat = values["prior_variance"] is None
    width = "g" if "models" in values and values["prior"] == "g" else "prior variance"
    facts = [
        ("log evidence", total),
        (f"{values['n_effective']:,.15g} x empirical risk", risk_term),
        ("KL from the prior", kl),
        ("noise variance", values["noise_variance"]),
        (width, values["prior_variance"]),
        ("prior", "flat" if is_flat else values["prior"]),
    ]
    figure = None
    adds_up = None not in (total, risk_term, kl) and math.isclose(-total, risk_term + kl)
    if values.get("boundary"):
        note = _BOUNDARIES[values["boundary"]]
    elif total is None or kl is None or risk_term is None:
        note = "Least squares has no evidence." if is_flat else "The evidence is not finite."
    elif values["prior"] == "g" and not adds_up:
        note = "The evidence integrates the noise out. Risk and KL are at the variance shown."
    else:
        note = "Misfit (the risk term) and complexity (the KL) add up to minus the log evidence."
    if kl is not None and risk_term is not None:
        caption = "Misfit and complexity, at the noise variance shown. A lower sum is better."
        draw = _drawing(
            "_report.figures", "evidence_terms", risk_term=risk_term, kl=kl, is_evidence=adds_up
        )
        figure = Figure(caption, draw, 3)
    shown = [fact for fact in facts if isinstance(fact[1], float | str)]
    notes = [note]
    if figure and values.get("intercept"):
        notes.append("The intercept uses up one row.")
    return [Section(heading, (), shown, notes, figure)]


def comparison(selection: "Selection", design: Design, values: Values) -> Section:
    if "polynomial" in values:
        names = [f"degree {degree}" for degree in values["polynomial"]["degrees"]]
        best = f"The most probable model has {names[0]} in {values['polynomial']['column']}"
    else:
        groups = design.groups
        lists = [list(dict.fromkeys(groups[j] for j in each.columns)) for each in selection.models]
        names = _model_names(lists)
        best = f"The most probable model uses {', '.join(lists[0]) or 'no columns'}"
    keys = ("probability", "log_evidence", "empirical_risk", "kl")
    table = [
        [name, *(getattr(each, key) for key in keys)]
        for name, each in zip(names, selection.models, strict=True)
    ]
    how = "compared" if selection.exact else "searched at random, so these are estimates"
    notes = [
        f"{selection._count().capitalize()} {how}, under the {selection.prior} prior.",
        "In Germain et al.'s bounds on the log loss, which are not certificates, averaging beats "
        f"selecting the best by {selection.averaging_gain:.3g} nats a row.",
        *selection.notes,
    ]
    probabilities = [each.probability for each in selection.models]
    draw = _drawing(
        "_report.figures",
        "probabilities",
        names=names[:_MOST_PLOTTED],
        values=probabilities[:_MOST_PLOTTED],
    )
    figure = Figure("The most probable models.", draw, min(len(names), _MOST_PLOTTED))
    header = ["model", "probability", "log evidence", "empirical risk", "KL"]
    return Section("Best models", header, table, notes, figure, lead=f"{best}.")


def _model_names(models: Sequence[Sequence[str]]) -> list[str]:
    """Each model's columns or, where those are too long to compare, its changes from the best."""
    names = [", ".join(columns) or "(no columns)" for columns in models]
    if max(map(len, names)) <= _LONGEST_MODEL_NAME:
        return names
    best = models[0]
    return [f"the best ({counted(len(best), 'column')})"] + [
        " ".join(
            [f"+{name}" for name in columns if name not in best]
            + [f"-{name}" for name in best if name not in columns]
        )
        or "the same columns"
        for columns in models[1:]
    ]


def inclusion(selection: "Selection", values: Values) -> Section:
    keys = {"inclusion": "inclusion_probabilities", "its error": "inclusion_errors"}
    keys |= {"mean coefficient": "coefficients", "std": "coefficient_stds"}
    if selection.exact:
        del keys["its error"]
    best = values["models"][0]
    table = [
        [name, *(values[key][name] for key in keys.values()), best["coefficients"].get(name)]
        for name in values["coefficients"]
    ]
    if values["intercept"] or best["intercept"]:
        means = (values["intercept"] if key == "coefficients" else None for key in keys.values())
        table.append(["(intercept)", *means, best["intercept"]])
    notes = [
        "Inclusion is the probability that the column is in the model. Means are over all models, "
        "and predictions use them.",
        *_reference_notes(values),
    ]
    draw = _drawing("plot", "inclusion_probabilities", selection)
    figure = Figure("How surely each column belongs.", draw, min(len(table), _MOST_PLOTTED))
    return Section("Columns", ["column", *keys, "in the best"], table, notes, figure)


def _subsets(model: TableModel) -> list[Section]:
    """The comparison that `pacbayes select` would make with its defaults."""
    from pacbayes._selection import select

    assert model._statistics is not None
    fitted = model._fitted
    intercept = getattr(getattr(fitted, "options", fitted), "fit_intercept", True)
    design = Design(model.encoding).with_references(intercept)
    try:
        if len(design.used) > _MOST_COMPARED:
            raise ValueError("there are too many columns for a quick one. Run 'pacbayes select'")
        with warnings.catch_warnings(action="ignore"):  # the section's notes repeat them
            statistics = design.narrow(model._statistics)
            selection = select(statistics, groups=design.groups, fit_intercept=intercept, n_best=10)
    except (ValueError, NumericalError) as error:
        return [Section("Model comparison", notes=[f"None was made: {error}."])]
    section = comparison(selection, design, {})
    aside = (
        "This comparison of subsets of the columns is for information. The model above uses all."
    )
    return [section._replace(title="Model comparison", notes=[aside, *section.notes])]


def _drawing(module: str, name: str, *arguments: Any, **options: Any) -> Callable[[Any], object]:
    """A call of a plotting function, which imports Matplotlib only if it is made."""
    return lambda ax: getattr(import_module(f"pacbayes.{module}"), name)(
        *arguments, ax=ax, **options
    )
