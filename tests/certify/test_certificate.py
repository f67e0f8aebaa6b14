import json
import math
import pickle

import numpy as np
import pytest

import pacbayes as pb


def certificate(**changes):
    fields = {
        "formula": "holdout",
        "terms": {"risk": 0.08, "n": np.int64(500), "delta": 0.05, "method": "binomial"},
        "delta": 0.05,
        "loss": "tolerance",
        "tolerance": 7,
        "predictor": "fixed",
        "method": "holdout",
        "n_samples": 1000,
        "n_counted": 500,
        "empirical_risk": np.float64(0.08),
        "baseline": 0.4,
    }
    return pb.Certificate(**fields | changes)


def test_the_bound_comes_from_the_terms():
    assert certificate().bound == pb.bounds.holdout(0.08, 500, method="binomial")
    assert certificate(scale=2).bound == 2 * certificate().bound
    assert certificate(scale=20).bound == 1


def test_sentences_round_towards_the_weaker_claim():
    assert certificate().bound == pytest.approx(0.1028, abs=1e-4)
    assert str(certificate(tolerance=7.00001)) == (
        "With 95% confidence, at most 10.3% of this model's predictions on new data "
        "miss by more than 7.001."
    )
    squared = certificate(loss="squared_error", target_range=(0, 10), scale=100, baseline=None)
    assert math.sqrt(squared.bound) == pytest.approx(3.207, abs=1e-3)
    assert str(squared) == "With 95% confidence, this model's RMSE on new data is at most 3.21."
    assert "100%" not in str(certificate(delta=1e-30, terms={"risk": 0, "n": 500, "delta": 1e-30}))


def test_it_says_when_a_constant_is_as_good():
    assert certificate().beats_constant
    poor = certificate(baseline=0.09)
    assert poor.beats_constant is False
    assert str(poor).endswith("no better than a constant prediction (9.0%).")
    assert "true of any model" in str(certificate(scale=20))


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"tolerance": math.inf},
        {"formula": "seeger", "terms": {"risk": 0.1, "kl": math.inf, "n": 500, "delta": 0.01}},
        {"loss": "squared_error", "target_range": (0, 10), "assumptions": ["Dry weather."]},
    ],
)
def test_json_and_pickle_round_trips(changes):
    original = certificate(**changes)
    assert pb.Certificate.from_dict(json.loads(original.to_json())) == original
    assert pickle.loads(pickle.dumps(original)) == original


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"bound": 0.05}, "its terms give"),
        ({"delta": 0.01}, "delta"),
        ({"formula": "__class__"}, "formula"),
        ({"terms": {"colour": 1}}, "not a certificate"),
        ({"n_counted": 2000}, "cannot count"),
        ({"loss": "squared_error"}, "target_range"),
        ({"scale": -1}, "scale"),
    ],
)
def test_an_edited_certificate_is_refused(changes, message):
    with pytest.raises(ValueError, match=message):
        pb.Certificate.from_dict(certificate().to_dict() | changes)


def test_html_escapes_text():
    assert "<script>" not in certificate(assumptions=["<script>"], method="<script>")._repr_html_()


def test_plots_show_the_certificates():
    from matplotlib.figure import Figure

    small, large = certificate(), certificate(n_samples=5000, scale=0.9)
    ax = pb.plot.certificates([large, small], ax=Figure().subplots())
    assert list(ax.lines[0].get_xdata()) == [1000, 5000]
    assert list(ax.lines[0].get_ydata()) == [small.bound, large.bound]
    ax = pb.plot.certificate(small, ax=Figure().subplots())
    assert [bar.get_width() for bar in ax.patches] == [0.08, small.bound, 0.4]
    with pytest.raises(ValueError, match="share"):
        pb.plot.certificates([small, certificate(tolerance=1)])


def test_plots_take_models_and_never_round_a_bound_down():
    from matplotlib.figure import Figure

    X = np.random.default_rng(0).normal(size=(200, 2))
    monitor = pb.RiskMonitor(target_range=(-9, 9)).update(X, X[:, 0])
    model = pb.CertifiedRegressor(target_range=(-9, 9), random_state=0).fit(X, X[:, 0])
    ax = pb.plot.certificates([model, monitor], ax=Figure().subplots())
    bounds = [model.certificate_.bound, monitor.certificate.bound]
    assert ax.lines[0].get_ydata() == pytest.approx(np.sqrt(bounds))
    for scale in np.linspace(1, 1.1, 5):
        shown = certificate(scale=scale)
        label = pb.plot.certificate(shown, ax=Figure().subplots()).texts[1].get_text()
        assert shown.bound <= float(label.rstrip("%")) / 100 < shown.bound + 0.001
    with pytest.raises(TypeError, match="draws one"):
        pb.plot.certificates(model)
    with pytest.raises(TypeError, match="fitted model"):
        pb.plot.certificate(pb.CertifiedRegressor())
