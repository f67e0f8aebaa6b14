"""One topic of a report, which the terminal and the page both show."""

import shutil
import textwrap
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from pacbayes._base.display import format_cell, printable, text_table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_WIDEST_PROSE = 100


class Figure(NamedTuple):
    """A plot, which is drawn only if a page is written. `bars` sets its height."""

    caption: str
    draw: Callable[["Axes"], object]
    bars: int


class Section(NamedTuple):
    title: str
    header: Sequence[str] = ()
    rows: Sequence[Sequence[object]] = ()
    notes: Sequence[str] = ()
    figure: Figure | None = None
    lead: str = ""  # the finding in a sentence, before the table


def counted(count: float, noun: str) -> str:
    return f"{format_cell(count)} {noun}{'' if count == 1 else 's'}"


def as_text(sections: Iterable[Section]) -> str:
    return "\n\n".join(map(_section_text, sections))


def _section_text(section: Section) -> str:
    body = [_wrap(section.lead)] if section.lead else []
    if section.rows:
        body.append(text_table(section.header, section.rows))
    body += map(_wrap, section.notes)
    return "\n".join([printable(section.title), textwrap.indent("\n".join(body), "  ")]).rstrip()


def _wrap(sentence: str) -> str:
    width = max(40, min(shutil.get_terminal_size((_WIDEST_PROSE, 0)).columns, _WIDEST_PROSE)) - 2
    return textwrap.fill(printable(sentence), width, break_long_words=False, break_on_hyphens=False)
