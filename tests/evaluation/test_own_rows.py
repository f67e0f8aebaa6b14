"""The sample that a fit takes of its rows: what it costs, where it goes, and what it draws."""

import copy
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import pacbayes as pb
from pacbayes._base import archive
from pacbayes._base.arrays import as_columns
from pacbayes._data.sources import Batch
from pacbayes._diagnostics.sample import Sample
from pacbayes._fit.sections import Context
from pacbayes._tables.table import Table
from support.commands import houses, run, run_json, written

RNG = np.random.default_rng(0)
X = RNG.uniform(0, 3, (400, 2))
Y = np.exp(X[:, 0] + RNG.normal(0, 0.2, 400))
MODELS = [
    (pb.BayesianRegressor(), Y),
    (pb.AveragingRegressor(), Y),
    (pb.AdditiveRegressor("y ~ x0"), Y),
    (pb.CertifiedRegressor(target_range=(0, 50), predictor="gibbs", random_state=0), Y),
    (pb.BayesianLogisticClassifier(), Y > 5),
    (pb.CertifiedClassifier(random_state=0), Y > 5),
]


@pytest.mark.parametrize(("model", "y"), MODELS, ids=[type(m).__name__ for m, _ in MODELS])
def test_saving_keeps_the_findings_and_no_row(model, y, tmp_path):
    model.fit(X, y)
    pickled = pickle.dumps(model)
    pb.save(model, tmp_path / "a.model")
    bare = copy.copy(model)
    bare._checks = None

    def values_in(content):
        return {value for value in np.append(X, Y) if value.tobytes() in content}

    # A model's own state has a few, such as knots, or the limits of its predictions.
    for content in (pickled, (tmp_path / "a.model").read_bytes()):
        assert values_in(content) == values_in(pickle.dumps(bare))
    assert len(pickled) < len(pickle.dumps(bare)) + 2000
    text = str(model.summary())
    assert "How good is it?" in text
    assert ("Warning" in text) == (y is Y)
    for other in (pickle.loads(pickled), pb.load(tmp_path / "a.model")):
        assert str(other.summary()) == text
        with pytest.raises(TypeError, match="no rows to draw"):
            pb.plot.residuals(other)


def test_a_pickled_logistic_summary_has_no_row():
    summary = pb.BayesianLogisticClassifier().fit(X, Y > 4).summary()
    pickled = pickle.dumps(summary)
    assert not any(value.tobytes() in pickled for value in X.ravel())
    twin = pickle.loads(pickled)
    assert (str(twin), twin.to_dict()) == (str(summary), summary.to_dict())


@pytest.mark.parametrize("estimator", [None, pb.AdditiveRegressor()])
def test_a_pickled_certified_summary_has_no_target(estimator):
    options = {"estimator": estimator, "target_range": (0, 50), "random_state": 0}
    summary = pb.CertifiedRegressor(**options).fit(X, Y).summary()
    pickled = pickle.dumps(summary)
    assert not any(value.tobytes() in pickled for value in Y)
    assert str(pickle.loads(pickled)) == str(summary)


@pytest.mark.parametrize("damage", [{"accuracy": np.inf}, {"log_loss": 10**400}, {"rows": -1}])
def test_damaged_checks_are_refused(damage, tmp_path):
    pb.save(pb.BayesianLogisticClassifier().fit(X, Y > 4), path := tmp_path / "a.model")
    kind, state = archive.read(path, lambda *both: both)
    archive.write(path, kind, state | {"checks": state["checks"] | damage})
    with pytest.raises(ValueError, match="cannot be loaded"):
        pb.load(path)


def test_the_checks_leave_a_gibbs_predictors_draws_alone():
    options = {"target_range": (0, 50), "predictor": "gibbs", "random_state": 0}
    first, second = (pb.CertifiedRegressor(**options).fit(X, Y) for _ in range(2))
    first.summary()
    assert np.array_equal(first.predict(X), second.predict(X))


