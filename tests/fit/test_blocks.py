"""The solver of additive models against dense algebra."""

import pickle
from fractions import Fraction

import numpy as np
import pytest
from scipy import sparse

import pacbayes as pb
from pacbayes._base import archive
from pacbayes._base.arrays import Columns
from pacbayes._base.blocks import Category
from pacbayes._fit.blocks import Block, BlockFit, fit_blocks
from support.blocks import (
    assemble,
    flat,
    group,
    hats,
    log_density_of_contrasts,
    one_hot,
    posterior,
    roughness,
)

KINDS = ["curves", "crossed", "slopes", "few slopes", "uncorrelated", "surface", "levels and curve"]


def example(kind, seed=0, n=300):
    random = np.random.default_rng(seed)
    x, z, idle = random.random((3, n))
    levels = 7 if kind == "few slopes" else 45
    g, h = random.integers(levels, size=n), random.integers(6, size=n)
    own = random.normal(size=(levels, 2)) @ [[1, 0.5], [0, 1]]
    curve = {"penalties": (roughness(12) + 1e-3 * np.eye(12),)}
    ridge, rough = np.eye(5), roughness(5, 1) + 0.01 * np.eye(5)
    surface = (
        hats(x, 5)[:, :, None] * hats(z, 5)[:, None],
        {"penalties": (np.kron(rough, ridge), np.kron(ridge, rough))},
    )
    waves, by_group = np.sin(6 * x) + z, own[g, 0] + 2 * own[g, 1] * x + h / 3
    slopes = {
        "x": flat(x),
        "g": group(g, levels, x, correlated=kind != "uncorrelated"),
        "h": group(h, 6, z),
    }
    parts, signal = {
        "curves": (
            {"x": (hats(x, 12), curve), "z": z + 100, "idle": (hats(idle, 12), curve)},
            waves,
        ),
        "crossed": ({"h": one_hot(h, 6), "x": flat(x + 50), "g": one_hot(g, levels)}, by_group),
        "surface": ({"xz": surface, "h": one_hot(h, 6)}, waves * z),
        "levels and curve": (
            {"x": (hats(x, 12), curve), "g": one_hot(g, levels)},
            waves + own[g, 0],
        ),
    }.get(kind, (slopes, by_group))
    Z, blocks = assemble(**parts)
    return Z, 10 + signal + 0.5 * random.normal(size=n), blocks


def fitted(Z, y, blocks, weights=None, **options):
    return fit_blocks(pb.Statistics().update(Z, y, weights), blocks, **options)


@pytest.mark.parametrize("kind", KINDS)
def test_the_posterior_and_the_evidence_are_those_of_dense_algebra(kind, instruction_set):
    Z, y, blocks = example(kind)
    fit = fitted(Z, y, blocks)
    given = Z, y, blocks, fit.variances, fit.noise_variance
    mean, covariance = posterior(*given)
    assert fit.log_evidence == pytest.approx(log_density_of_contrasts(*given), abs=1e-6)
    np.testing.assert_allclose(fit.weights, mean, atol=1e-5)

    rows = np.c_[Z, np.ones(len(Z))]
    spread = np.sum(rows @ covariance * rows, 1)
    np.testing.assert_allclose(fit.variance(Z), spread, rtol=1e-5)
    centred = np.c_[np.eye(Z.shape[1]) - Z.mean(0), np.zeros(Z.shape[1])]
    found = fit.variance(sparse.eye_array(Z.shape[1]), intercept=0, centre=Z.mean(0))
    np.testing.assert_allclose(found, np.sum(centred @ covariance * centred, 1), rtol=1e-5)

    shares = np.diag(covariance @ rows.T @ rows) / fit.noise_variance
    degrees = {b.name: shares[b.start : b.start + b.size].sum() for b in blocks}
    assert fit.degrees == pytest.approx(degrees, abs=1e-4)
    flat_columns = len(y) - fit.n_effective
    expected = (np.sum((y - rows @ mean) ** 2) + spread.sum()) / fit.noise_variance - flat_columns
    risk = (np.log(2 * np.pi * fit.noise_variance) + expected / fit.n_effective) / 2
    assert fit.empirical_risk == pytest.approx(risk, abs=1e-6)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", KINDS)
