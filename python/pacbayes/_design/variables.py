"""What an additive model reads from each row: its variables, and its response."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pacbayes import _core
from pacbayes._base.arrays import Columns, FloatArray
from pacbayes._base.errors import LocatedError
from pacbayes._data.columns import CATEGORY, DATE, NUMBER, UNSEEN, Column
from pacbayes._data.sources import Batch
from pacbayes._design.formula import Formula, parse
from pacbayes._design.formula_values import Variable
from pacbayes._design.inputs import is_blank

BLANK = "(blank)"


@dataclass(frozen=True)
class Variables:
    """The columns as they are or, with a formula, what it makes of them.

    Rows come as cells: an array of floats for each of `columns`, in which NaN is a blank and a
    category's value is the position of its label among the column's levels, or negative.
    """

    columns: tuple[Column, ...]
    text: str | None = None  # of the formula
    header: tuple[str, ...] = ()  # the names with which it is parsed

    def __post_init__(self) -> None:
        response = self.formula and self.formula.response
        for variable in [*self._derived, *([response] if response else [])]:
            kinds = {c.kind for c in self.columns if c.name in variable.columns}
            if variable.column is None and CATEGORY in kinds:
                raise ValueError(f"{variable.label} needs numbers, but reads a column of labels")
        for variable in self.formula.offsets if self.formula else ():
            if self.is_category(self.index(variable)):
                raise ValueError(f"the offset {variable.label} must hold numbers")

    @cached_property
    def formula(self) -> Formula | None:
        return None if self.text is None else parse(self.text, self.header)

    @property
    def listed(self) -> Formula | None:
        """The formula, if it lists the terms and does not leave them to be found."""
        return self.formula if self.formula and self.formula.searched is None else None

    @cached_property
    def _derived(self) -> list[Variable]:
        if (formula := self.formula) is None:
            return []
        terms = [*formula.terms, *(term for group in formula.groups for term in group.slopes)]
        found = [variable for term in terms for variable in term.variables]
        for smooth in formula.smooths:
            found += [*smooth.variables, *([smooth.by] if smooth.by else [])]
        named = {v.label: v for v in [*found, *formula.offsets] if v.column is None}
        return list(named.values())

    @cached_property
    def names(self) -> list[str]:
        return [*(column.name for column in self.columns), *(v.label for v in self._derived)]

    def index(self, variable: Variable) -> int:
        if variable.column is None:
            return self.names.index(variable.label, len(self.columns))
        return self.names.index(variable.column)

    def is_category(self, index: int) -> bool:
        return self._column(index).kind == CATEGORY

    def labels(self, index: int, values: FloatArray) -> list[str]:
        """Values as a user would write them."""
        column = self._column(index)

        def label(value: float) -> str:
            if column.kind == CATEGORY:
                return column.levels[int(value)]
            if column.kind == DATE:
                moment = np.datetime64(round(value * 86_400), "s")
                return str(moment).removesuffix("T00:00:00")
            return f"{value:.15g}"

        return [label(value) if value == value else BLANK for value in values.tolist()]

    def coded(self, index: int, given: NDArray[Any]) -> FloatArray:
        """A user's labels or numbers as values."""
        column = self._column(index)
        if column.kind == DATE and given.dtype.kind not in "iuf":
            days = np.asarray(given, "datetime64[s]") - np.datetime64(0, "s")
            return np.asarray(days / np.timedelta64(1, "D"), float)
        if column.kind != CATEGORY:
            return np.asarray(given, float)
        codes = {label: float(code) for code, label in enumerate(column.levels)}
        codes[BLANK] = np.nan
        return np.array(
            [np.nan if is_blank(v) else codes.get(str(v), UNSEEN) for v in given], float
        )

    def of(self, cells: Columns) -> list[FloatArray]:
        blocks = cells.blocks if isinstance(cells.blocks, tuple) else cells.blocks.T
        values = [np.ascontiguousarray(block, dtype=np.float64) for block in blocks]
        for name, column in zip(self.names, values, strict=False):
            if (infinite := np.isinf(column)).any():
                raise LocatedError("the value is infinity", "X", int(infinite.argmax()), [name])
        named = dict(zip(self.names, values, strict=False))
        return values + [variable.evaluate(named) for variable in self._derived]

    def offset(self, values: Sequence[FloatArray]) -> FloatArray | None:
        offsets = self.formula.offsets if self.formula else ()
        for variable in offsets:
            if (blank := np.isnan(values[self.index(variable)])).any():
                raise LocatedError("an offset is blank", "X", int(blank.argmax()), variable.columns)
        return np.sum([values[self.index(v)] for v in offsets], axis=0) if offsets else None

    def response(self, batch: Batch) -> FloatArray:
        """What the terms add up to. y is the column that the formula's left side reads."""
        if batch.y.shape[1:] not in ((), (1,)):
            raise ValueError(f"y must hold one value a row; got shape {batch.y.shape}")
        y = batch.y.reshape(-1).astype(np.float64, copy=False)
        _core.require_finite(y, "y")
        response = self.formula and self.formula.response
        if response and response.column is None and len(response.columns) == 1:
            return response.evaluate({response.columns[0]: y})
        return y

    def _column(self, index: int) -> Column:
        return self.columns[index] if index < len(self.columns) else Column("", NUMBER)