def test_the_sample_is_a_copy_and_more_rows_end_it():
    rows, y = X.copy(), Y.copy()
    model = pb.BayesianRegressor().fit(rows, y)
    rows[:], y[:] = 0, 0
    assert str(model.summary()) == str(pb.BayesianRegressor().fit(X, Y).summary())
    for each in (model, pb.AdditiveRegressor("y ~ x0").fit(X, Y)):
        summary = each.partial_fit(X, Y).summary().to_dict()
        assert (summary["rows_checked"], summary["warnings"]) == (0, [])
        assert summary["r2"] == pytest.approx(each.score(X, Y))


@pytest.mark.parametrize("kind", [np.asarray, pd.DataFrame])
def test_a_large_fit_copies_little_and_still_warns(kind):
    rng = np.random.default_rng(0)
    rows = rng.random((300_000, 12))
    rows[:, 0].sort()
    model, y = pb.BayesianRegressor(), np.exp(3 * rows[:, 0] + rng.normal(0, 0.1, len(rows)))
    rows = kind(rows)
    tracemalloc.start()
    model.fit(rows, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 300_000
    assert len(model.summary().to_dict()["warnings"]) == 3
    assert np.mean(model._checks.shown.points.y) == pytest.approx(y.mean(), rel=0.01)


@pytest.mark.parametrize("sizes", [[100_000], [50] * 400, [15_000, 10, 0, 4_990]])
def test_every_part_of_the_rows_is_as_likely(sizes):
    pieces = np.split(np.arange(sum(sizes)) / sum(sizes), np.cumsum(sizes)[:-1])
    first, *others = (Sample.of(Batch(as_columns(y[:, None]), y), 1000) for y in pieces)
    for other in others:
        first = first.merged(other)
        assert sum(len(part.y) for part in first.parts) <= 4000
    batch = first.batch()
    assert len(np.unique(batch.y)) == 1000
    assert np.array_equal(batch.X.to_numpy()[:, 0], batch.y)
    assert np.histogram(batch.y, 5, (0, 1))[0] == pytest.approx([200] * 5, abs=45)


@pytest.mark.parametrize("n_shops", [3, 2100])
def test_one_pass_over_files_whose_levels_and_blanks_differ(tmp_path, monkeypatch, n_shops):
    monkeypatch.setattr("pacbayes._saving.fitting.ROWS_BESIDE_SUMS", 900)
    frame = pd.concat([houses(300, 0, ["west"]), houses(600, 1)], ignore_index=True)
    frame.loc[700:710, ["age", "region"]] = np.nan
    if n_shops > 3:  # more levels than the sample has rows, and so a narrowed one
        frame = frame.loc[frame.index.repeat(5)].reset_index(drop=True)
        frame["shop"] = [f"s{k % n_shops}" for k in frame.index]
    paths = [written(frame[a:b], tmp_path / f"{a}.csv") for a, b in [(0, 300), (300, None)]]
    options = ["-t", "price", "--incomplete", "keep", *["--categorical", "shop"] * (n_shops > 3)]
    with monkeypatch.context() as patch:
        for second_pass in ("batches", "reduce", "expect_passes"):
            patch.setattr(Table, second_pass, None)
        found = run_json("fit", *paths, *options, "-o", tmp_path / "a.model")
    whole = run_json("evaluate", tmp_path / "a.model", *paths, "--leave-one-out")
    assert found["leave_one_out"]["exact"] == (n_shops == 3)
    tolerance = 1e-9 if n_shops == 3 else 0.02
    assert found["leave_one_out"]["rmse"] == pytest.approx(whole["rmse"], rel=tolerance)


def test_summaries_lead_with_what_is_asked_first(tmp_path):
    data = written(houses(), tmp_path / "a.csv")
    for line, rest in [
        ("fit", "Coefficients"),
        ("fit --additive", "Model"),
        ("select", "Best models"),
    ]:
        titles = [
            x for x in run(*line.split(), data, "-t", "price").out.split("\n") if x[:1].strip()
        ]
        assert titles[1:5] == ["How good is it?", "What matters", "Certificate", rest]


def test_the_plots_draw_the_rows():
    model = pb.BayesianRegressor().fit(X, Y)
    found, predictions = pb.evaluate(model, X, Y), model.predict(X)
    points = pb.plot.predictions(found, ax=Figure().add_subplot()).collections[0].get_offsets()
    np.testing.assert_allclose(points, np.column_stack([predictions, Y]))
    points = pb.plot.residuals(found, ax=Figure().add_subplot()).collections[0].get_offsets()
    np.testing.assert_allclose(points[:, 1], Y - predictions)
    lower, upper = model.predict_interval(X)
    tenths = ((lower <= Y) & (upper >= Y))[np.argsort(predictions)].reshape(10, -1).mean(axis=1)
    ax = pb.plot.coverage(found, ax=Figure().add_subplot())
    np.testing.assert_allclose(ax.lines[-1].get_ydata(), tenths)
    with pytest.raises(ValueError, match="needs a classifier"):
        pb.plot.calibration(model)

    many = pb.evaluate(model, np.tile(X, (200, 1)), np.tile(Y, 200))
    ax = pb.plot.predictions(many, ax=Figure().add_subplot())
    assert len(ax.collections[0].get_offsets()) == 10_000

    classifier = pb.BayesianLogisticClassifier().fit(X, Y > 5)
    ax = pb.plot.calibration(classifier, ax=Figure().add_subplot())
    bins = pb.evaluate(classifier, X, Y > 5).calibration
    assert list(ax.containers[0][0].get_ydata()) == [each["observed"] for each in bins]
    with pytest.raises(ValueError, match="model of numbers"):
        pb.plot.residuals(classifier)


def test_the_evidence_plot_shows_what_each_column_adds(tmp_path):
    frame = houses()
    run("fit", written(frame, tmp_path / "a.csv"), "-t", "price", "-o", tmp_path / "a.model")
    model = pb.load(tmp_path / "a.model")
    sections = model._description(Context(for_page=True)).sections
    drawn = next(each for each in sections if each.title == "Evidence").figure.arguments
    assert drawn["names"] == ["size", "region", "age"]
    for name, lost in zip(drawn["names"], drawn["values"], strict=True):
        without = pb.BayesianRegressor().fit(frame.drop(columns=[name, "price"]), frame.price)
        assert lost == pytest.approx(model.log_evidence_ - without.log_evidence_)


@pytest.mark.parametrize("is_certified", [False, True])
def test_a_log_target_is_drawn_and_described_on_the_scale_of_its_fit(is_certified):
    model = pb.AdditiveRegressor("log(y) ~ x0 + x1")
    if is_certified:
        model = pb.CertifiedRegressor(
            estimator=model, loss="relative", miss_rate=0.2, random_state=0
        )
    found, logs = pb.evaluate(model.fit(X, Y), X, Y), np.log(model.predict(X))
    ax = pb.plot.residuals(pickle.loads(pickle.dumps(found)), ax=Figure().add_subplot())
    np.testing.assert_allclose(ax.collections[0].get_offsets(), np.c_[logs, np.log(Y) - logs])
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("predicted log(y)", "actual − predicted log(y)")
    assert logs.min() < ax.lines[-1].get_xdata().min() < ax.lines[-1].get_xdata().max() < logs.max()
    text = " ".join(str(model._description(model._context()).as_html()).split())
    assert "part of the predicted log(y)" in text
    assert "log of the mean" not in text


@pytest.mark.parametrize(("scale", "tick"), [(1e6, "1,000,000"), (0.1, "0.10")])
def test_ticks_need_no_factor_in_a_corner(scale, tick):
    x = np.linspace(0, 1, 50)[:, None]
    y = scale * np.sqrt(x[:, 0])
    found = pb.evaluate(pb.BayesianRegressor().fit(x, y), x, y)
    ax = pb.plot.predictions(found, ax=Figure().add_subplot())
    assert tick in [label.get_text() for label in ax.get_yticklabels()]
