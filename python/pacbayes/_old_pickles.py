"""Keeps the pickles of earlier releases loading, though their classes have moved or changed."""

import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# For each module that a pickle may name and that is gone, where its names are now: "*" for the same
# name in another module, and otherwise "module:name". Modules are relative to the package.
FORWARDED: dict[str, dict[str, str]] = {
    "_certificate": {"*": "_certify.certificate"},
    "_monitor": {"*": "_certify.monitor"},
    "_certification": {},
    "_certification.predictor": {
        "*": "_certify.predictor",
        "Models": "_certify.predictor:LinearModels",
    },
    "_certification.task": {"Task": "_old_pickles:Fields"},
    "_classifier_methods": {"_OnColumns": "_features:Features"},
    "_core.classifiers": {"GaussianClassifier": "_core.linear:LinearModel"},
}


class Fields:
    """Stands in for a class of which only the fields are still needed."""


class _Forwarder(MetaPathFinder, Loader):
    def find_spec(self, fullname: str, path: object, target: object = None) -> ModuleSpec | None:
        package, _, module = fullname.partition(".")
        known = package == "pacbayes" and module in FORWARDED
        return ModuleSpec(fullname, self, is_package=True) if known else None

    def exec_module(self, module: ModuleType) -> None:
        places = FORWARDED[module.__name__.partition(".")[2]]

        def forward(name: str) -> Any:
            if name.startswith("__") or not (place := places.get(name, places.get("*"))):
                raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
            home, _, new_name = place.partition(":")
            return getattr(import_module(f"pacbayes.{home}"), new_name or name)

        module.__getattr__ = forward  # type: ignore[method-assign]


def install() -> None:
    """Last among the finders, so it is asked only for modules that do not exist."""
    sys.meta_path.append(_Forwarder())


def upgrade_certified(state: dict[str, Any]) -> None:
    """Release 0.1's certified estimators each kept their features and model in their own way."""
    from pacbayes._certify.predictor import Predictor
    from pacbayes._features import Features

    features = state["features_"]
    if not isinstance(features, Features):
        features = Features(state.pop("_columns", None), features)
    frames = state.pop("_takes_frames", False) or state.pop("_fitted_on_frame", False)
    state["_features"] = features._replace(reads_frames=frames)
    state["features_"] = features.transformer
    if "_classifier" in state:
        state["_predictor"] = Predictor.of_classifier(state.pop("_classifier"))
        state["_generator"] = state.pop("_draws")


def upgrade_monitor(state: dict[str, Any]) -> None:
    from pacbayes._certify.losses import LOSSES

    task = state.pop("_task")
    state["_loss"] = LOSSES[task.loss](task.target_range, task.tolerance)
    state.update(_delta=task.delta, _predictor=task.predictor, _threads=task.threads)
