"""Bayesian logistic regression with a Gaussian approximation of the posterior."""

from dataclasses import KW_ONLY, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin

from pacbayes._base.archive import State
from pacbayes._base.arrays import (
    FloatArray,
    flag,
    optional_number,
    probability,
    require_choice,
    require_data,
    require_same_names,
    thread_count,
)
from pacbayes._base.description import Description, Section
from pacbayes._base.display import counted
from pacbayes._base.errors import locate
from pacbayes._certify.certificate import Certificate
from pacbayes._certify.fitted_elsewhere import certify_logistic, scorer_of
from pacbayes._certify.losses import UNBOUNDED
from pacbayes._certify.predictor import PREDICTORS
from pacbayes._core.glm import Intercept
from pacbayes._core.linear import LinearModel
from pacbayes._data.splitting import resolve_seed
from pacbayes._design.inputs import advising_on_blanks
from pacbayes._design.labels import code_labels, label_source, restore_classes
from pacbayes._diagnostics.sample import sampled
from pacbayes._estimators.columns import (
    columns_state,
    design_of,
    matching_columns,
    model_columns,
    record_features,
    require_fitted,
    restore_columns,
    with_parameters,
)
from pacbayes._estimators.inference import HasSandwich
from pacbayes._estimators.notebook import ShowsResult
from pacbayes._evaluation.own_rows import checks_of
from pacbayes._fit.contrasts import LinearCoefficients, Student, on_log_odds
from pacbayes._fit.effects import Centring, normal_intervals, rough_statistics
from pacbayes._fit.estimates import ModelSummary
from pacbayes._fit.logistic import (
    coefficients,
    fit_logistic,
    require_logistic_width,
    restore_weights,
    weights_state,
)
from pacbayes._fit.sandwich import Bread
from pacbayes._fit.sections import Context, coefficient_section


