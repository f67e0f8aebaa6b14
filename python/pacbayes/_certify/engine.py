"""The one function that splits rows, spends delta, and certifies a model that it fits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from pacbayes._base.arrays import probability, require_choice, require_data
from pacbayes._certify import methods, pac_bayes, passes
from pacbayes._certify.certificate import Certificate, Claim
from pacbayes._certify.learner import Learner
from pacbayes._certify.losses import Loss
from pacbayes._certify.predictor import PREDICTORS, Predictor
from pacbayes._certify.study import Fit, Plan, Study
from pacbayes._data.sources import Source
from pacbayes._data.splitting import key_of_rank, sample_size
from pacbayes._design.features import Features, learn_features

_SHARE_FOR_A_LEARNT_PRIOR = 0.5
# What a data-free prior sets aside when something else must be learnt.
_SHARE_FOR_PREPARATION = 0.2
# Counted rows may add levels, so memory is planned for this many, however many there are.
_USUAL_LEVELS = 256


@dataclass(frozen=True, kw_only=True)
class Method:
    """How to certify. It follows from the user's settings alone, so choosing it costs nothing."""

    name: str
    predictor: str
    prior: str
    delta: float
    seed: int
    miss_rate: float | None = None

    def __post_init__(self) -> None:
        require_choice("predictor", self.predictor, PREDICTORS)
        require_choice("prior", self.prior, ("learnt", "data_free"))
        probability("delta", self.delta)
        if self.prior == "data_free" and self.name != "pac_bayes":
            raise ValueError(
                f'prior="data_free" belongs to method="pac_bayes": {self.name!r} has no prior'
            )

    @property
    def construction(self) -> Callable[[Study], Fit]:
        if self.name == "pac_bayes":
            return pac_bayes.learnt_prior if self.prior == "learnt" else pac_bayes.data_free_prior
        return {"holdout": methods.holdout, "sequential": methods.sequential}[self.name]


class Outcome(NamedTuple):
    """The certificate covers the predictor on the features of a row."""

    features: Features
    predictor: Predictor
    certificate: Certificate


def certify(
    source: Source, candidates: Sequence[Any], learner: Learner, loss: Loss, method: Method
) -> tuple[Outcome, passes.Census]:
    """Certify the learner on each candidate's features, at equal shares of delta; keep the best."""
    if method.name == "sequential" and method.predictor == "fixed" and not loss.convex:
        raise ValueError(
            f'no proof covers method="sequential" with loss="{loss.name}" and predictor="fixed": '
            "an average of models can miss more often than they do. "
            'Use predictor="gibbs", or method="holdout" or "pac_bayes"'
        )
    census = passes.take_census(source, loss, learner.threads)
    require_data(census.n_rows, census.n_columns)
    # A fixed seed alone would count the same positions of every sample. In a sorted file positions
    # tell the targets, so one unlucky split would make most of that seed's certificates false.
    seed = method.seed ^ census.digest
    width = census.n_columns - len(source.learnt_columns)
    held = learner.rows_held(width + _USUAL_LEVELS * source.learns_columns, loss)

    if method.name == "sequential":
        edges = methods.SEQUENTIAL_EDGES
    else:
        if method.name == "holdout":
            share = learner.share_to_learn(census.n_rows, width)
        elif method.prior == "learnt":
            share = _SHARE_FOR_A_LEARNT_PRIOR
        else:
            transforms = any(candidate is not None for candidate in candidates)
            learns = source.learns_columns or source.learnt_columns
            share = _SHARE_FOR_PREPARATION * bool(transforms or learns or method.miss_rate)
        edges = (_first_edge(share, learner, seed, census.n_rows, held), 1.0)

    claim = Claim(
        loss=loss,
        delta=method.delta,
        predictor=method.predictor,
        method=method.name,
        n_samples=census.n_rows,
        seed=method.seed,
        assumptions=source.assumptions,
    )
    delta = method.delta / len(candidates)
    plan = Plan(claim=claim, delta=delta, seed=seed, edges=edges, miss_rate=method.miss_rate)

    def outcome(features: Features) -> Outcome:
        study = Study(features.over(source), learner, plan)
        if study.n_counted == 0:
            model = learner.fit(study.aside, loss)
            return Outcome(features, *study.uncertified(Predictor.alone(model)))
        return Outcome(features, *method.construction(study))

    n_held = max(held, sample_size(width + _USUAL_LEVELS * source.learns_columns))
    each = learn_features(candidates, source, census.n_columns, seed, edges[0], n_held)
    return min(map(outcome, each), key=_looseness), census


def _first_edge(share: float, learner: Learner, seed: int, n_rows: int, held: int) -> float:
    """A learner that holds its rows gets a share of those, and all others are counted."""
    if learner.reads_statistics or share == 0:
        return share
    held = min(held, n_rows)
    return key_of_rank(seed, n_rows, max(min(round(share * held), held - 1), 1))


def _looseness(outcome: Outcome) -> tuple[float, float]:
    return outcome.certificate.tolerance or 0.0, outcome.certificate.bound
