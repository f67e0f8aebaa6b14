"""The statement that every certified model makes, with the terms that prove it."""

from __future__ import annotations

import json
import math
import numbers
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from pacbayes import bounds
from pacbayes._base.description import Described, Description, Figure, Section
from pacbayes._certify.coding import plain_label
from pacbayes._certify.losses import LOSSES, Loss, Miss, WrongAmong
from pacbayes._certify.rounding import confidence

_SUBJECTS = {"fixed": "this model", "gibbs": "this randomised model", "vote": "this vote"}
_INDEPENDENCE = (
    "This assumes that the rows, and the new ones, are independent draws from one population. "
    "It does not hold for time series or repeated customers."
)
_INDEPENDENT_GROUPS = (
    "This assumes that the groups, and the new ones, are independent draws from one population. "
    "It says nothing of further rows of the groups that were seen."
)
_NOT_POOLED = "averaged over the groups that have such a rate"
_SEGMENTS_CAPTION = "Each segment's bound, and its loss on these rows."
_MOST_SEGMENTS_DRAWN = 40
_CAPTION = "The bound, beside the loss on the rows it counted and that of a constant prediction."
TRIVIAL = "trivial"
_UNITS = ("row", "group")
# Certificates saved by release 0.1 lack these fields.
_OPTIONAL = (
    *("unit", "group_column", "n_classes", "positive", "threshold"),
    *("segments", "segment", "segment_column", "reason", "notes"),
)
SIGN_OFF = "sign_off"
_OF_USERS_MODELS = ("erm", "soft_erm", "gibbs", "first_order", "tandem", SIGN_OFF)


