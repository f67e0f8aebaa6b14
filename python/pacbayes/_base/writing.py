"""Writing files so that a failure leaves the old ones as they were."""

import contextlib
import os
import re
import stat
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from typing import IO, NamedTuple

_DESCRIPTOR = re.compile(r"(?:/dev|/proc/(?P<process>\d+)(?:/task/\d+)?)/fd/(?P<number>\d+)")
_MOST_LINKS = 40  # as in Linux


class _Draft(NamedTuple):
    path: str
    target: str
    name: str  # the target as the user spelled it


_unfinished: set[str] = set()
_held_back: ContextVar[list[_Draft] | None] = ContextVar("held_back", default=None)


@contextlib.contextmanager
def atomic_writer(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """A file that takes the place of `path` only once it is whole and on disk.

    A pipe, a device or an open descriptor such as /dev/stdout is written to, never replaced.
    """
    name = os.fspath(path)
    if _descriptor_link(name) or (os.path.exists(name) and not os.path.isfile(name)):
        number = own_descriptor(name)
        # The descriptor itself knows where the shell's `>` or `>>` has got to.
        with (
            _errors_naming(name),
            open(name, "ab") if number is None else open(os.dup(number), "wb") as stream,
        ):
            yield stream
        return
    target = os.path.realpath(name)
    draft = _Draft(_name_beside(target), target, name)
    with together() as drafts, _errors_naming(name, draft.path):
        _unfinished.add(draft.path)
        drafts.append(draft)
        with open(draft.path, "xb") as stream:
            with contextlib.suppress(FileNotFoundError):
                os.chmod(draft.path, stat.S_IMODE(os.stat(target).st_mode))
            yield stream
            stream.flush()
            os.fsync(stream.fileno())


@contextlib.contextmanager
def together() -> Iterator[list[_Draft]]:
    """The files written in this block take their places at its end, or on an error none does."""
    if (drafts := _held_back.get()) is not None:
        yield drafts
        return
    drafts = []
    token = _held_back.set(drafts)
    try:
        yield drafts
        _put_in_place(drafts)
    finally:
        _held_back.reset(token)
        for draft in drafts:
            _remove(draft.path)


def remove_drafts() -> None:
    """For a process that is about to exit without unwinding."""
    for path in list(_unfinished):
        _remove(path)


def own_descriptor(path: str) -> int | None:
    """The descriptor of this process that a path such as /dev/stdout or /dev/fd/3 stands for."""
    link = _descriptor_link(path)
    return int(link["number"]) if link and link["process"] in (None, str(os.getpid())) else None


def _descriptor_link(path: str) -> re.Match[str] | None:
    """Follow links one at a time: `realpath` would go past the descriptor to its file."""
    for _ in range(_MOST_LINKS):
        folder = os.path.realpath(os.path.dirname(path))
        link = _DESCRIPTOR.fullmatch(os.path.join(folder, os.path.basename(path)))
        if link or not os.path.islink(path):
            return link
        path = os.path.join(folder, os.readlink(path))
    return None


def _put_in_place(drafts: Sequence[_Draft]) -> None:
    """The last file's one rename decides. Until then, the others' old versions wait aside."""
    set_aside = []
    with contextlib.ExitStack() as undo:
        for draft in drafts:
            with _errors_naming(draft.name, draft.path):
                is_last = draft is drafts[-1]
                if not is_last and os.path.exists(draft.target):
                    set_aside.append(_name_beside(draft.target))
                    os.replace(draft.target, set_aside[-1])
                    undo.callback(os.replace, set_aside[-1], draft.target)
                elif not is_last:
                    undo.callback(_remove, draft.target)
                os.replace(draft.path, draft.target)
        undo.pop_all()
    for path in set_aside:
        _remove(path)


def _name_beside(target: str) -> str:
    folder, name = os.path.split(target)
    return os.path.join(folder, f".{name[:48]}.{os.urandom(6).hex()}.part")


def _remove(path: str) -> None:
    with contextlib.suppress(OSError):
        os.unlink(path)
    _unfinished.discard(path)


@contextlib.contextmanager
def _errors_naming(name: str, draft: str | None = None) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno and error.filename in (None, draft):
            raise OSError(error.errno, error.strerror, name) from None
        raise
