"""The sections that describe a model: rows, certificate, coefficients, evidence, comparison."""

import itertools
import math
import warnings
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

from pacbayes._base.arrays import FloatArray
from pacbayes._base.display import format_cell
from pacbayes._base.errors import NumericalError
from pacbayes._data.terms import NONE
from pacbayes._design.table_design import Design
from pacbayes._fit.effects import MEANING
from pacbayes._report.section import Figure, Section, counted
from pacbayes._report.values import Values, centring_of
from pacbayes._saving.table_model import TableModel

if TYPE_CHECKING:
    from pacbayes._certify.certificate import Certificate
    from pacbayes._fit.selection import Selection

_MOST_PLOTTED = 25
_MOST_EFFECTS_PLOTTED = 40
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
        found = [comparison(selection, model._design, values), inclusion(model, values)]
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
    """A category's levels show their effects, if the model knows their shares of the rows."""
    intervals = values.get("intervals", {})
    lines = {
        name: [each, *intervals.get(name, ())] for name, each in values["coefficients"].items()
    }
    lines |= values["effects"]
    intercept = [values["intercept"], *values.get("intercept_interval", ())]
    table = [[name, *lines[name]] for name in _term_names(model)]
    table.append(["(intercept)", *(values["centred_intercept"] or intercept)])
    header = ["column", "effect" if values["effects"] else "coefficient"]
    if intervals:
        header += [f"{100 * values['level']:.10g}% from", "to"]
    for row in table:
        ends = zip(row[2 : len(header)], (-math.inf, math.inf), strict=False)
        row[2:] = [infinity if end is None else end for end, infinity in ends]
    figure = _effects(model, values, table[:-1])
    shown = table if any(table[-1][1:]) else table[:-1]
    heading = "Coefficients of the average" if "models" in values else "Coefficients"
    return Section(heading, header, shown, _coefficient_notes(model, values), figure)


def _term_names(model: TableModel) -> list[str]:
    centring = centring_of(model)
    return centring.labels[:-1] if centring else model._design.names


def _coefficient_notes(model: TableModel, values: Values) -> list[str]:
    notes = [MEANING] if values["effects"] else []
    features = model.encoding.features
    if not notes and any(column.levels for column in features):
        notes.append(
            "Only the differences between a category's levels have a meaning here. For each "
            "level's effect, fit the model to its table again: it lacks their shares of the rows."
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


def _effects(model: TableModel, values: Values, table: Sequence[Sequence[Any]]) -> Figure | None:
    if not table:
        return None
    numbers = np.array([row[1:] for row in table], dtype=np.float64)
    steps = _steps(model)
    unit = "coefficient"
    if steps is not None:
        steps = steps[:, np.newaxis]
        numbers = np.where(steps > 0, numbers, 0.0) * steps  # an interval may be infinite
        outcome = "score" if model._certificate else "log odds"
        step = "a level, or for " * bool(values["effects"]) + "one standard deviation of a column"
        unit = f"change in the {outcome if values['classes'] else 'prediction'} for {step}"
    largest = np.argsort(-np.abs(numbers[:, 0]), kind="stable")[:_MOST_EFFECTS_PLOTTED]
    noun = "effects" if values["effects"] else "coefficients"
    caption = f"The {noun}" if len(largest) == len(table) else f"The {len(largest)} largest {noun}"
    caption += ", each in its column's own units" if steps is None else ", on a common scale"
    caption += ", with their credible intervals." if "intervals" in values else "."
    if values["effects"]:
        largest.sort()  # so that a category's levels stay together
        caption += " A level is measured from its category's mean."
    names = [table[index][0] for index in largest]
    draw = _drawing("_report.figures", "effects", names=names, values=numbers[largest], unit=unit)
    return Figure(caption, draw, len(largest))


def _steps(model: TableModel) -> FloatArray | None:
    """A typical change in each row of the table of coefficients. A level is taken whole."""
    if centring := centring_of(model):
        deviations = centring.deviations
        return np.array([1 if t.is_level else deviations[t.feature] for t in centring.terms])
    return model._statistics._moments()[1][model._design.used] if model._statistics else None


def evidence(values: Values, heading: str = "Evidence") -> list[Section]:
    if "approximate_log_evidence" in values:
        facts = [("approximate log evidence", values["approximate_log_evidence"])]
        facts += [("prior", values["prior"]), ("prior variance", values["prior_variance"])]
        return [
            Section(
                heading, (), facts, ["The evidence and the intervals are Gaussian approximations."]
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


def inclusion(model: TableModel, values: Values) -> Section:
    selection, centring = model._fitted.selection_, centring_of(model)
    best = values["models"][0]
    chances = {"inclusion": dict(values["inclusion_probabilities"])}
    if not selection.exact:
        chances["its error"] = dict(values["inclusion_errors"])
    means = values["coefficients"] | {name: line[0] for name, line in values["effects"].items()}
    stds = values["coefficient_stds"] | values["effect_stds"]
    in_best, intercepts = dict(best["coefficients"]), [values["intercept"], best["intercept"]]
    if centring:
        coef = [in_best.get(name, 0.0) for name in model._design.names]
        centred = centring.estimates(coef, best["intercept"]).tolist()
        in_best |= {name: effect for name, effect in centring.of_levels(centred).items() if effect}
        intercepts = [values["centred_intercept"][0], centred[-1]]
        # A reference level comes and goes with the next level of its category.
        for term, following in itertools.pairwise(centring.terms):
            if term.feature == NONE and term.category == following.category:
                for column in chances.values():
                    column[term.name] = column[following.name]
    columns = {**chances, f"mean {'effect' if centring else 'coefficient'}": means}
    columns |= {"std": stds, "in the best": in_best}
    names = _term_names(model)
    table = [[name, *(column.get(name) for column in columns.values())] for name in names]
    if any(intercepts):
        table.append(["(intercept)", *[None] * len(chances), intercepts[0], None, intercepts[1]])
    notes = [
        "Inclusion is the probability that the column is in the model. Means are over all models, "
        "and predictions use them.",
        *([MEANING] if centring else []),
    ]
    draw = _drawing("plot", "inclusion_probabilities", selection)
    figure = Figure("How surely each column belongs.", draw, min(len(table), _MOST_PLOTTED))
    return Section("Columns", ["column", *columns], table, notes, figure)


def _subsets(model: TableModel) -> list[Section]:
    """The comparison that `pacbayes select` would make with its defaults."""
    from pacbayes._fit.selection import select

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
