"""R², RMSE and leave-one-out in summaries, against the rows themselves and against refitting."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

import pacbayes as pb
from support.commands import houses, run, run_json, written

RNG = np.random.default_rng(0)
X = RNG.normal(size=(30, 4)) * [1, 10, 0.1, 1] + [0, 5, 0, 1]
Y = X @ [1, 0.1, 0, -2] + 3 + RNG.normal(size=30)
WEIGHTS = RNG.integers(0, 4, 30)


def refitted(X, y, weights, precision, noise):
    """The error and the spread of each row's prediction by the others."""
    found = []
    for i in range(len(y)):
        others = X.T * (weights * (np.arange(len(y)) != i)) / noise
        covariance = np.linalg.inv(others @ X + precision)
        found.append((y[i] - X[i] @ covariance @ others @ y, X[i] @ covariance @ X[i] + noise))
    errors, variances = np.transpose(found)
    return errors, np.sqrt(variances)


def assert_left_out(model, rows, y, errors, weights, tolerance=1e-9):
    given = None if (weights == 1).all() else weights
    square = np.average(errors**2, weights=weights)
    variance = np.cov(y, aweights=weights, ddof=0)
    expected = pytest.approx([np.sqrt(square), 1 - square / variance], rel=tolerance)
    summary = model.summary().to_dict()
    assert [summary["leave_one_out"][key] for key in ("rmse", "r2")] == expected
    assert summary["leave_one_out"]["exact"]
    found = pb.evaluate(model, rows, y, sample_weight=given, leave_one_out=True)
    assert [found.rmse, found.r2] == expected
    plain = pb.evaluate(model, rows, y, sample_weight=given)
    assert [summary["rmse"], summary["r2"]] == pytest.approx([plain.rmse, plain.r2], rel=1e-9)
    return found


@pytest.mark.parametrize("weights", [np.ones(30), WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"prior": "isotropic", "fit_intercept": False},
        {"prior": "ard"},
        {"prior": "g", "g": 5},
        {"prior_variance": np.inf},
        {"prior": "isotropic", "lam": 7},
    ],
    ids=str,
)
def test_a_linear_model_against_refitting(options, weights):
    model = pb.BayesianRegressor(**options).fit(X, Y, weights)
    covariance, noise = np.cov(X.T, aweights=weights, ddof=0), model.noise_variance_
    if model.prior == "g":
        precision = covariance * weights.sum() / (5 * noise)
    else:
        scales = np.diag(covariance) if model.prior == "scaled" else np.ones(4)
        precision = np.diag(scales / np.maximum(model.prior_variance_, 1e-30))
    rows = np.column_stack([X, np.ones(30)]) if model.fit_intercept else X
    counts = weights * (7 / (weights.sum() - 1) if model.lam else 1)
    errors, spreads = refitted(
        rows, Y, counts, np.pad(precision, (0, int(model.fit_intercept))), noise
    )
    found = assert_left_out(model, X, Y, errors, weights)
    log_losses = -stats.norm.logpdf(errors, 0, spreads)
    assert found.log_loss == pytest.approx(np.average(log_losses, weights=weights))
    assert found.coverage == np.average(abs(errors) < 1.959964 * spreads, weights=weights)


def test_many_levels_against_refitting():
    rng = np.random.default_rng(0)
    level, x = np.append(np.arange(1010), rng.integers(0, 1010, 890)), rng.normal(size=1900)
    frame = pd.DataFrame(
        {"x": x, "shop": pd.Categorical(level), "side": rng.choice(list("ab"), 1900)}
    )
    y = x + rng.normal(size=1010)[level] + (frame.side == "a") + rng.normal(size=1900)
    model = pb.BayesianRegressor(prior="isotropic").fit(frame, y)
    assert model.statistics_._sums.levels[1] == 1010
    variances = {name: getattr(model, f"{name}_") for name in ("prior_variance", "noise_variance")}
    watched = [0, 500, 1500, 1899]
    by = np.where(np.isin(np.arange(1900), watched), np.arange(1900), -1)
    found = pb.evaluate(model, frame, y, by=by, leave_one_out=True)
    for i in watched:
        without = pb.BayesianRegressor(prior="isotropic", **variances)
        without.fit(frame, y, np.arange(1900) != i)
        error = without.predict(frame[i : i + 1])[0] - y[i]
        assert found.segments[i]["bias"] == pytest.approx(error, rel=1e-7)
    summary = model.summary().to_dict()
    assert summary["leave_one_out"]["rmse"] == pytest.approx(found.rmse)
    assert summary["r2"] == pytest.approx(model.score(frame, y))


