"""Ctrl-C and `kill` end the process at once, wherever it is.

A Python handler cannot do that: it runs only between the main thread's instructions, and polars
installs one under which a read of standard input goes on waiting. So every thread blocks these
signals, and one thread waits for them.
"""

import contextlib
import os
import select
import signal
import sys
import threading
from collections.abc import Iterator

from pacbayes._base import writing

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_STANDARD_ERROR = 2
_watching = threading.Event()
# Taken for good by whichever comes first: a signal, or the replacement of the output files.
_outcome = threading.RLock()


def watch() -> None:
    """Call this before any other thread starts, since threads inherit what is blocked."""
    signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)
    # nohup and a script's background jobs ask for some signals to be ignored.
    heeded = [number for number in _SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
    threading.Thread(target=_exit_on, args=(heeded,), daemon=True).start()
    _watching.set()


def run_to_the_end() -> None:
    """Files are about to change, so from here a signal must not make the command fail."""
    if _watching.is_set():
        _outcome.acquire()


@contextlib.contextmanager
def termination_as_exit() -> Iterator[None]:
    """Inside another program, which `watch` must not end, `kill` unwinds and so removes drafts."""
    if _watching.is_set() or threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


def _exit_on(signals: list[signal.Signals]) -> None:
    number = signal.sigwait(signals)
    _outcome.acquire()
    with contextlib.suppress(OSError):
        # A full pipe, as under a pager, must not hold up the exit.
        if number == signal.SIGINT and select.select([], [_STANDARD_ERROR], [], 0)[1]:
            erase_bar = b"\r\x1b[K" if os.isatty(_STANDARD_ERROR) else b""
            os.write(_STANDARD_ERROR, erase_bar + b"pacbayes: interrupted\n")
    writing.remove_drafts()
    os._exit(128 + number)
