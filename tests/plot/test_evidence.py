"""The plots of fits, evidence and bounds draw the numbers that they are given."""

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import pacbayes as pb

X = np.linspace(0, 1, 30)[:, None]
Y = np.sin(5 * X[:, 0])
AWKWARD = ["_hidden", r"$\broken{$", "cost in $ or $"]


@pytest.fixture
def ax():
    return Figure().add_subplot()


def lines(ax):
    return {line.get_label(): line.get_ydata() for line in ax.lines}


def test_fits(ax):
    model = pb.BayesianRegressor().fit(X, Y)
    assert pb.plot.fits(X, Y, {"line": model, "double": lambda x: 2 * x}, ax=ax) is ax
    assert_allclose(lines(ax)["line"][[0, -1]], model.predict(X[[0, -1]]))
    assert lines(ax)["double"][-1] == 2


def test_evidence_split(ax):
    models = {d: pb.BayesianRegressor().fit(X ** np.arange(1, d + 1), Y) for d in (1, 2, 3)}
    drawn = lines(pb.plot.evidence_split(models, test_risks=[1, 2, 3], ax=ax))
    assert_allclose(drawn["−log evidence"], [-model.log_evidence_ for model in models.values()])
    assert_allclose(
        drawn["−log evidence"], drawn["n × training risk"] + drawn["KL(posterior ‖ prior)"]
    )
    assert_allclose(drawn["n × test risk"], [29, 58, 87])


def test_bound_curves_mark_what_is_unproven(ax):
    pb.plot.bound_curves(
        [10, 100], {"a": [np.inf, 2]}, unproven={"b": [4, 3]}, risks={"c": [1, 1]}, ax=ax
    )
    assert {label: list(y) for label, y in lines(ax).items()} == {
        "a": [np.inf, 2],
        "b (not proven)": [4, 3],
        "c": [1, 1],
    }


def test_sweep_makes_its_own_axes():
    result = pb.sweep(X, Y)
    ax = pb.plot.sweep(result)
    drawn = lines(ax)
    assert_allclose(
        drawn["−log evidence / n"] - drawn["training risk"],
        result.kl / result.n_effective,
        atol=1e-12,
    )
    pyplot.close(ax.figure)


def test_labels_stay_text(ax):
    pb.plot.bound_curves([1, 2], {label: [1, 2] for label in AWKWARD}, ax=ax)
    assert [
        text.get_text().strip().replace(r"\$", "$") for text in ax.get_legend().texts
    ] == AWKWARD
    pb.plot.evidence_split(dict.fromkeys(AWKWARD, pb.BayesianRegressor().fit(X, Y)), ax=ax.twiny())
    ax.figure.draw_without_rendering()  # raises if a label is typeset


def test_bad_arguments_draw_nothing(ax):
    with pytest.raises(ValueError, match="'a' must be one column of 2 numbers"):
        pb.plot.bound_curves([1, 2], {"a": [1, 2, 3]}, ax=ax)
    with pytest.raises(ValueError, match="fitted BayesianRegressor"):
        pb.plot.evidence_split({"a": pb.BayesianRegressor()}, ax=ax)
    with pytest.raises(ValueError, match="x must be one column"):
        pb.plot.fits(np.c_[X, X], Y, {}, ax=ax)
    assert not ax.has_data()
