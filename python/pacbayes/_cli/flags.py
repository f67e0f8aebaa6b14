"""The groups of options that several commands share."""

from argparse import Action, ArgumentParser, BooleanOptionalAction, Namespace
from functools import partial
from typing import Any

from pacbayes._cli import values

# These carry the names of read_table's keywords, which its messages cite.
_FORMAT_OPTIONS = (
    *("separator", "decimal", "header", "skip_lines"),
    *("text_encoding", "date_order", "missing", "sheet"),
)
_LOSSES = (
    *("zero_one", "recall", "precision", "false_positive_rate", "brier"),
    *("tolerance", "relative", "interval", "squared_error", "absolute_error"),
)
COLUMN_LIST: dict[str, Any] = {"type": values.names, "action": "extend", "metavar": "A,B"}


class _Once(Action):
    """Lists of columns may be repeated, so a second value here would be lost unnoticed."""

    def __call__(
        self, parser: ArgumentParser, namespace: Namespace, value: Any, flag: str | None = None
    ) -> None:
        if getattr(namespace, self.dest) is not None:
            parser.error(f"--{self.dest} takes one column, and was given twice")
        setattr(namespace, self.dest, value)


def add_files(parser: ArgumentParser) -> None:
    parser.add_argument(
        "files",
        nargs="+",
        metavar="FILE",
        help="CSV, TSV or other delimited text (gzip too), Parquet or xlsx; several files or a "
        "quoted glob are read as one table; - is standard input",
    )


def add_columns(parser: ArgumentParser, *, needs_target: bool = True) -> None:
    group = parser.add_argument_group(
        "columns", "A column is given by its name or position: 1 is the first, -1 the last."
    )
    add = group.add_argument
    add(
        "-t",
        "--target",
        action=_Once,
        required=needs_target,
        metavar="COLUMN",
        help="the column to predict",
    )
    add("--columns", **COLUMN_LIST, help="predict from these only (default: all the others)")
    add("--drop", **COLUMN_LIST, default=[], help="leave these out, such as ids and free text")
    add("--categorical", **COLUMN_LIST, default=[], help="read these as categories, not numbers")
    add(
        "--incomplete",
        choices=["drop", "keep"],
        help="rows with a blank feature. keep: a blank is a level of its category, or a column's "
        "mean and an indicator, and every new row gets a prediction (default: drop)",
    )
    add(
        "--weights",
        action=_Once,
        metavar="COLUMN",
        help="counts: a row of weight 3 is that row three times (certify refuses them)",
    )


def add_additive(parser: ArgumentParser) -> Any:
    group = parser.add_argument_group(
        "additive models", "Sums of curves, levels, groups and interactions. Blanks are kept."
    )
    add = group.add_argument
    add("--additive", action="store_true", help="give each column a term, and find interactions")
    add(
        "--formula",
        metavar="TEXT",
        help="the terms, as in R: 'log(price) ~ s(size) + type + (1 | town)'. Its left side "
        "takes the place of --target",
    )
    add(
        "--interactions",
        type=values.interactions,
        metavar="WHICH",
        help="for --additive. auto (default): the pairs and rules that the rows support; 0: none; "
        "N: the N best pairs; A:B,C:D: these pairs",
    )
    add(
        "--family",
        choices=["gaussian", "poisson", "negative_binomial"],
        help="of a numeric target; the last two are for counts (default: gaussian)",
    )
    return group


