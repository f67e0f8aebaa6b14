"""How each kind of additive term is drawn: as curves, sorted intervals or a map."""

import re
import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps, dates
from matplotlib.axes import Axes
from numpy.typing import NDArray

from pacbayes._base.arrays import FloatArray
from pacbayes._data.columns import DATE
from pacbayes._design.additive_terms import CURVE, FIXED, GROUP, PAIR, RULES, SMOOTH, AdditiveTerm
from pacbayes._design.variables import BLANK
from pacbayes._fit.additive.effects import effect_of, find_term, rows_near
from pacbayes._fit.additive.model import AdditiveFit
from pacbayes.plot._style import COLORS, plain_text, shortened

_MOST_NAMED = 30
_MOST_MAPPED = 16
_MOST_RULES = 10
_MOST_CLASSES = 10
_MOST_RANKS = 1000
_TAIL = 0.005  # of the rows, which a curve may leave out at an end that reaches far
_LONG_EDGE = re.compile(r"(?<=[=>] )-?\d+\.\d{7,}(?!\S)|(?<!\S)-?\d+\.\d{7,}(?= <)")
_PALETTE = (*COLORS, "#000000", "#8C564B", "#9467BD")


class Panel(NamedTuple):
    draw: Callable[[Axes], None]
    n_lines: int = 0  # of labels, one above the other
    is_wide: bool = False


class _Axis(NamedTuple):
    name: str
    values: NDArray[Any]  # numbers, of which a last NaN is the blank, or labels
    is_date: bool = False

    @property
    def is_numeric(self) -> bool:
        return self.values.dtype.kind == "f"

    def labels(self) -> list[str]:
        digits = 3
        if self.is_numeric and (x := self.values[~np.isnan(self.values)]).size and np.ptp(x):
            digits = max(int(np.log10(np.abs(x).max() / np.ptp(x))) + 2, digits)

        def label(value: Any) -> str:
            if isinstance(value, str) or np.isnan(value):
                return value if isinstance(value, str) else BLANK
            if self.is_date:
                return str(np.datetime64(round(value), "D"))
            return f"{value:.0f}" if 10**digits <= abs(value) < 1e9 else f"{value:.{digits}g}"

        return [label(value) for value in self.values.tolist()]


@dataclass(frozen=True)
class _Values:
    """`bands` is indexed by (estimate, lower or upper), then by each axis, then by series."""

    title: str
    unit: str
    axes: Sequence[_Axis]
    bands: FloatArray
    series: Sequence[str]  # the classes, or one empty name


def panels_of(
    model: AdditiveFit,
    names: Sequence[str],
    level: float,
    classes: Sequence[object],
    of_class: object = None,
) -> list[Panel]:
    series, outputs = [""], [0]
    if len(model.fits) > 1:
        outputs = [*range(len(classes))] if of_class is None else [classes.index(of_class)]
        series = [str(classes[k]) for k in outputs]
    unit = _unit(model, classes)
    panels: list[Panel] = []
    for name in names:
        term, effect = find_term(model, name)[0], effect_of(model, name, None, level)
        bands = np.array([effect.estimate, effect.lower, effect.upper])
        bands = bands.reshape(3, len(effect.estimate), -1)[..., outputs]
        axes = [
            _Axis(shortened(key), points, key in _dates(model))
            for key, points in effect.points.items()
        ]
        values = _Values(_title(model, term), unit, axes, bands, series)
        if term.kind == GROUP:
            panels += _group_panels(term, values, effect.shape)
        else:
            panels.append(_panel(model, term, values, effect.shape))
    return panels


def _title(model: AdditiveFit, term: AdditiveTerm) -> str:
    """A plain term that is part of an interaction is not its columns' whole effect."""
    plain = [set(each.variables) for each in model.design.addends if each.kind == FIXED]
    is_part = term.kind == FIXED and any(set(term.variables) < other for other in plain)
    return shortened(term.name) + ", without its interactions" * is_part


def _dates(model: AdditiveFit) -> set[str]:
    return {column.name for column in model.design.variables.columns if column.kind == DATE}


