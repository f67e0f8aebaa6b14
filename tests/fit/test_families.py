"""Counts and classes against dense Newton steps and SciPy's likelihoods."""

import pickle

import numpy as np
import pytest
from scipy import optimize, special, stats
from sklearn.linear_model import LogisticRegression

from pacbayes._data.sources import MappedSource
from pacbayes._design.inputs import as_source
from pacbayes._fit.families import FamilyFit, fit_family, working_values
from support.blocks import assemble, flat, group, hats, one_hot, roughness, split_design

FAMILIES = ["poisson", "negative_binomial", "binomial"]


class FarSource(MappedSource):
    """As on a cluster, the work and its results travel as pickles."""

    def reduce(self, function, merge):
        def travelled(value):
            return pickle.loads(pickle.dumps(value))

        return super().reduce(lambda batch: travelled(travelled(function)(batch)), travelled(merge))


def example(family, n=600, seed=0):
    random = np.random.default_rng(seed)
    x, z = random.random((2, n))
    g = random.integers(40, size=n)
    curve = hats(z, 8), {"penalties": (roughness(8, 1) + 0.01 * np.eye(8),)}
    Z, blocks = assemble(x=flat(x), z=curve, g=group(g, 40))
    score = x + np.sin(5 * z) + random.normal(size=40)[g]
    if family == "binomial":
        return Z, 1.0 * (random.random(n) < special.expit(score)), blocks
    if family == "multinomial":
        return Z, np.argmax(np.c_[score, -score, 2 * z] + random.gumbel(size=(n, 3)), 1), blocks
    offset = random.normal(size=n) / 2
    mixing = random.gamma(2, 1 / 2, n) if family == "negative_binomial" else 1
    return Z, np.c_[random.poisson(np.exp(score + offset) * mixing), offset], blocks


def likelihood(family, y, score, size):
    """The log likelihood, and each row's slope and curvature."""
    if family == "binomial":
        p = special.expit(score)
        return stats.bernoulli.logpmf(y, p).sum(), y - p, p * (1 - p)
    y, mean = y[:, 0], np.exp(score + y[:, 1])
    if family == "poisson":
        return stats.poisson.logpmf(y, mean).sum(), y - mean, mean
    p = size / (size + mean)
    return stats.nbinom.logpmf(y, size, p).sum(), (y - mean) * p, (y + size) * p * (1 - p)


def laplace(family, Z, y, blocks, variances, size):
    """The log evidence, the mode and the scores' variances."""
    to_flat, root = split_design(Z, blocks, variances)
    basis = np.c_[to_flat, root]
    design = np.c_[Z, np.ones(len(Z))] @ basis
    shrunken, mode = np.arange(basis.shape[1]) >= to_flat.shape[1], np.zeros(basis.shape[1])
    for _ in range(30):
        value, slope, curvature = likelihood(family, y, design @ mode, size)
        hessian = design.T * curvature @ design + np.diag(shrunken)
        step = np.linalg.solve(hessian, design.T @ slope - shrunken * mode)
        mode += step / max(1, np.abs(design @ step).max())
    volume = to_flat.shape[1] * np.log(2 * np.pi) - np.linalg.slogdet(hessian)[1]
    spread = np.sum(design @ np.linalg.inv(hessian) * design, 1)
    return value + (volume - shrunken @ mode**2) / 2, basis @ mode, spread


@pytest.mark.parametrize("family", FAMILIES)
def test_the_fit_is_at_the_peak_of_laplaces_evidence(family):
    Z, y, blocks = example(family)
    blocks[0] = blocks[0]._replace(flat=False)
    result = fit_family(as_source(Z, y), blocks, family)
    (fit,), size = result.fits, result.dispersion
    evidence, mode, spread = laplace(family, Z, y, blocks, fit.variances, size)
    assert result.converged
    assert not result.separated
    assert result.passes < 20
    assert result.log_evidence == pytest.approx(evidence, abs=1e-3)
    np.testing.assert_allclose(fit.weights, mode, atol=1e-4)
    np.testing.assert_allclose(fit.variance(Z), spread, rtol=1e-3)
    for factor in (0.995, 1.005):
        for name, variance in fit.variances.items():
            moved = fit.variances | {name: variance * factor}
            assert laplace(family, Z, y, blocks, moved, size)[0] < evidence
        if family == "negative_binomial":
            assert laplace(family, Z, y, blocks, fit.variances, size * factor**4)[0] < evidence


