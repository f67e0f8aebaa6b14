"""Standard output, which carries results, and standard error, which carries all else."""

import contextlib
import json
import os
import sys
import threading
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Self, TextIO

from pacbayes._base.display import printable

if TYPE_CHECKING:
    import rich.progress

_SECONDS_BEFORE_PROGRESS = 0.5


class UsageError(ValueError):
    """Options that cannot work, whatever the files hold."""

    @classmethod
    @contextlib.contextmanager
    def for_bad_options(cls) -> Iterator[None]:
        """For the library's own checks of options, before any file is read."""
        try:
            yield
        except ValueError as error:
            raise cls(str(error)) from error


def say(message: str, *more_lines: str) -> None:
    """A message that cannot be delivered does not make the command fail."""
    try:
        print("pacbayes:", "\n".join(map(printable, [message, *more_lines])), file=sys.stderr)
    except OSError:
        discard(sys.stderr)


def discard(stream: TextIO) -> None:
    """After a failed write, which the interpreter would try again as it exits, and complain."""
    with contextlib.suppress(OSError), open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())


def note(messages: Iterable[str]) -> None:
    for message in messages:
        say(f"note: {message}")


def as_json(values: Mapping[str, Any]) -> str:
    return json.dumps(values, indent=2, allow_nan=False)


class Progress:
    """A bar on standard error, if that is a terminal and the work lasts. It leaves no trace."""

    def __init__(self, activity: str, *, visible: bool = True) -> None:
        self._activity = activity
        self._done = 0
        self._total: int | None = None
        self._pass = 1
        self._stopped = threading.Event()
        self._painter = threading.Thread(target=self._paint, daemon=True)
        self._visible = visible and sys.stderr.isatty()

    def __enter__(self) -> Self:
        if self._visible:
            self._painter.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        if self._visible:
            self._painter.join()

    def __call__(self, done: int, total: int | None) -> None:
        """Record the bytes read so far in this pass over the files."""
        self._pass += done < self._done
        self._done, self._total = done, total

    def begin(self, activity: str) -> None:
        """Move on to work of unknown length."""
        self._activity, self._done, self._total, self._pass = activity, 0, None, 1

    def _paint(self) -> None:
        if self._stopped.wait(_SECONDS_BEFORE_PROGRESS):
            return
        with _bar() as bar:
            bar.console.show_cursor()  # Ctrl-C leaves no time to bring it back.
            shown = None
            while True:
                label = self._activity + (f", pass {self._pass}" if self._pass > 1 else "")
                # Rich cannot take a task back to an unknown length, nor restart a finished one.
                if label != shown:
                    for task in bar.task_ids:
                        bar.remove_task(task)
                    task, shown = bar.add_task(label, total=None, size=""), label
                size = f"{self._done / 1e6:,.0f} MB" if self._done else ""
                bar.update(task, completed=self._done, total=self._total, size=size, refresh=True)
                if self._stopped.wait(0.1):
                    return


def _bar() -> "rich.progress.Progress":
    from rich import progress
    from rich.console import Console

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TextColumn("{task.fields[size]}"),
        progress.TimeElapsedColumn(),
        console=Console(stderr=True, markup=False, highlight=False, emoji=False),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
    )
