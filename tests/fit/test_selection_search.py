import numpy as np
import pytest
from numpy.testing import assert_allclose

import pacbayes as pb
from support.selection_oracle import correlated, statistics


def assert_estimates(search, exact):
    gap = np.abs(search.inclusion_probabilities - exact.inclusion_probabilities)
    assert (gap < 6 * search.inclusion_errors + 1e-3).all()
    assert gap.max() < 0.03
    assert search.models[0].log_evidence == pytest.approx(exact.models[0].log_evidence)
    assert search.log_evidence == pytest.approx(exact.log_evidence, abs=0.06)
    assert search.models[0].probability == pytest.approx(exact.models[0].probability, rel=0.06)
    assert search.averaging_gain <= exact.averaging_gain * (1 + 1e-9)
    assert (search.exact, search.n_models) == (False, exact.n_models)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"model_prior": "beta-binomial"},
        {"model_prior": [1, 0, *[0.3] * 14]},
        {"groups": [0, 1, 1, 2, 3, 3, 3, *range(4, 13)]},
        {"prior": "scaled", "prior_variance": 0.2, "noise_variance": 1.0},
    ],
)
def test_estimates_the_enumeration(options):
    X, y = correlated(60, 16, seed=3)
    stats = statistics(X, y)
    search = pb.select(stats, "search", n_scans=6000, **options)
    exact = pb.select(stats, "subsets", **options)
    assert_estimates(search, exact)
    assert_allclose(search.predict(X, True), exact.predict(X, True), atol=0.05)


def test_moves_between_copies():
    X, y = correlated(300, 8, signal=2)
    jitter = 1e-9 * np.random.default_rng(0).normal(size=300)
    X[:, 1], X[:, 4], X[:, 7] = X[:, 0], X[:, 3] + jitter, X[:, 6] - X[:, 5]
    stats = statistics(X, y)
    options = {"model_prior": 1e-4}
    assert_estimates(pb.select(stats, "search", **options), pb.select(stats, "subsets", **options))


def test_us_crime(shared):
    table = np.loadtxt(shared / "data/selection/uscrime.csv", delimiter=",", skiprows=1)[:, 1:]
    logs = np.log(table + (np.arange(16) == 1))
    stats = statistics(logs[:, :-1], logs[:, -1])
    assert_estimates(pb.select(stats, "search"), pb.select(stats, "subsets"))


def test_finds_a_few_columns_among_more_than_there_are_rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 150))
    y = X[:, [5, 70, 149]] @ [2, -2, 1.5] + rng.normal(size=60)
    choice = pb.select(statistics(X, y), model_prior="beta-binomial", n_scans=400)
    assert choice.best == (5, 70, 149)
    assert tuple(np.flatnonzero(choice.inclusion_probabilities > 0.9)) == choice.best
    assert "about 10^" in str(choice)


@pytest.mark.filterwarnings("ignore:The search's chains")
def test_says_when_its_estimates_are_poor():
    X, y = correlated(20, 60)
    with pytest.warns(UserWarning, match="beta-binomial"):
        choice = pb.select(statistics(X, y), n_scans=16)
    assert "Raise n_scans" in "".join(choice.notes)
    assert "seldom met a model twice" in "".join(choice.notes)


def test_the_seed_alone_decides():
    stats = statistics(*correlated(100, 24))

    def search(**options):
        return pb.select(stats, n_scans=800, **options).to_dict()

    assert search(n_threads=1) == search(n_threads=3)
    assert search(random_state=1) != search()
    assert search(random_state=np.random.RandomState(1)) == search(
        random_state=np.random.RandomState(1)
    )
