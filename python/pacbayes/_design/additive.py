"""The design of an additive model."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from pacbayes._base.archive import State
from pacbayes._base.arrays import Columns, FloatArray
from pacbayes._base.errors import LocatedError
from pacbayes._data.columns import Mask
from pacbayes._data.sources import Batch
from pacbayes._design.additive_terms import (
    FIXED,
    GROUP,
    PAIR,
    RULES,
    AdditiveTerm,
    Product,
    Values,
    from_plain,
    to_plain,
)
from pacbayes._design.design import Design, Term, Terms
from pacbayes._design.formula_terms import cell_names
from pacbayes._design.variables import Variables

_CELLS_AT_ONCE = 1 << 21


@dataclass(frozen=True, eq=False)
class AdditiveDesign(Design):
    """From cells (see `Variables`) to the compact columns of its terms.

    `over` also makes y the response. An offset is taken from it if the link is the identity, and
    is y's second column if not.
    """

    variables: Variables
    addends: tuple[AdditiveTerm, ...]
    identity_link: bool = True
    threads: int = 0

    @cached_property
    def terms(self) -> Terms:
        return tuple(Term(term.name, tuple(self._column_names(term))) for term in self.addends)

    @cached_property
    def spans(self) -> list[slice]:
        """Each term's columns."""
        stops = itertools.accumulate((term.size for term in self.addends), initial=0)
        return list(itertools.starmap(slice, itertools.pairwise(stops)))

    @property
    def n_columns(self) -> int:
        return self.spans[-1].stop if self.addends else 0

    @property
    def has_intercept(self) -> bool:
        return self.variables.formula is None or self.variables.formula.intercept

    @property
    def has_fixed_terms(self) -> bool:
        return any(term.kind == FIXED for term in self.addends)

    @property
    def is_searched(self) -> bool:
        """Whether some terms were chosen by looking at the targets."""
        return any(term.kind in (PAIR, RULES) for term in self.addends)

    @property
    def rows_at_once(self) -> int:
        return max(_CELLS_AT_ONCE // max(len(self.addends), 1), 1 << 15)

    def of(self, X: Columns) -> Columns:
        values = self.variables.of(X)
        self.require_known(values, self.addends)
        return self.rows(values, X.n_rows)

    def rows(self, values: Sequence[FloatArray], n_rows: int) -> Columns:
        """The columns, from the variables."""
        blocks = tuple(block for term in self.addends for block in term.rows(values, self.threads))
        return Columns(blocks or np.empty((n_rows, 0)), n_rows, self.n_columns)

    def target(self, response: FloatArray, values: Sequence[FloatArray]) -> FloatArray:
        if (offset := self.variables.offset(values)) is None:
            return response
        return response - offset if self.identity_link else np.column_stack([response, offset])

    def _of_batch(self, batch: Batch) -> Batch:
        values = self.variables.of(batch.X)
        self.require_known(values, self.addends)
        y = self.target(self.variables.response(batch), values)
        return batch._replace(X=self.rows(values, batch.X.n_rows), y=y, design=None)

    def require_known(self, values: Values, terms: Sequence[AdditiveTerm]) -> None:
        """A flat prior says nothing of what the fit never saw."""
        for term, factor in ((t, f) for t in terms if t.kind == FIXED for f in t.parts[0].factors):
            x, name = values[factor.variable], self.variables.names[factor.variable]
            if (unknown := factor.entries(x, self.threads).codes < 0).any():
                row = int(unknown.argmax())
                what = "a blank" if np.isnan(x[row]) else "this level"
                remedy = "" if np.isnan(x[row]) else f". A group, (1 | {name}), takes new levels"
                problem = f"no row of the fit had {what}, so {term.name} has no effect for it"
                raise LocatedError(problem + remedy, "X", row, [name])

    def gaps(self, cells: Columns) -> tuple[Mask, Mask]:
        """The rows that cannot be predicted, and those with a group that the fit never saw."""
        values = self.variables.of(cells)
        refused, new = np.zeros((2, cells.n_rows), bool)
        for offset in self.variables.formula.offsets if self.variables.formula else ():
            refused |= np.isnan(values[self.variables.index(offset)])
        for term in self.addends:
            for factor in term.parts[0].factors if term.kind == FIXED else ():
                refused |= factor.entries(values[factor.variable], self.threads).codes < 0
            if term.kind == GROUP:
                new |= np.any(term.of_new_levels(values, self.threads), axis=0)
        return refused, new

    def _column_names(self, term: AdditiveTerm) -> list[str]:
        first = term.parts[0]
        if term.kind == FIXED and isinstance(first, Product):
            return cell_names(self.variables, first)
        return [f"{term.name}[{j}]" for j in range(term.size)]

    def to_state(self) -> State:
        """Without the variables, which the reader of the cells holds."""
        return {
            "terms": to_plain(self.addends),
            "identity_link": self.identity_link,
        }

    @classmethod
    def from_state(cls, variables: Variables, state: State) -> Self:
        design = cls(variables, from_plain(state["terms"]), bool(state["identity_link"]))
        for term in design.addends:
            term.rows([np.empty(0)] * len(variables.names), 1)  # which checks every part
        return design
