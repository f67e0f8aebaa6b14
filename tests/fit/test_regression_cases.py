"""Inputs that other regression tools are known to get wrong."""

import numpy as np
import polars as pl
import pytest

import pacbayes as pb
from support.oracles import correct_digits, exact_ridge, linear_data, precise_log_evidence

pytestmark = pytest.mark.filterwarnings("error")

X = np.arange(5.0)[:, None]
Y = np.array([1.0, 3, 2, 5, 4])
UNIT = {"prior": "isotropic", "prior_variance": 1, "noise_variance": 1}


def fit(X=X, y=Y, weights=None, **options):
    return pb.BayesianRegressor(**options).fit(X, y, weights)


def near(value):
    return pytest.approx(value, rel=1e-11)


def test_evidence_has_its_sign_and_constants():
    assert fit(**UNIT, fit_intercept=False).log_evidence_ == near(-10.5213636876)
    assert (fit(**UNIT).log_evidence_, *fit(**UNIT).coef_) == near((-6.96561086013, 8 / 11))


def test_evidence_is_that_of_the_final_variances():
    model = fit()
    found = (*model.coef_, model.noise_variance_, model.log_evidence_)
    assert found == near((0.65, 1.2, -6.87738546319))


def test_spread_includes_the_intercept_and_the_centring():
    assert fit(**UNIT).predict([[2]], return_std=True)[1] == near([1.09544511501])
    assert fit(X + 100, **UNIT).predict([[0]], return_std=True)[1] == near([30.7736605203])


def test_intervals_are_wide_on_few_rows():
    assert np.ravel(fit().predict_interval([[10]])) == pytest.approx([-0.5265, 15.4329], abs=5e-5)


@pytest.mark.parametrize("prior", ["scaled", "ard"])
@pytest.mark.parametrize(("x_unit", "y_unit"), [(1, 1e4), (1, 1e-6), (1000, 1), (1e-70, 1e70)])
def test_answers_follow_the_units(prior, x_unit, y_unit):
    assert fit(X * x_unit, Y * y_unit, prior=prior).coef_ * x_unit / y_unit == pytest.approx([0.65])


def test_weights_are_counts():
    weights = [1, 2, 1, 3, 1]
    weighted, repeated = fit(weights=weights), fit(X.repeat(weights, axis=0), Y.repeat(weights))
    assert weighted.coef_ == near([0.81018713944])
    assert weighted.log_evidence_ == near(repeated.log_evidence_)
    assert weighted.predict_interval(X)[1] == near(repeated.predict_interval(X)[1])


def test_a_negative_weight_is_named():
    with pytest.raises(ValueError, match="row 2: the weight is -1"):
        fit(weights=[1, 1, -1, 1, 1])


def test_covariance_keeps_the_null_space():
    model = fit([[1, 0, 1], [0, 1, 1]], [1, 2], **UNIT, fit_intercept=False)
    assert np.diag(model.covariance_) == near([0.625, 0.625, 0.5])


def test_float32_sums_do_not_drift():
    i = np.arange(10**6)
    features = np.column_stack([1000 + i % 7, 2000 + i % 11]).astype(np.float32)
    with pytest.warns(pb.BoundaryWarning):
        model = fit(features, features[:, 0] + 2 * features[:, 1])
    assert model.coef_ == pytest.approx([1, 2], rel=1e-15)


def test_timestamps():
    assert fit(1.7e9 + 60 * X, prior_variance=np.inf).coef_ == near([0.0133333333333])


def test_constant_target():
    with pytest.warns(pb.BoundaryWarning, match="no maximum"):
        model = fit(y=np.full(5, 7))
    assert np.ravel([*model.predict([[9]], True), *model.predict_interval([[9]])]).tolist() == [
        7,
        0,
        7,
        7,
    ]
    assert (model.boundary_, model.log_evidence_, model.kl_) == ("constant_target", np.inf, 0)


@pytest.mark.parametrize("order", [slice(None), slice(None, None, -1)])
@pytest.mark.parametrize("step", [1, 0.1])
def test_an_exact_fit_reports_no_rounding_noise(order, step):
    features = step * X[order]
    with pytest.warns(pb.BoundaryWarning, match="exactly"):
        model = fit(features, 2 * features[:, 0] + 1)
    assert (*model.coef_, model.intercept_) == pytest.approx((2, 1), rel=1e-15)
    assert (model.noise_variance_, model.log_evidence_, model.boundary_) == (0, np.inf, "no_noise")


def test_batches_agree_with_one_pass():
    by_row, by_halves = pb.BayesianRegressor(), pb.BayesianRegressor()
    for x, y in zip(X, Y, strict=True):
        by_row.partial_fit([x], [y])
    by_halves.partial_fit(X[:2], Y[:2]).partial_fit(X[2:], Y[2:])
    shards = pb.Statistics().update(X[:2], Y[:2]) + pb.Statistics().update(X[2:], Y[2:])
    for model in [by_row, by_halves, pb.BayesianRegressor().fit_statistics(shards)]:
        assert (*model.coef_, model.log_evidence_) == near((0.65, -6.87738546319))


def test_a_nan_row_does_not_poison_a_running_model():
    model = pb.BayesianRegressor().partial_fit(X, Y)
    with pytest.raises(ValueError, match="row 1, column 0"):
        model.partial_fit([[1], [np.nan]], [1, 2])
    assert (*model.coef_, model.statistics_.n_samples) == near((0.65, 5))


def test_bayes_factors_do_not_overflow():
    i = np.arange(2000)
    x, y = (i % 10)[:, None], i % 10 + i % 3 - 1
    factor = fit(x, y, prior="g").log_evidence_ - fit(0 * x, y, prior="g").log_evidence_
    assert factor == near(2582.19071134)


def test_spread_on_a_polars_frame():
    features, y = linear_data(20, 2)
    frame = pl.DataFrame(features, schema=["a", "b"])
    results = fit(frame, y).predict(frame, return_std=True)
    assert all(type(result) is np.ndarray for result in results)
    np.testing.assert_array_equal(results, fit(features, y).predict(features, return_std=True))


@pytest.mark.parametrize("precision", ["double", "extended"])
def test_extreme_scales(instruction_set, precision):
    plain, y = linear_data(12, 3)
    scales = np.array([1e-150, 1, 1e150])
    wild = plain * scales
    model = fit(wild, y, precision=precision)
    assert correct_digits(model.coef_ * scales, fit(plain, y).coef_) > 12
    assert (
        correct_digits(model.predict_interval(wild)[1], fit(plain, y).predict_interval(plain)[1])
        > 12
    )
    least_squares = fit(wild, y, prior_variance=np.inf, precision=precision)
    assert correct_digits(least_squares.coef_, exact_ridge(wild, y)[:-1]) > 12
    isotropic = fit(wild, y, **UNIT, fit_intercept=False, precision=precision)
    assert correct_digits(isotropic.coef_, exact_ridge(wild, y, 1, intercept=False)) > 12
    assert correct_digits(isotropic.log_evidence_, precise_log_evidence(wild, y, 1, 1)) > 12


@pytest.mark.parametrize("precision", ["double", "extended"])
@pytest.mark.parametrize(
    ("scale", "size"), [(1e-200, "small"), (1e-160, "small"), (1e200, "large")]
)
def test_scales_that_doubles_cannot_square_are_refused(precision, scale, size):
    with pytest.raises(ValueError, match=f"column 1: the values are too {size}"):
        fit(np.column_stack([X**2, (X - 2) * scale]), precision=precision)
