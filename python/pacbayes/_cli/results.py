"""The end of every command that has a result: print it, save it, write its page."""

from argparse import Namespace
from collections.abc import Mapping, Sequence
from types import MappingProxyType

from pacbayes._base.description import Description, Section
from pacbayes._base.writing import together
from pacbayes._cli import console, files
from pacbayes._cli.spelling import with_flags
from pacbayes._fit.estimates import Estimates
from pacbayes._fit.sections import Context
from pacbayes._saving import save
from pacbayes._saving.table_model import TableModel


def deliver(
    model: TableModel,
    arguments: Namespace,
    notes: Sequence[str] = (),
    asked: Mapping[str, Estimates] = MappingProxyType({}),
) -> None:
    """`notes` say what happened on the way: what the reader guessed, a certificate dropped.

    `asked` are further results, by their keys in the JSON.
    """
    notes = [with_flags(note) for note in notes]
    context = Context(arguments.level, brief=False, for_command=True)
    found = _with_estimates(model._description(context), asked)
    values = found.values() | {key: each.to_dict() for key, each in asked.items()}
    values["notes"] = [*notes, *values.get("notes", ())]
    page = None
    if arguments.report:
        page = _with_estimates(model._description(context._replace(for_page=True)), asked)
        page = with_notes(page, notes)
    publish(found._replace(values=lambda: values), model, arguments, page)
    console.note(notes)


def _with_estimates(found: Description, asked: Mapping[str, Estimates]) -> Description:
    sections = (each._section(brief=False) for each in asked.values())
    return found._replace(sections=[*found.sections, *sections])


def with_notes(page: Description, notes: Sequence[str]) -> Description:
    """A page has no standard error, so it holds the notes itself."""
    remarks = [*page.data.notes, *(f"Note: {note}." for note in notes)]
    return page._replace(data=page.data._replace(notes=remarks))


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
    if any(section.is_warning for section in (*found.opening, *found.sections)):
        where = '"warnings"' if arguments.json else '"Warning", near the top,'
        console.say(f"warning: the model does not fit these rows well. See {where} for what to do")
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
