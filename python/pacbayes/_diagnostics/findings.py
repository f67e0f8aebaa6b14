"""Faults that a model's answers show, each with its remedy. docs/diagnostics.md has the tests."""

import json
import math
import re
import shlex
from collections.abc import Iterator, Sequence
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from pacbayes import bounds
from pacbayes._base.description import Section
from pacbayes._base.display import percent
from pacbayes._core import diagnostics as core
from pacbayes._data.columns import Column
from pacbayes._design.formula_values import Variable
from pacbayes._diagnostics.scores import Figures, Points

# A fault must be both clear, so that few rows raise no alarm, and large, so that many rows do not.
_CHANCE = 1e-3
_LEAST_SPREAD_RATIO, _LEAST_CURVE, _LEAST_NEGATIVE = 1.5, 0.02, 0.005


class Setting(NamedTuple):
    """What the remedies depend on."""

    target: str | None = None
    columns: Sequence[Column] = ()  # of the table, if the model read one
    family: str | None = None  # of an additive model
    formula: str | None = None  # if it lists the terms
    response: Variable | None = None  # the formula's left side, if that transforms the target

    @property
    def expects_even_spread(self) -> bool:
        return self.response is None and self.family in (None, "gaussian")


class Remedy(NamedTuple):
    """Its words and its code, for Python and then for the command line. {} is the argument."""

    words: str
    code: str
    command_words: str
    command_code: str


_LOG = "Try a log target, in an additive model."
_BY_FORMULA = "Fit again with this in place of --target or --formula:"
_ADDITIVE = "Try the additive model, which finds curves and interactions by itself."
_WIDTH = "For intervals whose width follows the row, certify them."
_COUNTS = "Try the negative binomial family, which lets counts vary more."
_CLASSES = "A target of 0 and 1 needs a model of classes."
_PROBABILITIES = "A threshold on its probability would find more, so try a model that has those."
_THRESHOLD = (
    "The likeliest class is seldom a rare one. To find more of it, at the price of false alarms, "
    "put a threshold on its probability. Choose that on rows that the model has not seen"
)
REMEDIES = {
    "log_target": Remedy(
        f"{_LOG} Fit this to the same rows:",
        "pacbayes.AdditiveRegressor({})",
        f"{_LOG} {_BY_FORMULA}",
        "--formula {}",
    ),
    "additive": Remedy(
        f"{_ADDITIVE} Fit this to the same rows:",
        "pacbayes.Additive{}()",
        f"{_ADDITIVE} Fit again with this and --target, and no --formula:",
        "--additive",
    ),
    "found_terms": Remedy(
        f"{_ADDITIVE} Fit this to the same rows:",
        "pacbayes.AdditiveRegressor({})",
        f"{_ADDITIVE} {_BY_FORMULA}",
        "--formula {}",
    ),
    "intervals": Remedy(
        f"{_WIDTH} Fit this to the same rows:",
        'pacbayes.CertifiedRegressor(loss="interval", miss_rate=0.05)',
        f"{_WIDTH} Run 'pacbayes certify' on the same rows, with:",
        "--loss interval --miss-rate 0.05",
    ),
    "negative_binomial": Remedy(
        f"{_COUNTS} Fit again after:",
        'model.set_params(family="negative_binomial")',
        f"{_COUNTS} Fit again with:",
        "--family negative_binomial",
    ),
    "classes": Remedy(
        f"{_CLASSES} Fit this to the same rows:",
        "pacbayes.BayesianLogisticClassifier()",
        f"{_CLASSES} Fit again with:",
        "--categorical {}",
    ),
    "probabilities": Remedy(
        f"{_PROBABILITIES} Fit this to the same rows:",
        "pacbayes.AdditiveClassifier()",
        f"{_PROBABILITIES} Run 'pacbayes fit' on the same rows, with:",
        "--additive",
    ),
    "threshold": Remedy(
        f"{_THRESHOLD}:",
        "pacbayes.certify_threshold({}, recall=0.8)",
        f"{_THRESHOLD}, here NEW:",
        "pacbayes predict MODEL NEW {}",
    ),
}


class Finding(NamedTuple):
    kind: str
    problem: str
    remedy: str  # a key of REMEDIES
    argument: str = ""
    command_argument: str = ""

    def advice(self, for_command: bool) -> tuple[str, str]:
        """The remedy's words and code."""
        remedy = REMEDIES[self.remedy]
        if for_command:
            return remedy.command_words, remedy.command_code.format(self.command_argument)
        return remedy.words, remedy.code.format(self.argument)


def as_values(findings: Sequence[Finding], for_command: bool) -> list[dict[str, str]]:
    keys = ("kind", "problem", "remedy", "code")
    return [dict(zip(keys, (*f[:2], *f.advice(for_command)), strict=True)) for f in findings]


def as_sections(findings: Sequence[Finding], for_command: bool) -> list[Section]:
    """Faults that share a remedy share a section."""
    problems: dict[tuple[str, str], list[str]] = {}
    for finding in findings:
        problems.setdefault(finding.advice(for_command), []).append(finding.problem)
    return [
        Section("Warning", notes=[*found, words], code=code, is_warning=True)
        for (words, code), found in problems.items()
    ]


