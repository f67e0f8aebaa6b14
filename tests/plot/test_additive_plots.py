"""The plots of an additive model's terms, alone and in reports and notebooks."""

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import pacbayes as pb
from support.commands import houses


@pytest.fixture(autouse=True)
def _closed_figures():
    yield
    pyplot.close("all")


def titles(axes):
    return [ax.get_title("left") for ax in axes]


def labels(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


@pytest.fixture(scope="module")
def model():
    frame = houses()
    frame.loc[:9, "size"] = np.nan
    return pb.AdditiveRegressor("price ~ (1 | region) + s(size)").fit(frame)


def test_curves_and_levels_show_the_effects_most_important_first(model):
    curve, levels = pb.plot.effects(model, level=0.8)
    assert titles([curve, levels]) == ["s(size)", "Intercept by region"]
    effect = model.effect("size", level=0.8)
    _, line, blank = curve.lines
    np.testing.assert_allclose(line.get_xdata(), effect.points["size"][:-1])
    np.testing.assert_allclose([*line.get_ydata(), *blank.get_ydata()], effect.estimate)
    assert curve.collections[0].get_paths()[0].vertices[:, 1].max() == effect.upper[:-1].max()
    assert curve.get_xticklabels()[-1].get_text() == "blank"
    assert labels(levels) == ["north", "east", "west"]
    np.testing.assert_allclose(
        levels.lines[1].get_xdata(), np.sort(model.effect("region").estimate)[::-1]
    )


def test_terms_and_axes_can_be_chosen(model):
    ax = pyplot.subplots()[1]
    assert pb.plot.effects(model, "region", ax=ax) == [ax]
    assert titles(pb.plot.effects(model, 1)) == ["s(size)"]
    with pytest.raises(ValueError, match="need 2 axes"):
        pb.plot.effects(model, ax=ax)
    with pytest.raises(ValueError, match="no term 'sise'"):
        pb.plot.effects(model, ["sise"])
    with pytest.raises(TypeError, match="additive model"):
        pb.plot.effects(pb.CertifiedRegressor(estimator=model))


def test_a_map_has_its_first_variable_across_and_is_grey_without_rows():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.choice(list("pqr"), 600), "b": rng.choice(list("uv"), 600)})
    frame = frame[(frame.a != "r") | (frame.b != "v")]
    y = 3.0 * ((frame.a == "p") ^ (frame.b == "u")) + rng.normal(size=len(frame))
    model = pb.AdditiveRegressor(interactions=[("a", "b")]).fit(frame, y)
    (ax,) = pb.plot.effects(model, "a:b")
    expected = model.effect("a:b").estimate.reshape(3, 2).T.copy()
    expected[1, 2] = np.nan
    np.testing.assert_allclose(ax.collections[0].get_array().filled(np.nan), expected)
    assert (ax.get_xlabel(), labels(ax)) == ("a", ["u", "v"])


def test_thousands_of_levels_are_ranked():
    rng = np.random.default_rng(0)
    shop = np.arange(9000) % 3000
    frame = pd.DataFrame({"shop": shop, "y": rng.normal(size=3000)[shop] + rng.normal(size=9000)})
    frame.loc[shop == 1234, "y"] = 9
    (ax,) = pb.plot.effects(pb.AdditiveRegressor("y ~ (1 | shop)").fit(frame))
    assert len(ax.lines[1].get_ydata()) == 1000
    assert "highest: 1234" in [text.get_text() for text in ax.texts]


def test_rules_are_named():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 3))
    model = pb.AdditiveRegressor().fit(X, 5 * (X > 0).all(axis=1) + rng.normal(size=2000) / 4)
    (ax,) = pb.plot.effects(model, "rules")
    assert all(name in labels(ax)[0] for name in ("x0", "x1", "x2", "% of rows"))


def test_each_class_has_a_curve():
    frame = houses()
    frame["band"] = np.array(["low", "mid", "top"])[np.digitize(frame.price, [270, 340])]
    model = pb.AdditiveClassifier("band ~ s(size, k=5)").fit(frame)
    (every,), (one,) = pb.plot.effects(model), pb.plot.effects(model, of_class="top")
    assert [text.get_text() for text in every.get_legend().texts] == ["low", "mid", "top"]
    np.testing.assert_allclose(one.lines[1].get_ydata(), model.effect("size").estimate[:, 2])
    with pytest.raises(ValueError, match="of_class"):
        pb.plot.effects(model, of_class="high")


def test_notebooks_show_the_terms(model):
    assert "<img" in model._repr_mimebundle_()["text/html"]
