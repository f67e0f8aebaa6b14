"""A classifier that comes with a proven bound on its error rate."""

from dataclasses import KW_ONLY
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_expit, softmax
from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if

from pacbayes._base.archive import State
from pacbayes._base.arrays import FloatArray, require_choice, thread_count
from pacbayes._certify.certificate import Certificate
from pacbayes._certify.engine import Method, Outcome
from pacbayes._certify.estimator_learner import EstimatorLearner
from pacbayes._certify.learner import Learner
from pacbayes._certify.logistic_learner import LogisticLearner, OneAgainstRestLearner
from pacbayes._certify.losses import WrongClass, WrongSign
from pacbayes._certify.predictor import AnyModels, LinearModels, Predictor
from pacbayes._data.splitting import refuse_fit_arguments
from pacbayes._design.features import Features
from pacbayes._design.inputs import advising_on_blanks
from pacbayes._design.labels import code_labels, label_source, restore_classes
from pacbayes._design.user_code import refuse_saving
from pacbayes._estimators.certified import CertifiedEstimator
from pacbayes._estimators.certified_additive import Additive
from pacbayes._estimators.columns import (
    columns_state,
    require_fitted,
    restore_columns,
    with_parameters,
)
from pacbayes._fit.logistic import restore_weights, weights_state


def _has_probabilities(model: Any) -> bool:
    own = model.estimator
    return bool(model.predictor == "fixed" and (own is None or hasattr(own, "predict_proba")))


