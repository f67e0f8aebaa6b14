"""From a table's encoded features to the columns that an estimator sees."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from pacbayes._base.archive import State
from pacbayes._base.arrays import Columns, as_columns, as_floats, require_same_names
from pacbayes._base.blocks import Category, width_of
from pacbayes._base.errors import warn
from pacbayes._data.columns import CATEGORY, UNSEEN, Column
from pacbayes._data.frames import labels_of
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
    """An encoding's features, filled, and a polynomial's powers, less the reference levels."""

    encoding: Encoding
    polynomial: Polynomial | None = None
    references: tuple[int, ...] = ()
    # What a model puts in the blanks of each of `fillable`. None until it is a model's design.
    fills: Mapping[str, float] | None = None

    def with_references(self, fit_intercept: bool) -> Self:
        """Leave out each category's first level, which the intercept makes redundant.

        Without an intercept, the first category stays whole and takes its place.
        """
        firsts = [span[0] for term, span in spans(self.encoding.terms) if term.is_category and span]
        return replace(self, references=tuple(firsts if fit_intercept else firsts[1:]))

    @property
    def is_plain(self) -> bool:
        """Whether the features are just the encoding's, so that new levels can join them."""
        return not self.polynomial and not self.references and self.fills is None

    @cached_property
    def fillable(self) -> list[tuple[Column, int]]:
        """If blanks are kept, each column that is not a category, and its feature's position."""
        pairs = zip(self.encoding.features, spans(self.encoding.terms), strict=True)
        found = [(column, span.start) for column, (_, span) in pairs if column.kind != CATEGORY]
        return found if self.encoding.keeps_blanks else []

    def _filled(self, X: Columns, fills: Mapping[str, float]) -> Columns:
        """Filling twice changes nothing."""
        blocks: dict[int, Any] = {}  # by their first column
        start = 0
        for block in X.side_by_side:
            if not isinstance(block, Category) and len(block.shape) == 2:
                values = block if isinstance(block, np.ndarray) else block.toarray()
                blocks |= enumerate(values.T, start)
            else:
                blocks[start] = block
            start += width_of(block)
        for column, j in self.fillable:
            blanks = blocks[j + 1] != 0 if column.blanks else np.isnan(blocks[j])
            if blanks.any():
                blocks[j] = np.where(blanks, np.float64(fills[column.name]), blocks[j])
        return Columns.of(list(blocks.values()), X.names)

    def read(self, data: Any) -> Columns:
        """A model's columns, of new rows: typed columns, their features, or those very columns."""
        if self.encoding._reads(data):
            is_frame = labels_of(data) is not None or isinstance(data, np.ndarray)
            return self.of_new_rows(self.encoding._read(data if is_frame else as_floats(data, "X")))
        X = as_columns(data)
        is_narrowed = (self.references or self.polynomial) and X.n_columns == len(self.names)
        if is_narrowed or X.n_columns != len(self.encoding.names):
            return X
        require_same_names(self.encoding.names, X.names)
        return self.of(X)

    def of_new_rows(self, X: Columns) -> Columns:
        """As `of`, for encoded rows, with a warning of levels that the model never saw."""
        names = (term.name for term in self.encoding.terms if term.is_category and term.features)
        categories = (block for block in X.side_by_side if isinstance(block, Category))
        for name, category in zip(names, categories, strict=True):
            if count := np.count_nonzero(category.codes == UNSEEN):
                message = f"column {name!r} has a level that the model never saw in {count:,} rows"
                warn(message, UserWarning)
        return self.of(X)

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
        if self.fills:
            X = self._filled(X, self.fills)
        if self.polynomial:
            column, degree, centre = self.polynomial
            values = X.take([self.encoding.names.index(column)]).to_numpy()[:, 0]
            with np.errstate(over="ignore"):  # the core names the row and column of an infinity
                powers = np.vander(values - centre, degree + 1, increasing=True)[:, 2:]
            blocks = (*X.side_by_side, *powers.T)
            X = Columns.of(blocks, self.all_names)
        X = X.take(self.used) if self.references else X
        return X._replace(names=self.names)

    def to_state(self) -> State:
        return {
            "encoding": self.encoding.to_state(),
            "polynomial": self.polynomial._asdict() if self.polynomial else None,
            "references": self.references,
            "fills": None if self.fills is None else dict(self.fills),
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
        if (fills := state.get("fills")) is not None:
            fills = {column.name: float(fills[column.name]) for column, _ in design.fillable}
            if not all(map(math.isfinite, fills.values())):
                raise ValueError("a value for blanks is not finite")
        return replace(design, references=references, fills=fills)

    @classmethod
    def restored(cls, state: State | None, n_features: int) -> Self | None:
        """The design of a saved model, which may have none."""
        design = None if state is None else cls.from_state(state)
        if design and len(design.names) != n_features:
            raise ValueError(f"the saved design does not give the model's {n_features} columns")
        return design


def needs_references(prior: object, prior_variance: object) -> bool:
    """Other priors tell a category's levels apart from the intercept, and treat them alike."""
    is_flat = isinstance(prior_variance, float) and prior_variance == math.inf
    return is_flat or prior in ("g", "flat")
