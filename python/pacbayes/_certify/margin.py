"""The margin certificate of a linear classifier that was trained elsewhere."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pacbayes._base.arrays import (
    Blocks,
    FloatArray,
    as_columns,
    optional_number,
    probability,
    require_choice,
    require_same_names,
    thread_count,
)
from pacbayes._certify.certificate import Certificate
from pacbayes._certify.fitted_elsewhere import certify_gaussian_classifier, scorer_of
from pacbayes._certify.predictor import PREDICTORS
from pacbayes._core import margin as core
from pacbayes._core.certificates import GaussianLoss
from pacbayes._core.linear import LinearModel
from pacbayes._data.sources import Batch, MappedSource
from pacbayes._data.splitting import sample_rows
from pacbayes._design.labels import code_labels, label_source

_FIXED_COLUMNS = "The columns, their scaling and intercept_scaling were fixed without these rows."
_ROWS_CHECKED = 1000
_ROWS_THAT_CHOOSE = 2**18


def certify_margin(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    delta: float = 0.05,
    predictor: str = "fixed",
    intercept_scaling: float = 1.0,
    n_threads: int | None = None,
) -> Certificate:
    """Bound a linear classifier's error rate by its margins, which may be on its training rows.

    The prior is N(0, I) and the posterior ``N(mu w / |w|, I)``, at the mu with the least bound.
    The rows must be independent and identically distributed, and whatever made the columns (a
    scaler, an encoder, a choice of features) must not have seen them. The model itself may have
    been trained and tuned on them in any way.

    Parameters
    ----------
    model : fitted binary classifier
        It has ``coef_``, ``intercept_`` and ``classes_``, as ``LinearSVC`` and
        ``LogisticRegression`` do.
    X, y : array-like
        The rows and their labels.
    groups : array-like, optional
        Rows that share a label are a single draw, and the bound is for a row of a new group.
    delta : float
        The certificate is false with at most this probability.
    predictor : {"fixed", "gibbs"}
        ``"fixed"`` covers ``model.predict``. ``"gibbs"`` is half as large and covers another
        classifier, which draws its weights from the posterior for every prediction.
    intercept_scaling : float
        The value of the constant feature that carries the intercept. Choose it before seeing the
        rows, near the size of a typical column; 0 suits a model without an intercept.
    n_threads : int, optional
        By default, every core that the process may use.

    Returns
    -------
    Certificate
        Its ``terms["kl"]`` is mu**2 / 2.

    Examples
    --------
    >>> import pacbayes as pb
    >>> from sklearn.datasets import make_blobs
    >>> X, y = make_blobs(2000, centers=[(-2, 0), (2, 1)], random_state=0)
    >>> from sklearn.svm import LinearSVC
    >>> round(pb.certify_margin(LinearSVC().fit(X, y), X, y).bound, 2)
    0.11
    """
    delta, threads = probability("delta", delta), thread_count(n_threads)
    require_choice("predictor", predictor, PREDICTORS)
    constant = optional_number("intercept_scaling", intercept_scaling) or 0.0
    weights, intercept, classes = _linear_parts(model)
    rows = code_labels(label_source(X, y), classes=classes)
    rows.require_fixed_columns()
    if rows.n_columns != len(weights):
        raise ValueError(f"X has {rows.n_columns} columns, but the model has {len(weights)}")
    require_same_names(getattr(model, "feature_names_in_", None), rows.names)
    margins_of = partial(_margins, weights, intercept, constant, threads)

    # The bound holds at every scale at once, so any rows may choose it.
    scorer = scorer_of(rows, groups, threads)
    scorer = scorer._replace(source=MappedSource(scorer.source, partial(_with_margins, margins_of)))
    sample = sample_rows(scorer.source, 0, _ROWS_THAT_CHOOSE)
    scale = core.best_margin_scale(sample.X.to_numpy()[:, 0], scorer.n_counted, delta)
    checked = sample_rows(rows.source, 0, _ROWS_CHECKED).X.to_numpy()
    _require_sign_rule(model, classes, checked, margins_of)
    errors, kl = (partial(_errors_of_draws, scale), _own_errors), core.margin_divergence(scale)
    return certify_gaussian_classifier(
        rows, scorer, errors, kl, _FIXED_COLUMNS, method="margin", delta=delta, predictor=predictor
    )


def _linear_parts(model: Any) -> tuple[FloatArray, float, NDArray[Any]]:
    if hasattr(model, "steps"):
        raise ValueError(
            "a pipeline's earlier steps have usually seen the rows, which voids the bound. Pass "
            "its last step with columns that were made without them, or use "
            "CertifiedClassifier(features=...)"
        )
    if not all(hasattr(model, name) for name in ("coef_", "intercept_", "classes_", "predict")):
        raise ValueError(
            "model must be a fitted linear classifier, with coef_, intercept_ and classes_; "
            f"got {type(model).__name__}"
        )
    classes = np.asarray(model.classes_)
    if len(classes) != 2:
        raise ValueError(
            f"the margin certificate needs two classes, but the model has {len(classes)}. "
            "For several classes, fit a random forest and pass it to certify_ensemble"
        )
    dense = model.coef_.toarray() if hasattr(model.coef_, "toarray") else model.coef_
    weights = np.asarray(dense, dtype=np.float64).reshape(-1)
    return weights, float(np.asarray(model.intercept_).item()), classes


def _margins(
    weights: FloatArray, intercept: float, constant: float, threads: int, X: Blocks, y: NDArray[Any]
) -> FloatArray:
    return core.normalised_margins(weights, intercept, constant, X, y, threads)


def _with_margins(margins_of: Callable[..., FloatArray], batch: Batch) -> Batch:
    return batch._replace(X=as_columns(margins_of(batch.X.blocks, batch.y)[:, np.newaxis]))


def _errors_of_draws(scale: float, batch: Batch, parts: object) -> FloatArray:
    """A draw's margin is Gaussian about `scale` times the model's, with a variance of one."""
    draws = LinearModel([0.0], [scale, 0.0], [[0.0, 1.0]])
    return GaussianLoss.wrong_sign().of_rows(draws, batch.X.blocks, np.ones(len(batch.y)), 1)


def _own_errors(batch: Batch, parts: object) -> NDArray[Any]:
    margins = batch.X.to_numpy()[:, 0]
    wrong: NDArray[np.bool_] = (margins < 0) | ((margins == 0) & (batch.y == 1))
    return wrong


def _require_sign_rule(
    model: Any, classes: NDArray[Any], X: FloatArray, margins_of: Callable[..., FloatArray]
) -> None:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X does not have valid feature names")
        predicted = np.asarray(model.predict(X)) == classes[1]
    # The allowance is for a model that computes in single precision.
    if margins_of(X, predicted.astype(np.float32)).min() < -1e-5:
        raise ValueError(
            f"{type(model).__name__}.predict is not the sign of X @ coef_ + intercept_, "
            "so the margin certificate would not cover it"
        )
