"""The first answer on a new machine: whole processes with an empty cache, and with a full one."""

import os
import subprocess
import sys
import tempfile

from benchmarks._harness import SOURCE, print_table, released_source, run, timed
from tests.released.record import manual_programs

SETUP = """
import numpy as np, sparsecert as sc
rng = np.random.default_rng(0)
A = rng.normal(size=(32, 64)) + {}
y = A[:, [1, 5, 9]].sum(axis=1)
Y = np.outer(y, np.arange(1, 11))
"""
REAL, COMPLEX = SETUP.format(0), SETUP.format("1j * rng.normal(size=(32, 64))")
TABLE = REAL + "X = rng.normal(size=(200, 10)); t = X[:, :3].sum(axis=1) + rng.normal(size=200)\n"
SIGNAL_CALLS = [
    "omp(A, y, 3)",
    "omp(A, Y)",
    "simultaneous_omp(A, Y, 3)",
    "subspace_pursuit(A, y, 3)",
    "cosamp(A, y, 3)",
    "basis_pursuit(A, y)",
    "best_subset(A, y + rng.normal(size=32), 3)",
    "learn_dictionary(A[:8], 10, 2, max_iter=5)",
    "certify_recovery(A)",
    "rip_constant(A, 3)",
]
TABLE_CALLS = [
    "sparse_pca(X, 3)",
    "sparse_pca(X, 3, objective='regression')",
    "best_subset(X, t, 'bic', blocks=np.arange(10) // 2)",
    "best_subset(X, t > 0, 3)",
    "best_subset(X, rng.poisson(np.exp(t / 3)), 3, family='poisson')",
    "verify_subset(X, t, 3, 100.0)",
]
LARGE_JOBS = {
    "a component among 5,000 variables": "sc.sparse_pca(sc.datasets.spiked_model("
    "1000, 5000, 5, loadings='equal', random_state=0)[0], 5)",
    "8 of 50 predictors": "sc.best_subset(rng.normal(size=(200, 50)), rng.normal(size=200), 8)",
    "OMP on 50,000 signals": "sc.omp(A, rng.normal(size=(32, 50_000)), 8)",
}


def seconds(code, source=SOURCE, **variables):
    """Time a process under the default allowance for the interpreter, unless one is given."""
    environment = {**os.environ, "SPARSECERT_INTERPRET_SECONDS": "", "PYTHONPATH": str(source)}
    command, environment = [sys.executable, "-c", code], environment | variables
    return timed(lambda: subprocess.check_output(command, env=environment))[1]


def with_empty_cache(code, source=SOURCE):
    with tempfile.TemporaryDirectory() as cache:
        return seconds(code, source, NUMBA_CACHE_DIR=cache)


def small_programs():
    yield "the demo", "from sparsecert.cli import main; main(['demo'])"
    for number, block in enumerate(manual_programs(SOURCE.parent)["README.md"], 1):
        yield f"README example {number}", block
    for call in SIGNAL_CALLS:
        yield f"{call}, real", f"{REAL}sc.{call}"
        yield f"{call}, complex", f"{COMPLEX}sc.{call}"
    for call in TABLE_CALLS:
        yield call, f"{TABLE}sc.{call}"


def small_calls(data):
    rows = []
    for name, code in small_programs():
        first = seconds(code, SPARSECERT_INTERPRET_SECONDS="0")  # This run fills the cache.
        empty, full = with_empty_cache(code), min(first, seconds(code))
        rows.append((name, empty, full, empty / full))
    print_table("Small calls", ("Program", "Empty cache", "Full cache", "Ratio"), rows)


def large_jobs(data):
    rows = []
    with released_source() as release:
        for name, call in LARGE_JOBS.items():
            ours, theirs = (with_empty_cache(REAL + call, source) for source in (SOURCE, release))
            rows.append((name, ours, theirs, ours / theirs))
    print_table("Large jobs, with an empty cache", ("Job", "Seconds", "The release", "Ratio"), rows)


def loop(data):
    code = REAL + "for _ in range({}): sc.omp(A, y, 3)"
    with tempfile.TemporaryDirectory() as cache:
        first, again = (seconds(code.format(20_000), NUMBA_CACHE_DIR=cache) for _ in range(2))
        n_files = sum(len(files) for _, _, files in os.walk(cache))
    header = ("First process", "Second process", "Files in the cache")
    print_table("20,000 small calls of OMP", header, [(first, again, n_files)])


if __name__ == "__main__":
    run(small_calls, large_jobs, loop)
