"""Model averaging the slow way: every model on its own, from the rows."""

import itertools
from types import SimpleNamespace

import mpmath
import numpy as np
from scipy.linalg import helmert
from scipy.special import gammaln, logsumexp
from scipy.stats import multivariate_normal

import pacbayes as pb

T_X = np.arange(5.0)[:, None]
T_Y = np.array([1.0, 3, 2, 5, 4])


def statistics(X, y, **options):
    return pb.Statistics(**options).update(X, y)


def correlated(n, d, seed=0, signal=0.5):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d)) + 0.6 * rng.normal(size=(n, 1))
    y = X[:, ::3] @ rng.normal(scale=signal, size=(d + 2) // 3) + rng.normal(size=n) + 2
    return X * rng.uniform(0.5, 3, d) + rng.normal(size=d), y


def subsets(d):
    return [c for size in range(d + 1) for c in itertools.combinations(range(d), size)]


def fit(X, y, columns, *, prior="g", g=None, prior_variance=None, noise_variance=None, **options):
    """One model, through the n x n covariance of the targets."""
    n, d = X.shape
    intercept = options.get("fit_intercept", True)
    contrasts = helmert(n) if intercept else np.eye(n)
    Z, t, m = contrasts @ X[:, columns], contrasts @ y, len(contrasts)
    if prior == "g":
        shape = (n if g is None else g) * np.linalg.pinv(Z.T @ Z, hermitian=True, rtol=1e-12)
    else:
        spread = (Z**2).sum(axis=0) / n if prior == "scaled" else np.ones(len(columns))
        shape = np.diag(prior_variance / noise_variance / spread)
    C = np.eye(m) + Z @ shape @ Z.T
    misfit = t @ np.linalg.solve(C, t)
    noise = misfit / m if noise_variance is None else noise_variance
    plug_in = multivariate_normal(cov=noise * C).logpdf(t)
    integrated = gammaln(m / 2) - m / 2 * np.log(np.pi * misfit) - np.linalg.slogdet(C)[1] / 2
    gain = shape @ np.linalg.solve(C, Z).T
    own_covariance = noise * (shape - gain @ Z @ shape)
    squares = ((t - Z @ gain @ t) ** 2).sum() + np.trace(Z @ own_covariance @ Z.T)
    risk = np.log(2 * np.pi * noise) / 2 + squares / (2 * noise * m)
    coef, covariance = np.zeros(d), np.zeros((d, d))
    coef[list(columns)] = gain @ t
    covariance[np.ix_(columns, columns)] = own_covariance
    return SimpleNamespace(
        columns=tuple(columns),
        log_evidence=integrated if noise_variance is None else plug_in,
        empirical_risk=risk,
        kl=-plug_in - m * risk,
        noise_variance=noise,
        coef=coef,
        covariance=covariance,
        intercept=y.mean() - X.mean(axis=0) @ coef if intercept else 0.0,
    )


def average(X, fits, priors=None, fit_intercept=True):
    priors = np.ones(len(fits)) if priors is None else np.asarray(priors, dtype=float)
    with np.errstate(divide="ignore"):
        scores = np.log(priors / priors.sum()) + [f.log_evidence for f in fits]
    weights = np.exp(scores - logsumexp(scores))

    def mean(read):
        return sum(weight * read(f) for weight, f in zip(weights, fits, strict=True))

    coef = mean(lambda f: f.coef)
    covariance = mean(lambda f: f.covariance + np.outer(f.coef - coef, f.coef - coef))
    noise = mean(lambda f: f.noise_variance)
    centred = X - X.mean(axis=0) * fit_intercept
    variance = noise * (1 + fit_intercept / len(X)) + ((centred @ covariance) * centred).sum(axis=1)
    return SimpleNamespace(
        ranking=[(weights[i], fits[i]) for i in np.argsort(-scores, kind="stable")],
        log_evidence=logsumexp(scores),
        inclusion_probabilities=mean(lambda f: np.isin(range(X.shape[1]), f.columns)),
        coef=coef,
        coef_std=np.sqrt(np.diag(covariance)),
        intercept=mean(lambda f: f.intercept),
        noise_variance=noise,
        predictions=(mean(lambda f: X @ f.coef + f.intercept), np.sqrt(variance)),
    )


def assert_agrees(choice, expected, X, tolerance=1e-9):
    close = {"rtol": tolerance, "atol": tolerance / 100}
    for name in vars(expected).keys() - {"ranking", "predictions"}:
        np.testing.assert_allclose(
            getattr(choice, name), getattr(expected, name), err_msg=name, **close
        )
    np.testing.assert_allclose(choice.predict(X, return_std=True), expected.predictions, **close)
    for model, (probability, slow) in zip(choice.models, expected.ranking, strict=False):
        assert model.columns == slow.columns
        np.testing.assert_allclose(model.probability, probability, **close)
        np.testing.assert_allclose(model.coef, slow.coef[list(slow.columns)], **close)
        for name in ("log_evidence", "empirical_risk", "kl", "noise_variance", "intercept"):
            np.testing.assert_allclose(
                getattr(model, name), getattr(slow, name), err_msg=name, **close
            )


@mpmath.workdps(70)
def precise_g_average(X, y, models):
    """Log evidences, and the average's coefficients, predictions and spreads, to 70 digits."""
    n, d = X.shape
    rows = np.vectorize(mpmath.mpf)(np.column_stack([X, y]))
    means = rows.sum(axis=0) / n
    rows -= means
    cross, m, shrinkage = rows.T @ rows, mpmath.mpf(n - 1), mpmath.mpf(n) / (n + 1)
    evidences, coef, second, noise = [], np.zeros(d, object), np.zeros((d, d), object), 0
    for columns in map(list, models):
        block, mean, inverse = np.ix_(columns, columns), np.zeros(d, object), second * 0
        if columns:
            inverse[block] = (mpmath.matrix(cross[block].tolist()) ** -1).tolist()
            mean = shrinkage * (inverse @ cross[:d, d])
        misfit = cross[d, d] - mean @ cross[:d, d]
        evidence = mpmath.gamma(m / 2) / (mpmath.pi * misfit) ** (m / 2)
        evidences.append(evidence / mpmath.sqrt(n + 1) ** len(columns))
        coef += mean * evidences[-1]
        second += (inverse * (shrinkage * misfit / m) + np.outer(mean, mean)) * evidences[-1]
        noise += evidences[-1] * misfit / m
    coef, second, noise = (value / sum(evidences) for value in (coef, second, noise))
    doubt = ((rows[:, :d] @ (second - np.outer(coef, coef))) * rows[:, :d]).sum(axis=1)
    return (
        np.array([float(mpmath.log(evidence)) for evidence in evidences]),
        coef.astype(float),
        (rows[:, :d] @ coef + means[d]).astype(float),
        np.sqrt((doubt + noise / shrinkage).astype(float)),
    )
