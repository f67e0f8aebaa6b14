"""A threshold on scores, with a guaranteed recall or precision."""

import math
from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pacbayes import bounds
from pacbayes._base.arrays import probability
from pacbayes._base.description import Described, Description
from pacbayes._base.errors import locate
from pacbayes._certify.certificate import Certificate
from pacbayes._certify.claim import Claim
from pacbayes._certify.coding import column_name
from pacbayes._certify.losses import Precision, Recall
from pacbayes._certify.scoring import Scoring, numbers, require_same_length
from pacbayes._certify.sign_off import Grouping, claim_of
from pacbayes._certify.tallies import BETS, NO_CODES, Cells, binomial, rows_for
from pacbayes._core import require_finite
from pacbayes._core import tallies as core

_GRID = core.DecimalGrid(5)
# The precision of fewer rows than this says too little to plan a larger sample by.
_FEWEST_TO_PLAN_BY = 10
_LARGEST_PLAN = 10**9


@dataclass(frozen=True)
class CertifiedThreshold(Described):
    """The rule that a row is positive if ``score >= threshold``, and its guarantee.

    Attributes
    ----------
    certificate : Certificate
        Of the rule's recall or precision. If no threshold qualifies, its `reason` says why.
    rows_needed : int or None
        If none qualifies, about how many rows like these it would take. None if one does, or if
        these rows give no sign that more would help.

    Examples
    --------
    >>> import numpy as np, pacbayes as pb
    >>> fraud = np.arange(4000) % 5 == 0
    >>> score = np.random.default_rng(0).normal(size=4000) + 2.5 * fraud
    >>> too_few = pb.certify_threshold(fraud[:300], score[:300], recall=0.99)
    >>> too_few.threshold, too_few.to_dict()["rows_needed"]
    (None, 1495)
    """

    certificate: Certificate
    rows_needed: int | None = None

    @property
    def threshold(self) -> float | None:
        """None if no threshold can be certified."""
        return self.certificate.threshold

    def __str__(self) -> str:
        return str(self.certificate)

    def _description(self) -> Description:
        return self.certificate._description()._replace(values=self.to_dict)

    def to_dict(self) -> dict[str, Any]:
        """Return the threshold, the rows needed and the certificate as JSON values."""
        found = {"threshold": self.threshold, "rows_needed": self.rows_needed}
        return found | {"certificate": self.certificate.to_dict()}

    def _to_state(self) -> dict[str, Any]:
        return {"certificate": self.certificate._to_state(), "rows_needed": self.rows_needed}

    @classmethod
    def _from_state(cls, state: Mapping[str, Any]) -> Self:
        needed = state["rows_needed"]
        return cls(Certificate._from_state(state["certificate"]), needed and int(needed))


def certify_threshold(
    y_true: Any,
    scores: Any,
    *,
    recall: float | None = None,
    precision: float | None = None,
    positive: Any = None,
    groups: Any = None,
    delta: float = 0.05,
) -> CertifiedThreshold:
    """Choose a threshold with a guaranteed recall or precision on new rows.

    The model that gave the scores **must not have seen these rows**.

    Parameters
    ----------
    y_true : array-like
        Labels of any type.
    scores : array-like
        Numbers that are higher for the positive class. They need not be probabilities.
    recall, precision : float
        Give one. The result is the highest threshold that guarantees the recall, or the lowest
        found that guarantees the precision.
    positive, groups, delta
        As for `certify`. No proof covers `groups` with `precision`.

    Examples
    --------
    >>> import numpy as np, pacbayes as pb
    >>> fraud = np.arange(4000) % 5 == 0
    >>> score = np.random.default_rng(0).normal(size=4000) + 2.5 * fraud
    >>> pb.certify_threshold(fraud, score, recall=0.9).threshold
    1.041
    """
    grouping = None if groups is None else Grouping(column_name(groups))
    search = ThresholdSearch(recall, precision, positive, grouping, delta)
    search.update(y_true, scores, groups)
    return search.result()


