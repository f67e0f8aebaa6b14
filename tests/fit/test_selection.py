import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import comb, logsumexp

import pacbayes as pb
from support.selection_oracle import (
    T_X,
    T_Y,
    assert_agrees,
    average,
    correlated,
    fit,
    precise_g_average,
    statistics,
    subsets,
)

PRIORS = [
    {},
    {"g": 7.0, "noise_variance": 0.8},
    {"prior": "isotropic", "prior_variance": 0.3, "noise_variance": 1.5},
    {"prior": "scaled", "prior_variance": 2.0, "noise_variance": 0.7},
]
FAMILIES = {
    "subsets": subsets(6),
    "nested": [tuple(range(size)) for size in range(7)],
    "listed": [(3,), (), (0, 3), (0, 3, 5), (1, 2, 4), tuple(range(6))],
}


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("options", PRIORS)
@pytest.mark.parametrize("family", FAMILIES)
def test_agrees_with_fitting_each_model(family, options, fit_intercept):
    X, y = correlated(25, 6)
    options = {**options, "fit_intercept": fit_intercept}
    models = FAMILIES[family]
    choice = pb.select(statistics(X, y), models if family == "listed" else family, **options)
    fits = [fit(X, y, columns, **options) for columns in models]
    assert_agrees(choice, average(X, fits, fit_intercept=fit_intercept), X)
    assert (choice.n_models, choice.exact) == (len(models), True)
    assert choice.best == choice.models[0].columns


@pytest.mark.filterwarnings("ignore:The probable models")
@pytest.mark.parametrize("options", PRIORS[:3])
@pytest.mark.parametrize("case", ["plain", "ill-conditioned", "dependent", "wide"])
@pytest.mark.parametrize("d", [2, 3, 11])
def test_the_tree_agrees_with_the_list_of_all_subsets(d, case, options, instruction_set):
    X, y = correlated(max(3, d - 2) if case == "wide" else 40, d)
    if case in ("ill-conditioned", "dependent"):
        X[:, -1] = X[:, 0] + (case != "dependent") * 1e-5 * X[:, -1]
    models = [c for c in subsets(d) if "prior" in options or len(c) < len(y) - 1]
    stats = statistics(X, y)
    tree, listed = (pb.select(stats, m, model_prior=0.4, **options) for m in ("subsets", models))
    for name in ("log_evidence", "inclusion_probabilities", "coef", "coef_std", "noise_variance"):
        assert_allclose(getattr(tree, name), getattr(listed, name), rtol=1e-9, err_msg=name)
    assert_allclose(tree.predict(X, True), listed.predict(X, True), rtol=1e-9)
    best = [model.probability for model in tree.models]
    assert_allclose(best, [model.probability for model in listed.models[:20]], rtol=1e-9)


@pytest.mark.parametrize("options", PRIORS[1:])
def test_evidence_splits_into_risk_and_kl(options):
    choice = pb.select(statistics(*correlated(40, 5)), **options)
    for model in choice.models:
        split = choice.n_effective * model.empirical_risk + model.kl
        assert split == pytest.approx(-model.log_evidence, rel=1e-13)


@pytest.mark.parametrize("prior", ["scaled", "isotropic", "ard"])
@pytest.mark.parametrize("family", ["subsets", "nested"])
def test_variances_left_out_are_fitted_for_each_model(prior, family):
    X, y = correlated(30, 4, signal=1)
    choice = pb.select(statistics(X, y), family, prior=prior)
    first = second = 0
    for model in choice.models:
        own = X[:, model.columns] if model.columns else np.zeros((30, 1))
        alone = pb.BayesianRegressor(prior=prior).fit(own, y)
        assert model.log_evidence == pytest.approx(alone.log_evidence_, rel=1e-12)
        mean, spread = alone.predict(own, return_std=True)
        first += model.probability * mean
        second += model.probability * (spread**2 + mean**2)
    assert_allclose(choice.predict(X, True), (first, np.sqrt(second - first**2)), rtol=1e-9)


def test_one_model_under_the_g_prior_is_the_regressor():
    X, y = correlated(12, 3)
    choice = pb.select(statistics(X, y), "full")
    alone = pb.BayesianRegressor(prior="g").fit(X, y)
    (model,) = choice.models
    assert_allclose(
        [model.log_evidence, model.empirical_risk, model.kl, model.noise_variance],
        [alone.log_evidence_, alone.empirical_risk_, alone.kl_, alone.noise_variance_],
    )
    assert_allclose(choice.predict(X, True), alone.predict(X, True))
    assert_allclose(choice.predict_interval(X, 0.9), alone.predict_interval(X, 0.9))


