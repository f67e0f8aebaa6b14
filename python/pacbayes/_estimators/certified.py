"""What the certified regressor and classifier share."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator

from pacbayes._base.archive import State
from pacbayes._base.arrays import Columns, FloatArray, thread_count
from pacbayes._base.description import Described, Description, Section
from pacbayes._base.display import counted
from pacbayes._base.draws import draws
from pacbayes._base.errors import locate, warn
from pacbayes._certify import engine
from pacbayes._certify.additive_learner import Cells
from pacbayes._certify.band import Band
from pacbayes._certify.certificate import Certificate
from pacbayes._certify.grouping import with_groups
from pacbayes._certify.learner import Learner
from pacbayes._certify.losses import Loss, OutsideInterval
from pacbayes._certify.predictor import AnyModels, LinearModels, Predictor
from pacbayes._certify.restoring import restore_predictor
from pacbayes._data.errors import TableWarning
from pacbayes._data.groups import dependence_notes, first_rows_of
from pacbayes._data.sources import Source
from pacbayes._data.splitting import resolve_seed
from pacbayes._design.features import Features, candidates, intact
from pacbayes._design.table_design import TableDesign
from pacbayes._design.user_code import refuse_saving
from pacbayes._diagnostics.opening import Quality
from pacbayes._diagnostics.sample import sampled
from pacbayes._estimators.certified_additive import Additive
from pacbayes._estimators.columns import (
    matching_columns,
    model_columns,
    record_features,
    require_fitted,
    restore_columns,
)
from pacbayes._estimators.notebook import ShowsResult
from pacbayes._evaluation.own_rows import checks_of
from pacbayes._fit.effects import Centring
from pacbayes._fit.sections import Context

# Far more than can be fitted; it keeps a damaged file from asking for all of memory.
_MOST_COLUMNS = 2**23
_MEAN_FUNCTION = (
    "These give the model's mean linear function. The certificate covers its predictions, "
    "which may also be clipped, averaged or drawn."
)
_LAST_MODEL = (
    "This is the model that saw the most rows. The certificate covers predict, which may also "
    "clip it and mix it with earlier ones, and none of the figures below."
)


class CertifiedSummary(Described):
    """A certificate, the outputs that it covers, and the model. Print it.

    Examples
    --------
    >>> import pacbayes as pb
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, scaled=False)
    >>> model = pb.CertifiedRegressor(loss="tolerance", tolerance=100, random_state=0).fit(X, y)
    >>> str(model.summary()).startswith("With 95% confidence")
    True
    """

    def __init__(self, description: Description) -> None:
        # Only a page needs these. The values would not pickle, and the panels hold rows.
        opening = [section._replace(panels=()) for section in description.opening]
        self._found = description._replace(values=dict, opening=opening)

    def _description(self) -> Description:
        return self._found

    def __repr__(self) -> str:
        return str(self)


class CertifiedEstimator(ShowsResult, BaseEstimator):
    """A subclass has the parameters estimator, delta, method, predictor, prior and so on."""

    # Without `groups` the certificate could be false, so they are routed here unasked.
    __metadata_request__fit: ClassVar = {"groups": True}
    # The release's pickles lack these.
    _centring: Centring | None = None
    _typical_errors: FloatArray | None = None
    _additive: Additive | None = None

    def summary(self) -> CertifiedSummary:
        """The certificate, which of this model's outputs it covers, and the model itself."""
        require_fitted(self)
        return CertifiedSummary(self._description(self._context()))

    @property
    def estimators_(self) -> list[Any]:
        """The fitted copies of `estimator`. The certificate covers `predict`, not these."""
        require_fitted(self)
        models = getattr(self._predictor.models, "centre", self._predictor.models)
        if self.estimator is None or not isinstance(models, AnyModels):
            raise AttributeError("estimators_ belongs to a model that was given an estimator")
        if self._additive:
            return self._additive.fitted(models, getattr(self, "classes_", None))
        return [function.estimator for function in models.functions]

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
        """A frame reaches a user's own code as it is, with its names and its text."""
        own_code = [self.estimator, *candidates(self.features)]
        return intact(X) if any(item is not None for item in own_code) else X

    def _certify(
        self,
        X: Any,
        rows: Source,
        groups: Any,
        learner: Learner,
        loss: Loss,
        how: engine.Method,
        additive: Additive | None,
        **fitted: Any,
    ) -> None:
        # A user's own code is run only when they ask, and never by a pickle.
        is_checked = (additive or self.estimator is None) and self.features is None
        rows, sample = sampled(rows) if is_checked else (rows, lambda: None)
        rows = with_groups(Cells(rows, additive.reader) if additive else rows, groups)
        notes = _dependence_notes(X) if groups is None and rows.group_column is None else ()
        outcome, census = engine.certify(rows, candidates(self.features), learner, loss, how, notes)
        if outcome.certificate.notes:
            warn("\n".join(outcome.certificate.notes), TableWarning)
        design = outcome.features.filling or (rows.design and replace(rows.design, fills={}))
        design = TableDesign(additive.reader.encoding) if additive else design
        is_ours = self.estimator is None
        if design and rows.design is None and not additive:  # it was learnt from an intact frame
            rows = design.over(rows)
        self._centring = Centring.of_source(rows, design, self.n_threads) if is_ours else None
        self._adopt(outcome, census.n_columns)
        record_features(self, census.n_columns, census.names, design)
        self._generator, self._additive = draws([how.seed, 2]), additive
        self.__dict__.update(fitted)
        self._checks = checks_of(self, sample())

    def _adopt(self, outcome: engine.Outcome, n_features: int) -> None:
        features, predictor, self.certificate_, self._typical_errors = outcome
        if features.transformer is None and isinstance(predictor.models, LinearModels):
            models = predictor.models.widened(features.columns, n_features)
            features, predictor = Features(), predictor._replace(models=models)
        self._features, self._predictor, self._generator = features, predictor, draws()
        self.features_ = features.transformer
        for name in ("coef_", "intercept_"):
            self.__dict__.pop(name, None)
        if isinstance(predictor.models, LinearModels):
            self._set_coefficients(*predictor.mean_function())

    def _set_coefficients(self, coefficients: FloatArray, intercept: float) -> None:
        self.coef_: Any = coefficients
        self.intercept_: Any = intercept

    def _values(
        self, X: Any, function: Callable[[Columns], FloatArray] | None = None
    ) -> FloatArray:
        """What the certified predictor, or another function of its features, gives for each row."""
        require_fitted(self)
        own, X = self._features, self._columns(X)
        threads, pieces = thread_count(self.n_threads), []
        function = function or partial(
            self._predictor.predict, generator=self._generator, threads=threads
        )
        for start, features in own.in_pieces(X):
            with locate(features.names, start):
                pieces.append(function(features))
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces or [np.empty(0)])

    def _columns(self, X: Any) -> Columns:
        """New rows, as the features take them."""
        if self._additive:
            return self._additive.reader.cells(X, type(self).__name__)
        own = self._features
        return matching_columns(self, intact(X) if own.reads_frames or own.passes_frames else X)

    def _coverage(self) -> str:
        """Which outputs the certificate covers."""
        raise NotImplementedError

    def _description(self, context: Context) -> Description:
        certificate = self.certificate_
        verdict = certificate._description().verdict
        assert verdict is not None
        verdict = verdict._replace(notes=[self._coverage(), *verdict.notes])
        if self._additive and (last := self.estimators_):
            found: Description = last[0]._description(context)
            about = found.data._replace(title="Model", notes=[_LAST_MODEL, *found.data.notes])
            quality: Quality = last[0]._quality(context)._replace(checks=self._checks, error=None)
            whole = found._replace(
                title=self._title,
                sections=[about, *found.sections],
                values=lambda: {"additive": found.values()},
                data=Section("Data", lead=f"{counted(certificate.n_samples, 'row')} used."),
                verdict=verdict,
            )
            return quality.opens(whole, context.for_command)
        if self.features_ is not None or not hasattr(self, "coef_"):
            # There are no coefficients, or they are not those of the columns.
            bare = Description(self._title, verdict=verdict)
            return Quality(self._checks).opens(bare, context.for_command) if self._checks else bare
        if certificate.predictor == "gibbs" or certificate._loss.numeric:
            context = context._replace(notes=[*context.notes, _MEAN_FUNCTION])
        return self._opened(self._of_coefficients(context)._replace(verdict=verdict), context)

    def _state(self) -> State:
        """What both kinds save of a model that is not just a linear classifier."""
        for own_code in () if self._additive else (self.estimator, *candidates(self.features)):
            refuse_saving(own_code)
        return {
            "predictor": self._predictor.to_state(),
            **self._features.to_state(),
            "n_features": model_columns(self)[0],
            "typical_errors": self._typical_errors,
            **({"additive": self._additive.to_state()} if self._additive else {}),
        }

    def _restore(self, state: State, certificate: Certificate) -> None:
        n_features, columns = int(state["n_features"]), state["columns"]
        if columns is not None:
            columns = np.asarray(columns, np.int64).reshape(len(columns))
            if not 0 < n_features <= _MOST_COLUMNS or np.any(
                (columns < 0) | (columns >= n_features)
            ):
                raise ValueError(f"the columns in use are not among the model's {n_features}")
        width = n_features if columns is None else len(columns)
        if "additive" in state:
            self._additive = Additive.from_state(state["additive"])
            self.estimator = self._additive.unfitted()
        reads = self._additive.reader.variables if self._additive else width
        predictor = restore_predictor(state["predictor"], reads)
        if isinstance(predictor.models, Band) != isinstance(certificate._loss, OutsideInterval):
            raise ValueError("the model is not of the kind that its certificate covers")
        errors = state.get("typical_errors")
        if errors is not None:
            errors = np.asarray(errors, np.float64).reshape(len(errors))
            if not errors.min() >= 0:
                raise ValueError("the typical errors must not be negative")
        self._adopt(engine.Outcome(Features(columns), predictor, certificate, errors), n_features)
        restore_columns(self, state, n_features)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.non_deterministic = self.predictor == "gibbs"
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.incomplete == "keep"
        if hasattr(self.estimator, "__sklearn_tags__"):
            own = self.estimator.__sklearn_tags__().input_tags
            tags.input_tags.allow_nan |= own.allow_nan
            tags.input_tags.sparse = own.sparse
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


def _dependence_notes(X: Any) -> tuple[str, ...]:
    return X.dependence_notes if isinstance(X, Source) else dependence_notes(first_rows_of(X))
