"""Plots of one linear model, which its report shows."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from pacbayes._base.arrays import FloatArray
from pacbayes._base.display import rough
from pacbayes.plot._style import COLORS, name_bars, plain_text, shortened


def effects(ax: Axes, names: Sequence[str], values: FloatArray, unit: str) -> None:
    """Each row of `values` is an estimate, followed by the ends of its interval if it has one."""
    places = np.arange(len(names))
    ax.axvline(0, color="black", linewidth=0.8)
    if values.shape[1] > 1:
        ax.hlines(places, values[:, 1], values[:, 2], color=COLORS[5], linewidth=3)
    ax.plot(values[:, 0], places, "o", color=COLORS[0])
    name_bars(ax, [*map(shortened, names)], unit)


def bars(ax: Axes, names: Sequence[str], values: Sequence[float], unit: str) -> None:
    drawn = ax.barh(range(len(names)), values, 0.65, color=COLORS[0])
    ax.bar_label(drawn, [*map(rough, values)], padding=4, fontsize="small")
    ax.margins(x=0.15)
    ax.xaxis.set_major_locator(MaxNLocator(4))
    name_bars(ax, [*map(shortened, names)], plain_text(unit))


def evidence_terms(ax: Axes, risk_term: float, kl: float, is_evidence: bool) -> None:
    """The two terms end to end, above their sum."""
    labels = ["rows × empirical risk", "+ KL from the prior", "= −log evidence"]
    if not is_evidence:
        labels[-1] += "\nat this noise variance"
    lengths = [risk_term, kl, risk_term + kl]
    colors = [COLORS[2], COLORS[0], COLORS[1]]
    bars = ax.barh(range(3), lengths, 0.6, [0, risk_term, 0], color=colors, edgecolor=colors)
    ax.bar_label(bars, [f"{length:,.6g}" for length in lengths], padding=4)
    ax.use_sticky_edges = False
    ax.margins(x=0.22)
    name_bars(ax, labels, "nats")
    ax.set_yticklabels(labels)  # These labels are no user's text, and keep their line break.
