import numpy as np
import pytest

import pacbayes as pb
from pacbayes._base import archive
from support.certificate_simulation import FirstColumn

OPTIONS = [
    {"target_range": (-8, 8)},
    {"loss": "tolerance", "tolerance": 1.5, "predictor": "gibbs"},
]


def stream(n=3000):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 2))
    return X, X @ [1.0, 1.0] + rng.normal(size=n)


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("model", [None, FirstColumn()])
def test_batches_do_not_matter(options, model):
    X, y = stream()
    whole, pieces = pb.RiskMonitor(model, **options).update(X, y), pb.RiskMonitor(model, **options)
    for rows in np.split(np.arange(len(y)), [0, 1, 2, 10, 11, 700]):
        pieces.update(X[rows], y[rows])
    bounds = [item.bound for item in whole.history]
    assert [item.bound for item in pieces.history] == pytest.approx(bounds, rel=1e-9)
    assert bounds[-1] < min(bounds[:10])
    assert whole.certificate.anytime
    assert "random order" in str(whole)


def test_each_row_is_scored_before_it_is_learnt():
    X, y = stream(14)
    monitor = pb.RiskMonitor(target_range=(-8, 8)).update(X, y)
    models = [pb.BayesianRegressor().fit(X[:n], y[:n]) for n in (10, 12)]
    errors = np.r_[models[0].predict(X[10:12]), models[1].predict(X[12:])] - y[10:]
    assert monitor.certificate.n_counted == 4
    assert monitor.certificate.empirical_risk == pytest.approx(np.mean(errors**2))
    assert monitor.predict(X) == pytest.approx((models[0].predict(X) + models[1].predict(X)) / 2)


def test_a_watched_model_is_counted_from_the_first_row_and_clipped():
    X, y = stream()
    monitor = pb.RiskMonitor(FirstColumn(), target_range=(-8, 8)).update(X, y)
    terms, losses = monitor.certificate.terms, ((X[:, 0] - y) / 16) ** 2
    assert terms["log_product"] == pytest.approx(np.log1p(-terms["bet"] * losses).sum())
    assert terms["delta"] <= 0.05 / 2
    assert monitor.predict(np.array([[99.0, 0], [1, 0]])).tolist() == [8, 1]


def test_before_any_row():
    monitor = pb.RiskMonitor(target_range=(0, 4))
    assert (monitor.certificate.bound, monitor.predict([[1.0]]).tolist()) == (16, [2])


def test_a_failed_update_changes_nothing():
    X, y = stream()
    monitor = pb.RiskMonitor(target_range=(-8, 8)).update(X[:50], y[:50])
    before = monitor.history
    with pytest.raises(ValueError, match="y, row 0: the target 9"):
        monitor.update(X[:1], [9])
    with pytest.raises(ValueError, match="1 columns, but had 2"):
        monitor.update(X[:, :1], y)
    with pytest.raises(ValueError, match="weights"):
        monitor.update(X, y, sample_weight=y)
    X[2000, 1] = np.nan
    with pytest.raises(ValueError, match="X, row 2000, column 1"):
        monitor.update(X, y)
    assert monitor.history == before


def test_learning_a_fixed_predictor_of_misses_is_refused():
    with pytest.raises(ValueError, match="no proof"):
        pb.RiskMonitor(loss="tolerance", tolerance=1)


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("cut", [0, 5, 1000])
def test_a_saved_monitor_carries_on(options, cut, tmp_path):
    X, y = stream()
    monitor = pb.RiskMonitor(**options).update(X[:cut], y[:cut])
    archive.write(tmp_path / "monitor", "", monitor._to_state())
    loaded = archive.read(tmp_path / "monitor", lambda _, state: pb.RiskMonitor._from_state(state))
    assert loaded.update(X[cut:], y[cut:]).history == monitor.update(X[cut:], y[cut:]).history
