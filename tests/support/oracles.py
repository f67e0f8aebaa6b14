"""Slow and obvious versions of the regression, in exact or 60-digit arithmetic."""

from fractions import Fraction

import mpmath
import numpy as np


def exact_moments(columns, weights=None):
    """The total weight, means and centred cross-products of the doubles, as fractions."""
    ratios = [[value.as_integer_ratio() for value in column.tolist()] for column in columns.T]
    unit = max(denominator for column in ratios for _, denominator in column)
    whole = np.array([[top * (unit // bottom) for top, bottom in c] for c in ratios], dtype=object)
    counts = np.array(
        [1] * len(columns) if weights is None else list(map(Fraction, weights)), object
    )
    total = Fraction(counts.sum())
    means = whole @ counts / (total * unit)
    products = (whole * counts) @ whole.T * Fraction(1, unit * unit)
    return total, means, products - total * np.outer(means, means)


def solve_exactly(matrix, vector):
    rows = [[*row, value] for row, value in zip(matrix, vector, strict=True)]
    for i, pivot in enumerate(rows):
        for row in rows:
            if row is not pivot:
                factor = row[i] / pivot[i]
                row[:] = [a - factor * b for a, b in zip(row, pivot, strict=True)]
    return np.array([row[-1] / row[i] for i, row in enumerate(rows)])


def exact_ridge(X, y, penalty=0, intercept=True, weights=None):
    """The coefficients and then the intercept, if there is one, correctly rounded."""
    total, means, cross = exact_moments(np.column_stack([X, y]), weights)
    if not intercept:
        cross = cross + total * np.outer(means, means)
    ridge = np.eye(X.shape[1], dtype=object) * Fraction(penalty)
    w = solve_exactly(cross[:-1, :-1] + ridge, cross[:-1, -1])
    return np.array([*w, means[-1] - w @ means[:-1]] if intercept else w, dtype=float)


def correct_digits(got, expected):
    """Of the worst entry."""
    return -np.log10(max(np.max(np.abs(got - expected) / np.abs(expected)), 1e-17))


def stored_moments(statistics):
    """What exact_moments gives, and the error estimates, from the documented saved layout."""
    values = [Fraction(value) for value in statistics._sums.values()]
    size = statistics.n_features + statistics.n_targets
    mean_hi, mean_lo, errors = np.reshape(values[3 : 3 + 3 * size], (3, size))
    cross = np.zeros((size, size), dtype=object)
    cross[np.tril_indices(size)] = np.reshape(values[3 + 3 * size :], (2, -1)).sum(axis=0)
    cross = cross + np.tril(cross, -1).T
    return values[1] + values[2], mean_hi + mean_lo, cross, errors.astype(float)


def contrasts(X, y):
    """The n - 1 orthonormal combinations of rows that do not see the intercept."""
    basis = np.linalg.svd(np.ones((len(y), 1)))[0][:, 1:]
    return basis.T @ X, basis.T @ y


def dense_log_evidence(X, y, prior_covariance, noise_variance):
    """The density of y, from its n x n covariance."""
    covariance = noise_variance * np.eye(len(y)) + X @ prior_covariance @ X.T
    misfit = y @ np.linalg.solve(covariance, y)
    return -(np.linalg.slogdet(2 * np.pi * covariance)[1] + misfit) / 2


def precise_log_evidence(X, y, prior_variance, noise_variance):
    """The same for an isotropic prior, in as many digits as extreme scales need."""
    with mpmath.workdps(700):
        features, target = mpmath.matrix(X.tolist()), mpmath.matrix(y.tolist())
        covariance = noise_variance * mpmath.eye(len(y)) + prior_variance * features * features.T
        misfit = (target.T * mpmath.lu_solve(covariance, target))[0]
        pivots = mpmath.cholesky(2 * mpmath.pi * covariance)
        return float(-sum(mpmath.log(pivots[i, i]) for i in range(len(y))) - misfit / 2)


def linear_data(n, d, seed=0, noise=1.0):
    """Columns with different means and spreads, and a target that depends on them all."""
    generator = np.random.default_rng(seed)
    X = generator.normal(size=(n, d))
    y = X @ generator.normal(size=d) + 3 + noise * generator.normal(size=n)
    return X * generator.uniform(0.5, 3, d) + generator.uniform(-5, 5, d), y
