"""From the spellings of a category's cells to its sorted levels, alike for files and frames."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any

from numpy.typing import NDArray

from pacbayes._data.columns import PADDING, ZEROS_DROPPED, ZEROS_KEPT, Column, recoded
from pacbayes._data.errors import listed, quoted

_FINAL_ZEROS = re.compile(r"^(-?[0-9]+)\.0+$")
_AMOUNT = r"[$€£]?\d[\d.,]*\s?[^\W\d]*"
_BAND = re.compile(rf"[<>≤≥]=?\s?{_AMOUNT}|{_AMOUNT}\+|(?P<closed>{_AMOUNT}\s?[-–]\s?{_AMOUNT})")
# One spelling for labels that only a program has changed.
_RESPELLINGS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        ("[ \u00a0\u1680\u2000-\u200a\u202f\u205f\u3000]+", " "),
        ("[‘’]", "'"),
        ("[“”]", '"'),
        (r"\x1b\[[0-9;]*m", ""),  # a terminal's colours
        ("(?i)^true$", "true"),
        ("(?i)^false$", "false"),
    )
]


def _are_tidy(spellings: Sequence[str]) -> bool:
    """A quick test that no label needs a change, since there may be millions."""
    text = "\0".join(["", *spellings, ""]).lower()
    signs = ("  ", "\0 ", " \0", "\0\0", ".0", "\0true\0", "\0false\0")
    is_plain = text.isascii() and text.replace("\0", "").isprintable()
    is_plain = is_plain and text.count("\0") == len(spellings) + 1
    return is_plain and not any(sign in text for sign in signs)


def _label(spelling: str, missing: Sequence[str]) -> str:
    if (label := spelling.strip(PADDING)) in missing:
        return ""
    label = unicodedata.normalize("NFC", label)
    for pattern, replacement in _RESPELLINGS:
        label = pattern.sub(replacement, label)
    return label


def _without_zeros(labels: Iterable[str]) -> list[str]:
    return [_FINAL_ZEROS.sub(r"\1", label) for label in labels]


def are_bands(labels: Iterable[str]) -> bool:
    """Whether they are ranges with an open end, such as <25, 25-29 and 30+, and so no numbers."""
    found = [_BAND.fullmatch(label.strip()) for label in labels if re.search(r"\d", label)]
    return all(found) and any(band and not band["closed"] for band in found)


def codes_alike(labels: Collection[str]) -> list[str]:
    """Find some labels that differ only in a final ".0"."""
    if ".0" not in "".join(labels):
        return []
    distinct = set(labels)
    shared = [short for short, count in Counter(_without_zeros(distinct)).items() if count > 1]
    return sorted(x for x in distinct if shared and _without_zeros([x]) == [min(shared)])


def to_levels(
    places: NDArray[Any],
    spellings: Sequence[str],
    column: Column,
    missing: Sequence[str] = (),
    *,
    are_floats: bool = False,
) -> tuple[NDArray[Any], Column, list[str]]:
    """Each cell's index among the levels (-1 if blank), the column with those levels, and notes.

    `places` are the cells' indices in `spellings`, or -1.
    """
    labels, notes = list(spellings), []
    if missing or not _are_tidy(labels):
        labels = [_label(spelling, missing) for spelling in labels]
        if column.final_zeros != ZEROS_KEPT or are_floats:
            short = _without_zeros(labels)
            if column.final_zeros != ZEROS_KEPT and short != labels:
                column = replace(column, final_zeros=ZEROS_DROPPED)
                if alike := codes_alike(labels):
                    merged = f"column {quoted(column.name)} has {listed(alike)} as one level"
                    notes.append(f"{merged}, since the earlier rows did not tell them apart")
            blanks = set(_without_zeros(missing))
            labels = ["" if label in blanks else label for label in short]
    levels = sorted(filter(None, dict.fromkeys(labels)))  # quick on the runs that are in order
    if levels != labels:
        codes = {level: code for code, level in enumerate(levels)}
        places = recoded(places, [codes.get(label, -1) for label in labels])
    return places, replace(column, levels=tuple(levels)), notes