class ThresholdSearch:
    """Tallies batches by score. A step is minus that of the grid, so high scores come first."""

    def __init__(
        self,
        recall: float | None,
        precision: float | None,
        positive: Any,
        groups: Grouping | None,
        delta: float,
    ) -> None:
        if (recall is None) == (precision is None):
            raise ValueError("give one of `recall` and `precision`")
        if precision is not None and groups is not None:
            raise ValueError(
                "no proof covers a search for `precision` with `groups`. Choose the threshold on "
                "other groups, and certify its predictions with `loss='precision'`"
            )
        loss = Precision() if recall is None else Recall()
        target = probability(loss.name, precision if recall is None else recall)
        self._rate = min(float(1 - Decimal(repr(target))), math.nextafter(1, 0))
        self._scoring, self._groups = Scoring(loss, positive), groups
        self._delta, self._sums = probability("delta", delta), core.CellSums()
        self._n_rows = 0
        self._precision: Any = np.float64

    def update(self, y_true: Any, scores: Any, groups: Any = None) -> None:
        with locate(offset=self._n_rows):
            is_half = str(getattr(scores, "dtype", "")).lower() == "float16"
            positives, scores = self._scoring.targets(y_true), numbers(scores, "scores")
            require_same_length(len(positives), scores=len(scores))
            require_finite(scores, "scores")
            codes = self._groups.codes_of(groups, "groups", len(scores)) if self._groups else None
        self._precision = kind = np.float16 if is_half else scores.dtype.type
        steps = _GRID.steps_above(-(scores if kind is np.float64 else _widened(scores, kind)))
        self._sums.add(positives, NO_CODES, NO_CODES if codes is None else codes, steps)
        self._n_rows += len(scores)

    def result(
        self, assumptions: tuple[str, ...] = (), notes: tuple[str, ...] = ()
    ) -> CertifiedThreshold:
        """`assumptions` say how the rows were chosen."""
        if self._n_rows == 0:
            raise ValueError("there are no rows to certify")
        self._scoring.review_labels()
        claim = claim_of(self._scoring.loss, self._delta, self._n_rows, self._groups)
        claim = replace(claim, assumptions=claim.assumptions + assumptions, notes=notes)
        cells = Cells(*self._sums.table().T)
        if not cells.totals.any():
            return CertifiedThreshold(
                claim.unproved(f"no row is of the class {claim.loss.positive!r}")
            )
        search = self._for_recall if isinstance(claim.loss, Recall) else self._for_precision
        found, needed = search(cells, claim)
        if needed is not None:
            found = replace(
                found, reason=f"{found.reason}. A sample of about {needed:,} rows should do"
            )
        return CertifiedThreshold(found, needed)

    def _claim_at(self, cells: Cells, claim: Claim, step: int) -> Claim:
        """About the rule that flags the rows up to `step`."""
        # Now a comparison gives the same answer in the scores' precision and in double precision.
        with np.errstate(over="ignore"):
            threshold = float(self._precision(_GRID.value(-step)))
        if not math.isfinite(threshold):
            raise ValueError("the scores are too large for a threshold: rescale them")
        flagged = cells.pick(cells.steps <= step)
        hits, n = flagged.totals.sum(), flagged.rows.sum()
        note = (
            f"Of these rows it flags {n / self._n_rows:.1%}, with a precision of {hits / n:.1%} "
            f"and a recall of {hits / cells.totals.sum():.1%}. Those are estimates."
        )
        return replace(claim, threshold=threshold, notes=(*claim.notes, note))

    def _for_recall(self, cells: Cells, claim: Claim) -> tuple[Certificate, int | None]:
        positives = cells._replace(counted=cells.totals)
        found = positives.search(
            claim, self._delta, self._rate, lambda step: self._claim_at(cells, claim, step)
        )
        if found.reason is None:
            return found, None
        if self._groups:
            n, rate = len(np.unique(cells.groups[cells.totals > 0])), self._rate * BETS[0]
        else:
            n, rate = int(cells.totals.sum()), self._rate
        return found, math.ceil(self._n_rows * max(rows_for(rate, self._delta), n + 1) / n)

    def _for_precision(self, cells: Cells, claim: Claim) -> tuple[Certificate, int | None]:
        """Precision may rise and fall, so each of a list of ranks pays its share of delta."""
        flagged, wrong = np.cumsum(cells.rows), np.cumsum(cells.rows - cells.totals)
        ranks = _ranks(self._n_rows, self._rate, self._delta)
        # The cell of the row after each rank. The rule flags the cells before it.
        ends = np.unique(np.searchsorted(flagged, ranks, side="right"))
        ends = ends[ends > 0]
        delta, n, errors = self._delta / max(len(ranks), 1), flagged[ends - 1], wrong[ends - 1]
        passed = np.flatnonzero(bounds.holdout(**binomial(errors, n, delta)) <= self._rate)
        if len(passed):
            last = passed[-1]
            claim = self._claim_at(cells, claim, int(cells.steps[ends[last]]) - 1)
            terms = binomial(errors[last], int(n[last]), delta)
            return claim.proved("holdout", terms, terms["risk"]), None
        needed = self._rows_for_precision(flagged[:-1], wrong[:-1])
        reason = f"no threshold guarantees a precision of {100 * (1 - self._rate):.10g}%"
        if needed is None:
            return claim.unproved(f"{reason}, and these rows give no sign that more would"), None
        return claim.unproved(f"{reason} from so few rows"), needed

    def _rows_for_precision(self, flagged: NDArray[Any], wrong: NDArray[Any]) -> int | None:
        """The size at which the most promising threshold would pass, if its rates stayed."""
        hopeful = (flagged >= _FEWEST_TO_PLAN_BY) & (wrong < self._rate * flagged)
        if not hopeful.any():
            return None
        shares, risks = flagged[hopeful] / self._n_rows, wrong[hopeful] / flagged[hopeful]
        best = np.argmax(shares * bounds.binary_kl(risks, self._rate))

        def passes(n_rows: int) -> bool:
            n = math.ceil(shares[best] * n_rows)
            terms = binomial(round(risks[best] * n), n, self._delta / math.sqrt(n_rows))
            return bool(bounds.holdout(**terms) <= self._rate)

        sizes = range(self._n_rows + 1, _LARGEST_PLAN)
        place = bisect_left(sizes, True, key=passes)
        return sizes[place] if place < len(sizes) else None


def _ranks(n_rows: int, rate: float, delta: float) -> NDArray[Any]:
    """From the fewest rows that could pass, in steps as large as the noise in a count."""
    first = math.sqrt(rows_for(rate, delta / math.sqrt(n_rows)))
    ranks = np.round(np.arange(min(first, n_rows), math.sqrt(n_rows)) ** 2)
    return ranks[ranks < n_rows]


def _widened(scores: NDArray[Any], kind: Any) -> NDArray[np.float64]:
    """The largest double that rounds to each, and so the last threshold that it reaches."""
    with np.errstate(over="ignore"):
        above: NDArray[Any] = np.nextafter(scores.astype(kind, copy=False), kind(np.inf))
        middle: NDArray[np.float64] = (scores.astype(np.float64) + above) / 2
        return np.where(middle.astype(kind) == scores, middle, np.nextafter(middle, -np.inf))
