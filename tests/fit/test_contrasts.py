"""Contrasts against statsmodels, the models' own intervals and dense algebra; and data frames."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats

import pacbayes as pb
from support.commands import houses, sales

ROWS = houses(60)
X, Y = ROWS.drop(columns="price"), ROWS.price
NORTH_LESS_WEST = {"region=north": 1, "region=west": -1}


def numbers(found):
    return np.array([found.estimate, found.standard_error, found.lower, found.upper])


@pytest.fixture(scope="module")
def model():
    return pb.BayesianRegressor().fit(X, Y)


@pytest.mark.parametrize(
    "fitted",
    [
        lambda: pb.BayesianRegressor(prior_variance=np.inf).fit(X, Y),
        lambda: pb.AdditiveRegressor("price ~ size + region + age").fit(ROWS),
    ],
)
def test_least_squares_equals_statsmodels(fitted):
    found = fitted().contrast(
        [NORTH_LESS_WEST, "region=north - region=east", "Intercept + 80 * size - 1/2 * age"],
        level=0.9,
    )
    matrix = [[0, 1, -1, 0, 0], [0, 1, 0, 0, 0], [1, 0, 0, 80, -0.5]]
    test = smf.ols("price ~ region + size + age", ROWS).fit().t_test(matrix)
    assert_allclose(numbers(found), [test.effect, test.sd, *test.conf_int(0.1).T], rtol=1e-8)
    assert found.names[0] == "region=north - region=west"


@pytest.mark.parametrize(
    "options", [{}, {"prior": "g"}, {"prior": "ard"}, {"fit_intercept": False}, {"lam": 5.0}]
)
def test_one_coefficient_has_the_summarys_interval(options):
    model = pb.BayesianRegressor(**options).fit(X[:12], Y[:12])
    own, every = model.summary(0.8), model.coefficients(level=0.8)
    size = len(every.names)
    assert_allclose([every.lower, every.upper], [own.lower[:size, 0], own.upper[:size, 0]])
    assert_allclose(numbers(model.contrast(np.eye(size), level=0.8)), numbers(every), atol=1e-9)
    centred = model.coefficients(level=0.8, centred=True).to_frame("pandas")
    pd.testing.assert_frame_equal(own.to_frame("pandas"), centred.drop(columns="standard_error"))


def test_a_contrast_is_a_coefficient_of_rotated_columns():
    """The isotropic prior and its hyperprior are the same for those, and so is the mixture."""
    rng = np.random.default_rng(0)
    x, rotation = rng.normal(size=(9, 3)), stats.ortho_group.rvs(3, random_state=0)
    y = x[:, 0] + rng.normal(size=9)
    first, second = (pb.BayesianRegressor(prior="isotropic").fit(z, y) for z in (x, x @ rotation))
    expected = numbers(second.coefficients())[:, :3]
    assert_allclose(numbers(first.contrast(rotation.T)), expected, rtol=1e-6)


def test_many_levels_give_what_their_dense_columns_do(monkeypatch):
    rng = np.random.default_rng(0)
    shop = np.arange(3030) % 1010
    frame = pd.DataFrame({"x": rng.normal(5, 1, 3030), "shop": pd.Categorical(shop.astype(str))})
    y = frame.x + rng.normal(size=1010)[shop] + rng.normal(size=3030)
    model = pb.BayesianRegressor(prior="isotropic", prior_variance=2, noise_variance=3)
    assert model.fit(frame, y)._solution()._solution().is_eliminated
    found = model.contrast(["shop=7 - shop=12", "intercept + 4 * x + shop=7"])
    names = model.coefficients().names
    columns = np.column_stack([frame.x, pd.get_dummies(frame.shop, dtype=float), np.ones(3030)])
    precision = columns.T @ columns / 3 + np.diag([0.5] * 1011 + [0])
    rows = np.zeros((2, 1012))
    rows[:, names.index("shop=7")], rows[0, names.index("shop=12")], rows[1, [0, -1]] = (
        1,
        -1,
        (4, 1),
    )
    solved = np.linalg.solve(precision, rows.T).T
    assert_allclose(found.estimate, solved @ columns.T @ y / 3, rtol=1e-8)
    assert_allclose(found.standard_error**2, np.sum(solved * rows, axis=1), rtol=1e-8)
    assert len(str(model.coefficients()).splitlines()) < 60


def test_every_spelling_gives_the_same(model):
    vector = [0, 0, 1, -1, 0]
    expected = numbers(model.contrast(NORTH_LESS_WEST))
    for given in [
        vector,
        [*vector, 0],
        np.array([vector]),
        " -region=west + .5*region=north + 1/2 * `region=north` ",
        pd.Series(NORTH_LESS_WEST),
        pl.DataFrame({"region=west": [-1], "region=north": [1]}),
        {"gap": vector},
    ]:
        assert_allclose(numbers(model.contrast(given)), expected)
    assert model.contrast({"gap": NORTH_LESS_WEST, "slope": "size"}).names == ["gap", "slope"]
    assert model.contrast([-2, 0, 0, 0, 0, 1]).names == ["-2 * size + (intercept)"]


def test_names_are_only_text():
    names = ["age=18 - 25", "-x", "2 * y", "__import__('os')", "Intercept"]
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(30, 5)), columns=names)
    model = pb.BayesianRegressor().fit(frame, frame.sum(axis=1) + rng.normal(size=30))
    assert_allclose(model.contrast(names).estimate, model.coef_)
    found = model.contrast("`age=18 - 25` - `-x` + __import__('os')")
    assert_allclose(found.estimate, model.coef_ @ [1, -1, 0, 1, 0])


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"sise": 1}, "no coefficient 'sise'. The nearest are 'size'"),
        ("region", "one of its levels: 'region=east'"),
        ("region=North", "such as: 'region=north'"),
        ("size-age", "spaces around"),
        ("1/0 * size", "not a sum"),
        ("", "not a sum"),
        ([1, 2], "needs 5 or 6 numbers"),
        ([0] * 5, "all 0"),
        ({"size": np.nan}, "finite"),
        ({"size": 1, "age": "2"}, "names to numbers"),
        ({}, "no contrast"),
        ([], "no contrast"),
    ],
)
def test_a_bad_contrast_is_explained(model, given, message):
    with pytest.raises(ValueError, match=message):
        model.contrast(given)


def test_notes_say_what_a_lone_level_means(model):
    assert "rests on the prior" in model.contrast("region=west").notes[0]
    assert model.contrast([NORTH_LESS_WEST, "size", "intercept + region=west"]).notes == []
    flat = pb.BayesianRegressor(prior_variance=np.inf).fit(X, Y)
    assert "'region=east'" in flat.contrast("region=west").notes[0]
    assert flat.contrast("region=west - region=east").notes == []


def test_each_target_has_a_row():
    both = pb.BayesianRegressor().fit(X, np.column_stack([Y, Y[::-1]]))
    frame = both.contrast(["size", "age"]).to_frame()
    assert frame["target"].to_list() == [0, 1, 0, 1]
    second = pb.BayesianRegressor().fit(X, Y[::-1]).contrast(["size", "age"])
    assert_allclose(frame["upper"][1::2], second.upper)
    assert both.summary().to_frame()["upper"][1] == pytest.approx(second.upper[0])


def test_the_logistic_model_uses_its_covariance():
    rows = sales()
    model = pb.BayesianLogisticClassifier().fit(rows.drop(columns="dear"), rows.dear)
    row = np.array([100, 0, 1, 0, 0, 1])
    mean, error = row @ [*model.coef_[0], *model.intercept_], np.sqrt(row @ model.covariance_ @ row)
    found = model.contrast("intercept + 100 * size + region=north")
    assert_allclose(numbers(found)[:, 0], [mean, error, *stats.norm.interval(0.95, mean, error)])
    summary = pickle.loads(pickle.dumps(model.summary(0.9)))
    assert "favour 'yes'" in str(summary)
    line = summary.to_frame().row(2, named=True)
    expected = summary.to_dict()["effects"]["region=north"]
    assert [line["estimate"], line["lower"], line["upper"]] == pytest.approx(expected)


def test_an_additive_name_means_its_effect():
    model = pb.AdditiveRegressor(interactions=0).fit(X, Y)
    for name, effect in [
        ("region=west", model.effect("region", ["west"])),
        ("size=77.5", model.effect("size", [77.5])),
    ]:
        assert_allclose(numbers(model.contrast(name)), numbers(effect))
    new = pd.DataFrame({"size": [70.0], "region": ["west"], "age": [30]})
    found = model.contrast("Intercept + size=70 + region=west + age=30")
    assert_allclose([found.lower, found.upper], model.credible_interval(new))
    with pytest.raises(ValueError, match="no coefficient 'size=big'"):
        model.contrast("size=big")


def test_groups_effects_and_what_a_contrast_leaves_out():
    model = pb.AdditiveRegressor("price ~ size + size:age + (size || region)").fit(ROWS)
    effects = model.effect("region").to_frame("pandas")
    assert list(effects)[:3] == ["effect", "region", "estimate"]
    found = model.contrast(["region=north", "size:region=west"])
    assert_allclose(numbers(found).T, effects.iloc[[1, 5], 2:].to_numpy(float), atol=1e-12)
    assert "leaves out 'size:age'" in model.contrast("size").notes[0]
    assert_allclose(model.summary().to_frame()["estimate"], [*model.fixed_effects_.values()])


def test_a_vanished_terms_interval_does_not_pass_for_certainty():
    rows = pd.concat([ROWS.assign(side=side) for side in "ab"])
    model = pb.AdditiveRegressor("price ~ s(size) + (1 | side)").fit(rows)
    found = model.contrast("side=a - side=b")
    assert found.standard_error < 0.01
    assert "shrunk 'side' to nothing" in found.notes[0]
    assert not model.contrast("size=80 - size=70").notes


def test_classes_are_named_in_frames():
    rows = houses(200).rename(columns={"size": "class"})
    rows["band"] = np.array(["low", "mid", "top"])[
        np.digitize(rows.pop("price") + 2 * rows.age, [350, 420])
    ]
    model = pb.AdditiveClassifier("band ~ `class`").fit(rows)
    frame = model.contrast([0, 2]).to_frame()
    assert frame["class"].to_list() == ["low", "mid", "top"]
    assert_allclose(frame["estimate"], 2 * model.fixed_effects_["class"])
    effect = model.effect("class", [50, 60])
    assert effect.to_frame()["class (input)"].to_list() == [50] * 3 + [60] * 3
    assert effect.to_frame()["lower"][4] == effect.lower[1, 1]
