"""The core's row loops against plain NumPy and SciPy."""

import numpy as np
import pytest
from scipy import integrate, optimize, stats

import pacbayes as pb
from pacbayes._base.arrays import as_columns
from pacbayes._certify.losses import UNBOUNDED, Miss, SquaredError
from pacbayes._certify.predictor import LinearModels
from pacbayes._certify.scorer import TOLERANCES, Scorer
from pacbayes._core import certificates as core
from pacbayes._core import tallies
from pacbayes._core.linear import LinearModel
from pacbayes._core.splitting import Split, digest_rows, smallest_keys
from pacbayes._data.sources import ArraySource, Batch
from pacbayes._data.splitting import resolve_seed, row_keys, sample_rows
from pacbayes._design.inputs import as_source

EDGES = [0.2, 0.5, 0.5, 0.9]
LAYOUTS = {
    "C": lambda X: X,
    "Fortran": np.asfortranarray,
    "float32": lambda X: X.astype(np.float32),
    "reversed": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "columns": lambda X: tuple(X.T.copy()),
}


def problem(n, functions=3, d=4):
    rng = np.random.default_rng(n)
    X = rng.normal(size=(n, d)).astype(np.float32).astype(np.float64)
    centre, table = rng.normal(size=d), rng.normal(size=(functions, d + 1))
    values = (X - centre) @ table[:, :-1].T + table[:, -1]
    return X, rng.uniform(-2, 3, n), centre, table, values


def rows_between(seed, offset, count, low, high):
    return np.flatnonzero(Split(seed, offset, [low, high]).parts_of(count) == 0)


def count_misses(scorer, models, tolerances):
    cells = scorer.errors(models, Miss())
    return [cells.counted[cells.steps > step].sum() for step in TOLERANCES.steps_above(tolerances)]


def test_keys_never_change_and_look_uniform():
    # With a seed of 0 they are the published outputs of SplitMix64.
    assert list(row_keys(0, 0, 2) * 2**53) == [0xE220A8397B1DCDAF >> 11, 0x6E789E6AA1B965F4 >> 11]
    keys = np.array([row_keys(seed, 10**12, 20_000) for seed in range(4)])
    assert stats.kstest(keys.ravel(), "uniform").pvalue > 0.001
    correlations = np.corrcoef([*keys[:, 1:], keys[0, :-1]]) - np.eye(5)
    assert np.abs(correlations).max() < 0.03


def test_parts_and_samples_follow_the_keys():
    keys = row_keys(5, 30, 5000)
    expected = np.flatnonzero((keys >= 0.25) & (keys < 0.3))
    assert np.array_equal(rows_between(5, 30, 5000, 0.25, 0.3), expected)
    sample = sample_rows(as_source(np.zeros((5000, 1)), np.arange(5000.0)), 5, 100)
    assert np.array_equal(sample.y, np.argsort(row_keys(5, 0, 5000))[:100])
    for seed in range(500):  # A few of these need a second threshold.
        assert smallest_keys(seed, 0, 99, 1, 0) == [row_keys(seed, 0, 99).argmin()]
    from_middle = np.argsort(keys)[np.count_nonzero(keys < 0.5) :]
    for size in (10, 5000):
        assert np.array_equal(smallest_keys(5, 30, 5000, size, 0.5), from_middle[:size])


def test_parts_at_crowded_edges_and_at_keys_themselves():
    keys = row_keys(5, 0, 20_000)
    edges = np.sort([0, 0, *np.sort(keys)[7000:7040], *np.nextafter(keys[:9], 1), 0.5, 1, 1])
    expected = np.searchsorted(edges, keys, side="right") - 1
    assert np.array_equal(Split(5, 0, edges).parts_of(len(keys)), expected)
    groups = np.random.default_rng(0).integers(len(keys), size=len(keys))
    assert np.array_equal(Split.of_groups(5, groups, edges).parts_of(len(keys)), expected[groups])
    assert smallest_keys(5, 0, len(keys), 1, keys[3]) == [3]
    assert smallest_keys(5, 0, len(keys), 1, np.nextafter(keys[3], 1)) != [3]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("d", [1, 6, 21])
