"""The paper's figures, against the numbers that its authors' settings give."""

import json

import numpy as np
import pytest
from matplotlib import image
from numpy.testing import assert_allclose

from pacbayes._paper import reproduce
from pacbayes._paper.bound_values import BoundValues
from pacbayes._paper.polynomials import Polynomials


def test_figure_1b():
    table = Polynomials.run(printed_settings=False).evidence_table()
    evidence = [50.0064, 54.8103, 30.1619, 37.4873, 43.7316, 51.2141, 59.8043]
    kl = [10.5137, 16.4657, 22.9678, 29.8362, 37.0443, 44.5970, 52.8529]
    assert_allclose(table["negative_log_evidence"], evidence, atol=5e-5, rtol=0)
    assert_allclose(table["kl"], kl, atol=5e-5, rtol=0)
    assert table["test_risk"].argmin() == 2


def test_the_printed_settings_choose_a_line():
    assert Polynomials.run(printed_settings=True).best == 1


def test_figure_1c_of_the_later_version():
    table = BoundValues.later_version(10**6).table
    shown = np.isin(table["n"], [10, 100, 10**4, 10**6])
    assert_allclose(table["kl"][shown], [0.112, 2.261, 41.527, 87.658], atol=6e-4, rtol=0)
    for name, expected in {
        "training_risk": [1.3771, 1.3492, 1.2940, 1.2933],
        "sub_gamma": [1.8287, 1.5426, 1.4393, 1.4342],
        "catoni": [2.5702, 2.0445, 1.8147, 1.8027],
    }.items():
        assert_allclose(table[name][shown], expected, atol=6e-5, rtol=0)
    for name in "gaussian_linear", "gaussian_linear_true_coef", "exact_psi":
        assert np.all(table[name] > table["true_risk"])
    assert table["gaussian_linear"][-1] - table["true_risk"][-1] < 1e-3
    assert table["true_risk"][-1] == pytest.approx(1.2933, abs=1e-4)


def test_figure_1c_of_the_first_version_fits_the_text():
    table = BoundValues.first_version(10**4).table
    assert np.all((table["hoeffding_n"] > 19.1) & (table["hoeffding_n"] < 20))
    assert np.all(table["sub_gamma"] < np.minimum(table["catoni"], table["hoeffding_sqrt_n"]))


def test_figures_and_numbers_are_written(tmp_path):
    results = reproduce(tmp_path / "new", max_rows=150)
    assert sorted(results.files) == sorted((tmp_path / "new").iterdir())
    assert image.imread(tmp_path / "new" / "figure_1b.png").std() > 0
    written = np.genfromtxt(tmp_path / "new" / "figure_1c_first.csv", delimiter=",", names=True)
    first = json.loads(json.dumps(results.to_dict(), allow_nan=False))["figure_1c_first"]
    assert written["unproven_catoni"].tolist() == first["unproven_catoni"]
    assert first["n"][-1] == 150
    assert "estimated" in first["constants_origin"]
    assert "estimated from samples" in str(results)


@pytest.mark.parametrize("option", [{"max_rows": 9}, {"max_rows": 1e3}, {"file_format": "doc"}])
def test_bad_options_write_nothing(tmp_path, option):
    with pytest.raises(ValueError, match=next(iter(option))):
        reproduce(tmp_path / "new", **option)
    assert not list(tmp_path.iterdir())
