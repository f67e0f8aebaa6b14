"""Any fitted model, as something that answers for rows."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pacbayes._base.arrays import Columns, FloatArray, as_columns, as_floats
from pacbayes._certify.certificate import Certificate
from pacbayes._certify.coding import Coded, coded, plain_label
from pacbayes._certify.losses import OutsideInterval, RelativeMiss
from pacbayes._core.diagnostics import mean_squared_error
from pacbayes._data.columns import Column, Mask
from pacbayes._data.errors import listed
from pacbayes._data.frames import has_only_numbers
from pacbayes._data.groups import group_name
from pacbayes._design.labels import MOST_CLASSES
from pacbayes._design.table_design import TableDesign
from pacbayes._design.variables import Variables
from pacbayes._diagnostics.answers import LACKING, Classes, Gaussian, Numbers, numeric_columns
from pacbayes._diagnostics.findings import Setting
from pacbayes._evaluation import additive
from pacbayes._fit.additive.model import AdditiveFit
from pacbayes._fit.posterior import Posterior
from pacbayes._fit.selection_result import Selection

_WIDTH_FOLLOWS_ROW = (OutsideInterval.name, RelativeMiss.name)


class Labels:
    """The codes of a model's classes, and then of any others that turn up."""

    def __init__(self, known: Sequence[Any]) -> None:
        self.labels = [plain_label(label) for label in known]
        self.n_known = len(self.labels)
        self._codes = {_spelling(label): k for k, label in enumerate(self.labels)}
        self._codes |= {str(label): k for k, label in enumerate(self.labels)}

    def codes(self, column: Coded) -> NDArray[np.intp]:
        table = np.zeros(len(column.levels), np.intp)
        for place in np.flatnonzero(np.bincount(column.codes)).tolist():
            label = plain_label(column.levels[place])
            key = str(label) if str(label) in self._codes else _spelling(label)
            table[place] = self._codes.setdefault(key, len(self.labels))
            self.labels += [label] * int(table[place] == len(self.labels))
            if len(self.labels) > self.n_known + MOST_CLASSES:
                raise self.mismatch()
        return np.asarray(table[column.codes])

    def mismatch(self) -> ValueError:
        known, others = self.labels[: self.n_known], self.labels[self.n_known :]
        return ValueError(f"the target has {listed(others)}, but the classes are {listed(known)}")


def _spelling(label: Any) -> str:
    """A file's "1.0" or "TRUE" is the class that Python calls 1 or True."""
    text = group_name(label)
    return {"true": "1", "false": "0"}.get(text.lower(), text)


