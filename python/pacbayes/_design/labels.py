"""Finds the labels of a target, and codes them by their places in sorted order."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pacbayes._base.errors import LocatedError, warn
from pacbayes._data.sources import ArraySource, Batch, MappedSource, Source, is_dask
from pacbayes._data.splitting import refuse_weights
from pacbayes._design.inputs import as_source, is_blank

TWO_LABELS = "The target takes only the two values that were seen."
MOST_CLASSES = 1000


class LabelledRows(NamedTuple):
    """Rows whose target is a place in `classes`."""

    source: Source
    classes: NDArray[Any]
    n_rows: int
    n_columns: int
    names: tuple[str, ...] | None
    baseline: float  # the share of the rows outside the commonest class

    def require_fixed_columns(self) -> None:
        """For the bounds that count every row, and so leave none to choose the columns."""
        if self.source.learnt_columns:
            raise ValueError(
                "this bound counts every row, but the levels of the text columns were read from "
                "those rows. Leave the text columns out, or use a learnt prior or the hold-out"
            )


class _LabelCounts(NamedTuple):
    counts: dict[Any, int]  # of the first labels, one more than are allowed at most
    dtype: np.dtype[Any]
    n_columns: int
    names: tuple[str, ...] | None


def label_source(X: Any, y: Any, sample_weight: Any = None, **reading: Any) -> Source:
    """The arguments of `fit` as a source, with the labels as they are. See `as_source`."""
    if y is None and not isinstance(X, Source):
        raise ValueError("fitting requires y to be passed, but the target y is None")
    if y is not None and not is_dask(y):
        y = np.asarray(y)
        if y.ndim == 2 and y.shape[1] == 1:
            from sklearn.exceptions import DataConversionWarning

            warn("A column-vector y was passed when a 1d array was expected", DataConversionWarning)
    return as_source(X, y, sample_weight, labels=True, **reading)


def code_labels(
    source: Source,
    *,
    classes: NDArray[Any] | None = None,
    weighted: bool = False,
    many: bool = False,
) -> LabelledRows:
    """Read the labels in one pass. They must be `classes`, or else any two, or with `many` more."""
    limit = 1 + (MOST_CLASSES if many else 2)
    found = source.reduce(partial(_count_labels, weighted, limit), partial(_merge_counts, limit))
    n_rows = sum(found.counts.values())
    if n_rows == 0:
        raise ValueError("X has 0 sample(s), while a minimum of 1 is required.")
    if classes is not None and source.has_class_target:
        code = partial(_coded, [_positive_code(source, classes)])
    else:
        classes = _sorted_classes(found, limit) if classes is None else classes
        for label in found.counts:
            if label not in classes.tolist():
                raise ValueError(
                    f"y has the label {label!r}, but the model's classes are {classes.tolist()}"
                )
        code = partial(_coded, classes[1:])
    coded = (
        ArraySource(code(source.batch))
        if type(source) is ArraySource
        else MappedSource(source, code)
    )
    baseline = 1 - max(found.counts.values()) / n_rows
    return LabelledRows(coded, classes, n_rows, found.n_columns, found.names, baseline)


def _positive_code(source: Source, classes: NDArray[Any]) -> int:
    """The code of `classes[1]` in a table that numbers its own labels; -1 if no row has it."""
    labels = source.classes or []
    if classes.tolist() == [0, 1] and len(labels) == 2:
        return 1  # The model was fitted on a table's codes.
    named = [str(label) for label in classes.tolist()]
    if not set(labels) <= set(named):
        raise ValueError(f"the table has the labels {labels}, but the model's classes are {named}")
    return labels.index(named[1]) if named[1] in labels else -1


def restore_classes(saved: Any) -> NDArray[Any]:
    """`classes_` from the list in a saved state."""
    plain = isinstance(saved, list) and all(isinstance(c, str | int | float) for c in saved)
    if not plain or not 2 <= len(saved) == len(set(saved)):
        raise ValueError(f"a classifier must have two or more different labels; got {saved!r}")
    return np.array(saved)


def _flat(y: NDArray[Any]) -> NDArray[Any]:
    if y.ndim != 1 and y.shape[1:] != (1,):
        raise ValueError(f"y must hold one label a row; got shape {y.shape}")
    return y.reshape(-1)


def _count_labels(weighted: bool, limit: int, batch: Batch) -> _LabelCounts:
    if not weighted:
        refuse_weights(batch.weights)
    y = _flat(batch.y)
    if y.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: y has type {y.dtype}")
    counts: dict[Any, int] = {}
    unseen = np.ones(len(y), dtype=bool)
    while len(counts) < limit and unseen.any():
        row = int(unseen.argmax())
        label = y[row : row + 1].tolist()[0]
        if _is_missing(label):
            raise LocatedError(f"the label is missing, NaN or infinity: {label!r}", "y", row, [])
        try:
            same = y == y[row]
        except TypeError:
            # pandas' own missing value refuses to be compared.
            row = int(np.frompyfunc(_is_missing, 1, 1)(y).argmax())
            raise LocatedError("the label is missing", "y", row, []) from None
        counts[label] = int(np.count_nonzero(same))
        unseen &= ~same
    return _LabelCounts(counts, y.dtype, batch.X.n_columns, batch.X.names)


def _is_missing(label: Any) -> bool:
    if isinstance(label, float | np.floating):
        return not np.isfinite(label)
    return is_blank(label)


def _merge_counts(limit: int, left: _LabelCounts, right: _LabelCounts) -> _LabelCounts:
    labels = list(left.counts | right.counts)[:limit]
    counts = {label: left.counts.get(label, 0) + right.counts.get(label, 0) for label in labels}
    return left._replace(counts=counts, dtype=np.result_type(left.dtype, right.dtype))


def _sorted_classes(found: _LabelCounts, limit: int) -> NDArray[Any]:
    labels = list(found.counts)
    if len(labels) == 1:
        raise ValueError(f"y has only one class, {labels[0]!r}, and a classifier needs two")
    if len(labels) > 2:
        shown = ", ".join(map(repr, labels[:3]))
        if any(isinstance(label, float) and not label.is_integer() for label in labels):
            raise ValueError(
                f"Unknown label type: y looks continuous ({shown}, ...). "
                "CertifiedRegressor and BayesianRegressor take a numeric target"
            )
        if limit == 3:
            raise ValueError(
                f"Only binary classification is supported. y has more than two classes, among "
                f"them {shown}. CertifiedClassifier takes several, and so does certify_ensemble"
            )
        if len(labels) == limit:
            raise ValueError(f"y has more than {MOST_CLASSES:,} classes, among them {shown}")
    try:
        return np.array(sorted(labels), dtype=found.dtype)
    except TypeError:
        raise ValueError(f"the labels must be of one type; got {labels}") from None


def _coded(later_labels: Any, batch: Batch) -> Batch:
    y, codes = _flat(batch.y), np.zeros(len(batch.y), np.float32)
    for code, label in enumerate(later_labels, start=1):
        codes += (y == label) * np.float32(code)
    return batch._replace(y=codes)
