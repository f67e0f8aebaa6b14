"""A formula's variables: columns, and arithmetic on them from a fixed list of functions."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial, reduce
from typing import Any

import numpy as np

from pacbayes._base.arrays import FloatArray
from pacbayes._base.errors import LocatedError
from pacbayes._design.formula_syntax import Node

Function = Callable[..., Any]

FUNCTIONS: dict[str, Function] = {
    "I": np.positive,
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "log1p": np.log1p,
    "exp": np.exp,
    "sqrt": np.sqrt,
    "abs": np.abs,
    "sin": np.sin,
    "cos": np.cos,
}
OPERATORS: dict[str, Function] = {
    "sum": lambda *parts: reduce(np.add, parts),
    "minus": np.negative,
    "brackets": np.positive,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
}
# Each is increasing over all numbers, so that it takes an interval's ends to an interval's ends.
_INVERSES: dict[str, Function] = {
    "I": np.positive,
    "brackets": np.positive,
    "log": np.exp,
    "log2": np.exp2,
    "log10": partial(np.power, 10.0),
    "log1p": np.expm1,
    "sqrt": lambda values: np.maximum(values, 0) ** 2,
}


@dataclass(frozen=True)
class Variable:
    """One value a row. In `expression`, every name is a column."""

    label: str
    categorical: bool  # the formula asks for levels, whatever the column holds
    expression: Node = field(compare=False, repr=False)

    @property
    def column(self) -> str | None:
        """The column, if the variable is one as it stands."""
        return self.expression.value if self.expression.kind == "name" else None

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(_names(self.expression)))

    def unchecked(self, columns: Mapping[str, FloatArray]) -> FloatArray:
        return np.asarray(_value(self.expression, columns), float)

    def evaluate(self, columns: Mapping[str, FloatArray]) -> FloatArray:
        """The values, blank (NaN) where a column is. Any other that is not finite is an error."""
        values = self.unchecked(columns)
        blank = reduce(np.logical_or, [np.isnan(columns[name]) for name in self.columns])
        wrong = ~(np.isfinite(values) | blank)
        if wrong.any():
            row = int(wrong.argmax())
            found = ", ".join(f"{columns[name][row]:g}" for name in self.columns)
            raise LocatedError(f"{self.label} is not finite at {found}", "X", row, self.columns)
        return np.where(blank, np.nan, values)

    def inverse(self) -> Callable[[FloatArray], FloatArray] | None:
        """The increasing function that gives the one column back from the values, if one does."""
        steps: list[Function] = []
        node = self.expression
        while node.kind != "name":
            varying = [part for part in node.parts if any(_names(part))]
            if len(varying) != 1 or (step := _undo(node, varying[0])) is None:
                return None
            steps.append(step)
            node = varying[0]
        return lambda values: reduce(lambda result, undo: undo(result), steps, values)


def constant(node: Node) -> float:
    """The value of an expression without columns."""
    return float(_value(node, {}))


def _names(node: Node) -> Iterator[str]:
    if node.kind == "name":
        yield node.value
    for part in node.parts:
        yield from _names(part)


def _value(node: Node, columns: Mapping[str, FloatArray]) -> Any:
    if node.kind == "number":
        return float(node.value)
    if node.kind == "name":
        return np.asarray(columns[node.value], float)
    function = FUNCTIONS[node.value] if node.kind == "call" else OPERATORS[node.kind]
    with np.errstate(all="ignore"):
        return np.asarray(function(*(_value(part, columns) for part in node.parts)), float)


def _undo(node: Node, varying: Node) -> Function | None:
    """What gives `varying` back from `node`, whose other parts are constants."""
    others = [constant(part) for part in node.parts if part is not varying]
    if not others:
        return _INVERSES.get(node.value or node.kind)
    if node.kind == "sum":
        return lambda values: values - sum(others)
    if others[0] <= 0 or (node.kind != "*" and varying is not node.parts[0]):
        return None
    undoing: dict[str, Function] = {
        "*": lambda values: values / others[0],
        "/": lambda values: values * others[0],
    }
    if others[0] < 1:  # such a power, like a square root, has taken no negative number
        undoing["^"] = lambda values: np.maximum(values, 0) ** (1 / others[0])
    return undoing.get(node.kind)
