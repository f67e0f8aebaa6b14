"""A certificate for a stream, valid at every moment, and an alarm for a risk that rises."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from pacbayes import bounds
from pacbayes._base.arrays import (
    Columns,
    FloatArray,
    as_columns,
    as_floats,
    as_targets,
    optional_number,
    probability,
    require_choice,
    require_same_names,
    thread_count,
)
from pacbayes._base.draws import draws
from pacbayes._base.errors import locate
from pacbayes._base.locks import lock_of
from pacbayes._certify.certificate import Certificate
from pacbayes._certify.claim import Claim
from pacbayes._certify.coding import plain_label
from pacbayes._certify.linear_learner import LinearLearner
from pacbayes._certify.losses import LOSSES, Brier, Loss, SquaredError
from pacbayes._certify.passes import check_targets
from pacbayes._certify.predictor import PREDICTORS, LinearModels, Predictor
from pacbayes._certify.restoring import restore_predictor
from pacbayes._certify.rounding import confidence
from pacbayes._certify.scoring import Scoring, named_loss
from pacbayes._core import certificates as core
from pacbayes._core.tallies import UNCOUNTED
from pacbayes._data.sources import Batch
from pacbayes._data.splitting import refuse_weights, resolve_seed
from pacbayes._design.user_code import refuse_saving
from pacbayes._tables.statistics import Statistics
from pacbayes.bounds._alarm import Watch

# The best bet falls as the stream grows, so all of these run at once, each on its share of delta.
_BETS = 0.95 / 2.0 ** np.arange(16)
_SHARES = 1 / (np.arange(1, 17) * np.arange(2, 18))
_GROWTH = 1.2
_SHORTEST_WARM_UP, _LONGEST_WARM_UP = 10, 200
_TARGETS_KEPT = 4096
_RANDOM_ORDER = "The rows must arrive in random order: not sorted, grouped or drifting."
_UNSEEN_ROWS = "The model has not seen these rows, and does not change."


class _Progress(NamedTuple):
    """All that a monitor has seen. An update builds a new one, so a failed one changes nothing."""

    statistics: Statistics
    snapshots: LinearModels
    rows_scored: FloatArray
    block_end: int
    loss_sum: float
    log_products: FloatArray
    first_targets: FloatArray
    history: tuple[Certificate, ...]
    watch: Watch = Watch()
    alarm: int | None = None


class RiskMonitor:
    """Certifies a model on a stream, however often the certificate is read.

    With probability at least ``1 - delta``, every certificate that it ever gives is true, so you
    may stop as soon as the bound is low enough. **The rows must arrive in random order**: a
    monitor cannot shuffle a sorted file, as `CertifiedRegressor` does.

    Parameters
    ----------
    model : object with a `predict` method, optional
        A fitted model to watch. It must not have seen these rows and must not change. Without one,
        the monitor learns a Bayesian linear model, scoring each row before it learns from it.
    loss, target_range, tolerance, positive, delta
        As for `certify`. The losses of classes need a model to watch.
    alarm_above : float, optional
        Sets `alarm` once the risk has been above this level, in the units of the certificate's
        ``bound``. That needs no independence and no random order: while each row's expected loss
        is at most the level, given the past, it ever rings with probability at most `delta`.
    predictor, n_threads
        As for `CertifiedRegressor`. Learning under the tolerance loss needs predictor="gibbs".
    random_state : int or NumPy generator, optional
        Seeds the draws of a Gibbs predictor.

    Examples
    --------
    >>> import numpy as np, pacbayes as pb
    >>> X = np.random.default_rng(0).uniform(-1, 1, size=(5000, 2))
    >>> y = 50 + 20 * X[:, 0] + 10 * np.sin(4 * X[:, 1])
    >>> monitor = pb.RiskMonitor(target_range=(0, 100), alarm_above=100).update(X, y)
    >>> round(monitor.certificate.bound), round(monitor.history[-10].bound), monitor.alarm
    (48, 76, None)
    >>> monitor.predict([[0, 0]]).round()
    array([50.])
    >>> monitor.update(X, y + 15).alarm  # the targets have drifted
    5030
    """

    # Monitors pickled by release 0.1 lack these.
    _alarm_above: float | None = None
    _scoring: Scoring | None = None

    def __init__(
        self,
        model: Any = None,
        *,
        loss: str = "squared_error",
        target_range: tuple[float, float] | None = None,
        tolerance: float | None = None,
        delta: float = 0.05,
        predictor: str = "fixed",
        random_state: Any = None,
        n_threads: int | None = None,
        positive: Any = None,
        alarm_above: float | None = None,
    ) -> None:
        if loss in ("tolerance", "relative") and tolerance is None:
            raise ValueError(f'loss="{loss}" needs a tolerance')
        if loss == "squared_error" and target_range is None and hasattr(model, "classes_"):
            raise ValueError("to watch a classifier, give a loss of classes: `loss='zero_one'`")
        require_choice("predictor", predictor, PREDICTORS)
        self._loss = named_loss(loss, target_range, tolerance)
        self._delta, self._predictor = probability("delta", delta), predictor
        self._threads = thread_count(n_threads)
        if model is not None and not hasattr(model, "predict"):
            raise ValueError(f"model must be None or have a predict method; got {model!r}")
        if not self._loss.numeric:
            self._scoring = _class_scoring(model, self._loss, positive)
            self._loss = self._scoring.loss
        elif positive is not None:
            raise ValueError(f"the loss {loss!r} has no `positive` class")
        self._alarm_above = level = optional_number("alarm_above", alarm_above)
        if level is not None and not 1e-100 <= level / self._loss.scale < 1:
            raise ValueError(
                f"`alarm_above` must be above 0 and below the largest loss, {self._loss.scale:g}; "
                f"got {level}"
            )
        if model is None and not self._loss.convex and predictor == "fixed":
            raise ValueError(
                f'no proof covers a monitor that learns with loss="{loss}" and '
                'predictor="fixed". Use predictor="gibbs", or give it a fitted model to watch'
            )
        self._model = model
        self._generator = draws([resolve_seed(random_state), 2])
        self._names: tuple[str, ...] | None = None
        self._progress: _Progress | None = None

    def update(self, X: Any, y: Any, sample_weight: None = None, *, groups: None = None) -> Self:
        """Take the next rows. How a stream is cut into batches does not matter."""
        refuse_weights(sample_weight)
        if groups is not None:
            raise ValueError(
                "on a stream no group is known to be whole, so `groups` cannot be counted. Pass "
                "the finished groups to pacbayes.certify"
            )
        with lock_of(self):
            return self._update(X, y)

    def _update(self, X: Any, y: Any) -> Self:
        scoring = self._scoring and self._scoring.copy()
        if scoring is None:
            inputs = self._inputs(X)
            y = as_targets(y, inputs.n_rows)
            check_targets(self._loss, Batch(inputs, y))
        elif np.shape(X)[:1] == np.shape(y)[:1] == (0,):
            return self
        else:
            # A classifier's rows are scored here, and go on as losses and codes of classes.
            pairs = scoring.pairs(y, self.predict(X))
            inputs, y = as_columns(scoring.losses(pairs)[:, None]), as_floats(pairs.y, "y")
        if inputs.n_rows == 0:
            return self
        progress, done = self._progress or self._start(inputs.n_columns), 0
        while done < inputs.n_rows:
            rows = slice(done, done + progress.block_end - int(progress.statistics.n_samples))
            with locate(inputs.names, done):
                progress = self._advance(progress, inputs.rows(rows), y[rows].reshape(-1))
            done = rows.stop
        if self._progress is None:
            self._names = inputs.names
        self._progress, self._scoring = progress, scoring
        return self

    @property
    def alarm(self) -> int | None:
        """The row at which the alarm rang, counted from 1 over the whole stream, or None."""
        return None if self._progress is None else self._progress.alarm

    @property
    def certificate(self) -> Certificate:
        """The certificate of `predict` as it is now."""
        return self._certificate(self._progress)

    @property
    def history(self) -> list[Certificate]:
        """Earlier certificates, one each time the stream grew by a fifth, and the present one."""
        now = self.certificate
        earlier = () if self._progress is None else self._progress.history
        return [item for item in earlier if item.n_samples < now.n_samples] + [now]

    def predict(self, X: Any) -> Any:
        """What the certificate covers.

        A watched model's predictions are clipped to the range. Under the Brier score they are its
        probabilities.
        """
        if isinstance(self._loss, Brier):
            probabilities = np.asarray(self._model.predict_proba(X))
            if self._loss.positive is None:
                return probabilities
            return probabilities[:, _labels(self._model).index(self._loss.positive)]
        if not self._loss.numeric:
            return self._model.predict(X)
        inputs = self._inputs(X)
        with locate(inputs.names):
            predictor = self._mixture(self._progress or self._start(inputs.n_columns))
            return predictor.predict(inputs, self._generator, self._threads)

    def __str__(self) -> str:
        certificate = self.certificate
        return " ".join([certificate._statement, _RANDOM_ORDER, *certificate.notes])

    def _repr_html_(self) -> str:
        return self.certificate._repr_html_()

    def _inputs(self, X: Any) -> Columns:
        """X, or a watched model's predictions: the one feature of the identity function."""
        if self._model is None:
            columns = as_columns(X)
            seen = None if self._progress is None else len(self._progress.snapshots.centre)
            if seen not in (None, columns.n_columns):
                raise ValueError(f"X has {columns.n_columns} columns, but had {seen} before")
            require_same_names(self._names, columns.names)
            return columns
        values = as_floats(self._model.predict(X), "the model's predictions")
        if values.shape[1:] not in ((), (1,)) or values.ndim == 0 or not np.isfinite(values).all():
            raise ValueError("the model must predict one finite number for each row")
        return as_columns(values.reshape(-1, 1))

    def _start(self, n_features: int) -> _Progress:
        nothing = Statistics(n_threads=self._threads or None)
        function = np.zeros((1, n_features + 1))
        if self._model is None:
            function[0, -1] = self._learnt(nothing).functions[0, -1]
        else:
            function[0, 0] = 1.0
        return _Progress(
            statistics=nothing,
            snapshots=LinearModels(np.zeros(n_features), function, self._loss.clip),
            rows_scored=np.zeros(1),
            block_end=min(max(2 * n_features, _SHORTEST_WARM_UP), _LONGEST_WARM_UP),
            loss_sum=0.0,
            log_products=np.zeros_like(_BETS),
            first_targets=np.empty(0),
            history=(),
        )

    def _advance(self, old: _Progress, X: Columns, y: NDArray[Any]) -> _Progress:
        """Take rows that are all in the present block."""
        room = _TARGETS_KEPT - len(old.first_targets)
        new = old._replace(statistics=old.statistics.copy().update(X, y))
        if room > 0 and not isinstance(self._loss, SquaredError):
            new = new._replace(first_targets=np.append(old.first_targets, y[:room]))
        warming_up = self._model is None and not old.history
        if not warming_up:
            new = self._score(new, Batch(X, y))
        if new.statistics.n_samples < new.block_end:
            return new
        new = new._replace(
            block_end=math.ceil(new.block_end * _GROWTH),
            history=(*new.history, self._certificate(new)),
        )
        return self._with_snapshot(new, warming_up) if self._model is None else new

    def _score(self, old: _Progress, batch: Batch) -> _Progress:
        """`old` has the batch in its statistics already."""
        parts = np.zeros(batch.X.n_rows, np.int64)
        if self._loss.numeric:
            latest = old.snapshots._replace(functions=old.snapshots.functions[-1:])
            losses = self._loss.values(latest.chosen(batch.X, parts, self._threads), batch.y)
        else:
            losses = batch.X.to_numpy()[:, 0]
        counted = np.flatnonzero(losses != UNCOUNTED)
        sums = core.sum_losses(losses[counted], parts[counted], _BETS)
        new = old._replace(
            rows_scored=np.append(old.rows_scored[:-1], old.rows_scored[-1] + len(counted)),
            loss_sum=old.loss_sum + float(sums[0]),
            log_products=old.log_products + sums[1:],
        )
        if self._alarm_above is None or old.watch.rang:
            return new
        watch = old.watch.after(losses[counted], self._alarm_above / self._loss.scale, self._delta)
        if not watch.rang:
            return new._replace(watch=watch)
        before = int(old.statistics.n_samples) - batch.X.n_rows
        row = before + int(counted[watch.seen - old.watch.seen - 1]) + 1
        return new._replace(watch=watch, alarm=row)

    def _learnt(self, statistics: Statistics) -> LinearModels:
        model = LinearLearner(self._threads).from_statistics(statistics, self._loss)
        return LinearModels.of(model, self._loss.clip)

    def _with_snapshot(self, old: _Progress, first: bool) -> _Progress:
        latest = self._learnt(old.statistics)
        if first:
            return old._replace(snapshots=latest)
        snapshots = old.snapshots.followed_by([latest])
        return old._replace(snapshots=snapshots, rows_scored=np.append(old.rows_scored, 0.0))

    def _mixture(self, progress: _Progress) -> Predictor:
        draws_one = self._predictor == "gibbs"
        return Predictor.mixture(progress.snapshots, progress.rows_scored, draws_one)

    def _certificate(self, progress: _Progress | None) -> Certificate:
        watching = self._model is not None
        claim = Claim(
            loss=self._loss,
            delta=self._delta,
            predictor=self._predictor,
            method="holdout" if watching else "sequential",
            n_samples=0 if progress is None else int(progress.statistics.n_samples),
            anytime=True,
            assumptions=(_RANDOM_ORDER, *[_UNSEEN_ROWS] * watching),
        )
        if progress is None or not progress.rows_scored.any():
            return claim.unproved()
        if progress.alarm is not None:
            claim = replace(claim, notes=(self._alarm_note(progress.alarm),))
        variance = progress.statistics._target_variance()
        claim = replace(claim, baseline=self._loss.baseline(progress.first_targets, variance))
        n, deltas = int(progress.rows_scored.sum()), self._delta * _SHARES
        best = np.argmin(bounds.product(progress.log_products, n, deltas, bet=_BETS))
        each = {"log_product": progress.log_products, "delta": deltas, "bet": _BETS}
        terms = {name: values[best] for name, values in each.items()} | {"n": n}
        return claim.proved("product", terms, progress.loss_sum / n)

    def _alarm_note(self, row: int) -> str:
        assert self._alarm_above is not None
        side = "below" if self._loss.complemented else "above"
        return (
            f"The alarm rang at row {row:,}: with {confidence(self._delta)} confidence, some row's "
            f"expected loss, given the rows before it, had put the model {side} its level "
            f"({self._loss.title}: {self._loss.readable(self._alarm_above):.6g}). If that is "
            "because the rows have changed, the bound does not hold for new ones."
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        if task := state.pop("_task", None):  # where release 0.1's pickles hold the settings
            state["_loss"] = LOSSES[task.loss](task.target_range, task.tolerance)
            state.update(_delta=task.delta, _predictor=task.predictor, _threads=task.threads)
        vars(self).update(state)

    def _to_state(self) -> dict[str, Any]:
        refuse_saving(self._model)
        progress = self._progress
        settings = {
            name: getattr(self, f"_{name}") for name in ("delta", "predictor", "alarm_above")
        }
        loss = {name: getattr(self._loss, name) for name in ("target_range", "tolerance")}
        state: dict[str, Any] = {"settings": {"loss": self._loss.name, **loss, **settings}}
        if progress is None:
            return state | {"progress": None}
        return state | {
            "feature_names": self._names,
            "progress": {
                "statistics": progress.statistics._to_state(),
                "predictor": self._mixture(progress).to_state(),
                "rows_scored": progress.rows_scored,
                "block_end": progress.block_end,
                "loss_sum": progress.loss_sum,
                "log_products": progress.log_products,
                "first_targets": progress.first_targets,
                "history": [item._to_state() for item in progress.history],
                "alarm_wealth": np.array(progress.watch.wealth),
                "alarm": progress.alarm,
            },
        }

    @classmethod
    def _from_state(cls, state: Mapping[str, Any]) -> Self:
        monitor, saved = cls(None, **state["settings"]), state["progress"]
        if saved is None:
            return monitor
        snapshots = restore_predictor(saved["predictor"], len(saved["predictor"]["centre"])).linear
        progress = _Progress(
            Statistics._from_state(saved["statistics"]),
            snapshots,
            np.asarray(saved["rows_scored"], np.float64).reshape(len(snapshots.functions)),
            int(saved["block_end"]),
            float(saved["loss_sum"]),
            np.asarray(saved["log_products"], np.float64).reshape(_BETS.shape),
            np.asarray(saved["first_targets"], np.float64).reshape(-1),
            tuple(map(Certificate._from_state, saved["history"])),
        )
        if monitor._alarm_above is not None:
            wealth = np.asarray(saved["alarm_wealth"], np.float64).reshape(len(Watch().wealth))
            if not (wealth >= 0).all():
                raise ValueError("the monitor's alarm is damaged")
            alarm = None if saved["alarm"] is None else int(saved["alarm"])
            watch = Watch(
                tuple(wealth.tolist()), int(progress.rows_scored.sum()), alarm is not None
            )
            progress = progress._replace(watch=watch, alarm=alarm)
        seen = progress.statistics
        shaped = (seen.n_features, seen.n_targets) == (len(snapshots.centre), 1)
        if not (shaped and progress.rows_scored.min() >= 0 and seen.n_samples < progress.block_end):
            raise ValueError("the monitor's statistics do not match its models")
        monitor._certificate(progress)
        names = state["feature_names"]
        monitor._names = None if names is None else tuple(map(str, names))
        monitor._progress = progress
        return monitor


def _labels(model: Any) -> list[Any]:
    return [plain_label(label) for label in getattr(model, "classes_", ())]


def _class_scoring(model: Any, loss: Loss, positive: Any) -> Scoring:
    if model is None:
        raise ValueError(f"the loss {loss.name!r} needs a fitted classifier to watch")
    labels = _labels(model)
    if isinstance(loss, Brier) and not (labels and hasattr(model, "predict_proba")):
        raise ValueError("the Brier score needs a fitted model with predict_proba and classes_")
    if labels and positive is not None and plain_label(positive) not in labels:
        raise ValueError(f"the `positive` class {positive!r} is not among the model's: {labels}")
    all_columns = isinstance(loss, Brier) and positive is None
    return Scoring(loss, positive, labels if all_columns else None)
