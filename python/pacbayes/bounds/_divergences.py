"""Kullback-Leibler divergences, in nats, and the inverse of the binary one."""

from typing import Literal

from numpy.typing import ArrayLike

from pacbayes._core import bounds as core
from pacbayes.bounds._broadcast import Block, Result, as_numbers, broadcast, choose


def binary_kl(q: ArrayLike, p: ArrayLike) -> Result:
    """Return KL(Bernoulli(q) || Bernoulli(p)), accurately even where q and p nearly agree.

    Examples
    --------
    >>> from pacbayes import bounds
    >>> round(bounds.binary_kl(0.1, 0.2), 4)
    0.0367
    """
    return broadcast(core.binary_kl, q=q, p=p)


def discrete_kl(q: ArrayLike, p: ArrayLike) -> Result:
    """Return KL(q || p) of probability vectors that lie along the last axis.

    It is infinite if q has mass where p has none.

    Examples
    --------
    >>> from pacbayes import bounds
    >>> round(bounds.discrete_kl([0.5, 0.5, 0], [0.25, 0.25, 0.5]), 4)
    0.6931
    """
    return broadcast(core.discrete_kl, q=Block(q), p=Block(p))


def square_matrix(name: str, values: ArrayLike) -> Block:
    """Mark an argument as a square matrix, or a stack of them."""
    array = as_numbers(name, values)
    if array.ndim < 2 or array.shape[-1] != array.shape[-2]:
        raise ValueError(f"{name} must be a square matrix; got shape {array.shape}")
    return Block(array, 2)


def gaussian_kl(mean_q: ArrayLike, cov_q: ArrayLike, mean_p: ArrayLike, cov_p: ArrayLike) -> Result:
    """Return KL(N(mean_q, cov_q) || N(mean_p, cov_p)).

    Means have shape (..., d). Covariances have shape (..., d, d) and are positive definite.

    Examples
    --------
    >>> from pacbayes import bounds
    >>> round(bounds.gaussian_kl([1], [[1]], [0], [[1]]), 4)
    0.5
    """
    return broadcast(
        core.gaussian_kl,
        mean_q=Block(mean_q),
        cov_q=square_matrix("cov_q", cov_q),
        mean_p=Block(mean_p),
        cov_p=square_matrix("cov_p", cov_p),
    )


def kl_inverse(
    risk: ArrayLike, budget: ArrayLike, *, side: Literal["upper", "lower"] = "upper"
) -> Result:
    """Return the largest p with ``binary_kl(risk, p) <= budget``.

    With ``side="lower"`` it is the smallest. The result is rounded away from `risk`, so that
    rounding never tightens a bound.

    Examples
    --------
    >>> from pacbayes import bounds
    >>> round(bounds.kl_inverse(0.1, 0.0367), 4)
    0.2
    """
    sides = {"upper": core.kl_inverse_upper, "lower": core.kl_inverse_lower}
    return broadcast(choose("side", side, sides), risk=risk, budget=budget)


def xi(n: ArrayLike) -> Result:
    """Return the exact constant of Seeger's bound, which lies between sqrt(n) and 2 sqrt(n).

    It is E exp(n binary_kl(mean, p)) for the mean of n flips of a coin of any bias p in (0, 1).

    Examples
    --------
    >>> from pacbayes import bounds
    >>> round(bounds.xi(100), 4)
    13.21
    """
    return broadcast(core.xi, n=n)