def _unit(model: AdditiveFit, classes: Sequence[object]) -> str:
    formula = model.design.variables.formula
    if classes:
        return "effect on the score" if len(classes) > 2 else f"log odds of {classes[1]!r}"
    if not model.family.is_gaussian:
        return "effect on the log mean"
    return f"effect on {formula.response.label}" if formula and formula.response else "effect"


def _group_panels(term: AdditiveTerm, values: _Values, shape: Sequence[int]) -> Iterator[Panel]:
    factors = [axis._replace(values=axis.values[: shape[1]]) for axis in values.axes]
    levels = _joined(factors[-term.n_grouping :])
    for name, bands in zip(term.effects, np.split(values.bands, shape[0], 1), strict=True):
        title = shortened(f"{name} by {term.name}")
        unit = values.unit if name == "Intercept" else f"{values.unit}, per unit"
        yield _levels_panel(replace(values, title=title, unit=unit, axes=[levels], bands=bands))


def _joined(axes: Sequence[_Axis]) -> _Axis:
    labels = [":".join(each) for each in zip(*(axis.labels() for axis in axes), strict=True)]
    return _Axis(":".join(axis.name for axis in axes), np.array(labels, object))


def _panel(model: AdditiveFit, term: AdditiveTerm, values: _Values, shape: Sequence[int]) -> Panel:
    shares = rows_near(model, term.name)
    if term.kind == RULES:
        return _rules_panel(values, shares)
    if len(shape) > 2 or (len(shape) == 1 and not values.axes[0].is_numeric):
        return _levels_panel(replace(values, axes=[_joined(values.axes)]))
    if len(shape) == 1:
        return Panel(partial(_curves, _bulk(values, shares) if term.kind == CURVE else values))
    first, second = values.axes
    axes = [
        first._replace(values=first.values[:: shape[1]]),
        second._replace(values=second.values[: shape[1]]),
    ]
    bands, shares = values.bands.reshape(3, *shape, -1), shares.reshape(shape)
    if second.is_numeric and not first.is_numeric:
        axes, bands, shares = axes[::-1], bands.swapaxes(1, 2), shares.T
    # One class fills a panel: the one for which the term varies most.
    k = int(bands[0].std(axis=(0, 1)).argmax())
    title = (
        f"{values.title}, for {shortened(values.series[k])}" if values.series[k] else values.title
    )
    across, down = axes
    has_few_curves = across.is_numeric and not down.is_numeric and len(down.values) <= len(COLORS)
    if has_few_curves and term.kind != PAIR:
        curves = _Values(title, values.unit, [across], bands[..., k], down.labels())
        return Panel(partial(_curves, curves))
    heights, lower, upper = bands[..., k]
    if term.kind != FIXED:
        heights = np.where(shares > 0, heights, np.nan)
    if term.kind == SMOOTH:
        # A spline can reach any height where it is only extrapolated, and would set the scale.
        importance = model.moments.deviations[model.design.addends.index(term)]
        widest = max(4 * importance, 4 * np.quantile(upper - lower, 0.25))
        heights = np.where(upper - lower <= widest, heights, np.nan)
    n_lines = 0 if down.is_numeric else min(len(down.values), _MOST_MAPPED)
    return Panel(partial(_map, title, values.unit, axes, heights), n_lines)


def _bulk(values: _Values, shares: FloatArray) -> _Values:
    """Without the far ends, if a few outlying rows would squeeze all the others together."""
    axis = values.axes[0]
    known = ~np.isnan(axis.values)
    x, below = axis.values[known], np.cumsum(shares[known]) / shares[known].sum()
    low, high = x[np.searchsorted(below, [_TAIL, 1 - _TAIL])]
    reach = (high - low) / 2
    shown = np.unique(np.clip(x, low - reach, high + reach))
    if not reach or np.ptp(shown) > 0.8 * np.ptp(x):
        return values
    inside = np.apply_along_axis(lambda y: np.interp(shown, x, y), 1, values.bands[:, known])
    ends = " to ".join(axis._replace(values=x[[0, -1]]).labels())
    name, points = f"{axis.name} (whole range: {ends})", np.append(shown, axis.values[~known])
    bands = np.concatenate([inside, values.bands[:, ~known]], axis=1)
    return replace(values, axes=[_Axis(name, points, axis.is_date)], bands=bands)


