"""Bounds for losses without a range, and bounds written with the evidence."""

from typing import Literal

from numpy.typing import ArrayLike

from pacbayes._core import bounds as core
from pacbayes.bounds._broadcast import Block, Result, as_numbers, broadcast, range_ends


def alquier(
    risk: ArrayLike, kl: ArrayLike, delta: ArrayLike = 0.05, *, lam: ArrayLike, psi: ArrayLike
) -> Result:
    """Bound a posterior's risk by ``risk + (kl - ln delta + psi) / lam``, for any loss.

    Assumes a prior and `lam` fixed before the rows, and that `psi` is at least
    ln E_prior E_rows exp(lam (expected loss - mean loss)). The number of rows enters through `psi`.

    Examples
    --------
    >>> from pacbayes import bounds
    >>> round(bounds.alquier(0.1, 5, lam=200, psi=5), 4)
    0.165
    """
    return broadcast(core.alquier, risk=risk, kl=kl, delta=delta, lam=lam, psi=psi)


def sub_gamma(
    risk: ArrayLike,
    kl: ArrayLike,
    n: ArrayLike,
    delta: ArrayLike = 0.05,
    *,
    variance: ArrayLike,
    scale: ArrayLike = 0.0,
    lam: ArrayLike | Literal["grid"] | None = None,
) -> Result:
    """Bound a posterior's risk under a sub-Gaussian or sub-gamma loss.

    The bound is ``risk + (kl - ln delta) / lam + lam variance / (2 (n - scale lam))``.

    Assumes i.i.d. rows, a prior and constants fixed before them, and that **for every predictor**
    that the prior supports and all 0 < t < 1 / scale::

        ln E exp(t (expected loss - loss)) <= t**2 variance / (2 (1 - scale t))

    ``scale=0`` is the sub-Gaussian case. The paper asks this only on average over the prior, which
    is not enough. With constants estimated from the rows, the result is an estimate, not a bound.

    ``lam=None`` is n, which leaves a gap that never closes. ``"grid"`` takes the best power of
    two, pays for the choice, and converges. The result is infinite if ``lam >= n / scale``.

    Examples
    --------
    >>> from pacbayes import bounds
    >>> round(bounds.sub_gamma(1.3, 5, 1000, variance=0.25, lam="grid"), 4)
    1.3726
    """
    terms = {"risk": risk, "kl": kl, "n": n, "delta": delta, "variance": variance, "scale": scale}
    if not isinstance(lam, str):
        return broadcast(core.sub_gamma, **terms, lam=n if lam is None else lam)
    if lam != "grid":
        raise ValueError(f"lam must be a positive number, None or 'grid'; got {lam!r}")
    return broadcast(core.sub_gamma_grid, **terms)


def second_moment(
    risk: ArrayLike, kl: ArrayLike, n: ArrayLike, delta: ArrayLike = 0.05, *, moment: ArrayLike
) -> Result:
    """Bound a posterior's risk under a loss that is bounded below only. It converges.

    Assumes i.i.d. rows, a prior fixed before them, a loss that is at least some constant a, and
    ``moment >= E_posterior E (loss - a)**2``. That is the expectation over new rows, not the mean
    over the sample; it may depend on the posterior.

    Examples
    --------
    >>> from pacbayes import bounds
    >>> round(bounds.second_moment(1.0, 5, 10_000, moment=3), 4)
    1.0802
    """
    return broadcast(core.second_moment, risk=risk, kl=kl, n=n, delta=delta, moment=moment)


def evidence(
    log_evidence: ArrayLike,
    n: ArrayLike,
    delta: ArrayLike = 0.05,
    *,
    variance: ArrayLike | None = None,
    scale: ArrayLike = 0.0,
    loss_range: tuple[ArrayLike, ArrayLike] | None = None,
) -> Result:
    """Bound the Bayes posterior's expected negative log likelihood from the evidence alone.

    With `variance` and `scale` this is `sub_gamma`, and with `loss_range` it is `catoni`, at
    ``n * risk + kl = -log_evidence``. It assumes what they do, of the negative log likelihood,
    and a proper prior and a likelihood fixed before the rows. A Gaussian likelihood with a
    Gaussian prior meets neither assumption: see `gaussian_linear`.

    Examples
    --------
    >>> from pacbayes import bounds
    >>> round(bounds.evidence(-1300, 1000, loss_range=(1, 4)), 4)
    1.8253
    """
    terms = {"log_evidence": log_evidence, "n": n, "delta": delta}
    if variance is not None and loss_range is None:
        return broadcast(core.sub_gamma_evidence, **terms, variance=variance, scale=scale)
    if variance is None and loss_range is not None and not as_numbers("scale", scale).any():
        return broadcast(core.catoni_evidence, **terms, **range_ends(loss_range))
    raise ValueError("give either variance (with scale), or loss_range")


def _models(log_evidences: ArrayLike, prior: ArrayLike | None) -> dict[str, Block]:
    return {"log_evidences": Block(log_evidences), "prior": Block(() if prior is None else prior)}


def model_selection(
    log_evidences: ArrayLike,
    n: ArrayLike,
    delta: ArrayLike = 0.05,
    *,
    variance: ArrayLike,
    scale: ArrayLike = 0.0,
    prior: ArrayLike | None = None,
) -> Result:
    """Bound the risk of the Bayes posterior of the most probable model, paying for the choice.

    Models lie along the last axis of `log_evidences`. `prior` holds their probabilities, equal by
    default. Assumes what `evidence` does with this `variance` and `scale`, in every model, and a
    list of models fixed before the rows.

    Examples
    --------
    >>> from pacbayes import bounds
    >>> round(bounds.model_selection([-130, -131, -140], 100, variance=0.25), 4)
    1.4659
    """
    models = _models(log_evidences, prior)
    return broadcast(
        core.model_selection, **models, n=n, delta=delta, variance=variance, scale=scale
    )


def model_averaging(
    log_evidences: ArrayLike,
    n: ArrayLike,
    delta: ArrayLike = 0.05,
    *,
    variance: ArrayLike,
    scale: ArrayLike = 0.0,
    prior: ArrayLike | None = None,
) -> Result:
    """Bound the risk of the hierarchical posterior, which draws a model and then its parameters.

    It assumes what `model_selection` does, and takes the same `log_evidences`, `variance`, `scale`
    and `prior`. It is never the larger of the two, and is smaller by at most
    ln(number of models) / n.

    Examples
    --------
    >>> from pacbayes import bounds
    >>> round(bounds.model_averaging([-130, -131, -140], 100, variance=0.25), 4)
    1.4628
    """
    models = _models(log_evidences, prior)
    return broadcast(
        core.model_averaging, **models, n=n, delta=delta, variance=variance, scale=scale
    )
