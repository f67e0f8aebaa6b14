"""A regressor that comes with a proven bound on its error."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import DataConversionWarning

from pacbayes import _features
from pacbayes._arrays import FloatArray, as_targets, require_same_names, thread_count
from pacbayes._certificate import Certificate
from pacbayes._certification import fitting
from pacbayes._certification.predictor import Predictor
from pacbayes._certification.study import Fit
from pacbayes._certification.task import checked_task
from pacbayes._draws import draws
from pacbayes._effects import Centring
from pacbayes._errors import locate, warn
from pacbayes._estimator import matching_columns, record_features, require_data, require_fitted
from pacbayes._notebook import ShowsResult
from pacbayes._sources import ArraySource, RowSource, as_source
from pacbayes._splitting import refuse_fit_arguments, resolve_seed

# Far more than can be fitted; it keeps a damaged file from asking for all of memory.
_MOST_COLUMNS = 1_000_000


class CertifiedRegressor(ShowsResult, RegressorMixin, BaseEstimator):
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

    def __init__(
        self,
        *,
        loss: str = "squared_error",
        target_range: tuple[float, float] | None = None,
        tolerance: float | None = None,
        miss_rate: float | None = None,
        delta: float = 0.05,
        method: str = "auto",
        predictor: str = "fixed",
        prior: str = "learnt",
        features: Any = None,
        random_state: Any = None,
        n_threads: int | None = None,
    ) -> None:
        self.loss = loss
        self.target_range = target_range
        self.tolerance = tolerance
        self.miss_rate = miss_rate
        self.delta = delta
        self.method = method
        self.predictor = predictor
        self.prior = prior
        self.features = features
        self.random_state = random_state
        self.n_threads = n_threads

    def fit(self, X: Any, y: Any = None, **refused: Any) -> Self:
        """Fit and certify. X may be an array, a frame, a Dask collection, or a table without y.

        `sample_weight` is refused, since weighted rows are not independent.
        """
        refuse_fit_arguments(refused)
        task = checked_task(
            loss=self.loss,
            target_range=self.target_range,
            tolerance=self.tolerance,
            miss_rate=self.miss_rate,
            delta=self.delta,
            predictor=self.predictor,
            n_threads=self.n_threads,
        )
        method = fitting.resolve_method(task, self.method, self.prior)
        candidates = _features.candidates(self.features)
        task = replace(task, given_seed=resolve_seed(self.random_state))

        source: RowSource
        if _features.is_frame(X) and any(item is not None for item in candidates):
            source = _features.FrameSource(X, as_targets(y, len(X)))
        else:
            source = as_source(X, y)
        n_features, names = _columns_of(source)
        if isinstance(source, ArraySource) and source.batch.y.shape[1:] == (1,):
            warn("A column-vector y was passed when a 1d array was expected", DataConversionWarning)

        outcome = fitting.certify(task, method, self.prior, candidates, source, n_features)
        self._centring = Centring.of_source(X, self.n_threads)
        self._adopt(outcome, n_features, names, draws([task.given_seed, 2]))
        self._takes_frames = isinstance(source, _features.FrameSource)
        return self

    def predict(self, X: Any) -> FloatArray:
        """One prediction a row. With predictor="gibbs", each comes from a fresh draw."""
        require_fitted(self)
        if self._takes_frames and self.features_ is not None and _features.is_frame(X):
            require_same_names(getattr(self, "feature_names_in_", None), _features.frame_names(X))
        else:
            X = matching_columns(self, X)
            if self._columns is not None:
                X = _features.take_columns(X, self._columns)
        threads = thread_count(self.n_threads)
        pieces = []
        for start, features in _features.transformed_chunks(self.features_, X):
            with locate(features.names, start):
                pieces.append(self._predictor.predict(features, self._generator, threads))
        return pieces[0] if len(pieces) == 1 else np.concatenate([np.empty(0), *pieces])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.non_deterministic = self.predictor == "gibbs"
        return tags

    def _adopt(
        self,
        outcome: fitting.Outcome,
        n_features: int,
        names: tuple[str, ...] | None,
        generator: np.random.Generator,
    ) -> None:
        self._predictor, self.certificate_ = outcome.fit
        self.features_, self._columns = outcome.features, outcome.columns
        self._generator = generator
        self.coef_, self.intercept_ = self._predictor.mean_function()
        if self._columns is not None and self.features_ is None:
            kept, self.coef_ = self.coef_, np.zeros(n_features)
            self.coef_[self._columns] = kept
        record_features(self, n_features, names)

    def _to_state(self) -> dict[str, Any]:
        require_fitted(self)
        for candidate in _features.candidates(self.features):
            _features.refuse_saving(candidate)
        names = getattr(self, "feature_names_in_", None)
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
            "columns": self._columns,
            "n_features": self.n_features_in_,
            "centring": Centring.to_state(Centring.of_estimator(self)),
            "feature_names": None if names is None else list(names),
        }

    @classmethod
    def _from_state(cls, state: Mapping[str, Any]) -> Self:
        model = cls(**state["settings"])
        if model.target_range is not None:
            low, high = model.target_range
            model.target_range = (low, high)
        fit = Fit(
            Predictor.from_state(state["predictor"]), Certificate._from_state(state["certificate"])
        )
        n_features, n_read = int(state["n_features"]), len(fit.predictor.models.centre)
        columns = _checked_columns(state["columns"], n_features, n_read)
        names = None if state["feature_names"] is None else tuple(map(str, state["feature_names"]))
        if names is not None and len(names) != n_features:
            raise ValueError(f"there are {len(names)} names for {n_features} columns")
        # Seeded draws would be the same after every load, and so not fresh.
        model._adopt(fitting.Outcome(fit, None, columns), n_features, names, draws())
        model._takes_frames = False
        model._centring = Centring.from_state(state.get("centring"), n_features)
        return model


def _columns_of(source: RowSource) -> tuple[int, tuple[str, ...] | None]:
    """The number and the names of the columns of a source that is not empty."""
    if isinstance(source, _features.FrameSource):
        require_data(*source.frame.shape)
        return source.frame.shape[1], _features.frame_names(source.frame)
    if getattr(source, "has_class_target", False):
        raise ValueError("the target holds classes, not numbers: use CertifiedClassifier")
    for batch in source.batches():
        if batch.X.n_rows > 0 or isinstance(source, ArraySource):
            require_data(batch.X.n_rows, batch.X.n_columns)
            return batch.X.n_columns, batch.X.names
    raise ValueError("there are no rows to read")


def _checked_columns(saved: Any, n_features: int, n_read: int) -> NDArray[np.int64] | None:
    if saved is None:
        if n_read != n_features:
            raise ValueError(f"there are {n_read} coefficients for {n_features} columns")
        return None
    columns = np.asarray(saved, dtype=np.int64).reshape(n_read)
    if not 0 < n_features <= _MOST_COLUMNS or np.any((columns < 0) | (columns >= n_features)):
        raise ValueError(f"the columns in use are not among the model's {n_features}")
    return columns
