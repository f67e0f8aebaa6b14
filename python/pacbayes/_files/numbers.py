"""Numbers as people write them: decimal commas, thousands marks, accountants' signs and units."""

from __future__ import annotations

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pacbayes._data.columns import MISSING
from pacbayes._data.errors import CellError, quoted

Floats = NDArray[np.float64]

_IS_MISSING = pl.first().str.to_lowercase().is_in(sorted(MISSING)).fill_null(value=True)

_LOOKALIKES = {
    **dict(zip("０１２３４５６７８９．，＋－％", "0123456789.,+-%", strict=True)),
    **dict.fromkeys("−–‐‑", "-"),
    **dict.fromkeys("\u00a0\u2009\u202f", " "),
    "’": "'",
}
_CURRENCY = r"(?:[A-Z]{1,2}\$|\p{Sc}|USD|EUR|GBP|CHF|JPY|CAD|AUD)"
_ATTACHED_UNIT = r"(?:%|‰|°[CF]?|℃|[kmµ]?g|[kcm]?m[2²³]?|m?s|min|h|lbs?|[kKMGT]B|kWh?|m?l)"
# Only a currency shows that a suffix multiplies: 4K is also a screen, and 2B a pencil.
_POWERS = {
    "k": "e3",
    "K": "e3",
    "M": "e6",
    "MM": "e6",
    "mn": "e6",
    "B": "e9",
    "bn": "e9",
    "T": "e12",
}
_PARTS = (
    rf"^(?P<sign>[-+])? ?(?P<before>{_CURRENCY})? ?(?P<late_sign>-)?"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?\.?)(?P<exponent>[eE][-+]?[0-9]+|D[-+][0-9]+)?"
    rf"(?P<power>{'|'.join(_POWERS)})??"
    rf"(?: ?(?P<after>{_CURRENCY}|{_ATTACHED_UNIT})| (?P<word>[\p{{L}}°][\p{{L}}/²³23.]{{0,11}}))?$"
)
_GROUPED = {
    ".": r"^([0-9]*|[1-9][0-9]{0,2}([, '][0-9]{3})+|[1-9][0-9]?(,[0-9]{2})+,[0-9]{3})(\.[0-9]*)?$",
    ",": r"^([0-9]*|[1-9][0-9]{0,2}([. '][0-9]{3})+)(,[0-9]*)?$",
}
_REMEDY = "Correct it, list it under `missing`, or read the column as text with `categorical`"
MARK_NAMES = {".": "decimal points", ",": "decimal commas"}


def parts(cells: pl.Series) -> pl.DataFrame:
    """Split cells into `negative`, `digits`, `exponent` and `unit`. Other text has no digits."""
    text = (
        cells.str.replace_many(_LOOKALIKES)
        .str.replace(r"""^(?:'|="(.*)"$)""", "${1}")  # how spreadsheets keep digits as text
        .str.replace(r"^(\p{Sc} ?)?\((.+)\)$", "-${1}${2}")
        .str.replace(r"^([^-]+)-$", "-${1}")
    )
    two_signs = pl.col("sign").is_not_null() & pl.col("late_sign").is_not_null()
    digits = pl.col("digits")
    is_number = digits.str.contains(_GROUPED["."]) | digits.str.contains(_GROUPED[","])
    unit = pl.concat_str("before", "after", "word", ignore_nulls=True)
    is_money = unit.str.contains(f"^{_CURRENCY}$") & pl.col("exponent").is_null()
    is_number &= pl.col("power").is_null() | is_money
    exponent = pl.col("exponent").str.replace("D", "e")
    return (
        text.str.extract_groups(_PARTS)
        .struct.unnest()
        .select(
            negative=pl.coalesce("late_sign", "sign", pl.lit("+")) == "-",
            digits=pl.when(is_number & ~two_signs).then(digits),
            exponent=pl.coalesce(exponent, pl.col("power").replace(_POWERS), pl.lit("")),
            unit=unit,
        )
    )


def evident_mark(cells: pl.Series) -> str:
    """Return the decimal mark that most cells prove, or "" if none proves one."""
    digits = cells.str.extract(r"([0-9]*[.,][0-9.,]*[0-9])").drop_nulls()
    point, comma = digits.str.contains(_GROUPED["."]), digits.str.contains(_GROUPED[","])
    points, commas = (point & ~comma).sum(), (comma & ~point).sum()
    return "" if not points and not commas else "." if points >= commas else ","


