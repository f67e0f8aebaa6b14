"""What the engine asks of anything that it certifies, and all that it shows it."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, ClassVar

import numpy as np

from pacbayes._base.arrays import FloatArray
from pacbayes._certify.losses import Loss
from pacbayes._certify.predictor import Models
from pacbayes._core.certificates import DataFreeStart
from pacbayes._core.linear import LinearModel
from pacbayes._data.splitting import Sample
from pacbayes._tables.statistics import Statistics


@dataclass(frozen=True, eq=False)
class Seen:
    """The rows whose keys are below the last of some edges. A learner is shown no others."""

    edges: Sequence[float]
    # Of the rows between each edge and the next. Unless the learner reads them, of y alone.
    parts: Sequence[Statistics]
    # As many of the rows as the learner holds, in key order.
    rows: Sample
    # For the learner's own randomness.
    seed: int = 0
    # What `Learner.prepare` made of these rows, or of the first of them.
    prepared: Any = None
    # Whether no model will be shown more rows.
    is_last: bool = False

    @cached_property
    def statistics(self) -> Statistics:
        return reduce(operator.add, self.parts)

    def folds(self) -> Iterator[tuple["Seen", Sample]]:
        """For each part in turn: the other parts, and the rows of this one."""
        part_of_row = np.searchsorted(self.edges, self.rows.keys, side="right") - 1
        for k in range(len(self.parts)):
            others = [*self.parts[:k], *self.parts[k + 1 :]]
            inside = part_of_row == k
            rest = replace(self, parts=others, rows=self.rows.take(~inside), is_last=False)
            yield rest, self.rows.take(inside)


@dataclass
class Learner(ABC):
    """Rows, or their statistics, in; a model out."""

    # Such a learner needs few rows in memory, and so learns from a share of any number of rows.
    reads_statistics = False
    # Whether it is given frames intact, and values that are not finite.
    takes_any_rows = False
    # Whether it has `prepare`. Any statistics are then those of its design's columns.
    learns_design = False
    # Of the sequential method. A smaller first part tightens the bound, and adds poorer models.
    snapshot_edges: ClassVar[Sequence[float]] = (0.2, 0.35, 0.5, 0.65, 0.8, 1.0)

    threads: int = 0

    @property
    def sums_columns(self) -> bool:
        """Whether it reads the statistics of the columns as they come."""
        return self.reads_statistics and not self.learns_design

    @abstractmethod
    def fit(self, seen: Seen, loss: Loss) -> Models:
        """One model. Its own randomness must be independent of the rows that it has not seen."""

    def prepare(self, seen: Seen) -> Any:
        """Whatever several models share, from `seen.rows`. Its attribute `design` is a Design."""
        raise NotImplementedError

    def of_errors(self) -> "Learner":
        """The learner that predicts the size of this one's errors."""
        return self

    def rows_held(self, width: int, loss: Loss) -> int:
        """The most rows to keep in memory: 64 MB, or 2,000 rows if that is more."""
        return max(2**23 // max(width, 32), 2000)

    def share_to_learn(self, n_rows: int, width: int) -> float:
        """The share of the rows that a hold-out does not count."""
        return 0.7

    def tune(self, model: Models, seen: Seen, tolerance: Callable[[], float]) -> Models:
        """A model that may miss less often at this tolerance, which may be costly to find."""
        return model

    def cross_validate(self, seen: Seen, loss: Loss) -> FloatArray:
        """A prediction for each of `seen.rows` by a model that has not seen that row."""
        predictions = [
            self.fit(others, loss).average(fold.X, np.ones(1), self.threads)
            for others, fold in seen.folds()
            if len(fold.y) > 0
        ]
        return np.concatenate([np.empty(0), *predictions])

    def assumptions(self, seen: Seen) -> tuple[str, ...]:
        return ()


class BayesianLearner(Learner):
    """A learner with Gaussians over linear models, for PAC-Bayes and for Gibbs hold-outs."""

    # The multiple of the posterior's standard deviations that a Gibbs hold-out draws with.
    holdout_spread: ClassVar[float]
    # A learnt prior is a mixture of such multiples, each with a mass. Spread adds to the risk.
    prior_spreads: ClassVar[dict[float, float]]
    # How many priors `start_data_free` may choose from.
    n_data_free_priors: ClassVar[int] = 1

    @abstractmethod
    def posterior(self, seen: Seen, loss: Loss) -> LinearModel: ...

    @abstractmethod
    def start_data_free(self, counted: Sample, loss: Loss, n: int, delta: float) -> DataFreeStart:
        """One of the priors, and guesses at its posterior on n rows like these.

        This alone is shown counted rows: the choice is paid for, and any posterior is allowed.
        """
