"""Opens local pages in Chromium, through its own flags. It resolves no host, so it fetches nothing.

Each page lies in a frame of the exact width, since a window cannot be as narrow as a phone.
"""

import html
import json
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
DESKTOP, PHONE = 1280, 375
needs_chromium = pytest.mark.skipif(CHROMIUM is None, reason="there is no chromium")

_FLAGS = (
    *("--headless", "--no-sandbox", "--disable-gpu", "--hide-scrollbars", "--no-first-run"),
    *("--allow-file-access-from-files", "--enable-logging=stderr", "--no-proxy-server"),
    *("--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"),
)
_MEASURE = """<pre id="found"></pre><script>
onload = () => found.textContent = JSON.stringify([...document.querySelectorAll("iframe")].map(
  ({contentDocument: page}) => page && {
    // The site's theme scrolls an article that is too wide, and not the page.
    excess: Math.max(...[...page.querySelectorAll("html, .content")].map(
      box => box.scrollWidth - box.clientWidth)),
    height: page.documentElement.scrollHeight,
    broken: [...page.images].filter(image => image.complete && !image.naturalWidth).length,
  }))</script>"""


def faults(pages, widths=(DESKTOP, PHONE)):
    """Console messages, broken images and sideways overflow of these files, in one launch."""
    views = [(page, width) for page in pages for width in widths]
    measures, found = _measured(views)
    for (page, width), measure in zip(views, measures, strict=True):
        if measure is None:
            found.append(f"{page} did not load")
            continue
        found += [f"{page} overflows by {measure['excess']} at {width}"] * (measure["excess"] > 0)
        found += [f"{page} has a broken image"] * bool(measure["broken"])
    return list(dict.fromkeys(found))


def screenshot(page, width, picture):
    """Write a PNG of the whole page."""
    height = _measured([(page, width)])[0][0]["height"]
    size = f"--window-size={max(width, 500)},{height}"
    _open(_frame(page, width, height), size, f"--screenshot={picture}")


def _frame(page, width, height=800):
    style = f"border:0;display:block;width:{width}px;height:{height}px"
    return f'<iframe style="{style}" src="{html.escape(Path(page).resolve().as_uri())}"></iframe>'


def _measured(views):
    done = _open("".join(_frame(*view) for view in views) + _MEASURE, "--dump-dom")
    measures = json.loads(re.search(r'<pre id="found">(.*?)</pre>', done.stdout)[1])
    return measures, re.findall(r":CONSOLE[^\]]*\] (.*)", done.stderr)


def _open(body, *flags):
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        outer = Path(folder) / "outer.html"
        outer.write_text(f'<!doctype html><body style="margin:0">{body}', "utf-8")
        command = [CHROMIUM, *_FLAGS, f"--user-data-dir={folder}/profile", *flags, outer.as_uri()]
        return subprocess.run(command, capture_output=True, text=True, check=True, timeout=300)
