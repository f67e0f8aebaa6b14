"""The part of a posterior that the n x n form gives: all but its spread."""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from pacbayes._base.archive import State
from pacbayes._base.arrays import Blocks, FloatArray
from pacbayes._core import posterior as core
from pacbayes._core.linear import LinearModel
from pacbayes._tables.statistics import Statistics
from pacbayes._tables.wide_rows import WideRows

_NUMBERS = (
    "intercept",
    "prior_variance",
    "noise_variance",
    "log_evidence",
    "empirical_risk",
    "kl",
    "digits",
)
_BOUNDARIES = (None, "no_signal", "no_noise", "constant_target")


class WideFit(NamedTuple):
    """It is saved beside the sums, which give the same only to within rounding, and slowly."""

    fits: list[dict[str, Any]]  # as `Solution.describe` gives them
    lines: list[LinearModel]
    n_effective: float

    @classmethod
    def of(cls, statistics: Statistics, options: core.Options, threads: int) -> Self | None:
        """None unless the statistics hold rows, and the n x n form is precise enough for them."""
        if not isinstance(rows := statistics._held, WideRows):
            return None
        found = core.fit_wide_rows(rows.X.blocks, rows.y, rows.weights, options, threads)
        return None if found is None else cls(*found)

    def predict(self, x: Blocks, threads: int) -> FloatArray:
        """A column for each target."""
        return np.column_stack([line.predict(x, threads) for line in self.lines])

    def to_state(self) -> State:
        fits = [
            {name: fit[name] for name in (*_NUMBERS, "boundary")} | {"line": line.mean}
            for fit, line in zip(self.fits, self.lines, strict=True)
        ]
        return {"fits": fits, "centre": self.lines[0].centre, "n_effective": self.n_effective}

    @classmethod
    def from_state(cls, state: State, statistics: Statistics) -> Self:
        no_spread = np.empty((0, statistics.n_features + 1))
        lines = [LinearModel(state["centre"], fit["line"], no_spread) for fit in state["fits"]]
        fits = [
            {name: float(fit[name]) for name in _NUMBERS}
            | {"coef": line.mean[:-1], "boundary": fit["boundary"]}
            for fit, line in zip(state["fits"], lines, strict=True)
        ]
        if len(fits) != statistics.n_targets or any(f["boundary"] not in _BOUNDARIES for f in fits):
            raise ValueError("the saved fit is not one of the saved statistics")
        n_effective = float(state["n_effective"])
        if not (math.isfinite(n_effective) and all(map(_is_possible, fits))):
            raise ValueError("the saved fit has a number that no fit can have")
        return cls(fits, lines, n_effective)


def _is_possible(fit: dict[str, Any]) -> bool:
    """On a boundary the evidence, the risk and the divergence may be infinite."""
    variances = fit["prior_variance"], fit["noise_variance"]
    is_finite = math.isfinite(fit["intercept"] + fit["noise_variance"])
    return is_finite and min(variances) >= 0 and not any(math.isnan(fit[k]) for k in _NUMBERS)
