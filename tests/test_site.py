"""The built site. `.ci/site` builds it, and then runs these with its folder in PACBAYES_SITE."""

import os
import re
from pathlib import Path

import pytest

import pacbayes as pb
from pacbayes._cli.parser import every_flag
from support.browser import PHONE, faults, needs_chromium

SITE = Path(os.environ.get("PACBAYES_SITE", ""))
pytestmark = pytest.mark.skipif("PACBAYES_SITE" not in os.environ, reason="run .ci/site")


def text_of(pattern):
    return "".join(path.read_text("utf-8") for path in SITE.glob(pattern))


def test_it_loads_nothing_from_another_host():
    loaded = re.findall(
        r'<(?:script|link|img|iframe)\b[^>]*(?:src|href)="([^"]*)', text_of("**/*.html")
    )
    assert any("manual.css" in address for address in loaded)
    loaded += re.findall(r"""(?:url\(|@import)\s*["']?([^"')]{1,8})""", text_of("**/*.css"))
    assert [address for address in loaded if re.match(r"(https?:)?//", address)] == []


def test_the_reference_shows_every_public_name_and_flag():
    reference = text_of("reference/*.html")
    public = [
        f"{each.__name__}.{name}" for each in (pb, pb.bounds, pb.plot) for name in each.__all__
    ]
    assert [name for name in public if not re.search(rf'id="(module-)?{name}"', reference)] == []
    assert "BayesianRegressor.partial_fit" in reference
    assert "Table.reduce" not in reference
    assert {flag for flag in every_flag() if flag not in reference} <= {"--help", "--version"}


@needs_chromium
def test_every_page_opens_without_errors_or_overflow():
    pages = sorted(SITE.rglob("*.html"))
    assert len(pages) > 40
    assert faults(pages) == []


@needs_chromium
def test_the_theme_does_not_hide_overflow_from_that_check(tmp_path):
    base, wide = f'<head><base href="{SITE.resolve().as_uri()}/">', '<hr style="width:900px"><h1>'
    page = text_of("index.html").replace("<head>", base).replace("<h1>", wide)
    (tmp_path / "wide.html").write_text(page, "utf-8")
    (fault,) = faults([tmp_path / "wide.html"], [PHONE])
    assert "overflows" in fault
