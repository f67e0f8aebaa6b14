"""The manual's examples run after a plain install, and print and draw what its pages show."""

import contextlib
import dataclasses
import functools
import inspect
import multiprocessing
import os
import pkgutil
import re
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pytest

import pacbayes as pb
from pacbayes._base.description import Described
from support import examples

ROOT = Path(__file__).parents[1]
PAGES = {
    page.relative_to(ROOT).as_posix(): page.read_text("utf-8")
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
}
REFERENCE = "".join(text for name, text in PAGES.items() if name.startswith("docs/reference/"))


def in_the_reference():
    """The name of each entry, with the members that it picks or else None."""
    entries = re.findall(r"^\.\. auto(\w+):: (\S+)\n(?:   :members: (.*))?", REFERENCE, re.M)
    for kind, name, members in entries:
        if kind == "module":
            yield from ((f"{name}.{each}", None) for each in pkgutil.resolve_name(name).__all__)
        else:
            yield name, members.split(", ") if members else None


ENTRIES = dict(in_the_reference())


@pytest.fixture(scope="module")
def python():
    """Calls a function in a process that has only the plain install, and the extras named."""
    with contextlib.ExitStack() as stack:

        @functools.cache
        def process(extras):
            spawn = multiprocessing.get_context("spawn")
            return stack.enter_context(
                ProcessPoolExecutor(1, spawn, examples.hide_extras, (extras,))
            )

        yield lambda *call, extras=frozenset(): process(extras).submit(*call).result()


def test_the_extras_are_really_hidden(python):
    with pytest.raises(ModuleNotFoundError, match="pandas"):
        python(exec, "import pandas")


@pytest.mark.parametrize(
    "name", [name for name in PAGES if re.search(r"```python|!\[", PAGES[name])]
)
def test_a_page_shows_what_its_examples_give(name, python, tmp_path):
    extras = examples.installed_by(PAGES[name])
    if "lightgbm" in extras:
        pytest.importorskip("lightgbm")
    refresh = bool(os.environ.get("PACBAYES_REFRESH"))
    stale = python(examples.check_page, ROOT / name, tmp_path, refresh, extras=extras)
    assert not stale, "\n\n".join([*stale, "PACBAYES_REFRESH=1 rewrites outputs and pictures."])


def test_a_stale_output_or_picture_is_noticed(python, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "```python\nfrom matplotlib import pyplot\nprint(2 + 2)\npyplot.plot([1, 2 + 2])\n"
        "pyplot.gcf().savefig('a.png')\n```\n\n```text\n```\n\n![A line](a.png)\n"
    )
    assert python(examples.check_page, page, tmp_path, True) == []
    assert "```text\n4\n```" in page.read_text()
    assert python(examples.check_page, page, tmp_path) == []
    page.write_text(page.read_text().replace("2 + 2", "2 + 3") + "![Another](b.png)\n")
    assert len(python(examples.check_page, page, tmp_path)) == 3


@pytest.mark.parametrize(
    ("shown", "agrees"),
    [
        ("a 1.23457\n  b 2,000\nc", True),
        ("a 1.3\nb 2,000\nc", False),
        ("a 1.23456\nb 2,001\nc", False),
        ("a 1.23456\nb 2,000", False),
        ("a 1.23456\n...", True),
        ("...\nb 2,000\n...", True),
        ("...\nb 2,000", False),
        ("...\nc\n...\nb 2,000\n...", False),
    ],
)
def test_outputs_may_differ_in_last_digits_alone(shown, agrees):
    assert examples.agree(shown, "a 1.23456\nb 2,000\nc\n") == agrees


def test_the_demo_runs_after_a_plain_install(python, tmp_path):
    assert "With 95% confidence" in python(examples.run_commands, "pacbayes demo", tmp_path)


def test_additive_commands_run_after_a_plain_install(python, tmp_path):
    rows = (f"{k % 17},{'abc'[k % 3]},{k % 17 + k % 3 + k % 5}\n" for k in range(90))
    (tmp_path / "a.csv").write_text("x,g,y\n" + "".join(rows))
    lines = ["fit a.csv -t y --additive -o m --report a.html", "update m a.csv", "predict m a.csv"]
    script = "".join(f"pacbayes {line}\n" for line in lines)
    assert "prediction,lower,upper" in python(examples.run_commands, script, tmp_path)


