"""The figures of `evaluate`, against scikit-learn's metrics and SciPy's densities."""

import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse, stats
from sklearn import metrics
from sklearn.calibration import calibration_curve
from sklearn.compose import make_column_transformer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import pacbayes as pb
from support.commands import houses, one_hot, sales, written

OLD, NEW = houses(300), houses(400, seed=1)
X, X_NEW = OLD.drop(columns="price"), NEW.drop(columns="price")
WEIGHTS = np.random.default_rng(0).integers(0, 4, len(NEW))


def assert_errors(found, y, predictions, weights=None):
    found = found if isinstance(found, dict) else found.to_dict()
    options = {"y_true": y, "y_pred": predictions, "sample_weight": weights}
    assert found["rmse"] == pytest.approx(metrics.root_mean_squared_error(**options), rel=1e-12)
    assert found["mae"] == pytest.approx(metrics.mean_absolute_error(**options), rel=1e-12)
    assert found["r2"] == pytest.approx(metrics.r2_score(**options), rel=1e-12)
    assert found["bias"] == pytest.approx(np.average(predictions - y, weights=weights), abs=1e-9)


@pytest.mark.parametrize("weights", [None, WEIGHTS])
@pytest.mark.parametrize(
    "model",
    [
        pb.BayesianRegressor(),
        pb.BayesianRegressor(prior="g"),
        pb.AveragingRegressor(),
        pb.MAPRegressor(),
        pb.AdditiveRegressor(),
        pb.AdditiveRegressor("log(price) ~ s(size) + region"),
        pb.CertifiedRegressor(target_range=(0, 600), random_state=0),
        pb.CertifiedRegressor(estimator=pb.AdditiveRegressor(), loss="relative", tolerance=0.1),
        make_pipeline(
            make_column_transformer((OneHotEncoder(), ["region"]), remainder="passthrough"), Ridge()
        ),
    ],
    ids=lambda model: type(model).__name__,
)
def test_errors_and_coverage(model, weights):
    model.fit(X, OLD.price)
    found = pb.evaluate(model, NEW, "price", sample_weight=weights, level=0.8)
    assert_errors(found, NEW.price, model.predict(X_NEW), weights)
    if hasattr(model, "predict_interval"):
        lower, upper = model.predict_interval(X_NEW, 0.8)
        assert found.coverage == pytest.approx(
            np.average(NEW.price.between(lower, upper), weights=weights)
        )
        assert found.interval_width == pytest.approx(np.average(upper - lower, weights=weights))
    else:
        assert (found.coverage, found.log_loss) == (None, None)
        assert "no intervals" in " ".join(found.notes)
    json.dumps(found.to_dict(), allow_nan=False)
    assert str(pickle.loads(pickle.dumps(found))) == str(found)


@pytest.mark.parametrize("model", [pb.BayesianRegressor(), pb.AveragingRegressor()])
def test_the_log_loss_of_a_linear_model(model):
    mean, spread = model.fit(X, OLD.price).predict(X_NEW, return_std=True)
    expected = -stats.norm.logpdf(NEW.price, mean, spread).mean()
    assert pb.evaluate(model, X_NEW, NEW.price).log_loss == pytest.approx(expected, rel=1e-12)


def test_the_log_loss_of_a_log_target_is_in_the_units_of_the_target():
    model = pb.AdditiveRegressor("log(price) ~ size + region").fit(OLD)
    logs = pb.BayesianRegressor(prior_variance=np.inf).fit(X[["size", "region"]], np.log(OLD.price))
    mean, spread = logs.predict(X_NEW[["size", "region"]], return_std=True)
    spread *= np.sqrt(model.noise_variance_ / logs.noise_variance_)
    expected = -stats.lognorm.logpdf(NEW.price, spread, scale=np.exp(mean)).mean()
    assert pb.evaluate(model, NEW).log_loss == pytest.approx(expected, rel=1e-8)

    found = pb.evaluate(model, NEW.assign(price=NEW.price.mask(NEW.index == 3, 0)))
    assert found.log_loss is None
    assert found.rmse > 0
    assert "impossible" in found.notes[0]


def test_a_left_side_that_cannot_be_undone_is_the_target():
    model = pb.AdditiveRegressor("abs(price - 300) ~ s(size)").fit(OLD)
    assert_errors(pb.evaluate(model, NEW), abs(NEW.price - 300), model.predict(NEW))


@pytest.mark.parametrize("family", ["poisson", "negative_binomial"])
def test_counts(family):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(6000, 1))
    luck = 1 if family == "poisson" else rng.gamma(4, 1 / 4, 6000)
    y = rng.poisson(luck * np.exp(1 + x[:, 0] / 2))
    model = pb.AdditiveRegressor("y ~ x0", family=family).fit(x[:5000], y[:5000])
    x, y = x[5000:], y[5000:]
    found, means, size = pb.evaluate(model, x, y), model.predict(x), min(model.dispersion_, 1e7)
    assert_errors(found, y, means)
    expected = -stats.nbinom.logpmf(y, size, size / (size + means)).mean()
    assert found.log_loss == pytest.approx(expected, rel=1e-3)
    lower, upper = model.predict_interval(x)
    assert found.coverage == np.mean((lower <= y) & (y <= upper))


