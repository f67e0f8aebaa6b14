"""The manual's site. `.ci/site` builds it; the examples run in the tests, and not here."""

import os
import re
from pathlib import Path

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
smartquotes = False  # which would turn a flag's two hyphens into a dash
highlight_language = "text"

default_role = "py:obj"
add_module_names = False
autodoc_typehints = "none"
autodoc_member_order = "bysource"
autodoc_default_options = {
    "members": True,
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
    if name == "reference/commands":
        os.environ["COLUMNS"] = "88"
        for parser in _parsers()[1:]:
            source[0] += f"\n## {parser.prog.split()[-1]}\n\n```text\n{parser.format_help()}```\n"


def skip_routing(app, what, name, member, skip, options):
    """scikit-learn adds a `set_fit_request` and its like to every estimator."""
    return True if name.endswith("_request") else None


def setup(app):
    app.connect("source-read", add_navigation)
    app.connect("source-read", add_commands)
    app.connect("autodoc-skip-member", skip_routing)
