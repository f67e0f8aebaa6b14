"""Tables for terminals, notebooks and reports. Whatever text goes in comes out as text."""

import html
import numbers
import unicodedata
from collections.abc import Iterable, Sequence

# Controls move the cursor or start escape sequences; surrogates cannot be encoded.
_UNPRINTABLE_CATEGORIES = frozenset({"Cc", "Cs", "Zl", "Zp"})
# XML forbids these as well as the controls, so they would break an SVG drawing.
_NOT_IN_XML = "\ufffe\uffff"
# These would reverse the digits of the numbers that follow on the line.
_DIRECTION_CONTROLS = frozenset({"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"})
# Notebooks typeset $...$ in HTML output, except under these classes (MathJax 2 and 3).
_NO_MATHEMATICS = "tex2jax_ignore mathjax_ignore"


def printable(text: str) -> str:
    """Spell out the characters that a terminal obeys or XML forbids, as Python does: ``\\x1b``."""
    if text.isprintable():
        return text
    return "".join(
        ascii(character)[1:-1]
        if unicodedata.category(character) in _UNPRINTABLE_CATEGORIES
        or unicodedata.bidirectional(character) in _DIRECTION_CONTROLS
        or character in _NOT_IN_XML
        else character
        for character in text
    )


def format_cell(value: object) -> str:
    """One line for one value: counts in full, other numbers to six digits, None as a blank."""
    if value is None:
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, numbers.Integral):
        return f"{int(value):,}"
    if isinstance(value, numbers.Real):
        return f"{float(value) + 0.0:.6g}"  # adding zero turns -0 into 0
    return printable(str(value))


def percent(share: float, decimals: int = 1) -> str:
    """With more decimals where these would make it look like none or all."""
    while decimals < 6 and 0 < min(share, 1 - share) < 10 ** -(decimals + 2):
        decimals += 1
    return f"{share:.{decimals}%}"


def rough(value: float) -> str:
    """Three digits, or the whole number if that is short."""
    return f"{value:,.0f}" if 100 <= abs(value) < 1e12 else f"{value:.3g}"


def counted(count: float, noun: str) -> str:
    return f"{format_cell(count)} {noun}{'' if count == 1 else 's'}"


def text_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Align rows under a header, which may be empty. Columns of numbers align right."""
    body = [list(row) for row in rows]
    right = _numeric_columns(header, body)
    lines = [[format_cell(value) for value in row] for row in ([header] if header else []) + body]
    widths = [max(map(_width, column)) for column in zip(*lines, strict=True)]
    if header:
        lines.insert(1, ["-" * width for width in widths])
    return "\n".join("  ".join(map(_pad, line, widths, right)).rstrip() for line in lines)


def html_table(
    title: str,
    header: Sequence[str],
    rows: Iterable[Sequence[object]],
    notes: Iterable[str] = (),
    lead: str = "",
    code: str = "",
) -> str:
    """A titled table with sentences under it, as an HTML fragment that needs no style sheet."""
    body = [list(row) for row in rows]
    right = _numeric_columns(header, body)
    parts = [f'<div class="pacbayes {_NO_MATHEMATICS}">']
    if title:
        parts.append(f"<p><strong>{escape(title)}</strong></p>")
    if lead:
        parts.append(f"<p>{escape(lead)}</p>")
    if body:
        parts.append("<table>")
        if header:
            parts.append(f"<thead>{_html_row('th', header, right)}</thead>")
        parts += ["<tbody>", *(_html_row("td", row, right) for row in body), "</tbody></table>"]
    parts += [f"<p>{escape(note)}</p>" for note in notes]
    if code:
        parts.append(f'<pre style="white-space:pre-wrap">{escape(code)}</pre>')
    return "\n".join([*parts, "</div>"])


def escape(value: object) -> str:
    """A value as HTML text, fit for an element or a quoted attribute."""
    return html.escape(format_cell(value))


def _html_row(tag: str, row: Sequence[object], right: Sequence[bool]) -> str:
    cells = (
        f'<{tag} style="text-align:{"right" if to_right else "left"}">{escape(value)}</{tag}>'
        for value, to_right in zip(row, right, strict=True)
    )
    return f"<tr>{''.join(cells)}</tr>"


def _numeric_columns(header: Sequence[str], body: Sequence[Sequence[object]]) -> list[bool]:
    if not body:
        return [False] * len(header)
    return [
        any(isinstance(value, numbers.Real) and not isinstance(value, bool) for value in column)
        for column in zip(*body, strict=True)
    ]


def _width(text: str) -> int:
    """Terminal cells: two for an East Asian character, none for an accent."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _pad(text: str, width: int, to_right: bool) -> str:
    padding = " " * (width - _width(text))
    return padding + text if to_right else text + padding
