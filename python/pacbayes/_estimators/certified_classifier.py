"""A linear classifier that comes with a proven bound on its error rate."""

from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if

from pacbayes._base.archive import State
from pacbayes._base.arrays import FloatArray, require_choice, thread_count
from pacbayes._certify.certificate import Certificate
from pacbayes._certify.engine import Method, Outcome
from pacbayes._certify.logistic_learner import LogisticLearner
from pacbayes._certify.losses import WrongSign
from pacbayes._certify.predictor import Predictor
from pacbayes._data.splitting import refuse_fit_arguments
from pacbayes._design.features import Features, refuse_saving
from pacbayes._design.inputs import advising_on_blanks
from pacbayes._design.labels import code_labels, label_source, restore_classes
from pacbayes._estimators.certified import CertifiedEstimator
from pacbayes._estimators.columns import (
    columns_state,
    restore_columns,
    with_parameters,
)
from pacbayes._fit.logistic import restore_weights, weights_state


@with_parameters
class CertifiedClassifier(ClassifierMixin, CertifiedEstimator):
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
    incomplete : {"refuse", "drop", "keep"}
        What to do with a row that has a blank, as for `Statistics`. With "keep", every row gets a
        prediction.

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

    _title, _outcome = "Certified classifier", "score"

    _: KW_ONLY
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
        """Learn the classifier and its certificate. Sample weights are refused."""
        refuse_fit_arguments(refused)
        method = self._chosen_method()
        rows = code_labels(label_source(self._columns_to_fit(X), y, incomplete=self.incomplete))
        if self.prior == "data_free":
            rows.require_fixed_columns()
        learner = LogisticLearner(thread_count(self.n_threads))
        self._certify(rows.source, learner, WrongSign(), method)
        self.classes_ = rows.classes
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """Return a label for each row. A Gibbs predictor draws afresh for each, in every call."""
        positive = self._values(X) > 0
        return self.classes_[positive.astype(np.intp)]

    @available_if(lambda self: self.predictor == "fixed")  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> FloatArray:
        """Return scores that are positive where `predict` gives ``classes_[1]``."""
        return self._values(X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _chosen_method(self) -> Method:
        require_choice("method", self.method, ("auto", "pac_bayes", "holdout"))
        if self.method != "auto":
            return self._method(self.method)
        by_default = (self.predictor, self.prior) == ("fixed", "learnt")
        return self._method("holdout" if by_default else "pac_bayes")

    def _describe(self, coefficients: FloatArray, intercept: float) -> None:
        self.coef_, self.intercept_ = coefficients[np.newaxis], np.array([intercept])

    def _to_state(self) -> State:
        columns = columns_state(self)
        refuse_saving(self.features_)
        return {
            "parameters": {"method": self.method, "prior": self.prior},
            "weights": weights_state(self._predictor.linear.gaussian()),
            "classes": self.classes_.tolist(),
            "certificate": self.certificate_._to_state(),
            **columns,
        }

    @classmethod
    def _from_state(cls, state: State) -> Self:
        certificate = Certificate._from_state(state["certificate"])
        model = cls(
            delta=certificate.delta,
            method=state["parameters"]["method"],
            predictor=certificate.predictor,
            prior=state["parameters"]["prior"],
            random_state=certificate.seed,
        )
        model._chosen_method()
        weights = restore_weights(state["weights"])
        outcome = Outcome(Features(), Predictor.of_classifier(weights), certificate)
        width = len(weights.centre)
        model._adopt(outcome, width)
        restore_columns(model, state, width)
        model.classes_ = restore_classes(state["classes"])
        return model