class Subject:
    """The estimators stand above this package, so they are known here by what they have."""

    def __init__(self, model: Any, level: float, target: str | None = None) -> None:
        self._table = model if "_fitted" in getattr(model, "__dict__", ()) else None
        self.fitted = fitted = model._fitted if self._table else model
        if not hasattr(fitted, "predict"):
            raise TypeError(f"the model must have a predict method; got a {type(model).__name__}")
        self.is_ours = any(c.__module__.startswith("pacbayes.") for c in type(fitted).__mro__)
        self._is_additive = self.is_ours and hasattr(type(fitted), "predict_terms")
        self._solution = fitted._solution() if hasattr(type(fitted), "statistics_") else fitted
        found = getattr(fitted, "certificate_", None) or getattr(fitted, "certificate", None)
        self.certificate = found if isinstance(found, Certificate) else None
        self._level, self._target = level, target
        self.is_band = bool(self.certificate and self.certificate.loss == OutsideInterval.name)

    @cached_property
    def _additive(self) -> AdditiveFit | None:
        return self.fitted._model if self._is_additive else None

    @cached_property
    def design(self) -> TableDesign | None:
        """What makes the model's columns of a table's."""
        if self._table:
            return self._table._design  # type: ignore[no-any-return]
        if self._additive:
            return TableDesign(self.fitted._reader.encoding)
        own = vars(self.fitted) if self.is_ours else {}
        return own.get("_table_design") or own.get("_design")

    @cached_property
    def target(self) -> Column | None:
        targets = self.design.encoding.targets if self.design else ()
        name = self._terms and additive.setting_of(*self._terms).target
        return targets[0] if targets else Column(name) if name else None

    @cached_property
    def _terms(self) -> tuple[Variables, str] | None:
        """The variables and the family of an additive model, certified or not."""
        if self._additive:
            return self._additive.design.variables, self._additive.family.name
        own = vars(self.fitted).get("_additive") if self.is_ours else None
        is_gaussian = own and own.options.get("family") == "gaussian"
        # A certified model's intervals are not those of its family.
        return own and (own.reader.variables, "gaussian" if is_gaussian else "other")

    @property
    def setting(self) -> Setting:
        name = self._target or (self.target.name if self.target else None)
        if self._terms:
            return additive.setting_of(*self._terms)._replace(target=name)
        return Setting(name, self.design.encoding.features if self.design else ())

    @cached_property
    def _own_classes(self) -> Sequence[Any] | None:
        if (classes := getattr(self.fitted, "classes_", None)) is not None:
            return [*map(plain_label, classes)]
        return [] if self.certificate and not self.certificate._loss.numeric else None

    @cached_property
    def labels(self) -> Labels | None:
        """A model of a table predicts codes, of which the table has the labels."""
        if (own := self._own_classes) is None:
            return None
        named = self.design and self.design.encoding.classes
        return Labels(named if named and own == list(range(len(named))) else own)

    @property
    def level(self) -> float:
        """What the intervals should cover. Certified ones have their own rate."""
        return 1 - self.certificate.bound if self.certificate and self.is_band else self._level

    @property
    def why_not_left_out(self) -> str | None:
        """Why there is no leave-one-out error, if there is none."""
        if self._additive and self._additive.family.is_gaussian:
            noise = self._additive.fits[0].noise_variance
        elif isinstance(self._solution, Posterior):
            noise = float(np.min(self._solution.noise_variance))
        else:
            return "it is exact only for a Bayesian linear model or a Gaussian additive one"
        return None if noise > 0 else "the fit has no noise"

    @property
    def refuses_blanks(self) -> bool:
        """Among plain numbers. A user's own estimator or transformer may well take them."""
        parts = (getattr(self.fitted, name, None) for name in ("estimator", "features", "_model"))
        return self.is_ours and all(part is None for part in parts)

    @property
    def is_searched(self) -> bool:
        return bool(self._additive and self._additive.design.is_searched)

    def own_error(self) -> tuple[float, float]:
        """The weight of the fit's rows and their mean squared error, if it can leave them out."""
        if self._additive:
            weight = self._additive.moments.weight
            return weight, self._additive.fits[0].squared_error / weight
        statistics, intercept = self._solution.statistics, self._solution.options.fit_intercept
        coef = np.ravel(self._solution.coef)
        return statistics.n_samples, mean_squared_error(statistics._sums, 0, coef, intercept)

    def prepared(self, X: Any) -> tuple[Any, tuple[Mask, Mask] | None]:
        """Encoded or raw rows as the model takes them, and an additive model's `gaps`."""
        if self._additive:
            cells = self.fitted._cells(X)
            return cells, self._additive.design.gaps(cells)
        if isinstance(X, Columns) and not self.is_ours:
            return X.to_numpy(), None
        return self.design.of(X) if self.design and isinstance(X, Columns) else X, None

    def columns(self, X: Any) -> dict[str, NDArray[Any]]:
        """The numeric ones, along which a curve may be left."""
        if self._additive:
            return additive.numeric_cells(self._additive.design.variables, X)
        is_array = isinstance(X, np.ndarray)
        is_plain = X.ndim == 2 and X.dtype.kind in "biuf" if is_array else has_only_numbers(X)
        return numeric_columns(as_columns(X)) if is_plain else {}

    def targets(self, y: NDArray[Any]) -> FloatArray:
        """In the units of the predictions."""
        y = y.astype(np.float64, copy=False)
        return additive.in_predicted_units(self._terms[0], y) if self._terms else y

    def gaussian(self, X: Any, y: FloatArray) -> Gaussian | None:
        if self._additive:
            return additive.gaussian_of(self._additive, X, y)
        if not isinstance(self._solution, Posterior | Selection):
            return None
        means, spreads = map(_one_a_row, self.fitted.predict(X, return_std=True))
        noise = float(np.ravel(self._solution.noise_variance)[0])
        temperature = self._solution.temperature if isinstance(self._solution, Posterior) else 1.0
        return Gaussian(y, means, spreads**2 - noise, noise, temperature)

    def numbers(self, X: Any, y: FloatArray) -> Numbers:
        if self._additive:
            return additive.answers(self._additive, X, y, self._level)
        gaussian = self.gaussian(X, y)
        predictions = gaussian.means if gaussian else _one_a_row(self.fitted.predict(X))
        lower, upper = map(_one_a_row, self._interval(X, predictions))
        if gaussian:
            return gaussian.answers(y, lower, upper)
        found = Numbers.plain(y, predictions, lower, upper)
        follows_row = self.certificate and self.certificate.loss in _WIDTH_FOLLOWS_ROW
        if follows_row and len(lower) and np.isfinite(widths := upper - lower).all():
            return found._replace(residuals=found.residuals / widths)
        return found

    def _interval(self, X: Any, predictions: FloatArray) -> Any:
        if self._table and self._table._has_intervals:
            return self._table._interval(X, self._level, predictions)
        if self.is_ours and hasattr(self.fitted, "predict_interval"):
            return self.fitted.predict_interval(X, None if self.is_band else self._level)
        return LACKING, LACKING

    def classes(self, X: Any, codes: NDArray[np.intp]) -> Classes:
        assert self.labels is not None
        if self._additive:
            probabilities = self._additive.probabilities(X)
            return Classes(codes, probabilities.argmax(axis=1), probabilities)
        book = Labels(self._own_classes) if self._own_classes else self.labels
        predictions = book.codes(coded(self.fitted.predict(X), "the model's predictions"))
        if not (self._own_classes and hasattr(self.fitted, "predict_proba")):
            return Classes(codes, predictions)
        return Classes(codes, predictions, np.asarray(self.fitted.predict_proba(X), np.float64))


def _one_a_row(values: Any) -> FloatArray:
    array = as_floats(values, "the model's predictions")
    if array.shape[1:] not in ((), (1,)):
        raise ValueError("the model predicts several targets, and an evaluation takes one")
    return array.reshape(-1).astype(np.float64, copy=False)
