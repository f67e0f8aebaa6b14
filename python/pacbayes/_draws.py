"""The random numbers behind a Gibbs predictor's draws."""

import os
import secrets
from typing import Any

import numpy as np

_INTERPRETER = secrets.randbits(64)


class Draws(np.random.Generator):
    """A generator that starts afresh when another process unpickles it.

    Were it replayed, a server that loads the model for each request would use one draw for every
    prediction, and a Gibbs certificate does not cover that.
    """

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (_process(), self.bit_generator)


def draws(seed: Any = None) -> Draws:
    return Draws(np.random.PCG64(seed))


def _process() -> tuple[int, int]:
    return _INTERPRETER, os.getpid()


def _restored(process: tuple[int, int], bits: np.random.BitGenerator) -> Draws:
    return Draws(bits) if process == _process() else draws()
