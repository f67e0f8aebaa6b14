"""A file of 200 MB through a local cluster that loses a worker halfway."""

import os
import signal
import time
from unittest.mock import patch

import numpy as np
import pytest

import pacbayes as pb
from test_files_speed import write_csv


# The cluster sets OMP_NUM_THREADS, which the subprocesses of later benchmarks would inherit.
@patch.dict(os.environ)
@pytest.mark.filterwarnings("ignore:dropped")
def test_a_killed_worker_changes_nothing(tmp_path):
    distributed = pytest.importorskip("distributed")
    path = write_csv(tmp_path / "rows.csv", 10, untidy=True)
    victims = []

    def kill_halfway(done, total):
        if done > total / 2 and victims:
            os.kill(victims.pop(), signal.SIGKILL)

    def fit(label, **options):
        start = time.perf_counter()
        model = pb.BayesianRegressor().fit(pb.read_table(path, "y", **options))
        print(f"\n{label}: {time.perf_counter() - start:.1f} s")
        return np.append(model.coef_, model.log_evidence_)

    expected = fit("local")
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        client = cluster.get_client()
        results = [fit("cluster", scheduler=client)]
        victims.append(next(iter(client.run(os.getpid).values())))
        results.append(fit("with a worker killed", scheduler=client, progress=kill_halfway))
        client.close()
    path.unlink()
    error = np.abs(np.array(results) / expected - 1).max()
    print(f"largest relative difference: {error:.1e}")
    assert not victims
    assert error <= 1e-12
