"""Transformers that a certificate cannot cover are refused, and at once."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import preprocessing
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, PolynomialFeatures, StandardScaler

import pacbayes as pb

RNG = np.random.default_rng(0)
X, Y = RNG.normal(size=(600, 3)), RNG.integers(2, size=600)
every_estimator = pytest.mark.parametrize(
    "make",
    [
        lambda features: pb.CertifiedRegressor(target_range=(0, 1), features=features),
        lambda features: pb.CertifiedClassifier(features=features),
    ],
    ids=["regressor", "classifier"],
)


@every_estimator
@pytest.mark.parametrize(
    "function",
    [
        preprocessing.minmax_scale,
        preprocessing.maxabs_scale,
        stats.zscore,
        lambda X: X - X.min(axis=0),
        lambda X: X - 0.1 * X.mean(axis=0),
        lambda X: np.clip(X, *np.percentile(X, [1, 99], axis=0)),
        lambda X: X + len(X),
    ],
)
def test_a_batchs_own_statistics_are_refused(make, function):
    with pytest.raises(ValueError, match="each row by itself"):
        make(FunctionTransformer(function)).fit(X, Y)


def test_a_transformer_that_fails_on_few_rows_alone_is_refused():
    rare = np.column_stack([np.tile(X, (8, 1)), np.arange(4800) % 600 == 0])
    features = FunctionTransformer(lambda X: np.c_[stats.zscore(X), np.arange(len(X))])
    for seed in range(3):
        model = pb.CertifiedClassifier(features=features, random_state=seed)
        with pytest.raises(ValueError, match="each row by itself"):
            model.fit(rare, np.arange(4800) > 2400)


def test_a_classifiers_transformer_is_given_whole_labels():
    class Counting(StandardScaler):
        def fit(self, X, y):
            self.counts_ = np.bincount(y)
            return super().fit(X)

    assert pb.CertifiedClassifier(features=Counting()).fit(X, Y).features_.counts_.sum() == 420


@every_estimator
def test_blanks_filled_from_the_batch_are_refused(make):
    frame = pd.DataFrame(X).mask(np.random.default_rng(1).random(X.shape) < 0.1)
    with pytest.raises(ValueError, match="each row by itself"):
        make(FunctionTransformer(lambda rows: rows.fillna(rows.median()))).fit(frame, Y)
    assert make(SimpleImputer()).fit(frame, Y).certificate_.n_counted > 0


@every_estimator
@pytest.mark.parametrize(
    "features",
    [
        preprocessing.MinMaxScaler(),
        preprocessing.Normalizer(),
        preprocessing.QuantileTransformer(n_quantiles=20),
        make_pipeline(PCA(), preprocessing.KBinsDiscretizer(4, strategy="uniform")),
    ],
)
def test_what_is_learnt_in_fit_is_accepted(make, features):
    assert make(features).fit(X, Y).certificate_.n_counted > 0


@every_estimator
@pytest.mark.parametrize("scaled", [False, True])
def test_too_many_features_are_refused_from_a_few_rows(make, scaled):
    steps = [PolynomialFeatures(4), *[StandardScaler()] * scaled]
    rng = np.random.default_rng(0)
    wide, y = rng.normal(size=(6000, 40)), rng.integers(2, size=6000)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=r"135,751 columns.*limit is 8,192"):
            make(make_pipeline(*steps)).fit(wide, y)
        assert tracemalloc.get_traced_memory()[1] < 400e6
    finally:
        tracemalloc.stop()


@pytest.mark.filterwarnings("ignore:column 'kind' has a level")
@pytest.mark.parametrize(
    "make",
    [
        lambda **options: pb.CertifiedRegressor(target_range=(0, 1), **options),
        lambda **options: pb.CertifiedClassifier(**options),
    ],
    ids=["regressor", "classifier"],
)
def test_the_columns_as_they_are_may_hold_text(make):
    kinds = np.where(Y == 1, "one", "zero").astype(object)
    kinds[:40] = [f"rare {k}" for k in range(40)]
    frame = pd.DataFrame({"x": X[:, 0], "kind": kinds})
    numbers_alone = FunctionTransformer(lambda rows: rows[["x"]])
    model = make(features=[None, numbers_alone], random_state=0).fit(frame, Y)
    assert model.features_ is None
    assert np.mean((model.predict(frame) - Y) ** 2) < model.certificate_.bound < 0.2
    # The counted rows lend the model no level.
    assert 0 < sum("rare" in name for name in model.feature_names_) < 40
    assert "kind=one" in str(model.summary())
    frame.loc[500, "kind"] = None
    with pytest.raises(ValueError, match="row 501, column 'kind'"):
        make(features=[None, numbers_alone], random_state=0).fit(frame, Y)
