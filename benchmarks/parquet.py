"""A test on Parquet files that polars, pyarrow and Dask open, on one core of Linux."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from common import header, make_parser, row

# Each library runs in a process of its own, whose peak includes Python and the imports.
TIMED = """
import os, re, sys, time
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-1:])
from sklearn_kscore import two_sample_test
{}
a, b = (read(os.path.join(sys.argv[1], sample)) for sample in "ab")
start = time.process_time()
result = two_sample_test(a, b, random_state=0)
seconds = round(time.process_time() - start)
peak = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) // 1000
print(seconds, peak, *result.findings[:2], sep="|")
"""
READERS = {
    "polars": "from polars import scan_parquet as read",
    "pyarrow": "from pyarrow.dataset import dataset as read",
    "Dask": "from dask.dataframe import read_parquet as read",
}
FILE_ROWS = 250_000


def write(folder, n_rows):
    """Write normal rows. In b, one column is shifted and a few cells are broken."""
    rng = np.random.default_rng(0)
    for sample in "ab":
        (folder / sample).mkdir()
        for i in range(max(n_rows // 2 // FILE_ROWS, 1)):
            X = rng.normal(size=(FILE_ROWS, 20))
            if sample == "b":
                X[:, 0] += 0.01
                X[::50_000, 1] = -999
            frame = pl.DataFrame(X, [f"x{j}" for j in range(20)])
            frame.write_parquet(
                folder / sample / f"{i:03}.parquet", compression="snappy"
            )


def main():
    parser = make_parser(__doc__, data=False)
    parser.add_argument("--rows", type=int, default=20_000_000, help="in both samples")
    parser.add_argument("--only", choices=READERS, nargs="*", default=list(READERS))
    args = parser.parse_args()
    n_rows = 2 * FILE_ROWS if args.quick else args.rows
    header(f"{n_rows:,} × 20", "Opened by", "Seconds", "Peak MB", "Finding", "Finding")
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder), n_rows)
        for name in args.only[: 1 if args.quick else None]:
            command = [sys.executable, "-c", TIMED.format(READERS[name]), folder]
            row(name, *subprocess.check_output(command, text=True).strip().split("|"))


if __name__ == "__main__":
    main()
