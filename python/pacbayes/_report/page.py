"""A description as one HTML page that runs no script and fetches nothing."""

import base64
import io
import re
import warnings
from pkgutil import resolve_name

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas

from pacbayes import __version__
from pacbayes._base.archive import PathLike
from pacbayes._base.description import Description, Figure, Section
from pacbayes._base.display import escape, html_table
from pacbayes._base.writing import atomic_writer
from pacbayes.plot._style import style

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
body { margin: 0; background: #f4f5f7; color: #1c2330; font: 16px/1.5 system-ui, sans-serif; }
main { max-width: 56rem; margin: 0 auto; padding: 1.5rem 1rem; overflow-wrap: break-word; }
h1 { font-size: 1.7rem; line-height: 1.25; margin-bottom: .25rem; }
h1 + p { color: #4d5668; margin: 0; }
h2 { font-size: 1.2rem; margin: 0 0 .75rem; }
section { background: #fff; border: 1px solid #dde1e8; border-radius: 8px; margin: 1rem 0;
  padding: 1.25rem; }
.lead { border-left: 4px solid #0072b2; background: #eef6fb; padding: .6rem .9rem; }
.pacbayes p, figcaption, footer { color: #4d5668; font-size: .9rem; margin: .5rem 0 0; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; font-size: .95rem;
  display: block; overflow-x: auto; }
td[style$="right"], .flag { white-space: nowrap; }
th, td { padding: .25rem .7rem; border-bottom: 1px solid #e8ebf0; vertical-align: top; }
th { border-bottom: 2px solid #c5cbd6; vertical-align: bottom; }
figure { margin: 1.25rem 0 0; break-inside: avoid; overflow-x: auto; }
.panels { display: flex; flex-wrap: wrap; gap: 0 1rem; }
.warning { border-color: #e0a030; background: #fffaf0; }
.warning p { color: inherit; font-size: 1rem; }
pre { background: #1c2330; color: #fff; border-radius: 4px; padding: .6rem .9rem;
  margin-bottom: 0; }
img { max-width: 100%; }
@media (max-width: 36rem) {
  main { padding: .5rem .75rem; }
  section { margin: .75rem -.75rem; padding: 1rem .75rem; border-width: 1px 0; border-radius: 0; }
  table { font-size: .8rem; }
  /* A shadow at the edge shows that a table goes on. Its cover scrolls into view at the end. */
  table { background: linear-gradient(to left, #fff 50%, #fff0) right / 2rem 100% no-repeat local,
    linear-gradient(to left, #0003, #0000) right / .75rem 100% no-repeat; }
  th, td { padding: .25rem .35rem; }
}
@media print { body { background: none; } section { border: none; padding: 0; } }
"""
_WIDTH, _PANEL_WIDTH = 6.0, 3.8  # inches. On a phone, a wider figure's text is too small
_FLAG = re.compile(r"(?<= )--[a-z-]{2,20}")  # which a line must not break at its hyphens
# Text stays text, so that the browser's fonts cover every script; the salt fixes the SVG's ids.
_DRAWING = {"svg.fonttype": "none", "svg.hashsalt": "pacbayes", "text.usetex": False}


def write_page(path: PathLike, found: Description) -> None:
    title = found.title or "Report"
    # The count of rows stands under the title, unless a verdict is to be the first sentence.
    subtitle = "" if found.verdict else found.data.lead
    data = found.data._replace(lead="") if subtitle else found.data
    has_data = data.lead or data.rows or data.notes
    sections = [found.verdict, *found.opening, data if has_data else None]
    lines = [
        "<!doctype html>",
        '<html lang="en">',
        '<head><meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{escape(title)}</title><style>{_STYLE}</style></head>",
        f"<body><main><h1>{escape(title)}</h1>",
        f"<p>{escape(subtitle)}</p>" * bool(subtitle),
        *map(_section, [*filter(None, sections), *found.sections]),
        f"<footer>Made with pacbayes {__version__}</footer></main></body></html>\n",
    ]
    with atomic_writer(path) as stream:
        stream.write("\n".join(lines).encode())


def _section(section: Section) -> str:
    lead = f'<p class="lead">{escape(section.lead)}</p>' if section.lead else ""
    table = html_table("", section.header, section.rows, section.sentences, code=section.code)
    table = _FLAG.sub(r'<span class="flag">\g<0></span>', table)
    figure = figure_html(section.figure) if section.figure else ""
    if section.panels:
        panels = (figure_html(panel, _PANEL_WIDTH) for panel in section.panels)
        figure += f'<div class="panels">{"".join(panels)}</div>'
    start = '<section class="warning">' if section.is_warning else "<section>"
    return f"{start}<h2>{escape(section.title)}</h2>{lead}{table}{figure}</section>"


def draw(figure: Figure, ax: Axes) -> None:
    resolve_name(f"pacbayes.plot.{figure.plot}")(**figure.arguments, ax=ax)


def figure_html(figure: Figure, width: float = _WIDTH) -> str:
    drawing = io.BytesIO()
    with matplotlib.rc_context(_DRAWING), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        canvas = Canvas(figsize=(width, 1.3 + 0.26 * figure.bars), layout="constrained")
        draw(figure, style(canvas.add_subplot()))
        canvas.savefig(drawing, format="svg", dpi=150, metadata={"Date": None})
    # As an image, the drawing is inert and cannot clash with the ids of another.
    source = f"data:image/svg+xml;base64,{base64.b64encode(drawing.getvalue()).decode()}"
    inches = canvas.get_figwidth()
    # A wide drawing scrolls on a phone, where it would shrink too far.
    least = f' style="min-width:{4.2 * inches:.1f}rem"' if inches > _WIDTH else ""
    image = f'<img{least} src="{source}" alt="{escape(figure.alternative or figure.caption)}">'
    caption = f"<figcaption>{escape(figure.caption)}</figcaption>" * bool(figure.caption)
    # Among panels, it takes a new line sooner than shrink to under 70%.
    return f'<figure style="flex:1 {4.2 * inches:.1f}rem">{image}{caption}</figure>'