def grades(n, seed):
    frame = houses(n, seed)
    noisy = frame.pop("price") + np.random.default_rng(seed).normal(0, 30, n)
    return frame, pd.cut(noisy, [0, 250, 350, 999], labels=["low", "mid", "top"]).astype(str)


@pytest.mark.parametrize("weights", [None, WEIGHTS])
@pytest.mark.parametrize(
    ("model", "n_classes"),
    [
        (pb.BayesianLogisticClassifier(), 2),
        (pb.AdditiveClassifier(interactions=0), 2),
        (pb.AdditiveClassifier(interactions=0), 3),
        (pb.CertifiedClassifier(random_state=0), 3),
        (DecisionTreeClassifier(random_state=0), 3),
        (LinearSVC(), 2),
    ],
    ids=lambda model: type(model).__name__,
)
def test_classes(model, n_classes, weights):
    (old, y_old), (new, y) = grades(300, 0), grades(400, 1)
    if n_classes == 2:
        y_old, y = y_old == "top", y == "top"
    model.fit(one_hot(old), y_old)
    found = pb.evaluate(model, new := one_hot(new), y, sample_weight=weights)
    given = {"y_true": y, "y_pred": model.predict(new), "sample_weight": weights}
    assert found.classes == model.classes_.tolist()
    assert found.confusion_matrix == metrics.confusion_matrix(**given).tolist()
    assert found.accuracy == pytest.approx(metrics.accuracy_score(**given))
    precision, recall, *_ = metrics.precision_recall_fscore_support(**given)
    assert list(found.precision.values()) == pytest.approx(precision)
    assert list(found.recall.values()) == pytest.approx(recall)
    if not hasattr(model, "predict_proba"):
        assert (found.log_loss, found.calibration) == (None, None)
        return
    chances = model.predict_proba(new)
    assert found.log_loss == pytest.approx(metrics.log_loss(y, chances, sample_weight=weights))
    came_true, said = y, chances[:, 1]
    if n_classes > 2:
        came_true, said = y == model.classes_[chances.argmax(axis=1)], chances.max(axis=1)
    copies = np.repeat(np.arange(len(y)), 1 if weights is None else weights)
    observed, predicted = calibration_curve(came_true[copies], said[copies], n_bins=10)
    bins = pd.DataFrame(found.calibration)
    np.testing.assert_allclose(bins[["observed", "predicted"]].T, [observed, predicted], atol=1e-12)
    gap = np.average(abs(observed - predicted), weights=bins.rows)
    assert found.calibration_error == pytest.approx(gap)


def test_segments_are_evaluations_of_their_rows():
    model = pb.BayesianRegressor().fit(X, OLD.price)
    frame = NEW.assign(floor=np.resize([10, 2, np.nan], len(NEW)))
    found = pb.evaluate(model, frame, "price", by="floor")
    assert list(found.segments) == [2, 10, "(blank)"]
    for label, figures in found.segments.items():
        rows = frame[frame.floor.isna() if label == "(blank)" else frame.floor == label]
        assert figures.items() <= pb.evaluate(model, rows, "price").to_dict().items()
    assert "By floor" in str(found)

    classifier = pb.BayesianLogisticClassifier().fit(sales()[list(X)], sales().dear)
    for region, figures in pb.evaluate(classifier, sales(), "dear", by="region").segments.items():
        alone = pb.evaluate(classifier, sales()[sales().region == region], "dear")
        assert figures.items() <= alone.to_dict().items()


def test_every_form_of_the_rows_gives_the_same(tmp_path, monkeypatch):
    monkeypatch.setattr("pacbayes._evaluation.rows._ROWS_AT_ONCE", 150)
    model = pb.BayesianRegressor().fit(X, OLD.price)
    frame = NEW.assign(price=NEW.price.mask(NEW.index < 3), age=NEW.age.mask(NEW.index == 7))
    path, kept = written(frame, tmp_path / "a.csv"), frame.dropna()
    with pytest.warns(UserWarning, match="dropped 4"):
        pb.evaluate(model, table := pb.read_table(path, "price"))
    for rows in (frame, pl.from_pandas(frame), path, [frame[:99], frame[99:]], table):
        found = pb.evaluate(model, rows, None if rows is table else "price", by="region")
        assert (found.rows, found.rows_dropped) == (396, 4)
        assert_errors(found, kept.price, model.predict(kept))
        west = kept[kept.region == "west"]
        assert_errors(found.segments["west"], west.price, model.predict(west))

    old, new = one_hot(OLD).to_numpy(), one_hot(NEW).to_numpy()
    model = pb.BayesianRegressor().fit(old, OLD.price)
    for rows in (new, new.tolist(), sparse.coo_array(new)):
        assert_errors(pb.evaluate(model, rows, NEW.price), NEW.price, model.predict(new))
    gaps = np.where(np.arange(400)[:, None] == 160, np.nan, new)
    assert pb.evaluate(model, gaps, NEW.price).rows_dropped == 1
    selection = pb.select(old, y=OLD.price)
    assert_errors(pb.evaluate(selection, new, NEW.price), NEW.price, selection.predict(new))


