"""The checks of a fit, on a sample of its own rows."""

import math
from functools import partial
from typing import Any

import numpy as np

from pacbayes._base.draws import draws
from pacbayes._data.sources import Batch
from pacbayes._diagnostics import findings
from pacbayes._diagnostics.checks import Checks, Digest, Shown
from pacbayes._diagnostics.sample import Sample
from pacbayes._diagnostics.scores import Scores
from pacbayes._evaluation.subject import Labels, Subject

_LEVEL = 0.95
_WIDE = 500  # columns, whose covariance takes far longer than their fit


def checks_of(model: Any, sample: Sample | None) -> Checks | None:
    """For a model that has just been fitted. A sample's classes are codes."""
    if sample is None or sample.parts[0].y.shape[1:] not in ((), (1,)):
        return None
    # A twin does not change with the model, and makes no cycle that would keep it alive.
    twin = object.__new__(type(model))
    vars(twin).update(vars(model), _checks=None)
    return Checks(partial(_examine, twin, sample), is_costly=sample.parts[0].X.n_columns > _WIDE)


@np.errstate(all="ignore")
def _examine(model: Any, sample: Sample) -> tuple[Digest, Shown]:
    design = sample.parts[0].design
    targets = design.encoding.target_names if design else ()
    subject = Subject(model, _LEVEL, targets[0] if targets else None)
    if subject.certificate:  # whose own draws must stay as they were
        subject.fitted._generator = draws([subject.certificate.seed or 0, 3])
    batch = sample.batch(subject.design)
    batch = batch._replace(y=batch.y.reshape(-1))
    scores, about = Scores(subject.labels is not None), _about(subject, sample, batch)
    if subject.labels is None:
        about |= _add_numbers(scores, subject, batch)
    else:
        if design and design.encoding.classes:  # which the model may know only as codes
            subject.labels = Labels(design.encoding.classes)
        answers = subject.classes(batch.X, batch.y.astype(np.intp))
        scores.add(answers, batch.weights, subject.columns(batch.X))
    labels = subject.labels.labels if subject.labels else []
    figures, points = scores.figures(labels), scores.points()
    if figures is None:
        raise ValueError("no row of the sample could be scored")
    if points:
        least = min(sample.least_target, points.least_target)
        points = points._replace(n_rows=sample.n_rows, least_target=least)
    if points and not labels:
        found = findings.of_numbers(points, subject.level, subject.setting)
    else:
        found = findings.of_classes(figures, labels, scores.has_log_loss, points, subject.setting)
        commonest = max(map(sum, figures["confusion_matrix"]))
        about["commonest_share"] = commonest / figures["total_weight"]
    keys = ("rmse", "r2", "accuracy", "log_loss")
    about |= {key: figures[key] for key in keys if figures.get(key) is not None}
    shown = Shown(points, figures, labels, subject.level, subject.setting)
    return Digest(**about, findings=tuple(found)), shown


def _about(subject: Subject, sample: Sample, batch: Batch) -> dict[str, Any]:
    about: dict[str, Any] = {"rows": len(batch.y), "is_whole": len(batch.y) == sample.n_rows}
    keeps_sums = hasattr(type(subject.fitted), "statistics_")
    if hasattr(subject.fitted, "coef_") and not keeps_sums and not batch.X.is_compact:
        X = batch.X.to_numpy()
        squares = np.square(X - np.average(X, 0, batch.weights), dtype=np.float64)
        about["deviations"] = np.sqrt(np.average(squares, 0, batch.weights))
    return about


def _add_numbers(scores: Scores, subject: Subject, batch: Batch) -> dict[str, Any]:
    X, y, columns = batch.X, subject.targets(batch.y), subject.columns(batch.X)
    gaussian = None if subject.why_not_left_out else subject.gaussian(X, y)
    if gaussian is None:
        scores.add(subject.numbers(X, y), batch.weights, columns)
        return {}
    weights = np.ones(len(y)) if batch.weights is None else batch.weights.astype(np.float64)
    costs = gaussian.cost_of_leaving_out(weights)
    known = ~np.isnan(costs)
    scores.add(gaussian.left_out(y, weights, _LEVEL), weights * known, columns)
    total = weights[known].sum()
    return {
        "is_left_out": True,
        "cost_of_leaving_out": float(costs[known] @ weights[known] / total) if total else math.nan,
        "undetermined": int(np.count_nonzero(~known)),
    }
