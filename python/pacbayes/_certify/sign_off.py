"""The certificate of a finished model, from its predictions on rows that it has not seen."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pacbayes._base.arrays import probability
from pacbayes._base.errors import locate
from pacbayes._certify.certificate import SIGN_OFF, Certificate
from pacbayes._certify.claim import Claim
from pacbayes._certify.coding import (
    Codebook,
    coded,
    coded_groups,
    column_name,
    in_order,
    plain_label,
)
from pacbayes._certify.losses import Loss, Miss, WrongAmong
from pacbayes._certify.scoring import Pairs, Scoring, named_loss, require_same_length
from pacbayes._certify.tallies import INFINITE_ERRORS, NO_CODES, Cells, Sums, with_tolerance
from pacbayes._core import tallies as core

_UNSEEN = (
    "The model must not have seen these rows: not in fitting or tuning, and not in being chosen "
    "among others."
)
UNSEEN_GROUPS = "Nor may it have seen any other row of these groups. Each group weighs the same."
_MOST_SEGMENTS = 10_000
# The arrays of this many rows stay in the processor's cache.
_ROWS_AT_ONCE = 2**15
_MOST_TARGETS_KEPT = 2**17
_TOLERANCES = core.DecimalGrid(4)


def certify(
    y_true: Any,
    y_pred: Any,
    loss: str = "zero_one",
    *,
    tolerance: float | None = None,
    miss_rate: float | None = None,
    target_range: tuple[float, float] | None = None,
    positive: Any = None,
    classes: Sequence[Any] | None = None,
    groups: Any = None,
    by: Any = None,
    delta: float = 0.05,
) -> Certificate:
    """Bound any model's loss on new rows, from its predictions on **rows that it has not seen**.

    The rows may be in any order. Fix every setting before you look at a bound.

    Parameters
    ----------
    y_true, y_pred : array-like
        Numbers, or labels of any type, paired by position. For "brier", `y_pred` holds the
        probability of the positive class, or a column of probabilities for each class.
    loss : str
        For classes: "zero_one", "recall", "precision", "false_positive_rate" or "brier". For
        numbers: "tolerance", "relative", "squared_error" or "absolute_error".
    tolerance : float, optional
        The largest error that is not a miss. For "relative", a share of the true value.
    miss_rate : float, optional
        In place of `tolerance`: find the least one that is missed at most this often.
    target_range : (low, high), optional
        Holds every possible target. Squared and absolute error need it, and clip predictions to it.
    positive : label, optional
        The class that recall, precision, the false-positive rate or one column of probabilities
        is about. For labels of 0 and 1, it is 1.
    classes : sequence of labels, optional
        Those of the columns of probabilities. By default their names, or else the sorted labels.
    groups : array-like, optional
        Rows that share a label, such as a customer's, count as one draw. The bound is then for a
        random row of a new group.
    by : array-like, optional
        Each row's segment. The result's `segments` has a certificate for each, and they hold
        together.
    delta : float
        The statement is false with at most this probability.

    Examples
    --------
    >>> import numpy as np, pacbayes as pb
    >>> price = np.linspace(100, 900, 2000)
    >>> estimate = price * np.random.default_rng(0).normal(1, 0.06, 2000)
    >>> region = ["north", "south"] * 1000
    >>> found = pb.certify(price, estimate, loss="relative", tolerance=0.1, by=region)
    >>> round(found.bound, 3), round(found.segments["north"].bound, 3)
    (0.105, 0.125)
    """
    chosen = named_loss(loss, target_range, tolerance, miss_rate)
    if loss == "brier" and classes is None and np.shape(y_pred)[1:] not in ((), (1,)):
        classes = _classes_of_columns(y_true, y_pred)
        if positive is not None:
            raise ValueError("with `positive`, give that class's column of probabilities alone")
    tally = SignOff(
        Scoring(chosen, positive, None if classes is None else list(classes)),
        delta,
        miss_rate=miss_rate,
        groups=None if groups is None else Grouping(column_name(groups)),
        by=None if by is None else Grouping(column_name(by)),
    )
    tally.update(y_true, y_pred, groups, by)
    return tally.result()


def _classes_of_columns(y_true: Any, y_pred: Any) -> list[Any]:
    column = coded(y_true, "y_true")
    seen = [column.levels[code] for code in np.flatnonzero(np.bincount(column.codes)).tolist()]
    names = list(getattr(y_pred, "columns", ()))
    if set(seen) <= set(names):
        return names
    if len(seen) != np.shape(y_pred)[1]:
        raise ValueError(
            f"y_pred has {np.shape(y_pred)[1]} columns, but y_true has {len(seen)} classes. "
            "Say whose each column is with `classes`"
        )
    return in_order(seen)


class Grouping(Codebook):
    """The labels of groups or of segments, and the name of their column."""

    def __init__(self, column: str | None) -> None:
        super().__init__()
        self.column = column
        self.declared: set[Any] = set()

    def codes_of(self, values: Any, name: str, n_rows: int) -> NDArray[Any]:
        column = coded_groups(values) if name == "groups" else coded(values, name)
        require_same_length(n_rows, **{name: len(column.codes)})
        if column.declared:
            self.declared.update(column.levels)
        return self.recode(column)


def claim_of(loss: Loss, delta: float, n_rows: int, groups: Grouping | None) -> Claim:
    """What every sign-off claims."""
    assumptions = [_UNSEEN]
    if groups is not None:
        assumptions.append(UNSEEN_GROUPS)
        if isinstance(loss, WrongAmong):
            assumptions.append(f"The random row is one that {loss.among} {loss.positive!r}.")
    return Claim(
        loss=loss,
        delta=delta,
        predictor="fixed",
        method=SIGN_OFF,
        n_samples=n_rows,
        assumptions=tuple(assumptions),
        unit="row" if groups is None else "group",
        group_column=groups.column if groups else None,
    )


class SignOff:
    """Tallies batches of rows. Memory grows with the groups and the segments, not with the rows."""

    def __init__(
        self,
        scoring: Scoring,
        delta: float,
        *,
        miss_rate: float | None = None,
        groups: Grouping | None = None,
        by: Grouping | None = None,
    ) -> None:
        self._scoring, self._delta = scoring, probability("delta", delta)
        self._miss_rate, self._groups, self._by = miss_rate, groups, by
        plain = groups is None and miss_rate is None
        self._sums = core.SegmentSums() if plain else core.CellSums()
        self._n_rows = 0
        # For the baseline: every row's target, or in a long table those at a regular stride.
        self._targets: NDArray[Any] = np.empty(0)
        self._stride = 1

    def update(self, y_true: Any, y_pred: Any, groups: Any = None, by: Any = None) -> None:
        with locate(offset=self._n_rows):
            pairs = self._scoring.pairs(y_true, y_pred)
            n_rows = len(pairs.y)
            groups = self._groups.codes_of(groups, "groups", n_rows) if self._groups else NO_CODES
            by = self._by.codes_of(by, "by", n_rows) if self._by else NO_CODES
        if self._by and len(self._by.codes) > _MOST_SEGMENTS:
            raise ValueError(
                f"`by` has more than {_MOST_SEGMENTS:,} different values. Cut numbers into bands "
                "first; for the customer or the site that rows share, use `groups`"
            )
        for start in range(0, n_rows, _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            with locate(offset=self._n_rows + start):
                self._add(self._scoring.checked(pairs.rows(rows)), groups[rows], by[rows])
        self._keep_targets(pairs.y)
        self._n_rows += n_rows

    def _add(self, pairs: Pairs, groups: NDArray[Any], segments: NDArray[Any]) -> None:
        loss = self._scoring.loss
        if isinstance(self._sums, core.SegmentSums):
            add = self._sums.count if loss.zero_one else self._sums.add
            add(self._scoring.losses(pairs), segments)
        elif self._miss_rate is None:
            self._sums.add(self._scoring.losses(pairs), segments, groups, NO_CODES)
        else:
            assert isinstance(loss, Miss)
            with np.errstate(over="ignore"):
                steps = _TOLERANCES.steps_above(loss.errors(*pairs))
            self._sums.add(np.zeros(len(steps)), segments, groups, steps)

    def _keep_targets(self, y: NDArray[Any]) -> None:
        while self._n_rows + len(y) > _MOST_TARGETS_KEPT * self._stride:
            self._targets, self._stride = self._targets[::7], 7 * self._stride
        self._targets = np.append(self._targets, y[-self._n_rows % self._stride :: self._stride])

    def result(self, assumptions: tuple[str, ...] = (), notes: tuple[str, ...] = ()) -> Certificate:
        """`assumptions` say how the rows were chosen."""
        if self._n_rows == 0:
            raise ValueError("there are no rows to certify")
        loss = self._scoring.loss
        if self._miss_rate is not None:
            loss = replace(loss, tolerance=math.inf)
        claim = claim_of(loss, self._delta, self._n_rows, self._groups)
        claim = replace(claim, assumptions=claim.assumptions + assumptions)
        notes += self._scoring.review_labels()
        table = self._sums.table()
        if loss.zero_one and not self._in_cells:
            table = table[:, :3]  # no bets were placed
        whole = Cells(*table.T) if self._in_cells else Sums.from_table(table.sum(axis=0))
        segments = self._segments(self._by, claim, table) if self._by else None
        found = self._certified(whole, replace(claim, segments=segments, notes=notes), self._delta)
        if found.reason is not None:
            return found
        variance = float(self._targets.var()) if loss.numeric and loss.convex else 0.0
        return replace(found, baseline=found._loss.baseline(self._targets, variance))

    @property
    def _in_cells(self) -> bool:
        return isinstance(self._sums, core.CellSums)

    def _certified(self, part: Sums | Cells, claim: Claim, delta: float) -> Certificate:
        if self._miss_rate is None or isinstance(part, Sums):
            return part.certificate(claim, delta)
        found = part.search(
            claim, delta, self._miss_rate, lambda at: with_tolerance(claim, _TOLERANCES.value(at))
        )
        if found.reason is None and found.tolerance == math.inf:
            return claim.unproved(INFINITE_ERRORS)
        return found

    def _parts(self, table: NDArray[Any]) -> Iterator[tuple[int, int, Sums | Cells]]:
        """The code, the number of rows and the tallies of each segment that has rows."""
        if not self._in_cells:
            for code in np.flatnonzero(table[:, 0]):
                yield int(code), int(table[code, 0]), Sums.from_table(table[code])
            return
        for piece in np.split(table, np.flatnonzero(np.diff(table[:, 0])) + 1):
            cells = Cells(*piece.T)
            yield int(cells.segments[0]), int(cells.rows.sum()), cells

    def _segments(self, by: Grouping, claim: Claim, table: NDArray[Any]) -> dict[Any, Certificate]:
        labels, parts = list(by.codes), list(self._parts(table))
        claim = replace(claim, segment_column=by.column)
        if self._groups:
            claim = replace(claim, assumptions=(*claim.assumptions, _layout(table, len(parts))))
        found = [
            self._certified(
                part, replace(claim, segment=labels[code], n_samples=n), self._delta / len(parts)
            )
            for code, n, part in parts
        ]
        for label in by.declared - {labels[code] for code, _, _ in parts}:
            found.append(replace(claim, segment=label, n_samples=0).unproved("there are none"))
        segments = {item.segment: item for item in found}
        if len(segments) < len(found):
            raise ValueError("two labels of `by` differ only in their type. Make them all text")
        return {label: segments[label] for label in in_order(map(plain_label, segments))}


def _layout(table: NDArray[Any], n_segments: int) -> str:
    """What makes it right to divide delta among the segments that these groups happen to show."""
    cells = Cells(*table.T)
    n_pairs = 1 + np.count_nonzero(np.diff(cells.segments) + np.abs(np.diff(cells.groups)))
    if n_pairs == len(np.unique(cells.groups)):
        return "Every group, new ones included, lies within one segment."
    return (
        f"There is no segment but these {n_segments:,}. A segment's bound is for a new group that "
        "has rows in it, and a random one of those."
    )
