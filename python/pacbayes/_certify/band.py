"""Intervals whose width follows the row: any learner's model, with a learnt scale of its errors."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pacbayes._base.arrays import Columns, FloatArray
from pacbayes._certify.learner import Learner, Seen
from pacbayes._certify.losses import Loss, Miss
from pacbayes._certify.predictor import Models
from pacbayes._tables.statistics import Statistics

_MOST_KNOTS, _ROWS_A_KNOT = 20, 50
# The learner's own estimate of the scale is kept above this quantile of the errors.
_LEAST_QUANTILE = 0.1


class Band(NamedTuple):
    """Predicts two columns: a centre, and a positive scale of the error there.

    The scale's root is the mean of two estimates. One is a model of the row. The other is a curve
    along the centre, which is steadier, and which a linear model could not follow.
    """

    centre: Models
    root_of_row: Models
    floor: float
    knots: FloatArray
    roots_at_knots: FloatArray

    @property
    def clip(self) -> tuple[float, float]:
        return self.centre.clip

    def average(self, X: Columns, weights: FloatArray, threads: int) -> FloatArray:
        centre = self.centre.average(X, weights, threads)
        of_row = np.maximum(self.root_of_row.average(X, weights, threads), self.floor)
        root = (of_row + np.interp(centre, self.knots, self.roots_at_knots)) / 2
        return np.column_stack([centre, root * root])

    def chosen(self, X: Columns, choices: NDArray[np.int64], threads: int) -> FloatArray:
        predictions, counted = np.ones((X.n_rows, 2)), np.flatnonzero(choices >= 0)
        if len(counted):
            predictions[counted] = self.average(X.rows(counted), np.ones(1), threads)
        return predictions

    def to_state(self) -> dict[str, Any]:
        models = {name: getattr(self, name).to_state() for name in ("centre", "root_of_row")}
        return {"band": self._asdict() | models}


@dataclass(kw_only=True)
class BandLearner(Learner):
    inner: Learner

    def __post_init__(self) -> None:
        self.reads_statistics = self.inner.reads_statistics
        self.takes_any_rows = self.inner.takes_any_rows
        self.learns_design = self.inner.learns_design

    def prepare(self, seen: Seen) -> Any:
        return self.inner.prepare(seen)

    def fit(self, seen: Seen, loss: Loss) -> Band:
        rows, plain = seen.rows, Miss(loss.target_range)
        if len(rows.y) < 2:
            raise ValueError("there are too few samples to set any aside for an interval's width")
        # Errors on rows that a model has seen would make its scale too small where it overfits.
        predictions = self.inner.cross_validate(seen, plain)
        roots = np.sqrt(plain.errors(predictions, rows.y))
        floor = float(np.quantile(roots, _LEAST_QUANTILE) or roots.mean() or 1.0)
        n_knots = int(np.clip(len(roots) // _ROWS_A_KNOT, 1, _MOST_KNOTS))
        bins = np.array_split(np.argsort(predictions, kind="stable"), n_knots)
        knots, heights = np.array([(predictions[b].mean(), roots[b].mean()) for b in bins]).T
        sums = [Statistics().update(rows.X, roots)] if self.sums_columns else []
        of_errors = Seen(seen.edges, sums, rows._replace(y=roots), seen.seed)
        root_of_row = self.inner.of_errors().fit(of_errors, Loss())
        return Band(self.inner.fit(seen, plain), root_of_row, floor, knots, heights)

    def rows_held(self, width: int, loss: Loss) -> int:
        return self.inner.rows_held(width, loss)

    def share_to_learn(self, n_rows: int, width: int) -> float:
        return self.inner.share_to_learn(n_rows, width)
