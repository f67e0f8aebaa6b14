"""Shows a fitted estimator's result in a notebook, under scikit-learn's diagram."""

from typing import Any

import numpy as np

from pacbayes._display import html_table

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
    coefficients = np.atleast_2d(estimator.coef_).T
    count, n_targets = coefficients.shape
    names = getattr(estimator, "feature_names_in_", [f"x{j}" for j in range(count)])
    rows = [[name, *row] for name, row in zip(names, coefficients, strict=True)]
    hidden = count - _MOST_COEFFICIENTS
    return html_table(
        "",
        [
            "column",
            *(["coefficient"] if n_targets == 1 else map("target {}".format, range(n_targets))),
        ],
        [
            *rows[:_MOST_COEFFICIENTS],
            ["(intercept)", *np.broadcast_to(estimator.intercept_, n_targets)],
        ],
        [f"{hidden:,} more columns are not shown."] if hidden > 0 else [],
    )
