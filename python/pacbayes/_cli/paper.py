"""`pacbayes paper`."""

from argparse import Namespace

from pacbayes._cli import console
from pacbayes._paper import reproduce


def run(arguments: Namespace) -> None:
    with console.Progress("drawing the figures"):
        found = reproduce(
            arguments.output,
            printed_settings=arguments.printed_settings,
            max_rows=arguments.max_rows,
            file_format=arguments.format,
        )
    print(console.as_json(found.to_dict()) if arguments.json else found)
