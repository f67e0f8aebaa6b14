"""`pacbayes show`."""

from argparse import Namespace

from pacbayes._cli import files, results


def run(arguments: Namespace) -> None:
    files.check_outputs(arguments)
    results.deliver(files.open_model(arguments.model), arguments)
