"""Bounds for losses with a known range."""

from typing import Literal, TypeAlias

from numpy.typing import ArrayLike

from pacbayes._core import bounds as core
from pacbayes.bounds._broadcast import Block, Result, broadcast, choose, range_ends

_Constant: TypeAlias = Literal["xi", "maurer", "n_plus_1", "n_minus_1"]
_CONSTANTS = {
    "xi": core.Constant.xi,
    "maurer": core.Constant.maurer,
    "n_plus_1": core.Constant.n_plus_1,
    "n_minus_1": core.Constant.n_minus_1,
}
_RELAXATIONS = {
    None: core.Relaxation.none,
    "pinsker": core.Relaxation.pinsker,
    "refined_pinsker": core.Relaxation.refined_pinsker,
}


def seeger(
    risk: ArrayLike,
    kl: ArrayLike,
    n: ArrayLike,
    delta: ArrayLike = 0.05,
    *,
    constant: _Constant = "xi",
    relaxation: Literal["pinsker", "refined_pinsker"] | None = None,
) -> Result:
    """Bound a posterior's risk by ``kl_inverse(risk, (kl + ln(xi(n) / delta)) / n)``.

    Assumes i.i.d. rows, a loss in [0, 1] and a prior fixed before the rows. It then holds for all
    posteriors at once, so the posterior may be chosen to minimise it.

    `constant` replaces xi(n), the tightest, by 2 sqrt(n) (``"maurer"``), by n + 1, or by n with a
    divisor of n - 1. With e the budget above, `relaxation` replaces the inverse by
    risk + sqrt(e / 2) (``"pinsker"``) or by risk + 2 e + sqrt(2 risk e).

    Examples
    --------
    >>> from pacbayes import bounds
    >>> round(bounds.seeger(0.1, 5, 1000), 4)
    0.152
    """
    options = (
        choose("constant", constant, _CONSTANTS),
        choose("relaxation", relaxation, _RELAXATIONS),
    )
    return broadcast(core.seeger, *options, risk=risk, kl=kl, n=n, delta=delta)


def anytime(risk: ArrayLike, kl: ArrayLike, n: ArrayLike, delta: ArrayLike = 0.05) -> Result:
    """Bound a posterior's risk for all n at once, for under 0.35 nat more than `seeger`.

    Assumes i.i.d. rows in the order of their arrival, a loss in [0, 1] and a prior fixed before
    the first row. It may be read after every row, and sampling may stop when it is low enough.

    Examples
    --------
    >>> from pacbayes import bounds
    >>> bounds.anytime(0.1, 5, [100, 1000, 10_000]).round(4)
    array([0.2919, 0.1528, 0.1161])
    """
    return broadcast(core.anytime, risk=risk, kl=kl, n=n, delta=delta)


def occam(risk: ArrayLike, kl: ArrayLike, n: ArrayLike, delta: ArrayLike = 0.05) -> Result:
    """Bound the risk of one member h of a countable class, with ``kl = -ln prior(h)``.

    Assumes i.i.d. rows, a loss in [0, 1], and a class and prior fixed before the rows. It holds
    for every member at once. It does not hold for a mixture of members: use `seeger`.

    Examples
    --------
    >>> from pacbayes import bounds
    >>> import math
    >>> round(bounds.occam(0.1, math.log(20), 1000), 4)  # the best of 20 models
    0.136
    """
    return broadcast(core.occam, risk=risk, kl=kl, n=n, delta=delta)


def soft_erm(
    risk: ArrayLike,
    n: ArrayLike,
    delta: ArrayLike = 0.05,
    *,
    beta: ArrayLike,
    constant: Literal["xi", "printed"] = "xi",
) -> Result:
    """Bound the risk of the posterior proportional to ``base(h) exp(-beta * mean loss of h)``.

    Assumes i.i.d. rows, a loss in [0, 1], and a base measure and `beta` fixed before the rows. It
    holds for exactly that posterior, and needs no KL. It is small only if beta is far below n.
    ``constant="printed"`` takes the lecture's looser 2 (n + 1) in place of xi(n).

    Examples
    --------
    >>> from pacbayes import bounds
    >>> round(bounds.soft_erm(0.1, 1000, beta=30), 4)
    0.1493
    """
    printed = choose("constant", constant, {"xi": False, "printed": True})
    return broadcast(core.soft_erm, printed, risk=risk, n=n, delta=delta, beta=beta)


def majority_vote(
    risk: ArrayLike,
    kl: ArrayLike,
    n: ArrayLike,
    delta: ArrayLike = 0.05,
    *,
    order: Literal[1, 2] = 1,
) -> Result:
    """Bound the error of the posterior-weighted vote, for any number of classes and any tie-break.

    Assumes i.i.d. rows, and voters and a prior fixed before the rows. With ``order=1``, `risk` is
    the Gibbs error and the bound is twice `seeger`. With ``order=2`` (the tandem bound), `risk`
    is the rate at which two independent voters both err, and it is four times `seeger` at 2 kl.

    Examples
    --------
    >>> from pacbayes import bounds
    >>> round(bounds.majority_vote(0.02, 1, 1000, order=2), 4)
    0.1771
    """
    function = choose("order", order, {1: core.majority_vote, 2: core.tandem_vote})
    return broadcast(function, risk=risk, kl=kl, n=n, delta=delta)


