"""Formulas as R, lme4 and mgcv write them, expanded into terms that are plain data."""

import difflib
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from pacbayes._design.formula_syntax import FormulaError, Node, mistake, read_sides
from pacbayes._design.formula_values import FUNCTIONS, OPERATORS, Variable, constant
from pacbayes._files.names import folded, tidy_name

MOST_TERMS = 4096
MOST_KNOTS = 500

_CATEGORIES = ("C", "factor", "as.factor")
_SMOOTHS = ("s", "te")
_PLAIN_BASES, _CYCLIC_BASES = ("tp", "ts", "cr", "cs", "ps", "bs"), ("cc", "cp")
_INSTEAD = {
    **dict.fromkeys(["poly", "bs", "ns", "cr", "lo"], "write s(x) for a curve, or x + I(x^2)"),
    **dict.fromkeys(["ti", "t2"], "write te(x, z)"),
    **dict.fromkeys(["scale", "center"], "write the numbers out, as in I((x - 50) / 10)"),
    "cbind": "give each outcome a row, with its count as the weight",
    "ln": "write log",
    "c": "write C(x) for a category",
}


@dataclass(frozen=True)
class Term:
    """A variable, or the product of several. Their order does not tell terms apart."""

    variables: tuple[Variable, ...] = field(compare=False)
    _members: frozenset[Variable] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_members", frozenset(self.variables))

    @property
    def label(self) -> str:
        return ":".join(variable.label for variable in self.variables)


@dataclass(frozen=True)
class Smooth:
    """A curve of one variable or a surface of two; with `by`, one for each of its levels."""

    label: str
    variables: tuple[Variable, ...] = field(compare=False)
    by: Variable | None = field(compare=False)
    size: int | None = field(compare=False)
    cyclic: bool = field(compare=False)
    period: tuple[float, float] | None = field(compare=False)


@dataclass(frozen=True)
class Group:
    """Coefficients of its own for each combination of the levels of `factors`."""

    factors: tuple[str, ...]
    intercept: bool = True
    slopes: tuple[Term, ...] = ()
    correlated: bool = True

    @property
    def label(self) -> str:
        return ":".join(self.factors)


