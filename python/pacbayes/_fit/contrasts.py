"""A model's coefficients by name, and their linear combinations with intervals."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from pacbayes._base.arrays import FloatArray, flag, probability
from pacbayes._base.errors import NumericalError
from pacbayes._core import inference as core
from pacbayes._core.linear import LinearModel
from pacbayes._core.posterior import CentredEffects
from pacbayes._data.errors import listed, quoted
from pacbayes._design.design import spans
from pacbayes._design.table_design import TableDesign
from pacbayes._fit.contrast_syntax import Multipliers, read_contrasts, unknown_name
from pacbayes._fit.effects import MEANING, Centring
from pacbayes._fit.estimates import Estimates
from pacbayes._fit.sections import INTERCEPT

INTERCEPT_NAMES = (INTERCEPT, "Intercept", "intercept")


def numbered_names(count: int) -> list[str]:
    """Of columns that came without names."""
    return [f"x{j}" for j in range(count)]


def on_log_odds(label: object) -> str:
    return f"The estimates are on the log odds of {label!r}."


class Coefficients(ABC):
    """Its numbers come as an array of 4 (as in Estimates) by lines by outputs."""

    output: ClassVar[str] = "target"
    outputs: Sequence[object]  # the labels, if there are several
    notes: Sequence[str]

    @property
    @abstractmethod
    def listed_names(self) -> Sequence[str]:
        """Those of `table`, in the order that a vector follows."""

    @abstractmethod
    def row(self, key: str | int) -> FloatArray | None:
        """What a name or a position multiplies the model's weights by. None if it is unknown."""

    @abstractmethod
    def of_rows(self, rows: FloatArray, level: float) -> FloatArray:
        """The numbers of these combinations of the weights."""

    @abstractmethod
    def table(self, level: float, centred: bool) -> Estimates:
        """Every coefficient."""

    @abstractmethod
    def every_name(self) -> Sequence[str]:
        """For suggestions."""

    @abstractmethod
    def cautions(self, contrast: Multipliers, row: FloatArray) -> Iterator[str]:
        """What a reader might not expect of a contrast."""

    @property
    def widths(self) -> set[int]:
        return {len(self.listed_names)}

    def coefficients(self, level: Any, centred: Any) -> Estimates:
        return self.table(probability("level", level), flag("centred", centred))

    def contrast(self, given: Any, level: Any) -> Estimates:
        level = probability("level", level)
        found = read_contrasts(
            given, self.listed_names, self.widths, lambda name: self.row(name) is not None
        )
        labels, contrasts = zip(*found, strict=True)
        rows = np.array([self._combined(contrast) for contrast in contrasts])
        notes = (
            note for pair in zip(contrasts, rows, strict=True) for note in self.cautions(*pair)
        )
        numbers = self.of_rows(rows, level)
        if not np.isfinite(numbers[0]).all() or np.isnan(numbers).any():
            raise NumericalError("a contrast is too large for doubles: scale its multipliers down")
        return self.estimates("Contrasts", labels, numbers, level, list(dict.fromkeys(notes)))

    def _combined(self, contrast: Multipliers) -> FloatArray:
        total: Any = None
        for key, size in contrast.items():
            if (row := self.row(key)) is None:
                raise unknown_name(str(key), self.every_name())
            total = size * row if total is None else total + size * row
        if total is None:
            raise ValueError("a contrast's multipliers are all 0")
        return np.asarray(total)

    def estimates(
        self, title: str, names: Sequence[str], numbers: Any, level: float, notes: Sequence[str]
    ) -> Estimates:
        estimate, error, lower, upper = numbers if self.outputs else numbers[..., 0]
        return Estimates(
            *(list(names), estimate, error, lower, upper, level, [*notes, *self.notes]),
            _title=title,
            _output=self.output,
            _outputs=self.outputs,
        )


