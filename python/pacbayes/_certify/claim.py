"""The one place that makes certificates."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from pacbayes._base.arrays import probability
from pacbayes._certify.certificate import TRIVIAL, Certificate
from pacbayes._certify.losses import Loss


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
    threshold: float | None = None
    segments: Mapping[Any, Certificate] | None = None
    segment: Any = None
    segment_column: str | None = None
    notes: tuple[str, ...] = ()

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

    def unproved(self, reason: str | None = None) -> Certificate:
        """The certificate that counts no rows: its bound is the largest possible loss."""
        return self._certificate(
            formula=TRIVIAL,
            terms={},
            scale=self.loss.scale,
            n_counted=0,
            empirical_risk=None,
            reason=reason,
        )

    def _certificate(self, **proof: Any) -> Certificate:
        loss = self.loss
        shared: dict[str, Any] = {item.name: getattr(self, item.name) for item in fields(self)} | {
            "delta": probability("delta", self.delta),
            "loss": loss.name,
            "tolerance": loss.tolerance,
            "target_range": loss.target_range,
            "n_classes": loss.n_classes,
            "positive": loss.positive,
            "assumptions": self.assumptions + loss.assumptions,
        }
        return Certificate(**shared, **proof)
