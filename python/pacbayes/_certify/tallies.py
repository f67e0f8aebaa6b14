"""Bounds from the tallied losses of one fixed model. docs/proofs/sign-off.md has the proofs."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pacbayes import bounds
from pacbayes._base.arrays import FloatArray
from pacbayes._certify.certificate import Certificate
from pacbayes._certify.claim import Claim
from pacbayes._certify.losses import WrongAmong
from pacbayes._core import tallies as core

INFINITE_ERRORS = "too many errors are infinite, as those at a true value of 0 are"
BETS = np.array(core.BETS)
# In the core's tallies, no codes stand for a 0 in every row.
NO_CODES = np.empty(0, np.intp)


def best_bet(log_products: FloatArray, n: int, delta: float) -> dict[str, Any]:
    """The terms of `bounds.product` at the best of BETS.

    The choice is free for independent losses of one fixed model. It is not for snapshots, nor on a
    stream that is read more than once.
    """
    best = np.argmin(bounds.product(log_products, n, delta, bet=BETS))
    return {"log_product": log_products[best], "n": n, "delta": delta, "bet": BETS[best]}


def binomial(errors: Any, n: Any, delta: float) -> dict[str, Any]:
    """The terms of the exact `bounds.holdout`."""
    return {"risk": errors / n, "n": n, "delta": delta, "method": "binomial"}


def errors_allowed(n: int, delta: float, rate: float) -> int:
    """The most errors in n rows whose bound is at most `rate`, or -1."""

    def bound(errors: int) -> float:
        return float(bounds.holdout(**binomial(errors, n, delta)))

    return bisect_right(range(n + 1), rate, key=bound) - 1


def rows_for(rate: float, delta: float) -> int:
    """The fewest rows that certify `rate`, if none is an error."""
    return math.ceil(math.log(delta) / math.log1p(-rate))


class Sums(NamedTuple):
    """Of some independent losses."""

    rows: int
    counted: int
    total: float
    log_products: FloatArray  # empty if every loss is 0 or 1

    @classmethod
    def from_table(cls, row: FloatArray) -> "Sums":
        return cls(int(row[0]), int(row[1]), float(row[2]), row[3:])

    @classmethod
    def of(cls, losses: FloatArray) -> "Sums":
        sums = core.SegmentSums()
        sums.add(losses, NO_CODES)
        return cls.from_table(sums.table().sum(axis=0))

    def proof(self, delta: float) -> tuple[str, dict[str, Any]]:
        if len(self.log_products):
            return "product", best_bet(self.log_products, self.counted, delta)
        return "holdout", binomial(self.total, self.counted, delta)

    def certificate(self, claim: Claim, delta: float) -> Certificate:
        if reason := _too_few(claim, self.counted):
            return claim.unproved(reason)
        return claim.proved(*self.proof(delta), self.total / self.counted)


class Cells(NamedTuple):
    """The tallies of rows that share a segment, a group and a step of a grid."""

    segments: FloatArray
    groups: FloatArray
    steps: FloatArray
    rows: FloatArray
    counted: FloatArray
    totals: FloatArray

    def pick(self, which: slice | NDArray[np.bool_]) -> "Cells":
        return Cells(*(column[which] for column in self))

    def group_means(self) -> Callable[[FloatArray], FloatArray]:
        """A function from each cell's total loss to the groups' mean losses."""
        groups = np.unique_inverse(self.groups).inverse_indices
        sizes = np.bincount(groups, self.counted)
        some = sizes > 0
        return lambda totals: np.minimum(np.bincount(groups, totals)[some] / sizes[some], 1.0)

    def by_group(self) -> Callable[[FloatArray], Sums]:
        means = self.group_means()
        return lambda totals: Sums.of(means(totals))

    def certificate(self, claim: Claim, delta: float) -> Certificate:
        return self.by_group()(self.totals).certificate(claim, delta)

    def search(
        self, claim: Claim, delta: float, rate: float, claim_at: Callable[[int], Claim]
    ) -> Certificate:
        """Certify `rate` at the least step that allows it, where rows at later steps are errors.

        The search is free, but only for a bound that was fixed before it. So the terms are the
        worst that would have passed, not those of the step found.
        """
        steps = np.unique(self.steps[self.counted > 0])
        by_group = self.by_group() if claim.unit == "group" else None

        def sums_at(step: float) -> Sums:
            errors = self.counted * (self.steps > step)
            if by_group:
                return by_group(errors)
            return Sums(0, int(self.counted.sum()), float(errors.sum()), np.empty(0))

        n = sums_at(math.inf).counted
        if reason := _too_few(claim, n):
            return claim.unproved(reason)
        # A hair less, so that rounding in the formula cannot lift the bound above the rate.
        level, allowed = rate * (1 - 1e-12), -1 if by_group else errors_allowed(n, delta, rate)

        def passes(step: float) -> bool:
            sums = sums_at(step)
            if by_group:
                return bool(bounds.product(**sums.proof(delta)[1]) <= level)
            return sums.total <= allowed

        place = bisect_left(steps, True, key=passes)
        if place == len(steps):
            needed = max(rows_for(rate * (BETS[0] if by_group else 1), delta), n + 1)
            shortage = f"it takes {needed:,} {_units(claim)}, and there are only {n:,}"
            return claim.unproved(f"no limit is wide enough, since {shortage}")
        sums = sums_at(steps[place])
        formula, terms = sums.proof(delta)
        if by_group:
            terms["log_product"] = min(n * math.log1p(-terms["bet"] * level) - math.log(delta), 0)
        else:
            terms["risk"] = allowed / n
        return claim_at(int(steps[place])).proved(formula, terms, sums.total / n)


def with_tolerance(claim: Claim, tolerance: float) -> Claim:
    return replace(claim, loss=replace(claim.loss, tolerance=tolerance))


def _units(claim: Claim) -> str:
    if not isinstance(claim.loss, WrongAmong):
        return f"{claim.unit}s"
    return f"{claim.unit}s of the class {claim.loss.positive!r}"


def _too_few(claim: Claim, n: int) -> str | None:
    loss = claim.loss
    if n == 0 and claim.n_samples and isinstance(loss, WrongAmong):
        return f"no row {loss.among} {loss.positive!r}"
    if n == 0:
        return "there are no rows"
    if n == 1 and claim.unit == "group":
        return "the rows that count are all of one group, and so a single draw"
    return None
