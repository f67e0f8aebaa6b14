"""The certificate of a linear classifier that may have been fitted on the rows that are counted."""

from functools import partial
from typing import Any

import numpy as np

from pacbayes._base.arrays import FloatArray
from pacbayes._certify.certificate import Certificate
from pacbayes._certify.claim import Claim
from pacbayes._certify.grouping import with_groups
from pacbayes._certify.losses import WrongSign
from pacbayes._certify.passes import take_census
from pacbayes._certify.scorer import PerRow, Scorer
from pacbayes._core import glm
from pacbayes._core.linear import LinearModel
from pacbayes._data.sources import Batch
from pacbayes._design.labels import TWO_LABELS, LabelledRows

_FIXED_COLUMNS = "The columns and their scaling were fixed without these rows."


def scorer_of(rows: LabelledRows, groups: Any, threads: int) -> Scorer:
    """Counts every row, or every group."""
    source = with_groups(rows.source, groups)
    if groups is None and source.group_column is None:
        return Scorer(source, rows.n_rows, threads)
    return Scorer(source, take_census(source, WrongSign(), threads).n_units, threads, grouped=True)


def certify_gaussian_classifier(
    rows: LabelledRows,
    scorer: Scorer,
    errors: tuple[PerRow, PerRow],
    kl: float,
    assumption: str,
    **description: Any,
) -> Certificate:
    """`errors` are a Gaussian posterior's and then its mean's, whose risk is at most double."""
    claim = Claim(
        loss=WrongSign(),
        n_samples=rows.n_rows,
        baseline=rows.baseline,
        assumptions=(assumption, TWO_LABELS, *rows.source.assumptions),
        unit="group" if scorer.grouped else "row",
        group_column=scorer.source.group_column,
        **description,
    )

    def rate(of_rows: PerRow) -> float:
        return min(scorer.sums(of_rows).total / scorer.n_counted, 1.0)

    terms = {"risk": rate(errors[0]), "kl": kl, "n": scorer.n_counted, "delta": claim.delta}
    if claim.predictor == "gibbs":
        return claim.proved("seeger", terms, terms["risk"])
    return claim.proved("seeger", terms, rate(errors[1]), factor=2)


def certify_logistic(
    posterior: LinearModel, rows: LabelledRows, scorer: Scorer, delta: float, predictor: str
) -> Certificate:
    of_draws = _wrong_labels if predictor == "gibbs" else _wrong_signs
    errors = (
        partial(of_draws, posterior, scorer.threads),
        partial(_wrong_signs, posterior.with_spread(0), scorer.threads),
    )
    kl = glm.divergence_from_scale_mixture(posterior)
    return certify_gaussian_classifier(
        rows, scorer, errors, kl, _FIXED_COLUMNS, method="laplace", delta=delta, predictor=predictor
    )


def _wrong_labels(model: LinearModel, threads: int, batch: Batch, parts: object) -> FloatArray:
    table = model.probabilities(batch.X.blocks, threads)
    return np.where(batch.y == 1, table[:, 0], table[:, 1])


def _wrong_signs(model: LinearModel, threads: int, batch: Batch, parts: object) -> FloatArray:
    return WrongSign().under_gaussian().of_rows(model, batch.X.blocks, batch.y, threads)
