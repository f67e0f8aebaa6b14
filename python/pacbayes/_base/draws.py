"""The random numbers behind a Gibbs predictor's draws."""

import os
import weakref
from typing import Any

import numpy as np

_ALIVE: "weakref.WeakSet[Draws]" = weakref.WeakSet()


class Draws(np.random.Generator):
    """A generator that starts afresh in every copy, pickle and forked process.

    Were it replayed, a server that loads the model for each request would use one draw for every
    prediction, and a Gibbs certificate does not cover that.
    """

    def __reduce__(self) -> tuple[Any, ...]:
        return draws, ()


def draws(seed: Any = None) -> Draws:
    generator = Draws(np.random.PCG64(seed))
    _ALIVE.add(generator)
    return generator


def _restored(*_: object) -> Draws:
    """Pickles of release 0.1 name this function, and hold a state that must not be replayed."""
    return draws()


def _reseed_all() -> None:
    for generator in _ALIVE:
        np.random.Generator.__init__(generator, np.random.PCG64())


os.register_at_fork(after_in_child=_reseed_all)
