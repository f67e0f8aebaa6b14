"""Describes a fitted estimator, and shows that in a notebook under scikit-learn's diagram."""

from typing import Any, ClassVar

import numpy as np

from pacbayes._base.description import Description, Section
from pacbayes._diagnostics.checks import Checks
from pacbayes._diagnostics.opening import Quality
from pacbayes._estimators.columns import model_columns
from pacbayes._fit.effects import effect_values
from pacbayes._fit.quality import importances
from pacbayes._fit.sections import Context, coefficient_section


class ShowsResult:
    """A mixin, to be listed before BaseEstimator. By default it describes a linear function."""

    _title: ClassVar[str] = "Regression"
    _outcome: ClassVar[str] = "prediction"  # what the coefficients change
    _checks: Checks | None = None  # of the rows of the last `fit`, if no others have joined them

    def _repr_mimebundle_(self: Any, **options: Any) -> dict[str, str]:
        bundle: dict[str, str] = super()._repr_mimebundle_(**options)  # type: ignore[misc]
        if "text/html" in bundle and hasattr(self, "n_features_in_"):
            try:
                found = self._description(self._context())
            except (ValueError, ArithmeticError) as error:
                # After partial_fit, the rows so far may not determine a model.
                found = Description("", [Section("", notes=[f"No result yet: {error}"])])
            bundle["text/html"] += found.as_html()
        return bundle

    def _context(self: Any) -> Context:
        width, names = model_columns(self)
        return Context(names=names or [f"x{j}" for j in range(width)], centring=self._centring)

    def _quality(self: Any, context: Context) -> Quality:
        """Of a linear function that keeps no sums of its rows."""
        deviations = self._checks and self._checks.digest.deviations
        sizes = importances(np.ravel(self.coef_), context.names, deviations, context.centring)
        return Quality(self._checks, None, sizes, self._outcome)

    def _description(self: Any, context: Context) -> Description:
        return self._opened(self._of_coefficients(context), context)  # type: ignore[no-any-return]

    def _opened(self, found: Description, context: Context) -> Description:
        return self._quality(context).opens(found, context.for_command)

    def _of_coefficients(self: Any, context: Context) -> Description:
        centring, names, coef = context.centring, context.names, np.atleast_2d(self.coef_)
        lines = np.column_stack([coef, np.broadcast_to(self.intercept_, len(coef))])
        sections = []
        for k, line in enumerate(lines):
            table = centring.estimates(line[:-1], line[-1]) if centring else line
            title = "Coefficients" + (f", target {k}" if len(lines) > 1 else "")
            sections.append(
                coefficient_section(title, names, table[:, None], context, self._outcome)
            )

        def values() -> dict[str, Any]:
            return {
                "coefficients": dict(zip(names, coef[0].tolist(), strict=True)),
                "intercept": float(lines[0, -1]),
                **effect_values(centring.effects(self, context.level) if centring else None),
                "log_evidence": None,
            }

        return Description(self._title, sections, values)
