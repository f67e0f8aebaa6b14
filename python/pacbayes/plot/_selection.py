"""Plots of a Selection."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from pacbayes._base.arrays import whole_number
from pacbayes._fit.selection_result import ScoredModel, Selection
from pacbayes.plot._style import COLORS, axes_or_new, plain_text

_LABEL_WIDTH = 44


def _checked(selection: Selection, limit: int) -> Selection:
    selection = getattr(selection, "selection_", selection)
    if not isinstance(selection, Selection):
        raise TypeError(
            "selection must be a Selection or a fitted AveragingRegressor; "
            f"got {type(selection).__name__}"
        )
    if whole_number("limit", limit) < 1:
        raise ValueError(f"limit must be at least 1; got {limit}")
    return selection


def _name_bars(ax: Axes, labels: Sequence[str]) -> None:
    size = "medium" if len(labels) <= 20 else "small"
    ax.set_yticks(range(len(labels)), [plain_text(label) for label in labels], fontsize=size)
    ax.set_ylim(max(len(labels), 1) - 0.4, -0.6)
    ax.grid(axis="y", visible=False)


def model_comparison(selection: Selection, *, limit: int = 12, ax: Axes | None = None) -> Axes:
    """Draw the posterior probabilities of the `limit` best models, and that of all the others."""
    selection = _checked(selection, limit)
    models = selection.models[:limit]
    axes = selection._grid_axes()
    one_set = len({model.columns for model in selection.models}) == 1

    def label(model: ScoredModel) -> str:
        settings = [f"{name} {getattr(model, key):.3g}" for name, key in axes.items()]
        columns = [] if one_set and axes else [selection._describe(model, _LABEL_WIDTH)]
        return "; ".join(columns + settings)

    labels = [label(model) for model in models]
    probabilities = [model.probability for model in models]
    colors = [COLORS[1]] + [COLORS[0]] * (len(models) - 1)
    if selection.n_models > len(models):
        labels.append("all other models")
        probabilities.append(max(0.0, 1 - sum(probabilities)))
        colors.append(COLORS[-1])
    ax = axes_or_new(ax)
    bars = ax.barh(range(len(labels)), probabilities, color=colors)
    ax.bar_label(bars, [f"{value:.3g}" for value in probabilities], padding=3, fontsize="small")
    _name_bars(ax, labels)
    ax.margins(x=0.14)
    ax.set_xlabel("posterior probability" + ("" if selection.exact else " (estimated)"))
    return ax


def inclusion_probabilities(
    selection: Selection, *, limit: int = 25, ax: Axes | None = None
) -> Axes:
    """Draw the `limit` most probable columns, coloured by the sign of the averaged coefficient.

    A category's level has the sign of its centred effect. After a search, whiskers reach two
    standard errors each way.
    """
    selection = _checked(selection, limit)
    columns = np.array(selection._likeliest_columns(limit), dtype=int)
    probabilities = selection.inclusion_probabilities[columns]
    signs = np.sign(selection._shown_moments()[0][columns])
    places = np.arange(len(columns))
    ax = axes_or_new(ax)
    kinds = {1: ("positive", COLORS[0]), -1: ("negative", COLORS[1]), 0: ("zero", COLORS[-1])}
    for sign, (name, color) in kinds.items():
        if (chosen := signs == sign).any():
            ax.barh(places[chosen], probabilities[chosen], color=color, label=name)
    if not selection.exact:
        reach = 2 * selection.inclusion_errors[columns]
        ax.errorbar(probabilities, places, xerr=reach, fmt="none", ecolor="black", linewidth=1)
    labels = selection._labels()
    _name_bars(ax, [labels[column][:_LABEL_WIDTH] for column in columns])
    ax.set(xlim=(0, 1), xlabel="probability that the column is in the model")
    if len(columns) > 0:
        title = "effect" if selection._centring else "coefficient"
        # Beside the axes, since every bar may reach 1.
        ax.legend(title=title, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
    return ax