@with_parameters
class BayesianLogisticClassifier(HasSandwich, ShowsResult, ClassifierMixin, BaseEstimator):
    """Logistic regression for two classes, with a Gaussian approximation of its posterior.

    The model is P(``classes_[1]`` | x) = sigmoid(coef . x + intercept), with a Gaussian prior on
    the coefficients and a flat one on the intercept. The posterior is Laplace's approximation: the
    Gaussian at the MAP with the same curvature. Where that is poor, as when the columns separate
    the classes, it is the Gaussian of least KL to the true posterior. Separation also warns.

    Parameters
    ----------
    prior : {"scaled", "isotropic"}
        ``"isotropic"`` is N(0, prior_variance I), whose MAP is that of scikit-learn's
        ``LogisticRegression(C=prior_variance)``. ``"scaled"`` is the same on standardised columns.
    prior_variance : float or None
        Of a coefficient. None chooses it by the approximate evidence.
    fit_intercept : bool
        Whether the model has an intercept.
    n_threads : int, optional
        By default, every core that the process may use.
    incomplete : {"refuse", "drop", "keep"}
        What to do with a row that has a blank, as for `Statistics`. With "keep", every row gets a
        prediction.

    Attributes
    ----------
    classes_ : array of shape (2,)
        The sorted labels.
    coef_, intercept_ : arrays of shapes (1, n_features) and (1,)
        The Gaussian's mean: the MAP, unless Laplace's approximation is poor.
    covariance_ : array of shape (n_features + 1, n_features + 1)
        The posterior covariance of the coefficients and, last, the intercept.
    prior_variance_ : float
        As given, or as chosen.
    approximate_log_evidence_ : float
        Laplace's approximation of the log probability of the labels. It is not a bound.
    n_features_in_, feature_names_in_
        The number of columns given to `fit`, and their names if they had any.
    feature_names_ : array of str
        After a fit to a table with categories, dates or blanks: the name of each coefficient.

    Examples
    --------
    >>> import pacbayes as pb
    >>> from sklearn.datasets import make_blobs
    >>> X, y = make_blobs(2000, centers=[(-2, 0), (2, 1)], random_state=0)
    >>> model = pb.BayesianLogisticClassifier().fit(X, y)
    >>> model.predict([[-1, 0], [1, 0]])
    array([0, 1])
    >>> model.predict_proba([[0, 0]]).round(2)
    array([[0.57, 0.43]])
    >>> drawn = model.sample_labels(X, random_state=0)
    >>> round(model.certify(X, y).bound, 2)
    0.09
    """

    _outcome = "log odds"

    _: KW_ONLY
    prior: str = "scaled"
    prior_variance: float | None = None
    fit_intercept: bool = True
    n_threads: int | None = None
    incomplete: str = "refuse"

    _centring = None  # which the release's pickles lack
    _n_samples = None  # as they do this

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit by Newton's method, one pass over the rows a step. Weights count rows."""
        self._check_parameters()
        with advising_on_blanks():
            source = label_source(X, y, sample_weight, incomplete=self.incomplete)
            rows = code_labels(source, weighted=True)
            require_data(rows.n_rows, rows.n_columns)
            require_logistic_width(rows.n_columns)
            source, sample = sampled(rows.source)
            statistics = rough_statistics(source, self.n_threads)._for_model(False, True)
        design = statistics._design
        if design and source.design:  # the sums of several batches forget the labels
            targets = source.design.encoding.targets
            design = replace(design, encoding=replace(design.encoding, targets=targets))
        fitted = fit_logistic(
            design.over(rows.source) if design and design.fills else rows.source,
            statistics=statistics,
            scaled=self.prior == "scaled",
            prior_variance=optional_number("prior_variance", self.prior_variance),
            intercept=Intercept.flat if self.fit_intercept else Intercept.none,
            search_tolerance=0.02,
            threads=thread_count(self.n_threads),
            refine=True,
        )
        self._centring, self._n_samples = Centring.of_statistics(statistics), statistics.n_samples
        self._adopt(*fitted)
        self.classes_ = rows.classes
        record_features(self, rows.n_columns, rows.names, design)
        self._checks = checks_of(self, sample())
        return self

    @property
    def covariance_(self) -> FloatArray:
        require_fitted(self)
        return self._posterior.about(np.zeros(len(self._posterior.centre))).covariance()

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the more probable class, which is also that of `coef_` and `intercept_`."""
        columns = matching_columns(self, X)
        with locate(columns.names):
            scores = self._posterior.predict_draws(
                UNBOUNDED, (), columns.blocks, thread_count(self.n_threads)
            )
        return self.classes_[(scores > 0).astype(np.intp)]

    def predict_proba(self, X: Any) -> FloatArray:
        """Return the probability of each of ``classes_``, averaged over the posterior."""
        columns = matching_columns(self, X)
        with locate(columns.names):
            return self._posterior.probabilities(columns.blocks, thread_count(self.n_threads))

    def sample_labels(self, X: Any, *, random_state: Any = None) -> NDArray[Any]:
        """Return the stochastic classifier's labels: for each row, draw weights, then a label."""
        positive = self.predict_proba(X)[:, 1]
        draws = np.random.default_rng([resolve_seed(random_state), 1]).random(len(positive))
        return self.classes_[(draws < positive).astype(np.intp)]

    def certify(
        self,
        X: Any,
        y: Any = None,
        *,
        groups: Any = None,
        delta: float = 0.05,
        predictor: str = "fixed",
    ) -> Certificate:
        """Bound the error rate on new data, from independent rows that may be the training rows.

        ``predictor="fixed"`` covers `predict` and ``"gibbs"`` covers `sample_labels`. The bound
        has its own prior, which is fixed for all data, so it holds however this model's prior was
        chosen and however poor the approximation is. Whatever made the columns must not
        have seen the rows. Rows that share a label in `groups` are a single draw.
        """
        require_fitted(self)
        delta, threads = probability("delta", delta), thread_count(self.n_threads)
        require_choice("predictor", predictor, PREDICTORS)
        design = design_of(self)
        if design and design.fills:
            raise ValueError(
                "this bound counts every row, but the model may have learnt its values for blanks "
                "from those rows. Use CertifiedClassifier"
            )
        reading = {}
        if design and design.encoding._reads(X):
            bare = (replace(column, levels=()) for column in design.encoding.features)
            reading = {
                "incomplete": "refuse",
                "like": replace(design.encoding._of_features, features=tuple(bare)),
            }
        rows = code_labels(label_source(X, y, **reading), classes=self.classes_)
        rows.require_fixed_columns()
        require_same_names(model_columns(self)[1], rows.names)
        return certify_logistic(
            self._posterior, rows, scorer_of(rows, groups, threads), delta, predictor
        )

    def summary(self, level: float = 0.95) -> ModelSummary:
        """The coefficients, on the log odds, with their intervals and the evidence, ready to print.

        After a fit to a table, the levels of its categories show their effects, centred over rows.

        Examples
        --------
        >>> import pacbayes as pb
        >>> X, y = [[x] for x in range(8)], ["no", "no", "yes", "no", "yes", "no", "yes", "yes"]
        >>> summary = pb.BayesianLogisticClassifier(prior_variance=1.0).fit(X, y).summary()
        >>> round(summary.to_dict()["coefficients"]["x0"], 2)
        0.33
        """
        shown = self.coefficients(level=level, centred=True)
        notes = [f"Positive coefficients favour {self._positive!r}."]
        context = self._context()._replace(level=shown.level, brief=False, notes=notes)
        found = self._description(context)
        return ModelSummary(found._replace(values=found.values().copy), shown)  # which pickles

    @property
    def _positive(self) -> object:
        """The second class. A table's is in its encoding, and `classes_` has only its code."""
        design = design_of(self)
        return ((design and design.encoding.classes) or self.classes_.tolist())[1]

    def _coefficients(self) -> LinearCoefficients:
        names, weights = self._context().names, self._posterior
        note = on_log_odds(self._positive)
        return LinearCoefficients(
            Student(weights), names, self._has_intercept, design_of(self), self._centring, [note]
        )

    @property
    def _has_intercept(self) -> bool:
        """As it was fitted, whatever the parameter says now."""
        return bool(self._posterior.factor[:, -1].any())

    def _bread(self) -> Bread:
        evidence = self.approximate_log_evidence_
        return Bread.of_logistic(self._posterior, evidence, self._has_intercept)

    def _description(self, context: Context) -> Description:
        centring, names, level = context.centring, context.names, context.level
        means = np.append(self.coef_, self.intercept_)
        table = normal_intervals(means, np.sqrt(np.diag(self.covariance_)), level)
        *intervals, intercept_interval = table[:, 1:].tolist()
        if centring:
            table = centring.effects(self, level).table
        facts = {
            "approximate_log_evidence": self.approximate_log_evidence_,
            "prior": self.prior,
            "prior_variance": self.prior_variance_,
        }
        rows = [(key.replace("_", " "), value) for key, value in facts.items()]
        note = "The evidence and the intervals are Gaussian approximations."
        linear = self._of_coefficients(context)
        found = Description(
            "Bayesian logistic regression",
            [
                coefficient_section("Coefficients", names, table, context, self._outcome),
                Section("Evidence", (), rows, [note]),
            ],
            lambda: {
                **linear.values(),
                **facts,
                "level": level,
                "intervals": dict(zip(names, intervals, strict=True)),
                "intercept_interval": intercept_interval,
            },
        )
        if self._n_samples is not None:
            used = f"{counted(self._n_samples, 'row')} used."
            found = found._replace(data=Section("Data", lead=used))
        return self._opened(found, context)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.incomplete == "keep"
        return tags

    def _check_parameters(self) -> None:
        require_choice("prior", self.prior, ("scaled", "isotropic"))
        optional_number("prior_variance", self.prior_variance)
        flag("fit_intercept", self.fit_intercept)

    def _adopt(self, posterior: LinearModel, prior_variance: float, log_evidence: float) -> None:
        self.coef_, self.intercept_ = coefficients(posterior)
        self._posterior = posterior
        self.prior_variance_, self.approximate_log_evidence_ = prior_variance, log_evidence

    def _to_state(self) -> State:
        columns = columns_state(self)
        return {
            "parameters": {
                "prior": self.prior,
                "prior_variance": optional_number("prior_variance", self.prior_variance),
                "fit_intercept": bool(self.fit_intercept),
            },
            "weights": weights_state(self._posterior),
            "classes": self.classes_.tolist(),
            "prior_variance": self.prior_variance_,
            "approximate_log_evidence": self.approximate_log_evidence_,
            "n_samples": self._n_samples,
            **columns,
        }

    @classmethod
    def _from_state(cls, state: State) -> Self:
        model = cls(**state["parameters"])
        model._check_parameters()
        if len(state["classes"]) != 2:
            raise ValueError("a logistic model must have two different labels")
        posterior = restore_weights(state["weights"])
        model._adopt(
            posterior, float(state["prior_variance"]), float(state["approximate_log_evidence"])
        )
        model.classes_ = restore_classes(state["classes"])
        model._n_samples = state.get("n_samples")
        optional_number("n_samples", model._n_samples)
        restore_columns(model, state, len(posterior.centre))
        return model
