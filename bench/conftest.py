from pathlib import Path

import pytest

from table import Row, draw, markdown
from timing import in_turns

ROWS = pytest.StashKey[list]()


def pytest_addoption(parser):
    parser.addoption("--figure", type=Path, help="where to draw the table")
    parser.addoption("--slow", action="store_true", help="also run rivals that take many minutes")


def pytest_collection_modifyitems(items):
    """The table opens with the plain fit."""
    items.sort(key=lambda item: item.path.name != "test_regression.py")


@pytest.fixture
def slow(request):
    if not request.config.getoption("slow"):
        pytest.skip("needs --slow")


@pytest.fixture
def race(request):
    """Times our work and its rivals in turns, adds them to the table, and fails on a miss."""

    def run(work, ours, *rivals, rounds=7):
        own, *times = in_turns([ours, *(rival.run for rival in rivals)], rounds)
        rows = [
            Row(work, rival.name, own, time, rival.target, rival.drawn)
            for rival, time in zip(rivals, times, strict=True)
        ]
        request.config.stash.setdefault(ROWS, []).extend(rows)
        if missed := [row for row in rows if row.missed]:
            pytest.fail(markdown(missed), pytrace=False)

    return run


def pytest_terminal_summary(terminalreporter, config):
    if rows := config.stash.get(ROWS, None):
        terminalreporter.write_line(f"\n{markdown(rows)}\n")
        if path := config.getoption("figure"):
            draw(rows, path)