@pytest.mark.parametrize("family", [*FAMILIES, "multinomial"])
def test_batches_weights_and_warm_starts_change_nothing(family):
    Z, y, blocks = example(family, n=300)
    weights, options = np.arange(300) % 3, {"classes": 3, "tolerance": 1e-7}
    whole = fit_family(as_source(Z, y, weights), blocks, family, **options)
    copies = as_source(np.repeat(Z, weights, 0), np.repeat(y, weights, 0))
    pieces = fit_family(FarSource(copies, lambda batch: batch, 170), blocks, family, **options)
    saved = FamilyFit.from_state(pickle.loads(pickle.dumps(whole)).to_state())
    warm = fit_family(copies, blocks, family, start=saved, **options)
    assert pieces.log_evidence == pytest.approx(whole.log_evidence)
    assert warm.passes < whole.passes
    assert warm.deviance == pytest.approx(whole.deviance, rel=1e-3)


@pytest.mark.parametrize(("family", "slope"), [("binomial", 3), ("poisson", 2.5)])
def test_rows_that_a_warm_start_fits_badly_do_not_drag_their_rule_away(family, slope):
    """They have next to no curvature there, so a whole Newton step would overshoot for good."""
    random = np.random.default_rng(0)
    x = random.normal(size=2000)
    if family == "binomial":
        y = 1.0 * (random.random(len(x)) < special.expit(slope * x))
    else:
        y = 1.0 * random.poisson(np.exp(slope * x - 3))
    lowest = np.argsort(x)[:12]
    y[lowest[::2]] = 1
    rule = np.isin(np.arange(len(x)), lowest)
    Z, blocks = assemble(x=flat(x), rule=1.0 * rule)
    start = fit_family(as_source(Z[~rule], y[~rule]), blocks[:1], family)
    cold, warm = (
        fit_family(as_source(Z, y), blocks, family, start=fit, tolerance=0.5)
        for fit in (None, start)
    )
    assert warm.converged
    assert warm.passes <= cold.passes
    np.testing.assert_allclose(warm.fits[0].weights, cold.fits[0].weights, atol=0.3)


@pytest.mark.parametrize("family", [*FAMILIES, "multinomial"])
def test_a_loose_tolerance_takes_few_passes_and_loses_little(family):
    Z, y, blocks = example(family, n=2000)
    tight, loose = (
        fit_family(as_source(Z, y), blocks, family, classes=3, tolerance=t) for t in (1e-6, 0.3)
    )
    # Steps for one class at a time converge only linearly.
    slack = 5 if family == "multinomial" else 2
    assert loose.converged
    assert loose.passes <= 6
    assert loose.log_evidence == pytest.approx(tight.log_evidence, abs=slack)


def test_many_classes_with_plain_terms_are_softmax_regression():
    Z, y, _ = example("multinomial")
    X, blocks = assemble(plain=flat(Z[:, :6]))
    result = fit_family(as_source(X, y), blocks, "multinomial", classes=3)
    rival = LogisticRegression(C=1e12, solver="newton-cholesky", tol=1e-10).fit(X, y)
    expected = np.c_[rival.coef_, rival.intercept_]
    np.testing.assert_allclose(
        [f.weights for f in result.fits], expected - expected.mean(0), atol=1e-3
    )


@pytest.mark.parametrize(("mean", "size"), [(0.3, 1), (5, 0.1), (50, 30), (1e6, 3)])
def test_the_dispersion_is_near_that_of_greatest_likelihood(mean, size):
    y = np.random.default_rng(1).negative_binomial(size, size / (size + mean), 3000)
    result = fit_family(as_source(np.ones((3000, 1)), y), [], "negative_binomial")

    def loss(log_size):
        return -stats.nbinom.logpmf(
            y, np.exp(log_size), 1 / (1 + y.mean() / np.exp(log_size))
        ).sum()

    best = optimize.minimize_scalar(loss, bounds=(-5, 8)).x
    assert result.converged
    assert result.dispersion == pytest.approx(np.exp(best), rel=5e-3)


