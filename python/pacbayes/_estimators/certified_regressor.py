"""A regressor that comes with a proven bound on its error."""

from dataclasses import KW_ONLY, replace
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.exceptions import DataConversionWarning
from sklearn.utils.metaestimators import available_if

from pacbayes._base.archive import State
from pacbayes._base.arrays import FloatArray, probability, require_choice, thread_count
from pacbayes._base.errors import warn
from pacbayes._certify.band import BandLearner
from pacbayes._certify.certificate import Certificate
from pacbayes._certify.estimator_learner import EstimatorLearner
from pacbayes._certify.learner import Learner
from pacbayes._certify.linear_learner import LinearLearner
from pacbayes._certify.losses import Miss, OutsideInterval, regression_loss
from pacbayes._data.sources import ArraySource
from pacbayes._data.splitting import refuse_fit_arguments
from pacbayes._design.inputs import advising_on_blanks, as_source
from pacbayes._estimators.certified import CertifiedEstimator
from pacbayes._estimators.certified_additive import Additive
from pacbayes._estimators.columns import (
    columns_state,
    with_parameters,
)


def _knows_its_errors(model: Any) -> bool:
    """Models saved by release 0.1 do not."""
    return model._typical_errors is not None or not hasattr(model, "certificate_")


@with_parameters
class CertifiedRegressor(RegressorMixin, CertifiedEstimator):
    """A regressor with a certificate that covers exactly what `predict` does.

    The certificate assumes that the rows, new ones included, are independent and identically
    distributed, and that nothing given to this estimator was chosen by looking at them. They may
    be in any order.

    Parameters
    ----------
    estimator : scikit-learn regressor or pipeline, optional
        What to fit; by default Bayesian linear regression. Copies of it are fitted on rows that the
        bound does not count, so it may tune itself. It is given frames as they are, and must
        predict each row by itself. An `AdditiveRegressor` also reads files and Dask in full, keeps
        every blank, and saves without pickle.
    loss : {"squared_error", "absolute_error", "tolerance", "relative", "interval"}
        What to bound: a mean error; the share of predictions that miss by more than a tolerance, or
        by more than that share of the true value; or the share of targets outside
        `predict_interval`, whose width follows the row.
    target_range : (low, high), optional
        An interval known to hold every possible target. A mean error needs it. Predictions are
        clipped to it.
    tolerance : float, optional
        For the tolerance loss: the largest absolute error that is not a miss.
    miss_rate : float, optional
        In place of `tolerance`: find the smallest tolerance that can be certified at this rate.
        The interval loss needs it.
    delta : float
        The certificate is false with at most this probability.
    method : {"auto", "sequential", "pac_bayes", "holdout"}
        "auto" is "holdout" for a share of misses with a fixed predictor, else "sequential".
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
        By default, every core that the process may use.
    incomplete : {"refuse", "drop", "keep"}
        What to do with a row that has a blank, as for `Statistics`. With "keep", every row gets a
        prediction.

    Attributes
    ----------
    certificate_ : Certificate
        The bound, with its terms.
    features_ : transformer or None
        The fitted transformer that the model uses.
    estimators_ : list
        The fitted copies of `estimator`: one from a hold-out, or else those that are averaged.
        Of additive models, only the last.
    coef_, intercept_
        Of a linear model: the mean function of the features. `predict` also clips, and may draw:
        the certificate covers `predict`, not these.
    n_features_in_, feature_names_in_
        The number of columns given to `fit`, and their names if they had any.

    Examples
    --------
    >>> import pacbayes as pb
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, scaled=False)
    >>> model = pb.CertifiedRegressor(loss="tolerance", tolerance=100, random_state=0).fit(X, y)
    >>> round(model.certificate_.bound, 2)  # the share of misses, at most
    0.15
    >>> predictions = model.predict(X[:2])
    >>> lower, upper = model.predict_interval(X[:2])
    >>> summary = model.summary()  # print it
    >>> from sklearn.linear_model import Ridge
    >>> len(model.set_params(estimator=Ridge()).fit(X, y).estimators_)
    1
    """

    _title = "Certified regression"

    _: KW_ONLY
    estimator: Any = None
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
    def fit(self, X: Any, y: Any = None, groups: Any = None, **refused: Any) -> Self:
        """Fit and certify. X may be an array, a frame, a Dask collection, or a table without y.

        Rows that share a label in `groups` are a single draw, and the certificate is then for a
        random row of a new group. `sample_weight` is refused: weighted rows are not independent.
        """
        refuse_fit_arguments(refused)
        if self.loss == OutsideInterval.name:
            self._check_interval()
        loss = regression_loss(self.loss, self.target_range, self.tolerance, self.miss_rate)
        require_choice("method", self.method, ("auto", "sequential", "pac_bayes", "holdout"))
        name = self.method
        if name == "auto":
            averages = loss.convex or self.predictor == "gibbs"
            name = "sequential" if averages else "holdout"
            name = "pac_bayes" if self.prior == "data_free" else name
        method = self._method(name, self.miss_rate)
        additive, source = Additive.of(self, X, y, labels=False) or (
            None,
            as_source(self._columns_to_fit(X), y, incomplete=self.incomplete),
        )
        if source.has_class_target:
            raise ValueError("the target holds classes, not numbers: use CertifiedClassifier")
        if not additive and isinstance(source, ArraySource) and source.batch.y.shape[1:] == (1,):
            warn("A column-vector y was passed when a 1d array was expected", DataConversionWarning)
        threads = thread_count(self.n_threads)
        learner: Learner = LinearLearner(threads)
        if additive:
            learner = additive.learner(self.n_threads)
        elif self.estimator is not None:
            learner = EstimatorLearner(threads, self.estimator)
        if isinstance(loss, OutsideInterval):
            learner = BandLearner(threads, inner=learner)
        self._certify(X, source, groups, learner, loss, method, additive)
        return self

    def predict(self, X: Any) -> FloatArray:
        """One prediction a row. With predictor="gibbs", each comes from a fresh draw."""
        values = self._values(X)
        return values if values.ndim == 1 else values[:, 0].copy()

    @available_if(_knows_its_errors)  # type: ignore[untyped-decorator]
    def predict_interval(self, X: Any, level: float | None = None) -> tuple[FloatArray, FloatArray]:
        """(lower, upper) for each row's target.

        Without `level`, and if the certificate bounds a share of misses, it covers these: at most
        that share of new targets fall outside. Otherwise they are estimates, from the errors on
        rows that the model had not seen, at `level` or 0.95.
        """
        values, loss = self._values(X), self.certificate_._loss
        if level is not None or not isinstance(loss, Miss):
            level = 0.95 if level is None else probability("level", level)
            assert self._typical_errors is not None
            tolerance = float(np.quantile(self._typical_errors, level, method="higher"))
            loss = (
                replace(loss, tolerance=tolerance)
                if isinstance(loss, Miss)
                else Miss(loss.target_range, tolerance)
            )
        lower, upper = loss.band(values)
        return lower.clip(*loss.clip), upper.clip(*loss.clip)

    def _check_interval(self) -> None:
        if self.miss_rate is None or self.tolerance is not None:
            raise ValueError("`loss='interval'` takes a `miss_rate`, and no `tolerance`")
        if self.method not in ("auto", "holdout") or (self.predictor, self.prior) != (
            "fixed",
            "learnt",
        ):
            raise ValueError("`loss='interval'` needs `method='holdout'` and `predictor='fixed'`")

    def _coverage(self) -> str:
        loss = self.certificate_._loss
        if isinstance(loss, OutsideInterval):
            return "It covers predict_interval without a level, and not the error of predict."
        if isinstance(loss, Miss):
            return "It covers predict, and so predict_interval without a level."
        return "It covers predict. The intervals of predict_interval are estimates."

    def _to_state(self) -> State:
        columns, own = columns_state(self), self._state()
        target_range = None if self.target_range is None else list(map(float, self.target_range))
        settings = self.get_params(deep=False) | {
            "target_range": target_range,
            "random_state": None if self.random_state is None else self.certificate_.seed,
        }
        del settings["estimator"], settings["features"], settings["n_threads"]
        return {
            "settings": settings,
            "certificate": self.certificate_._to_state(),
            **own,
            **columns,
        }

    @classmethod
    def _from_state(cls, state: State) -> Self:
        model = cls(**state["settings"], estimator=None, features=None)
        if model.target_range is not None:
            low, high = model.target_range
            model.target_range = (low, high)
        model._restore(state, Certificate._from_state(state["certificate"]))
        return model
