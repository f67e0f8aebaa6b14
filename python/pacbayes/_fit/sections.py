"""The sections that the descriptions of linear models share: coefficients and evidence."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pacbayes._base.arrays import FloatArray
from pacbayes._base.description import Figure, Section
from pacbayes._fit.effects import MEANING, Centring

INTERCEPT = "(intercept)"
_MOST_SHOWN = 40
_BOUNDARIES = {
    "no_signal": "The evidence is greatest with no signal, so every coefficient is 0.",
    "no_noise": "The columns fit the target exactly. This is the limit without noise.",
    "constant_target": "The target is constant, so the evidence has no maximum.",
}


class Context(NamedTuple):
    """How a model is to be described, and what its table knows that it may not."""

    level: float = 0.95  # of the intervals
    brief: bool = True  # whether to cut long tables short
    for_command: bool = False  # whether advice names commands and flags, and not Python
    for_page: bool = False  # whether to add sections that are costly, or only a plot
    names: Sequence[str] = ()  # of the features
    sources: Sequence[str] = ()  # for each feature, the table's column that it came from
    deviations: FloatArray | None = None  # of the features
    centring: Centring | None = None
    notes: Sequence[str] = ()  # on how to read the coefficients
    polynomial: tuple[str, int] | None = None  # its column, and how many features are not powers


def coefficient_section(
    title: str, names: Sequence[str], table: FloatArray, context: Context, outcome: str
) -> Section:
    """`table` has estimates, then perhaps the ends of their intervals, with the intercept last.

    With a centring in `context`, its lines are that centring's. `outcome` is what they change.
    """
    centring = context.centring
    labels = centring.labels if centring else [*names, INTERCEPT]
    header = ["column", "effect" if centring else "coefficient"]
    if table.shape[1] > 1:
        header += [f"{100 * context.level:.10g}% from", "to"]
    *rows, intercept = ([label, *line] for label, line in zip(labels, table.tolist(), strict=True))
    notes = [*([MEANING] if centring else []), *context.notes]
    if context.brief and len(rows) > _MOST_SHOWN:
        notes.append(f"{len(rows) - _MOST_SHOWN:,} more columns are not shown.")
        rows = rows[:_MOST_SHOWN]
    figure = _effects_figure(labels, table[:-1], context, outcome) if rows else None
    return Section(title, header, [*rows, intercept] if table[-1].any() else rows, notes, figure)


def _effects_figure(
    labels: Sequence[str], table: FloatArray, context: Context, outcome: str
) -> Figure:
    """Each line times a typical change in its column. A level is taken whole."""
    centring, steps, unit = context.centring, context.deviations, "coefficient"
    if centring:
        deviations = centring.deviations
        steps = np.array([1 if t.is_level else deviations[t.feature] for t in centring.lines])
    if steps is not None:
        steps = steps[:, np.newaxis]
        table = np.where(steps > 0, table, 0.0) * steps  # an interval may be infinite
        step = f"{'a level, or for ' if centring else ''}one standard deviation of a column"
        unit = f"change in the {outcome} for {step}"
    largest = np.argsort(-np.abs(table[:, 0]), kind="stable")[:_MOST_SHOWN]
    noun = "effects" if centring else "coefficients"
    caption = f"The {noun}" if len(largest) == len(table) else f"The {len(largest)} largest {noun}"
    caption += ", each in its column's own units" if steps is None else ", on a common scale"
    caption += ", with their credible intervals." if table.shape[1] > 1 else "."
    if centring:
        largest.sort()  # so that a category's levels stay together
        caption += " A level is measured from its category's mean."
    arguments = {"names": [labels[j] for j in largest], "values": table[largest], "unit": unit}
    return Figure(caption, "_estimates.effects", arguments, len(largest))


def evidence_section(
    title: str,
    fit: Mapping[str, Any],
    n_effective: float,
    prior: str,
    variance_name: str = "prior variance",
) -> Section:
    """The evidence of a Gaussian `fit`, and its split into risk and KL."""
    total, kl, risk_term = fit["log_evidence"], fit["kl"], n_effective * fit["empirical_risk"]
    is_flat = np.all(fit["prior_variance"] == math.inf)
    numbers = [
        ("log evidence", total),
        (f"{n_effective:,.15g} x empirical risk", risk_term),
        ("KL from the prior", kl),
        ("noise variance", fit["noise_variance"]),
        (variance_name, fit["prior_variance"]),
    ]
    facts = [fact for fact in numbers if isinstance(fact[1], float) and math.isfinite(fact[1])]
    splits = math.isfinite(risk_term + kl)
    adds_up = splits and math.isclose(-total, risk_term + kl)
    if fit.get("boundary"):
        note = _BOUNDARIES[fit["boundary"]]
    elif not (splits and math.isfinite(total)):
        note = "Least squares has no evidence." if is_flat else "The evidence is not finite."
    elif prior == "g" and not adds_up:
        note = "The evidence integrates the noise out. Risk and KL are at the variance shown."
    else:
        note = "Misfit (the risk term) and complexity (the KL) add up to minus the log evidence."
    notes = [note, "The intercept uses up one row."] if splits and fit["intercept"] else [note]
    return Section(title, (), [*facts, ("prior", "flat" if is_flat else prior)], notes)
