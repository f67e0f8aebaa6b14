"""Correct digits on ill-conditioned problems, against the exact solution of the same doubles."""

import numpy as np
import pytest

import pacbayes as pb
from support.oracles import correct_digits, exact_ridge

pytestmark = pytest.mark.filterwarnings("error::pacbayes.PrecisionWarning")

NIST_DEGREES = {"Filip": 10, "Longley": None, "NoInt1": 1, "NoInt2": 1, "Norris": 1, "Pontius": 2}
NIST_DEGREES |= {f"Wampler{number}": 5 for number in range(1, 6)}


def least_squares(X, y, **options):
    model = pb.BayesianRegressor(prior_variance=np.inf, **options).fit(X, y)
    return np.append(model.coef_, model.intercept_) if model.fit_intercept else model.coef_


def monomials(x, degree):
    return np.vander(x, degree + 1, increasing=True)[:, 1:]


@pytest.mark.filterwarnings("ignore::pacbayes.BoundaryWarning")
@pytest.mark.parametrize("name", NIST_DEGREES)
def test_nist(shared, instruction_set, name):
    table = np.loadtxt(shared / "data" / "nist" / f"{name}.dat", skiprows=60)
    y, degree, intercept = table[:, 0], NIST_DEGREES[name], not name.startswith("NoInt")
    X = monomials(table[:, 1], degree) if degree else table[:, 1:]
    expected = exact_ridge(X, y, intercept=intercept)
    digits = correct_digits(least_squares(X, y, fit_intercept=intercept), expected)
    print(f"{name}: {digits:.1f} digits")
    assert digits >= 12


def test_the_papers_degree_7_polynomial(instruction_set):
    generator = np.random.RandomState(42)
    x = generator.rand(15) * 2 * np.pi
    X, y = np.vander(x, 8, increasing=True), np.sin(x) + generator.randn(15) / 4
    model = pb.BayesianRegressor(
        prior="isotropic", prior_variance=200, noise_variance=1 / 16, fit_intercept=False
    ).fit(X, y)
    digits = correct_digits(model.coef_, exact_ridge(X, y, 1 / 16 / 200, intercept=False))
    print(f"degree 7: {digits:.1f} digits")
    assert digits >= 12


@pytest.mark.parametrize("kind", ["monomials", "timestamps"])
@pytest.mark.parametrize("batches", [1, 50])
def test_a_million_rows(kind, batches):
    # Rows drawn from a few thousand distinct ones have an exact solution that is quick to find.
    generator = np.random.default_rng(1)
    x = np.sort(generator.uniform(0, 2 * np.pi, 3000))
    X = monomials(x, 7) if kind == "monomials" else np.column_stack([1.7e9 + 600 * x, x**2])
    y = np.sin(x) + generator.normal(size=3000) / 4
    rows = np.sort(generator.integers(3000, size=10**6))
    model = pb.BayesianRegressor(prior_variance=np.inf)
    for part in np.split(rows, batches):
        model.partial_fit(X[part], y[part])
    expected = exact_ridge(X, y, weights=np.bincount(rows, minlength=3000).tolist())
    digits = correct_digits(np.append(model.coef_, model.intercept_), expected)
    print(f"{kind}: {digits:.1f} digits")
    assert digits >= 10


@pytest.mark.parametrize("d", [45, 60])
def test_wide_ill_conditioned_problems(d):
    generator = np.random.default_rng(d)
    mixing = np.eye(d) - 0.25 * np.triu(np.ones((d, d)), 1).round()
    X = generator.integers(-9, 9, (3 * d, d)) @ mixing * 2.0 ** generator.integers(-9, 9, d)
    w = generator.integers(1, 9, d).astype(float)
    with pytest.warns(pb.BoundaryWarning):
        assert correct_digits(least_squares(X, X @ w, fit_intercept=False), w) >= 14


def test_few_digits_are_reported_with_the_remedy():
    generator = np.random.default_rng(2)
    X, y = monomials(generator.uniform(0, 6, 500), 8), generator.normal(size=500)
    with pytest.warns(pb.PrecisionWarning, match="precision='extended'"):
        model = pb.BayesianRegressor(prior_variance=np.inf, precision="double").fit(X, y)
    assert model.digits_ == pytest.approx(
        correct_digits(model.coef_, exact_ridge(X, y)[:-1]), abs=2
    )
