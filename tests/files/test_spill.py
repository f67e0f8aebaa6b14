"""Several passes parse once, give the same bits as parsing again, and leave nothing behind."""

import copy
import gc
import io
import os
import resource
import signal
import subprocess
import sys
import tempfile
import types
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import pacbayes as pb
from pacbayes._data.errors import TableError
from pacbayes._data.splitting import merge_samples, sample_batch
from pacbayes._files.parsing import Parser
from support.commands import PROGRAM, error_of, run_json
from support.tables import sales, use_small_pieces, write

pytestmark = pytest.mark.filterwarnings("ignore::pacbayes._data.errors.TableWarning")
FRAME = sales(400).assign(
    dear=lambda rows: np.where(rows.y + np.sin(rows.index) * 3 > 0, "yes", "no"),
    customer=lambda rows: rows.index // 4,
)
TEXT = FRAME.to_csv(index=False)
COLUMNS = ["region", "shop", "x"]


@pytest.fixture(autouse=True)
def folder(monkeypatch, tmp_path):
    """The temporary folder, which even the smallest table needs."""
    use_small_pieces(monkeypatch, 4096)
    (path := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(path))
    return path


@pytest.fixture
def parsed(monkeypatch):
    """The pieces that have been parsed."""
    pieces, parse = [], Parser.__call__
    monkeypatch.setattr(Parser, "__call__", lambda *both: pieces.append(both[1]) or parse(*both))
    return pieces


def pipe():
    return io.BytesIO(TEXT.encode())


def targets(table):
    return np.concatenate([batch.y for batch in table.batches()])


def open_in(folder, process="self"):
    if not os.path.isdir("/proc/self/fd"):
        pytest.skip("the system does not list open files")
    links = map(os.path.realpath, list(Path(f"/proc/{process}/fd").iterdir()))
    return [link for link in links if link.startswith(str(folder))]


@pytest.mark.parametrize(
    ("estimator", "target", "options"),
    [
        (pb.CertifiedRegressor(target_range=(-15, 15), random_state=0), "y", {}),
        (pb.CertifiedRegressor(loss="tolerance", tolerance=2, random_state=0), "y", {"groups": -1}),
        (pb.CertifiedClassifier(random_state=0, incomplete="keep"), "dear", {}),
        (pb.BayesianLogisticClassifier(), "dear", {"weights": "w"}),
        (pb.AdditiveRegressor(interactions=0, random_state=0), "y", {}),
    ],
)
def test_a_pipe_is_parsed_once_and_equals_a_file_that_is_read_again(
    estimator, target, options, folder, parsed, tmp_path
):
    def answers(source):
        parsed.clear()
        table = pb.read_table(source, target, columns=COLUMNS, **options)
        model = copy.deepcopy(estimator).fit(table)
        predict = getattr(model, "predict_proba", model.predict)
        found = predict(FRAME.dropna()[COLUMNS]).tolist(), getattr(model, "certificate_", None)
        return found, table.encoding, table.missing_counts

    once = answers(pipe())
    lines = [piece.chunk.first_line for piece in parsed if hasattr(piece, "chunk")]
    assert len(lines) == len(set(lines)) > 3
    folder.rmdir()
    assert answers(write(tmp_path, TEXT)) == once
    assert len(parsed) >= 2 * len(lines)


def test_sums_are_the_same_bits_whichever_pass_makes_them():
    first, later = (pb.read_table(pipe(), "y", columns=COLUMNS) for _ in range(2))
    assert later.n_rows == len(FRAME.dropna())
    assert later.statistics() == first.statistics()


def test_a_single_pass_keeps_nothing_unless_more_are_expected(folder, parsed, tmp_path):
    table = pb.read_table(write(tmp_path, TEXT), "y")
    assert table.statistics() == table.statistics()
    assert table.n_rows
    assert not open_in(folder)
    targets(table)
    parsed.clear()
    assert targets(table).tolist() == FRAME.dropna().y.tolist()
    assert not parsed
    table = pb.read_table(pipe(), "y")
    table.expect_passes()
    assert table.statistics().n_samples == len(targets(table))


def test_an_abandoned_pass_is_not_taken_for_a_whole_one(tmp_path):
    table = pb.read_table(write(tmp_path, TEXT), "y")
    n_rows = table.statistics().n_samples
    next(table.batches())
    assert len(targets(table)) == n_rows


