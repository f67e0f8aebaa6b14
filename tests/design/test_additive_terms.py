"""The rows and the priors of additive terms, against slow and dense versions."""

import numpy as np
import pytest
from scipy import integrate
from scipy.interpolate import BSpline

from pacbayes._core import terms as core
from pacbayes._design.additive_terms import Product, Rules
from pacbayes._design.factors import Bins, Cubic, Curve, Hats, Levels, Slope
from pacbayes._design.quantiles import Quantiles
from support.additive import dense

KNOTS = np.array([0.0, 0.3, 1.0, 1.2, 2.5, 4.0])
X = np.append(np.random.default_rng(0).uniform(-1, 5, 20_000), [*KNOTS, np.nan])


def rows_of(factor, x=X, threads=2):
    return dense([Product.whole(factor).rows({factor.variable: x}, threads)])


@pytest.mark.parametrize("blank", [False, True])
def test_hats_interpolate_and_stay_level_beyond_their_range(blank):
    places = np.array([0, 0.5, 1, 1.25, 2, 3])
    rows, place = rows_of(Hats(0, blank, KNOTS, places)), np.interp(X[:-1], KNOTS, places)
    expected = np.maximum(1 - np.abs(place[:, None] - np.arange(4)), 0)
    np.testing.assert_allclose(rows[:-1, :4], expected, atol=1e-14)
    assert rows[-1].tolist() == [0] * 4 + [1] * blank


@pytest.mark.parametrize("blank", [False, True])
def test_cubic_splines_are_scipys(blank):
    expected = BSpline.design_matrix(X[:-1].clip(0, 4), np.pad(KNOTS, 3, "edge"), 3).toarray()
    rows = rows_of(Cubic(0, blank, KNOTS, False))
    np.testing.assert_allclose(rows[:-1, :8], expected, atol=1e-14)
    assert rows[-1].tolist() == [0] * 8 + [1] * blank


def test_a_cyclic_spline_repeats_and_has_no_seam():
    spline, x = Cubic(0, False, KNOTS, True), X[:-1]
    np.testing.assert_allclose(rows_of(spline, x), rows_of(spline, x - 12), atol=1e-12)
    np.testing.assert_allclose(rows_of(spline, x).sum(axis=1), 1)
    near = rows_of(spline, np.array([-2e-5, -1e-5, 0, 1e-5, 2e-5]))
    assert np.abs(np.diff(near, 3, axis=0)).max() < 1e-12


@pytest.mark.parametrize("cyclic", [False, True])
def test_the_penalty_is_the_integral_of_the_squared_second_derivative(cyclic):
    spline, x = Cubic(0, False, KNOTS, cyclic), np.linspace(0, 4, 8001)
    heights = np.random.default_rng(1).normal(size=spline.size)
    bends = np.diff(rows_of(spline, x) @ heights, 2) * 8000**2
    wiggles, line = spline.penalties
    assert heights @ wiggles @ heights == pytest.approx(
        integrate.trapezoid(bends**2, dx=1 / 8000), rel=0.01
    )
    assert np.abs(wiggles @ line).max() < 1e-9
    assert np.linalg.eigvalsh(wiggles + line).min() > 0.01


def test_a_curve_of_smoothness_two_is_a_random_walk():
    positions = KNOTS / 4
    penalty = Curve(0, False, KNOTS, np.arange(6.0), positions, 2.0).penalty
    heights = np.random.default_rng(2).normal(size=(6, 3))
    heights -= np.convolve(np.diff(positions), [0.5, 0.5]) @ heights
    ratios = np.diag(heights.T @ penalty @ heights) / (
        1 / np.diff(positions) @ np.diff(heights.T).T ** 2
    )
    np.testing.assert_allclose(ratios, ratios[0])


