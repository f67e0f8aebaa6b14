import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, special, stats
from sklearn.compose import make_column_transformer
from sklearn.kernel_approximation import Nystroem
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import pacbayes as pb
from pacbayes import CertifiedClassifier
from pacbayes._certify import pac_bayes
from pacbayes._certify.learner import Learner
from pacbayes._certify.logistic_learner import LogisticLearner
from pacbayes._core import glm
from pacbayes._core.certificates import BoundMinimiser, GaussianLoss
from pacbayes._core.linear import LinearModel
from pacbayes._data.splitting import row_keys
from support.classifier_simulation import score_moments, weights_of
from support.classifiers import Batches, logistic_rows

CONSTRUCTIONS = [{"method": "holdout"}, {"method": "pac_bayes"}, {"prior": "data_free"}]
VARIANTS = [c | {"predictor": p} for c in CONSTRUCTIONS for p in ("fixed", "gibbs")]
variants = pytest.mark.parametrize("options", VARIANTS, ids=lambda v: "-".join(v.values()))


def fit(*rows, **options):
    return CertifiedClassifier(random_state=0, **options).fit(*rows)


def counted_rows(model):
    certificate = model.certificate_
    return np.argsort(row_keys(certificate.seed, 0, certificate.n_samples))[
        -certificate.n_counted :
    ]


def gaussian(classifier):
    raw = classifier.about(0 * classifier.centre)
    return raw.mean, raw.covariance()


@parametrize_with_checks(
    [
        CertifiedClassifier(random_state=0),
        CertifiedClassifier(method="pac_bayes", random_state=0),
        CertifiedClassifier(predictor="gibbs", random_state=0),
    ]
)
def test_scikit_learn_checks(estimator, check):
    if estimator.predictor == "gibbs" and "check_estimators_pickle" in str(check):
        pytest.skip("a copy of a Gibbs predictor draws afresh")
    check(estimator)


@variants
@pytest.mark.usefixtures("keys_from_the_seed_alone")
def test_risk_is_that_of_predict_on_the_counted_rows(options, instruction_set):
    X, y = logistic_rows(701)
    model = fit(X, y, **options)
    X, y = X[counted_rows(model)], y[counted_rows(model)]
    risk = model.certificate_.terms["risk"]
    if options["predictor"] == "fixed":
        assert risk == np.mean(model.predict(X) != y)
        assert_allclose(model.decision_function(X), X @ model.coef_[0] + model.intercept_)
    else:
        mean, spread = score_moments(weights_of(model), X)
        assert risk == pytest.approx(special.ndtr((1 - 2 * y) * mean / spread).mean(), rel=1e-12)
        assert np.mean([model.predict(X) != y for _ in range(200)]) == pytest.approx(risk, abs=2e-3)
        assert not hasattr(model, "decision_function")
    assert risk < model.certificate_.bound < 0.33
    assert model.certificate_.beats_constant


def test_default_is_the_exact_binomial_holdout():
    certificate = fit(*logistic_rows(1000), delta=0.01).certificate_
    errors = round(certificate.empirical_risk * 300)
    assert (certificate.method, certificate.n_counted) == ("holdout", 300)
    assert certificate.bound == pytest.approx(stats.beta.ppf(0.99, errors + 1, 300 - errors))


@pytest.mark.parametrize("shape", [(300, 4), (12, 20)])
def test_data_free_divergence_is_from_the_standard_normal(shape):
    X, y = logistic_rows(*shape)
    X = np.column_stack([X * np.geomspace(0.1, 30, shape[1]) + 2, X[:, 0], X[:, 0], 0 * y])
    model = fit(X, y, prior="data_free", predictor="gibbs")
    mean, covariance = gaussian(weights_of(model))
    expected = pb.bounds.gaussian_kl(mean, covariance, 0 * mean, np.eye(len(mean)))
    assert model.certificate_.terms["kl"] == pytest.approx(expected, rel=1e-7)
    assert model.certificate_.n_counted == len(y)


def test_data_free_posterior_is_near_the_best_gaussian():
    X, y = logistic_rows(500, 2)
    X = X * [1, 5] + [3, 0]
    design = (1 - 2 * y)[:, None] * np.column_stack([X, np.ones(500)])

    def bound(point):
        mean, factor = point[:3], point[3:].reshape(3, 3)
        risk = special.ndtr(design @ mean / np.linalg.norm(design @ factor, axis=1)).mean()
        return pb.bounds.seeger(risk, (point @ point - 3) / 2 - np.linalg.slogdet(factor)[1], 500)

    best = optimize.minimize(bound, np.r_[0.5, 0, -1, 0.1 * np.eye(3).ravel()]).fun
    assert fit(X, y, prior="data_free", predictor="gibbs").certificate_.bound < 1.01 * best


