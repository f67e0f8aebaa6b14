"""Turns true values and a finished model's predictions, as users hold them, into losses."""

import copy
import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from pacbayes._base.arrays import as_floats, require_choice
from pacbayes._base.errors import LocatedError
from pacbayes._certify.coding import Codebook, coded, in_order, one_a_row, plain_label
from pacbayes._certify.losses import (
    CLASS_LOSSES,
    LOSSES,
    Brier,
    Loss,
    WrongAmong,
    regression_loss,
)
from pacbayes._core import certificates as core
from pacbayes._core import require_finite
from pacbayes._core.tallies import UNCOUNTED

NUMERIC_LOSSES = ("tolerance", "relative", "squared_error", "absolute_error")
# Probabilities that were saved with two decimals still pass.
_SLACK_IN_SUM = 0.02
_MOST_FRACTIONAL_CLASSES = 20


class Pairs(NamedTuple):
    """Predictions and targets in the form that a `Loss` takes."""

    predictions: NDArray[Any]
    y: NDArray[Any]

    def rows(self, which: slice) -> "Pairs":
        return Pairs(self.predictions[which], self.y[which])


def named_loss(name: Any, target_range: Any, tolerance: Any, miss_rate: Any = None) -> Loss:
    """The loss of a number or of a class that these settings describe."""
    require_choice("loss", name, [*CLASS_LOSSES, *NUMERIC_LOSSES])
    if LOSSES[name].numeric:
        return regression_loss(name, target_range, tolerance, miss_rate)
    if tolerance is not None or miss_rate is not None:
        raise ValueError(
            f"the loss {name!r} is for classes. `tolerance` and `miss_rate` belong to "
            "`loss='tolerance'` or `loss='relative'`"
        )
    if target_range is not None:
        raise ValueError(
            f"the loss {name!r} is for classes. `target_range` belongs to a loss of numbers, "
            "such as `loss='squared_error'`"
        )
    return LOSSES[name]()


