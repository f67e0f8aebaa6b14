"""An additive model's coefficients by name: fixed effects, levels, groups and points of curves."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from pacbayes._base.arrays import Columns, FloatArray
from pacbayes._data.errors import listed
from pacbayes._design.additive_terms import (
    CURVE,
    FIXED,
    GROUP,
    LEVELS,
    SMOOTH,
    AdditiveTerm,
    Product,
)
from pacbayes._design.factors import Levels
from pacbayes._design.formula_terms import INTERCEPT, cell_names
from pacbayes._fit.additive.effects import fixed_effects, intercept_shift, leading_terms
from pacbayes._fit.additive.model import AdditiveFit
from pacbayes._fit.contrast_syntax import Multipliers
from pacbayes._fit.contrasts import INTERCEPT_NAMES, Coefficients, on_log_odds
from pacbayes._fit.estimates import Estimates


@dataclass(frozen=True, eq=False)
class AdditiveCoefficients(Coefficients):
    """Each name means what `fixed_effects_` or `effect` gives for it."""

    output = "class"

    model: AdditiveFit
    classes: Sequence[object]

    @property
    def outputs(self) -> Sequence[object]:  # type: ignore[override]
        return self.classes if len(self.model.fits) > 1 else ()

    @property
    def notes(self) -> Sequence[str]:  # type: ignore[override]
        if self.model.family.is_gaussian:
            return ()
        if len(self.classes) == 2:
            return [on_log_odds(self.classes[1])]
        scale = "each class's score" if self.classes else "the log of the mean"
        return [f"The estimates are on {scale}."]

    def _terms(self, *kinds: str) -> list[tuple[AdditiveTerm, slice]]:
        pairs = zip(self.model.design.addends, self.model.design.spans, strict=True)
        return [(term, span) for term, span in pairs if term.kind in kinds]

    def _names_in(self, term: AdditiveTerm) -> list[str]:
        variables, parts = self.model.design.variables, term.parts
        return [name for p in parts if isinstance(p, Product) for name in cell_names(variables, p)]

    @cached_property
    def listed_names(self) -> Sequence[str]:
        names = [name for term, _ in self._terms(FIXED) for name in self._names_in(term)]
        return [INTERCEPT] * self.model.design.has_intercept + names

    @cached_property
    def _places(self) -> dict[str, tuple[int, slice | None]]:
        """Each name's column, and the columns over which its effect is centred."""
        return {
            name: (column, span if term.kind == LEVELS else None)
            for kind in (GROUP, LEVELS, FIXED)  # of which the last has a name that is shared
            for term, span in self._terms(kind)
            for column, name in enumerate(self._names_in(term), span.start)
        }

    @cached_property
    def _baselines(self) -> list[str]:
        """The first levels that have no column, in plain terms of one category."""
        found = []
        for term, _ in self._terms(FIXED):
            factors = term.parts[0].factors
            if sum(isinstance(factor, Levels) for factor in factors) == 1:
                found += cell_names(self.model.design.variables, Product.whole(*factors))[:1]
        return [name for name in found if name not in self._places]

    @cached_property
    def _curves(self) -> dict[str, tuple[AdditiveTerm, slice]]:
        """By the name of their one variable."""
        names = self.model.design.variables.names
        curves = self._terms(CURVE, SMOOTH)
        return {names[t.variables[0]]: (t, span) for t, span in curves if len(t.variables) == 1}

    def every_name(self) -> Sequence[str]:
        points = [f"{name}=VALUE" for name in self._curves]
        return list(dict.fromkeys([*self._baselines, *self.listed_names, *self._places, *points]))

    def row(self, key: str | int) -> FloatArray | None:
        name = key if isinstance(key, str) else self.listed_names[key]
        design, means = self.model.design, self.model.moments.means
        row = np.zeros(design.n_columns + 1)
        if name in self._places:
            column, span = self._places[name]
            if span:
                row[span] = -means[span]
            row[column] += 1
        elif name in INTERCEPT_NAMES and design.has_intercept:
            row = np.append(intercept_shift(self.model), 1)
        elif point := self._point(name):
            span, values = point
            row[span] = values - means[span]
        elif name not in self._baselines:
            return None
        return row

    def _point(self, name: str) -> tuple[slice, FloatArray] | None:
        """The columns of a curve, and their values at such a point as "carat=1.5"."""
        variable, _, text = name.rpartition("=")
        if variable not in self._curves:
            return None
        (term, span), design = self._curves[variable], self.model.design
        try:
            value = design.variables.coded(term.variables[0], np.array([text]))
        except ValueError:
            return None
        if not np.isfinite(value).all():
            return None
        blocks = term.rows({term.variables[0]: value}, design.threads)
        return span, Columns.of(tuple(blocks)).to_numpy()[0]

    def of_rows(self, rows: FloatArray, level: float) -> FloatArray:
        fits, variances = self.model.fits, np.empty((len(rows), len(self.model.fits)))
        for multiple in np.unique(rows[:, -1]):
            some = rows[:, -1] == multiple
            variances[some] = np.transpose([f.variance(rows[some, :-1], multiple) for f in fits])
        estimates = rows @ np.transpose([fit.weights for fit in fits])
        return self._numbers(estimates, np.sqrt(variances), level)

    def _numbers(self, estimates: FloatArray, errors: FloatArray, level: float) -> FloatArray:
        half = self.model.multiplier(level) * errors
        return np.array([estimates, errors, estimates - half, estimates + half])

    def table(self, level: float, centred: bool) -> Estimates:
        if centred:
            raise ValueError("`centred` is for linear models. An additive one has effect(term)")
        names, estimates, errors = fixed_effects(self.model)
        numbers = self._numbers(estimates, errors, level)
        return self.estimates("Fixed effects", names, numbers, level, ())

    def cautions(self, contrast: Multipliers, row: FloatArray) -> Iterator[str]:
        design = self.model.design
        keys = [key if isinstance(key, str) else self.listed_names[key] for key in contrast]
        if lost := [name for name in keys if name in self.model.fits[0].dependent]:
            yield f"The rows do not determine {listed(lost)}, which counts as exactly 0 here."
        own = row[:-1] - row[-1] * intercept_shift(self.model)
        is_used = [own[span].any() for span in design.spans]
        terms, kept = list(compress(design.addends, is_used)), leading_terms(self.model)
        if vanished := [t.name for t in terms if t.kind != FIXED and t.name not in kept]:
            yield (
                f"The fit has shrunk {listed(vanished)} to nothing, and these intervals take that "
                "as certain. It does not show that there is no effect."
            )
        read = {j for term in terms for j in term.variables}
        if left_out := [
            term.name
            for term, used in zip(design.addends, is_used, strict=True)
            if not used and term.kind != GROUP and read.intersection(term.variables)
        ]:
            yield f"A contrast here leaves out {listed(left_out)}, which the same columns enter."
