"""What all commands share: help, exit codes, messages, pipes and progress."""

import json
import os
import pty
import re
import select
import subprocess
import sys
import time
from pathlib import Path
from unittest.mock import patch

import pytest

import pacbayes as pb
from pacbayes._cli import console, demo, spelling
from pacbayes._cli.parser import build_parser
from support.commands import PROGRAM, attempt, error_of, houses, run, run_json, run_process, written

COMMANDS = ["demo", "fit", "select", "certify", "predict", "update", "merge", "show", "paper"]


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return written(houses(), tmp_path / "houses.csv")


def test_the_main_help_lists_every_command():
    text = run("--help").out
    assert all(re.search(rf"^ +{name} +\w", text, re.MULTILINE) for name in COMMANDS)
    assert run("--version").out == f"pacbayes {pb.__version__}\n"
    assert "--help" in error_of(code=2)


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_json_and_examples_with_real_flags(command):
    options, examples = run(command, "--help").out.split("examples:")
    assert "--json" in options
    assert f"pacbayes {command}" in examples
    assert set(re.findall(r"--[a-z-]+", examples)) <= set(re.findall(r"--[a-z-]+", options))


@pytest.mark.parametrize(
    ("line", "code", "message"),
    [
        ("fit absent.csv -t price", 1, "absent.csv"),
        ("fit houses.csv", 2, "--target"),
        ("fit houses.csv -t prize", 1, "Did you mean 'price'"),
        ("fit houses.csv -t price --drop colour", 1, "--drop"),
        ("fit houses.csv -t region", 1, "two classes"),
        ("fit houses.csv --targ price", 2, "--target"),
        ("fit houses.csv -t price --level 95", 2, "between 0 and 1"),
        ("fit houses.csv -t price --noise-variance nan", 2, "positive number"),
        ("fit houses.csv -t price --prior g --prior-variance 1", 2, "--prior-variance"),
        ("fit houses.csv -t price --threads 0", 2, "whole number from 1"),
        ("fit houses.csv -t price --skip-lines 3-1", 2, "1-3,7"),
        ("fit houses.csv -t price --skip-lines 1-99999999999", 2, "at most"),
        ("fit houses.csv -t price -o houses.csv", 2, "would overwrite"),
        ("fit *.csv -t price --report ./houses.csv", 2, "would overwrite"),
        ("fit houses.csv -t price -o a --report a", 2, "would overwrite"),
        ("fit houses.csv -t price -o other.CSV", 2, "named like a table"),
        ("fit houses.csv -t price --report other.xlsx", 2, "named like a table"),
        ("fit houses.csv -t price -t size", 2, "given twice"),
        ("fit houses.csv -t price --drop age size", 2, "--drop a,b"),
        ("fit houses.csv -t price --weight age", 2, "Did you mean --weights?"),
        ("fit houses.csv -t price --weights region", 1, "--weights must be numbers"),
        ("select houses.csv -t price --top 9999999999", 1, "--top must be"),
        ("fit houses.csv -t price -o nowhere/a", 1, "folder does not exist"),
        ("fit houses.csv -t price -o .", 1, "is a folder"),
        ("select houses.csv -t price --max-degree 3", 2, "--polynomial"),
        ("select houses.csv -t price --polynomial region", 1, "numeric columns"),
        ("select houses.csv -t region", 1, "numbers"),
        ("certify houses.csv -t price", 2, "--target-range"),
        ("certify houses.csv -t price --target-range 5 -1e3", 2, "low end first"),
        ("certify houses.csv -t price --target-range 0 10", 1, "the target, row 1 of those in use"),
        ("certify houses.csv -t price --tolerance 9 --weights age", 2, "not independent"),
        ("certify houses.csv -t price --tolerance 9 --method sequential", 1, "--predictor gibbs"),
        ("certify houses.csv -t region --method pac_bayes", 1, "certify_ensemble"),
        ("certify houses.csv -t region --tolerance 1", 1, "numeric target"),
        ("predict houses.csv houses.csv", 1, "not a file saved by pacbayes"),
        ("show absent.model", 1, "absent.model: No such file"),
    ],
)
def test_a_mistake_gets_a_message_and_harms_nothing(data, line, code, message):
    before = data.read_bytes()
    assert message in error_of(*line.split(), code=code)
    assert (os.listdir(), data.read_bytes()) == (["houses.csv"], before)


def test_a_traceback_is_there_on_request(data, monkeypatch):
    monkeypatch.setenv("PACBAYES_TRACEBACK", "1")
    with pytest.raises(ValueError, match="prize"):
        attempt("fit", data, "-t", "prize")


