"""The sections that describe a Selection."""

import itertools
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from pacbayes._base.description import Figure, Section
from pacbayes._base.display import counted
from pacbayes._fit.effects import MEANING, NONE
from pacbayes._fit.sections import INTERCEPT, Context, coefficient_section, evidence_section

Selection = Any  # the class itself imports this module

_MODELS_SHOWN = 10
_COLUMNS_SHOWN = 30
_MOST_PLOTTED = 25
_LONGEST_MODEL_NAME = 44


def sections(selection: Selection, context: Context) -> list[Section]:
    found = [comparison(selection, context), _columns(selection, context)]
    if not context.for_page:
        return found
    means = _estimates(selection.coef, selection.intercept, context)[:, np.newaxis]
    average = coefficient_section(
        "Coefficients of the average", context.names, means, context, "prediction"
    )
    best = evidence_section(
        "Evidence of the best model",
        asdict(selection.models[0]),
        selection.n_effective,
        selection.prior,
        selection._variance_name,
    )
    # The table of columns has the average's numbers already.
    return [*found, average._replace(rows=(), notes=()), best]


def comparison(selection: Selection, context: Context) -> Section:
    models = selection.models[: _MODELS_SHOWN if context.brief else None]
    if context.polynomial:
        column, others = context.polynomial
        names = [f"degree {len(each.columns) - others}" for each in models]
        lead = f"The most probable model has {names[0]} in {column}."
    else:
        sources = context.sources or context.names
        lists = [list(dict.fromkeys(sources[j] for j in each.columns)) for each in models]
        names = _model_names(lists)
        lead = f"The most probable model uses {', '.join(lists[0]) or 'no columns'}."
    keys = {"probability": "probability", "log evidence": "log_evidence"}
    keys |= {"empirical risk": "empirical_risk", "KL": "kl", **selection._grid_axes()}
    rows = [
        [name, *(getattr(each, key) for key in keys.values())]
        for name, each in zip(names, models, strict=True)
    ]
    how = "Comparison of" if selection.exact else "Estimates from a stochastic search of"
    notes = [
        f"{how} {selection._count()}, under the {selection.prior} prior.",
        "In Germain et al.'s bounds on the log loss, which are not certificates, averaging beats "
        f"selecting the best by {selection.averaging_gain:.3g} nats a row.",
    ]
    if selection.prior == "g" and not selection._noise_is_known:
        notes.append("Each model's risk and KL are at its own fitted noise variance.")
    plotted = [each.probability for each in models[:_MOST_PLOTTED]]
    arguments = {"names": names[:_MOST_PLOTTED], "values": plotted}
    figure = Figure("The most probable models.", "_selection.ranking", arguments, len(plotted))
    return Section("Best models", ["model", *keys], rows, notes, figure, lead, selection.notes)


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


def _estimates(coef: np.ndarray, intercept: float, context: Context) -> np.ndarray:
    """A number for each line of the table of columns, with the intercept last."""
    centring = context.centring
    return centring.estimates(coef, intercept) if centring else np.append(coef, intercept)


def _columns(selection: Selection, context: Context) -> Section:
    centring, best = context.centring, selection.models[0]
    names, features, stds = context.names, list(range(len(selection.coef))), selection.coef_std
    if centring:
        names, features = centring.labels[:-1], [term.feature for term in centring.lines]
        stds = selection._effect_moments(centring)[1]
        # A reference level comes and goes with the next level of its category.
        for line, (term, following) in enumerate(itertools.pairwise(centring.lines)):
            if term.feature == NONE and term.category == following.category:
                features[line] = following.feature
    chances = {"inclusion": selection.inclusion_probabilities}
    if not selection.exact:
        chances["its error"] = selection.inclusion_errors
    best_coef = np.zeros_like(selection.coef)
    best_coef[list(best.columns)] = best.coef
    means = _estimates(selection.coef, selection.intercept, context)
    in_best = _estimates(best_coef, best.intercept, context)
    notes = [
        "Inclusion is the probability that the column is in the model. Means are over all models, "
        "and predictions use them.",
        *([MEANING] if centring else []),
        f"The average has noise variance {selection.noise_variance:.6g} and log evidence "
        f"{selection.log_evidence:.6g}.",
    ]
    shown = set(features)
    if context.brief and (hidden := len(selection.coef) - _COLUMNS_SHOWN) > 0:
        shown = set(selection._likeliest_columns(_COLUMNS_SHOWN))
        notes.append(f"The {hidden:,} least probable columns are not shown.")
    rows = [
        [
            name,
            *(None if feature == NONE else values[feature] for values in chances.values()),
            *(means[line], stds[line], in_best[line] or None),
        ]
        for line, (name, feature) in enumerate(zip(names, features, strict=True))
        if feature in shown
    ]
    figure = Figure(
        "How surely each column belongs.",
        "_selection.inclusion_probabilities",
        {"selection": selection},
        min(len(rows), _MOST_PLOTTED),
    )
    if means[-1] or in_best[-1]:
        rows.append([INTERCEPT, *[None] * len(chances), means[-1], None, in_best[-1]])
    mean = "mean effect" if centring else "mean coefficient"
    return Section("Columns", ["column", *chances, mean, "std", "in the best"], rows, notes, figure)
