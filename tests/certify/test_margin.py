import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC, LinearSVC

import pacbayes as pb
from pacbayes._certify import margin
from pacbayes._core import margin as core
from support.classifiers import Batches, logistic_rows, reference_values


def slow_bounds(model, X, y, scales, constant):
    design = np.column_stack([X, np.full(len(X), constant)])
    weights = np.append(model.coef_, model.intercept_ / constant)
    cosines = design @ weights / np.linalg.norm(design, axis=1) / np.linalg.norm(weights)
    risks = special.ndtr(np.outer(scales, (1 - 2 * y) * cosines)).mean(axis=1)
    return pb.bounds.seeger(risks, np.square(scales) / 2, len(y), 0.05)


def test_reference_values(shared, instruction_set):
    for inputs, value in reference_values(shared, "margin_bound"):
        margins, scale = inputs["margins"], inputs["mu"]
        risk = core.margin_errors(margins, scale) / len(margins)
        n = len(margins) * inputs["repeat"]
        bound = pb.bounds.seeger(risk, core.margin_divergence(scale), n, inputs["delta"])
        assert bound == pytest.approx(value, rel=1e-11, abs=0)


@pytest.mark.parametrize("constant", [1, 0.2])
@pytest.mark.parametrize(
    "model", [LinearSVC(), LogisticRegression(), SVC(kernel="linear"), LinearDiscriminantAnalysis()]
)
def test_bound_is_the_least_over_the_scale(model, constant, instruction_set):
    X, y = logistic_rows(501)
    model.fit(X, y)
    gibbs = pb.certify_margin(model, X, y, predictor="gibbs", intercept_scaling=constant)
    scale = np.sqrt(2 * gibbs.terms["kl"])
    assert gibbs.bound == pytest.approx(slow_bounds(model, X, y, [scale], constant)[0], rel=1e-12)
    assert gibbs.bound < slow_bounds(model, X, y, np.geomspace(0.1, 99, 200), constant).min() + 1e-9
    fixed = pb.certify_margin(model, X, y, intercept_scaling=constant)
    assert fixed.bound == 2 * gibbs.bound
    assert fixed.empirical_risk == pytest.approx(1 - model.score(X, y))


def test_zero_rows_and_zero_weights_are_coin_flips():
    X, y = logistic_rows()
    model = LinearSVC(fit_intercept=False).fit(X, y)
    assert pb.certify_margin(model, 0 * X, y, intercept_scaling=0).terms["risk"] == 0.5
    model.coef_ *= 0
    certificate = pb.certify_margin(model, X, y)
    assert (certificate.bound, certificate.empirical_risk) == (1, y.mean())


def test_frames_text_labels_sparse_weights_and_batches(monkeypatch):
    X, y = logistic_rows(3000)
    model = LogisticRegression().fit(X, y)
    expected = pb.certify_margin(model, X, y).bound
    frame, words = pd.DataFrame(X, columns=list("abcd")), np.array(["ham", "spam"])[y]
    named = LogisticRegression().fit(frame, words).sparsify()
    assert pb.certify_margin(named, frame, words).bound == pytest.approx(expected)
    with pytest.raises(ValueError, match="same names"):
        pb.certify_margin(named, frame[list("bacd")], words)
    monkeypatch.setattr(margin, "_ROWS_THAT_CHOOSE", 1000)
    assert expected <= pb.certify_margin(model, Batches(X, y, 700)).bound < 1.01 * expected


def test_what_the_bound_does_not_cover_is_refused():
    X, y = logistic_rows()
    model = LinearSVC().fit(X, y)
    holed = X.copy()
    holed[17, 2] = np.inf
    curved = pb.CertifiedClassifier(features=FunctionTransformer(np.negative), random_state=0)
    for arguments, message in [
        ((make_pipeline(StandardScaler(), LinearSVC()).fit(X, y), X, y), "pipeline"),
        ((SVC().fit(X, y), X, y), "fitted linear classifier"),
        ((LinearSVC(), X, y), "fitted linear classifier"),
        ((LinearSVC().fit(X, np.arange(400) % 3), X, y), "certify_ensemble"),
        ((curved.fit(X, y), X, y), "not the sign"),
        ((model, X[:, :2], y), "2 columns"),
        ((model, X, y - 1), "label -1"),
        ((model, holed, y), "row 17, column 2"),
        ((model, X * 1e200, y), "too large or too small"),
        ((model, Batches(X, y, 100, learnt_columns=(3,))), "text columns"),
    ]:
        with pytest.raises(ValueError, match=message):
            pb.certify_margin(*arguments)
    for name, value in [("delta", 1), ("predictor", "vote"), ("intercept_scaling", 0)]:
        with pytest.raises(ValueError, match=name):
            pb.certify_margin(model, X, y, **{name: value})
