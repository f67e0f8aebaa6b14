"""Any scikit-learn estimator or pipeline as a learner."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pacbayes._base.arrays import Columns, FloatArray, as_floats
from pacbayes._certify.learner import Learner, Seen
from pacbayes._certify.losses import Loss
from pacbayes._certify.predictor import AnyModels
from pacbayes._design import user_code

_MOST_VALUES_HELD = 2**27


class Fitted(NamedTuple):
    """A fitted estimator as a function of rows. A class is predicted as its place in `classes`."""

    estimator: Any
    classes: NDArray[Any] | None

    def __call__(self, X: Columns) -> FloatArray:
        predictions = np.asarray(self.estimator.predict(user_code.native(X)))
        if predictions.shape not in ((X.n_rows,), (X.n_rows, 1)):
            raise ValueError(
                f"`estimator` must predict one value for each of the {X.n_rows} rows; "
                f"got shape {predictions.shape}"
            )
        if self.classes is not None:
            return self._codes(predictions.ravel()).astype(np.float64)
        values = as_floats(predictions.ravel(), "the estimator's predictions").astype(np.float64)
        if not np.isfinite(values).all():
            raise ValueError(f"{type(self.estimator).__name__} predicted NaN or infinity")
        return values

    def probabilities(self, X: Columns) -> FloatArray:
        """A class that the estimator never saw has the probability 0."""
        assert self.classes is not None
        table = np.zeros((X.n_rows, len(self.classes)))
        known = self._codes(np.asarray(self.estimator.classes_))
        table[:, known] = self.estimator.predict_proba(user_code.native(X))
        return table

    def to_state(self) -> dict[str, Any]:
        raise user_code.unsaveable(self.estimator)

    def _codes(self, labels: NDArray[Any]) -> NDArray[np.intp]:
        assert self.classes is not None
        codes = np.searchsorted(self.classes, labels).clip(max=len(self.classes) - 1)
        if (strange := labels[self.classes[codes] != labels]).size:
            raise ValueError(
                f"`estimator` must be a classifier, but it predicted {strange[0]}, not a label"
            )
        return codes


@dataclass
class EstimatorLearner(Learner):
    """`classes` are the labels that y's codes stand for, if it holds classes."""

    takes_any_rows = True

    estimator: Any = None
    classes: NDArray[Any] | None = None

    def __post_init__(self) -> None:
        given = self.estimator
        if isinstance(given, type) or not (hasattr(given, "fit") and hasattr(given, "predict")):
            raise ValueError(f"`estimator` must have fit and predict methods; got {given!r}")
        steps = [given, *getattr(given, "get_params", dict)().values()]
        if any(type(step).__name__ == "FrozenEstimator" for step in steps):
            raise ValueError(
                "`estimator` is frozen, so it cannot be fitted on uncounted rows alone. For a "
                "model that has not seen these rows, pass its predictions to pacbayes.certify"
            )

    def fit(self, seen: Seen, loss: Loss) -> AnyModels:
        rows = seen.rows
        y = rows.y if self.classes is None else self.classes[rows.y.astype(np.intp)]
        function = Fitted(user_code.seeded_copy(self.estimator, seen.seed), self.classes)
        user_code.fit_on(function.estimator, rows.X, y, "estimator")
        few = rows.X.rows(slice(user_code.PROBE_ROWS))
        if not user_code.is_row_by_row(function.__call__, few):
            raise user_code.mixes_rows("estimator", function.estimator)
        return AnyModels((function,), loss.clip)

    def rows_held(self, width: int, loss: Loss) -> int:
        """1 GB, or 2,000 rows if that is more."""
        return max(_MOST_VALUES_HELD // max(width, 8), 2000)
