"""Line up the arguments of a bound for the core, which evaluates it case by case."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

# A float or an array, as the arguments are. `Any` spares callers a cast, as NumPy's ufuncs do.
Result: TypeAlias = Any
_Choice = TypeVar("_Choice")


class Block(NamedTuple):
    """An argument whose last `ndim` axes belong to one case and are not broadcast."""

    values: ArrayLike
    ndim: int = 1


def as_numbers(name: str, values: object) -> NDArray[np.float64]:
    """Convert to doubles, refusing what NumPy would convert with a loss of meaning."""
    try:
        if values is None or np.ma.is_masked(values):
            raise TypeError
        array = np.asarray(values)
        if array.dtype.kind not in "biufO":
            raise TypeError
        return array.astype(np.float64, copy=False)
    except (TypeError, ValueError, OverflowError):
        raise ValueError(f"{name} must be real numbers; got {values!r:.60}") from None


def broadcast(
    function: Callable[..., NDArray[np.float64]], *options: object, **arguments: ArrayLike | Block
) -> Result:
    """Call `function` with one entry a case of each argument, in order, and then `options`."""
    parts: dict[str, tuple[NDArray[np.float64], int]] = {}
    for name, argument in arguments.items():
        values, ndim = argument if isinstance(argument, Block) else (argument, 0)
        array = as_numbers(name, values)
        if array.ndim < ndim:
            kind = "vector" if ndim == 1 else "matrix"
            raise ValueError(
                f"{name} must be a {kind}, or a stack of them; got shape {array.shape}"
            )
        parts[name] = array, array.ndim - ndim
    shapes = {name: array.shape[:split] for name, (array, split) in parts.items() if split}
    try:
        shape = np.broadcast_shapes(*shapes.values()) if shapes else ()
    except ValueError:
        listed = ", ".join(f"{name} {shape}" for name, shape in shapes.items())
        raise ValueError(f"these shapes do not broadcast together: {listed}") from None

    columns = []
    for array, split in parts.values():
        block = array.shape[split:]
        # The core repeats an argument that has one case, so a shared one is never copied.
        cases = np.broadcast_to(array, shape + block) if split else array
        count = math.prod(shape) if split else 1
        columns.append(cases.reshape((count, math.prod(block)) if block else count))
    results = function(*columns, *options)
    return results.reshape(shape) if shape else float(results[0])


def choose(name: str, value: object, choices: Mapping[Any, _Choice]) -> _Choice:
    """Look up an option, or say which ones there are."""
    try:
        return choices[value]
    except (KeyError, TypeError):
        listed = ", ".join(map(repr, choices))
        raise ValueError(f"{name} must be one of {listed}; got {value!r}") from None


def range_ends(loss_range: tuple[ArrayLike, ArrayLike]) -> dict[str, ArrayLike]:
    """Name the two ends of `loss_range`, as arguments for `broadcast`."""
    try:
        lower, upper = loss_range
    except (TypeError, ValueError):
        raise ValueError(f"loss_range must be a pair (lower, upper); got {loss_range!r}") from None
    return {"loss_range[0]": lower, "loss_range[1]": upper}
