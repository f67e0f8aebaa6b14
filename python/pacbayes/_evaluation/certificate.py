"""A certified model's loss on new rows, beside its bound. docs/diagnostics.md states the test."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pacbayes import bounds
from pacbayes._base.description import Figure, Section
from pacbayes._base.display import counted, percent
from pacbayes._certify.certificate import Certificate
from pacbayes._certify.losses import Loss, OutsideInterval, WrongClass
from pacbayes._certify.rounding import confidence
from pacbayes._certify.tallies import NO_CODES, Cells, Sums
from pacbayes._core import tallies as core
from pacbayes._diagnostics.answers import Classes, Numbers

_NEW_ROWS = (
    "The comparison holds only if these {0}s are new, so that the model has seen none of them, "
    "and are independent of each other."
)
_FOR_ROWS = (
    "The bound is for a random row, but this is the mean over groups. They compare only if a "
    "group's size has no bearing on its loss."
)


def is_comparable(certificate: Certificate) -> bool:
    return certificate._loss.numeric or certificate.loss == WrongClass.name


class Comparison:
    """Tallies one minus each loss, since a bound from above on that is one from below on it."""

    def __init__(self, certificate: Certificate) -> None:
        self._certificate, self._loss = certificate, certificate._loss
        self._rows, self._segments = core.SegmentSums(), core.SegmentSums()
        self._groups: core.CellSums | None = None
        self._n_outside = 0

    def add(
        self, answers: Numbers | Classes, segments: NDArray[Any] | None, groups: NDArray[Any] | None
    ) -> None:
        loss, y = self._loss, answers.y
        if isinstance(answers, Classes):
            losses = answers.predictions != y
        elif isinstance(loss, OutsideInterval):
            losses = ~((answers.lower <= y) & (y <= answers.upper))
        else:
            losses = loss.values(answers.predictions.clip(*loss.clip), y)
        self._n_outside += int(np.count_nonzero(y != y.clip(*loss.clip))) if loss.numeric else 0
        rest = 1 - np.minimum(losses, 1.0)
        self._rows.add(rest, NO_CODES)
        if segments is not None:
            self._segments.add(rest, segments)
        if groups is not None:
            self._groups = self._groups or core.CellSums()
            self._groups.add(rest, NO_CODES, groups, NO_CODES)

    def of_segment(self, code: int) -> float:
        """The mean over its rows."""
        return self._risk(Sums.from_table(self._segments.table()[code]))

    def _risk(self, sums: Sums) -> float:
        return self._loss.scale * max(1 - sums.total / sums.counted, 0.0)

    def values(self) -> dict[str, Any]:
        certificate, sums = self._certificate, Sums.from_table(self._rows.table()[0])
        if self._groups:
            cells = Cells(*self._groups.table().T)
            sums = cells.by_group()(cells.totals)
        elif self._loss.zero_one:
            sums = sums._replace(log_products=np.empty(0))  # the binomial bound is exact
        at_least = None
        if self._groups or certificate.unit == "row":
            formula, terms = sums.proof(certificate.delta)
            rest = float(getattr(bounds, formula)(**terms))
            at_least = self._loss.scale * max(1 - rest, 0.0)
        return {
            "statement": certificate._statement,
            "loss": certificate.loss,
            "bound": certificate.bound,
            "observed": self._risk(sums),
            "at_least": at_least,
            "more_than_chance": None if at_least is None else at_least > certificate.bound,
            "delta": certificate.delta,
            "unit": "group" if self._groups else "row",
            "n_counted": sums.counted,
            "rows_outside_range": self._n_outside,
        }


def as_text(loss: Loss, risk: float) -> str:
    return percent(risk, 2) if loss.zero_one else f"{loss.readable(risk):,.5g}"


def as_section(certificate: Certificate, found: dict[str, Any]) -> Section:
    loss, unit, at_least = certificate._loss, found["unit"], found["at_least"]
    observed, bound = as_text(loss, found["observed"]), loss.bound_text(certificate.bound)
    side = "within" if found["observed"] <= certificate.bound else "above"
    lead = f"The loss on these rows, {observed}, is {side} the certified bound of {bound}"
    notes, advice = [f"The certificate: {found['statement']}", _NEW_ROWS.format(unit)], []
    facts = [
        ("loss", loss.title),
        ("bound", bound),
        (f"on {counted(found['n_counted'], unit)}", observed),
    ]
    if at_least is None:
        advice.append(
            "The certificate is for new groups, and these rows name none. So this is the mean over "
            "rows, and there is no test: give `groups`."
        )
    else:
        facts.append(
            (
                f"on such rows at least, with {confidence(certificate.delta)} confidence",
                as_text(loss, at_least),
            )
        )
        if found["more_than_chance"]:
            lead += ", by more than chance"
        elif side == "above":
            lead += ", but chance alone could do that"
        if unit != certificate.unit:
            notes.insert(0, _FOR_ROWS)
        elif found["more_than_chance"]:
            notes.insert(0, "The bound does not hold for rows like these. Certify again on some.")
    if outside := found["rows_outside_range"]:
        notes.append(
            f"The target is outside the certificate's range in {counted(outside, 'row')}, which "
            "breaks its assumption. No row counts for more than the largest loss in that range."
        )
    caption = "The loss on these rows, beside the bound."
    arguments = {"result": certificate, "observed": found["observed"]}
    figure = Figure(caption, "_certificates.against_bound", arguments, 3)
    return Section("Certificate", (), facts, notes, figure, f"{lead}.", advice)