def add_sign_off(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("other losses, groups, and a model of your own")
    add = group.add_argument
    add(
        "--predictions",
        type=values.names,
        action="extend",
        metavar="COLUMN",
        help="its predictions, scores or probabilities; for several classes, a column for each",
    )
    add(
        "--loss",
        choices=_LOSSES,
        metavar="LOSS",
        help=f"{', '.join(_LOSSES)} (default: what the other options imply, or else zero_one)",
    )
    add("--positive", metavar="LABEL", help="the class that is looked for (default: 1 or true)")
    add(
        "--classes",
        **COLUMN_LIST,
        help="of several columns of probabilities (default: their names)",
    )
    add("--by", action=_Once, metavar="COLUMN", help="also bound each segment; all hold together")
    add(
        "--groups",
        action=_Once,
        metavar="COLUMN",
        help="rows that share this label, such as a customer's, count as one draw",
    )
    either = group.add_mutually_exclusive_group().add_argument
    for aim in ("recall", "precision"):
        either(
            f"--{aim}",
            type=values.probability,
            metavar="P",
            help=f"choose a threshold on the scores whose {aim} is at least P",
        )


def add_inference(parser: ArgumentParser) -> Any:
    group = parser.add_argument_group(
        "contrasts and robust intervals",
        "Robust intervals read the rows again. They are asymptotic, and no certificate.",
    )
    add = group.add_argument
    add(
        "--contrast",
        action="append",
        metavar="SUM",
        help="a sum of coefficients, such as 'cut=Ideal - cut=Fair' or '2 * x + intercept'; "
        "may be repeated",
    )
    add(
        "--sandwich",
        nargs="?",
        const="",
        choices=["", "HC0", "HC1", "HC2", "HC3"],
        metavar="KIND",
        help="intervals that allow for uneven noise: HC0, HC1, HC2 or HC3 (default: HC3, or HC1 "
        "with --groups)",
    )
    add(
        "--groups",
        action=_Once,
        metavar="COLUMN",
        help="intervals that allow for dependence among rows that share this label. It is a "
        "feature only if --columns lists it",
    )
    return group


def add_evaluation(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("rows")
    add = partial(group.add_argument, action=_Once, metavar="COLUMN")
    add("-t", "--target", help="the true values (default: the column that the model was fitted to)")
    add("--by", help="also give the figures for each value of this, which need not be a feature")
    add(
        "--groups",
        help="for the test of a certificate: rows that share this label count as one draw "
        "(default: the certificate's own column)",
    )
    add("--weights", help="counts: a row of weight 3 is that row three times")
    group.add_argument(
        "--leave-one-out",
        action="store_true",
        help="these are the rows of the fit: score each exactly as the fit without it would",
    )


def add_format(parser: ArgumentParser) -> None:
    group = parser.add_argument_group(
        "file format", "All of this is detected. A message names the option when it is needed."
    )
    add = group.add_argument
    add("--separator", metavar="CHARACTER", help="between cells; also tab or whitespace")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark: . or ,")
    add("--header", action=BooleanOptionalAction, help="whether the first row holds the names")
    add(
        "--skip-lines",
        type=values.line_numbers,
        action="extend",
        default=[],
        metavar="1-3,7",
        help="lines that are not data: titles, units, totals",
    )
    add("--text-encoding", metavar="NAME", help="such as utf-8, cp1252 or shift_jis")
    add("--date-order", choices=["dmy", "mdy", "ymd"], help="how to read 01/02/03")
    add(
        "--missing",
        action="append",
        default=[],
        metavar="TEXT",
        help="another spelling of a missing value, such as -999; may be repeated",
    )
    add("--sheet", metavar="NAME", help="of a workbook, by name or by number from 1")


def format_options(arguments: Namespace) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in _FORMAT_OPTIONS}


def add_variances(parser: ArgumentParser, priors: list[str]) -> None:
    add = parser.add_argument_group("prior and noise").add_argument
    add(
        "--prior",
        choices=priors,
        default=priors[0],
        help="on the coefficients. scaled: one variance, on standardised columns; isotropic: one "
        "variance, on the columns as they are; g: Zellner's; ard: a variance for each column "
        "(default: %(default)s)",
    )
    add(
        "--prior-variance",
        type=values.positive_or_infinite,
        metavar="V",
        help="default: the one of greatest evidence; in fit, inf gives least squares",
    )
    add(
        "--noise-variance",
        type=values.positive,
        metavar="V",
        help="default: the one of greatest evidence",
    )
    add("--g", type=values.positive, help="for the g prior (default: the number of rows)")
    add(
        "--no-intercept",
        dest="fit_intercept",
        action="store_false",
        help="force the fit through the origin",
    )


def add_computation(parser: ArgumentParser, *, precision: bool = True) -> None:
    add = parser.add_argument_group("computation").add_argument
    if precision:
        add(
            "--precision",
            choices=["auto", "double", "extended"],
            default="auto",
            help="of the sums (default: extended where it is cheap or needed)",
        )
    add("--threads", type=values.whole(1), metavar="N", help="for arithmetic (default: all cores)")
    add(
        "--scheduler",
        metavar="ADDRESS",
        help="read the files on this Dask cluster; needs pacbayes[dask]",
    )


def add_results(parser: ArgumentParser, *, output: str | None = "save the model here") -> None:
    add = parser.add_argument_group("results").add_argument
    if output:
        add("-o", "--output", metavar="MODEL", help=output)
    else:
        parser.set_defaults(output=None)
    add("--report", metavar="FILE.html", help="write one self-contained page, with plots")
    add_level(add)
    add_json(add)


def add_level(add: Any) -> None:
    add(
        "--level",
        type=values.probability,
        default=0.95,
        metavar="P",
        help="the probability that an interval holds (default: %(default)s)",
    )


def add_json(add: Any) -> None:
    add("--json", action="store_true", help="print one JSON object instead")
