"""The posterior with a category eliminated, against the dense one-hot fit."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import pacbayes as pb
from pacbayes._base.arrays import Columns
from pacbayes._base.blocks import Category
from pacbayes._core import posterior as core
from pacbayes._fit.posterior import Options
from support.compact import expand

LEVELS, FIRST = 30, 2
UNSEEN = -2
MODELS = {
    "default": {},
    "isotropic": {"prior": "isotropic"},
    "no intercept": {"fit_intercept": False, "prior": "isotropic"},
    "given prior": {"prior_variance": 0.3},
    "given noise": {"noise_variance": 0.7},
    "both given": {"prior_variance": 0.3, "noise_variance": 0.7},
    "tempered": {"lam": 40.0},
    "least squares": {"prior_variance": np.inf},
    "no prior variance": {"prior_variance": 0.0},
}


def sample(n=400, levels=LEVELS, reference=False, signal=1.0, seed=0):
    rng = np.random.default_rng(seed)
    numbers = rng.normal(size=(n, 2)) + np.array([0, 20])
    many = rng.integers(levels + reference, size=n) - reference
    few = rng.choice(4, size=n, p=[0.1, 0.1, 0.7, 0.1]) - reference
    X = Columns.of([numbers, Category(many, levels), Category(few, 4 - reference)])
    mean = numbers @ [1, -0.5] + rng.normal(size=levels + 1)[many] + few
    return X, signal * mean + rng.normal(size=n)


def both(X, y, weights=None, **options):
    sums = pb.Statistics(precision="extended").update(X, y, weights)._sums
    solutions = [
        core.Solution(sums.with_levels_apart(*apart), Options(**options).to_core(), 2)
        for apart in ((FIRST, X.blocks[1].n_columns), (0, 0))
    ]
    assert [each.is_eliminated for each in solutions] == [True, False]
    return solutions


def assert_same_fit(found, expected, target=0):
    ours, theirs = found.describe(target), expected.describe(target)
    assert ours["boundary"] == theirs["boundary"]
    for key in ours.keys() - {"boundary", "digits"}:
        assert_allclose(ours[key], theirs[key], rtol=1e-10, atol=1e-10, err_msg=key)


@pytest.mark.parametrize("model", MODELS)
def test_levels_of_equal_weight_are_pooled_to_the_same_fit(model):
    X, y = sample(n=1500, levels=150, reference=model == "least squares")
    assert_same_fit(*both(X, y, **MODELS[model]))


@pytest.mark.parametrize("model", MODELS)
def test_equal_to_the_dense_fit(model):
    X, y = sample(reference=model == "least squares")
    weights = np.random.default_rng(1).integers(1, 4, size=len(y)) / 2
    found, expected = both(X, np.column_stack([y, y**2 / 20]), weights, **MODELS[model])
    for target in range(2):
        assert_same_fit(found, expected, target)
        assert_allclose(found.covariance(target), expected.covariance(target), atol=1e-10)
    dense = expand(X)
    for rows in (X.blocks, dense):
        assert_allclose(found.predict(rows, True, 2), expected.predict(dense, True, 1), atol=1e-10)
    # Both integrals over the variances leave out 1e-9 of the density.
    assert_allclose(
        found.predict_interval(X.blocks, 0.9, 2),
        expected.predict_interval(dense, 0.9, 1),
        atol=1e-7,
    )
    lines = [(0, -1), (1, -1), (-1, 7), *((j, 7 if j < 32 else 3) for j in range(2, X.n_columns))]
    centred = core.CentredEffects(lines, np.average(dense, axis=0, weights=weights))
    for effects in (centred, core.CentredEffects(X.n_columns)):
        ours, theirs = (each.effect_intervals(effects, 0.9) for each in (found, expected))
        assert_allclose(ours, theirs, atol=1e-7)


@pytest.mark.parametrize("prior", ["scaled", "isotropic"])
@pytest.mark.parametrize("seed", range(6))
def test_little_or_no_signal(prior, seed):
    X, y = sample(signal=0.03, seed=seed)
    found, expected = both(X, y, prior=prior)
    assert_same_fit(found, expected)
    ours, theirs = (each.predict_interval(X.blocks, 0.9, 1) for each in (found, expected))
    assert_allclose(ours, theirs, atol=1e-6)


def test_a_constant_target_and_levels_without_rows():
    X, y = sample(n=60, levels=45)
    assert_same_fit(*both(X, y))
    assert_same_fit(*both(X, np.full(60, 3.0)))


@pytest.mark.parametrize("size", [0.003, 0.3])
def test_the_higher_of_two_maxima(size):
    """A large column wants a tight isotropic prior, and the levels a weak one."""
    X, noise = sample(n=3000, levels=300, signal=0)
    numbers = X.blocks[0] * [3000, 1]
    effects = size * np.random.default_rng(2).normal(size=300)
    y = numbers[:, 0] / 3000 + effects[X.blocks[1].codes] + noise
    assert_same_fit(*both(Columns.of([numbers, *X.blocks[1:]]), y, prior="isotropic"))


def test_draws_have_the_posteriors_covariance():
    X, y = sample()
    axes = np.vstack([np.zeros(X.n_columns + 1), np.eye(X.n_columns + 1)])
    ours, theirs = (each.draws(0, axes) for each in both(X, y))
    assert_allclose(ours[0], theirs[0], atol=1e-10)
    ours, theirs = ours[1:] - ours[0], theirs[1:] - theirs[0]
    assert_allclose(ours.T @ ours, theirs.T @ theirs, atol=1e-10)


def test_least_squares_names_dependent_levels():
    with pytest.raises(ValueError, match=r"columns 2, 3, 4.*dependent"):
        both(*sample(), prior_variance=np.inf)


@pytest.mark.parametrize("prior", ["scaled", "isotropic"])
def test_an_unseen_level_adds_its_categorys_prior_variance(prior):
    X, y = sample()
    levels = expand(X)[:, FIRST : FIRST + LEVELS]
    added = 0.3 * (np.mean(1 / levels.var(axis=0)) if prior == "scaled" else 1)
    new = (np.ones((2, 2)), Category(np.array([-1, UNSEEN]), LEVELS), Category(np.ones(2, int), 4))
    for solution in both(X, y, prior=prior, prior_variance=0.3, noise_variance=0.7):
        mean, spread = np.squeeze(solution.predict(new, True, 1))
        assert mean[0] == mean[1]
        assert spread[1] ** 2 - spread[0] ** 2 == pytest.approx(added, rel=1e-10)
        ends = np.squeeze(solution.predict_interval(new, 0.9, 1))
        assert_allclose(ends, stats.norm.interval(0.9, mean, spread), rtol=1e-9)
    for solution in both(X, y, prior=prior):
        lower, upper = np.squeeze(solution.predict_interval(new, 0.9, 1))
        assert upper[1] - lower[1] > 1.1 * (upper[0] - lower[0])


def test_one_hot_columns_keep_their_digits():
    """Wide enough for the reduction in doubles, which must recognise the exact dependence."""
    X, y = sample(n=20_000, levels=200)
    model = pb.BayesianRegressor(prior="isotropic").fit(X, y)
    dense = expand(X) - expand(X).mean(axis=0)
    ridge = model.noise_variance_ / model.prior_variance_ * np.eye(X.n_columns)
    assert_allclose(model.coef_, np.linalg.solve(dense.T @ dense + ridge, dense.T @ y), atol=1e-9)
    assert model.digits_ > 11


def test_near_dependence_is_not_taken_for_exact():
    rng = np.random.default_rng(0)
    X, gap = rng.normal(size=(500, 50)), rng.normal(size=500)
    X[:, 0] = X[:, 1] + 1e-9 * gap
    model = pb.BayesianRegressor(prior_variance=np.inf).fit(X, gap + 0.01 * rng.normal(size=500))
    assert model.coef_[0] == pytest.approx(1e9, rel=0.01)


@pytest.fixture(scope="module")
def large():
    X, y = sample(n=60_000, levels=12_000)
    return X, y, pb.BayesianRegressor().fit(X, y)


def test_past_the_dense_limit(large, tmp_path):
    X, y, model = large
    assert model.noise_variance_ == pytest.approx(1, abs=0.05)
    assert -model.log_evidence_ == pytest.approx(
        model.n_effective_ * model.empirical_risk_ + model.kl_
    )
    rows = X.rows(slice(100))
    mean, spread = model.predict(rows, return_std=True)
    assert_allclose(
        model.predict_interval(rows), stats.norm.interval(0.95, mean, spread), atol=1e-3
    )
    pb.save(model, tmp_path / "model")
    assert_allclose(pb.load(tmp_path / "model").predict(rows), mean, rtol=1e-14)
    one = pb.BayesianRegressor(n_threads=1).fit(X, y)
    assert np.array_equal(one.coef_, model.coef_)
    ridge = pb.MAPRegressor().fit(X, y)
    assert ridge.mean_squared_error_ == pytest.approx(np.mean((ridge.predict(X) - y) ** 2))


def test_what_needs_a_dense_matrix_is_refused(large):
    X, y, model = large
    for attempt in (
        lambda: model.covariance_,
        lambda: pb.BayesianRegressor(prior="g").fit(X, y),
        lambda: pb.BayesianRegressor(prior="ard").fit(X, y),
        lambda: pb.MAPRegressor("laplace").fit(X, y),
        lambda: pb.select(model.statistics_, models="nested"),
    ):
        with pytest.raises(ValueError, match="8192"):
            attempt()


def test_the_logistic_model_refuses_before_it_reads_the_columns():
    X = Columns.of([np.full(4, np.nan), Category(np.arange(4), 8191)])
    with pytest.raises(ValueError, match="logistic model takes 8192"):
        pb.BayesianLogisticClassifier().fit(X, [0, 1, 0, 1])


def test_as_the_certified_regressors_learner(large):
    X, y, _ = large
    model = pb.CertifiedRegressor(target_range=(-25, 10), random_state=0).fit(X, y)
    # Without the levels' effects the error would be 2.
    assert model.certificate_.bound < 1.8
    with pytest.raises(ValueError, match="8192"):
        pb.CertifiedRegressor(target_range=(-25, 10), method="pac_bayes").fit(X, y)
