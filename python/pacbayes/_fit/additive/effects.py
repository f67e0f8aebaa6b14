"""What each term of an additive model does, with its uncertainty."""

import difflib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pacbayes._base.arrays import Columns, FloatArray
from pacbayes._base.blocks import Category
from pacbayes._base.description import Described, Description, Section
from pacbayes._base.tabular import Tabular, long_form
from pacbayes._core.linear import LinearModel
from pacbayes._design.additive_terms import (
    FIXED,
    GROUP,
    OTHER_BIN,
    RULES,
    AdditiveTerm,
    Product,
    Rules,
)
from pacbayes._design.factors import Bins, Factor, Levels
from pacbayes._design.formula_terms import INTERCEPT, cell_names
from pacbayes._design.variables import BLANK, Variables
from pacbayes._fit.additive.model import AdditiveFit
from pacbayes._fit.estimates import NUMBERS

_POINTS = {1: 100, 2: 30}  # of each number, by the number of variables
_MOST_SHOWN = 40
VANISHED = 0.01  # degrees of freedom


@dataclass(frozen=True, repr=False, eq=False)
class Effect(Described, Tabular):
    """One term of an additive model at some points, on the link's scale. Print it.

    Attributes
    ----------
    term : str
        Its name.
    points : dict of arrays
        Each variable's value at each point: numbers, with NaN for a blank, or labels. A group also
        has "effect", and rules have only "rule".
    estimate, standard_error, lower, upper : arrays
        One value a point, or for more than two classes a row of them. A term is centred over the
        rows of the fit. A group's effects and a rule's are coefficients, and are not.
    level : float
        The posterior probability between `lower` and `upper`, at each point by itself.
    shape : tuple of int
        The points are a grid of this shape, with the last variable varying fastest.

    Examples
    --------
    >>> import numpy as np, pacbayes as pb
    >>> X = np.random.default_rng(0).normal(size=(500, 2))
    >>> y = np.abs(X[:, 0]) + X[::-1, 1] / 10
    >>> effect = pb.AdditiveRegressor().fit(X, y).effect("x0", at=[-2, 0, 2])
    >>> effect.estimate.round(1)
    array([ 1.2, -0.8,  1.2])
    >>> effect.to_dict()["term"]
    'x0'
    """

    term: str
    points: dict[str, NDArray[Any]]
    estimate: FloatArray
    standard_error: FloatArray
    lower: FloatArray
    upper: FloatArray
    level: float
    shape: tuple[int, ...]
    _classes: Sequence[object] = ()  # which the releases' pickles lack

    def to_dict(self) -> dict[str, Any]:
        """Plain values, with None for a blank number."""
        points = {
            name: [value if value == value else None for value in values.tolist()]
            for name, values in self.points.items()
        }
        values = {name: getattr(self, name).tolist() for name in NUMBERS}
        return {"term": self.term, "level": self.level, "points": points, **values}

    def _columns(self) -> dict[str, Any]:
        numbers = {name: getattr(self, name) for name in NUMBERS}
        return long_form(self.points, numbers, "class", self._outputs)

    @property
    def _outputs(self) -> Sequence[object]:
        return () if self.estimate.ndim == 1 else self._classes or range(self.estimate.shape[1])

    def __repr__(self) -> str:
        return f"<Effect of {self.term!r} at {len(self.estimate):,} points>"

    def _description(self) -> Description:
        count = len(self.estimate)
        shown: Any = slice(_MOST_SHOWN)
        if all(values.dtype.kind == "f" for values in self.points.values()) and count:
            shown = np.unique(np.linspace(0, count - 1, _MOST_SHOWN).astype(int))
        columns = [
            [BLANK if v != v else v for v in x[shown].tolist()] for x in self.points.values()
        ]
        name = "estimate" if "effect" in self.points else "effect"
        header = [name, f"{100 * self.level:.10g}% from", "to"]
        numbers = [self.estimate, self.lower, self.upper]
        if self.estimate.ndim == 2:
            numbers = list(self.estimate.T)
            header = [f"class {label}" for label in self._outputs]
        rows = list(zip(*columns, *(x[shown].tolist() for x in numbers), strict=True))
        notes = [f"{len(rows)} of {count:,} points are shown."] if len(rows) < count else []
        section = Section(f"Effect of {self.term}", [*self.points, *header], rows, notes)
        return Description("", [section], self.to_dict)


