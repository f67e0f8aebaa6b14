"""An additive model as tables: its terms, fixed effects, groups and evidence."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pacbayes._base.arrays import FloatArray, json_number
from pacbayes._base.description import Described, Description, Figure, Section
from pacbayes._base.tabular import Tabular
from pacbayes._design.additive_terms import GROUP, PAIR, SMOOTH
from pacbayes._diagnostics.checks import Checks
from pacbayes._diagnostics.opening import Quality
from pacbayes._fit.additive.contrasts import AdditiveCoefficients
from pacbayes._fit.additive.effects import VANISHED, fixed_effects, leading_terms
from pacbayes._fit.additive.model import AdditiveFit, by_class
from pacbayes._fit.additive.priors import COUNTS
from pacbayes._fit.families import FamilyFit

_MOST_SHOWN = 40
_MOST_DRAWN = 16


def _plain(value: Any) -> Any:
    return json_number(value) if np.ndim(value) == 0 else [_plain(item) for item in value]


@dataclass(frozen=True, repr=False, eq=False)
class AdditiveSummary(Described, Tabular):
    """An additive model's terms, fixed effects, variances and evidence. Print it.

    Examples
    --------
    >>> import numpy as np, pacbayes as pb
    >>> X = np.random.default_rng(0).normal(size=(500, 2))
    >>> y = np.abs(X[:, 0]) + X[::-1, 1] / 10
    >>> pb.AdditiveRegressor("y ~ s(x0) + x1").fit(X, y).summary().to_dict()["family"]
    'gaussian'
    """

    model: AdditiveFit
    level: float
    classes: Sequence[object] = ()
    brief: bool = True  # whether to cut long tables short
    checks: Checks | None = None

    def __repr__(self) -> str:
        return str(self)

    @cached_property
    def _fixed(self) -> tuple[list[str], FloatArray, FloatArray]:
        return fixed_effects(self.model)

    def to_dict(self) -> dict[str, Any]:
        """Plain values, with None for infinities."""
        return self._values() | self._quality.values()

    @cached_property
    def _quality(self) -> Quality:
        model = self.model
        sizes = dict(zip(model.degrees, model.moments.deviations.tolist(), strict=True))
        if not model.family.is_gaussian:
            outcome = "log of the mean" if model.family.name in COUNTS else "log odds"
            return Quality(self.checks, None, sizes, outcome)
        response = (formula := model.design.variables.formula) and formula.response
        scale = response.label if response and response.column is None else None
        if formula and formula.offsets:
            scale = f"{response.label if response else 'y'} less its offset"
        outcome = f"predicted {scale}" if scale else "prediction"
        if model.statistics is None:  # a certified model keeps none
            return Quality(self.checks, None, sizes, outcome)
        error = model.fits[0].squared_error / model.moments.weight
        variance = model.statistics._target_variance()
        return Quality(
            self.checks, (error, variance), sizes, outcome, scale, model.design.is_searched
        )

    def _values(self) -> dict[str, Any]:
        model, solution = self.model, self.model.solution
        names, estimates, errors = self._fixed
        terms = {
            term.name: {
                "kind": term.kind,
                "degrees_of_freedom": model.degrees[term.name],
                "importance": float(deviation),
            }
            for term, deviation in zip(model.design.addends, model.moments.deviations, strict=True)
        }
        return {
            "formula": model.design.variables.text,
            "family": model.family.name,
            **({"classes": list(self.classes)} if self.classes else {}),
            "rows": model.moments.weight,
            "terms": terms,
            "fixed_effects": {
                n: _plain(by_class(x)) for n, x in zip(names, estimates, strict=True)
            },
            "standard_errors": {n: _plain(by_class(x)) for n, x in zip(names, errors, strict=True)},
            "variances": {name: _plain(value) for name, value in model.variances.items()},
            "boundary": model.boundary,
            **{name.replace(" ", "_"): json_number(value) for name, value in self._scales()},
            "log_evidence": json_number(solution.log_evidence),
            "empirical_risk": json_number(solution.empirical_risk),
            "kl": json_number(solution.kl),
            "evidence_is_approximate": not model.family.is_gaussian,
            "converged": bool(solution.converged),
        }

    def _columns(self) -> dict[str, Any]:
        return AdditiveCoefficients(self.model, self.classes).table(self.level, False)._columns()

    def _description(self, for_command: bool = False) -> Description:
        model = self.model
        facts: list[tuple[str, object]] = [("family", model.family.name.replace("_", " "))]
        if (formula := model.design.variables.text) is not None:
            facts.insert(0, ("formula", formula))
        data = Section("Data", (), [*facts, ("rows", model.moments.weight)], list(self._notes()))
        sections = [self._terms(), self._fixed_effects(), self._groups(), self._evidence()]
        found = Description("Additive model", [s for s in sections if s.rows], self._values, data)
        return self._quality.opens(found, for_command)

    def _notes(self) -> Iterator[str]:
        design = self.model.design
        formula = design.variables.formula
        if formula and (response := formula.response) and response.column is None:
            yield f"Effects and the evidence are those of {response.label}."
            if response.inverse():
                yield f"A prediction is the median of {response.columns[0]}, not its mean."
        if self.classes and len(self.model.fits) == 1:
            yield f"Effects are on the log odds of {self.classes[1]!r}."
        elif not self.model.family.is_gaussian:
            yield f"Effects are on the log of the {'odds' if self.classes else 'mean'}."
        used = {j for term in design.addends for j in term.variables}
        unused = [name for j, name in enumerate(design.variables.names) if j not in used]
        if unused and not design.variables.listed:
            yield f"Constant, or with no level in two rows, and so left out: {_listed(unused)}."

    def _terms(self) -> Section:
        model = self.model
        pairs = zip(model.design.addends, model.moments.deviations.tolist(), strict=True)
        rows = [(t.name, t.kind, model.degrees[t.name], deviation) for t, deviation in pairs]
        kept = sorted((row for row in rows if row[2] >= VANISHED), key=lambda row: -row[3])
        notes = ["A term's importance is its standard deviation over the rows."]
        if self.brief and len(kept) > _MOST_SHOWN:
            notes.append(f"{len(kept) - _MOST_SHOWN:,} lesser terms are not shown.")
            kept = kept[:_MOST_SHOWN]
        if vanished := [row for row in rows if row[2] < VANISHED]:
            notes.append(f"These earn nothing, and vanish: {_listed([r[0] for r in vanished])}.")
        header = ("term", "kind", "degrees of freedom", "importance")
        figure = self._effects()
        if self.brief or figure is None:
            return Section("Terms", header, kept or vanished, notes, figure)
        # On a page each term is a figure, so that a phone can show one below another.
        panels = [
            figure._replace(
                caption="", alternative=name, arguments={**figure.arguments, "names": [name]}
            )
            for name in figure.arguments["names"]
        ]
        return Section("Terms", header, kept, [*notes, figure.caption], panels=panels)

    def _effects(self) -> Figure | None:
        leading = leading_terms(self.model)
        if not (names := leading[: 6 if self.brief else _MOST_DRAWN]):
            return None
        which = "terms" if names == leading else f"{len(names)} most important terms"
        caption = f"Plots of the {which}, each on its own scale, "
        caption += f"with {100 * self.level:.10g}% intervals."
        terms = self.model.design.addends
        if self.model.design.is_searched:
            caption += " Pairs and rules carry part of their columns' effects."
        if any(term.kind in (PAIR, SMOOTH) and len(term.variables) > 1 for term in terms):
            caption += " A map is grey where the rows say too little."
        arguments = {"model": self.model, "names": names, "level": self.level}
        return Figure(caption, "_additive.sheet", arguments | {"classes": self.classes}, 12, True)

    def _outputs(self) -> list[str]:
        return [f" ({label})" for label in self.classes] if len(self.model.fits) > 1 else [""]

    def _fixed_effects(self) -> Section:
        half = self.model.multiplier(self.level)
        rows = [
            (name + output, value, error, value - half * error, value + half * error)
            for name, values, errors in zip(*self._fixed, strict=True)
            for output, value, error in zip(
                self._outputs(), values.tolist(), errors.tolist(), strict=True
            )
        ]
        header = ("", "estimate", "standard error", f"{100 * self.level:.10g}% from", "to")
        return Section("Fixed effects", header, rows)

    def _groups(self) -> Section:
        model, rows, notes = self.model, [], []
        groups = [term for term in model.design.addends if term.kind == GROUP]
        for term, (fit, output) in itertools.product(
            groups, zip(model.fits, self._outputs(), strict=True)
        ):
            covariance = np.atleast_2d(model.variance_of(term, fit))
            deviations = np.sqrt(np.diag(covariance))
            for k, effect in enumerate(term.effects):
                numbers = float(covariance[k, k]), float(deviations[k])
                rows.append((term.name + output, term.parts[0].size, effect, *numbers))
            for i, j in itertools.combinations(range(len(deviations) * term.correlated), 2):
                if (scale := deviations[i] * deviations[j]) > 0:
                    notes.append(
                        f"In {term.name}{output}, {term.effects[i]} and {term.effects[j]} have a "
                        f"correlation of {covariance[i, j] / scale:.3f}."
                    )
        if edge := [term.name for term in groups if term.name in model.boundary]:
            notes.append(
                "The evidence is greatest on the boundary, at a variance of 0 or a correlation of "
                f"1 or -1, for {_listed(edge)}."
            )
        return Section(
            "Groups", ("group", "levels", "effect", "variance", "deviation"), rows, notes
        )

    def _scales(self) -> list[tuple[str, float]]:
        solution = self.model.solution
        if not isinstance(solution, FamilyFit):
            return [("noise variance", solution.noise_variance)]
        theta = [("dispersion", solution.dispersion)]
        return [("deviance", solution.deviance), *theta * ("negative" in self.model.family.name)]

    def _evidence(self) -> Section:
        model, solution = self.model, self.model.solution
        risk_term = -solution.log_evidence - solution.kl
        facts = [
            ("log evidence", solution.log_evidence),
            ("rows x empirical risk", risk_term),
            ("KL from the prior", solution.kl),
            *self._scales(),
        ]
        notes = ["The evidence is not finite."]
        if math.isfinite(risk_term):
            notes = ["Misfit (the risk term) and complexity (the KL) add up to minus the evidence."]
        if not model.family.is_gaussian:
            notes.append("All three are approximate: they are Laplace's.")
        if model.design.has_fixed_terms:
            notes.append("Compare this evidence only with that of the same fixed effects.")
        if model.design.is_searched:
            notes.append(
                "Pairs and rules were found in these rows, and neither the evidence nor the "
                "intervals pay for that search."
            )
        if not solution.converged:
            notes.append("The search for the variances did not converge.")
        title = "Evidence" if model.family.is_gaussian else "Approximate evidence"
        return Section(title, (), [fact for fact in facts if not math.isnan(fact[1])], notes)


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_SHOWN:,} more" if len(names) > _MOST_SHOWN else ""
    return ", ".join(map(repr, names[:_MOST_SHOWN])) + more
