"""`pacbayes evaluate`."""

from argparse import Namespace

from pacbayes._cli import console, files, flags, results
from pacbayes._cli.spelling import with_flags
from pacbayes._evaluation.evaluate import evaluate


def run(arguments: Namespace) -> None:
    files.check_outputs(arguments)
    model = files.open_saved(arguments.model)
    files.as_model(model, arguments.model)  # which refuses what cannot read a file
    with console.Progress("evaluating") as progress:
        result = evaluate(
            model,
            arguments.files,
            arguments.target,
            by=arguments.by,
            groups=arguments.groups,
            sample_weight=arguments.weights,
            level=arguments.level,
            leave_one_out=arguments.leave_one_out,
            progress=progress,
            **flags.format_options(arguments),
        )
    found, notes = result._description(for_command=True), [*map(with_flags, result.notes)]
    values = found.values() | {"notes": notes}
    page = results.with_notes(found, notes)
    results.publish(found._replace(values=lambda: values), result, arguments, page)
    console.note(notes)
