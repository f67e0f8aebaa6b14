from xml.etree import ElementTree

import numpy as np
import pytest

from pacbayes._base.display import format_cell, html_table, printable, text_table

HOSTILE = ["<script>alert(1)</script>", "=1+1", "[bold]", "$x_{", 'a" onload="b', "R&D"]


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (None, ""),
        (True, "yes"),
        (1234567, "1,234,567"),
        (np.int64(12), "12"),
        (np.float32(0.5), "0.5"),
        (2 / 3, "0.666667"),
        (-0.0, "0"),
        (-np.inf, "-inf"),
    ],
)
def test_cells(value, text):
    assert format_cell(value) == text


def test_text_aligns_left_and_numbers_right():
    table = text_table(["name", "value"], [["a", 1.5], ["longer", -20], ["none", None]])
    assert table.splitlines() == [
        "name    value",
        "------  -----",
        "a         1.5",
        "longer    -20",
        "none",
    ]


def test_wide_characters_and_accents_keep_the_alignment():
    table = text_table((), [["価格", 1], ["cafe\u0301", 2], ["abcde", 3]])
    assert table.splitlines() == ["価格   1", "cafe\u0301   2", "abcde  3"]


def test_a_table_without_rows_keeps_its_header():
    assert text_table(["a", "b"], []) == "a  b\n-  -"


def test_a_terminal_gets_no_commands():
    assert printable("a\x1b[2J\nb\u202e\udc80é") == "a\\x1b[2J\\nb\\u202e\\udc80é"


@pytest.mark.parametrize("name", HOSTILE)
def test_html_keeps_names_as_text(name):
    root = ElementTree.fromstring(html_table(name, [name, "n"], [[name, 1]], [name]))
    assert [e.text for e in root.iter() if e.text == name] == [name] * 4
    assert {e.tag for e in root.iter()} == {
        *("div", "p", "strong", "table", "thead", "tbody", "tr", "th", "td")
    }
