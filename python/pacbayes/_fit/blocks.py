"""A linear model whose coefficients fall into blocks, with variances that maximise the evidence."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple, Self

import numpy as np

from pacbayes._base.archive import State, typed
from pacbayes._base.arrays import FloatArray, as_columns
from pacbayes._base.errors import BoundaryWarning, locate, warn
from pacbayes._core import additive
from pacbayes._core.linear import LinearModel
from pacbayes._data.errors import listed
from pacbayes._tables.statistics import Statistics


class Block(NamedTuple):
    """The columns [start, start + size) and their prior, by default N(0, variance I).

    With `penalties`, the precision is the sum of one or two matrices, each over its own variance.
    With a `width`, there are that many runs of columns, each with one column for every level, and
    a level's coefficients share one covariance matrix.
    """

    name: str
    start: int
    size: int
    flat: bool = False
    penalties: tuple[FloatArray, ...] = ()
    width: int = 1
    correlated: bool = True

    @property
    def variance_shape(self) -> tuple[int, ...]:
        if self.flat or len(self.penalties) == 2:
            return (len(self.penalties),)
        return (self.width, self.width) if self.width > 1 else ()


class FittedBlock(NamedTuple):
    start: int
    size: int
    ratios: FloatArray  # the variances over the noise variance
    degrees: float
    boundary: bool
    confounded: bool


@dataclass(frozen=True, eq=False)
class BlockFit:
    """The posterior. Its log evidence is that of the contrasts that the flat columns leave."""

    weights: FloatArray  # the coefficients, and then the intercept
    covariance: additive.BlockCovariance  # None only between the Newton steps of another family
    blocks: dict[str, FittedBlock]
    dependent: list[int | str]  # flat columns that earlier ones explain; their coefficients are 0
    noise_variance: float
    squared_error: float
    n_effective: float
    empirical_risk: float
    kl: float
    flat_kl: float
    steps: int
    factorisations: int
    converged: bool
    exact_fit: bool

    @property
    def coefficients(self) -> FloatArray:
        return self.weights[:-1]

    @property
    def intercept(self) -> float:
        return float(self.weights[-1])

    @property
    def model(self) -> LinearModel:
        """The mean function."""
        return mean_function(self.weights)

    @property
    def log_evidence(self) -> float:
        return -(self.n_effective * self.empirical_risk + self.kl)

    @property
    def variances(self) -> dict[str, Any]:
        """Of each block that is not flat: a float, one for each of two penalties, or a matrix."""
        found = {name: b.ratios * self.noise_variance for name, b in self.blocks.items()}
        return {name: v if v.ndim else float(v) for name, v in found.items() if v.size}

    @property
    def degrees(self) -> dict[str, float]:
        return {name: block.degrees for name, block in self.blocks.items()}

    @property
    def boundary(self) -> tuple[str, ...]:
        """The blocks with a variance of 0 or a singular covariance."""
        return tuple(name for name, block in self.blocks.items() if block.boundary)

    def variance(
        self, rows: Any, intercept: float = 1.0, centre: FloatArray | None = None, threads: int = 0
    ) -> FloatArray:
        """The posterior variance of (row - centre) . coefficients + `intercept` * the intercept."""
        columns = as_columns(rows)
        with locate(columns.names):
            middle = () if centre is None else centre
            return self.covariance.variances(columns.blocks, intercept, middle, threads)

    def warn(self) -> None:
        """Warn of whatever a user should know before trusting the fit."""
        if self.dependent:
            warn(
                f"Left out, because earlier terms explain them: {listed(self.dependent)}. "
                "Their coefficients are reported as 0.",
                UserWarning,
            )
        if confounded := [name for name, block in self.blocks.items() if block.confounded]:
            warn(
                f"The rows say nothing of the variance of {listed(confounded)}, which is set to 0. "
                "A group needs two levels or more, fewer levels than rows, and no plain term with "
                "the same columns.",
                UserWarning,
            )
        if self.exact_fit:
            warn(
                "The evidence is greatest with no noise: the model fits the rows exactly, so its "
                "intervals are too narrow. Use more rows or fewer terms, and check that no column "
                "gives the target away.",
                BoundaryWarning,
            )
        if not self.converged:
            warn(
                f"The fit did not converge in {self.steps} steps. Try fewer terms that overlap, "
                "(x || g) for (x | g), or centred columns.",
                UserWarning,
            )

    def to_state(self) -> State:
        state = {field.name: getattr(self, field.name) for field in fields(self)}
        # The archive keeps no array without dimensions.
        blocks = [[n, *b._replace(ratios=b.ratios.tolist())] for n, b in self.blocks.items()]
        return state | {"covariance": self.covariance.parts(), "blocks": blocks}

    @classmethod
    def from_state(cls, state: State) -> Self:
        weights = mean_function(state["weights"]).mean
        if not state["noise_variance"] >= 0:
            raise ValueError("the noise variance must not be negative")
        restored: State = {
            "weights": weights,
            "covariance": additive.BlockCovariance(len(weights) - 1, state["covariance"]),
            "blocks": {
                name: typed(FittedBlock(start, size, np.array(ratios, float), *rest))
                for name, start, size, ratios, *rest in state["blocks"]
            },
        }
        return typed(cls(**state | restored))


def mean_function(weights: FloatArray) -> LinearModel:
    return LinearModel(np.zeros(len(weights) - 1), weights, np.empty((0, len(weights))))


def fit_blocks(
    statistics: Statistics,
    blocks: Sequence[Block],
    *,
    intercept: bool = True,
    start: BlockFit | None = None,
    tolerance: float = 1e-11,
    max_steps: int = 200,
    threads: int = 0,
    names: Sequence[str] | None = None,
    revive: bool = True,
    newton_step: bool = False,
    covariance: bool = True,
) -> BlockFit:
    """Fit the blocks' columns, and give any others the coefficient 0.

    `start` lends its variances to blocks of the same name. The other options are those of the
    core's BlockOptions.
    """
    if len({block.name for block in blocks}) < len(blocks):
        raise ValueError("two blocks have the same name")
    earlier = start.blocks if start else {}

    def ratios(block: Block) -> FloatArray:
        old = earlier.get(block.name)
        return old.ratios if old and old.ratios.shape == block.variance_shape else np.empty(0)

    given = [(*block[1:], ratios(block)) for block in blocks]
    options = intercept, tolerance, max_steps, revive, newton_step, covariance, threads
    names = names or statistics.feature_names
    with locate(names):
        found = additive.fit_blocks(statistics._sums, given, *options)
    found["blocks"] = {
        block.name: FittedBlock(
            block.start, block.size, values.reshape(block.variance_shape), *rest
        )
        for block, (values, *rest) in zip(blocks, found["blocks"], strict=True)
    }
    found["dependent"] = [names[j] if names else j for j in found["dependent"]]
    return BlockFit(**found)
