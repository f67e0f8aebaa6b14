"""The classes that a saved file may name. Their names are part of the format."""

from importlib import import_module
from typing import Any

from pacbayes._base.archive import State

ADDITIVE = ("AdditiveClassifier", "AdditiveRegressor")
ESTIMATORS = {
    **dict.fromkeys(ADDITIVE, "_estimators.additive"),
    "AveragingRegressor": "_estimators.averaging",
    "BayesianLogisticClassifier": "_estimators.logistic",
    "BayesianRegressor": "_estimators.regressor",
    "CertifiedClassifier": "_estimators.certified_classifier",
    "CertifiedRegressor": "_estimators.certified_regressor",
    "MAPRegressor": "_estimators.point_estimates",
}
HOMES = ESTIMATORS | {
    "Certificate": "_certify.certificate",
    "CertifiedThreshold": "_certify.threshold",
    "CertifiedVoters": "_certify.ensembles",
    "RiskMonitor": "_certify.monitor",
    "Selection": "_fit.selection",
    "Statistics": "_tables.statistics",
    "Sweep": "_fit.sweep",
    "TableModel": "_saving.table_model",
}


def _class_named(kind: str) -> Any:
    return getattr(import_module(f"pacbayes.{HOMES[kind]}"), kind)


def name_of(model: object) -> str:
    kind = type(model).__name__
    # A subclass would come back without its own behaviour.
    if kind not in HOMES or type(model) is not _class_named(kind):
        raise TypeError(
            f"a {kind} needs pickle: this format holds only the models and results of pacbayes"
        )
    return kind


def restore(kind: str, state: State) -> Any:
    if kind not in HOMES:
        raise ValueError(f"it holds a {kind!r}, which this version does not know: upgrade pacbayes")
    model = _class_named(kind)._from_state(state)
    if "checks" in state:
        from pacbayes._diagnostics.checks import Checks

        model._checks = Checks.from_state(state["checks"])
    return model
