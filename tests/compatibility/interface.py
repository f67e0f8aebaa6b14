"""The product's interface as facts by subject. A later version may add facts, and lose none."""

import contextlib
import inspect
import tempfile
from argparse import ArgumentParser
from unittest.mock import patch

import pacbayes as pb
from compatibility.observing import members
from compatibility.samples import PICKLED, ROWS, SALES
from support.commands import run, run_json, written

REQUIRED = " is required"
COMMANDS = ("demo", "fit", "select", "certify", "predict", "update", "merge", "show", "paper")
# One sample of each class. A class that has no public name may be renamed, so these stand for it.
OBJECTS = (
    *("statistics", "regressor", "averaging", "map", "selection", "sweep", "certificate"),
    *("certified-regressor", "certified-classifier", "logistic", "monitor", "voters"),
    *("command-fit", "summary", "scored-model", "bound-comparison", "lasso-path"),
    *("encoding", "column", "frame-additive", "frame-additive-classes", "effect"),
    *("additive-summary", "threshold", "sign-off", "command-additive"),
)
JSON_LINES = (
    "fit rows.csv -t price -o fit.model",
    "fit sales.csv -t dear -o logistic.model",
    "fit rows.csv -t price --additive",
    "fit rows.csv --formula price~s(size)+(1|region)",
    "certify rows.csv -t price --predictions size --tolerance 150 --by region",
    "certify sales.csv -t dear --additive --seed 0",
    "select rows.csv -t price",
    "select rows.csv -t price --polynomial size --max-degree 2",
    "certify rows.csv -t price --target-range 0 600 --seed 0 -o certified.model",
    "certify rows.csv -t price --tolerance 25 --seed 0",
    "certify sales.csv -t dear --seed 0",
    "predict fit.model rows.csv --keep age",
    "predict fit.model rows.csv -o predictions.csv",
    "predict logistic.model sales.csv",
    "update fit.model rows.csv -o other.model",
    "merge fit.model other.model",
    "show fit.model",
    "show certified.model",
    "demo",
    "paper --max-rows 100",
)


def arguments(function):
    for position, item in enumerate(inspect.signature(function).parameters.values()):
        if item.kind in (item.VAR_POSITIONAL, item.VAR_KEYWORD):
            continue
        if item.kind != item.KEYWORD_ONLY:
            yield f"{item.name} at {position}"
        if item.kind != item.POSITIONAL_ONLY:
            yield f"{item.name} by name"
        yield item.name + (REQUIRED if item.default is item.empty else f"={item.default!r}")


def is_ours(function):
    """Whether it is a function of the package, and not one that scikit-learn or tuple lends."""
    return callable(function) and str(getattr(function, "__module__", "")).startswith("pacbayes")


def names():
    for module in (pb, pb.bounds, pb.plot):
        yield module.__name__, module.__all__
        for name in module.__all__:
            value = getattr(module, name)
            if inspect.isclass(value) and issubclass(value, Exception):
                yield f"{module.__name__}.{name}", [base.__name__ for base in value.__mro__]
            elif is_ours(value) and value is not pb.Selection:  # which only `select` makes
                yield f"{module.__name__}.{name}()", arguments(value)


def objects():
    samples = {name: PICKLED[name]() for name in OBJECTS}
    samples["table"] = pb.read_table(ROWS, "price")
    samples["application"] = samples["table"].encoding.apply(ROWS)
    samples["encoded-rows"] = next(iter(samples["application"]))
    for label, sample in samples.items():
        found = members(sample)
        yield label, found
        for name, member in found.items():
            if is_ours(member):
                yield f"{label}.{name}()", arguments(member)
        if "to_dict" in found:
            yield f"keys of {label}.to_dict()", keys(sample.to_dict())


def keys(value, trail=""):
    if isinstance(value, dict):
        for key, item in value.items():
            yield f"{trail}{key}"
            yield from keys(item, f"{trail}{key}.")
    elif isinstance(value, list):
        for item in value:
            yield from keys(item, trail)


def flags(command):
    # argparse has no public list of a parser's options, and the package none of its parsers.
    parse = ArgumentParser.parse_known_args
    with patch.object(ArgumentParser, "parse_known_args", autospec=True, side_effect=parse) as spy:
        run(*command, "--help")
    position = 0
    for action in spy.call_args.args[0]._actions:
        position += not action.option_strings
        for flag in action.option_strings or [f"argument {position}"]:
            yield f"{flag} takes {1 if action.nargs is None else action.nargs}"
            yield flag + (REQUIRED if action.required else f"={action.default!r}")
            yield from (f"{flag} {choice}" for choice in action.choices or ())


def commands():
    for command in ([], *([name] for name in COMMANDS)):
        yield " ".join(["$ pacbayes", *command]), flags(command)


def json_keys():
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        written(ROWS, "rows.csv")
        written(SALES, "sales.csv")
        return [(f"keys of {line}", keys(run_json(*line.split()))) for line in JSON_LINES]


def interface():
    parts = (names, objects, commands, json_keys)
    return {subject: sorted(set(facts)) for part in parts for subject, facts in part()}


def breaks(released, today):
    """What a program that was written against `released` could miss today."""
    found = []
    for subject, facts in released.items():
        if subject not in today:
            found.append(f"{subject} is gone")
            continue
        old, new = set(facts), set(today[subject])
        found += [f"{subject}: lost {fact}" for fact in old - new if not fact.endswith(REQUIRED)]
        found += [f"{subject}: now {fact}" for fact in new - old if fact.endswith(REQUIRED)]
    return sorted(found)
