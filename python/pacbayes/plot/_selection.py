"""Plots of a Selection."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from pacbayes._base.arrays import whole_number
from pacbayes._fit.selection_result import ScoredModel, Selection
from pacbayes.plot._style import COLORS, LONGEST_LABEL, axes_or_new, name_bars, shortened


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


def _columns_text(names: Sequence[str]) -> str:
    """A model's columns, or the first few, the last and their number."""
    if len(text := ", ".join(names) or "(no columns)") <= LONGEST_LABEL:
        return text
    tail = f"{names[-1][-LONGEST_LABEL // 3 :]} ({len(names)})"
    return f"{text[: LONGEST_LABEL - len(tail) - 4].rsplit(', ', 1)[0]} ... {tail}"


def _probability_bars(
    ax: Axes, labels: Sequence[str], values: Sequence[float], models: int
) -> None:
    """The first of the `models` is the best. A bar after them stands for all the others."""
    colors = [COLORS[1]] + [COLORS[0]] * (models - 1) + [COLORS[-1]]
    bars = ax.barh(range(len(labels)), values, color=colors)
    ax.bar_label(bars, [f"{value:.3g}" for value in values], padding=3, fontsize="small")
    ax.margins(x=0.14)
    name_bars(ax, labels, "posterior probability")


def ranking(ax: Axes, names: Sequence[str], values: Sequence[float]) -> None:
    """Draw the probabilities of models under the names that a report's table gives them."""
    _probability_bars(ax, [*map(shortened, names)], values, len(names))


def model_comparison(selection: Selection, *, limit: int = 12, ax: Axes | None = None) -> Axes:
    """Draw the probabilities of the `limit` best models of a `selection`, and of all the others.

    Examples
    --------
    >>> import pacbayes as pb
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, scaled=False)
    >>> ax = pb.plot.model_comparison(pb.select(X, y=y), limit=5)
    """
    selection = _checked(selection, limit)
    models = selection.models[:limit]
    axes, names = selection._grid_axes(), selection._labels()
    one_set = len({model.columns for model in selection.models}) == 1

    def label(model: ScoredModel) -> str:
        settings = [f"{name} {getattr(model, key):.3g}" for name, key in axes.items()]
        columns = [] if one_set and axes else [_columns_text([names[j] for j in model.columns])]
        return "; ".join(columns + settings)

    labels = [label(model) for model in models]
    probabilities = [model.probability for model in models]
    if selection.n_models > len(models):
        labels.append("all other models")
        probabilities.append(max(0.0, 1 - sum(probabilities)))
    ax = axes_or_new(ax)
    _probability_bars(ax, labels, probabilities, len(models))
    if not selection.exact:
        ax.set_xlabel("posterior probability (estimated)")
    return ax


def inclusion_probabilities(
    selection: Selection, *, limit: int = 25, ax: Axes | None = None
) -> Axes:
    """Draw the `limit` most probable columns of a `selection`, coloured by their averaged sign.

    A category's level has the sign of its centred effect. After a search, whiskers reach two
    standard errors each way.

    Examples
    --------
    >>> import pacbayes as pb
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, scaled=False)
    >>> ax = pb.plot.inclusion_probabilities(pb.select(X, y=y))
    """
    selection = _checked(selection, limit)
    columns = np.array(selection._likeliest_columns(limit), dtype=int)
    probabilities = selection.inclusion_probabilities[columns]
    signs = np.sign(selection._shown_means()[columns])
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
    unit = "probability that the column is in the model"
    name_bars(ax, [shortened(labels[column]) for column in columns], unit)
    ax.set_xlim(0, 1)
    if len(columns) > 0:
        title = "effect" if selection._centring else "coefficient"
        # Beside the axes, since every bar may reach 1.
        ax.legend(title=title, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))
    return ax