def test_scoring_counts_the_very_numbers_that_are_predicted(instruction_set, layout, d):
    X, _, centre, table, _ = problem(4611, d=d)
    choices = np.random.default_rng(0).integers(3, size=len(X))
    models, rows = LinearModels(centre, table, (-2, 3)), as_columns(X)
    each = np.array([models.average(rows, weights, 1) for weights in np.eye(3)])
    found = models.chosen(rows._replace(blocks=LAYOUTS[layout](X)), choices, 2)
    assert np.array_equal(found, np.choose(choices, each))


@pytest.mark.parametrize(
    ("value", "problem_"), [(np.nan, "NaN"), (np.inf, "inf"), (1e200, "large")]
)
def test_a_chosen_function_refuses_bad_values_though_it_is_clipped(value, problem_):
    X, _, centre, table, _ = problem(5000)
    X[4500, 2] = value
    with pytest.raises((ValueError, ArithmeticError), match=f"4500.*{problem_}"):
        LinearModels(centre, table, (-2, 3)).chosen(as_columns(X), np.ones(len(X), int), 2)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_digest_is_the_same_in_every_layout(instruction_set, layout):
    X, y, *_ = problem(1300, d=11)
    X[::7] = 0
    assert digest_rows(LAYOUTS[layout](np.where(X == 0, -0.0, X)), y, 3, 2) == digest_rows(
        X, y, 3, 1
    )


def test_segment_sums_against_numpy(instruction_set):
    rng, sums = np.random.default_rng(0), tallies.SegmentSums()
    segments = rng.integers(5, size=30_000) ** 2
    losses = rng.choice([0, 1, tallies.UNCOUNTED, *rng.random(5)], len(segments))
    for rows in np.split(np.arange(len(losses)), [1, 1, 9000]):
        sums.add(losses[rows], segments[rows])
    counted = np.maximum(losses, 0)
    columns = [None, losses >= 0, counted, *(np.log1p(-bet * counted) for bet in tallies.BETS)]
    expected = np.transpose([np.bincount(segments, column) for column in columns])
    np.testing.assert_allclose(sums.table(), expected, rtol=1e-11)
    for loss, segment in [(np.nan, 0), (1.5, 0), (-0.5, 0), (0.5, -1)]:
        with pytest.raises(ValueError, match="must be"):
            sums.add(np.array([loss]), np.array([segment]))


@pytest.mark.parametrize("state", [-1, 2**63, 1.5, "7", True])
def test_bad_seeds(state):
    with pytest.raises(ValueError, match="random_state"):
        resolve_seed(state)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("n", [1, 13, 20_001])
def test_linear_tallies(instruction_set, layout, n):
    X, y, centre, table, values = problem(n)
    part = np.searchsorted(EDGES, row_keys(3, 50, n), side="right") - 1
    counted = np.flatnonzero((part >= 0) & (part < 3))
    errors = np.abs(np.clip(values[counted, part[counted]], -2, 3) - y[counted])
    models, X = (
        LinearModels(centre, table, (-2, 3)),
        as_columns(X)._replace(blocks=LAYOUTS[layout](X)),
    )
    scorer = Scorer(ArraySource(Batch(X, y, None, 50)), len(counted), 2, 3, EDGES)

    losses, log_products = scorer.losses(models, SquaredError((-2, 3)), [0.1, 0.99])
    assert np.array_equal(Split(3, 50, EDGES).parts_of(n), np.where(part < 3, part, -1))
    assert losses == pytest.approx(np.sum(errors**2) / 25, rel=1e-12)
    expected = [np.log1p(-bet * errors**2 / 25).sum() for bet in (0.1, 0.99)]
    assert log_products == pytest.approx(expected, rel=1e-11)
    for tolerances in ([1.0], [0.5, 1.0, 4.0]):
        misses = count_misses(scorer, models, tolerances)
        assert list(misses) == [np.count_nonzero(errors > limit) for limit in tolerances]


