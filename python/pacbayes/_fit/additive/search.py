"""Learns a design: a formula's, or the terms that a sample's evidence asks for.

Without a formula, each column gets a term. The residuals of that fit are searched for finer curves
and for pairs, and those of the next fits for rules.
"""

import dataclasses
import itertools
import math
import numbers
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pacbayes._base.arrays import Columns, FloatArray
from pacbayes._core import terms as core
from pacbayes._data.sources import ArraySource, Batch
from pacbayes._design.additive import AdditiveDesign
from pacbayes._design.additive_terms import (
    CURVE,
    LEVELS,
    OTHER_BIN,
    PAIR,
    RULES,
    AdditiveTerm,
    Product,
    Rules,
    bins_of,
)
from pacbayes._design.binned import Axis, BinnedCategory, BinnedNumber, commonest_levels
from pacbayes._design.factors import Bins, Curve, Factor, Levels
from pacbayes._design.formula_terms import FormulaTerms
from pacbayes._design.overview import Overview
from pacbayes._design.quantiles import Quantiles
from pacbayes._design.variables import Variables
from pacbayes._files.names import Header
from pacbayes._fit.additive.priors import Family, Solution, fits_of, maximise_evidence
from pacbayes._fit.blocks import BlockFit
from pacbayes._fit.families import working_values

Interactions = str | int | list[tuple[str, str]]

# These limit the time, since a fit costs the cube of its columns.
_FEW_KNOTS, _MANY_KNOTS, _FINE_KNOTS = 16, 48, 64
_CURVE_COLUMNS, _MOST_COLUMNS = 600, 3000  # of all the first curves: as a rule, and at most
_LEVELS = 1000  # of each category but the largest, which costs little
_SEARCHED_VARIABLES = 48
_PAIRS, _PAIR_COLUMNS = 12, 500  # in each of two rounds
_RULES, _ROUNDS = 200, 2  # in each round, for each of up to four outputs
_COLUMN_COST = 0.05  # in nats
_ROUGH_TOLERANCE = 5.0  # of a fit that only gives residuals

_LARGEST_ERROR = 3.0  # in standard deviations, so that no term is added for an outlier
_TREES: dict[str, Any] = {"most_conditions": 4, "leaves": 16, "patience": 8, "least_gain": 0.5}
_DOUBT = 2.0, 1.0  # in standard errors: of the first rules, and of more


def checked_interactions(given: Any, has_formula: bool) -> Interactions:
    """The option as plain data."""
    found: Interactions | None = None
    if isinstance(given, str):
        found = given if given == "auto" else None
    elif isinstance(given, numbers.Integral):
        found = int(given) if int(given) >= 0 and not isinstance(given, bool) else None
    elif isinstance(given, Iterable):
        pairs = [each.split(":") if isinstance(each, str) else each for each in given]
        if all(isinstance(pair, Sequence) and len(pair) == 2 for pair in pairs):
            found = [(_name(a), _name(b)) for a, b in pairs]
    if found is None:
        raise ValueError(
            "`interactions` must be 'auto', a count, or a list of pairs of columns such as "
            f"[('carat', 'cut')]; got {given!r}"
        )
    if has_formula and found and found != "auto":
        raise ValueError(
            "a `formula` lists its own `interactions`: write a:b, te(x, z) or s(x, by=g) in it"
        )
    return found


def _name(column: Any) -> str:
    return f"x{column}" if isinstance(column, numbers.Integral) else str(column)


def learn_design(
    variables: Variables,
    overview: Overview,
    family: Family,
    interactions: Interactions = "auto",
    threads: int = 0,
) -> tuple[AdditiveDesign, Solution | None]:
    """The design, and perhaps a fit to the sample from whose variances to start."""
    design = AdditiveDesign(variables, (), family.is_gaussian, threads)
    if variables.listed is not None:
        terms = FormulaTerms(variables, variables.listed, overview).terms()
        return dataclasses.replace(design, addends=terms), None
    search = _Search(design, overview, family)
    search.run(interactions)
    return search.design, search.solution