@pytest.mark.parametrize("family", ["full", "nested", "subsets"])
def test_grid_of_variances(family):
    X, y = correlated(20, 3)
    grid = {"prior_variance": [0.01, 0.3, 5.0], "noise_variance": [0.5, 1.0, 2.0]}
    models = {"full": [(0, 1, 2)], "nested": FAMILIES["nested"][:4], "subsets": subsets(3)}[family]
    fits = [
        fit(X, y, columns, prior="isotropic", prior_variance=prior, noise_variance=noise)
        for prior, noise, columns in itertools.product(*grid.values(), models)
    ]
    choice = pb.select(statistics(X, y), family, prior="isotropic", **grid)
    assert_agrees(choice, average(X, fits), X)
    assert choice.n_models == 9 * len(models)
    assert "prior variance" in str(choice)


def test_grid_of_g():
    X, y = correlated(20, 4)
    fits = [fit(X, y, columns, g=g) for g in (1, 30, 900) for columns in subsets(4)]
    assert_agrees(pb.select(statistics(X, y), g=[1, 30, 900]), average(X, fits), X)


CHANCES = np.array([0.2, 1.0, 0.5, 0.0, 0.9])


@pytest.mark.parametrize(
    ("model_prior", "weight"),
    [
        ("beta-binomial", lambda c: 1 / comb(5, len(c))),
        (0.2, lambda c: 0.25 ** len(c)),
        (CHANCES, lambda c: np.where(np.isin(range(5), c), CHANCES, 1 - CHANCES).prod()),
    ],
)
def test_model_priors(model_prior, weight):
    X, y = correlated(25, 5)
    weights = [weight(columns) for columns in subsets(5)]
    expected = average(X, [fit(X, y, columns) for columns in subsets(5)], weights)
    choice = pb.select(statistics(X, y), "subsets", model_prior=model_prior)
    assert_agrees(choice, expected, X)
    assert choice.n_models == np.count_nonzero(weights)
    listed = weights if model_prior is CHANCES else model_prior
    assert_agrees(pb.select(statistics(X, y), subsets(5), model_prior=listed), expected, X)


@pytest.mark.parametrize("options", PRIORS[::2])
def test_groups_enter_together(options):
    X, y = correlated(25, 7)
    labels = ["a", "b", "a", "c", "b", "d", "b"]
    whole = [
        tuple(j for j in range(7) if "abcd".index(labels[j]) in chosen) for chosen in subsets(4)
    ]
    choice = pb.select(statistics(X, y), "subsets", groups=labels, **options)
    assert_agrees(choice, average(X, [fit(X, y, c, **options) for c in whole]), X)
    nested = [(), (0, 2), (0, 1, 2, 4, 6), (0, 1, 2, 3, 4, 6), tuple(range(7))]
    choice = pb.select(statistics(X, y), "nested", groups=labels, **options)
    assert_agrees(choice, average(X, [fit(X, y, c, **options) for c in nested]), X)


def test_a_category_may_have_a_column_for_every_level():
    rng = np.random.default_rng(0)
    levels = np.eye(4)[rng.integers(4, size=60)]
    X = np.column_stack([rng.normal(size=(60, 2)), levels])
    y = levels[:, 1] + rng.normal(size=60)
    every = pb.select(statistics(X, y), groups=[0, 1, 2, 2, 2, 2])
    but_one = pb.select(statistics(X[:, :5], y), groups=[0, 1, 2, 2, 2])
    assert_allclose(every.inclusion_probabilities[:5], but_one.inclusion_probabilities)
    assert_allclose(every.predict(X, True), but_one.predict(X[:, :5], True))


def test_work_split_into_tasks_agrees_and_ignores_the_thread_count():
    # Forcing the first two columns each way gives four problems of one task each.
    stats = statistics(*correlated(80, 21, signal=0.3))
    choices = [pb.select(stats, "subsets", n_threads=threads) for threads in (1, 2, 5)]
    assert all(choice.to_dict() == choices[0].to_dict() for choice in choices)
    lists = pb.select(stats, [model.columns for model in choices[0].models])
    assert [m.columns for m in lists.models] == [m.columns for m in choices[0].models]
    parts = [
        pb.select(stats, "subsets", model_prior=[*forced, *[0.5] * 19])
        for forced in itertools.product([0, 1], repeat=2)
    ]
    evidences = np.array([part.log_evidence for part in parts])
    shares = np.exp(evidences - logsumexp(evidences))
    assert choices[0].log_evidence == pytest.approx(logsumexp(evidences, b=0.25), rel=1e-13)
    for name in ("inclusion_probabilities", "coef"):
        expected = shares @ [getattr(part, name) for part in parts]
        assert_allclose(getattr(choices[0], name), expected, rtol=1e-9)