def test_a_dask_frame():
    dd = pytest.importorskip("dask.dataframe")
    model, rows = pb.BayesianRegressor().fit(X, OLD.price), dd.from_pandas(NEW, npartitions=3)
    assert_errors(pb.evaluate(model, rows[list(X)], rows.price), NEW.price, model.predict(NEW))


def test_new_levels_are_counted_and_rows_that_cannot_be_predicted_are_left_out():
    new = houses(200, 2, ("east", "airport"))
    n = (new.region == "airport").sum()
    found = pb.evaluate(pb.BayesianRegressor().fit(X, OLD.price), new, "price")
    assert (found.rows, found.rows_with_new_levels) == (200, n)
    found = pb.evaluate(pb.AdditiveRegressor("price ~ size + (1 | region)").fit(OLD), new)
    assert (found.rows, found.rows_with_new_levels) == (200, n)
    found = pb.evaluate(pb.AdditiveRegressor("price ~ size + region").fit(OLD), new)
    assert (found.rows, found.rows_dropped) == (200 - n, n)
    assert "never saw" in str(found)


def test_labels_match_however_they_are_spelled_and_a_new_class_is_missed(tmp_path):
    frame = sales().assign(dear=lambda rows: (rows.dear == "yes").astype(int))
    model = pb.BayesianLogisticClassifier().fit(frame[list(X)], frame.dear)
    expected = pb.evaluate(model, frame, "dear").confusion_matrix
    for kind in (bool, float, str):
        spelled = frame.assign(dear=frame.dear.astype(kind))
        for rows in (spelled, written(spelled, tmp_path / "a.csv")):
            assert pb.evaluate(model, rows, "dear").confusion_matrix == expected

    found = pb.evaluate(model, frame, frame.dear.mask(frame.index < 5, 7).mask(frame.index == 9))
    assert (found.classes, found.rows, sum(found.confusion_matrix[2])) == ([0, 1, 7], 299, 5)
    assert (found.log_loss, found.recall[7], found.precision[7]) == (None, 0, None)
    assert "lacks the class 7" in str(found)
    with pytest.raises(ValueError, match=r"the target has '(no|yes)'.* the classes are"):
        pb.evaluate(model, sales(), "dear")


def test_a_model_of_a_tables_codes_knows_their_labels():
    table = pb.read_table([sales()[:100], sales()[100:]], "dear")
    model = pb.BayesianLogisticClassifier().fit(table)
    found = pb.evaluate(model, sales())
    assert (found.classes, found.recall) == (["no", "yes"], pb.evaluate(model, table).recall)


def test_a_row_that_decides_the_rmse_is_pointed_out():
    model = pb.BayesianRegressor().fit(X, OLD.price)
    assert pb.evaluate(model, NEW, "price").notes == []
    found = pb.evaluate(model, NEW, NEW.price.mask(NEW.index == 5, 2000))
    assert found.notes == ["one row makes up 99% of the squared error, so the MAE says more"]


def test_a_constant_target_has_no_r2():
    found = pb.evaluate(pb.BayesianRegressor().fit(X, OLD.price), X_NEW, np.full(len(NEW), 0.1))
    assert found.r2 is None
    assert "the target is the same in every row" in str(found)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": NEW[:0], "y": "price"}, "no rows to evaluate"),
        ({"y": np.full(400, np.nan)}, "left out 400 rows with no target"),
        ({"sample_weight": np.zeros(400)}, "all weights are 0"),
        ({"sample_weight": WEIGHTS - 1}, "not negative"),
        ({"y": NEW.price.mask(NEW.index == 5, np.inf)}, "y, row 5"),
        ({"y": NEW.price[1:]}, "y must have 400 rows"),
        ({"y": None}, "does not know its target"),
        ({"by": "regoin"}, "no column 'regoin' for `by`. Did you mean 'region'"),
        ({"groups": "region"}, "this model has none"),
        ({"level": 95}, "between 0 and 1"),
        ({"leave_one_out": True}, "needs the rows of the fit"),
        ({"X": NEW.drop(columns="age")}, "no column 'age'"),
    ],
)
def test_bad_input(arguments, message):
    model = pb.BayesianRegressor().fit(X, OLD.price)
    with pytest.raises(ValueError, match=message):
        pb.evaluate(model, **{"X": NEW, "y": NEW.price} | arguments)


def test_models_that_cannot_be_evaluated():
    with pytest.raises(ValueError, match="not fitted"):
        pb.evaluate(pb.BayesianRegressor(), X, OLD.price)
    with pytest.raises(TypeError, match="predict method"):
        pb.evaluate("houses.model", X, OLD.price)
    with pytest.raises(ValueError, match="several targets"):
        pb.evaluate(pb.BayesianRegressor().fit(X, np.outer(OLD.price, [1, 2])), X, OLD.price)
    with pytest.raises(ValueError, match="no leave-one-out"):
        pb.evaluate(pb.MAPRegressor().fit(X, OLD.price), X, OLD.price, leave_one_out=True)
