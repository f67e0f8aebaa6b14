"""certify_ensemble: out-of-bag rows, and the ways in which they can leak."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn import ensemble as sk
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from pacbayes import certify_ensemble, certify_finite_class

NAMES = np.array(["high", "low", "middle"])
SMALL = {"n_estimators": 6, "random_state": 0}


def data(n=400, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 4))
    values = np.tanh(X[:, 0] + 0.2 * rng.normal(size=n))
    return X, values, NAMES[np.array([1, 2, 0])[np.digitize(values, [-0.4, 0.4])]]


X, VALUES, LABELS = data()


def voters_predictions(model, rows):
    features = getattr(model, "estimators_features_", [slice(None)] * len(model))
    raw = np.array([v.predict(rows[:, f]) for v, f in zip(model, features, strict=True)]).T
    return model.classes_[raw.astype(int)] if is_classifier(model) else raw


@pytest.mark.parametrize(
    "model",
    [
        sk.RandomForestClassifier(**SMALL),
        sk.RandomForestClassifier(max_samples=0.3, ccp_alpha=0.01, **SMALL),
        sk.ExtraTreesClassifier(bootstrap=True, **SMALL),
        sk.BaggingClassifier(max_features=3, bootstrap=False, max_samples=0.5, **SMALL),
        sk.BaggingClassifier(make_pipeline(StandardScaler(), SVC()), **SMALL),
        sk.RandomForestRegressor(**SMALL),
        sk.RandomForestRegressor(criterion="absolute_error", max_depth=2, **SMALL),
        sk.ExtraTreesRegressor(bootstrap=True, monotonic_cst=[1, 0, 0, 0], **SMALL),
        sk.BaggingRegressor(make_pipeline(Ridge()), bootstrap_features=True, **SMALL),
    ],
    ids=lambda model: type(model).__name__,
)
def test_it_is_the_finite_class_of_the_voters_on_their_unseen_rows(model):
    y, options = (LABELS, {}) if is_classifier(model) else (VALUES, {"target_range": (-1, 1)})
    model = clone(model).fit(X, y)
    unseen = np.array([~np.isin(np.arange(400), bag) for bag in model.estimators_samples_]).T
    new = data(50, seed=1)[0]
    predictions, new_predictions = voters_predictions(model, X), voters_predictions(model, new)
    for method in "erm", "gibbs", "tandem":
        options |= {"method": method, "random_state": 0}
        found = certify_ensemble(model, X, y, **options)
        expected = certify_finite_class(predictions=predictions, y=y, counted=unseen, **options)
        assert found.certificate == expected.certificate
        assert_array_equal(found.predict(new), expected.predict(new_predictions))
    with pytest.raises(ValueError, match="in the same order"):
        certify_ensemble(model, X[::-1], y[::-1], **options)


@pytest.mark.parametrize("kind", [sk.RandomForestClassifier, sk.ExtraTreesClassifier])
@pytest.mark.parametrize("form", ["frame", "sparse", "missing"])
def test_what_forests_accept_is_accepted(kind, form):
    rows = {
        "frame": pd.DataFrame(X, columns=list("abcd")),
        "sparse": sparse.csc_array(X * (abs(X) > 0.3)),
        "missing": np.where(abs(X) < 0.1, np.nan, X),
    }[form]
    y = pd.Series(LABELS, dtype="category")
    result = certify_ensemble(kind(bootstrap=True, **SMALL).fit(rows, y), rows, y)
    assert np.mean(result.predict(rows) == LABELS) > 0.9


def test_the_result_outlives_a_refit_and_a_pickle():
    forest = sk.RandomForestClassifier(**SMALL).fit(X, LABELS)
    result = certify_ensemble(forest, X, LABELS)
    before = result.predict(X)
    forest.fit(X[:, :2], VALUES > 0)
    assert_array_equal(pickle.loads(pickle.dumps(result)).predict(X), before)
    with pytest.raises(ValueError, match="pickle"):
        result._to_state()


def test_random_labels_are_not_certified_though_the_trees_fit_them():
    rng = np.random.default_rng(0)
    for seed in range(5):
        y = rng.integers(2, size=400)
        forest = sk.RandomForestClassifier(10, random_state=seed).fit(X, y)
        assert certify_ensemble(forest, X, y, method="gibbs").certificate.bound > 0.5
        leaky = certify_finite_class(predictions=voters_predictions(forest, X), y=y, method="gibbs")
        assert leaky.certificate.bound < 0.5


def test_the_bound_is_above_the_test_error_and_below_the_baseline():
    (rows, values, _), (new, new_values, _) = data(3000), data(5000, seed=1)
    forest = sk.RandomForestRegressor(10, max_samples=0.4, random_state=0).fit(rows, values)
    result = certify_ensemble(forest, rows, values, target_range=(-1, 1), weights="uniform")
    assert_allclose(result.predict(new), forest.predict(new), atol=1e-12)
    assert (
        np.mean((result.predict(new) - new_values) ** 2)
        < result.certificate.bound
        < values.var() / 4
    )


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (sk.RandomForestClassifier(class_weight="balanced", **SMALL), "class_weight"),
        (sk.RandomForestClassifier(class_weight="balanced_subsample", **SMALL), "class_weight"),
        (sk.BaggingClassifier(DecisionTreeClassifier(class_weight="balanced")), "class_weight"),
        (sk.BaggingClassifier(LogisticRegression(), **SMALL), "make_pipeline"),
        (sk.ExtraTreesClassifier(**SMALL), "bootstrap=True"),
        (sk.AdaBoostClassifier(**SMALL), "Boosting"),
        (make_pipeline(StandardScaler(), sk.RandomForestClassifier(**SMALL)), "got Pipeline"),
        (type("Own", (sk.RandomForestClassifier,), {})(**SMALL), "in its own way"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_ensembles_that_can_leak_are_refused(model, message):
    with pytest.raises((ValueError, TypeError), match=message):
        certify_ensemble(model.fit(X, LABELS), X, LABELS)


@pytest.mark.parametrize("kind", [sk.RandomForestClassifier, sk.BaggingClassifier])
def test_sample_weights_are_refused(kind):
    model = kind(**SMALL).fit(X, LABELS, sample_weight=1 + VALUES)
    with pytest.raises(ValueError, match="weight"):
        certify_ensemble(model, X, LABELS)


@pytest.mark.parametrize("kind", [sk.RandomForestClassifier, sk.BaggingClassifier])
def test_a_warm_start_on_other_rows_is_refused(kind):
    model = kind(warm_start=True, **SMALL).fit(X[::-1], LABELS[::-1])
    with pytest.raises(ValueError, match=r"does not match|warm_start"):
        certify_ensemble(model.set_params(n_estimators=8).fit(X, LABELS), X, LABELS)


def test_wrong_arguments():
    forest = sk.RandomForestClassifier(**SMALL)
    with pytest.raises(NotFittedError):
        certify_ensemble(forest, X, LABELS)
    forest.fit(X, LABELS)
    for arguments, message in [
        ((X[:50], LABELS[:50]), "it had 400; X has 50"),
        ((X, LABELS[::-1]), "does not match its bag"),
        ((X, np.where(np.arange(400) == 7, "other", LABELS)), "row 7: .* no class 'other'"),
        ((X[:, :3], LABELS), "expecting 4 features"),
    ]:
        with pytest.raises(ValueError, match=message):
            certify_ensemble(forest, *arguments)
    with pytest.raises(ValueError, match="is for regressors"):
        certify_ensemble(forest, X, LABELS, target_range=(0, 1))
    with pytest.raises(ValueError, match="needs target_range"):
        certify_ensemble(sk.RandomForestRegressor(**SMALL).fit(X, VALUES), X, VALUES)


def test_a_pipeline_that_is_routed_the_bags_weights_is_refused():
    X = np.random.default_rng(0).normal(size=(60, 2))
    with config_context(enable_metadata_routing=True):
        voter = make_pipeline(Ridge().set_fit_request(sample_weight=True))
        ensemble = sk.BaggingRegressor(voter, **SMALL).fit(X, X[:, 0])
    for routing in (True, False):
        with (
            config_context(enable_metadata_routing=routing),
            pytest.raises(ValueError, match="weight zero"),
        ):
            certify_ensemble(ensemble, X, X[:, 0], target_range=(-9, 9))
