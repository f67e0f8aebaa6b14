"""What the certified regressor and classifier share."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from pacbayes._base.arrays import FloatArray, thread_count
from pacbayes._base.description import Description
from pacbayes._base.draws import draws
from pacbayes._base.errors import locate
from pacbayes._certify import engine
from pacbayes._certify.learner import Learner
from pacbayes._certify.losses import Loss
from pacbayes._certify.predictor import LinearModels, Predictor
from pacbayes._data.sources import Source
from pacbayes._data.splitting import resolve_seed
from pacbayes._design.features import Features, candidates, intact
from pacbayes._estimators.columns import matching_columns, record_features, require_fitted
from pacbayes._estimators.notebook import ShowsResult
from pacbayes._fit.effects import Centring
from pacbayes._fit.sections import Context

_MEAN_FUNCTION = (
    "These give the model's mean linear function. The certificate covers its predictions, "
    "which may also be clipped, averaged or drawn."
)


class CertifiedEstimator(ShowsResult, BaseEstimator):
    """A subclass has the parameters delta, method, predictor, prior, features and so on."""

    _centring: Centring | None = None  # which the release's pickles lack

    def _method(self, name: str, miss_rate: float | None = None) -> engine.Method:
        return engine.Method(
            name=name,
            predictor=self.predictor,
            prior=self.prior,
            delta=self.delta,
            seed=resolve_seed(self.random_state),
            miss_rate=miss_rate,
        )

    def _columns_to_fit(self, X: Any) -> Any:
        """A frame reaches a transformer as it is, with its names and its text."""
        transforms = any(item is not None for item in candidates(self.features))
        return intact(X) if transforms else X

    def _certify(self, rows: Source, learner: Learner, loss: Loss, how: engine.Method) -> None:
        outcome, census = engine.certify(rows, candidates(self.features), learner, loss, how)
        design = outcome.features.filling or (rows.design and replace(rows.design, fills={}))
        self._centring = Centring.of_source(rows, design, self.n_threads)
        self._adopt(outcome, census.n_columns)
        record_features(self, census.n_columns, census.names, design)
        self._generator = draws([how.seed, 2])

    def _adopt(self, outcome: engine.Outcome, n_features: int) -> None:
        features, predictor, self.certificate_ = outcome
        if features.transformer is None and isinstance(predictor.models, LinearModels):
            models = predictor.models.widened(features.columns, n_features)
            features, predictor = Features(), predictor._replace(models=models)
        self._features, self._predictor, self._generator = features, predictor, draws()
        self.features_ = features.transformer
        self._describe(*predictor.mean_function())

    def _describe(self, coefficients: FloatArray, intercept: float) -> None:
        self.coef_: Any = coefficients
        self.intercept_: Any = intercept

    def _values(self, X: Any) -> FloatArray:
        """What the certified predictor gives for each row."""
        require_fitted(self)
        X = matching_columns(self, intact(X) if self._features.reads_frames else X)
        threads, pieces = thread_count(self.n_threads), []
        for start, features in self._features.in_pieces(X):
            with locate(features.names, start):
                pieces.append(self._predictor.predict(features, self._generator, threads))
        return pieces[0] if len(pieces) == 1 else np.concatenate([np.empty(0), *pieces])

    def _description(self, context: Context) -> Description:
        certificate = self.certificate_
        if self.features_ is not None:  # the coefficients are not those of the columns
            return certificate._description()
        if certificate.predictor == "gibbs" or certificate._loss.numeric:
            context = context._replace(notes=[*context.notes, _MEAN_FUNCTION])
        linear = super()._description(context)
        return linear._replace(verdict=certificate._description().verdict)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.non_deterministic = self.predictor == "gibbs"
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.incomplete == "keep"
        return tags

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "certificate_" in state and "_features" not in state:
            _upgrade(state)
        super().__setstate__(state)


def _upgrade(state: dict[str, Any]) -> None:
    """In release 0.1's pickles, each estimator kept its features and its model in its own way."""
    features = state["features_"]
    if not isinstance(features, Features):
        features = Features(state.pop("_columns", None), features)
    frames = state.pop("_takes_frames", False) or state.pop("_fitted_on_frame", False)
    state["_features"] = replace(features, reads_frames=frames)
    state["features_"] = features.transformer
    if "_classifier" in state:
        state["_predictor"] = Predictor.of_classifier(state.pop("_classifier"))
        state["_generator"] = state.pop("_draws")
