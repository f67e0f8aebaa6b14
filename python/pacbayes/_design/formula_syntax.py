"""The text of a formula as a tree.

formulae and formulaic both require pandas, and hand function calls to Python to evaluate. This
parser knows R's operators and nothing else, so no text can make it run code.
"""

import re
from typing import NamedTuple

from pacbayes._base.display import printable

MOST_CHARACTERS = 20_000
MOST_DEPTH = 40

_TOKEN = re.compile(
    r"""(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?(?![\w.]))
      | (?P<name>(?:[\w.]|[\u0300-\u036f])+)
      | (?P<quoted>`(?:[^`\\]|\\.)*`|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
      | (?P<symbol>\|\||\*\*|%in%|[<>=!]=|[-+*/^:|~(),=<>])
      | (?P<other>\S)""",
    re.VERBOSE | re.DOTALL,
)
_SUM, _SIGN = 3, 7
_PRECEDENCE = {
    **dict.fromkeys(["|", "||"], 1),
    **dict.fromkeys(["<", "<=", ">", ">=", "==", "!="], 2),
    **dict.fromkeys(["+", "-"], _SUM),
    **dict.fromkeys(["*", "/"], 4),
    "%in%": 5,
    ":": 6,
    "^": 8,
}


class Node(NamedTuple):
    """A token, or an operation on `parts`. It covers the characters [start, end) of the text.

    `kind` is number, name, quoted, call, keyword, brackets, sum, minus or a binary operator. A sum
    holds any number of parts, so that a long formula is not a deep one.
    """

    kind: str
    value: str
    start: int
    end: int
    parts: tuple["Node", ...] = ()
    depth: int = 0


class FormulaError(ValueError):
    """A mistake in a formula."""


def mistake(text: str, node: Node, problem: str) -> FormulaError:
    """The error for `problem`, with the formula below it and carets under `node`."""
    before, inside, after = (
        printable(re.sub(r"\s", " ", part))
        for part in (text[: node.start], text[node.start : node.end], text[node.end :])
    )
    before = before if len(before) <= 40 else "..." + before[-37:]
    line = before + inside + after
    line = line if len(line) <= 90 else line[:87] + "..."
    carets = " " * len(before) + "^" * min(max(len(inside), 1), 45)
    place = f"formula, character {node.start + 1}"
    return FormulaError(f"{place}: {printable(problem)}\n  {line}\n  {carets}")


def read_sides(text: str) -> tuple[Node | None, Node]:
    """What stands before the ~, if anything, and what stands after it."""
    if not isinstance(text, str):
        raise TypeError(f"formula must be text, such as 'y ~ x'; got {type(text).__name__}")
    if len(text) > MOST_CHARACTERS:
        raise FormulaError(
            f"formula: {len(text):,} characters are more than the {MOST_CHARACTERS:,} allowed; "
            "a dot stands for all the other columns"
        )
    return _Parser(text).sides()


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        self._tokens = [Node("end", "", len(text), len(text))]
        self._tokens += reversed([self._token(match) for match in _TOKEN.finditer(text)])

    def _token(self, match: re.Match[str]) -> Node:
        token = Node(match.lastgroup or "", match[0], *match.span())
        if token.kind == "symbol":
            return token._replace(kind="^" if token.value == "**" else token.value)
        if token.kind == "quoted":
            return token._replace(value=re.sub(r"\\([\\`\"'])", r"\1", token.value[1:-1]))
        if token.kind == "other":
            problem = (
                f"{token.value!r} has no meaning here; put a name that holds it in `backticks`"
            )
            unclosed = token.value in "`'\""
            raise mistake(self._text, token, "this quote is never closed" if unclosed else problem)
        return token

    def _take(self, kind: str) -> Node | None:
        return self._tokens.pop() if self._tokens[-1].kind == kind else None

    def sides(self) -> tuple[Node | None, Node]:
        if not any(token.kind == "~" for token in self._tokens):
            where = next((t for t in self._tokens[::-1] if t.kind == "="), self._tokens[-1])
            raise mistake(self._text, where, "a formula needs a ~, as in 'y ~ x'")
        left = None if self._tokens[-1].kind == "~" else self._expression(0, 0)
        self._expect("~")
        right = self._expression(0, 0)
        self._expect("end")
        return left, right

    def _expect(self, kind: str, opened: Node | None = None) -> Node:
        if found := self._take(kind):
            return found
        token = self._tokens[-1]
        if opened and token.kind in ("end", "~"):
            raise mistake(self._text, opened, "this bracket is never closed")
        problem = {
            ")": "this bracket was never opened",
            "~": "a formula has only one ~",
            ",": "terms are joined by +, not by commas",
            "=": "= only names an option, as in s(x, k=10)",
        }.get(token.kind, "an operator is missing here; put a name with spaces in `backticks`")
        raise mistake(self._text, token, problem)

    def _node(self, kind: str, first: Node, last: Node, *parts: Node, value: str = "") -> Node:
        depth = 1 + max((part.depth for part in parts), default=0)
        self._require_shallow(depth, last)
        return Node(kind, value, first.start, last.end, parts, depth)

    def _require_shallow(self, depth: int, where: Node) -> None:
        if depth > MOST_DEPTH:
            raise mistake(self._text, where, f"this is nested more than {MOST_DEPTH} deep")

    def _expression(self, above: int, depth: int) -> Node:
        """The longest expression whose operators bind more tightly than `above`."""
        self._require_shallow(depth, self._tokens[-1])
        left = self._operand(depth + 1)
        while (level := _PRECEDENCE.get(self._tokens[-1].kind, 0)) > above:
            if level == _SUM:
                parts = [left]
                while sign := self._take("+") or self._take("-"):
                    parts.append(self._signed(sign, self._expression(_SUM, depth + 1)))
                left = self._node("sum", left, parts[-1], *parts)
            else:
                kind = self._tokens.pop().kind
                right = self._expression(level - 1 if kind == "^" else level, depth + 1)
                left = self._node(kind, left, right, left, right)
        return left

    def _signed(self, sign: Node, operand: Node) -> Node:
        return operand if sign.kind == "+" else self._node("minus", sign, operand, operand)

    def _operand(self, depth: int) -> Node:
        token = self._tokens.pop()
        if token.kind in ("+", "-"):
            return self._signed(token, self._expression(_SIGN, depth))
        if token.kind == "(":
            inside = self._expression(0, depth)
            return self._node("brackets", token, self._expect(")", token), inside)
        if token.kind == "name" and (opened := self._take("(")):
            arguments = [] if self._tokens[-1].kind == ")" else [self._argument(depth)]
            while self._take(","):
                arguments.append(self._argument(depth))
            return self._node(
                "call", token, self._expect(")", opened), *arguments, value=token.value
            )
        if token.kind not in ("number", "name", "quoted"):
            raise mistake(self._text, token, "a column or a term is missing here")
        return token

    def _argument(self, depth: int) -> Node:
        first = self._expression(0, depth)
        if first.kind != "name" or not self._take("="):
            return first
        given = self._expression(0, depth)
        return self._node("keyword", first, given, given, value=first.value)
