"""Plots of certificates."""

import math
from collections.abc import Iterable
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from pacbayes._certify.certificate import Certificate
from pacbayes.plot._style import COLORS, axes_or_new

_RISK_LABEL = "On the counted rows"
_BASELINE_LABEL = "Best constant prediction"


def certificates(results: Iterable[Certificate] | Any, *, ax: Axes | None = None) -> Axes:
    """Draw the bound and the training risk against the number of rows.

    `results` is a `RiskMonitor`, or models fitted to different numbers of rows, or their
    certificates. Only a monitor's hold all at once; otherwise each point holds by itself.
    """
    given = getattr(results, "history", results)
    if not isinstance(given, Iterable):
        raise TypeError("expected a RiskMonitor or a list; plot.certificate draws one")
    counting = (item for item in map(_certificate_of, given) if item.n_counted)
    shown = sorted(counting, key=lambda item: item.n_samples)
    if not shown:
        raise ValueError("there is nothing to draw: no certificate has counted a row")
    last = shown[-1]
    if len({(item.loss, item.tolerance, item.delta) for item in shown}) > 1:
        raise ValueError("the certificates must share their loss, tolerance and delta")
    ax = axes_or_new(ax)
    sizes = [item.n_samples for item in shown]
    bounds = [_readable(item, item.bound) for item in shown]
    risks = [_readable(item, item.empirical_risk) for item in shown]
    ax.fill_between(sizes, risks, bounds, color=COLORS[0], alpha=0.1, linewidth=0)
    ax.plot(sizes, bounds, ".-", color=COLORS[0], label=_bound_label(last))
    ax.plot(sizes, risks, ".-", color=COLORS[1], label=_RISK_LABEL)
    if last.baseline is not None:
        ax.axhline(_readable(last, last.baseline), color=COLORS[-1], ls="--", label=_BASELINE_LABEL)
    ax.set(xscale="log", xlabel="Rows", ylabel=last._loss.title, ylim=(0, None))
    if last._loss.zero_one:
        ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.legend(frameon=False)
    return ax


def certificate(result: Certificate | Any, *, ax: Axes | None = None) -> Axes:
    """Draw one bound between the training risk and the loss of a constant prediction.

    `result` is a certificate, or a fitted model or monitor that has one.
    """
    result = _certificate_of(result)
    ax = axes_or_new(ax)
    bars = (
        (_RISK_LABEL, result.empirical_risk, COLORS[1]),
        (_bound_label(result), result.bound, COLORS[0]),
        (_BASELINE_LABEL, result.baseline, COLORS[-1]),
    )
    for label, loss, color in bars:
        if loss is not None:
            # Rounded up as in the sentence, so that the label claims no more than the bound.
            value, text = _readable(result, loss), result._loss.bound_text(loss)
            ax.bar_label(ax.barh(label, value, height=0.6, color=color), [text], padding=4)
    ax.yaxis.set_inverted(True)
    ax.margins(x=0.12)
    ax.grid(False, axis="y")
    ax.set_xlabel(result._loss.title)
    if result._loss.zero_one:
        ax.xaxis.set_major_formatter(PercentFormatter(1))
    return ax


def _certificate_of(item: Any) -> Certificate:
    found = getattr(item, "certificate_", getattr(item, "certificate", item))
    if not isinstance(found, Certificate):
        raise TypeError(f"expected a certificate or a fitted model; got {type(item).__name__}")
    return found


def _readable(item: Certificate, risk: float | None) -> float:
    return math.nan if risk is None else item._loss.readable(risk)


def _bound_label(item: Certificate) -> str:
    return f"Bound, at {100 * (1 - item.delta):.10g}% confidence"
