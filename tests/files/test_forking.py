"""A forked child works or says to use spawn. Each case needs a fresh parent."""

import os
import subprocess
import sys

import pytest

PROGRAM = """
import os, signal, sys
import numpy as np, polars as pl, pacbayes as pb
path = sys.argv[1]
{parent}
if not os.fork():
    signal.alarm(20)
    try:
        {child}
        print("worked", flush=True)
    except RuntimeError as error:
        print(error, flush=True)
    os._exit(0)
os.wait()
"""
READ = "table = pb.read_table(path, 'y')"
FRAME = "frame = pl.read_csv(path); frame = pl.concat([frame, frame], rechunk=False)"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize(
    ("parent", "child", "expected"),
    [
        ("pb.read_table", f"{READ}; table.n_rows", "worked"),
        (READ, READ, "spawn"),
        (READ, "table.statistics()", "spawn"),
        (f"{READ}; table.n_rows", "table.statistics()", "worked"),
        (f"{READ}; {FRAME}; known = table.encoding", "known.transform(frame)", "spawn"),
        (f"{FRAME}; X = frame.drop('c')", "pb.Statistics().update(X, X)", "worked"),
        pytest.param(
            FRAME, READ, "spawn", marks=pytest.mark.skipif(sys.platform != "linux", reason="/proc")
        ),
    ],
)
def test_a_forked_child_never_hangs(tmp_path, parent, child, expected):
    (path := tmp_path / "a.csv").write_text("c,x,y\na,1,2\nb,2,3.5\na,4,4\n")
    command = [sys.executable, "-c", PROGRAM.format(parent=parent, child=child), path]
    assert expected in subprocess.run(command, capture_output=True, text=True, check=True).stdout
