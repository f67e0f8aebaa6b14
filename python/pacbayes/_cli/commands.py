"""The commands, their options and their help."""

from argparse import ArgumentParser
from typing import Any

from pacbayes._cli import flags, values


def add_commands(commands: Any) -> None:
    for add in (
        _demo,
        _fit,
        _select,
        _certify,
        _evaluate,
        _predict,
        _update,
        _merge,
        _show,
        _paper,
    ):
        add(commands)


def _command(
    commands: Any, usage: str, summary: str, description: str, *examples: str
) -> ArgumentParser:
    name, _, arguments = usage.partition(" ")
    parser: ArgumentParser = commands.add_parser(
        name,
        help=summary,
        usage=" ".join(["%(prog)s", *arguments.split(), "[options]"]),
        description=description,
        epilog="examples:" + "".join(f"\n  pacbayes {name} {line}".rstrip() for line in examples),
    )
    return parser


def _add_model(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a model saved by --output or pacbayes.save")


def _demo(commands: Any) -> None:
    parser = _command(
        commands,
        "demo",
        "turn a messy table into curves, a certificate and a report",
        "Fit curves to simulated prices of flats, and certify them. Then fit, select and\n"
        "certify on the diabetes study that ships with scikit-learn. Without --report or\n"
        "--json, the flats and a report go into a new folder, pacbayes-demo.",
        "",
        "--report demo.html",
    )
    flags.add_results(parser, output="save the study's certified model here")


def _fit(commands: Any) -> None:
    parser = _command(
        commands,
        "fit FILE... --target COLUMN",
        "fit a Bayesian linear or additive model",
        "Fit a Bayesian linear regression in one pass over the rows. Text columns become\n"
        "categories, dates become days, and rows with a missing value are dropped and\n"
        "counted. A target of two classes gets a logistic model instead. --additive and\n"
        "--formula fit curves, groups and interactions, to numbers, counts or any classes.",
        "houses.csv --target price --drop id",
        "'sales/*.parquet' --target units --output sales.model --report sales.html",
        "yacht.txt --target -1 --prior ard --json",
        "sales.csv --target units --contrast 'offer=B - offer=A' --groups shop",
        "houses.csv --target price --drop id --additive --report houses.html",
        "houses.csv --formula 'log(price) ~ s(size) + (1 | region)' --output houses.model",
    )
    flags.add_files(parser)
    flags.add_columns(parser, needs_target=False)
    flags.add_additive(parser).add_argument(
        "--like",
        dest="model",
        metavar="MODEL",
        help="take the columns and terms of this additive model, so that the two can be merged",
    )
    flags.add_inference(parser)
    flags.add_results(parser)
    flags.add_variances(parser, ["scaled", "isotropic", "g", "ard"])
    flags.add_format(parser)
    flags.add_computation(parser)


def _select(commands: Any) -> None:
    parser = _command(
        commands,
        "select FILE... --target COLUMN",
        "compare models by their evidence, and average them",
        "Rank subsets of the columns, or polynomial degrees of one column, by their\n"
        "evidence. The model that is saved averages them all, each by its probability.",
        "houses.csv --target price --drop id",
        "curve.csv --target y --polynomial x --max-degree 9",
    )
    flags.add_files(parser)
    flags.add_columns(parser)
    group = parser.add_argument_group("candidates")
    either = group.add_mutually_exclusive_group().add_argument
    either(
        "--models",
        choices=["auto", "subsets", "search", "nested"],
        default="auto",
        help="subsets: all of them; search: a seeded sample; nested: the first 0, 1, 2... columns "
        "(default: subsets, or search when the columns are many)",
    )
    either(
        "--polynomial",
        metavar="COLUMN",
        help="choose this column's degree; the other columns are in every model",
    )
    add = group.add_argument
    add("--max-degree", type=values.whole(1, 20), metavar="N", help="the highest (default: 7)")
    add(
        "--centre",
        type=values.finite,
        metavar="C",
        help="take powers of COLUMN - C (default: 0, or near the mean of a column far from 0)",
    )
    add(
        "--model-prior",
        type=values.model_prior,
        default="uniform",
        metavar="PRIOR",
        help="uniform (default), beta-binomial, or the probability that each column is in",
    )
    add("--top", type=values.whole(1), metavar="N", help="how many subsets to list (default: 10)")
    add("--scans", type=values.whole(1), metavar="N", help="the length of the search")
    add("--seed", type=values.whole(0), default=0, metavar="N", help="of the search (default: 0)")
    flags.add_results(parser)
    flags.add_variances(parser, ["g", "scaled", "isotropic", "ard"])
    flags.add_format(parser)
    flags.add_computation(parser)


def _certify(commands: Any) -> None:
    parser = _command(
        commands,
        "certify FILE... --target COLUMN",
        "bound the error on new data, of a new model or of yours",
        "Fit a model and prove a bound on its error on new rows. The rows must be\n"
        "independent draws from the population that new rows will come from; their\n"
        "order in the file does not matter. Time series do not qualify, and repeated\n"
        "customers need --groups. With --predictions nothing is fitted: the bound is\n"
        "for the model that made them, which must not have seen these rows.",
        "exams.csv --target score --target-range 0 100",
        "houses.csv --target price --tolerance 20000 --output houses.model",
        "houses.csv --target price --miss-rate 0.1",
        "visits.csv --target cost --loss interval --miss-rate 0.1 --groups patient",
        "customers.csv --target churned --categorical churned",
        "houses.csv --target price --additive --tolerance 10%",
        "test.csv --target price --predictions estimate --tolerance 10% --by region",
        "test.csv --target fraud --predictions score --recall 0.9 --report sign-off.html",
    )
    flags.add_files(parser)
    flags.add_columns(parser, needs_target=False)
    flags.add_additive(parser)
    group = parser.add_argument_group(
        "what to bound",
        "A numeric target needs one of these. For a target of classes, give none:\n"
        "the bound is on the rate of wrong answers.",
    )
    group.add_argument(
        "--target-range",
        nargs=2,
        type=values.finite,
        metavar=("LOW", "HIGH"),
        help="the squared error, for a target that can never leave this range; take it from what "
        "you know, not from the file",
    )
    either = group.add_mutually_exclusive_group().add_argument
    either(
        "--tolerance",
        type=values.tolerance,
        metavar="T",
        help="the share of predictions that miss by more than T; 10%% is of the true value",
    )
    either(
        "--miss-rate",
        type=values.probability,
        metavar="P",
        help="the smallest tolerance that at most this share of predictions miss",
    )
    flags.add_sign_off(parser)
    add = parser.add_argument_group("how to bound it").add_argument
    add(
        "--delta",
        type=values.probability,
        default=0.05,
        metavar="P",
        help="the chance that the bound is wrong (default: %(default)s)",
    )
    add(
        "--method",
        choices=["auto", "sequential", "pac_bayes", "holdout"],
        default="auto",
        help="default: chosen from the loss and the table's size",
    )
    add(
        "--predictor",
        choices=["fixed", "gibbs"],
        default="fixed",
        help="fixed (default) always gives the same answer; gibbs draws a model for each row",
    )
    add(
        "--prior",
        choices=["learnt", "data_free"],
        default="learnt",
        help="for pac_bayes (default: learnt on rows that the bound does not count)",
    )
    add(
        "--seed",
        type=values.whole(0),
        metavar="N",
        help="deals out the rows (default: a fresh one, which is recorded). Keeping the best of "
        "several runs spends delta on each",
    )
    flags.add_results(parser)
    flags.add_format(parser)
    flags.add_computation(parser, precision=False)


def _evaluate(commands: Any) -> None:
    parser = _command(
        commands,
        "evaluate MODEL FILE...",
        "score a saved model on rows whose target is known",
        "Compare a model's predictions with the targets of these rows, in one pass, and\n"
        "say what is wrong with it. A certified model's loss is set beside its bound, and\n"
        "for that the rows must be new.",
        "houses.model new.csv --by region --report check.html",
        "houses.model houses.csv --leave-one-out --json",
    )
    _add_model(parser)
    flags.add_files(parser)
    flags.add_evaluation(parser)
    flags.add_results(parser, output=None)
    flags.add_format(parser)


def _predict(commands: Any) -> None:
    parser = _command(
        commands,
        "predict MODEL FILE...",
        "predict from a saved model, with intervals",
        "Write one CSV row for each row of the files, matching columns by name. A row\n"
        "with a missing value gets empty cells. The target column is not needed.",
        "houses.model new.csv --keep id --output predictions.csv",
        "houses.model - --level 0.8 < new.csv",
    )
    _add_model(parser)
    flags.add_files(parser)
    add = parser.add_argument_group("results").add_argument
    add(
        "-o",
        "--output",
        metavar="FILE",
        help="write here, not to standard output, in the format named: .parquet, or .csv, .tsv, "
        ".json or .jsonl, which .gz, .bz2 or .xz may follow",
    )
    add("--keep", **flags.COLUMN_LIST, default=[], help="copy these columns to the output")
    flags.add_level(add)
    flags.add_json(add)
    flags.add_format(parser)


def _update(commands: Any) -> None:
    parser = _command(
        commands,
        "update MODEL FILE...",
        "add rows to a saved model",
        "Add new rows to a saved regression, without the old ones. The result equals one\n"
        "fit on all the rows. A certificate does not cover the new model and is dropped.",
        "sales.model today.csv",
        "sales.model today.csv --output tomorrow.model",
    )
    _add_model(parser)
    flags.add_files(parser)
    flags.add_results(parser, output="save the result here (default: in place of MODEL)")
    flags.add_format(parser)
    flags.add_computation(parser)


def _merge(commands: Any) -> None:
    parser = _command(
        commands,
        "merge MODEL...",
        "join models that were fitted to different rows",
        "Join regressions that were fitted to different rows with the same options. The\n"
        "result equals one fit on all the rows, even if each saw different categories.\n"
        "Certificates do not cover the new model and are dropped.",
        "north.model south.model --output all.model",
    )
    parser.add_argument(
        "models_to_join", nargs="+", metavar="MODEL", help="the saved models to join"
    )
    flags.add_results(parser)


def _show(commands: Any) -> None:
    parser = _command(
        commands,
        "show MODEL",
        "describe a saved model",
        "Print a saved model or certificate as the command that made it did, or write\nits report.",
        "houses.model --report houses.html",
        "houses.model --contrast 'region=north - region=west' --sandwich --rows houses.csv",
    )
    _add_model(parser)
    flags.add_inference(parser).add_argument(
        "--rows",
        dest="files",
        nargs="+",
        default=[],
        metavar="FILE",
        help="for robust intervals: the files that the model was fitted to",
    )
    flags.add_results(parser, output=None)
    flags.add_format(parser)


def _paper(commands: Any) -> None:
    parser = _command(
        commands,
        "paper",
        "draw the figures of Germain et al. (2016)",
        "Redraw Figures 1a, 1b and 1c of 'PAC-Bayesian Theory Meets Bayesian Inference'\n"
        "(Germain, Bach, Lacoste and Lacoste-Julien, 2016), with their numbers as CSV.",
        "--output figures --format pdf",
    )
    add = parser.add_argument
    add("-o", "--output", default="figures", metavar="FOLDER", help="default: %(default)s")
    add("--format", choices=["png", "svg", "pdf"], default="png", help="default: %(default)s")
    add(
        "--printed-settings",
        action="store_true",
        help="draw Figures 1a and 1b with the settings in the paper's text, not those of its plots",
    )
    add(
        "--max-rows",
        type=values.whole(10),
        default=10**6,
        metavar="N",
        help="the largest sample of Figure 1c (default: %(default)s)",
    )
    flags.add_json(add)
