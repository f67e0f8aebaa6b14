"""Plots of how well a model fits some rows, from a sample of bounded size."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from pacbayes._base.arrays import FloatArray
from pacbayes._diagnostics.checks import Shown
from pacbayes._diagnostics.opening import judged_class
from pacbayes._diagnostics.scores import Points
from pacbayes.plot._style import COLORS, axes_or_new, in_full, name_bars, plain_text, shortened

_MOST_CLASSES_DRAWN = 15


def predictions(result: Any, *, ax: Axes | None = None) -> Axes:
    """Draw each row's target against its prediction, with the diagonal on which they should lie.

    Parameters
    ----------
    result : Evaluation, or a fitted model
        What `pacbayes.evaluate` returns. A model that was fitted in this process shows a sample
        of its own rows.

    Examples
    --------
    >>> import numpy as np, pacbayes as pb
    >>> X = np.random.default_rng(0).normal(size=(200, 2))
    >>> y = np.exp(X[:, 0])
    >>> found = pb.evaluate(pb.BayesianRegressor().fit(X, y), X, y)
    >>> pb.plot.predictions(found).get_ylabel()
    'actual'
    """
    shown, points = _of_numbers(result)
    ax = _scatter(ax, shown, points.predictions, points.y)
    ax.axline((points.y[0],) * 2, slope=1, color="black", linewidth=1)
    ax.set_ylabel(_named("actual", shown))
    return ax


def residuals(result: Any, *, ax: Axes | None = None) -> Axes:
    """Draw each row's error against its prediction, with their mean along it.

    A transformed target, such as log(price), is drawn on the scale that was fitted. Errors of
    counts are in the model's own standard deviations.

    `result` is as for `predictions`.

    Examples
    --------
    >>> import numpy as np, pacbayes as pb
    >>> X = np.random.default_rng(0).normal(size=(200, 2))
    >>> y = np.exp(X[:, 0])
    >>> found = pb.evaluate(pb.BayesianRegressor().fit(X, y), X, y)
    >>> pb.plot.residuals(found).get_ylabel()
    'actual − predicted'
    """
    shown, points = _of_numbers(result)
    errors, label = points.y - points.predictions, "actual − predicted"
    if response := shown.setting.response:
        if response.inverse():  # any other left side is itself what is predicted
            actual, fitted = (
                response.unchecked({response.columns[0]: values})
                for values in (points.y, points.predictions)
            )
            points, errors = points._replace(predictions=fitted), actual - fitted
        shown = shown._replace(setting=shown.setting._replace(target=response.label))
        label = _named(label, shown)
    elif not shown.setting.expects_even_spread and shown.figures["log_loss"] is not None:
        errors, label = points.residuals, "residual, in standard deviations"
    ax = _scatter(ax, shown, points.predictions, errors)
    ax.axhline(0, color="black", linewidth=1)
    middles, means, _ = _along(points, errors, 15)
    ax.plot(middles, means, color=COLORS[1], linewidth=2, label="mean")
    ax.set_ylabel(label)
    ax.legend(frameon=False)
    return ax


def coverage(result: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the share of targets within their intervals, from low predictions to high ones.

    The grey band is what chance allows around the intended share.

    `result` is as for `predictions`.

    Examples
    --------
    >>> import numpy as np, pacbayes as pb
    >>> X = np.random.default_rng(0).normal(size=(200, 2))
    >>> y = np.exp(X[:, 0])
    >>> found = pb.evaluate(pb.BayesianRegressor().fit(X, y), X, y)
    >>> pb.plot.coverage(found).get_ylabel()
    'targets in their interval'
    """
    shown, points = _of_numbers(result)
    if not len(points.covered) or (level := shown.level) is None:
        raise ValueError("this model has no intervals")
    ax = axes_or_new(ax)
    middles, shares, sizes = _along(points, points.covered, 10)
    reach = 2 * np.sqrt(level * (1 - level) / sizes)
    ax.fill_between(middles, level - reach, (level + reach).clip(0, 1), color="0.88", linewidth=0)
    ax.axhline(level, color="black", linewidth=1, label=f"intended, {100 * level:.4g}%")
    ax.plot(middles, shares, "o-", color=COLORS[0], label="observed")
    ax.set(xlabel=_named("predicted", shown), ylabel="targets in their interval")
    ax.set_ylim(min(shares.min(), level - 0.1) - 0.05, 1.01)
    ax.xaxis.set_major_locator(MaxNLocator(4))
    in_full(ax.xaxis)
    ax.yaxis.set_major_locator(MaxNLocator(8, steps=[1, 2, 5, 10]))
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.legend(frameon=False, loc="lower left")
    return ax


