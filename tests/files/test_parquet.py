"""Parquet files, folders of them, and the rarer types of frames."""

import datetime
import io
import json
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

from pacbayes._data.errors import TableError
from pacbayes._design.encoding import Encoding
from pacbayes._tables.table import read_table
from support.commands import error_of, run, run_json
from support.tables import arrays, use_small_pieces

pa = pytest.importorskip("pyarrow")
pq = pytest.importorskip("pyarrow.parquet")
pytestmark = pytest.mark.filterwarnings("ignore::pacbayes._data.errors.TableWarning")

X, Y = [1.0, 2.0, 4.0], [1.1, 2.3, 2.9]
NOON = datetime.datetime(1970, 1, 2, 12)
ID = uuid.UUID(int=9)


def arrow_table(column):
    return pa.table({"c": column, "x": X, "y": Y})


def parquet(folder, column, **options):
    pq.write_table(arrow_table(column), folder / "a.parquet", **options)
    return folder / "a.parquet"


def kept(source):
    rows = Encoding.of_numbers(["x"]).apply(source, keep="c")
    return [cell for batch in rows for cell in batch.kept["c"]]


def test_a_written_index_is_left_out_but_a_model_may_ask_for_it(tmp_path):
    frame = pd.DataFrame({"x": X, "y": Y}, index=[0, 2, 3])
    frame.to_parquet(path := tmp_path / "a.parquet")
    table = read_table(path, "y")
    assert table.feature_names == ["x"]
    assert "column 3 has no name and was left out" in table.notes[0]
    earlier = Encoding.of_numbers(["x", "__index_level_0__"])
    assert earlier.transform(path).tolist() == [[1, 0], [2, 2], [4, 3]]
    assert read_table(path, like=earlier).feature_names == earlier.feature_names


def test_a_named_index_is_a_column_as_in_csv(tmp_path):
    frame = pd.DataFrame({"x": X, "y": Y}, index=[7, 9, 8]).set_index("x", append=True)
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_csv(tmp_path / "a.csv")
    assert [read_table(path, "y").feature_names for path in tmp_path.iterdir()] == [["x"], ["x"]]
    assert "'x' was the index" in read_table(tmp_path / "a.parquet", "y").notes[-1]


def test_a_folder_that_dask_wrote(tmp_path):
    dd = pytest.importorskip("dask.dataframe")
    frame = dd.from_pandas(pd.DataFrame({"x": X, "y": Y}), npartitions=2)
    frame.to_parquet(tmp_path / "out", write_metadata_file=True)
    for files in ("out", "out/*"):
        assert arrays(read_table(tmp_path / files, "y"))[0].ravel().tolist() == X


@pytest.fixture
def hive(tmp_path):
    shop = ["a", "a", "b/c+d e", "b/c+d e", None]
    frame = pd.DataFrame({"shop": shop, "year": [9, 10, 9, 10, 9], "x": range(5), "y": range(5)})
    frame.to_parquet(folder := tmp_path / "run=3" / "hive", partition_cols=["shop", "year"])
    (folder / "_SUCCESS").touch()
    return folder


@pytest.mark.parametrize("pattern", ["", "*", "**", "*/*/*.parquet", "shop=*/year=*/*", None])
def test_the_keys_of_folders_are_columns(hive, pattern):
    table = read_table(sorted(hive.rglob("*.parquet")) if pattern is None else hive / pattern, -1)
    assert table.feature_names == ["x", "shop=a", "shop=b/c+d e", "year"]
    rows = [[0, 1, 0, 9], [1, 1, 0, 10], [2, 0, 1, 9], [3, 0, 1, 10]]
    assert sorted(arrays(table)[0].tolist()) == rows
    assert table.missing_counts == {"shop": 1}


def test_a_key_that_only_locates_the_files_is_a_column_on_request(hive):
    part = hive / "shop=a" / "year=9"
    assert read_table(part, "y").feature_names == ["x"]
    assert read_table(hive, "y").encoding.transform(part).tolist() == [[0, 1, 0, 9]]


def test_a_key_has_one_kind_in_all_files_of_any_format(tmp_path):
    for shop in ["1", *(f"shop {letter}" for letter in "abcdefghijklmnopqrstuvwxyz")]:
        (tmp_path / f"shop={shop}").mkdir()
        (tmp_path / f"shop={shop}" / "0.csv").write_text("x,y\n1,2\n#3,4\n5,6\n")
    table = read_table(tmp_path, "y")
    assert (len(table.encoding.groups["shop"]), table.n_rows) == (27, 54)


def test_folders_that_are_not_one_table(tmp_path):
    with pytest.raises(TableError, match="holds no files"):
        read_table(tmp_path, "y")
    parquet(tmp_path, X)
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(TableError, match="Delta table"):
        read_table(tmp_path, "y")


def test_text_stored_as_bytes(tmp_path):
    path = parquet(tmp_path, pa.array([b"a", "ö".encode(), b"a"]))
    assert read_table(path, "y").feature_names == ["c=a", "c=ö", "x"]


