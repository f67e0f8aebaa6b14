"""The end of every command that has a model: print it, save it, write its page."""

from argparse import Namespace
from collections.abc import Sequence

from pacbayes._cli import console
from pacbayes._models import save
from pacbayes._models.table_model import TableModel
from pacbayes._report import topics
from pacbayes._report.section import Section, as_text
from pacbayes._report.values import Values, model_values
from pacbayes._tables import as_flags


def deliver(model: TableModel, arguments: Namespace, notes: Sequence[str] = ()) -> None:
    """`notes` say what happened on the way: what the reader guessed, a certificate dropped."""
    notes = [as_flags(note) for note in notes]
    values = model_values(model, arguments.level)
    sections = topics.main_sections(model, values)
    values["notes"] = [*notes, *values.get("notes", ())]
    page = []
    if arguments.report:
        data = sections[0]._replace(title="Data", notes=[f"Note: {note}." for note in notes])
        # A terminal is read from the end and a page from the top; each gets the certificate first.
        found = sections[:0:-1] if model._certificate else sections[1:]
        page = [data, *found, *topics.further_sections(model, values)]
    publish(model, arguments, values, sections, (topics.title(values), page))
    console.note(notes)


def publish(
    model: TableModel,
    arguments: Namespace,
    values: Values,
    sections: Sequence[Section],
    page: tuple[str, Sequence[Section]],
) -> None:
    """The model is saved after the page, so that an update that fails can be run again."""
    text = console.as_json(values) if arguments.json else as_text(sections)
    if arguments.report:
        from pacbayes._report.page import write_page

        write_page(arguments.report, *page)
        console.say(f"wrote the report to {arguments.report}")
    if arguments.output:
        save(model, arguments.output)
        console.say(f"saved the model to {arguments.output}")
    print(text, flush=True)
