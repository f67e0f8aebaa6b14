"""The additive model as a learner. Its rows are cells: see `Variables`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pacbayes._base.arrays import FloatArray
from pacbayes._certify.learner import Learner, Seen
from pacbayes._certify.losses import Loss
from pacbayes._certify.predictor import AnyModels
from pacbayes._certify.snapshot import OpenDesign, Snapshot
from pacbayes._data.sources import ArraySource, Batch, MappedSource, Source
from pacbayes._design.additive import AdditiveDesign
from pacbayes._design.cells import CellReader
from pacbayes._design.formula_terms import counted_factors
from pacbayes._design.overview import take_overview
from pacbayes._design.variables import Variables
from pacbayes._fit.additive.model import AdditiveFit, _moments
from pacbayes._fit.additive.priors import (
    GAUSSIAN,
    Family,
    Solution,
    fits_of,
    maximise_evidence,
    statistics_of,
)
from pacbayes._fit.additive.search import Interactions, learn_design

_FEWEST_ROWS = 3


class Cells(MappedSource):
    """An encoded source as cells, of which there is one a column, whatever levels the rows have."""

    def __init__(self, source: Source, reader: CellReader) -> None:
        super().__init__(source, partial(_checked_cells, reader))

    @property
    def design(self) -> None:
        return None

    @property
    def learns_columns(self) -> bool:
        return False

    @property
    def learnt_columns(self) -> Sequence[int]:
        return ()


def _checked_cells(reader: CellReader, batch: Batch) -> Batch:
    """A bad value is refused here, where its row is still known."""
    batch, variables = next(reader.over(ArraySource(batch)).batches()), reader.variables
    variables.offset(variables.of(batch.X))
    variables.response(batch)
    return batch


@contextmanager
def _naming_the_part() -> Iterator[None]:
    """All the rows together may well have the levels, or the number, that these lack."""
    try:
        yield
    except ValueError as error:
        if type(error) is not ValueError:
            raise
        raise ValueError(f"in the rows set aside for fitting, {error}") from None


class _Preparation(NamedTuple):
    design: AdditiveDesign
    # The search's last fit, and the classes that it had.
    start: Solution | None
    codes: NDArray[np.int64] | None


@dataclass(kw_only=True)
class AdditiveLearner(Learner):
    """`family` is None for classes.

    It remembers nothing between fits: the pilot that chooses the bet comes after the snapshots,
    and must not start from one that has seen counted rows.
    """

    takes_any_rows = learns_design = True

    variables: Variables
    family: str | None
    interactions: Interactions
    seed: int = 0

    def __post_init__(self) -> None:
        self.reads_statistics = self.family == GAUSSIAN
        response = self.variables.formula and self.variables.formula.response
        if response and len(response.columns) == 1 and response.inverse() is None:
            raise ValueError(
                f"{response.label} cannot be undone, so the model would not predict "
                f"{response.columns[0]!r}. Make it a column, and name that in the `formula`"
            )

    def prepare(self, seen: Seen) -> _Preparation:
        if len(seen.rows.y) < _FEWEST_ROWS:
            raise ValueError("there are too few samples to set any aside for an additive model")
        cells, family, codes = self._task(seen)
        variables = self.variables
        if codes is not None and len(codes) == 1:
            return _Preparation(OpenDesign(variables, (), False), None, codes)
        overview = take_overview(
            ArraySource(cells), variables, counted_factors(variables), self.seed
        )
        with _naming_the_part():
            found, start = learn_design(
                variables, overview, family, self.interactions, self.threads
            )
        design = OpenDesign(variables, found.addends, found.identity_link, self.threads)
        return _Preparation(design, start, codes)

    def fit(self, seen: Seen, loss: Loss) -> AnyModels:
        design, start, earlier_codes = seen.prepared or self.prepare(seen)
        cells, family, codes = self._task(seen)
        if codes is not None and len(codes) == 1:
            constant = Snapshot(design, family, np.zeros((1, design.n_columns + 1)), codes)
            return AnyModels((constant,), loss.clip)
        if codes is not None and earlier_codes is not None and len(codes) != len(earlier_codes):
            start = None
        from_sums = self.reads_statistics and seen.prepared is not None
        rows = None if from_sums else ArraySource(design._of_batch(cells))
        with _naming_the_part():
            solution = maximise_evidence(
                design, rows or seen.statistics, family, start, covariance=seen.is_last
            )
        weights: FloatArray = np.array([fit.weights for fit in fits_of(solution)])
        whole = None
        if seen.is_last:
            solution.warn()
            statistics = statistics_of(design, rows) if rows else seen.statistics
            whole = AdditiveFit(
                design, family, None, solution, _moments(design, statistics, solution)
            )
        return AnyModels((Snapshot(design, family, weights, codes, whole),), loss.clip)

    def cross_validate(self, seen: Seen, loss: Loss) -> FloatArray:
        """Where a fold has too few rows for the terms, the whole's own predictions must do."""
        try:
            return super().cross_validate(seen, loss)
        except ValueError:
            whole = self.fit(replace(seen, is_last=False), loss)
            return whole.average(seen.rows.X, np.ones(1), self.threads)

    def of_errors(self) -> Learner:
        """A formula is about the target, so the errors get a plain term for each of its columns."""
        plain = Variables(self.variables.columns)
        return replace(self, variables=plain, family=GAUSSIAN, interactions=0)

    def _task(self, seen: Seen) -> tuple[Batch, Family, NDArray[np.int64] | None]:
        """A class that only counted rows have gets no score, since they must not change a model."""
        rows = seen.rows
        if self.family is not None:
            return Batch(rows.X, rows.y), Family(self.family), None
        codes, y = np.unique_inverse(rows.y.astype(np.int64))
        family = Family("binomial" if len(codes) == 2 else "multinomial", len(codes))
        return Batch(rows.X, y.astype(np.float64)), family, codes