def test_attitude_matches_the_bms_package(shared):
    table = np.loadtxt(shared / "data/selection/attitude.csv", delimiter=",", skiprows=1)
    choice = pb.select(statistics(table[:, 2:], table[:, 1]), "subsets", prior="g")
    published = [0.9996351, 0.1737658, 0.4056392, 0.1665853, 0.1535886, 0.2129325]
    assert_allclose(choice.inclusion_probabilities, published, rtol=0, atol=5e-8)
    assert choice.best == (0,)


def test_the_papers_polynomials():
    generator = np.random.RandomState(42)
    x = generator.uniform(size=15) * 2 * np.pi
    y = np.sin(x) + 0.25 * generator.normal(size=15)
    stats = statistics(np.vander(x, 8, increasing=True), y)
    paper = {"prior_variance": 200, "noise_variance": 1 / 16, "fit_intercept": False}
    choice = pb.select(stats, "nested", prior="isotropic", **paper)
    models = sorted(choice.models, key=lambda model: model.columns)[2:]
    evidences = [50.0064, 54.8103, 30.1619, 37.4873, 43.7316, 51.2141, 59.8043]
    divergences = [10.5137, 16.4657, 22.9678, 29.8362, 37.0443, 44.5970, 52.8529]
    assert_allclose([-model.log_evidence for model in models], evidences, rtol=0, atol=5e-5)
    assert_allclose([model.kl for model in models], divergences, rtol=0, atol=5e-5)
    assert choice.best == (0, 1, 2, 3)


@pytest.mark.parametrize(("family", "degree"), [("nested", 10), ("subsets", 6)])
def test_ill_conditioned_polynomials(family, degree):
    rng = np.random.default_rng(1)
    x = rng.uniform(3, 9, 40) if family == "nested" else rng.uniform(30, 36, 40)
    X, y = x[:, None] ** np.arange(1, degree + 1), np.sin(2 * x) + 0.05 * rng.normal(size=40)
    assert np.linalg.cond((X - X.mean(axis=0)) / X.std(axis=0)) > 1e8
    models = subsets(degree) if family == "subsets" else [range(k) for k in range(degree + 1)]
    evidences, coef, mean, spread = precise_g_average(X, y, models)
    choice = pb.select(statistics(X, y), family, n_best=100)
    found = {model.columns: model.log_evidence for model in choice.models}
    assert_allclose([found[tuple(columns)] for columns in models], evidences, rtol=0, atol=1e-10)
    assert_allclose(choice.coef, coef, rtol=1e-9)
    assert_allclose(choice.predict(X, return_std=True), (mean, spread), rtol=0, atol=1e-6)


def test_coarse_statistics_warn():
    x = np.random.default_rng(1).uniform(3, 9, 400)
    stats = statistics(x[:, None] ** np.arange(1, 8), np.sin(2 * x), precision="double")
    with pytest.warns(pb.PrecisionWarning, match="extended"):
        pb.select(stats, "nested")


def test_bayes_factors_do_not_overflow():
    i = np.arange(2000)
    choice = pb.select(statistics((i % 10)[:, None], i % 10 + i % 3 - 1), "subsets")
    line, level = choice.models
    assert (line.columns, level.columns) == ((0,), ())
    assert line.log_evidence - level.log_evidence == pytest.approx(2582.19071134, abs=1e-8)
    assert (line.probability, level.probability) == (1, 0)


@pytest.mark.parametrize("family", ["subsets", "nested"])
def test_a_repeated_column_counts_for_nothing(family):
    X = np.hstack([T_X, T_X])
    choice = pb.select(statistics(X, T_Y), family)
    models = subsets(2) if family == "subsets" else [(), (0,), (0, 1)]
    expected = average(X, [fit(X, T_Y, columns) for columns in models])
    assert sum(model.probability for model in choice.models) == pytest.approx(1, abs=1e-15)
    assert_allclose(choice.inclusion_probabilities, expected.inclusion_probabilities)
    assert_allclose(choice.predict(X, return_std=True), expected.predictions)
    assert choice.best == (0,)
    assert "count for nothing: 1." in choice.notes[0]


def test_a_constant_or_rounded_sum_counts_for_nothing():
    X, y = correlated(30, 2)
    X += 1e6
    stats = statistics(np.column_stack([np.full(30, 0.1), X, 0.3 * X[:, 0] + 0.7 * X[:, 1]]), y)
    padded, plain = pb.select(stats, [[0, 1, 2, 3], [1, 2]]).models
    assert padded.log_evidence == pytest.approx(plain.log_evidence, rel=1e-14)
    assert pb.select(stats).inclusion_probabilities[0] == pytest.approx(0.5)


