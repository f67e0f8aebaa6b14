"""A new loss or learner is one class, and the engine shows a learner no row that scores it."""

import numpy as np
import pytest

import pacbayes as pb
from pacbayes._certify import engine, losses
from pacbayes._certify.learner import Learner
from pacbayes._certify.predictor import AnyModels
from pacbayes._design.inputs import as_source

RNG = np.random.default_rng(0)
X = RNG.uniform(-1, 1, size=(2000, 1))
Y = np.sign(X[:, 0]) + RNG.uniform(-1, 1, 2000)


class FourthPower(losses.Loss):
    name = "fourth_power"
    convex = numeric = True

    def values(self, predictions, y):
        return ((predictions - y) / self.width) ** 4


class Memory(Learner):
    """Exact on the rows that it has seen, and as wrong as can be on any other."""

    def fit(self, seen, loss):
        known = dict(zip(seen.rows.X.to_numpy()[:, 0], seen.rows.y, strict=True))
        return AnyModels((lambda X: [known.get(x, 100.0) for x in X.to_numpy()[:, 0]],), loss.clip)


def test_a_registered_loss_is_certified_saved_and_printed(monkeypatch, tmp_path):
    monkeypatch.setitem(losses.LOSSES, FourthPower.name, FourthPower)
    model = pb.CertifiedRegressor(loss="fourth_power", target_range=(-2, 2), random_state=0)
    certificate = model.fit(X, Y).certificate_
    risk = np.mean(((model.predict(X) - Y) / 4) ** 4)
    assert risk < certificate.bound < 5 * risk
    pb.save(model, tmp_path / "model")
    assert str(pb.load(tmp_path / "model").certificate_) == str(certificate)


@pytest.mark.parametrize(
    ("name", "predictor"), [("holdout", "fixed"), ("sequential", "gibbs")], ids=str
)
def test_a_learner_is_scored_only_on_rows_that_it_has_not_seen(name, predictor):
    method = engine.Method(name=name, predictor=predictor, prior="learnt", delta=0.05, seed=0)
    outcome, _ = engine.certify(as_source(X, Y), [None], Memory(), losses.Miss(None, 1.0), method)
    assert outcome.certificate.n_counted > 500
    assert outcome.certificate.empirical_risk == 1


def test_pac_bayes_needs_a_learner_with_a_posterior():
    method = engine.Method(name="pac_bayes", predictor="gibbs", prior="learnt", delta=0.05, seed=0)
    with pytest.raises(ValueError, match="with a posterior"):
        engine.certify(as_source(X, Y), [None], Memory(), losses.Miss(None, 1.0), method)


def test_no_certificate_is_given_at_no_confidence():
    with pytest.raises(ValueError, match="delta must be"):
        pb.certify_finite_class(np.zeros((10, 2)), delta=1)