def test_counts_that_vary_too_little_are_poisson():
    y = np.random.default_rng(2).binomial(10, 0.5, 500)
    result = fit_family(as_source(np.ones((500, 1)), y), [], "negative_binomial")
    assert result.converged
    assert result.dispersion == np.inf
    assert result.deviance == pytest.approx(2 * special.xlogy(y, y / y.mean()).sum())


@pytest.mark.parametrize("family", [*FAMILIES, "multinomial"])
def test_a_level_of_one_outcome_is_separation_unless_it_is_shrunken(family):
    random = np.random.default_rng(3)
    g = np.arange(200) % 4
    y = random.integers(3 if family == "multinomial" else 2, size=200) * (g > 0)
    Z, blocks = assemble(g=flat(one_hot(g, 4)[:, 1:]))
    result = fit_family(as_source(Z, y), blocks, family, classes=3)
    assert np.isfinite(result.log_evidence)
    assert result.passes < 40
    with pytest.warns(UserWarning, match="separation"):
        result.warn()
    result = fit_family(as_source(Z, y), [blocks[0]._replace(flat=False)], family, classes=3)
    assert result.converged
    assert not result.separated


@pytest.mark.parametrize("tolerance", [1e-9, 0.3])
@pytest.mark.parametrize("is_flat", [True, False])
def test_classes_that_a_column_gives_away(is_flat, tolerance):
    x = np.random.default_rng(4).normal(size=200)
    Z, blocks = assemble(x=(x, {"flat": is_flat}))
    result = fit_family(as_source(Z, x > 0), blocks, "binomial", tolerance=tolerance)
    scores = Z @ result.fits[0].coefficients + result.fits[0].intercept
    assert np.mean((scores > 0) == (x > 0)) > 0.98
    assert np.isfinite(result.log_evidence)
    assert result.separated or tolerance > 0.1


def test_too_few_passes_and_bad_targets_are_reported():
    Z, y, blocks = example("poisson")
    with pytest.warns(UserWarning, match="did not converge in 2 steps"):
        fit_family(as_source(Z, y), blocks, "poisson", max_passes=2).warn()
    with pytest.raises(ValueError, match="not the code of a class"):
        fit_family(as_source(Z, y[:, 0]), blocks, "binomial")
    y[7, 0] = -1
    with pytest.raises(ValueError, match="row 7: a count must be"):
        fit_family(as_source(Z, y), blocks, "poisson")


@pytest.mark.parametrize("family", FAMILIES)
def test_working_values_are_newtons(family, instruction_set):
    Z, y, _ = example(family)
    size = 2 if family == "negative_binomial" else np.inf
    _, slope, curvature = likelihood(family, y, Z[:, 0], size)
    found = working_values(family, Z[:, 0], y, dispersion=size)
    np.testing.assert_allclose(found, [slope / curvature, curvature], atol=1e-12)


@pytest.mark.parametrize("family", ["binomial", "poisson", "multinomial"])
def test_a_warm_start_goes_on_until_a_rule_of_badly_fitted_rows_is_fitted(family):
    """Its rows move ten at a step, with no curvature until they are nearly there."""
    random = np.random.default_rng(0)
    x = np.append(random.normal(size=2000), np.full(30, -12.0))
    rule = np.arange(len(x)) >= 2000
    if family == "poisson":
        y = np.where(rule, 3.0, random.poisson(np.exp(3 * x - 3)))
    else:
        y = np.where(rule, np.arange(len(x)) % 5 > 0, random.random(len(x)) < special.expit(3 * x))
    Z, blocks = assemble(x=flat(x), rule=1.0 * rule)
    start = fit_family(as_source(Z[~rule], 1.0 * y[~rule]), blocks[:1], family)
    exact = fit_family(as_source(Z, 1.0 * y), blocks, family)
    warm = fit_family(as_source(Z, 1.0 * y), blocks, family, start=start, tolerance=0.5)
    assert warm.converged
    assert warm.deviance < exact.deviance + 10
    np.testing.assert_allclose(warm.fits[-1].weights, exact.fits[-1].weights, rtol=0.1, atol=0.1)
