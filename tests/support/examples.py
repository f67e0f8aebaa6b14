"""Runs the manual's examples as a reader would, and compares them with what its pages show.

A `python` block runs, and so do the `pacbayes` lines of a how-to's `sh` block. A `text` block
straight after either is its output, in which a line of "..." stands for any lines. A picture that
a page shows must be one that its code saves.

    PACBAYES_REFRESH=1 pytest tests/test_docs.py    # rewrites stale outputs and pictures
"""

import doctest
import html
import io
import os
import re
import shlex
import sys
import textwrap
import warnings
from contextlib import chdir, contextmanager, redirect_stderr, redirect_stdout
from importlib.machinery import PathFinder
from pathlib import Path
from pkgutil import resolve_name
from unittest.mock import patch

BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?", re.M | re.S)
NUMBER = re.compile(r"(-?\d+(?:,\d{3})*(?:\.\d+)?(?:e[-+]\d+)?)")
EXTRAS = {
    "dask",
    "distributed",
    "hypothesis",
    "lightgbm",
    "mpmath",
    "openpyxl",
    "pandas",
    "pyarrow",
}
BROUGHT_BY = {"dask": {"dask", "distributed", "pandas", "pyarrow"}}
# Drawn by the benchmarks.
MEASURED = {"speed.svg"}


def installed_by(text):
    """The extras that a page tells its reader to install."""
    words = re.findall(r"\w+", " ".join(re.findall(r"pip install ([^`&\n]*)", text)))
    return frozenset().union(*(BROUGHT_BY.get(word, {word}) for word in EXTRAS.intersection(words)))


def hide_extras(but):
    """From every finder, since scikit-learn and polars also ask whether they are installed."""
    hidden, find_spec = EXTRAS - but, PathFinder.find_spec
    assert not hidden & sys.modules.keys()
    PathFinder.find_spec = lambda name, *rest: None if name in hidden else find_spec(name, *rest)
    # Idle threads spin, which would starve a second test process.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", LOKY_MAX_CPU_COUNT="1")
    os.environ.update(MPLBACKEND="agg", COLUMNS="88")


def agree(shown, printed):
    """Whether two outputs differ only in spacing, and in digits that follow the processor."""
    wanted, found = (re.sub(r"-{2,}", "-", text).strip().splitlines() for text in (shown, printed))
    if not wanted:
        return not found
    wanted, found = (" ".join(map(str.strip, lines)) for lines in (_marked(wanted), found))
    first, *later = (NUMBER.sub(r" \1 ", piece).split() for piece in wanted.split("\0"))
    words = NUMBER.sub(r" \1 ", found).split()
    if not _starts(words, first):
        return False
    at = len(first)
    for piece in later[:-1]:
        starts = (k for k in range(at, len(words)) if _starts(words[k:], piece))
        at = next(starts, len(words)) + len(piece)
    if not later:
        return at == len(words)
    rest = len(words) - len(later[-1])
    return rest >= at and _starts(words[rest:], later[-1])


def _marked(lines):
    return ["\0" if line.strip() == "..." else line for line in lines]


def _starts(words, piece):
    return len(words) >= len(piece) and all(map(_same_word, piece, words))


def _same_word(shown, printed):
    if shown == printed or not (NUMBER.fullmatch(shown) and NUMBER.fullmatch(printed)):
        return shown == printed
    a, b = (float(word.replace(",", "")) for word in (shown, printed))
    return "." in shown + printed and abs(a - b) <= 1e-3 * abs(a)


def _wrapped(line):
    is_table = re.search(r"\S {2,}\S", line)
    return line if is_table else textwrap.fill(line, 88, break_on_hyphens=False)


def _drawn(figure):
    """A figure's words and the extent of its data, which unlike its pixels outlast a new font."""
    import numpy as np

    words = []
    for ax in figure.axes:
        legend = ax.get_legend().get_texts() if ax.get_legend() else []
        words += [ax.get_title(side) for side in ("left", "center")]
        words += [ax.get_xlabel(), ax.get_ylabel(), *(t.get_text() for t in [*ax.texts, *legend])]
        words += [scale for scale in (ax.get_xscale(), ax.get_yscale()) if scale != "linear"]
        lines = [np.ma.masked_invalid(line.get_xydata()[:, 1]) for line in ax.lines]
        numbers = [*ax.dataLim.extents, *(abs(y).mean() for y in lines if y.count())]
        words += [f"{number:.4f}" for number in numbers] + [str(len(ax.collections + ax.patches))]
    return " ".join(words)


