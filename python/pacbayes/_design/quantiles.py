"""Where a numeric variable's rows lie: the knots and bins that follow from a sample."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from pacbayes._base.arrays import FloatArray

_TAIL = 0.05
_LARGEST_SHARE = 1 / 32  # of the ranks, for one value


class Quantiles(NamedTuple):
    """Increasing values that occur, and the rank of each from 0 to 1."""

    values: FloatArray
    ranks: FloatArray

    @classmethod
    def of(cls, x: FloatArray, weights: FloatArray, most: int) -> Self:
        """At most `most` values, evenly spread. One that many rows share counts for less."""
        if (weights == 1).all():
            ordered = np.sort(x)
            weights = weights[: np.searchsorted(ordered, np.inf)]  # blanks sort last
        else:
            order = np.argsort(x)
            ordered, weights = x[order], weights[order[: np.count_nonzero(x == x)]]
        ordered = ordered[: len(weights)]
        if len(ordered) == 0 or ordered[0] == ordered[-1]:
            return cls(ordered[:1], np.zeros(len(ordered[:1])))
        firsts = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))
        shares = np.minimum(np.add.reduceat(weights, firsts), weights.sum() * _LARGEST_SHARE)
        ranks = np.append(0, np.cumsum(shares[1:] + shares[:-1]))
        whole = cls(ordered[firsts], ranks / ranks[-1])
        return whole.take(whole.nearest(np.linspace(0, 1, most)))

    def nearest(self, ranks: FloatArray) -> NDArray[np.intp]:
        """The positions of the values nearest these ranks, or of all if there are no more."""
        if len(self.values) <= len(ranks):
            return np.arange(len(self.values))
        places = np.interp(ranks, self.ranks, np.arange(len(self.ranks)))
        return np.unique((places + 0.5 + 1e-6).astype(np.intp))

    def take(self, positions: NDArray[np.intp]) -> Self:
        return type(self)(self.values[positions], self.ranks[positions])

    def knots(self, count: int) -> Self:
        """Halfway from even ranks to Chebyshev's, so that an extreme row moves only the end."""
        even = np.linspace(0, 1, count)
        return self.take(self.nearest(even / 2 + (1 - np.cos(np.pi * even)) / 4))

    @property
    def positions(self) -> FloatArray:
        """From 0 to 1, half by rank and half by value, which counts for nothing in the tails."""
        inner = self.values.clip(*np.interp([_TAIL, 1 - _TAIL], self.ranks, self.values))
        return np.asarray((self.ranks + (inner - inner[0]) / (inner[-1] - inner[0])) / 2)

    @property
    def midpoints(self) -> FloatArray:
        """Edges between the values. Each is below the next value, however near that is."""
        halfway = self.values[:-1] / 2 + self.values[1:] / 2
        return np.where(halfway < self.values[1:], halfway, self.values[:-1])
