"""The three kinds of figure in the paper, for any results."""

from collections.abc import Mapping
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from pacbayes._base.arrays import FloatArray, as_floats
from pacbayes.plot._style import COLORS, axes_or_new, plain_text

if TYPE_CHECKING:
    from pacbayes._fit.sweep import Sweep


def _series(name: str, values: ArrayLike, length: int | None = None) -> FloatArray:
    array = as_floats(values, name)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1 or array.size == 0 or length not in (None, array.size):
        wanted = "numbers" if length is None else f"{length} numbers"
        raise ValueError(f"{name} must be one column of {wanted}; got shape {array.shape}")
    return array.astype(np.float64)


def fits(
    x: ArrayLike,
    y: ArrayLike,
    models: Mapping[Any, Any],
    *,
    highlight: object = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the points (x, y) and the curve of each model of that one input.

    `models` maps labels to fitted estimators, or to functions. Each is given a matrix of one
    column. The curve labelled `highlight` is drawn thicker.

    Examples
    --------
    >>> import pacbayes as pb
    >>> x, y = [[1], [2], [3], [4]], [2, 5, 6, 9]
    >>> ax = pb.plot.fits(x, y, {"line": pb.BayesianRegressor().fit(x, y)})
    """
    inputs = _series("x", x)
    targets = _series("y", y, inputs.size)
    if highlight is not None and highlight not in models:
        raise ValueError(f"highlight must be the label of a model; got {highlight!r}")
    grid = np.linspace(np.nanmin(inputs), np.nanmax(inputs), 300)
    curves = {
        label: _series(f"model {label!r}", getattr(model, "predict", model)(grid[:, None]), 300)
        for label, model in models.items()
    }
    ax = axes_or_new(ax)
    for (label, curve), color in zip(curves.items(), cycle(COLORS)):
        width = 3.5 if label == highlight else 1.3
        ax.plot(grid, curve, color=color, linewidth=width, label=plain_text(label))
    few = inputs.size <= 200
    ax.scatter(
        inputs, targets, s=28 if few else 5, color="black" if few else "0.75", zorder=3 * few
    )
    ax.set(xlabel="x", ylabel="y")
    if curves:
        ax.legend(ncols=1 + len(curves) // 5, fontsize="small")
    return ax


def evidence_split(
    models: Mapping[Any, Any], *, test_risks: ArrayLike | None = None, ax: Axes | None = None
) -> Axes:
    """Draw each model's negative log evidence and its two parts: n times the risk, and the KL.

    `models` maps labels to fitted `BayesianRegressor` objects of one target, and the best is
    ringed. `test_risks`, one a model, are drawn times n beside the training risks.

    Examples
    --------
    >>> import pacbayes as pb
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, scaled=False)
    >>> models = {f"{k} columns": pb.BayesianRegressor().fit(X[:, :k], y) for k in (3, 6, 9)}
    >>> ax = pb.plot.evidence_split(models)
    """
    names = ("log_evidence_", "n_effective_", "empirical_risk_", "kl_")
    if not models or not all(hasattr(model, name) for model in models.values() for name in names):
        raise ValueError("models must map labels to fitted BayesianRegressor objects")
    log_evidence, n, risk, kl = (
        _series(name, [getattr(model, name) for model in models.values()]) for name in names
    )
    tested = None if test_risks is None else _series("test_risks", test_risks, n.size)
    ax = axes_or_new(ax)
    places = np.arange(n.size)
    ax.plot(places, -log_evidence, "o-", color=COLORS[1], linewidth=2.5, label="−log evidence")
    ax.plot(places, kl, "s-", color=COLORS[0], label="KL(posterior ‖ prior)")
    ax.plot(places, n * risk, "^-", color=COLORS[2], label="n × training risk")
    if tested is not None:
        ax.plot(places, n * tested, "v--", color="black", label="n × test risk")
    best = int(np.argmax(log_evidence))
    ax.scatter(best, -log_evidence[best], s=220, facecolor="none", edgecolor=COLORS[1])
    labels = [plain_text(label) for label in models]
    slanted: dict[str, Any] = {"rotation": 30, "ha": "right"} if sum(map(len, labels)) > 60 else {}
    ax.set_xticks(places, labels, **slanted)
    ax.set(xlabel="model", ylabel="nats")
    ax.legend(fontsize="small")
    return ax


def bound_curves(
    sizes: ArrayLike,
    bounds: Mapping[Any, ArrayLike],
    *,
    unproven: Mapping[Any, ArrayLike] | None = None,
    risks: Mapping[Any, ArrayLike] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw bounds against the numbers of rows `sizes`. Each mapping has a value for each.

    `bounds` are solid. `unproven` ones, such as those with estimated constants, are dashed and
    their labels say so. `risks` are black. Infinite values leave a gap.

    Examples
    --------
    >>> import pacbayes as pb
    >>> sizes = [100, 1000, 10_000]
    >>> ax = pb.plot.bound_curves(sizes, {"Seeger": pb.bounds.seeger(0.1, 5, sizes)})
    """
    n = _series("sizes", sizes)
    proven, estimated, actual = (
        {plain_text(label): _series(repr(label), curve, n.size) for label, curve in group.items()}
        for group in (bounds, unproven or {}, risks or {})
    )
    ax = axes_or_new(ax)
    colors = cycle(COLORS)
    marker = "o" if n.size == 1 else None
    for label, curve in proven.items():
        ax.plot(n, curve, color=next(colors), linewidth=2.2, marker=marker, label=label)
    for label, curve in estimated.items():
        ax.plot(n, curve, "--", color=next(colors), marker=marker, label=f"{label} (not proven)")
    for (label, curve), dashes in zip(actual.items(), cycle(("-", ":", "-."))):
        ax.plot(n, curve, dashes, color="black", linewidth=1.1, marker=marker, label=label)
    ax.set(xscale="log", xlabel="rows", ylabel="risk")
    if proven or estimated or actual:
        ax.legend(fontsize="small")
    return ax


def sweep(result: "Sweep", *, ax: Axes | None = None) -> Axes:
    """Draw the training risk, and the KL per row that lifts it to -log evidence per row.

    `result` is what `pacbayes.sweep` returned.

    Examples
    --------
    >>> import pacbayes as pb
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, scaled=False)
    >>> ax = pb.plot.sweep(pb.sweep(X, y, [50, 100, 200, 400]))
    """
    if result.log_evidence.ndim != 1:
        raise ValueError("the sweep must have one target")
    with np.errstate(divide="ignore", invalid="ignore"):
        per_row = -result.log_evidence / result.n_effective
    ax = axes_or_new(ax)
    sizes, risk = result.sizes, result.empirical_risk
    ax.plot(sizes, per_row, ".-", color=COLORS[1], label="−log evidence / n")
    ax.plot(sizes, risk, ".-", color=COLORS[2], label="training risk")
    ax.fill_between(sizes, risk, per_row, color=COLORS[0], alpha=0.2, linewidth=0, label="KL / n")
    ax.set(xscale="log", xlabel="rows", ylabel="nats per row")
    ax.legend(fontsize="small")
    return ax
