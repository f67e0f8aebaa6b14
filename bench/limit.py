"""Prints, for each shape, our times beside this machine's limit and the rivals'."""

import argparse
import os
import subprocess
import tempfile
from pathlib import Path

import threadpoolctl
from sklearn.linear_model import BayesianRidge, Ridge

import pacbayes as pb
from pacbayes import _core
from timing import best_time
from workloads import SHAPES, numpy_products, regression


def machine_rates(threads: int) -> tuple[float, float]:
    """Bytes read, and operations done, in a second."""
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder) / "machine"
        flags = ["-std=c++20", "-O2", "-march=native", "-ffp-contract=fast", "-pthread"]
        source = Path(__file__).with_name("machine.cpp")
        subprocess.run([os.environ.get("CXX", "c++"), *flags, source, "-o", program], check=True)
        read_speed, peak = subprocess.check_output([program, str(threads)], text=True).split()
    return float(read_speed), float(peak)


def times(n: int, d: int, threads: int, read_speed: float, peak: float) -> dict[str, float]:
    X, y = regression(n, d)
    return {
        "limit": max((X.nbytes + y.nbytes) / read_speed, n * d * (d + 1) / peak),
        "pass": best_time(lambda: pb.Statistics(n_threads=threads).update(X, y), repeats=25),
        "fit": best_time(lambda: pb.BayesianRegressor(n_threads=threads).fit(X, y), repeats=25),
        "NumPy": best_time(lambda: numpy_products(X, y), repeats=25),
        "Ridge": best_time(lambda: Ridge().fit(X, y)),
        "BayesianRidge": best_time(lambda: BayesianRidge().fit(X, y)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    threads = parser.parse_args().threads
    threadpoolctl.threadpool_limits(threads)
    kernels = {
        str(pool.get("architecture"))
        for pool in threadpoolctl.threadpool_info()
        if pool["user_api"] == "blas"
    }
    print(f"kernels: ours {_core.instruction_set()}, BLAS {', '.join(kernels)}")
    print(f"{threads} threads; times in ms\n")
    for number, (n, d) in enumerate(SHAPES):
        # On a shared machine the rates drift, so each shape gets its own.
        read_speed, peak = machine_rates(threads)
        row = times(n, d, threads, read_speed, peak)
        cells = {"n, d": f"{n:,}, {d}", "GB/s": f"{read_speed / 1e9:.0f}"}
        cells["Gflop/s"] = f"{peak / 1e9:.0f}"
        cells |= {name: f"{1e3 * time:.1f}" for name, time in row.items()}
        for slow, fast in [("pass", "limit"), ("NumPy", "fit"), ("BayesianRidge", "fit")]:
            cells[f"{slow} / {fast}"] = f"{row[slow] / row[fast]:.2f}"
        if number == 0:
            print(f"| {' | '.join(cells)} |\n{'|---' * len(cells)}|")
        print(f"| {' | '.join(cells.values())} |", flush=True)


if __name__ == "__main__":
    main()