@dataclass(frozen=True)
class Formula:
    text: str
    response: Variable | None
    intercept: bool
    terms: tuple[Term, ...]
    smooths: tuple[Smooth, ...]
    groups: tuple[Group, ...]
    offsets: tuple[Variable, ...]
    searched: tuple[str, ...] | None = None  # under s(.): the columns, whose terms are to be found

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that a prediction reads."""
        if self.searched is not None:
            return self.searched
        terms = [*self.terms, *(slope for group in self.groups for slope in group.slopes)]
        variables = [variable for term in terms for variable in term.variables]
        variables += [v for s in self.smooths for v in (*s.variables, s.by) if v is not None]
        names = [name for variable in (*variables, *self.offsets) for name in variable.columns]
        return tuple(dict.fromkeys(names + [name for g in self.groups for name in g.factors]))


_Item = Term | Smooth | Group | Variable  # a bare Variable is an offset


def parse(text: str, columns: Sequence[str]) -> Formula:
    """Expand a formula over a table with these columns. Raises FormulaError."""
    left, right = read_sides(text)
    reader = _Reader(text, columns)
    response = None if left is None else reader.response(left)
    if (right.kind, right.value, [p.value for p in right.parts]) == ("call", "s", ["."]):
        taken = response.columns if response else ()
        others = tuple(name for name in columns if name not in taken)
        return Formula(text, response, True, (), (), (), (), others)
    items, intercept = reader.side(right)
    return Formula(
        text,
        response,
        intercept,
        _by_degree(item for item in items if isinstance(item, Term)),
        tuple(item for item in items if isinstance(item, Smooth)),
        tuple(item for item in items if isinstance(item, Group)),
        tuple(item for item in items if isinstance(item, Variable)),
    )


def response_names(text: str) -> list[str]:
    """The names on the left side, which need not be columns if y is given apart."""
    return _names(read_sides(text)[:1])


def all_names(text: str) -> list[str]:
    """Whatever may be a column, and "." if the formula has one."""
    return _names(read_sides(text))


def _names(nodes: Iterable[Node | None]) -> list[str]:
    found = []
    for node in filter(None, nodes):
        found += [node.value] if node.kind in ("name", "quoted") else _names(node.parts)
    return list(dict.fromkeys(found))


def _by_degree(terms: Iterable[Term]) -> tuple[Term, ...]:
    return tuple(sorted(terms, key=lambda term: len(term.variables)))


def _joined(terms: Iterable[Term]) -> Term:
    return Term(tuple(dict.fromkeys(variable for term in terms for variable in term.variables)))


def _suggestion(wanted: str, known: Iterable[str]) -> str:
    spellings = {folded(name): name for name in known}
    close = difflib.get_close_matches(folded(wanted), spellings, n=1)
    return f"; did you mean {spellings[close[0]]!r}?" if close else ""


class _Reader:
    """Gives the nodes of one formula their meaning."""

    def __init__(self, text: str, columns: Sequence[str]) -> None:
        self._text, self._columns = text, list(columns)
        self._spellings = {tidy_name(name): name for name in columns} | {n: n for n in columns}
        self._targets: tuple[str, ...] = ()
        self._products = 0

    def _mistake(self, node: Node, problem: str) -> FormulaError:
        return mistake(self._text, node, problem)

    def response(self, node: Node) -> Variable:
        if node.kind == "sum" and sum(part.kind in ("name", "quoted") for part in node.parts) > 1:
            raise self._mistake(node, "a formula has one response; write I(a + b) for a sum")
        variable = self._variable(node)
        self._targets = variable.columns
        return variable

    def side(self, node: Node) -> tuple[list[_Item], bool]:
        """The items of a sum, and whether it keeps the intercept."""
        items: dict[_Item, None] = {}
        intercept = True
        for part in node.parts if node.kind == "sum" else (node,):
            removes = part.kind == "minus"
            operand = part.parts[0] if removes else part
            if operand.kind == "number" and float(operand.value) in (0, 1):
                intercept = bool(float(operand.value)) != removes
            elif removes:
                for item in self._items(operand):
                    items.pop(item, None)
            else:
                items |= dict.fromkeys(self._items(operand))
                self._require_few(len(items), operand)
        return list(items), intercept

    def _require_few(self, terms: int, node: Node) -> None:
        if terms > MOST_TERMS or self._products > 32 * MOST_TERMS:
            raise self._mistake(node, f"this expands to more than {MOST_TERMS:,} terms")

    def _items(self, node: Node) -> Sequence[_Item]:
        if node.kind == "brackets":
            inside = node.parts[0]
            if inside.kind in ("|", "||"):
                return self._groups(inside)
            items, intercept = self.side(inside)
            if not intercept:
                raise self._mistake(node, "remove the intercept outside the brackets")
            return items
        if node.kind in ("|", "||"):
            raise self._mistake(node, "a group needs its own brackets, as in x + (1 | g)")
        if node.kind in (":", "%in%", "*", "/", "^"):
            return self._expansion(node)
        if node.kind == "name" and node.value == ".":
            rest = [name for name in self._columns if name not in self._targets]
            return [Term((Variable(name, False, node._replace(value=name)),)) for name in rest]
        if node.kind == "call" and node.value in _SMOOTHS:
            return [self._smooth(node)]
        if node.kind == "call" and node.value == "offset":
            return [self._variable(self._only_argument(node))]
        if node.kind not in ("name", "quoted", "call") and node.value not in self._spellings:
            raise self._mistake(
                node, "this is not a term; arithmetic goes inside I(), as in I(2*x)"
            )
        if node.kind == "number":
            raise self._mistake(node, f"write `{node.value}`, in backticks, for the column")
        return [Term((self._predictor(node),))]

    def _terms(self, node: Node, items: Sequence[_Item] | None = None) -> list[Term]:
        items = self._items(node) if items is None else items
        terms = [item for item in items if isinstance(item, Term)]
        if len(terms) < len(items):
            raise self._mistake(
                node,
                "a curve, a group or an offset cannot be part of another term; "
                "s(x, by=g) and te(x, z) are the interactions of curves",
            )
        return terms

    def _expansion(self, node: Node) -> list[Term]:
        left = self._terms(node.parts[0])
        if node.kind == "^":
            if len(left) == 1:  # R silently reads x^2 as x
                written = self._text[node.start : node.end]
                raise self._mistake(node, f"write I({written}) for a power")
            terms = left
            for _ in range(min(self._whole(node.parts[1], 1, MOST_TERMS), len(left)) - 1):
                terms = list(dict.fromkeys(terms + self._crossed(terms, left, node)))
                self._require_few(len(terms), node)
            return terms
        right = self._terms(node.parts[1])
        products = self._crossed([_joined(left)] if node.kind == "/" else left, right, node)
        terms = list(dict.fromkeys({"*": left + right, "/": left}.get(node.kind, []) + products))
        self._require_few(len(terms), node)
        return terms

    def _crossed(self, left: list[Term], right: list[Term], node: Node) -> list[Term]:
        self._products += len(left) * len(right)
        self._require_few(0, node)
        return [_joined((a, b)) for a in left for b in right]

    def _groups(self, node: Node) -> list[Group]:
        varying, grouping = node.parts
        items, intercept = self.side(varying)
        slopes = _by_degree(self._terms(varying, items))
        if not (slopes or intercept):
            raise self._mistake(varying, "nothing varies here; write (1 | g) or (0 + x | g)")
        groups = []
        for term in self._terms(grouping, self.side(grouping)[0]):
            factors = tuple(v.column for v in term.variables if v.column is not None)
            if len(factors) == len(term.variables):
                groups.append(Group(factors, intercept, slopes, node.kind == "|"))
            else:
                raise self._mistake(
                    grouping, f"a group must be a column, which {term.label} is not"
                )
        if not groups:
            raise self._mistake(grouping, "the column that holds the groups is missing here")
        return groups

    def _smooth(self, node: Node) -> Smooth | Group:
        if any((part.kind, part.value) == ("name", ".") for part in node.parts):
            raise self._mistake(node, "s(.) finds all the terms, so it stands alone: y ~ s(.)")
        variables = tuple(self._predictor(part) for part in node.parts if part.kind != "keyword")
        options = self._options(node, ("by", "k", "bs", "cyclic", "period"))
        if len(set(variables)) != len(variables) or len(variables) not in (1, 2):
            raise self._mistake(node, "write s(x) for a curve, or te(x, z) for two columns")
        basis = options["bs"].value if "bs" in options else "ps"
        if basis == "re" and len(node.parts) == 2 and variables[0].column is not None:
            return Group((variables[0].column,))
        if basis not in _PLAIN_BASES + _CYCLIC_BASES:
            problem = 'bs must be "cc" for a cycle, or be left out; write (x | g) for a group'
            raise self._mistake(options["bs"], problem)
        period = self._period(options["period"]) if "period" in options else None
        cyclic = "cyclic" in options and self._truth(options["cyclic"])
        by = self._predictor(options["by"]) if "by" in options else None
        size = self._whole(options["k"], 3, MOST_KNOTS) if "k" in options else None
        inside = [variable.label for variable in variables] + ([f"by={by.label}"] if by else [])
        label = f"{_SMOOTHS[len(variables) - 1]}({', '.join(inside)})"
        cyclic = cyclic or basis in _CYCLIC_BASES or period is not None
        return Smooth(label, variables, by, size, cyclic, period)

    def _options(self, call: Node, known: Sequence[str]) -> dict[str, Node]:
        options: dict[str, Node] = {}
        for part in call.parts:
            if part.kind != "keyword":
                continue
            if part.value not in known:
                problem = f"{call.value}() has the options {', '.join(known)}, and no other"
                raise self._mistake(part, problem + _suggestion(part.value, known))
            if part.value in options:
                raise self._mistake(part, f"{part.value} is given twice")
            options[part.value] = part.parts[0]
        return options

    def _truth(self, node: Node) -> bool:
        if node.value.lower() not in ("true", "t", "false", "f"):
            raise self._mistake(node, "this must be TRUE or FALSE")
        return node.value[0] in "tT"

    def _number(self, node: Node) -> float:
        checked = self._arithmetic(node)
        if Variable("", False, checked).columns or not math.isfinite(constant(checked)):
            raise self._mistake(node, "this must be a finite number")
        return constant(checked)

    def _whole(self, node: Node, low: int, high: int) -> int:
        value = float(node.value) if node.kind == "number" else math.nan
        if not (low <= value <= high and value.is_integer()):
            raise self._mistake(node, f"this must be a whole number from {low} to {high:,}")
        return int(value)

    def _period(self, node: Node) -> tuple[float, float]:
        if node.kind == "call" and node.value == "c" and len(node.parts) == 2:
            low, high = map(self._number, node.parts)
        else:
            low, high = 0.0, self._number(node)
        if low >= high:
            raise self._mistake(node, "a period is a length, such as 24, or two ends: c(1, 13)")
        return low, high

    def _predictor(self, node: Node) -> Variable:
        variable = self._variable(node)
        if len(self._targets) == 1 and self._targets[0] in variable.columns:
            raise self._mistake(
                node, f"{self._targets[0]!r} is the response, and cannot predict it"
            )
        return variable

    def _variable(self, node: Node) -> Variable:
        categorical = node.kind == "call" and node.value in _CATEGORIES
        node = self._only_argument(node) if categorical else node
        expression = self._arithmetic(node)
        variable = Variable(self._label(expression), categorical, expression)
        if not variable.columns:
            raise self._mistake(node, "this names no column")
        return variable

    def _label(self, node: Node) -> str:
        """One spelling for an expression, however it was spaced and quoted."""
        parts = [self._label(part) for part in node.parts]
        if node.kind in ("call", "brackets"):
            return f"{node.value}({parts[0]})"
        if node.kind == "sum":
            return parts[0] + "".join(
                f" - {p[1:]}" if p[0] == "-" else f" + {p}" for p in parts[1:]
            )
        if node.kind == "minus":
            return f"-{parts[0]}"
        between = node.kind if node.kind in "*/^" else f" {node.kind} "
        return between.join(parts) if parts else node.value

    def _only_argument(self, call: Node) -> Node:
        if len(call.parts) != 1 or call.parts[0].kind == "keyword":
            raise self._mistake(call, f"{call.value}() takes one argument, and no options")
        return call.parts[0]

    def _arithmetic(self, node: Node) -> Node:
        """The expression with its functions checked and its names those of columns."""
        if node.kind == "number":
            return node
        if node.kind in ("name", "quoted"):
            return self._column(node)
        if node.kind == "call":
            name = node.value.removeprefix("np.")
            if name == "Q":
                return self._column(self._only_argument(node))
            if name not in FUNCTIONS:
                raise self._mistake(node, self._not_a_function(name))
            return node._replace(value=name, parts=(self._arithmetic(self._only_argument(node)),))
        if node.kind not in OPERATORS:
            raise self._mistake(node, "this is not arithmetic on columns")
        return node._replace(parts=tuple(map(self._arithmetic, node.parts)))

    def _not_a_function(self, name: str) -> str:
        terms = (*_CATEGORIES, *_SMOOTHS, "offset")
        if name in terms:
            return f"{name}() must be a term of its own"
        known = (*FUNCTIONS, *terms)
        advice = f"; {_INSTEAD[name]}" if name in _INSTEAD else _suggestion(name, known)
        return f"a formula has no function {name!r}" + (advice or f", only {', '.join(known)}")

    def _column(self, node: Node) -> Node:
        name = self._spellings.get(node.value, self._spellings.get(tidy_name(node.value)))
        if name is not None:
            return Node("name", name, node.start, node.end)
        if node.kind == "name" and node.value == "pi":
            return node._replace(kind="number", value=repr(math.pi))
        # A name such as "price-2020" is read as arithmetic unless it is quoted.
        longer = [n for n in self._columns if n and self._text.startswith(n, node.start)]
        longer = [n for n in longer if len(n) > len(node.value)]
        advice = _suggestion(node.value, self._columns)
        if longer:
            advice = f"; write `{max(longer, key=len)}`, in backticks"
        shown = ", ".join(map(repr, self._columns[:12])) + (", ..." if self._columns[12:] else "")
        advice = advice or f"; the columns are {shown}"
        raise self._mistake(node, f"there is no column {node.value!r}{advice}")
