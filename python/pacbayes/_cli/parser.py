"""Parses the command line, and says what is wrong with it."""

import difflib
import functools
import re
import sys
from argparse import ArgumentParser, RawDescriptionHelpFormatter
from typing import Any, NoReturn

from pacbayes import __version__
from pacbayes._base.display import printable
from pacbayes._cli.commands import add_commands

# argparse takes -1e3 and -1,-2 for options, but not with a space in front. No option of ours
# starts with a digit.
_NEGATIVE = re.compile(r" ?-\.?\d")


def _without_space(word: str) -> str:
    return word.lstrip(" ") if _NEGATIVE.match(word) else word


def _flags_of(parser: ArgumentParser) -> list[str]:
    """The flags in the first column of the parser's help."""
    lines = parser.format_help().partition("\nexamples:")[0].splitlines()
    column = (line.split("  ")[1] for line in lines if line.startswith("  "))
    return re.findall(r"--[a-z-]+", " ".join(column))


class _Parser(ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # An abbreviation that works today would break when a similar option is added.
        super().__init__(allow_abbrev=False, formatter_class=RawDescriptionHelpFormatter, **options)
        self.register("type", None, _without_space)

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        """Let the command refuse what is left over, so that its own usage is the one shown."""
        words = sys.argv[1:] if args is None else args
        spaced = [f" {word}" if _NEGATIVE.match(word) else word for word in words]
        found, unknown = super().parse_known_args(spaced, namespace)
        if unknown := [*map(_without_space, unknown)]:
            message = f"unrecognized arguments: {' '.join(unknown)}"
            flags_known = _flags_of(self)
            if unknown[0].startswith("-"):
                close = difflib.get_close_matches(unknown[0].partition("=")[0], flags_known, 1, 0.7)
                message += f". Did you mean {close[0]}?" if close else ""
            elif "--columns" in flags_known:
                message += ". Files go side by side, and columns between commas: --drop a,b"
            self.error(message)
        return found, unknown

    def error(self, message: str) -> NoReturn:
        print(f"{self.prog}: error: {printable(message)}", file=sys.stderr)
        self.exit(2, f"{self.format_usage()}Run '{self.prog} --help' for more.\n")


def build_parser() -> ArgumentParser:
    return _parsers()[0]


@functools.cache
def every_flag() -> frozenset[str]:
    return frozenset(flag for parser in _parsers() for flag in _flags_of(parser))


def _parsers() -> list[ArgumentParser]:
    """The program's parser, and then each command's."""
    parser = _Parser(
        prog="pacbayes",
        description="Bayesian regression with proven guarantees, on files of any size.",
        epilog="Start with 'pacbayes demo'. 'pacbayes COMMAND --help' has options and examples.",
    )
    parser.add_argument("--version", action="version", version=f"pacbayes {__version__}")
    commands = parser.add_subparsers(
        title="commands", dest="command", required=True, metavar="COMMAND", prog="pacbayes"
    )
    add_commands(commands)
    return [parser, *commands.choices.values()]
