"""A fitted regression as tables, for terminals, notebooks and JSON."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pacbayes._base.arrays import FloatArray, json_number
from pacbayes._base.display import format_cell, html_table, text_table
from pacbayes._fit.effects import MEANING, Effects, effect_values

if TYPE_CHECKING:
    from pacbayes._fit.posterior import Options

_BOUNDARIES = {
    "no_signal": "The evidence is greatest with no signal: every coefficient is 0.",
    "no_noise": "The columns fit the target exactly: this is the limit without noise.",
    "constant_target": "The target is constant, so the evidence has no maximum.",
}


@dataclass(frozen=True, repr=False, eq=False)
class Summary:
    """Coefficients with credible intervals, and the evidence's split. Print it."""

    names: Sequence[str]
    fits: Sequence[dict[str, Any]]
    lower: FloatArray
    upper: FloatArray
    level: float
    options: "Options"
    n_samples: float
    n_effective: float
    effects: Sequence[Effects] = ()  # for each target, if there are categories

    def to_dict(self) -> dict[str, Any]:
        """Plain values, with None for infinities. Several targets are listed under "targets"."""
        shared = {
            "rows": self.n_samples,
            "n_effective": self.n_effective,
            "prior": self.options.prior,
            "level": self.level,
        }
        targets = [self._target_dict(k) for k in range(len(self.fits))]
        return shared | (targets[0] if len(targets) == 1 else {"targets": targets})

    def _target_dict(self, k: int) -> dict[str, Any]:
        fit = self.fits[k]
        intervals = [
            [json_number(low), json_number(high)]
            for low, high in zip(self.lower[:, k], self.upper[:, k], strict=True)
        ]
        prior = fit["prior_variance"]
        return {
            "coefficients": self._by_name(fit["coef"].tolist()),
            "intercept": fit["intercept"],
            "intervals": self._by_name(intervals[:-1]),
            "intercept_interval": intervals[-1],
            **effect_values(self.effects[k] if self.effects else None),
            "noise_variance": fit["noise_variance"],
            "prior_variance": (
                json_number(prior) if isinstance(prior, float) else self._by_name(prior.tolist())
            ),
            **{key: json_number(fit[key]) for key in ("log_evidence", "empirical_risk", "kl")},
            "boundary": fit["boundary"],
        }

    def _by_name(self, values: Sequence[Any]) -> dict[str, Any]:
        if len(set(self.names)) < len(self.names):
            raise ValueError("the columns' names repeat, so they cannot be keys: rename them")
        return dict(zip(self.names, values, strict=True))

    def _title(self, k: int) -> str:
        flat = self.options.prior_variance == math.inf
        model = "Least squares" if flat else f"Bayesian regression, {self.options.prior} prior"
        target = f", target {k}" if len(self.fits) > 1 else ""
        return f"{model}, {format_cell(self.n_samples)} rows{target}"

    def _coefficient_table(self, k: int) -> tuple[list[str], Sequence[Sequence[Any]]]:
        fit, percent = self.fits[k], f"{100 * self.level:.10g}%"
        if self.effects:
            return ["column", "effect", f"{percent} from", "to"], self.effects[k].rows()
        names, means = [*self.names, "(intercept)"], [*fit["coef"], fit["intercept"]]
        rows = list(zip(names, means, self.lower[:, k], self.upper[:, k], strict=True))
        header = ["column", "coefficient", f"{percent} from", "to"]
        return header, rows if self.options.fit_intercept else rows[:-1]

    def _coefficient_notes(self) -> list[str]:
        return [MEANING] if self.effects else []

    def _evidence_rows(self, k: int) -> list[tuple[str, float]]:
        fit = self.fits[k]
        rows = [("noise variance", fit["noise_variance"])]
        if isinstance(fit["prior_variance"], float):
            rows.append(("prior variance", fit["prior_variance"]))
        return [
            *rows,
            ("log evidence", fit["log_evidence"]),
            (
                f"{self.n_effective:,.15g} x empirical risk",
                self.n_effective * fit["empirical_risk"],
            ),
            ("KL from the prior", fit["kl"]),
        ]

    def _notes(self, k: int) -> list[str]:
        options, boundary = self.options, self.fits[k]["boundary"]
        if options.prior_variance == math.inf:
            split = "A flat prior has no evidence."
        elif options.prior == "g" and options.noise_variance is None and options.lam is None:
            split = "The evidence integrates the noise out; risk and KL are at the variance shown."
        else:
            split = "The last two add up to minus the log evidence."
        return [split] if boundary is None else [_BOUNDARIES[boundary]]

    def __str__(self) -> str:
        return "\n\n".join(
            "\n\n".join(
                [
                    self._title(k),
                    "\n".join(
                        [text_table(*self._coefficient_table(k)), *self._coefficient_notes()]
                    ),
                    "\n".join([text_table((), self._evidence_rows(k)), *self._notes(k)]),
                ]
            )
            for k in range(len(self.fits))
        )

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return "\n".join(
            html_table(self._title(k), *self._coefficient_table(k), self._coefficient_notes())
            + html_table("", (), self._evidence_rows(k), self._notes(k))
            for k in range(len(self.fits))
        )
