"""Best subsets beside R's leaps, abess, OKRidge and OMP.

leaps needs `Rscript` on the path. OKRidge is run by the Python named in OKRIDGE_PYTHON, or by this
one. A peer that is missing is skipped. Without `--data`, made-up tables stand in for real ones.
"""

import csv
import functools
import os
import shutil
import subprocess
import sys
import tempfile
import tracemalloc
from importlib.util import find_spec
from pathlib import Path

import abess
import numpy as np

import sparsecert as sc
from benchmarks._harness import THREADS, best_times, print_table, run, timed

LEAPS = """
table <- as.matrix(read.csv(commandArgs(TRUE)[1], header = FALSE))
seconds <- system.time(leaps::regsubsets(table[, -1], table[, 1], nvmax = 8, really.big = TRUE))
cat(seconds[["elapsed"]])
"""
# OKRidge's objective leaves out the constant ||y||^2. Its release 0.1.1 calls a method by a name
# that it no longer has.
OKRIDGE = """
import sys, time, numpy as np
from okridge.node import Node
from okridge.tree import BNBTree
Node.lower_solve = Node.lower_solve_fast
stored, ridge, seconds = np.load(sys.argv[1]), float(sys.argv[2]), float(sys.argv[3])
X, y = stored["X"], stored["y"]
began = time.perf_counter()
value, _, _, bound, _ = BNBTree(X, y, lambda2=ridge).solve(10, gap_tol=1e-6, time_limit=seconds)
print(value + y @ y, bound + y @ y, time.perf_counter() - began)
"""
SHAPES = {
    "diabetes64": (442, 64),
    "indtrack5": (290, 225),
    "leukemia": (72, 3571),
    "riboflavin": (71, 4088),
}


def _label(data, name):
    return name if data else "Made up, {:,} × {:,}".format(*SHAPES[name])


def _table(data, name):
    if not data:
        return _planted(*SHAPES[name], 12, 1, correlation=0.8)
    with np.load(data / f"{name}.npz") as stored:
        X = stored["data"].astype(float)
        return X, (stored if "target" in stored else np.load(data / f"{name}-target.npz"))["target"]


