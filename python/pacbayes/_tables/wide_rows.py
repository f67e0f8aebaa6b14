"""Rows that wait to be summed, because they are smaller than their sums."""

from typing import Self

import numpy as np
from numpy.typing import NDArray

from pacbayes._base.arrays import Columns, FloatArray
from pacbayes._base.locks import lock_of
from pacbayes._core.statistics import MAX_COLUMNS, Sums
from pacbayes._data.sources import Batch

# With fewer, the sums cost next to nothing.
FEWEST_FEATURES = 128
# Sums of values and weights below this cannot overflow, so no error waits with the rows.
_LARGEST = 1e50


def _is_moderate(values: NDArray[np.floating], least: float = -_LARGEST) -> bool:
    return least <= float(values.min()) and float(values.max()) <= _LARGEST


class WideRows:
    """A private copy of no more rows than features. It counts as `Sums` does, and never changes."""

    def __init__(
        self, X: Columns, y: FloatArray, weights: FloatArray | None, precision: str, threads: int
    ) -> None:
        self.X, self.y, self.weights = X, y, weights
        self.features, self.targets = X.n_columns, y.shape[1]
        self.rows = len(y) if weights is None else int(np.count_nonzero(weights))
        # The core's own total, so that no bit of it changes once the sums are formed.
        self.weight = Sums().updated(y, y[:, 0], weights, "extended", 1).weight
        self._precision, self._threads = precision, threads
        self._sums: Sums | None = None

    @classmethod
    def of(cls, earlier: "Sums | Self", batch: Batch, precision: str, threads: int) -> Self | None:
        """The earlier rows and the batch's, or None if they should be summed, or refused, now."""
        X, kept = batch.X, earlier if isinstance(earlier, WideRows) else None
        n_rows = X.n_rows + (kept.X.n_rows if kept else 0)
        if precision == "extended" or X.n_rows == 0 or X.n_columns < max(n_rows, FEWEST_FEATURES):
            return None
        y = batch.y.astype(np.float64).reshape(X.n_rows, -1)
        shape = X.n_columns, y.shape[1]
        if sum(shape) > MAX_COLUMNS or (earlier.features, earlier.targets) != (
            shape if kept else (0, 0)
        ):
            return None
        weights = None if batch.weights is None else batch.weights.astype(np.float64)
        values = X.to_numpy()
        if not (_is_moderate(values) and _is_moderate(y)):
            return None
        if weights is not None and not _is_moderate(weights, 0):
            return None
        if kept is None:
            own = X.rows(np.arange(n_rows)) if X.is_compact else X._replace(blocks=np.array(values))
            return cls(own, y, weights, precision, threads)
        if weights is not None or kept.weights is not None:
            parts = (kept.weights, len(kept.y)), (weights, len(y))
            weights = np.concatenate([np.ones(n) if given is None else given for given, n in parts])
        return cls(kept.X.stacked(X), np.concatenate([kept.y, y]), weights, precision, threads)

    def sums(self) -> Sums:
        with lock_of(self):
            if self._sums is None:
                arguments = self.X.blocks, self.y, self.weights, self._precision, self._threads
                self._sums = Sums().updated(*arguments)
            return self._sums
