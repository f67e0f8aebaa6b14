"""A sample's variable in bins, and the curves and the sides of pairs that it can give."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from pacbayes._base.arrays import FloatArray
from pacbayes._design.additive_terms import OTHER_BIN, bins_of
from pacbayes._design.factors import Bins, Curve, Factor, Hats, Levels
from pacbayes._design.overview import Counts
from pacbayes._design.quantiles import Quantiles

# Each row's cell and, for each resolution, the cells' places and the number of functions.
Axis = tuple[NDArray[np.uint8], list[tuple[FloatArray, int]]]
_PAIR_KNOTS = (2, 3, 5, 9, 17)


def commonest_levels(variable: int, counts: Counts, most: int | None) -> Levels | None:
    """Of those with two rows or more, since one row's level cannot be told from its noise."""
    order = np.argsort(-counts.weights, kind="stable")[:most]
    kept = counts.values[0][order[counts.weights[order] >= 2]]
    return Levels.of(variable, kept) if len(kept) and len(counts.weights) > 1 else None


class BinnedCategory(NamedTuple):
    factor: Levels
    bins: NDArray[np.uint8]

    def sides(self) -> tuple[Axis, list[Factor]]:
        """The variable as one side of a pair, and its factor at each resolution."""
        size = self.factor.size
        return (self.bins, [(np.arange(size, dtype=float), size)]), [self.factor]


class BinnedNumber(NamedTuple):
    factor: Bins
    bins: NDArray[np.uint8]
    quantiles: Quantiles  # a value for each bin

    @classmethod
    def of(
        cls, variable: int, blank: bool, x: FloatArray, quantiles: Quantiles, threads: int
    ) -> Self:
        factor = Bins(variable, blank, quantiles.midpoints)
        return cls(factor, bins_of(factor, x, threads), quantiles)

    def smooth_curve(self, n_knots: int) -> Curve:
        return self._curve(self.quantiles.knots(n_knots), smoothness=2.5)

    def rough_curve(self, n_knots: int) -> tuple[Axis, Curve]:
        """A random walk, which can follow a jump, and its hats as an axis."""
        curve = self._curve(self.quantiles.knots(n_knots), smoothness=2)
        places = np.interp(self.quantiles.values, curve.knots, curve.places)
        return (self.bins, [(places, len(curve.knots))]), curve

    def _curve(self, knots: Quantiles, smoothness: float) -> Curve:
        factor, places = self.factor, np.arange(len(knots.values), dtype=float)
        return Curve(
            factor.variable, factor.blank, knots.values, places, knots.positions, smoothness
        )

    def sides(self) -> tuple[Axis, list[Factor]]:
        """A cell is the rows nearest one knot. Coarser hats peak at only some of the knots."""
        knots = self.quantiles.knots(_PAIR_KNOTS[-1])
        count, positions, blank = len(knots.values), knots.positions, self.factor.blank
        steps = np.arange(count, dtype=float)
        cells = np.full(OTHER_BIN + 1, count, np.uint8)
        cells[: self.factor.size] = np.interp(self.quantiles.ranks, knots.ranks, steps) + 0.5 + 1e-6
        factors, resolutions = [], []
        for size in sorted({min(size, count) for size in _PAIR_KNOTS}):
            peaks = np.rint(steps[:size] * (count - 1) / (size - 1)).astype(np.intp)
            places = np.interp(positions, positions[peaks], steps[:size])
            factors.append(Hats(self.factor.variable, blank, knots.values, places))
            resolutions.append((np.append(places, [size] * blank), size + blank))
        return (cells[self.bins], resolutions), list(factors)
