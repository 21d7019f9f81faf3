"""Timing, memory and tables for the benchmarks."""

import argparse
import compileall
import multiprocessing
import resource
import statistics
import subprocess
import tempfile
import time
import zipfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np

THREADS = 2
RELEASE = "0519617"
SOURCE = Path(__file__).parent.parent / "src"


def best_times(*calls, repeats=3):
    """Return each call's least time in seconds. Calls take turns, so drift affects all alike."""
    best = [np.inf] * len(calls)
    for _ in range(repeats):
        for i, call in enumerate(calls):
            time.sleep(0.15)  # Idle BLAS and OpenMP threads spin for a while after their last job.
            best[i] = min(best[i], timed(call)[1])
    return best


def timed(call):
    """Return a call's result and its time in seconds."""
    began = time.perf_counter()
    result = call()
    return result, time.perf_counter() - began


def _with_peak(function, args):
    return function(*args), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def in_fresh_process(function, *args):
    """Return a module-level function's result and the peak bytes of the process that ran it."""
    # A forkserver's children do not inherit this process's peak, as spawned ones do.
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(_with_peak, function, args).result()


@contextmanager
def released_source(commit=RELEASE):
    """Yield a folder with a release's package, taken from git."""
    with tempfile.TemporaryDirectory() as folder:
        archive = Path(folder) / "release.zip"
        command = ["git", "archive", "-o", archive, commit, "src"]
        subprocess.run(command, cwd=SOURCE.parent, check=True)
        with zipfile.ZipFile(archive) as release:
            release.extractall(folder)
        compileall.compile_dir(folder, quiet=1)  # As an installation does.
        yield Path(folder) / "src"


def geometric_mean(values):
    return statistics.geometric_mean(values)


def print_table(title, header, rows):
    """Print a Markdown table."""
    print(f"\n### {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        cells = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row)
        print("| " + " | ".join(cells) + " |", flush=True)


def load(folder, name):
    """Return a data set's array, and whether it is a covariance rather than samples."""
    with np.load(Path(folder) / f"{name}.npz") as stored:
        precomputed = "covariance" in stored
        return stored["covariance" if precomputed else "data"], precomputed


def run(*benchmarks):
    """Run the benchmarks named on the command line, or all. Each takes the data folder or None."""
    by_name = {benchmark.__name__: benchmark for benchmark in benchmarks}
    parser = argparse.ArgumentParser()
    parser.add_argument("names", nargs="*", help=f"any of: {', '.join(by_name)}")
    parser.add_argument("--data", type=Path, help="folder of real matrices; default: generated")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(by_name):
        parser.error(f"unknown benchmarks: {', '.join(sorted(unknown))}")
    for name in arguments.names or by_name:
        by_name[name](arguments.data)
