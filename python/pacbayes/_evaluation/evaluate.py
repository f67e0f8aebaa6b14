"""One pass of a fitted model over rows whose targets are known."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from pacbayes import _core
from pacbayes._base.arrays import Columns, flag, probability
from pacbayes._base.blocks import Category
from pacbayes._base.display import counted
from pacbayes._base.errors import locate
from pacbayes._certify.coding import Codebook, Coded, plain_label
from pacbayes._data.columns import UNSEEN
from pacbayes._data.groups import hash_labels
from pacbayes._design.variables import BLANK
from pacbayes._diagnostics import findings
from pacbayes._diagnostics.answers import Classes, Numbers
from pacbayes._diagnostics.checks import Shown
from pacbayes._diagnostics.scores import Figures, Scores
from pacbayes._evaluation.certificate import Comparison, is_comparable
from pacbayes._evaluation.result import Evaluation
from pacbayes._evaluation.rows import Labelled, LabelledRows
from pacbayes._evaluation.subject import Subject
from pacbayes._files.options import FormatOptions, Progress

_MOST_SEGMENTS, _MOST_CELLS = 10_000, 2**23
_ROWS_OF_A_MEAN = 50  # with fewer, it is no surprise if one of them decides it
_REASONS = {
    "no_target": "with no target",
    "incomplete": "with a missing value",
    "refused": "with a blank or a level that an offset or a plain term never saw",
    "undetermined": "of which the other rows say nothing",
}


def evaluate(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    by: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
    level: float = 0.95,
    leave_one_out: bool = False,
    progress: Progress | None = None,
    **options: Unpack[FormatOptions],
) -> Evaluation:
    """Score a fitted model on rows whose targets are known, in one pass, and say what is wrong.

    Parameters
    ----------
    model
        Any fitted estimator of this package, what `load` returns, or a scikit-learn estimator.
    X : array, sparse matrix, data frame, Dask collection, table, or paths of files
        Rows with no target, or with a blank that the model cannot take, are left out and counted.
    y : array, or the name of a column of X
        By default the column that the model was fitted to predict, or a table's own target.
    by : array or name, optional
        Also give the figures for each value of this, which need not be a feature.
    groups : array or name, optional
        For the test of a certificate: rows that share a label are a single draw. By default it is
        the certificate's own column of groups, if X has it.
    sample_weight : array or name, optional
        Weights count rows.
    level : float
        The probability of the intervals whose coverage is measured.
    leave_one_out : bool
        X must be the rows of the fit. Each is scored exactly as the fit without it would, at the
        same variances. For `BayesianRegressor`, and a Gaussian `AdditiveRegressor`.
    progress, **options
        For files, as in `read_table`: the options are those of the format, such as `separator`.

    Returns
    -------
    Evaluation

    Examples
    --------
    >>> import numpy as np, pacbayes as pb
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(2000, 3))
    >>> y = X @ [3, 1, 0] + rng.normal(size=2000)
    >>> model = pb.BayesianRegressor().fit(X[:1000], y[:1000])
    >>> found = pb.evaluate(model, X[1000:], y[1000:])
    >>> round(found.rmse, 1), round(found.r2, 1), found.warnings
    (1.0, 0.9, [])
    """
    subject = Subject(model, probability("level", level))
    wished: dict[str, Any] = {"groups": subject.certificate and subject.certificate.group_column}
    if flag("leave_one_out", leave_one_out):
        if reason := subject.why_not_left_out:
            raise ValueError(f"this model has no leave-one-out error: {reason}")
        wished["sample_weight"] = subject.design and subject.design.encoding.weights
    if groups is not None and subject.certificate is None:
        raise ValueError("`groups` are for the test of a certificate, and this model has none")
    given = {"y": y, "sample_weight": sample_weight, "by": by, "groups": groups}
    rows = LabelledRows(subject, given, wished, options, progress)
    tally = _Tally(subject, leave_one_out)
    for batch in rows.of(X):
        tally.add(batch)
    return tally.result(rows)


class _Tally:
    def __init__(self, subject: Subject, leaves_out: bool) -> None:
        self._subject, self._leaves_out = subject, leaves_out
        self._scores, self._segments = Scores(subject.labels is not None), Codebook()
        certificate = subject.certificate
        is_compared = certificate and is_comparable(certificate)
        self._comparison = Comparison(certificate) if certificate and is_compared else None
        self._skipped: Counter[str] = Counter()
        self._n_used = self._n_new = 0
        self._is_weighted = False
        self._worst = 0.0  # the largest part that a row has in the sum of squared errors
        self._own = np.zeros(2)  # the weight, and the sum of the squared residuals

    def add(self, batch: Labelled) -> None:
        blanks = {role: _blanks(values) for role, values in batch.values.items() if role != "by"}
        batch = self._without(batch, "no_target", no_target := blanks.pop("y"))
        lacking = np.any([np.zeros_like(no_target), *blanks.values()], axis=0)[~no_target]
        batch = self._without(batch, "incomplete", batch.incomplete | lacking)
        if not len(batch.incomplete):
            return
        is_new = _has_new_level(batch.X, len(batch.incomplete))
        with locate(getattr(batch.X, "names", None), self._n_used), np.errstate(all="ignore"):
            X, gaps = self._subject.prepared(batch.X)
            batch = batch._replace(X=X)
            if gaps:
                refused, in_new_group = gaps
                batch = self._without(batch, "refused", refused)
                is_new = (is_new | in_new_group)[~refused]
            if len(batch.incomplete):
                self._score(batch)
        self._n_used += len(batch.incomplete)
        self._n_new += int(np.count_nonzero(is_new))

    def _without(self, batch: Labelled, reason: str, skipped: NDArray[np.bool_]) -> Labelled:
        self._skipped[reason] += int(np.count_nonzero(skipped))
        return batch.rows(~skipped) if skipped.any() else batch

    def _score(self, batch: Labelled) -> None:
        subject, X = self._subject, batch.X
        values: Mapping[str, Any] = batch.values
        y, (weights, by, groups) = values["y"], map(values.get, ("sample_weight", "by", "groups"))
        self._is_weighted = weights is not None
        answers: Numbers | Classes
        if isinstance(y, Coded):
            assert subject.labels is not None
            answers = subject.classes(X, subject.labels.codes(y))
        else:
            _core.require_finite(y, "y")
            if self._leaves_out:
                answers, weights = self._left_out(X, subject.targets(y), weights)
            else:
                answers = subject.numbers(X, subject.targets(y))
                _core.require_finite(answers.predictions, "the model's predictions")
            squares = np.square(answers.predictions - answers.y) * (
                1 if weights is None else weights
            )
            self._worst = float(np.nanmax(squares, initial=self._worst))
        segments = self._segment_codes(by) if isinstance(by, Coded) else None
        self._scores.add(answers, weights, subject.columns(X), segments)
        if self._comparison:
            hashes = _hashes(groups) if isinstance(groups, Coded) else None
            self._comparison.add(answers, segments, hashes)

    def _left_out(self, X: Any, y: Any, given: Any) -> tuple[Numbers, NDArray[Any]]:
        gaussian, weights = (
            self._subject.gaussian(X, y),
            np.ones(len(y)) if given is None else given,
        )
        assert gaussian is not None
        answers = gaussian.left_out(y, weights, self._subject.level)
        residuals = gaussian.response - gaussian.means
        self._own += weights.sum(), weights @ residuals**2
        unknown = np.isnan(answers.predictions)
        self._skipped["undetermined"] += int(np.count_nonzero(unknown))
        return answers, weights * ~unknown

    def _segment_codes(self, by: Coded) -> NDArray[Any]:
        used, codes = np.unique_inverse(by.codes)
        labels = [BLANK if k < 0 else plain_label(by.levels[k]) for k in used.tolist()]
        segments = self._segments.recode(Coded(codes, labels))
        n_classes = len(self._subject.labels.labels) if self._subject.labels else 1
        if len(self._segments.codes) > (most := min(_MOST_SEGMENTS, _MOST_CELLS // n_classes**2)):
            raise ValueError(f"`by` has more than {most:,} different values: put them in bands")
        return segments

    def result(self, rows: LabelledRows) -> Evaluation:
        subject, scores, book = self._subject, self._scores, self._subject.labels
        self._skipped["incomplete"] += rows.n_dropped
        skipped = [f"{counted(n, 'row')} {_REASONS[why]}" for why, n in self._skipped.items() if n]
        labels, known = (book.labels, book.labels[: book.n_known]) if book else ([], [])
        if (figures := scores.figures(labels)) is None:
            causes = [f"left out {x}" for x in skipped] + ["all weights are 0"] * bool(self._n_used)
            raise ValueError("; ".join(["there are no rows to evaluate", *causes]))
        if book and known and not any(map(sum, figures["confusion_matrix"][: len(known)])):
            raise book.mismatch()
        if self._leaves_out:
            self._require_own_rows()
        target = rows.names.get("y") or subject.setting.target
        points, setting = scores.points(), subject.setting._replace(target=target)
        level = subject.level if scores.has_intervals else None
        with np.errstate(all="ignore"):
            if points and not book:
                found = findings.of_numbers(points, level, setting)
            else:
                found = findings.of_classes(figures, known, scores.has_log_loss, points, setting)
        comparison = None if self._is_weighted else self._comparison
        values = {
            "target": target,
            **figures,
            **({"classes": labels} if book else {"level": level}),
            "leave_one_out": self._leaves_out,
            "rows_dropped": self._skipped.total(),
            "rows_with_new_levels": self._n_new,
            "by": rows.names.get("by"),
            "segments": self._of_segments(labels, comparison),
            "certificate": comparison and comparison.values(),
            "notes": [*rows.notes, *(f"left out {x}" for x in skipped), *self._notes(figures)],
        }
        shown = Shown(points, figures, labels, level, setting)
        return Evaluation(values, found, shown, subject.certificate)

    def _require_own_rows(self) -> None:
        weight, error = self._subject.own_error()
        seen, squares = self._own.tolist()
        is_same = math.isclose(squares / seen, error, rel_tol=1e-3)
        if not (math.isclose(seen, weight, rel_tol=1e-9) and is_same):
            raise ValueError(
                f"`leave_one_out` needs the rows of the fit, with their weights. Those count as "
                f"{weight:,.15g} with an RMSE of {math.sqrt(error):.6g}, and these as {seen:,.15g} "
                f"with {math.sqrt(squares / seen):.6g}"
            )

    def _of_segments(self, labels: list[Any], comparison: Comparison | None) -> Any:
        found = self._scores.of_segments(labels)
        for code, figures in found.items() if comparison else ():
            figures["certified_loss"] = comparison and comparison.of_segment(code)
        named = {label: found[k] for label, k in self._segments.codes.items() if k in found}
        return dict(sorted(named.items(), key=lambda item: _natural(item[0]))) or None

    def _notes(self, figures: Figures) -> Iterator[str]:
        """Why a figure is missing, and what else the reader should know."""
        book, scores = self._subject.labels, self._scores
        if self._leaves_out and self._subject.is_searched:
            yield "the errors are too low, since pairs and rules were found in these rows"
        if self._n_new:
            yield f"a level that the model never saw is in {counted(self._n_new, 'row')}"
        if book and 0 < book.n_known < len(book.labels):
            others = ", ".join(map(repr, book.labels[book.n_known :][:10]))
            yield f"the model lacks the class {others}, so it misses those rows and has no log loss"
        elif not scores.has_log_loss:
            yield "there is no log loss, since this model gives no probabilities"
        elif figures["log_loss"] is None:
            yield "there is no log loss, since the model holds some target impossible or certain"
        if not book and figures["rmse"] is None:
            yield "the errors are too large to square"
        elif not book and figures["r2"] is None:
            yield "there is no R², since the target is the same in every row"
        if not book and figures["rmse"] and figures["rows"] >= _ROWS_OF_A_MEAN:
            share = self._worst / figures["total_weight"] / figures["rmse"] / figures["rmse"]
            if share > 0.5:
                yield f"one row makes up {share:.0%} of the squared error, so the MAE says more"
        if not book and not scores.has_intervals:
            yield "there is no coverage, since this model has no intervals"
        elif not book and self._subject.certificate and not self._subject.is_band:
            yield "these intervals are estimates, which the certificate does not cover"
        if self._subject.certificate and self._is_weighted:
            yield "the certificate was not tested, since copies of a row are not independent rows"
        elif self._subject.certificate and not self._comparison:
            yield "the certificate was not tested: for its loss, use pacbayes.certify"


def _blanks(values: Any) -> NDArray[np.bool_]:
    blanks: NDArray[np.bool_] = values.codes < 0 if isinstance(values, Coded) else np.isnan(values)
    return blanks


def _has_new_level(X: Any, n_rows: int) -> NDArray[np.bool_]:
    blocks = X.side_by_side if isinstance(X, Columns) else ()
    masks = (block.codes == UNSEEN for block in blocks if isinstance(block, Category))
    return np.asarray(np.any([np.zeros(n_rows, bool), *masks], axis=0))


def _hashes(groups: Coded) -> NDArray[np.int64]:
    used, codes = np.unique_inverse(groups.codes)
    return hash_labels([plain_label(groups.levels[k]) for k in used.tolist()])[codes]


def _natural(label: Any) -> tuple[float, str]:
    """A file's labels are text, but 2 still comes before 10."""
    try:
        return (number if math.isfinite(number := float(label)) else math.inf), str(label)
    except ValueError:
        return math.inf, str(label)
