"""`pacbayes certify --predictions`: the certificate of a model that was fitted elsewhere."""

import contextlib
from argparse import Namespace
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from pacbayes._certify.coding import Coded
from pacbayes._certify.scoring import NUMERIC_LOSSES, Scoring, named_loss
from pacbayes._certify.sign_off import Grouping, SignOff
from pacbayes._certify.threshold import ThresholdSearch
from pacbayes._cli import flags, results
from pacbayes._cli.console import Progress, UsageError
from pacbayes._cli.spelling import with_flags
from pacbayes._cli.values import Share
from pacbayes._data.columns import CATEGORY, NUMBER
from pacbayes._data.errors import listed, quoted
from pacbayes._design.inputs import ONLY_WITH_TARGET
from pacbayes._files.named_columns import NamedColumns

_ONLY_WITH_PREDICTIONS = ("positive", "classes", "by", "recall", "precision")
_ONLY_FOR_FITTING: dict[str, Any] = {"columns": None, "drop": [], "seed": None}
_ONLY_FOR_FITTING |= {"method": "auto", "predictor": "fixed", "prior": "learnt"}
_ONLY_FOR_FITTING |= {"additive": False, "formula": None}
_NOT_FOR_THRESHOLDS = ("loss", "classes", "by", "tolerance", "miss_rate", "target_range")


def refuse_its_options(arguments: Namespace) -> None:
    _refuse(arguments, dict.fromkeys(_ONLY_WITH_PREDICTIONS), "needs --predictions")


def implied_loss(arguments: Namespace) -> str:
    """The loss that was named, or else the one that the other options imply."""
    if isinstance(arguments.tolerance, Share):
        if arguments.loss not in (None, "tolerance", "relative"):
            raise UsageError(f"--loss {arguments.loss} takes no --tolerance")
        return "relative"
    if arguments.loss:
        return str(arguments.loss)
    if arguments.tolerance or arguments.miss_rate:
        return "tolerance"
    if arguments.target_range:
        return "squared_error"
    return "brier" if len(arguments.predictions or ()) > 1 else "zero_one"


def run(arguments: Namespace) -> None:
    _refuse(
        arguments, _ONLY_FOR_FITTING, "is for fitting, and with --predictions nothing is fitted"
    )
    searches = bool(arguments.recall or arguments.precision)
    if searches:
        _refuse(arguments, dict.fromkeys(_NOT_FOR_THRESHOLDS), "does not go with a threshold")
    loss, several = implied_loss(arguments), len(arguments.predictions) > 1
    if several and (searches or loss != "brier"):
        raise UsageError("--predictions takes one column, except for --loss brier")
    if arguments.classes and len(arguments.classes) != len(arguments.predictions):
        raise UsageError("--classes takes one label for each column of --predictions")
    scores = searches or loss == "brier" or loss in NUMERIC_LOSSES
    # Classes that look like numbers are read as numbers, so that NA is missing and 1,0 is 1.
    wanted = [("target", arguments.target, NUMBER if loss in NUMERIC_LOSSES else None)]
    wanted += [("predictions", name, NUMBER if scores else None) for name in arguments.predictions]
    roles = [role for role in ("groups", "by") if getattr(arguments, role) is not None]
    wanted += [(role, getattr(arguments, role), CATEGORY) for role in roles]

    with Progress("certifying") as progress:
        options = flags.format_options(arguments)
        table = NamedColumns(arguments.files, wanted, arguments.categorical, options, progress)
        end = 1 + len(arguments.predictions)
        target, predictions = table.names[0], table.names[1:end]
        if target in predictions:
            raise UsageError("--target and --predictions name the same column")
        groupings = dict(zip(roles, map(Grouping, table.names[end:]), strict=True))
        tally = _tally(arguments, loss, predictions, groupings)
        for y, *others in _batches(table, arguments.scheduler, end):
            y_pred = np.column_stack(others[: end - 1]) if several else others[0]
            tally.update(y, y_pred, **dict(zip(roles, others[end - 1 :], strict=True)))

    source = f"From {listed(arguments.files)}: {listed(predictions)} against {quoted(target)}."
    notes = (source, *(f"Note: {with_flags(note)}." for note in table.notes))
    if arguments.groups is None:
        notes += tuple(map(with_flags, table.dependence_notes([target, *predictions])))
    result = tally.result((ONLY_WITH_TARGET,) * bool(table.rows_dropped), notes)
    results.publish(result._description(), result, arguments)


def _refuse(arguments: Namespace, defaults: dict[str, Any], why: str) -> None:
    for name, default in defaults.items():
        if getattr(arguments, name) != default:
            raise UsageError(f"--{name.replace('_', '-')} {why}")


def _tally(
    arguments: Namespace, loss: str, predictions: Sequence[str], groupings: dict[str, Grouping]
) -> SignOff | ThresholdSearch:
    positive = None if arguments.positive is None else _label(arguments.positive)
    if arguments.recall or arguments.precision:
        aims = arguments.recall, arguments.precision
        return ThresholdSearch(*aims, positive, groupings.get("groups"), arguments.delta)
    classes = arguments.classes or (predictions if len(predictions) > 1 else None)
    chosen = named_loss(loss, arguments.target_range, arguments.tolerance, arguments.miss_rate)
    scoring = Scoring(chosen, positive, classes and [*map(_label, classes)])
    return SignOff(scoring, arguments.delta, miss_rate=arguments.miss_rate, **groupings)


def _batches(table: NamedColumns, scheduler: Any, end: int) -> Iterator[list[Any]]:
    """Each column as numbers or as labels. Those before `end` may hold classes."""
    for columns in table.batches(scheduler):
        yield [
            values if levels is None else Coded(values, [_label(x, i < end) for x in levels])
            for i, (values, levels) in enumerate(columns)
        ]


def _label(text: str, is_class: bool = True) -> Any:
    """What Python would hold, so that true matches 1. An id such as 007 or 1.10 stays text."""
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    with contextlib.suppress(ValueError):
        if str(int(text)) == text:
            return int(text)
    with contextlib.suppress(ValueError):
        if is_class and "." in text and np.isfinite(number := float(text)):
            return int(number) if number.is_integer() else number
    return text
