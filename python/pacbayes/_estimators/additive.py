"""Additive and hierarchical models, with a variance for each term chosen by the evidence."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if

from pacbayes._base.archive import State
from pacbayes._base.arrays import Columns, FloatArray, probability, require_choice, thread_count
from pacbayes._base.description import Description
from pacbayes._base.locks import lock_of
from pacbayes._data.splitting import resolve_seed
from pacbayes._design.cells import CellReader
from pacbayes._design.labels import restore_classes
from pacbayes._diagnostics.opening import Quality
from pacbayes._diagnostics.sample import sampled
from pacbayes._estimators.columns import record_features, require_fitted
from pacbayes._estimators.inference import HasContrasts
from pacbayes._estimators.notebook import ShowsResult
from pacbayes._evaluation.own_rows import checks_of
from pacbayes._fit.additive.contrasts import AdditiveCoefficients
from pacbayes._fit.additive.effects import Effect, effect_of, fixed_effects
from pacbayes._fit.additive.model import AdditiveFit, by_class, fit_additive
from pacbayes._fit.additive.priors import COUNTS, GAUSSIAN, Family
from pacbayes._fit.additive.search import checked_interactions
from pacbayes._fit.additive.summary import AdditiveSummary
from pacbayes._fit.families import FamilyFit
from pacbayes._fit.sections import Context


class _Additive(HasContrasts, ShowsResult, BaseEstimator):
    """What the regressor and the classifier share."""

    formula: str | None
    interactions: Any
    n_threads: int | None
    random_state: Any
    _centring = None  # terms are centred by the fit

    @property
    def _model(self) -> AdditiveFit:
        require_fitted(self)
        return self._fit.with_threads(thread_count(self.n_threads))

    @property
    def fixed_effects_(self) -> dict[str, Any]:
        names, estimates, _ = fixed_effects(self._model)
        return dict(zip(names, map(by_class, estimates.tolist()), strict=True))

    @property
    def standard_errors_(self) -> dict[str, Any]:
        names, _, errors = fixed_effects(self._model)
        return dict(zip(names, map(by_class, errors.tolist()), strict=True))

    @property
    def variances_(self) -> dict[str, Any]:
        return self._model.variances

    @property
    def boundary_(self) -> list[str]:
        return self._model.boundary

    @property
    def degrees_of_freedom_(self) -> dict[str, float]:
        return dict(self._model.degrees)

    @property
    def importances_(self) -> dict[str, float]:
        model = self._model
        return dict(zip(model.degrees, model.moments.deviations.tolist(), strict=True))

    @property
    def log_evidence_(self) -> float:
        return self._model.solution.log_evidence

    @property
    def empirical_risk_(self) -> float:
        return self._model.solution.empirical_risk

    @property
    def kl_(self) -> float:
        return self._model.solution.kl

    @property
    def n_effective_(self) -> float:
        model = self._model
        return model.fits[0].n_effective if model.family.is_gaussian else model.moments.weight

    @property
    def converged_(self) -> bool:
        return self._model.solution.converged

    def effect(self, term: Any, at: Any = None, *, level: float = 0.95) -> Effect:
        """One term with its credible band: over its range or its levels, or `at` given values.

        `term` is a key of ``importances_``, or the term's columns. `at` is a sequence of values or,
        for a term of several variables, a frame or a dictionary of sequences.
        """
        return effect_of(self._model, term, at, probability("level", level), self._labels())

    def predict_terms(self, X: Any) -> dict[str, FloatArray]:
        """Each row's prediction, on the link's scale, as a sum with an array for each term.

        Terms are centred over the rows of the fit, and "(intercept)" carries their means.
        """
        shares = self._model.shares(self._cells(X))
        return {name: x[:, 0] if x.shape[1] == 1 else x for name, x in shares.items()}

    def summary(self, level: float = 0.95) -> AdditiveSummary:
        """The terms, the fixed effects, the groups' variances and the evidence, ready to print."""
        return AdditiveSummary(
            self._model, probability("level", level), self._labels(), checks=self._checks
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _description(self, context: Context) -> Description:
        summary = replace(self.summary(context.level), brief=context.brief)
        return summary._description(context.for_command)

    def _quality(self, context: Context) -> Quality:
        return self.summary()._quality

    def _coefficients(self) -> AdditiveCoefficients:
        return AdditiveCoefficients(self._model, self._labels())

    def _labels(self) -> list[Any]:
        return []

    def _options(self) -> State:
        """The parameters, checked, as plain data."""
        if self.formula is not None and not isinstance(self.formula, str):
            raise ValueError(f"`formula` must be text or None; got {self.formula!r}")
        return {
            "formula": self.formula,
            "interactions": checked_interactions(self.interactions, self.formula is not None),
            "random_state": None if self.random_state is None else resolve_seed(self.random_state),
        }

    def _fit_cells(
        self, reader: CellReader, cells: Any, family: Family, options: State, **fitted: Any
    ) -> Self:
        seed, threads = options["random_state"] or 0, thread_count(self.n_threads)
        cells, sample = sampled(cells)
        fit = fit_additive(cells, reader.variables, family, options["interactions"], seed, threads)
        self._adopt(reader, fit, options).__dict__.update(fitted)
        self._checks = checks_of(self, sample())
        return self

    def _adopt(self, reader: CellReader, fit: AdditiveFit, options: State) -> Self:
        self._reader, self._fit, self._fitted_options = reader, fit, options
        self._checks = None
        record_features(self, len(reader.encoding.features), reader.names)
        return self

    def _cells(self, X: Any) -> Columns:
        require_fitted(self)
        return self._reader.cells(X, type(self).__name__)

    def _to_state(self) -> State:
        model = self._model.to_state()
        return {"options": self._fitted_options, "reader": self._reader.to_state(), "model": model}

    @classmethod
    def _from_state(cls, state: State) -> Self:
        estimator, reader = cls(**state["options"]), CellReader.from_state(state["reader"])
        fit = AdditiveFit.from_state(reader.variables, state["model"])
        return estimator._adopt(reader, fit, estimator._options())


def _is_gaussian(estimator: "AdditiveRegressor") -> bool:
    if estimator.family != GAUSSIAN:
        raise AttributeError(f"only a Gaussian model can take more rows, not {estimator.family!r}")
    return True


class AdditiveRegressor(RegressorMixin, _Additive):
    """A sum of curves, shrunken levels, groups and interactions, tuned by the evidence.

    Each term has a Gaussian prior whose variance maximises the evidence, so one that earns nothing
    vanishes. Text, categories, dates and blanks are taken as they are.

    Parameters
    ----------
    formula : str, optional
        As in R: ``"log(price) ~ s(carat) + cut + (1 | shop)"``. Plain terms have flat priors.
        Predictions are in the units of price: its median, where the formula transforms it.
        Without a formula, each number gets a curve and each category shrunken levels.
        ``"log(price) ~ s(.)"`` does the same for a transformed target.
    family : {"gaussian", "poisson", "negative_binomial"}
        Counts have a log link, and Laplace's approximation of the posterior and the evidence.
    interactions : "auto", int or list of pairs of columns
        Without a formula. "auto" adds the pairs that the evidence supports, and a term "rules" of
        conditions on a few columns each. A count or a list gives just those pairs; 0 gives none.
    n_threads : int, optional
        By default, every core that the process may use.
    random_state : int, optional
        Picks the sample from which a large table's design is learnt. None is 0.

    Attributes
    ----------
    importances_, degrees_of_freedom_ : dict
        By term: its standard deviation over the rows, and its effective number of parameters.
    fixed_effects_, standard_errors_ : dict
        Of "Intercept" and the plain terms. A level is named as in "Machine=B".
    variances_ : dict
        By group or category: a float, or the covariance matrix of a level's effects.
    boundary_ : list of str
        The terms with a variance of 0, or a singular covariance.
    noise_variance_ : float
        Of y around its mean, in a Gaussian model.
    deviance_, dispersion_ : float
        Of counts, whose variance is mean + mean ** 2 / dispersion.
    log_evidence_, empirical_risk_, kl_, n_effective_ : float
        As for `BayesianRegressor`: ``-log_evidence_ == n_effective_ * empirical_risk_ + kl_``.
        Approximate for counts.
    converged_ : bool
        Whether the search ended within its limit of steps. If not, `fit` has warned.
    n_features_in_, feature_names_in_
        The number of columns given to `fit`, and their names if they had any.

    Examples
    --------
    >>> import numpy as np, pacbayes as pb
    >>> X = np.random.default_rng(0).normal(size=(500, 2))
    >>> y = np.abs(X[:, 0]) + X[::-1, 1] / 10
    >>> model = pb.AdditiveRegressor().fit(X[:300], y[:300])
    >>> model = model.partial_fit(X[300:400], y[300:400]).merge(model.like(X[400:], y[400:]))
    >>> max(model.importances_, key=model.importances_.get)
    'x0'
    >>> model.predict([[-1, 0], [2, 0]]).round(1)
    array([1., 2.])
    >>> lower, upper = model.predict_interval(X)  # for new observations
    >>> lower, upper = model.credible_interval(X)  # for the curve
    >>> terms, curve, summary = model.predict_terms(X), model.effect("x0"), model.summary()
    """

    def __init__(
        self,
        formula: str | None = None,
        *,
        family: str = GAUSSIAN,
        interactions: Any = "auto",
        n_threads: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.formula = formula
        self.family = family
        self.interactions = interactions
        self.n_threads = n_threads
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit to an array, a frame, a Dask collection or a table from `read_table`.

        With a formula, y is the column that its left side reads, and may be left in the frame.
        Weights count rows. If it fails, nothing has changed.
        """
        options = self._options()
        reader, cells = CellReader.learn(X, y, sample_weight, self.formula)
        return self._fit_cells(reader, cells, Family(self.family), options)

    @available_if(_is_gaussian)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Add rows, exactly. The first call fixes the design: levels, knots, pairs and rules."""
        with lock_of(self):
            if not hasattr(self, "_fit"):
                return self.fit(X, y, sample_weight)
            return self.merge(self.like(X, y, sample_weight))

    def like(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """A new Gaussian model with this one's design, fitted to these rows alone, for `merge`."""
        model = self._model
        cells = self._reader.source(X, y, sample_weight, type(self).__name__)
        twin = type(self)(**self.get_params(deep=False))
        return twin._adopt(self._reader, model.refitted(cells), self._fitted_options)

    def merge(self, other: "AdditiveRegressor") -> Self:
        """Add the rows of a model with the same design, exactly, and return self."""
        if not isinstance(other, AdditiveRegressor):
            raise TypeError(f"only an AdditiveRegressor can be merged; got {type(other).__name__}")
        with lock_of(self):
            return self._adopt(self._reader, self._model.merged(other._model), self._fitted_options)

    def predict(self, X: Any) -> FloatArray:
        """The mean or, where the formula transforms the response, the median in its own units."""
        return self._model.predict(self._cells(X))

    def predict_interval(self, X: Any, level: float = 0.95) -> tuple[FloatArray, FloatArray]:
        """(lower, upper) for new observations, at the fitted variances."""
        return self._model.interval(self._cells(X), probability("level", level), predictive=True)

    def credible_interval(self, X: Any, level: float = 0.95) -> tuple[FloatArray, FloatArray]:
        """(lower, upper) for what `predict` estimates, without the noise."""
        return self._model.interval(self._cells(X), probability("level", level), predictive=False)

    @property
    def noise_variance_(self) -> float:
        if not self._model.family.is_gaussian:
            raise AttributeError("a model of counts has no noise_variance_")
        return self._model.fits[0].noise_variance

    @property
    def deviance_(self) -> float:
        return self._of_counts("deviance_").deviance

    @property
    def dispersion_(self) -> float:
        return self._of_counts("dispersion_").dispersion

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.family != GAUSSIAN
        return tags

    def _of_counts(self, name: str) -> FamilyFit:
        if not isinstance(solution := self._model.solution, FamilyFit):
            raise AttributeError(f"a Gaussian model has no {name}")
        return solution

    def _options(self) -> State:
        require_choice("`family`", self.family, (GAUSSIAN, *COUNTS))
        return super()._options() | {"family": self.family}


class AdditiveClassifier(ClassifierMixin, _Additive):
    """`AdditiveRegressor`'s terms, on the log odds of two classes or the softmax of more.

    The posterior and the evidence are Laplace's approximations. With more than two classes, each
    has its own terms, and effects and variances have an entry for each of ``classes_``.

    Parameters
    ----------
    formula, interactions, n_threads, random_state
        As for `AdditiveRegressor`.

    Attributes
    ----------
    classes_ : array
        The sorted labels. The other attributes are as for `AdditiveRegressor`.

    Examples
    --------
    >>> import numpy as np, pacbayes as pb
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(500, 2))
    >>> y = np.where(np.abs(X[:, 0]) + rng.normal(size=500) / 4 > 1, "far", "near")
    >>> model = pb.AdditiveClassifier().fit(X, y)
    >>> model.predict([[0, 0], [2, 0]]).tolist()
    ['near', 'far']
    >>> model.predict_proba([[2, 0]]).round(1)
    array([[1., 0.]])
    >>> log_odds, terms = model.decision_function(X), model.predict_terms(X)
    >>> curve, summary = model.effect("x0"), model.summary()
    """

    classes_: NDArray[Any]

    def __init__(
        self,
        formula: str | None = None,
        *,
        interactions: Any = "auto",
        n_threads: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.formula = formula
        self.interactions = interactions
        self.n_threads = n_threads
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit by Newton's method, one pass over the rows a step. See `AdditiveRegressor.fit`."""
        options = self._options()
        reader, cells, classes = CellReader.learn_classes(X, y, sample_weight, self.formula)
        family = Family("binomial" if len(classes) == 2 else "multinomial", len(classes))
        return self._fit_cells(reader, cells, family, options, classes_=classes)

    def decision_function(self, X: Any) -> FloatArray:
        """The log odds of ``classes_[1]`` or, for more than two classes, a score for each."""
        scores = self._model.scores(self._cells(X))
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict_proba(self, X: Any) -> FloatArray:
        """The probability of each of ``classes_``, at the posterior's mode."""
        return self._model.probabilities(self._cells(X))

    def predict(self, X: Any) -> NDArray[Any]:
        """The most probable class."""
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def _labels(self) -> list[Any]:
        return list(self.classes_.tolist())

    def _to_state(self) -> State:
        return super()._to_state() | {"classes": self._labels()}

    @classmethod
    def _from_state(cls, state: State) -> Self:
        estimator = super()._from_state(state)
        estimator.classes_ = restore_classes(state["classes"])
        if len(estimator.classes_) != max(len(estimator._fit.fits), 2):
            raise ValueError("the saved model has not a score for each class")
        return estimator
