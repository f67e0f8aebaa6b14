"""The terms of an additive model, a panel each."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pacbayes._base.arrays import probability
from pacbayes._fit.additive.effects import find_term, leading_terms
from pacbayes._fit.additive.model import AdditiveFit
from pacbayes.plot._panels import Panel, panels_of
from pacbayes.plot._style import style

_PANEL_WIDTH, _PANEL_HEIGHT = 4.2, 2.9  # inches


def effects(
    model: Any,
    terms: Any = 12,
    *,
    level: float = 0.95,
    of_class: object = None,
    ax: Axes | Sequence[Axes] | None = None,
) -> list[Axes]:
    """An additive model's terms with their credible intervals, on the link's scale.

    Parameters
    ----------
    model : AdditiveRegressor or AdditiveClassifier
        Fitted, or loaded from a command's file.
    terms : int, name or list of names
        That many of the most important terms, or these keys of ``importances_``.
    level : float
        The probability in each interval, at each point by itself.
    of_class : label, optional
        Of more than two classes, draw only this one.
    ax : Axes or a sequence of them, optional
        One for each panel. A term has one panel, and a group one for each of its effects.

    Returns
    -------
    list of Axes
        Those of the panels.

    Examples
    --------
    >>> import numpy as np, pacbayes as pb
    >>> X = np.random.default_rng(0).normal(size=(500, 2))
    >>> y = np.abs(X[:, 0]) + X[::-1, 1] / 10
    >>> axes = pb.plot.effects(pb.AdditiveRegressor().fit(X, y), ["x0"])
    """
    from pacbayes._estimators.additive import AdditiveClassifier, AdditiveRegressor

    estimator = getattr(model, "_fitted", model)  # of a model that was loaded with its table
    if not isinstance(estimator, AdditiveRegressor | AdditiveClassifier):
        raise TypeError(
            f"effects draws an additive model; got a {type(estimator).__name__}. "
            "Of a certified one, pass estimators_[-1]"
        )
    fit, classes = estimator._model, estimator._labels()
    if of_class is not None and (len(classes) < 3 or of_class not in classes):
        raise ValueError(f"of_class must be one of three or more classes; the model has {classes}")
    if isinstance(terms, int):
        names = leading_terms(fit)[: max(terms, 0)]
    else:
        names = [find_term(fit, t)[0].name for t in ([terms] if isinstance(terms, str) else terms)]
    if not names:
        raise ValueError("there is no term to draw: none was asked for, or all have vanished")
    panels = panels_of(fit, names, probability("level", level), classes, of_class)
    if ax is None:
        from matplotlib import pyplot

        return _lay_out(pyplot.figure(), panels, 2 if len(panels) == 4 else 3)
    axes = [ax] if isinstance(ax, Axes) else list(getattr(ax, "flat", ax))
    if len(axes) < len(panels):
        raise ValueError(f"these terms need {len(panels)} axes, and ax has {len(axes)}")
    for panel, each in zip(panels, axes, strict=False):
        panel.draw(each)
    return axes[: len(panels)]


def sheet(
    ax: Axes, model: AdditiveFit, names: Sequence[str], level: float, classes: Sequence[object]
) -> None:
    """For a page: the panels take the whole figure of `ax`, and set its size."""
    figure = ax.figure
    assert isinstance(figure, Figure)
    ax.remove()
    _lay_out(figure, panels_of(model, names, level, classes), min(len(names), 2), least=1)


def _lay_out(
    figure: Figure, panels: Sequence[Panel], across: int, least: float = 1.5
) -> list[Axes]:
    """In order, but with rules last, since their labels need a whole row."""
    narrow, wide = ([p for p in panels if p.is_wide == kind] for kind in (False, True))
    across = max(min(across, len(narrow)), 2 if wide else 1)
    rows = [narrow[k : k + across] for k in range(0, len(narrow), across)] + [[p] for p in wide]
    heights = [max(_PANEL_HEIGHT, *(1.1 + 0.17 * p.n_lines for p in row)) for row in rows]
    figure.set_size_inches(max(across, least) * _PANEL_WIDTH, sum(heights))
    figure.set_layout_engine("constrained", w_pad=0.1, h_pad=0.08)
    grid = figure.add_gridspec(len(rows), across, height_ratios=heights)
    axes = []
    for i, row in enumerate(rows):
        for j, panel in enumerate(row):
            # In a grid of its own, a panel's long labels do not squeeze the others.
            part = (grid[i, :] if panel.is_wide else grid[i, j]).subgridspec(1, 1)
            axes.append(style(figure.add_subplot(part[0])))
            panel.draw(axes[-1])
    return axes