def test_passes_may_overlap_and_a_copy_reads_for_itself(tmp_path):
    table = pb.read_table(write(tmp_path, TEXT), "y")
    ahead, behind = table.batches(), table.batches()
    next(ahead)
    offsets = [(a.offset, b.offset + len(b.y)) for a, b in zip(ahead, behind, strict=False)]
    assert offsets
    assert all(start == end for start, end in offsets)
    assert targets(copy.deepcopy(table)).tolist() == targets(table).tolist()


def test_the_file_has_no_name_and_goes_with_its_table(folder):
    table = pb.read_table(pipe(), "y")
    targets(table)
    assert (len(open_in(folder)), os.listdir(folder)) == (1, [])
    del table
    gc.collect()
    assert not open_in(folder)


def test_a_killed_command_leaves_nothing(folder):
    script = (
        "import sys, pacbayes._files.spill as spill, pacbayes._cli as cli\n"
        "spill.MEMORY_BYTES = 0; cli.main(sys.argv[1:])"
    )
    command = [PROGRAM[0], "-c", script, "select", "-", "--target", "y", "--polynomial", "x"]
    options = {"stdin": subprocess.PIPE, "env": os.environ | {"TMPDIR": str(folder)}}
    with subprocess.Popen(command, **options) as process:
        process.stdin.write(b"x,y\n")
        for _ in range(100):
            process.stdin.write(b"0.12345678901234,0.23456789012345\n" * 50_000)
            if in_use := open_in(folder, process.pid):
                break
        process.stdin.flush()
        process.kill()
    assert (len(in_use), process.returncode, os.listdir(folder)) == (1, -signal.SIGKILL, [])


def test_a_folder_that_fills_up_stops_a_pipe_and_not_a_file(folder, tmp_path):
    of_file, of_pipe = (pb.read_table(source, "y") for source in (write(tmp_path, TEXT), pipe()))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
    try:
        found = targets(of_file)
        with pytest.raises(TableError, match=r"only once.*temporary.*too large.*TMPDIR") as raised:
            targets(of_pipe)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert found.tolist() == FRAME.dropna().y.tolist()
    assert str(folder) in str(raised.value)
    assert not open_in(folder)


def test_a_pipe_after_a_file_names_the_folder_too(folder, tmp_path):
    folder.rmdir()
    with pytest.raises(TableError, match=r"No such file.*TMPDIR"):
        targets(pb.read_table([write(tmp_path, TEXT), pipe()], "y"))


def test_a_small_pipe_needs_no_folder(folder, monkeypatch):
    monkeypatch.setattr("pacbayes._files.spill.MEMORY_BYTES", 1 << 20)
    folder.rmdir()
    assert targets(pb.read_table(pipe(), "y")).tolist() == FRAME.dropna().y.tolist()


def test_the_command_certifies_standard_input_of_zeros_and_ones(folder, monkeypatch, tmp_path):
    text = FRAME[[*COLUMNS]].assign(y=1 * (FRAME.dear == "yes")).to_csv(index=False)

    def piped():
        monkeypatch.setattr(sys, "stdin", types.SimpleNamespace(buffer=io.BytesIO(text.encode())))
        return "-"

    options = ("--target", "y", "--seed", 1)
    found = [run_json("certify", source, *options) for source in (piped(), write(tmp_path, text))]
    assert found[0]["certificate"] == found[1]["certificate"]
    assert found[0]["certificate"]["loss"] == "zero_one"
    folder.rmdir()
    assert "TMPDIR" in error_of("certify", piped(), *options)


@pytest.mark.parametrize("size", [1, 7, 100, 1000])
def test_knowing_the_number_of_rows_changes_no_sample(size):
    table = pb.read_table(pipe(), "y")
    plain, trimmed = (
        table.reduce(partial(sample_batch, 3, size, n_rows=n), merge_samples)
        for n in (0, table.n_rows)
    )
    assert (trimmed.keys.tolist(), trimmed.y.tolist()) == (plain.keys.tolist(), plain.y.tolist())
    assert trimmed.X.to_numpy().tolist() == plain.X.to_numpy().tolist()
