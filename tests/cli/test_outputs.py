"""What the commands write: formats, descriptors, names, intervals and the certificate's text."""

import base64
import csv
import io
import json
import os
import pty
import re
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import pacbayes as pb
from support.commands import PROGRAM, error_of, houses, run, run_json, sales, written


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run("fit", written(houses(), "houses.csv"), "-t", "price", "-o", "a.model")


def shell(line):
    command = ["bash", "-c", f'pacbayes() {{ "${{program[@]}}" "$@"; }}; program=("$@"); {line}']
    subprocess.run([*command, "bash", *PROGRAM], check=True, capture_output=True)


READERS = {
    "a.parquet": lambda path: pd.DataFrame(pl.read_parquet(path).to_dict(as_series=False)),
    "a.csv.gz": pd.read_csv,
    "A.CSV.BZ2": pd.read_csv,
    "a.xz": pd.read_csv,
    "a.tsv": lambda path: pd.read_csv(path, sep="\t"),
    "a.tsv.gz": lambda path: pd.read_csv(path, sep="\t"),
    "a.json": pd.read_json,
    "a.jsonl.gz": lambda path: pd.read_json(path, lines=True),
    "a.parquet.txt": pd.read_csv,
}


@pytest.mark.parametrize("name", READERS)
def test_predictions_have_the_format_that_is_named(name, monkeypatch):
    monkeypatch.setattr("pacbayes._files.streams.BLOCK_BYTES", 1000)
    arguments = ("predict", "a.model", "houses.csv", "--keep", "region")
    run(*arguments, "-o", name)
    found, expected = READERS[name](name), pd.read_csv(io.StringIO(run(*arguments).out))
    pd.testing.assert_frame_equal(found.drop(columns="note"), expected.drop(columns="note"))


def test_parquet_keeps_odd_names_and_cells_and_may_be_empty():
    frame = houses(3).assign(**{"*": "=1+1", "^a.*$": "b"})
    for rows in (frame, frame[:0]):
        run("predict", "a.model", written(rows, "new.csv"), "--keep", "5,6", "-o", "a.parquet")
        found = pl.read_parquet("a.parquet").to_dict(as_series=False)
        assert list(found) == ["*", "^a.*$", "prediction", "lower", "upper", "note"]
        assert found["*"] == ["=1+1"] * len(rows)


@pytest.mark.parametrize("name", ["a.parquet", "a.csv.gz"])
def test_a_late_bad_row_leaves_the_old_predictions(name):
    Path("bad.csv").write_text("size,region,age\n" + "90,east,1\n" * 50 + "9x,east,1\n")
    Path(name).write_text("old")
    assert "9x" in error_of("predict", "a.model", "houses.csv", "bad.csv", "-o", name)
    assert Path(name).read_text() == "old"


@pytest.mark.parametrize("suffix", [".xlsx", ".ods", ".feather", ".zst", ".zip", ".parquet.gz"])
def test_other_formats_are_refused_before_any_work(suffix):
    assert suffix in error_of("predict", "absent.model", "absent.csv", "-o", f"a{suffix}", code=2)


def test_a_report_is_not_given_the_name_of_another_format():
    assert "writes HTML" in error_of("show", "absent.model", "--report", "a.pdf", code=2)


@pytest.mark.parametrize("ending", ["/dev/stdout >> log", "/dev/fd/7 7>> log", "link >> log"])
def test_a_descriptor_is_appended_to(ending):
    os.symlink("/dev/stdout", "link")
    Path("log").write_text("earlier\n")
    shell(f"pacbayes predict a.model houses.csv -o {ending}")
    assert Path("log").read_text() == "earlier\n" + run("predict", "a.model", "houses.csv").out


def test_a_model_and_a_page_go_whole_to_a_descriptor():
    Path("log").write_text("earlier\n")
    fit = "pacbayes fit houses.csv -t price -o /dev/stdout --report /dev/fd/7 7>> log"
    shell(f"{{ printf before; {fit}; printf after; }} > out")
    assert Path("out").read_bytes() == b"before" + Path("a.model").read_bytes() + b"after"
    assert re.fullmatch(r"earlier\n<!doctype.*</html>\n", Path("log").read_text(), re.DOTALL)


def test_kept_columns_get_unique_names():
    names = ["prediction", "prediction (input)", "=a", "'=a"]
    frame = houses(2).assign(**{name: f"cell {j}" for j, name in enumerate(names)})
    arguments = ("predict", "a.model", written(frame, "new.csv"), "--keep", "5,6,7,8")
    header, row, _ = csv.reader(io.StringIO(run(*arguments).out))
    assert header[:4] == ["prediction (input) (input)", names[1], "'=a (input)", "'=a"]
    assert row[:4] == [f"cell {j}" for j in range(4)]
    assert len(run_json(*arguments)["predictions"][0]) == 8


