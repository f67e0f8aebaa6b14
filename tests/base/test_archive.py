import math
import os
import struct
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pacbayes as pb
from pacbayes._base import archive

SAMPLE = Path(__file__).parents[1] / "compatibility" / "formats" / "statistics-1.pacbayes"


def sample_statistics():
    frame = pd.DataFrame({"x": [0, 1, 2, 3, 4], "größe": [1, 1, 0, 0, 4]})
    return pb.Statistics().update(frame, [1, 3, 2, 5, 4], [1, 2, 1, 3, 1])


def test_statistics_come_back_bit_for_bit(tmp_path):
    for statistics in [sample_statistics(), pb.Statistics()]:
        statistics.save(tmp_path / "file")
        assert pb.Statistics.load(tmp_path / "file") == statistics


def test_format_1_opens():
    statistics = pb.Statistics.load(SAMPLE)
    assert (statistics.n_samples, statistics.feature_names) == (8, ("x", "größe"))
    np.testing.assert_allclose(
        statistics._sums.values(), sample_statistics()._sums.values(), atol=1e-20
    )


def test_trees_come_back(tmp_path):
    state = {"$array": {3: -math.inf}, "a": [np.arange(6).reshape(2, 3).T, np.empty((0, 2)), None]}
    archive.write(tmp_path / "file", "kind", state)
    np.testing.assert_equal(archive.read(tmp_path / "file", lambda *pair: pair), ("kind", state))


def test_every_truncation_and_every_changed_byte_is_noticed(tmp_path):
    content, path = SAMPLE.read_bytes(), tmp_path / "file"
    for at in range(1, len(content)):
        path.write_bytes(content[:at])
        with pytest.raises(ValueError, match="truncated"):
            pb.Statistics.load(path)
        path.write_bytes(content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :])
        with pytest.raises(ValueError, match=r"damaged|truncated|newer|not a file saved"):
            pb.Statistics.load(path)


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    content = SAMPLE.read_bytes()
    (tmp_path / "file").write_bytes(content[:8] + struct.pack("<I", 99) + content[12:])
    with pytest.raises(ValueError, match=r"version 99.*upgrade"):
        pb.Statistics.load(tmp_path / "file")


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [(0, -1, "row count"), (3, np.nan, "finite"), (12, -1, "negative"), (13, 1e9, "correlation")],
)
def test_impossible_sums_are_refused(tmp_path, place, value, message):
    state = sample_statistics()._to_state()
    state["values"][place] = value
    archive.write(tmp_path / "file", "Statistics", state)
    with pytest.raises(ValueError, match=message):
        pb.Statistics.load(tmp_path / "file")


def test_a_failed_save_leaves_the_old_file_alone(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    path = tmp_path / "file"
    path.write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match=r"No space.*file"):
        sample_statistics().save(path)
    assert [entry.read_bytes() for entry in tmp_path.iterdir()] == [b"old"]
