"""The effects of levels, against dense algebra on indicators that pandas makes."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import pacbayes as pb
from pacbayes._base import archive
from pacbayes._fit.sections import Context
from pacbayes._report.page import draw
from support.commands import run, run_json, written

LEVELS = ["town=a", "town=b", "town=c=d", "roof=flat", "roof=tiled"]
NAMES = ["x=1", *LEVELS]  # "x=1" is a column of numbers


def sample(n=200, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "x=1": rng.normal(5, 1, n),
            "town": rng.choice(["a", "b", "c=d"], n, p=[0.15, 0.6, 0.25]),
            "roof": rng.choice(["flat", "tiled"], n, p=[0.3, 0.7]),
        }
    )
    signal = frame["x=1"] + frame.town.map({"a": -2, "b": 0, "c=d": 3}) + 2 * (frame.roof == "flat")
    return frame.assign(y=signal + rng.normal(size=n))


def classes(n=600):
    frame = sample(n)
    return frame.assign(y=np.where(frame.y > 6, "yes", "no"))


def indicators(frame):
    return pd.get_dummies(frame.drop(columns="y"), prefix_sep="=", dtype=float)[NAMES]


def contrasts(frame):
    """Rows for LEVELS and the centred intercept; columns for NAMES and the intercept."""
    shares = np.append(indicators(frame).mean(), 0)
    town, roof = shares * [0, 1, 1, 1, 0, 0, 0], shares * [0, 0, 0, 0, 1, 1, 0]
    return np.eye(7)[1:] - [town, town, town, roof, roof, -town - roof]


def table_of(values):
    assert list(values["effects"]) == LEVELS
    return np.array([*values["effects"].values(), values["centred_intercept"]], dtype=float)


def weights_of(values):
    return np.array([*(values["coefficients"].get(name, 0) for name in NAMES), values["intercept"]])


def ends(means, reach):
    return np.column_stack([means, means - reach, means + reach])


def printed(text, name):
    (line,) = (line for line in text.splitlines() if line.strip().startswith(f"{name}  "))
    return [float(cell) for cell in line.split()[1:]]


@pytest.fixture
def data(tmp_path):
    return written(sample(), tmp_path / "rows.csv")


@pytest.mark.parametrize("flags", [(), ("--no-intercept",)])
def test_least_squares_gives_the_textbook_interval_of_the_contrast(data, flags):
    frame = sample()
    X = np.column_stack([indicators(frame), np.ones(len(frame))])
    inverse = np.linalg.pinv(X.T @ X, rcond=1e-10)
    weights, degrees = inverse @ X.T @ frame.y, len(frame) - 5
    noise, C = np.sum((frame.y - X @ weights) ** 2) / degrees, contrasts(frame)
    reach = stats.t.ppf(0.9, degrees) * np.sqrt(noise * np.diag(C @ inverse @ C.T))
    arguments = ("fit", data, "-t", "y", "--prior-variance", "inf", "--level", 0.8, *flags)
    found = run_json(*arguments)
    assert_allclose(table_of(found), ends(C @ weights, reach), rtol=1e-8)
    assert "roof=flat" in set(found["reference_levels"]) - set(found["coefficients"])
    text = run(*arguments).out
    shown = [printed(text, name) for name in [*LEVELS, "(intercept)"]]
    assert_allclose(shown, table_of(found), rtol=1e-5)


@pytest.mark.parametrize("intercept", [True, False])
def test_given_variances_give_the_gaussian_interval(data, intercept):
    frame = sample()
    X = np.column_stack([indicators(frame), np.full(len(frame), float(intercept))])
    covariance = np.linalg.inv(X.T @ X / 3 + np.diag([1 / 2] * 6 + [not intercept]))
    covariance[-1, -1] *= intercept
    C = contrasts(frame)
    reach = stats.norm.ppf(0.975) * np.sqrt(np.diag(C @ covariance @ C.T))
    model = pb.BayesianRegressor(
        prior="isotropic", prior_variance=2, noise_variance=3, fit_intercept=intercept
    )
    found = model.fit(pb.read_table(data, "y")).summary().to_dict()
    assert_allclose(table_of(found), ends(C @ covariance @ X.T @ frame.y / 3, reach), rtol=1e-8)


def test_intervals_integrate_over_unknown_variances():
    frame = sample(14, seed=3)
    X, C = indicators(frame).to_numpy(), contrasts(frame)[:-1, :-1]
    found = table_of(pb.BayesianRegressor().fit(pb.read_table(frame, "y")).summary().to_dict())
    Z, C, y = (X - X.mean(0)) / X.std(0), C / X.std(0), (frame.y - frame.y.mean()).to_numpy()
    degrees, masses, tails = len(y) - 1, [], []
    for ratio in np.exp(np.linspace(-12, 9, 400)):
        inverse = np.linalg.inv(Z.T @ Z + np.eye(6) / ratio**2)
        mean = inverse @ Z.T @ y
        misfit = y @ (y - Z @ mean)
        determinant = np.linalg.det(np.eye(6) + ratio**2 * Z.T @ Z)
        masses.append(misfit ** (-degrees / 2) / np.sqrt(determinant) * ratio / (1 + ratio**2))
        scales = np.sqrt(misfit / degrees * np.diag(C @ inverse @ C.T))
        tails.append(stats.t.cdf((found[:-1, 1:].T - C @ mean) / scales, degrees))
    assert_allclose(np.average(tails, 0, masses).T, [[0.025, 0.975]] * 5, atol=1e-5)


@pytest.mark.parametrize("prior", ["scaled", "isotropic", "g", "ard"])
def test_every_prior_shows_the_effects_in_python_and_in_the_command(data, prior):
    found = run_json("fit", data, "-t", "y", "--prior", prior)
    table = table_of(found)
    assert_allclose(table[:, 0], contrasts(sample()) @ weights_of(found), rtol=1e-9)
    assert (table[:-1, 1] * table[:-1, 2] > 0).all()  # no level's interval covers 0
    summary = pb.BayesianRegressor(prior=prior).fit(pb.read_table(data, "y")).summary()
    assert_allclose(table_of(summary.to_dict()), table, rtol=1e-6)
    assert_allclose(printed(str(summary), "town=a"), table[0], rtol=1e-5)


@pytest.mark.parametrize("make", [sample, classes])
def test_weights_count_as_rows(tmp_path, make):
    frame = make()
    counts = np.where(frame.town == "a", 4, 1)
    weighted = written(frame.assign(n=counts), tmp_path / "weighted.csv")
    repeated = written(frame.loc[frame.index.repeat(counts)], tmp_path / "repeated.csv")
    assert_allclose(
        table_of(run_json("fit", weighted, "-t", "y", "--weights", "n")),
        table_of(run_json("fit", repeated, "-t", "y")),
        rtol=1e-4,
    )


@pytest.mark.parametrize("prior", ["scaled", "g"])
def test_update_and_merge_centre_over_all_the_rows(tmp_path, data, prior):
    frame, options = sample(), ("-t", "y", "--prior", prior)
    late = (frame.town == "a") | (frame.index > 150)  # the first part lacks the first level
    parts = [written(frame[rows], tmp_path / f"{k}.csv") for k, rows in enumerate([~late, late])]
    models = [part.with_suffix(".model") for part in parts]
    for part, model in zip(parts, models, strict=True):
        run("fit", part, *options, "-o", model)
    expected = table_of(run_json("fit", data, *options))
    for command in (("merge", *models), ("update", models[0], parts[1]), ("show", models[0])):
        assert_allclose(table_of(run_json(*command)), expected, rtol=1e-6)
    assert_allclose(table_of(pb.load(models[0]).estimator.summary().to_dict()), expected, rtol=1e-6)


def test_effects_survive_saving_pickling_and_further_rows(tmp_path, data):
    table = pb.read_table(data, "y")
    model = pb.BayesianRegressor().fit(table)
    pb.save(model, tmp_path / "model")
    half = sample()[100:]
    stepwise = pb.BayesianRegressor().fit(pb.read_table(sample()[:100], "y"))
    for other in (
        pb.load(tmp_path / "model"),
        pickle.loads(pickle.dumps(model)),
        pb.BayesianRegressor().fit_statistics(table.statistics()),
        stepwise.partial_fit(indicators(half), half.y),
    ):
        expected = table_of(model.summary().to_dict())
        assert_allclose(table_of(other.summary().to_dict()), expected, rtol=1e-6)


def test_show_finds_the_effects_of_an_estimator_saved_without_an_encoding(tmp_path, data):
    found = run_json("fit", data, "-t", "y", "--prior", "g", "-o", tmp_path / "model")
    pb.save(pb.load(tmp_path / "model").estimator, tmp_path / "bare")
    assert_allclose(printed(run("show", tmp_path / "bare").out, "town=a"), table_of(found)[0], 1e-5)


def test_each_target_has_its_own_effects():
    frame = sample().assign(z=sample().y ** 2)
    both = pb.BayesianRegressor().fit(pb.read_table(frame, ["y", "z"])).summary().to_dict()
    alone = pb.BayesianRegressor().fit(pb.read_table(frame, "z", drop="y")).summary().to_dict()
    assert_allclose(table_of(both["targets"][1]), table_of(alone), rtol=1e-6)


def test_names_alone_make_no_category():
    summary = pb.BayesianRegressor().fit(indicators(sample()), sample().y).summary()
    assert summary.to_dict()["effects"] == {}


@pytest.mark.parametrize("command", ["fit", "fit --prior g", "select"])
def test_the_only_level_has_no_effect(tmp_path, command):
    path = written(sample().assign(roof="flat"), tmp_path / "a.csv")
    found = run_json(*command.split(), path, "-t", "y")
    assert not any(found["effects"]["roof=flat"])


@pytest.mark.parametrize("intercept", [True, False])
def test_a_logistic_model_has_laplaces_intervals(tmp_path, intercept):
    frame, saved = classes(), tmp_path / "model"
    model = pb.BayesianLogisticClassifier(fit_intercept=intercept).fit(indicators(frame), frame.y)
    C = contrasts(frame)
    reach = stats.norm.ppf(0.975) * np.sqrt(np.diag(C @ model.covariance_ @ C.T))
    expected = ends(C @ np.append(model.coef_, model.intercept_), reach)
    flags = ["--no-intercept"] * (not intercept)
    found = run_json("fit", written(frame, tmp_path / "a.csv"), "-t", "y", "-o", saved, *flags)
    assert_allclose(table_of(found), expected, rtol=1e-5)
    assert run_json("show", saved)["effects"] == found["effects"]
    assert f"{found['effects']['town=a'][1]:.6g}" in pb.load(saved)._repr_html_()


def without(node, keys):
    if not isinstance(node, dict):
        return node
    return {key: without(item, keys) for key, item in node.items() if key not in keys}


@pytest.mark.parametrize(
    ("command", "make"), [("fit --prior g", sample), ("select", sample), ("fit", classes)]
)
def test_files_without_terms_or_shares_still_show(tmp_path, command, make):
    saved = tmp_path / "model"
    new = run_json(*command.split(), written(make(), tmp_path / "a.csv"), "-t", "y", "-o", saved)
    kind, state = archive.read(saved, lambda *both: both)
    archive.write(saved, kind, without(state, {"design", "centring"}))
    old = run_json("show", saved, "--report", tmp_path / "a.html")
    assert old["coefficients"] == new["coefficients"]
    assert old["effects"] == ({} if make is classes else new["effects"])
    assert ("shares" in run("show", saved).out) == (make is classes)


def test_a_selection_shows_effects_and_their_spread(data):
    found = run_json("select", data, "-t", "y")
    assert found["models"][0]["probability"] > 1 - 1e-9
    fit = table_of(run_json("fit", data, "-t", "y", "--prior", "g"))
    assert_allclose(table_of(found)[:, 0], fit[:, 0], rtol=1e-7)
    stds = (fit[:-1, 2] - fit[:-1, 0]) / stats.t.ppf(0.975, 199)
    assert_allclose(list(found["effect_stds"].values()), stds, rtol=1e-6)
    text = run("select", data, "-t", "y").out
    assert_allclose(printed(text, "town=a"), [1, fit[0, 0], stds[0], fit[0, 0]], rtol=1e-5)
    model = pb.AveragingRegressor(prior="scaled").fit(pb.read_table(data, "y"))
    expected = contrasts(sample()) @ np.append(model.coef_, model.intercept_)
    assert_allclose(table_of(model.summary().to_dict())[:, 0], expected)
    assert printed(str(model.summary()), "town=b")[1] == pytest.approx(expected[1], rel=1e-5)


@pytest.mark.parametrize(("flags", "make"), [(("--tolerance", 2), sample), ((), classes)])
def test_a_certified_model_has_effects_without_intervals(tmp_path, flags, make):
    arguments = ("certify", written(make(), tmp_path / "a.csv"), "-t", "y", "--seed", 1, *flags)
    run(*arguments, "-o", tmp_path / "model")
    for found in (run_json(*arguments), run_json("show", tmp_path / "model")):
        assert_allclose(table_of(found)[:, 0], contrasts(make()) @ weights_of(found), rtol=1e-7)
        assert found["effects"]["town=a"][1:] == [None, None]


def test_the_plot_takes_levels_whole_and_numbers_by_their_spread(tmp_path, data):
    from matplotlib.figure import Figure

    found = run_json("fit", data, "-t", "y", "--prior", "g", "-o", tmp_path / "model")
    model, ax = pb.load(tmp_path / "model"), Figure().add_subplot()
    draw(model._description(Context()).sections[0].figure, ax)
    assert [label.get_text() for label in ax.get_yticklabels()] == NAMES
    slope = found["coefficients"]["x=1"] * sample()["x=1"].std(ddof=0)
    assert_allclose(ax.lines[-1].get_xdata(), [slope, *table_of(found)[:-1, 0]])
    assert_allclose(np.array(ax.collections[0].get_segments())[1:, :, 0], table_of(found)[:-1, 1:])


def test_the_colours_of_diamonds_stand_apart(shared):
    found = run_json("fit", shared / "data/tables/diamonds.parquet", "-t", "y")["effects"]
    assert found["color=J"][2] < 0 < found["color=D"][1]
    assert sum(lower < 0 < upper for _, lower, upper in found.values()) <= 2
