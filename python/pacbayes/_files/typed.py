"""Arrow's rarer types: as types that the reader knows, and as text."""

from __future__ import annotations

import functools
import json
import zoneinfo

import numpy as np
import polars as pl

_CONTROL = r"[\x00-\x08\x0b\x0c\x0e-\x1f]"
_UUID = r"^(.{8})(.{4})(.{4})(.{4})(.{12})$"
_WEEKDAYS = ("THU", "FRI", "SAT", "SUN", "MON", "TUE", "WED")  # from 1970-01-01
# NumPy's unit for each frequency of a period, as pandas spells it now and did before 2.2.
_PERIOD_UNITS = {
    **{unit: unit for unit in ("Y", "M", "D", "h", "s", "ms", "us", "ns")},
    **{"min": "m", "A": "Y", "H": "h", "T": "m", "S": "s", "L": "ms", "U": "us", "N": "ns"},
}


def plain(cells: pl.Series) -> pl.Series:
    """Unwrap extension types, decode bytes that are text, and replace unknown time zones."""
    dtype = cells.dtype
    if isinstance(dtype, pl.BaseExtension):
        if dtype.ext_name() == "pandas.period":
            return _periods(cells.ext.storage(), json.loads(dtype.ext_metadata() or "")["freq"])
        return plain(cells.ext.storage())
    if isinstance(dtype, pl.Datetime) and dtype.time_zone:
        # Polars cannot print the time in a zone that it does not know, such as +05:30.
        return cells if dtype.time_zone in _known_zones() else cells.dt.convert_time_zone("UTC")
    if dtype == pl.Binary:
        try:
            text = cells.cast(pl.String)
        except pl.exceptions.PolarsError:
            return cells
        return cells if text.str.contains(_CONTROL).any() else text
    return cells


@functools.cache
def _known_zones() -> set[str]:
    return zoneinfo.available_timezones()


def _periods(ordinals: pl.Series, frequency: str) -> pl.Series:
    """Spell periods as pandas does, so that a file agrees with its frame and with its CSV."""
    base, _, anchor = frequency.lstrip("0123456789").partition("-")
    counts = ordinals.fill_null(0).to_numpy()
    if base == "Q":
        text = (ordinals // 4 + 1970).cast(pl.String) + "Q" + (ordinals % 4 + 1).cast(pl.String)
    elif base == "W":
        end = 7 * ordinals - 10 + (_WEEKDAYS.index(anchor) - 3) % 7 + 6
        text = (end - 6).cast(pl.Date).cast(pl.String) + "/" + end.cast(pl.Date).cast(pl.String)
    elif base == "B":
        text = pl.Series(np.busday_offset(np.datetime64("1970-01-01"), counts)).cast(pl.String)
    else:
        starts = counts.astype(f"datetime64[{_PERIOD_UNITS[base]}]")
        text = pl.Series(np.datetime_as_string(starts), dtype=pl.String)
        text = text.str.replace(r"(T\d\d)$", "${1}:00").str.replace("T", " ")
    return pl.select(pl.when(ordinals.is_not_null()).then(text)).to_series()


def written(cells: pl.Series) -> pl.Series:
    """Return a plain column of any type as text. Lists and records become JSON."""
    if cells.dtype.is_nested():
        record = _for_json(cells).rename("").to_frame().to_struct()
        text = record.struct.json_encode().str.strip_prefix('{"":').str.strip_suffix("}")
        return pl.select(pl.when(cells.is_not_null()).then(text)).to_series()
    if cells.dtype == pl.Duration:
        return cells.dt.to_string("iso")
    if cells.dtype == pl.Binary:
        digits = cells.bin.encode("hex")
        are_uuids = (cells.bin.size() == 16).all()
        return digits.str.replace(_UUID, "$1-$2-$3-$4-$5") if are_uuids else digits
    if cells.dtype == pl.Object:
        return pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)
    return cells.cast(pl.String)


def _for_json(cells: pl.Series) -> pl.Series:
    """Turn the innermost values that JSON lacks into text."""
    cells = plain(cells)
    dtype = cells.dtype
    if isinstance(dtype, pl.Map):
        return _for_json(cells.map.entries())
    if isinstance(dtype, pl.Array):
        return _for_json(cells.arr.to_list())
    if isinstance(dtype, pl.List):
        values = _for_json(cells.explode(empty_as_null=False, keep_nulls=False))
        lengths = cells.list.len()
        starts = lengths.cum_sum() - lengths
        lists = pl.lit(values).implode().list.slice(pl.col("start"), pl.col("length"))
        places = pl.DataFrame({"start": starts, "length": lengths})
        return places.select(pl.when(pl.col("length").is_not_null()).then(lists)).to_series()
    if isinstance(dtype, pl.Struct):
        fields = {field.name: _for_json(field) for field in cells.struct.unnest()}
        records = pl.DataFrame(fields, height=len(cells)).to_struct()
        return pl.select(pl.when(cells.is_not_null()).then(records)).to_series()
    is_json = dtype.is_integer() or dtype in (pl.Float32, pl.Float64, pl.Boolean)
    return cells if is_json else written(cells)
