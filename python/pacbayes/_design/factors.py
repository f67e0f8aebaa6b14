"""The functions of one variable from which an additive model's terms are made.

A variable is an array of floats in which NaN is a blank. A category's values are its codes.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from pacbayes._base.arrays import FloatArray
from pacbayes._core import terms as core

# Knots nearer than this share of the range would leave a penalty with no correct digits.
_NEAREST_KNOTS = 1e-3
_FARTHEST_KNOTS = 1e4  # and so would knots this many times the rest of the range apart


class Entries(NamedTuple):
    """Row i has `values[i]`, or a 1, from column `codes[i]` on. A negative code gives nothing."""

    codes: NDArray[np.int32]
    size: int
    values: FloatArray | None = None


@dataclass(frozen=True, eq=False)
class Factor(ABC):
    variable: int
    blank: bool  # whether the last function indicates blanks

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of functions."""

    @abstractmethod
    def entries(self, x: FloatArray, threads: int) -> Entries:
        """The functions at each value."""

    @abstractmethod
    def points(self, count: int) -> FloatArray:
        """About `count` values, or every level, at which to show an effect."""


def _with_blank(values: FloatArray, blank: bool) -> FloatArray:
    return np.append(values, np.nan) if blank else values


def _require_increasing(values: FloatArray, fewest: int) -> None:
    if values.ndim != 1 or len(values) < fewest or not np.all(values[1:] > values[:-1]):
        raise ValueError(f"a term needs {fewest} or more knots or levels, which increase")


@dataclass(frozen=True, eq=False)
class Levels(Factor):
    """An indicator for each of some values."""

    values: FloatArray

    def __post_init__(self) -> None:
        _require_increasing(self.values, 1 - self.blank)

    @classmethod
    def of(cls, variable: int, values: FloatArray) -> Self:
        distinct = np.unique(values)
        known = distinct[~np.isnan(distinct)]
        return cls(variable, len(known) < len(distinct), known)

    @property
    def size(self) -> int:
        return len(self.values) + self.blank

    def entries(self, x: FloatArray, threads: int) -> Entries:
        blank = len(self.values) if self.blank else -1
        return Entries(core.level_codes(x, self.values, blank, threads), self.size)

    def points(self, count: int = 0) -> FloatArray:
        return _with_blank(self.values, self.blank)


@dataclass(frozen=True, eq=False)
class Slope(Factor):
    """The value itself, which goes on beyond the range that was seen."""

    low: float = field(metadata={"use": "display"})
    high: float = field(metadata={"use": "display"})

    @property
    def size(self) -> int:
        return 1 + self.blank

    def entries(self, x: FloatArray, threads: int) -> Entries:
        is_blank = np.isnan(x)
        codes = is_blank.astype(np.int32) * np.int32(1 if self.blank else -1)
        return Entries(codes, self.size, np.where(is_blank, 1.0, x)[:, np.newaxis])

    def points(self, count: int) -> FloatArray:
        return _with_blank(np.linspace(self.low, self.high, count), self.blank)


@dataclass(frozen=True, eq=False)
class Bins(Factor):
    """An indicator for each interval between edges, which includes its upper end.

    A blank has none, and `blank` says only whether there were any.
    """

    edges: FloatArray

    @property
    def size(self) -> int:
        return len(self.edges) + 1

    def entries(self, x: FloatArray, threads: int) -> Entries:
        return Entries(core.bin_codes(x, self.edges, threads), self.size)

    def points(self, count: int) -> FloatArray:
        return np.append(self.edges, np.inf)


@dataclass(frozen=True, eq=False)
class Hats(Factor):
    """Piecewise linear functions. Function j peaks at place j, and each knot has a place."""

    knots: FloatArray
    places: FloatArray

    def __post_init__(self) -> None:
        _require_increasing(self.knots, 2)
        _require_increasing(self.places, 2)
        if self.places[0] != 0 or self.places[-1] not in range(len(self.knots)):
            raise ValueError("a curve's places must run from 0 to a whole number")

    @property
    def size(self) -> int:
        return int(self.places[-1]) + 1 + self.blank

    def entries(self, x: FloatArray, threads: int) -> Entries:
        codes, values = core.hat_rows(x, self.knots, self.places, self.blank, threads)
        return Entries(codes, self.size, values)

    def points(self, count: int) -> FloatArray:
        return _with_blank(self.knots, self.blank)

    @property
    def precision(self) -> FloatArray:
        """Of heights of variance 1 whose correlation falls by a factor of e over half the range."""
        count = self.size - self.blank
        correlation = np.exp(-2 / (count - 1))
        steps = (np.eye(count) - correlation * np.eye(count, k=-1)) / np.sqrt(1 - correlation**2)
        steps[0, 0] = 1
        return _bordered(steps.T @ steps, self.blank, 1.0)


