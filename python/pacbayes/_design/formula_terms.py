"""The terms of a formula, with their levels and knots."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from pacbayes._base.arrays import FloatArray
from pacbayes._core.statistics import MAX_COLUMNS
from pacbayes._design.additive_terms import FIXED, GROUP, SMOOTH, AdditiveTerm, Product
from pacbayes._design.factors import Cubic, Factor, Levels, Slope
from pacbayes._design.formula import Formula, Group, Smooth, Term
from pacbayes._design.formula_values import Variable
from pacbayes._design.overview import Overview
from pacbayes._design.quantiles import Quantiles
from pacbayes._design.variables import BLANK, Variables

INTERCEPT = "Intercept"
_CURVE_SIZE, _SURFACE_SIZE = 20, 7  # the functions of a variable in s(), and in te()
# In typical distances between knots. A normal variable's last stretch is up to 15 of them.
_SPARSE, _REACH = 20, 4
_BRIDGE_STEPS = np.array([0, 1, 3, 9, 27, 81])  # in reaches


def counted_factors(variables: Variables) -> list[tuple[int, ...]]:
    """The variables, alone or together, whose levels the terms will need."""
    if (formula := variables.listed) is None:
        return [(j,) for j in range(len(variables.names)) if variables.is_category(j)]
    terms = [*formula.terms, *(term for group in formula.groups for term in group.slopes)]
    together = [term.variables for term in terms] + [(s.by,) for s in formula.smooths if s.by]
    found = [
        tuple(variables.index(v) for v in each if _has_levels(variables, v)) for each in together
    ]
    found += [tuple(map(variables.names.index, group.factors)) for group in formula.groups]
    return [factor for factor in dict.fromkeys(found) if factor]


def _has_levels(variables: Variables, variable: Variable) -> bool:
    return variable.categorical or variables.is_category(variables.index(variable))


def cell_names(variables: Variables, product: Product) -> list[str]:
    """Names for products of slopes and levels, such as "Days" and "Machine=B:Days"."""
    names = []
    places = np.unravel_index(product.cells, product.shape)
    for factor, place in zip(product.factors, places, strict=True):
        name = variables.names[factor.variable]
        own = [name, f"{name} {BLANK}"]
        if isinstance(factor, Levels):
            own = [f"{name}={each}" for each in variables.labels(factor.variable, factor.points())]
        names.append([own[k] for k in place.tolist()])
    return [":".join(parts) for parts in zip(*names, strict=True)]


def _bridges(quantiles: FloatArray) -> tuple[FloatArray, float]:
    """More knots for any stretches where rows are very sparse, and the spline's reach.

    One cubic would carry the slope and the bend of the dense rows across the whole stretch. These
    knots, ever farther apart, let it turn soon after those rows end.
    """
    gaps = np.diff(quantiles)
    typical = float(np.quantile(gaps, 0.5, method="lower"))
    sparse, reach = np.flatnonzero(gaps > _SPARSE * typical), _REACH * typical
    knots: list[float] = []
    for k in sparse:
        steps = reach * _BRIDGE_STEPS[reach * _BRIDGE_STEPS < gaps[k] / 3]
        if k > 0:
            knots.extend(quantiles[k] + steps)
        if k < len(gaps) - 1:
            knots.extend(quantiles[k + 1] - steps)
    return np.array(knots), reach if len(sparse) else math.inf


class FormulaTerms:
    def __init__(self, variables: Variables, formula: Formula, overview: Overview) -> None:
        self._variables, self._formula, self._overview = variables, formula, overview
        self._values, _, self._weights = overview.rows()

    def terms(self) -> tuple[AdditiveTerm, ...]:
        formula = self._formula
        plain = self._plain(formula.terms, formula.intercept)
        return (
            *(AdditiveTerm(term.label, FIXED, (product,)) for term, product in plain),
            *map(self._smooth, formula.smooths),
            *map(self._group, formula.groups),
        )

    def _plain(self, terms: Sequence[Term], intercept: bool) -> Iterator[tuple[Term, Product]]:
        """As in R, a category loses its first level if the rest of its term came earlier."""
        earlier: list[set[Variable]] = [set()] if intercept else []
        for term in terms:
            levelled = [v for v in term.variables if _has_levels(self._variables, v)]
            seen = self._combinations(tuple(map(self._variables.index, levelled)))
            codes = np.unravel_index(seen.cells, seen.shape) if levelled else ()
            kept = np.ones(seen.size, bool)
            for variable, code in zip(levelled, codes, strict=True):
                rest = set(term.variables) - {variable}
                if any(rest <= other if rest else not other for other in earlier):
                    kept &= code > 0
            only_levels = len(levelled) == len(term.variables)
            if only_levels and set() in earlier and kept.all():
                kept[0] = False  # all its cells together are the constant
            if not kept.any():
                raise ValueError(
                    f"the term {term.label} has only one level, or no rows beyond its first "
                    "levels, so it has nothing to estimate. Take it out of the `formula`"
                )
            of_levels = dict(zip(levelled, zip(seen.factors, codes, strict=True), strict=True))
            nowhere = np.zeros(seen.size, np.intp)
            pairs = [of_levels.get(v) or (self._slope(v), nowhere) for v in term.variables]
            factors = tuple(factor for factor, _ in pairs)
            cells = np.ravel_multi_index([c[kept] for _, c in pairs], [f.size for f in factors])
            is_slope = len(factors) == 1 and not levelled  # which alone has a column for blanks
            yield term, Product.whole(*factors) if is_slope else Product(factors, cells)
            earlier += [set(term.variables), set()] if only_levels else [set(term.variables)]

    def _combinations(self, indices: tuple[int, ...]) -> Product:
        """An indicator for each combination of levels that occurs."""
        if not indices:
            return Product.whole()
        values = self._overview.counts[indices].values
        factors = tuple(map(Levels.of, indices, values))
        shape = [factor.size for factor in factors]
        if math.prod(shape) >= 2**48:
            names = ":".join(self._variables.names[j] for j in indices)
            raise ValueError(f"{names} has too many combinations of levels: make them one column")
        codes = [factor.entries(x, 1).codes for factor, x in zip(factors, values, strict=True)]
        return Product(factors, np.ravel_multi_index(codes, shape))

    def _slope(self, variable: Variable) -> Slope:
        j = self._variables.index(variable)
        ends = Quantiles.of(self._values[j], self._weights, 2).values.tolist() or [0.0]
        return Slope(j, bool(self._overview.blanks[j]), ends[0], ends[-1])

    def _smooth(self, smooth: Smooth) -> AdditiveTerm:
        factors: list[Factor] = [self._cubic(smooth, variable) for variable in smooth.variables]
        size = math.prod(factor.size for factor in factors)
        if smooth.by and _has_levels(self._variables, smooth.by):
            factors.insert(0, self._combinations((self._variables.index(smooth.by),)).factors[0])
            size *= factors[0].size
        elif smooth.by:
            factors.insert(0, self._slope(smooth.by))
        if size >= MAX_COLUMNS:
            raise ValueError(
                f"{smooth.label} would have {size:,} columns, and the limit is "
                f"{MAX_COLUMNS - 1:,}. Give it a smaller k"
            )
        return AdditiveTerm(smooth.label, SMOOTH, (Product(tuple(factors), np.arange(size)),))

    def _cubic(self, smooth: Smooth, variable: Variable) -> Cubic:
        if _has_levels(self._variables, variable):
            raise ValueError(
                f"{smooth.label} needs numbers, but {variable.label!r} holds labels. For a curve "
                f"a level write s(x, by={variable.label}), and for shrunken levels "
                f"(1 | {variable.label})"
            )
        j = self._variables.index(variable)
        size = smooth.size or (_CURVE_SIZE if len(smooth.variables) == 1 else _SURFACE_SIZE)
        knots = Quantiles.of(self._values[j], self._weights, max(size - 2, 2)).values
        if len(knots) < 2:
            raise ValueError(
                f"{smooth.label} needs two or more different values of {variable.label!r}. "
                "Take it out of the `formula`"
            )
        blank = bool(self._overview.blanks[j])
        if smooth.cyclic:
            low, high = smooth.period or (knots[0], knots[-1])
            return Cubic(j, blank, np.linspace(low, high, max(size, 3) + 1), cyclic=True)
        usual = knots
        if size != _CURVE_SIZE:
            usual = Quantiles.of(self._values[j], self._weights, _CURVE_SIZE - 2).values
        bridges, reach = _bridges(usual)
        return Cubic(j, blank, np.union1d(knots, bridges), cyclic=False, reach=reach)

    def _group(self, group: Group) -> AdditiveTerm:
        levels = self._combinations(tuple(map(self._variables.names.index, group.factors)))
        if levels.size < 2:
            raise ValueError(
                f"the group {group.label!r} has only one level, so its variance cannot be "
                "estimated. Take it out of the `formula`"
            )
        parts, effects = ([levels], [INTERCEPT]) if group.intercept else ([], [])
        for _, slopes in self._plain(group.slopes, group.intercept):
            effects += cell_names(self._variables, slopes)
            for cell in slopes.cells:
                cells = cell * math.prod(levels.shape) + levels.cells
                parts.append(Product(slopes.factors + levels.factors, cells))
        return AdditiveTerm(
            group.label, GROUP, tuple(parts), tuple(effects), group.correlated, len(group.factors)
        )