def test_no_nearby_variances_have_more_evidence(kind, seed):
    Z, y, blocks = example(kind, seed, n=150)
    fit, random = fitted(Z, y, blocks), np.random.default_rng(0)
    assert fit.converged
    best = log_density_of_contrasts(Z, y, blocks, fit.variances, fit.noise_variance)
    for block in (block for block in blocks if not block.flat):
        old = fit.variances[block.name]
        direction = random.normal(size=np.shape(old))
        direction = direction if block.correlated else np.diag(np.diag(direction))
        for change in (1e-3 * direction, -1e-3 * direction):
            if block.width > 1:
                turn = np.eye(2) + change
                nearby = [turn @ old @ turn.T, old + change @ change.T]
            else:
                nearby = [old * (1 + change), old + np.abs(change) * 1e-3]
            for variance in nearby:
                moved = fit.variances | {block.name: variance}
                evidence = log_density_of_contrasts(Z, y, blocks, moved, fit.noise_variance)
                assert evidence < best + 2e-8


def test_balanced_groups_have_the_variances_of_the_analysis_of_variance():
    random = np.random.default_rng(1)
    y = random.normal(size=(40, 1)) + random.normal(size=(40, 5))
    Z, blocks = assemble(g=one_hot(np.repeat(np.arange(40), 5), 40))
    fit, within = fitted(Z, y.ravel(), blocks), y.var(1, ddof=1).mean()
    assert fit.noise_variance == pytest.approx(within, rel=1e-8)
    assert fit.variances["g"] == pytest.approx(y.mean(1).var(ddof=1) - within / 5, rel=1e-8)

    fit = fitted(Z, (y - y.mean(1, keepdims=True)).ravel(), blocks)
    assert (fit.variances["g"], fit.degrees["g"], fit.boundary, fit.kl) == (0, 0, ("g",), 0)
    assert not fit.coefficients.any()


def test_one_block_of_all_the_columns_is_the_isotropic_regressor():
    random = np.random.default_rng(2)
    X = random.normal(size=(200, 70))
    y = X @ random.normal(size=70) / 5 + random.normal(size=200)
    for intercept in (True, False):
        fit = fitted(X, y, [Block("all", 0, 70)], intercept=intercept)
        model = pb.BayesianRegressor(prior="isotropic", fit_intercept=intercept).fit(X, y)
        assert (fit.log_evidence, fit.kl) == pytest.approx((model.log_evidence_, model.kl_))
        np.testing.assert_allclose(fit.coefficients, model.coef_, atol=1e-6)


def test_flat_columns_are_least_squares_even_when_nearly_dependent():
    year = np.arange(1990, 2021)
    X, truth = np.c_[year, year**2, year**3].astype(float), [3, -0.5, 0.25]
    # A fourth difference is orthogonal to every cubic.
    y = 7 + X @ truth + np.r_[1, -4, 6, -4, 1, np.zeros(26)]
    fit = fitted(X, y, [Block("cubic", 0, 3, flat=True)])
    np.testing.assert_allclose(fit.coefficients, truth, rtol=1e-10)
    assert fit.noise_variance == pytest.approx(float(Fraction(70, 27)), rel=1e-9)


def test_weights_count_rows_and_units_do_not_matter():
    Z, y, blocks = example("slopes")
    weights = np.arange(len(y)) % 3
    fit = fitted(Z, y, blocks, weights)
    copies = fitted(np.repeat(Z, weights, 0) * 1e-6, np.repeat(y, weights) * 1e9, blocks)
    np.testing.assert_allclose(copies.variances["g"], fit.variances["g"] * 1e30, rtol=1e-5)


def test_a_warm_start_needs_no_step_and_a_short_search_is_reported():
    Z, y, blocks = example("curves")
    fit = fitted(Z, y, blocks)
    for options in ({"tolerance": 1e-4}, {"max_steps": 0}):
        again = fitted(Z, y, blocks, start=fit, **options)
        assert again.steps == 0
        assert again.log_evidence == pytest.approx(fit.log_evidence)
    with pytest.warns(UserWarning, match="did not converge in 1 steps"):
        fitted(Z, y, blocks, max_steps=1).warn()


def test_columns_in_no_block_are_left_out():
    Z, y, blocks = example("crossed")
    some = fitted(Z, y, blocks[:2])
    np.testing.assert_allclose(some.coefficients[:7], fitted(Z[:, :7], y, blocks[:2]).coefficients)
    assert not some.coefficients[7:].any()


