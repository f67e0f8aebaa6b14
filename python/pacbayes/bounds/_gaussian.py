"""The Gaussian linear model: x ~ N(0, input_variance I), y = w*.x + N(0, noise_variance).

The loss is the squared error, or, given `likelihood_variance`, the negative log likelihood of a
Gaussian with that variance.
"""

from numpy.typing import ArrayLike

from pacbayes._core import bounds as core
from pacbayes.bounds._broadcast import Block, Result, broadcast
from pacbayes.bounds._divergences import square_matrix


def _model(
    input_variance: ArrayLike, noise_variance: ArrayLike, likelihood_variance: ArrayLike | None
) -> dict[str, ArrayLike]:
    """Name the model's arguments. The core ignores the last under the squared error."""
    return {
        "input_variance": input_variance,
        "noise_variance": noise_variance,
        "likelihood_variance": 1.0 if likelihood_variance is None else likelihood_variance,
    }


def squared_loss_constants(
    *,
    dimension: ArrayLike,
    prior_variance: ArrayLike,
    coef_norm: ArrayLike,
    noise_variance: ArrayLike,
    input_variance: ArrayLike = 1.0,
    likelihood_variance: ArrayLike | None = None,
) -> tuple[Result, Result]:
    """Return the (variance, scale) that the paper's later version passes to `sub_gamma`.

    `dimension`, `prior_variance`, `coef_norm`, `noise_variance`, `input_variance` and
    `likelihood_variance` describe the model of `gaussian_psi`. These constants hold on average over
    the prior, not for every predictor, so **what they give is not a proven bound**. They reproduce
    the paper's figure; `gaussian_linear` is the valid bound for this model.

    Examples
    --------
    >>> from pacbayes import bounds
    >>> model = dict(dimension=3, prior_variance=0.01, coef_norm=1, noise_variance=0.1)
    >>> [round(value, 4) for value in bounds.squared_loss_constants(**model)]
    [2.256, 0.02]
    """
    arguments = _model(input_variance, noise_variance, likelihood_variance)
    arguments.update(dimension=dimension, prior_variance=prior_variance, coef_norm=coef_norm)
    squared = likelihood_variance is None
    return (
        broadcast(core.squared_loss_variance, squared, **arguments),
        broadcast(core.squared_loss_scale, squared, **arguments),
    )


def gaussian_psi(
    lam: ArrayLike,
    n: ArrayLike,
    *,
    dimension: ArrayLike,
    prior_variance: ArrayLike,
    coef_norm: ArrayLike,
    noise_variance: ArrayLike,
    input_variance: ArrayLike = 1.0,
    likelihood_variance: ArrayLike | None = None,
) -> Result:
    """Return the exact `psi` of `alquier` for the Gaussian linear model.

    Assumes i.i.d. rows with x ~ N(0, input_variance I) of that `dimension`, and
    y = w*.x + N(0, noise_variance), where ``|w*| = coef_norm``, and the prior
    N(0, prior_variance I). The loss is the squared error, or the Gaussian negative log likelihood
    with `likelihood_variance`. Whatever n is, psi is infinite once `lam` passes the reciprocal of
    the scale that `squared_loss_constants` returns.

    Examples
    --------
    >>> from pacbayes import bounds
    >>> model = dict(dimension=3, prior_variance=0.01, coef_norm=1, noise_variance=0.1)
    >>> round(bounds.gaussian_psi(10, 1000, **model), 4)
    0.1307
    """
    return broadcast(
        core.gaussian_psi,
        likelihood_variance is None,
        lam=lam,
        n=n,
        **_model(input_variance, noise_variance, likelihood_variance),
        dimension=dimension,
        prior_variance=prior_variance,
        coef_norm=coef_norm,
    )


def gaussian_linear(
    risk: ArrayLike,
    kl: ArrayLike,
    n: ArrayLike,
    delta: ArrayLike = 0.05,
    *,
    mean: ArrayLike,
    covariance: ArrayLike,
    noise_variance: ArrayLike,
    input_variance: ArrayLike = 1.0,
    likelihood_variance: ArrayLike | None = None,
    max_norm: ArrayLike | None = None,
    true_coef: ArrayLike | None = None,
) -> Result:
    """Bound the risk of N(mean, covariance) in the Gaussian linear model. The bound converges.

    Assumes i.i.d. rows with x ~ N(0, input_variance I) and y = w*.x + N(0, noise_variance), and
    any prior fixed before them. The loss is the squared error, or the Gaussian negative log
    likelihood with `likelihood_variance`.

    Give either `max_norm`, which asserts ``|w*| <= max_norm``, and then the two variances need only
    be upper bounds; or `true_coef`, w* itself, as in a simulation.

    Examples
    --------
    >>> from pacbayes import bounds
    >>> known = dict(mean=[0.5], covariance=[[0.001]], noise_variance=0.1, max_norm=1)
    >>> round(bounds.gaussian_linear(0.1, 5, 10_000, **known), 4)
    0.1075
    """
    squared = likelihood_variance is None
    arguments: dict[str, ArrayLike | Block] = {"risk": risk, "kl": kl, "n": n, "delta": delta}
    arguments.update(_model(input_variance, noise_variance, likelihood_variance))
    arguments.update(mean=Block(mean), covariance=square_matrix("covariance", covariance))
    if max_norm is not None and true_coef is None:
        return broadcast(core.gaussian_linear_within, squared, **arguments, max_norm=max_norm)
    if true_coef is not None and max_norm is None:
        return broadcast(core.gaussian_linear_at, squared, **arguments, true_coef=Block(true_coef))
    raise ValueError("give either max_norm or true_coef")
