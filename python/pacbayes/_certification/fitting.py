"""Plans the split, fits the feature maps, and keeps the best certificate."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pacbayes import _features
from pacbayes._arrays import require_choice
from pacbayes._certification import holdout, pac_bayes, passes, sequential
from pacbayes._certification.predictor import alone
from pacbayes._certification.study import Fit, Study
from pacbayes._certification.task import Task
from pacbayes._sources import RowSource
from pacbayes._splitting import count_rows, mixed_seed, rows_between, sample_size

# What a data-free prior sets aside when something else must be learnt.
_SHARE_FOR_PREPARATION = 0.2


class Outcome(NamedTuple):
    fit: Fit
    features: Any
    # The source's columns that the model reads, if not all of them.
    columns: NDArray[np.int64] | None


def resolve_method(task: Task, method: Any, prior: Any) -> str:
    """The method to run. It depends on the settings alone, so choosing it costs nothing."""
    require_choice("method", method, ("auto", "sequential", "pac_bayes", "holdout"))
    require_choice("prior", prior, ("learnt", "data_free"))
    if prior == "data_free":
        if method not in ("auto", "pac_bayes"):
            raise ValueError(f'prior="data_free" belongs to method="pac_bayes"; got {method!r}')
        return "pac_bayes"
    averages_misses = not task.squared and task.predictor == "fixed"
    if method == "auto":
        return "holdout" if averages_misses else "sequential"
    if method == "sequential" and averages_misses:
        raise ValueError(
            'no proof covers method="sequential" with loss="tolerance" and predictor="fixed": '
            "an average of models can miss more often than they do. "
            'Use predictor="gibbs", or method="holdout" or "pac_bayes"'
        )
    return str(method)


def certify(
    task: Task, method: str, prior: str, candidates: list[Any], source: RowSource, n_features: int
) -> Outcome:
    seed = mixed_seed(task.given_seed, _features.in_numbers(source), task.threads)
    task = replace(task, seed=seed, n_candidates=len(candidates), assumptions=source.assumptions)
    transforms = any(candidate is not None for candidate in candidates)
    # A table's indicator columns were found by reading every row, the counted ones too.
    n_learnt = len(getattr(source, "learnt_columns", ()))

    run: Callable[[Study], Fit]
    edges: Sequence[float]
    if method == "sequential":
        run, edges = sequential.certify, sequential.EDGES
    elif method == "holdout":
        run, edges = holdout.certify, holdout.edges(count_rows(source), n_features - n_learnt)
    elif prior == "learnt":
        run, edges = pac_bayes.certify_learnt, pac_bayes.LEARNT_EDGES
    else:
        prepares = transforms or source.learns_columns or task.miss_rate is not None
        run, edges = pac_bayes.certify_data_free, (_SHARE_FOR_PREPARATION * prepares, 1.0)

    columns = None
    if n_learnt > 0:
        aside = partial(rows_between, task.seed, low=0.0, high=edges[0])
        source, columns = source.restricted(aside)  # type: ignore[attr-defined]
        n_features = len(columns)

    fitted = candidates
    if transforms:
        rows = passes.checked_sample(task, source, sample_size(n_features)).below(edges[0])
        X = _features.original_rows(source, rows)
        fitted = [_features.fit_features(item, X, rows.y, task.seed) for item in candidates]

    def outcome(features: Any) -> Outcome:
        study = Study(task, method, _features.transformed(source, features), edges)
        fit = run(study) if study.n_counted > 0 else study.uncertified(alone(study.first_model))
        return Outcome(fit, features, columns)

    return min(map(outcome, fitted), key=_tightness)


def _tightness(outcome: Outcome) -> tuple[float, float]:
    certificate = outcome.fit.certificate
    return certificate.tolerance or 0.0, certificate.bound
