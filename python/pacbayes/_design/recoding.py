"""From one table's features to another's, whose levels and blanks may differ."""

from dataclasses import replace

import numpy as np

from pacbayes._base.arrays import Columns
from pacbayes._data.columns import BLANK, CATEGORY, TypedRows, without_unused
from pacbayes._data.errors import TableError, quoted
from pacbayes._design.encoding import Encoding
from pacbayes._files.names import Header


def decoded(own: Encoding, X: Columns, wanted: Encoding) -> TypedRows:
    """The columns of `wanted`, from the features that `own` made."""
    blocks, found = iter(X.side_by_side), []
    for column in own.features:
        if column.kind == CATEGORY:
            codes = next(blocks).codes if column.width else np.full(X.n_rows, BLANK)  # type: ignore[union-attr]
            found.append(np.where(codes < len(column.levels), codes.clip(BLANK), BLANK))
        else:
            values = np.asarray(next(blocks))
            found.append(
                np.where(np.asarray(next(blocks)), np.nan, values) if column.blanks else values
            )
    header, places = Header([column.name for column in own.features], "the table"), []
    for column in wanted.features:
        place = header.find(column.name)
        if place is None or (own.features[place].kind == CATEGORY) != (column.kind == CATEGORY):
            raise TableError(f"the table has no column {quoted(column.name)} of {column.kind}s")
        places.append(place)
    return TypedRows([own.features[j] for j in places], [found[j] for j in places], X.n_rows)


def recoded(own: Encoding, X: Columns, wanted: Encoding) -> Columns:
    return X if own.features == wanted.features else wanted._encode(decoded(own, X, wanted))


def narrowed(own: Encoding, X: Columns) -> tuple[Encoding, Columns]:
    """With only the levels that these rows have."""
    typed = decoded(own, X, own)
    for j, column in enumerate(typed.columns):
        if column.kind == CATEGORY:
            typed.values[j], levels = without_unused(typed.values[j], column.levels)
            typed.columns[j] = replace(column, levels=tuple(levels))
    encoding = replace(own, features=tuple(typed.columns))
    return encoding, encoding._encode(typed)
