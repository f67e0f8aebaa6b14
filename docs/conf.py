"""The manual's site. `.ci/site` builds it; the examples run in the tests, and not here."""

import re
import textwrap
from argparse import SUPPRESS
from pathlib import Path

from docutils import nodes

import pacbayes
from pacbayes._cli.parser import _parsers

project = html_title = "pacbayes"
release = pacbayes.__version__
extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
]
myst_heading_anchors = 3
myst_enable_extensions = ["deflist"]
smartquotes_action = "D"  # dashes alone: curly quotes would change a value such as "auto"
highlight_language = "text"

default_role = "py:obj"
add_module_names = False
autodoc_typehints = "none"
autodoc_default_options = {
    "inherited-members": "BaseEstimator, BaseException, ClassifierMixin, RegressorMixin, "
    "_HTMLDocumentationLinkMixin, _MetadataRequester, tuple",
}
napoleon_use_param = napoleon_use_rtype = False
napoleon_custom_sections = [("Attributes", "params_style")]
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_static_path = ["_static"]
html_css_files = ["manual.css"]
html_copy_source = html_show_copyright = html_use_index = html_domain_indices = False
html_show_search_summary = False  # it fetches pages, which fails when the site is read from disk


def add_navigation(app, name, source):
    """A contents page lists its pages once, as plain links, and the sidebar follows them."""
    if Path(name).name != "index":
        return
    for section in source[0].split("\n## "):
        pages = re.findall(r"^[-|] \[(.+?)\]\((\S+)\.md\)", section, re.MULTILINE)
        caption = f":caption: {section.splitlines()[0]}\n" if name == "index" else ""
        if pages:
            entries = "".join(f"{title} <{page}>\n" for title, page in pages)
            source[0] += f"\n```{{toctree}}\n:hidden:\n{caption}{entries}```\n"


def add_commands(app, name, source):
    """Each command's help, from its parser."""
    if name != "reference/commands":
        return

    def text(words):
        plain = re.sub(r"([*_<`\[\\])", r"\\\1", " ".join((words or "").split()))
        return re.sub(r"--[a-z-]+", r"`\g<0>`", plain)

    seen = {}
    for parser in _parsers()[1:]:
        command, formatter = parser.prog.split()[-1], parser._get_formatter()
        examples = textwrap.dedent(parser.epilog.partition("\n")[2])
        parts = [f"## {command}", text(parser.description)]
        parts.append(f"```sh\n{examples}\n```")
        for group in parser._action_groups:
            shown = [a for a in group._group_actions if a.dest != "help" and a.help != SUPPRESS]
            flags = "\n\n".join(
                f"`{formatter._format_action_invocation(a)}`\n: {text(formatter._expand_help(a))}"
                for a in shown
            )
            title = f"**{group.title.removeprefix('positional ').capitalize()}.**"
            if len(shown) > 3 and (first := seen.setdefault(flags, command)) != command:
                parts.append(f"{title} As for [{first}](#{first}).")
            elif shown:
                parts += [f"{title} {text(group.description)}", flags]
        source[0] += "\n" + "\n\n".join(parts) + "\n"


def add_members(app, name, source):
    """An entry shows all its members unless it picks some, which a default would override."""
    entry = r"^\.\. auto(?:class|module):: \S+\n(?! +:members:)"
    source[0] = re.sub(entry, r"\g<0>   :members:\n", source[0], flags=re.MULTILINE)


def link_names(app, name, source):
    """A public class, or `pb.function`, links to its entry. A page of entries lists them first."""
    entries = re.findall(r"^\.\. auto(?:class|function|exception):: (\S+)", source[0], re.M)
    if entries:
        links = ", ".join(f"{{py:obj}}`~{entry}`" for entry in entries)
        source[0] = source[0].replace(
            "```{eval-rst}", f"On this page: {links}.\n\n```{{eval-rst}}", 1
        )

    def link(found):
        text, public = found[0], found["name"]
        is_clear = public in pacbayes.__all__ and (
            found["pb"] or public[0].isupper() or name == "reference/index"
        )
        return f"{{py:obj}}`{text[1:-1]} <pacbayes.{public}>`" if is_clear else text

    code = r"(?s:```.*?```)|\[[^]\n]*\]\(|`(?P<pb>pb\.)?(?P<name>\w+)`|`[^`]*`"
    source[0] = re.sub(code, link, source[0])


def mark_sentences(app, tree):
    """On a narrow screen, printed sentences wrap, and a table's sentences keep some width."""
    for cell in tree.findall(nodes.entry):
        if len(cell.astext()) > 50:
            cell["classes"].append("sentences")
    for block in tree.findall(nodes.literal_block):
        if block.get("language") == "text" and not re.search(r"\S {2,}\S", block.astext()):
            block["classes"].append("sentences")
            block.rawsource = re.sub(r"(.{70}[^.\n])\n(?! )", r"\1 ", block.astext())
            block[:] = [nodes.Text(block.rawsource)]


def skip_routing(app, what, name, member, skip, options):
    """scikit-learn adds a `set_fit_request` and its like to every estimator."""
    return True if name.endswith("_request") else None


def hide_constructor(app, what, name, value, options, signature, returns):
    """Nobody makes a result by hand."""
    is_result = "._" in name or name in ("pacbayes.Certificate", "pacbayes.Selection")
    return ("", None) if what == "class" and is_result else None


def find_public_name(app, env, node, text):
    """A docstring in a private module may name anything at the top of the package."""
    if node.get("refdomain") != "py" or node["reftarget"] == "bounds":  # also an argument's name
        return None
    python, target = env.get_domain("py"), f"pacbayes.{node['reftarget']}"
    return python.resolve_xref(env, node["refdoc"], app.builder, "obj", target, node, text)


def setup(app):
    for step in (add_navigation, add_members, link_names, add_commands):
        app.connect("source-read", step)
    app.connect("doctree-read", mark_sentences)
    app.connect("missing-reference", find_public_name)
    app.connect("autodoc-process-signature", hide_constructor)
    app.connect("autodoc-skip-member", skip_routing)
