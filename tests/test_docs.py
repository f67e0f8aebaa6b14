"""The examples in the README and the docs run, and their links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import matplotlib
import pytest

import pacbayes as pb

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]

FIRST_PAGES = [ROOT / "README.md", ROOT / "docs" / "tutorial.md"]
# Hidden from every finder, since scikit-learn and polars also ask whether these are installed.
WITHOUT_EXTRAS = """
import sys
from importlib.machinery import PathFinder

EXTRAS = {"dask", "distributed", "hypothesis", "mpmath", "openpyxl", "pandas", "pyarrow", "pytest"}
find_spec = PathFinder.find_spec
PathFinder.find_spec = lambda name, *rest: None if name in EXTRAS else find_spec(name, *rest)
assert not EXTRAS & sys.modules.keys()
"""


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


def run_without_extras(code, folder):
    command = [sys.executable, "-c", WITHOUT_EXTRAS + code]
    environment = os.environ | {"MPLBACKEND": "agg"}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize("page", FIRST_PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_the_first_examples_run_after_a_plain_install(page, tmp_path):
    done = run_without_extras("".join(examples(page)), tmp_path)
    assert done.returncode == 0, done.stderr
    assert "With 95% confidence" in done.stdout


def test_the_demo_runs_after_a_plain_install(tmp_path):
    code = "import runpy; sys.argv[1:] = ['demo']; runpy.run_module('pacbayes', None, '__main__')"
    done = run_without_extras(code, tmp_path)
    assert done.returncode == 0, done.stderr
    assert "With 95% confidence" in done.stdout


def test_additive_commands_run_after_a_plain_install(tmp_path):
    rows = (f"{k % 17},{'abc'[k % 3]},{k % 17 + k % 3 + k % 5}\n" for k in range(90))
    (tmp_path / "a.csv").write_text("x,g,y\n" + "".join(rows))
    lines = ["fit a.csv -t y --additive -o m --report a.html", "update m a.csv", "predict m a.csv"]
    code = f"from pacbayes._cli import main; sys.exit(any(main(x.split()) for x in {lines}))"
    done = run_without_extras(code, tmp_path)
    assert done.returncode == 0, done.stderr
    assert "prediction,lower,upper" in done.stdout


def test_the_extras_are_really_hidden(tmp_path):
    assert "No module named 'pandas'" in run_without_extras("import pandas", tmp_path).stderr


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if examples(page) and page not in FIRST_PAGES],
    ids=lambda page: str(page.relative_to(ROOT)),
)
def test_examples_run(page, tmp_path, monkeypatch):
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for number, example in enumerate(examples(page), start=1):
        exec(compile(example, f"{page.name}, example {number}", "exec"), namespace)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    for target in re.findall(r"\]\(([\w./-]+\.\w+)(?:#[^)]*)?\)", prose):
        assert (page.parent / target).exists(), target


def test_the_reference_lists_every_public_name():
    reference = (ROOT / "docs" / "reference.md").read_text("utf-8")
    assert [name for name in pb.__all__ if f"`{name}" not in reference] == []


def test_ci_runs_the_readmes_test_command():
    (command,) = re.findall(r"^python3 .*pytest.*$", PAGES[0].read_text("utf-8"), re.MULTILINE)
    assert command in (ROOT / ".ci" / "run").read_text("utf-8")
