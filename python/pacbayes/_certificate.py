"""The statement that every certified model makes, with the terms that prove it."""

from __future__ import annotations

import json
import math
import numbers
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from typing import Any

from pacbayes import bounds

_LOSSES = ("squared_error", "tolerance", "zero_one", "bounded")
_SUBJECTS = {"fixed": "this model", "gibbs": "this randomised model", "vote": "this vote"}
_TRIVIAL = "trivial"
_OF_USERS_MODELS = ("erm", "soft_erm", "gibbs", "first_order", "tandem")


def range_assumption(target_range: tuple[float, float] | None) -> tuple[str, ...]:
    if target_range is None:
        return ()
    low, high = target_range
    return (f"Every target, new ones included, is between {low:.15g} and {high:.15g}.",)


@dataclass(frozen=True, kw_only=True)
class Certificate:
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

    def __post_init__(self) -> None:
        for name, value in self._in_plain_types().items():
            object.__setattr__(self, name, value)
        self._check()
        object.__setattr__(self, "bound", self.recompute())

    @classmethod
    def _vacuous(cls, **description: Any) -> Certificate:
        """Return the certificate that counts no rows: its bound is the largest possible loss."""
        return cls(formula=_TRIVIAL, terms={}, n_counted=0, empirical_risk=None, **description)

    def recompute(self) -> float:
        """Evaluate the bound from ``formula``, ``terms`` and ``scale``."""
        if self.formula == _TRIVIAL:
            return self._largest_loss
        if self.formula not in bounds.__all__:
            raise ValueError(f"formula must name a function of pacbayes.bounds: {self.formula!r}")
        value = float(getattr(bounds, self.formula)(**self.terms))
        return min(self.scale * value, self._largest_loss)

    @property
    def beats_constant(self) -> bool | None:
        """Whether the bound is below ``baseline``; None if that is unknown."""
        return None if self.baseline is None else self.bound < self.baseline

    def __str__(self) -> str:
        level = Context(rounding=ROUND_FLOOR).fma(-100, Decimal(repr(self.delta)), 100)
        confidence = _digits(level, ROUND_FLOOR, 12)
        moment = " at every moment of the stream" if self.anytime else ""
        claim = self._claim() + self._clip() + self._caveat()
        return f"With {confidence}% confidence{moment}, {claim}."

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
            given = {item.name: values[item.name] for item in fields(cls) if item.init}
            given["terms"] = {
                name: math.inf if term is None else term for name, term in given["terms"].items()
            }
            if given["loss"] == "tolerance" and given["tolerance"] is None:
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

    def _repr_html_(self) -> str:
        from pacbayes._display import html_table

        names = ("bound", "empirical_risk", "baseline", "method", "n_counted", "n_samples", "seed")
        rows = [(name, getattr(self, name)) for name in names if getattr(self, name) is not None]
        rows += [(f"{self.formula}: {name}", term) for name, term in self.terms.items()]
        notes = ("The rows are independent and identically distributed.", *self.assumptions)
        return html_table(str(self), (), rows, notes)

    @property
    def _largest_loss(self) -> float:
        if self.loss != "squared_error" or self.target_range is None:
            return 1.0
        width = self.target_range[1] - self.target_range[0]
        return width * width

    def _in_plain_types(self) -> dict[str, Any]:
        kinds = dict.fromkeys(("delta", "scale", "empirical_risk", "baseline", "tolerance"), float)
        plain: dict[str, Any] = {
            name: kind(getattr(self, name))
            for name, kind in (kinds | {"n_samples": int, "n_counted": int, "seed": int}).items()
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
        if self.loss not in _LOSSES:
            raise ValueError(f"loss must be one of {_LOSSES}, got {self.loss!r}")
        if self.predictor not in _SUBJECTS:
            raise ValueError(f"predictor must be one of {tuple(_SUBJECTS)}, got {self.predictor!r}")
        if not 0 < self.terms.get("delta", self.delta) <= self.delta <= 1:
            raise ValueError(f"delta must be in (0, 1] and cover its terms' own, got {self.delta}")
        if not 0 <= self.n_counted <= self.n_samples:
            raise ValueError(f"cannot count {self.n_counted} rows out of {self.n_samples}")
        if self.loss == "squared_error" and self.target_range is None:
            raise ValueError("a certificate of squared error needs a target_range")
        if self.target_range is not None and not self.target_range[0] < self.target_range[1]:
            raise ValueError(f"target_range must be (low, high), got {self.target_range}")
        if self.loss == "tolerance" and self.tolerance is None:
            raise ValueError("a certificate of the tolerance loss needs a tolerance")
        if self.tolerance is not None and not self.tolerance >= 0:
            raise ValueError(f"tolerance must not be negative, got {self.tolerance}")
        for name in ("scale", "empirical_risk", "baseline", "_largest_loss"):
            value = getattr(self, name)
            if value is not None and not 0 <= value < math.inf:
                raise ValueError(f"{name} must be finite and not negative, got {value}")

    def _claim(self) -> str:
        subject = _SUBJECTS[self.predictor]
        if self.loss == "squared_error":
            return f"{subject}'s RMSE on new data is at most {_digits(math.sqrt(self.bound))}"
        if self.loss == "bounded":
            return f"{subject}'s mean loss on new data is at most {_digits(self.bound)}"
        if self.tolerance == math.inf:
            return f"no finite tolerance can be certified for {subject} from so few rows"
        share = f"at most {_percent(self.bound)} of {subject}'s predictions on new data"
        if self.tolerance is None:
            return f"{share} are wrong"
        return f"{share} miss by more than {_digits(self.tolerance, count=4)}"

    def _clip(self) -> str:
        """Our own models always clip; the user's model does so only when called through ours."""
        watched = self.anytime and self.method == "holdout"
        if self.target_range is None or not (watched or self.method in _OF_USERS_MODELS):
            return ""
        return " when its predictions are clipped to [{:.15g}, {:.15g}]".format(*self.target_range)

    def _caveat(self) -> str:
        if self.tolerance == math.inf:
            return ""
        if self.bound >= self._largest_loss:
            return ", which is true of any model and no better than a constant prediction"
        if self.baseline is None or self.beats_constant:
            return ""
        if self.loss == "squared_error":
            constant = f"RMSE {_digits(math.sqrt(self.baseline))}"
        else:
            constant = f"{self.baseline:.3g}" if self.loss == "bounded" else f"{self.baseline:.1%}"
        return f", which is no better than a constant prediction ({constant})"


def _digits(value: float | Decimal, rounding: str = ROUND_CEILING, count: int = 3) -> str:
    """Print few digits, rounded so that the printed claim follows from the exact one."""
    rounded = Context(prec=count, rounding=rounding).normalize(Decimal(str(value)))
    return f"{rounded:f}" if -5 <= rounded.adjusted() < 12 else f"{rounded:e}"


def _percent(rate: float) -> str:
    return f"{_digits(100 * Decimal(repr(rate)))}%"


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