@dataclass(frozen=True, kw_only=True)
class Certificate(Described):
    """A proven bound on a model's expected loss on new rows.

    With probability at least ``1 - delta`` over independent, identically distributed rows,
    the expected loss of what the model's ``predict`` does is at most ``bound``.

    Attributes
    ----------
    bound : float
        In the loss's own units: a mean squared error, or a rate.
    delta : float
        The statement is false with at most this probability.
    at_least : float or None
        For recall and precision, ``1 - bound``: their loss is the share that is missed or wrong.
    loss : str
        A loss of `certify`, or "bounded" for losses that the user computed.
    predictor : {"fixed", "gibbs", "vote"}
        Whether the model is deterministic, drawn afresh for each row, or a weighted vote.
    method : str
        The construction that gave the bound, such as "holdout".
    formula, terms, scale
        ``bound`` is ``scale * getattr(pacbayes.bounds, formula)(**terms)``, cut at the largest
        possible loss. ``terms["delta"]`` is below ``delta`` where a choice was paid for.
        The formula ``"trivial"`` means that no row was counted.
    n_samples, n_counted : int
        The rows given, and those of them that the bound counts.
    empirical_risk : float or None
        The mean loss on the counted rows.
    baseline : float or None
        The loss of the best constant prediction on the sample. An estimate, not a bound.
    tolerance : float or None
        The largest error that the tolerance loss does not count as a miss.
    target_range : tuple of float or None
        The interval that the user stated to hold every target, new ones included.
    seed : int or None
        The seed that split the rows. Given as `random_state`, it repeats the fit on the same rows,
        in the version that made it.
    anytime : bool
        Whether the statement holds at every moment of a stream at once.
    assumptions : tuple of str
        What the statement assumes besides independent, identically distributed rows.
    unit : {"row", "group"}
        What is drawn independently, and what ``n_counted`` counts. For groups, the statement is
        about a random row of a new group.
    group_column : str or None
        The name of the column of groups, if it had one.
    n_classes : int or None
        For the Brier score, whose largest value is 2 if there are more than two classes.
    positive : label or None
        The class whose recall, precision, false-positive rate or Brier score is bounded.
    threshold : float or None
        The statement is about the rule that a row is positive if ``score >= threshold``.
    segments : dict or None
        A certificate for each segment. They hold together, with probability ``1 - delta``.
    segment, segment_column : label, str or None
        In one of those, its segment, and the name of their column if it had one.
    reason : str or None
        Why the rows allowed no statement.
    notes : tuple of str
        Remarks on the rows, which are no part of the statement.

    Examples
    --------
    >>> import pacbayes as pb
    >>> certificate = pb.certify([0, 1] * 200, [1, 1] * 12 + [0, 1] * 188)  # 12 errors in 400
    >>> round(certificate.bound, 4), round(certificate.recompute(), 4)
    (0.0482, 0.0482)
    >>> certificate.beats_constant, certificate.at_least
    (True, None)
    >>> pb.Certificate.from_dict(certificate.to_dict()) == certificate
    True
    >>> text = certificate.to_json()
    """

    bound: float = field(init=False)
    delta: float
    loss: str
    predictor: str
    method: str
    formula: str
    terms: Mapping[str, Any] = field(hash=False)
    scale: float = 1.0
    n_samples: int
    n_counted: int
    empirical_risk: float | None
    baseline: float | None = None
    tolerance: float | None = None
    target_range: tuple[float, float] | None = None
    seed: int | None = None
    anytime: bool = False
    assumptions: tuple[str, ...] = ()
    unit: str = "row"
    group_column: str | None = None
    n_classes: int | None = None
    positive: Any = None
    threshold: float | None = None
    segments: Mapping[Any, Certificate] | None = field(default=None, hash=False)
    segment: Any = None
    segment_column: str | None = None
    reason: str | None = None
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for name, value in self._in_plain_types().items():
            object.__setattr__(self, name, value)
        self._check()
        object.__setattr__(self, "bound", self.recompute())

    def recompute(self) -> float:
        """Evaluate the bound from ``formula``, ``terms`` and ``scale``."""
        if self.formula == TRIVIAL:
            return self._loss.scale
        if self.formula not in bounds.__all__:
            raise ValueError(f"formula must name a function of pacbayes.bounds: {self.formula!r}")
        value = float(getattr(bounds, self.formula)(**self.terms))
        return min(self.scale * value, self._loss.scale)

    @property
    def beats_constant(self) -> bool | None:
        """Whether the bound is below ``baseline``; None if that is unknown."""
        return None if self.baseline is None else self.bound < self.baseline

    @property
    def at_least(self) -> float | None:
        """The guaranteed recall or precision; None for any other loss."""
        return 1 - self.bound if self._loss.complemented else None

    def __str__(self) -> str:
        lines = [self._statement]
        if self.segments:
            lines += [self._together, *(f"  {item._statement}" for item in self.segments.values())]
        return "\n".join([*lines, *self.notes])

    @property
    def _together(self) -> str:
        first = next(iter((self.segments or {}).values()))
        own = "".join(f" Assumed: {t}" for t in first.assumptions if t not in self.assumptions)
        return (
            f"The bounds of the segments hold all together with {confidence(self.delta)} "
            f"confidence. The bound over all rows is a separate statement.{own}"
        )

    @property
    def _statement(self) -> str:
        if self.reason is not None:
            return f"Nothing can be certified{self._where(' for the rows')}: {self.reason}."
        moment = " at every moment of the stream" if self.anytime else ""
        claim = self._loss.claim(_SUBJECTS[self.predictor], self.bound, self._new_data)
        if self.unit == "group":
            moment += f" from {self.n_counted:,} group{'s' * (self.n_counted != 1)}"
        return (
            f"With {confidence(self.delta)} confidence{moment}, "
            f"{claim}{self._clip()}{self._rule()}{self._caveat()}{self._proviso()}."
        )

    def to_dict(self) -> dict[str, Any]:
        """Return every field and the sentence as JSON values, with None for infinity."""
        return self._to_state() | {
            "segments": self.segments and [item.to_dict() for item in self.segments.values()],
            "at_least": self.at_least,
            "beats_constant": self.beats_constant,
            "statement": self._statement,
        }

    def to_json(self) -> str:
        """Return `to_dict` as JSON text."""
        return json.dumps(self.to_dict(), indent=2, allow_nan=False)

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Certificate:
        """Rebuild a certificate from `to_dict`, checking that its terms give its bound."""
        try:
            names = [item.name for item in fields(cls) if item.init]
            given = {
                name: values[name] for name in names if name in values or name not in _OPTIONAL
            }
            given["terms"] = {
                name: math.inf if term is None else term for name, term in given["terms"].items()
            }
            if issubclass(LOSSES.get(given["loss"], Loss), Miss) and given["tolerance"] is None:
                given["tolerance"] = math.inf
            if given.get("segments") is not None:
                parts = map(cls.from_dict, given["segments"])
                given["segments"] = {part.segment: part for part in parts}
            certificate, stated = cls(**given), float(values["bound"])
        except (KeyError, TypeError, AttributeError, OverflowError) as error:
            raise ValueError(f"not a certificate: {type(error).__name__}: {error}") from error
        if not math.isclose(certificate.bound, stated, rel_tol=1e-9):
            raise ValueError(
                f"the certificate states a bound of {stated}, "
                f"but its terms give {certificate.bound}"
            )
        return certificate

    def _to_state(self) -> dict[str, Any]:
        state = {item.name: getattr(self, item.name) for item in fields(self)}
        state["segments"] = self.segments and [part._to_state() for part in self.segments.values()]
        return {name: _to_json(value) for name, value in state.items()}

    @classmethod
    def _from_state(cls, state: Mapping[str, Any]) -> Certificate:
        return cls.from_dict(state)

    def _description(self) -> Description:
        loss = self._loss
        risks = {
            "at least" if loss.complemented else "bound": self.bound,
            "on the counted rows": self.empirical_risk,
            "of the best constant": self.baseline,
        }
        among = (
            f"of {self.n_samples:,}" if self.unit == "row" else f"({self.n_samples:,} rows in all)"
        )
        facts = [
            ("loss", loss.title),
            *((name, loss.bound_text(risk)) for name, risk in risks.items() if risk is not None),
            (f"{self.unit}s counted", f"{self.n_counted:,} {among}"),
            ("method", self.method),
            ("predictor", self.predictor),
            *([] if self.seed is None else [("seed", str(self.seed))]),
        ]
        figure = Figure(_CAPTION, "_certificates.certificate", {"result": self}, 4)
        notes = [_INDEPENDENCE if self.unit == "row" else _INDEPENDENT_GROUPS, *self.assumptions]
        title, data = "", Section("Data")
        if self.method == SIGN_OFF:
            title, data = (
                "Sign-off",
                Section("Data", notes=[f"{self.n_samples:,} rows.", *self.notes]),
            )
        advice = () if self.method == SIGN_OFF else self.notes
        verdict = Section("Certificate", (), facts, notes, figure, self._statement, advice)
        terms = Section(f"Terms of the formula {self.formula}", (), list(self.terms.items()))
        sections = [self._of_segments([*self.segments.values()])] if self.segments else []
        return Description(
            title, sections + [terms] * bool(self.terms), self.to_dict, data, verdict
        )

    def _of_segments(self, parts: list[Certificate]) -> Section:
        loss, searched = self._loss, any(part.tolerance != self.tolerance for part in parts)
        limit = "at least" if loss.complemented else "at most"
        header = [parts[0].segment_column or "segment", f"{self.unit}s counted", "on those", limit]
        rows: list[list[object]] = []
        for part in parts:
            risks = (part.empirical_risk, part.bound)
            texts = [None if risk is None else loss.bound_text(risk) for risk in risks]
            rows.append([str(part.segment), f"{part.n_counted:,}", *texts])
            if searched:
                rows[-1].append(None if part.reason else part._loss._limit_text)  # type: ignore[attr-defined]
        notes = [part._statement for part in parts if part.reason]
        figure = Figure(
            _SEGMENTS_CAPTION, "_certificates.segments", {"result": self}, len(parts) + 2
        )
        drawn = None if searched or len(parts) > _MOST_SEGMENTS_DRAWN else figure
        header += ["miss by more than"] * searched
        return Section("Segments", header, rows, notes, drawn, lead=self._together)

    @property
    def _loss(self) -> Loss:
        return LOSSES[self.loss](self.target_range, self.tolerance, self.n_classes, self.positive)

    @property
    def _new_data(self) -> str:
        if self.unit == "row":
            return self._where("new data") or "new data"
        name = "group" if self.group_column is None else repr(self.group_column)
        if isinstance(self._loss, WrongAmong):
            rows = f"the rows of a new {name}"
            return f"{self._where(rows) or rows}, {_NOT_POOLED},"
        rows = f"a random row of a new {name}"
        return self._where(rows) or rows

    def _where(self, rows: str) -> str:
        if self.segment is None:
            return ""
        if self.segment_column is None:
            return f"{rows} in the segment {self.segment!r}"
        return f"{rows} where {self.segment_column!r} is {self.segment!r}"

    def _in_plain_types(self) -> dict[str, Any]:
        kinds: dict[str, Any] = dict.fromkeys(
            ("delta", "scale", "empirical_risk", "baseline", "tolerance"), float
        )
        kinds |= dict.fromkeys(("n_samples", "n_counted", "seed", "n_classes"), int)
        kinds |= dict.fromkeys(("group_column", "segment_column", "reason"), str)
        kinds |= {"threshold": float, "positive": plain_label, "segment": plain_label}
        plain: dict[str, Any] = {
            name: kind(getattr(self, name))
            for name, kind in kinds.items()
            if getattr(self, name) is not None
        }
        if self.target_range is not None:
            low, high = self.target_range
            plain["target_range"] = (float(low), float(high))
        plain["terms"] = {
            name: _plain(term) for name, term in self.terms.items() if term is not None
        }
        plain["assumptions"] = tuple(map(str, self.assumptions))
        plain["notes"] = tuple(map(str, self.notes))
        return plain | {"anytime": bool(self.anytime), "method": str(self.method)}

    def _check(self) -> None:
        if self.loss not in LOSSES:
            raise ValueError(f"loss must be one of {tuple(LOSSES)}, got {self.loss!r}")
        if self.predictor not in _SUBJECTS:
            raise ValueError(f"predictor must be one of {tuple(_SUBJECTS)}, got {self.predictor!r}")
        if self.unit not in _UNITS:
            raise ValueError(f"unit must be one of {_UNITS}, got {self.unit!r}")
        if not 0 < self.terms.get("delta", self.delta) <= self.delta <= 1:
            raise ValueError(f"delta must be in (0, 1] and cover its terms' own, got {self.delta}")
        if not 0 <= self.n_counted <= self.n_samples:
            raise ValueError(f"cannot count {self.n_counted} rows out of {self.n_samples}")
        spent = sum(part.terms.get("delta", 0) for part in (self.segments or {}).values())
        if spent > self.delta * (1 + 1e-9):
            raise ValueError(f"the segments spend a delta of {spent}, more than {self.delta}")
        self._loss.check()
        sizes = {name: getattr(self, name) for name in ("scale", "empirical_risk", "baseline")}
        for name, value in (sizes | {"the largest loss": self._loss.scale}).items():
            if value is not None and not 0 <= value < math.inf:
                raise ValueError(f"{name} must be finite and not negative, got {value}")

    def _clip(self) -> str:
        """Our own models always clip; the user's model does so only when called through ours."""
        watched = self.anytime and self.method == "holdout"
        if self.target_range is None or not (watched or self.method in _OF_USERS_MODELS):
            return ""
        return " when its predictions are clipped to [{:.15g}, {:.15g}]".format(*self.target_range)

    def _rule(self) -> str:
        if self.threshold is None:
            return ""
        return f" when a score of {self.threshold!r} or more counts as positive"

    def _proviso(self) -> str:
        whole = self.method == SIGN_OFF and self.segment is None
        seen = "not seen these rows" if self.unit == "row" else "seen no row of these groups"
        return f", provided that the model has {seen}" * whole

    def _caveat(self) -> str:
        if self.tolerance == math.inf:
            return ""
        if self.bound >= self._loss.scale:
            return ", which is true of any model and no better than a constant prediction"
        if self.baseline is None or self.beats_constant:
            return ""
        constant = self._loss.estimate_text(self.baseline)
        return f", which is no better than a constant prediction ({constant})"


def _plain(term: Any) -> Any:
    if isinstance(term, str):
        return term
    if hasattr(term, "tolist"):
        term = term.tolist()
    if isinstance(term, list | tuple):
        return [_plain(item) for item in term]
    return int(term) if isinstance(term, numbers.Integral) else float(term)


def _to_json(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: _to_json(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_to_json(item) for item in value]
    return None if isinstance(value, float) and math.isinf(value) else value