def test_an_error_equal_to_the_tolerance_is_no_miss():
    constant = LinearModels(np.zeros(1), np.zeros((1, 2)), UNBOUNDED)
    scorer = Scorer(as_source(np.ones((3, 1)), [1.0, -1.0, 2.0]), 3, 1)
    assert scorer.losses(constant, Miss(tolerance=1.0)).total == 1
    assert list(count_misses(scorer, constant, [1.0])) == [1]
    assert list(count_misses(scorer, constant, [1.0, 2.0])) == [1, 0]


def test_a_loss_out_of_range_and_rows_that_change_are_refused():
    constant = LinearModels(np.zeros(1), np.zeros((1, 2)), UNBOUNDED)
    source = as_source(np.ones((3, 1)), [1.0, -1.0, 2.0])
    with pytest.raises(ValueError, match=r"in \[0, 1\]"):
        Scorer(source, 3, 1).losses(constant, SquaredError((0, 1)))
    with pytest.raises(ValueError, match="changed between passes"):
        Scorer(source, 4, 1).losses(constant, Miss(tolerance=1.0))


@pytest.mark.parametrize(("n", "d"), [(40_000, 3), (500, 70)])
def test_statistics_by_part(n, d):
    X, y, *_ = problem(n, d=d)
    parts = core.statistics_by_part(X, y, Split(3, 0, EDGES), 2)
    rows = rows_between(3, 0, n, 0.5, 0.9)
    expected = pb.Statistics().update(X[rows], y[rows])._sums
    assert [part.weight for part in parts[1:]] == [0, len(rows)]
    np.testing.assert_allclose(parts[2].values(), expected.values(), rtol=1e-11, atol=1e-9)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("d", [1, 5, 20])
def test_no_bit_of_a_part_depends_on_other_rows_or_threads(instruction_set, layout, d):
    n, split = 140_000, Split(3, 0, EDGES)
    X, y, *_ = problem(n, d=d)
    rows = rows_between(3, 0, n, 0.2, 0.5)
    sums = core.statistics_by_part(LAYOUTS[layout](X), y, split, 2)[0].values()
    expected = pb.Statistics().update(X[rows], y[rows])._sums.values()
    np.testing.assert_allclose(sums, expected, rtol=1e-6, atol=1e-4)
    X[np.delete(np.arange(n), rows)] += 5
    changed = core.statistics_by_part(LAYOUTS[layout](X), y, split, 1)[0].values()
    np.testing.assert_array_equal(changed, sums)


def test_a_bad_value_in_a_large_split_is_located():
    X, y, *_ = problem(70_000, d=5)
    X[66_001, 3] = np.nan
    with pytest.raises(ValueError, match=r"row 66,?001, column 3"):
        pb.CertifiedRegressor(loss="tolerance", tolerance=1).fit(X, y)


def closed_form(tolerance):
    return (SquaredError((-2, 3)) if tolerance is None else Miss(None, tolerance)).under_gaussian()


def gaussian_loss(mean, spread, target, tolerance):
    model = LinearModel([0], [0, mean], [[0, spread]])
    return closed_form(tolerance).of_rows(model, np.zeros((1, 1)), np.array([target]), 1)[0], model


@pytest.mark.parametrize("mean", [-50, -2, 0.7, 3.5])
@pytest.mark.parametrize("spread", [1e-6, 0.3, 40])
def test_gaussian_closed_forms(instruction_set, mean, spread):
    def expectation(function):
        a, b = np.clip((np.array([-2, 3]) - mean) / spread, -12, 12)
        inside = integrate.quad(lambda z: function(mean + spread * z) * np.exp(-z * z / 2), a, b)
        ends = function(-2) * stats.norm.cdf(a) + function(3) * stats.norm.sf(b)
        return inside[0] / np.sqrt(2 * np.pi) + ends

    loss, models = gaussian_loss(mean, spread, 1.0, None)
    assert 25 * loss == pytest.approx(expectation(lambda f: (f - 1) ** 2), rel=1e-9)
    prediction = models.predict_mean_of_draws((-2, 3), np.zeros((1, 1)), 1)
    assert prediction == pytest.approx(expectation(lambda f: f), rel=1e-9)
    misses = stats.norm.cdf(-1, mean, spread) + stats.norm.sf(3, mean, spread)
    assert gaussian_loss(mean, spread, 1.0, 2.0)[0] == pytest.approx(misses, rel=1e-12)


