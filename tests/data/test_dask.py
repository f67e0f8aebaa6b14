"""A real cluster of worker processes on loopback gives the local answer."""

import io
import os
import signal
import socket

import numpy as np
import pytest

import pacbayes as pb
from pacbayes._data.errors import TableError
from pacbayes._design.inputs import as_source
from pacbayes._tables.table import read_table
from support.commands import houses, run_json, written
from support.tables import assert_same_fit, sales, use_small_pieces, write

pytestmark = pytest.mark.filterwarnings("ignore::pacbayes._data.errors.TableWarning")

distributed = pytest.importorskip("distributed")
da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 4)) + 10
    return X, X @ [1, 0, -2, 0.5] + rng.normal(size=2000), rng.integers(1, 4, 2000)


def fit(*arguments):
    return pb.BayesianRegressor().fit(*arguments)


def test_arrays_cut_in_different_places(client, data):
    X, y, weights = data
    X_in_parts = da.from_array(X, chunks=((0, 1, 0, *[111] * 18, 1, 0), 3))
    assert_same_fit(fit(X_in_parts, da.from_array(y, chunks=700), weights), fit(X, y, weights))


def test_frames_of_unknown_length(client):
    frame = sales()[["x", "w", "y"]]
    parts, complete = dd.from_pandas(frame, npartitions=7).dropna(), frame.dropna()
    model = fit(parts[["x", "w"]], parts["y"], parts["w"])
    assert_same_fit(model, fit(complete[["x", "w"]], complete["y"], complete["w"]))
    assert list(model.feature_names_in_) == ["x", "w"]


def test_a_frame_is_computed_once_and_may_have_empty_partitions(client, tmp_path):
    def logged(part):
        with (tmp_path / "log").open("a") as log:
            log.write("x")
        return part.sample(frac=1)

    frame = sales()[["x", "y"]].dropna()
    parts = dd.from_pandas(frame, npartitions=5).map_partitions(logged, meta=frame)
    parts = parts[parts.index.to_series() > 300]
    assert_same_fit(
        fit(parts[["x"]], parts["y"]), fit(frame.loc[301:, ["x"]], frame.loc[301:, "y"])
    )
    assert (tmp_path / "log").read_text() == "x" * 5
    with pytest.raises(ValueError, match="another order, on a second pass"):
        pb.CertifiedRegressor(target_range=(-20, 20)).fit(parts[["x"]], parts["y"])


def test_columns_that_move_under_the_same_target_are_noticed(client):
    X = da.zeros((400, 2), chunks=100).map_blocks(
        lambda block: np.random.default_rng().random(block.shape)
    )
    with pytest.raises(ValueError, match="on a second pass"):
        pb.CertifiedRegressor(target_range=(0, 1)).fit(X, np.linspace(0, 1, 400))


def test_work_happens_on_the_workers_and_merges_in_order(client, data):
    X, y, _ = data
    source = as_source(da.from_array(X, chunks=100), y)
    visits = source.reduce(lambda batch: [(batch.offset, os.getpid())], lambda a, b: a + b)
    assert [offset for offset, _ in visits] == list(range(0, 2000, 100))
    assert os.getpid() not in {process for _, process in visits}
    assert np.array_equal(np.concatenate([batch.y for batch in source.batches()]), y)


def test_selection_and_certificates(client, data):
    X, y, _ = data
    parts = da.from_array(X, chunks=500), da.from_array(y, chunks=500)
    choice, expected = (pb.select(pb.Statistics().update(*rows)) for rows in (parts, (X, y)))
    assert choice.best == expected.best
    assert choice.log_evidence == pytest.approx(expected.log_evidence, rel=1e-12)
    options = {"target_range": (-30, 20), "random_state": 0}
    model, expected = (pb.CertifiedRegressor(**options).fit(*rows) for rows in (parts, (X, y)))
    assert model.certificate_.bound == pytest.approx(expected.certificate_.bound, rel=1e-12)
    np.testing.assert_allclose(model.predict(X), expected.predict(X), rtol=0, atol=1e-11)


