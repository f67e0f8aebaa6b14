"""A short run of the validity study, and proof that the study can fail."""

import numpy as np
import pytest

import pacbayes as pb
from pacbayes._certify.learner import Seen
from pacbayes._certify.study import Study
from support.certificate_simulation import FITS, MONITORS, failures, settings, too_many

SEQUENTIAL = ("sequential", "squared", "fixed")
HOLDOUT = ("holdout", "tolerance", "fixed")


@pytest.mark.parametrize("configuration", FITS + MONITORS, ids=", ".join)
def test_certificates_are_seldom_false(configuration):
    failed = sum(failures(name, configuration, 3) for name in settings())
    assert not too_many(failed, 3 * len(settings()))


@pytest.mark.parametrize("configuration", [SEQUENTIAL, HOLDOUT, ("holdout", "search", "fixed")])
def test_the_study_notices_a_bound_that_is_too_tight(configuration):
    name = "two values" if configuration == SEQUENTIAL else "sorted rows"
    assert not too_many(failures(name, configuration, 100), 100)
    assert too_many(failures(name, configuration, 100, delta=0.8), 100)


@pytest.mark.parametrize("configuration", [("sequential", "tolerance", "gibbs"), HOLDOUT])
def test_the_study_notices_a_model_that_saw_counted_rows(configuration, monkeypatch):
    def every_row(study, _):
        return Seen(study._edges, study._parts, study._sample)

    assert not too_many(failures("noise, d > n", configuration, 30), 30)
    monkeypatch.setattr(Study, "_first", every_row)
    assert too_many(failures("noise, d > n", configuration, 30), 30)


def test_sorted_rows_break_a_monitor_but_not_a_fit():
    setting, rng = settings()["rare outliers"]._replace(sort=True, n=1000), np.random.default_rng(0)
    options = setting.options("tolerance") | {"predictor": "gibbs"}
    X, y = setting.draw(rng)
    monitor = pb.RiskMonitor(random_state=0, **options).update(X[:900], y[:900])
    assert setting.risk(monitor, monitor.certificate) > monitor.certificate.bound
    model = pb.CertifiedRegressor(random_state=0, **options).fit(X, y)
    assert setting.risk(model, model.certificate_) < model.certificate_.bound
