"""Each warning fires, its advice works as it is written, and sound models are left in peace."""

import shlex

import numpy as np
import pandas as pd
import pytest
from sklearn.svm import LinearSVC

import pacbayes
import pacbayes as pb
from support.commands import run, run_json, written


def warnings_of(model):
    return {
        each["kind"]: each for each in model._description(model._context()).values()["warnings"]
    }


def followed(warning, **names):
    return eval(warning["code"], {"pacbayes": pacbayes, **names})


def table(seed, n=600):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"y": rng.uniform(0, 3, n), "odd `name'": rng.normal(size=n), "same": 1})
    return frame.assign(town=rng.choice(["a", "b"], n)), frame.y.to_numpy(), rng


def faulty(fault, seed):
    frame, x, rng = table(seed)
    noise = rng.normal(size=len(x))
    return frame, {
        "prices": np.exp(x + noise / 5),
        "with zeros": np.floor(np.exp(x + noise / 5) - 1).clip(0),
        "funnel": 5 * x - 8 + x * noise,
        "bend": 3 * x + frame.iloc[:, 1] ** 2 + noise - 5,
    }[fault]


@pytest.mark.parametrize(
    ("fault", "kinds", "words"),
    [
        ("prices", {"negative", "spread", "curve"}, "log(target) ~ s(.)"),
        ("with zeros", {"negative", "spread", "curve"}, "log1p(target)"),
        ("bend", {"curve"}, "AdditiveRegressor()"),
    ],
)
def test_the_advice_for_numbers_works_and_helps(fault, kinds, words, tmp_path):
    (X, y), (new, y_new) = faulty(fault, 0), faulty(fault, 1)
    model = pb.BayesianRegressor().fit(X, y)
    before, found = pb.evaluate(model, new, y_new), warnings_of(model)
    assert set(found) == {each["kind"] for each in before.warnings} == kinds
    assert words in found["curve"]["code"]
    after = pb.evaluate(followed(found["curve"]).fit(X, y), new, y_new)
    assert after.rmse < 0.8 * before.rmse
    assert after.warnings == []

    data = written(X.assign(**{"the price": y}), tmp_path / "a.csv")
    outcome = run("fit", data, "-t", "the price")
    assert "warning: the model does not fit" in outcome.err
    code = next(line for line in outcome.out.splitlines() if line.startswith("    --"))
    again = run("fit", data, *["-t", "the price"] * (fault == "bend"), *shlex.split(code))
    assert "Warning" not in again.out + again.err


def test_the_formula_of_a_log_target_is_the_automatic_model_of_the_logs():
    X, y = faulty("prices", 0)
    model, of_logs = (
        pb.AdditiveRegressor("log(p) ~ s(.)").fit(X.assign(p=y)),
        pb.AdditiveRegressor(),
    )
    np.testing.assert_allclose(np.log(model.predict(X)), of_logs.fit(X, np.log(y)).predict(X))
    certified = pb.CertifiedRegressor(estimator=model, loss="relative", tolerance=0.5).fit(X, y)
    assert certified.certificate_.bound < 0.15
    with pytest.raises(ValueError, match="stands alone"):
        pb.AdditiveRegressor("log(p) ~ s(.) + y").fit(X, y)

    listed = pb.AdditiveRegressor("log(p) ~ town + y").fit(X, y * np.exp((X.y - 1.5) ** 2))
    assert warnings_of(listed)["curve"]["code"] == 'pacbayes.AdditiveRegressor("log(p) ~ s(.)")'


def test_a_funnel_about_a_signed_target_calls_for_certified_intervals():
    (X, y), (new, y_new) = faulty("funnel", 0), faulty("funnel", 1)
    found = warnings_of(pb.BayesianRegressor().fit(X, y))
    assert list(found) == ["spread"]
    model = followed(found["spread"]).set_params(random_state=0).fit(X, y)
    assert pb.evaluate(model, new, y_new).warnings == []


def test_counts_that_vary_too_much_and_a_target_of_two_values():
    X, x, rng = table(0)
    y = rng.poisson(np.exp(1 + x) * rng.gamma(3, 1 / 3, len(x)))
    model = pb.AdditiveRegressor("n ~ y", family="poisson").fit(X, y)
    assert warnings_of(followed(warnings_of(model)["spread"], model=model).fit(X, y)) == {}

    y = x + rng.logistic(size=len(x)) / 5 > 2
    advice = warnings_of(pb.BayesianRegressor().fit(X, y))["negative"]
    assert warnings_of(followed(advice).fit(X, y)) == {}