def test_the_reference_has_every_public_name():
    public = [
        f"{each.__name__}.{name}" for each in (pb, pb.bounds, pb.plot) for name in each.__all__
    ]
    assert set(public) - set(ENTRIES) == {"pacbayes.bounds", "pacbayes.plot"}
    assert [
        name for name in pb.__all__ if f"`{name}`" not in PAGES["docs/reference/index.md"]
    ] == []


def test_the_reference_has_every_result():
    for name in pb.__all__:
        getattr(pb, name)  # which imports its results' classes
    listed = set(map(pkgutil.resolve_name, ENTRIES))
    results = [each for each in Described.__subclasses__() if "_paper" not in each.__module__]
    assert [each for each in results if each not in listed] == []


def members(name):
    """The methods and properties that the reference lists under a class, or would but for a doc."""
    value, found = pkgutil.resolve_name(name), {}
    for base in reversed(value.__mro__ if inspect.isclass(value) else ()):
        if base.__module__.startswith("pacbayes"):
            for key, member in vars(base).items():
                is_code = hasattr(member, "__get__") and not re.match(r"_|set_\w+_request", key)
                if is_code and key in (ENTRIES[name] or [key]):
                    found[key] = getattr(value, key)
    return found


@pytest.mark.parametrize("name", ENTRIES)
def test_a_public_name_has_an_example_that_runs(name, python, tmp_path):
    documented = {key: inspect.getdoc(member) for key, member in members(name).items()}
    texts = "\n".join([pkgutil.resolve_name(name).__doc__, *filter(None, documented.values())])
    code = "".join(re.findall(r"^ *(?:>>>|\.\.\.) .*\n?", texts, re.M))
    unused = [key for key, doc in documented.items() if doc and not re.search(rf"\.{key}\b", code)]
    assert unused == []
    assert python(examples.check_docstrings, name, tmp_path) == ""


@pytest.mark.parametrize("name", ENTRIES)
def test_a_public_name_explains_its_parameters_and_attributes(name):
    value = pkgutil.resolve_name(name)
    prose = inspect.getdoc(value).partition("\nExamples\n")[0]
    docs = [prose, *(inspect.getdoc(member) or "" for member in members(name).values())]
    sections = re.compile(r"^(?:Parameters|Attributes)\n-+\n(.*?)(?:\n\n|\Z)", re.M | re.S)
    for section in sections.findall("\n\n".join(docs)):
        assert re.findall(r"^\S.*$(?!\n )", section, re.M) == [], "these have no explanation"
    wanted = [key for key, member in members(name).items() if not inspect.getdoc(member)]
    if "Attributes" in prose and dataclasses.is_dataclass(value):
        wanted += [field.name for field in dataclasses.fields(value) if field.name[0] != "_"]
    elif inspect.isfunction(value) or hasattr(value, "fit") or hasattr(value, "update"):
        wanted += inspect.signature(value).parameters
    # Bounds, plots and the additive classifier explain what they share in one place.
    if (module := name.rpartition(".")[0]) in ("pacbayes.bounds", "pacbayes.plot"):
        prose += pkgutil.resolve_name(module).__doc__
    elif value is pb.AdditiveClassifier:
        prose += pb.AdditiveRegressor.__doc__
    assert [key for key in wanted if not re.search(rf"\b{key}\b", prose)] == []


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    prose = re.sub(r"```.*?```|`[^`]*`", "", PAGES[name], flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([^)]*))?\)", prose):
        target = (ROOT / name).parent / path if path else ROOT / name
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


def test_the_source_names_only_pages_that_exist():
    sources = [*ROOT.glob("python/**/*.py"), *ROOT.glob("cpp/**/*.[ch]pp")]
    texts = "".join(source.read_text("utf-8") for source in sources)
    assert set(re.findall(r"docs/[\w/-]+\.md", texts)) <= set(PAGES)


def test_ci_runs_the_readmes_test_command():
    (command,) = re.findall(r"^python3 .*pytest.*$", PAGES["README.md"], re.MULTILINE)
    assert command in (ROOT / ".ci" / "run").read_text("utf-8")
