"""The one function that splits rows, spends delta, and certifies a model that it fits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from pacbayes._base.arrays import FloatArray, probability, require_choice, require_data
from pacbayes._certify import methods, pac_bayes, passes
from pacbayes._certify.certificate import Certificate
from pacbayes._certify.claim import Claim
from pacbayes._certify.learner import Learner
from pacbayes._certify.losses import Loss
from pacbayes._certify.predictor import PREDICTORS, Predictor
from pacbayes._certify.study import Fit, Plan, Study
from pacbayes._data.sources import Source
from pacbayes._data.splitting import keys_of_ranks, sample_size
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
    typical_errors: FloatArray | None = None


def certify(
    source: Source,
    candidates: Sequence[Any],
    learner: Learner,
    loss: Loss,
    method: Method,
    notes: tuple[str, ...] = (),
) -> tuple[Outcome, passes.Census]:
    """Certify the learner on each candidate's features, at equal shares of delta; keep the best.

    `notes` say why the rows may not be independent. Groups answer them.
    """
    if method.name == "sequential" and method.predictor == "fixed" and not loss.convex:
        raise ValueError(
            f'no proof covers method="sequential" with loss="{loss.name}" and predictor="fixed": '
            "an average of models can miss more often than they do. "
            'Use predictor="gibbs", or method="holdout" or "pac_bayes"'
        )
    census = passes.take_census(source, loss, learner.threads)
    require_data(census.n_rows, census.n_columns)
    if census.groups is not None and census.n_units < 2:
        raise ValueError(
            "`groups` has only one group, which is a single draw: none is left to count"
        )
    # A fixed seed alone would count the same positions of every sample. In a sorted file positions
    # tell the targets, so one unlucky split would make most of that seed's certificates false.
    seed = method.seed ^ census.digest
    width = census.n_columns - len(source.learnt_columns)
    held = learner.rows_held(width + _USUAL_LEVELS * source.learns_columns, loss)

    transforms = any(candidate is not None for candidate in candidates)
    learns = bool(transforms or source.learns_columns or source.learnt_columns)
    edges = _edges(method, learner, learns, width, census.n_units)
    if not learner.reads_statistics and census.groups is None:
        edges = _within_held_rows(edges, seed, census.n_rows, held)

    grouped = census.groups is not None
    claim = Claim(
        loss=loss,
        delta=method.delta,
        predictor=method.predictor,
        method=method.name,
        n_samples=census.n_rows,
        seed=method.seed,
        assumptions=source.assumptions,
        unit="group" if grouped else "row",
        group_column=source.group_column,
        notes=() if grouped else notes,
    )
    delta = method.delta / len(candidates)
    plan = Plan(
        claim=claim,
        delta=delta,
        seed=seed,
        edges=edges,
        miss_rate=method.miss_rate,
        groups=census.groups,
    )

    def outcome(features: Features) -> Outcome:
        study = Study(features.over(source), learner, plan)
        if study.n_counted == 0:
            reason = "the split left no group to count" if grouped else None
            fit = study.uncertified(Predictor.alone(learner.fit(study.aside, loss)), reason)
        else:
            fit = method.construction(study)
        return Outcome(features, *fit, study.typical_errors(fit.predictor))

    n_held = max(held, sample_size(width + _USUAL_LEVELS * source.learns_columns))
    each = learn_features(
        candidates,
        source,
        census.n_columns,
        seed,
        edges[0],
        n_held,
        classes=not loss.numeric,
        passes_frames=learner.takes_any_rows,
    )
    return min(map(outcome, each), key=_looseness), census


def _edges(
    method: Method, learner: Learner, learns_features: bool, width: int, n_units: int
) -> Sequence[float]:
    """With groups, the number of rows tells of the counted groups, so it must not move an edge."""
    if method.name == "sequential":
        return learner.snapshot_edges
    if method.name == "holdout":
        return learner.share_to_learn(n_units, width), 1.0
    if method.prior == "learnt":
        return _SHARE_FOR_A_LEARNT_PRIOR, 1.0
    return _SHARE_FOR_PREPARATION * bool(learns_features or method.miss_rate), 1.0


def _within_held_rows(edges: Sequence[float], seed: int, n_rows: int, held: int) -> Sequence[float]:
    """A learner that holds its rows gets exact shares of those, and all others are counted."""
    held = min(held, n_rows)
    ranks = [max(min(round(edge * held), held - 1), 1) for edge in edges[:-1]]
    return (*keys_of_ranks(seed, n_rows, ranks), 1.0) if edges[0] > 0 else edges


def _looseness(outcome: Outcome) -> tuple[float, float]:
    return outcome.certificate.tolerance or 0.0, outcome.certificate.bound