@dataclass(frozen=True, eq=False)
class Student:
    """Weights whose combinations each follow a t distribution, or a normal one."""

    model: LinearModel
    degrees: float = math.inf

    def estimates(self, functions: CentredEffects | FloatArray, level: float) -> FloatArray:
        found = core.student_estimates(self.model, self.degrees, functions, level)
        return np.array(found)[..., np.newaxis]

    def __reduce__(self) -> tuple[Any, ...]:
        model = self.model
        return _student, (model.centre, model.mean, model.factor, self.degrees)


def _student(centre: FloatArray, mean: FloatArray, factor: FloatArray, degrees: float) -> Student:
    return Student(LinearModel(centre, mean, factor), degrees)


@dataclass(frozen=True, eq=False)
class LinearCoefficients(Coefficients):
    """Of a linear function of the features. Its weights end with the intercept."""

    distribution: Any  # a Student or a Posterior
    names: Sequence[str]
    has_intercept: bool
    design: TableDesign | None
    centring: Centring | None
    notes: Sequence[str] = ()
    outputs: Sequence[object] = ()

    @cached_property
    def listed_names(self) -> Sequence[str]:
        return [*self.names, *[INTERCEPT] * self.has_intercept]

    @property
    def widths(self) -> set[int]:
        return {len(self.names), len(self.listed_names)}

    @cached_property
    def _baselines(self) -> list[str]:
        return [t.reference for t in self.design.terms if t.reference] if self.design else []

    @cached_property
    def _places(self) -> dict[str, int]:
        of_intercept = dict.fromkeys(INTERCEPT_NAMES * self.has_intercept, len(self.names))
        own = {name: j for j, name in enumerate(self.names)}
        if len(own) < len(self.names):
            raise ValueError("the columns' names repeat: give the contrast as a vector")
        return of_intercept | own

    def every_name(self) -> Sequence[str]:
        return [*self._baselines, *self.listed_names]

    def row(self, key: str | int) -> FloatArray | None:
        row = np.zeros(len(self.names) + 1)
        if (place := self._places.get(key) if isinstance(key, str) else key) is None:
            return row if key in self._baselines else None
        row[place] = 1
        return row

    def of_rows(self, rows: FloatArray, level: float) -> FloatArray:
        return np.asarray(self.distribution.estimates(rows, level))

    def table(self, level: float, centred: bool) -> Estimates:
        if centred and self.centring:
            title, names, notes = "Effects", self.centring.labels, [MEANING]
            functions = self.centring.to_core()
        else:
            title, names, notes = "Coefficients", list(self.listed_names), list(self._on_levels())
            functions = CentredEffects(len(self.names))
        numbers = self.distribution.estimates(functions, level)[:, : len(names)]
        return self.estimates(title, names, numbers, level, notes)

    def _on_levels(self) -> Iterator[str]:
        if self._baselines:
            yield f"Levels are measured from {listed(self._baselines)}."
        elif len(self._whole_categories()) + self.has_intercept > 1:
            yield (
                "Only the prior tells a category's levels apart from the intercept, so their "
                "intervals are wide. Take a contrast of levels, or centred=True."
            )

    def _whole_categories(self) -> list[range]:
        terms = spans(self.design.terms) if self.design else ()
        return [span for term, span in terms if term.is_category and span and not term.reference]

    def cautions(self, contrast: Multipliers, row: FloatArray) -> Iterator[str]:
        rounding = 1e-9 * max(map(abs, contrast.values()))
        sums = [row[span].sum() for span in self._whole_categories()]
        if np.ptp([*sums, *[row[-1]] * self.has_intercept] or [0]) > rounding:
            yield (
                "The rows do not determine a contrast here, so it rests on the prior. They do "
                "once each category's multipliers sum to the intercept's, as in a difference of "
                "two levels."
            )
        for term, span in spans(self.design.terms) if self.design else ():
            unsaid = row[-1] - row[span].sum() - contrast.get(term.reference or "", 0)
            if term.reference and abs(unsaid) > rounding:
                yield f"The baseline {quoted(term.reference)} has the coefficient 0."