@pytest.mark.parametrize("misplaced", [False, True])
def test_learnt_posterior_its_divergence_and_its_draw(misplaced, instruction_set):
    X, y = logistic_rows(901)
    laplace = pb.BayesianLogisticClassifier().fit(X[:300], y[:300])._posterior
    if misplaced:
        laplace = LinearModel(laplace.centre, laplace.mean[::-1], laplace.factor)
    X, y = X[300:], y[300:] * 1.0
    minimiser = BoundMinimiser(laplace, GaussianLoss.wrong_sign(), X, y, 1)
    posterior = pac_bayes.least_catoni_bound(minimiser, laplace, LogisticLearner.prior_spreads, 0.3)
    spread, mass = (2, 0.05) if misplaced else (0.125, 0.8)
    ours, prior = gaussian(posterior.model), gaussian(laplace.with_spread(spread))
    assert posterior.divergence == pytest.approx(
        pb.bounds.gaussian_kl(*ours, *prior) - np.log(mass)
    )

    def objective(point):
        offsets, spreads = point[:5], np.exp(point[5:])
        axes = spread * laplace.factor
        moved = LinearModel(laplace.centre, laplace.mean + offsets @ axes, spreads[:, None] * axes)
        mean, deviation = score_moments(moved, X)
        kl = np.sum(offsets**2 + spreads**2 - 1 - 2 * point[5:]) / 2 - np.log(mass)
        return 0.3 * special.ndtr((1 - 2 * y) * mean / deviation).sum() + kl

    errors = GaussianLoss.wrong_sign().of_rows(posterior.model, X, y, 1).sum()
    best = optimize.minimize(objective, np.zeros(10), method="L-BFGS-B").fun
    assert 0.3 * errors + posterior.divergence < best + 0.02

    for noise in np.random.default_rng(0).normal(size=(5, 5)):
        drawn, divergence = posterior.draw(noise)
        densities = [
            stats.multivariate_normal.logpdf(gaussian(drawn)[0], *g) for g in (ours, prior)
        ]
        assert divergence == pytest.approx(max(densities[0] - densities[1] - np.log(mass), 0))
        assert_allclose(drawn.mean, posterior.model.mean + noise @ posterior.model.factor)


def test_leave_one_out_estimate_against_refits():
    X, y = logistic_rows(80, 15)
    model = pb.BayesianLogisticClassifier(prior="isotropic", prior_variance=1)
    errors = sum(
        model.fit(X, y, np.arange(80) != i).predict(X[[i]])[0] != y[i] for i in range(len(y))
    )
    scores = glm.leave_one_out_scores(model.fit(X, y)._posterior, X, y * 1.0)
    estimate = np.mean((scores > 0) != y)
    assert estimate == pytest.approx(errors / 80, abs=0.025)
    assert estimate > 1 - model.score(X, y) + 0.04


@variants
@pytest.mark.parametrize("held", [200, 10**6])
def test_batches_and_threads_give_the_same_certificate(options, held, monkeypatch):
    monkeypatch.setattr(Learner, "rows_held", lambda *_: held)
    X, y = logistic_rows(9000)
    whole = fit(X, y, n_threads=1, **options)
    pieces = fit(Batches(X, y, 2111), n_threads=3, **options)
    assert_array_equal(whole.coef_, pieces.coef_)
    assert whole.certificate_.bound == pytest.approx(pieces.certificate_.bound, rel=1e-12)
    assert whole.certificate_.n_counted >= 9000 - held


@variants
def test_features_are_chosen_and_paid_for(options):
    X, _ = logistic_rows(1500, 2)
    y = X[:, 0] * X[:, 1] > 0
    model = fit(X, y, features=[None, StandardScaler(), PolynomialFeatures()], **options)
    assert isinstance(model.features_, PolynomialFeatures)
    assert model.certificate_.terms["delta"] == 0.05 / 3
    assert 1 - model.score(X, y) < model.certificate_.bound < 0.15


@variants
@pytest.mark.usefixtures("keys_from_the_seed_alone")
def test_features_see_exactly_the_uncounted_rows(options):
    X, y = logistic_rows()
    model = fit(X, y, features=StandardScaler(), **options)
    assert_allclose(model.features_.mean_, np.delete(X, counted_rows(model), axis=0).mean(axis=0))


def test_features_may_read_a_frames_text():
    X, y = logistic_rows()
    frame = pd.DataFrame({"size": X[:, 0], "colour": np.array(["red", "blue"])[y]})
    encoder = make_column_transformer((OneHotEncoder(), ["colour"]), remainder="passthrough")
    model = fit(frame, y, features=encoder)
    assert model.score(frame, y) == 1
    with pytest.raises(ValueError, match="same names"):
        model.predict(frame[["colour", "size"]])