def settle_mark(cells: pl.Series, *, doubt_points: bool) -> str:
    """Choose the decimal mark from these cells alone. Raise CellError if one could be either."""
    if mark := evident_mark(cells):
        return mark
    doubtful = cells.str.contains(r"(^|[^0-9.,])[1-9][0-9]{0,2},[0-9]{3}($|[^0-9.,])")
    # No way of printing fractions gives both 987 and 12.500, but thousands points do.
    if doubt_points or (
        cells.str.contains(r"^-?[0-9]{3}$").any() and cells.str.contains(r"\.[0-9]{2}0$").any()
    ):
        doubtful |= cells.str.contains(r"(^|[^0-9.,])[1-9][0-9]{0,2}\.[0-9]{3}($|[^0-9.,])")
    if doubtful.any():
        row = doubtful.arg_true()[0]
        raise CellError(
            row,
            f"{quoted(cells[row])} could have a decimal mark or a thousands mark. "
            "Give the decimal mark, '.' or ',', with `decimal`",
        )
    return "."


def is_missing(cells: pl.Series) -> pl.Series:
    """Mark the cells that stand for a missing number or date."""
    return cells.to_frame().select(_IS_MISSING).to_series()


def to_numbers(cells: pl.Series, mark: str, unit: str) -> Floats:
    """Convert trimmed text. Missing cells become NaN; any other text is an error."""
    plain = cells
    if mark == ",":
        plain = cells.str.replace_all(".", "!", literal=True).str.replace(",", ".", literal=True)
    cast = plain.cast(pl.Float64, strict=False)
    values = cast.to_numpy(writable=True)
    # A bare 0.12 among percentages may be 12%.
    rows = (cells.is_not_null() & (cast.is_null() | (unit == "%"))).arg_true()
    rows = rows.filter(~is_missing(cells.gather(rows)))
    if rows.is_empty():
        return values
    found = parts(cells.gather(rows))
    fits = found["digits"].str.contains(_GROUPED[mark])
    same_unit = found["unit"].is_in([unit] if unit == "%" else [unit, ""])
    if (bad := ~(fits & same_unit).fill_null(value=False)).any():
        index = bad.arg_true()[0]
        reason = _objection(found.row(index, named=True), mark, unit)
        raise CellError(
            rows[index],
            f"{quoted(cells[rows[index]])} {reason}",
            is_text=found["digits"][index] is None,
        )
    digits = found["digits"].str.replace_all(f"[^0-9{mark}]", "").str.replace(",", ".")
    sizes = (digits + found["exponent"]).cast(pl.Float64).to_numpy()
    values[rows.to_numpy()] = np.where(found["negative"].to_numpy(), -sizes, sizes)
    return values


def _objection(found: dict[str, str | None], mark: str, unit: str) -> str:
    if found["digits"] is None:
        return f"is not a number. {_REMEDY}"
    if found["unit"] not in (unit, "") or (unit == "%" and not found["unit"]):
        expected = f"are in {quoted(unit)}" if unit else "have no unit"
        return (
            f"is not like the column's other numbers, which {expected}. "
            "Correct it, or read the column as text with `categorical`"
        )
    return f"does not fit a column with {MARK_NAMES[mark]}. Correct it, or give `decimal`"


def to_booleans(cells: pl.Series) -> Floats:
    """Convert true and false, in any letter case, or 1 and 0."""
    truth = {"true": 1.0, "false": 0.0, "1": 1.0, "0": 0.0, "1.0": 1.0, "0.0": 0.0}
    values = cells.str.to_lowercase().replace_strict(truth, default=None, return_dtype=pl.Float64)
    refuse_unread(cells, values.is_null(), "is not true or false")
    return values.to_numpy()


def refuse_unread(cells: pl.Series, unread: pl.Series, reason: str) -> None:
    """Raise for the first cell that was not converted and does not stand for a missing value."""
    if not unread.any():
        return
    rows = unread.arg_true()
    rows = rows.filter(~is_missing(cells.gather(rows)))
    if not rows.is_empty():
        raise CellError(
            rows[0],
            f"{quoted(cells[rows[0]])} {reason}. {_REMEDY}",
            is_text=not any(character.isdigit() for character in cells[rows[0]]),
        )
