import itertools
import json
from pathlib import Path

import numpy as np
import pytest
from scipy import optimize, special

import pacbayes as pb
from support.oracles import contrasts, dense_log_evidence, linear_data

pytestmark = pytest.mark.filterwarnings("error::pacbayes.PrecisionWarning")
SHAPES = [(1, 1), (2, 3), (6, 9), (30, 4), (50, 70), (120, 45)]


def awkward_data(n, d):
    X, y = linear_data(n, d, seed=n)
    if d in (4, 70):
        X[:, 1], X[:, 2] = 2.5, X[:, 0]
    return X, y


def prior_shape(X, prior, intercept):
    centred = X - X.mean(axis=0) if intercept else X
    if prior == "g":
        return np.linalg.pinv(centred.T @ centred, hermitian=True)
    squares = np.mean(centred**2, axis=0) if prior == "scaled" else np.ones(X.shape[1])
    return np.diag(np.divide(1, squares, out=np.zeros_like(squares), where=squares > 0))


@pytest.mark.parametrize(("n", "d"), SHAPES)
@pytest.mark.parametrize("prior", ["isotropic", "scaled"])
@pytest.mark.parametrize("intercept", [False, True])
def test_posterior_matches_gaussian_conditioning(instruction_set, n, d, prior, intercept):
    X, y = awkward_data(n, d)
    model = pb.BayesianRegressor(
        prior=prior, prior_variance=0.7, noise_variance=1.3, fit_intercept=intercept
    ).fit(X, y)
    A, b = contrasts(X, y) if intercept else (X, y)
    before = 0.7 * prior_shape(X, prior, intercept)
    gain = before @ A.T @ np.linalg.inv(1.3 * np.eye(len(b)) + A @ before @ A.T)
    mean, covariance = gain @ b, before - gain @ A @ before
    np.testing.assert_allclose(model.coef_, mean, atol=1e-10)
    np.testing.assert_allclose(model.covariance_, covariance, atol=1e-10)
    assert model.log_evidence_ == pytest.approx(dense_log_evidence(A, b, before, 1.3), abs=1e-8)

    misfit = np.sum((b - A @ mean) ** 2) + np.trace(A @ covariance @ A.T)
    total_risk = (len(b) * np.log(2 * np.pi * 1.3) + misfit / 1.3) / 2
    assert model.n_effective_ * model.empirical_risk_ == pytest.approx(total_risk, abs=1e-7)
    assert -model.log_evidence_ == pytest.approx(total_risk + model.kl_, abs=1e-7)

    new = linear_data(300, d, seed=5)[0]
    centred = new - intercept * X.mean(axis=0)
    variance = 1.3 * (1 + intercept / n) + np.sum(centred @ covariance * centred, axis=1)
    predicted, spread = model.predict(new, return_std=True)
    np.testing.assert_allclose(predicted, centred @ mean + intercept * y.mean(), atol=1e-8)
    np.testing.assert_allclose(predicted, new @ model.coef_ + model.intercept_, atol=1e-10)
    np.testing.assert_allclose(spread**2, variance, rtol=1e-9)


def test_reference_values():
    entries = json.loads((Path(__file__).parents[1] / "support" / "values.json").read_text())
    entries = [entry for entry in entries if entry["name"].startswith("blr_")]
    assert len(entries) == 21
    for entry in entries:
        inputs = entry["inputs"]
        model = pb.BayesianRegressor(
            prior="isotropic",
            prior_variance=inputs["prior_var"],
            noise_variance=inputs["sigma2"],
            fit_intercept=False,
        ).fit(inputs["phi"], inputs["y"])
        results = {
            "blr_neg_log_evidence": -model.log_evidence_,
            "blr_kl": model.kl_,
            "blr_gibbs_nll": model.empirical_risk_,
        }
        assert results[entry["name"]] == pytest.approx(float(entry["value"]), rel=1e-12, abs=0)


@pytest.mark.filterwarnings("ignore::pacbayes.BoundaryWarning")
@pytest.mark.parametrize("given", [{}, {"noise_variance": 0.3}, {"prior_variance": 0.02}])
def test_the_evidence_is_at_its_global_maximum(given):
    boundaries = set()
    for seed in range(90):
        # Columns of very different sizes give an isotropic prior several local maxima.
        generator = np.random.default_rng(seed)
        X = generator.normal(size=(generator.integers(3, 12), 4)) * 10 ** generator.uniform(
            -2, 2, 4
        )
        y = X @ (generator.normal(size=4) / X.std(axis=0)) * (seed % 3) + generator.normal(
            size=len(X)
        )
        model = pb.BayesianRegressor(prior="isotropic", fit_intercept=False, **given).fit(X, y)
        boundaries.add(model.boundary_)
        left, values, _ = np.linalg.svd(X)
        powers = np.pad(values**2, (0, len(y) - len(values)))
        priors, noises = (
            np.atleast_1d(given.get(name, np.geomspace(1e-10, 1e8, 200)))
            for name in ("prior_variance", "noise_variance")
        )
        variances = priors[:, None, None] * powers + noises[:, None]
        grid = -np.sum(np.log(2 * np.pi * variances) + (left.T @ y) ** 2 / variances, axis=-1) / 2
        assert model.log_evidence_ >= grid.max() - 1e-9
        own = dense_log_evidence(X, y, model.prior_variance_ * np.eye(4), model.noise_variance_)
        assert model.log_evidence_ == pytest.approx(own, abs=1e-5)
    assert len(boundaries) == 3 - len(given)