@pytest.mark.parametrize("threads", [1, 3])
def test_a_product_is_the_kronecker_product_of_its_factors(threads):
    rng = np.random.default_rng(3)
    values = [X, rng.choice([2.0, 5.0, 7.0, np.nan], len(X)), rng.normal(size=len(X))]
    factors = (
        Cubic(0, True, KNOTS, False),
        Levels(1, True, np.array([2.0, 7])),
        Slope(2, False, 0, 1),
    )
    levels = np.column_stack([values[1] == 2, values[1] == 7, np.isnan(values[1])])
    whole = np.einsum("ni,nj,n->nij", rows_of(factors[0]), levels, values[2]).reshape(len(X), -1)
    cells = np.flatnonzero(rng.random(27) < 0.7)
    np.testing.assert_allclose(
        dense([Product(factors, cells).rows(values, threads)]), whole[:, cells]
    )


def test_combinations_of_very_many_levels_are_found():
    many = Levels(0, False, np.arange(5000.0))
    product = Product((many, Levels(1, False, many.values)), np.array([7, 4999 * 5000 + 3]))
    found = product.rows([np.array([4999.0, 0, 1, 9000]), np.array([3.0, 7, 7, 7])], 1)
    assert found.codes.tolist() == [1, 0, -1, -1]


def test_rules_are_conjunctions():
    rng = np.random.default_rng(4)
    values = [X, rng.integers(0, 6, len(X)).astype(float)]
    factors = [Bins(0, True, KNOTS), Levels(1, False, np.arange(4.0))]
    meets = rng.random((150, 2, 256)) < 0.6
    table = np.column_stack([*np.indices((150, 2)).reshape(2, -1), meets.reshape(300, 256)])
    first = np.where(np.isnan(X), 255, np.searchsorted(KNOTS, X))
    second = np.where(values[1] < 4, values[1], 255).astype(int)
    expected = (meets[:, 0, first] & meets[:, 1, second]).T
    assert np.array_equal(dense([Rules.of_table(factors, table).rows(values, 2)]), expected)


def test_a_pairs_gain_is_its_log_bayes_factor():
    rng = np.random.default_rng(5)
    a, b = rng.integers(0, 3, (2, 600)).astype(np.uint8)
    slopes, Z = rng.normal(size=600) + (a == b), np.eye(9)[3 * a + b]

    def gain(precision):
        covariance = np.eye(600) + Z @ Z.T / precision
        misfit = slopes @ np.linalg.solve(covariance, slopes) - slopes @ slopes
        return -(misfit + np.linalg.slogdet(covariance)[1]) / 2

    expected, levels = max(map(gain, 4.0 ** np.arange(-1, 5))), [(np.arange(3.0), 3)]
    limits = {"most_pairs": 1, "most_columns": 9, "least_gain": 0, "column_cost": 0, "threads": 1}
    (found,) = core.find_pairs([(a, levels), (b, levels)], [(0, 1)], slopes, np.ones(600), **limits)
    assert found[4] == pytest.approx(expected)
    assert np.abs(Z.T @ slopes / Z.sum(axis=0)).max() < 0.1


def test_quantiles_count_a_weight_as_repeats():
    rng = np.random.default_rng(6)
    x, weights = np.append(rng.lognormal(size=999).round(2), np.nan), rng.integers(1, 5, 1000)
    weighted = Quantiles.of(x, weights.astype(float), 20)
    repeated = Quantiles.of(x.repeat(weights), np.ones(weights.sum()), 20)
    assert np.array_equal(weighted.values, repeated.values)
    assert (len(weighted.values), *weighted.values[[0, -1]]) == (20, np.nanmin(x), np.nanmax(x))


@pytest.mark.parametrize(
    "edges",
    [[], [2], range(300), np.geomspace(1e-9, 1e9, 70), [-1e308, 0, 1e308], [0, 5e-324], [1, 1, 3]],
    ids=["none", "one", "even", "skewed", "vast", "tiny", "tied"],
)
def test_bins_are_those_of_a_plain_search(edges):
    edges = np.array(edges, float)
    near = np.r_[edges, np.nextafter(edges, np.inf), np.nextafter(edges, -np.inf)]
    x = np.r_[
        near, np.random.default_rng(0).normal(0, 100, 999), -np.inf, np.inf, -1.7e308, 1.7e308
    ]
    for values in (x, x[-5:], x[:1]):
        assert np.array_equal(core.bin_codes(values, edges, 2), np.searchsorted(edges, values))