@pytest.mark.parametrize("zone", ["+05:30", "-03:30", "Mars/Base", "Asia/Kolkata"])
def test_any_time_zone(tmp_path, zone):
    column = pa.array([NOON] * 3, pa.timestamp("ns", zone))
    for source in (parquet(tmp_path, column), arrow_table(column)):
        assert arrays(read_table(source, "y"))[0][:, 0].tolist() == [1.5] * 3
        assert pd.Timestamp(kept(source)[0]) == pd.Timestamp(NOON, tz="UTC")


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (pa.decimal256(40, 2), {}),
        (
            pa.decimal128(7, 2),
            {"use_dictionary": False, "column_encoding": {"c": "BYTE_STREAM_SPLIT"}},
        ),
    ],
)
def test_a_column_that_cannot_be_read_matters_only_if_it_is_used(tmp_path, kind, options):
    path = parquet(tmp_path, pa.array([Decimal("1.25")] * 3, kind), **options)
    for source in (lambda: path, lambda: io.BytesIO(path.read_bytes())):
        assert arrays(read_table(source(), "y", drop="c"))[0].ravel().tolist() == X
        for use in (lambda files: read_table(files, "y").statistics(), kept):
            with pytest.raises(TableError, match=r"column 'c' of type Decimal.*`drop`"):
                use(source())


def test_an_unused_column_of_a_frame_never_matters():
    wide = arrow_table(pa.array([Decimal(1)] * 3, pa.decimal256(40, 2)))
    raw = pd.DataFrame({"c": [b"\xff"] * 3, "x": X, "y": Y})
    for frame in (wide, raw):
        assert read_table(frame, "y", columns="x").n_rows == 3


@pytest.mark.parametrize("store_schema", [False, True])
def test_int96_timestamps_far_from_now(tmp_path, monkeypatch, store_schema):
    use_small_pieces(monkeypatch, 3)
    times = [NOON, datetime.datetime(9999, 12, 31), datetime.datetime(1, 1, 1)]
    path = parquet(tmp_path, times, use_deprecated_int96_timestamps=True, store_schema=store_schema)
    for source in (path, io.BytesIO(path.read_bytes())):
        assert arrays(read_table(source, "y"))[0][:, 0].tolist() == [1.5, 2932896, -719162]


def test_true_nanoseconds_are_kept(tmp_path):
    path = parquet(tmp_path, pa.array([1, 2, 3], pa.timestamp("ns")))
    assert kept(path)[0] == "1970-01-01 00:00:00.000000001"


@pytest.mark.parametrize(
    "frequency",
    ["Y", "Y-JUN", "Q", "Q-MAR", "M", "2M", "W", "W-MON", "W-SAT", "D", "h", "min", "s"],
)
def test_periods_are_spelled_as_in_pandas(tmp_path, frequency):
    periods = pd.PeriodIndex(["2024-02-29 13:14:15", None, "1960-11-05"], freq=frequency)
    pd.DataFrame({"c": periods, "x": X}).to_parquet(tmp_path / "a.parquet")
    assert kept(tmp_path / "a.parquet") == [str(periods[0]), None, str(periods[2])]


def test_months_are_dates(tmp_path):
    frame = pd.DataFrame({"c": pd.period_range("1970-01", periods=3, freq="M"), "y": Y})
    frame.to_parquet(tmp_path / "a.parquet")
    for source in (frame, tmp_path / "a.parquet"):
        assert arrays(read_table(source, "y"))[0].ravel().tolist() == [0, 31, 59]


RARE = {
    "json": (pa.json_(), '{"a": 1}', '{"a": 1}'),
    "uuid": (pa.uuid(), ID.bytes, str(ID)),
    "bytes": (pa.binary(), b"\xff\x00", "ff00"),
    "duration": (pa.duration("s"), datetime.timedelta(hours=30), "P1DT6H"),
    "list": (pa.list_(pa.int8()), [1, None], "[1,null]"),
    "empty list": (pa.list_(pa.string()), [], "[]"),
    "array": (pa.list_(pa.float32(), 2), [1, 0.5], "[1.0,0.5]"),
    "lists": (pa.list_(pa.list_(pa.binary())), [[b"a"], [], None], '[["a"],[],null]'),
    "record": (pa.struct({"a": pa.binary(), "*": pa.int8()}), (b"\xff", 1), '{"a":"ff","*":1}'),
    "map": (pa.map_(pa.string(), pa.int8()), [("a", 1)], '[{"key":"a","value":1}]'),
    "times": (pa.list_(pa.timestamp("ms", "+05:30")), [NOON], '["1970-01-02 12:00:00.000+00:00"]'),
}


@pytest.mark.parametrize("name", RARE)
def test_any_type_can_be_kept_and_is_read_or_named(tmp_path, name):
    kind, value, text = RARE[name]
    path = parquet(tmp_path, pa.array([value, None, value], kind))
    assert kept(path) == [text, None, text]
    run("fit", path, "-t", "y", "--drop", "c", "-o", model := tmp_path / "model")
    assert run("predict", model, path, "--keep", "c").records[0]["c"] == text
    assert run_json("predict", model, path, "--keep", "c")["predictions"][2]["c"] == text
    if name in ("json", "duration"):
        assert read_table(path, "y").n_rows == 2
    else:
        assert "column 'c': values of type" in error_of("fit", path, "-t", "y")


def test_kept_lists_stay_with_their_rows(monkeypatch):
    use_small_pieces(monkeypatch, 14)
    rng = np.random.default_rng(0)
    lists = [None if n == 4 else rng.integers(0, 9, n).tolist() for n in rng.integers(0, 5, 40)]
    found = kept(pl.DataFrame({"c": lists, "x": 1.0}))
    assert [json.loads(text or "null") for text in found] == lists


def test_a_list_where_the_model_has_dates_is_named(tmp_path):
    encoding = read_table(arrow_table([NOON] * 3), "y").encoding
    with pytest.raises(TableError, match="column 'c': values of type List"):
        encoding.transform(parquet(tmp_path, [[1], [2], [3]]))
