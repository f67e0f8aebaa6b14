"""What a certified estimator does when its `estimator` is one of our additive models."""

from typing import Any, NamedTuple, Self

import numpy as np

from pacbayes._base.archive import State
from pacbayes._base.arrays import require_choice, thread_count
from pacbayes._certify.additive_learner import AdditiveLearner
from pacbayes._certify.predictor import AnyModels
from pacbayes._certify.snapshot import Snapshot
from pacbayes._data.sources import Source
from pacbayes._design.cells import CellReader
from pacbayes._design.inputs import INCOMPLETE
from pacbayes._estimators.additive import AdditiveClassifier, AdditiveRegressor


class Additive(NamedTuple):
    """The additive estimator's checked parameters, and the reader of its rows."""

    options: State
    reader: CellReader

    @classmethod
    def of(cls, model: Any, X: Any, y: Any, *, labels: bool) -> tuple[Self, Source] | None:
        """With the encoded rows. A subclass, or a model behind `features`, is as any estimator."""
        if type(model.estimator) is not _class_for(labels) or model.features is not None:
            return None
        require_choice("incomplete", model.incomplete, INCOMPLETE)
        options = model.estimator._options()
        reader, source = CellReader.with_source(X, y, None, options["formula"], labels=labels)
        return cls(options, reader), source

    def learner(self, n_threads: int | None) -> AdditiveLearner:
        return AdditiveLearner(
            thread_count(n_threads),
            variables=self.reader.variables,
            family=self.options.get("family"),
            interactions=self.options["interactions"],
            seed=self.options["random_state"] or 0,
        )

    def unfitted(self) -> Any:
        return _class_for("family" not in self.options)(**self.options)

    def fitted(self, models: AnyModels, classes: Any) -> list[Any]:
        """The last snapshot as an estimator, unless it saw a single class."""
        last: Snapshot = models.functions[-1]
        if last.fit is None:
            return []
        estimator = self.unfitted()._adopt(self.reader, last.fit, self.options)
        if last.codes is not None:
            labels, own = self.reader.encoding.classes, classes[last.codes]  # a table gives codes
            estimator.classes_ = own if labels is None else np.array(labels)[own.astype(int)]
        return [estimator]

    def to_state(self) -> State:
        return {"options": self.options, "reader": self.reader.to_state()}

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(state["options"], CellReader.from_state(state["reader"]))


def _class_for(labels: bool) -> Any:
    return AdditiveClassifier if labels else AdditiveRegressor
