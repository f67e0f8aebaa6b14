"""Certificates for a choice among given models, or for their vote."""

from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pacbayes._base.arrays import Columns, as_columns, thread_count
from pacbayes._base.draws import draws
from pacbayes._base.errors import warn
from pacbayes._certify.claim import Claim
from pacbayes._certify.coding import coded_groups, column_name
from pacbayes._certify.ensembles import inputs
from pacbayes._certify.ensembles.posteriors import PREDICTORS, VoterOptions, choose_weights
from pacbayes._certify.ensembles.result import CertifiedVoters
from pacbayes._certify.losses import Loss, SquaredError, WrongClass, checked_range
from pacbayes._certify.sign_off import UNSEEN_GROUPS
from pacbayes._core import voters as core
from pacbayes._data.splitting import resolve_seed

if TYPE_CHECKING:
    from pacbayes._certify.ensembles.bagging import BaggedVoters

Method: TypeAlias = Literal["erm", "soft_erm", "gibbs", "first_order", "tandem"]

_UNSEEN = "The models, their tuning and the prior were fixed without any of these rows."
_PARTLY_SEEN = (
    "Each model was fitted without the rows counted for it. Its settings, the preparation of the "
    "columns, and which rows it was given were fixed without looking at any of the rows."
)


class _Scores(NamedTuple):
    """Losses or, with a `target_range`, numeric predictions of y. One column a voter."""

    values: Columns
    y: NDArray[Any] | None = None
    target_range: tuple[float, float] | None = None

    @classmethod
    def of_predictions(cls, predictions: Any, y: Any, target_range: Any) -> "_Scores":
        if target_range is None:
            votes, y = inputs.as_labels(predictions, "predictions", 2), inputs.as_labels(y, "y", 1)
            inputs.require_like_labels(y, votes, "predictions")
            n_rows = len(votes)
        else:
            values, y = as_columns(predictions, "predictions"), inputs.as_numeric_target(y)
            n_rows = values.n_rows
        if len(y) != n_rows:
            raise ValueError(f"y must have {n_rows} rows, as the predictions have; got {len(y)}")
        if target_range is None:
            return cls(as_columns((votes != y[:, None]).astype(np.float32)), y)
        return cls(values, y, checked_range(target_range))

    def loss(self, predictor: str) -> Loss:
        """A bare matrix may be of any loss, whatever values it happens to hold; a vote's is 0-1."""
        if self.target_range is not None:
            return SquaredError(self.target_range)
        return Loss() if self.y is None and predictor != "vote" else WrongClass()

    def by_group(self, loss: Loss, groups: Any) -> NDArray[np.float64]:
        """Each voter's mean loss in each group."""
        codes, losses = coded_groups(groups).codes, self.values.to_numpy().astype(np.float64)
        if len(codes) != len(losses):
            raise ValueError(f"`groups` must have {len(losses)} rows; got {len(codes)}")
        if self.y is not None and loss.numeric:
            losses = loss.values(losses.clip(*loss.clip), self.y[:, np.newaxis])
        sizes = np.unique_counts(codes).counts
        totals = np.add.reduceat(losses[np.argsort(codes, kind="stable")], sizes.cumsum() - sizes)
        return np.minimum(totals / sizes[:, np.newaxis], 1.0)

    def baseline(self, loss: Loss) -> float | None:
        if self.y is None:
            return None
        return loss.baseline(self.y, float(np.var(self.y)) if loss.numeric else 0.0)


