"""A regressor that comes with a proven bound on its error."""

from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import RegressorMixin
from sklearn.exceptions import DataConversionWarning

from pacbayes._base.archive import State
from pacbayes._base.arrays import FloatArray, require_choice, thread_count
from pacbayes._base.errors import warn
from pacbayes._certify.certificate import Certificate
from pacbayes._certify.engine import Outcome
from pacbayes._certify.linear_learner import LinearLearner
from pacbayes._certify.losses import regression_loss
from pacbayes._certify.predictor import Predictor
from pacbayes._data.sources import ArraySource
from pacbayes._data.splitting import refuse_fit_arguments
from pacbayes._design.features import Features, candidates, refuse_saving
from pacbayes._design.inputs import advising_on_blanks, as_source
from pacbayes._estimators.certified import CertifiedEstimator
from pacbayes._estimators.columns import (
    columns_state,
    model_columns,
    restore_columns,
    with_parameters,
)

# Far more than can be fitted; it keeps a damaged file from asking for all of memory.
_MOST_COLUMNS = 10_000_000


@with_parameters
class CertifiedRegressor(RegressorMixin, CertifiedEstimator):
    """Bayesian linear regression with a certificate that covers exactly what `predict` does.

    The certificate assumes that the rows, new ones included, are independent and identically
    distributed, and that nothing given to this estimator was chosen by looking at them. They may
    be in any order.

    Parameters
    ----------
    loss : {"squared_error", "tolerance"}
        What to bound: the mean squared error, or the share of predictions that miss.
    target_range : (low, high), optional
        An interval known to hold every possible target. Squared error needs it. Predictions are
        clipped to it.
    tolerance : float, optional
        For the tolerance loss: the largest absolute error that is not a miss.
    miss_rate : float, optional
        In place of `tolerance`: find the smallest tolerance that can be certified at this rate.
    delta : float
        The certificate is false with at most this probability.
    method : {"auto", "sequential", "pac_bayes", "holdout"}
        "auto" is "holdout" for the tolerance loss with a fixed predictor, else "sequential".
    predictor : {"fixed", "gibbs"}
        A deterministic model, or one that is drawn afresh for every prediction.
    prior : {"learnt", "data_free"}
        The prior of "pac_bayes": learnt on half the rows, or centred on zero.
    features : transformer or list of transformers, optional
        Fitted on rows that the bound does not count. From a list, in which None stands for the
        columns as they are, the one with the best certificate is kept, and the choice is paid for.
    random_state : int or NumPy generator, optional
        Seeds the split. Trying several and keeping the best spends `delta` each time.
    n_threads : int, optional
    incomplete : {"refuse", "drop", "keep"}
        What to do with a row that has a blank, as for `Statistics`. With "keep", every row gets a
        prediction.

    Attributes
    ----------
    certificate_ : Certificate
    features_ : transformer or None
        The fitted transformer that the model uses.
    coef_, intercept_
        The mean linear function of the features. `predict` also clips, and may draw: the
        certificate covers `predict`, not these.
    n_features_in_, feature_names_in_
    """

    _title = "Certified regression"

    _: KW_ONLY
    loss: str = "squared_error"
    target_range: tuple[float, float] | None = None
    tolerance: float | None = None
    miss_rate: float | None = None
    delta: float = 0.05
    method: str = "auto"
    predictor: str = "fixed"
    prior: str = "learnt"
    features: Any = None
    random_state: Any = None
    n_threads: int | None = None
    incomplete: str = "refuse"

    @advising_on_blanks()
    def fit(self, X: Any, y: Any = None, **refused: Any) -> Self:
        """Fit and certify. X may be an array, a frame, a Dask collection, or a table without y.

        `sample_weight` is refused, since weighted rows are not independent.
        """
        refuse_fit_arguments(refused)
        loss = regression_loss(self.loss, self.target_range, self.tolerance, self.miss_rate)
        require_choice("method", self.method, ("auto", "sequential", "pac_bayes", "holdout"))
        name = self.method
        if name == "auto":
            averages = loss.convex or self.predictor == "gibbs"
            name = "sequential" if averages else "holdout"
            name = "pac_bayes" if self.prior == "data_free" else name
        method = self._method(name, self.miss_rate)
        source = as_source(self._columns_to_fit(X), y, incomplete=self.incomplete)
        if source.has_class_target:
            raise ValueError("the target holds classes, not numbers: use CertifiedClassifier")
        if isinstance(source, ArraySource) and source.batch.y.shape[1:] == (1,):
            warn("A column-vector y was passed when a 1d array was expected", DataConversionWarning)
        self._certify(source, LinearLearner(thread_count(self.n_threads)), loss, method)
        return self

    def predict(self, X: Any) -> FloatArray:
        """One prediction a row. With predictor="gibbs", each comes from a fresh draw."""
        return self._values(X)

    def _to_state(self) -> State:
        columns = columns_state(self)
        for candidate in candidates(self.features):
            refuse_saving(candidate)
        target_range = None if self.target_range is None else list(map(float, self.target_range))
        settings = self.get_params(deep=False) | {
            "target_range": target_range,
            "random_state": None if self.random_state is None else self.certificate_.seed,
        }
        del settings["features"], settings["n_threads"]
        return {
            "settings": settings,
            "certificate": self.certificate_._to_state(),
            "predictor": self._predictor.to_state(),
            **self._features.to_state(),
            "n_features": model_columns(self)[0],
            **columns,
        }

    @classmethod
    def _from_state(cls, state: State) -> Self:
        model = cls(**state["settings"])
        if model.target_range is not None:
            low, high = model.target_range
            model.target_range = (low, high)
        predictor, n_features = Predictor.from_state(state["predictor"]), int(state["n_features"])
        columns = _checked_columns(state["columns"], n_features, len(predictor.linear.centre))
        certificate = Certificate._from_state(state["certificate"])
        outcome = Outcome(Features(columns), predictor, certificate)
        model._adopt(outcome, n_features)
        restore_columns(model, state, n_features)
        return model


def _checked_columns(saved: Any, n_features: int, n_read: int) -> NDArray[np.int64] | None:
    if saved is None:
        if n_read != n_features:
            raise ValueError(f"there are {n_read} coefficients for {n_features} columns")
        return None
    columns = np.asarray(saved, dtype=np.int64).reshape(n_read)
    if not 0 < n_features <= _MOST_COLUMNS or np.any((columns < 0) | (columns >= n_features)):
        raise ValueError(f"the columns in use are not among the model's {n_features}")
    return columns
