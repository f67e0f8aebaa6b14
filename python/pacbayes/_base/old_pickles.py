"""Keeps the pickles of earlier releases loading, though their classes have moved or changed."""

import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# Where what a pickle may name is now, relative to the package: a whole module, or "module:name".
# "name()" marks a dataclass that was a named tuple, whose pickle passes the fields to __new__.
FORWARDED = {
    "_averaging": "_estimators.averaging",
    "_certificate": "_certify.certificate",
    "_certification.predictor": "_certify.predictor",
    "_certification.predictor:Models": "_certify.predictor:LinearModels",
    "_certification.task:Task": "_base.old_pickles:Fields",
    "_certified_classifier": "_estimators.certified_classifier",
    "_certified_regressor": "_estimators.certified_regressor",
    "_classifier_methods:_OnColumns": "_design.features:Features()",
    "_core.classifiers:GaussianClassifier": "_core.linear:LinearModel",
    "_draws": "_base.draws",
    "_ensembles.bagging": "_certify.ensembles.bagging",
    "_ensembles.result": "_certify.ensembles.result",
    "_errors": "_base.errors",
    "_lasso_path": "_fit.lasso_path",
    "_logistic": "_estimators.logistic",
    "_models.design": "_design.table_design",
    "_models.design:Design": "_design.table_design:TableDesign()",
    "_models.table_model": "_saving.table_model",
    "_monitor": "_certify.monitor",
    "_point_estimates": "_estimators.point_estimates",
    "_posterior": "_fit.posterior",
    "_regressor": "_estimators.regressor",
    "_selection_options": "_fit.selection_options",
    "_selection_result": "_fit.selection_result",
    "_statistics": "_tables.statistics",
    "_statistics_estimator": "_estimators.from_statistics",
    "_summary": "_fit.summary",
    "_sweep": "_fit.sweep",
    "_tables.encoding": "_design.encoding",
    "_tables.errors": "_data.errors",
}


class Fields:
    """Stands in for a class of which only the fields are still needed."""


class _Forwarder(MetaPathFinder, Loader):
    def find_spec(self, fullname: str, path: object, target: object = None) -> ModuleSpec | None:
        package, _, module = fullname.partition(".")
        prefixes = (f"{module}:", f"{module}.")
        known = package == "pacbayes" and any(f"{old}:".startswith(prefixes) for old in FORWARDED)
        return ModuleSpec(fullname, self, is_package=True) if known else None

    def exec_module(self, module: ModuleType) -> None:
        old = module.__name__.partition(".")[2]

        def forward(name: str) -> Any:
            place = FORWARDED.get(f"{old}:{name}", FORWARDED.get(old))
            if place is None or name.startswith("__"):
                raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
            home, _, new_name = place.partition(":")
            found = getattr(import_module(f"pacbayes.{home}"), new_name.rstrip("()") or name)
            if new_name.endswith("()"):
                return type(name, (), {"__new__": lambda _, *fields: found(*fields)})
            return found

        module.__getattr__ = forward  # type: ignore[method-assign]


def install() -> None:
    """Last among the finders, so it is asked only for modules that do not exist."""
    sys.meta_path.append(_Forwarder())