def split_kl(
    rates: ArrayLike,
    kl: ArrayLike,
    n: ArrayLike,
    delta: ArrayLike = 0.05,
    *,
    levels: ArrayLike,
    constant: _Constant = "xi",
) -> Result:
    """Bound the risk under a loss whose only values are the increasing `levels`.

    ``rates[..., j]`` is the posterior's rate of losses at or above ``levels[j + 1]``. Each rate
    gets `seeger`, with this `constant`, at an equal share of delta. Assumes i.i.d. rows, and levels
    and a prior fixed before the rows. It suits the excess loss over a reference model, with levels
    (-1, 0, 1).

    Examples
    --------
    >>> from pacbayes import bounds
    >>> round(bounds.split_kl([0.95, 0.02], 5, 1000, levels=[-1, 0, 1]), 4)
    0.0275
    """
    option = choose("constant", constant, _CONSTANTS)
    return broadcast(
        core.split_kl, option, rates=Block(rates), levels=Block(levels), kl=kl, n=n, delta=delta
    )


def catoni(
    risk: ArrayLike,
    kl: ArrayLike,
    n: ArrayLike,
    delta: ArrayLike = 0.05,
    *,
    beta: ArrayLike | None = None,
    loss_range: tuple[ArrayLike, ArrayLike] = (0.0, 1.0),
) -> Result:
    """Bound a posterior's risk by ``expm1(-beta risk - (kl - ln delta) / n) / expm1(-beta)``.

    Assumes i.i.d. rows, a loss that cannot leave `loss_range`, and a prior and `beta` fixed
    before the rows. The formula applies to the loss rescaled to [0, 1]; `risk` and the result are
    in the loss's own units. ``beta=None`` is the width of the range, for which the Bayes
    posterior minimises the bound on the negative log likelihood.

    Examples
    --------
    >>> from pacbayes import bounds
    >>> round(bounds.catoni(0.1, 5, 1000, beta=0.5), 4)
    0.1432
    """
    ends = range_ends(loss_range)
    if beta is None:
        return broadcast(core.catoni_at_width, risk=risk, kl=kl, n=n, delta=delta, **ends)
    return broadcast(core.catoni, risk=risk, kl=kl, n=n, delta=delta, beta=beta, **ends)


def hoeffding(
    risk: ArrayLike,
    kl: ArrayLike,
    n: ArrayLike,
    delta: ArrayLike = 0.05,
    *,
    lam: ArrayLike | None = None,
    loss_range: tuple[ArrayLike, ArrayLike] = (0.0, 1.0),
    constant: Literal["sharp", "printed"] = "sharp",
) -> Result:
    """Bound a posterior's risk by ``risk + (kl - ln delta) / lam + lam width**2 / (8 n)``.

    Assumes i.i.d. rows, a loss that cannot leave `loss_range`, and a prior and `lam` fixed before
    the rows. ``lam=None`` is n; ``lam=sqrt(n)`` converges. ``constant="printed"`` takes the
    paper's 2 in place of 8, which is valid but looser.

    Examples
    --------
    >>> from pacbayes import bounds
    >>> round(bounds.hoeffding(0.1, 5, 1000, lam=250), 4)
    0.1632
    """
    printed = choose("constant", constant, {"sharp": False, "printed": True})
    lam = n if lam is None else lam
    ends = range_ends(loss_range)
    return broadcast(core.hoeffding, printed, risk=risk, kl=kl, n=n, delta=delta, lam=lam, **ends)


def holdout(
    risk: ArrayLike,
    n: ArrayLike,
    delta: ArrayLike = 0.05,
    *,
    method: Literal["kl", "binomial"] = "kl",
) -> Result:
    """Bound the risk of one predictor from its mean loss on n test rows.

    Assumes i.i.d. test rows, none of which had any part in choosing the predictor. The `method`
    ``"kl"`` takes any loss in [0, 1]. ``"binomial"`` is exact and tighter, but assumes that each
    loss is 0 or 1, with ``risk = errors / n``. For losses that are mostly small, see `product`.

    Examples
    --------
    >>> from pacbayes import bounds
    >>> round(bounds.holdout(12 / 400, 400, method="binomial"), 4)
    0.0482
    """
    function = choose("method", method, {"kl": core.holdout_kl, "binomial": core.holdout_binomial})
    return broadcast(function, risk=risk, n=n, delta=delta)


def product(
    log_product: ArrayLike, n: ArrayLike, delta: ArrayLike = 0.05, *, bet: ArrayLike
) -> Result:
    """Bound a hold-out or sequential risk by ``(1 - (delta * product) ** (1 / n)) / bet``.

    `log_product` is ``np.log1p(-bet * losses).sum()``. Assumes i.i.d. rows, n losses in [0, 1],
    and a `bet` in (0, 1] fixed before them. Each row may be scored by a predictor trained on the
    rows before it; the bound is then on the mean of those predictors' risks. For one fixed
    predictor and a fixed n it holds for all bets at once, so the best may be chosen afterwards.

    Examples
    --------
    >>> from pacbayes import bounds
    >>> import numpy as np
    >>> losses = np.linspace(0, 0.1, 1000)
    >>> round(bounds.product(np.log1p(-0.9 * losses).sum(), 1000, bet=0.9), 4)
    0.0536
    """
    return broadcast(core.product, log_product=log_product, n=n, delta=delta, bet=bet)