def _titled(ax: Axes, title: str, x: str, y: str = "") -> None:
    ax.set_title(plain_text(title), loc="left", fontsize="medium", fontweight="bold")
    ax.set_xlabel(plain_text(x), fontsize="small")
    ax.set_ylabel(plain_text(y), fontsize="small")
    ax.tick_params(labelsize="small")


def _series(values: _Values) -> Iterator[tuple[FloatArray, str, str]]:
    for k, name in enumerate(values.series[:_MOST_CLASSES]):
        yield values.bands[..., k], _PALETTE[k], plain_text(shortened(name))


def _legend(ax: Axes, values: _Values) -> None:
    if any(values.series):
        count = len(values.series)
        title = f"{_MOST_CLASSES} of {count:,}" if count > _MOST_CLASSES else None
        place: dict[str, Any] = {
            "loc": "upper left",
            "bbox_to_anchor": (1, 1),
            "borderaxespad": 0.2,
        }
        ax.legend(title=title, fontsize="x-small", frameon=False, handlelength=1, **place)


def _curves(values: _Values, ax: Axes) -> None:
    axis = values.axes[0]
    known = ~np.isnan(axis.values)
    x = axis.values[known]
    if axis.is_date:
        x = x + dates.date2num(np.datetime64(0, "D"))  # type: ignore[no-untyped-call]
        locator = dates.AutoDateLocator(minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    else:
        ax.locator_params(axis="x", nbins=4)
    ax.axhline(0, color="black", linewidth=0.6)
    span, count = np.ptp(x) or 1.0, min(len(values.series), _MOST_CLASSES)
    for k, (bands, color, name) in enumerate(_series(values)):
        estimate, lower, upper = bands[:, known]
        ax.fill_between(x, lower, upper, color=color, alpha=0.25 / count**0.5, linewidth=0)
        ax.plot(x, estimate, color=color, label=name)
        if not known.all():
            place = x[-1] + span * (0.12 + 0.08 * k / count)
            ax.vlines(place, *bands[1:, -1], color=color, alpha=0.4, linewidth=3)
            ax.plot(place, bands[0, -1], "o", color=color, markersize=4)
    if not known.all():
        ticks = np.asarray(ax.get_xticks())
        ticks = ticks[(ticks >= x[0] - span / 20) & (ticks <= x[-1])]
        labels = ax.xaxis.get_major_formatter().format_ticks(ticks.tolist())
        if not axis.is_date:  # the formatter's labels may lean on an offset, which would be lost
            labels = [f"{tick:.10g}" for tick in ticks]
        ax.set_xticks([*ticks, x[-1] + span * 0.15], [*labels, "blank"])
    _titled(ax, values.title, axis.name, values.unit)
    _legend(ax, values)


def _levels_panel(values: _Values) -> Panel:
    labels = values.axes[0].values
    if len(labels) > _MOST_NAMED:
        return Panel(partial(_ranks, values))
    order = np.argsort(-values.bands[0, :, 0], kind="stable")
    names = [plain_text(shortened(label)) for label in labels[order]]
    draw = partial(_intervals, replace(values, bands=values.bands[:, order]), names)
    return Panel(draw, len(names) * min(len(values.series), 2))


def _rules_panel(values: _Values, shares: FloatArray) -> Panel:
    spread = np.abs(values.bands[0]).max(axis=1) * np.sqrt(np.abs(shares * (1 - shares)))
    order = np.argsort(-spread, kind="stable")[:_MOST_RULES]
    names = []
    for rule, share in zip(values.axes[0].values[order], shares[order], strict=True):
        parts = _LONG_EDGE.sub(lambda edge: f"{float(edge[0]):.6g}", rule).split(" and ")
        conditions = (textwrap.shorten(part, 60, placeholder=" …") for part in parts)
        text = "\n".join(map(plain_text, textwrap.wrap(" and ".join(conditions), 60)))
        names.append(f"{text} ({float(f'{100 * share:.2g}'):g}% of rows)")
    title = "rules" + f": {len(order)} of {len(shares):,}" * (len(order) < len(shares))
    draw = partial(_intervals, replace(values, title=title, bands=values.bands[:, order]), names)
    return Panel(draw, len(names) * max(2, *(name.count("\n") + 1 for name in names)), True)


def _intervals(values: _Values, names: Sequence[str], ax: Axes) -> None:
    ax.axvline(0, color="black", linewidth=0.6)
    count = min(len(values.series), _MOST_CLASSES)
    for k, ((estimate, lower, upper), color, name) in enumerate(_series(values)):
        places = np.arange(len(names)) + 0.7 * (k - (count - 1) / 2) / count
        ax.hlines(places, lower, upper, color=color, alpha=0.4, linewidth=3 / count**0.5)
        ax.plot(estimate, places, "o", color=color, markersize=4 / count**0.25, label=name)
    ax.set_yticks(range(len(names)), names)
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.locator_params(axis="x", nbins=5)
    _titled(ax, values.title, values.unit)
    _legend(ax, values)


def _ranks(values: _Values, ax: Axes) -> None:
    """Too many levels to name: all in order, or an even sample of them, and the two extremes."""
    labels = values.axes[0].values
    ranks = np.unique(np.linspace(0, len(labels) - 1, _MOST_RANKS).round().astype(int))
    ax.axhline(0, color="black", linewidth=0.6)
    width, alpha = np.clip(130 / len(ranks), 0.4, 3), 0.35 / len(values.series[:3])
    for bands, color, name in _series(values):
        order = np.argsort(bands[0], kind="stable")
        estimate, lower, upper = bands[:, order[ranks]]
        ax.vlines(ranks + 1, lower, upper, color=color, alpha=alpha, linewidth=width)
        ax.plot(ranks + 1, estimate, ".", color=color, markersize=width + 2, label=name)
    if len(values.series) == 1:
        for text, j, x, y in (("highest", -1, 0.02, 0.93), ("lowest", 0, 0.98, 0.03)):
            label = plain_text(f"{text}: {shortened(labels[order[j]])}")
            side = "left" if j else "right"
            ax.text(x, y, label, transform=ax.transAxes, ha=side, fontsize="small")
    _titled(ax, values.title, f"rank among {len(labels):,} levels", values.unit)
    _legend(ax, values)


def _map(title: str, unit: str, axes: Sequence[_Axis], heights: FloatArray, ax: Axes) -> None:
    """A cell for each point of the grid, so that the axes stretch where the rows are many."""
    names = []
    for dimension, (axis, ruler) in enumerate(zip(axes, (ax.xaxis, ax.yaxis), strict=True)):
        labels, name = axis.labels(), shortened(axis.name)
        if axis.is_numeric:
            room = 24 if axes[1].is_numeric else 16  # characters
            count = 6 if dimension else min(max(room // max(map(len, labels)), 2), 6)
            places = np.unique(np.linspace(0, len(labels) - 1, count).round().astype(int))
        else:
            sizes = np.abs(np.nan_to_num(heights)).max(axis=1 - dimension)
            kept = np.sort(np.argsort(-sizes, kind="stable")[:_MOST_MAPPED])
            name += f" ({len(kept)} of {len(labels):,})" * (len(kept) < len(labels))
            heights, labels = heights.take(kept, dimension), [labels[j] for j in kept]
            places = np.arange(len(kept))
        ruler.set_ticks(places + 0.5, [plain_text(shortened(labels[j])) for j in places])
        names.append(name)
    if not axes[0].is_numeric and len(heights) * max(map(len, axes[0].labels())) > 28:
        ax.tick_params(axis="x", labelrotation=90)
    ax.yaxis.set_inverted(not axes[1].is_numeric)
    limit = np.abs(np.nan_to_num(heights)).max() or 1.0
    colors = colormaps["RdBu_r"].with_extremes(bad="#BBBBBB")
    mesh = ax.pcolormesh(heights.T, cmap=colors, vmin=-limit, vmax=limit, edgecolors="face")
    bar = ax.figure.colorbar(mesh, ax=ax)
    bar.set_label(plain_text(unit), fontsize="small")
    bar.ax.tick_params(labelsize="small")
    ax.grid(False)
    _titled(ax, title, *names)