def test_no_signal_is_the_mean_and_does_not_warn(recwarn):
    model = pb.BayesianRegressor().fit([[-1], [0], [1], [0]], [1, 2, 1, 4])
    assert (model.boundary_, model.prior_variance_, model.kl_) == ("no_signal", 0, 0)
    assert (*model.coef_, model.intercept_, model.noise_variance_) == pytest.approx((0, 2, 2))
    assert not recwarn


def test_without_noise_a_wide_fit_is_the_shortest_interpolant():
    X = linear_data(10, 60)[0]
    y = X @ X[:3].sum(axis=0)
    with pytest.warns(pb.BoundaryWarning):
        model = pb.BayesianRegressor(prior="isotropic", fit_intercept=False).fit(X, y)
    np.testing.assert_allclose(model.coef_, np.linalg.pinv(X) @ y, atol=1e-10)
    null_space = np.eye(60) - np.linalg.pinv(X) @ X
    np.testing.assert_allclose(model.covariance_ / model.prior_variance_, null_space, atol=1e-12)
    assert (model.empirical_risk_, model.kl_) == (-np.inf, np.inf)


@pytest.mark.filterwarnings("ignore::pacbayes.BoundaryWarning")
@pytest.mark.parametrize("prior", ["scaled", "isotropic", "g", "ard"])
def test_degenerate_data_never_gives_nan(prior):
    generator = np.random.default_rng(0)
    for n, d, intercept, noise, lam, _ in itertools.product(
        [1, 2, 3, 6], [1, 3], [False, True], [None, 1], [None, 0.5], range(3)
    ):
        X, y = generator.integers(2, size=(n, d)), generator.integers(2, size=n)
        model = pb.BayesianRegressor(
            prior=prior, fit_intercept=intercept, noise_variance=noise, lam=lam
        ).fit(X, y)
        new = generator.normal(size=(2, d))
        assert np.isfinite(model.predict(new, return_std=True)).all()
        assert np.isfinite(model.covariance_).all()
        assert np.less_equal(*model.predict_interval(new)).all()
        assert not np.isnan([model.log_evidence_, model.empirical_risk_, model.kl_]).any()
        assert "nan" not in str(model.summary())


def test_least_squares():
    X, y = linear_data(25, 3)
    model = pb.BayesianRegressor(prior_variance=np.inf).fit(X, y)
    design = np.column_stack([X, np.ones(25)])
    solution, (residual,), *_ = np.linalg.lstsq(design, y)
    np.testing.assert_allclose([*model.coef_, model.intercept_], solution)
    np.testing.assert_allclose(
        model.covariance_, residual / 21 * np.linalg.inv(design.T @ design)[:3, :3]
    )
    assert (model.log_evidence_, model.kl_) == (-np.inf, np.inf)


def test_least_squares_names_dependent_columns():
    X, y = linear_data(25, 5)
    X[:, 4] = X[:, 0] - 3 * X[:, 2]
    with pytest.raises(ValueError, match=r"columns 0, 2, 4: .*dependent"):
        pb.BayesianRegressor(prior_variance=np.inf).fit(X, y)
    X[:, 4] = 1
    with pytest.raises(ValueError, match="column 4: constant"):
        pb.BayesianRegressor(prior_variance=np.inf).fit(X, y)


def test_g_prior():
    X, y = linear_data(15, 3)
    A, b = contrasts(X, y)
    model = pb.BayesianRegressor(prior="g", g=4).fit(X, y)
    np.testing.assert_allclose(model.coef_, 0.8 * np.linalg.lstsq(A, b)[0])

    def evidence(noise):
        return dense_log_evidence(A, b, 4 * noise * prior_shape(X, "g", True), noise)

    integrated = special.logsumexp([evidence(np.exp(t)) for t in np.arange(-5, 9, 0.1)], b=0.1)
    assert model.log_evidence_ == pytest.approx(integrated)
    assert 14 * model.empirical_risk_ + model.kl_ == pytest.approx(-evidence(model.noise_variance_))


def test_ard_prior_has_the_evidence_of_its_variances():
    X, y = linear_data(40, 3)
    X = np.column_stack([X, np.random.default_rng(3).normal(size=(40, 6))])
    model = pb.BayesianRegressor(prior="ard").fit(X, y)
    expected = dense_log_evidence(
        *contrasts(X, y), np.diag(model.prior_variance_), model.noise_variance_
    )
    assert model.log_evidence_ == pytest.approx(expected)
    assert model.log_evidence_ > pb.BayesianRegressor().fit(X, y).log_evidence_
    assert 0 in model.prior_variance_
    np.testing.assert_array_equal(model.coef_ == 0, model.prior_variance_ == 0)