class Scoring:
    """Scores batch after batch, and remembers the labels that it has seen.

    `classes` are the labels of the columns of probabilities, if there are several.
    """

    def __init__(self, loss: Loss, positive: Any = None, classes: Sequence[Any] | None = None):
        if classes is not None:
            if not isinstance(loss, Brier) or positive is not None:
                raise ValueError(
                    "`classes` names several columns of probabilities, so it needs "
                    "`loss='brier'`, and no `positive`"
                )
            if len(set(classes)) < max(len(classes), 2):
                raise ValueError(f"`classes` must be two or more different labels; got {classes}")
            loss = replace(loss, n_classes=len(classes))
        self._one_class = isinstance(loss, WrongAmong | Brier) and classes is None
        if positive is not None and not self._one_class:
            raise ValueError(f"the loss {loss.name!r} has no `positive` class")
        if positive is not None or isinstance(loss, WrongAmong):
            loss = replace(loss, positive=1 if positive is None else plain_label(positive))
        self.loss, self._positive = loss, positive
        self._book = Codebook(() if classes is None else classes)
        self._true: set[Any] = set()
        self._predicted: set[Any] = set()

    def copy(self) -> Self:
        other = copy.copy(self)
        other._book = Codebook(self._book.codes)
        other._true, other._predicted = set(self._true), set(self._predicted)
        return other

    def pairs(self, y_true: Any, y_pred: Any) -> Pairs:
        if self.loss.numeric:
            pairs = Pairs(numbers(y_pred, "y_pred"), numbers(y_true, "y_true"))
        elif isinstance(self.loss, Brier):
            pairs = Pairs(self._probabilities(y_pred), self.targets(y_true))
        else:
            y = self.targets(y_true)
            pairs = Pairs(self._predicted_classes(y_pred), y)
        require_same_length(len(pairs.y), y_pred=len(pairs.predictions))
        return pairs

    def checked(self, pairs: Pairs) -> Pairs:
        """Numbers in double precision, and the predictions clipped. Best done in small pieces."""
        if not self.loss.numeric:
            return pairs
        predictions, y = (np.asarray(values, np.float64) for values in pairs)
        low, high = self.loss.target_range or (-sys.float_info.max, sys.float_info.max)
        if not low <= y.min() <= y.max() <= high:
            core.require_targets_within(y, *self.loss.clip)
        least, most = predictions.min(), predictions.max()
        if not -np.inf < least <= most < np.inf:
            require_finite(predictions, "y_pred")
        inside = low <= least <= most <= high
        return Pairs(predictions if inside else predictions.clip(low, high), y)

    def losses(self, pairs: Pairs) -> NDArray[Any]:
        """Each checked row's loss, or UNCOUNTED."""
        with np.errstate(over="ignore"):
            losses = self.loss.values(*pairs)
        if isinstance(self.loss, WrongAmong):
            counts = self.loss.counts(*pairs)
            losses = (losses & counts).view(np.int8) + (~counts).view(np.int8) * int(UNCOUNTED)
        return losses

    def targets(self, y_true: Any) -> NDArray[Any]:
        """The codes of the true classes, or whether each is the positive one."""
        column = coded(y_true, "y_true")
        self._true.update(column.levels)
        if len(fractions := _fractions(self._true)) > _MOST_FRACTIONAL_CLASSES:
            raise ValueError(
                f"the true values look continuous ({_some(fractions)}), but the loss "
                f"{self.loss.name!r} is for classes. For numbers, use `loss='tolerance'` or "
                "`loss='squared_error'`"
            )
        codes = self._book.recode(column)
        if self.loss.n_classes and (unknown := codes >= self.loss.n_classes).any():
            row = int(unknown.argmax())
            problem = f"{column.levels[column.codes[row]]!r} has no column of probabilities"
            raise LocatedError(problem, "y_true", row, [])
        return self._against_positive(codes)

    def _predicted_classes(self, y_pred: Any) -> NDArray[Any]:
        column = coded(y_pred, "y_pred")
        if (fractions := _fractions(column.levels)) and not _fractions(self._true):
            raise ValueError(
                f"the predictions look like scores ({_some(fractions)}), not classes. Compare them "
                "with a threshold first, have one chosen, or use `loss='brier'` for probabilities"
            )
        self._predicted.update(column.levels)
        if len({isinstance(label, str) for label in self._true}) == 1 and not any(
            isinstance(label, str) == isinstance(next(iter(self._true)), str)
            for label in self._predicted
        ):
            raise self._no_shared_label()
        return self._against_positive(self._book.recode(column))

    def _against_positive(self, codes: NDArray[Any]) -> NDArray[Any]:
        if not self._one_class:
            return codes
        if self._positive is None and not self._book.codes.keys() <= {0, 1}:
            labels = [label for label in self._book.codes if label not in (0, 1)]
            raise ValueError(
                f"the labels are not just 0 and 1 ({_some(labels)}): name the class with `positive`"
            )
        code = self._book.codes.get(1 if self._positive is None else self._positive)
        return np.zeros(len(codes), bool) if code is None else np.asarray(codes == code)

    def _probabilities(self, y_pred: Any) -> NDArray[Any]:
        if self.loss.n_classes is None:
            given = numbers(y_pred, "y_pred").astype(np.float64, copy=False)
        else:
            given = as_floats(y_pred, "y_pred").astype(np.float64, copy=False)
            if given.shape[1:] != (self.loss.n_classes,):
                raise ValueError(
                    f"y_pred must have a column for each of {self.loss.n_classes} classes; "
                    f"got shape {given.shape}"
                )
        if given.size and not (given.min() >= 0 and given.max() <= 1):
            place = np.argwhere(~((given >= 0) & (given <= 1)))[0]
            problem = f"{given[tuple(place)]} is not a probability"
            raise LocatedError(problem, "y_pred", int(place[0]), [])
        if given.ndim == 2 and (off := np.abs(given.sum(axis=1) - 1) > _SLACK_IN_SUM).any():
            row = int(off.argmax())
            raise LocatedError(f"the probabilities sum to {given[row].sum():g}", "y_pred", row, [])
        return given

    def review_labels(self) -> tuple[str, ...]:
        """After the last batch: refuse labels that must be a slip, and note those that may be."""
        if self._positive is not None and self._positive not in self._book.codes:
            raise ValueError(
                f"the `positive` class {self._positive!r} is not among the labels "
                f"({_some(self._book.codes)})"
            )
        if min(len(self._true), len(self._predicted)) > 1 and not self._true & self._predicted:
            raise self._no_shared_label()
        strangers = [label for label in self._predicted - self._true if isinstance(label, str)]
        return (f"Predicted, but never the true class: {_some(strangers)}.",) if strangers else ()

    def _no_shared_label(self) -> ValueError:
        return ValueError(
            f"the predictions ({_some(self._predicted)}) and the true classes "
            f"({_some(self._true)}) share no label. Spell them alike"
        )


def numbers(values: Any, name: str) -> NDArray[Any]:
    """One float a row."""
    if hasattr(values, "iloc") and getattr(values, "dtype", np.dtype(object)).kind in "biuf":
        values = values if isinstance(values.dtype, np.dtype) else values.astype(np.float64)
    return one_a_row(as_floats(values, name), name)


def require_same_length(n_rows: int, **others: int) -> None:
    for name, length in others.items():
        if length != n_rows:
            raise ValueError(f"y_true has {n_rows:,} rows, but {name} has {length:,}")


def _fractions(labels: Iterable[Any]) -> list[float]:
    return [label for label in labels if isinstance(label, float) and not label.is_integer()]


def _some(labels: Iterable[Any]) -> str:
    shown = in_order(map(plain_label, labels))
    return ", ".join(map(repr, shown[:5])) + ", ..." * (len(shown) > 5)