def test_errors_name_the_row_in_the_whole(client, data):
    X, y, _ = data
    X = X.copy()
    X[1234, 2] = np.nan
    with pytest.raises(ValueError, match="row 1234, column 2"):
        fit(da.from_array(X, chunks=500), y)
    frame = dd.from_array(np.column_stack([X, y]), chunksize=500, columns=list("abcdy"))
    with pytest.raises(ValueError, match="row 1234, column 'c'"):
        fit(frame[list("abcd")], frame["y"])
    with pytest.raises(ValueError, match="y must have 2000 rows"):
        fit(da.from_array(X, chunks=500), da.from_array(y[1:], chunks=500))


def test_files_through_a_scheduler(client, tmp_path, monkeypatch):
    use_small_pieces(monkeypatch, 4096)
    text = sales().to_csv(index=False)
    path = write(tmp_path, text)
    sales().to_parquet(tmp_path / "table.parquet")
    local = read_table(path, "y")
    for file in (path, tmp_path / "table.parquet"):
        table = read_table(file, "y", scheduler=client.scheduler.address)
        assert_same_fit(fit(table), fit(local))
        assert (table.encoding, table.missing_counts) == (local.encoding, local.missing_counts)
    options = {"target_range": (-20, 20), "random_state": 0}
    tables = [read_table(file, "y", scheduler=client) for file in (path, io.BytesIO(text.encode()))]
    expected, *bounds = (
        pb.CertifiedRegressor(**options).fit(table).certificate_.bound for table in (local, *tables)
    )
    assert bounds == pytest.approx([expected] * 2, rel=1e-12)
    with pytest.raises(TableError, match="line 1002, column 'x'"):
        read_table(write(tmp_path, text + "NA,big,1.5x,1,1\n"), "y", scheduler=client).statistics()


@pytest.mark.parametrize(
    "line", ["fit", "select --polynomial size", "certify --target-range 0 600 --seed 1"]
)
def test_commands_through_a_scheduler(client, tmp_path, line):
    arguments = (*line.split(), written(houses(), tmp_path / "houses.csv"), "-t", "price")
    tasks = client.cluster.scheduler.n_tasks
    found = run_json(*arguments, "--scheduler", client.scheduler.address)
    assert client.cluster.scheduler.n_tasks > tasks
    assert found["coefficients"] == pytest.approx(run_json(*arguments)["coefficients"], rel=1e-9)


def test_a_scheduler_that_does_not_answer(tmp_path, monkeypatch):
    monkeypatch.setattr("pacbayes._data.dask._CONNECT_SECONDS", 0.2)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(ConnectionError, match="no Dask scheduler answers"):
            read_table(sales(), "y", scheduler=address).statistics()


def test_a_worker_killed_while_it_sums_arrays(client, data, tmp_path):
    X, y, _ = data
    marker = tmp_path / "killed"

    def die_once(block, block_id=None):
        if block_id[0] == 10 and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return block

    fragile = da.from_array(X, chunks=(100, 4)).map_blocks(die_once, meta=X[:0])
    assert_same_fit(fit(fragile, y), fit(X, y))
    assert marker.exists()


def test_a_worker_killed_while_it_reads_a_file(client, tmp_path, monkeypatch):
    use_small_pieces(monkeypatch, 2048)
    client.wait_for_workers(2)
    path = write(tmp_path, sales().to_csv(index=False))
    victims = list(client.run(os.getpid).values())[:1]

    def kill_halfway(done, total):
        if done > total / 2 and victims:
            os.kill(victims.pop(), signal.SIGKILL)

    table = read_table(path, "y", scheduler=client, progress=kill_halfway)
    assert_same_fit(fit(table), fit(read_table(path, "y")))
    assert not victims
