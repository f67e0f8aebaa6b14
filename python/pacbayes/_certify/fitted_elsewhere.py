"""The certificate of a linear classifier that may have been fitted on the rows that are counted."""

from functools import partial

import numpy as np

from pacbayes._base.arrays import FloatArray
from pacbayes._certify.certificate import Certificate, Claim
from pacbayes._certify.losses import UNBOUNDED, WrongSign
from pacbayes._certify.passes import Scorer
from pacbayes._core import glm
from pacbayes._core.linear import LinearModel
from pacbayes._data.sources import Batch
from pacbayes._design.labels import TWO_LABELS, LabelledRows

_FIXED_COLUMNS = "The columns and their scaling were fixed without these rows."


def certify_gaussian_classifier(
    rows: LabelledRows,
    errors: FloatArray,
    kl: float,
    delta: float,
    predictor: str,
    method: str,
    assumption: str,
) -> Certificate:
    """`errors` are a Gaussian posterior's and then its mean's, whose risk is at most double."""
    claim = Claim(
        loss=WrongSign(),
        delta=delta,
        predictor=predictor,
        method=method,
        n_samples=rows.n_rows,
        baseline=rows.baseline,
        assumptions=(assumption, TWO_LABELS, *rows.source.assumptions),
    )
    risk, own_risk = np.minimum(errors / rows.n_rows, 1.0)
    terms = {"risk": risk, "kl": kl, "n": rows.n_rows, "delta": delta}
    if predictor == "gibbs":
        return claim.proved("seeger", terms, risk)
    return claim.proved("seeger", terms, own_risk, factor=2)


def certify_logistic(
    posterior: LinearModel, rows: LabelledRows, delta: float, predictor: str, threads: int
) -> Certificate:
    count = partial(_count_errors, posterior, predictor == "gibbs", threads)
    errors = Scorer(rows.source, rows.n_rows, threads).sum(count)
    kl = glm.divergence_from_scale_mixture(posterior)
    return certify_gaussian_classifier(
        rows, errors, kl, delta, predictor, "laplace", _FIXED_COLUMNS
    )


def _count_errors(
    posterior: LinearModel, draws_labels: bool, threads: int, batch: Batch, parts: object
) -> FloatArray:
    X, y, loss = batch.X.blocks, batch.y, WrongSign()
    if draws_labels:
        wrong = np.where(y == 1, *posterior.probabilities(X, threads).T)
    else:
        wrong = loss.under_gaussian().of_rows(posterior, X, y, threads)
    scores = posterior.predict_draws(UNBOUNDED, (), X, threads)
    return np.array([wrong.sum(), loss.values(scores, y).sum()])
