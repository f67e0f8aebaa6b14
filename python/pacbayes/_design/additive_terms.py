"""An additive model's terms: products of factors, and rules."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pacbayes._base.archive import typed
from pacbayes._base.arrays import FloatArray
from pacbayes._base.blocks import Band, Category, Compact, SparseRows
from pacbayes._core import terms as core
from pacbayes._design.factors import Bins, Cubic, Curve, Factor, Hats, Levels, Slope

Values: TypeAlias = Sequence[FloatArray] | Mapping[int, FloatArray]  # of each variable

OTHER_BIN = 255  # a blank number, or a level without a bin of its own
# The kinds of term. A fixed one has a flat prior.
FIXED, CURVE, LEVELS, PAIR, RULES, SMOOTH, GROUP = KINDS = (
    "fixed",
    "curve",
    "levels",
    "pair",
    "rules",
    "smooth",
    "group",
)


@dataclass(frozen=True, eq=False)
class Product:
    """Products of one function from each factor, with the last factor's varying fastest."""

    factors: tuple[Factor, ...]
    cells: NDArray[np.int64]  # which of the products are columns

    @classmethod
    def whole(cls, *factors: Factor) -> "Product":
        return cls(factors, np.arange(math.prod(factor.size for factor in factors)))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(factor.size for factor in self.factors)

    @property
    def size(self) -> int:
        return len(self.cells)

    @property
    def is_category(self) -> bool:
        return all(isinstance(factor, Levels) for factor in self.factors)

    def rows(self, values: Values, threads: int) -> Compact | FloatArray:
        """The columns, in the form that the core reads fastest."""
        entries = [factor.entries(values[factor.variable], threads) for factor in self.factors]
        codes, size, first = entries[0]
        if all(isinstance(f, Slope) for f in self.factors) and self.cells.tolist() == [0]:
            known = [np.where(each.codes == 0, np.ravel(each.values), 0.0) for each in entries]  # type: ignore[arg-type]
            return np.asarray(np.prod(known, axis=0))
        if len(entries) == 1 and size == self.size:
            return Category(codes, size) if first is None else Band(codes, size, first)
        starts, indices, products = core.product_rows(entries, len(codes), self.cells, threads)
        if not self.is_category:
            return SparseRows(starts, indices, products, self.size)
        codes = np.full(len(codes), -1, np.int32)
        codes[starts[1:] > starts[:-1]] = indices
        return Category(codes, self.size)


@dataclass(frozen=True, eq=False)
class Rules:
    """Indicators of the rows that meet a few conditions, each on the bins of one factor."""

    factors: tuple[Factor, ...]
    owners: NDArray[Any]  # for each condition: its rule and its factor
    bins: NDArray[Any]  # and the bits of the bins that meet it, in four words

    @classmethod
    def of_table(cls, factors: Sequence[Factor], table: NDArray[Any]) -> "Rules":
        """From the core's table of conditions. Only the factors that they use are kept."""
        used, positions = np.unique_inverse(table[:, 1])
        bits = np.ascontiguousarray(np.packbits(table[:, 2:], axis=1)).view("<u8")
        return cls(tuple(factors[j] for j in used), np.column_stack([table[:, 0], positions]), bits)

    @cached_property
    def table(self) -> NDArray[np.int32]:
        bits = np.unpackbits(self.bins.astype("<u8").view(np.uint8), axis=1)
        return np.column_stack([self.owners, bits]).astype(np.int32)

    @property
    def size(self) -> int:
        return int(self.owners[-1, 0]) + 1

    @property
    def is_category(self) -> bool:
        return False

    def rows(self, values: Values, threads: int) -> Compact:
        bins = np.array([bins_of(f, values[f.variable], threads) for f in self.factors])
        return SparseRows(*core.rule_rows(bins, self.table, threads), self.size)


def bins_of(factor: Factor, x: FloatArray, threads: int) -> NDArray[np.uint8]:
    """The code -1 becomes OTHER_BIN."""
    return factor.entries(x, threads).codes.astype(np.uint8)


@dataclass(frozen=True, eq=False)
class AdditiveTerm:
    """One named part of the sum. Each of a group's parts is one effect for all its levels."""

    name: str
    kind: str
    parts: tuple[Product | Rules, ...]
    effects: tuple[str, ...] = ()  # a group's name for each part
    correlated: bool = True  # whether those effects are
    n_grouping: int = 1  # how many of each part's factors, the last, are the group's levels

    def __post_init__(self) -> None:
        if self.kind not in KINDS or not isinstance(self.name, str) or not self.parts:
            raise ValueError(f"the term {self.name!r} is damaged")

    @property
    def size(self) -> int:
        return sum(part.size for part in self.parts)

    @property
    def variables(self) -> list[int]:
        return list(dict.fromkeys(f.variable for part in self.parts for f in part.factors))

    def rows(self, values: Values, threads: int) -> list[Compact | FloatArray]:
        return [part.rows(values, threads) for part in self.parts]

    def of_new_levels(self, values: Values, threads: int) -> list[FloatArray]:
        """For each part of a group or a category: what multiplies the effect of a row's level if
        that has no column, and 0 if it has.
        """
        found = []
        for part in self.parts:
            assert isinstance(part, Product)
            slopes, levels = part.factors[: -self.n_grouping], part.factors[-self.n_grouping :]
            effect, cells = np.divmod(part.cells, math.prod(factor.size for factor in levels))
            known = Product(levels, cells).rows(values, threads)
            assert isinstance(known, Category)
            column = Product(slopes, effect[:1]).rows(values, threads) if slopes else np.ones(1)
            dense = column if isinstance(column, np.ndarray) else column.toarray()[:, 0]
            found.append((known.codes < 0) * dense)
        return found


_SAVED = {
    kind.__name__: kind
    for kind in (AdditiveTerm, Product, Rules, Levels, Slope, Bins, Hats, Curve, Cubic)
}


def to_plain(value: Any) -> Any:
    """Terms and their parts as lists, dictionaries and arrays."""
    if isinstance(value, tuple):
        return [to_plain(item) for item in value]
    if type(value) not in _SAVED.values():
        return value
    fields = {f.name: to_plain(getattr(value, f.name)) for f in dataclasses.fields(value)}
    return {"class": type(value).__name__, **fields}


def same_terms(ours: Any, theirs: Any) -> bool:
    """Whether terms, or their parts, give the same columns and priors."""
    if isinstance(ours, tuple):
        return len(ours) == len(theirs) and all(map(same_terms, ours, theirs))
    if type(ours) not in _SAVED.values():
        return np.array_equal(ours, theirs)
    fields = [field.name for field in dataclasses.fields(ours) if not field.metadata]
    return type(ours) is type(theirs) and all(
        same_terms(getattr(ours, name), getattr(theirs, name)) for name in fields
    )


def from_plain(state: Any) -> Any:
    if isinstance(state, list):
        return tuple(from_plain(item) for item in state)
    if not isinstance(state, dict):
        return state
    values = {name: from_plain(value) for name, value in state.items() if name != "class"}
    return typed(_SAVED[state["class"]](**values))
