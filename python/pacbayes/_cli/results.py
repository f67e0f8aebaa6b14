"""The end of every command that has a model: print it, save it, write its page."""

from argparse import Namespace
from collections.abc import Sequence

from pacbayes._base.writing import together
from pacbayes._cli import console, files
from pacbayes._files import as_flags
from pacbayes._report import topics
from pacbayes._report.section import Section, as_text
from pacbayes._report.values import Values, model_values
from pacbayes._saving import save
from pacbayes._saving.table_model import TableModel


def deliver(model: TableModel, arguments: Namespace, notes: Sequence[str] = ()) -> None:
    """`notes` say what happened on the way: what the reader guessed, a certificate dropped."""
    notes = [as_flags(note) for note in notes]
    values = model_values(model, arguments.level)
    sections = topics.main_sections(model, values)
    values["notes"] = [*notes, *values.get("notes", ())]
    data, *found = sections
    first = [topics.certificate(model._certificate)] if model._certificate else []
    page = []
    if arguments.report:
        data = data._replace(title="Data", notes=[f"Note: {note}." for note in notes])
        page = [*first, data, *found, *topics.further_sections(model, values)]
    # On a terminal the certificate's sentence is its heading, and so the first line.
    sections = [*(each._replace(title=each.lead, lead="") for each in first), *sections]
    publish(model, arguments, values, sections, (topics.title(values), page))
    console.note(notes)


def publish(
    model: TableModel,
    arguments: Namespace,
    values: Values,
    sections: Sequence[Section],
    page: tuple[str, Sequence[Section]],
) -> None:
    text = console.as_json(values) if arguments.json else as_text(sections)
    with together():
        if arguments.report:
            from pacbayes._report.page import write_page

            write_page(arguments.report, *page)
        if arguments.output:
            save(model, arguments.output)
        files.print_last(text, arguments.report, arguments.output)
    if arguments.report:
        console.say(f"wrote the report to {arguments.report}")
    if arguments.output:
        console.say(f"saved the model to {arguments.output}")
