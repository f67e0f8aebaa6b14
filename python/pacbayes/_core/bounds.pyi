from collections.abc import Callable
from enum import Enum
from typing import TypeAlias

from pacbayes._base.arrays import FloatArray

class Constant(Enum):
    xi = ...
    maurer = ...
    n_plus_1 = ...
    n_minus_1 = ...

class Relaxation(Enum):
    none = ...
    pinsker = ...
    refined_pinsker = ...

# Called through pacbayes.bounds._broadcast alone: arrays of cases, and then options.
_OverCases: TypeAlias = Callable[..., FloatArray]

alquier: _OverCases
anytime: _OverCases
binary_kl: _OverCases
catoni: _OverCases
catoni_at_width: _OverCases
catoni_evidence: _OverCases
discrete_kl: _OverCases
gaussian_kl: _OverCases
gaussian_linear_at: _OverCases
gaussian_linear_within: _OverCases
gaussian_psi: _OverCases
gaussian_risk: _OverCases
hoeffding: _OverCases
holdout_binomial: _OverCases
holdout_kl: _OverCases
kl_inverse_lower: _OverCases
kl_inverse_upper: _OverCases
majority_vote: _OverCases
model_averaging: _OverCases
model_selection: _OverCases
occam: _OverCases
product: _OverCases
second_moment: _OverCases
seeger: _OverCases
self_bounding: _OverCases
soft_erm: _OverCases
split_kl: _OverCases
squared_loss_scale: _OverCases
squared_loss_variance: _OverCases
sub_gamma: _OverCases
sub_gamma_evidence: _OverCases
sub_gamma_grid: _OverCases
tandem_vote: _OverCases
xi: _OverCases
