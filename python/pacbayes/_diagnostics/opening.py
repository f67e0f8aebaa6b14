"""What leads every summary: how good the model is, what is wrong, what matters, what is proven."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from pacbayes._base.arrays import json_number
from pacbayes._base.description import Description, Figure, Section
from pacbayes._base.display import counted, percent, rough
from pacbayes._diagnostics import findings
from pacbayes._diagnostics.checks import Checks, Digest, Shown
from pacbayes._diagnostics.scores import r_squared

HOW_GOOD = "How good is it?"
HELD_FIXED = (
    "Leave-one-out scores each row by the fit without it. The prior, the noise variance and the "
    "model's columns stay as all the rows chose them."
)
_SECOND_TRY = (
    "The certificate holds all the same. But a model that is chosen after reading this has seen "
    "these rows: certify it on others, or share delta among the attempts."
)
_MOST_NAMED, _MOST_DRAWN = 5, 20


class Quality(NamedTuple):
    """All that is known of how well a model fits its own rows."""

    checks: Checks | None = None
    # Over all rows, on the scale that was fitted: the mean squared error and the target's variance.
    error: tuple[float, float] | None = None
    importances: Mapping[str, float] = {}  # each term's standard deviation over the rows
    outcome: str = "prediction"  # what the terms add up to
    scale: str | None = None  # what `error` is of, if that is not the target as it stands
    is_searched: bool = False  # whether terms were chosen by looking at the targets

    @property
    def digest(self) -> Digest:
        return self.checks.digest if self.checks else Digest()

    def left_out(self) -> dict[str, Any] | None:
        """The sample gives only what leaving out adds, so its own luck is nearly no part of it."""
        digest = self.digest
        if self.error is None or not math.isfinite(digest.cost_of_leaving_out):
            return None
        square = self.error[0] + digest.cost_of_leaving_out
        return {
            "rmse": json_number(math.sqrt(square)),
            "r2": r_squared(square, self.error[1]),
            "rows": digest.rows,
            "exact": digest.is_whole,
        }

    def values(self, for_command: bool = False) -> dict[str, Any]:
        digest, found = self.digest, {}
        if self.error is not None:
            found = {"rmse": json_number(math.sqrt(self.error[0])), "r2": r_squared(*self.error)}
        elif not math.isnan(digest.accuracy):
            found = {"accuracy": digest.accuracy, "log_loss": json_number(digest.log_loss)}
        elif digest.rows:
            found = {"rmse": json_number(digest.rmse), "r2": json_number(digest.r2)}
        return found | {
            **({"rmse_of": self.scale} if self.scale and self.error else {}),
            "leave_one_out": self.left_out(),
            "importances": {name: json_number(size) for name, size in self.importances.items()},
            "rows_checked": digest.rows,
            "warnings": findings.as_values(digest.findings, for_command),
        }

    def sections(self, for_command: bool = False, suffix: str = "") -> list[Section]:
        found = [
            self._how_good(for_command),
            *findings.as_sections(self.digest.findings, for_command),
            *([self._what_matters()] if self.importances else []),
        ]
        return [section._replace(title=section.title + suffix) for section in found]

    def opens(self, found: Description, for_command: bool) -> Description:
        """`found`, with these sections and values first."""
        sections = self.sections(for_command)
        if found.verdict:
            sections = [
                s._replace(notes=[*s.notes[:-1], _SECOND_TRY, s.notes[-1]]) if s.is_warning else s
                for s in sections
            ]
        return found._replace(
            opening=sections if found.verdict else [*sections, no_certificate(for_command)],
            values=lambda: found.values() | self.values(for_command),
        )

    def _how_good(self, for_command: bool) -> Section:
        digest, values = self.digest, self.values()
        evaluate = "'pacbayes evaluate'" if for_command else "pacbayes.evaluate"
        some = "the rows" if digest.is_whole else f"a sample of {digest.rows:,} rows"
        header: Sequence[str] = ("", "RMSE", "R²")
        rows: list[Sequence[object]] = []
        lead, notes = "", [f"For the error on other rows, use {evaluate}."]
        if "accuracy" in values:
            header, rows = (
                ("", "accuracy", "log loss"),
                [(f"on {some} of the fit", digest.accuracy, values["log_loss"])],
            )
            lead = accuracy_in_words(digest.accuracy, digest.commonest_share)
        elif "rmse" in values:
            rows = [
                (
                    f"on {'the rows' if self.error else some} of the fit",
                    values["rmse"],
                    values["r2"],
                )
            ]
            lead = in_words(values["rmse"], values["r2"], self.scale)
        if left_out := values["leave_one_out"]:
            rows.append(("leave-one-out", left_out["rmse"], left_out["r2"]))
            lead = in_words(left_out["rmse"], left_out["r2"], self.scale)
            notes = [*self._on_leaving_out(for_command)]
            if self.scale and math.isfinite(digest.rmse):
                lead += f" In the target's own units it is about {rough(digest.rmse)}."
                rows = [(f"{name}, of {self.scale}", *rest) for name, *rest in rows]
                name = "leave-one-out, in the target's units"
                rows.append((name, digest.rmse, json_number(digest.r2)))
        elif rows:
            notes.insert(0, "The model has seen these rows, so expect it to do worse on new ones.")
        if digest.failure:
            notes.append(f"The rows could not be checked: {digest.failure}.")
        elif not digest.rows:
            notes.append("That also looks for faults, which the sums of the rows cannot show.")
        elif not digest.findings:
            notes.append(f"The checks found no fault in {some}.")
        shown = self.checks and self.checks.shown
        panels = plots(shown, digest.is_left_out, is_seen=True) if shown else ()
        return Section(HOW_GOOD, header, rows, notes, lead=lead, panels=panels)

    def _on_leaving_out(self, for_command: bool) -> Sequence[str]:
        digest, notes = self.digest, [HELD_FIXED]
        if not digest.is_whole:
            whole = "pacbayes.evaluate(model, X, y, leave_one_out=True)"
            whole = "'pacbayes evaluate MODEL FILE --leave-one-out'" if for_command else whole
            notes.append(
                f"It is estimated from {digest.rows:,} rows, and can miss a few that lie far out. "
                f"For all of them, use {whole}."
            )
        if self.is_searched:
            notes.append("It is too low, since pairs and rules were found in all these rows.")
        if digest.undetermined:
            rows = counted(digest.undetermined, "row")
            notes.append(f"It is too low: it skips {rows} of which the other rows say nothing.")
        return notes

    def _what_matters(self) -> Section:
        sizes = sorted(self.importances.items(), key=lambda item: -item[1])
        sizes = [(name, size) for name, size in sizes if size > 0]
        if not sizes:
            return Section("What matters", lead=f"No column changes the {self.outcome}.")
        named = ", ".join(f"{name} ({rough(size)})" for name, size in sizes[:_MOST_NAMED])
        more = f", and {len(sizes) - _MOST_NAMED:,} more" if len(sizes) > _MOST_NAMED else ""
        note = (
            f"Each figure is the standard deviation of that term's part of the {self.outcome}. "
            "Columns that move together can cancel, or share the credit."
        )
        names, values = zip(*sizes[:_MOST_DRAWN], strict=True)
        arguments = {"names": names, "values": values, "unit": "standard deviation"}
        figure = Figure(
            f"How far each term moves the {self.outcome}.", "_estimates.bars", arguments, len(names)
        )
        lead = f"In order: {named}{more}."
        return Section(
            "What matters", notes=[note], figure=figure if names[1:] else None, lead=lead
        )


def no_certificate(for_command: bool) -> Section:
    how = "'pacbayes certify'" if for_command else "A CertifiedRegressor or CertifiedClassifier"
    ending = "fits one that has." if for_command else "has one."
    note = f"This model has none: nothing here bounds its error on new data. {how} {ending}"
    return Section("Certificate", notes=[note])


def in_words(rmse: float | None, r2: float | None, scale: str | None = None) -> str:
    if rmse is None:
        return "The errors are too large to square."
    error = f"a typical error (RMSE) is {rough(rmse)}"
    if r2 is None:
        return f"The target is constant, so there is no R², and {error}."
    if r2 <= 0:
        return f"It does no better than the target's mean, and {error}."
    return f"It explains {percent(r2)} of the variance{f' of {scale}' * bool(scale)}, and {error}."


def accuracy_in_words(accuracy: float, commonest: float) -> str:
    return (
        f"It is right in {percent(accuracy)} of the rows. The commonest class alone would be right "
        f"in {percent(commonest)}."
    )


def judged_class(labels: Sequence[Any]) -> str:
    return repr(labels[1]) if len(labels) == 2 else "the likeliest class"


def plots(shown: Shown, is_left_out: bool = False, *, is_seen: bool = False) -> list[Figure]:
    points, captions = shown.points, {}
    if shown.labels and shown.figures["calibration"]:
        seen = " On the rows of its own fit, a flexible model looks too cautious." * is_seen
        captions["calibration"] = f"Probabilities that can be trusted lie on the diagonal.{seen}"
    if shown.labels:
        captions["recall"] = "How much of each class is found, and how often its call is right."
    elif points:
        some = f" A sample of {len(points.y):,} rows." * (len(points.y) < points.n_rows)
        own = " Each row is predicted without itself." * is_left_out
        captions["predictions"] = f"A good model's points lie along the diagonal.{own}{some}"
        captions["residuals"] = "A good model leaves a level band, with no funnel or bend."
        if shown.setting.family not in (None, "gaussian") and shown.figures["log_loss"] is None:
            captions["residuals"] = "Large counts vary more, but a good model leaves no bend."
        if len(points.covered):
            captions["coverage"] = "Good intervals cover small and large predictions alike."
    return [
        Figure(text, f"_checks.{name}", {"result": shown}, 8) for name, text in captions.items()
    ]