@pytest.mark.parametrize("features", [None, Nystroem(n_components=20)])
@pytest.mark.parametrize("options", VARIANTS[:4])
@pytest.mark.usefixtures("keys_from_the_seed_alone")
def test_a_level_seen_only_in_counted_rows_changes_nothing(options, features):
    X, y = logistic_rows()
    plain = fit(Batches(X, y, 150, learnt_columns=(3,)), features=features, **options)
    level = np.isin(np.arange(len(y)), counted_rows(plain)[:30])
    wider = Batches(np.column_stack([level, X]), y, 150, learnt_columns=(0, 4))
    bound = fit(wider, features=features, **options).certificate_.bound
    assert bound == pytest.approx(plain.certificate_.bound, rel=1e-6)
    with pytest.raises(ValueError, match="text columns"):
        fit(wider, prior="data_free")


@pytest.mark.parametrize(
    "labels", [("no", "yes"), (False, True), (-1, 1), (0.5, 2.5), (2**62, 2**62 + 1)]
)
def test_any_two_labels(labels):
    X, y = logistic_rows()
    plain = fit(X, y)
    for rows in [(X, np.array(labels)[y]), (pl.DataFrame(X), pl.Series(np.array(labels)[y]))]:
        model = fit(*rows)
        assert_array_equal(model.predict(X), np.array(labels)[plain.predict(X)])
        assert model.certificate_ == plain.certificate_


@variants
def test_awkward_samples(options):
    X, y = logistic_rows(60)
    for rows in [
        (X[:2], [0, 1]),
        (X, np.arange(60) == 59),
        (np.ones((60, 2)), y),
        (X * [1e-100, 1, 1e100, 60] + [0, 0, 0, 1.7e9], y),
        logistic_rows(10, 40),
    ]:
        certificate = fit(*rows, **options).certificate_
        assert certificate.empirical_risk <= certificate.bound <= 1


@variants
def test_state_and_pickle_round_trip(options):
    X, y = logistic_rows()
    X, y = pd.DataFrame(X, columns=list("abcd")), np.array(["no", "yes"])[y]
    model = fit(X, y, **options)
    copies = CertifiedClassifier._from_state(model._to_state()), pickle.loads(pickle.dumps(model))
    for copy in copies:
        assert copy.get_params() == model.get_params()
        assert copy.certificate_ == model.certificate_
        assert_array_equal(weights_of(copy).factor, weights_of(model).factor)
        assert np.mean(copy.predict(X) == model.predict(X)) > 0.85
    with pytest.raises(ValueError, match="pickle"):
        fit(X, y, features=StandardScaler(), **options)._to_state()


def test_the_recorded_seed_repeats_the_fit():
    X, y = logistic_rows()
    first = CertifiedClassifier(method="pac_bayes").fit(X, y)
    again = CertifiedClassifier(method="pac_bayes", random_state=first.certificate_.seed).fit(X, y)
    assert again.certificate_ == first.certificate_


@variants
@pytest.mark.parametrize("row", [0, 1, 2, 399])
def test_a_bad_value_is_located(options, row):
    X, y = logistic_rows()
    X[row, 2] = np.nan
    with pytest.raises(ValueError, match=f"X, row {row}, column 'c'"):
        fit(pd.DataFrame(X, columns=list("abcd")), y, **options)


def test_bad_input_is_named_and_leaves_the_model():
    X, y = logistic_rows()
    model = fit(X, y)
    before = model.certificate_
    words = np.array(["no", "yes"], dtype=object)[y]
    at_nine = np.arange(400) == 9
    for labels, message in [
        (X[:, 0], "CertifiedRegressor"),
        (0 * y, "one class"),
        (np.where(at_nine, np.nan, y), "y, row 9"),
        (np.where(at_nine, None, words), "y, row 9"),
        (pd.Series(words, dtype="string").mask(at_nine), "y, row 9"),
        (np.array([0, "a"], dtype=object)[y], "one type"),
        (np.column_stack([y, y]), "one label a row"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.fit(X, labels)
    with pytest.raises(ValueError, match="not independent"):
        model.fit(X, y, sample_weight=np.ones(400))
    assert model.certificate_ is before
    for options in [{"delta": 0}, {"method": "sequential"}, {"prior": "flat"}, {"features": []}]:
        with pytest.raises(ValueError, match=next(iter(options))):
            fit(X, y, **options)
    with pytest.raises(ValueError, match="certify_ensemble"):
        fit(X, np.arange(400) % 3, method="pac_bayes")
    with pytest.raises(ValueError, match="no prior"):
        fit(X, y, method="holdout", prior="data_free")
