"""`pacbayes paper`."""

from argparse import Namespace

from pacbayes._base.writing import together
from pacbayes._cli import console, files
from pacbayes._paper import reproduce


def run(arguments: Namespace) -> None:
    with together():
        with console.Progress("drawing the figures"):
            found = reproduce(
                arguments.output,
                printed_settings=arguments.printed_settings,
                max_rows=arguments.max_rows,
                file_format=arguments.format,
            )
        text = console.as_json(found.to_dict()) if arguments.json else str(found)
        files.print_last(text, arguments.output)
