"""Rows that share a group, such as a customer, are one draw. This names groups and notices them."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pacbayes._base.arrays import frame_values
from pacbayes._data.errors import listed

ROWS_INSPECTED = 10_000
_WHOLE_NUMBER = re.compile(r"(-?\d+)\.0+")
_NAME_OF_AN_ID = re.compile(
    r"(?:^|[\W_]|(?<=[a-z])(?=[A-Z]))(?i:id|nr|no|key|uuid|account|client|company|customer|device"
    r"|firm|household|member|participant|patient|person|school|site|store|student|subject|user)$"
)
# So many values, each in one run of rows, or so many labels in any order, are seldom a measurement.
_RUNS_OF_AN_ID, _LABELS_OF_AN_ID = 30, 100


def group_name(label: Any) -> str:
    """7, 7.0, "7" and "7.0" are one group: split in two, it would count as two draws."""
    text = str(int(label) if isinstance(label, float) and label.is_integer() else label).strip()
    return whole[1] if (whole := _WHOLE_NUMBER.fullmatch(text)) else text


def hash_labels(labels: Sequence[Any]) -> NDArray[np.int64]:
    """53 bits of each group's name, the same in an array, a frame and a file."""
    texts = map(group_name, labels)
    hashes = (hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=8) for text in texts)
    return np.array(np.frombuffer(b"".join(h.digest() for h in hashes), "<u8") >> 11, np.int64)


def dependence_notes(columns: Iterable[tuple[str, NDArray[Any]]]) -> tuple[str, ...]:
    """Name the columns whose first rows suggest that the rows are not independent."""
    ids, dates = [], []
    for name, values in columns:
        first = next((value for value in values[:20].tolist() if value is not None), None)
        if values.dtype.kind == "M" or hasattr(first, "toordinal"):
            dates.append(name)
        elif _is_repeated_id(name, values):
            ids.append(name)
    notes = []
    if ids:
        notes.append(
            f"The values of {listed(ids)} repeat like ids. If rows that share one are related, the "
            "bound does not hold for new ids: give that column as `groups`."
        )
    if dates:
        notes.append(
            f"There are dates in {listed(dates)}. The bound holds for rows drawn from the same "
            "period, not for later ones: watch those with a RiskMonitor's alarm. If rows of one "
            "date are related, give that column as `groups`."
        )
    return tuple(notes)


def first_rows_of(frame: Any) -> Iterable[tuple[str, NDArray[Any]]]:
    """The columns of a data frame, for `dependence_notes`. Anything else has none."""
    is_frame = (
        hasattr(frame, "columns") and hasattr(frame, "__len__") and not hasattr(frame, "dask")
    )
    found = frame_values(frame[:ROWS_INSPECTED]) if is_frame else None
    return zip(map(str, found[0]), map(np.asarray, found[1]), strict=True) if found else ()


def _is_repeated_id(name: str, values: NDArray[Any]) -> bool:
    named, kind = bool(_NAME_OF_AN_ID.search(name)), values.dtype.kind
    if kind == "b" or (kind == "f" and not named):
        return False
    if kind == "f" and np.all((values >= 0) & (values <= 1)):  # the probability of the class "no"
        return False
    values = values[values == values] if kind in "iuf" else values.astype(str)
    n_values = len(np.unique(values))
    if named:
        return 2 < n_values < len(values)
    n_runs = 1 + np.count_nonzero(values[1:] != values[:-1])
    many_labels = kind not in "iu" and n_values >= _LABELS_OF_AN_ID
    return n_values <= len(values) / 2 and (many_labels or _RUNS_OF_AN_ID <= n_values == n_runs)
