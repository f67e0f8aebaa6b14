"""The `pacbayes` command."""

import os
from collections.abc import Sequence

from pacbayes._cli import stopping


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command line and return its exit code.

    Without `argv`, the command is the process's own, and takes charge of its signals.
    """
    if argv is None:
        stopping.watch()
        # From NumPy's import on, each idle thread of OpenBLAS would spin for about 0.1 s.
        os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    # Imported only now, so that Ctrl-C is quiet during the imports too.
    from pacbayes._cli.dispatch import run

    return run(argv)