def of_numbers(points: Points, level: float | None, setting: Setting) -> list[Finding]:
    is_gaussian = setting.family in (None, "gaussian")
    takes_log = setting.expects_even_spread and points.least_target >= 0
    problems = {
        "negative": _negative(points) if takes_log else None,
        "spread": _spread(points, level) if is_gaussian else _wild_counts(points, level, setting),
    }
    if takes_log and np.isin(points.y, (0, 1)).all():
        remedy = ["classes", "", shlex.quote(setting.target or "y")]
    elif takes_log:
        remedy = _by_formula("log_target", _log_formula(points, setting))
    else:
        remedy = ["intervals" if is_gaussian else "negative_binomial"]
    found = [Finding(kind, problem, *remedy) for kind, problem in problems.items() if problem]
    if problem := _curve(points, setting):
        if setting.formula and setting.response:
            remedy = _by_formula("found_terms", f"{setting.formula.split('~')[0].strip()} ~ s(.)")
        elif setting.formula or not (found and remedy[0] == "log_target"):  # which has curves
            remedy = ["additive", "Regressor"]
        found.append(Finding("curve", problem, *remedy))
    return found


def of_classes(
    figures: Figures,
    labels: Sequence[Any],
    has_probabilities: bool,
    points: Points | None,
    setting: Setting,
) -> list[Finding]:
    found = list(_missed_classes(figures, labels, setting))
    if not has_probabilities:
        found = [Finding(f.kind, f.problem, "probabilities") for f in found]
    if points and (problem := _curve(points, setting)):
        found.append(Finding("curve", problem, "additive", "Classifier"))
    return found


def _negative(points: Points) -> str | None:
    share = float(np.average(points.predictions < 0, weights=points.weights))
    spread = float(np.sqrt(np.mean((points.y - points.predictions) ** 2)))
    if share < _LEAST_NEGATIVE or not 0 < spread < math.inf:
        return None
    # Were the model right, some of its lowest predictions would have a negative target.
    lowest = np.sort(points.predictions)[:20].tolist()
    if math.prod(NormalDist().cdf(each / spread) for each in lowest if each < 0) > _CHANCE:
        return None
    return f"No target is negative, but {percent(share)} of the predictions are."


def _spread(points: Points, level: float | None) -> str | None:
    ratio, chance = core.growing_spread(points.scores, points.residuals)
    if chance > _CHANCE or ratio < _LEAST_SPREAD_RATIO:
        return None
    return (
        f"The spread grows with the prediction: errors are {ratio:.1f} times as large in the top "
        f"third of the predictions as in the bottom third.{_top_coverage(points, level)}"
    )


def _wild_counts(points: Points, level: float | None, setting: Setting) -> str | None:
    if setting.family != "poisson" or level is None:
        return None
    covered = points.covered[np.argsort(points.scores)[len(points.y) * 2 // 3 :]]
    if bounds.holdout(covered.mean(), len(covered), _CHANCE) > 1 - 1.5 * (1 - level):
        return None
    return (
        "The spread grows with the prediction faster than that of Poisson counts."
        f"{_top_coverage(points, level)}"
    )


def _top_coverage(points: Points, level: float | None) -> str:
    parts, name = (10, "tenth") if len(points.y) >= 1000 else (3, "third")
    if level is None or not len(points.covered):
        return ""
    top = np.argsort(points.scores)[-(len(points.y) // parts) :]
    if (share := float(np.average(points.covered[top], weights=points.weights[top]))) >= level:
        return ""
    return f" In the top {name}, the {100 * level:.10g}% intervals cover only {share:.0%}."


def _curve(points: Points, setting: Setting) -> str | None:
    if setting.family and setting.formula is None:  # every column has its curve already
        return None
    axes = {
        **{repr(name): x for name, x in points.columns.items()},
        "the prediction": points.scores,
    }
    curves = {name: core.curve(x, points.residuals) for name, x in axes.items()}
    sizes = {name: size for name, (size, chance) in curves.items() if chance < _CHANCE / len(axes)}
    if max(sizes.values(), default=0) < _LEAST_CURVE:
        return None
    name = max(sizes, key=sizes.__getitem__)
    return (
        f"A curve is left in the residuals: along {name}, it makes up {sizes[name]:.0%} of their "
        "variance."
    )


def _missed_classes(figures: Figures, labels: Sequence[Any], setting: Setting) -> Iterator[Finding]:
    """`labels` are the model's own, which come first in the figures."""
    weight, target = figures["total_weight"], shlex.quote(setting.target or "y")
    for k, label in enumerate(labels):
        share, recall = sum(figures["confusion_matrix"][k]) / weight, figures["recall"][label]
        n = round(share * figures["rows"])
        if n == 0 or share >= 0.5 / len(labels) or bounds.holdout(recall, n, 10 * _CHANCE) >= 0.5:
            continue
        text = str(label).lower() if isinstance(label, bool) else label  # as `predict` spells it
        column, positive = shlex.quote(f"probability_{text}"), shlex.quote(f"--positive={text}")
        yield Finding(
            "rare_class",
            f"The rare class {label!r} is mostly missed: it has {percent(share)} of the rows, and "
            f"the model finds {recall:.0%} of those.",
            "threshold",
            f"y == {label!r}, model.predict_proba(X)[:, {k}]",
            f"--keep {target} | pacbayes certify - --target {target} --predictions {column} "
            f"{positive} --recall 0.8",
        )


def _log_formula(points: Points, setting: Setting) -> str:
    names = [column.name for column in setting.columns] or list(points.columns)
    target = setting.target or next(n for n in ("y", "target", "the_target") if n not in names)
    right = "s(.)" if setting.formula is None else setting.formula.split("~", 1)[-1].strip()
    return f"{'log' if points.least_target > 0 else 'log1p'}({_quoted(target)}) ~ {right}"


def _by_formula(remedy: str, formula: str) -> list[str]:
    return [remedy, json.dumps(formula, ensure_ascii=False), shlex.quote(formula)]


def _quoted(name: str) -> str:
    is_plain = name.isascii() and name.isidentifier()
    return name if is_plain else "`" + re.sub(r"([`\\])", r"\\\1", name) + "`"