@pytest.mark.parametrize("weights", [np.ones(30), WEIGHTS + 1], ids=["plain", "weighted"])
def test_an_additive_model_against_refitting(weights):
    frame = pd.DataFrame({"x": X[:, 0], "g": np.arange(30) % 6})
    y = Y + 3 * np.sin(frame.g.to_numpy())
    model = pb.AdditiveRegressor("y ~ x + (1 | g)").fit(frame, y, weights)
    rows = np.column_stack([np.ones(30), frame.x, np.eye(6)[frame.g]])
    precision = np.diag([0, 0, *[1 / model.variances_["g"]] * 6])
    errors, _ = refitted(rows, y, weights, precision, model.noise_variance_)
    assert_left_out(model, frame, y, errors, weights, 1e-7)

    logged = pb.AdditiveRegressor("log(y) ~ x + (1 | g)").fit(frame, np.exp(y), weights)
    found = pb.evaluate(logged, frame, np.exp(y), sample_weight=weights, leave_one_out=True)
    mean_error = np.average(abs(np.exp(y) - np.exp(y - errors)), weights=weights)
    assert found.mae == pytest.approx(mean_error, rel=1e-5)
    summary = logged.summary().to_dict()
    assert summary["rmse_of"] == "log(y)"
    assert summary["leave_one_out"] == pytest.approx(model.summary().to_dict()["leave_one_out"])


def test_a_row_that_only_its_own_level_explains_is_skipped_and_said():
    frame = houses(60)
    frame.loc[0, "region"] = "airport"
    model = pb.BayesianRegressor(prior_variance=np.inf).fit(frame[["size", "region"]], frame.price)
    assert "it skips 1 row" in " ".join(str(model.summary()).split())
    found = pb.evaluate(model, frame, "price", leave_one_out=True)
    assert (found.rows, found.rows_dropped) == (59, 1)


def test_a_sample_gives_nearly_what_all_rows_do(tmp_path):
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(rng.normal(size=(6000, 60))).add_prefix("x")
    frame["y"], frame["n"] = frame.x0 + rng.standard_t(5, 6000), rng.integers(1, 3, 6000)
    frame.to_parquet(data := tmp_path / "a.parquet")
    summary = run_json(
        "fit", data, "-t", "y", "--weights", "n", "-o", model := tmp_path / "a.model"
    )
    whole = run_json("evaluate", model, data, "--leave-one-out")
    assert (summary["leave_one_out"]["exact"], summary["leave_one_out"]["rows"]) == (False, 2000)
    gap = summary["leave_one_out"]["rmse"] - summary["rmse"]
    assert gap == pytest.approx(whole["rmse"] - summary["rmse"], rel=0.15)
    assert "estimated from 2,000 rows" in run("show", model).out


@pytest.mark.parametrize(
    "model", [pb.BayesianRegressor(), pb.AveragingRegressor(), pb.MAPRegressor(fit_intercept=False)]
)
def test_the_statistics_alone_give_r2_and_rmse(model):
    for rows in (X + 1e4, sparse.csr_array(X)):
        model.fit_statistics(pb.Statistics().update(rows, Y, WEIGHTS))
        values = model._description(model._context()).values()
        assert values["r2"] == pytest.approx(model.score(rows, Y, WEIGHTS), rel=1e-9)
        assert (values["leave_one_out"], values["rows_checked"]) == (None, 0)


def test_importance_is_the_deviation_of_a_columns_part(tmp_path):
    frame = houses().assign(age=lambda rows: rows.age.mask(rows.age < 9))
    data, path = written(frame, tmp_path / "a.csv"), tmp_path / "a.model"
    for prior in ("scaled", "g"):
        found = run_json(
            "fit", data, "-t", "price", "--incomplete", "keep", "--prior", prior, "-o", path
        )
        for name in ("size", "region", "age"):
            others = {"size": 1.0, "region": "east", "age": 20.0}
            part = pb.load(path).predict(frame.assign(**others | {name: frame[name]}))
            assert found["importances"][name] == pytest.approx(part.std())


def test_several_targets_each_get_their_figures():
    y = np.column_stack([Y, X[:, 0] + Y[::-1]])
    targets = pb.BayesianRegressor().fit(X, y).summary().to_dict()["targets"]
    scores = [pb.BayesianRegressor().fit(X, each).score(X, each) for each in y.T]
    assert [each["r2"] for each in targets] == pytest.approx(scores)
