"""Shared by the tests of the table reader."""

import numpy as np
import pandas as pd

from pacbayes._tables.table import read_table

CLEAN = """\
date,region,size,new,price
2024-01-15,Nörd,1234.5,true,250000.5
2024-02-20,South East,88.25,false,130000.25
2024-03-05,NA,-4.125,true,99000
2024-04-30,Nörd,17,false,120500
"""
CLEAN_NAMES = ["date", "region=NA", "region=Nörd", "region=South East", "size", "new"]
CLEAN_X = [
    [19737, 0, 1, 0, 1234.5, 1],
    [19773, 0, 0, 1, 88.25, 0],
    [19787, 1, 0, 0, -4.125, 1],
    [19843, 0, 1, 0, 17, 0],
]
CLEAN_Y = [250000.5, 130000.25, 99000, 120500]


def arrays(table):
    batches = list(table.batches())
    X = np.concatenate([batch.X.to_numpy() for batch in batches])
    return X, np.concatenate([batch.y for batch in batches])


def write(folder, content, name="table.csv"):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def read(folder, content, target="y", **options):
    return read_table(write(folder, content), target, **options)


def assert_clean(table):
    X, y = arrays(table)
    assert [name.lower() for name in table.feature_names] == [name.lower() for name in CLEAN_NAMES]
    assert X.tolist() == CLEAN_X
    assert y.tolist() == CLEAN_Y
    assert table.rows_dropped == 0


def use_small_pieces(monkeypatch, size=256):
    """Make a few kilobytes take the route of a file larger than memory."""
    monkeypatch.setattr("pacbayes._files.streams.BLOCK_BYTES", size)
    monkeypatch.setattr("pacbayes._files.delimited._SAMPLE_BYTES", size)
    monkeypatch.setattr("pacbayes._files.delimited.HEAD_LINES", 10)
    monkeypatch.setattr("pacbayes._files.frames.PIECE_CELLS", size)
    monkeypatch.setattr("pacbayes._files.spill.MEMORY_BYTES", 0)


def sales(n_rows=1000):
    """Rows with gaps, a level that ends early and one that first appears near the end."""
    rng = np.random.default_rng(0)
    region = rng.choice(["NA", "North"], n_rows).astype(object)
    region[:50:5], region[-20::2] = "West", "East"
    x = rng.normal(size=n_rows)
    y = 2 * x + 3 * (region == "East") - (region == "North") + rng.normal(size=n_rows)
    x[rng.random(n_rows) < 0.05] = np.nan
    shop, w = rng.choice(["big", "small"], n_rows), rng.integers(0, 4, n_rows)
    return pd.DataFrame({"region": region, "shop": shop, "x": x, "w": w, "y": y})


def assert_same_fit(model, expected):
    scale = np.abs(expected.coef_).max()
    np.testing.assert_allclose(model.coef_, expected.coef_, rtol=0, atol=1e-12 * scale)
    np.testing.assert_allclose(model.intercept_, expected.intercept_, rtol=1e-12, atol=1e-12)
    np.testing.assert_allclose(model.log_evidence_, expected.log_evidence_, rtol=1e-12)
