"""What a user may give as contrasts. Text is matched against a pattern, and never run."""

import difflib
import math
import numbers
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np

from pacbayes._base.arrays import as_floats, frame_values
from pacbayes._data.errors import listed, quoted

# A multiplier for each name or, where a vector gave them, for each position.
Multipliers = dict[str | int, float]

_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
_TERM = re.compile(
    rf"""
    \s* (?P<sign>[+-]?) \s*
    (?: (?P<times>{_NUMBER}) \s* (?:/ \s* (?P<over>{_NUMBER}) \s*)? \* \s* )?
    (?: `(?P<quoted>[^`]+)` | (?P<bare>[^`\s].*?) )
    (?= \s+[+-]\s | \s*\Z )
    """,
    re.VERBOSE | re.DOTALL,
)
_MOST_TERMS_IN_A_LABEL = 6
_LONGEST_TEXT = 10_000


def read_contrasts(
    given: Any, names: Sequence[str], widths: Collection[int], is_known: Callable[[str], bool]
) -> list[tuple[str, Multipliers]]:
    """Each contrast with its label. A vector has one of the `widths`, in the order of `names`."""
    if hasattr(given, "columns") and (frame := frame_values(given)):
        given = [_series(frame[0], row) for row in zip(*frame[1], strict=True)]
    elif hasattr(given, "index") and hasattr(given, "to_numpy"):  # a pandas Series
        given = _series(list(given.index), given.to_numpy())
    labelled: list[tuple[Any, Any]] = [(None, given)]
    if isinstance(given, Mapping):
        if not any(map(_is_number, given.values())):
            labelled = list(given.items())
    elif isinstance(given, list | tuple | np.ndarray) and not any(map(_is_number, given)):
        labelled = [(None, each) for each in given]
    if not labelled:
        raise ValueError("there is no contrast: name a coefficient")
    found = []
    for number, (label, each) in enumerate(labelled, 1):
        multipliers = _multipliers(each, names, widths, is_known)
        if not all(map(math.isfinite, multipliers.values())):
            raise ValueError("a contrast's multipliers must be finite")
        if label is None:
            label = each.strip() if isinstance(each, str) else _label(multipliers, names, number)
        found.append((str(label), multipliers))
    return found


def unknown_name(name: str, names: Sequence[str]) -> ValueError:
    """The error that says which of `names` may have been meant."""
    column, equals, _ = name.partition("=")
    if levels := [each for each in names if each.startswith(f"{column.strip()}=")]:
        near = difflib.get_close_matches(name, levels, 12, 0) if equals else levels
        advice = f"Name {'one of its levels' if not equals else 'a level, such as'}: {listed(near)}"
    else:
        advice = f"The nearest are {listed(difflib.get_close_matches(name, names, 5, 0))}"
    if re.search(r"\S[+-]|[+-]\S|[*/()]", name):
        advice += ". A sum is written as in 'a - 1/2 * b - 1/2 * c', with spaces around + and -"
    return ValueError(f"the model has no coefficient {quoted(name)}. {advice}")


def _is_number(value: object) -> bool:
    return isinstance(value, numbers.Real | np.bool_)


def _series(labels: Sequence[Any], values: Sequence[Any]) -> Any:
    """By name if it has names, and otherwise by position."""
    if not all(isinstance(label, str) for label in labels):
        return list(values)
    if len(set(labels)) < len(labels):
        raise ValueError("a contrast names a coefficient twice")
    return dict(zip(labels, values, strict=True))


def _multipliers(
    given: Any, names: Sequence[str], widths: Collection[int], is_known: Callable[[str], bool]
) -> Multipliers:
    if isinstance(given, str):
        return {given: 1.0} if is_known(given) else _parsed(given)
    if isinstance(given, Mapping):
        if not given or not all(isinstance(k, str) and _is_number(v) for k, v in given.items()):
            raise ValueError(f"a contrast maps coefficients' names to numbers; got {quoted(given)}")
        return {name: float(value) for name, value in given.items()}
    vector = as_floats(given, "a contrast")
    if vector.ndim != 1 or len(vector) not in widths:
        raise ValueError(
            f"a contrast needs {' or '.join(map(str, sorted(widths)))} numbers, for "
            f"{listed(names)} in that order; got shape {vector.shape}"
        )
    return {int(j): float(vector[j]) for j in np.flatnonzero(vector)}


def _parsed(text: str) -> Multipliers:
    if len(text) > _LONGEST_TEXT:
        raise ValueError(f"a contrast's text takes {_LONGEST_TEXT:,} characters: use a dictionary")
    found: Multipliers = {}
    position = 0
    while position < len(text.rstrip()) or not found:
        term = _TERM.match(text, position)
        if term is None or float(term["over"] or 1) == 0:
            raise ValueError(
                f"the contrast {quoted(text)} is not a sum such as 'a - 1/2 * b - 1/2 * c'. "
                "A name that holds ' + ' or ' - ' goes between backticks"
            )
        name, size = term["quoted"] or term["bare"], float(term["sign"] + (term["times"] or "1"))
        found[name] = found.get(name, 0.0) + size / float(term["over"] or 1)
        position = term.end()
    return found


def _label(multipliers: Multipliers, names: Sequence[str], number: int) -> str:
    if not 0 < len(multipliers) <= _MOST_TERMS_IN_A_LABEL:
        return f"contrast {number}"
    text = ""
    for key, size in multipliers.items():
        text += f" {'-' if size < 0 else '+'} " + f"{abs(size):.6g} * " * (abs(size) != 1)
        text += key if isinstance(key, str) else names[key]
    return "-" * text.startswith(" -") + text[3:]
