"""The reports in a real browser, at the widths of a desktop and a phone."""

import numpy as np

from support.browser import faults, needs_chromium
from support.commands import houses, run, written

pytestmark = needs_chromium
LONG = "a_name_without_a_space_that_is_far_wider_than_any_phone_can_show_in_one_line"


def test_reports_have_no_errors_and_no_overflow(tmp_path):
    frame = houses(200).rename(columns={"region": LONG})
    frame["price"] = np.exp(frame.price / 80)  # which brings warnings, with long lines of code
    frame["band"] = np.digitize(frame.price, [25, 70])
    data, model = written(frame, tmp_path / "a.csv"), tmp_path / "a.model"
    lines = [
        ("fit", data, "-t", "price"),
        ("fit", data, "--formula", f"price ~ s(size) + (1 | {LONG})"),
        ("fit", data, "--formula", "band ~ s(size)", "--categorical", "band"),
        ("certify", data, "-t", "price", "--tolerance", 30, "--seed", 0, "-o", model),
        ("evaluate", model, data, "--by", LONG),
    ]
    pages = [tmp_path / f"{k}.html" for k in range(len(lines))]
    for line, page in zip(lines, pages, strict=True):
        run(*line, "--report", page)

    # The same launch shows that each kind of fault is noticed.
    bad = tmp_path / "bad.html"
    policy = """<meta http-equiv="Content-Security-Policy" content="img-src data:">"""
    body = '<div style="width:400px">wide</div><img src="a.png"><script>undefined_name</script>'
    bad.write_text(f"<!doctype html>{policy}{body}")
    found = faults([*pages, bad, tmp_path / "absent.html"])
    expected = [
        "Content Security",
        "undefined_name",
        "broken image",
        "by 33 at 375",
        "did not load",
    ]
    assert [sum(words in fault for fault in found) for words in expected] == [1] * 5
    assert len(found) == 5, found