def effect_of(
    model: AdditiveFit, name: Any, at: Any, level: float, classes: Sequence[object] = ()
) -> Effect:
    term, span = find_term(model, name)
    variables = model.design.variables
    if term.kind in (GROUP, RULES):
        if at is not None:
            raise ValueError(f"{term.name!r} has no points to choose: use predict_terms for rows")
        points, shape = _columns_of(variables, term)
        blocks: list[Any] = [Category(np.arange(term.size), term.size)]
        estimate = np.column_stack([fit.coefficients[span] for fit in model.fits])
        centre = None
    else:
        values, points, shape = (
            _grid(variables, term) if at is None else _given(variables, term, at)
        )
        model.design.require_known(values, [term])
        blocks = term.rows(values, model.design.threads)
        estimate = model.centred(span, blocks)
        centre = np.zeros(model.design.n_columns)
        centre[span] = model.moments.means[span]
    errors = np.sqrt(_variances(model, span, blocks, centre))
    if len(model.fits) == 1:
        estimate, errors = estimate[:, 0], errors[:, 0]
    half = model.multiplier(level) * errors
    return Effect(
        term.name, points, estimate, errors, estimate - half, estimate + half, level, shape, classes
    )


def find_term(model: AdditiveFit, name: Any) -> tuple[AdditiveTerm, slice]:
    """By its name, or by its variables if no other term has just those."""
    design = model.design
    names = [term.name for term in design.addends]
    wanted = set(map(str, name) if isinstance(name, list | tuple) else str(name).split(":"))
    reads = [{design.variables.names[j] for j in term.variables} for term in design.addends]
    found = [k for k, each in enumerate(names) if each == name]
    found = found or [k for k, each in enumerate(reads) if each == wanted and names[k] != RULES]
    if len(found) != 1:
        near = [names[k] for k in found] or difflib.get_close_matches(str(name), names, 5, 0)
        raise ValueError(f"the model has no term {name!r}; the nearest are {near}")
    return design.addends[found[0]], design.spans[found[0]]


def _variances(
    model: AdditiveFit, span: slice, blocks: Sequence[Any], centre: FloatArray | None
) -> FloatArray:
    none = np.full(len(blocks[0]), -1, np.int32)
    before, after = (
        [Category(none, size)] if size else []
        for size in (span.start, model.design.n_columns - span.stop)
    )
    rows = Columns.of((*before, *blocks, *after))
    return np.column_stack([fit.variance(rows, 0.0, centre=centre) for fit in model.fits])


def _shown(variables: Variables, factor: Factor, values: FloatArray) -> NDArray[Any]:
    if isinstance(factor, Levels):
        return np.array(variables.labels(factor.variable, values), object)
    return values


_Points = dict[str, NDArray[Any]]


def _grid(
    variables: Variables, term: AdditiveTerm
) -> tuple[dict[int, FloatArray], _Points, tuple[int, ...]]:
    factors = list({factor.variable: factor for factor in term.parts[0].factors}.values())
    axes = [factor.points(_POINTS.get(len(factors), 2)) for factor in factors]
    shape = tuple(map(len, axes))
    places = np.indices(shape).reshape(len(shape), -1)
    values, points = {}, {}
    for factor, axis, place in zip(factors, axes, places, strict=True):
        values[factor.variable] = axis[place]
        points[variables.names[factor.variable]] = _shown(variables, factor, axis)[place]
    return values, points, shape


def _given(
    variables: Variables, term: AdditiveTerm, at: Any
) -> tuple[dict[int, FloatArray], _Points, tuple[int, ...]]:
    names = [variables.names[j] for j in term.variables]
    if not isinstance(at, Mapping) and not hasattr(at, "columns"):
        at = {names[0]: at}
    if not all(name in at for name in names):
        raise ValueError(f"`at` must give the values of {names}, by name")
    arrays = np.broadcast_arrays(*(np.ravel(at[name]) for name in names))
    values = {j: variables.coded(j, x) for j, x in zip(term.variables, arrays, strict=True)}
    if any(np.isinf(x).any() for x in values.values()):
        raise ValueError("`at` must not hold infinity")
    return values, dict(zip(names, arrays, strict=True)), arrays[0].shape