def _planted(n, p, k, snr, correlation=0.0):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, p))
    for j in range(1, p if correlation else 0):
        X[:, j] = correlation * X[:, j - 1] + np.sqrt(1 - correlation**2) * X[:, j]
    signal = X[:, np.arange(k) * (p // k)].sum(axis=1)
    return X, signal + np.sqrt(signal.var() / snr) * rng.standard_normal(n)


@functools.cache
def _compile():
    sc.best_subset(*_planted(50, 20, 4, 5), 4)
    for p, ridge in ((1024, 0), (2500, 0), (2500, 50)):
        sc.best_subset(*_planted(256, p, 8, 100), 8, ridge=ridge, node_limit=300)


def _fit(X, y, k, **options):
    _compile()
    return timed(lambda: sc.best_subset(X, y, k, n_threads=THREADS, **options))


def _abess(X, y, k):
    return abess.LinearRegression(support_size=[k], thread=THREADS).fit(X, y)


def _refitted(X, y, coef):
    A = np.column_stack([np.ones(len(X)), X[:, coef != 0]])
    return float(((y - A @ np.linalg.lstsq(A, y)[0]) ** 2).sum())


def _gap(gap):
    return "proved" if gap <= 1e-6 else f"{100 * gap:.3g}%"


def known_optima(data):
    """Tables whose optima are known, with a limit of 20 s each."""
    if data:
        known = list(csv.reader((data / "subsets.csv").read_text().splitlines()))[1:]
    else:
        known = [("diabetes64", k, None) for k in (5, 10, 15)]
    rows = []
    for name, k, optimum in known:
        X, y = _table(data, name)
        found, seconds = _fit(X, y, int(k), time_limit=20)
        peer = _refitted(X, y, _abess(X, y, int(k)).coef_)
        least = float(optimum or found.certificate.bound)
        ratios = (f"{value / least:.8f}" for value in (found.residual, peer))
        rows.append([_label(data, name), k, *ratios, _gap(found.certificate.gap), seconds])
    header = ["Table", "k", "Residual over the optimum", "abess's", "Gap", "Seconds"]
    print_table("Known optima", header, rows)


def against_leaps(data):
    """One size, with a proof and without."""
    X, y = _table(data, "diabetes64")
    _compile()
    calls = {
        "best_subset": lambda: _fit(X, y, 8),
        "best_subset, with no proof": lambda: _fit(X, y, 8, node_limit=0),
        "abess, with no proof": lambda: _abess(X, y, 8),
    }
    times = dict(zip(calls, best_times(*calls.values(), repeats=5), strict=True))
    if shutil.which("Rscript"):
        with tempfile.TemporaryDirectory() as folder:
            np.savetxt(file := Path(folder) / "table.csv", np.column_stack([y, X]), delimiter=",")
            times["leaps"] = float(subprocess.check_output(["Rscript", "-e", LEAPS, file]))
    else:
        print("\nRscript is not on the path: leaps is skipped.")
    rows = [[name, seconds, seconds / times["best_subset"]] for name, seconds in times.items()]
    title = f"{_label(data, 'diabetes64')} at k = 8"
    print_table(title, ["Method", "Seconds", "Over best_subset's"], rows)


def whole_path(data):
    """Every size within the default time limit."""
    X, y = _table(data, "diabetes64")
    _compile()
    path, seconds = timed(lambda: sc.best_subset_path(X, y, range(1, 65), n_threads=THREADS))
    unproved = [row["size"] for row in path.rows() if row["status"] != "optimal"]
    worst = max(row["gap"] for row in path.rows())
    row = [min(unproved, default=65) - 1, 64 - len(unproved), _gap(worst), seconds]
    title = f"{_label(data, 'diabetes64')}, all 64 sizes"
    print_table(title, ["Proved up to", "Proved", "Worst gap", "Seconds"], [row])


def planted(data=None):
    """Wide data with a clear signal."""
    rows = []
    for n, p, k, snr in ((256, 1024, 8, 100), (1000, 5000, 10, 5)):
        X, y = _planted(n, p, k, snr)
        found, seconds = _fit(X, y, k, fit_intercept=False, time_limit=20)
        pursuit = np.linalg.norm(y - X @ sc.omp(X, y, k).coef) ** 2
        gap = _gap(found.certificate.gap)
        rows.append([f"{n:,} × {p:,}", k, snr, found.residual / pursuit, gap, seconds])
    header = ["Shape", "k", "Signal to noise", "Residual over OMP's", "Gap", "Seconds"]
    print_table("Planted, independent Gaussian columns", header, rows)


def with_ridge(data=None, seconds=10):
    """Wide, correlated data at three strengths of the ridge."""
    X, y = _planted(1000, 5000, 10, 5, correlation=0.5)
    python = os.environ.get("OKRIDGE_PYTHON", find_spec("okridge") and sys.executable)
    if not python:
        print("\nOKRidge is not installed: skipped.")
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        np.savez(file := Path(folder) / "planted.npz", X=X, y=y)
        for ridge in (20, 50, 200):
            found, taken = _fit(X, y, 10, ridge=ridge, fit_intercept=False, time_limit=seconds)
            rows.append([ridge, "best_subset", found.residual, _gap(found.certificate.gap), taken])
            if python and ridge < 200:
                command = [python, "-c", OKRIDGE, file, str(ridge), str(seconds)]
                value, bound, taken = map(float, subprocess.check_output(command).split()[-3:])
                rows.append([ridge, "OKRidge", value, _gap(1 - max(bound, 0) / value), taken])
    title = f"Planted 1,000 × 5,000, neighbours correlated at 0.5, a limit of {seconds} s"
    print_table(title, ["Ridge", "Method", "Objective", "Gap", "Seconds with set-up"], rows)


def wide_tables(data):
    """Gene tables and index tracking, where most sizes are out of a proof's reach."""
    rows = []
    for name in ("riboflavin", "leukemia"):
        X, y = _table(data, name)
        for k in (3, 5, 10):
            found, seconds = _fit(X, y, k, time_limit=20 if k == 3 else 3)
            coefs = _abess(X, y, k).coef_, sc.omp(X - X.mean(axis=0), y - y.mean(), k).coef
            residuals = found.residual, *(_refitted(X, y, coef) for coef in coefs)
            rows.append([_label(data, name), k, *residuals, _gap(found.certificate.gap), seconds])
    options = {"positive": True, "sum_to_one": True, "fit_intercept": False, "time_limit": 5}
    found, seconds = _fit(*_table(data, "indtrack5"), 10, **options)
    label = f"{_label(data, 'indtrack5')}, long only"
    rows.append([label, 10, found.residual, "", "", _gap(found.certificate.gap), seconds])
    header = ["Table", "k", "Residual", "abess's", "OMP's", "Gap", "Seconds"]
    print_table("Wide tables", header, rows)


def more_samples(data=None):
    """How time and working memory grow with ten times the samples."""
    rows = []
    for n in (100_000, 1_000_000):
        X, y = _planted(n, 50, 8, 0.1)
        seconds = min(_fit(X, y, 8)[1] for _ in range(2))
        tracemalloc.start()
        _fit(X, y, 8)
        rows.append([f"{n:,}", seconds, tracemalloc.get_traced_memory()[1] / 1e6])
        tracemalloc.stop()
    rows.append(["Ratio", rows[1][1] / rows[0][1], rows[1][2] / rows[0][2]])
    print_table("50 variables at k = 8", ["Samples", "Seconds", "Working memory, MB"], rows)


if __name__ == "__main__":
    run(known_optima, against_leaps, whole_path, planted, with_ridge, wide_tables, more_samples)
