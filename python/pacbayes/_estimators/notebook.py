"""Shows a fitted estimator's result in a notebook, under scikit-learn's diagram."""

from typing import Any

import numpy as np

from pacbayes._base.display import html_table
from pacbayes._fit.effects import MEANING, Centring

_MOST_COEFFICIENTS = 40


class ShowsResult:
    """A mixin, to be listed before BaseEstimator."""

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        bundle: dict[str, str] = super()._repr_mimebundle_(**options)  # type: ignore[misc]
        if "text/html" in bundle and hasattr(self, "n_features_in_"):
            try:
                bundle["text/html"] += result_html(self)
            except (ValueError, ArithmeticError) as error:
                # After partial_fit, the rows so far may not determine a model.
                bundle["text/html"] += html_table("", (), (), [f"No result yet: {error}"])
        return bundle


def result_html(estimator: Any) -> str:
    if hasattr(estimator, "certificate_"):
        return str(estimator.certificate_._repr_html_())
    if hasattr(estimator, "summary"):
        return str(estimator.summary()._repr_html_())
    header, (*rows, intercept), notes = _coefficient_table(estimator)
    if (hidden := len(rows) - _MOST_COEFFICIENTS) > 0:
        notes.append(f"{hidden:,} more columns are not shown.")
    return html_table("", ["column", *header], [*rows[:_MOST_COEFFICIENTS], intercept], notes)


def _coefficient_table(estimator: Any) -> tuple[list[str], list[list[Any]], list[str]]:
    """The headings of the numbers, the rows with the intercept last, and notes."""
    coefficients = np.atleast_2d(estimator.coef_)
    n_targets, count = coefficients.shape
    centring = Centring.of_estimator(estimator)
    if centring and n_targets == 1:
        effects = centring.effects(estimator, 0.95)
        return ["effect", "95% from", "to"][: effects.table.shape[1]], effects.rows(), [MEANING]
    fits = zip(coefficients, np.broadcast_to(estimator.intercept_, n_targets), strict=True)
    columns = [centring.estimates(*fit) if centring else np.append(*fit) for fit in fits]
    names = getattr(estimator, "feature_names_in_", [f"x{j}" for j in range(count)])
    labels = centring.labels if centring else [*names, "(intercept)"]
    header = ["coefficient"] if n_targets == 1 else [f"target {k}" for k in range(n_targets)]
    rows = [list(row) for row in zip(labels, *columns, strict=True)]
    return header, rows, [MEANING] if centring else []
