"""What `evaluate` returns."""

import copy
from collections.abc import Sequence
from typing import Any

from pacbayes._base.description import Described, Description, Figure, Section
from pacbayes._base.display import counted, format_cell, percent
from pacbayes._certify.certificate import Certificate
from pacbayes._diagnostics import findings, opening
from pacbayes._diagnostics.checks import Shown
from pacbayes._evaluation.certificate import as_section, as_text

_MOST_CLASSES_CROSSED, _MOST_SEGMENTS_SHOWN = 12, 40
_OF_NUMBERS = {
    "rmse": ("RMSE", "root mean squared error"),
    "mae": ("MAE", "mean absolute error"),
    "r2": ("R²", "share of the variance explained"),
    "bias": ("bias", "mean of prediction less target"),
    "log_loss": ("log loss", "nats a row; lower is better"),
    "coverage": ("coverage", "share of targets in their interval"),
    "interval_width": ("width", "mean width of those intervals"),
}
_OF_CLASSES = {
    "accuracy": ("accuracy", "share of rows predicted rightly"),
    "log_loss": ("log loss", "nats a row; lower is better"),
    "calibration_error": ("calibration error", "mean gap from probability to frequency"),
}


class Evaluation(Described):
    """How a model did on some rows. Print it, or draw it with `pacbayes.plot`.

    A figure that does not exist is None, and `notes` says why.

    Attributes
    ----------
    rows, rows_dropped, rows_with_new_levels : int
        Those scored, those left out, and those with a level that the model never saw.
    rmse, mae, r2, bias : float
        Of numbers, in the target's own units. The bias is the mean of prediction less target.
    coverage, interval_width, level : float
        The share of the targets in their intervals, the mean width, and the share intended.
    log_loss : float
        The mean of minus the log of each target's predicted density or probability.
    classes, confusion_matrix : list
        The matrix has a row for each actual class, and a column for each predicted one.
    accuracy : float
        The share of the rows whose class was predicted.
    recall, precision : dict
        By class.
    calibration : list of dict
        For each tenth of probability: its ``rows``, and the ``predicted`` and ``observed`` share.
        The probability is that of the second of two classes, or of the likeliest of more.
    calibration_error : float
        The mean gap between those two shares.
    segments : dict or None
        For each value of `by`, a dictionary of these figures.
    certificate : dict or None
        The ``bound``, the ``observed`` loss in its units, what the true loss is ``at_least``, and
        whether it is above the bound by ``more_than_chance``.
    warnings : list of dict
        Each fault's ``kind`` and ``problem``, with its ``remedy`` and the ``code`` of that.
    notes : list of str
        What was guessed or left out.

    Examples
    --------
    >>> import numpy as np, pacbayes as pb
    >>> x = np.linspace(-1, 1, 200)[:, None]
    >>> found = pb.evaluate(pb.BayesianRegressor().fit(x, x[:, 0] ** 3), x, x[:, 0] ** 3)
    >>> [warning["kind"] for warning in found.to_dict()["warnings"]]
    ['curve']
    """

    def __init__(
        self,
        values: dict[str, Any],
        found: Sequence[findings.Finding],
        shown: Shown,
        certificate: Certificate | None,
    ) -> None:
        self._values: dict[str, Any] = values | {"warnings": findings.as_values(found, False)}
        self._findings, self._shown, self._certificate = found, shown, certificate

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._values:
            raise AttributeError(f"this evaluation has no attribute {name!r}")
        return self._values[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._values]

    __repr__ = Described.__str__

    def to_dict(self) -> dict[str, Any]:
        """Every attribute as plain values, which is what ``pacbayes evaluate --json`` prints."""
        return copy.deepcopy(self._values)

    def _description(self, *, for_command: bool = False) -> Description:
        """A command says the notes on standard error."""
        values, certificate = self._values, self._certificate
        lead = f"{counted(values['rows'], 'row')} scored"
        if values["total_weight"] != values["rows"]:
            lead += f", of total weight {format_cell(values['total_weight'])}"
        lead += ", each by the fit without it." if values["leave_one_out"] else "."
        notes = [opening.HELD_FIXED] * values["leave_one_out"]
        notes += [] if for_command else [f"Note: {note}." for note in values["notes"]]
        quality = self._of_classes() if "classes" in values else [self._of_numbers()]
        warnings = findings.as_sections(self._findings, for_command)
        compared = values["certificate"]
        return Description(
            "Evaluation" + (f" for {values['target']}" if values["target"] else ""),
            [*quality[1:], *self._segments(for_command)],
            lambda: self.to_dict() | {"warnings": findings.as_values(self._findings, for_command)},
            Section("Data", notes=notes, lead=lead),
            as_section(certificate, compared) if certificate and compared else None,
            [quality[0], *warnings],
        )

    def _table(self, measures: dict[str, tuple[str, str]], lead: str) -> Section:
        values = self._values
        rows = [(a, values[key], b) for key, (a, b) in measures.items() if values[key] is not None]
        return Section(opening.HOW_GOOD, (), rows, lead=lead, panels=opening.plots(self._shown))

    def _of_numbers(self) -> Section:
        values = self._values
        lead = opening.in_words(values["rmse"], values["r2"])
        if values["coverage"] is not None:
            level, coverage = f"{100 * values['level']:.4g}%", percent(values["coverage"])
            lead += f" The {level} intervals cover {coverage} of the targets."
        return self._table(_OF_NUMBERS, lead)

    def _of_classes(self) -> list[Section]:
        values = self._values
        labels, confusion = values["classes"], values["confusion_matrix"]
        totals = [sum(line) for line in confusion]
        lead = opening.accuracy_in_words(values["accuracy"], max(totals) / sum(totals))
        rows: list[Sequence[object]] = [
            (str(c), n, values["recall"][c], values["precision"][c])
            for c, n in zip(labels, totals, strict=True)
        ]
        notes = [
            "Recall is the share of a class that is found, and precision the share of its "
            "predictions that are right. They are blank where there are no such rows."
        ]
        sections = [
            self._table(_OF_CLASSES, lead),
            Section("Classes", ("class", "rows", "recall", "precision"), rows, notes),
        ]
        if len(labels) <= _MOST_CLASSES_CROSSED:
            rows = [(str(label), *line) for label, line in zip(labels, confusion, strict=True)]
            notes = ["Each line is an actual class, and each column a predicted one."]
            sections.append(Section("Confusion matrix", ("actual", *map(str, labels)), rows, notes))
        if values["calibration"]:
            rows = [(b["predicted"], b["observed"], b["rows"]) for b in values["calibration"]]
            notes = [f"By tenths of the probability of {opening.judged_class(labels)}."]
            sections.append(Section("Calibration", ("predicted", "observed", "rows"), rows, notes))
        return sections

    def _segments(self, shows_all: bool) -> list[Section]:
        values, certificate = self._values, self._certificate
        if not (segments := values["segments"]):
            return []
        measures = _OF_CLASSES if "classes" in values else _OF_NUMBERS
        keys = [
            k
            for k in measures
            if k != "interval_width" and any(s[k] is not None for s in segments.values())
        ]
        name, notes = values["by"] or "segment", []
        header = [name, "rows", *(measures[key][0] for key in keys)]
        rows = [[str(label), s["rows"], *(s[key] for key in keys)] for label, s in segments.items()]
        if certificate and values["certificate"]:
            header.append("certified loss")
            for row, figures in zip(rows, segments.values(), strict=True):
                row.append(as_text(certificate._loss, figures["certified_loss"]))
            notes.append("The bound is for all rows together, so a segment may lie above it.")
        if any(cell is None for row in rows for cell in row):
            notes.append(
                "R² is blank where the target is constant, and the log loss where not finite."
            )
        figure = None
        if keys and len(rows) <= _MOST_SEGMENTS_SHOWN:
            unit, sizes = measures[keys[0]][0], [row[2] or 0.0 for row in rows]
            arguments = {"names": [row[0] for row in rows], "values": sizes, "unit": unit}
            figure = Figure(f"The {unit} for each {name}.", "_estimates.bars", arguments, len(rows))
        elif not shows_all:
            notes.append(f"{len(rows) - _MOST_SEGMENTS_SHOWN:,} more are in `segments`.")
            rows = rows[:_MOST_SEGMENTS_SHOWN]
        return [Section(f"By {name}", header, rows, notes, figure)]
