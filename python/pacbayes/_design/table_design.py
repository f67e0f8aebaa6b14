"""From a table's encoded features to the columns that an estimator sees."""

import math
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from pacbayes._base.archive import State
from pacbayes._base.arrays import Columns, FloatArray
from pacbayes._data.sources import Batch, MappedSource, RowSource
from pacbayes._data.statistics import Statistics
from pacbayes._data.terms import Terms, terms_of
from pacbayes._files import Encoding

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

    def position(self, encoding: Encoding) -> int:
        return encoding.feature_names.index(self.column)

    def extend(self, X: Any, position: int) -> FloatArray:
        with np.errstate(over="ignore"):  # the core names the row and column of an infinity
            powers = np.vander(X[:, position] - self.centre, self.degree + 1, increasing=True)
        return np.hstack([X, powers[:, 2:]])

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


def round_centre(statistics: Statistics, position: int) -> float:
    """Zero, or for a column far from zero, its mean to the first digit of its spread."""
    mean, spread = (float(moment[position]) for moment in statistics._moments())
    if spread == 0 or abs(mean) <= _FAR_FROM_ZERO * spread:
        return 0.0
    return round(mean, -math.floor(math.log10(spread)))


class WithPowers(MappedSource):
    """A table's rows with a polynomial's columns after their own."""

    def __init__(self, source: RowSource, encoding: Encoding, polynomial: Polynomial) -> None:
        names = tuple(Design(encoding, polynomial).all_names)
        super().__init__(
            source, partial(_extended, polynomial, polynomial.position(encoding), names)
        )


def _extended(polynomial: Polynomial, position: int, names: tuple[str, ...], batch: Batch) -> Batch:
    X = polynomial.extend(batch.X.to_numpy(), position)
    return batch._replace(X=Columns(X, len(X), len(names), names))


class Design(NamedTuple):
    """An encoding's features and a polynomial's powers, less the levels that are references."""

    encoding: Encoding
    polynomial: Polynomial | None = None
    references: tuple[int, ...] = ()

    def with_references(self, fit_intercept: bool) -> Self:
        """Leave out each category's first level, which the intercept makes redundant.

        Without an intercept, the first category stays whole and takes its place.
        """
        features = set(range(len(self.encoding.feature_names)))
        firsts = sorted(features - set(self.encoding.independent_features))
        return self._replace(references=tuple(firsts if fit_intercept else firsts[1:]))

    @property
    def all_names(self) -> list[str]:
        return self.encoding.feature_names + (self.polynomial.names if self.polynomial else [])

    @property
    def used(self) -> list[int]:
        return sorted(set(range(len(self.all_names))) - set(self.references))

    @property
    def names(self) -> list[str]:
        names = self.all_names
        return [names[index] for index in self.used]

    @property
    def groups(self) -> list[str]:
        """For each column in use, the name of the file's column that it came from."""
        sources = [name for name, group in self.encoding.groups.items() for _ in group]
        sources += self.all_names[len(sources) :]
        return [sources[index] for index in self.used]

    @property
    def terms(self) -> Terms:
        return terms_of(self.encoding, self.all_names, self.references)

    def degrees(self) -> list[list[int]]:
        """The columns in use of the polynomial models of degree 0, 1, 2 and so on."""
        assert self.polynomial is not None
        names = self.names
        powers = [names.index(name) for name in [self.polynomial.column, *self.polynomial.names]]
        others = sorted(set(range(len(names))) - set(powers))
        return [sorted(others + powers[:degree]) for degree in range(len(powers) + 1)]

    def columns(self, features: FloatArray) -> FloatArray:
        if self.polynomial:
            features = self.polynomial.extend(features, self.polynomial.position(self.encoding))
        return features[:, self.used] if self.references else features

    def narrow(self, statistics: Statistics) -> Statistics:
        """From the statistics of all the columns to those of the columns in use."""
        if self.references or statistics.feature_names != tuple(self.all_names):
            statistics = statistics._remap(self.used, self.names)
        return statistics._with_terms(self.terms)

    def to_state(self) -> State:
        return {
            "encoding": self.encoding._to_state(),
            "polynomial": self.polynomial._asdict() if self.polynomial else None,
            "references": self.references,
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        encoding = Encoding._from_state(state["encoding"])
        saved, references = state["polynomial"], tuple(state["references"])
        polynomial = None if saved is None else Polynomial.from_state(saved, encoding)
        design = cls(encoding, polynomial)
        firsts = set(design.with_references(True).references)
        if any(type(index) is not int or index not in firsts for index in references):
            raise ValueError("a reference is not the first level of a category")
        return design._replace(references=references)