def test_many_levels_solve_the_normal_equations_on_any_number_of_threads():
    random = np.random.default_rng(3)
    n, sizes = 60_000, (20_000, 400)
    codes, x = [random.integers(size, size=n) for size in sizes], random.normal(size=n) + 9
    y = x + sum(random.normal(size=s)[c] for s, c in zip(sizes, codes, strict=True))
    y += random.normal(size=n)
    X = Columns.of([*map(Category, codes, sizes), x])
    blocks = [Block("a", 0, 20_000), Block("b", 20_000, 400), Block("x", 20_400, 1, flat=True)]
    fit, other = (fitted(X, y, blocks, threads=threads) for threads in (1, 3))
    assert np.array_equal(fit.weights, other.weights)
    assert fit.kl == other.kl
    effects = np.split(fit.coefficients, np.cumsum(sizes))
    left = y - fit.intercept - effects[0][codes[0]] - effects[1][codes[1]] - effects[2] * x
    for name, own, effect in zip("ab", codes, effects, strict=False):
        pull = effect * fit.noise_variance / fit.variances[name]
        np.testing.assert_allclose(np.bincount(own, left, len(effect)), pull, atol=1e-7)
        assert effect @ effect / fit.degrees[name] == pytest.approx(fit.variances[name])
    with pytest.raises(ValueError, match="at most 8192"):
        fitted(X, y, [blocks[0]._replace(flat=True)])


def test_dependent_and_constant_flat_columns_are_left_out_by_name():
    x, z, y = np.random.default_rng(4).normal(size=(3, 30))
    Z, blocks = assemble(terms=flat(np.c_[x, np.full(30, 0.1), z, x - 3 * z]))
    fit = fitted(Z, y, blocks, names=["x", "same", "z", "mix"])
    expected = np.linalg.lstsq(np.c_[x, z, np.ones(30)], y)[0]
    np.testing.assert_allclose(fit.weights[[0, 2, 4]], expected)
    assert fit.degrees == {"terms": 2}
    assert fit.n_effective == 27
    with pytest.warns(UserWarning, match="same.*mix"):
        fit.warn()


@pytest.mark.parametrize("case", ["one level", "one row a level", "also plain"])
def test_a_group_that_the_rows_say_nothing_of(case):
    y, own = np.random.default_rng(5).normal(size=40), one_hot(np.arange(40) % 4, 4)
    parts = {
        "one level": {"g": np.ones(40)},
        "one row a level": {"g": np.eye(40)},
        "also plain": {"plain": flat(own[:, 1:]), "g": own},
    }
    Z, blocks = assemble(**parts[case])
    fit = fitted(Z, y, blocks)
    assert fit.variances == {"g": 0}
    assert fit.converged
    with pytest.warns(UserWarning, match="say nothing of the variance of .g."):
        fit.warn()


@pytest.mark.parametrize("case", ["constant", "plain", "levels", "wide"])
def test_an_exact_fit_is_reported(case):
    random = np.random.default_rng(6)
    x, g, wide = random.normal(size=80), np.arange(80) % 40, random.normal(size=(80, 100))
    Z, blocks = assemble(x=flat(x), rest=wide if case == "wide" else one_hot(g, 40))
    y = {"constant": np.full(80, 0.1), "plain": 0.1 + x / 3, "levels": x + np.sin(g)}
    y = y.get(case, wide @ wide.T @ random.normal(size=80))
    fit = fitted(Z, y, blocks)
    np.testing.assert_allclose(Z @ fit.coefficients + fit.intercept, y, atol=1e-4 * y.std() + 1e-15)
    assert fit.converged
    assert not np.isnan(fit.log_evidence)
    with pytest.warns(pb.BoundaryWarning, match="exactly"):
        fit.warn()


@pytest.mark.parametrize(
    ("blocks", "message"),
    [
        ([Block("a", 0, 9, flat=True)], "too few rows"),
        ([Block("a", 5, 5)], "within the features"),
        ([Block("a", 0, 5), Block("b", 4, 2)], "share a column"),
        ([Block("a", 0, 5), Block("a", 5, 2)], "same name"),
        ([Block("a", 0, 5, width=2)], "whole runs"),
        ([Block("a", 0, 5, penalties=(np.eye(4),))], "a row and a column"),
        ([Block("a", 0, 5, penalties=(-np.eye(5),))], "positive definite"),
    ],
)
def test_bad_blocks_are_refused(blocks, message):
    X = np.random.default_rng(7).normal(size=(6, 10))
    with pytest.raises(ValueError, match=message):
        fitted(X[:, 1:], X[:, 0], blocks)


@pytest.mark.parametrize("kind", ["slopes", "surface"])
def test_a_fit_is_saved_whole_and_checked_on_loading(kind, tmp_path):
    Z, y, blocks = example(kind)
    fit = fitted(Z, y, blocks)
    archive.write(tmp_path / "fit", "fit", fit.to_state())
    loaded = archive.read(tmp_path / "fit", lambda _, state: BlockFit.from_state(state))
    for twin in (loaded, pickle.loads(pickle.dumps(fit))):
        assert np.array_equal(twin.variance(Z), fit.variance(Z))
        np.testing.assert_equal(twin.variances, fit.variances)
    state = fit.to_state()
    state["covariance"]["columns"] += 1000
    with pytest.raises(ValueError, match="fit together"):
        BlockFit.from_state(state)
