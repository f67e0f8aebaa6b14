"""The HTML page, notebooks, and users' text in every kind of output."""

import base64
import csv
import io
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import pacbayes as pb
from support.commands import HOSTILE, run, run_json, written


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.texts, self.tags, self.attributes = {}, [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        if self.tags and data.strip():
            self.texts.setdefault(self.tags[-1], []).append(data)

    def drawings(self):
        """The texts of each plot."""
        sources = [value for name, value in self.attributes if name == "src"]
        assert all(source.startswith("data:image/svg+xml;base64,") for source in sources)
        roots = [ElementTree.fromstring(base64.b64decode(s.partition(",")[2])) for s in sources]
        return [[text.text for text in root.iterfind(".//{*}text")] for root in roots]


def hostile_frame():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(80, len(HOSTILE))), columns=HOSTILE)
    return frame.assign(**{"<b>$y$": frame.sum(axis=1) + rng.normal(size=80)})


@pytest.mark.parametrize(
    ("line", "plots"), [("fit", 7), ("select", 7), ("certify --target-range -20 20", 8)]
)
def test_a_page_is_whole_and_keeps_names_as_text(tmp_path, line, plots):
    data, report = written(hostile_frame(), tmp_path / "a.csv"), tmp_path / "a.html"
    printed = run(*line.split(), data, "-t", "-1", "--report", report).out
    assert all(f"  {name}  " in printed for name in HOSTILE)

    page = Page(report.read_text(encoding="utf-8"))
    headings = " ".join(page.texts["h2"])
    assert all(topic in headings for topic in ("Coefficients", "Evidence", "Certificate"))
    assert "probability" in page.texts["th"]
    assert page.texts["h1"][0].endswith("for <b>$y$")
    assert set(HOSTILE) <= set(page.texts["td"])
    assert not {"script", "b", "link", "iframe"} & set(page.tags)
    assert "href" not in dict(page.attributes)
    assert len(page.drawings()) == plots
    assert any(set(HOSTILE) <= set(texts) for texts in page.drawings())
    # Selection integrates the noise out, so its two terms do not add up to the evidence.
    assert any("integrates the noise out" in text for text in page.texts["p"]) == (line == "select")


def test_the_page_has_the_printed_numbers(tmp_path):
    found = run_json("demo", "--report", tmp_path / "a.html")
    page = Page((tmp_path / "a.html").read_text(encoding="utf-8"))
    numbers = [*found["fit"]["coefficients"].values(), found["fit"]["kl"]]
    numbers += [found["select"]["models"][0]["probability"]]
    assert {f"{number:.6g}" for number in numbers} <= set(page.texts["td"])
    assert found["certify"]["certificate"]["statement"] in page.texts["p"]


def test_written_csv_holds_no_formula(tmp_path):
    cells = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "-1.5e3", "a=b", 'say "hi", twice']
    frame = pd.DataFrame({"=1+1": cells * 6, "^a.*$": "b", "note": "c", "x": np.arange(42.0)})
    data = written(frame.assign(y=np.where(frame.x > 20, "=yes", "no")), tmp_path / "a.csv")
    run("fit", data, "-t", "y", "--columns", "x", "-o", tmp_path / "a.model")
    arguments = ("predict", tmp_path / "a.model", data, "--keep", "1,2,3")
    header, *rows = csv.reader(io.StringIO(run(*arguments).out))
    assert header[:6] == ["'=1+1", "^a.*$", "note (input)", "prediction", "probability", "note"]
    assert header[6:] == ["probability_=yes", "probability_no"]
    assert [row[0] for row in rows[:7]] == [f"'{cell}" for cell in cells[:4]] + cells[4:]
    assert rows[-1][3] == "'=yes"
    assert [row["=1+1"] for row in run_json(*arguments)["predictions"][:7]] == cells


def test_escape_sequences_never_reach_the_terminal(tmp_path):
    frame = hostile_frame().rename(columns={"[bold]": "\x1b[31mred"})
    frame.to_parquet(tmp_path / "a\x1b[2J.parquet")
    outcome = run("select", tmp_path / "a\x1b[2J.parquet", "-t", "-1", "-o", tmp_path / "\x1b[2J")
    assert "\x1b" not in outcome.out + outcome.err
    assert "\\x1b[31mred" in outcome.out


@pytest.mark.parametrize(
    ("name", "options", "shown"),
    [
        ("BayesianRegressor", {}, HOSTILE[0]),
        ("AveragingRegressor", {}, HOSTILE[0]),
        ("MAPRegressor", {}, HOSTILE[0]),
        ("BayesianLogisticClassifier", {}, HOSTILE[0]),
        ("CertifiedRegressor", {"target_range": (0, 1)}, "bound"),
        ("CertifiedClassifier", {}, "bound"),
    ],
)
def test_a_notebook_shows_the_result_of_a_fitted_estimator(name, options, shown):
    estimator = getattr(pb, name)(**options)
    assert 'class="pacbayes' not in estimator._repr_mimebundle_()["text/html"]
    estimator.fit(hostile_frame()[HOSTILE], (hostile_frame().iloc[:, -1] > 0).astype(int))
    html = estimator._repr_mimebundle_()["text/html"]
    assert shown in Page(html[html.index('<div class="pacbayes') :]).texts["td"]
    assert HOSTILE[0] not in html


def test_an_additive_page_draws_its_terms_and_keeps_names_as_text(tmp_path):
    frame = hostile_frame()
    frame["$a$"] = np.resize(["$\\x$", "<b>"], 80)
    frame["<b>$y$"] += 5 * (frame["$a$"] == "<b>")
    data, report = written(frame, tmp_path / "a.csv"), tmp_path / "a.html"
    pair = ["--interactions", "$a$:$x_{"]
    run("fit", data, "-t", "<b>$y$", "--additive", *pair, "--report", report)
    page = Page(report.read_text(encoding="utf-8"))
    assert not {"script", "b"} & set(page.tags)
    assert {*HOSTILE, "$a$", "$\\x$", "<b>"} <= {
        text for texts in page.drawings() for text in texts
    }
