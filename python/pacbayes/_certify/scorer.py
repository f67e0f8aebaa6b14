"""The pass that scores the counted rows. Its functions pickle, to run wherever the rows are."""

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pacbayes._base.arrays import FloatArray
from pacbayes._certify.losses import Loss, Miss
from pacbayes._certify.predictor import Models
from pacbayes._certify.tallies import NO_CODES, Cells
from pacbayes._core import certificates, tallies
from pacbayes._core.linear import LinearModel
from pacbayes._data.sources import Batch, MappedSource, Source
from pacbayes._data.splitting import split_of

# Gives a value for each row of a batch, from the part that it is in, or -1 if it is not counted.
PerRow: TypeAlias = Callable[[Batch, NDArray[np.int64]], NDArray[Any]]

TOLERANCES = tallies.DecimalGrid(3)
# Predictions and losses of this many rows stay in the processor's cache.
_ROWS_AT_ONCE = 2**16
_MOST_TABLES_HELD = 32


class LossSums(NamedTuple):
    """Over the counted units: of the losses, and for each bet of ln(1 - bet * loss)."""

    total: float
    log_products: FloatArray


class Scorer(NamedTuple):
    """Scores the `n_counted` units whose keys are within `edges`; a group by its rows' mean."""

    source: Source
    n_counted: int
    threads: int
    seed: int = 0
    edges: Sequence[float] = (0.0, 1.0)
    grouped: bool = False

    def losses(self, model: Models | LinearModel, loss: Loss, bets: ArrayLike = ()) -> LossSums:
        """Of model k on part k, or of a Gaussian's draws on every part."""
        return self.sums(partial(_losses, model, loss, self.threads), bets)

    def sums(self, losses: PerRow, bets: ArrayLike = ()) -> LossSums:
        if self.grouped:
            cells = self._cells(losses, as_steps=False)
            means = cells.group_means()(cells.totals)
            sums = certificates.sum_losses(means, np.zeros(len(means), np.int64), bets)
        else:
            *sums, n_rows = self._reduce(partial(_sums_and_count, losses, bets), operator.add)
            self._require_count(n_rows)
        return LossSums(float(sums[0]), np.array(sums[1:]))

    def errors(self, models: Models, loss: Miss) -> Cells:
        """How many rows of each unit need each step of TOLERANCES, so as not to miss."""
        return self._cells(partial(_errors, models, loss, self.threads), as_steps=True)

    def _cells(self, values: PerRow, as_steps: bool) -> Cells:
        tables = self._reduce(partial(_cell_tables, values, as_steps), _merge_tables)
        cells = Cells(*np.vstack(tables).T)
        self._require_count(len(np.unique(cells.groups)) if self.grouped else cells.counted.sum())
        return cells

    def _reduce(self, function: Callable[..., Any], merge: Callable[[Any, Any], Any]) -> Any:
        pieces = MappedSource(self.source, _flattened, _ROWS_AT_ONCE)
        return pieces.reduce(partial(_with_parts, function, self.seed, self.edges), merge)

    def _require_count(self, found: float) -> None:
        if found != self.n_counted:
            raise ValueError(
                f"the rows changed between passes: {self.n_counted} became {found:.0f}"
            )


def _flattened(batch: Batch) -> Batch:
    return batch._replace(y=batch.y.reshape(-1))


def _with_parts(function: PerRow, seed: int, edges: Sequence[float], batch: Batch) -> Any:
    return function(batch, split_of(batch, seed, edges).parts_of(batch.X.n_rows))


def _losses(
    model: Models | LinearModel, loss: Loss, threads: int, batch: Batch, parts: NDArray[np.int64]
) -> NDArray[Any]:
    if isinstance(model, LinearModel):
        return loss.under_gaussian().of_rows(model, batch.X.blocks, batch.y, threads)
    return loss.values(model.chosen(batch.X, parts, threads), batch.y)


def _errors(
    models: Models, loss: Miss, threads: int, batch: Batch, parts: NDArray[np.int64]
) -> FloatArray:
    return loss.errors(models.chosen(batch.X, parts, threads), batch.y)


def _sums_and_count(
    losses: PerRow, bets: ArrayLike, batch: Batch, parts: NDArray[np.int64]
) -> FloatArray:
    sums = certificates.sum_losses(losses(batch, parts), parts, bets)
    return np.append(sums, np.count_nonzero(parts >= 0))


def _cell_tables(
    of_rows: PerRow, as_steps: bool, batch: Batch, parts: NDArray[np.int64]
) -> list[FloatArray]:
    counted = np.flatnonzero(parts >= 0)
    values, sums = of_rows(batch, parts)[counted], tallies.CellSums()
    groups = NO_CODES if batch.groups is None else batch.groups[counted]
    if as_steps:
        sums.add(np.zeros(len(values)), NO_CODES, groups, TOLERANCES.steps_above(values))
    else:
        sums.add(values, NO_CODES, groups, NO_CODES)
    return [sums.table()]


def _merge_tables(left: list[FloatArray], right: list[FloatArray]) -> list[FloatArray]:
    """Now and then, add up the cells that several tables have, so that memory stays bounded."""
    if len(left) + len(right) <= _MOST_TABLES_HELD:
        return left + right
    table = np.vstack(left + right)
    keys, cell = np.unique(table[:, :3], axis=0, return_inverse=True)
    return [np.column_stack([keys, *(np.bincount(cell, column) for column in table[:, 3:].T)])]
