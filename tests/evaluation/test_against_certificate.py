"""The loss on new rows beside a certificate's bound, and the test of the gap."""

import numpy as np
import pytest
from scipy import stats

import pacbayes as pb
from pacbayes._diagnostics.answers import Numbers
from pacbayes._evaluation.certificate import Comparison
from support.commands import houses, run, run_json, sales, written

OLD, NEW = houses(600), houses(500, seed=1)
X = ["size", "region", "age"]


def certified(**options):
    return pb.CertifiedRegressor(random_state=0, **options).fit(OLD[X], OLD.price)


@pytest.mark.parametrize(
    ("options", "loss"),
    [
        ({"target_range": (100, 520)}, lambda y, p, _: (y - p) ** 2),
        ({"target_range": (100, 520), "loss": "absolute_error"}, lambda y, p, _: abs(y - p)),
        ({"loss": "tolerance", "tolerance": 15}, lambda y, p, _: abs(y - p) > 15),
        ({"loss": "relative", "tolerance": 0.05}, lambda y, p, _: abs(y - p) > 0.05 * y),
        ({"loss": "interval", "miss_rate": 0.2}, lambda y, _, ends: ~y.between(*ends)),
    ],
)
def test_the_loss_is_the_certificates_own(options, loss):
    model = certified(**options)
    losses = loss(NEW.price, model.predict(NEW), model.predict_interval(NEW))
    found = pb.evaluate(model, NEW, "price", by="region")
    compared = found.certificate
    assert compared["observed"] == pytest.approx(losses.mean())
    assert compared["at_least"] < compared["observed"]
    assert (compared["bound"], compared["more_than_chance"]) == (model.certificate_.bound, False)
    east = losses[NEW.region == "east"].mean()
    assert found.segments["east"]["certified_loss"] == pytest.approx(east)
    assert ("is within" in str(found).splitlines()[0]) == (losses.mean() <= compared["bound"])
    assert "rows are new" in str(found)
    assert ("certificate does not cover" in str(found)) == (options.get("loss") != "interval")

    drifted = pb.evaluate(model, NEW, (NEW.price + 90).clip(100, 520))
    assert drifted.certificate["more_than_chance"]
    assert "by more than chance" in str(drifted).splitlines()[0]


def test_a_gibbs_predictor_is_scored_by_its_draws():
    first, second = (certified(target_range=(100, 520), predictor="gibbs") for _ in range(2))
    found = pb.evaluate(first, NEW, "price")
    expected = np.mean((second.predict(NEW) - NEW.price) ** 2)
    assert found.certificate["observed"] == pytest.approx(expected) == found.rmse**2


def test_a_classifiers_test_is_the_exact_binomial_one():
    model = pb.CertifiedClassifier(random_state=0).fit(sales(600)[X], sales(600).dear)
    new = sales(500, 1)
    wrong = int((model.predict(new) != new.dear).sum())
    compared = pb.evaluate(model, new, "dear").certificate
    assert compared["observed"] == pytest.approx(wrong / 500)
    assert compared["at_least"] == pytest.approx(stats.beta.ppf(0.05, wrong, 501 - wrong))


def test_what_cannot_be_tested_is_said():
    model = certified(target_range=(100, 520))
    found = pb.evaluate(model, NEW, NEW.price.mask(NEW.index < 2, 9000))
    assert found.certificate["rows_outside_range"] == 2
    assert "outside the certificate's range in 2 rows" in str(found)
    found = pb.evaluate(model, NEW, "price", sample_weight=np.full(500, 2))
    assert found.certificate is None
    assert "not tested" in found.notes[-1]


def test_groups_count_once_and_come_from_the_certificates_column(tmp_path):
    old = written(OLD.assign(street=np.arange(600) // 3), tmp_path / "old.csv")
    model, new = tmp_path / "a.model", NEW.assign(street=np.arange(500) ** 2 // 2000)
    run("certify", old, "-t", "price", "--tolerance", 15, "--groups", "street", "-o", model)
    means = (abs(pb.load(model).predict(new) - new.price) > 15).groupby(new.street).mean()
    found = run_json("evaluate", model, written(new, tmp_path / "new.csv"))["certificate"]
    assert (found["unit"], found["n_counted"]) == ("group", len(means))
    assert found["observed"] == pytest.approx(means.mean())
    assert pb.evaluate(pb.load(model), NEW, groups=new.street).certificate == found

    bare = written(NEW, tmp_path / "new.csv")
    assert run_json("evaluate", model, bare)["certificate"]["more_than_chance"] is None
    assert "give --groups" in " ".join(run("evaluate", model, bare).out.split())


def alarms(certificate, draw_errors, groups=None, trials=400):
    """The share of samples whose loss is above the bound, and of those found to be so."""
    rng, found = np.random.default_rng(0), []
    for _ in range(trials):
        comparison, errors = Comparison(certificate), draw_errors(rng)
        comparison.add(Numbers.plain(300 + errors, np.full(len(errors), 300.0)), None, groups)
        values = comparison.values()
        found.append((values["observed"] > values["bound"], values["more_than_chance"]))
    return np.mean(found, axis=0)


@pytest.mark.parametrize(
    "options", [{"loss": "tolerance", "tolerance": 15}, {"target_range": (100, 520)}]
)
def test_a_risk_at_the_bound_seldom_raises_the_alarm_and_a_higher_one_does(options):
    certificate = certified(**options).certificate_
    # Rare, large errors: the hardest case for a test of a mean.
    rate = certificate.bound / (1 if certificate.tolerance else 150**2)

    def errors(units, copies=1, factor=1):
        return lambda rng: np.repeat(150.0 * (rng.random(units) < factor * rate), copies)

    above, found = alarms(certificate, errors(300))
    assert found <= 0.07 < 0.35 < above
    assert alarms(certificate, errors(300, factor=2.5), trials=50)[1] > 0.8

    groups = np.repeat(np.arange(60), 20)
    assert alarms(certificate, errors(60, 20), groups)[1] <= 0.07
    assert (
        alarms(certificate, errors(60, 20), trials=100)[1] > 0.2
    )  # as if the rows were independent


def test_a_frames_classes_are_read_as_those_of_the_fit_were(tmp_path):
    old, new = (
        rows.assign(dear=np.where(rows.price > 300, "so dear", "no")) for rows in (OLD, NEW)
    )
    model = pb.CertifiedClassifier(random_state=0).fit(pb.read_table(old[[*X, "dear"]], "dear"))
    clean = pb.evaluate(model, new[200:])
    messy = new.assign(dear=(new.dear + " ").mask(new.index < 200, ""))
    for rows in (messy, written(messy, tmp_path / "new.csv")):
        found = pb.evaluate(model, rows)
        assert (found.certificate, found.rows_dropped) == (clean.certificate, 200)
        assert found.classes == clean.classes


def test_a_bound_for_rows_says_what_a_test_on_groups_assumes():
    model = certified(loss="tolerance", tolerance=15)
    missed = abs(model.predict(NEW) - NEW.price) > 15
    found = pb.evaluate(model, NEW, "price", groups=np.where(missed, NEW.index, -1))
    assert found.certificate["more_than_chance"]
    assert not pb.evaluate(model, NEW, "price").certificate["more_than_chance"]
    text = " ".join(str(found).split())
    assert "The bound does not hold" not in text
    assert "only if a group's size has no bearing on its loss" in text
    assert "no bearing" not in str(pb.evaluate(model, NEW, "price"))
