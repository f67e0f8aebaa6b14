"""Named estimates with their intervals, as a table."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from pacbayes._base.arrays import FloatArray
from pacbayes._base.description import Described, Description, Section
from pacbayes._base.tabular import Tabular, long_form

NUMBERS = ("estimate", "standard_error", "lower", "upper")
_MOST_SHOWN = 40


@dataclass(frozen=True, repr=False, eq=False)
class Estimates(Described, Tabular):
    """Coefficients, effects or contrasts, with their intervals. Print it, or call `to_frame`.

    Attributes
    ----------
    names : list of str
        The label of each line.
    estimate, standard_error, lower, upper : arrays
        One value a name or, for several targets or more than two classes, a row of them.
    level : float
        That of each interval by itself: nothing allows for looking at many.
    notes : list of str
        What to know before reading them.

    Examples
    --------
    >>> import pacbayes as pb
    >>> model = pb.BayesianRegressor(prior_variance=float("inf"))
    >>> found = model.fit([[0], [1], [2], [3]], [0.1, 0.9, 2.2, 2.8]).coefficients()
    >>> found.names, found.estimate.round(2).tolist()
    (['x0', '(intercept)'], [0.94, 0.09])
    >>> found.to_dict()["level"]
    0.95
    """

    names: list[str]
    estimate: FloatArray
    standard_error: FloatArray
    lower: FloatArray
    upper: FloatArray
    level: float
    notes: list[str]
    _: KW_ONLY
    _title: str
    _output: str  # what the columns of two-dimensional estimates are
    _outputs: Sequence[object]

    def to_dict(self) -> dict[str, Any]:
        """The attributes as plain values, with None for infinities."""
        numbers = {key: np.where(np.isfinite(x), x, None).tolist() for key, x in self._numbers()}  # type: ignore[call-overload]
        return {"names": self.names, **numbers, "level": self.level, "notes": self.notes}

    def _numbers(self) -> list[tuple[str, FloatArray]]:
        return [(key, getattr(self, key)) for key in NUMBERS]

    def _columns(self) -> dict[str, Any]:
        names = {"name": np.array(self.names, object)}
        return long_form(names, dict(self._numbers()), self._output, self._outputs)

    def _section(self, *, brief: bool) -> Section:
        columns = self._columns()
        rows, notes = list(zip(*(x.tolist() for x in columns.values()), strict=True)), self.notes
        if brief and len(rows) > _MOST_SHOWN + 1:
            notes = [f"{len(rows) - _MOST_SHOWN - 1:,} more are in to_frame().", *notes]
            del rows[_MOST_SHOWN:-1]
        ends = f"{100 * self.level:.10g}% from", "to"
        return Section(self._title, [*list(columns)[:-3], "standard error", *ends], rows, notes)

    def _description(self) -> Description:
        return Description("", [self._section(brief=True)], self.to_dict)

    __repr__ = Described.__str__


@dataclass(frozen=True, repr=False, eq=False)
class ModelSummary(Described, Tabular):
    """A model's description. Print it. `to_frame` gives its coefficients, as they are printed.

    Examples
    --------
    >>> import pacbayes as pb
    >>> X, y = [[x] for x in range(8)], [0, 0, 1, 0, 1, 0, 1, 1]
    >>> summary = pb.BayesianLogisticClassifier().fit(X, y).summary(level=0.9)
    >>> summary.to_dict()["level"], summary.to_frame().shape
    (0.9, (2, 5))
    """

    _found: Description
    _estimates: Estimates

    def to_dict(self) -> dict[str, Any]:
        """Plain values, as ``pacbayes fit --json`` gives them."""
        return self._found.values()

    def _description(self) -> Description:
        return self._found

    def _columns(self) -> dict[str, Any]:
        return self._estimates._columns()

    def __reduce__(self) -> tuple[Any, ...]:
        """Without the panels, which hold a sample of the user's rows."""
        opening = [section._replace(panels=()) for section in self._found.opening]
        return type(self), (self._found._replace(opening=opening), self._estimates)

    __repr__ = Described.__str__
