"""Dates, as days since 1970-01-01 UTC, and clock times, as hours."""

from __future__ import annotations

import numpy as np
import polars as pl

from pacbayes._data.errors import CellError, quoted
from pacbayes._files.numbers import Floats, refuse_unread

MICROSECONDS_A_DAY = 86_400e6
SERIAL = "serial"
OWN_FORM = "own form"  # each cell shows its order, as 2024-01-31 and 31 Jan 2024 do
SERIAL_RANGE = (20_000, 73_051)  # 1954 to 2099, as spreadsheets count days
_RECENT_SERIALS = (32_874, 51_136)  # 1990 to 2039
_SERIAL_EPOCH = 25_569
_MORNING = 6  # times with seconds that all come before this hour are taken for durations

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = (
    "(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_CLOCK = (
    r"(?P<hour>[0-9]{1,4}):(?P<minute>[0-5][0-9])(?::(?P<second>[0-5][0-9](?:[.,][0-9]+)?))?"
    r"\s?(?P<half>am|pm)?"
)
_ZONE = (
    r"\s?(?:z|utc|gmt)?(?:(?P<east>[-+])(?P<zone_hour>[01][0-9]):?(?P<zone_minute>[0-5][0-9])?)?"
)
DATE = (
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(?P<a>[0-9]{{4}}|[0-9]{{1,2}}|{_MONTH})(?:st|nd|rd|th)?(?P<mark>[-/. ]) ?"
    rf"(?P<b>[0-9]{{1,2}}|{_MONTH})(?:st|nd|rd|th)?(?:[-/. ]|[,.] )(?P<c>[0-9]{{4}}|[0-9]{{1,2}})"
    rf"(?:(?:t|,? +){_CLOCK}{_ZONE})?"
)
_REWRITES = (
    (r"^((?:19|20)[0-9]{2})([01][0-9])([0-3][0-9])$", "${1}-${2}-${3}"),
    (r"^([12][0-9]{3})[-/]([01][0-9])$", "${1}-${2}-01"),
    (r"^([01]?[0-9])/([12][0-9]{3})$", "${2}-${1}-01"),
    (rf"^({_MONTH})[- ]([0-9]{{4}})$", "1 ${1} ${2}"),
    (r"^([0-9]{4})年([0-9]{1,2})月([0-9]{1,2})日", "${1}-${2}-${3}"),
)
_ISO_FORMATS = {10: "%Y-%m-%d", 19: "%Y-%m-%d %H:%M:%S"}


def _parts(cells: pl.Series) -> pl.DataFrame:
    text = cells.str.to_lowercase()
    for pattern, replacement in _REWRITES:
        text = text.str.replace(pattern, replacement)
    return text.str.extract_groups(f"^{DATE}$").struct.unnest()


def _number(name: str) -> pl.Expr:
    return pl.col(name).str.replace(",", ".").cast(pl.Float64).fill_null(0.0)


def _seconds_of_clock() -> pl.Expr:
    hour, half = _number("hour"), pl.col("half")
    on_24_hours = (
        pl.when(half.is_null())
        .then(hour)
        .when(hour.is_between(1, 12))
        .then(hour % 12 + 12 * (half == "pm"))
    )
    return 3600 * on_24_hours + 60 * _number("minute") + _number("second")