def _certify(
    scores: _Scores,
    counted: NDArray[np.bool_] | None,
    options: VoterOptions,
    random_state: Any,
    n_threads: int | None,
    ensemble: "BaggedVoters | None" = None,
    groups: Any = None,
) -> CertifiedVoters:
    values, y, target_range = scores
    if values.n_rows == 0 or values.n_columns == 0:
        raise ValueError(f"there must be a row and a model; got shape {values[1:3]}")
    seed = resolve_seed(random_state)
    scorecard = core.Scorecard(
        values.blocks,
        () if y is None or target_range is None else y,
        target_range,
        () if counted is None else counted,
        options.method == "tandem",
        thread_count(n_threads),
    )
    predictor = PREDICTORS[options.method]
    if predictor == "vote" and target_range is None and not scorecard.zero_one:
        raise ValueError(
            "a vote needs losses of 0 or 1, or predictions and y. For other losses, use "
            "method='erm', 'soft_erm' or 'gibbs'"
        )
    generator = draws([seed, 1])
    loss, bagged = scores.loss(predictor), counted is not None
    if groups is not None:
        means = scores.by_group(loss, groups)
        scorecard = core.Scorecard(means, (), None, (), False, thread_count(n_threads))
    weights, formula, terms = choose_weights(scorecard, options, generator, loss.convex, bagged)
    claim = Claim(
        loss=loss,
        delta=options.delta,
        predictor=predictor,
        method=options.method,
        n_samples=values.n_rows,
        baseline=scores.baseline(loss),
        seed=None if options.n_draws is None else seed,
        assumptions=(_PARTLY_SEEN if bagged else _UNSEEN,)
        + (UNSEEN_GROUPS,) * (groups is not None),
        unit="row" if groups is None else "group",
        group_column=column_name(groups),
    )
    # The terms hold the risk of a vote's members, which is not the vote's own.
    risk = None if predictor == "vote" else terms.get("risk")
    certificate = claim.proved(formula, terms, risk) if terms else claim.unproved()
    return CertifiedVoters(certificate, weights, loss.scale * scorecard.risks, generator, ensemble)


def certify_finite_class(
    losses: ArrayLike | None = None,
    *,
    predictions: ArrayLike | None = None,
    y: ArrayLike | None = None,
    target_range: tuple[float, float] | None = None,
    method: Method = "erm",
    delta: float = 0.05,
    prior: ArrayLike | None = None,
    weights: ArrayLike | Literal["uniform"] | None = None,
    beta: float | None = None,
    n_draws: int | None = None,
    counted: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    random_state: Any = None,
    n_threads: int | None = None,
) -> CertifiedVoters:
    """Choose among any models, or combine them, and certify the result on the same rows.

    The rows must be independent and identically distributed, and **no model, nor its tuning, nor
    the prior may have seen them** (but see `counted`). That cannot be checked here.

    Parameters
    ----------
    losses : array of shape (rows, models)
        Losses in [0, 1]. For a vote, 1 where a model gives the wrong class and otherwise 0.
    predictions, y : arrays of shapes (rows, models) and (rows,)
        In place of `losses`: labels of any number of classes or, with `target_range`, numbers.
    target_range : (low, high), optional
        An interval that holds every target, new ones too. The loss is then the squared error,
        predictions are clipped to the interval, and a vote is their weighted mean.
    method : {"erm", "soft_erm", "gibbs", "first_order", "tandem"}
        ``"erm"`` picks the one model of least Occam bound. ``"soft_erm"`` and ``"gibbs"`` draw a
        model for each prediction, with weights ``prior * exp(-beta * risk)`` or those that
        minimise the bound. The last two are weighted votes that minimise the bound of that name.
        Choose it beforehand, or divide `delta` by the number tried.
    delta : float
        The certificate is false with at most this probability.
    prior : array of shape (models,), optional
        Equal by default. It is scaled to sum to 1.
    weights : array of shape (models,) or "uniform", optional
        Certify these weights, which may depend on the rows, in place of the minimising ones.
    beta : float, optional
        For ``"soft_erm"``, fixed beforehand. By default the square root of the number of rows.
    n_draws : int, optional
        Draw so many voters once, and certify their vote. It predicts faster and bounds looser.
    counted : boolean array of shape (rows, models), optional
        False where a model was fitted on the row. The pattern must not depend on the rows.
    groups : array of shape (rows,), optional
        Rows that share a label are a single draw, and the bound is for a row of a new group. It
        goes with neither `counted` nor ``"tandem"``.
    random_state : int or generator, optional
        For `n_draws` and for the Gibbs predictor's draws.
    n_threads : int, optional
        By default, every core that the process may use.

    Examples
    --------
    >>> import numpy as np, pacbayes as pb
    >>> y = np.arange(1000) % 2
    >>> wrong = np.random.default_rng(0).random((1000, 3)) < [0.3, 0.1, 0.2]
    >>> predictions = y[:, None] ^ wrong  # of three models
    >>> choice = pb.certify_finite_class(predictions=predictions, y=y)
    >>> choice.best, round(choice.certificate.bound, 3)
    (1, 0.13)
    """
    options = VoterOptions(
        method=method, delta=delta, prior=prior, weights=weights, beta=beta, n_draws=n_draws
    )
    if losses is not None and predictions is None and y is None and target_range is None:
        scores = _Scores(as_columns(losses, "losses"))
    elif losses is None and predictions is not None and y is not None:
        scores = _Scores.of_predictions(predictions, y, target_range)
    else:
        raise ValueError("give either losses alone, or predictions and y")
    mask = inputs.as_mask(counted, (scores.values.n_rows, scores.values.n_columns))
    if groups is not None and (mask is not None or method == "tandem"):
        raise ValueError("`groups` goes with neither `counted` nor `method='tandem'`")
    return _certify(scores, mask, options, random_state, n_threads, groups=groups)