def test_an_interrupt_is_quiet(data, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("pacbayes._cli.fit.run", interrupt)
    assert error_of("fit", data, "-t", "price", code=130) == "pacbayes: interrupted\n"


def test_keywords_become_flags_but_column_names_stay():
    message = "column 'noise_variance' isn't fine: give noise_variance or precision='extended'"
    assert spelling.with_flags(message) == (
        "column 'noise_variance' isn't fine: give --noise-variance or --precision extended"
    )


@pytest.mark.parametrize(
    "name", ["noise_variance", "`drop`", "a n_best b", "prior='g'", 'it\'s `drop` or "n_best"']
)
def test_a_column_named_like_an_option_keeps_its_name(data, name):
    frame = houses().assign(**{name: [f"person {k}" for k in range(300)]})
    message = error_of("fit", written(frame, "noise_variance.csv"), "-t", "price")
    assert repr(name) in message
    assert set(re.findall(r"--[a-z-]+", message)) == {"--drop", "--categorical"}


def test_a_value_or_a_path_is_not_taken_for_an_option():
    message = "n_best.csv, a/n_best: leave them out with `drop` n_best,miss_rate"
    assert spelling.with_flags(message) == message.replace("`drop`", "--drop")


def test_values_may_start_with_a_minus(data):
    line = "certify houses.csv -t -1 --drop -2,-3 --missing -9e9 --target-range -1e3 1e3"
    arguments = build_parser().parse_args(line.split())
    assert (arguments.target, arguments.drop, arguments.missing) == ("-1", ["-2", "-3"], ["-9e9"])
    assert arguments.target_range == [-1000, 1000]


def test_fit_reads_a_pipe_without_the_slow_imports(data):
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    arguments = ("fit", "-", "-t", "price", "--json", "-o", "a.model")
    done = run_process(*arguments, input=data.read_text(), env=environment)
    assert json.loads(done.stdout) == run_json("fit", data, "-t", "price")
    imported = set(re.findall(r"\| +(\w+)", done.stderr))
    assert "polars" in imported
    assert not imported & {"sklearn", "matplotlib", "pandas", "dask", "rich"}


def test_a_closed_pipe_ends_the_command_quietly(data):
    run("fit", data, "-t", "price", "-o", "a.model")
    command = [*PROGRAM, "predict", "a.model", str(data)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_progress_shows_on_a_terminal_only(monkeypatch, capsys):
    monkeypatch.setattr(console, "_SECONDS_BEFORE_PROGRESS", 0)
    monkeypatch.setenv("TERM", "xterm")
    with console.Progress("reading") as progress:
        progress(1, 2)
        time.sleep(0.05)
    assert capsys.readouterr().err == ""

    screen, device = pty.openpty()
    shown = b""
    with open(device, "w") as terminal, monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", terminal)
        with console.Progress("reading") as progress:
            progress(90_000_000, 100_000_000)
            progress(25_000_000, 100_000_000)
            deadline = time.monotonic() + 30
            while not (b"25%" in shown and b"pass 2" in shown) and time.monotonic() < deadline:
                if select.select([screen], [], [], 0.1)[0]:
                    shown += os.read(screen, 1 << 16)
    os.close(screen)
    assert b"25%" in shown
    assert b"reading, pass 2" in shown


def test_demo_writes_a_table_and_a_report_into_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("pacbayes-demo").mkdir()
    Path("pacbayes-demo/report.html").write_text("mine")
    done = run("demo")
    assert Path("pacbayes-demo/report.html").read_text() == "mine"
    assert "<img" in Path("pacbayes-demo-2/report.html").read_text(encoding="utf-8")
    assert re.search(r"age +blank", done.out)
    assert run_json(*done.err.partition("now try: pacbayes")[2].split())["missing"] == {"age": 120}


def test_demo_works_in_a_read_only_folder(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with patch.object(Path, "mkdir", side_effect=PermissionError):
        assert demo._new_folder().parent == tmp_path


def test_demo_ends_with_a_certificate_that_beats_a_constant(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "With 95% confidence" in run("demo").out.rpartition("\n\n")[2]
    found = run_json("demo", "-o", tmp_path / "demo.model")
    assert found["fit"]["rows"] == 442
    assert found["flats"]["certificate"]["bound"] <= 0.1
    assert {"bmi", "s5"} <= set(found["select"]["best"])
    assert found["certify"]["certificate"]["beats_constant"]
    saved = pb.load(tmp_path / "demo.model").certificate_
    assert saved.bound == found["certify"]["certificate"]["bound"]


def test_the_manuals_commands_run(data):
    manual = (Path(__file__).parents[2] / "docs" / "command-line.md").read_text(encoding="utf-8")
    for name in ("houses.csv", "new.csv", "today.csv"):
        written(houses().assign(id=range(300)), name)
    for line in manual.split("```sh\n")[1].split("```")[0].splitlines():
        run(*line.split()[1:])
    assert run_json("show", "houses.model")["rows"] == 600
    assert len(Path("predictions.csv").read_text().splitlines()) == 301


def test_paper_passes_its_options_on(tmp_path):
    run_json("paper", "-o", tmp_path / "figures", "--format", "svg", "--max-rows", 100)
    assert len(list(tmp_path.glob("figures/*.svg"))) == 4
    assert (tmp_path / "figures" / "figure_1b.csv").exists()
