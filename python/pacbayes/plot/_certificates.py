"""Plots of certificates."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from pacbayes._certify.certificate import Certificate
from pacbayes.plot._style import COLORS, axes_or_new, plain_text

_LONGEST_NAME = 40
_RISK_LABEL = "On the counted rows"
_BASELINE_LABEL = "Best constant prediction"


def certificates(results: Iterable[Certificate] | Any, *, ax: Axes | None = None) -> Axes:
    """Draw the bound and the training risk against the number of rows.

    `results` is a `RiskMonitor`, or models fitted to different numbers of rows, or their
    certificates. Only a monitor's hold all at once; otherwise each point holds by itself.
    A monitor with an alarm also shows its level, the loss between points, and where it rang.

    Examples
    --------
    >>> import numpy as np, pacbayes as pb
    >>> X = np.random.default_rng(0).uniform(-1, 1, size=(5000, 2))
    >>> y = 50 + 20 * X[:, 0] + 10 * np.sin(4 * X[:, 1])
    >>> ax = pb.plot.certificates(pb.RiskMonitor(target_range=(0, 100)).update(X, y))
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
    rang = getattr(results, "alarm", None)
    if (level := getattr(results, "_alarm_above", None)) is not None:
        _draw_alarm(ax, shown, level, rang)
    ax.set_xscale("linear" if rang else "log")  # which would squeeze a late alarm against the edge
    ax.set(xlabel="Rows", ylabel=plain_text(last._loss.title), ylim=(0, None))
    if last._loss.zero_one:
        ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.legend(edgecolor="none", framealpha=0.9)
    return ax


def _draw_alarm(ax: Axes, shown: list[Certificate], level: float, row: int | None) -> None:
    last = shown[-1]
    # The running mean hides a late rise, which the mean of each stretch shows.
    counts = np.diff([item.n_counted for item in shown])
    totals = np.diff([item.n_counted * (item.empirical_risk or 0.0) for item in shown])
    means = [
        _readable(last, max(total / count, 0.0) if count else None)
        for total, count in zip(totals, counts, strict=True)
    ]
    edges = [item.n_samples for item in shown]
    if means:
        ax.stairs(means, edges, baseline=None, color=COLORS[2], label="Between two points")
    ax.axhline(_readable(last, level), color=COLORS[3], ls=":", label="Alarm level")
    if row is not None:
        ax.axvline(row, color=COLORS[3], label=f"Alarm at row {row:,}")


def certificate(result: Certificate | Any, *, ax: Axes | None = None) -> Axes:
    """Draw one bound between the training risk and the loss of a constant prediction.

    `result` is a certificate, or a fitted model or monitor that has one.

    Examples
    --------
    >>> import pacbayes as pb
    >>> ax = pb.plot.certificate(pb.certify([0, 1] * 200, [1, 1] * 12 + [0, 1] * 188))
    """
    result = _certificate_of(result)
    bars = (
        (_RISK_LABEL, result.empirical_risk, COLORS[1]),
        (_bound_label(result), result.bound, COLORS[0]),
        (_BASELINE_LABEL, result.baseline, COLORS[-1]),
    )
    return _draw_bars(axes_or_new(ax), result, bars)


def against_bound(result: Certificate, observed: float, *, ax: Axes) -> None:
    """For an evaluation's page."""
    bars = (("On these rows", observed, COLORS[1]), (_bound_label(result), result.bound, COLORS[0]))
    _draw_bars(ax, result, bars)


def _draw_bars(ax: Axes, result: Certificate, bars: Iterable[tuple[str, Any, str]]) -> Axes:
    for label, loss, color in bars:
        if loss is not None:
            # Rounded up as in the sentence, so that the label claims no more than the bound.
            value, text = _readable(result, loss), result._loss.bound_text(loss)
            ax.bar_label(ax.barh(label, value, height=0.6, color=color), [text], padding=4)
    ax.yaxis.set_inverted(True)
    ax.margins(x=0.12)
    ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    ax.grid(False, axis="y")
    ax.set_xlabel(plain_text(result._loss.title))
    if result._loss.zero_one:
        ax.xaxis.set_major_formatter(PercentFormatter(1))
    return ax


def segments(result: Certificate, *, ax: Axes | None = None) -> Axes:
    """Draw each segment's bound, joined to its loss on the counted rows.

    `result` is what `pacbayes.certify` returned when it was given ``by``.

    Examples
    --------
    >>> import pacbayes as pb
    >>> right, said = [0, 1] * 200, [1, 1] * 12 + [0, 1] * 188
    >>> ax = pb.plot.segments(pb.certify(right, said, by=["north"] * 200 + ["south"] * 200))
    """
    result = _certificate_of(result)
    if not result.segments:
        raise ValueError("this certificate has no segments: give `by` to certify")
    parts, ax = list(result.segments.values()), axes_or_new(ax)
    places = range(len(parts))
    bounds = [_readable(part, part.bound) for part in parts]
    risks = [_readable(part, part.empirical_risk) for part in parts]
    ax.hlines(places, risks, bounds, color=COLORS[0], alpha=0.3)
    ax.plot(bounds, places, "D", color=COLORS[0], label=_bound_label(result))
    ax.plot(risks, places, "o", color=COLORS[1], label=_RISK_LABEL)
    ax.set_yticks(places, [plain_text(str(part.segment)[:_LONGEST_NAME]) for part in parts])
    ax.set(xlabel=plain_text(result._loss.title), ylim=(len(parts) - 0.5, -0.5))
    if result._loss.zero_one:
        ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.legend(frameon=False, ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1))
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
