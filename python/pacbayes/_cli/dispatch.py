"""Runs one subcommand, and turns its failures into messages."""

import atexit
import contextlib
import gc
import io
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from importlib import import_module

from pacbayes._base.errors import NumericalError
from pacbayes._cli import console, stopping
from pacbayes._cli.parser import build_parser
from pacbayes._cli.spelling import explain, with_flags
from pacbayes._design.formula_syntax import FormulaError

_FAILURE = 1
_USAGE = 2
# Shells report death by a signal as 128 plus its number.
_INTERRUPTED = 130
_BROKEN_PIPE = 141


def run(argv: Sequence[str] | None) -> int:
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # closed by the shell
            setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    parser = build_parser()
    if not (sys.argv[1:] if argv is None else argv):
        parser.print_help(sys.stderr)
        return _USAGE
    try:
        arguments = parser.parse_args(argv)
    except SystemExit as stop:
        return int(stop.code or 0)
    try:
        # Each command imports only what it needs: scikit-learn alone takes a second.
        with _kept_for_good() if argv is None else contextlib.nullcontext():
            command = import_module(f"pacbayes._cli.{arguments.command}")
        with _warnings_as_messages(), stopping.termination_as_exit():
            command.run(arguments)
            sys.stdout.flush()
    except KeyboardInterrupt:
        console.say("interrupted")
        return _INTERRUPTED
    except BrokenPipeError:
        console.discard(sys.stdout)
        return _BROKEN_PIPE
    except (ValueError, OSError, NumericalError, MemoryError, ImportError) as error:
        if os.environ.get("PACBAYES_TRACEBACK"):
            raise
        if isinstance(error, FormulaError):  # its further lines point at the mistake
            console.say(*f"error: {error}".split("\n"))
        else:
            console.say(f"error: {explain(error)}")
        try:
            sys.stdout.flush()
        except OSError:
            console.discard(sys.stdout)
        return _USAGE if isinstance(error, console.UsageError) else _FAILURE
    return 0


@contextlib.contextmanager
def _kept_for_good() -> Iterator[None]:
    """Modules last as long as the process, so searching them for garbage is wasted time."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        # For modules that load later, such as scikit-learn: full searches are rare, and none is
        # made at the exit.
        gc.set_threshold(*gc.get_threshold()[:2], 200)
        atexit.register(gc.freeze)
        gc.enable()


@contextlib.contextmanager
def _warnings_as_messages() -> Iterator[None]:
    """Each warning is said once, after the result that it qualifies."""
    messages: dict[str, None] = {}
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", UserWarning)
            warnings.showwarning = lambda message, *_, **__: messages.setdefault(str(message))
            yield
    finally:
        for message in messages:
            console.say(f"warning: {with_flags(message)}")
