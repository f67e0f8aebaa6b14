"""Lets several threads update one object, without a lock in its pickles, copies or parameters."""

from __future__ import annotations

import os
import threading
import weakref

# A lock lives only while some thread holds it or waits for it.
_locks: weakref.WeakValueDictionary[int, threading.RLock] = weakref.WeakValueDictionary()
_guard = threading.Lock()


def lock_of(owner: object) -> threading.RLock:
    with _guard:
        return _locks.setdefault(id(owner), threading.RLock())


def _forget_locks() -> None:
    """The threads that held them do not exist in a forked child."""
    global _guard
    _guard = threading.Lock()
    _locks.clear()


os.register_at_fork(after_in_child=_forget_locks)