@dataclass(frozen=True, eq=False)
class Curve(Hats):
    """A hat at each knot, with a prior under which the heights vary smoothly along `positions`.

    The prior variance of a wave falls as its frequency to the power `smoothness`: 2 is a random
    walk's, and 4 a cubic smoothing spline's.
    """

    positions: FloatArray
    smoothness: float

    @cached_property
    def penalty(self) -> FloatArray:
        # These calls wake none of OpenBLAS's threads, which would spin through the next pass.
        from scipy.linalg import eigh_tridiagonal

        gaps = np.diff(self.positions)
        root_mass = np.sqrt(np.convolve(gaps, [0.5, 0.5]))
        squared_frequencies, waves = eigh_tridiagonal(
            np.convolve(1 / gaps, [1, 1]) / root_mass**2,
            -1 / (gaps * root_mass[1:] * root_mass[:-1]),
            lapack_driver="stemr",
        )
        # The constant, and a blank, are as free as the slowest wave.
        precisions = np.maximum(squared_frequencies / squared_frequencies[1], 1)
        root = waves * root_mass[:, np.newaxis] * precisions ** (self.smoothness / 4)
        return _bordered(np.einsum("ik,jk->ij", root, root), self.blank, 1.0)


@dataclass(frozen=True, eq=False)
class Cubic(Factor):
    """Cubic B-splines between the first knot and the last, level beyond them or else cyclic.

    A spline's freedom to swing between two knots grows as the cube of their distance. Beyond a
    distance of `reach` the penalty cancels that growth, so a long gap is crossed nearly straight.
    """

    knots: FloatArray
    cyclic: bool
    reach: float = math.inf

    def __post_init__(self) -> None:
        _require_increasing(self.knots, 4 if self.cyclic else 2)
        if not self.reach > 0:
            raise ValueError("a spline's reach must be positive")

    @property
    def size(self) -> int:
        return len(self.knots) + (-1 if self.cyclic else 2) + self.blank

    def entries(self, x: FloatArray, threads: int) -> Entries:
        knots = self._extended(self.knots)
        codes, values = core.cubic_rows(x, knots, self.cyclic, self.blank, threads)
        return Entries(codes, self.size, values)

    def points(self, count: int) -> FloatArray:
        places = np.linspace(0, len(self.knots) - 1, count)
        return _with_blank(np.interp(places, np.arange(len(self.knots)), self.knots), self.blank)

    @cached_property
    def penalties(self) -> tuple[FloatArray, FloatArray]:
        """The integral of the squared second derivative over a range of 1, and the mean square of
        what that leaves free: a constant, a line unless the curve is cyclic, and a blank.
        """
        gaps = np.diff(self.knots)
        span = np.ptp(self.knots) if math.isinf(self.reach) else np.minimum(gaps, self.reach).sum()
        gaps = np.clip(gaps / span, _NEAREST_KNOTS, _FARTHEST_KNOTS)
        weights = gaps * np.maximum(gaps * span / self.reach, 1) ** 3
        knots, count = self._extended(np.append(0, np.cumsum(gaps))), self.size - self.blank
        heights = np.eye(count)[np.arange(len(knots) - 4) % count]
        slopes = 3 * np.diff(heights, axis=0) / (knots[4:-1] - knots[1:-4])[:, np.newaxis]
        bends = 2 * np.diff(slopes, axis=0) / (knots[4:-2] - knots[2:-4])[:, np.newaxis]
        # The second derivative is linear between knots, where it takes the values `bends`.
        means, changes = (bends[1:] + bends[:-1]) / 2, np.diff(bends, axis=0)
        wiggles = (means.T * weights) @ means + (changes.T * weights) @ changes / 12
        line = np.convolve(knots[1:-1], np.ones(3), "valid")[:count]
        free = np.linalg.qr(np.vander(line, 1 if self.cyclic else 2))[0]
        return _bordered(wiggles, self.blank, 0.0), _bordered(
            free @ free.T / count, self.blank, 1.0
        )

    def _extended(self, knots: FloatArray) -> FloatArray:
        if not self.cyclic:
            return np.pad(knots, 3, mode="edge")
        period = knots[-1] - knots[0]
        return np.concatenate([knots[-4:-1] - period, knots, knots[1:4] + period])


def _bordered(penalty: FloatArray, blank: bool, corner: float) -> FloatArray:
    """Exactly symmetric, and with a last row and column for a blank if there is one."""
    size = len(penalty)
    whole = np.full((size + blank, size + blank), 0.0)
    whole[-1, -1] = corner
    whole[:size, :size] = (penalty + penalty.T) / 2
    return whole
