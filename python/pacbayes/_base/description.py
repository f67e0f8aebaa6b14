"""What a result says about itself, and that as text or as a notebook's HTML."""

import shutil
import textwrap
from collections.abc import Callable, Mapping, Sequence
from pkgutil import resolve_name
from typing import Any, NamedTuple

from pacbayes._base.display import html_table, printable, text_table

_WIDEST_PROSE = 100


class Figure(NamedTuple):
    """A plot, which a page draws by calling `plot` with `arguments` and `ax`."""

    caption: str
    plot: str  # "module.function" under pacbayes.plot
    arguments: Mapping[str, Any]
    bars: int  # the height, as a number of bars
    in_notebooks: bool = False  # whether it says enough to be worth the wait there too
    alternative: str = ""  # for those who cannot see it, if it has no caption


class Section(NamedTuple):
    """A titled table with sentences. Its cells are numbers, text or None."""

    title: str
    header: Sequence[str] = ()
    rows: Sequence[Sequence[object]] = ()
    notes: Sequence[str] = ()
    figure: Figure | None = None
    lead: str = ""  # the finding in a sentence, before the table
    advice: Sequence[str] = ()  # notes that name options, which a front end may respell
    code: str = ""  # a line to copy, after the notes, which is therefore never broken
    panels: Sequence[Figure] = ()  # small plots, which stand side by side where there is room
    is_warning: bool = False

    @property
    def sentences(self) -> list[str]:
        return [*self.notes, *self.advice]


class Description(NamedTuple):
    """All that the terminal, a notebook, a page and JSON show of a result."""

    title: str
    sections: Sequence[Section] = ()
    values: Callable[[], dict[str, Any]] = dict  # gives the JSON
    data: Section = Section("Data")  # the rows that were used
    verdict: Section | None = None  # a certificate, whose lead is its statement
    opening: Sequence[Section] = ()  # what a reader asks first, which precedes `sections`

    def as_text(self) -> str:
        return "\n\n".join(map(_section_text, self._in_order()))

    def as_html(self) -> str:
        """A fragment for a notebook, which needs no style sheet."""
        parts = []
        for each in self._in_order():
            table = each.title, each.header, each.rows
            parts.append(html_table(*table, each.sentences, each.lead, each.code))
            if each.figure and each.figure.in_notebooks:
                # By name, as the plot itself is: Matplotlib loads only when it is needed.
                parts.append(resolve_name("pacbayes._report.page.figure_html")(each.figure))
        return "\n".join(parts)

    def _in_order(self) -> list[Section]:
        """A certificate's statement is its heading, and so the first line."""
        verdict = self.verdict
        first = [verdict._replace(title=verdict.lead, lead="")] if verdict else []
        heading = [self.data._replace(title=self.title)] if self.title else []
        return [*first, *heading, *self.opening, *self.sections]


class Described:
    """A result that prints itself, and shows itself in a notebook, from its `_description`."""

    def _description(self) -> Description:
        raise NotImplementedError

    def __str__(self) -> str:
        return self._description().as_text()

    def _repr_html_(self) -> str:
        return self._description().as_html()


def _section_text(section: Section) -> str:
    body = [_wrap(section.lead)] if section.lead else []
    if section.rows:
        body.append(text_table(section.header, section.rows))
    body += map(_wrap, section.sentences)
    if section.code:
        body.append(f"  {printable(section.code)}")
    return "\n".join([printable(section.title), textwrap.indent("\n".join(body), "  ")]).rstrip()


def _wrap(sentence: str) -> str:
    width = max(40, min(shutil.get_terminal_size((_WIDEST_PROSE, 0)).columns, _WIDEST_PROSE)) - 2
    return textwrap.fill(printable(sentence), width, break_long_words=False, break_on_hyphens=False)