def calibration(result: Any, *, ax: Axes | None = None) -> Axes:
    """Draw how often a class came true against its predicted probability, by tenths.

    That is the second of two classes, or the likeliest of more. Bars are two standard errors.

    `result` is as for `predictions`.

    Examples
    --------
    >>> import numpy as np, pacbayes as pb
    >>> X = np.random.default_rng(0).normal(size=(200, 2))
    >>> X, y = X[:, :1], X.sum(axis=1) > 0
    >>> found = pb.evaluate(pb.BayesianLogisticClassifier().fit(X, y), X, y)
    >>> pb.plot.calibration(found).get_xlabel()
    'probability of True'
    """
    shown = _shown(result)
    if not (bins := shown.figures.get("calibration")):
        raise ValueError(
            "calibration needs a classifier with probabilities. For numbers, see coverage"
        )
    sizes, said, seen = np.array([list(each.values()) for each in bins]).T
    ax = axes_or_new(ax)
    ax.plot([0, 1], [0, 1], color="black", linewidth=1)
    reach = 2 * np.sqrt((said * (1 - said)).clip(0) / sizes)
    ax.errorbar(said, seen, reach, fmt="o-", color=COLORS[0], ecolor=COLORS[5])
    ax.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03), ylabel="how often it came true")
    ax.set_xlabel(plain_text(f"probability of {shortened(judged_class(shown.labels))}"))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    return ax


def recall(result: Shown, *, ax: Axes) -> None:
    """For a page: the recall and the precision of the largest classes."""
    sizes = [-sum(line) for line in result.figures["confusion_matrix"]]
    labels = [result.labels[k] for k in sorted(np.argsort(sizes)[:_MOST_CLASSES_DRAWN])]
    for name, shift, color in (("recall", -0.19, COLORS[0]), ("precision", 0.19, COLORS[4])):
        shares = [result.figures[name][label] or 0.0 for label in labels]
        ax.barh(np.arange(len(labels)) + shift, shares, 0.38, color=color, label=name)
    name_bars(ax, [shortened(str(label), 20) for label in labels], "")
    ax.set_xlim(0, 1)
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.legend(frameon=False, ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1))


def _shown(result: Any) -> Shown:
    checks = getattr(result, "_checks", None)
    shown = checks.shown if checks else getattr(result, "_shown", result)
    if not isinstance(shown, Shown):
        raise TypeError(
            f"this {type(result).__name__} has no rows to draw: pass pacbayes.evaluate(model, X, y)"
        )
    return shown


def _of_numbers(result: Any) -> tuple[Shown, Points]:
    shown = _shown(result)
    if shown.labels or shown.points is None:
        raise ValueError("this plot is for a model of numbers. For classes, see calibration")
    return shown, shown.points


def _named(kind: str, shown: Shown) -> str:
    target = shown.setting.target
    return plain_text(f"{kind} {shortened(target, 24)}") if target else kind


def _scatter(ax: Axes | None, shown: Shown, x: FloatArray, y: FloatArray) -> Axes:
    ax, alpha = axes_or_new(ax), float(np.clip(15 / np.sqrt(len(x)), 0.1, 0.8))
    # As pixels, thousands of points stay light in a page.
    ax.scatter(x, y, s=6 + 12 * alpha, alpha=alpha, color=COLORS[0], linewidth=0, rasterized=True)
    ax.set_xlabel(_named("predicted", shown))
    ax.xaxis.set_major_locator(MaxNLocator(4))
    in_full(ax.xaxis, ax.yaxis)
    return ax


def _along(points: Points, values: FloatArray, most: int) -> FloatArray:
    """For equal shares of the rows by prediction: its median, the mean value, and the rows."""
    parts = np.array_split(np.argsort(points.scores), int(np.clip(len(values) // 25, 1, most)))
    means = [np.average(values[rows], weights=points.weights[rows]) for rows in parts]
    middles = [np.median(points.predictions[rows]) for rows in parts]
    return np.array([middles, means, [len(rows) for rows in parts]])