def _days(parts: pl.DataFrame, order: str) -> Floats:
    """Read the parts, using `order` where a cell's own form leaves it open. Invalid is NaN."""
    months = {name: number for number, name in enumerate(_MONTHS, 1)}
    columns = {}
    for name in "abc":
        part = pl.col(name)
        month = part.str.head(3).replace_strict(months, default=None, return_dtype=pl.Int64)
        columns[name] = pl.coalesce(part.cast(pl.Int64, strict=False), month).fill_null(0)
        columns[f"{name}_size"] = part.str.len_bytes().fill_null(0)
        columns[f"{name}_named"] = month.is_not_null()
    offset = 3600 * _number("zone_hour") + 60 * _number("zone_minute")
    clock = pl.when(_number("hour") <= 24).then(_seconds_of_clock())
    seconds = clock - pl.when(pl.col("east") == "-").then(-offset).otherwise(offset)
    frame = parts.select(**columns, seconds=seconds, mark=pl.col("mark").fill_null(""))
    p = {series.name: series.to_numpy() for series in frame.drop("mark")}

    open_form = ~p["a_named"] & ~p["b_named"] & (p["a_size"] < 4)
    year_first = (p["a_size"] == 4) & ~p["a_named"]
    year_first |= open_form & (p["c_size"] < 4) & (order == "ymd")
    month_first = p["a_named"] | (open_form & (order == "mdy"))
    year = np.where(year_first, p["a"], p["c"])
    year_size = np.where(year_first, p["a_size"], p["c_size"])
    year += np.where(year_size == 2, np.where(year < 69, 2000, 1900), 0)
    month_number = np.where(month_first, p["a"], p["b"])
    day = np.where(year_first, p["c"], np.where(month_first, p["b"], p["a"]))
    start = ((year - 1970) * 12 + month_number - 1).astype("datetime64[M]")
    ends = start, start + np.timedelta64(1, "M")
    first_day, next_first_day = (m.astype("datetime64[D]").astype(int) for m in ends)

    valid = (year_size >= 2) & (month_number >= 1) & (month_number <= 12) & (day >= 1)
    valid &= (first_day + day <= next_first_day) & ~(p["a_named"] & p["b_named"])
    # Neither "12 10 20" nor the version number "1.2.10" is a date.
    valid &= (frame["mark"] != " ").to_numpy() | p["a_named"] | p["b_named"]
    unpadded = open_form & (year_size == 2) & (p["a_size"] + p["b_size"] < 4)
    valid &= ~((frame["mark"] == ".").to_numpy() & unpadded)
    microseconds = (first_day + day - 1) * MICROSECONDS_A_DAY + np.round(p["seconds"] * 1e6)
    return np.where(valid, microseconds / MICROSECONDS_A_DAY, np.nan)


def _orders(parts: pl.DataFrame) -> list[str]:
    """List the orders that the cells could be in. A short year comes first only with dashes."""
    if not parts["a"].str.contains("^[0-9]{1,2}$").any():
        return ["dmy"]
    return ["dmy", "mdy", "ymd"] if (parts["mark"] == "-").any() else ["dmy", "mdy"]


def are_dates(cells: pl.Series) -> pl.Series:
    """Mark the cells that are dates in some order of day and month."""
    if not np.isnan(_iso_days(cells)).any():
        return cells.is_not_null()
    parts = _parts(cells)
    if parts["a"].null_count() == len(cells):
        return parts["a"].is_not_null()
    return pl.Series(np.any([~np.isnan(_days(parts, order)) for order in _orders(parts)], axis=0))


def evident_order(cells: pl.Series) -> str:
    """Return the order that fits most cells, or "" if two fit that give different dates."""
    parts = _parts(cells)
    if parts["a"].null_count() == len(cells):
        return ""
    orders = _orders(parts)
    readings = {order: _days(parts, order) for order in orders}
    valid = {order: np.count_nonzero(~np.isnan(days)) for order, days in readings.items()}
    best = [order for order in orders if valid[order] == max(valid.values())]
    marks = parts["mark"].filter(parts["a"].str.contains("^[0-9]{1,2}$") & (parts["mark"] != " "))
    if len(best) == 1 or marks.unique().to_list() == ["."]:  # with dots, the day comes first
        return best[0]
    return ""


def fit_order(cells: pl.Series, order: str) -> bool:
    """Tell whether all cells are dates in an order."""
    return not np.isnan(_days(_parts(cells), order)).any()


def are_serials(cells: pl.Series) -> bool:
    """Tell whether all cells could be a spreadsheet's day numbers."""
    values = cells.str.replace(",", ".").cast(pl.Float64, strict=False).drop_nulls()
    return not values.is_empty() and values.is_between(*SERIAL_RANGE).all()


