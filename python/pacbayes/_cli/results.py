"""The end of every command that has a result: print it, save it, write its page."""

from argparse import Namespace
from collections.abc import Sequence

from pacbayes._base.description import Description, Section
from pacbayes._base.writing import together
from pacbayes._cli import console, files
from pacbayes._cli.spelling import with_flags
from pacbayes._fit.sections import Context
from pacbayes._saving import save
from pacbayes._saving.table_model import TableModel


def deliver(model: TableModel, arguments: Namespace, notes: Sequence[str] = ()) -> None:
    """`notes` say what happened on the way: what the reader guessed, a certificate dropped."""
    notes = [with_flags(note) for note in notes]
    context = Context(arguments.level, brief=False)
    found = model._description(context)
    values = found.values()
    values["notes"] = [*notes, *values.get("notes", ())]
    page = None
    if arguments.report:
        page = model._description(context._replace(for_page=True))
        page = page._replace(data=page.data._replace(notes=[f"Note: {note}." for note in notes]))
    publish(found._replace(values=lambda: values), model, arguments, page)
    console.note(notes)


def publish(
    found: Description, result: object, arguments: Namespace, page: Description | None = None
) -> None:
    """Print `found`, and save `result`. The report shows `page`, or else what is printed."""
    text = console.as_json(found.values()) if arguments.json else _for_commands(found).as_text()
    with together():
        if arguments.report:
            from pacbayes._report.page import write_page

            write_page(arguments.report, _for_commands(page or found))
        if arguments.output:
            save(result, arguments.output)
        files.print_last(text, arguments.report, arguments.output)
    if arguments.report:
        console.say(f"wrote the report to {arguments.report}")
    if arguments.output:
        kind = "model" if isinstance(result, TableModel) else "result"
        console.say(f"saved the {kind} to {arguments.output}")


def _for_commands(found: Description) -> Description:
    def respelled(section: Section) -> Section:
        return section._replace(advice=[*map(with_flags, section.advice)])

    verdict = found.verdict and respelled(found.verdict)
    return found._replace(sections=[*map(respelled, found.sections)], verdict=verdict)
