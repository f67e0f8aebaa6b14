"""A table model as plain values: what `--json` prints, and what the sections are made from."""

from typing import Any

import numpy as np

from pacbayes._fit.effects import Centring, effect_values, normal_intervals
from pacbayes._fit.posterior import Posterior
from pacbayes._saving.table_model import TableModel

Values = dict[str, Any]


def model_values(model: TableModel, level: float) -> Values:
    counts, statistics, certificate = model._counts, model._statistics, model._certificate
    rows = statistics.n_samples if statistics else certificate.n_samples if certificate else None
    about = {
        "model": model._kind,
        "target": model.encoding.target_names[0],
        "classes": model.encoding.classes,
        "rows": counts.used if counts else rows,
        "rows_dropped": counts.dropped if counts else None,
        "missing": counts.missing if counts else None,
        "total_weight": rows if model.encoding.weights else None,
        "reference_levels": [model._design.all_names[j] for j in model._design.references],
        "certificate": certificate.to_dict() if certificate else None,
    }
    return about | {key: item for key, item in _fit(model, level).items() if key not in about}


def centring_of(model: TableModel) -> Centring | None:
    """None without categories, and for a saved model that has no record of its levels' shares."""
    if model._statistics:
        return Centring.of_statistics(model._design.narrow(model._statistics))
    return Centring.of_estimator(model._fitted)


def _fit(model: TableModel, level: float) -> Values:
    fitted = model._fitted
    if isinstance(fitted, Posterior):
        return fitted.with_terms(model._design.terms).summary(level).to_dict()
    centring = centring_of(model)
    if hasattr(fitted, "selection_"):
        selection = fitted.selection_
        return {**selection.to_dict(), **selection._effect_values(centring), **_degrees(model)}
    names = model._design.names
    values = {
        "coefficients": dict(zip(names, np.ravel(fitted.coef_).tolist(), strict=True)),
        "intercept": float(np.ravel(fitted.intercept_)[0]),
        **effect_values(centring.effects(fitted, level) if centring else None),
        "log_evidence": None,
    }
    if not hasattr(fitted, "approximate_log_evidence_"):
        return values
    means = np.append(fitted.coef_, fitted.intercept_)
    deviations = np.sqrt(np.diag(fitted.covariance_))
    intervals = normal_intervals(means, deviations, level)[:, 1:].tolist()
    return values | {
        "prior": fitted.prior,
        "prior_variance": fitted.prior_variance_,
        "approximate_log_evidence": fitted.approximate_log_evidence_,
        "level": level,
        "intervals": dict(zip(names, intervals[:-1], strict=True)),
        "intercept_interval": intervals[-1],
    }


def _degrees(model: TableModel) -> Values:
    polynomial = model._design.polynomial
    if polynomial is None:
        return {}
    without = len(model._design.degrees()[0])
    return {
        "polynomial": {
            "column": polynomial.column,
            "centre": polynomial.centre,
            "degrees": [len(each.columns) - without for each in model._fitted.selection_.models],
        }
    }
