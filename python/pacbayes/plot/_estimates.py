"""Plots of one linear model, which its report shows."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from pacbayes._base.arrays import FloatArray
from pacbayes._base.display import rough
from pacbayes.plot._style import COLORS, in_full, name_bars, plain_text, shortened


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
    in_full(ax.xaxis)
    name_bars(ax, [*map(shortened, names)], plain_text(unit))


def evidence_lost(ax: Axes, names: Sequence[str], values: Sequence[float]) -> None:
    """The scale is logarithmic but near zero, where the decisions lie."""
    colors = [COLORS[0] if value > 0 else COLORS[1] for value in values]
    drawn = ax.barh(range(len(names)), values, 0.65, color=colors)
    ax.bar_label(drawn, [*map(rough, values)], padding=4, fontsize="small")
    ax.axvline(0, color="black", linewidth=0.8)
    ax.axvspan(-3, 3, color="0.92", zorder=0)
    ax.set_xscale("symlog", linthresh=3)
    ax.xaxis.set_major_formatter("{x:,g}")
    ax.set_xticks([tick for tick in ax.get_xticks() if abs(tick) != 1])
    ax.set_xlim(min(-4, 8 * min(values)), max(4, 8 * max(values)))
    name_bars(ax, [*map(shortened, names)], "log evidence lost without the column")
