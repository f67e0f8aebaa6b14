"""What a sample of a fit's own rows says of it. Only a few numbers are ever saved or pickled."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from pacbayes._base.archive import State, typed
from pacbayes._base.arrays import FloatArray
from pacbayes._diagnostics.findings import REMEDIES, Finding, Setting
from pacbayes._diagnostics.scores import Figures, Points


class Shown(NamedTuple):
    """What the plots draw."""

    points: Points | None
    figures: Figures
    labels: Sequence[Any]  # of the classes, if there are any
    level: float | None  # of the intervals
    setting: Setting


@dataclass(frozen=True)
class Digest:
    """A figure that the model lacks is NaN."""

    rows: int = 0  # in the sample
    is_whole: bool = False  # whether those are all the rows
    rmse: float = math.nan  # in the units of the predictions, as is r2
    r2: float = math.nan
    accuracy: float = math.nan
    commonest_share: float = math.nan
    log_loss: float = math.nan
    is_left_out: bool = False  # whether those figures are leave-one-out
    cost_of_leaving_out: float = math.nan  # in the mean squared error, on the scale that was fitted
    undetermined: int = 0  # rows of which the others say nothing
    findings: tuple[Finding, ...] = ()
    deviations: FloatArray | None = None  # of the features, for a model that has no other record
    failure: str = ""


class Checks:
    """The rows wait until a result is asked for, so that a fit pays only for their copy."""

    def __init__(
        self, examine: Callable[[], tuple[Digest, Shown]] | Digest, *, is_costly: bool = False
    ) -> None:
        """Costly checks are not made just to be saved."""
        self._is_costly = is_costly
        self._found: Any = (examine, None) if isinstance(examine, Digest) else examine

    def _results(self) -> tuple[Digest, Shown | None]:
        if callable(examine := self._found):
            try:
                self._found = examine()
            except (ValueError, ArithmeticError) as error:  # the model itself is still of use
                self._found = Digest(failure=str(error)), None
        found: tuple[Digest, Shown | None] = self._found
        return found

    @property
    def digest(self) -> Digest:
        return self._results()[0]

    @property
    def shown(self) -> Shown | None:
        """None once it has been saved."""
        return self._results()[1]

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_state, (self.to_state(),)

    def to_state(self) -> State:
        digest = Digest() if self._is_costly and callable(self._found) else self.digest
        return vars(digest) | {"findings": [list(each) for each in digest.findings]}

    @classmethod
    def from_state(cls, state: State) -> Self:
        findings = tuple(typed(Finding(*each)) for each in state["findings"])
        if any(finding.remedy not in REMEDIES for finding in findings):
            raise ValueError("a warning has a remedy that this version does not know")
        given = state["deviations"]
        deviations = None if given is None else np.asarray(given, np.float64).reshape(-1)
        restored: State = {"findings": findings, "deviations": deviations}
        digest = typed(Digest(**state | restored))
        # The conversion refuses an integer that is too large. NaN, for a lacking figure, passes.
        numbers = {k: float(v) for k, v in vars(digest).items() if isinstance(v, int | float)}
        shares = numbers["accuracy"], numbers["commonest_share"]  # which rounding can lift past 1
        if digest.rows < 0 or any(share < 0 or share > 1 + 1e-6 for share in shares):
            raise ValueError("the checks have a count or a share that is out of range")
        return cls(digest)
