"""The figures of a model's answers, by segment, and the points that their plots show."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pacbayes._base.arrays import Columns, FloatArray, json_number
from pacbayes._core import diagnostics as core
from pacbayes._data.sources import Batch
from pacbayes._diagnostics.answers import LACKING, Classes, Numbers
from pacbayes._diagnostics.sample import Sample

Figures = dict[str, Any]


class Points(NamedTuple):
    """A sample of the rows. Of two classes, the prediction is the second one's probability."""

    y: FloatArray
    predictions: FloatArray
    scores: FloatArray
    residuals: FloatArray
    covered: FloatArray  # empty without intervals
    weights: FloatArray
    columns: Mapping[str, FloatArray]  # the model's numeric ones
    n_rows: int  # of which these are some
    least_target: float  # of all those


class Scores:
    """Takes answers a batch at a time, in memory that does not grow with their number."""

    def __init__(self, of_classes: bool) -> None:
        self.of_classes = of_classes
        sums = core.ClassSums if of_classes else core.ErrorSums
        self._whole: Any = sums()
        self._parts: Any = sums()
        self._sample: Sample | None = None
        self._names: Sequence[str] = ()
        self.has_intervals = self.has_log_loss = False

    def add(
        self,
        answers: Numbers | Classes,
        weights: NDArray[Any] | None,
        columns: Mapping[str, NDArray[Any]],
        segments: NDArray[Any] | None = None,
    ) -> None:
        given: tuple[NDArray[Any], ...]
        if isinstance(answers, Classes):
            given, shown = answers, _of_two_classes(answers)
            self.has_log_loss = answers.probabilities.ndim == 2
        else:
            y, predictions, _, _, lower, upper, log_losses = shown = answers
            given = y, predictions, lower, upper, log_losses
            self.has_intervals, self.has_log_loss = bool(len(lower)), bool(len(log_losses))
        counts = LACKING if weights is None else weights
        self._whole.add(*given, counts, ())
        if segments is not None:
            self._parts.add(*given, counts, segments)
        if shown is not None:
            self._keep_some(shown, weights, columns)

    def _keep_some(
        self, answers: Numbers, weights: NDArray[Any] | None, columns: Mapping[str, NDArray[Any]]
    ) -> None:
        y, self._names = answers.y, list(columns)
        covered = (answers.lower <= y) & (y <= answers.upper) if self.has_intervals else y
        X = Columns.of([*answers[1:4], covered, *columns.values()])
        batch = Batch(X, y, np.ones(len(y)) if weights is None else weights)
        if weights is not None and not weights.all():
            batch = Batch(X.rows(weights > 0), y[weights > 0], weights[weights > 0])
        sample = Sample.of(batch)
        self._sample = sample if self._sample is None else self._sample.merged(sample)

    def points(self) -> Points | None:
        """None for more than two classes, or for two without probabilities."""
        if self._sample is None:
            return None
        X, y, weights, *_ = self._sample.batch()
        predictions, scores, residuals, covered, *columns = X.to_numpy().T.astype(np.float64)
        return Points(
            y,
            predictions,
            scores,
            residuals,
            covered if self.has_intervals else LACKING,
            np.asarray(weights, np.float64),
            dict(zip(self._names, columns, strict=True)),
            self._sample.n_rows,
            self._sample.least_target,
        )

    def figures(self, labels: Sequence[Any] = ()) -> Figures | None:
        """Of all rows, or None if none had weight. `labels` are those of the classes' codes."""
        return self._figures(self._whole, labels).get(0)

    def of_segments(self, labels: Sequence[Any] = ()) -> dict[int, Figures]:
        return self._figures(self._parts, labels)

    def _figures(self, sums: Any, labels: Sequence[Any]) -> dict[int, Figures]:
        tallies = {k: tally for k, tally in enumerate(sums.table()) if tally[0]}
        if not self.of_classes:
            return {k: self._of_numbers(*tally.tolist()) for k, tally in tallies.items()}
        cells = sums.confusion()
        own = np.split(cells[:, 1:], np.flatnonzero(np.diff(cells[:, 0])) + 1) if tallies else []
        pairs = zip(tallies.items(), own, strict=True)
        return {k: self._of_classes(tally, part, labels) for (k, tally), part in pairs}

    def _of_numbers(self, rows: float, weight: float, *means: float) -> Figures:
        bias, square, size, variance, log_loss, coverage, width = means
        return {
            "rows": int(rows),
            "total_weight": _count(weight),
            "rmse": json_number(math.sqrt(square)),
            "mae": json_number(size),
            "r2": r_squared(square, variance),
            "bias": json_number(bias),
            "log_loss": json_number(log_loss) if self.has_log_loss else None,
            "coverage": coverage if self.has_intervals else None,
            "interval_width": json_number(width) if self.has_intervals else None,
        }

    def _of_classes(self, tally: FloatArray, cells: FloatArray, labels: Sequence[Any]) -> Figures:
        confusion = np.zeros((len(labels), len(labels)))
        confusion[cells[:, 0].astype(int), cells[:, 1].astype(int)] = cells[:, 2]
        right, weight = np.diag(confusion).tolist(), float(confusion.sum())
        bins = [line for line in tally[2:].reshape(-1, 3).tolist() if line[0]]

        def shares(totals: FloatArray) -> dict[Any, float | None]:
            parts = zip(labels, right, totals.tolist(), strict=True)
            return {label: hits / total if total else None for label, hits, total in parts}

        return {
            "rows": int(tally[0]),
            "total_weight": _count(weight),
            "accuracy": sum(right) / weight,
            "log_loss": json_number(tally[1] / weight) if self.has_log_loss else None,
            "confusion_matrix": [[*map(_count, line)] for line in confusion.tolist()],
            "recall": shares(confusion.sum(axis=1)),
            "precision": shares(confusion.sum(axis=0)),
            "calibration": [
                {"rows": _count(size), "predicted": said / size, "observed": seen / size}
                for size, said, seen in bins
            ]
            or None,
            "calibration_error": sum(abs(b[1] - b[2]) for b in bins) / weight if bins else None,
        }


def r_squared(mean_square: float, variance: float) -> float | None:
    return json_number(1 - mean_square / variance) if variance > 0 else None


def _count(weight: float) -> float:
    return int(weight) if weight.is_integer() and weight < 2**53 else weight


def _of_two_classes(answers: Classes) -> Numbers | None:
    """With Pearson's residuals, along the log odds."""
    if answers.probabilities.shape[1:] != (2,):
        return None
    y, p = (answers.y == 1).astype(np.float64), answers.probabilities[:, 1].clip(1e-6, 1 - 1e-6)
    return Numbers(y, p, np.log(p / (1 - p)), (y - p) / np.sqrt(p * (1 - p)))
