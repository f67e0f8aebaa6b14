"""Risk bounds as plain functions that broadcast over arrays.

The arguments mean the same in all of them:

``risk``
    The posterior's mean loss on the rows.
``kl``
    KL(posterior || prior), in nats. It may be infinite.
``n``
    The number of rows, a whole number.
``delta``
    The probability, over the draw of the rows, that the result is not a bound.

Every bound assumes that the rows are independent and identically distributed, and that the
prior and every other argument but ``risk`` and ``kl`` were fixed before the rows were seen. To
choose among J settings afterwards, or to report the least of J bounds, pass ``delta / J``.
Results are not clipped to the range of the loss. Scalars give a float, and anything else an array.
"""

from pacbayes.bounds._alarm import alarm
from pacbayes.bounds._bounded import (
    anytime,
    catoni,
    hoeffding,
    holdout,
    majority_vote,
    occam,
    product,
    seeger,
    soft_erm,
    split_kl,
)
from pacbayes.bounds._divergences import binary_kl, discrete_kl, gaussian_kl, kl_inverse, xi
from pacbayes.bounds._gaussian import gaussian_linear, gaussian_psi, squared_loss_constants
from pacbayes.bounds._unbounded import (
    alquier,
    evidence,
    model_averaging,
    model_selection,
    second_moment,
    sub_gamma,
)

__all__ = [
    "alarm",
    "alquier",
    "anytime",
    "binary_kl",
    "catoni",
    "discrete_kl",
    "evidence",
    "gaussian_kl",
    "gaussian_linear",
    "gaussian_psi",
    "hoeffding",
    "holdout",
    "kl_inverse",
    "majority_vote",
    "model_averaging",
    "model_selection",
    "occam",
    "product",
    "second_moment",
    "seeger",
    "soft_erm",
    "split_kl",
    "squared_loss_constants",
    "sub_gamma",
    "xi",
]
