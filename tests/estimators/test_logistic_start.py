"""A start from a sample's fit saves passes, and ends where a start from the base rate does."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import pacbayes as pb
from pacbayes._fit import logistic
from support.tables import use_small_pieces

N = 50_000
RNG = np.random.default_rng(0)
X, NOISE = RNG.normal(size=(N, 4)), RNG.logistic(size=N)
SCORE = X @ [2, -1, 0.5, 0]
LEVEL = np.minimum(RNG.zipf(2.2, N), 12)
FRAME = pd.DataFrame({"x": SCORE, "level": LEVEL.astype(str)})
CASES = {
    "plain": (X, SCORE + NOISE > 0, None),
    "sorted": (X[np.argsort(SCORE + NOISE)], np.sort(SCORE + NOISE) > 0, None),
    "rare class": (X, SCORE + NOISE > 7, None),
    "rare levels": (FRAME, SCORE + np.cos(LEVEL) + NOISE > 0, None),
    "weights": (sparse.csr_array(X), SCORE + NOISE > 0, RNG.integers(0, 40, N) / 20),
}


@pytest.fixture
def fit(monkeypatch):
    """Gives the model, and its number of passes over all the rows."""
    sizes, terms = [], logistic._log_loss_terms

    def counted(classifier, threads, batch):
        sizes.append(batch.X.n_rows)
        return terms(classifier, threads, batch)

    def fit(*data, sampled=True, **options):
        sizes.clear()
        with monkeypatch.context() as patch:
            patch.setattr(logistic, "_log_loss_terms", counted)
            if not sampled:
                patch.setattr(logistic, "_LEAST_SAMPLED", N)
            return pb.BayesianLogisticClassifier(**options).fit(*data), sizes.count(N)

    return fit


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("variance", [None, 2.0])
def test_fewer_passes_reach_the_same_fit(fit, case, variance):
    model, passes = fit(*CASES[case], prior_variance=variance)
    slow, slow_passes = fit(*CASES[case], prior_variance=variance, sampled=False)
    assert passes < slow_passes
    assert model.prior_variance_ == pytest.approx(slow.prior_variance_, rel=0.04)
    assert model.approximate_log_evidence_ == pytest.approx(
        slow.approximate_log_evidence_, abs=2e-3
    )
    same_prior, _ = fit(*CASES[case], prior_variance=model.prior_variance_, sampled=False)
    assert_allclose(model.coef_, same_prior.coef_, atol=1e-7)
    assert_allclose(np.diag(model.covariance_), np.diag(same_prior.covariance_), rtol=1e-3)


def test_a_sample_that_misleads_costs_one_pass(fit):
    """The rows that carry the weight, and the opposite slope, are not sampled."""
    weights = np.where(logistic.row_keys(0, 0, N) > 0.999, 1e4, 1)
    data = X[:, :1], (SCORE + NOISE > 0) ^ (weights > 1), weights
    model, passes = fit(*data, prior_variance=1.0)
    slow, slow_passes = fit(*data, prior_variance=1.0, sampled=False)
    assert (passes, model.coef_) == (slow_passes + 1, slow.coef_)


def test_a_sample_may_lack_a_class(fit):
    y = np.arange(N) == 0
    model, slow = (fit(X, y, 2.0, prior_variance=0.1, sampled=s)[0] for s in (True, False))
    assert model.coef_.tolist() == slow.coef_.tolist()


def test_a_file_in_pieces_gives_the_fit_of_its_arrays(fit, monkeypatch, tmp_path):
    use_small_pieces(monkeypatch, 1 << 18)
    y = SCORE + NOISE > 0
    pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": y}).to_csv(tmp_path / "rows.csv", index=False)
    model, _ = fit(pb.read_table(tmp_path / "rows.csv", "y"))
    assert_allclose(model.coef_, fit(X[:, :2], y)[0].coef_, rtol=1e-9)
