"""Bayesian regression with proven guarantees, from one pass over the rows."""

from importlib import import_module as _import_module
from typing import Any as _Any

from pacbayes._base import forking as _forking  # noqa: F401 (it must see every fork)
from pacbayes._base import old_pickles as _old_pickles
from pacbayes._base.errors import BoundaryWarning, NumericalError, PrecisionWarning

__version__ = "0.1.0"
_old_pickles.install()

# Each loads on first use, since scikit-learn and Matplotlib take a second to import.
_HOMES = {
    "AdditiveClassifier": "_estimators.additive",
    "AdditiveRegressor": "_estimators.additive",
    "AveragingRegressor": "_estimators.averaging",
    "BayesianLogisticClassifier": "_estimators.logistic",
    "BayesianRegressor": "_estimators.regressor",
    "Certificate": "_certify.certificate",
    "CertifiedClassifier": "_estimators.certified_classifier",
    "CertifiedRegressor": "_estimators.certified_regressor",
    "MAPRegressor": "_estimators.point_estimates",
    "RiskMonitor": "_certify.monitor",
    "Selection": "_fit.selection",
    "Statistics": "_tables.statistics",
    "bounds": "bounds",
    "certify": "_certify.sign_off",
    "certify_ensemble": "_certify.ensembles",
    "certify_finite_class": "_certify.ensembles",
    "certify_margin": "_certify.margin",
    "certify_threshold": "_certify.threshold",
    "evaluate": "_evaluation.evaluate",
    "lasso_path": "_fit.lasso_path",
    "load": "_saving",
    "plot": "plot",
    "read_table": "_tables.table",
    "save": "_saving",
    "select": "_fit.selection",
    "sweep": "_fit.sweep",
}

__all__ = ["BoundaryWarning", "NumericalError", "PrecisionWarning", *_HOMES]


def __getattr__(name: str) -> _Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'pacbayes' has no attribute {name!r}")
    module = _import_module(f"pacbayes.{_HOMES[name]}")
    globals()[name] = module if _HOMES[name] == name else getattr(module, name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