def test_the_empty_model_is_a_candidate():
    X, _ = correlated(200, 3)
    y = np.random.default_rng(5).normal(size=200)
    assert pb.select(statistics(X, y)).best == ()
    mean, spread = pb.select(statistics(X, y), [[]]).predict(X, return_std=True)
    assert_allclose(mean, y.mean())
    assert_allclose(spread, y.std(ddof=1) * np.sqrt(1 + 1 / 200))


@pytest.mark.parametrize("family", ["subsets", "nested", "search"])
def test_constant_target(family):
    with pytest.warns(pb.BoundaryWarning):
        choice = pb.select(statistics(T_X, np.full(5, 7.0)), family)
    assert (choice.best, choice.log_evidence) == ((), np.inf)
    assert_array_equal(choice.predict(T_X, return_std=True), [[7] * 5, [0] * 5])
    assert choice.to_dict()["log_evidence"] is None


def test_the_smallest_exact_fit_wins():
    X = np.random.default_rng(0).integers(9, size=(12, 4)).astype(float)
    stats = statistics(X, 2 * X[:, 1] - X[:, 2] + 1)
    assert pb.select(stats).best == (1, 2)
    with pytest.warns(pb.BoundaryWarning):
        choice = pb.select(stats, prior="scaled")
    assert (choice.best, choice.models[0].probability) == ((1, 2), 1)
    assert_allclose(choice.coef, [0, 2, -1, 0])


@pytest.mark.filterwarnings("ignore:The probable models")
@pytest.mark.parametrize("options", PRIORS[::2])
def test_more_columns_than_rows(options):
    X, y = correlated(6, 7)
    models = [columns for columns in subsets(7) if options or len(columns) < 5]
    choice = pb.select(statistics(X, y), **options)
    assert_agrees(choice, average(X, [fit(X, y, c, **options) for c in models]), X, 1e-8)
    assert choice.n_models == len(models)


@pytest.mark.parametrize("family", ["subsets", "nested", "search"])
@pytest.mark.parametrize("target_unit", [1e-6, 1e4])
def test_follows_the_units(family, target_unit):
    X, y = correlated(30, 3)
    units = np.array([1e-150, 1, 1e150])
    plain = pb.select(statistics(X, y), family, n_scans=400)
    scaled = pb.select(statistics(X * units, y * target_unit), family, n_scans=400)
    assert_allclose(scaled.inclusion_probabilities, plain.inclusion_probabilities, rtol=1e-12)
    assert_allclose(scaled.coef * units / target_unit, plain.coef, rtol=1e-12)
    assert_allclose(scaled.coef_std * units / target_unit, plain.coef_std, rtol=1e-12)
    predictions = np.array(scaled.predict(X * units, True)) / target_unit
    assert_allclose(predictions, plain.predict(X, True), rtol=1e-12)


def test_weights_are_counts_and_targets_are_separate():
    X, y = correlated(15, 4)
    counts = np.arange(15) % 4
    weighted = pb.Statistics().update(X, np.column_stack([-y, y]), counts)
    X, y = X.repeat(counts, axis=0), y.repeat(counts)
    expected = average(X, [fit(X, y, columns) for columns in subsets(4)])
    assert_agrees(pb.select(weighted, target=1), expected, X)


def test_bounds_for_selecting_and_averaging():
    stats = statistics(*correlated(30, 4))
    choice = pb.select(stats, **PRIORS[2], fit_intercept=False, model_prior=0.3)
    evidences = [model.log_evidence for model in choice.models]
    priors = np.exp([model.log_prior for model in choice.models])
    constants = {"variance": 0.3, "scale": 0.1, "delta": 0.01}
    comparison = choice.compare_bounds(**constants)
    selecting = pb.bounds.model_selection(evidences, 30, prior=priors, **constants)
    averaging = pb.bounds.model_averaging(evidences, 30, prior=priors, **constants)
    assert_allclose([comparison.selecting, comparison.averaging], [selecting, averaging])
    assert 0 < choice.averaging_gain == pytest.approx(selecting - averaging)
    assert "not certificates" in str(comparison)


def test_intervals_cover():
    rng = np.random.default_rng(0)
    covered = []
    for _ in range(400):
        X = rng.normal(size=(50, 6))
        y = X @ (rng.normal(size=6) * rng.integers(2, size=6)) + rng.normal(size=50)
        lower, upper = pb.select(statistics(X[:30], y[:30])).predict_interval(X[30:])
        covered.append((lower <= y[30:]) & (y[30:] <= upper))
    assert 0.93 < np.mean(covered) < 0.97