def test_a_rare_class_that_is_missed(tmp_path, monkeypatch):
    def rows(seed):
        frame, x, rng = table(seed, 2000)
        return frame, np.where(x + rng.logistic(size=2000) > 4.5, "a 'rare' one", "usual")

    (X, y), (new, y_new) = rows(0), rows(1)
    model = pb.BayesianLogisticClassifier().fit(X, y)
    assert list(warnings_of(model)) == ["rare_class"]
    found = followed(warnings_of(model)["rare_class"], model=model, X=new, y=y_new)
    assert found.certificate.at_least >= 0.8
    numbers = X[["y"]].to_numpy()
    assert "a model that has those" in str(pb.evaluate(LinearSVC().fit(numbers, y), numbers, y))

    monkeypatch.chdir(tmp_path)
    written(new.assign(kind=y_new), "NEW")
    fit = run_json("fit", written(X.assign(kind=y), "a.csv"), "-t", "kind", "-o", "MODEL")
    first, second = (shlex.split(part)[1:] for part in fit["warnings"][0]["code"].split(" | "))
    (tmp_path / "piped").write_text(run(*first).out)
    assert run_json(second[0], "piped", *second[2:])["threshold"] == pytest.approx(found.threshold)


def test_a_bend_in_the_log_odds():
    X, x, rng = table(0, 1500)
    y = 3 * (x - 1.5) ** 2 - 2 + rng.logistic(size=len(x)) > 0
    found = warnings_of(pb.BayesianLogisticClassifier().fit(X, y))
    assert "along 'y'" in found["curve"]["problem"]
    assert followed(found["curve"]).fit(X, y).score(X, y) > 0.75


def sound_numbers(rng, n):
    """With columns and noise of several shapes, and a target that may come near zero."""
    X = np.column_stack([rng.normal(size=n), rng.lognormal(size=n), rng.integers(0, 4, n)])
    noise = rng.choice([rng.normal(size=n), rng.standard_t(3, n), rng.exponential(size=n) - 1])
    return (
        pb.BayesianRegressor(),
        X,
        rng.uniform(0, 6) + X @ rng.normal(size=3) * rng.random() + noise,
    )


def sound_counts(rng, n):
    X = rng.normal(size=(n, 2))
    y = rng.poisson(np.exp(rng.uniform(-2, 2) + X[:, 0]))
    return pb.AdditiveRegressor("y ~ x0 + x1", family="poisson"), X, y


def sound_classes(rng, n):
    """Balanced, or with a rare class that stands out."""
    X, (slope, level) = rng.normal(size=(n, 3)), rng.choice([(1, 0), (3, 0), (8, -10)])
    X[0, 0] = 2
    return pb.BayesianLogisticClassifier(), X, slope * X[:, 0] + level + rng.logistic(size=n) > 0


def false_alarms(draw, n, trials):
    rng, count = np.random.default_rng(n), 0
    for _ in range(trials):
        model, X, y = draw(rng, 2 * n)
        model.fit(X[:n], y[:n])
        count += bool(model._checks.digest.findings) + bool(
            pb.evaluate(model, X[n:], y[n:]).warnings
        )
    return count


@pytest.mark.filterwarnings("ignore:.*separat")
@pytest.mark.parametrize(
    ("draw", "n", "trials"),
    [
        *[(sound_numbers, 40, 100), (sound_numbers, 300, 50), (sound_numbers, 20_000, 3)],
        *[(sound_counts, 100, 10), (sound_counts, 5000, 2)],
        *[(sound_classes, 100, 30), (sound_classes, 20_000, 3)],
    ],
)
def test_sound_models_are_left_in_peace(draw, n, trials):
    assert false_alarms(draw, n, trials) <= trials // 50


def test_diamond_prices(shared, tmp_path):
    frame = pd.read_parquet(shared / "data/tables/diamonds.parquet")
    frame = frame.assign(price=np.exp(frame.pop("y")).round()).sample(frac=1, random_state=0)
    frame[:12_000].to_parquet(old := tmp_path / "old.parquet")
    frame[12_000:24_000].to_parquet(new := tmp_path / "new.parquet")
    found = run_json("fit", old, "-t", "price", "-o", model := tmp_path / "a.model")["warnings"]
    assert [each["kind"] for each in found] == ["negative", "spread", "curve"]
    before = run_json("evaluate", model, new)
    run("fit", old, *shlex.split(found[0]["code"]), "-o", model)
    after = run_json("evaluate", model, new)
    assert after["rmse"] < 0.7 * before["rmse"]
    assert after["log_loss"] < before["log_loss"] - 1
