"""A linear classifier that comes with a proven bound on its error rate."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.metaestimators import available_if

from pacbayes._arrays import (
    FloatArray,
    probability,
    require_choice,
    require_same_names,
    thread_count,
)
from pacbayes._certificate import Certificate
from pacbayes._classifier_methods import Certified, Settings, certify_classifier
from pacbayes._draws import draws
from pacbayes._effects import Centring
from pacbayes._errors import locate
from pacbayes._estimator import matching_columns, record_features, require_data, require_fitted
from pacbayes._features import (
    FrameSource,
    candidates,
    frame_names,
    is_frame,
    refuse_saving,
    transformed_chunks,
)
from pacbayes._labels import LabelledRows, code_labels, label_source, restore_classes
from pacbayes._linear_classifiers import (
    PREDICTORS,
    coefficients,
    restore_names,
    restore_weights,
    weights_state,
)
from pacbayes._notebook import ShowsResult
from pacbayes._splitting import refuse_fit_arguments, resolve_seed


class CertifiedClassifier(ShowsResult, ClassifierMixin, BaseEstimator):
    """A classifier of two classes, with a certificate for exactly what `predict` does.

    With probability at least ``1 - delta`` over independent, identically distributed rows, the
    error rate on new rows is at most ``certificate_.bound``.

    Parameters
    ----------
    delta : float
        The certificate is false with at most this probability.
    method : {"auto", "pac_bayes", "holdout"}
        ``"pac_bayes"`` minimises a PAC-Bayes bound over Gaussians on the weights. ``"holdout"``
        fits Bayesian logistic regression on 70% of the rows and tests it on the rest. ``"auto"``
        is the hold-out for a fixed predictor with a learnt prior, and otherwise PAC-Bayes.
    predictor : {"fixed", "gibbs"}
        ``"gibbs"`` draws new weights for every prediction. ``"fixed"`` is deterministic: under
        PAC-Bayes it is one draw from the posterior, made in `fit`.
    prior : {"learnt", "data_free"}
        The PAC-Bayes prior: learnt on half of the rows, which the bound then skips, or N(0, I) on
        the columns as given, so that every row counts.
    features : transformer, list or None
        A scikit-learn transformer, fitted only on rows that the bound does not count. Of a list
        (in which None is the columns as given) the one with the least bound is kept, and the bound
        pays for the choice.
    random_state : int, NumPy generator or None
        Seeds the split of the rows and the draws. Trying several and keeping the best spends
        ``delta`` each time.
    n_threads : int or None

    Attributes
    ----------
    certificate_ : Certificate
    classes_ : array of shape (2,)
    features_ : fitted transformer or None
    coef_ : array of shape (1, n), with one entry for each output of ``features_``
    intercept_ : array of shape (1,)
        With ``coef_``, the weights of a fixed predictor or the mean of a Gibbs predictor's. A
        Gibbs certificate does not cover that mean.
    """

    def __init__(
        self,
        *,
        delta: float = 0.05,
        method: str = "auto",
        predictor: str = "fixed",
        prior: str = "learnt",
        features: Any = None,
        random_state: Any = None,
        n_threads: int | None = None,
    ) -> None:
        self.delta = delta
        self.method = method
        self.predictor = predictor
        self.prior = prior
        self.features = features
        self.random_state = random_state
        self.n_threads = n_threads

    def fit(self, X: Any, y: Any = None, **refused: Any) -> Self:
        """Learn the classifier and its certificate. Sample weights are refused."""
        refuse_fit_arguments(refused)
        settings = Settings(
            self._construction(),
            self.predictor,
            probability("delta", self.delta),
            resolve_seed(self.random_state),
            thread_count(self.n_threads),
        )
        choices = candidates(self.features)
        as_frame = is_frame(X) and any(choice is not None for choice in choices)
        rows = _frame_rows(X, y) if as_frame else code_labels(label_source(X, y))
        require_data(rows.n_rows, rows.n_columns)
        certified = certify_classifier(rows, choices, settings)
        self._centring = Centring.of_source(X, self.n_threads)
        self._adopt(certified, rows.classes)
        self._fitted_on_frame = as_frame
        record_features(self, rows.n_columns, rows.names)
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """Return a label for each row. A Gibbs predictor draws afresh for each, in every call."""
        positive = self._scores(X) > 0
        return self.classes_[positive.astype(np.intp)]

    @available_if(lambda self: self.predictor == "fixed")  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> FloatArray:
        """Return scores that are positive where `predict` gives ``classes_[1]``."""
        return self._scores(X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.non_deterministic = self.predictor == "gibbs"
        return tags

    def _construction(self) -> str:
        require_choice("method", self.method, ("auto", "pac_bayes", "holdout"))
        require_choice("predictor", self.predictor, PREDICTORS)
        require_choice("prior", self.prior, ("learnt", "data_free"))
        if self.method == "holdout" and self.prior == "data_free":
            raise ValueError('prior="data_free" needs method="pac_bayes": a hold-out has no prior')
        by_default = (self.method, self.predictor, self.prior) == ("auto", "fixed", "learnt")
        return "holdout" if self.method == "holdout" or by_default else self.prior

    def _adopt(self, result: Certified, classes: NDArray[Any]) -> None:
        self.coef_, self.intercept_ = coefficients(result.classifier)
        self.features_, self._classifier, self.certificate_ = result
        self.classes_ = classes
        self._draws = draws([result.certificate.seed or 0, 2])

    def _scores(self, X: Any) -> FloatArray:
        require_fitted(self)
        if self._fitted_on_frame and is_frame(X):
            if X.shape[1] != self.n_features_in_:
                raise ValueError(f"X has {X.shape[1]} columns, but fit saw {self.n_features_in_}")
            require_same_names(getattr(self, "feature_names_in_", None), frame_names(X))
        else:
            X = matching_columns(self, X)
        parts = [np.empty(0)]
        for start, chunk in transformed_chunks(self.features_, X):
            gibbs = self.certificate_.predictor == "gibbs"
            noise = self._draws.standard_normal(chunk.n_rows) if gibbs else None
            with locate(chunk.names, start):
                parts.append(
                    self._classifier.scores(chunk.blocks, noise, thread_count(self.n_threads))
                )
        return np.concatenate(parts)

    def _to_state(self) -> dict[str, Any]:
        require_fitted(self)
        refuse_saving(self.features_)
        names = getattr(self, "feature_names_in_", None)
        return {
            "parameters": {"method": self.method, "prior": self.prior},
            "weights": weights_state(self._classifier),
            "classes": self.classes_.tolist(),
            "certificate": self.certificate_._to_state(),
            "centring": Centring.to_state(Centring.of_estimator(self)),
            "feature_names": None if names is None else names.tolist(),
        }

    @classmethod
    def _from_state(cls, state: Mapping[str, Any]) -> Self:
        certificate = Certificate._from_state(state["certificate"])
        model = cls(
            delta=certificate.delta,
            method=state["parameters"]["method"],
            predictor=certificate.predictor,
            prior=state["parameters"]["prior"],
            random_state=certificate.seed,
        )
        model._construction()
        classifier = restore_weights(state["weights"])
        model._adopt(Certified(None, classifier, certificate), restore_classes(state["classes"]))
        model._fitted_on_frame = False
        # Replaying the seed would give every process that loads the model the same draws.
        model._draws = draws()
        n_columns = len(classifier.shift)
        model._centring = Centring.from_state(state.get("centring"), n_columns)
        record_features(model, n_columns, restore_names(state["feature_names"], n_columns))
        return model


def _frame_rows(frame: Any, y: Any) -> LabelledRows:
    """Rows that reach `features` as a frame, text columns included."""
    rows = code_labels(label_source(np.empty((len(frame), 0)), y))
    source = FrameSource(frame, next(rows.source.batches()).y)
    return rows._replace(source=source, n_columns=frame.shape[1], names=frame_names(frame))
