from typing import Any

from numpy.typing import NDArray

from pacbayes._base.arrays import Blocks, FloatArray
from pacbayes._core.posterior import Options

class Sweep:
    def __init__(self, options: Options, precision: str, /) -> None: ...
    def update(
        self,
        x: Blocks,
        y: NDArray[Any],
        weights: NDArray[Any] | None,
        stops: list[int],
        threads: int,
        /,
    ) -> None: ...
    def results(self) -> dict[str, FloatArray]: ...
