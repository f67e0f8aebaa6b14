"""`pacbayes predict`: one row out for each row in, a batch at a time."""

import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
import polars as pl

from pacbayes._archive import atomic_writer
from pacbayes._cli import console, files, flags
from pacbayes._errors import locate
from pacbayes._models.table_model import TableModel
from pacbayes._report.section import counted
from pacbayes._tables import as_flags
from pacbayes._tables.applying import EncodedRows
from pacbayes._tables.errors import listed

_OWN_COLUMNS = ("prediction", "lower", "upper", "probability", "note")
# A spreadsheet runs a cell that starts like this, unless it is just a number.
_FORMULA = r"^(\s*[=+\-@]|[\t\r])"
_NUMBER = r"^[+-]([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][+-]?[0-9]+)?$"


@dataclass
class _Tally:
    rows: int = 0
    incomplete: int = 0
    unseen: int = 0


def run(arguments: Namespace) -> None:
    files.check_outputs(arguments)
    model = files.open_model(arguments.model)
    tally = _Tally()
    on_screen = not arguments.output and sys.stdout.isatty()
    with console.Progress("predicting", visible=not on_screen) as progress:
        options = flags.format_options(arguments)
        rows = model.encoding.apply(
            arguments.files, keep=arguments.keep, progress=progress, **options
        )
        frames = _predictions(model, rows, arguments.level, tally)
        if arguments.output:
            with atomic_writer(arguments.output) as stream:
                _write_csv(frames, stream)
        elif arguments.json:
            _write_json_rows(frames, sys.stdout.buffer)
        else:
            _write_csv(frames, sys.stdout.buffer)
    notes = [*map(as_flags, rows.notes), *_notes(model, tally, rows.new_levels)]
    if arguments.json:
        summary = {
            "rows": tally.rows,
            "rows_incomplete": tally.incomplete,
            "rows_with_new_levels": tally.unseen,
            "level": arguments.level if model._has_intervals else None,
            "notes": notes,
        }
        text = console.as_json(summary)
        # The predictions have opened the object already.
        print(text if arguments.output else f",{text[1:]}", flush=True)
    if arguments.output:
        console.say(f"wrote {counted(tally.rows, 'row')} to {arguments.output}")
    console.note(notes)


def _predictions(
    model: TableModel, batches: Iterable[EncodedRows], level: float, tally: _Tally
) -> Iterator[pl.DataFrame]:
    for rows in batches:
        with locate(model._design.names, tally.rows):
            found = _answers(model, model._design.columns(rows.X), level)
        incomplete, unseen = pl.Series(rows.incomplete), pl.Series(rows.unseen & ~rows.incomplete)
        answers = pl.DataFrame(found).select(
            pl.when(~incomplete).then(pl.all()).name.keep(),
            note=pl.when(incomplete)
            .then(pl.lit("missing value"))
            .when(unseen)
            .then(pl.lit("new level")),
        )
        tally.rows += len(answers)
        tally.incomplete += int(incomplete.sum())
        tally.unseen += int(unseen.sum())
        kept = rows.kept.rename(lambda name: f"{name} (input)" if name in _OWN_COLUMNS else name)
        yield kept.hstack(answers) if kept.width else answers


def _answers(model: TableModel, columns: Any, level: float) -> dict[str, Any]:
    predictions = np.ravel(model._predict(columns))
    is_text = predictions.dtype == object
    answers = {
        "prediction": pl.Series(predictions.tolist(), dtype=pl.String) if is_text else predictions
    }
    if model._has_intervals:
        answers["lower"], answers["upper"] = map(np.ravel, model._interval(columns, level))
    if hasattr(model._fitted, "predict_proba"):
        answers["probability"] = model._fitted.predict_proba(columns).max(axis=1)
    return answers


def _notes(model: TableModel, tally: _Tally, new_levels: Mapping[str, str]) -> list[str]:
    notes = []
    if tally.incomplete:
        notes.append(f"no prediction for {counted(tally.incomplete, 'row')} with missing values")
    if tally.unseen:
        taken = "its category's first level" if model._design.references else "no level at all"
        examples = listed(f"{name}={level}" for name, level in new_levels.items())
        notes.append(
            f"a level that the model never saw, in {counted(tally.unseen, 'row')}, counts as "
            f"{taken} (such as {examples}). Those predictions are less certain than they look"
        )
    if model._certificate and model._has_intervals:
        notes.append("the certificate covers the predictions; the intervals are Bayesian")
    return notes


def _as_text(cells: pl.Expr) -> pl.Expr:
    """Spreadsheets show a cell that starts with an apostrophe, and never run it."""
    is_formula = cells.str.contains(_FORMULA) & ~cells.str.contains(_NUMBER)
    return pl.when(is_formula).then(pl.lit("'") + cells).otherwise(cells)


def _write_csv(frames: Iterable[pl.DataFrame], stream: IO[bytes]) -> None:
    for index, frame in enumerate(frames):
        names = pl.DataFrame([frame.columns], orient="row")
        for part in (names, frame) if index == 0 else (frame,):
            # Polars would read a name such as "^a$" or "*" as a pattern.
            plain = part.rename({name: f"c{j}" for j, name in enumerate(part.columns)})
            texts = [name for name, kind in plain.schema.items() if kind == pl.String]
            safe = plain.with_columns(_as_text(pl.col(name)).alias(name) for name in texts)
            stream.write(safe.write_csv(include_header=False).encode())
    stream.flush()


def _write_json_rows(frames: Iterable[pl.DataFrame], stream: IO[bytes]) -> None:
    separator = b'{\n  "predictions": ['
    for frame in frames:
        if len(frame):
            stream.write(separator + frame.write_json()[1:-1].encode())
            separator = b","
    stream.write(b"]" if separator == b"," else separator + b"]")
    stream.flush()
