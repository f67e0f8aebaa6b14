"""The `pacbayes` command: runs one subcommand, and turns its failures into messages."""

import contextlib
import io
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from importlib import import_module

from pacbayes._cli import console
from pacbayes._cli.parser import build_parser
from pacbayes._errors import LocatedError, NumericalError

_FAILURE = 1
_USAGE = 2
# Shells report death by a signal as 128 plus its number.
_INTERRUPTED = 130
_BROKEN_PIPE = 141


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command line, by default the process's own, and return its exit code."""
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
    # Each command imports only what it needs: scikit-learn alone takes a second.
    command = import_module(f"pacbayes._cli.{arguments.command}")
    try:
        with _warnings_as_messages(), _termination_as_exit():
            command.run(arguments)
            sys.stdout.flush()
    except KeyboardInterrupt:
        console.say("interrupted")
        return _INTERRUPTED
    except BrokenPipeError:
        _discard_output()
        return _BROKEN_PIPE
    except (ValueError, OSError, NumericalError, MemoryError, ImportError) as error:
        if os.environ.get("PACBAYES_TRACEBACK"):
            raise
        console.say(f"error: {_explain(error)}")
        try:
            sys.stdout.flush()
        except OSError:
            _discard_output()
        return _USAGE if isinstance(error, console.UsageError) else _FAILURE
    return 0


def _explain(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "out of memory"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if hasattr(error, "for_command_line"):
        return str(error.for_command_line())
    if isinstance(error, LocatedError):
        error = _in_terms_of_files(error)
    return console.with_flags(str(error))


def _in_terms_of_files(error: LocatedError) -> LocatedError:
    """The library speaks of X and y, and counts rows from 0."""
    problem, array, row, columns = error.args
    place = {"y": "the target", "sample_weight": "the weights"}.get(array, "the table")
    if row is not None:
        place += f", row {row + 1:,} of those in use"
    return LocatedError(problem, place, None, [name for name in columns if isinstance(name, str)])


def _discard_output() -> None:
    """Otherwise the interpreter would try the failed write again as it exits, and complain."""
    with contextlib.suppress(OSError), open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), sys.stdout.fileno())


@contextlib.contextmanager
def _warnings_as_messages() -> Iterator[None]:
    said: set[str] = set()

    def show(message: Warning | str, *_: object, **__: object) -> None:
        if str(message) not in said:
            said.add(str(message))
            console.say(f"warning: {console.with_flags(str(message))}")

    with warnings.catch_warnings():
        warnings.simplefilter("always", UserWarning)
        warnings.showwarning = show
        yield


@contextlib.contextmanager
def _termination_as_exit() -> Iterator[None]:
    """Unwind on `kill`, so that a half-written draft of an output file is removed."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)
