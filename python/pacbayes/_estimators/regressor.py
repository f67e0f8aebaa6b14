"""Bayesian linear regression as a scikit-learn estimator."""

import numbers
from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np

from pacbayes._base.archive import State
from pacbayes._base.arrays import FloatArray
from pacbayes._base.description import Description
from pacbayes._estimators.columns import matching_columns, require_fitted, with_parameters
from pacbayes._estimators.from_statistics import Parameters, StatisticsRegressor, solved
from pacbayes._estimators.inference import HasSandwich
from pacbayes._fit.contrasts import LinearCoefficients
from pacbayes._fit.posterior import Options, Posterior
from pacbayes._fit.sandwich import Bread
from pacbayes._fit.sections import Context
from pacbayes._fit.summary import Summary
from pacbayes._tables.statistics import Statistics


def _options(parameters: Parameters) -> Options:
    return Options(*(parameters[name] for name in Options._fields))


@with_parameters
class BayesianRegressor(HasSandwich, StatisticsRegressor[Posterior]):
    """Exact Bayesian linear regression, from one pass over the rows.

    If y has two dimensions, attributes that depend on the target gain a leading axis of targets.

    Parameters
    ----------
    prior : {"scaled", "isotropic", "g", "ard"}
        "isotropic" is N(0, prior_variance I). "scaled" is the same on standardised columns, so
        that results follow the units of X. "g" is Zellner's, and "ard" has a variance per column.
    prior_variance, noise_variance : float, optional
        Of a coefficient, and of y around its mean. None maximises the evidence.
        ``prior_variance=inf`` is least squares.
    fit_intercept : bool
        The intercept has a flat prior and is integrated out.
    precision, n_threads
        As for `Statistics`.
    half_life : float, optional
        Forgets old rows: in `fit` and `partial_fit`, a row that k rows have followed keeps
        ``0.5 ** (k / half_life)`` of its weight, however the rows were cut into batches.
    g : float, optional
        For ``prior="g"``. By default it is the number of rows.
    lam : float, optional
        Gives the Gibbs posterior, prior x exp(-lam x empirical risk), at the untempered model's
        variances. By default lam counts the rows, which gives Bayes's posterior.
    incomplete : {"refuse", "drop", "keep"}
        What to do with a row that has a blank, as for `Statistics`. With "keep", every row gets a
        prediction.

    Attributes
    ----------
    coef_, intercept_, covariance_
        The posterior means, and the coefficients' covariance at the fitted variances.
    noise_variance_, prior_variance_
        As given, or as chosen. With ``prior="ard"`` there is a prior variance for each column.
    log_evidence_, empirical_risk_, kl_, n_effective_
        The log probability of y; a row's mean negative log likelihood under the posterior; its KL
        from the prior; and the rows, less one for an intercept.
        ``-log_evidence_ == n_effective_ * empirical_risk_ + kl_``, unless a term is infinite or the
        g prior integrates the noise out. `kl_` may enter a bound only if the prior was fixed
        before the data, which the default prior is not.
    boundary_ : {None, "no_signal", "no_noise", "constant_target"}
        Whether the evidence is greatest at zero prior variance, zero noise variance, or has no
        variation to explain.
    digits_ : float
        Roughly how many digits of the fit are correct. Under 6 there is a `PrecisionWarning`.
    statistics_ : Statistics
        The sums of the rows, from which the fit follows.
    n_features_in_, feature_names_in_
        The number of columns given to `fit`, and their names if they had any.
    feature_names_ : array of str
        After a fit to a table with categories, dates or blanks: the name of each coefficient.

    Examples
    --------
    >>> import pacbayes as pb
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, scaled=False)
    >>> model = pb.BayesianRegressor().fit(X, y)
    >>> model.predict(X[:2]).round()
    array([203.,  71.])
    >>> lower, upper = model.predict_interval(X[:2], level=0.9)
    >>> coefficients, intercepts = model.sample_posterior(1000, random_state=0)
    >>> summary = model.summary()  # print it
    >>> streamed = pb.BayesianRegressor().partial_fit(X[:200], y[:200])
    >>> streamed.partial_fit(X[200:], y[200:]).predict(X[:2]).round()
    array([203.,  71.])
    >>> pb.BayesianRegressor().fit_statistics(model.statistics_).predict(X[:2]).round()
    array([203.,  71.])
    """

    coef_ = solved("coef")
    intercept_ = solved("intercept")
    noise_variance_ = solved("noise_variance")
    prior_variance_ = solved("prior_variance")
    log_evidence_ = solved("log_evidence")
    empirical_risk_ = solved("empirical_risk")
    kl_ = solved("kl")
    n_effective_ = solved("n_effective")
    boundary_ = solved("boundary")
    digits_ = solved("digits")

    _: KW_ONLY
    prior: str = "scaled"
    prior_variance: float | None = None
    noise_variance: float | None = None
    fit_intercept: bool = True
    precision: str = "auto"
    n_threads: int | None = None
    incomplete: str = "refuse"
    half_life: float | None = None
    g: float | None = None
    lam: float | None = None

    @property
    def covariance_(self) -> FloatArray:
        return self._solution().covariance()

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The predictive mean, and with `return_std` its spread at the fitted variances."""
        return self._solution().predict(matching_columns(self, X), return_std)

    def predict_interval(self, X: Any, level: float = 0.95) -> tuple[FloatArray, FloatArray]:
        """(lower, upper) for new observations, allowing for doubt in the variances not given."""
        return self._solution().predict_interval(matching_columns(self, X), level)

    def sample_posterior(
        self, n_draws: int = 1, *, random_state: Any = None
    ) -> tuple[FloatArray, FloatArray]:
        """Joint draws of (coefficients, intercept) at the fitted variances, one in each row."""
        if not isinstance(n_draws, numbers.Integral) or n_draws < 0:
            raise ValueError(f"n_draws must be a whole number, at least 0; got {n_draws!r}")
        return self._solution().draws(int(n_draws), np.random.default_rng(random_state))

    def summary(self, level: float = 0.95) -> Summary:
        """The coefficients with credible intervals, and the evidence's split, ready to print.

        After a fit to a table, the levels of its categories show their effects, centred over rows.
        """
        return self._solution().summary(level, self._checks)

    def _description(self, context: Context) -> Description:
        return self.summary(context.level)._description(context)

    def _coefficients(self) -> LinearCoefficients:
        return self._solution()._coefficients()

    def _bread(self) -> Bread:
        posterior = self._solution()
        if self._fit.parameters.get("half_life") not in (None, np.inf):
            raise ValueError("a model with a half_life has forgotten rows, and has no sandwich")
        return Bread.of_regression(posterior)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    @staticmethod
    def _solve(statistics: Statistics, parameters: Parameters) -> Posterior:
        return Posterior(statistics, _options(parameters), parameters["n_threads"]).solve()

    @staticmethod
    def _check(parameters: Parameters, statistics: Statistics | None = None) -> None:
        _options(parameters).to_core()

    @property
    def _posterior(self) -> Posterior:
        """Without solving, so that a model can be saved before its rows allow a fit."""
        require_fitted(self)
        return self._fit.known or Posterior(self._fit.statistics, _options(self._fit.parameters))

    @classmethod
    def _from_posterior(cls, posterior: Posterior, half_life: float | None = None) -> Self:
        given = posterior.given
        gathering: Parameters = {"precision": given._precision, "incomplete": given._incomplete}
        model = cls(**posterior.options._asdict(), **gathering, half_life=half_life)
        model._adopt(model._unsolved(given))._fit.known = posterior
        return model

    def _to_state(self) -> State:
        state, half_life = self._posterior._to_state(), self._fit.parameters.get("half_life")
        return state if half_life is None else {**state, "half_life": float(half_life)}

    @classmethod
    def _from_state(cls, state: State) -> Self:
        return cls._from_posterior(Posterior._from_state(state), state.get("half_life"))
