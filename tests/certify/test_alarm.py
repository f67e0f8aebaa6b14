import pickle

import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn.linear_model import LogisticRegression

import pacbayes as pb
from support.certificate_simulation import FirstColumn


def slow_alarm(losses, level, delta):
    """Every starting row and every stake, multiplied out."""
    stakes = 0.9 * (level / 16) ** (np.arange(12) / 11)
    later = np.log(100) / np.log(100 + np.arange(len(losses) + 1))
    factors = 1 + np.outer(losses / level - 1, stakes)
    for row in range(1, len(losses) + 1):
        products = np.cumprod(factors[:row][::-1], axis=0)[::-1].mean(axis=1)
        if -np.diff(later)[:row] @ products + later[row] >= 1 / delta:
            return row
    return None


@pytest.mark.parametrize("seed", range(4))
def test_the_alarm_against_its_definition(seed):
    losses = np.random.default_rng(seed).random(500) ** np.repeat([12, 4], [200, 300])
    assert pb.bounds.alarm(losses, 0.1) == slow_alarm(losses, 0.1, 0.05) > 200
    assert pb.bounds.alarm(losses, 0.3) is None


def drifting(n=3000, change=2000):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 2))
    return X, X[:, 0] + rng.uniform(-1, 1, n) * np.where(np.arange(n) < change, 1, 3)


def classes(n=3000, change=2000):
    X, y = drifting(n, change)
    y = np.array(["low", "mid", "top"])[np.digitize(y, [-1, 1])]
    return LogisticRegression().fit(X[:500], y[:500]), X[500:], y[500:]


def in_pieces(monitor, X, y, carry):
    for rows in np.split(np.arange(len(y)), [0, 1, 7, 1490, 1510, 2010, 2011, 2400]):
        monitor = carry(monitor.update(X[rows], y[rows]))
    return monitor


def test_a_learning_monitor_rings_and_saves(tmp_path):
    def saved(monitor):
        pb.save(monitor, tmp_path / "monitor")
        return pb.load(tmp_path / "monitor")

    (X, y), options = drifting(), {"target_range": (-8, 8), "alarm_above": 0.6}
    whole = pb.RiskMonitor(**options).update(X, y)
    assert 2000 < whole.alarm < 2100
    assert in_pieces(pb.RiskMonitor(**options), X, y, saved).alarm == whole.alarm
    assert (
        pb.RiskMonitor(**options).update(X[: whole.alarm - 1], y[: whole.alarm - 1]).alarm is None
    )
    assert f"rang at row {whole.alarm:,}" in str(whole)


def test_a_watched_regressor_rings_as_the_formula_does():
    X, y = drifting()
    monitor = pb.RiskMonitor(FirstColumn(), loss="tolerance", tolerance=0.95, alarm_above=0.1)
    assert monitor.alarm is None
    assert monitor.update(X, y).alarm == pb.bounds.alarm(np.abs(X[:, 0] - y) > 0.95, 0.1) > 2000


@pytest.mark.parametrize(
    ("loss", "positive", "level"),
    [("zero_one", None, 0.3), ("brier", None, 0.4), ("brier", "mid", 0.2), ("recall", "mid", 0.2)],
)
def test_a_classifier_is_watched(loss, positive, level):
    model, X, y = classes()
    options = {"loss": loss, "positive": positive, "alarm_above": level}
    whole = pb.RiskMonitor(model, **options).update(X, y)
    once = pb.certify(y, whole.predict(X), loss, positive=positive)
    assert whole.certificate.empirical_risk == pytest.approx(once.empirical_risk)
    assert whole.certificate.n_counted == once.n_counted
    assert whole.certificate.baseline == pytest.approx(once.baseline)
    assert once.bound < whole.certificate.bound < 1.2 * once.bound
    pieces = in_pieces(
        pb.RiskMonitor(model, **options), X, y, lambda m: pickle.loads(pickle.dumps(m))
    )
    assert 1500 < pieces.alarm == whole.alarm
    assert pieces.certificate.bound == pytest.approx(whole.certificate.bound)
    for end, alarm in ((whole.alarm - 1, None), (whole.alarm, whole.alarm)):
        assert pb.RiskMonitor(model, **options).update(X[:end], y[:end]).alarm == alarm


def test_a_failed_update_leaves_no_label_behind():
    model, X, y = classes()
    monitor = pb.RiskMonitor(model, loss="zero_one").update(X[:50], y[:50])
    before = pickle.dumps(monitor)
    with pytest.raises(ValueError, match="y_true has 1 rows"):
        monitor.update(X[:2], ["other"])
    assert pickle.dumps(monitor) == before


@pytest.mark.parametrize(
    ("message", "options"),
    [
        ("watch a classifier", {}),
        ("alarm_above", {"loss": "zero_one", "alarm_above": 7.5}),
        ("alarm_above", {"loss": "zero_one", "alarm_above": 0}),
        ("not among the model's", {"loss": "recall", "positive": "Top"}),
        ("needs a fitted classifier", {"loss": "zero_one", "model": None}),
        ("predict_proba", {"loss": "brier", "model": FirstColumn()}),
    ],
)
def test_bad_settings_are_named(message, options):
    with pytest.raises(ValueError, match=message):
        pb.RiskMonitor(**{"model": classes()[0]} | options)


def test_the_plot_shows_where():
    model, X, y = classes()
    monitor = pb.RiskMonitor(model, loss="zero_one", alarm_above=0.3).update(X, y)
    ax = pb.plot.certificates(monitor, ax=Figure().add_subplot())
    lines = {line.get_label(): line for line in ax.lines}
    assert lines[f"Alarm at row {monitor.alarm:,}"].get_xdata()[0] == monitor.alarm
    assert lines["Alarm level"].get_ydata()[0] == 0.3
    means, edges, _ = ax.patches[-1].get_data()
    last = slice(int(edges[-2]), None)
    assert means[-1] == pytest.approx(np.mean(model.predict(X[last]) != y[last]))