class _Search:
    def __init__(self, design: AdditiveDesign, overview: Overview, family: Family) -> None:
        self.design, self._family = design, family
        self.solution: Solution | None = None
        self._values, self._y, self._weights = overview.rows()
        self._taught = len(self._y) - len(self._y) // 5  # the other rows judge the rules
        self._names, self._threads = design.variables.names, design.threads
        self._binned: dict[int, BinnedCategory | BinnedNumber] = {}
        self._rows: dict[Product | Rules, Any] = {}  # of the sample, for each part so far
        # The slopes and curvatures of the log likelihood, for each output of the latest fit.
        self._residuals: list[tuple[FloatArray, FloatArray]] = []
        self._set(self._first_terms(overview))

    def run(self, interactions: Interactions) -> None:
        named = self._named_pairs(interactions) if isinstance(interactions, list) else None
        if not self._binned or not self._refit(len(self._y)):
            return
        order, first = self._by_importance(), self.design
        candidates = [(min(pair), max(pair)) for pair in itertools.combinations(order, 2)]
        self._refine_curves()
        if named is not None:
            self._add_pairs(named, len(named))
        elif isinstance(interactions, int):
            self._add_pairs(candidates, interactions)
        elif candidates:
            self._add_pairs(candidates)
            if self.design is not first:
                if not self._refit(self._taught):
                    return
                self._add_pairs(candidates)
            for done in range(_ROUNDS):
                if (done and not self._refit(self._taught)) or not self._add_rules(order, done):
                    return

    def _first_terms(self, overview: Overview) -> Iterator[AdditiveTerm]:
        counts = {j: each for (j,), each in overview.counts.items()}
        largest = max(counts, key=lambda j: np.count_nonzero(counts[j].weights >= 2), default=None)
        n_knots = _knot_count(overview.weight, len(self._names) - len(counts))
        for j, (name, x) in enumerate(zip(self._names, self._values, strict=True)):
            factor: Factor | None = None
            if j in counts:
                factor = commonest_levels(j, counts[j], None if j == largest else _LEVELS)
                if few := commonest_levels(j, counts[j], OTHER_BIN):
                    self._binned[j] = BinnedCategory(few, bins_of(few, x, self._threads))
            elif len((quantiles := Quantiles.of(x, self._weights, OTHER_BIN)).values) > 1:
                number = BinnedNumber.of(j, bool(overview.blanks[j]), x, quantiles, self._threads)
                self._binned[j], factor = number, number.smooth_curve(n_knots)
            elif overview.blanks[j] and len(quantiles.values):
                factor = Levels(j, True, np.empty(0))  # only whether it is blank can tell anything
            if factor is not None:
                kind = CURVE if isinstance(factor, Curve) else LEVELS
                yield AdditiveTerm(name, kind, (Product.whole(factor),))

    def _set(self, terms: Iterable[AdditiveTerm]) -> None:
        self.design = dataclasses.replace(self.design, addends=tuple(terms))

    def _new_name(self, name: str) -> str:
        taken = {term.name for term in self.design.addends}
        return next(each for k in itertools.count() if (each := name + "'" * k) not in taken)

    def _refit(self, n_rows: int) -> bool:
        """Fit the sample's first rows, and say whether that leaves anything to explain."""
        parts = [part for term in self.design.addends for part in term.parts]
        for part in parts:
            if part not in self._rows:
                self._rows[part] = part.rows(self._values, self._threads)
        X = Columns(tuple(self._rows[part] for part in parts), len(self._y), self.design.n_columns)
        weights = None if (self._weights == 1).all() else self._weights
        rows = ArraySource(next(Batch(X, self._y, weights).in_pieces(n_rows)))
        found = maximise_evidence(
            self.design, rows, self._family, self.solution, _ROUGH_TOLERANCE, covariance=False
        )
        self.solution = found
        scores = np.array([fit.model.predict(X.blocks, self._threads) for fit in fits_of(found)])
        if isinstance(found, BlockFit):
            if found.exact_fit or not found.noise_variance > 0:
                return False
            errors = (self._y - scores[0]) / math.sqrt(found.noise_variance)
            slopes = self._weights * errors.clip(-_LARGEST_ERROR, _LARGEST_ERROR)
            self._residuals = [(slopes, self._weights)]
            return True
        name = self._family.name
        residuals, curvatures = working_values(name, scores, self._y, weights, found.dispersion)
        self._residuals = list(zip(residuals * curvatures, curvatures, strict=True))
        return True

    def _by_importance(self) -> list[int]:
        """The variables whose own terms use the most degrees of freedom, which are searched."""
        assert self.solution is not None
        fits = fits_of(self.solution)
        used = {j: round(sum(fit.degrees[self._names[j]] for fit in fits), 3) for j in self._binned}
        return sorted(used, key=lambda j: -used[j])[:_SEARCHED_VARIABLES]

    def _find(
        self, axes: list[Axis], candidates: list[tuple[int, int]], **limits: Any
    ) -> Iterator[tuple[int, int, int, int, float, NDArray[np.int64]]]:
        """Each output's pairs. None is found twice, and the outputs share the limits."""
        for done, (slopes, curvatures) in enumerate(self._residuals):
            sharing = len(self._residuals) - done
            own = {key: -(-limits[key] // sharing) for key in ("most_pairs", "most_columns")}
            for pair in core.find_pairs(
                axes, candidates, slopes, curvatures, **limits | own, threads=self._threads
            ):
                candidates = [each for each in candidates if each != pair[:2]]
                limits["most_pairs"] -= 1
                limits["most_columns"] -= len(pair[-1])
                yield pair

    def _refine_curves(self) -> None:
        """Give more knots, and a rougher prior, to the curves whose residuals ask for them."""
        rough = [
            each.rough_curve(_FINE_KNOTS)
            for each in self._binned.values()
            if isinstance(each, BinnedNumber) and each.factor.size > _FEW_KNOTS
        ]
        constant: Axis = np.zeros(len(self._y), np.uint8), [(np.zeros(1), 1)]
        found = self._find(
            [*(axis for axis, _ in rough), constant],
            [(k, len(rough)) for k in range(len(rough))],
            most_pairs=len(rough) * len(self._residuals),
            most_columns=_CURVE_COLUMNS,
            least_gain=math.log(20 * (len(rough) + 1)),
            column_cost=0.0,
        )
        if finer := {self._names[rough[k][1].variable]: rough[k][1] for k, *_ in found}:
            terms = {term.name: term for term in self.design.addends}
            terms |= {n: AdditiveTerm(n, CURVE, (Product.whole(c),)) for n, c in finer.items()}
            self._set(terms.values())
            if not self._family.is_gaussian:
                self.solution = None  # without those curves, its scores would be a wild start

    def _named_pairs(self, pairs: list[tuple[str, str]]) -> list[tuple[int, int]]:
        found = []
        for pair in pairs:
            for name in pair:
                if name not in self._names:
                    advice = Header(list(self._names), "X").help(name)
                    raise ValueError(
                        f"`interactions` names {name!r}, which is not a column. {advice}"
                    )
                if self._names.index(name) not in self._binned:
                    raise ValueError(f"`interactions` names {name!r}, which does not vary")
            if pair[0] == pair[1]:
                raise ValueError(f"`interactions` pairs {pair[0]!r} with itself")
            first, second = map(self._names.index, pair)
            if (first, second) not in found and (second, first) not in found:
                found.append((first, second))
        return found

    def _add_pairs(self, candidates: list[tuple[int, int]], count: int | None = None) -> None:
        """The best `count`, or else those that beat the odds against their being picked."""
        taken = {tuple(term.variables) for term in self.design.addends}
        candidates = [pair for pair in candidates if pair not in taken and count != 0]
        used = sorted({j for pair in candidates for j in pair})
        sides, places = [self._binned[j].sides() for j in used], {j: k for k, j in enumerate(used)}
        found = self._find(
            [axis for axis, _ in sides],
            [(places[a], places[b]) for a, b in candidates],
            most_pairs=min(count or _PAIRS, len(candidates) * len(self._residuals)),
            most_columns=_MOST_COLUMNS if count else _PAIR_COLUMNS,
            least_gain=-math.inf if count else math.log(len(candidates) + 1),
            column_cost=_COLUMN_COST,
        )
        for a, b, first, second, _, cells in found:
            name = self._new_name(f"{self._names[used[a]]}:{self._names[used[b]]}")
            product = Product((sides[a][1][first], sides[b][1][second]), cells)
            self._set([*self.design.addends, AdditiveTerm(name, PAIR, (product,))])

    def _add_rules(self, order: list[int], rounds_done: int) -> bool:
        factors: list[Factor] = [self._binned[j].factor for j in order]
        bins = np.array([self._binned[j].bins for j in order])
        tables, count = [], 0
        for slopes, curvatures in self._residuals:
            table = core.find_rules(
                bins,
                [isinstance(factor, Bins) for factor in factors],
                slopes,
                curvatures,
                taught_rows=self._taught,
                most_rules=min(_RULES, math.ceil(4 * _RULES / len(self._residuals))),
                doubt=_DOUBT[rounds_done > 0],
                **_TREES,
                row_curvature=curvatures.sum() / self._weights.sum(),
                threads=self._threads,
            )
            table[:, 0] += count
            count = table[-1, 0] + 1 if len(table) else count
            tables.append(table)
        if count == 0:
            return False
        rules, (*others, last) = (
            Rules.of_table(factors, np.concatenate(tables)),
            self.design.addends,
        )
        if last.kind == RULES:
            self._set([*others, dataclasses.replace(last, parts=(*last.parts, rules))])
        else:
            self._set([*others, last, AdditiveTerm(self._new_name(RULES), RULES, (rules,))])
        return True


def _knot_count(n_rows: float, n_curves: int) -> int:
    """Enough that the corners' bias stays below the standard error, unless the curves are many."""
    wanted = min(int(3 * n_rows ** (1 / 3)), _MANY_KNOTS, _CURVE_COLUMNS // max(n_curves, 1))
    return max(min(max(wanted, _FEW_KNOTS), _MOST_COLUMNS // max(n_curves, 1)), 2)