def certify_ensemble(
    ensemble: Any,
    X: Any,
    y: ArrayLike,
    *,
    target_range: tuple[float, float] | None = None,
    method: Method = "tandem",
    delta: float = 0.05,
    weights: ArrayLike | Literal["uniform"] | None = None,
    beta: float | None = None,
    n_draws: int | None = None,
    groups: None = None,
    random_state: Any = None,
    n_threads: int | None = None,
) -> CertifiedVoters:
    """Certify the voters of a fitted random forest or bagging ensemble on their out-of-bag rows.

    No row is held out. The certificate covers the result's ``predict``, not the ensemble's own.

    Parameters
    ----------
    ensemble : fitted scikit-learn forest or bagging ensemble
        Its settings and any preparation of the columns **must have been fixed without its rows**,
        which cannot be checked. One fitted with class or sample weights is refused.
    X, y : array-like
        The rows that it was fitted on, in the same order, which is checked.
    target_range, method, delta, weights, beta, n_draws, random_state, n_threads
        As for `certify_finite_class`. A regressor needs `target_range`.
    groups : None
        Refused, since a forest's bags split groups.

    Examples
    --------
    >>> import pacbayes as pb
    >>> from sklearn.datasets import make_blobs
    >>> X, y = make_blobs(2000, centers=[(-2, 0), (2, 1)], random_state=0)
    >>> from sklearn.ensemble import RandomForestClassifier
    >>> forest = RandomForestClassifier(10, max_samples=0.5, random_state=0).fit(X, y)
    >>> vote = pb.certify_ensemble(forest, X, y)
    >>> vote.certificate.beats_constant, vote.predict([[-2, 0], [2, 1]])
    (True, array([0, 1]))
    """
    from pacbayes._certify.ensembles.bagging import BaggedVoters

    if groups is not None:
        raise ValueError(
            "bags are drawn by row, so a voter has seen the groups of its out-of-bag rows. For "
            "`groups`, pass it as `estimator` to CertifiedClassifier or CertifiedRegressor"
        )
    options = VoterOptions(method=method, delta=delta, weights=weights, beta=beta, n_draws=n_draws)
    voters = BaggedVoters(ensemble)
    if voters.classes is None and target_range is None:
        raise ValueError("a regressor needs target_range=(low, high), known without these rows")
    if voters.classes is not None and target_range is not None:
        raise ValueError("target_range is for regressors; this ensemble is a classifier")
    rows, targets = voters.rows(X), voters.targets(y)
    unseen = voters.out_of_bag(rows, targets)
    steps = np.diff(targets)
    if ensemble.random_state is not None and ((steps >= 0).all() or (steps <= 0).all()):
        warn(
            "the rows are sorted by y and the ensemble's random_state is fixed, so every sample "
            "gets the same bags of targets, and an unlucky seed is unlucky for all of them. "
            "Shuffle the rows before fitting, or leave random_state unset",
            UserWarning,
        )
    predictions = voters.predictions(rows, np.arange(len(voters)))
    scores = _Scores.of_predictions(predictions, targets, target_range)
    return _certify(scores, unseen, options, random_state, n_threads, voters)
