"""The command line: the cost of reading a large CSV.

Run with ``python -m benchmarks.cli``. Every figure is for a whole process.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks._harness import THREADS, in_fresh_process, print_table, run, timed
from sparsecert.datasets import spiked_model

COMMAND = ("-m", "sparsecert")
PYTHON_CALL = (
    "import sys, pandas, sparsecert; "
    "print(sparsecert.sparse_pca(pandas.read_csv(sys.argv[1]), 10).certificate)"
)


def _run_child(arguments, variables):
    environment = {**os.environ, "OMP_NUM_THREADS": str(THREADS), **variables}
    child = subprocess.Popen([sys.executable, *arguments], env=environment, stdout=subprocess.PIPE)
    output, seconds = timed(child.stdout.read)
    _, status, usage = os.wait4(child.pid, 0)
    if status or b"optimal" not in output:
        raise RuntimeError(f"{arguments} failed or proved nothing: {output.decode()}")
    return seconds, usage.ru_maxrss * 1024


def measure(*arguments, **variables):
    """Return the seconds and the peak bytes of a Python process."""
    # A child starts with its parent's peak, so its parent is a small process.
    return in_fresh_process(_run_child, arguments, variables)[0]


def csv(data, shape=(1000, 10_000)):
    X, _ = spiked_model(*shape, 10, strength=3.0, loadings="equal", random_state=0)
    header = ",".join(f"gene{j}" for j in range(shape[1]))
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder) / "table.csv")
        for digits in (6, 17):
            np.savetxt(path, X, f"%.{digits}g", ",", header=header, comments="")
            calls = (*COMMAND, "pca", path, "-k", "10"), ("-c", PYTHON_CALL, path)
            if not rows:
                measure(*calls[0])  # A run that has to compile does not count.
            ours, theirs = (measure(*call) for call in calls)
            for what, i, unit in (("seconds", 0, 1), ("peak MB", 1, 1e6)):
                figures = ours[i] / unit, theirs[i] / unit, ours[i] / theirs[i]
                rows.append((f"{digits} digits, {what}", *figures))
    header = ("file", "sparsecert pca", "read_csv and sparse_pca", "ratio")
    print_table(f"A CSV of {shape[0]:,} × {shape[1]:,}, k = 10", header, rows)


if __name__ == "__main__":
    run(csv)
