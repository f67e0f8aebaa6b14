"""Bayesian regression with proven guarantees, from one pass over the rows."""

from importlib import import_module as _import_module
from typing import Any as _Any

from pacbayes import _forking as _forking  # it must see every fork
from pacbayes import _old_pickles
from pacbayes._errors import BoundaryWarning, NumericalError, PrecisionWarning

__version__ = "0.1.0"
_old_pickles.install()

# Each loads on first use, since scikit-learn and Matplotlib take a second to import.
_HOMES = {
    "AveragingRegressor": "_averaging",
    "BayesianLogisticClassifier": "_logistic",
    "BayesianRegressor": "_regressor",
    "Certificate": "_certify.certificate",
    "CertifiedClassifier": "_certified_classifier",
    "CertifiedRegressor": "_certified_regressor",
    "MAPRegressor": "_point_estimates",
    "RiskMonitor": "_certify.monitor",
    "Selection": "_selection",
    "Statistics": "_statistics",
    "bounds": "bounds",
    "certify_ensemble": "_ensembles",
    "certify_finite_class": "_ensembles",
    "certify_margin": "_margin",
    "lasso_path": "_lasso_path",
    "load": "_models",
    "plot": "plot",
    "read_table": "_tables",
    "save": "_models",
    "select": "_selection",
    "sweep": "_sweep",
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