@with_parameters
class CertifiedClassifier(ClassifierMixin, CertifiedEstimator):
    """A classifier of any number of classes, with a certificate for exactly what `predict` does.

    With probability at least ``1 - delta`` over independent, identically distributed rows, the
    error rate on new rows is at most ``certificate_.bound``.

    Parameters
    ----------
    estimator : scikit-learn classifier or pipeline, optional
        What to fit; by default Bayesian logistic regression, of each class against the rest if
        there are more than two. Copies of it are fitted on rows that the bound does not count, so
        it may tune itself. It is given frames as they are, and must predict each row by itself.
        An `AdditiveClassifier` also keeps every blank, and saves without pickle.
    delta : float
        The certificate is false with at most this probability.
    method : {"auto", "pac_bayes", "holdout", "sequential"}
        ``"holdout"`` fits on 70% of the rows and tests on the rest. ``"pac_bayes"`` minimises a
        bound over Gaussians on the weights of the default model of two classes. ``"sequential"``
        draws each prediction from one of several models, and needs `estimator` or more classes.
        ``"auto"`` is the hold-out for a fixed predictor with a learnt prior.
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
    n_threads : int, optional
        By default, every core that the process may use.
    incomplete : {"refuse", "drop", "keep"}
        What to do with a row that has a blank, as for `Statistics`. With "keep", every row gets a
        prediction.

    Attributes
    ----------
    certificate_ : Certificate
        The bound, with its terms.
    classes_ : array of shape (n_classes,)
        The sorted labels.
    estimators_ : list
        The fitted copies of `estimator`.
    features_ : transformer or None
        The fitted transformer that the model uses.
    coef_, intercept_ : arrays of shapes (1, n) and (1,)
        Of the default model of two classes, for the n outputs of ``features_``: a fixed predictor's
        weights, or the mean of a Gibbs predictor's, which its certificate does not cover.
    n_features_in_, feature_names_in_
        The number of columns given to `fit`, and their names if they had any.

    Examples
    --------
    >>> import pacbayes as pb
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = pb.CertifiedClassifier(random_state=0).fit(X, y)
    >>> round(model.certificate_.bound, 2)  # the error rate, at most
    0.07
    >>> model.predict(X[18:21])
    array([0, 1, 1])
    >>> scores, probabilities = model.decision_function(X), model.predict_proba(X)
    >>> summary = model.summary()  # print it
    >>> from sklearn.naive_bayes import GaussianNB
    >>> model.set_params(estimator=GaussianNB()).fit(X, y).estimators_
    [GaussianNB()]
    """

    _title, _outcome = "Certified classifier", "score"
    if TYPE_CHECKING:  # an annotation at run time would make it a parameter
        classes_: NDArray[Any]

    _: KW_ONLY
    estimator: Any = None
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
        """Learn the classifier and its certificate. Sample weights are refused.

        Rows that share a label in `groups` are a single draw, and the certificate is then for a
        random row of a new group.
        """
        refuse_fit_arguments(refused)
        additive, source = Additive.of(self, X, y, labels=True) or (
            None,
            label_source(self._columns_to_fit(X), y, incomplete=self.incomplete),
        )
        rows = code_labels(source, many=True)
        threads = thread_count(self.n_threads)
        by_sign = self.estimator is None and len(rows.classes) == 2
        method = self._chosen_method(by_sign)
        if self.prior == "data_free":
            rows.require_fixed_columns()
        learner: Learner = LogisticLearner(threads) if by_sign else OneAgainstRestLearner(threads)
        if additive:
            learner = additive.learner(self.n_threads)
        elif self.estimator is not None:
            learner = EstimatorLearner(threads, self.estimator, rows.classes)
        loss = WrongSign() if by_sign else WrongClass()
        self._certify(
            X, rows.source, groups, learner, loss, method, additive, classes_=rows.classes
        )
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """Return a label for each row. A Gibbs predictor draws afresh for each, in every call."""
        values = self._values(X)
        return self.classes_[(values > 0 if self._by_sign else values).astype(np.intp)]

    @available_if(_has_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> FloatArray:
        """Return the model's own probability of each of ``classes_``. They are not certified.

        Under PAC-Bayes they are in the right order, but not calibrated.
        """
        require_fitted(self)
        if self._additive:
            return self._values(
                X, partial(self._function().probabilities, n_classes=len(self.classes_))
            )
        if self.estimator is not None:
            return self._values(X, self._function().probabilities)
        scores = self.decision_function(X)
        scores = np.column_stack([-scores, scores]) if self._by_sign else scores
        probabilities: FloatArray = softmax(log_expit(scores), axis=1)
        return probabilities

    @available_if(lambda self: self.predictor == "fixed" and self.estimator is None)  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> FloatArray:
        """Return a score for each class or, of two, one that is positive for ``classes_[1]``."""
        require_fitted(self)
        if self._by_sign:
            return self._values(X)
        found = self._values(X, self._function().of)
        scores = np.full((len(found), len(self.classes_)), -np.inf)
        scores[:, self._function().codes] = found
        return scores

    @property
    def _by_sign(self) -> bool:
        return isinstance(self._predictor.models, LinearModels)

    def _function(self) -> Any:
        assert isinstance(self._predictor.models, AnyModels)
        return self._predictor.models.functions[0]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        draws = (self.method, self.predictor, self.estimator) == ("auto", "gibbs", None)
        is_pac_bayes = draws or self.method == "pac_bayes" or self.prior != "learnt"
        tags.classifier_tags.multi_class = not is_pac_bayes
        return tags

    def _chosen_method(self, by_sign: bool) -> Method:
        others = ("pac_bayes",) if by_sign else ("pac_bayes", "sequential")
        require_choice("method", self.method, ("auto", "holdout", *others))
        name = self.method
        if name == "auto" and self.prior == "data_free":
            name = "pac_bayes"
        elif name == "auto":
            drawn = "pac_bayes" if self.estimator is None else "sequential"
            name = "holdout" if self.predictor == "fixed" else drawn
        method = self._method(name)
        if not by_sign and self.estimator is None and name == "pac_bayes":
            raise ValueError(
                "Only binary classification is supported by PAC-Bayes. For more classes, use "
                "`method='holdout'` or `method='sequential'`, or pass a forest to certify_ensemble"
            )
        return method

    def _set_coefficients(self, coefficients: FloatArray, intercept: float) -> None:
        self.coef_, self.intercept_ = coefficients[np.newaxis], np.array([intercept])

    def _coverage(self) -> str:
        return "It covers predict, and not the probabilities of predict_proba."

    def _to_state(self) -> State:
        columns = columns_state(self)
        own: State
        if self._by_sign:
            refuse_saving(self.features_)
            own = {"weights": weights_state(self._predictor.linear.gaussian())}
        else:
            own = self._state()
        return {
            "parameters": {"method": self.method, "prior": self.prior},
            **own,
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
        model.classes_ = restore_classes(state["classes"])
        if "weights" not in state:
            model._restore(state, certificate)
            model._chosen_method(by_sign=False)
            if np.isfinite(model._predictor.models.clip).any():
                raise ValueError("classes cannot be clipped")
            for function in getattr(model._predictor.models, "functions", ()):
                if not set(function.codes) <= set(range(len(model.classes_))):
                    raise ValueError("the model predicts a class that it has no label for")
            return model
        model._chosen_method(by_sign=True)
        weights = restore_weights(state["weights"])
        if len(model.classes_) != 2:
            raise ValueError("one linear function tells only two classes apart")
        width = len(weights.centre)
        model._adopt(Outcome(Features(), Predictor.of_classifier(weights), certificate), width)
        restore_columns(model, state, width)
        return model
