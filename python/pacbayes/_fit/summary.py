"""A fitted regression as tables, for terminals, notebooks and JSON."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from pacbayes._base.arrays import FloatArray, json_number
from pacbayes._base.description import Described, Description, Section
from pacbayes._base.display import counted
from pacbayes._base.tabular import Tabular, long_form
from pacbayes._diagnostics.opening import Quality, no_certificate
from pacbayes._fit.effects import Effects, effect_values
from pacbayes._fit.sections import INTERCEPT, Context, coefficient_section, evidence_section


@dataclass(frozen=True, repr=False, eq=False)
class Summary(Described, Tabular):
    """Coefficients with credible intervals, and the evidence's split. Print it.

    Examples
    --------
    >>> import pacbayes as pb
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, scaled=False)
    >>> summary = pb.BayesianRegressor().fit(X, y).summary()
    >>> round(summary.to_dict()["coefficients"]["x2"], 1)
    5.5
    """

    names: Sequence[str]
    fits: Sequence[dict[str, Any]]
    lower: FloatArray
    upper: FloatArray
    level: float
    options: Any  # the posterior's
    n_samples: float
    n_effective: float
    effects: Sequence[Effects] = ()  # for each target, if there are categories
    qualities: Sequence[Quality] = ()  # for each target

    def to_dict(self) -> dict[str, Any]:
        """Plain values, with None for infinities. Several targets are listed under "targets"."""
        return self._values(for_command=False)

    def _values(self, for_command: bool) -> dict[str, Any]:
        shared = {
            "rows": self.n_samples,
            "n_effective": self.n_effective,
            "prior": self.options.prior,
            "level": self.level,
        }
        targets = [self._target_dict(k, for_command) for k in range(len(self.fits))]
        return shared | (targets[0] if len(targets) == 1 else {"targets": targets})

    def _target_dict(self, k: int, for_command: bool) -> dict[str, Any]:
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
            **(self.qualities[k].values(for_command) if self.qualities else {}),
        }

    def _columns(self) -> dict[str, Any]:
        means = np.transpose([np.append(fit["coef"], fit["intercept"]) for fit in self.fits])
        names, numbers = [*self.names, INTERCEPT], np.array([means, self.lower, self.upper])
        if self.effects:
            names = self.effects[0].centring.labels
            numbers = np.transpose([effects.table for effects in self.effects])
        count = len(names) - (not self.options.fit_intercept and not self.effects)
        return long_form(
            {"name": np.array(names[:count], object)},
            dict(zip(("estimate", "lower", "upper"), numbers[:, :count], strict=True)),
            "target",
            range(len(self.fits)) if len(self.fits) > 1 else (),
        )

    def _by_name(self, values: Sequence[Any]) -> dict[str, Any]:
        if len(set(self.names)) < len(self.names):
            raise ValueError("the columns' names repeat, so they cannot be keys: rename them")
        return dict(zip(self.names, values, strict=True))

    def _description(self, context: Context | None = None) -> Description:
        context = (context or Context(brief=False))._replace(level=self.level, centring=None)
        opening, sections, for_command = [], [], context.for_command
        for k, fit in enumerate(self.fits):
            target = f", target {k}" if len(self.fits) > 1 else ""
            opening += self.qualities[k].sections(for_command, target) if self.qualities else []
            means = np.append(fit["coef"], fit["intercept"])
            table = np.column_stack([means, self.lower[:, k], self.upper[:, k]])
            if self.effects:
                centring, table = self.effects[k]
                context = context._replace(centring=centring)
            sections += [
                coefficient_section(
                    f"Coefficients{target}", self.names, table, context, "prediction"
                ),
                self._evidence(f"Evidence{target}", k),
            ]
        is_flat = self.options.prior_variance == math.inf
        data = Section("Data", lead=f"{counted(self.n_samples, 'row')} used.")
        title = "Least squares" if is_flat else "Bayesian regression"
        opening.append(no_certificate(for_command))
        return Description(title, sections, partial(self._values, for_command), data, None, opening)

    def _evidence(self, title: str, k: int) -> Section:
        return evidence_section(title, self.fits[k], self.n_effective, self.options.prior)

    __repr__ = Described.__str__
