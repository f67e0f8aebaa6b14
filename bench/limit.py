"""Prints the pass's time over this machine's limit, for a million rows of every narrow width."""

import argparse
import ctypes
import functools
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import pacbayes as pb
from pacbayes import _core
from timing import Seconds, in_turns

N_ROWS = 10**6
FLAGS = ["-std=c++20", "-O2", "-march=native", "-ffp-contract=fast", "-pthread", "-shared", "-fPIC"]


@functools.cache
def machine() -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        library, source = Path(folder) / "machine.so", Path(__file__).with_name("machine.cpp")
        subprocess.run([os.environ.get("CXX", "c++"), *FLAGS, source, "-o", library], check=True)
        loaded = ctypes.CDLL(str(library))
    loaded.bytes_a_second.argtypes = [ctypes.c_void_p, ctypes.c_long, ctypes.c_int]
    loaded.bytes_a_second.restype = loaded.operations_a_second.restype = ctypes.c_double
    return loaded


@functools.cache
def memory() -> NDArray[np.uint8]:
    """Far more than any cache holds."""
    block = np.ones(768 << 20, np.uint8)
    return block[-block.ctypes.data % 64 :]


class Limit:
    """The least time to read the rows, or to multiply them, at the best rates of its calls."""

    def __init__(self, n: int, d: int, threads: int = os.cpu_count() or 1) -> None:
        self.bytes, self.operations, self.threads = 8 * n * (d + 1), n * d * (d + 1), threads
        self.read_speed = self.peak = 0.0

    def __call__(self) -> Seconds:
        speed = machine().bytes_a_second(memory().ctypes.data, memory().size, self.threads)
        self.read_speed = max(self.read_speed, speed)
        self.peak = max(self.peak, machine().operations_a_second(self.threads))
        return Seconds(max(self.bytes / self.read_speed, self.operations / self.peak))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("widths", type=int, nargs="*", default=range(1, 65))
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    generator = np.random.default_rng(0)
    values, y = generator.random(N_ROWS * max(options.widths)), generator.random(N_ROWS)
    print(f"{_core.instruction_set()}, {options.threads} threads\n")
    print(f"| d | GB/s | Gflop/s | Limit, ms | Pass, ms | Pass / limit |\n{'|---' * 6}|")
    for d in options.widths:
        X, limit = values[: N_ROWS * d].reshape(N_ROWS, d), Limit(N_ROWS, d, options.threads)
        sides = [limit, lambda X=X: pb.Statistics(n_threads=options.threads).update(X, y)]
        least, ours = in_turns(sides, options.rounds)
        rates = f"{limit.read_speed / 1e9:.0f} | {limit.peak / 1e9:.0f}"
        times = f"{1e3 * least:.2f} | {1e3 * ours:.2f} | {ours / least:.2f}"
        print(f"| {d} | {rates} | {times} |", flush=True)


if __name__ == "__main__":
    main()