def _recorded(picture):
    """What `_drawn` said of a picture when it was saved."""
    from PIL import Image

    if not picture.exists():
        return "nothing"
    if picture.suffix == ".svg":
        found = re.search(r"<dc:description>(.*?)</", picture.read_text("utf-8"), re.S)
        return html.unescape(found[1]) if found else "nothing"
    with Image.open(picture) as image:
        return image.info.get("Description", "nothing")


class _Terminal(io.TextIOWrapper):
    def getvalue(self):
        return self.buffer.getvalue().decode()


@contextmanager
def _printed():
    """Standard output, messages and warnings, in the order that a terminal would show them."""
    text = _Terminal(io.BytesIO(), "utf-8", write_through=True)
    with redirect_stdout(text), redirect_stderr(text), warnings.catch_warnings():
        warnings.showwarning = lambda message, kind, *_: print(f"{kind.__name__}: {message}")
        yield text


def run_commands(lines, folder="."):
    """What the `pacbayes` lines print. They must succeed."""
    from pacbayes._cli import main

    with chdir(folder), _printed() as text:
        for line in lines.replace("\\\n", "").splitlines():
            if line.startswith("pacbayes "):
                assert main(shlex.split(line, comments=True)[1:]) == 0, text.getvalue()
    return text.getvalue()


def check_page(page, folder, refresh=False):
    """Run a page's blocks in order, in an empty folder, and list what it shows wrongly."""
    from matplotlib import pyplot
    from matplotlib.figure import Figure

    text, namespace, stale = page.read_text("utf-8"), {"__name__": "__main__"}, []
    links = map(Path, re.findall(r"!\[[^]]*\]\((\S+)\)", text))
    pictures = {link.name: page.parent / link for link in links if link.name not in MEASURED}

    def save(figure, name, *_, **__):
        if picture := pictures.pop(name, None):
            drawn = _drawn(figure)
            if refresh and not agree(_recorded(picture), drawn):
                savefig(figure, picture, dpi=120, metadata={"Description": drawn})
            if not agree(_recorded(picture), drawn):
                stale.append(f"{name} shows {_recorded(picture)}\nbut the code draws {drawn}")
        figure.draw_without_rendering()

    def run(block):
        language, code, shown = block.groups()
        if language == "sh":
            if page.parent.name != "how-to":
                return block[0]
            printed = run_commands(code)
        else:
            lines_before = "\n" * text.count("\n", 0, block.start(2))
            with _printed() as output:
                exec(compile(lines_before + code, page, "exec"), namespace)
            printed = output.getvalue()
        if shown is None or agree(shown, printed):
            return block[0]
        if not refresh:
            stale.append(f"the page shows\n{shown}but the code prints\n{printed}")
        printed = "".join(f"{_wrapped(line)}\n" for line in printed.splitlines())
        return f"```{language}\n{code}```\n\n```text\n{printed}```\n"

    savefig = Figure.savefig
    with chdir(folder), patch.object(Figure, "savefig", autospec=True) as spy:
        spy.side_effect = lambda figure, to, *rest, **options: (
            save if isinstance(to, str) else savefig
        )(figure, to, *rest, **options)
        fresh = BLOCK.sub(run, text)
    pyplot.close("all")
    if refresh and fresh != text:
        page.write_text(fresh, "utf-8")
    return stale + [f"no example saves {name}" for name in pictures]


def check_docstrings(name, folder):
    """Run the examples of a public name and of its members. Returns the report of any failure."""
    from matplotlib import pyplot

    report, runner = [], doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE)
    with chdir(folder), redirect_stderr(io.StringIO()):
        for test in doctest.DocTestFinder().find(resolve_name(name), name, globs={}):
            runner.run(test, out=report.append)
    pyplot.close("all")
    return "".join(report) if runner.tries else "no example ran"
