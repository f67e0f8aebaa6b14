"""Which engine parses CSV fastest in bounded memory? Needs pyarrow and duckdb."""

import subprocess
import sys
import tempfile
from pathlib import Path

from test_files_speed import N_FEATURES, write_csv

PRELUDE = f"""
import sys, time
names = [str(i) for i in range({N_FEATURES + 1})]
def chunks():
    with open(sys.argv[1], "rb") as file:
        file.readline()
        while block := file.read(4 << 20):
            yield block + file.readline()
"""
# Each engine has to hand over all values as arrays, a few megabytes at a time.
ENGINES = {
    "polars": """
import polars as pl
for chunk in chunks():
    pl.read_csv(chunk, has_header=False, schema=dict.fromkeys(names, pl.Float64)).to_numpy()
""",
    "pyarrow": """
import pyarrow as pa, pyarrow.csv as csv
types = csv.ConvertOptions(column_types=dict.fromkeys(names, pa.float64()))
for chunk in chunks():
    table = csv.read_csv(pa.py_buffer(chunk), csv.ReadOptions(column_names=names), None, types)
    [column.to_numpy() for column in table.columns]
""",
    "duckdb": """
import duckdb
rows = duckdb.read_csv(sys.argv[1], header=True, columns=dict.fromkeys(names, "double"))
for batch in rows.to_arrow_reader(20_000):
    [column.to_numpy() for column in batch.columns]
""",
}


def main():
    with tempfile.TemporaryDirectory() as folder:
        path = write_csv(Path(folder) / "rows.csv", 15)
        for name, code in ENGINES.items():
            command = [sys.executable, "-c", f"{PRELUDE}{code}print(time.process_time())", path]
            seconds = min(float(subprocess.check_output(command)) for _ in range(2))
            print(f"{name}: {seconds:.1f} s of processor time, import included")


if __name__ == "__main__":
    main()
