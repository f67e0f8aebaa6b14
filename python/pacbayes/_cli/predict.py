"""`pacbayes predict`: one row out for each row in, a batch at a time."""

import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import polars as pl

from pacbayes._base.display import counted
from pacbayes._base.errors import locate
from pacbayes._base.writing import atomic_writer, together
from pacbayes._cli import console, files, flags, writers
from pacbayes._cli.spelling import with_flags
from pacbayes._data.columns import Mask
from pacbayes._data.errors import listed
from pacbayes._design.applying import EncodedRows
from pacbayes._saving.table_model import TableModel

_OWN_COLUMNS = ("prediction", "lower", "upper", "probability", "note")


@dataclass
class _RowsWritten:
    rows: int = 0
    incomplete: int = 0
    refused: int = 0
    unseen: int = 0


def run(arguments: Namespace) -> None:
    files.check_outputs(arguments)
    write = writers.writer_for(arguments.output or "")
    model = files.open_model(arguments.model)
    written = _RowsWritten()
    with together():
        with (
            atomic_writer(arguments.output)
            if arguments.output
            else nullcontext(sys.stdout.buffer) as stream,
            console.Progress("predicting", visible=not stream.isatty()) as progress,
        ):
            options = flags.format_options(arguments)
            rows = model.encoding.apply(
                arguments.files, keep=arguments.keep, progress=progress, **options
            )
            frames = _predictions(model, rows._compact(), arguments.level, written)
            if arguments.json and not arguments.output:
                writers.write_json(frames, stream, opening=b'{\n  "predictions": ')
            else:
                write(frames, stream)
            stream.flush()
        notes = [*map(with_flags, rows.notes), *_notes(model, written, rows.new_levels)]
        summary = {
            "rows": written.rows,
            "rows_incomplete": written.incomplete + written.refused,
            "rows_with_new_levels": written.unseen,
            "level": arguments.level
            if model._has_intervals and not model._certifies_intervals
            else None,
            "notes": notes,
        }
        text = console.as_json(summary)
        if not arguments.output:
            text = f",{text[1:]}"  # The predictions have opened the object already.
        files.print_last(text if arguments.json else None, arguments.output)
    if arguments.output:
        console.say(f"wrote {counted(written.rows, 'row')} to {arguments.output}")
    console.note(notes)


def _predictions(
    model: TableModel, batches: Iterable[EncodedRows], level: float, written: _RowsWritten
) -> Iterator[pl.DataFrame]:
    of_classes = _class_columns(model)
    for rows in batches:
        columns, lacks_effect = model._design.of(rows.X), np.zeros_like(rows.incomplete)
        is_new = rows.unseen
        with locate(model._design.names, written.rows):
            if model._is_additive:
                fit, cells = model._fitted._model, model._fitted._cells(columns)
                lacks_effect, in_new_group = fit.design.gaps(cells)
                is_new = is_new | in_new_group
            found = _answers_except(lacks_effect, model, columns, level)
        incomplete, refused = pl.Series(rows.incomplete), pl.Series(lacks_effect)
        unseen = pl.Series(is_new & ~rows.incomplete & ~lacks_effect)
        answers = found.select(
            pl.when(~incomplete & ~refused).then(pl.all()).name.keep(),
            note=pl.when(incomplete)
            .then(pl.lit("missing value"))
            .when(refused)
            .then(pl.lit("blank or new level"))
            .when(unseen)
            .then(pl.lit("new level")),
        )
        # The classes come last, so that no other column's position depends on their number.
        answers = answers.select(pl.exclude(of_classes), *of_classes)
        written.rows += len(answers)
        written.incomplete += int(incomplete.sum())
        written.refused += int(refused.sum())
        written.unseen += int(unseen.sum())
        names = rows.kept.columns
        unique = writers.unique_names(names, names, {*_OWN_COLUMNS, *of_classes})
        kept = rows.kept.rename(dict(zip(names, unique, strict=True)))
        yield kept.hstack(answers) if kept.width else answers


def _answers_except(skipped: Mask, model: TableModel, columns: Any, level: float) -> pl.DataFrame:
    """A skipped row repeats another's answers, so that errors still name the right rows."""
    if not skipped.any():
        return pl.DataFrame(_answers(model, columns, level))
    if skipped.all():
        return pl.DataFrame(_answers(model, columns.rows(slice(0)), level)).clear(len(skipped))
    places = np.where(skipped, skipped.argmin(), np.arange(len(skipped)))
    return pl.DataFrame(_answers(model, columns.rows(places), level))


def _answers(model: TableModel, columns: Any, level: float) -> dict[str, Any]:
    made = model._predict(columns)
    predictions = np.ravel(made)
    is_text = predictions.dtype.kind in "OU"
    answers = {
        "prediction": pl.Series(predictions.tolist(), dtype=pl.String) if is_text else predictions
    }
    if model._has_intervals:
        interval = model._interval(columns, level, made)
        answers["lower"], answers["upper"] = map(np.ravel, interval)
    if of_classes := _class_columns(model):
        probabilities = model._fitted.predict_proba(columns)
        if not model._certificate:
            answers["probability"] = reduce(np.maximum, probabilities.T)
        answers |= zip(of_classes, probabilities.T, strict=True)
    return answers


def _class_columns(model: TableModel) -> list[str]:
    """A name for each probability, with its class spelled as in the column of predictions."""
    if not hasattr(model._fitted, "predict_proba"):
        return []
    labels = model._labels(model._fitted.classes_).tolist()
    return [f"probability_{label}" for label in pl.Series(labels).cast(pl.String)]


def _notes(model: TableModel, written: _RowsWritten, new_levels: Mapping[str, str]) -> list[str]:
    notes = []
    if written.incomplete:
        notes.append(
            f"no prediction for {counted(written.incomplete, 'row')} with missing values. "
            "A model fitted with --incomplete keep predicts every row"
        )
    if written.refused:
        notes.append(
            f"no prediction for {counted(written.refused, 'row')} with a blank or a level that an "
            "offset or a plain term never saw. s(x) and (1 | g) predict every row"
        )
    if written.unseen:
        taken = "its category's first level" if model._design.references else "no level at all"
        examples = listed(f"{name}={level}" for name, level in new_levels.items()) or "a blank"
        if model._is_additive and not new_levels:
            examples = "a blank, or a group's new number"
        notes.append(
            f"a level that the model never saw, in {counted(written.unseen, 'row')}, counts as "
            f"{taken} (such as {examples}). Those predictions are less certain"
        )
    if model._certifies_intervals:
        notes.append("the certificate covers the intervals, at its own rate whatever --level is")
    elif model._certificate and model._has_intervals:
        kind = "Bayesian" if model._plain_posterior else "estimates"
        notes.append(f"the certificate covers the predictions; the intervals are {kind}")
    elif model._certificate and _class_columns(model):
        notes.append("the certificate covers the predicted classes, and not their probabilities")
    return notes
