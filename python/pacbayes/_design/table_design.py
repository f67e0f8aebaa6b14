"""From a table's encoded features to the columns that an estimator sees."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from pacbayes._base.archive import State
from pacbayes._base.arrays import Columns
from pacbayes._design.design import Design, Term, Terms, spans
from pacbayes._design.encoding import Encoding

MAX_DEGREE = 20
# A column whose mean is this many standard deviations from zero has nearly dependent powers.
_FAR_FROM_ZERO = 3


class Polynomial(NamedTuple):
    """The powers from 2 up of one column less a centre. They follow the encoded features."""

    column: str
    degree: int
    centre: float = 0.0

    @property
    def names(self) -> list[str]:
        shift = f"{'-' if self.centre > 0 else '+'} {abs(self.centre):.17g}"
        base = f"({self.column} {shift})" if self.centre else self.column
        return [f"{base}^{power}" for power in range(2, self.degree + 1)]

    @classmethod
    def from_state(cls, state: State, encoding: Encoding) -> Self:
        polynomial = cls(state["column"], state["degree"], float(state["centre"]))
        if (
            polynomial.column not in encoding.feature_names
            or type(polynomial.degree) is not int
            or not 1 <= polynomial.degree <= MAX_DEGREE
            or not math.isfinite(polynomial.centre)
        ):
            raise ValueError("the polynomial's column, degree or centre is wrong")
        return polynomial


def round_centre(mean: float, spread: float) -> float:
    """Zero, or for a column far from zero, its mean to the first digit of its spread."""
    if spread == 0 or abs(mean) <= _FAR_FROM_ZERO * spread:
        return 0.0
    return round(mean, -math.floor(math.log10(spread)))


@dataclass(frozen=True)
class TableDesign(Design):
    """An encoding's features and a polynomial's powers, less the levels that are references."""

    encoding: Encoding
    polynomial: Polynomial | None = None
    references: tuple[int, ...] = ()

    def with_references(self, fit_intercept: bool) -> Self:
        """Leave out each category's first level, which the intercept makes redundant.

        Without an intercept, the first category stays whole and takes its place.
        """
        firsts = [span[0] for term, span in spans(self.encoding.terms) if term.is_category and span]
        return replace(self, references=tuple(firsts if fit_intercept else firsts[1:]))

    @property
    def is_plain(self) -> bool:
        """Whether the features are just the encoding's, so that new levels can join them."""
        return not self.polynomial and not self.references

    @cached_property
    def terms(self) -> Terms:
        encoded = (
            Term(term.name, term.features[1:], True, term.features[0])
            if span and span[0] in self.references
            else term
            for term, span in spans(self.encoding.terms)
        )
        return (*encoded, *(Term(name, (name,)) for name in self._powers))

    @property
    def _powers(self) -> list[str]:
        return self.polynomial.names if self.polynomial else []

    @property
    def all_names(self) -> tuple[str, ...]:
        """With the references."""
        return (*self.encoding.names, *self._powers)

    @property
    def used(self) -> list[int]:
        return sorted(set(range(len(self.all_names))) - set(self.references))

    @property
    def groups(self) -> list[str]:
        """For each column in use, the name of its term."""
        return [term.name for term in self.terms for _ in term.features]

    def degrees(self) -> list[list[int]]:
        """The columns in use of the polynomial models of degree 0, 1, 2 and so on."""
        assert self.polynomial is not None
        names = self.names
        powers = [names.index(name) for name in [self.polynomial.column, *self.polynomial.names]]
        others = sorted(set(range(len(names))) - set(powers))
        return [sorted(others + powers[:degree]) for degree in range(len(powers) + 1)]

    def of(self, X: Columns) -> Columns:
        X = self.encoding.of(X)
        if self.polynomial:
            column, degree, centre = self.polynomial
            values = X.take([self.encoding.names.index(column)]).to_numpy()[:, 0]
            with np.errstate(over="ignore"):  # the core names the row and column of an infinity
                powers = np.vander(values - centre, degree + 1, increasing=True)[:, 2:]
            blocks = (*X.side_by_side, *powers.T)
            X = Columns.of(blocks, self.all_names)
        return X.take(self.used) if self.references else X

    def to_state(self) -> State:
        return {
            "encoding": self.encoding.to_state(),
            "polynomial": self.polynomial._asdict() if self.polynomial else None,
            "references": self.references,
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        encoding = Encoding.from_state(state["encoding"])
        saved, references = state["polynomial"], tuple(state["references"])
        polynomial = None if saved is None else Polynomial.from_state(saved, encoding)
        design = cls(encoding, polynomial)
        firsts = set(design.with_references(True).references)
        if any(type(index) is not int or index not in firsts for index in references):
            raise ValueError("a reference is not the first level of a category")
        return replace(design, references=references)
