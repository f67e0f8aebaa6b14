"""Refusing work that would hang: polars' threads do not survive a fork, yet it waits for them."""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path

_has_threads = False
_lost_threads = False


def before_using_polars() -> None:
    """Raise in a forked child whose parent had started polars' threads."""
    global _has_threads
    if _lost_threads:
        raise RuntimeError(
            "this process was forked after its parent had used polars, which reads tables and "
            "would now hang. Start processes with spawn: multiprocessing.get_context('spawn')"
        )
    _has_threads = True


def _look_for_threads() -> None:
    """Notice the program's own use of polars, where the system lists threads by name."""
    global _has_threads
    if "polars" in sys.modules and not _has_threads:
        for name in Path("/proc/self/task").glob("*/comm"):
            with suppress(OSError):  # the thread has ended
                _has_threads |= bool(re.match(rb"polars-\d|async-executor", name.read_bytes()))


def _lose_threads() -> None:
    global _lost_threads
    _lost_threads = _has_threads


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_look_for_threads, after_in_child=_lose_threads)
