"""An estimator together with the encoding of the table that it was fitted to."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from pacbayes._base.archive import State
from pacbayes._base.arrays import Columns, FloatArray, probability, require_same_names, thread_count
from pacbayes._base.description import Description
from pacbayes._certify.losses import OutsideInterval
from pacbayes._data.columns import CATEGORY, Column
from pacbayes._design.encoding import Encoding
from pacbayes._design.table_design import TableDesign
from pacbayes._diagnostics.checks import Checks
from pacbayes._estimators.inference import HasContrasts, fitted_rows
from pacbayes._fit.contrasts import Coefficients, LinearCoefficients, on_log_odds
from pacbayes._fit.posterior import Options, Posterior
from pacbayes._fit.sandwich import Bread, Sandwich, checked_kind, sandwich_of
from pacbayes._fit.sections import Context
from pacbayes._saving import kinds
from pacbayes._saving.describing import describe
from pacbayes._tables.statistics import Statistics
from pacbayes._tables.table import Table, read_table

if TYPE_CHECKING:
    from pacbayes._certify.certificate import Certificate
    from pacbayes._certify.predictor import Predictor


class RowCounts(NamedTuple):
    """The rows used, the rows dropped, and the missing cells of each column."""

    used: int
    dropped: int
    missing: dict[str, int]

    @classmethod
    def of(cls, table: Table) -> Self:
        return cls(table.n_rows, table.rows_dropped, table.missing_counts)

    def plus(self, other: "RowCounts") -> "RowCounts":
        missing = Counter(self.missing) + Counter(other.missing)
        return RowCounts(self.used + other.used, self.dropped + other.dropped, dict(missing))

    @classmethod
    def from_state(cls, state: State) -> Self:
        counts = cls(**state)
        numbers = [counts.used, counts.dropped, *counts.missing.values()]
        named = all(isinstance(name, str) for name in counts.missing)
        if not named or any(type(number) is not int or number < 0 for number in numbers):
            raise ValueError("the counts of rows must be whole numbers")
        return counts


class TableModel(HasContrasts):
    """A model that reads files and data frames by column name. `pacbayes.load` returns one.

    The estimator's fitted attributes, such as ``coef_`` and ``certificate_``, are its own too.

    Attributes
    ----------
    estimator
        The fitted estimator, which takes the encoded numbers.
    encoding
        How the table's columns became those numbers.

    Examples
    --------
    >>> import polars as pl, pacbayes as pb
    >>> flats = pl.DataFrame({"size": [50, 62, 71, 85, 90], "price": [190, 188, 236, 231, 281]})
    >>> flats = flats.with_columns(town=pl.Series(["Ayr", "Ely", "Ayr", "Ely", "Ayr"]))
    >>> table = pb.read_table(flats, "price")
    >>> pb.save(pb.BayesianRegressor().fit(table), "flats.model", encoding=table.encoding)
    >>> model, new = pb.load("flats.model"), pl.DataFrame({"town": ["Ely"], "size": [70]})
    >>> model.predict(new).round()
    array([202.])
    >>> lower, upper = model.predict_interval(new, level=0.9)
    >>> table = pb.read_table(flats, "town", drop="size")
    >>> pb.save(pb.BayesianLogisticClassifier().fit(table), "towns.model", encoding=table.encoding)
    >>> pb.load("towns.model").predict_proba(flats).shape
    (5, 2)
    """

    def __init__(
        self,
        fitted: Any,
        design: TableDesign,
        counts: RowCounts | None = None,
        statistics: Statistics | None = None,
    ) -> None:
        """`fitted` is an estimator or a Posterior; `statistics` cover all the design's columns."""
        own: Statistics | None
        if isinstance(fitted, Posterior):
            self._kind, own, learnt = "BayesianRegressor", fitted.given, fitted.statistics._design
            names: Sequence[str] | None
            width, names = fitted.statistics.n_features, fitted.statistics.feature_names
        else:
            from pacbayes._estimators.columns import design_of, model_columns

            self._kind, own = kinds.name_of(fitted), getattr(fitted, "statistics_", None)
            (width, names), learnt = model_columns(fitted), design_of(fitted)
            if self._is_additive:
                names = fitted._reader.encoding.names
                width = len(names)
        if learnt and learnt.encoding.names == design.encoding.names:
            keeps_blanks = learnt.encoding.keeps_blanks
            design = replace(learnt, encoding=replace(design.encoding, keeps_blanks=keeps_blanks))
        self._fitted, self._design, self._counts = fitted, design, counts
        # Only statistics that the estimator lacks go into the file.
        is_changed = design.references or any(column.blanks for column, _ in design.fillable)
        is_whole = not is_changed or (own and own._design and own._design.is_plain)
        self._own_statistics: Statistics | None = own if is_whole else None
        self._statistics = self._own_statistics or statistics
        self._check(width, names, own)

    def _check(self, width: int, names: Any, own: Statistics | None) -> None:
        encoding, expected = self.encoding, self._design.names
        if width != len(expected):
            raise ValueError(f"the model has {width} columns and its encoding {len(expected)}")
        require_same_names(names, expected)
        n_targets = own.n_targets if own else 1
        if len(encoding.target_names) != n_targets:
            raise ValueError(f"the model has {n_targets} target(s), unlike its encoding")
        gives_codes = encoding.classes is not None and not self._is_additive
        codes = list(range(len(encoding.classes or ())))
        if gives_codes and list(getattr(self._fitted, "classes_", ())) != codes:
            raise ValueError("the model does not predict the classes of its encoding")
        shape = (len(self._design.all_names), n_targets)
        if self._statistics and (self._statistics.n_features, self._statistics.n_targets) != shape:
            raise ValueError("the statistics and the encoding have different columns")

    @classmethod
    def _of_estimator(
        cls, estimator: Any, encoding: Encoding, counts: RowCounts | None = None
    ) -> Self:
        kind = kinds.name_of(estimator)
        if kind not in kinds.ESTIMATORS:
            raise ValueError(f"encoding applies to estimators; got a {kind}")
        if not isinstance(encoding, Encoding):
            raise TypeError(f"encoding must be a table's encoding; got {type(encoding).__name__}")
        estimator._to_state()  # raises if it is not fitted, or needs pickle
        fitted = estimator._posterior if kind == "BayesianRegressor" else estimator
        certified = getattr(estimator, "_additive", None)
        if kind in kinds.ADDITIVE or certified:
            # It keeps its own encoding of the columns that it reads.
            reader = certified.reader if certified else estimator._reader
            encoding = replace(reader.encoding, targets=encoding.targets)
        return cls(fitted, TableDesign(encoding), counts)

    @property
    def _is_additive(self) -> bool:
        return self._kind in kinds.ADDITIVE

    @property
    def encoding(self) -> Encoding:
        return self._design.encoding

    @cached_property
    def estimator(self) -> Any:
        if not isinstance(self._fitted, Posterior):
            return self._fitted
        from pacbayes._estimators.regressor import BayesianRegressor

        estimator = BayesianRegressor._from_posterior(self._fitted.under(self._design))
        estimator._checks = self._checks
        return estimator

    @property
    def _checks(self) -> Checks | None:
        """An estimator keeps its own, and this model those of a Posterior."""
        holder = self if isinstance(self._fitted, Posterior) else self._fitted
        return vars(holder).get("_checks")

    @_checks.setter
    def _checks(self, checks: Checks | None) -> None:
        vars(self if isinstance(self._fitted, Posterior) else self._fitted)["_checks"] = checks

    def __getattr__(self, name: str) -> Any:
        if name.endswith("_") and not name.startswith("_"):
            return getattr(self.estimator, name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def predict(self, data: object, **options: Any) -> NDArray[Any]:
        """One prediction for each row of files or data frames.

        A missing cell is an error, unless the model keeps blanks. The options are those of
        `read_table` that describe a file's format.
        """
        return self._predict(self._read(data, options))

    def predict_interval(
        self, data: object, level: float = 0.95, **options: Any
    ) -> tuple[FloatArray, FloatArray]:
        """(lower, upper) for new observations. Only the interval loss certifies these.

        An interval is widened, where needed, to hold whatever `predict` can give for its row.
        Certified intervals have their own rate, whatever `level` is.
        """
        if not self._has_intervals:
            raise ValueError(f"this {self._kind} has no intervals")
        return self._interval(self._read(data, options), level)

    def predict_proba(self, data: object, **options: Any) -> FloatArray:
        """The probabilities of ``encoding.classes``. No certificate covers them."""
        if not hasattr(self._fitted, "predict_proba"):
            raise ValueError(f"this {self._kind} gives no probabilities")
        probabilities: FloatArray = self._fitted.predict_proba(self._read(data, options))
        return probabilities

    def sandwich(
        self,
        data: object,
        *,
        groups: str | int | None = None,
        kind: str | None = None,
        level: float = 0.95,
        n_threads: int | None = None,
        **options: Any,
    ) -> Sandwich:
        """As the estimator's `sandwich`, from the files or frames that the model was fitted to.

        Parameters
        ----------
        data : files, data frames, or a table from `read_table`
            The rows of the fit, in any order.
        groups : name or position of a column, optional
            A table's are named in `read_table`.
        kind, level
            As for `BayesianRegressor.sandwich`.
        n_threads : int, optional
            By default, every core that the process may use.
        **options
            Those of `read_table` that describe a file's format.

        Examples
        --------
        >>> import polars as pl, pacbayes as pb
        >>> rows = pl.DataFrame({"x": range(40), "y": [k + k % 7 for k in range(40)]})
        >>> table = pb.read_table(rows, "y")
        >>> pb.save(pb.BayesianRegressor().fit(table), "line.model", encoding=table.encoding)
        >>> pb.load("line.model").sandwich(rows).kind
        'HC3'
        """
        coefficients, fitted = self._coefficients(), self._fitted
        if not isinstance(coefficients, LinearCoefficients):
            raise ValueError(
                "a sandwich is for linear and logistic models. In an additive model's formula, "
                "(1 | shop) allows for clusters"
            )
        if not isinstance(data, Table):
            labels = None if groups is None else Column(str(groups), CATEGORY)
            data = read_table(data, like=replace(self.encoding, group_column=labels), **options)
        elif groups is not None or options:
            raise ValueError("a table has its own `groups` and format: give those to read_table")
        kind = checked_kind(kind, data.group_column is not None)
        level = probability("level", level)
        bread = Bread.of_regression(fitted) if isinstance(fitted, Posterior) else fitted._bread()
        rows = fitted_rows(data, coefficients, getattr(fitted, "classes_", None))
        return sandwich_of(coefficients, bread, rows, kind, level, thread_count(n_threads))

    def _coefficients(self) -> Coefficients:
        fitted = self._fitted
        if isinstance(fitted, Posterior):
            return fitted.under(self._design)._coefficients()
        if not isinstance(fitted, HasContrasts):
            raise ValueError(
                f"this {self._kind} has no intervals for its coefficients. Linear, logistic and "
                "additive models have, as 'pacbayes fit' makes them"
            )
        found = fitted._coefficients()
        if not isinstance(found, LinearCoefficients):
            return found
        classes = self.encoding.classes
        notes = [on_log_odds(classes[1])] if classes else found.notes
        return replace(found, names=self._design.names, design=self._design, notes=notes)

    def _read(self, data: object, options: dict[str, Any]) -> Columns:
        return self._design.of_new_rows(self.encoding._read(data, **options))

    def _predict(self, columns: Columns) -> NDArray[Any]:
        return self._labels(self._fitted.predict(columns))

    def _labels(self, predictions: NDArray[Any]) -> NDArray[Any]:
        """The table's own classes, where the estimator knows only their codes."""
        if self.encoding.classes is None or self._is_additive:
            return predictions
        return np.array(self.encoding.classes, dtype=object)[predictions.astype(np.intp)]

    @property
    def _certificate(self) -> "Certificate | None":
        return getattr(self._fitted, "certificate_", None)

    @cached_property
    def _plain_posterior(self) -> Posterior | None:
        """The default Bayesian fit to the rows of a certified regression."""
        if (
            self._certificate is None
            or self._statistics is None
            or not hasattr(self._fitted, "coef_")
        ):
            return None
        return Posterior(self._statistics._under(self._design), Options())

    @property
    def _has_intervals(self) -> bool:
        return hasattr(self._plain_posterior or self._fitted, "predict_interval")

    @property
    def _certifies_intervals(self) -> bool:
        return self._certificate is not None and self._certificate.loss == OutsideInterval.name

    def _interval(
        self, columns: Columns, level: float, predictions: FloatArray | None = None
    ) -> tuple[FloatArray, FloatArray]:
        """The Bayesian interval, widened to hold `predictions`, or else any that could be made.

        A certified predictor is not the centre of that interval. Widening keeps its coverage.
        """
        if self._certifies_intervals:
            certified: tuple[FloatArray, FloatArray] = self._fitted.predict_interval(columns)
            return certified
        lower, upper = (self._plain_posterior or self._fitted).predict_interval(columns, level)
        if self._certificate and (limits := self._certificate.target_range):
            lower, upper = np.clip(lower, *limits), np.clip(upper, *limits)
        for held in self._possible_predictions(columns) if predictions is None else [predictions]:
            lower, upper = np.minimum(lower, held), np.maximum(upper, held)
        return lower, upper

    def _possible_predictions(self, columns: Columns) -> Iterable[FloatArray]:
        fitted = self._fitted
        if self._certificate is None or self._certificate.predictor != "gibbs":
            return [fitted.predict(columns)]
        used = fitted._features.of(fitted._columns(columns))
        predictor: Predictor = fitted._predictor
        return predictor.extreme_draws(used, thread_count(fitted.n_threads))

    def __repr__(self) -> str:
        targets = ", ".join(map(repr, self.encoding.target_names))
        return f"<{self._kind} of {targets}, from {len(self.encoding.groups):,} columns by name>"

    def _description(self, context: Context) -> Description:
        return describe(self, context)

    def _repr_html_(self) -> str:
        return self._description(Context()).as_html()

    def _to_state(self) -> State:
        extra = None if self._own_statistics else self._statistics
        return {
            "estimator": {"kind": self._kind, "state": self._fitted._to_state()},
            **self._design.to_state(),
            "rows": self._counts._asdict() if self._counts else None,
            "statistics": extra._to_state() if extra else None,
        }

    @classmethod
    def _from_state(cls, state: State) -> Self:
        kind, saved = state["estimator"]["kind"], state["estimator"]["state"]
        if kind not in kinds.ESTIMATORS:
            raise ValueError(f"{kind!r} is not an estimator of this version: upgrade pacbayes")
        # The two have one state, and a Posterior loads without scikit-learn.
        plain = kind == "BayesianRegressor"
        return cls(
            Posterior._from_state(saved) if plain else kinds.restore(kind, saved),
            TableDesign.from_state(state),
            None if state["rows"] is None else RowCounts.from_state(state["rows"]),
            None if state["statistics"] is None else Statistics._from_state(state["statistics"]),
        )