@pytest.mark.parametrize("options", [[], ["--json"], ["-o", "/dev/stdout"]])
def test_a_terminal_gets_no_escape_codes(options):
    cell = "\x1b[2J\x9b31m\u202e\x7f"
    written(houses(2).assign(**{f"name{cell}": f"a{cell}"}), "new.csv")
    arguments = ["predict", "a.model", "new.csv", "--keep", "5"]
    screen, device = pty.openpty()
    subprocess.run([*PROGRAM, *arguments, *options], stdout=device, check=True)
    os.write(device, b"END")
    shown = b""
    while not shown.endswith(b"END"):
        shown += os.read(screen, 1 << 16)
    os.close(screen)
    os.close(device)
    text = shown.decode().removesuffix("END").replace("\r\n", "")
    assert text.isprintable()
    if "--json" in options:
        assert json.loads(text)["predictions"][0][f"name{cell}"] == f"a{cell}"
    else:
        assert r"a\x1b[2J\x9b31m\u202e\x7f" in text
    assert run(*arguments).records[0][f"name{cell}"] == f"a{cell}"


def test_characters_that_xml_forbids_do_not_break_a_drawing():
    written(houses().rename(columns={"size": "si\ufffe\uffff\x08ze"}), "odd.csv")
    run("select", "odd.csv", "-t", "price", "--report", "a.html")
    drawings = re.findall(r"base64,([^\"]+)", Path("a.html").read_text(encoding="utf-8"))
    texts = ["".join(ElementTree.fromstring(base64.b64decode(d)).itertext()) for d in drawings]
    assert any(r"si\ufffe\uffff\x08ze" in text for text in texts)


@pytest.mark.parametrize(
    "line",
    [
        *(
            f"certify --seed 1 --target-range 0 600 --method {method} --predictor {predictor}"
            for method in ("sequential", "pac_bayes", "pac_bayes --prior data_free")
            for predictor in ("fixed", "gibbs")
        ),
        "certify --seed 1 --target-range 0 600 --method holdout",
        "certify --seed 1 --miss-rate 0.2",
        "certify --seed 1 --tolerance 20 --predictor gibbs",
        "fit",
        "select",
    ],
)
def test_a_prediction_lies_in_its_own_interval(line):
    run(*line.split(), written(houses(60), "few.csv"), "-t", "price", "-o", "b.model")
    new = written(houses(400, 5).assign(size=np.linspace(-100, 400, 400)), "new.csv")
    loaded = pb.load("b.model")
    for level in (0.95, 0.001):
        found = run("predict", "b.model", new, "--level", level)
        printed = [found.column(name) for name in ("prediction", "lower", "upper")]
        computed = [loaded.predict(new), *loaded.predict_interval(new, level)]
        for predictions, lower, upper in (printed, computed):
            assert np.all((lower <= predictions) & (predictions <= upper))
        if "gibbs" not in line:
            assert_allclose(printed, computed, rtol=1e-12)


def test_an_interval_widens_no_more_than_it_must():
    line = "certify houses.csv -t price --target-range 0 900 --seed 1 -o b.model"
    run(*line.split())
    plain, found = (run("predict", f"{name}.model", "houses.csv", "--level", 0.01) for name in "ab")
    predictions = found.column("prediction")
    assert 0 < np.mean(predictions > plain.column("upper")) < 1
    assert_allclose(found.column("lower"), np.minimum(plain.column("lower"), predictions))
    assert_allclose(found.column("upper"), np.maximum(plain.column("upper"), predictions))


@pytest.mark.parametrize("options", ["-t price --target-range 0 600", "-t dear"])
def test_certify_says_its_sentence_first_and_each_caveat_once(options):
    frame = sales() if "dear" in options else houses()
    written(frame.assign(age=frame.age.where(frame.index != 3), id=range(300)), "holes.csv")
    shell(f"pacbayes certify holes.csv {options} -o b.model --report a.html > log 2>&1")
    sentence = str(pb.load("b.model").certificate_)
    printed, page = Path("log").read_text(), Path("a.html").read_text(encoding="utf-8")
    assert printed.splitlines()[0] == run("show", "b.model").out.splitlines()[0] == sentence
    assert re.search(r"<p[ >].*?</p>", page)[0].startswith('<p class="lead">With 95% confidence')
    for text in (" ".join(printed.split()), page):
        for phrase in ("With 95% confidence", "covers only rows", "independent draws", "an id"):
            assert text.count(phrase) == 1, phrase
