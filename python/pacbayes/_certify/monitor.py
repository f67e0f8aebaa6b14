"""A certificate for a stream, valid at every moment."""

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
    probability,
    require_choice,
    require_same_names,
    thread_count,
)
from pacbayes._base.draws import draws
from pacbayes._base.errors import locate
from pacbayes._base.locks import lock_of
from pacbayes._certify.certificate import Certificate, Claim
from pacbayes._certify.linear_learner import LinearLearner
from pacbayes._certify.losses import LOSSES, regression_loss
from pacbayes._certify.passes import Scorer, check_targets
from pacbayes._certify.predictor import PREDICTORS, LinearModels, Predictor
from pacbayes._data.sources import ArraySource, Batch
from pacbayes._data.splitting import refuse_weights, resolve_seed
from pacbayes._design.features import refuse_saving
from pacbayes._tables.statistics import Statistics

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
    loss, target_range, tolerance, delta, predictor, n_threads
        As for `CertifiedRegressor`. Learning under the tolerance loss needs predictor="gibbs".
    random_state : int or NumPy generator, optional
        Seeds the draws of a Gibbs predictor.
    """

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
    ) -> None:
        if loss == "tolerance" and tolerance is None:
            raise ValueError('loss="tolerance" needs a tolerance')
        require_choice("predictor", predictor, PREDICTORS)
        self._loss = regression_loss(loss, target_range, tolerance)
        self._delta, self._predictor = probability("delta", delta), predictor
        self._threads = thread_count(n_threads)
        if model is not None and not hasattr(model, "predict"):
            raise ValueError(f"model must be None or have a predict method; got {model!r}")
        if model is None and not self._loss.convex and predictor == "fixed":
            raise ValueError(
                f'no proof covers a monitor that learns with loss="{loss}" and '
                'predictor="fixed". Use predictor="gibbs", or give it a fitted model to watch'
            )
        self._model = model
        self._generator = draws([resolve_seed(random_state), 2])
        self._names: tuple[str, ...] | None = None
        self._progress: _Progress | None = None

    def update(self, X: Any, y: Any, sample_weight: None = None) -> Self:
        """Take the next rows. How a stream is cut into batches does not matter."""
        refuse_weights(sample_weight)
        with lock_of(self):
            return self._update(X, y)

    def _update(self, X: Any, y: Any) -> Self:
        inputs = self._inputs(X)
        y = as_targets(y, inputs.n_rows)
        check_targets(self._loss, Batch(inputs, y))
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
        self._progress = progress
        return self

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

    def predict(self, X: Any) -> FloatArray:
        """What the certificate covers: a watched model's predictions are clipped to the range."""
        inputs = self._inputs(X)
        with locate(inputs.names):
            predictor = self._mixture(self._progress or self._start(inputs.n_columns))
            return predictor.predict(inputs, self._generator, self._threads)

    def __str__(self) -> str:
        return f"{self.certificate} {_RANDOM_ORDER}"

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
        if room > 0 and self._loss.zero_one:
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
        latest = old.snapshots._replace(functions=old.snapshots.functions[-1:])
        scorer = Scorer(ArraySource(batch), batch.X.n_rows, self._threads)
        total, log_products = scorer.losses(latest, self._loss, _BETS)
        return old._replace(
            rows_scored=np.append(old.rows_scored[:-1], old.rows_scored[-1] + batch.X.n_rows),
            loss_sum=old.loss_sum + total,
            log_products=old.log_products + log_products,
        )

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
        variance = progress.statistics._target_variance()
        claim = replace(claim, baseline=self._loss.baseline(progress.first_targets, variance))
        n, deltas = int(progress.rows_scored.sum()), self._delta * _SHARES
        best = np.argmin(bounds.product(progress.log_products, n, deltas, bet=_BETS))
        each = {"log_product": progress.log_products, "delta": deltas, "bet": _BETS}
        terms = {name: values[best] for name, values in each.items()} | {"n": n}
        return claim.proved("product", terms, progress.loss_sum / n)

    def __setstate__(self, state: dict[str, Any]) -> None:
        if task := state.pop("_task", None):  # where release 0.1's pickles hold the settings
            state["_loss"] = LOSSES[task.loss](task.target_range, task.tolerance)
            state.update(_delta=task.delta, _predictor=task.predictor, _threads=task.threads)
        vars(self).update(state)

    def _to_state(self) -> dict[str, Any]:
        refuse_saving(self._model)
        progress, settings = self._progress, {"delta": self._delta, "predictor": self._predictor}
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
            },
        }

    @classmethod
    def _from_state(cls, state: Mapping[str, Any]) -> Self:
        monitor, saved = cls(None, **state["settings"]), state["progress"]
        if saved is None:
            return monitor
        snapshots = Predictor.from_state(saved["predictor"]).linear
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
        seen = progress.statistics
        shaped = (seen.n_features, seen.n_targets) == (len(snapshots.centre), 1)
        if not (shaped and progress.rows_scored.min() >= 0 and seen.n_samples < progress.block_end):
            raise ValueError("the monitor's statistics do not match its models")
        monitor._certificate(progress)
        names = state["feature_names"]
        monitor._names = None if names is None else tuple(map(str, names))
        monitor._progress = progress
        return monitor
