"""The command line's words for the options and the places that the library's messages name."""

import functools

from pacbayes._base.errors import LocatedError, NoFeaturesError, as_flag, respelled
from pacbayes._cli.parser import every_flag

# The keywords, and the settings, whose flag has another name.
_FLAGS = {
    "n_best": "--top",
    "n_scans": "--scans",
    "n_threads": "--threads",
    "random_state": "--seed",
    "loss=tolerance": "--tolerance",
    "loss=squared_error": "--target-range",
}
_ARRAYS = {"y": "the target", "sample_weight": "the weights"}


def _flag(keyword: str, value: str | None) -> str | None:
    if setting := _FLAGS.get(f"{keyword}={value}"):
        return setting
    flag = _FLAGS.get(keyword) or as_flag(keyword)
    if flag not in every_flag():
        return None
    return f"{flag} {value}" if value else flag


with_flags = functools.partial(respelled, spell=_flag)


def explain(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "out of memory"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, NoFeaturesError):
        return "the table has no column to predict from, only the target"
    return with_flags(error.placed(_place) if isinstance(error, LocatedError) else str(error))


def _place(array: str, row: int | None, columns: list[int | str]) -> tuple[str, list[int | str]]:
    """Rows count from 1 here, and the position of an encoded column would mean nothing."""
    place = _ARRAYS.get(array, "the table")
    if row is not None:
        place += f", row {row + 1:,} of those in use"
    return place, [column for column in columns if isinstance(column, str)]
