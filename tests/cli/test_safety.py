"""Commands that run at once, fail or are stopped lose nothing and change nothing."""

import errno
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import pacbayes as pb
from pacbayes._cli import main
from pacbayes._saving import fitting
from support.commands import PROGRAM, attempt, error_of, houses, run, run_json, written

UPDATE = ["update", "a.model", "houses.csv"]
needs_full_device = pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run("fit", written(houses(), "houses.csv"), "-t", "price", "-o", "a.model")


def contents():
    return {path.name: path.read_bytes() for path in Path().iterdir() if path.is_file()}


def n_rows():
    return pb.load("a.model").statistics_.n_samples


def start(*arguments, program=PROGRAM):
    return subprocess.Popen(
        [*program, *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        # The tests themselves may run as a background job, which ignores Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def test_updates_and_merges_at_once_all_count(monkeypatch):
    def slow_refit(*arguments, refit=fitting.refit):
        time.sleep(0.2)
        return refit(*arguments)

    Path("b.model").write_bytes(Path("a.model").read_bytes())
    os.symlink("a.model", "link.model")
    monkeypatch.setattr(fitting, "refit", slow_refit)
    merge = ["merge", "b.model", "a.model", "-o", "a.model"]
    lines = [UPDATE, merge, ["update", "link.model", "houses.csv"], UPDATE]
    # Each thread changes the warning filters, and pytest restores them.
    with ThreadPoolExecutor(len(lines)) as pool:
        assert list(pool.map(main, lines)) == [0] * len(lines)
    assert n_rows() == 1500


@pytest.mark.parametrize(
    ("meanwhile", "code", "rows"),
    [
        ("update a.model houses.csv", 0, 900),
        ("fit houses.csv -t price --drop age -o a.model", 1, 300),
        ("select houses.csv -t price --polynomial age -o a.model", 1, 300),
    ],
)
def test_a_slow_update_adds_to_the_model_as_it_is_by_then(meanwhile, code, rows):
    os.mkfifo("slow")
    with start("update", "a.model", "slow") as process:
        with open("slow", "w") as pipe:  # opens once the update has read the model
            run(*meanwhile.split())
            pipe.write(Path("houses.csv").read_text())
        assert b"Traceback" not in process.communicate(timeout=60)[1]
    assert (process.returncode, run_json("show", "a.model")["rows"]) == (code, rows)


@pytest.mark.parametrize("has_old_page", [False, True])
@pytest.mark.parametrize("step", ["chmod", "replace"])
def test_a_failed_save_leaves_the_report_as_it_was(monkeypatch, step, has_old_page):
    works = getattr(os, step)

    def fail_for_the_model(path, *arguments):
        if ".a.model." in str(path):
            raise OSError(errno.ENOSPC, "No space left on device")
        works(path, *arguments)

    if has_old_page:
        Path("a.html").write_text("old")
    before = contents()
    monkeypatch.setattr(os, step, fail_for_the_model)
    outcome = attempt(*UPDATE, "--report", "a.html")
    assert (outcome.code, outcome.err) == (1, "pacbayes: error: a.model: No space left on device\n")
    assert contents() == before


@needs_full_device
@pytest.mark.parametrize("name", ["a.parquet", "a.csv.gz"])
def test_a_full_disk_is_named_as_the_cause(name):
    os.symlink("/dev/full", name)
    assert f"{name}: No space left" in error_of("predict", "a.model", "houses.csv", "-o", name)


def test_a_closed_descriptor_is_refused_before_any_work():
    assert "/dev/fd/987" in error_of("fit", "absent.csv", "-t", "y", "-o", "/dev/fd/987")


@needs_full_device
@pytest.mark.parametrize("line", [" ".join(UPDATE), "predict a.model houses.csv -o a.csv --json"])
def test_a_failure_to_print_changes_nothing(line):
    before = contents()
    with open("/dev/full", "w") as full:
        assert subprocess.run([*PROGRAM, *line.split()], stdout=full, check=False).returncode == 1
    assert contents() == before


@pytest.mark.parametrize(
    "redirection", [pytest.param("2> /dev/full", marks=needs_full_device), ">&-", "| true"]
)
def test_an_update_that_nobody_listens_to_succeeds(redirection):
    command = ["bash", "-o", "pipefail", "-c", f'"$@" {redirection}', "bash", *PROGRAM, *UPDATE]
    assert (subprocess.run(command, check=False).returncode, n_rows()) == (0, 600)


@pytest.mark.parametrize(
    ("line", "number", "message"),
    [
        ("update a.model -", signal.SIGINT, b"pacbayes: interrupted\n"),
        ("predict a.model - -o a.parquet", signal.SIGINT, b"pacbayes: interrupted\n"),
        ("predict a.model - -o a.csv", signal.SIGTERM, b""),
    ],
)
def test_a_signal_ends_the_wait_for_standard_input(line, number, message):
    before = contents()
    with start(*line.split()) as process:
        # More than a pipe holds, so the command is reading by the time that this returns.
        process.stdin.write(b"size,region,age,price\n" + b"90,east,1,300\n" * 20_000)
        process.stdin.flush()
        time.sleep(0.2)
        process.send_signal(number)
        assert (process.wait(timeout=10), process.stderr.read()) == (128 + number, message)
    assert contents() == before


INTERRUPTED_AT = """
import os, runpy, signal, sys, time
event, subject = sys.argv.pop(1), sys.argv.pop(1)
def interrupt(name, arguments):
    if name == event and subject in str(arguments[0]):
        os.kill(os.getpid(), signal.SIGINT)
        time.sleep(10 if event == "import" else 0.3)
sys.addaudithook(interrupt)
runpy.run_module("pacbayes", run_name="__main__")
"""


@pytest.mark.parametrize(
    ("moment", "code", "rows"),
    [("import argparse", 130, 300), ("import polars", 130, 300), ("os.rename .a.model.", 0, 600)],
)
def test_ctrl_c_is_quiet_during_imports_and_too_late_during_the_save(moment, code, rows):
    program = [sys.executable, "-c", INTERRUPTED_AT, *moment.split()]
    with start(*UPDATE, program=program) as process:
        assert b"Traceback" not in process.communicate(timeout=60)[1]
    assert (process.returncode, n_rows()) == (code, rows)
