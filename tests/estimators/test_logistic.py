import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, optimize, special, stats
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import pacbayes as pb
from pacbayes import BayesianLogisticClassifier as Logistic
from pacbayes._core import glm
from pacbayes._core.linear import LinearModel
from support.classifiers import Batches, logistic_rows, reference_values


def weights(model):
    return np.append(model.coef_, model.intercept_)


def with_ones(X):
    return np.column_stack([X, np.ones(len(X))])


def expected_error(mean, spread):
    """E sigmoid(-u) for u ~ N(mean, spread^2), as the core computes it."""
    classifier = LinearModel([0], [0, mean], [[0, spread]])
    return classifier.probabilities(np.zeros((1, 1)), 1)[0, 0]


@parametrize_with_checks([Logistic()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("variance", [0.01, 1, 100])
def test_map_is_scikit_learns(variance, fit_intercept, instruction_set):
    X, y = logistic_rows(403)
    X = X * [1, 10, 0.1, 1] + 2
    counts = np.arange(len(y)) % 3
    ours = Logistic(prior="isotropic", prior_variance=variance, fit_intercept=fit_intercept)
    theirs = LogisticRegression(
        C=variance, fit_intercept=fit_intercept, solver="newton-cholesky", tol=1e-13
    )
    assert_allclose(weights(ours.fit(X, y, counts)), weights(theirs.fit(X, y, counts)), atol=1e-8)


def test_scaled_prior_standardises():
    X, y = logistic_rows()
    scaler = StandardScaler().fit(X)
    theirs = LogisticRegression(C=0.1, solver="newton-cholesky", tol=1e-13)
    theirs.fit(scaler.transform(X), y)
    assert_allclose(Logistic(prior_variance=0.1).fit(X, y).coef_ * scaler.scale_, theirs.coef_)


def test_stochastic_classifier_with_doubled_scores_has_half_the_weights():
    X, y = logistic_rows()
    variance = 0.3

    def gradient(w):
        signed = (2 * y - 1)[:, None] * X
        return w / variance - 2 * special.expit(-2 * signed @ w) @ signed

    model = Logistic(prior="isotropic", prior_variance=4 * variance, fit_intercept=False).fit(X, y)
    assert_allclose(model.coef_[0] / 2, optimize.root(gradient, np.zeros(4), tol=1e-12).x, 1e-8)


@pytest.mark.parametrize(("n", "d"), [(1, 1), (9001, 3), (300, 260)])
def test_newton_terms_against_numpy(n, d, instruction_set):
    X, y = logistic_rows(n, d)
    rng = np.random.default_rng(1)
    shift, mean, counts = rng.normal(size=d), rng.normal(size=d + 1), rng.random(n)
    design = with_ones(X - shift)
    scores = design @ mean
    curvature = counts * special.expit(scores) * special.expit(-scores)
    expected = np.r_[
        counts @ np.logaddexp(0, (1 - 2 * y) * scores),
        (counts * (special.expit(scores) - y)) @ design,
        ((design.T * curvature) @ design)[np.tril_indices(d + 1)],
    ]
    classifier = LinearModel(shift, mean, np.empty((0, d + 1)))
    one, three = (glm.log_loss_terms(classifier, X, y * 1.0, counts, t) for t in (1, 3))
    assert_allclose(one, expected, rtol=1e-10, atol=1e-10)
    assert_array_equal(one, three)


def test_covariance_is_the_inverse_curvature():
    X, y = logistic_rows()
    X += 3
    model = Logistic(prior="isotropic", prior_variance=2).fit(X, y)
    p = special.expit(with_ones(X) @ weights(model))
    precision = (with_ones(X).T * p * (1 - p)) @ with_ones(X) + np.diag([0.5] * 4 + [0])
    assert_allclose(model.covariance_, np.linalg.inv(precision), rtol=1e-4)


@pytest.mark.parametrize("fit_intercept", [False, True])
def test_evidence_is_near_the_integral(fit_intercept):
    X, y = logistic_rows(500, 1)
    X -= X.mean()
    model = Logistic(prior="isotropic", prior_variance=2, fit_intercept=fit_intercept).fit(X, y)
    slopes = np.linspace(0.5, 3.5, 61)
    intercepts = np.linspace(-0.5, 1.5, 41) if fit_intercept else np.zeros(1)
    scores = slopes[:, None, None] * X[:, 0] + intercepts[:, None]
    joint = -np.logaddexp(0, (1 - 2 * y) * scores).sum(axis=2)
    joint += stats.norm.logpdf(slopes, scale=np.sqrt(2))[:, None] + np.log(0.05)
    if fit_intercept:
        joint += stats.norm.logpdf(intercepts, scale=np.sqrt(10 + 2 * X.var())) + np.log(0.05)
    assert model.approximate_log_evidence_ == pytest.approx(special.logsumexp(joint), abs=0.03)


@pytest.mark.parametrize("prior", ["scaled", "isotropic"])
@pytest.mark.parametrize("kind", ["plain", "separable", "noise", "wide", "uneven"])
def test_chosen_variance_has_the_greatest_evidence(kind, prior):
    X, y = logistic_rows(30, 50) if kind == "wide" else logistic_rows(200)
    y = {"separable": X[:, 0] > 0.2, "noise": np.arange(len(y)) % 2}.get(kind, y)
    if kind == "uneven":
        X *= [1e-3, 1, 1e3, 1]
    best = Logistic(prior=prior).fit(X, y)
    for variance in [*np.geomspace(1e-5, 1e7, 13), *(best.prior_variance_ * np.array([0.9, 1.1]))]:
        other = Logistic(prior=prior, prior_variance=variance).fit(X, y)
        assert other.approximate_log_evidence_ < best.approximate_log_evidence_ + 1e-3


@pytest.mark.parametrize("variance", [None, 1, 1e12])
def test_separable_classes(variance):
    X, _ = logistic_rows()
    X = X[np.abs(X[:, 0] - 0.5) > 0.3]
    y = X[:, 0] > 0.5
    model = Logistic(prior_variance=variance).fit(X, y)
    assert model.score(X, y) == 1
    assert np.isfinite(model.covariance_).all()
    if variance is None:
        assert model.predict_proba(X)[y, 1].mean() > 0.9


def test_units_offsets_and_constant_columns_change_nothing():
    X, y = logistic_rows()
    changed = np.column_stack([X * [1e-120, 1, 1e120, 60] + [0, 0, 0, 1.7e9], np.full(len(y), 0.1)])
    model = Logistic().fit(changed, y)
    assert model.coef_[0, -1] == 0
    assert_allclose(model.predict_proba(changed), Logistic().fit(X, y).predict_proba(X), atol=1e-6)


def test_constant_columns_alone_give_the_base_rate():
    model = Logistic().fit(np.ones((100, 2)), np.arange(100) < 20)
    assert_allclose(weights(model), [0, 0, np.log(0.25)])


def test_repeated_columns_share_their_weight():
    X, y = logistic_rows()
    model = Logistic().fit(X[:, [0, 0, 1]], y)
    assert model.coef_[0, 0] == pytest.approx(model.coef_[0, 1])
    with pytest.raises(pb.NumericalError, match="dependent"):
        Logistic(prior_variance=1e30).fit(X[:, [0, 0, 1]], y)


def test_batches_frames_and_layouts_agree():
    X, y = logistic_rows(1000)
    X = X.astype(np.float32)
    expected = weights(Logistic().fit(X.astype(float), y))
    for rows in [(Batches(X, y, 333),), (pd.DataFrame(X), y), (np.asfortranarray(X), y)]:
        assert_allclose(weights(Logistic().fit(*rows)), expected, rtol=1e-7)


def test_gibbs_loss_reference_values(shared, instruction_set):
    for inputs, value in reference_values(shared, "logistic_gibbs_loss"):
        ours = expected_error(2 * inputs["mean"], 2 * inputs["sd"])
        assert ours == pytest.approx(value, rel=1e-12, abs=0)


@pytest.mark.parametrize("spread", [0.01, 0.7, 1, 1.01, 3, 12])
def test_probabilities_against_quadrature(spread, instruction_set):
    for mean in (-7, 0.1, 2, 15, 60):
        exact, _ = integrate.quad(
            lambda z, mean=mean: special.expit(-mean - spread * z) * np.exp(-z * z / 2),
            -25,
            12,
            points=np.arange(-24, 12),
            epsabs=0,
            epsrel=1e-12,
            limit=200,
        )
        expected = exact / np.sqrt(2 * np.pi)
        assert expected_error(mean, spread) == pytest.approx(expected, rel=1e-8, abs=0)


def test_gibbs_certificate_counts_what_sample_labels_does():
    X, y = logistic_rows()
    model = Logistic().fit(X, y)
    risk = model.certify(X, y, predictor="gibbs").empirical_risk
    assert risk == pytest.approx(model.predict_proba(X)[np.arange(len(y)), 1 - y].mean())
    drawn = model.sample_labels(np.tile(X, (200, 1)), random_state=0)
    assert np.mean(drawn != np.tile(y, 200)) == pytest.approx(risk, abs=0.005)


def test_fixed_certificate_doubles_the_posteriors_error():
    X, y = logistic_rows()
    model = Logistic().fit(X, y)
    design = with_ones(X)
    spread = np.sqrt(np.sum(design @ model.covariance_ * design, axis=1))
    risk = special.ndtr((1 - 2 * y) * (design @ weights(model)) / spread).mean()
    certificate = model.certify(X, y, delta=0.01)
    assert certificate.empirical_risk == pytest.approx(1 - model.score(X, y))
    expected = 2 * pb.bounds.seeger(risk, certificate.terms["kl"], len(y), 0.01)
    assert certificate.bound == pytest.approx(expected)


@pytest.mark.parametrize("scales", [(1, 1), (1e-4, 1e4)])
@pytest.mark.parametrize("zeros", [0, 1])
def test_divergence_is_that_from_the_best_component(scales, zeros):
    X, y = logistic_rows(d=2)
    X = np.column_stack([(X + 1) * scales, np.ones((len(y), zeros))])
    model = Logistic().fit(X, y)
    used = [0, 1, -1]
    mean, covariance = weights(model)[used], model.covariance_[np.ix_(used, used)]

    def price(j):
        return -np.log(2 / (3 * (abs(j) + 1) * (abs(j) + 2)))

    def divergence(powers):
        variances = 4.0 ** np.asarray(powers)
        terms = (mean**2 + covariance.diagonal()) / variances - 1 + np.log(variances)
        return (terms.sum() - np.linalg.slogdet(covariance)[1]) / 2

    grid = range(-20, 21)
    shared = min(divergence([j] * 3) + price(j) for j in grid)
    moments = mean**2 + covariance.diagonal()
    own = [min(grid, key=lambda j, m=m: m / 4.0**j / 2 + j * np.log(2) + price(j)) for m in moments]
    separate = divergence(own) + sum(map(price, own))
    support = np.log((zeros + 1) * (zeros + 2) * special.comb(3 + zeros, zeros))
    expected = min(shared, separate) + np.log(2) + support
    assert model.certify(X, y).terms["kl"] == pytest.approx(expected)


def test_state_and_pickle_round_trip():
    X, y = logistic_rows()
    X, y = pd.DataFrame(X, columns=list("abcd")), np.array(["no", "yes"])[y]
    model = Logistic(prior="isotropic").fit(X, y)
    for copy in (Logistic._from_state(model._to_state()), pickle.loads(pickle.dumps(model))):
        assert copy.get_params() == model.get_params()
        assert_array_equal(copy.predict_proba(X), model.predict_proba(X))
        assert copy.certify(X, y) == model.certify(X, y)
    for key, value in [("classes", [1]), ("feature_names", ["a"])]:
        with pytest.raises(ValueError, match=r"two different labels|as many names"):
            Logistic._from_state(model._to_state() | {key: value})
    state = model._to_state()
    state["weights"]["mean"] = np.zeros(2)
    with pytest.raises(ValueError, match="shapes"):
        Logistic._from_state(state)


def test_bad_input_is_named_and_leaves_the_model():
    X, y = logistic_rows()
    model = Logistic().fit(X, y)
    before = weights(model)
    holed = pd.DataFrame(X, columns=list("abcd"))
    holed.loc[301, "c"] = np.nan
    for rows, message in [
        ((holed, y), "row 301, column 'c'"),
        ((X, y, np.where(np.arange(400) == 7, -1, 1)), "sample_weight, row 7"),
        ((X, y, y), "one class"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.fit(*rows)
    assert_array_equal(weights(model), before)
    with pytest.raises(ValueError, match="row 301, column 'c'"):
        model.predict_proba(holed)
    with pytest.raises(ValueError, match="row 0: the values are too large"):
        model.predict_proba(X * 1e200)
    with pytest.raises(ValueError, match="label 2, but the model's classes"):
        model.certify(X, y + 1)
    with pytest.raises(ValueError, match="3 columns"):
        model.certify(X[:, :3], y)
    for variance in (0, -1, np.inf, np.nan, "big"):
        with pytest.raises(ValueError, match="prior_variance"):
            Logistic(prior_variance=variance).fit(X, y)


def test_the_summary_opens_with_the_rows_and_the_quality(tmp_path):
    X = np.random.default_rng(0).normal(size=(12_000, 2))
    model = Logistic().fit(X[:, :1], X.sum(axis=1) > 0)
    pb.save(model, tmp_path / "a.model")
    for each in (model, pb.load(tmp_path / "a.model"), pickle.loads(pickle.dumps(model))):
        lines = str(each.summary()).split("\n")
        assert lines[1].strip() == "12,000 rows used."
        assert [x for x in lines if x[:1].strip()][1:3] == ["How good is it?", "What matters"]
