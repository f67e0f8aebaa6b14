"""The statement that every certified model makes, with the terms that prove it."""

from __future__ import annotations

import json
import math
import numbers
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from pacbayes import bounds
from pacbayes._base.arrays import probability
from pacbayes._base.description import Described, Description, Figure, Section
from pacbayes._certify.losses import LOSSES, Loss, Miss
from pacbayes._certify.rounding import confidence

_SUBJECTS = {"fixed": "this model", "gibbs": "this randomised model", "vote": "this vote"}
_INDEPENDENCE = (
    "This assumes that the rows, and the new ones, are independent draws from one population. "
    "It does not hold for time series or repeated customers."
)
_CAPTION = "The bound, beside the loss on the rows it counted and that of a constant prediction."
_TRIVIAL = "trivial"
_UNITS = ("row", "group")
# Certificates saved by release 0.1 lack these fields.
_OPTIONAL = ("unit", "group_column", "n_classes")
_OF_USERS_MODELS = ("erm", "soft_erm", "gibbs", "first_order", "tandem")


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
    loss : {"squared_error", "tolerance", "zero_one", "bounded"}
    predictor : {"fixed", "gibbs", "vote"}
    method : str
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
        The seed that split the rows.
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

    def __post_init__(self) -> None:
        for name, value in self._in_plain_types().items():
            object.__setattr__(self, name, value)
        self._check()
        object.__setattr__(self, "bound", self.recompute())

    def recompute(self) -> float:
        """Evaluate the bound from ``formula``, ``terms`` and ``scale``."""
        if self.formula == _TRIVIAL:
            return self._loss.scale
        if self.formula not in bounds.__all__:
            raise ValueError(f"formula must name a function of pacbayes.bounds: {self.formula!r}")
        value = float(getattr(bounds, self.formula)(**self.terms))
        return min(self.scale * value, self._loss.scale)

    @property
    def beats_constant(self) -> bool | None:
        """Whether the bound is below ``baseline``; None if that is unknown."""
        return None if self.baseline is None else self.bound < self.baseline

    def __str__(self) -> str:
        moment = " at every moment of the stream" if self.anytime else ""
        claim = self._loss.claim(_SUBJECTS[self.predictor], self.bound, self._new_data)
        if self.unit == "group":
            moment += f" from {self.n_counted:,} group{'s' * (self.n_counted != 1)}"
        return (
            f"With {confidence(self.delta)} confidence{moment}, "
            f"{claim}{self._clip()}{self._caveat()}."
        )

    def to_dict(self) -> dict[str, Any]:
        """Return every field and the sentence as JSON values, with None for infinity."""
        return self._to_state() | {"beats_constant": self.beats_constant, "statement": str(self)}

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
        return {item.name: _to_json(getattr(self, item.name)) for item in fields(self)}

    @classmethod
    def _from_state(cls, state: Mapping[str, Any]) -> Certificate:
        return cls.from_dict(state)

    def _description(self) -> Description:
        loss = self._loss
        risks = {
            "bound": self.bound,
            "on the counted rows": self.empirical_risk,
            "of the best constant": self.baseline,
        }
        facts = [
            ("loss", loss.title),
            *((name, loss.bound_text(risk)) for name, risk in risks.items() if risk is not None),
            ("rows counted", f"{self.n_counted:,} of {self.n_samples:,}"),
            ("method", self.method),
            ("predictor", self.predictor),
            *([] if self.seed is None else [("seed", str(self.seed))]),
        ]
        figure = Figure(_CAPTION, "_certificates.certificate", {"result": self}, 4)
        notes = [_INDEPENDENCE, *self.assumptions]
        verdict = Section("Certificate", (), facts, notes, figure, lead=str(self))
        terms = Section(f"Terms of the formula {self.formula}", (), list(self.terms.items()))
        return Description("", [terms] if self.terms else [], self.to_dict, verdict=verdict)

    @property
    def _loss(self) -> Loss:
        return LOSSES[self.loss](self.target_range, self.tolerance, self.n_classes)

    @property
    def _new_data(self) -> str:
        if self.unit == "row":
            return "new data"
        name = "group" if self.group_column is None else repr(self.group_column)
        return f"a random row of a new {name}"

    def _in_plain_types(self) -> dict[str, Any]:
        kinds: dict[str, type] = dict.fromkeys(
            ("delta", "scale", "empirical_risk", "baseline", "tolerance"), float
        )
        kinds |= dict.fromkeys(("n_samples", "n_counted", "seed", "n_classes"), int)
        kinds["group_column"] = str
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

    def _caveat(self) -> str:
        if self.tolerance == math.inf:
            return ""
        if self.bound >= self._loss.scale:
            return ", which is true of any model and no better than a constant prediction"
        if self.baseline is None or self.beats_constant:
            return ""
        constant = self._loss.estimate_text(self.baseline)
        return f", which is no better than a constant prediction ({constant})"


@dataclass(frozen=True, kw_only=True)
class Claim:
    """What is to be certified. Every certificate that this package gives is made from one."""

    loss: Loss
    delta: float
    predictor: str
    method: str
    n_samples: int
    baseline: float | None = None
    seed: int | None = None
    anytime: bool = False
    assumptions: tuple[str, ...] = ()
    unit: str = "row"
    group_column: str | None = None

    def proved(
        self, formula: str, terms: dict[str, Any], risk: float | None, factor: float = 1.0
    ) -> Certificate:
        """The risk is at most `factor` times the formula. `risk` is the empirical, in [0, 1]."""
        scale = self.loss.scale
        return self._certificate(
            formula=formula,
            terms=terms,
            scale=factor * scale,
            n_counted=terms["n"],
            empirical_risk=None if risk is None else scale * risk,
        )

    def unproved(self) -> Certificate:
        """The certificate that counts no rows: its bound is the largest possible loss."""
        return self._certificate(
            formula=_TRIVIAL, terms={}, scale=self.loss.scale, n_counted=0, empirical_risk=None
        )

    def _certificate(self, **proof: Any) -> Certificate:
        loss = self.loss
        shared = {item.name: getattr(self, item.name) for item in fields(self)} | {
            "delta": probability("delta", self.delta),
            "loss": loss.name,
            "tolerance": loss.tolerance,
            "target_range": loss.target_range,
            "n_classes": loss.n_classes,
            "assumptions": self.assumptions + loss.assumptions,
        }
        return Certificate(**shared, **proof)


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