def resemble_serials(cells: pl.Series) -> bool:
    """Tell whether the values alone suggest day numbers: whole, and all within recent years."""
    if len(cells[0]) != len("45306"):
        return False
    values = cells.cast(pl.Int64, strict=False).fill_null(0)
    return values.is_between(*_RECENT_SERIALS).all() and not (values % 10 == 0).all()


def to_days(cells: pl.Series, order: str) -> Floats:
    """Convert trimmed text. With no `order`, the cells must settle it or not depend on it."""
    if order == SERIAL:
        serials = cells.str.replace(",", ".").cast(pl.Float64, strict=False)
        refuse_unread(cells, serials.is_null(), "is not a day number, as the others are")
        return (serials - _SERIAL_EPOCH).to_numpy()
    days = _iso_days(cells)
    rows = np.flatnonzero(np.isnan(days) & cells.is_not_null().to_numpy())
    if len(rows):
        rest = cells.gather(rows)
        distinct = rest.unique(maintain_order=True)
        try:
            settled = order if order not in ("", OWN_FORM) else evident_order(distinct)
            converted = _distinct_days(distinct, settled)
        except CellError as error:
            row = (cells == distinct[error.row]).arg_true()[0]
            raise CellError(row, error.reason) from None
        days[rows] = converted[rest.cast(pl.Enum(distinct)).to_physical().to_numpy()]
    return days


def _distinct_days(cells: pl.Series, order: str) -> Floats:
    parts = _parts(cells)
    days = _days(parts, order or "dmy")
    if not order:
        for other in (_days(parts, name) for name in _orders(parts)[1:]):
            if (differs := (other != days) & ~np.isnan(other)).any():
                row = int(differs.argmax())
                raise CellError(
                    row,
                    f"the order of day, month and year in {quoted(cells[row])} is not evident. "
                    "Give it with `date_order`: dmy, mdy or ymd",
                )
    open_form = parts["a"].str.contains("^[0-9]{1,2}$").any()
    reason = f"is not a date in the order {order}" if order and open_form else "is not a date"
    refuse_unread(cells, pl.Series(np.isnan(days)), reason)
    return days


def _iso_days(cells: pl.Series) -> Floats:
    """Take polars' fast route for the two commonest forms."""
    size = cells.str.len_bytes().max()
    if not isinstance(size, int) or size not in _ISO_FORMATS:
        return np.full(len(cells), np.nan)
    text = cells.str.replace("T", " ", literal=True)
    stamps = text.str.to_datetime(_ISO_FORMATS[size], time_unit="us", strict=False, cache=False)
    days = stamps.to_physical().cast(pl.Float64).to_numpy() / MICROSECONDS_A_DAY
    is_iso = cells.str.contains("^[0-9]{4}-").fill_null(value=False).to_numpy()
    return np.where(is_iso, days, np.nan)


def has_seconds(cells: pl.Series) -> pl.Series:
    """Mark the times that have three parts."""
    return cells.str.count_matches(":", literal=True) == 2


def are_times_of_day(cells: pl.Series) -> bool:
    """Tell whether cells such as 12:30 are times of day, and not minutes and seconds."""
    if cells.str.contains("(?i)[0-9] ?[ap]m$").any():
        return True
    hours = clock_hours(cells)
    long = hours.filter(has_seconds(cells)).drop_nulls()
    return bool((hours <= 24).all() and (long.is_empty() or (long >= _MORNING).any()))


def clock_hours(cells: pl.Series) -> pl.Series:
    """Read times of day and durations such as 9:30 or 41:15:00; null where it is neither."""
    parts = cells.str.to_lowercase().str.extract_groups(f"^{_CLOCK}$").struct.unnest()
    hours = pl.when(pl.col("hour").is_not_null()).then(_seconds_of_clock() / 3600)
    return parts.select(hours).to_series()