@pytest.mark.parametrize("spread", [1e4, 1e9, 1e100])
def test_a_huge_spread_lands_on_the_ends(spread):
    assert 25 * gaussian_loss(0.5, spread, 1.0, None)[0] == pytest.approx(6.5, rel=1e-3)


def test_no_spread_is_a_fixed_prediction():
    assert 25 * gaussian_loss(0.5, 0, 1.0, None)[0] == pytest.approx(0.25)
    assert [gaussian_loss(0.5, 0, 1.0, limit)[0] for limit in (0.4, 0.6)] == [1, 0]


@pytest.mark.parametrize("tolerance", [None, 1.0, "sign"])
def test_the_gradient_of_the_objective(tolerance):
    X, y, centre, functions, _ = problem(301, functions=4)
    prior = LinearModel(centre, functions[0], functions[1:])
    loss = core.GaussianLoss.wrong_sign() if tolerance == "sign" else closed_form(tolerance)
    y = (y > 0) * 1.0 if tolerance == "sign" else y
    minimiser = core.BoundMinimiser(prior, loss, X, y, 1)

    def objective(point):
        posterior = core.Whitened(point[:3], point[3:])
        total = loss.of_rows(posterior.applied_to(prior.with_spread(0.7)), X, y, 1).sum()
        *slopes, same_total = 301 * np.array(minimiser.risk(posterior, 0.7))
        assert same_total == pytest.approx(total)
        return total, slopes

    point = np.array([0.3, -0.2, 0.1, -1.0, -0.5, 0.2])
    numeric = optimize.approx_fprime(point, lambda at: objective(at)[0], 1e-7)
    assert objective(point)[1] == pytest.approx(numeric, rel=1e-4, abs=1e-4)


def test_divergences():
    shift, log_spread, normals = np.random.default_rng(0).normal(size=(3, 4))
    posterior, spread = core.Whitened(shift, log_spread), np.exp(log_spread)
    expected = pb.bounds.gaussian_kl(shift, np.diag(spread**2), np.zeros(4), np.eye(4))
    assert posterior.kl() == pytest.approx(expected)
    draw = shift + spread * normals
    ratio = stats.norm.logpdf(draw, shift, spread) - stats.norm.logpdf(draw)
    assert posterior.log_density_ratio(normals) == pytest.approx(ratio.sum())


@pytest.mark.parametrize(("n", "scale"), [(300, 1.0), (3, 1.0), (300, 1e-9), (300, 1e9)])
def test_the_data_free_prior_stays_on_its_grid(n, scale):
    X, y, *_ = problem(n)
    prior = core.start_regression(X * scale, y + X[:, 0], 0.5, True, 1.0, 1).prior
    covariance = prior.covariance()
    spreads = np.sqrt(np.diag(covariance))
    assert not prior.mean.any()
    np.testing.assert_allclose(covariance / np.outer(spreads, spreads), np.eye(5), atol=1e-12)
    exponents = np.log2(spreads / 0.5).round(9)
    assert set(exponents[:4]) in [{a} for a in range(-24, 8)]
    assert exponents[4] / 2 in range(-2, 6)
    assert core.DATA_FREE_PRIORS == 32 * 8


def test_the_best_constant_misses_least():
    y = np.random.default_rng(0).exponential(size=200)
    least = min(np.mean((y < start) | (y > start + 0.6)) for start in y)
    assert core.constant_miss_rate(y, 0.3) == pytest.approx(least)
