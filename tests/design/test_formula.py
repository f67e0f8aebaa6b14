"""Formulas expand as they do in R, point at mistakes, and run nothing."""

import contextlib
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pacbayes._design.formula import Group, parse
from pacbayes._design.formula_syntax import FormulaError

COLUMNS = ["y", "a", "b", "c"]
NAMES = [*COLUMNS, "x", "g", "carat", "Sepal.Length", "unit price", "größe", "a-1", "2020"]


def labels(items):
    return " ".join(item.label for item in items)


@pytest.mark.parametrize(
    ("right", "terms", "intercept"),
    [
        ("1", "", True),
        ("a + b + a", "a b", True),
        ("a:b + b:a + c", "c a:b", True),
        ("a*b*c", "a b c a:b a:c b:c a:b:c", True),
        ("a*b*c - a:b:c - b:a", "a b c a:c b:c", True),
        ("(a + b + c)^2", "a b c a:b a:c b:c", True),
        (".**2 - a:c", "a b c a:b b:c", True),
        ("(a + b):c", "a:c b:c", True),
        ("a/b/c", "a a:b a:b:c", True),
        ("(a + b)/c", "a b a:b:c", True),
        ("a + b %in% a", "a b:a", True),
        (". - b", "a c", True),
        ("0 + a", "a", False),
        ("-1 + a", "a", False),
        ("a\n  - 1", "a", False),
        ("I(a ^ 2) + I(a**2) + np.log( b ) + I(a-b)", "I(a^2) log(b) I(a - b)", True),
    ],
)
def test_terms_expand_as_in_r(right, terms, intercept):
    formula = parse(f"y ~ {right}", COLUMNS)
    assert (labels(formula.terms), formula.intercept) == (terms, intercept)


def test_names_may_be_quoted_or_hold_dots_and_accents():
    formula = parse("`unit price` ~ Sepal.Length + größe + Q('a-1') + \"2020\" + C(g)", NAMES)
    assert formula.response.column == "unit price"
    assert formula.columns == ("Sepal.Length", "größe", "a-1", "2020", "g")
    assert [term.variables[0].categorical for term in formula.terms] == [False] * 4 + [True]


def test_groups():
    formula = parse("y ~ (1 | a/b) + (x || g) + (0 + x | c) + s(carat, bs='re')", NAMES)
    slope = parse("~ x", NAMES).terms
    assert formula.groups == (
        Group(("a",)),
        Group(("a", "b")),
        Group(("g",), True, slope, False),
        Group(("c",), False, slope, True),
        Group(("carat",)),
    )
    assert formula.terms == ()


def test_curves_and_offsets():
    text = "y ~ s(x, by=g, k=7) + s(a, bs='cc') + s(b, period=c(1, 13)) + te(a, log(b)) + offset(c)"
    formula = parse(text, NAMES)
    assert labels(formula.smooths) == "s(x, by=g) s(a) s(b) te(a, log(b))"
    assert [(s.size, s.cyclic, s.period) for s in formula.smooths] == [
        (7, False, None),
        (None, True, None),
        (None, True, (1, 13)),
        (None, False, None),
    ]
    assert labels(formula.offsets) == "c"
    assert pickle.loads(pickle.dumps(formula)) == formula


def test_arithmetic_keeps_blanks_and_locates_what_is_not_finite():
    a, b = np.array([1.0, 4.0, np.nan]), np.array([2.0, 0.0, 1.0])

    def values(text):
        return parse(f"~ {text}", COLUMNS).terms[0].variables[0].evaluate({"a": a, "b": b})

    np.testing.assert_allclose(values("I(-a^2 - b/2*3 + 2^-1)"), -(a**2) - b / 2 * 3 + 0.5)
    np.testing.assert_allclose(values("sin(2*pi*a/3)"), np.sin(2 * np.pi * a / 3))
    np.testing.assert_array_equal(values("I(a > 2)"), [0, 1, np.nan])
    with pytest.raises(ValueError, match=r"row 1, column 'b': log\(b\) is not finite at 0"):
        values("log(b)")


@pytest.mark.parametrize("left", ["y", "log(y)", "log10(2*y + 1)", "sqrt(y)/3", "I(y^0.25 - 1)"])
def test_a_response_is_undone(left):
    y, response = np.array([0.5, 3.0]), parse(f"{left} ~ a", COLUMNS).response
    np.testing.assert_allclose(response.inverse()(response.evaluate({"y": y})), y)


@pytest.mark.parametrize("left", ["I(y^2)", "I(1/y)", "I(-y)", "abs(y)", "I(y/b)"])
def test_a_response_without_an_increasing_inverse(left):
    assert parse(f"{left} ~ a", COLUMNS).response.inverse() is None


@pytest.mark.parametrize(
    ("text", "marked", "message"),
    [
        ("y ~ a + s(carrat)", "carrat", "did you mean 'carat'"),
        ("y ~ CARAT", "CARAT", "did you mean 'carat'"),
        ("y ~ unit price", "price", "backticks"),
        ("y ~ 2020", "2020", "backticks"),
        ("y = a", "=", "needs a ~"),
        ("y ~ a ~ b", "~", "only one ~"),
        ("y ~ a + * b", "*", "missing"),
        ("y ~ log(a + b", "(", "never closed"),
        ("y ~ `a + b", "`", "never closed"),
        ("y ~ a, b", ",", "joined by"),
        ("y ~ x^2", "x^2", r"I\(x\^2\)"),
        ("y ~ 2*x", "2", r"inside I\(\)"),
        ("y ~ lgo(x)", "lgo(x)", "did you mean 'log'"),
        ("y ~ poly(x, 2)", "poly(x, 2)", r"write s\(x\)"),
        ("y ~ s(x):g", "s(x)", "by=g"),
        ("y ~ s(x, knots=3)", "knots=3", "options"),
        ("y ~ s(x, k=1e9)", "1e9", "whole number"),
        ("y ~ x + 1 | g", "x + 1 | g", "own brackets"),
        ("y ~ (x | 1)", "1", "groups is missing"),
        ("y ~ log(y)", "log(y)", "is the response"),
        ("y + a ~ b", "y + a", "one response"),
        ("y ~ I(__import__('os'))", "__import__('os')", "no function"),
    ],
)
def test_a_mistake_is_pointed_at(text, marked, message):
    with pytest.raises(FormulaError, match=message) as caught:
        parse(text, NAMES)
    _, line, carets = str(caught.value).split("\n")
    assert line[carets.index("^") : len(carets)] == marked


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ("a + " * 6000 + "a", "characters"),
        ("(" * 5000 + "a" + ")" * 5000, "deep"),
        ("-" * 5000 + "a", "deep"),
        ("a:" * 5000 + "a", "deep"),
        (".^30", "terms"),
        (".*.*.*.*.", "terms"),
    ],
    ids=range(6),
)
def test_limits(right, message):
    with pytest.raises(FormulaError, match=message):
        parse(f"y ~ {right}", COLUMNS + [f"x{i}" for i in range(40)])


def test_a_long_sum_is_not_deep():
    names = [f"x{i}" for i in range(2000)]
    assert parse("~" + "+".join(names), names).columns == tuple(names)


PIECES = "a b . 0 1 2 + - * / : ^ ( ) ) | || , = s( te( I( C( Q( log( k= by= period= bs= '' > \x1b"


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES.split()), max_size=9))
def test_any_text_is_a_formula_or_a_formula_error(pieces):
    with contextlib.suppress(FormulaError):
        assert set(parse("y ~ " + " ".join(pieces), COLUMNS).columns) <= {"a", "b", "c"}