@pytest.mark.parametrize("lam", [0.5, 12, 300])
def test_the_tempered_posterior_minimises_its_objective(lam):
    X, y = linear_data(12, 1)
    model = pb.BayesianRegressor(
        prior="isotropic", prior_variance=2, noise_variance=3, fit_intercept=False, lam=lam
    ).fit(X, y)

    def terms(mean, log_variance):
        errors = np.mean((y - X[:, 0] * mean) ** 2 + X[:, 0] ** 2 * np.exp(log_variance))
        kl = ((np.exp(log_variance) + mean**2) / 2 - 1 + np.log(2) - log_variance) / 2
        return np.array([(np.log(6 * np.pi) + errors / 3) / 2, kl])

    own = terms(model.coef_[0], np.log(model.covariance_[0, 0]))
    assert (model.empirical_risk_, model.kl_) == pytest.approx(own)
    least = optimize.minimize(lambda point: terms(*point) @ [lam, 1], [0, 0]).fun
    assert (-model.log_evidence_, model.n_effective_) == pytest.approx((least, lam))


def test_draws_have_the_posteriors_moments():
    X, y = linear_data(4, 5)
    model = pb.BayesianRegressor(prior_variance=1, noise_variance=0.5).fit(X, y)
    coefficients, intercepts = model.sample_posterior(40_000, random_state=0)
    np.testing.assert_allclose(
        np.cov(coefficients.T), model.covariance_, atol=0.02 * model.covariance_.max()
    )
    values = coefficients @ X.T + intercepts[:, None]
    mean, spread = model.predict(X, return_std=True)
    np.testing.assert_allclose(values.mean(axis=0), mean, atol=0.02)
    np.testing.assert_allclose(values.var(axis=0), spread**2 - 0.5, rtol=0.03)


@pytest.mark.parametrize("prior", ["scaled", "g", "ard"])
@pytest.mark.parametrize("d", [3, 42])
def test_several_targets_equal_separate_fits(prior, d):
    X, y = linear_data(200, d)
    Y = np.column_stack([y, 100 * np.sin(y), -y])
    together = pb.BayesianRegressor(prior=prior).fit(X, Y)
    for k in range(3):
        alone = pb.BayesianRegressor(prior=prior).fit(X, Y[:, k])
        for name in ["coef_", "intercept_", "log_evidence_", "prior_variance_", "covariance_"]:
            np.testing.assert_allclose(
                getattr(together, name)[k], getattr(alone, name), rtol=1e-6, atol=1e-12
            )
        np.testing.assert_allclose(
            np.array(together.predict(X, True))[..., k], alone.predict(X, True)
        )
        np.testing.assert_allclose(
            np.array(together.predict_interval(X))[..., k], alone.predict_interval(X)
        )


def test_shifts_do_not_change_the_evidence():
    X, y = (np.round(64 * array) for array in linear_data(30, 3))
    plain, shifted = (pb.BayesianRegressor().fit(X + shift, y - shift) for shift in (0, 2.0**40))
    assert shifted.log_evidence_ == pytest.approx(plain.log_evidence_, rel=1e-14)


@pytest.mark.parametrize("d", [8, 21, 40, 97, 193, 769])
@pytest.mark.parametrize("design", ["random", "orthogonal", "two levels"])
def test_wide_decompositions_match_a_direct_inverse(instruction_set, d, design):
    X, y = linear_data(2 * d, d)
    if design != "random":
        X = np.linalg.qr(X)[0] * (1 + (design == "two levels") * (np.arange(d) % 2))
    options = {"prior_variance": 2, "noise_variance": 3, "fit_intercept": False}
    model = pb.BayesianRegressor(prior="isotropic", **options).fit(X, y)
    covariance = np.linalg.inv(X.T @ X / 3 + np.eye(d) / 2)
    np.testing.assert_allclose(model.covariance_, covariance, atol=1e-11 * covariance.max())
    expected = dense_log_evidence(X, y, 2 * np.eye(d), 3)
    assert model.log_evidence_ == pytest.approx(expected, rel=1e-10)


def test_targets_solved_in_threads_match_separate_fits():
    X, y = linear_data(400, 130)
    Y = y[:, None] + np.random.default_rng(0).normal(size=(400, 5))
    together = pb.BayesianRegressor(n_threads=2).fit(X, Y)
    assert np.array_equal(together.coef_, pb.BayesianRegressor(n_threads=1).fit(X, Y).coef_)
    for coefficients, target in zip(together.coef_, Y.T, strict=True):
        alone = pb.BayesianRegressor().fit(X, target)
        np.testing.assert_allclose(coefficients, alone.coef_, atol=1e-9)