def _columns_of(variables: Variables, term: AdditiveTerm) -> tuple[_Points, tuple[int, ...]]:
    first = term.parts[0]
    if isinstance(first, Rules):
        rules = [part for part in term.parts if isinstance(part, Rules)]
        texts = [text for part in rules for text in _rule_texts(variables, part)]
        return {"rule": np.array(texts, object)}, (term.size,)
    points: _Points = {"effect": np.repeat(np.array(term.effects, object), first.size)}
    places = np.unravel_index(first.cells, first.shape)
    for factor, place in list(zip(first.factors, places, strict=True))[-term.n_grouping :]:
        labels = _shown(variables, factor, factor.points(0))[place]
        points[variables.names[factor.variable]] = np.tile(labels, len(term.parts))
    return points, (len(term.parts), first.size)


def _rule_texts(variables: Variables, rules: Rules) -> list[str]:
    conditions: list[list[str]] = [[] for _ in range(rules.size)]
    for line in rules.table:
        conditions[line[0]].append(_condition(variables, rules.factors[line[1]], line[2:] > 0))
    return [" and ".join(each) for each in conditions]


def _condition(variables: Variables, factor: Factor, meets: NDArray[np.bool_]) -> str:
    """Such as "1.5 < carat <= 2", or "cut not in {Fair, Good}"."""
    name, others_meet = variables.names[factor.variable], meets[OTHER_BIN]
    if not isinstance(factor, Bins):
        listed = factor.points(0)[meets[: factor.size] != others_meet]
        labels = ", ".join(variables.labels(factor.variable, listed))
        return f"{name} {'not in' if others_meet else 'in'} {{{labels}}}"
    inside = np.flatnonzero(meets[: factor.size])
    if len(inside) in (0, factor.size):
        return f"{name} is {'not ' * bool(len(inside))}blank"
    ends = factor.edges[[max(inside[0] - 1, 0), min(inside[-1], factor.size - 2)]]
    low, high = variables.labels(factor.variable, ends)
    text = f"{name} > {low}" if inside[-1] == factor.size - 1 else f"{name} <= {high}"
    if inside[0] > 0 and inside[-1] < factor.size - 1:
        text = f"{low} < {text}"
    return f"({text} or blank)" if others_meet and factor.blank else text


def intercept_shift(model: AdditiveFit) -> FloatArray:
    """The means of the centred terms' columns, which the reported intercept carries."""
    shift = np.zeros(model.design.n_columns)
    for term, span in zip(model.design.addends, model.design.spans, strict=True):
        if term.kind not in (FIXED, GROUP):
            shift[span] = model.moments.means[span]
    return shift


def fixed_effects(model: AdditiveFit) -> tuple[list[str], FloatArray, FloatArray]:
    """Names, estimates and standard errors."""
    design = model.design
    columns: list[int] = []
    names, shift = [], intercept_shift(model)
    for term, span in zip(design.addends, design.spans, strict=True):
        if term.kind == FIXED and isinstance(term.parts[0], Product):
            names += cell_names(design.variables, term.parts[0])
            columns += range(span.start, span.stop)
    estimates, variances = [], []
    rows = Columns.of((Category(np.array(columns, np.int32), design.n_columns),))
    for fit in model.fits:
        estimate = fit.coefficients[columns]
        variance = fit.variance(rows, 0.0) if columns else np.empty(0)
        if design.has_intercept:
            estimate = np.append(fit.intercept + shift @ fit.coefficients, estimate)
            variance = np.append(fit.variance(shift[np.newaxis]), variance)
        estimates.append(estimate)
        variances.append(variance)
    return [INTERCEPT] * design.has_intercept + names, np.array(estimates).T, np.sqrt(variances).T


def rows_near(model: AdditiveFit, name: str) -> FloatArray:
    """For each point of a shrunken term's effect, about the share of the rows that inform it."""
    term, span = find_term(model, name)
    means = model.moments.means[span]
    if term.kind == RULES:
        return means
    X = Columns.of(tuple(term.rows(_grid(model.design.variables, term)[0], model.design.threads)))
    total = LinearModel(np.zeros(len(means)), np.append(means, 0), np.empty((0, len(means) + 1)))
    return total.predict(X.blocks, model.design.threads)


def leading_terms(model: AdditiveFit) -> list[str]:
    """Those that have not vanished, the most important first."""
    importances = dict(zip(model.degrees, model.moments.deviations.tolist(), strict=True))
    kept = [name for name, degrees in model.degrees.items() if degrees >= VANISHED]
    return sorted(kept, key=lambda name: -importances[name])
